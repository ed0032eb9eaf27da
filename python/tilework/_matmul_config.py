"""Chooses the parameters of kernels/matmul.mlir from a problem's shape."""

import functools
from typing import NamedTuple

from . import _scheduler

_BK = 64
_SHARED_BYTES = 232448
_STAGING_BYTES_PER_ROW = 256
_MAX_STAGES = 8

# Few, so that few variants are ever compiled.
_TILES = ((128, 256), (128, 192), (128, 128), (128, 64), (64, 256), (64, 128), (64, 64))


class Config(NamedTuple):
    BM: int
    BN: int
    BK: int
    stages: int
    scheduler: str


def _ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def _step_cost(bm: int, bn: int) -> float:
    """Estimates one K step: the tensor cores' time, unless the tile's operands take longer."""
    return max(bm * bn, 72 * (bm + bn))


@functools.lru_cache(maxsize=4096)
def choose(m: int, n: int, k: int, ctas: int, scheduler: str | None) -> Config:
    """Picks the tile whose waves end first. Keys that `scheduler` gives are kept."""

    def cost(tile: tuple[int, int]) -> float:
        waves = _ceil_div(_ceil_div(m, tile[0]) * _ceil_div(n, tile[1]), ctas)
        return waves * _step_cost(*tile)

    bm, bn = min(_TILES, key=cost)
    stage_bytes = 2 * _BK * (bm + bn) + 16
    stages = min(_MAX_STAGES, (_SHARED_BYTES - _STAGING_BYTES_PER_ROW * bm) // stage_bytes)
    entries = {"order": "swizzle<16>"} | _scheduler.parse(scheduler)
    return Config(bm, bn, _BK, stages, _scheduler.spell(entries))
