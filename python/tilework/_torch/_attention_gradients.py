"""The gradients of `attention`."""

from typing import Any, NoReturn

import torch
from torch import Tensor

from .._ops._attention import attention as forward_pass
from .._ops._attention import packed_attention
from .._ops._attention_backward import attention_backward
from . import _function_ops
from ._gradients import INHERITED
from ._library_ops import find_defaults
from ._tensors import refuse_gradients, refuse_tangents

_DEFAULTS = find_defaults(forward_pass)
_INPUTS = ("q", "k", "v", "sinks")
_SAVED = (*_INPUTS, "cu_seqlens_q", "cu_seqlens_k", "seqused_k", "leftpad_k")
_CONSTANTS = ("causal", "scale", "window_size", "attention_chunk", "softcap", "max_seqlen_q")


def check(given: dict[str, Any]) -> None:
    """Refuses the gradients that do not exist."""
    if given.get("page_table") is not None:
        refuse_gradients(given.items(), "for attention with page_table")


def attention(**given: Any) -> tuple[Tensor, Tensor]:
    check(given)
    arguments = _DEFAULTS | given
    result, lse = _Attention.apply(arguments, *(arguments[name] for name in _INPUTS))
    return result, lse if arguments["return_lse"] else lse.new_empty(0)


class _Attention(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, given: dict[str, Any], *inputs: Tensor | None) -> tuple[Tensor, Tensor]:
        arguments = given | dict(zip(_INPUTS, inputs, strict=True)) | {"return_lse": True}
        if arguments["cu_seqlens_q"] is not None:
            result, lse = _function_ops.call(packed_attention, arguments)
        else:
            with torch._C._AutoDispatchBelowAutograd():
                result, lse = torch.ops.tilework.attention.default(*arguments.values())
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(result, lse, *(arguments[name] for name in _SAVED))
        ctx.constants = {name: arguments[name] for name in (*_CONSTANTS, *INHERITED)}
        return result, lse

    @staticmethod
    def backward(ctx: Any, d_out: Tensor | None, d_lse: Tensor | None) -> tuple[Tensor | None, ...]:
        given = dict(zip(("out", "lse", *_SAVED), ctx.saved_tensors, strict=True))
        given["d_out"] = torch.zeros_like(given["out"]) if d_out is None else d_out
        has_sinks = ctx.needs_input_grad[-1]
        arguments = given | ctx.constants | {"d_lse": d_lse, "return_d_sinks": has_sinks}
        gradients = _function_ops.call(attention_backward, arguments)
        return None, *gradients, *[None] * (not has_sinks)

    @staticmethod
    def jvp(ctx: Any, *_: Any) -> NoReturn:
        refuse_tangents("attention")
