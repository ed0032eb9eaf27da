"""Chooses the parameters of the attention kernels."""

import functools
import math
import re
from typing import NamedTuple

from . import _scheduler

#: The most queries that one plan of the decode kernel holds.
PLAN_QUERIES = 1024
_WARPGROUP_ROWS = 64
# The decode kernel reads a sequence's keys once for each of its queries.
_MAX_MEAN_DECODE_QUERIES = 4
_MIN_KEYS_PER_PART = 1024
_MAX_PARTS = 16
_INVARIANT_PARTS = 4
# Uneven sequences need a few parts for each CTA to even out.
_DECODE_WAVES = 3


class Shape(NamedTuple):
    sequences: int
    #: Of all sequences together.
    queries: int
    #: Bounds for one sequence.
    max_queries: int
    max_keys: int
    heads: int
    key_heads: int
    depth: int
    is_packed: bool

    @property
    def sharers(self) -> int:
        return self.heads // self.key_heads

    @property
    def padded_depth(self) -> int:
        return max(64, 1 << (self.depth - 1).bit_length())

    @property
    def suits_decode(self) -> bool:
        is_short = self.queries <= _MAX_MEAN_DECODE_QUERIES * self.sequences
        return is_short and self.sharers <= _WARPGROUP_ROWS


class Config(NamedTuple):
    BM: int
    BN: int
    depth: int
    stages: int
    q_in_registers: bool
    piece: int
    streaming: bool
    scheduler: str


def _configure(shape: Shape, rows: int, page: int, streaming: bool, scheduler: str) -> Config:
    depth = shape.padded_depth
    # One width for each depth, so that a row has the same bits in any tile.
    columns = 128 if depth <= 128 else 64
    stages = 4 if depth == 64 else 3 if depth == 128 and rows == _WARPGROUP_ROWS else 2
    piece = math.gcd(page, columns) if page else 0
    return Config(rows, columns, depth, stages, depth <= 128, piece, streaming, scheduler)


def choose_decode(shape: Shape, page: int, ctas: int, mode: str) -> tuple[Config, int]:
    """Returns the parameters, and how many parts the queries of one plan may share."""
    waves = 1 if shape.queries == 1 else _DECODE_WAVES
    budget = 0 if mode == "batch_invariant" else waves * ctas // shape.key_heads
    return _configure(shape, _WARPGROUP_ROWS, page, shape.queries <= shape.sequences, ""), budget


@functools.lru_cache(maxsize=4096)
def choose(
    shape: Shape, page: int, is_uneven: bool, ctas: int, scheduler: str | None, mode: str
) -> tuple[Config, int]:
    """Returns the parameters and the count of parts. Keys that `scheduler` gives are kept."""
    given = _scheduler.parse(scheduler)
    if "reduction" in given:
        raise ValueError(
            "attention merges its parts by their log-sum-exp, so it takes no reduction"
        )
    split, is_invariant = given.get("split"), mode == "batch_invariant"
    # Under a causal mask, a tile's height decides where a split cuts.
    is_low = shape.max_queries <= _WARPGROUP_ROWS and not (is_invariant and split)
    rows = _WARPGROUP_ROWS if is_low else 2 * _WARPGROUP_ROWS

    tiles = shape.heads * min(
        shape.sequences * -(-shape.max_queries // rows), shape.queries // rows + shape.sequences
    )
    parts = max(1, min(ctas // max(1, tiles), shape.max_keys // _MIN_KEYS_PER_PART, _MAX_PARTS))
    if split == "split_k<?>":
        parts = _INVARIANT_PARTS if is_invariant else parts
    elif count := re.fullmatch(r"split_k<(\d+)>", split or ""):
        parts = int(count[1])
    elif split or is_invariant or given.keys() & {"cluster", "pair"}:
        parts = 1

    chosen = {"order": "longest_first", "dispatch": "queue"} if is_uneven else {"order": "forward"}
    if parts > 1:
        chosen["split"] = "split_k<?>"
    reads_once = is_low and shape.sharers == 1
    return _configure(shape, rows, page, reads_once, _scheduler.spell(chosen | given)), parts
