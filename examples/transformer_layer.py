"""A transformer layer with attention and a mixture of experts, in PyTorch and with Tilework.

Checks both against float32 under graph replay, and prints their times. Needs a Hopper GPU.
"""

import argparse
import statistics
import sys
from collections.abc import Callable
from typing import NamedTuple

import tilework
import torch
from torch import Tensor
from torch.nn import functional

# The sizes of a layer of Qwen3-30B-A3B.
WIDTH, HEADS, KEY_HEADS, DEPTH = 2048, 32, 4, 128
EXPERTS, CHOSEN, EXPERT_WIDTH = 128, 8, 768


class Weights(NamedTuple):
    qkv: Tensor
    merge: Tensor
    router: Tensor
    up: Tensor
    down: Tensor


class Kernels(NamedTuple):
    matmul: Callable[[Tensor, Tensor], Tensor]
    attention: Callable[[Tensor, Tensor, Tensor], Tensor]
    #: Takes rows, weights, the ends of the groups and perhaps a scale for each row.
    experts: Callable[[Tensor, Tensor, Tensor, Tensor | None], Tensor]


def attend_in_pytorch(*qkv: Tensor) -> Tensor:
    by_head = (each.transpose(1, 2) for each in qkv)
    return functional.scaled_dot_product_attention(
        *by_head, is_causal=True, enable_gqa=True
    ).transpose(1, 2)


def scale_rows(rows: Tensor, scales: Tensor | None) -> Tensor:
    return rows if scales is None else rows * scales[:, None].to(rows.dtype)


def loop_over_experts(rows: Tensor, weights: Tensor, ends: Tensor) -> Tensor:
    groups = rows.tensor_split(ends[:-1].tolist())
    return torch.cat([group @ each for group, each in zip(groups, weights, strict=True)])


TILEWORK = Kernels(
    tilework.matmul,
    lambda q, k, v: tilework.attention(q, k, v, causal=True),
    lambda rows, w, ends, scales: tilework.grouped_matmul(rows, w, ends, row_scales=scales),
)
PYTORCH = Kernels(
    torch.matmul,
    attend_in_pytorch,
    lambda rows, w, ends, scales: scale_rows(torch._grouped_mm(rows, w, ends), scales),
)
REFERENCE = PYTORCH._replace(
    experts=lambda rows, w, ends, scales: scale_rows(loop_over_experts(rows, w, ends), scales)
)


def layer(x: Tensor, w: Weights, kernels: Kernels) -> Tensor:
    """Adds attention and the experts side by side, so that all variants choose the same experts."""
    normed = functional.rms_norm(x.float(), (WIDTH,)).flatten(0, 1)
    tokens = normed.to(w.qkv.dtype)
    qkv = kernels.matmul(tokens, w.qkv).view(*x.shape[:2], -1, DEPTH)
    heads = kernels.attention(*qkv.split([HEADS, KEY_HEADS, KEY_HEADS], dim=2))
    attended = kernels.matmul(heads.reshape(len(tokens), -1), w.merge)

    scores, choices = (normed @ w.router).topk(CHOSEN)
    experts, order = choices.flatten().sort(stable=True)
    ends = torch.searchsorted(experts, torch.arange(EXPERTS, device=x.device), right=True).int()
    gate, value = kernels.experts(tokens[order // CHOSEN], w.up, ends, None).chunk(2, dim=1)
    scales = scores.softmax(dim=1).flatten()[order]
    rows = kernels.experts(functional.silu(gate) * value, w.down, ends, scales)
    mixed = rows[order.argsort()].view(-1, CHOSEN, WIDTH).sum(dim=1)
    return x + (attended + mixed).view_as(x)


def draw(*shape: int) -> Tensor:
    """Returns weights [..., K, N] that are contiguous along K, as a linear layer's are."""
    *experts, k, n = shape
    return (torch.randn(*experts, n, k, device="cuda") * k**-0.5).bfloat16().mT


def capture(run: Callable[[], Tensor]) -> tuple[torch.cuda.CUDAGraph, Tensor]:
    run()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = run()
    return graph, result


def time_replay(graph: torch.cuda.CUDAGraph) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    graph.replay()
    start.record()
    graph.replay()
    end.record()
    end.synchronize()
    return float(1000 * start.elapsed_time(end))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, default=2)
    parser.add_argument("--length", type=int, default=2048)
    flags = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("this example needs a GPU, and PyTorch sees none")

    torch.manual_seed(0)
    weights = Weights(
        draw(WIDTH, (HEADS + 2 * KEY_HEADS) * DEPTH),
        draw(HEADS * DEPTH, WIDTH),
        draw(WIDTH, EXPERTS).float(),
        draw(EXPERTS, WIDTH, 2 * EXPERT_WIDTH),
        draw(EXPERTS, EXPERT_WIDTH, WIDTH),
    )
    x = torch.randn(flags.batch, flags.length, WIDTH, device="cuda").bfloat16()
    graphs = {
        "PyTorch": capture(lambda: layer(x, weights, PYTORCH)),
        "Tilework": capture(lambda: layer(x, weights, TILEWORK)),
    }

    # New tokens choose other experts, which the graphs have to follow.
    x.normal_()
    exact = layer(x, Weights(*(each.float() for each in weights)), REFERENCE)
    errors = {}
    for name, (graph, result) in graphs.items():
        result.fill_(torch.nan)
        graph.replay()
        errors[name] = float((result - exact).norm() / (exact - x).norm())
    if not errors["Tilework"] <= 1.5 * errors["PyTorch"] < 0.05:
        sys.exit(f"wrong results, with the relative errors {errors}")

    rounds = [[time_replay(graph) for graph, _ in graphs.values()] for _ in range(15)]
    times = [statistics.median(each) for each in zip(*rounds, strict=True)]
    for name, time in zip(graphs, times, strict=True):
        print(f"{name}: {time:.0f} µs, relative error {errors[name]:.1e}")
    print(f"Speed-up on {torch.cuda.get_device_name()}: {times[0] / times[1]:.2f}")


if __name__ == "__main__":
    main()
