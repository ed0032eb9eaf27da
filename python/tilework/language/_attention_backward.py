"""Attention's gradients. Each item keeps a tile of K and V, while Q and dO stream past.

The scores are transposed: a warpgroup's rows are its 64 keys, so P and dS are the A operands of dV
and dK as they stand. Only dS goes through shared memory, for dQ. That goes on to roles which add it
to the sums in its turn, so a wait for another CTA stops no MMA.
"""

import dataclasses
from typing import Any, NamedTuple

from . import _math, _threads, _tiles
from ._arrays import Array, Position
from ._attention_sums import LOG2_E, SUM_WIDTH, Blocks, flatten
from ._control import Var, otherwise, when
from ._control import range as traced_range
from ._mma import Pending, Shared, accumulator, mma, shared
from ._rings import Ring, Slot, role
from ._schedules import Schedule, Work, over
from ._types import f32, wgmma
from ._values import Value, where

_ROWS = 64
_NEVER = 2**31 - 1


class Tiling(NamedTuple):
    blocks: Blocks
    #: Those of a tile.
    keys: int
    v_depth: int
    #: The consumer warpgroups. Those that have the same keys each take a part of the columns.
    groups: int
    stages: int
    #: The roles that add to dQ. A turn takes longer than a step, so one alone would fall behind.
    adders: int
    #: The warps and the registers of each role that only copies.
    copying_warps: int
    copying_regs: int
    stores_async: bool
    scheduler: str

    @property
    def key_groups(self) -> int:
        return self.keys // _ROWS

    @property
    def column_parts(self) -> int:
        return self.blocks.parts // self.key_groups


class _Mask(NamedTuple):
    """That of one sequence, with the sides that the space takes."""

    queries: Value
    keys: Value
    right: Value
    #: None unless one of them applies.
    left_and_chunk: tuple[Value, Value] | None

    def find_queries(self, key: Value) -> tuple[Value, Value]:
        """Returns the range of the queries that see a key. It may pass their ends."""
        queries, keys = self.queries, self.keys
        begin = key - where(self.right < 0, queries, _math.minimum(self.right, queries))
        end = keys
        if self.left_and_chunk:
            left, chunk = self.left_and_chunk
            reach = _math.minimum(where(left < 0, keys, left), keys - key)
            start = key - key % _math.maximum(chunk, 1)
            begin = where(chunk == 0, begin, _math.maximum(begin, start))
            end = where(chunk == 0, keys, start + _math.minimum(chunk, keys - start))
            end = _math.minimum(end, key + 1 + reach)
        return where(key < keys, begin - keys + queries, _NEVER), end - keys + queries

    def find_first_key(self) -> Value:
        """Returns the first key that any query sees, under a window or chunks."""
        assert self.left_and_chunk
        (left, chunk), position = self.left_and_chunk, _math.maximum(self.keys - self.queries, 0)
        in_chunk = where(chunk == 0, 0, position - position % _math.maximum(chunk, 1))
        return _math.maximum(where(left < 0, 0, position - left), in_chunk)


