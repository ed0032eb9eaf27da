"""Which matrices the copy engine can take, and copies of those that it cannot."""

from typing import Any

from ._arrays import Array, view

_ALIGNMENT = 16


def find_major(matrix: Array) -> str | None:
    """Returns "row" or "column" if TMA can take the matrix in that order."""
    if 0 in matrix.shape:
        return "row"
    if matrix.address % _ALIGNMENT:
        return None
    for major, inner, outer in (("row", 1, 0), ("column", 0, 1)):
        length, stride = matrix.shape[inner], matrix.strides[outer]
        is_contiguous = length == 1 or matrix.strides[inner] == 1
        is_aligned = stride >= length and stride * matrix.itemsize % _ALIGNMENT == 0
        if is_contiguous and (matrix.shape[outer] == 1 or is_aligned):
            return major
    return None


def new_padded(like: Array) -> Any:
    """Allocates a matrix of the same shape that TMA can take, in the same order if it has one."""
    rows, columns = like.shape
    step = _ALIGNMENT // like.itemsize
    if like.strides[0] == 1 and like.strides[1] != 1:
        return like.new((columns, -(-rows // step) * step), like.dtype)[:, :rows].T
    return like.new((rows, -(-columns // step) * step), like.dtype)[:, :columns]


def readable(matrix: Array, name: str) -> Array:
    """Returns the matrix, or a copy if TMA cannot take it."""
    if find_major(matrix):
        return matrix
    copy = new_padded(matrix)
    copy[...] = matrix.source
    return view(copy, name)
