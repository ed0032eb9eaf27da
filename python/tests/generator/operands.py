"""Where the operands of a GEMM's MMAs come from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple

from . import layouts, tiles
from .case import Case, Dice, require
from .ir import Scalar, Value
from .types import FP8, WGMMA, Memref, QBuffer, Shared, Tile, count_bytes
from .upstream import branch, clamp, compare, convert


@dataclass
class Tiling:
    """A CTA's tile: `grid` accumulators along M and N, and a step of K."""

    acc: Tile
    grid: tuple[int, int]
    step: int
    element: str
    #: Whether a tile may start at any row, as a group's does.
    is_grouped: bool = False
    #: With 2, a pair of CTAs runs each MMA, and each loads half of A's rows.
    ctas: int = 1

    def size(self, letter: str) -> int:
        sizes = [size * count for size, count in zip(self.acc.shape, self.grid, strict=True)]
        return [*sizes, self.step]["mnk".index(letter)]

    @property
    def a(self) -> Tile:
        return Tile((self.acc.shape[0], self.step), self.element)


@dataclass(eq=False)
class Feed:
    """An array whose tiles pass through a ring. A letter of `dims` says what indexes it."""

    array: Value[Memref]
    dims: str
    tile: Shared


class Position(NamedTuple):
    """A replica at one K step. `m` is the first row of its own accumulator."""

    m: Scalar
    k: Scalar
    row_end: Scalar
    #: Which of the accumulators along M it has.
    row_part: Scalar
    shared: Mapping[Feed, Value[Shared]]
    #: For m or n, how many rows of its operand's tile matter, if MMAs are to be told.
    needed: Mapping[str, Scalar] = MappingProxyType({})


@dataclass(eq=False)
class Source:
    """An A operand."""

    fetch: Callable[[Position], Value[Any]]
    feeds: tuple[Feed, ...] = ()
    #: The most registers that fetching it takes; 0 if it stays in shared memory.
    registers: int = 0
    #: "each_step", "prefetched" a step ahead, or "invariant".
    timing: str = "each_step"


