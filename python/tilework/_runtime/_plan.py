"""What a call does, as data: allocations, launches, and calls of Python such as copies."""

import numbers
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from ._arrays import Array, Buffer, common_device, find_dense_strides
from ._code import Code
from ._library import EMULATOR
from ._symbols import Symbol, Trace, minimum


class LaunchOptions(NamedTuple):
    #: 0 for no limit.
    max_ctas: int
    partitions: int
    pdl: bool


def check_count(name: str, count: Any) -> int:
    if not isinstance(count, numbers.Integral):
        raise TypeError(f"{name} must be an integer, not {type(count)}")
    number: int = count if isinstance(count, Symbol) else int(count)
    if number < 1:
        raise ValueError(f"{name} is {count}, but must be positive")
    return minimum(number, 2**31 - 1)


def check_max_ctas(max_ctas: int | None) -> int:
    """Returns the limit as the library takes it: 0 for none."""
    return 0 if max_ctas is None else int(check_count("max_ctas", max_ctas))


class Compilable(Protocol):
    def compile(self) -> Code: ...


class Allocation(NamedTuple):
    array: Array


class Launch(NamedTuple):
    kernel: Compilable
    #: Arrays, and the bits of scalars.
    arguments: Sequence[Array | int]
    options: LaunchOptions


class Callback(NamedTuple):
    function: Callable[..., None]
    #: The function gets NumPy arrays or tensors for the arrays, also within tuples and dicts.
    arguments: tuple[Any, ...]
    #: Whether it only looks for bad contents.
    is_check: bool = False


class WriteNote(NamedTuple):
    buffer: Buffer


def _assign(destination: Any, source: Any) -> None:
    destination[...] = source


class Plan:
    """Making one touches no array's contents. Without a trace, it compiles nothing."""

    def __init__(self, arguments: dict[str, Any], trace: Trace | None, policy: Any) -> None:
        """`policy` says how a library kernel's variant is chosen; see `_choice.choose`."""
        self.device = common_device(arguments)
        self.trace, self.policy = trace, policy
        self.steps: list[Allocation | Launch | Callback | WriteNote] = []
        #: Whole buffers.
        self.results: Sequence[Array] = ()
        #: What the cost model was asked.
        self.requests: list[str] = []
        self._buffers = sum(isinstance(value, Array) for value in arguments.values())

    @property
    def is_on_host(self) -> bool:
        return self.device == EMULATOR

    @property
    def launches(self) -> list[Launch]:
        return [step for step in self.steps if isinstance(step, Launch)]

    def ask(self, question: Callable[..., int], operands: Sequence[int]) -> int:
        """The plan then fits other operands too, where they get the same answer."""
        return self.trace.expect(question, operands) if self.trace else question(*operands)

    def allocate(self, like: Array, shape: Sequence[int], dtype: str) -> Array:
        """Returns a dense array of the same library as `like`."""
        buffer = Buffer(self._buffers, self.device, like.buffer.is_torch)
        array = Array(buffer, dtype, tuple(shape), find_dense_strides(shape))
        self._buffers += 1
        self.steps.append(Allocation(array))
        return array

    def launch(
        self, kernel: Compilable, arguments: Sequence[Array | int], options: LaunchOptions
    ) -> None:
        self.steps.append(Launch(kernel, arguments, options))

    def call(self, function: Callable[..., None], *arguments: Any) -> None:
        self.steps.append(Callback(function, arguments))

    def check(self, function: Callable[..., None], *arguments: Any) -> None:
        self.steps.append(Callback(function, arguments, is_check=True))

    def note_write(self, argument: Array) -> None:
        if argument.buffer.is_torch:
            self.steps.append(WriteNote(argument.buffer))

    def copy(self, source: Array, destination: Array) -> None:
        self.call(_assign, destination, source)

    def clone(self, array: Array, dtype: str | None = None) -> Array:
        """Returns a dense copy."""
        copy = self.allocate(array, array.shape, dtype or array.dtype)
        self.copy(array, copy)
        return copy

    def convert(self, array: Array, dtype: str) -> Array:
        """Returns the array, or a copy of the given type."""
        return array if array.dtype == dtype else self.clone(array, dtype)

    def merge(self, array: Array, count: int) -> Array:
        """Makes the first `count` dimensions one, in a copy if their strides do not allow it."""
        merged = array.merged(count) or self.clone(array).merged(count)
        assert merged
        return merged
