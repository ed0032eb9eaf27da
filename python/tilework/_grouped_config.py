"""Chooses the parameters of kernels/grouped_matmul.mlir. The host knows only the mean group."""

import functools

from ._matmul_config import Config, Numerics, Tile, read_scheduler

# Few rows stream the weights, which a swap does with the least padding.
_SWAPPED = (Tile(32, 128, swap=True), Tile(64, 128, swap=True))
_UNSWAPPED = (Tile(128, 256), Tile(128, 192), Tile(128, 128), Tile(64, 128), Tile(64, 64))
_LARGEST_SWAPPED_MEAN = 48
_LARGEST_SPLIT_AREA = 128 * 128
_RUN_TIME_PARTS = 2


@functools.lru_cache(maxsize=4096)
def choose(
    rows: int, groups: int, n: int, ctas: int, scheduler: str | None, numerics: Numerics
) -> tuple[Config, int]:
    """Returns the parameters and the count of partitions. Keys that `scheduler` gives are kept."""
    given = read_scheduler(scheduler, numerics.mode)
    groups = max(1, min(groups, rows))
    mean = rows / groups
    split, is_serial = given.get("split", "none"), given.get("reduction") == "serial"

    if given.get("swap", str(mean <= _LARGEST_SWAPPED_MEAN).lower()) == "true":
        # Sizes are skewed, and each further tile of a group reads its weights again.
        tile = _SWAPPED[3 * mean > _SWAPPED[0].rows]
        return tile.configure(numerics, given), _RUN_TIME_PARTS

    tiles = [
        tile
        for tile in _UNSWAPPED
        if numerics.allows(tile, is_serial)
        and (split == "none" or tile.area <= _LARGEST_SPLIT_AREA)
    ]
    tile = next(
        (tile for tile in tiles if max(groups, rows / tile.rows) * -(-n // tile.columns) >= ctas),
        tiles[-1],
    )
    # A group's last tiles end early. A queue keeps the CTAs together, and their operands in L2.
    needs_stride = is_serial or split.startswith("stream_k")
    keys = {"dispatch": "persistent" if needs_stride else "queue"} | given
    return tile.configure(numerics, keys), _RUN_TIME_PARTS
