"""Arrays in memory, and the tiles at a position in one."""

import dataclasses
import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

from . import _ir, _tiles
from ._control import Var, when
from ._ir import Ssa, Traced, emit, fail
from ._types import DType, Layout, TileType, check_shape, i1, i32, tile_type, to_dtype
from ._values import (
    Operand,
    Value,
    expect_tile,
    find_dtype,
    find_shape,
    fit,
    make,
    to_index,
    to_scalar,
    where,
)


@dataclasses.dataclass(frozen=True)
class Order:
    """Says which dimension of an argument must be contiguous."""

    axis: int | None


row_major, column_major, strided = Order(-1), Order(-2), Order(None)


@dataclasses.dataclass(frozen=True)
class ArrayType:
    rank: int
    dtype: DType
    order: Order = row_major

    def __str__(self) -> str:
        strides = ["1" if axis == self.order.axis else "?" for axis in range(-self.rank, 0)]
        return f"memref<{'?x' * self.rank}{self.dtype}, strided<[{', '.join(strides)}], offset: ?>>"


class Array(Traced):
    """An array in global, shared or a thread's own memory."""

    _fits_a_variable = False
    _hint = "index it, or load a tile with .at(...).load(...)"

    def __init__(self, ssa: Ssa, dtype: DType, sizes: Sequence[Value | int | None]) -> None:
        super().__init__(ssa)
        self.dtype, self.ndim, self._sizes = dtype, len(sizes), tuple(sizes)

    def __iter__(self) -> NoReturn:
        fail(f"{self} has no elements at trace time; loop over tw.range of its .shape")

    __len__ = __iter__

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"<{self.dtype} array {self._ssa.name or ''!r} of {self.ndim} dimensions>"

    @property
    def shape(self) -> tuple[Value, ...]:
        def measure(axis: int) -> Value:
            (size,) = emit(
                f"memref.dim {self._ssa}, {to_index(axis, 'axis')} : {self._ssa.type}", "index"
            )
            return make(f"arith.index_castui {size} : index to i32", i32, is_natural=True)

        return tuple(
            measure(axis) if size is None else to_scalar(size, i32, "a size")
            for axis, size in enumerate(self._sizes)
        )

    def _check_indices(self, key: Any) -> tuple[Any, ...]:
        indices = key if isinstance(key, tuple) else (key,)
        if any(isinstance(each, slice) for each in indices):
            fail(f"{self} takes no slices; load a tile with .at(...).load(...)")
        if len(indices) != self.ndim:
            fail(f"{self} needs {self.ndim} indices, not {len(indices)}", IndexError)
        if any(find_dtype(each) == i1 for each in indices):
            fail("an index cannot be a boolean; use tw.where")
        return indices

    def _spell_element(self, key: Any) -> str:
        given = self._check_indices(key)
        if any(isinstance(each, numbers.Real) and each < 0 for each in given):
            fail("an index cannot count from the end; subtract from .shape", IndexError)
        indices = ", ".join(f"{to_index(each, 'an index')}" for each in given)
        # The emulator checks only that an address lies within the whole array.
        for index, size in zip(given, self.shape, strict=True) if self.ndim > 1 else ():
            is_inside = (size > index) & (index >= 0)
            emit(f'tw.expect {is_inside._ssa}, "an index must lie inside its dimension"')
        return f"{self._ssa}[{indices}] : "

    def __getitem__(self, key: Any) -> Value:
        """Scalar indices must lie inside. Tiles of indices broadcast, and read zeros outside."""
        indices = self._check_indices(key)
        if any(getattr(each, "layout", None) for each in indices):
            return self._gather_elements(indices)
        return make(f"memref.load {self._spell_element(indices)}{self._ssa.type}", self.dtype)

    def _gather_elements(self, indices: tuple[Any, ...]) -> Value:
        if find_dtype(*indices).is_float:
            fail(f"indices must be integers, not {indices}")
        shape, layout = find_shape(*indices)
        tiles = [fit(each, find_dtype(each, 0), shape, layout) for each in indices]
        sizes, values = self.shape, []
        for own in zip(*map(_tiles.elements, tiles), strict=True):
            is_inside: Operand = True
            for index, size in zip(own, sizes, strict=True):
                is_inside = (index >= 0) & (index < size) & is_inside
            value = Var(_tiles.scalar(False if self.dtype.bits == 1 else 0, self.dtype))
            with when(is_inside):
                value.value = self[own]
            values.append(value.value)
            _ir.get_function().variables.pop()
        return _tiles.from_elements(values, tiles[0])

    def __setitem__(self, key: Any, value: Operand) -> None:
        own = self._convert(value)
        emit(f"memref.store {own._ssa}, {self._spell_element(key)}{self._ssa.type}")

    def _convert(self, value: Operand) -> Value:
        if getattr(value, "layout", None):
            fail(
                f"{value!r} is no scalar; store a tile with .at(...).store(...), "
                "or add it with add=True"
            )
        is_traced = isinstance(value, Value)
        return to_scalar(value, find_dtype(value) if is_traced else self.dtype, "the value").astype(
            self.dtype
        )

    def atomic_add(self, key: Any, value: Operand) -> Value:
        """Adds to one element, and returns what it held."""
        own, kind = self._convert(value), "addf" if self.dtype.is_float else "addi"
        types = f"({self.dtype}, {self._ssa.type}) -> {self.dtype}"
        return make(
            f"memref.atomic_rmw {kind} {own._ssa}, {self._spell_element(key)}{types}", self.dtype
        )

    def at(self, *indices: Operand) -> "Position":
        """Returns the position of a tile's first element. The tile spans the last dimensions."""
        return Position(
            self, [to_scalar(each, i32, "an index") for each in self._check_indices(indices)]
        )


