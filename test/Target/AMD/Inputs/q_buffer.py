"""q_buffer.py PREFIX FILE: checks what q-buffer.mlir stores, for each MFMA shape."""

import subprocess
import sys

import numpy as np
from ml_dtypes import bfloat16, float8_e4m3fn

FIRST, FACTOR = 2, np.float32(0.12751743)
prefix, path = sys.argv[1:]
rng = np.random.default_rng(0)

for side, step, run, name, dtype in [
    (32, 16, 8, "bf16", bfloat16),
    (16, 32, 8, "bf16", bfloat16),
    (32, 64, 16, "f8E4M3FN", float8_e4m3fn),
    (16, 128, 16, "f8E4M3FN", float8_e4m3fn),
]:
    length = side * step // 64
    # The second array has rows that are not aligned, and ends within the buffer.
    for rows, columns, end in [(5 * side, 4 * step, 4 * side - 3), (3 * side, 4 * step - 5, 999)]:
        q, k = (
            rng.standard_normal(shape).astype(dtype).astype(np.float32)
            for shape in ((rows, columns), (side, 4 * step))
        )
        arrays = {"Q": q, "K": k}
        arrays |= {
            "R": np.full((3, 256, 4, 2 * length), 7.0),
            "S": np.full((4, 2 * side, side), 7.0),
        }
        command = ["tilework-run", path, "--target=gfx950", f"--arg=end={end}"]
        command += [
            f"--arg=factor={FACTOR:.9g}",
            f"-Dside={side}",
            f"-Dstep={step}",
            f"-Drun={run}",
        ]
        command += [f"-Dtype={name}", f"-Dfragments=vector<{2 * length}x{name}>"]
        for argument, array in arrays.items():
            np.save(f"{prefix}.{argument}.npy", array)
            command.append(f"--arg={argument}={prefix}.{argument}.npy")
        subprocess.run([*command, f"--out=R={prefix}.r.npy", f"--out=S={prefix}.s.npy"], check=True)

        padded = np.zeros((4 * side, 4 * step), np.float32)
        live = q[FIRST:end]
        padded[: len(live), :columns] = live
        wave, lane, k_step, block, element = np.ogrid[:4, :64, :4, :2, :length]
        row = (wave // 2 * 2 + block) * side + lane % side
        column = run * (element // run * (64 // side) + lane // side) + element % run
        loaded = padded[row, k_step * step + column].reshape(256, 4, -1)
        expected = [loaded, (loaded * FACTOR).astype(dtype).astype(np.float32), 0 * loaded]
        assert (np.load(f"{prefix}.r.npy") == expected).all(), command

        product = (padded.astype(np.float64) @ k.T).reshape(2, -1, side).repeat(2, 0)
        np.testing.assert_allclose(np.load(f"{prefix}.s.npy"), product, atol=1e-4)
