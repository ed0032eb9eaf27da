"""row_scales.py FILE DEVICE [COMMAND...]: checks row-scales.mlir against the lane maps."""

import subprocess
import sys

import numpy as np

FIRST, SCALE, STAGE = 3, np.float32(0.3), 24
path, device, *command = sys.argv[1:]
command = command or ["tilework-run"]


def list_rows(thread):
    """Returns the tile row behind each element of each view."""
    warp, lane = divmod(thread, 32)
    pair = 2 * (lane % 4)
    return [
        [STAGE + 8 * r + pair + j for r in range(2) for j in range(2)],
        [STAGE + 8 * r + pair + j for r in range(2) for _ in range(2) for j in range(2)],
        [16 * warp + lane // 4 + 8 * i for i in range(2) for _ in range(2)],
        [8 * r + pair + j for r in range(8) for _ in range(2) for j in range(2)],
    ]


# An array that ends with its rows shows any read past them, on the emulator.
for end, length, enabled, kind in [
    (100, 100, "true", "f32"),
    (36, 36, "true", "bf16"),
    (30, 100, "true", "f32"),
    (100, 33, "true", "f32"),
    (-1, 0, "true", "f32"),
    (30, 0, "false", "f32"),
]:
    flags = [f"-Dend={end}", f"-Dlength={length}", f"-Denabled={enabled}", f"-Dtype={kind}"]
    output = subprocess.check_output([*command, path, f"--device={device}", *flags], text=True)
    printed = {
        tuple(map(int, line.split()[:3])): np.float32(line.split()[3])
        for line in output.splitlines()
    }
    factors = [
        SCALE * np.float32(row if row < min(end, length) else 0) for row in range(FIRST, FIRST + 64)
    ]
    expected = {
        (view, thread, index): factors[row] if enabled == "true" else SCALE
        for thread in range(128)
        for view, rows in enumerate(list_rows(thread))
        for index, row in enumerate(rows)
    }
    assert printed == expected, flags
