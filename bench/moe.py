"""A whole mixture-of-experts layer, against the same in PyTorch under `torch.compile`."""

import functools
from collections.abc import Callable
from typing import Any

import tilework
import timing
import torch
from cases import Case, Workload, compare, randn
from torch import Tensor
from torch.nn.functional import silu

#: So many tokens are checked, since all of them would take too long.
_CHECKED_TOKENS = 16
_SIZES = "tokens", "hidden", "width", "experts", "top"


def _run_in_pytorch(x: Tensor, up: Tensor, down: Tensor, ids: Tensor, weights: Tensor) -> Tensor:
    top = ids.shape[1]
    experts, order = ids.flatten().sort(stable=True)
    ends = torch.searchsorted(experts, torch.arange(len(up), device="cuda"), right=True).int()
    gate, value = torch._grouped_mm(x[order // top], up, ends).chunk(2, dim=1)
    rows = torch._grouped_mm(silu(gate) * value, down, ends)
    places = torch.empty_like(order).scatter_(0, order, torch.arange(len(order), device="cuda"))
    return (rows[places.view_as(ids)] * weights[..., None]).sum(dim=1).to(x.dtype)


def _draw(tokens: int, hidden: int, width: int, experts: int, top: int) -> tuple[Tensor, ...]:
    """The weights are contiguous along K, as checkpoints store them."""
    x = randn(tokens, hidden)
    up = (randn(experts, 2 * width, hidden) * hidden**-0.5).mT
    down = (randn(experts, hidden, width) * width**-0.5).mT
    scores, ids = torch.randn(tokens, experts, device="cuda").topk(top)
    return x, up, down, ids, scores.softmax(dim=1)


def _run_token(x: Tensor, up: Tensor, down: Tensor, ids: Tensor, weights: Tensor) -> Tensor:
    gate, value = (x.double() @ up[ids].double()).chunk(2, dim=1)
    rows = (silu(gate) * value)[:, None] @ down[ids].double()
    return weights.double() @ rows[:, 0]


def build(workload: Workload) -> Case:
    tokens, hidden, width, experts, top = (workload[name] for name in _SIZES)
    x, up, down, ids, weights = _draw(tokens, hidden, width, experts, top)
    out = torch.empty_like(x)

    def run(_: int, **options: Any) -> None:
        options.pop("scheduler", None)
        tilework.moe(x, up, down, ids, weights, out=out, **options)

    @functools.cache
    def compile_peer() -> timing.Call:
        compiled = torch.compile(_run_in_pytorch, dynamic=False)
        return lambda _: compiled(x, up, down, ids, weights)

    def measure_error() -> float:
        checked = range(0, tokens, max(1, tokens // _CHECKED_TOKENS))
        error = compare((out[i], _run_token(x[i], up, down, ids[i], weights[i])) for i in checked)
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


def train(workload: Workload) -> Case:
    """The forward pass, and the gradients of the tokens, the experts and the router's weights."""
    tokens, hidden, width, experts, top = (workload[name] for name in _SIZES)
    x, up, down, ids, weights = _draw(tokens, hidden, width, experts, top)
    d_out = randn(tokens, hidden)
    gradients: list[Tensor] = []

    def step(function: Callable[..., Tensor], **options: Any) -> None:
        # Autograd would run an older leaf's part on the stream that has first used it.
        *matrices, factors = leaves = [
            each.detach().requires_grad_() for each in (x, up, down, weights)
        ]
        result = function(*matrices, ids, factors, **options)
        gradients[:] = torch.autograd.grad(result, leaves, d_out)

    def run(_: int, **options: Any) -> None:
        options.pop("scheduler", None)
        step(tilework.moe, **options)

    @functools.cache
    def compile_peer() -> timing.Call:
        compiled = torch.compile(_run_in_pytorch, dynamic=False)
        return lambda _: step(compiled)

    def measure_error() -> float:
        """Checks the last expert and the first token."""
        chosen = (ids == experts - 1).any(dim=1).nonzero()[:, 0]
        own = [each[-1].double().requires_grad_() for each in (up, down)]
        gate, value = (x[chosen].double() @ own[0]).chunk(2, dim=1)
        rows = (silu(gate) * value) @ own[1] * weights[ids == experts - 1][:, None]
        exact = torch.autograd.grad(rows, own, d_out[chosen].double())
        errors = [
            compare([(found[-1], each)]) for found, each in zip(gradients[1:3], exact, strict=True)
        ]
        first = [each[0].double().requires_grad_() for each in (x, weights)]
        result = _run_token(first[0], up, down, ids[0], first[1])
        exact = torch.autograd.grad(result, first, d_out[0].double())
        errors += [
            compare([(found[0], each)]) for found, each in zip(gradients[::3], exact, strict=True)
        ]
        return torch.nan if any(each.isnan().any() for each in gradients) else max(errors)

    return Case(
        f"{tokens} x {hidden} x {width}, {top} of {experts} experts",
        18 * tokens * top * hidden * width,
        2 * hidden * (4 * tokens + 9 * width * experts),
        1,
        run,
        lambda _: ("peer", compile_peer()),
        # The gradients are new arrays.
        torch.empty(0),
        measure_error,
        ("deterministic",),
        6e-3,
    )
