"""The sizes and the mask of a call of attention."""

import numbers
from typing import Any, NamedTuple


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


class Mask(NamedTuple):
    """How many keys a query sees on each side of its own, or -1, and its chunk, or 0."""

    left: int
    right: int
    chunk: int

    @staticmethod
    def create(causal: Any, window_size: Any, chunk: Any) -> "Mask":
        if not isinstance(window_size, tuple | list) or len(window_size) != 2:
            raise TypeError(f"window_size is {window_size!r}, but must be a pair: left and right")
        left, right = (_check_bound("a side of window_size", side, -1) for side in window_size)
        return Mask(left, 0 if causal else right, _check_bound("attention_chunk", chunk, 0))

    @property
    def hides_first_keys(self) -> bool:
        return self.left >= 0 or self.chunk > 0

    def find_first_key(self, position: int) -> int:
        in_window = position - self.left if self.left >= 0 else 0
        return max(0, in_window, position - position % self.chunk if self.chunk else 0)


def _check_bound(name: str, value: Any, least: int) -> int:
    if not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, not {type(value)}")
    if int(value) < least:
        raise ValueError(f"{name} is {value}, but must be at least {least}")
    return min(int(value), 2**31 - 1)
