"""The self-test's problems for `matmul`, `grouped_matmul` and `moe`."""

import itertools
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

import tilework
import tilework.language as tw

from ._check import Inputs, Problem

_FP8 = torch.float8_e4m3fn
_BLOCK = 128


def _spell(*sizes: int) -> str:
    return " x ".join(map(str, sizes))


def dense(
    on_gpu: Sequence[int],
    on_emulator: Sequence[int],
    new: Inputs,
    dtype: torch.dtype = torch.bfloat16,
    is_transposed: bool = False,
    scheduler: str | None = None,
) -> Problem:
    m, n, k = new.choose(on_gpu, on_emulator)
    a, b = new.normal(m, k, dtype=dtype), new.normal(n, k, dtype=dtype).T
    if is_transposed:
        a, b = a.T.contiguous().T, b.contiguous()
    out = new.poison(m, n, dtype=dtype)
    return Problem(
        _spell(m, n, k),
        lambda: tilework.matmul(a, b, out=out, scheduler=scheduler),
        lambda: a.double() @ b.double(),
        {"matmul": lambda: a @ b},
    )


def batched(new: Inputs) -> Problem:
    count, m, n, k = new.choose((32, 512, 512, 1024), (3, 70, 40, 72))
    a, b, out = new.normal(count, m, k), new.normal(count, k, n), new.poison(count, m, n)
    return Problem(
        f"{count} of {_spell(m, n, k)}",
        lambda: tilework.matmul(a, b, out=out),
        lambda: a.double() @ b.double(),
        {"matmul": lambda: a @ b},
    )


def _add_relu(acc: tw.Value, residual: tw.Value) -> tw.Value:
    return tw.maximum(acc, 0) + residual


def with_epilogue(new: Inputs) -> Problem:
    m, n, k = new.choose((4096, 4096, 2048), (140, 72, 72))
    a, b = new.normal(m, k), new.normal(n, k, scale=k**-0.5).T
    bias, residual, out = new.normal(n), new.normal(m, n), new.poison(m, n)

    def compute(dtype: torch.dtype) -> Tensor:
        return torch.addmm(bias.to(dtype), a.to(dtype), b.to(dtype)).relu_() + residual

    return Problem(
        f"{_spell(m, n, k)}, bias, ReLU and residual",
        lambda: tilework.matmul(
            a, b, bias=bias, epilogue=_add_relu, operands={"residual": residual}, out=out
        ),
        lambda: compute(torch.float64),
        {"three ops": lambda: compute(a.dtype)},
    )


def with_row_scales(new: Inputs) -> Problem:
    m, n, k = new.choose((4096, 4096, 4096), (140, 80, 400))
    a, b = new.normal(m, k, dtype=_FP8), new.normal(n, k, dtype=_FP8).T
    rows, columns, out = new.scales(m, 1), new.scales(1, n), new.poison(m, n)
    return Problem(
        _spell(m, n, k),
        lambda: tilework.matmul(a, b, row_scales=rows, column_scales=columns, out=out),
        lambda: a.double() @ b.double() * rows * columns,
        {"_scaled_mm": lambda: torch._scaled_mm(a, b, rows, columns, out_dtype=out.dtype)},
    )