@dataclasses.dataclass(eq=False, kw_only=True)
class _Kernel:
    """The arrays are [B, H, S, D], where packed sequences are one."""

    tiling: Tiling
    q: Array
    k: Array
    v: Array
    d_out: Array
    rows: Array
    #: The bits of two f32s.
    scale: Value
    cap: Value | None = None
    sequences: Value
    q_offsets: Array | None = None
    k_offsets: Array | None = None
    used: Array | None = None
    leftpad: Array | None = None
    right: Value
    left: Value | None = None
    chunk: Value | None = None
    #: Where the warpgroups cannot hold all parts of the columns, each launch takes some.
    first_part: Value | int = 0
    sums: Array
    #: With more heads than `k`, each has the sum over its share of the query heads.
    dk: Array
    dv: Array

    def run(self) -> None:
        # The MMAs need nearly all registers, so an item's own facts wait on the stack.
        _threads.allow_stack(192)
        tiling, q = self.tiling, self.q
        height, depth = tiling.blocks.rows, tiling.blocks.depth
        sizes = self.sequences, q.shape[1], self.dk.shape[1], q.shape[2], self.k.shape[2]
        sides = self.right, *(self.get_left_and_chunk() or (-1, 0))
        lists = self.q_offsets, self.k_offsets, self.used
        problem = over("attention_backward", *sizes, *lists, *sides, self.leftpad)
        schedule = Schedule(problem, (tiling.keys, height), tiling.scheduler)
        self.shares = self.dk.shape[1] // _math.maximum(self.k.shape[1], 1)

        self.k_ring = Ring(1, shared((tiling.keys, depth), q.dtype))
        self.v_ring = Ring(1, shared((tiling.keys, tiling.v_depth), q.dtype))
        self.q_ring = Ring(tiling.stages, shared((height, depth), q.dtype), shared(2 * height, f32))
        self.do_ring = Ring(tiling.stages, shared((height, tiling.v_depth), q.dtype))
        self.ds_ring = Ring(2, shared((height, tiling.keys), q.dtype))
        self.dq_ring = Ring(1, shared((tiling.groups * tiling.blocks.part_lines, SUM_WIDTH), f32))

        copying: dict[str, Any] = {"warps": tiling.copying_warps, "regs": tiling.copying_regs}
        with role("load", **copying):
            for work in schedule:
                self._load(work)
        for adder in range(tiling.adders):
            with role(f"add {adder}", **copying):
                for work in schedule:
                    for step in traced_range(work.steps):
                        with when(step % tiling.adders == adder):
                            self._add(work, step)
                        with otherwise():
                            self.dq_ring.take()[0].release()
        with role("differentiate", warps=4, replicas=tiling.groups) as group, _math.approximate():
            for work in schedule:
                _Item(self, work, group).run()

    def get_left_and_chunk(self) -> tuple[Value, Value] | None:
        return None if self.left is None or self.chunk is None else (self.left, self.chunk)

    def locate_keys(self, work: Work) -> tuple[Value | int, Value]:
        """Returns the batch and the first row of an item's tile."""
        return 0 if self.k_offsets else work.group[0], work.keys[0] + work.origin[0]

    def _locate_block(self, work: Work, row: Value) -> tuple[Value | int, Value]:
        sequence, begin, _ = work.group
        return self.tiling.blocks.locate(bool(self.q_offsets), sequence, begin, row)

    def _load(self, work: Work) -> None:
        def load_keys() -> None:
            batch, key = self.locate_keys(work)
            for ring, array in (self.v_ring, self.v), (self.k_ring, self.k):
                ring.fill(array.at(batch, work.head // self.shares, key, 0))

        with when(work.steps == 0):
            load_keys()
        for step in traced_range(work.steps):
            row, head, _ = work.step(step)
            batch, block = self._locate_block(work, row)
            place = batch, head, work.group[1] + row, 0
            rows = self.rows.at(batch, head, 2 * self.tiling.blocks.rows * block)
            self.q_ring.fill(self.q.at(*place), rows)
            self.do_ring.fill(self.d_out.at(*place))
            # Their slots are the last that the previous item frees.
            with when(step == 0):
                load_keys()

    def _add(self, work: Work, step: Value) -> None:
        blocks, (row, head, is_first) = self.tiling.blocks, work.step(step)
        batch, block = self._locate_block(work, row)
        line = (block * blocks.parts + self.first_part) * blocks.part_lines
        with work.turn(step):
            slot, (terms,) = self.dq_ring.take()
            with when(is_first):
                terms.copy_to(self.sums.at(batch, head, line, 0))
            with otherwise():
                terms.copy_to(self.sums.at(batch, head, line, 0), add=True)
            slot.release()


class _Item:
    """A consumer warpgroup's share of an item."""

    def __init__(self, kernel: _Kernel, work: Work, group: Value) -> None:
        self.kernel, self.work, self.group, self.tiling = kernel, work, group, kernel.tiling
        self.height, self.part = self.tiling.blocks.rows, group + kernel.first_part
        self.key_group = group if self.tiling.key_groups > 1 else 0
        self.column_part = self.part if self.tiling.column_parts > 1 else 0
        self.first_key = work.origin[0] + _ROWS * self.key_group

        lengths = work.group[2] - work.group[1], work.keys[1] - work.keys[0]
        self.mask = mask = _Mask(*lengths, kernel.right, kernel.get_left_and_chunk())
        self.first_query = mask.find_queries(_tiles.scalar(0))[0]
        # The queries that see all of the warpgroup's keys.
        self.common_begin = mask.find_queries(self.first_key + _ROWS - 1)[0]
        self.common_end = mask.find_queries(self.first_key)[1]

    def run(self) -> None:
        kernel, work, tiling = self.kernel, self.work, self.tiling
        (v_slot, (self.v,)), (k_slot, (self.k,)) = kernel.v_ring.take(), kernel.k_ring.take()
        # Weights of 0 would not stop a NaN in what nothing sees.
        for tile in self.k, self.v:
            tile.clear(self.mask.keys - work.origin[0])
            if self.mask.left_and_chunk:
                tile.clear(0, self.mask.find_first_key() - work.origin[0])
        self.dk, self.dv = (
            Var(_tiles.zeros((_ROWS, depth // tiling.column_parts), f32, wgmma))
            for depth in (tiling.blocks.depth, tiling.v_depth)
        )
        # dQ needs the dS of all warpgroups. It lags by a step, so that they need not keep pace.
        with when(work.steps > 0):
            self._run_step(0, finishes_previous=False)
            for step in traced_range(1, work.steps):
                self._run_step(step, finishes_previous=True)
        v_slot.release()
        with when(work.steps > 0):
            self._finish_dq(*self._start_dq())
        k_slot.release()
        self._store()

    def _take(self, ring: Ring, row: Value) -> tuple[Slot, list[Shared]]:
        slot, tiles = ring.take()
        with when((row < self.first_query) | (row + self.height > self.mask.queries)):
            tiles[0].clear(0, self.first_query - row)
            tiles[0].clear(self.mask.queries - row)
        return slot, tiles

    def _start_scores(self, keys: Shared, queries: Shared) -> Pending:
        return mma(keys, queries.T, accumulator((_ROWS, self.height)), part=self.key_group)

    def _weigh(self, scores: Value, lse: Value, row: Value) -> tuple[Value, Value]:
        """Returns P, and its derivative by the scaled scores."""
        factor, cap = self.kernel.scale.view(f32), self.kernel.cap
        if cap is not None:
            scores, factor = _math.tanh(scores * (factor / cap.view(f32))), cap.view(f32)
        weights = Var(_math.exp2(_math.fma(scores, factor * LOG2_E, -lse)))
        is_local, is_early = bool(self.mask.left_and_chunk), row < self.common_begin
        with when(is_early | (row + self.height > self.common_end) if is_local else is_early):
            begins, ends = self.mask.find_queries(self.first_key + _tiles.arange(_ROWS, wgmma.rows))
            last = ends - row if is_local else self.height
            weights.value = _tiles.mask(weights.value, last, 0, begins=begins - row)
        return weights.value, weights.value * (1 if cap is None else 1 - scores * scores)

    def _run_step(self, step: Value | int, finishes_previous: bool) -> None:
        kernel, row = self.kernel, self.work.step(step)[0]
        q_slot, (q, rows) = self._take(kernel.q_ring, row)
        scores_due = self._start_scores(self.k, q)
        do_slot, (d_out,) = self._take(kernel.do_ring, row)
        dp_due = self._start_scores(self.v, d_out)

        lse = rows.load(self.height, wgmma.columns, part=0)
        weights, slopes = self._weigh(scores_due.wait(), lse, row)
        delta = rows.load(self.height, wgmma.columns, part=1)
        # Under a cap the slopes are a tile of their own, so P must narrow before dP arrives.
        early = weights if kernel.cap is None else weights.astype(q.dtype)
        ds = (slopes * (dp_due.wait() - delta)).astype(q.dtype)
        p = early.astype(q.dtype)

        previous = self._start_dq() if finishes_previous else None
        dv_due = mma(p, d_out, self.dv.value, part=self.column_part)
        dk_due = mma(ds, q, self.dk.value, part=self.column_part)
        self._hand_over(ds)
        if previous:
            self._finish_dq(*previous)
        self.dv.value = dv_due.wait()
        do_slot.release()
        self.dk.value = dk_due.wait()
        q_slot.release()

    def _hand_over(self, ds: Value) -> None:
        slot, (tile,) = self.kernel.ds_ring.acquire()
        if self.tiling.groups == self.tiling.key_groups:
            tile.T.store(ds, part=self.group)
        else:
            with when(self.group == 0):
                tile.T.store(ds)
        slot.commit()

    def _start_dq(self) -> tuple[Slot, Pending]:
        slot, (ds,) = self.kernel.ds_ring.take()
        return slot, mma(ds, self.k, accumulator(*self.tiling.blocks.part_type), part=self.part)

    def _finish_dq(self, ds_slot: Slot, due: Pending) -> None:
        terms = due.wait()
        ds_slot.release()
        slot, (tile,) = self.kernel.dq_ring.acquire()
        tile.store(flatten(terms), part=self.group)
        slot.commit()

    def _store(self) -> None:
        kernel, work = self.kernel, self.work
        (dk, dv), is_total = work.combine(
            [self.dk.value, self.dv.value],
            lambda own, others: [own[0] + others[0], own[1] + others[1]],
            part=self.group,
            parts=self.tiling.groups,
        )
        batch, key = kernel.locate_keys(work)
        with when(is_total):
            for array, total in (kernel.dk, dk * kernel.scale.view(f32)), (kernel.dv, dv):
                column = total.shape[1] * self.column_part
                place = array.at(batch, work.head, key + _ROWS * self.key_group, column)
                store = Position.store_async if self.tiling.stores_async else Position.store
                store(place, total, until=work.keys[1])


def differentiate(tiling: Tiling, **arguments: Any) -> None:
    _Kernel(tiling=tiling, **arguments).run()
