"""Times four layers of Qwen3-30B-A3B's size in transformers, compiled and captured.

PyTorch's side has `sdpa` and `grouped_mm`. It runs as transformers ships it, and also without any
mask: these batches need none, and `sdpa` then takes its fastest kernels.
"""

import argparse
import statistics
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import tilework.transformers
import torch
import transformers
from cases import compare, randn
from model_step import capture, time_steps
from torch import Tensor
from transformers.integrations.sdpa_attention import sdpa_attention_forward

SIZES = {
    "num_hidden_layers": 4,
    "hidden_size": 2048,
    "num_attention_heads": 32,
    "num_key_value_heads": 4,
    "head_dim": 128,
    "num_experts": 128,
    "num_experts_per_tok": 8,
    "moe_intermediate_size": 768,
    "norm_topk_prob": True,
    "vocab_size": 8,
}
#: The implementations of attention and of the experts.
SIDES = {
    "stock": ("sdpa", "grouped_mm"),
    "unmasked": ("unmasked", "grouped_mm"),
    "tilework": ("tilework", "tilework"),
}
_ROUNDS = 9

# A name without a mask function gets no mask.
transformers.AttentionInterface.register("unmasked", sdpa_attention_forward)


class Step(NamedTuple):
    sequences: int
    queries: int
    #: With the new ones.
    keys: int


STEPS = {"prefill": Step(1, 2048, 2048), "decode": Step(32, 1, 1024)}


def build(attention: str, experts: str) -> Any:
    torch.manual_seed(0)
    with torch.device("cuda"):
        model = transformers.AutoModel.from_config(
            transformers.Qwen3MoeConfig(**SIZES),
            dtype=torch.bfloat16,
            attn_implementation=attention,
            experts_implementation=experts,
        )
    if attention == "tilework":
        tilework.transformers.swap_linear_layers(model)
    return model.eval().requires_grad_(False)


def bind(model: Any, step: Step) -> Callable[[], Tensor]:
    """Returns a step that fills the last places of a static cache."""
    torch.manual_seed(1)
    x = randn(step.sequences, step.queries, model.config.hidden_size).to(model.dtype)
    cache = transformers.StaticCache(model.config, max_cache_len=step.keys)
    shape = step.sequences, model.config.num_key_value_heads, step.keys, model.config.head_dim
    for layer in cache.layers:
        layer.update(randn(*shape).to(x.dtype), randn(*shape).to(x.dtype))

    def run() -> Tensor:
        for layer in cache.layers:
            layer.cumulative_length.fill_(step.keys - step.queries)
        return model(None, None, None, cache, x).last_hidden_state

    return run


def prepare(side: str, step: Step) -> Callable[[], Tensor]:
    run = bind(build(*SIDES[side]), step)
    replay = capture(torch.compile(run, fullgraph=True, dynamic=False))
    # The graph does not keep the weights and the cache alive.
    return lambda keep=run: replay()  # type: ignore[misc]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=list(STEPS))
    flags = parser.parse_args()
    print(torch.cuda.get_device_name(), end="\n\n")
    print("| Step | Stock, µs | Unmasked, µs | Tilework, µs | Speed |\n|---|---|---|---|---|")
    for name in flags.steps:
        torch.compiler.reset()
        exact = bind(build("eager", "eager").float(), STEPS[name])().double()
        calls = [prepare(side, STEPS[name]) for side in SIDES]
        *theirs, ours = errors = [compare([(call(), exact)]) for call in calls]
        if not ours <= 1.5 * max(theirs) < 0.2:
            sys.exit(f"wrong results, with the relative errors {errors}")
        rounds = [list(map(time_steps, calls)) for _ in range(_ROUNDS)]
        *theirs, ours = map(statistics.median, zip(*rounds, strict=True))
        times = " | ".join(f"{each:.0f}" for each in (*theirs, ours))
        print(f"| {name} | {times} | {min(theirs) / ours:.3f} |", flush=True)


if __name__ == "__main__":
    main()
