"""What the benchmark times: a workload's inputs, its calls, and the check of their results."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import timing
import torch

Workload = dict[str, Any]


class Case(NamedTuple):
    shape: str
    flops: float
    #: The least that must move to or from memory.
    size: int
    sets: int
    #: Runs Tilework on a set of inputs, with the given keywords, into `out`.
    run: Callable[..., object]
    #: The name and the call of the peer, by the mode that it is compared with.
    peer: Callable[[str], tuple[str, timing.Call]]
    out: torch.Tensor
    #: Returns the relative error of `out`, for the first set of inputs.
    measure_error: Callable[[], float]
    #: The modes that are measured unless others are asked for.
    modes: tuple[str, ...]
    #: A bf16 result is off by about 1.7e-3 through its rounding alone.
    max_error: float = 2.5e-3
    #: Compiles Triton's kernel for the problem, if there is one.
    triton: Callable[[], timing.Call] | None = None


def randn(*shape: int, dtype: torch.dtype = torch.bfloat16) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16).to(dtype)


def to_offsets(lengths: list[int]) -> torch.Tensor:
    return torch.tensor([0, *itertools.accumulate(lengths)], device="cuda", dtype=torch.int32)


def compare(pairs: Any) -> float:
    """Returns the relative error over pairs of a result and its float64 reference."""
    squares = [
        ((got.double() - exact).square().sum(), exact.square().sum()) for got, exact in pairs
    ]
    errors, sizes = zip(*squares, strict=True)
    return float((sum(errors) / sum(sizes)) ** 0.5)
