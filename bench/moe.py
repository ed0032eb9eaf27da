"""A whole mixture-of-experts layer, against the same in PyTorch under `torch.compile`."""

import functools
from typing import Any

import tilework
import timing
import torch
from cases import Case, Workload, compare, randn
from torch import Tensor
from torch.nn.functional import silu

#: So many tokens are checked, since all of them would take too long.
_CHECKED_TOKENS = 16


def _run_in_pytorch(x: Tensor, up: Tensor, down: Tensor, ids: Tensor, weights: Tensor) -> Tensor:
    top = ids.shape[1]
    experts, order = ids.flatten().sort(stable=True)
    ends = torch.searchsorted(experts, torch.arange(len(up), device="cuda"), right=True).int()
    gate, value = torch._grouped_mm(x[order // top], up, ends).chunk(2, dim=1)
    rows = torch._grouped_mm(silu(gate) * value, down, ends)
    places = torch.empty_like(order).scatter_(0, order, torch.arange(len(order), device="cuda"))
    return (rows[places.view_as(ids)] * weights[..., None]).sum(dim=1).to(x.dtype)


def build(workload: Workload) -> Case:
    """The weights are contiguous along K, as checkpoints store them."""
    names = "tokens", "hidden", "width", "experts", "top"
    tokens, hidden, width, experts, top = (workload[name] for name in names)
    x = randn(tokens, hidden)
    up = (randn(experts, 2 * width, hidden) * hidden**-0.5).mT
    down = (randn(experts, hidden, width) * width**-0.5).mT
    scores, ids = torch.randn(tokens, experts, device="cuda").topk(top)
    weights, out = scores.softmax(dim=1), torch.empty_like(x)

    def run(_: int, **options: Any) -> None:
        options.pop("scheduler", None)
        tilework.moe(x, up, down, ids, weights, out=out, **options)

    @functools.cache
    def compile_peer() -> timing.Call:
        compiled = torch.compile(_run_in_pytorch, dynamic=False)
        return lambda _: compiled(x, up, down, ids, weights)

    def find_reference(token: int) -> Tensor:
        gate, value = (x[token].double() @ up[ids[token]].double()).chunk(2, dim=1)
        rows = (silu(gate) * value)[:, None] @ down[ids[token]].double()
        return weights[token].double() @ rows[:, 0]

    def measure_error() -> float:
        checked = range(0, tokens, max(1, tokens // _CHECKED_TOKENS))
        error = compare((out[each], find_reference(each)) for each in checked)
        return torch.nan if out.isnan().any() else error

    return Case(
        f"{tokens} x {hidden} x {width}, {top} of {experts} experts",
        6 * tokens * top * hidden * width,
        2 * hidden * (2 * tokens + 3 * width * len(ids.unique())),
        1,
        run,
        lambda _: ("peer", compile_peer()),
        out,
        measure_error,
        ("deterministic",),
        # The activations and each expert's result are rounded too.
        4e-3,
    )
