"""The cases of attention's backward pass, against FlashAttention-3's."""

import functools
from typing import Any

import tilework
import timing
import torch
from cases import Case, Workload, compare, randn, to_offsets


def _differentiate(d_out: torch.Tensor, *inputs: torch.Tensor, causal: bool) -> list[torch.Tensor]:
    """Takes one sequence, and the heads of one KV head. Returns the gradients in float64."""
    q, k, v = (each.double().requires_grad_() for each in inputs)
    for head in range(q.shape[1]):
        scores = q[:, head] @ k[:, 0].T / q.shape[-1] ** 0.5
        if causal:
            is_hidden = torch.ones_like(scores, dtype=torch.bool).triu(len(k) - len(q) + 1)
            scores = scores.masked_fill(is_hidden, -torch.inf)
        (scores.softmax(-1) @ v[:, 0]).backward(d_out[:, head].double())
    return [each.grad for each in (q, k, v)]


def build(workload: Workload) -> Case:
    q_lens, kv_lens, causal = workload["q_lens"], workload["kv_lens"], workload["causal"]
    heads, key_heads, depth = workload["heads"], workload["kv_heads"], workload["depth"]
    is_uniform = len(set(q_lens)) == len(set(kv_lens)) == 1
    offsets = {"cu_seqlens_q": to_offsets(q_lens), "cu_seqlens_k": to_offsets(kv_lens)}
    bounds = {"max_seqlen_q": max(q_lens), "max_seqlen_k": max(kv_lens)}
    lengths: dict[str, Any] = {} if is_uniform else offsets | bounds

    def draw(counts: list[int], own_heads: int) -> torch.Tensor:
        packed = randn(sum(counts), own_heads, depth)
        return packed.unflatten(0, (len(counts), -1)) if is_uniform else packed

    # One set is larger than L2.
    d_out, q, k, v = (draw(*each) for each in [(q_lens, heads)] * 2 + [(kv_lens, key_heads)] * 2)
    out, lse = tilework.attention(q, k, v, causal=causal, return_lse=True, **lengths)
    inputs = d_out, q, k, v, out, lse
    gradients: list[torch.Tensor] = []

    latest: dict[str, Any] = {}

    def run(_: int, **options: Any) -> None:
        latest.update(options)
        gradients.clear()
        gradients.extend(tilework.attention_backward(*inputs, causal=causal, **lengths | options))

    def choose_peer(mode: str) -> tuple[str, timing.Call]:
        import flash_attn_interface as flash

        outputs = {
            f"d{name}": torch.empty_like(each) for name, each in zip("qkv", (q, k, v), strict=True)
        }
        options = {
            "is_causal": causal,
            "deterministic": mode != "fast",
            "softmax_scale": depth**-0.5,
        }
        return f"peer, {mode}", lambda _: flash._flash_attn_backward(
            *inputs, **lengths, **outputs, **options
        )

    def take_last(array: torch.Tensor) -> torch.Tensor:
        """The last sequence's last KV head stands for all, as float64 is slow."""
        is_key = array.shape[-2] == key_heads and array.shape == k.shape
        rows = array.flatten(0, -3)[-(kv_lens if is_key else q_lens)[-1] :]
        return rows[:, -(array.shape[-2] // key_heads) :]

    @functools.cache
    def find_exact() -> list[torch.Tensor]:
        return _differentiate(*map(take_last, inputs[:4]), causal=causal)

    def measure_error() -> float:
        # The results are new arrays, so the poison goes into the allocator's cache.
        gradients.clear()
        torch.cuda.empty_cache()
        q.new_full((8 * (q.numel() + k.numel()),), torch.nan)
        run(0, **latest)
        if not all(each.isfinite().all() for each in gradients):
            return float("nan")
        pairs = zip(map(take_last, gradients), find_exact(), strict=True)
        return max(compare([pair]) for pair in pairs)

    pairs = sum(n * m - causal * n * (n - 1) // 2 for n, m in zip(q_lens, kv_lens, strict=True))
    return Case(
        f"{len(q_lens)} x up to {max(q_lens)}, {heads}/{key_heads} heads of {depth}",
        10 * pairs * heads * depth,
        4 * (q.nbytes + k.nbytes),
        1,
        run,
        choose_peer,
        # Each call has new results.
        q.new_empty(0),
        measure_error,
        ("fast", "deterministic"),
        # P and dS are rounded to bf16 too.
        3.5e-3,
    )
