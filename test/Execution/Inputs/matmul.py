"""matmul.py PREFIX M N K FLAG...: runs tilework-run on random data and compares with float64."""

import subprocess
import sys

import numpy as np

prefix, (m, n, k), flags = sys.argv[1], map(int, sys.argv[2:5]), sys.argv[5:]
rng = np.random.default_rng(0)
# Eighths are exact in bf16 and f16, and so are their sums in f32.
a, b = (rng.integers(-16, 17, (rows, k)) / 8 for rows in (m, n))
np.save(f"{prefix}.a.npy", a)
np.save(f"{prefix}.b.npy", b)
files = ["--arg", f"A={prefix}.a.npy", "--arg", f"B={prefix}.b.npy", "--out", f"C={prefix}.c.npy"]
if subprocess.run(["tilework-run", *files, *flags]).returncode:
    sys.exit(1)
tolerance = 0 if "-Dout_dtype=f32" in flags else 2**-8
np.testing.assert_allclose(np.load(f"{prefix}.c.npy"), a @ b.T, rtol=tolerance, equal_nan=False)