def select_row(matrix: Array, row: Value) -> Array:
    """Returns a view of a row that exists."""
    vector, size = ArrayType(1, matrix.dtype, strided), matrix.shape[1]
    offset, length = to_index(row, "the row"), to_index(size, "the size")
    view = f"memref.subview {matrix._ssa}[{offset}, 0] [1, {length}] [1, 1]"
    (own,) = emit(f"{view} : {matrix._ssa.type} to {vector}", str(vector))
    return Array(own, matrix.dtype, [size])


def spell_clause(keyword: str, value: Operand | None) -> str:
    return "" if value is None else f" {keyword} {to_scalar(value, i32, repr(keyword))._ssa}"


class Position(NamedTuple):
    """Loads read zeros outside the array, and stores write nothing there.

    A store converts its tile to the array's type, and leaves out the rows from `until` on.
    """

    array: Array
    indices: Sequence[Value]

    def _spell(self) -> str:
        return f"{self.array._ssa}[{_ir.list_values(self.indices)}]"

    def _check(self, type: TileType) -> TileType:
        if len(type.shape) > self.array.ndim:
            fail(f"a tile of {type.shape} has more dimensions than {self.array}", ValueError)
        return type

    def _convert(self, tile: Value) -> Value:
        self._check(expect_tile(tile, "what is stored"))
        if tile.shape[1:] == (1,) and tile.layout and tile.layout.parent:
            fail(
                f"{tile!r} is a column, but a vector is stored along the last dimension; "
                "drop the added axis, and store it in an array's row"
            )
        return tile.astype(self.array.dtype)

    def load(
        self, shape: Sequence[int] | int, layout: Layout, *, fill: Operand | None = None
    ) -> Value:
        """`fill` takes the place of the zeros outside the array."""
        type = self._check(tile_type(shape, self.array.dtype, layout))
        tile = make(f"tw.load {self._spell()} : {self.array._ssa.type} -> {type}", type)
        if fill is None:
            return tile
        is_inside: Operand = True
        for axis, (start, size) in enumerate(
            zip(self.indices, self.array.shape, strict=True), len(type.shape) - self.array.ndim
        ):
            index = start if axis < 0 else start + _tiles.indices(shape, layout, axis)
            is_inside = (index >= 0) & (index < size) & is_inside
        return where(is_inside, tile, to_scalar(fill, tile.dtype, "fill"))

    def store(self, tile: Value, *, until: Operand | None = None, add: bool = False) -> None:
        """With `add`, each element is added atomically."""
        self._store("tw.store", tile, add, spell_clause("until", until))

    def store_async(
        self, tile: Value, *, until: Operand | None = None, add: bool = False, interleave: int = 1
    ) -> None:
        """Stores through shared memory and TMA, from a role."""
        turns = f" interleave {_ir.check_count(interleave, 'interleave')}" * (interleave != 1)
        self._store("tw.store_async", tile, add, spell_clause("until", until) + turns)

    def _store(self, op: str, tile: Value, add: bool, clauses: str) -> None:
        own = self._convert(tile)
        types = _ir.list_types([own, self.array])
        emit(f"{op}{' add' * add} {own._ssa}, {self._spell()}{clauses} : {types}")

    def gather(self, rows: Value, columns: int, *, first: Operand | None = None) -> Value:
        """Loads a tile whose row r lies `rows[r]` rows on. Only the `first` rows are read."""
        lines = _check_rows(rows)
        assert lines.layout.parent
        type = self._check(
            tile_type((*lines.shape, columns), self.array.dtype, lines.layout.parent)
        )
        text = f"tw.gather {self._spell()} rows {rows._ssa}{spell_clause('first', first)}"
        return make(f"{text} : {self.array._ssa.type}, {lines} -> {type}", type)

    def scatter(
        self, tile: Value, rows: Value, *, first: Operand | None = None, add: bool = False
    ) -> None:
        own, lines = self._convert(tile), _check_rows(rows)
        text = f"tw.scatter{' add' * add} {own._ssa}, {self._spell()} rows {rows._ssa}"
        emit(f"{text}{spell_clause('first', first)} : {own._type}, {self.array._ssa.type}, {lines}")


def _check_rows(rows: Value) -> TileType:
    type = expect_tile(rows, "rows")
    if rows.dtype != i32 or not type.layout.parent or type.layout.axis != 0:
        fail(f"rows must be i32s in a layout's .rows, not {rows!r}")
    return type


def _allocate(shape: Sequence[int] | int, dtype: Any, space: str) -> Array:
    sizes, element = check_shape(shape), to_dtype(dtype)
    type = f"memref<{''.join(f'{size}x' for size in sizes)}{element}{space}>"
    return Array(emit(f"memref.alloca() : {type}", type)[0], element, sizes)


def shared_array(shape: Sequence[int] | int, dtype: Any) -> Array:
    """Returns one array for the CTA, which is not initialized."""
    return _allocate(shape, dtype, ", #gpu.address_space<workgroup>")


def local_array(shape: Sequence[int] | int, dtype: Any) -> Array:
    """Returns an array for each thread. Indexed only by constants, it stays in registers."""
    return _allocate(shape, dtype, "")


def await_stores() -> None:
    """Waits until this warp's asynchronous stores are written."""
    emit("tw.await_stores")
