"""Chooses the parameters of kernels/matmul.mlir from a problem's shape.

Each of a fixed set of variants gets an estimate of its time, in microseconds on an H200.
"""

import functools
import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from . import _scheduler

#: A step along K spans this many bytes, whatever the type.
STEP_BYTES = 128
_SHARED_BYTES = 232448
_STAGING_BYTES_PER_GROUP = 16384
_BARRIER_BYTES = 16
_TICKET_BYTES = 48
_MAX_STAGES = 12
_MAX_PARTS = 16
_TREE_CHILDREN = 4
# Beyond this, a partial wave costs too little to be worth a workspace.
_MAX_STREAM_WAVES = 6

_BYTES_PER_US = 4.0e6
_STORE_US_PER_ELEMENT = 1.5 / (128 * 256)
_READ_US_PER_ELEMENT = 1.7 / (128 * 256)
_ARRIVAL_US = 2.2
_STREAM_US = 11.0


class Config(NamedTuple):
    BM: int
    BN: int
    BK: int
    stages: int
    scheduler: str


class Numerics(NamedTuple):
    """How a product is summed."""

    mode: str
    itemsize: int
    #: Whether the tensor cores' sums are added to a second accumulator at intervals.
    promotes: bool
    has_blocks: bool

    @property
    def step(self) -> int:
        return STEP_BYTES // self.itemsize

    def allows(self, tile: "Tile", is_serial: bool = False) -> bool:
        """Returns whether the accumulators fit in registers, and each within a block of N."""
        columns = 64 if tile.swap else tile.columns
        per_thread = tile.area // tile.groups // 128 * (1 + self.promotes + is_serial)
        return per_thread <= (192 if tile.groups < 3 else 96) and not (
            self.has_blocks and columns > 128
        )


class Tile(NamedTuple):
    rows: int
    columns: int
    cluster: tuple[int, int] = (1, 1)
    #: The time of one step along K.
    step_us: float = 0
    swap: bool = False
    splits_well: bool = True

    @property
    def area(self) -> int:
        return self.rows * self.columns

    @property
    def groups(self) -> int:
        return (self.columns if self.swap else self.rows) // 64

    def configure(self, numerics: Numerics, keys: dict[str, str]) -> Config:
        """Returns the tile with as many stages as fit. `keys` override its scheduler's."""
        room = _SHARED_BYTES - _STAGING_BYTES_PER_GROUP * self.groups - _TICKET_BYTES
        stages = room // (STEP_BYTES * (self.rows + self.columns) + _BARRIER_BYTES)
        own = {"cluster": str(list(self.cluster)), "swap": str(self.swap).lower()}
        scheduler = _scheduler.spell({"order": "swizzle<16>"} | own | keys)
        return Config(self.rows, self.columns, numerics.step, min(stages, _MAX_STAGES), scheduler)


_TILES = (
    Tile(128, 256, (1, 1), 0.64),
    Tile(128, 256, (2, 1), 0.645),
    Tile(192, 192, (2, 1), 0.725),
    Tile(128, 192, (2, 1), 0.5),
    Tile(128, 128, (1, 1), 0.335),
    Tile(128, 128, (2, 2), 0.33, splits_well=False),
    Tile(128, 64, (1, 1), 0.2),
    Tile(128, 64, (2, 2), 0.175),
    Tile(64, 128, (1, 1), 0.195),
    Tile(64, 64, (2, 1), 0.135, splits_well=False),
    Tile(64, 64, (1, 4), 0.13),
    Tile(16, 64, (1, 1), 0.09, swap=True),
    Tile(16, 128, (1, 1), 0.13, swap=True),
    Tile(32, 64, (1, 1), 0.1, swap=True),
    Tile(32, 128, (1, 1), 0.14, swap=True),
)
_LARGEST_SPLIT_AREA = 128 * 128


