"""The attention function that transformers calls."""

from typing import Any

import torch
from torch import Tensor

from .. import attention, plan_attention
from .._torch._tensors import is_differentiated
from ._masks import Mask

#: Models hand all their keywords down. These ask nothing of attention, or what it does anyway.
_IRRELEVANT = frozenset(
    (
        "cache_position",
        "deterministic",
        "encoder_hidden_states",
        "labels",
        "logits_to_keep",
        "max_length_k",
        "max_length_q",
        "num_items_in_batch",
        "output_hidden_states",
        "output_router_logits",
        "position_ids",
        "return_dict",
        "seq_idx",
        "shift_labels",
        "token_type_ids",
        "use_cache",
    )
)


def _sees_key(batch: Any, head: Any, q_index: Any, k_index: Any, keys: Any, first: Any) -> Any:
    return keys[batch, first[batch] + k_index]


def _sees_pair(batch: Any, head: Any, q_index: Any, k_index: Any, pairs: Any) -> Any:
    # With one head, the blocks are classified once.
    return pairs[batch, 0, q_index, k_index]


def _add_bias(
    score: Any, batch: Any, head: Any, q_index: Any, k_index: Any, bias: Any, first: Any
) -> Any:
    return score + bias[batch, head, q_index, first[batch] + k_index]


def attend(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Mask | Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    *,
    is_causal: bool | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    s_aux: Tensor | None = None,
    position_bias: Tensor | None = None,
    cu_seq_lens_q: Tensor | None = None,
    cu_seq_lens_k: Tensor | None = None,
    **others: Any,
) -> tuple[Tensor, None]:
    """Takes [B, H, S, D], and returns [B, S, H, D] and no weights.

    A mask overrides `is_causal` and `sliding_window`, as it does in the stock functions.
    """
    for name, given in {**others, "dropout": dropout != 0}.items():
        if name not in _IRRELEVANT and given is not None and given is not False:
            raise ValueError(
                f"{type(module).__name__} asks for {name}, which "
                'attn_implementation="tilework" does not support; use "eager"'
            )
    q, k, v = query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2)
    shape, bias = (*query.shape[:3], key.shape[2]), position_bias
    if attention_mask is None:
        is_causal = getattr(module, "is_causal", False) if is_causal is None else is_causal
        side = -1 if sliding_window is None else sliding_window - 1
        mask = Mask(window_size=(side, 0 if is_causal else side))
    elif isinstance(attention_mask, Mask):
        mask = attention_mask
    else:
        mask, bias = _adopt(attention_mask, bias, shape)
    if mask.lengths is not None and mask.lengths != shape[2:]:
        raise ValueError(f"the mask is for {mask.lengths} queries and keys, not for {shape[2:]}")

    def place(tensor: Tensor | None) -> Tensor | None:
        return None if tensor is None else tensor.to(q.device)

    keywords: dict[str, Any] = {
        "scale": scaling,
        "window_size": mask.window_size,
        "softcap": softcap or 0.0,
        "sinks": s_aux,
    }
    if (cu_seq_lens_q is None) != (cu_seq_lens_k is None):
        raise ValueError("cu_seq_lens_q and cu_seq_lens_k must be given together")
    if cu_seq_lens_q is None or cu_seq_lens_k is None:
        cu_seq_lens_q = cu_seq_lens_k = mask.offsets
    elif (seen := _find_seen(mask)) is not None:
        pairs = seen & _join(cu_seq_lens_q, cu_seq_lens_k, shape).to(seen.device)
        mask, cu_seq_lens_q = Mask(pairs=pairs), None
    elif mask.offsets is not None:
        # A bound that both have leaves an empty sequence.
        cu_seq_lens_q, cu_seq_lens_k = (
            torch.cat([each.to(mask.offsets), mask.offsets]).sort().values
            for each in (cu_seq_lens_q, cu_seq_lens_k)
        )
    if cu_seq_lens_q is not None:
        if (
            bias is not None
            or mask.first is not None
            or mask.end is not None
            or mask.keys is not None
        ):
            raise ValueError(
                "packed sequences cannot be combined with a mask of padding, a static cache, "
                "an additive mask or a position_bias"
            )
        keywords |= {"cu_seqlens_q": place(cu_seq_lens_q), "cu_seqlens_k": place(cu_seq_lens_k)}
        result = attention(q.flatten(0, 1), k.flatten(0, 1), v.flatten(0, 1), **keywords)
        return result.unflatten(0, q.shape[:2]), None

    is_trained = any(map(is_differentiated, (q, k, v, s_aux, bias)))
    if is_trained and (mask.keys is not None or mask.pairs is not None or bias is not None):
        return _attend_without_mods(q, k, v, mask, bias, keywords), None

    first, operands = place(mask.first), {}
    keywords |= {"leftpad_k": first, "seqused_k": place(mask.end)}
    if mask.keys is not None:
        keywords["mask_mod"], operands = _sees_key, {"keys": place(mask.keys), "first": first}
    elif mask.pairs is not None:
        keywords["mask_mod"], operands = _sees_pair, {"pairs": place(mask.pairs)}
    if bias is not None:
        first = q.new_zeros(shape[0], dtype=torch.int32) if first is None else first
        keywords["score_mod"] = _add_bias
        operands |= {"bias": bias.expand(shape), "first": first}
    if operands:
        keywords["operands"] = operands
    if "mask_mod" in keywords:
        if q.device not in mask.plans:
            mask.plans[q.device] = plan_attention(q, k, v, **keywords)
        keywords["plan"] = mask.plans[q.device]
    return attention(q, k, v, **keywords), None


