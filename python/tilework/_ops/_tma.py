"""Which matrices TMA can take, and copies of those that it cannot."""

from .._runtime._arrays import Array
from .._runtime._plan import Plan
from .._runtime._types import ITEMSIZES

_ALIGNMENT = 16
ANY_MAJOR = ("row", "column")


def find_major(matrix: Array, majors: tuple[str, ...] = ANY_MAJOR) -> str | None:
    """Returns the first of `majors` in which TMA can take the last two dimensions."""
    if matrix.is_empty:
        return majors[0]
    if not matrix.is_aligned(_ALIGNMENT):
        return None
    for major in majors:
        others = list(zip(matrix.shape, matrix.strides, strict=True))
        length, step = others.pop(-1 if major == "row" else -2)
        if (step == 1 or length == 1) and all(
            (stride >= length and stride * matrix.itemsize % _ALIGNMENT == 0) or size == 1
            for size, stride in others
        ):
            return major
    return None


def new_padded(plan: Plan, like: Array, majors: tuple[str, ...] = ANY_MAJOR) -> Array:
    """Allocates an array of the same shape that TMA can take, in the same order if allowed."""
    if "column" in majors and like.strides[-2] == 1 and like.strides[-1] != 1:
        return new_padded(plan, like.transposed(), ("row",)).transposed()
    return allocate(plan, like, like.shape, like.dtype)


def allocate(plan: Plan, like: Array, shape: tuple[int, ...], dtype: str) -> Array:
    """Allocates a row-major array that TMA can take."""
    *outer, length = shape
    step = _ALIGNMENT // ITEMSIZES[dtype]
    padded = plan.allocate(like, (*outer, -(-length // step) * step), dtype)
    return padded.restrided(shape, padded.strides)


def readable(plan: Plan, matrix: Array, majors: tuple[str, ...] = ANY_MAJOR) -> Array:
    """Returns the matrix, or a copy if TMA cannot take it in one of `majors`."""
    if find_major(matrix, majors):
        return matrix
    copy = new_padded(plan, matrix, majors)
    plan.copy(matrix, copy)
    return copy
