"""Chooses the parameters of kernels/grouped_matmul.mlir. The host knows only the mean group."""

import functools

from ._matmul_config import Config, Numerics, Tile, read_scheduler

_RUN_TIME_PARTS = 2


@functools.lru_cache(maxsize=4096)
def choose(
    rows: int, groups: int, n: int, k: int, ctas: int, scheduler: str | None, numerics: Numerics
) -> tuple[Config, int]:
    """Returns the parameters and the count of partitions. Keys that `scheduler` gives are kept."""
    given = read_scheduler(scheduler, numerics.mode)
    return Tile(128, 128, (1, 1), 0).configure(numerics, given), _RUN_TIME_PARTS
