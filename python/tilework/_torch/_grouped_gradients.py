"""The gradients of `grouped_matmul`. Groups of rows and groups along K give each other's."""

from typing import Any, NoReturn

import torch
from torch import Tensor

from .._ops import _grouped_matmul
from ._gradients import INHERITED, is_column_major
from ._library_ops import find_defaults
from ._tensors import LIBRARY, refuse_gradients, refuse_tangents

_DEFAULTS = find_defaults(_grouped_matmul.grouped_matmul)
_CONSTANT = ("expert_scales", "column_scales")
_SAVED = ("a", "b", "offsets", "expert_ids", "gather", "scatter", "row_scales", *_CONSTANT)
_SPARE_ROWS = 32


def check(given: dict[str, Any]) -> None:
    """Refuses the gradients that do not exist."""
    if given["a"].dtype == torch.float8_e4m3fn:
        refuse_gradients(given.items(), "for FP8 operands")
    refuse_gradients([(name, given.get(name)) for name in _CONSTANT], "for those scales")


def grouped_matmul(**given: Any) -> Tensor:
    check(given)
    return _GroupedMatmul.apply(*(given.get(name, default) for name, default in _DEFAULTS.items()))


def _multiply(a: Tensor, b: Tensor, offsets: Tensor, **keywords: Any) -> Tensor:
    keywords["numerics"] = keywords.pop("mode")
    return torch.ops.tilework.grouped_matmul(a, b, offsets, **keywords)


def _add_rows(rows: Tensor, targets: Tensor, count: int) -> Tensor:
    """Returns `count` sums of the rows. A target outside of those drops its row."""
    sums = torch.ops.tilework._add_rows(rows.flatten(1), targets.long(), count)
    return sums.unflatten(1, rows.shape[1:])


def _add_rows_in_order(rows: Tensor, targets: Tensor, count: int) -> Tensor:
    # The rows of one target are added one by one, so the dropped ones are spread out.
    spare = count + torch.arange(len(rows), device=rows.device) % _SPARE_ROWS
    targets = targets.where((targets >= 0) & (targets < count), spare)
    sums = rows.new_zeros(count + _SPARE_ROWS, rows.shape[1], dtype=torch.float32)
    # Each of these has a fixed order only on that device.
    if rows.is_cuda:
        sums.index_put_((targets,), rows.float(), accumulate=True)
    else:
        sums.index_add_(0, targets, rows.float())
    return sums[:count].to(rows.dtype)


# Inductor would use atomics if it could see inside.
LIBRARY.define("_add_rows(Tensor rows, Tensor targets, SymInt count) -> Tensor")
LIBRARY.impl("_add_rows", _add_rows_in_order, "CompositeExplicitAutograd")
torch.library.register_fake(
    "tilework::_add_rows", lambda rows, _, count: rows.new_empty(count, rows.shape[1]), lib=LIBRARY
)
torch.library.register_autograd(
    "tilework::_add_rows",
    lambda ctx, gradient: (_take_rows(gradient, *ctx.saved_tensors), None, None),
    setup_context=lambda ctx, inputs, output: ctx.save_for_backward(inputs[1]),
    lib=LIBRARY,
)


def _take_rows(matrix: Tensor, rows: Tensor | None) -> Tensor:
    """A row that does not exist reads as zeros, as in the kernels."""
    if rows is None:
        return matrix
    count = matrix.shape[0]
    padded = torch.nn.functional.pad(matrix, (0, 0, 0, 1))
    return padded[torch.where((rows >= 0) & (rows < count), rows.long(), count)]


def _backward_along_k(
    gradient: Tensor,
    a: Tensor,
    b: Tensor,
    offsets: Tensor,
    is_needed: dict[str, bool],
    **options: Any,
) -> dict[str, Tensor]:
    is_grouped = torch.arange(b.shape[0], device=b.device)[:, None] < offsets[-1:].sum()
    gradient, gradients = gradient.to(a.dtype), {}
    if is_needed["a"]:
        gradients["a"] = _multiply(b, gradient.mT, offsets, **options).where(is_grouped, 0).T
    if is_needed["b"]:
        gradients["b"] = _multiply(a.T, gradient, offsets, **options).where(is_grouped, 0)
    return gradients


class _Groups:
    """The groups of a product's rows."""

    def __init__(self, offsets: Tensor, ids: Tensor | None, experts: int, rows: int) -> None:
        self.offsets, self.ids, self.experts = offsets, ids, experts
        # With G + 1 bounds, the rows before the first count as one more group.
        self.skipped = offsets.shape[0] - (experts if ids is None else ids.shape[0])
        positions = torch.arange(rows, device=offsets.device)
        group = torch.searchsorted(offsets.long().contiguous(), positions, right=True)
        listed = torch.arange(experts, device=offsets.device) if ids is None else ids.long()
        expert = torch.nn.functional.pad(listed, (self.skipped, 1), value=-1)[group]
        #: Whether the product has written each row, as a column; and the expert of those.
        self.is_live = ((expert >= 0) & (expert < experts))[:, None]
        self.expert = expert.where(self.is_live[:, 0], 0)

    def add_products(self, left: Tensor, right: Tensor, **options: Any) -> Tensor:
        """Returns `left.T @ right` over the rows of each expert."""
        products = _multiply(left.T, right, self.offsets, **options)[self.skipped :]
        return products if self.ids is None else _add_rows(products, self.ids, self.experts)