def draw_feed(case: Case, tiling: Tiling, dims: str, major: str = "") -> Feed:
    """`dims` ends with k and one other letter of the GEMM, in either order."""
    k_major = "row" if dims[-1] == "k" else "column"
    # FP8 needs that order, and a copy cannot start at any element of a line.
    if tiling.element == FP8 or (tiling.is_grouped and "m" in dims):
        major = k_major
    major = major or case.dice.pick(k_major, k_major, "row", "column")
    (rows, columns), ctas = map(tiling.size, dims[-2:]), tiling.ctas if "m" in dims else 1
    tile = Shared((rows // ctas, columns), tiling.element, major, ctas)
    require(tile.line_bytes % 32 == 0)
    if major != k_major:
        # A subtile of such an operand starts at a panel of its swizzle.
        swizzle = max(size for size in (32, 64, 128) if tile.line_bytes % size == 0)
        require(count_bytes(tiling.element, tiling.acc.shape["n" in dims]) % swizzle == 0)
    return Feed(case.input(dims, tiling.element, major, aligned=True), dims, tile)


def _draw_major(dice: Dice) -> str:
    return dice.pick("row", "row", "column")


def _draw_buffer(dice: Dice, tiling: Tiling) -> QBuffer:
    strips = [strip for strip in (16, 32, 64) if tiling.step % strip == 0]
    return QBuffer(tiling.a.shape, tiling.element, dice.choice(strips))


def _in_shared_memory(case: Case, tiling: Tiling) -> Source:
    feed = draw_feed(case, tiling, "mk")
    return Source(lambda at: at.shared[feed], (feed,))


def _loaded(case: Case, tiling: Tiling) -> Source:
    array = case.input("mk", tiling.element, _draw_major(case.dice))
    return Source(lambda at: tiles.load(array, [at.m, at.k], tiling.a), (), tiling.a.registers)


def _dequantised(case: Case, tiling: Tiling) -> Source:
    array, shift = case.input("mk", "i8", _draw_major(case.dice), bound=100), case.dice.pick(0, 4)

    def fetch(at: Position) -> Value[Tile]:
        nibbles = (tiles.load(array, [at.m, at.k], tiling.a.of("i8")) >> shift) & 15
        return (convert("sitofp", nibbles, tiling.a) - 8) * 0.5

    return Source(fetch, (), 2 * tiling.a.registers)


def _computed(case: Case, tiling: Tiling) -> Source:
    def fetch(at: Position) -> Value[Tile]:
        rows, columns = (tiles.iota(case, dim, tiling.a) for dim in (0, 1))
        seed = tiles.splat(at.k // tiling.step + at.m, rows.type)
        return convert("sitofp", ((rows + columns * 3 + seed) & 7) - 4, tiling.a)

    return Source(fetch, (), 2 * tiling.a.registers)


def _q_from_memory(case: Case, tiling: Tiling) -> Source:
    dice, type_ = case.dice, _draw_buffer(case.dice, tiling)
    array = case.input("mk", tiling.element, _draw_major(dice))
    stops, scales, has_gaps = dice.chance(0.4), dice.chance(0.3), dice.chance(0.25)

    def load(at: Position) -> Value[QBuffer]:
        q = tiles.q_load(array, [at.m, at.k], at.row_end if stops else None, type_)
        return tiles.q_scale(q, -0.5) if scales else q

    def load_with_gaps(at: Position) -> Value[QBuffer]:
        is_gap = compare(at.k // tiling.step % 3, "eq", 1)
        return branch(is_gap, lambda: [tiles.q_zero(case, type_)], lambda: [load(at)])[0]

    return Source(load_with_gaps if has_gaps else load, (), tiling.a.registers)


def _q_from_slot(case: Case, tiling: Tiling) -> Source:
    feed, type_ = draw_feed(case, tiling, "mk", "row"), _draw_buffer(case.dice, tiling)

    def fetch(at: Position) -> Value[QBuffer]:
        return tiles.q_load(at.shared[feed], [at.row_part * type_.shape[0]], None, type_)

    return Source(fetch, (feed,), tiling.a.registers)


def _from_slot(case: Case, tiling: Tiling) -> Source:
    """Of any type and order, and perhaps times a vector of scales."""
    dice, a = case.dice, tiling.a
    element = dice.pick(tiling.element, tiling.element, "i8", "i4", "f32")
    dims = "mh" if element == "i4" else dice.pick("mk", "km")
    major = "row" if dims == "mk" else "column"
    if element == "i4":
        array = case.input(
            ["m", lambda problem: -(-problem.sizes["k"] // 2)], "i8", "row", 127, True
        )
        feeds = [Feed(array, dims, Shared((tiling.size("m"), tiling.step), element))]
    else:
        major = major if tiling.is_grouped else dice.pick("row", "column")
        tile = Shared(tuple(map(tiling.size, dims)), element, major)
        feeds = [Feed(case.input(dims, element, major, aligned=True), dims, tile)]
    require(feeds[0].tile.line_bytes % 32 == 0)
    if dice.chance(0.5):
        letters, scale = dice.pick("m", "0m"), dice.pick("f32", "f16", "bf16")
        order = dice.pick("row", "column") if letters == "0m" else "row"
        scales = case.input([*[lambda _: 3] * (letters == "0m"), "m"], scale, order)
        feeds.append(Feed(scales, letters, Shared((tiling.size("m"),), scale)))

    def fetch(at: Position) -> Value[Tile]:
        x = layouts.shared_load(at.shared[feeds[0]], at.row_part, a.of(element), dims == "km")
        x = convert("sitofp", x, a) if element[0] == "i" else tiles.cast(x, a.element)
        for feed in feeds[1:]:
            type_ = a.rows.of(feed.tile.element)
            factors = layouts.shared_load(at.shared[feed], at.row_part, type_, False)
            x *= tiles.broadcast(tiles.cast(factors, a.element), a)
        return x

    return Source(fetch, tuple(feeds), 2 * a.registers)


def _from_mma(case: Case, tiling: Tiling) -> Source:
    """A times a square matrix that changes with each step."""
    left, sums = draw_feed(case, tiling, "mk"), tiling.a.of("f32")
    array = case.input([lambda _: tiling.step, "k"], tiling.element, aligned=True)
    right = Feed(array, "0k", Shared((tiling.step, tiling.step), tiling.element))

    def fetch(at: Position) -> Value[Tile]:
        zero = tiles.mma_zero(case, sums)
        due = tiles.mma(at.shared[left], at.shared[right], False, zero, at.row_part)
        return tiles.cast(clamp(tiles.wait(due), 8), tiling.element)

    return Source(fetch, (left, right), sums.registers + tiling.a.registers)


_IN_REGISTERS = {
    _loaded: 3,
    _dequantised: 1.5,
    _computed: 1,
    _q_from_memory: 2,
    _q_from_slot: 2,
    _from_slot: 4,
    _from_mma: 1,
}


def draw_a(case: Case, tiling: Tiling) -> Source:
    if tiling.element == FP8 or tiling.acc.layout != WGMMA or case.dice.chance(0.25):
        return _in_shared_memory(case, tiling)
    source = case.dice.weigh(_IN_REGISTERS)(case, tiling)
    if not source.feeds:
        source.timing = case.dice.weigh({"each_step": 5, "prefetched": 2, "invariant": 1})
    # One copy is read by a running MMA while the next is written.
    source.registers += tiling.a.registers * (2 if source.timing == "prefetched" else 1)
    return source
