"""The ways into a library function: traced by PyTorch, as a repeated call, or in full."""

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, ParamSpec

from . import _arrays, _dlpack
from ._kernel import Launch, record_launches
from ._library import EMULATOR

_P = ParamSpec("_P")
_MAX_RECORDINGS = 4096
_PLAIN_TYPES = frozenset((bool, int, float, str, type(None)))


class _Recording(NamedTuple):
    """A call that did nothing but one launch on its own arrays."""

    launch: Launch
    #: For each word that is an address, its place, and the number of its array.
    addresses: list[tuple[int, int]]
    #: The bytes that each array spans, and the number of the result.
    spans: list[int]
    result: int
    #: The shape, type and device of a result that the call allocates.
    allocation: tuple[Any, Any, Any] | None

    @staticmethod
    def create(launches: list[Launch], tensors: list[Any], result: Any) -> "_Recording | None":
        if len(launches) != 1 or isinstance(result, tuple):
            return None
        is_new = all(result is not tensor for tensor in tensors)
        tensors = [*tensors, result] if is_new else tensors
        launch, arrays = launches[0], [_arrays.view(tensor, "") for tensor in tensors]
        numbers = {array.address: number for number, array in enumerate(arrays)}
        used = {place: launch.words[place] for place in launch.address_places}
        if (
            len(numbers) < len(arrays)
            # Any other address is that of a copy.
            or not set(used.values()) <= {0, *numbers}
            # On the CPU each call checks its indices.
            or (launch.device == EMULATOR and not all(each.is_floating_point() for each in tensors))
        ):
            return None
        return _Recording(
            launch,
            [(place, numbers[address]) for place, address in used.items() if address],
            [array.span for array in arrays],
            numbers[result.data_ptr()],
            (result.shape, result.dtype, result.device) if is_new else None,
        )

    def replay(self, torch: Any, tensors: list[Any], addresses: list[int]) -> Any:
        """Returns the result, or None if it overlaps an input this time."""
        launch, places, spans, number, allocation = self
        if allocation:
            result = torch.empty(allocation[0], dtype=allocation[1], device=allocation[2])
            addresses.append(result.data_ptr())
        else:
            result, begin = tensors[number], addresses[number]
            end = begin + spans[number]
            for other, address in enumerate(addresses):
                if address < end and begin < address + spans[other] and other != number:
                    return None
        words = launch.words.copy()
        for place, array in places:
            words[place] = addresses[array]
        launch.run(words)
        return result


def _describe(
    torch: Any, key: list[Any], values: Sequence[Any], tensors: list[Any], addresses: list[int]
) -> bool:
    """Adds to `key` all that a call's checks and choices depend on, if it can."""
    for value in values:
        kind = type(value)
        if kind is torch.Tensor or kind is torch.nn.Parameter:
            if value.layout is not torch.strided or value.is_nested or value.is_neg():
                return False
            if value.requires_grad and torch.is_grad_enabled():
                return False
            address = value.data_ptr()
            tensors.append(value)
            addresses.append(address)
            key += value.shape, value.stride(), value.dtype, value.device, address & 15
        elif kind in _PLAIN_TYPES or kind is torch.dtype:
            key += kind, value
        else:
            return False
    return True


def _is_traced(torch: Any, first: Any) -> bool:
    return isinstance(first, torch.Tensor) and bool(
        torch.compiler.is_compiling()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._get_tracing_state()
        or (type(first) is not torch.Tensor and type(first) is not torch.nn.Parameter)
    )


def library_function(function: Callable[_P, Any]) -> Callable[_P, Any]:
    name, names = function.__name__, tuple(inspect.signature(function).parameters)
    recordings: dict[tuple[Any, ...], _Recording] = {}

    def call_in_full(args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        call: Callable[..., Any] = function
        result = call(
            *(_dlpack.adopt(value, "an operand") for value in args),
            **{key: _dlpack.adopt(value, key) for key, value in kwargs.items()},
        )
        if (out := kwargs.get("out")) is None:
            return result
        return (out, *result[1:]) if isinstance(result, tuple) else out

    @functools.wraps(function)
    def dispatch(*args: _P.args, **kwargs: _P.kwargs) -> Any:
        torch = sys.modules.get("torch")
        if torch is None:
            return call_in_full(args, kwargs)
        if _is_traced(torch, args[0] if args else kwargs.get(names[0])):
            from . import torch_ops

            return torch_ops._call(name, args, kwargs)

        parts: list[Any] = [*kwargs]
        tensors: list[Any] = []
        addresses: list[int] = []
        if not _describe(torch, parts, (*args, *kwargs.values()), tensors, addresses):
            return call_in_full(args, kwargs)
        key = tuple(parts)
        recording = recordings.get(key)
        if recording and (result := recording.replay(torch, tensors, addresses)) is not None:
            return result

        with record_launches() as launches:
            result = call_in_full(args, kwargs)
        if recording := _Recording.create(launches, tensors, result):
            if len(recordings) >= _MAX_RECORDINGS:
                recordings.clear()
            recordings[key] = recording
        return result

    return dispatch
