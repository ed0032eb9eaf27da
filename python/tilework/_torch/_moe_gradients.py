"""The gradients of `moe`."""

from typing import Any, NoReturn

import torch
from torch import Tensor

from .._ops._moe import moe_forward
from .._ops._moe_backward import moe_backward
from . import _function_ops
from ._gradients import INHERITED, is_column_major
from ._tensors import refuse_gradients, refuse_tangents

_TENSORS = ("x", "w_up", "w_down", "expert_ids", "weights", "up_bias", "down_bias")
_SAVED = ("x", "w_up", "w_down", "expert_ids", "down_bias")
#: The further results of the forward pass.
_KEPT = ("sums", "places", "offsets", "tokens", "factors")


def check(given: dict[str, Any]) -> None:
    """Refuses the gradients that do not exist."""
    if given["x"].dtype == torch.float8_e4m3fn:
        refuse_gradients(given.items(), "for FP8 operands")


def moe(**given: Any) -> Tensor:
    check(given)
    others = {name: value for name, value in given.items() if name not in _TENSORS}
    return _Moe.apply(others, *map(given.get, _TENSORS))


class _Moe(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, others: dict[str, Any], *tensors: Tensor | None) -> Tensor:
        given = dict(zip(_TENSORS, tensors, strict=True))
        result, *kept = _function_ops.call(moe_forward, given | others)
        ctx.save_for_backward(*(given[name] for name in _SAVED), *kept)
        names = "activation", "interleaved", *INHERITED
        ctx.options = {name: others[name] for name in names if name in others}
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        given = dict(zip(_SAVED + _KEPT, ctx.saved_tensors, strict=True))
        pairs = zip(_TENSORS, ctx.needs_input_grad[1:], strict=True)
        names = [name for name, is_needed in pairs if is_needed]
        # The gradient of a matrix of weights has its major.
        transposed = {name for name in ("w_up", "w_down") if is_column_major(given[name])}
        needed = tuple(name + ".mT" * (name in transposed) for name in names)
        arguments = {"d_out": gradient, **given, "needed": needed, **ctx.options}
        results = zip(names, _function_ops.call(moe_backward, arguments), strict=True)
        gradients = {name: each.mT if name in transposed else each for name, each in results}
        return None, *map(gradients.get, _TENSORS)

    @staticmethod
    def jvp(ctx: Any, *_: Any) -> NoReturn:
        refuse_tangents("moe")