def with_block_scales(new: Inputs) -> Problem:
    m, n, k = new.choose((4096, 4096, 4096), (70, 128, 256))
    a, b = new.normal(m, k, dtype=_FP8), new.normal(n, k, dtype=_FP8).T
    of_a, of_b = new.scales(k // _BLOCK, m).T, new.scales(n // _BLOCK, k // _BLOCK).T
    out = new.poison(m, n)

    def compute_exact() -> Tensor:
        wide = of_b.repeat_interleave(_BLOCK, 0).repeat_interleave(_BLOCK, 1)
        return (a.double() * of_a.repeat_interleave(_BLOCK, 1)) @ (b.double() * wide)

    return Problem(
        _spell(m, n, k),
        lambda: tilework.matmul(a, b, a_block_scales=of_a, b_block_scales=of_b, out=out),
        compute_exact,
        {"_scaled_mm": lambda: torch._scaled_mm(a, b, of_a, of_b, out_dtype=out.dtype)},
    )


def _list_spans(groups: int, mean: int, multiple: int = 1) -> list[slice]:
    """The groups are uneven, and the second is empty."""
    shares = itertools.islice(itertools.cycle([1.3, 0, 2.1, 0.6]), groups)
    ends = itertools.accumulate(int(share * mean) // multiple * multiple for share in shares)
    return list(itertools.starmap(slice, itertools.pairwise([0, *ends])))


def _list_grouped_peers(
    a: Tensor, b: Tensor, ends: Tensor, loop: Callable[[], object]
) -> dict[str, Callable[[], object]]:
    # On other GPUs, it reads the ends on the host, which a graph cannot capture.
    if a.is_cuda and torch.cuda.get_device_capability()[0] in (9, 10):
        return {"_grouped_mm": lambda: torch._grouped_mm(a, b, offs=ends), "a loop": loop}
    return {"a loop": loop}


def grouped(on_gpu: Sequence[int], on_emulator: Sequence[int], new: Inputs) -> Problem:
    groups, mean, n, k = new.choose(on_gpu, on_emulator)
    spans = _list_spans(groups, mean)
    m, ends = spans[-1].stop, new.indices([span.stop for span in spans])
    a, b = new.normal(m, k), new.normal(groups, n, k).mT
    rows, out = new.scales(m, 1), new.poison(m, n)

    def multiply(dtype: torch.dtype) -> list[Tensor]:
        return [a[span].to(dtype) @ own.to(dtype) for span, own in zip(spans, b, strict=True)]

    return Problem(
        f"{_spell(m, n, k)} in {groups} groups",
        lambda: tilework.grouped_matmul(a, b, ends, row_scales=rows, out=out),
        lambda: torch.cat(multiply(torch.float64)) * rows,
        _list_grouped_peers(a, b, ends, lambda: multiply(a.dtype)),
    )


def grouped_along_k(new: Inputs) -> Problem:
    groups, m, n, mean = new.choose((8, 2048, 2048, 1000), (3, 72, 40, 70))
    # PyTorch needs each group to start at a multiple of 16 bytes.
    spans = _list_spans(groups, mean, multiple=8)
    k, ends = spans[-1].stop, new.indices([span.stop for span in spans])
    a, b, out = new.normal(k, m).T, new.normal(k, n), new.poison(groups, m, n)

    def multiply(dtype: torch.dtype) -> list[Tensor]:
        return [a[:, span].to(dtype) @ b[span].to(dtype) for span in spans]

    return Problem(
        f"{_spell(m, n, k)} in {groups} groups",
        lambda: tilework.grouped_matmul(a, b, ends, out=out),
        lambda: torch.stack(multiply(torch.float64)),
        _list_grouped_peers(a, b, ends, lambda: multiply(a.dtype)),
    )


def moe(new: Inputs) -> Problem:
    tokens, experts, top, hidden, inner = new.choose((2048, 16, 4, 2048, 768), (20, 3, 2, 64, 64))
    x, out = new.normal(tokens, hidden), new.poison(tokens, hidden)
    up = new.normal(experts, 2 * inner, hidden, scale=hidden**-0.5).mT
    down = new.normal(experts, hidden, inner, scale=inner**-0.5).mT
    ids = new.indices(torch.rand(tokens, experts).topk(top).indices)
    weights = new.scales(tokens, top)
    routes = [(ids == expert).nonzero(as_tuple=True) for expert in range(experts)]

    def compute(dtype: torch.dtype) -> Tensor:
        total = torch.zeros_like(x, dtype=dtype)
        for expert, (rows, places) in enumerate(routes):
            gate, linear = (x[rows].to(dtype) @ up[expert].to(dtype)).chunk(2, -1)
            own = (functional.silu(gate) * linear) @ down[expert].to(dtype)
            total.index_add_(0, rows, own * weights[rows, places, None].to(dtype))
        return total

    return Problem(
        f"{tokens} tokens, {top} of {experts} experts of {_spell(hidden, inner)}",
        lambda: tilework.moe(x, up, down, ids, weights, out=out),
        lambda: compute(torch.float64),
        {"a loop": lambda: compute(x.dtype)},
        # What lies between the GEMMs is rounded too.
        tolerance=3e-2,
    )
