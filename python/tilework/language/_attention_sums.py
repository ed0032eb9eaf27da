"""The kernels before and after attention's backward pass, and the arrays that they share with it.

Those arrays have whole blocks of queries, so a block never reaches into the next sequence. `rows`
holds each block's log-sum-exps in base 2, and then its sums of dO * O. `sums` holds dQ in f32.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from . import _math, _threads, _tiles
from ._arrays import Array
from ._control import Var, when
from ._control import range as traced_range
from ._rings import role
from ._schedules import Schedule, Work, over
from ._types import Layout, blocked, f32, wgmma, wgmma_transposed
from ._values import Value, where

LOG2_E = math.log2(math.e)
#: The length of the lines in which the backward pass copies `sums`.
SUM_WIDTH = 32
_FLAT, _WIDE = blocked((16, 8), 4), blocked((16, 8), 8)


class Blocks(NamedTuple):
    rows: int
    depth: int
    #: A block of dQ falls into this many accumulators.
    parts: int

    @property
    def part_type(self) -> tuple[tuple[int, int], Layout]:
        """An operand cannot start within a panel of 64 columns."""
        is_wide = self.depth >= 64 * self.parts
        rows, columns = self.rows // (1 if is_wide else self.parts), self.depth
        shape = rows, columns // (self.parts if is_wide else 1)
        return shape, wgmma_transposed if rows % 64 else wgmma

    @property
    def part_lines(self) -> int:
        return self.rows * self.depth // self.parts // SUM_WIDTH

    def bound(self, queries: int, packed_sequences: int) -> int:
        """Bounds the blocks of one head."""
        return (queries + self.rows - 1) // self.rows + packed_sequences

    def locate(
        self, is_packed: bool, sequence: Value, begin: Value, row: Value
    ) -> tuple[Value | int, Value]:
        """Returns the batch and the block of a row. Its sequence starts at `begin`."""
        if is_packed:
            return 0, begin // self.rows + sequence + row // self.rows
        return sequence, row // self.rows


def _reinterpret(tile: Value, shape: tuple[int, ...], layout: Layout) -> Value:
    return _tiles.from_elements(_tiles.elements(tile), _tiles.zeros(shape, f32, layout))


def flatten(terms: Value) -> Value:
    """Lays an accumulator out in the order of its registers, for accesses of 16 bytes."""
    return _reinterpret(terms, (math.prod(terms.shape) // SUM_WIDTH, SUM_WIDTH), _FLAT)


def _schedule_blocks(blocks: Blocks, like: Array, offsets: Array | None) -> Schedule:
    batch, heads, queries, _ = like.shape
    # With keys of no size, the heads of a block follow each other, as they do in memory.
    problem = (
        over(
            "ragged_attention<key_bytes = 1>", queries, heads, heads, *[queries] * 2, *[offsets] * 2
        )
        if offsets
        else over("attention<key_bytes = 1>", batch, heads, heads, queries, 1)
    )
    return Schedule(problem, (blocks.rows, 1), "dispatch = transient, order = longest_first")


def _locate(blocks: Blocks, work: Work, offsets: Array | None) -> tuple[Value | int, Value, Value]:
    """Returns the batch, the block, and its first row in the batch."""
    (sequence, begin, _), row = work.group, work.origin[0]
    return *blocks.locate(bool(offsets), sequence, begin, row), begin + row


def describe_rows(
    blocks: Blocks,
    v_depth: int,
    *,
    out: Array,
    d_out: Array,
    lse: Array,
    d_lse: Array | None = None,
    offsets: Array | None = None,
    rows: Array,
) -> None:
    """A row that is padding, or that sees nothing, gets weights of 0."""
    schedule = _schedule_blocks(blocks, out, offsets)
    with role("sum", warps=4):
        for work in schedule:
            (batch, block, row), head = _locate(blocks, work, offsets), work.head
            results, gradients = (
                each.at(batch, head, row, 0).load((blocks.rows, v_depth), _WIDE).astype(f32)
                for each in (out, d_out)
            )
            own = lse.at(batch, head, row).load(blocks.rows, _WIDE.rows)
            # Beside a sink, only its result of 0 shows that a row is padding.
            delta = _tiles.sum(where(results == 0, 0, results * gradients), axis=1)
            if d_lse:
                delta -= d_lse.at(batch, head, row).load(blocks.rows, _WIDE.rows)
            is_inside = _tiles.arange(blocks.rows, _WIDE.rows) < work.group[2] - row
            is_live = is_inside & (own != -math.inf)
            for index, (values, others) in enumerate([(own * LOG2_E, math.inf), (delta, 0)]):
                place = rows.at(batch, head, (2 * block + index) * blocks.rows)
                place.store(where(is_live, values, others))


def finish_dq(
    blocks: Blocks, *, sums: Array, scale: Value, offsets: Array | None = None, dq: Array
) -> None:
    schedule, (shape, layout) = _schedule_blocks(blocks, dq, offsets), blocks.part_type
    with role("scale", warps=4):
        for work in schedule:
            (batch, block, row), head = _locate(blocks, work, offsets), work.head
            parts = [
                sums.at(batch, head, (block * blocks.parts + part) * blocks.part_lines, 0).load(
                    (blocks.part_lines, SUM_WIDTH), _FLAT
                )
                for part in range(blocks.parts)
            ]
            for part, flat in enumerate(parts):
                down, across = divmod(part * shape[1], blocks.depth)
                total = _reinterpret(flat, shape, layout) * scale.view(f32)
                place = dq.at(batch, head, row + down * shape[0], across)
                place.store_async(total, until=work.group[2])


def _list_sequences(
    sequences: Value, offsets: Array | None, rows: Value
) -> Iterator[tuple[Value, Value, Value]]:
    """Yields each index and range of rows, clamped as the spaces do."""
    for index in traced_range(sequences):
        yield index, *_find_rows(index, offsets, rows)


def _find_rows(sequence: Value, offsets: Array | None, rows: Value) -> tuple[Value, Value]:
    if not offsets:
        return _tiles.scalar(0), rows
    begin = _math.clip(offsets[sequence], 0, rows)
    return begin, _math.clip(offsets[sequence + 1], begin, rows)


def sum_sinks(
    blocks: Blocks,
    *,
    rows: Array,
    sinks: Array,
    sequences: Value,
    queries: Value,
    offsets: Array | None = None,
    d_sinks: Array,
) -> None:
    """A sink is a key whose value is 0."""
    _threads.grid(sinks.shape[0])
    layout = blocked((16, 8), 2)
    with role("sum", warps=4):
        head, total = _threads.block_index(), Var(_tiles.zeros((16, blocks.rows), f32, layout))
        sink = sinks[head].astype(f32) * LOG2_E
        own, column = (_tiles.indices((16, blocks.rows), layout, axis) for axis in (0, 1))
        for sequence, begin, end in _list_sequences(sequences, offsets, queries):
            for row in traced_range(0, end - begin, 16 * blocks.rows):
                batch, block = blocks.locate(bool(offsets), sequence, begin, row)
                at = 2 * (block + own) * blocks.rows + column
                lse, delta = (rows[batch, head, at + more] for more in (0, blocks.rows))
                is_live = (row + own * blocks.rows < end - begin) & (lse != math.inf)
                total.value -= where(is_live, _math.exp2(sink - lse) * delta, 0)
        whole = _tiles.sum(total.value)
        with when(_threads.thread_index() == 0):
            d_sinks[head] = whole


def clear_padding(
    depth: int,
    *,
    sequences: Value,
    offsets: Array | None = None,
    used: Array | None = None,
    leftpad: Array | None = None,
    **gradients: Array,
) -> None:
    """Sets the rows to zero that no sequence uses. Each CTA takes the gaps of one head."""
    _, heads, rows, _ = next(iter(gradients.values())).shape
    # Without those arrays, the only gaps lie before and after all sequences.
    gaps = (sequences if used or leftpad else 0) + int(bool(offsets))
    _threads.grid(gaps * heads)
    with role("clear", warps=4):
        index, head = _threads.block_index() // heads, _threads.block_index() % heads

        def clear_around(
            batch: Value | int, whole: tuple[Value, ...], kept: tuple[Value, ...]
        ) -> None:
            for begin, end in (whole[0], kept[0]), (kept[1], whole[1]):
                for row in traced_range(begin, end, 16):
                    for each in gradients.values():
                        zeros = _tiles.zeros((16, depth), each.dtype, _WIDE)
                        each.at(batch, head, row, 0).store(zeros, until=end)

        if offsets:
            with when(index == gaps - 1):
                ends = (_math.clip(offsets[each], 0, rows) for each in (0, sequences))
                clear_around(0, (_tiles.scalar(0), rows), tuple(ends))
        if used or leftpad:
            with when(index < sequences):
                begin, end = _find_rows(index, offsets, rows)
                last = _math.clip(used[index], 0, end - begin) if used else end - begin
                first = _math.clip(leftpad[index], 0, last) if leftpad else 0
                clear_around(0 if offsets else index, (begin, end), (begin + first, begin + last))


def add_shares(depth: int, *, k_shares: Array, v_shares: Array, dk: Array, dv: Array) -> None:
    """Consecutive heads of the shares belong to one KV head."""
    batches, heads, keys, _ = dk.shape
    count = k_shares.shape[1] // _math.maximum(heads, 1)
    problem = over("attention", batches, heads, heads, keys, 1)
    schedule = Schedule(problem, (16, 1), "dispatch = transient")
    with role("add", warps=4):
        for work in schedule:
            batch, row = work.group[0], work.origin[0]
            totals = [Var(_tiles.zeros((16, depth), f32, _FLAT)) for _ in "kv"]
            for head in traced_range(work.head * count, (work.head + 1) * count):
                for total, shares in zip(totals, (k_shares, v_shares), strict=True):
                    total.value += shares.at(batch, head, row, 0).load((16, depth), _FLAT)
            for total, result in zip(totals, (dk, dv), strict=True):
                result.at(batch, work.head, row, 0).store(total.value)
