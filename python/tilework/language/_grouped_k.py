"""A GEMM for each group along K, such as the gradient of a grouped GEMM's weights."""

from ._arrays import Array
from ._control import Var, when
from ._control import range as traced_range
from ._mma import accumulator, mma, shared
from ._rings import Ring, role
from ._schedules import Schedule, Work, over
from ._tiling import LINES, Tiling
from ._values import Value


def multiply(
    tiling: Tiling,
    has_ends: bool,
    a: Array,
    b: Array,
    offsets: Array,
    c: Array,
    a_lines: Array | None = None,
    b_lines: Array | None = None,
) -> None:
    """Takes a column-major `a [M, K]`, a row-major `b [K, N]`, and `c [G, M, N]`.

    Position k along K then is a whole line of each, so a group may start anywhere. One of them may
    be gathered: position k takes its line `a_lines[k]` or `b_lines[k]`.
    """
    (height, width, step), lines = tiling.tile, a_lines or b_lines
    depth = (lines or b).shape[0]
    space = "grouped_k" + "<ends = true>" * has_ends
    schedule = Schedule(over(space, *c.shape[1:], depth, offsets), tiling.tile, tiling.scheduler)
    tiles = shared((height, step), a.dtype, column_major=True), shared((step, width), b.dtype)
    # Threads fill a gathered operand's ring, and TMA the other.
    rings = [Ring(tiling.stages, *own) for own in (zip(tiles) if lines else [tiles])]

    def fill(work: Work) -> None:
        m, n = work.origin
        for k in traced_range(*work.range, step):
            rings[0].fill(a.at(m, k), b.at(k, n))

    def gather(work: Work, lines: Array) -> None:
        (m, n), (begin, end) = work.origin, work.range
        upcoming = Var(lines.at(begin).load(step, LINES))
        for k in traced_range(begin, end, step):
            # The next step's indices arrive while this one waits for its slots.
            own, upcoming.value = upcoming.value, lines.at(k + step).load(step, LINES)
            if a_lines:
                rings[1].fill(b.at(k, n))
                rings[0].gather(a.at(m, 0), lines=own, first=end - k)
            else:
                rings[0].fill(a.at(m, k))
                rings[1].gather(b.at(0, n), lines=own, first=end - k)

    def add_up(work: Work, group: Value) -> Value:
        begin, end = work.range
        acc = Var(accumulator(tiling.acc.shape, tiling.acc.layout))
        for k in traced_range(begin, end, step):
            taken = [ring.take() for ring in rings]
            a_tile, b_tile = (tile for _, own in taken for tile in own)
            # Zeros in one operand would not stop a NaN in the other. A gather has brought its own.
            for tile, is_gathered in ((a_tile, a_lines), (b_tile, b_lines)):
                if not is_gathered:
                    tile.clear(end - k)
            acc.value = mma(a_tile, b_tile, acc.value, part=group)
            for slot, _ in taken:
                slot.release(after=acc.value)
        return acc.value.wait()

    with role("load", warps=4, regs=tiling.loading_regs if lines else None):
        for work in schedule:
            gather(work, lines) if lines else fill(work)

    with role("multiply", warps=4, replicas=tiling.groups) as group:
        for work in schedule:
            total, is_total = work.sum(add_up(work, group), part=group)
            with when(is_total):
                c.at(work.group[0], *work.part(group, total)).store_async(total)
