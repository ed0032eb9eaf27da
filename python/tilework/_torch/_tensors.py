"""What all of Tilework's ops do with tensors."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

import torch
from torch.autograd import forward_ad

from .._runtime._memory import note_write

LIBRARY = torch.library.Library("tilework", "FRAGMENT")


def make_plain(value: Any) -> Any:
    """Below the dispatcher, a tensor may still have a subclass or ask for a gradient."""
    if not isinstance(value, torch.Tensor):
        return tuple(value) if isinstance(value, list) else value
    with torch._C.DisableTorchFunctionSubclass():
        return torch.Tensor.detach(value) if _is_special(value) else value


def _is_special(tensor: torch.Tensor) -> bool:
    is_subclass = type(tensor) not in (torch.Tensor, torch.nn.Parameter)
    return is_subclass or (tensor.requires_grad and torch.is_grad_enabled())


def check_devices(tensors: dict[str, torch.Tensor]) -> None:
    if len({each.device for each in tensors.values()}) > 1:
        places = ", ".join(f"{name} is on {each.device}" for name, each in tensors.items())
        raise ValueError(f"all arrays must be on one device, but {places}")


def is_transformed() -> bool:
    """Returns whether a transform of `torch.func` is running, outside the compiler."""
    return not torch.compiler.is_compiling() and torch._C._are_functorch_transforms_active()


def is_differentiated(value: Any) -> bool:
    """Returns whether autograd follows a tensor, in either mode."""
    if not isinstance(value, torch.Tensor):
        return False
    if value.requires_grad and torch.is_grad_enabled():
        return True
    if forward_ad._current_level < 0 or torch._C._functorch.is_batchedtensor(value):
        return False
    return forward_ad.unpack_dual(value).tangent is not None


def refuse_gradients(named: Iterable[tuple[str, Any]], where: str, advice: str = "") -> None:
    for name, value in named:
        if is_differentiated(value):
            raise ValueError(
                f"{name} requires a gradient, but Tilework has none {where}; "
                f"{advice}if you need none, use torch.no_grad()"
            )


def refuse_tangents(name: str) -> NoReturn:
    raise ValueError(f"an argument has a tangent, but {name} has only a backward derivative")


class NoDerivative(torch.autograd.Function):  # type: ignore[misc]
    """Lets the forward pass of an op run, and fails in the backward one."""

    @staticmethod
    def forward(ctx: Any, op: Any, function: Callable[..., Any], *values: Any) -> Any:
        ctx.op = op
        with torch._C._AutoDispatchBelowAutograd():
            return function(*values)

    @staticmethod
    def backward(ctx: Any, *_: Any) -> None:
        raise RuntimeError(f"{ctx.op} has no autograd formula")


def register_writes(op: Any, find_written: Callable[[Sequence[Any]], Sequence[Any]]) -> None:
    """A plan tells autograd only of the plain tensors that it gets, and not of their wrappers."""

    def note_writes(*values: Any) -> Any:
        for tensor in find_written(values):
            note_write(tensor)
        with torch._C._AutoDispatchBelowADInplaceOrView():
            return op(*values)

    LIBRARY.impl(op, note_writes, "ADInplaceOrView")
