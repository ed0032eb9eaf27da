"""attention.py PREFIX QUERIES KEYS DEPTH FLAG...: runs an attention kernel against float64."""

import subprocess
import sys

import numpy as np

prefix, (queries, keys, depth), flags = sys.argv[1], map(int, sys.argv[2:5]), sys.argv[5:]
rng = np.random.default_rng(0)
# Sixteenths are exact in bf16 and f16. Four heads share two of keys.
q, k, v = (
    np.round(16 * rng.standard_normal((2, heads, rows, depth))) / 16
    for heads, rows in ((4, queries), (2, keys), (2, keys))
)
files = [f"--out=O={prefix}.o.npy", "--arg=scale=0.125"]
for name, array in zip("QKV", (q, k, v), strict=True):
    np.save(f"{prefix}.{name}.npy", array)
    files.append(f"--arg={name}={prefix}.{name}.npy")
subprocess.run(["tilework-run", *files, *flags], check=True)

weights = np.exp(0.125 * q @ k.repeat(2, 1).swapaxes(2, 3))
if "-Dcausal=true" in flags:
    weights = np.tril(weights, keys - queries)
weights /= np.maximum(weights.sum(-1, keepdims=True), 1e-300)
error = abs(np.load(f"{prefix}.o.npy") - weights @ v.repeat(2, 1))
# The scaled queries, the weights and the result are each rounded.
roundoff = 2**-11 if "-Ddtype=f16" in flags else 2**-8
assert (error <= 4 * roundoff * (weights @ abs(v.repeat(2, 1)))).all(), error.max()
