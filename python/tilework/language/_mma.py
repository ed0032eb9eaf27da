"""Tiles in shared memory, and the asynchronous MMAs that read them."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from . import _ir
from ._arrays import Array, Position, spell_clause
from ._buffers import QBuffer
from ._ir import Ssa, Traced, emit, fail
from ._types import DType, Layout, TileType, check_shape, f32, i32, tile_type, to_dtype, wgmma
from ._values import Operand, Value, expect_tile, make, to_scalar


@dataclasses.dataclass(frozen=True)
class SharedType:
    """The type of one tile of a ring's slots."""

    shape: tuple[int, ...]
    dtype: DType
    column_major: bool

    def __str__(self) -> str:
        return f"!tw.shared<{list(self.shape)}, {self.dtype}{', column' * self.column_major}>"


def shared(shape: Sequence[int] | int, dtype: Any, *, column_major: bool = False) -> SharedType:
    """Describes a matrix or a vector for `Ring`."""
    return SharedType(check_shape(shape), to_dtype(dtype), column_major)


@dataclasses.dataclass(frozen=True)
class PendingType:
    """The type of the accumulators in a ring's slots."""

    tile: TileType

    def __str__(self) -> str:
        return f"!tw.pending<{self.tile}>"


def pending(shape: Sequence[int], layout: Layout = wgmma) -> PendingType:
    """Describes an accumulator for a `Ring` in tensor memory."""
    return PendingType(tile_type(shape, f32, layout))


class Shared(Traced):
    """A tile of a slot, in shared memory."""

    _hint = "take its .load(...), or pass it to tw.mma"

    def __init__(self, ssa: Ssa, type: SharedType, is_transposed: bool = False) -> None:
        super().__init__(ssa)
        self._type, self._is_transposed, self.dtype = type, is_transposed, type.dtype
        self.shape = type.shape[:: -1 if is_transposed else 1]

    def __repr__(self) -> str:
        return f"<{'transposed ' * self._is_transposed}shared {self.dtype} tile {self.shape}>"

    @property
    def T(self) -> "Shared":
        """The transposed view, for the B of an MMA, a load or a store."""
        return Shared(self._ssa, self._type, not self._is_transposed)

    def _expect_upright(self, what: str) -> None:
        if self._is_transposed:
            fail(f"{what} cannot be a transposed view; make the ring's tile column-major")

    def at(self, row: Operand) -> Position:
        """The position of a row, for `QBuffer.load`."""
        self._expect_upright("the source of a Q buffer")
        return Position(Array(self._ssa, self.dtype, self.shape), [to_scalar(row, i32, "the row")])

    def load(
        self, shape: Sequence[int] | int, layout: Layout, *, part: Operand | None = None
    ) -> Value:
        """A smaller shape takes the subtile with the row-major index `part`."""
        type = tile_type(shape, self.dtype, layout)
        clauses = spell_clause("part", part) + " transposed" * self._is_transposed
        return make(f"tw.shared.load {self._ssa}{clauses} : {self._type} -> {type}", type)

    def store(self, tile: Value, *, part: Operand | None = None) -> None:
        """Writes a tile of an acquired slot."""
        expect_tile(tile, "what is stored")
        own = tile.astype(self.dtype)
        text = f"{own._ssa}{' transposed' * self._is_transposed}, {self._ssa}"
        emit(f"tw.shared.store {text}{spell_clause('part', part)} : {own._type}, {self._type}")

    def copy_to(self, place: Position, *, until: Operand | None = None, add: bool = False) -> None:
        """Like `store_async`, from a taken slot, which can then be released."""
        self._expect_upright("what is copied")
        _ir.expect(place, Position, "the place")
        text = f"{' add' * add} {self._ssa}, {place._spell()}{spell_clause('until', until)}"
        emit(f"tw.shared.copy{text} : {_ir.list_types([self, place.array])}")

    def clear(self, begin: Operand, end: Operand | None = None) -> None:
        """Sets rows to zero, or a column-major tile's columns, so that no NaN reaches an MMA."""
        self._expect_upright("what is cleared")
        rows = spell_clause("from", begin) + spell_clause("to", end)
        emit(f"tw.shared.clear {self._ssa}{rows} : {self._type}")

    def narrow(self, rows: Operand, step: int) -> "Shared":
        """Lets MMAs leave out the rows from `rows` on, in multiples of `step`."""
        self._expect_upright("what is narrowed")
        text = f"{self._ssa}{spell_clause('to', rows)} step {_ir.check_count(step, 'step')}"
        return Shared(
            emit(f"tw.shared.narrow {text} : {self._type}", str(self._type))[0], self._type
        )