class _Problem(NamedTuple):
    m: int
    n: int
    k: int
    ctas: int
    numerics: Numerics

    @property
    def steps(self) -> int:
        return _ceil_div(self.k, self.numerics.step)

    def count_tiles(self, tile: Tile) -> int:
        along_m, along_n = tile.cluster
        rows = _ceil_div(self.m, tile.rows * along_m)
        return max(1, rows * _ceil_div(self.n, tile.columns * along_n)) * along_m * along_n

    def count_resident(self, tile: Tile) -> int:
        size = math.prod(tile.cluster)
        # Clusters of more than two leave some SMs of each GPC unused.
        usable = self.ctas if size <= 2 else self.ctas - self.ctas // 11
        return max(1, usable // size) * size


class _Plan(NamedTuple):
    tile: Tile
    split: str = "none"
    reduction: str = "last_arriver"
    parts: int = 1


def _ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def _estimate(problem: _Problem, plan: _Plan) -> float:
    tile, parts = plan.tile, plan.parts
    items = problem.count_tiles(tile) * (1 if plan.reduction == "serial" else parts)
    load = items / problem.count_resident(tile)
    waves = math.ceil(load)
    extra = waves * tile.area * _STORE_US_PER_ELEMENT
    # The estimates of small tiles hold for the short runs of a single wave.
    step_us = tile.step_us * (1.2 if waves > 1 and tile.area < _LARGEST_SPLIT_AREA else 1)
    if plan.split.startswith("stream_k"):
        steps, extra = 1.02 * load * problem.steps, extra + _STREAM_US
    elif plan.reduction == "serial":
        steps = waves * (problem.steps + parts)
    else:
        steps = waves * _ceil_div(problem.steps, parts)
        while parts > 1:
            joined = min(parts, _TREE_CHILDREN) if plan.reduction == "tree" else parts
            extra += waves * (_ARRIVAL_US + joined * tile.area * _READ_US_PER_ELEMENT)
            parts = _ceil_div(parts, joined)
    m, n, k, _, numerics = problem
    memory = (numerics.itemsize * (m + n) * k + 2 * m * n) / _BYTES_PER_US
    # Arithmetic and memory overlap, but not fully where they take about as long.
    return math.pow((steps * step_us) ** 6 + memory**6, 1 / 6) + extra


def _count_invariant_parts(problem: _Problem) -> int:
    """Returns enough parts for a few rows to keep a large GPU busy. M and the GPU play no part."""
    wanted = min(8, 64 // max(1, _ceil_div(problem.n, 64)), problem.steps // 24)
    return 1 << max(0, wanted.bit_length() - 1)


def _list_tiles(problem: _Problem, given: dict[str, str]) -> list[Tile]:
    swap = given["swap"] == "true" if "swap" in given else problem.m <= 32
    tiles = [tile for tile in _TILES if tile.swap == swap and problem.numerics.allows(tile)]
    # TMA is slow to fill rows outside the matrix with zeros.
    step = min(tile.rows for tile in tiles)
    height = max(1, _ceil_div(problem.m, step)) * step
    if cluster := re.fullmatch(r"\[\s*([1-8])\s*,\s*([1-8])\s*\]", given.get("cluster", "")):
        shape = (int(cluster[1]), int(cluster[2]))
        return [tile._replace(cluster=shape) for tile in tiles if tile.rows <= height]
    return [
        tile
        for tile in tiles
        if tile.rows * tile.cluster[0] <= height and math.prod(tile.cluster) <= problem.ctas
    ]


def _list_plans(problem: _Problem, tile: Tile, given: dict[str, str]) -> Iterator[_Plan]:
    is_invariant = problem.numerics.mode == "batch_invariant"
    fits_serial = problem.numerics.allows(tile, is_serial=True) and tile.area <= _LARGEST_SPLIT_AREA
    tiles, resident = problem.count_tiles(tile), problem.count_resident(tile)
    is_persistent = given.get("dispatch", "persistent") == "persistent"
    split, reduction = given.get("split", ""), given.get("reduction", "")
    is_small = tile.area <= _LARGEST_SPLIT_AREA
    # Over several waves the largest tile does better in a cluster.
    if tiles > resident and tile == _TILES[0] and problem.m > tile.rows and problem.ctas > 1:
        return
    if (reduction == "serial" and not fits_serial) or (
        tile.rows > 128 and split not in ("", "none")
    ):
        return

    if split not in ("", "split_k<?>"):
        count = re.fullmatch(r"split_k<\s*([1-9]\d*)\s*>", split)
        yield _Plan(tile, split, reduction or "last_arriver", int(count[1]) if count else 1)
    elif is_invariant and (parts := _count_invariant_parts(problem)) > 1:
        can_be_serial = is_persistent and not reduction
        if can_be_serial and fits_serial:
            yield _Plan(tile, "split_k<?>", "serial", parts)
        if tile.rows <= 128 and (tiles * parts <= resident or not can_be_serial):
            yield _Plan(tile, "split_k<?>", reduction or "last_arriver", parts)
    else:
        yield _Plan(tile, split or "none", reduction or "last_arriver")
        if is_invariant or reduction == "serial":
            return
        # Neither split has more than three parts for each CTA, which bounds the workspace.
        most = min(resident // tiles, _MAX_PARTS) if is_small and tile.splits_well else 1
        for parts in range(2, most + 1):
            chosen = reduction or ("tree" if parts > _TREE_CHILDREN else "last_arriver")
            yield _Plan(tile, "split_k<?>", chosen, parts)
        is_streamable = tile == _TILES[1] and resident < tiles < _MAX_STREAM_WAVES * resident
        if is_streamable and is_persistent and not split:
            yield _Plan(tile, "stream_k<1>", reduction or "last_arriver")


def read_scheduler(scheduler: str | None, mode: str) -> dict[str, str]:
    """Returns the scheduler's keys, after checking that they keep the mode's promise."""
    given = _scheduler.parse(scheduler)
    if mode != "fast" and given.get("reduction", "").endswith("atomic"):
        raise ValueError(f"reduction = atomic adds in any order, which breaks the mode {mode!r}")
    if mode == "batch_invariant" and "stream_k" in given.get("split", ""):
        raise ValueError(f"stream_k cuts K where M decides, which breaks the mode {mode!r}")
    return given


@functools.lru_cache(maxsize=4096)
def choose(
    m: int, n: int, k: int, ctas: int, scheduler: str | None, numerics: Numerics
) -> tuple[Config, int]:
    """Returns the parameters and the count of partitions. Keys that `scheduler` gives are kept."""
    problem, given = _Problem(m, n, k, ctas, numerics), read_scheduler(scheduler, numerics.mode)
    plans = [
        plan for tile in _list_tiles(problem, given) for plan in _list_plans(problem, tile, given)
    ]
    tile, split, reduction, parts = min(plans, key=lambda plan: _estimate(problem, plan))
    return tile.configure(numerics, {"reduction": reduction, "split": split} | given), parts
