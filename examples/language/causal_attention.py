"""Causal attention for Hopper, over [B, H, S, D] with a head size of 128.

The scale must be positive. The softmax of one block of keys overlaps the P @ V of the previous one.
"""

from typing import Annotated

import tilework.language as tw

LOG2_E = 1.4426950408889634
ROWS = tw.wgmma.rows


def weigh(scores: tw.Value, top: tw.Var[tw.Value], scale: tw.Value) -> tuple[tw.Value, tw.Value]:
    """One step of the online softmax. Returns the weights, and how far the max has risen."""
    old, own = top.value, tw.nanmax(scores, axis=1)
    # The running max may lag by a little, which spares most steps a rescaling.
    top.value = tw.where(own > old + 7.5 / scale, own, old)
    weights = tw.exp2(tw.fma(scores, scale, (top.value * -scale)[:, None]))
    return weights, top.value - old


@tw.kernel
def causal_attention(
    Q: Annotated[tw.Array, "bhsd", tw.bf16],
    K: Annotated[tw.Array, "bgtd", tw.bf16],
    V: Annotated[tw.Array, "bgtd", tw.bf16],
    scale: tw.F32,
    Out: Annotated[tw.Array, "bhsd", tw.bf16],
    *,
    BN: int = 128,
    stages: int = 2,
    scheduler: str = "order = longest_first, dispatch = queue",
) -> None:
    (batch, heads, queries, depth), (_, key_heads, keys, _) = Q.shape, K.shape
    tw.require((depth == 128) & (scale > 0), "the head size must be 128, and the scale positive")
    problem = tw.over("attention<causal = true>", batch, heads, key_heads, queries, keys)
    schedule = tw.Schedule(problem, (128, BN), scheduler)
    sharers, factor = heads // tw.maximum(key_heads, 1), scale * LOG2_E
    q_ring = tw.Ring(1, tw.shared((128, 128), Q.dtype))
    # Memory has room for one more block. As a spare slot for V, it speeds up short items.
    k_ring, v_ring = (tw.Ring(n, tw.shared((BN, 128), K.dtype)) for n in (stages, stages + 1))

    # Blocks run from the last to the first, so only the first steps need a mask.
    with tw.role("load", warps=1):
        for work in schedule:
            sequence, head, blocks = work.group[0], work.head, tw.ceil_divide(work.range[1], BN)
            q_ring.fill(Q.at(sequence, head, work.origin[0], 0), unpadded=True)
            for step in tw.range(blocks):
                key = (blocks - 1 - step) * BN
                k_ring.fill(K.at(sequence, head // sharers, key, 0))
                v_ring.fill(V.at(sequence, head // sharers, key, 0))

    with tw.role("attend", warps=4, replicas=2) as group, tw.approximate():
        for work in schedule:
            row, blocks = work.origin[0] + 64 * group, tw.ceil_divide(work.range[1], BN)
            diagonal = row + keys - queries + 1
            q_slot, (q_tile,) = q_ring.take()
            q = tw.QBuffer.load(q_tile.at(64 * group), (64, 128))
            q_slot.release()

            def start_scores(q: tw.QBuffer = q) -> tuple[tw.Slot, tw.Pending]:
                slot, (k,) = k_ring.take()
                return slot, tw.mma(q, k.T, tw.accumulator((64, BN)))

            def finish_scores(slot: tw.Slot, due: tw.Pending, seen: tw.Value) -> tw.Value:
                """The first row sees the block's keys below `seen`, and each later row one more."""
                scores = tw.Var(due.wait())
                slot.release()
                with tw.when(seen < BN):
                    scores.value = tw.mask(scores.value, tw.arange(64, ROWS) + seen, -tw.inf)
                return scores.value

            top, total = (
                tw.Var(tw.full(64, -1e30, tw.f32, ROWS)),
                tw.Var(tw.zeros(64, tw.f32, ROWS)),
            )
            output = tw.Var(tw.zeros((64, 128), tw.f32, tw.wgmma))
            with tw.when(blocks > 0):
                first = finish_scores(*start_scores(), diagonal - (blocks - 1) * BN)
                weights, _ = weigh(first, top, factor)
                # A row's sum stays in 8 pieces until the end, which saves shuffles.
                p, sums = tw.Var(weights.astype(V.dtype)), tw.Var(tw.fold(weights, 8))
                for step in tw.range(1, blocks):
                    k_slot, scores_due = start_scores()
                    v_slot, (v,) = v_ring.take()
                    output_due = tw.mma(p.value, v, output.value)
                    scores = finish_scores(k_slot, scores_due, diagonal - (blocks - 1 - step) * BN)
                    weights, rise = weigh(scores, top, factor)
                    mass = tw.settle(tw.fold(weights, 8))
                    output.value = output_due.wait()
                    v_slot.release()
                    with tw.when(tw.fmax(*tw.elements(rise)) > 0):
                        shrink = tw.exp2(rise * -factor)[:, None]
                        output.value *= shrink
                        sums.value *= shrink
                    sums.value += mass
                    p.value = weights.astype(V.dtype)
                v_slot, (v,) = v_ring.take()
                output.value = tw.mma(p.value, v, output.value).wait()
                v_slot.release()
                total.value = tw.sum(sums.value, axis=1)

            inverse = tw.where(total.value > 0, 1 / total.value, 0)
            Out.at(work.group[0], work.head, row, 0).store_async(output.value * inverse[:, None])
