"""Runs plans; see python/native."""

from collections.abc import Callable, Hashable
from typing import Any

#: By the exact type of an array, a function that returns the array's kind, address, shape and
#: strides. A tensor of PyTorch has DLPack's table of C functions instead, or None.
array_readers: dict[type, object]

def run(plans: dict[Any, Any], context: Hashable, values: tuple[Any, ...], /) -> Any:
    """Runs the plan that fits the context and the values, or returns NotImplemented."""

def set_usual_state(
    probes: tuple[tuple[Callable[[], object], object], ...], get_mode: Callable[[], bool], /
) -> None:
    """The state is usual while each probe returns the very object beside it."""

def run_as_usual(
    plans: dict[Any, Any], names: Hashable | dict[str, Any], values: tuple[Any, ...], /
) -> Any:
    """In the usual state, is `run` in the context `(get_mode(), names)`. Else NotImplemented.

    A dictionary gives the names, and further values.
    """

def add_and_run(
    plans: dict[Any, Any],
    context: Hashable,
    values: tuple[Any, ...],
    instructions: tuple[Any, ...],
    plan: tuple[Any, ...],
    /,
) -> Any:
    """Adds the plan that has been traced for such a call, and runs it."""

def ask_model(
    rank: int,
    get_text: int,
    pieces: tuple[bytes, ...],
    known: dict[bytes, int],
    otherwise: Callable[[int, bytes], int],
    /,
    *integers: int,
) -> int:
    """Returns `known[answer]` if there is one, and else `otherwise(status, answer)`.

    Takes the addresses of two functions of the library, and the request around the integers.
    """
