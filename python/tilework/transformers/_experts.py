"""The experts function that transformers calls."""

import functools
from typing import Any, NoReturn

import torch
from torch import Tensor
from transformers import activations
from transformers.integrations.moe import _default_apply_gate
from transformers.models.gpt_oss.modeling_gpt_oss import GptOssExperts

from .. import moe
from ..language._activations import gpt_oss

_GATES = {
    torch.nn.SiLU: "swiglu",
    activations.SiLUActivation: "swiglu",
    activations.GELUActivation: "geglu",
    activations.GELUTanh: "geglu_tanh",
    activations.NewGELUActivation: "geglu_tanh",
}


def run_experts(
    module: torch.nn.Module, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor
) -> Tensor:
    if not module.has_gate:
        _refuse(module, "no gate")
    if getattr(module, "has_post_expert_norm", False):
        _refuse(module, "a norm after each expert")
    activation, interleaved = _find_gate(module)
    up, down = module.gate_up_proj, module.down_proj
    return moe(
        hidden_states,
        up if module.is_transposed else up.mT,
        down if module.is_transposed else down.mT,
        top_k_index,
        top_k_weights,
        activation=activation,
        up_bias=module.gate_up_proj_bias if module.has_bias else None,
        down_bias=module.down_proj_bias if module.has_bias else None,
        interleaved=interleaved,
    )


def _find_gate(module: torch.nn.Module) -> tuple[Any, bool]:
    """Returns the activation, and whether the gate's columns are the even ones."""
    method = module._apply_gate.__func__
    if method is _default_apply_gate:
        if module.act_fn is torch.nn.functional.silu:
            return "swiglu", False
        if type(module.act_fn) not in _GATES:
            _refuse(module, f"the activation {module.act_fn}")
        return _GATES[type(module.act_fn)], False
    if method is not GptOssExperts._apply_gate:
        _refuse(module, "a gate of its own")
    if (module.alpha, module.limit) == gpt_oss.__defaults__:
        return "gpt_oss", True
    return functools.partial(gpt_oss, alpha=module.alpha, limit=module.limit), True


def _refuse(module: torch.nn.Module, what: str) -> NoReturn:
    raise ValueError(
        f'{type(module).__name__} has {what}, which experts_implementation="tilework" does not '
        'support; use "grouped_mm"'
    )
