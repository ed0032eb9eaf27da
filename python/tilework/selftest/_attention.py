"""The self-test's problems for attention."""

import functools
import itertools
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

import tilework
import tilework.language as tw

from ._check import Inputs, Problem

#: The weights are rounded to bf16 too, and in the backward pass their gradients.
_TOLERANCE, _GRADIENT_TOLERANCE = 2e-2, 5e-2
_SLOPE, _WINDOW = 0.02, 100


def _list_distances(q: Tensor, k: Tensor) -> Tensor:
    """Returns how far each key lies before each query. The last ones are level."""
    keys = torch.arange(k.shape[1], device=k.device)
    return keys[-q.shape[1] :, None] - keys


def _hide_later(distances: Tensor) -> Tensor:
    return torch.where(distances < 0, -torch.inf, 0)


def _attend_exactly(
    q: Tensor, k: Tensor, v: Tensor, find_bias: Callable[[Tensor], Tensor] = _hide_later
) -> Tensor:
    """Takes [B, S, H, D]. One head of one sequence at a time fits in any GPU's memory."""
    bias, ratio = find_bias(_list_distances(q, k)), q.shape[2] // k.shape[2]
    heads = []
    for batch, head in itertools.product(range(len(k)), range(k.shape[2])):
        queries = q[batch, :, head * ratio : (head + 1) * ratio].double().transpose(0, 1)
        scores = queries @ k[batch, :, head].double().T * q.shape[-1] ** -0.5 + bias
        heads.append(scores.softmax(-1) @ v[batch, :, head].double())
    return torch.cat(heads).unflatten(0, (len(k), -1)).transpose(1, 2)


def _call_sdpa(q: Tensor, k: Tensor, v: Tensor, **options: object) -> Tensor:
    views = (each.transpose(1, 2) for each in (q, k, v))
    # PyTorch 2.4 does not know the keyword.
    options |= {"enable_gqa": True} if q.shape[2] != k.shape[2] else {}
    return functional.scaled_dot_product_attention(*views, **options).transpose(1, 2)


def _draw(
    new: Inputs, batch: int, queries: int, keys: int, heads: int, key_heads: int, depth: int
) -> tuple[str, Tensor, Tensor, Tensor]:
    shape = f"{batch} of {queries} x {keys}, {heads}/{key_heads} heads of {depth}"
    k, v = (new.normal(batch, keys, key_heads, depth) for _ in range(2))
    return shape, new.normal(batch, queries, heads, depth), k, v


def prefill(new: Inputs, scheduler: str | None = None) -> Problem:
    shape, q, k, v = _draw(new, *new.choose((2, 2048, 2048, 32, 8, 128), (1, 300, 300, 1, 1, 64)))
    out = new.poison(*q.shape)
    return Problem(
        shape,
        lambda: tilework.attention(q, k, v, causal=True, out=out, scheduler=scheduler),
        lambda: _attend_exactly(q, k, v),
        {"sdpa": lambda: _call_sdpa(q, k, v, is_causal=True)},
        _TOLERANCE,
    )


def packed(new: Inputs) -> Problem:
    lengths = new.choose((2000, 1, 333, 1500, 64, 1025), (70, 1, 140))
    _, q, k, v = _draw(new, 1, sum(lengths), sum(lengths), *new.choose((16, 16, 64), (1, 1, 64)))
    bounds, out = new.indices([0, *itertools.accumulate(lengths)]), new.poison(*q.shape[1:])
    sequences = list(zip(*(each.split(lengths, 1) for each in (q, k, v)), strict=True))
    options = {"cu_seqlens_q": bounds, "cu_seqlens_k": bounds, "max_seqlen_q": max(lengths)}
    return Problem(
        f"{len(lengths)} of up to {max(lengths)}, {q.shape[2]} heads of {q.shape[3]}",
        lambda: tilework.attention(q[0], k[0], v[0], causal=True, out=out, **options),
        lambda: torch.cat([_attend_exactly(*each)[0] for each in sequences]),
        {"a loop": lambda: [_call_sdpa(*each, is_causal=True) for each in sequences]},
        _TOLERANCE,
    )


def decode(new: Inputs) -> Problem:
    page = 16
    shape, q, k, v = _draw(new, *new.choose((8, 1, 8192, 32, 8, 128), (2, 1, 320, 4, 2, 64)))
    order = torch.randperm(k.shape[0] * k.shape[1] // page, device=k.device)
    caches = [each.view(-1, page, *each.shape[2:])[order] for each in (k, v)]
    table, out = new.indices(order.argsort().view(len(k), -1)), new.poison(*q.shape)
    used = new.indices([k.shape[1]] * len(k))
    return Problem(
        f"{shape}, pages of {page}",
        lambda: tilework.attention(q, *caches, page_table=table, seqused_k=used, out=out),
        lambda: _attend_exactly(q, k, v),
        {"sdpa without pages": lambda: _call_sdpa(q, k, v)},
        _TOLERANCE,
    )


def _tilt(score: tw.Value, batch: tw.Value, head: tw.Value, q: tw.Value, k: tw.Value) -> tw.Value:
    return score - _SLOPE * (q - k)


def _is_near(batch: tw.Value, head: tw.Value, q: tw.Value, k: tw.Value) -> tw.Value:
    return (k <= q) & (q - k < _WINDOW)


def with_functions(new: Inputs) -> Problem:
    shape, q, k, v = _draw(new, *new.choose((2, 2048, 2048, 16, 16, 128), (1, 200, 200, 1, 1, 64)))

    def find_bias(distances: Tensor) -> Tensor:
        return _hide_later(distances) + _hide_later(_WINDOW - 1 - distances) - _SLOPE * distances

    mask, out = find_bias(_list_distances(q, k)).to(q.dtype), new.poison(*q.shape)
    return Problem(
        shape,
        lambda: tilework.attention(q, k, v, score_mod=_tilt, mask_mod=_is_near, out=out),
        lambda: _attend_exactly(q, k, v, find_bias),
        {"sdpa with a mask": lambda: _call_sdpa(q, k, v, attn_mask=mask)},
        _TOLERANCE,
    )


def backward(new: Inputs) -> Problem:
    shape, *inputs = _draw(new, *new.choose((2, 2048, 2048, 16, 16, 128), (1, 150, 150, 1, 1, 64)))
    d_out = new.normal(*inputs[0].shape)

    def differentiate(attend: Callable[..., Tensor], dtype: torch.dtype) -> tuple[Tensor, ...]:
        leaves = [each.detach().to(dtype).requires_grad_() for each in inputs]
        return tuple(torch.autograd.grad(attend(*leaves), leaves, d_out.to(dtype)))

    def run() -> tuple[Tensor, ...]:
        saved = tilework.attention(*inputs, causal=True, return_lse=True)
        return tuple(tilework.attention_backward(d_out, *inputs, *saved, causal=True))

    return Problem(
        f"{shape}, with the forward pass",
        run,
        lambda: differentiate(_attend_exactly, torch.float64),
        {"sdpa": lambda: differentiate(functools.partial(_call_sdpa, is_causal=True), d_out.dtype)},
        _GRADIENT_TOLERANCE,
    )
