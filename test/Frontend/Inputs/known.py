"""Runs the functions of the MLIR files beside it, and the Llama block, against NumPy."""

import math
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from compare import run
from ml_dtypes import bfloat16

random = np.random.default_rng(0)
erf = np.vectorize(math.erf, otypes=[np.float64])


def draw(*shape: int) -> Any:
    return random.standard_normal(shape).astype(bfloat16).astype(np.float32)


def poison(*shape: int) -> Any:
    return np.full(shape, np.nan, np.float32)


def convert(text: str, options: str = "") -> str:
    return run(["tilework-opt", f"--tw-from-upstream=rows=16 {options}"], text, allows_remarks=True)


def select(file: str, name: str) -> str:
    """The other functions become private, so that they are not compiled."""
    text = Path(__file__).with_name(file).read_text()
    return convert(
        text.replace("func @", "func private @").replace(f"private @{name}(", f"@{name}(")
    )


def check(text: str, given: dict[str, Any], expected: dict[str, Any], tolerance: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        flags = []
        for name, values in given.items():
            file = f"{folder}/{name}.npy"
            np.save(file, values)
            flags.append(f"--arg={name}={values if isinstance(values, int | float) else file}")
        flags += [f"--out={name}={folder}/{name}.npy" for name in expected]
        run(["tilework-run", "--sanitize", "--trials=1", *flags], text)
        for name, values in expected.items():
            actual = np.load(f"{folder}/{name}.npy")
            actual = actual.astype(np.promote_types(actual.dtype, np.float64))
            np.testing.assert_allclose(actual, values, tolerance, tolerance, equal_nan=False)


def softmax(x: Any) -> Any:
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def check_front_ends() -> None:
    x, w = draw(2, 9, 32), draw(48, 32)
    sums = x @ w.T + np.array([1, -2])[:, None, None]
    gelu = sums * (1 + erf(sums / math.sqrt(2))) / 2
    given = {"arg0": x, "arg1": w, "result0": poison(2, 9, 48)}
    check(select("torch.mlir", "linear"), given, {"result0": gelu}, 2**-7)
    x = draw(6, 300)
    check(select("torch.mlir", "softmax"), {"arg0": x}, {"result0": softmax(x)}, 1e-6)
    x, ids = draw(10, 20), random.integers(0, 10, 13)
    given = {"arg0": x, "arg1": ids, "result0": poison(13, 20)}
    check(select("torch.mlir", "embedding"), given, {"result0": x[ids]}, 0)
    x = draw(5, 33)
    expected = {"result0": x > 0.5, "result1": x[x > 0.5].sum()}
    check(select("torch.mlir", "threshold"), {"arg0": x, "arg1": np.float32(0.5)}, expected, 1e-3)


def check_memrefs() -> None:
    text = select("memrefs.mlir", "matmul")
    for m, n, k in [(24, 1, 64), (40, 16, 24), (3, 5, 0)]:
        a, b, c = draw(m, k), draw(k, n), draw(m, n)
        check(text, {"arg0": a, "arg1": b, "arg2": c}, {"arg2": c + a @ b}, 1e-5)
    x = draw(3, 1100)
    check(select("memrefs.mlir", "softmax"), {"arg0": x}, {"arg0": softmax(x)}, 1e-6)
    text = select("memrefs.mlir", "row_sums")
    for x in (draw(3, 700), draw(3, 0)):
        sums = draw(3)
        check(text, {"arg0": x, "arg1": sums}, {"arg1": sums + x.sum(1)}, 1e-4)
    x = draw(11, 130)
    expected = {"arg1": x.T * np.where(np.arange(11) < 8, 2, 1)}
    check(select("memrefs.mlir", "loops"), {"arg0": x, "arg1": poison(130, 11)}, expected, 0)
    x = draw(9)
    given = {"arg0": x, "arg1": np.float32(0)}
    check(select("memrefs.mlir", "on_host"), given, {"arg0": erf(x).cumsum()}, 1e-5)


def check_corners() -> None:
    x = draw(24, 24)
    y = x + x.T
    y = y - y[0]
    y[1:] += y[:-1].copy()
    check(select("memrefs.mlir", "in_place"), {"arg0": x}, {"arg0": y}, 1e-5)
    x = draw(6, 10)
    check(select("memrefs.mlir", "reversed"), {"arg0": x}, {"arg1": x[::-1, ::-1]}, 0)
    x = draw(8, 4)
    expected = {"arg0": x[:, [0, 2, 1, 3]], "arg1": 1 + x[:, 0].sum()}
    check(select("memrefs.mlir", "rare_ops"), {"arg0": x, "arg1": np.float32(1)}, expected, 1e-5)
    x = random.integers(-3, 4, (16, 16)).astype(np.float32)
    check(select("memrefs.mlir", "unaligned"), {"arg0": x}, {"arg1": x @ x}, 0)

    x, y = random.integers(1, 9, (2, 5, 37)).astype(np.int32)
    expected = {"result0": x % y + x // y, "result1": (-x).max(1)}
    check(select("tensors.mlir", "padding"), {"arg0": x, "arg1": y}, expected, 0)
    x = draw(10, 7)
    given = {"arg0": x, "result0": poison(10, 7)}
    check(select("tensors.mlir", "casts"), given, {"result0": softmax(2 * x)}, 1e-6)
    x, y = draw(6, 10), draw(6, 10)
    text = select("tensors.mlir", "control")
    assert "memref.alloc" not in text
    assert "memref.load" not in text.partition("func.func")[2]
    expected = {"result0": -4 * (x + y).reshape(4, 15) / 2, "result1": x + 2 * y}
    check(text, {"arg0": x, "arg1": y, "arg2": np.float32(0.5), "arg3": 2}, expected, 1e-6)
    w, text = draw(10, 10), select("tensors.mlir", "tiled")
    assert text.count("tw.launch") == 1
    assert "memref.alloc" not in text
    check(text, {"arg0": x, "arg1": w}, {"result0": x @ w + x}, 1e-5)
    expected = {"result0": np.hypot(x, y) + 3, "result1": np.hypot(x, y)}
    check(select("tensors.mlir", "other_dialects"), {"arg0": x, "arg1": y}, expected, 1e-6)


def check_wide_accesses() -> None:
    text = select("memrefs.mlir", "flat")
    # Rows of these lengths start at every alignment, and end within a run.
    x, scales = draw(17, 45), draw(17)
    y = -np.where(np.eye(17, 44), 1, x[:, 1:]) * scales[:, None]
    check(text, {"arg0": x, "arg1": scales, "arg2": poison(17, 44)}, {"arg2": y}, 0)


def check_on_device(name: str, given: dict[str, Any], expected: dict[str, Any]) -> None:
    text = select("tensors.mlir", name)
    assert "memref.alloc" not in text
    check(text, given, expected, 1e-5)


def check_buffers_and_types() -> None:
    x = draw(3)
    for count, copies in [(0, 1), (4, 14)]:
        given = {"arg0": x, "arg1": count, "arg2": poison(3 * copies)}
        check_on_device("growing", given, {"arg2": np.tile(-x, copies)})
    x = draw(4, 6)
    given = {"arg0": x, "arg1": 3, "arg2": 8, "result0": poison(3, 8)}
    check_on_device("dynamic_view", given, {"result0": x.reshape(3, 8) * x[1, 1]})
    x, y = random.integers(0, 256, (2, 3, 40)).astype(np.uint8)
    given = {"arg0": x, "arg1": y.view(np.int8)}
    check_on_device("unsigned", given, {"result0": np.maximum(x, y).T})
    x = draw(6, 10)
    y = x.copy()
    y[1, 2] = x[0, 0] * x[1, 2]
    check_on_device("elements", {"arg0": x}, {"result0": y, "result1": [y[1, 2], x[0, 0]]})
    check_on_device("scaled", {"arg0": x, "arg1": 3}, {"result0": -x - 6 * x[0, 1]})
    x = draw(6)
    check_on_device("guarded", {"arg0": x, "arg1": poison(6)}, {"arg1": x})
    x, sums = random.integers(-3, 4, (2, 16, 16)).astype(np.float32)
    given = {"arg0": x, "arg1": sums, "result0": poison(16, 16), "result1": poison(16, 16)}
    check_on_device("flipped", given, {"result0": -x[::-1], "result1": sums + x[::-1] @ x})
    check(select("memrefs.mlir", "boxed"), {"arg0": poison(1), "arg1": 0}, {"arg0": [7]}, 0)
    text, size = select("memrefs.mlir", "large_temporaries"), 2**24
    assert "tw.launch" in text
    given = {"arg0": np.full(7, size - 1), "arg1": size, "arg2": size - 1}
    check(text, given, {"arg0": np.where(np.arange(7) % 2, np.arange(7), size - 1)}, 0)
    x = draw(10, 8)
    check_on_device("ragged", {"arg0": x}, {"result0": softmax(x)})
    x = draw(5, 5) + 1j * draw(5, 5)
    product = x @ np.full((5, 5), 1 - 2j) + 0.5 + 0.5j
    expected = {"result0": product * x, "result1": abs(product)}
    check_on_device("complex", {"arg0": x, "arg1": 0.5}, expected)


def check_llama(example: Path) -> None:
    hidden, inner = 128, 176
    text = example.read_text().replace("4096", str(hidden)).replace("14336", str(inner))
    gate, up, down = draw(inner, hidden) / 8, draw(inner, hidden) / 8, draw(hidden, inner) / 16
    x, scale = draw(70, hidden), draw(hidden)

    def rounded(values: Any) -> Any:
        return values.astype(bfloat16).astype(np.float64)

    n = rounded(rounded(x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-5)) * scale)
    h = rounded(n @ gate.T / (1 + np.exp(-n @ gate.T)) * (n @ up.T))
    given = {f"arg{at}": values for at, values in enumerate([x, scale, gate, up, down])}
    for keys in ("swap = false", "swap = true, split = split_k<2>"):
        converted = convert(text, f'scheduler="{keys}"')
        assert converted.count("tw.launch") == 3
        expected = {"result0": x + h @ down.T}
        check(converted, given | {"result0": poison(*x.shape)}, expected, 2**-7)


if __name__ == "__main__":
    check_front_ends()
    check_memrefs()
    check_corners()
    check_wide_accesses()
    check_buffers_and_types()
    check_llama(Path(sys.argv[1]))
