"""The `tw` ops of roles and rings, and the budgets that roles share.

In NumPy a ring is a list without a bound, and the roles run one after another.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .case import Case, require
from .ir import Builder, Environment, Scalar, Value, Values, join, types_of
from .layouts import read_rows
from .tiles import Indices, read_tile, spell_access
from .types import Memref, Pending, Ring, Shared, Tile


@dataclass
class _Queue:
    slots: list[Any] = field(default_factory=list)
    #: The positions of the running replica. All replicas write to the same slots.
    taken: int = 0
    acquired: int = 0

    def take(self) -> Any:
        self.taken += 1
        return self.slots[self.taken - 1]


def role(
    case: Case,
    replicas: int,
    warps: int,
    regs: int | None,
    body: Callable[[Scalar], None],
    teams: int = 1,
) -> None:
    """Build each role after those that it takes from. In the text their order is random."""
    region = case.region(["i32"], body)

    def run(known: Environment) -> Values:
        for replica in range(replicas):
            for queue in known.values():
                if isinstance(queue, _Queue):
                    queue.taken = queue.acquired = 0
            region.run(known, replica)
        return ()

    ops = case.current.ops
    earlier = sum(op.startswith("tw.role") for op in ops)
    head = f'tw.role "role{earlier}" ({region.arguments[0]} of {replicas}) warps {warps}'
    head += f" teams {teams}" * (teams > 1)
    case.emit(f"{head}{f' regs {regs}' if regs else ''} {region.text()}", [], run)
    ops.insert(len(ops) - 1 - case.dice.randint(0, earlier), ops.pop())


def plan_budgets(
    case: Case,
    producers: int,
    consumers: int,
    rings: Sequence[Ring],
    registers: int,
    width: int,
    buffer_bytes: int = 0,
) -> int:
    """Returns the registers of a consumer's thread, of which its tiles need `registers`.

    The counts are of warpgroups, and `width` is the N of the widest MMA instruction. Each consumer
    has `buffer_bytes` of shared memory beside its staging.
    """
    overhead, light, staging_bytes, queue_bytes = 26, 40, 4 * 2 * 2048, 2048
    budget = at_entry = min(248, 512 // (producers + consumers) // 8 * 8)
    if case.target.has_wgmma:
        pool = at_entry * (producers + consumers) - light * producers
        budget = min(240, pool // consumers // 8 * 8)
    require(producers + consumers <= 8)
    require(registers + overhead <= budget and width <= 2 * (at_entry - overhead) // 8 * 8)
    shared_bytes = sum(ring.shared_bytes for ring in rings) + consumers * staging_bytes
    spare = case.target.shared_bytes - shared_bytes - consumers * buffer_bytes - queue_bytes
    require(spare >= 0)
    case.exchange_bytes = min(spare, 47 * 1024) // consumers - 1024
    return budget


def thread(builder: Builder) -> Scalar:
    """In NumPy, the threads of a warpgroup. Only the indices of pieces may depend on it."""
    return builder.op("tw.role.thread", "i32", lambda: np.arange(128))


def barrier(builder: Builder) -> None:
    builder.effect("tw.role.barrier")


def ring(builder: Builder, type_: Ring) -> Value[Ring]:
    return builder.op(f"tw.ring : {type_}", type_, _Queue)


def fill(
    ring: Value[Ring],
    sources: Sequence[tuple[Value[Memref], Indices]],
    pieces: int = 1,
    interleave: int = 1,
    hints: Sequence[str] = (),
) -> None:
    def gather(array: Any, at: Sequence[Any], tile: Shared) -> Any:
        shape = [tile.shape[0] * tile.ctas, *tile.shape[1:]]
        if tile.element == "i4":
            pairs = read_tile(array, at, (shape[0], shape[1] // 2)).astype(np.int8)
            return np.stack([pairs << 4 >> 4, pairs >> 4], axis=-1).reshape(shape)
        shape[tile.line_dim] //= pieces
        runs = [
            read_tile(array, [i[lane] if np.ndim(i) else i for i in at], shape, interleave)
            for lane in range(pieces)
        ]
        return np.concatenate(runs, tile.line_dim)

    def meaning(queue: _Queue, *operands: Any) -> None:
        rest = iter(operands)
        slot = [
            gather(next(rest), [next(rest) for _ in at], tile)
            for (_, at), tile in zip(sources, ring.type.tiles, strict=True)
        ]
        queue.slots.append(slot)

    accesses = join(spell_access(*source) for source in sources)
    types = types_of([ring, *(array for array, _ in sources)])
    text = f"tw.ring.fill {ring} with {accesses} pieces {pieces} interleave {interleave}"
    ring.builder.effect(f"{text} {{{join(hints)}}} : {types}", meaning)


def gather(
    ring: Value[Ring], array: Value[Memref], indices: Indices, lines: Value[Tile], count: Scalar
) -> None:
    (tile,) = ring.type.tiles

    def meaning(queue: _Queue, array: Any, *operands: Any) -> None:
        *at, rows, count = operands
        if tile.line_dim:
            array, at[-2:] = array.swapaxes(-1, -2), (at[-1], at[-2])
        found = read_rows(array, at, rows, count, tile.shape[1 - tile.line_dim])
        queue.slots.append([found.T if tile.line_dim else found])

    text = f"tw.ring.gather {ring} with {spell_access(array, indices)} lines {lines} first {count}"
    ring.builder.effect(f"{text} : {types_of([ring, lines, array])}", meaning)


def acquire(ring: Value[Ring]) -> Values:
    """Returns the slot, and then its tiles."""

    def meaning(queue: _Queue) -> list[Any]:
        if queue.acquired == len(queue.slots):
            queue.slots.append([np.full(t.shape, np.nan, np.float32) for t in ring.type.tiles])
        queue.acquired += 1
        return [None, *queue.slots[queue.acquired - 1]]

    text = f"tw.ring.acquire {ring} : {ring.type}"
    return ring.builder.ops(text, ["!tw.open_slot", *ring.type.tiles], meaning)


def commit(slot: Scalar) -> None:
    slot.builder.effect(f"tw.ring.commit {slot}")


def take(ring: Value[Ring]) -> Values:
    """Returns the slot, and then its tiles."""
    text, types = f"tw.ring.take {ring} : {ring.type}", ["!tw.slot", *ring.type.tiles]
    return ring.builder.ops(text, types, lambda queue: [None, *queue.take()])


def release(slot: Scalar, after: Value[Pending] | None = None) -> None:
    slot.builder.effect(
        f"tw.ring.release {slot}" + (f" after {after} : {after.type}" if after else "")
    )


def clear(tile: Value[Shared], first_row: Scalar, row_end: Scalar | None = None) -> None:
    def meaning(tile: Any, first: int, end: int = tile.type.shape[0]) -> None:
        tile[max(first, 0) : max(end, 0)] = 0

    bounds = f"from {first_row}" + (f" to {row_end}" if row_end else "")
    tile.builder.effect(f"tw.shared.clear {tile} {bounds} : {tile.type}", meaning)


def send(ring: Value[Ring], message: Value[Any]) -> None:
    text = f"tw.ring.send {ring}, {message} : {ring.type}"
    ring.builder.effect(text, lambda queue, message: queue.slots.append(message))


def receive(ring: Value[Ring]) -> Value[Any]:
    return ring.builder.op(f"tw.ring.receive {ring} : {ring.type}", ring.type.message, _Queue.take)
