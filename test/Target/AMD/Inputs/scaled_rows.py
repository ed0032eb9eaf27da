"""scaled_rows.py PREFIX FLAG...: checks row-scales.mlir, with rows that are aligned and not."""

import subprocess
import sys

import numpy as np

prefix, *flags = sys.argv[1:]
rng = np.random.default_rng(0)
for shape in ((150, 72), (65, 35)):
    x, scales = (rng.integers(-99, 100, size) / 8 for size in (shape, shape[0]))
    np.save(f"{prefix}.x.npy", x)
    np.save(f"{prefix}.s.npy", scales)
    files = [f"--arg=X={prefix}.x.npy", f"--arg=S={prefix}.s.npy", f"--out=Y={prefix}.y.npy"]
    subprocess.run(["tilework-run", *files, *flags], check=True)
    assert (np.load(f"{prefix}.y.npy") == x * scales[:, None] / 2).all()
