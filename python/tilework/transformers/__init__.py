"""Runs the models of Hugging Face's transformers on Tilework's kernels.

Importing this registers `attn_implementation="tilework"` and `experts_implementation="tilework"`.
"""

import torch
import transformers
from transformers.integrations.moe import ExpertsInterface

from ..nn import Linear
from ._attention import attend
from ._experts import run_experts
from ._masks import make_mask

__all__ = ["swap_linear_layers"]

transformers.AttentionInterface.register("tilework", attend)
transformers.AttentionMaskInterface.register("tilework", make_mask)
ExpertsInterface.register("tilework", run_experts)


def swap_linear_layers(model: torch.nn.Module, *, mode: str = "deterministic") -> list[str]:
    """Replaces the model's linear layers by `tilework.nn.Linear`, and returns their names.

    The new layers share the parameters. Subclasses, and layers in other types than bf16 and f16,
    stay. A layer with hooks is an error, and then nothing is replaced.
    """
    layers = {}
    for name, layer in model.named_modules(remove_duplicate=False):
        if type(layer) not in (torch.nn.Linear, Linear):
            continue
        if layer.weight.dtype not in (torch.bfloat16, torch.float16):
            continue
        if not name:
            raise TypeError("the model is itself a linear layer; use Linear.from_module")
        # Accelerate hooks a layer in this way.
        if "forward" in vars(layer):
            raise ValueError(f"{name}: the layer's forward was replaced, which would be lost")
        try:
            layers[name] = Linear.from_module(layer, mode=mode)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    for name, layer in layers.items():
        parent, _, child = name.rpartition(".")
        setattr(model.get_submodule(parent), child, layer)
    return list(layers)
