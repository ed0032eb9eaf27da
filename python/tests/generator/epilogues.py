"""What a kernel does with its sums. To add an op, write one more `@_step`.

Every step is exact, or rounds once as NumPy does, so results are compared for equality.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod

import numpy as np

from . import layouts, roles, tiles
from .case import Case, Dim, require
from .ir import Scalar, Value, Values
from .types import TALL, TRANSPOSED, WGMMA, QBuffer, Tile, Vector
from .upstream import branch, call, clamp, compare, convert, fma, maximum, minimum, select

Sums = Value[Tile]


@dataclass
class Site:
    """Where a register tile lies in the m x n result."""

    case: Case
    m: Scalar
    n: Scalar
    row_end: Scalar
    #: Whether the rows from `row_end` on belong to another item.
    must_stop: bool
    #: A small number that all threads of the replica share, and that no split changes.
    salt: Scalar
    #: Whether the result must depend on it, because its way here is under test.
    shows_salt: bool = False
    #: Whether the columns past n hold defined values.
    is_padded: bool = True
    #: The letters of the result's leading dimensions, and the indices along them.
    batch_dims: str = ""
    batch: Values = ()
    #: How many matrices of the batch take turns at the tile's rows.
    interleave: int = 1
    #: Whether the rows past `row_end` do.
    has_all_rows: bool = False


_STEPS: dict[Callable[[Site, Sums], Sums], Callable[[Site, Tile], bool]] = {}


def _step(
    applies: Callable[[Site, Tile], bool] = lambda site, tile: True,
) -> Callable[[Callable[[Site, Sums], Sums]], None]:
    return lambda step: _STEPS.update({step: applies})


def _has_rows(site: Site, tile: Tile) -> bool:
    return tile.layout in (WGMMA, TALL) and site.is_padded


def _can_exchange(site: Site, tile: Tile) -> bool:
    return site.case.exchange_bytes >= 13 * 1024


def _draw_element(site: Site) -> str:
    return site.case.dice.pick("f16", "bf16", "f32")


def _spread_salt(site: Site, tile: Tile) -> Sums:
    return tiles.splat(convert("sitofp", site.salt, "f32"), tile)


def _store_beside(site: Site, x: Sums, width: int) -> None:
    """Writes a narrow tile to an output of its own, once for each `width` columns."""
    dims: list[Dim] = [lambda problem: -(-problem.sizes["n"] // width), *site.batch_dims, "m"]
    dims += [lambda _: x.type.shape[1]] * (len(x.type.shape) - 1)
    indices = [site.n // width, *site.batch, site.m, site.m.like(0)][: len(dims)]
    tiles.store(x, site.case.output(dims, x.type.element), indices, site.row_end)


@_step()
def _scale_and_shift(site: Site, x: Sums) -> Sums:
    return fma(x, x.like(site.case.dice.pick(-1, 0.5, 3)), _spread_salt(site, x.type))


@_step()
def _leaky_relu(site: Site, x: Sums) -> Sums:
    return select(compare(x, "gt", 0), x, x * 0.25)


@_step()
def _add_residual(site: Site, x: Sums) -> Sums:
    element = _draw_element(site)
    array = site.case.input("mn", element, site.case.dice.pick("row", "column"), bound=9)
    return x + tiles.cast(tiles.load(array, [site.m, site.n], x.type.of(element)), "f32")


@_step()
def _add_coordinates(site: Site, x: Sums) -> Sums:
    rows, columns = (tiles.iota(site.case, dim, x.type) for dim in (0, 1))
    return x + convert("sitofp", rows * 3 - columns, x.type)


@_step()
def _round(site: Site, x: Sums) -> Sums:
    return tiles.cast(tiles.cast(x, "bf16"), "f32")


@_step()
def _double_each_share(site: Site, x: Sums) -> Sums:
    share = tiles.to_vector(x)
    return tiles.from_vector(share + share, x.type)


@_step()
def _branch_uniformly(site: Site, x: Sums) -> Sums:
    return branch(compare(site.salt % 2, "eq", 0), lambda: [maximum(x, 1)], lambda: [x - 2])[0]


@_step(lambda site, tile: not site.case.threads)
def _sync_with_the_replica(site: Site, x: Sums) -> Sums:
    roles.barrier(site.case)
    return x


def _load_scales(site: Site, dim: int, rows: int) -> Scalar:
    case, dice = site.case, site.case.dice
    array = case.input("mn"[dim], dice.pick("f32", "bf16"), bound=3)
    first, end = (site.n, case.size("n")) if dim else (site.m, site.row_end)
    scale = case.constant(dice.pick(1, -0.5), "f32")
    return tiles.row_scales_load(array, first, end, scale, rows, enabled=dice.chance(0.85))


@_step(lambda site, tile: tile.layout.startswith(WGMMA))
def _scale_rows_or_columns(site: Site, x: Sums) -> Sums:
    dim = site.case.dice.pick(0, 1)
    return x * tiles.row_scales_spread(_load_scales(site, dim, x.type.shape[dim]), dim, x.type)


@_step(lambda site, tile: tile.layout == TRANSPOSED and tile.shape[1] == 64)
def _scale_swapped_rows(site: Site, x: Sums) -> Sums:
    rows, first = x.type.shape[0], site.case.dice.pick(0, 8, 24)
    scales = _load_scales(site, 0, first + rows)
    if site.case.dice.chance(0.5):
        return x * tiles.from_vector(tiles.row_scales_view("fragment", scales, first, rows), x.type)
    pairs = tiles.row_scales_view("pairs", scales, first, rows)
    order = [i // 4 * 2 + i % 2 for i in range(rows // 2)]
    text = f"vector.shuffle {pairs}, {pairs} {order} : {pairs.type}, {pairs.type}"
    return x * tiles.from_vector(site.case.op(text, x.type.share, lambda x, _: x), x.type)


@_step(lambda site, tile: tile.layout in (WGMMA, TALL))
def _mask_triangle(site: Site, x: Sums) -> Sums:
    rows = tiles.iota(site.case, 0, x.type.rows)
    return tiles.mask(x, rows + tiles.splat(site.salt - 5, rows.type), fill=-7)


def _reduce(site: Site, x: Sums, result: Tile) -> Sums:
    kind = site.case.dice.pick("add", "add", "maxnumf", "minnumf", "maximumf", "minimumf")
    # The order of a sum is open, so it must be exact.
    element = "f32" if kind == "add" or site.case.dice.chance(0.7) else _draw_element(site)
    terms = tiles.cast(clamp(x, 500), element)
    is_across = bool(site.case.threads) and site.case.dice.chance(0.2)
    return tiles.cast(tiles.reduce(kind, terms, result.of(element), is_across), "f32")


@_step(_has_rows)
def _subtract_row_statistic(site: Site, x: Sums) -> Sums:
    return x - tiles.broadcast(_reduce(site, x, x.type.rows), x.type)


@_step(lambda site, tile: _can_exchange(site, tile) and site.is_padded and site.has_all_rows)
def _subtract_any_statistic(site: Site, x: Sums) -> Sums:
    lines = site.case.dice.pick(x.type.rows, x.type.columns)
    return x - tiles.broadcast(_reduce(site, x, lines), x.type)


@_step(_can_exchange)
def _add_in_another_layout(site: Site, x: Sums) -> Sums:
    case, transposed, element = site.case, site.case.dice.chance(0.5), _draw_element(site)
    order = -1 if transposed else 1
    other = layouts.draw_tile(case.dice, x.type.shape[::order], element, prod(x.type.grid))
    # A round takes at least a tile that both layouts repeat in, with padded rows.
    chunk = np.lcm(x.type.unit, other.unit[::order])
    require(4 * chunk.prod() + 32 * max(x.type.shape) + 8192 <= case.exchange_bytes)
    y = layouts.convert_layout(tiles.cast(clamp(x, 500), element), other, transposed)
    y += convert("sitofp", tiles.iota(case, case.dice.pick(0, 1), other) & 7, other)
    return tiles.cast(layouts.convert_layout(y, x.type.of(element), transposed), "f32")


@_step(lambda site, tile: site.is_padded and site.has_all_rows and tile.shape != tile.unit)
def _rotate(site: Site, x: Sums) -> Sums:
    dice, shape, unit = site.case.dice, x.type.shape, x.type.unit
    dim = dice.choice([dim for dim in (0, 1) if shape[dim] > unit[dim]])
    first = dice.randrange(unit[dim], shape[dim], unit[dim])
    parts = [layouts.cut(x, dim, first, shape[dim] - first), layouts.cut(x, dim, 0, first)]
    return layouts.concat(parts, dim, x.type)


def _reverse_rows(site: Site, tile: Tile) -> tuple[Value[Tile], Scalar]:
    """Returns indices that are far outside any array from the returned count on."""
    count = minimum(site.row_end - site.m, tile.shape[0])
    rows = tiles.iota(site.case, 0, tile.rows)
    last = tiles.splat(count - 1, rows.type)
    return select(compare(rows, "le", last), last - rows, rows * -1000003), count


@_step(lambda site, tile: site.has_all_rows)
def _add_gathered_rows(site: Site, x: Sums) -> Sums:
    type_ = x.type.of(_draw_element(site))
    array = site.case.input("mn", type_.element, site.case.dice.pick("row", "column"), bound=9)
    rows = layouts.gather(array, [site.m, site.n], *_reverse_rows(site, type_), type_)
    return x + tiles.cast(rows, "f32")


@_step(lambda site, tile: site.has_all_rows and not site.batch)
def _scatter_rows(site: Site, x: Sums) -> Sums:
    dice, y = site.case.dice, tiles.cast(clamp(x, 500), _draw_element(site))
    array = site.case.output("mn", y.type.element, dice.pick("row", "column"))
    rows, count = _reverse_rows(site, y.type)
    layouts.scatter(y, array, [site.m, site.n], rows, count)
    if dice.chance(0.4):
        layouts.scatter(y * 0.5, array, [site.m, site.n], rows, count, adds=True)
    return x


@_step(_has_rows)
def _store_row_statistic(site: Site, x: Sums) -> Sums:
    result = site.case.dice.pick(x.type.rows, Tile((x.type.shape[0], 8), "f32", x.type.layout))
    _store_beside(site, _reduce(site, x, result), x.type.shape[1])
    return x


@_step(_has_rows)
def _branch_in_each_thread(site: Site, x: Sums) -> Sums:
    """A thread skips work that would change none of its rows. The shuffles stay outside."""
    weights = maximum(tiles.load(site.case.input("m", "f32"), [site.m], x.type.rows) - 1, 0)
    statistic = _reduce(site, x, x.type.rows)
    own: Value[Vector] = tiles.to_vector(weights)
    text = f"vector.reduction <maxnumf>, {own} : {own.type} into f32"
    is_needed = compare(site.case.op(text, "f32", max), "gt", 0)
    return branch(
        is_needed, lambda: [x + tiles.broadcast(statistic * weights, x.type)], lambda: [x]
    )[0]


@_step(lambda site, tile: tile.layout == WGMMA)
def _store_q_fragment(site: Site, x: Sums) -> Sums:
    dice, rows = site.case.dice, x.type.shape[0]
    type_ = QBuffer((rows, dice.pick(40, 48, 64)), dice.pick("f16", "bf16"), strip=32)
    q = tiles.q_load(site.case.input("mn", type_.element, bound=9), [site.m, site.n], None, type_)
    share = tiles.q_mma_tile(q, dice.pick(0, 1), dice.pick(0, 1))
    _store_beside(site, tiles.from_vector(share, Tile((rows, 16), type_.element)), x.type.shape[1])
    return x


def _store(site: Site, x: Sums) -> None:
    case, dice = site.case, site.case.dice
    is_async = site.interleave > 1 or (not case.threads and dice.chance(0.65))
    until = site.row_end if site.must_stop or dice.chance(0.2) else None
    if until and dice.chance(0.3):
        until = maximum(until - dice.randint(1, 20), 0)
    major = "row" if is_async and until else dice.pick("row", "row", "column")
    element = _draw_element(site)
    array = case.output(site.batch_dims + "mn", element, major, aligned=is_async)
    name = "store_async" if is_async else "store"
    indices = [*site.batch, site.m, site.n]
    tiles.store(tiles.cast(x, element), array, indices, until, name, site.interleave)
    if dice.chance(0.12):
        if is_async:
            case.effect("tw.await_stores")
        term = tiles.cast(clamp(x, 7), element)
        tiles.store(term, array, indices, until, name, site.interleave, adds=True)


def finish(site: Site, sums: Sums) -> None:
    """Applies a few random steps to the sums, and stores the result."""
    dice = site.case.dice
    steps = [step for step, applies in _STEPS.items() if applies(site, sums.type)]

    def body() -> None:
        x = sums + _spread_salt(site, sums.type) if site.shows_salt else sums
        for step in dice.sample(steps, dice.pick(0, 1, 1, 2, 3)):
            if dice.chance(0.05):
                _store(site, x)
            x = step(site, x)
        _store(site, x)

    if dice.chance(0.2):
        call(site.case, body)
    else:
        body()
