"""The kernels of `moe` that sort the router's entries by expert, and sum each token's results."""

from . import _math, _threads, _tiles
from ._arrays import Array, shared_array
from ._control import Var, when
from ._control import range as traced_range
from ._rings import role, role_barrier
from ._types import blocked, cyclic, f32, i32
from ._values import Value, where

#: The sort has a thread for each.
MAX_EXPERTS = 1024
_LANES = 32
#: A thread has this many loads in flight.
_BATCH = 8
_ROW = blocked((1, 128), 8)
_COLUMNS = 1024


def _scan_warp(value: Value, lane: Value) -> Value:
    """Returns the sum over this lane and those before it."""
    for distance in (1, 2, 4, 8, 16):
        value += where(lane >= distance, _threads.shuffle(value, distance, "up"), 0)
    return value


def _sum_before(value: Value, thread: Value, of_warps: Array) -> Value:
    """Returns the sum over the role's earlier threads."""
    warp, lane = thread // _LANES, thread % _LANES
    within = _scan_warp(value, lane)
    with when(lane == _LANES - 1):
        of_warps[warp] = within
    role_barrier()
    before = _scan_warp(of_warps[lane], lane) - of_warps[lane]
    return _threads.shuffle(before, warp) + within - value


def sort(
    ids: Array,
    weights: Array,
    top: Value,
    offsets: Array,
    tokens: Array,
    factors: Array,
    places: Array,
) -> None:
    """Entry i belongs to token i / top. It gets a place among its expert's, or -1 if it has none.

    Each CTA counts all entries, so that none waits for another, and then places its own share. An
    expert's entries come in any order, which changes no bit: the GEMMs treat each row alike.
    """
    entries, experts = ids.shape[0], offsets.shape[0] - 1
    ctas = _math.clip(_math.ceil_divide(entries, MAX_EXPERTS), 1, _threads.max_ctas())
    _threads.grid(ctas)
    share = _math.ceil_divide(entries, ctas)
    # For each expert, the entries before this CTA's, and then the others.
    counts, of_warps = shared_array(2 * MAX_EXPERTS, i32), shared_array(_LANES, i32)

    with role("sort", warps=MAX_EXPERTS // _LANES):
        thread, begin = _threads.thread_index(), _threads.block_index() * share
        counts[thread], counts[MAX_EXPERTS + thread] = 0, 0
        role_barrier()
        for first in traced_range(0, entries, _BATCH * MAX_EXPERTS):
            batch = ids.at(first).load(_BATCH * MAX_EXPERTS, cyclic(MAX_EXPERTS), fill=-1)
            for index, expert in enumerate(_tiles.elements(batch)):
                is_earlier = first + index * MAX_EXPERTS + thread < begin
                with when((expert >= 0) & (expert < experts)):
                    counts.atomic_add(expert.astype(i32) + where(is_earlier, 0, MAX_EXPERTS), 1)
        role_barrier()

        earlier = counts[thread]
        total = earlier + counts[MAX_EXPERTS + thread]
        start = _sum_before(total, thread, of_warps)
        counts[thread] = start + earlier
        with when((_threads.block_index() == 0) & (thread < experts)):
            offsets[thread + 1] = start + total
        with when((_threads.block_index() == 0) & (thread == 0)):
            offsets[0] = 0
        role_barrier()

        for entry in traced_range(
            begin + thread, _math.minimum(begin + share, entries), MAX_EXPERTS
        ):
            own, weight, place = ids[entry], weights[entry], Var(_tiles.scalar(-1))
            with when((own >= 0) & (own < experts)):
                place.value = counts.atomic_add(own.astype(i32), 1)
                tokens[place.value], factors[place.value] = entry // top, weight
            places[entry] = place.value


def add_up(
    results: Array,
    places: Array,
    ids: Array,
    weights: Array,
    bias: Array | None,
    out: Array,
    top: int,
) -> None:
    """Sums each token's rows of `results` in the router's order, and its experts' weighted bias."""
    tokens, width = out.shape
    strips = _math.ceil_divide(width, _COLUMNS)
    _threads.grid(tokens * strips)

    with role("add", warps=4):
        token, column = _threads.block_index() // strips, _threads.block_index() % strips * _COLUMNS

        def load_row(array: Array, row: Value) -> Value:
            """Row -1 reads as zeros."""
            return array.at(row, column).load((1, _COLUMNS), _ROW).astype(f32)

        def add(total: Value, first: Value, count: int) -> Value:
            entries = [token * top + first + index for index in range(count)]
            rows = [places[entry] for entry in entries]
            for term in [load_row(results, row) for row in rows]:
                total += term
            for entry, row in zip(entries, rows, strict=True) if bias else ():
                assert bias
                term = load_row(bias, where(row < 0, -1, ids[entry].astype(i32)))
                total = _math.fma(term, where(row < 0, 0, weights[entry].astype(f32)), total)
            return total

        total, whole = Var(_tiles.zeros((1, _COLUMNS), f32, _ROW)), top - top % _BATCH
        for first in traced_range(0, whole, _BATCH) if whole else ():
            total.value = add(total.value, first, _BATCH)
        out.at(token, column).store(add(total.value, _tiles.scalar(whole), top - whole))
