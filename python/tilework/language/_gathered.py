"""A grouped GEMM that gathers the rows of A. It may multiply them by several matrices at once."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from . import _math, _tiles
from ._arrays import Array
from ._control import Var, otherwise, when
from ._control import range as traced_range
from ._mma import accumulator, mma, shared
from ._rings import Ring, role
from ._schedules import Schedule, Work, over
from ._threads import expect
from ._tiling import LINES, Tiling
from ._types import f32
from ._values import Value

#: Block scales have a value for this much of K, and of N.
BLOCK = 128


class Weights(NamedTuple):
    #: [E, N, K].
    matrices: Array
    is_column_major: bool
    #: [E, K / 128, N / 128].
    block_scales: Array | None


#: Takes the sums for each of the weights, the item, the warpgroup and the expert.
Finish = Callable[[list[Value], Work, Value, Value], None]


class GatheredGemm(NamedTuple):
    """Row i of the product takes row `rows[i]` of `a`. The rest is as in grouped_matmul.mlir."""

    a: Array
    rows: Array
    weights: Sequence[Weights]
    offsets: Array
    tiling: Tiling
    #: FP8 promotion, at each step. Block scales need it.
    promotes: bool = False
    a_block_scales: Array | None = None
    expert_ids: Array | None = None
    has_ends: bool = False

    def run(self, finish: Finish) -> None:
        (height, width, step), stages = self.tiling.tile, self.tiling.stages
        experts, columns, depth = self.weights[0].matrices.shape
        groups = self.expert_ids.shape[0] if self.expert_ids else experts
        space = f"grouped<ends = {str(self.has_ends).lower()}>"
        problem = over(space, self.rows.shape[0], columns, depth, self.offsets, groups)
        schedule = Schedule(problem, self.tiling.tile, self.tiling.scheduler)
        # Threads fill one ring, and TMA the other.
        a_ring = Ring(stages, shared((height, step), self.a.dtype))
        tiles = [
            shared((width, step), self.a.dtype, column_major=each.is_column_major)
            for each in self.weights
        ]
        b_ring = Ring(stages, *tiles)

        with role("load", warps=4, regs=self.tiling.loading_regs):
            for work in schedule:
                self._produce(work, a_ring, b_ring)

        with role("multiply", warps=4, replicas=self.tiling.groups) as group:
            for work in schedule:
                expert = self._find_expert(work)
                expect(expert < experts, "an expert id must be below the number of experts")
                # Those that share their rows stay together, so that they can reduce along them.
                m, n = work.origin if self.tiling.is_swapped else self._locate(work, group)
                with when((expert >= 0) & (expert < experts) & (m < work.group[2]) & (n < columns)):
                    if self.promotes:
                        own = self._promote(work, group, expert, a_ring, b_ring)
                    else:
                        own = self._multiply(work, group, a_ring, b_ring)
                    totals, have_totals = zip(*(work.sum(x, part=group) for x in own), strict=True)
                    with when(have_totals[-1]):
                        finish(list(totals), work, group, expert)
                with otherwise():
                    for _ in traced_range(*work.range, step):
                        a_ring.take()[0].release()
                        b_ring.take()[0].release()

    def _locate(self, work: Work, group: Value) -> tuple[Value, Value]:
        return work.part(group, _tiles.zeros(self.tiling.acc.shape, f32, self.tiling.acc.layout))

    def _find_expert(self, work: Work) -> Value:
        return self.expert_ids[work.group[0]] if self.expert_ids else work.group[0]

    def _produce(self, work: Work, a_ring: Ring, b_ring: Ring) -> None:
        (height, _, step), (m, n) = self.tiling.tile, work.origin
        expert, lines = self._find_expert(work), self.rows.at(m).load(height, LINES)
        streaming = [self.tiling.is_streaming] * len(self.weights)
        for k in traced_range(*work.range, step):
            sources = (each.matrices.at(expert, n, k) for each in self.weights)
            b_ring.fill(*sources, unpadded=True, streaming=streaming)
            a_ring.gather(self.a.at(0, k), lines=lines, first=work.group[2] - m)

    def _multiply(self, work: Work, group: Value, a_ring: Ring, b_ring: Ring) -> list[Value]:
        acc = self.tiling.acc
        sums = [Var(accumulator(acc.shape, acc.layout)) for _ in self.weights]
        for _ in traced_range(*work.range, self.tiling.tile[2]):
            (b_slot, tiles), (a_slot, (a,)) = b_ring.take(), a_ring.take()
            for each, b in zip(sums, tiles, strict=True):
                each.value = mma(a, b.T, each.value, part=group)
            b_slot.release(after=sums[-1].value)
            a_slot.release(after=sums[-1].value)
        return [each.value.wait() for each in sums[::-1]][::-1]

    def _promote(
        self, work: Work, group: Value, expert: Value, a_ring: Ring, b_ring: Ring
    ) -> list[Value]:
        acc, (begin, end) = self.tiling.acc, work.range
        m, n = self._locate(work, group)
        lines = self.rows.at(m).load(acc.shape[0], acc.layout.rows)
        across = _math.minimum(n, self.weights[0].matrices.shape[1] - 1) // BLOCK

        def load_scales(k: Value) -> list[Value]:
            """Returns those of A's rows, and one for each of the weights."""
            if not self.a_block_scales:
                return []
            block = _math.minimum(k, end - 1) // BLOCK
            of_weights = (each.block_scales for each in self.weights)
            return [
                self.a_block_scales[lines, block],
                *(each[expert, block, across] for each in of_weights if each),
            ]

        sums = [Var(_tiles.zeros(acc.shape, f32, acc.layout)) for _ in self.weights]
        with when(begin < end):
            scales = list(map(Var, load_scales(begin)))
            for k in traced_range(begin, end, BLOCK):
                factors = [scales[0].value * each.value for each in scales[1:]]
                # The next step's arrive while this one runs.
                for each, later in zip(scales, load_scales(k + BLOCK), strict=True):
                    each.value = later
                (b_slot, tiles), (a_slot, (a,)) = b_ring.take(), a_ring.take()
                # There are registers for only one product at a time.
                for index, (each, b) in enumerate(zip(sums, tiles, strict=True)):
                    product = mma(a, b.T, accumulator(acc.shape, acc.layout), part=group).wait()
                    if b is tiles[-1]:
                        b_slot.release()
                        a_slot.release()
                    factor = factors[index][:, None] if factors else 1.0
                    each.value = _tiles.settle(_math.fma(product, factor, each.value))
        return [each.value for each in sums]
