"""Every other column of a wgmma tile, for gates such as `acc[:, 0::2] * acc[:, 1::2]`.

A thread holds adjacent columns, so such a slice moves no data. Its columns then lie in another
order than its type says, which elementwise ops do not mind; only a load and a store must.

In a transposed tile, the two columns lie in two lanes. A slice then keeps the tile's type, and both
lanes hold its element.
"""

from collections.abc import Sequence

from . import _threads, _tiles
from ._arrays import Array
from ._control import when
from ._ir import emit
from ._types import DType, Layout, TileType, f32, i32, wgmma, wgmma_transposed
from ._values import Value, expect_tile, where

#: In a transposed tile, the lanes of adjacent columns lie this far apart.
_LANES_PER_COLUMN = 4


def _find_lane() -> Value:
    return _threads.thread_index() % 32


def take(x: Value, parity: int) -> Value:
    """Returns the even or the odd columns of a tile, or of a vector of columns."""
    type = expect_tile(x, "what is sliced")
    if (type.layout.parent or type.layout) == wgmma:
        half = TileType((*type.shape[:-1], type.shape[-1] // 2), type.dtype, type.layout)
        own = _tiles.elements(x)[parity::2]
        if not type.layout.parent:
            # Two blocks of 8 columns become one.
            own = tuple(own[at + step] for at in range(0, len(own), 4) for step in (0, 2, 1, 3))
        return _tiles.assemble(own, half)._view((*x.shape[:-1], half.shape[-1]))
    lane = _find_lane() & ~_LANES_PER_COLUMN | parity * _LANES_PER_COLUMN
    wide = x if x.dtype.bits >= 32 else x.astype(f32 if x.dtype.is_float else i32)
    moved = [_threads.shuffle(each, lane) for each in _tiles.elements(wide)]
    return _tiles.from_elements(moved, wide).astype(x.dtype)


def find_columns(width: int, layout: Layout) -> Value:
    """Returns which of the slice's columns each element is, for a tile of that width."""
    if layout == wgmma_transposed:
        return _tiles.arange(width, layout.columns) >> 1
    index = _tiles.arange(width // 2, layout.columns)
    return index & ~7 | (index & 1) << 2 | index >> 1 & 3


def sort_columns(x: Value) -> Value:
    """Returns a slice of a tile that is not transposed with its columns in their places.

    In each block of 8 columns, lane q of 4 holds columns q and q + 4, and needs 2q and 2q + 1.
    """
    lane = _find_lane()
    is_odd, is_upper = lane & 1 == 1, lane & 2 == 2
    source = lane & ~3 | (lane & 1) << 1 | lane >> 1 & 1
    sources = source, source ^ 1

    def exchange(left: Value, right: Value) -> tuple[Value, Value]:
        sent = where(is_odd, right, left), where(is_odd, left, right)
        first, second = map(_threads.shuffle, sent, sources)
        return where(is_upper, second, first), where(is_upper, first, second)

    own = _tiles.elements(x)
    result: list[Value] = []
    for at in range(0, len(own), 4):
        upper, lower = own[at : at + 2], own[at + 2 : at + 4]
        if x.dtype.bits == 32:
            result += *exchange(*upper), *exchange(*lower)
        else:
            # A column's two rows travel in one word.
            left, right = (_unpack(each, x.dtype) for each in exchange(*map(_pack, upper, lower)))
            result += left[0], right[0], left[1], right[1]
    return _tiles.from_elements(result, x)


def _pack(low: Value, high: Value) -> Value:
    both = _tiles.pack([low, high])
    (word,) = emit(f"vector.bitcast {both} : {both.type} to vector<1xi32>", "vector<1xi32>")
    return _tiles.unpack(word, 1, i32)[0]


def _unpack(word: Value, dtype: DType) -> tuple[Value, ...]:
    pair = f"vector<2x{dtype}>"
    one = _tiles.pack([word])
    return _tiles.unpack(emit(f"vector.bitcast {one} : vector<1xi32> to {pair}", pair)[0], 2, dtype)


def join(even: Value, odd: Value) -> Value:
    """Returns the `i32`s in which two tiles of 16 bits take turns at the columns."""
    return _tiles.from_elements(list(map(_pack, *map(_tiles.elements, (even, odd)))), even)


def separate(words: Value, dtype: DType) -> list[Value]:
    """The converse of `join`."""
    halves = zip(*(_unpack(each, dtype) for each in _tiles.elements(words)), strict=True)
    return [_tiles.from_elements(each, words) for each in halves]


def store_transposed(
    x: Value, array: Array, indices: Sequence[Value], row_end: Value, scatter: Array | None
) -> None:
    """Of the two lanes that hold an element, one stores the even rows and one the odd."""
    *leading, row, column = indices
    is_odd = _find_lane() & _LANES_PER_COLUMN != 0
    rows = row + _tiles.indices(x.shape, wgmma_transposed, 0)
    columns = _tiles.broadcast_like(column + find_columns(x.shape[1], wgmma_transposed), x)
    width, own = array.shape[-1], list(zip(*map(_tiles.elements, (x, rows, columns)), strict=True))
    for (even, at, across), (odd, _, _) in zip(own[0::2], own[1::2], strict=True):
        at += is_odd
        with when((at < row_end) & (across < width)):
            place = scatter[at] if scatter else at
            is_inside = (place >= 0) & (place < array.shape[-2]) if scatter else True
            _threads.expect(is_inside, "a scattered row must lie inside the array")
            with when(is_inside):
                array[(*leading, place, across)] = where(is_odd, odd, even)