def _attend_without_mods(
    q: Tensor, k: Tensor, v: Tensor, mask: Mask, bias: Tensor | None, keywords: dict[str, Any]
) -> Tensor:
    """Those have no gradient, so this moves all padding to the left, where a bound hides it."""
    is_by_position = mask.window_size != (-1, -1)
    is_cached = mask.end is not None or q.shape[1] != k.shape[1]
    if mask.keys is None or bias is not None or (is_by_position and is_cached):
        raise ValueError(
            'attn_implementation="tilework" has a gradient only for causal, two-way and sliding '
            "masks with padding or packing, and none with a position_bias or a padded cache. Under "
            'torch.compile it needs an attention_mask and no sliding window; else use "sdpa"'
        )
    if mask.pads_right and mask.window_size[1] == 0:
        # Only the padding itself sees the padding.
        return attention(q, k, v, **keywords)
    keys = mask.keys.to(q.device)
    runs = (keys[:, 1:] & ~keys[:, :-1]).sum(1) + keys[:, 0]
    if (mask.window_size[0] >= 0 or mask.window_size[1] > 0) and (runs > 1).any():
        raise ValueError(
            'attn_implementation="tilework" has no gradient for a sliding window over padding '
            'between tokens; pad at the ends, or use "sdpa"'
        )
    order, first = keys.argsort(dim=1, stable=True), (~keys).sum(1, dtype=torch.int32)

    def permute(tensor: Tensor, order: Tensor) -> Tensor:
        return tensor.gather(1, order[..., None, None].expand_as(tensor))

    q = permute(q, order) if is_by_position else q
    result = attention(q, permute(k, order), permute(v, order), leftpad_k=first, **keywords)
    return permute(result, order.argsort(dim=1)) if is_by_position else result


def _adopt(given: Any, bias: Tensor | None, shape: tuple[int, ...]) -> tuple[Mask, Tensor | None]:
    """Splits a mask that the caller or the model has built into a `Mask` and a bias."""
    if not isinstance(given, Tensor):
        raise TypeError(f"attention_mask is a {type(given).__name__}, but must be a tensor")
    if given.ndim != 4 or any(given.shape[i] not in (1, shape[i]) for i in range(4)):
        raise ValueError(f"attention_mask is {tuple(given.shape)}, but must broadcast to {shape}")
    if given.dtype == torch.bool:
        if given.shape[1] == 1:
            return Mask(pairs=given.expand(shape[0], 1, *shape[2:])), bias
        given = torch.where(given, 0.0, -torch.inf)
    elif not given.is_floating_point():
        raise TypeError(f"attention_mask is {given.dtype}, but must hold booleans or floats")
    return Mask(), given if bias is None else given + bias


def _find_seen(mask: Mask) -> Tensor | None:
    """Returns the booleans that a mask has beside its window, unless it needs its bounds too."""
    if mask.keys is not None and (mask.end is None or mask.window_size == (-1, -1)):
        return mask.keys[:, None, None]
    return mask.pairs


def _join(q_offsets: Tensor, k_offsets: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Returns the pairs of a query and a key that lie in one packed sequence."""

    def number(offsets: Tensor, length: int) -> Tensor:
        tokens = torch.arange(shape[0] * length, device=offsets.device)
        return (tokens[:, None] >= offsets).sum(1).view(shape[0], 1, length)

    return number(q_offsets, shape[2])[..., None] == number(k_offsets, shape[3])[:, :, None]
