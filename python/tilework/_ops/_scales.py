"""The scales and the bias of a GEMM."""

from collections.abc import Callable
from typing import NamedTuple

from .._runtime._arrays import Array
from .._runtime._types import FLOATS, FP8
from ..language._gathered import BLOCK


class Scales(NamedTuple):
    """Each has the leading dimensions of its operand. The bias counts as one of `b`."""

    row_scales: Array | None
    column_scales: Array | None
    a_block_scales: Array | None
    b_block_scales: Array | None
    bias: Array | None

    def check(self, a: Array, b: Array, rows: int) -> "Scales":
        """Takes the rows of the product, and returns the scales in their full shapes."""
        if (self.a_block_scales is None) != (self.b_block_scales is None):
            raise ValueError("a_block_scales and b_block_scales must be given together")
        if self.a_block_scales and a.dtype != FP8:
            raise TypeError(f"block scales need {FP8} operands, but a is {a.dtype}")
        m, (*leading, k, n) = a.shape[:-1], b.shape
        along_k, along_n = (k + BLOCK - 1) // BLOCK, (n + BLOCK - 1) // BLOCK
        # As in NumPy, one bias serves all matrices.
        bias = self.bias and check("bias", self.bias, (n,), _fit_vector)
        return Scales(
            check("row_scales", self.row_scales, (*m[:-1], rows), _fit_vector),
            check("column_scales", self.column_scales, (*leading, n), _fit_vector),
            check("a_block_scales", self.a_block_scales, (*m, along_k), _fit_exactly),
            check(
                "b_block_scales", self.b_block_scales, (*leading, along_k, along_n), _fit_exactly
            ),
            bias and bias.broadcast_to((*leading, n)),
        )

    def change(self, of_a: Callable[[Array], Array], of_b: Callable[[Array], Array]) -> "Scales":
        functions = of_a, of_b, of_a, of_b, of_b
        return Scales(
            *(each and change(each) for each, change in zip(self, functions, strict=True))
        )


def _fit_exactly(array: Array, shape: tuple[int, ...]) -> Array | None:
    return array if array.shape == shape else None


def _fit_vector(array: Array, shape: tuple[int, ...]) -> Array | None:
    """Also takes a row or a column for the last dimension, and sizes of 1 for any."""
    rank = len(array.shape)
    if rank == len(shape) + 1:
        kept = -2 if array.shape[-1] == 1 else -1 if array.shape[-2] == 1 else None
        return None if kept is None else _fit_vector(array.permuted(*range(rank - 2), kept), shape)
    if rank != len(shape):
        is_scalar = all(size == 1 for size in array.shape)
        return array.permuted().broadcast_to(shape) if is_scalar else None
    fits = all(size == wanted or size == 1 for size, wanted in zip(array.shape, shape, strict=True))
    return array.broadcast_to(shape) if fits else None


def check(
    name: str,
    array: Array | None,
    shape: tuple[int, ...],
    fit: Callable[[Array, tuple[int, ...]], Array | None] = _fit_vector,
) -> Array | None:
    if array is None:
        return None
    if array.dtype not in FLOATS:
        raise TypeError(f"{name} is {array.dtype}, but must be f32, bf16 or f16")
    if fitted := fit(array, shape):
        return fitted
    raise ValueError(f"{name} is {array.shape}, but must be {shape}")


def check_exactly(name: str, array: Array | None, shape: tuple[int, ...]) -> Array | None:
    return check(name, array, shape, _fit_exactly)
