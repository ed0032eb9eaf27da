"""The cases of the kernels in examples/, each beside what it should come close to."""

import functools
import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tilework
import timing
import torch
from cases import Case, Workload, compare, randn

_EXAMPLES = Path(__file__).parents[1] / "examples"
_GROUP = 128


def _make_case(
    workload: Workload,
    size: int,
    list_arguments: Callable[[int], tuple[Any, ...]],
    peer: tuple[str, timing.Call],
    out: torch.Tensor,
    find_exact: Callable[[], torch.Tensor],
    gemms: int = 1,
) -> Case:
    @functools.cache
    def load(scheduler: str | None, target: str | None) -> tilework.Kernel:
        parameters = workload.get("parameters", {}) | (
            {"scheduler": scheduler} if scheduler else {}
        )
        target = target or workload.get("target")
        return tilework.compile(_EXAMPLES / f"{workload['example']}.mlir", target, **parameters)

    def run(i: int, scheduler: str | None = None, target: str | None = None, **_: Any) -> None:
        load(scheduler, target)(*list_arguments(i), out)

    return Case(
        " x ".join(str(workload[key]) for key in "mnk" if key in workload),
        2 * gemms * out.numel() * workload.get("k", 1),
        size,
        timing.count_sets(size),
        run,
        lambda _: peer,
        out,
        lambda: compare([(out, find_exact())]),
        ("deterministic",),
        # Some round a second time.
        max_error=3.5e-3,
    )


def _draw_sets(size: int, *shape: int, dtype: torch.dtype = torch.bfloat16) -> list[torch.Tensor]:
    return [randn(*shape, dtype=dtype) for _ in range(timing.count_sets(size))]


def _rms_norm(workload: Workload, m: int, n: int) -> Case:
    size, epsilon = 4 * m * n, 1e-6
    x, weight, out = _draw_sets(size, m, n), randn(n), randn(m, n)
    return _make_case(
        workload,
        size,
        lambda i: (x[i], weight, epsilon),
        ("copy", lambda i: torch.neg(x[i], out=out)),
        out,
        lambda: torch.nn.functional.rms_norm(x[0].double(), [n], weight.double(), epsilon),
    )


def _swiglu(workload: Workload, m: int, n: int, k: int) -> Case:
    size = 2 * ((m + 2 * n) * k + 2 * m * n)
    a, weights, residuals = (_draw_sets(size, *shape) for shape in ((m, k), (2 * n, k), (m, n)))
    biases, out, plain = randn(2 * n, dtype=torch.float32), randn(m, n), randn(m, 2 * n)

    def find_exact() -> torch.Tensor:
        gate, up = (a[0].double() @ weights[0].double().T + biases).split(n, 1)
        return torch.nn.functional.silu(gate) * up + residuals[0]

    return _make_case(
        workload,
        size,
        lambda i: (a[i], *weights[i].split(n), *biases.split(n), residuals[i]),
        ("matmul", lambda i: tilework.matmul(a[i], weights[i].T, out=plain)),
        out,
        find_exact,
        gemms=2,
    )


def _int4_matmul(workload: Workload, m: int, n: int, k: int) -> Case:
    size = n * k // 2 + 2 * (n * k // _GROUP + m * k + m * n)
    a, scales, out = randn(m, k), _draw_sets(size, k // _GROUP, n), randn(m, n)
    packed = [a.new_empty(n, k // 4, dtype=torch.int16).random_(-(2**15), 2**15) for _ in scales]

    def unpack(words: torch.Tensor) -> torch.Tensor:
        runs = words.view(n, -1, _GROUP // 4)
        return torch.cat([(runs >> shift & 15) - 8 for shift in (0, 4, 8, 12)], 2).flatten(1)

    weights = [
        unpack(words) * factors.T.repeat_interleave(_GROUP, 1)
        for words, factors in zip(packed, scales, strict=True)
    ]
    return _make_case(
        workload,
        size,
        lambda i: (a, packed[i], scales[i]),
        ("cuBLAS", lambda i: torch.matmul(a, weights[i].T, out=out)),
        out,
        lambda: a.double() @ weights[0].double().T,
    )


def _block_scales(workload: Workload, m: int, n: int, k: int) -> Case:
    size = (m + n) * k + 2 * m * n
    a, b = (_draw_sets(size, rows, k, dtype=torch.float8_e4m3fn) for rows in (m, n))
    of_a = randn(k // _GROUP, m, dtype=torch.float32).T
    of_b = randn(k // _GROUP, n // _GROUP, dtype=torch.float32)
    out = randn(m, n)

    def run_library(i: int) -> None:
        tilework.matmul(a[i], b[i].T, a_block_scales=of_a, b_block_scales=of_b, out=out)

    def find_exact() -> torch.Tensor:
        factors = of_b.repeat_interleave(_GROUP, 0).repeat_interleave(_GROUP, 1)
        return (a[0].double() * of_a.repeat_interleave(_GROUP, 1)) @ (b[0].double().T * factors)

    peer = "library", run_library
    return _make_case(workload, size, lambda i: (a[i], b[i], of_a, of_b), peer, out, find_exact)


def _causal_attention(workload: Workload, m: int, n: int, k: int) -> Case:
    """Takes m sequences of n tokens, with k heads."""
    shape, scale = (m, k, n, 128), 128**-0.5
    size = 8 * m * n * k * 128
    q, keys, values = (_draw_sets(size, *shape) for _ in "qkv")
    out, path = randn(*shape), _EXAMPLES / "language" / "causal_attention.py"
    kernel = runpy.run_path(str(path))["causal_attention"]

    def run_library(i: int) -> None:
        operands = (each[i].transpose(1, 2) for each in (q, keys, values))
        tilework.attention(*operands, causal=True, out=out.transpose(1, 2))

    def measure_error() -> float:
        attend = torch.nn.functional.scaled_dot_product_attention
        last = (each[0][-1:, -2:].double() for each in (q, keys, values))
        return compare([(out[-1:, -2:], attend(*last, is_causal=True))])

    return Case(
        " x ".join(map(str, shape)),
        2 * out.numel() * n,
        size,
        timing.count_sets(size),
        lambda i, **_: kernel(q[i], keys[i], values[i], scale, out),
        lambda _: ("library", run_library),
        out,
        measure_error,
        ("deterministic",),
        max_error=3.5e-3,
    )


_BUILDERS: dict[str, Callable[..., Case]] = {
    "causal_attention": _causal_attention,
    "rms_norm": _rms_norm,
    "swiglu": _swiglu,
    "int4_matmul": _int4_matmul,
    "block_scales": _block_scales,
}


def build(workload: Workload) -> Case:
    sizes = {key: workload[key] for key in "mnk" if key in workload}
    return _BUILDERS[workload["example"]](workload, **sizes)
