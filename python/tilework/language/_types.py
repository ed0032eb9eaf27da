"""Types of elements, layouts, and the types of tiles."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

from .._runtime._types import dtype_name
from ._ir import check_count, fail


@dataclasses.dataclass(frozen=True)
class DType:
    """The type of an element. Integers are signed, and `i1` is the boolean."""

    name: str
    bits: int
    is_float: bool

    def __str__(self) -> str:
        return self.name

    __repr__ = __str__


i1, i4, i8, i16, i32, i64 = (DType(f"i{bits}", bits, False) for bits in (1, 4, 8, 16, 32, 64))
f16, f32, f64 = (DType(f"f{bits}", bits, True) for bits in (16, 32, 64))
bf16, fp8 = DType("bf16", 16, True), DType("f8E4M3FN", 8, True)
_DTYPES = {each.name: each for each in (i1, i4, i8, i16, i32, i64, fp8, bf16, f16, f32, f64)}


def to_dtype(value: Any) -> DType:
    """Also takes a name, or a type of NumPy or PyTorch."""
    if value is float or value is int or (name := dtype_name(value)) not in _DTYPES:
        fail(f"{value!r} is no element type; use one such as tw.f32, tw.bf16 or tw.i32")
    return _DTYPES[name]


def promote(a: DType, b: DType) -> DType:
    """A float beats an integer, and else the wider type wins, but f32 where neither would do."""
    integer, other = sorted((a, b), key=lambda each: each.is_float)
    if not integer.is_float and other.is_float and integer.bits > 8 and other.bits < 32:
        return f32
    if a != b and (a.is_float, a.bits) == (b.is_float, b.bits):
        return f32
    return max(a, b, key=lambda each: (each.is_float, each.bits))


@dataclasses.dataclass(frozen=True)
class Layout:
    """Says which thread holds each element of a tile."""

    #: MLIR's attribute.
    text: str
    #: Over how many threads each of the last dimensions is spread.
    _spread: tuple[int, ...]
    #: The shape of its smallest tile, if it has rows and columns.
    _unit: tuple[int, ...] = ()
    #: For one value in each row or column: the tile's layout, and the dimension that is kept.
    parent: "Layout | None" = None
    axis: int = 0

    def __repr__(self) -> str:
        return self.text.replace("#", "")

    @property
    def rows(self) -> "Layout":
        """One value for each row of a tile in this layout."""
        return self._keep("rows", 0)

    @property
    def columns(self) -> "Layout":
        return self._keep("columns", 1)

    def with_band(self, rows: int) -> "Layout":
        """`tw.wgmma` or `tw.wgmma_transposed`, with 16 or 32 consecutive rows in each warp."""
        if not self.text.startswith("#tw.wgmma"):
            fail(f"{self} has no bands; use tw.wgmma or tw.wgmma_transposed")
        if rows not in (16, 32):
            fail(f"a band has 16 or 32 rows, not {rows!r}", ValueError)
        plain = wgmma_transposed if "transposed" in self.text else wgmma
        if rows == 16:
            return plain
        text = f"#tw.wgmma<{'transposed, ' * (plain != wgmma)}band = {rows}>"
        return Layout(text, plain._spread, (4 * rows, 8) if plain == wgmma else (8, 4 * rows))

    def _keep(self, name: str, axis: int) -> "Layout":
        if len(self._spread) != 2:
            fail(f"{self} has no layout for its {name}; use tw.wgmma or a 2-D tw.blocked")
        return Layout(f"#tw.{name}<{self.text}>", (self._spread[axis],), (), self, axis)

    def count_registers(self, shape: Sequence[int]) -> int:
        """Returns how many elements of such a tile each thread holds."""
        spread = (1,) * len(shape) + self._spread
        return math.prod(
            -(-size // count) for size, count in zip(shape[::-1], spread[::-1], strict=False)
        )


#: The layouts of an MMA's accumulator, and of its A in registers.
wgmma = Layout("#tw.wgmma", (32, 4), (64, 8))
wgmma_transposed = Layout("#tw.wgmma<transposed>", (4, 32), (8, 64))


def blocked(threads: Sequence[int], run: int, *, column_major: bool = False) -> Layout:
    """A grid of threads, each with runs of adjacent elements. Runs of 16 bytes load fastest."""
    grid = check_shape(threads, "threads")
    order, unit = ", column" * column_major, list(grid)
    unit[0 if column_major else -1] *= check_count(run, "run")
    return Layout(f"#tw.blocked<{list(grid)}, {run}{order}>", grid, tuple(unit))


def cyclic(threads: int) -> Layout:
    """The threads take turns along the last dimension."""
    return Layout(f"#tw.cyclic<{check_count(threads, 'threads')}>", (threads,))


def mfma(rows: int, run: int) -> Layout:
    """The layouts of AMD's matrix cores."""
    return Layout(
        f"#tw.mfma<{check_count(rows, 'rows')}, {check_count(run, 'run')}>", (rows, 64 // rows)
    )


def check_shape(shape: Any, what: str = "shape") -> tuple[int, ...]:
    sizes = shape if isinstance(shape, tuple | list) else (shape,)
    return tuple(check_count(size, f"a size of {what}") for size in sizes)


@dataclasses.dataclass(frozen=True)
class TileType:
    """The type of a tile in registers."""

    shape: tuple[int, ...]
    dtype: DType
    layout: Layout

    def __str__(self) -> str:
        return f"tensor<{'x'.join(map(str, self.shape))}x{self.dtype}, {self.layout.text}>"


def tile_type(shape: Sequence[int] | int, dtype: Any, layout: Layout) -> TileType:
    if not isinstance(layout, Layout):
        fail(f"expected a layout such as tw.blocked((4, 32), 4), or its .rows, not {layout!r}")
    sizes = check_shape(shape)
    rank = len(layout._spread)
    if len(sizes) != rank and (not sizes or not layout.text.startswith("#tw.cyclic")):
        fail(f"a tile in {layout} has {rank} dimensions, but the shape is {sizes}", ValueError)
    return TileType(sizes, to_dtype(dtype), layout)