class Pending(Traced):
    """An accumulator that an MMA may still be writing. One `mma` or `wait` must consume it."""

    _hint = "take its .wait()"

    def __init__(self, ssa: Ssa, type: TileType) -> None:
        super().__init__(ssa)
        self._type, self.shape = type, type.shape

    def __repr__(self) -> str:
        return f"<pending accumulator {self.shape}>"

    def wait(self) -> Value:
        return make(f"tw.await {self._ssa} : {self._ssa.type}", self._type)


def _make_pending(text: str, type: TileType) -> Pending:
    return Pending(emit(text, f"!tw.pending<{type}>")[0], type)


def accumulator(shape: Sequence[int], layout: Layout = wgmma) -> Pending:
    """Returns zeros of f32 for `mma`, which need no clearing."""
    type = tile_type(shape, f32, layout)
    return _make_pending(f"tw.mma.zero : !tw.pending<{type}>", type)


def _explain_mismatch(product: tuple[int, ...], acc: TileType, cta_group: int) -> str:
    text = f"a @ b is {product}, but acc is {acc.shape}"
    is_transposed = "transposed" in acc.layout.text
    if cta_group == 2:
        shared = "the rows of a" if is_transposed else "the columns of b"
        text += (
            f"; cta_group=2 doubles {shared}, as acc is {'not ' * (not is_transposed)}transposed"
        )
    if all(whole % own == 0 for whole, own in zip(product, acc.shape, strict=True)):
        return text + "; name it with part="
    if cta_group == 1 and acc.shape[not is_transposed] == 2 * product[not is_transposed]:
        return text + "; in a pair, pass cta_group=2"
    return text


def mma(
    a: Shared | Value | QBuffer,
    b: Shared | Value,
    acc: Pending | Value,
    *,
    part: Operand | None = None,
    cta_group: int = 1,
) -> Pending:
    """Starts `acc + a @ b`. A smaller `acc` is the subtile with the row-major index `part`.

    With `cta_group=2`, each CTA of a pair has half of `b`, or of `a` if `acc` is transposed.
    """
    for value, kinds, name in (
        (a, (Shared, Value, QBuffer), "a"),
        (b, (Shared, Value), "b"),
        (acc, (Pending, Value), "acc"),
    ):
        if not isinstance(value, kinds) or len(value.shape) != 2:
            fail(f"{name} of an MMA cannot be {value!r}{_ir.spell_hint(value)}")
    if isinstance(b, Value) and b.layout and b.layout.text.startswith("#tw.wgmma"):
        fail("only a can be in registers; compute b.T @ a.T, and transpose that with tw.convert")
    if isinstance(a, Shared):
        a._expect_upright("a")
    if a.shape[1] != b.shape[0]:
        fail(
            f"a is {a.shape} and b is {b.shape}, but they must be [M, K] and [K, N]; "
            "use b.T for [N, K]",
            ValueError,
        )
    if a.dtype != b.dtype:
        fail(f"a is {a.dtype} and b is {b.dtype}, but they must have one type")
    type = acc._type
    if not isinstance(type, TileType) or type.dtype != f32:
        fail(f"an MMA sums into f32, not into {acc!r}")
    product = [a.shape[0], b.shape[1]]
    product["transposed" not in type.layout.text] *= _ir.check_count(cta_group, "cta_group")
    if part is None and acc.shape != tuple(product):
        fail(_explain_mismatch(tuple(product), type, cta_group), ValueError)
    order = " transposed" * (isinstance(b, Shared) and b._is_transposed)
    text = f"tw.mma {a._ssa}, {b._ssa}{order} into {acc._ssa}{spell_clause('part', part)}"
    text += f" cta_group {cta_group}" * (cta_group != 1)
    return _make_pending(f"{text} : {_ir.list_types([a, b, acc])}", type)