def _spread(scales: Tensor, *shape: int) -> Tensor:
    """Returns scales in their full shape. They may have had further dimensions of 1."""
    leading = scales.shape[: len(shape) - 1] if scales.numel() != 1 else (1,) * (len(shape) - 1)
    return scales.reshape(*leading, -1).expand(shape)


def _backward(
    gradient: Tensor, given: dict[str, Any], is_needed: dict[str, bool], **options: Any
) -> dict[str, Tensor]:
    a, b, offsets, ids = (given[name] for name in ("a", "b", "offsets", "expert_ids"))
    gather, row_scales, (experts, _, width) = given["gather"], given["row_scales"], b.shape
    gradient, gradients = _take_rows(gradient, given["scatter"]), {}
    rows = gradient.shape[0]
    groups = _Groups(offsets, ids, experts, rows)
    if is_needed["bias"] and gradient.dtype == given["bias_dtype"] == torch.float32:
        # A GEMM would round the terms.
        targets = groups.expert.where(groups.is_live[:, 0], -1)
        gradients["bias"] = _add_rows(gradient, targets, experts)
    elif is_needed["bias"]:
        ones = a.new_ones(rows, 1)
        sums = groups.add_products(ones, gradient.to(a.dtype), out_dtype=torch.float32, **options)
        gradients["bias"] = sums[:, 0]

    if (scales := given["expert_scales"]) is not None and experts:
        gradient = gradient.float() * _spread(scales, experts)[groups.expert, None]
    if (scales := given["column_scales"]) is not None and experts:
        gradient = gradient.float() * _spread(scales, experts, width)[groups.expert]
    factors: Any = None if row_scales is None else _spread(row_scales, rows)
    taken: Any = _take_rows(a, gather) if is_needed["b"] or is_needed["row_scales"] else None

    if is_needed["b"]:
        scaled = (gradient if factors is None else gradient.float() * factors[:, None]).to(a.dtype)
        # The gradient has the major of `b`.
        gradients["b"] = (
            groups.add_products(scaled, taken, **options).mT
            if is_column_major(b)
            else groups.add_products(taken, scaled, **options)
        )
    operands = gradient.to(a.dtype), b.mT, offsets
    if is_needed["row_scales"]:
        unscaled = _multiply(*operands, expert_ids=ids, out_dtype=torch.float32, **options)
        unscaled = unscaled.where(groups.is_live, 0)
        dots = (unscaled * taken).sum(1).where(groups.is_live[:, 0], 0)
        gradients["row_scales"] = dots.sum_to_size(row_scales.numel()).view(row_scales.shape)
        d_rows = (unscaled * factors[:, None]).to(a.dtype)
    elif is_needed["a"]:
        d_rows = _multiply(*operands, expert_ids=ids, row_scales=factors, **options)
    if is_needed["a"] and gather is None:
        gradients["a"] = d_rows.where(groups.is_live, 0)
    elif is_needed["a"]:
        targets = gather.long().where(groups.is_live[:, 0], -1)
        gradients["a"] = _add_rows(d_rows, targets, a.shape[0])
    return gradients


class _GroupedMatmul(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, *values: Any) -> Tensor:
        given = dict(zip(_DEFAULTS, values, strict=True))
        ctx.save_for_backward(*(given[name] for name in _SAVED))
        ctx.bias_dtype = None if given["bias"] is None else given["bias"].dtype
        ctx.options = {name: given[name] for name in INHERITED}
        with torch._C._AutoDispatchBelowAutograd():
            return torch.ops.tilework.grouped_matmul.default(*values)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Any, ...]:
        given = dict(zip(_SAVED, ctx.saved_tensors, strict=True), bias_dtype=ctx.bias_dtype)
        is_needed = dict(zip(_DEFAULTS, ctx.needs_input_grad, strict=True))
        # Under autocast, the types of the forward pass hold here too.
        with torch._C._DisableAutocast():
            if given["b"].dim() == 2:
                operands = given["a"], given["b"], given["offsets"]
                gradients = _backward_along_k(gradient, *operands, is_needed, **ctx.options)
            else:
                gradients = _backward(gradient, given, is_needed, **ctx.options)
        return tuple(map(gradients.get, _DEFAULTS))

    @staticmethod
    def jvp(ctx: Any, *_: Any) -> NoReturn:
        refuse_tangents("grouped_matmul")
