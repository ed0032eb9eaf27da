"""The kernels of `moe` that sort the router's entries by expert, and undo that for the results."""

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
_THREADS = 128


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


def _claim_in_order(counts: Array, expert: Value, thread: Value) -> Value:
    """Gives the threads of each expert its next places, in their order. Expert -1 gets none."""
    lane, rank, total = thread % _LANES, _tiles.scalar(0), _tiles.scalar(0)
    leader = lane
    for other in range(_LANES):
        is_same = _threads.shuffle(expert, other) == expert
        rank, total = rank + (is_same & (lane > other)), total + is_same
        leader = where(is_same, other, leader)
    first = Var(_tiles.scalar(-1))
    for warp in traced_range(MAX_EXPERTS // _LANES):
        with when((thread == warp * _LANES + leader) & (expert >= 0)):
            first.value = counts[expert]
            counts[expert] = first.value + total
        role_barrier()
    return _threads.shuffle(first.value, leader) + rank


def sort(
    is_stable: bool,
    ids: Array,
    weights: Array,
    top: Value,
    offsets: Array,
    tokens: Array,
    factors: Array,
    places: Array,
) -> None:
    """Entry i belongs to token i / top. It gets a place among its expert's, or -1 if it has none.

    Each CTA counts all entries, so that none waits for another, and then places its own share.
    Unless `is_stable`, an expert's entries come in any order. Only the gradients of its weights
    depend on that, since the other GEMMs treat each row alike.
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

        end = _math.minimum(begin + share, entries)
        for start_of_run in traced_range(begin, end, MAX_EXPERTS):
            entry = start_of_run + thread
            given, weight = (each[_math.minimum(entry, end - 1)] for each in (ids, weights))
            is_placed = (entry < end) & (given >= 0) & (given < experts)
            own, place = where(is_placed, given.astype(i32), -1), Var(_tiles.scalar(-1))
            claimed = _claim_in_order(counts, own, thread) if is_stable else None
            with when(is_placed):
                place.value = counts.atomic_add(own, 1) if claimed is None else claimed
                tokens[place.value], factors[place.value] = entry // top, weight
            with when(entry < end):
                places[entry] = place.value


def add_up(
    top: int,
    results: Array,
    places: Array,
    out: Array,
    ids: Array | None = None,
    weights: Array | None = None,
    bias: Array | None = None,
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
            if not (bias and ids and weights):
                return total
            for entry, row in zip(entries, rows, strict=True):
                term = load_row(bias, where(row < 0, -1, ids[entry].astype(i32)))
                total = _math.fma(term, where(row < 0, 0, weights[entry].astype(f32)), total)
            return total

        total, whole = Var(_tiles.zeros((1, _COLUMNS), f32, _ROW)), top - top % _BATCH
        for first in traced_range(0, whole, _BATCH) if whole else ():
            total.value = add(total.value, first, _BATCH)
        out.at(token, column).store(add(total.value, _tiles.scalar(whole), top - whole))


def add_dots(
    dots: Array, places: Array, ids: Array, out: Array, of_bias: Array | None = None
) -> None:
    """Sums the gradient of each of the router's weights in `out [T, top]`.

    Its terms are its place's column of `dots [parts, rows]`, and one of `of_bias [T, E]`.
    """
    entries, top = places.shape[0], out.shape[1]
    _threads.grid(_math.ceil_divide(entries, _THREADS))

    with role("add", warps=_THREADS // _LANES):
        entry = _threads.block_index() * _THREADS + _threads.thread_index()
        with when(entry < entries):
            (token, turn), place, total = divmod(entry, top), places[entry], Var(0.0)
            with when(place >= 0):
                if of_bias:
                    total.value = of_bias[token, ids[entry]]
                for part in traced_range(dots.shape[0]):
                    total.value += dots[part, place]
            out[token, turn] = total.value
