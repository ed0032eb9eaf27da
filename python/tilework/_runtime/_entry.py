"""The ways into an operation: by a plan that it has, by planning, or by PyTorch's dispatcher."""

import functools
import sys
from collections.abc import Callable, Hashable
from typing import Any

from .. import _native
from ._operation import Arguments, Operation, interception

#: What autocast converts. Scales and sinks keep their precision.
AUTOCAST = frozenset((*"abqkvx", "w_up", "w_down"))


@functools.cache
def _list_probes(torch: Any) -> tuple[tuple[Callable[[], object], object], ...]:
    """Returns functions, with what each gives while no mode, tracer or transform is on."""
    core = torch._C
    return (
        (core._len_torch_dispatch_stack, 0),
        (core._is_torch_function_mode_enabled, False),
        (core._are_functorch_transforms_active, False),
        (core._is_tracing, False),
        (functools.partial(getattr, torch.autograd.forward_ad, "_current_level"), -1),
    )


def is_intercepted(torch: Any) -> bool:
    """Returns whether a mode, a tracer or a transform needs to see this thread's ops."""
    found = [probe for probe, idle in _list_probes(torch) if probe() != idle]
    if found == [torch._C._is_torch_function_mode_enabled]:
        return not _only_sets_device(torch)
    return bool(found)


def _only_sets_device(torch: Any) -> bool:
    """`torch.set_default_device` is a mode too, but concerns only PyTorch's factories."""
    mode = torch._C._get_function_stack_at(0)
    return torch._C._len_torch_function_stack() == 1 and type(mode).__name__ == "DeviceContext"


def find_autocast_dtype(torch: Any, kind: str) -> Any:
    """Returns None unless autocast is on for that kind of device."""
    is_on = kind in ("cpu", "cuda") and torch.is_autocast_enabled(kind)
    return torch.get_autocast_dtype(kind) if is_on else None


def find_conversion(torch: Any, tensor: Any) -> Any:
    """Returns the type to which autocast would convert an operand of `torch.matmul`, or None."""
    if tensor.dtype not in (torch.bfloat16, torch.float16, torch.float32):
        return None
    dtype = find_autocast_dtype(torch, tensor.device.type)
    return None if dtype == tensor.dtype else dtype


def _get_context(torch: Any, names: Hashable) -> Hashable:
    """Holds what `needs_dispatcher` reads beside the tensors, so no plan bypasses that."""
    if not torch:
        return None, names
    if not torch._C._is_any_autocast_enabled():
        return torch.is_grad_enabled(), names
    dtypes = find_autocast_dtype(torch, "cpu"), find_autocast_dtype(torch, "cuda")
    return torch.is_grad_enabled(), names, dtypes


@functools.cache
def _set_usual_state(torch: Any) -> None:
    """Lets `_native.run_as_usual` stand in for `try_plans`, where nothing of the above is on."""
    probes = (
        *_list_probes(torch),
        (functools.partial(getattr, interception, "function"), None),
        (torch._C._is_any_autocast_enabled, False),
    )
    _native.set_usual_state(probes, torch.is_grad_enabled)


def try_plans(operation: Operation, torch: Any, names: Hashable, values: tuple[Any, ...]) -> Any:
    """Returns NotImplemented unless the operation has a plan that may run now.

    It has none for tensors that are not plain, or whose gradient is needed.
    """
    if interception.function or (torch and is_intercepted(torch)):
        return NotImplemented
    return _native.run(operation.plans, _get_context(torch, names), values)


def _run(operation: Operation, torch: Any, names: Hashable, arguments: Arguments) -> Any:
    if torch:
        _set_usual_state(torch)
    return operation.run(_get_context(torch, names), arguments)


@functools.cache
def _hide_run(torch: Any) -> Any:
    """After a graph break, Dynamo would trace each function of the planner on its own."""
    return torch._dynamo.disable(_run)


def run(operation: Operation, torch: Any, names: Hashable, arguments: Arguments) -> Any:
    """Takes adopted arguments whose tensors are plain."""
    is_watched = torch and hasattr(sys.modules.get("torch._dynamo"), "disable")
    return (_hide_run(torch) if is_watched else _run)(operation, torch, names, arguments)


def is_converted(torch: Any, arguments: Arguments) -> bool:
    """Returns whether autocast changes an argument of a library function."""
    return (
        bool(torch and torch._C._is_any_autocast_enabled())
        and arguments.get("out") is None
        and any(
            isinstance(arguments[name], torch.Tensor) and find_conversion(torch, arguments[name])
            for name in AUTOCAST & arguments.keys()
        )
    )


def needs_dispatcher(torch: Any, arguments: Arguments) -> bool:
    tensors = [each for each in arguments.values() if torch and isinstance(each, torch.Tensor)]
    return bool(tensors) and (
        is_intercepted(torch)
        or any(
            type(each) not in (torch.Tensor, torch.nn.Parameter)
            or (each.requires_grad and torch.is_grad_enabled())
            or each.is_meta
            or each.is_neg()
            or each._is_zerotensor()
            or torch._is_functional_tensor(each)
            for each in tensors
        )
    )
