"""Roles, and the rings between them."""

import contextlib
from collections.abc import Iterator, Sequence

from . import _ir
from ._arrays import Position, spell_clause
from ._ir import Ssa, Traced, check_count, emit, fail
from ._mma import Pending, PendingType, Shared, SharedType
from ._places import quote
from ._types import DType, i32, tile_type
from ._values import Operand, Value, expect_tile, fill, make, to_scalar


@contextlib.contextmanager
def role(
    name: str, *, warps: int, replicas: int = 1, teams: int = 1, regs: int | None = None
) -> Iterator[Value]:
    """Code that runs on warps of its own. `as group` gives the index of the replica.

    Roles end a kernel. With `teams`, copies of the role take turns at the items.
    """
    _ir.expect(name, str, "the name of a role")
    options = f"warps {check_count(warps, 'warps')}"
    options += f" teams {check_count(teams, 'teams')}" * (teams != 1)
    options += "" if regs is None else f" regs {check_count(regs, 'regs', 0)}"
    is_replicated = check_count(replicas, "replicas") > 1
    body = _ir.open_region("role")
    index = Value(_ir.new_value("i32"), i32, is_natural=True) if is_replicated else fill(0, i32)
    yield index
    _ir.close_region(body)
    copies = f"({index._ssa} of {replicas}) " * is_replicated
    _ir.add([f"tw.role {quote(name)} {copies}{options}", body], [], body.place)


def role_barrier(*, across_replicas: bool = False) -> None:
    """Waits for the threads of this replica, or of the whole role."""
    emit(f"tw.role.barrier{' across_replicas' * across_replicas}")


class Slot(Traced):
    """The right to read one slot of a ring."""

    def release(self, *, after: Pending | None = None) -> None:
        """With `after`, the slot is freed once that MMA is done, and this does not wait."""
        if after is not None and not isinstance(after, Pending):
            fail(f"after must be what tw.mma has returned, not {after!r}")
        clause = f" after {after._ssa} : {after._ssa.type}" if after else ""
        emit(f"tw.ring.release {self._ssa}{clause}")


class OpenSlot(Traced):
    """The right to write one slot of a ring."""

    def commit(self) -> None:
        emit(f"tw.ring.commit {self._ssa}")


class Ring(Traced):
    """A pipeline in shared memory, from one producer to its consumers.

    Each of its `stages` slots holds the tiles that `tw.shared` describes, or with `tw.i32`
    a message. With `tw.pending` it holds an accumulator, and lies in tensor memory.
    """

    def __init__(self, stages: int, *contents: SharedType | DType | PendingType) -> None:
        self._tiles = [each for each in contents if isinstance(each, SharedType)]
        self._message = (
            contents[0]
            if len(contents) == 1 and isinstance(contents[0], DType | PendingType)
            else None
        )
        if not self._message and (not contents or len(self._tiles) != len(contents)):
            fail("a ring holds tiles that tw.shared describes, or tw.i32, or one tw.pending")
        held = self._message or f"[{', '.join(map(str, self._tiles))}]"
        type = f"!tw.ring<{check_count(stages, 'stages')}, {held}>"
        super().__init__(emit(f"tw.ring : {type}", type)[0])

    def _spell_sources(self, sources: Sequence[Position]) -> tuple[str, str]:
        if len(sources) != len(self._tiles) or not sources:
            fail(
                f"a slot of this ring has {len(self._tiles)} tiles, but {len(sources)} are given",
                ValueError,
            )
        for each in sources:
            if not isinstance(each, Position):
                fail(f"a source is a position such as A.at(m, k), not {each!r}")
        return ", ".join(each._spell() for each in sources), _ir.list_types(
            [each.array for each in sources]
        )

    def fill(
        self,
        *sources: Position,
        unpadded: bool = False,
        streaming: Sequence[bool] = (),
        pieces: int = 1,
        interleave: int = 1,
    ) -> None:
        """Waits for a free slot, and starts a copy for each of its tiles.

        With `unpadded`, rows past a source's end may hold anything, which is faster than zeros.
        `streaming` says for each source whether nothing reads it again soon.
        """
        positions, types = self._spell_sources(sources)
        counts = {"pieces": pieces, "interleave": interleave}
        clauses = "".join(
            f" {name} {check_count(count, name)}" for name, count in counts.items() if count != 1
        )
        flags = ["unpadded"] * unpadded
        flags += [f"streaming = {str(list(map(bool, streaming))).lower()}"] * any(streaming)
        clauses += f" {{{', '.join(flags)}}}" * bool(flags)
        emit(f"tw.ring.fill {self._ssa} with {positions}{clauses} : {self._ssa.type}, {types}")

    def gather(self, *sources: Position, lines: Value, first: Operand | None = None) -> None:
        """Like `fill`, but each tile's row r lies `lines[r]` rows on. Only the `first` are read."""
        positions, types = self._spell_sources(sources)
        own = expect_tile(lines, "lines")
        text = f"{self._ssa} with {positions} lines {lines._ssa}{spell_clause('first', first)}"
        emit(f"tw.ring.gather {text} : {self._ssa.type}, {own}, {types}")

    def _open(self, op: str, slot_type: str) -> tuple[Ssa, list[Shared]]:
        if self._message:
            held = "messages" if isinstance(self._message, DType) else "accumulators"
            fail(f"this ring holds {held}; use send and receive")
        slot, *tiles = emit(
            f"tw.ring.{op} {self._ssa} : {self._ssa.type}", slot_type, *map(str, self._tiles)
        )
        return slot, list(map(Shared, tiles, self._tiles))

    def take(self) -> tuple[Slot, list[Shared]]:
        """Waits for the next filled slot: `slot, (a, b) = ring.take()`."""
        slot, tiles = self._open("take", "!tw.slot")
        return Slot(slot), tiles

    def acquire(self) -> tuple[OpenSlot, list[Shared]]:
        """Waits for the next free slot, to write its tiles from registers."""
        slot, tiles = self._open("acquire", "!tw.open_slot")
        return OpenSlot(slot), tiles

    def skip(self) -> None:
        """Passes over a slot that another role takes. Slots must still be taken in order."""
        emit(f"tw.ring.skip {self._ssa} : {self._ssa.type}")

    def _get_message(self) -> DType | PendingType:
        return self._message or fail("this ring holds tiles; use fill and take")

    def send(self, value: Operand | Pending) -> None:
        """Takes a message, or an accumulator, whose MMAs need not be done."""
        held = self._get_message()
        if isinstance(held, DType):
            message = to_scalar(value, held, "the message")
            emit(f"tw.ring.send {self._ssa}, {message._ssa} : {self._ssa.type}")
        elif isinstance(value, Pending) and value._type == held.tile:
            emit(f"tw.mma.send {self._ssa}, {value._ssa} : {self._ssa.type}")
        else:
            given = f"of {value._type}" if isinstance(value, Pending) else repr(value)
            fail(f"this ring holds accumulators of {held.tile}, not {given}")

    def receive(self, shape: Sequence[int] | None = None, *, part: Operand | None = None) -> Value:
        """Of an accumulator, a smaller shape takes the subtile with the row-major index `part`."""
        held = self._get_message()
        if isinstance(held, DType):
            if shape is not None or part is not None:
                fail("a message has no parts")
            return make(f"tw.ring.receive {self._ssa} : {self._ssa.type}", held)
        type = tile_type(shape or held.tile.shape, held.tile.dtype, held.tile.layout)
        text = f"{self._ssa}{spell_clause('part', part)} : {self._ssa.type}"
        return make(f"tw.mma.receive {text} -> {type}", type)
