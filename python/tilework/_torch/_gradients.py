"""The derivatives of `matmul`."""

from typing import Any, NamedTuple

import torch

from .._ops import _matmul
from ._library_ops import find_defaults
from ._tensors import is_differentiated, refuse_gradients

_DEFAULTS = find_defaults(_matmul.matmul)
_NAMES = tuple(_DEFAULTS)
_SAVED = ("a", "b", "row_scales", "column_scales")
#: The options that the GEMMs of a derivative take over. A scheduler may not suit their shapes.
INHERITED = ("max_ctas", "target", "mode", "pdl")


def check(given: dict[str, Any]) -> None:
    """Refuses the derivatives that do not exist."""
    if given["a"].dtype == torch.float8_e4m3fn:
        refuse_gradients(given.items(), "for FP8 operands")
    scales = [(name, value) for name, value in given.items() if name.endswith("scales")]
    refuse_gradients(scales, "for scales")


def matmul(**given: Any) -> torch.Tensor:
    values = [given.get(name, default) for name, default in _DEFAULTS.items()]
    # Transforms such as `torch.func.grad` must meet the function before the dispatcher.
    transform = torch._C._functorch.peek_interpreter_stack()
    is_followed = transform and transform.key() != torch._C._functorch.TransformType.Functionalize
    if is_followed or any(map(is_differentiated, values)):
        check(given)
        stack = torch._C._functorch.get_interpreter_stack() or ()
        if sum(each.key() == torch._C._functorch.TransformType.Jvp for each in stack) > 1:
            raise ValueError(
                "matmul has no forward derivative of a forward derivative; take one backward"
            )
        return _Matmul.apply(*values)
    return torch.ops.tilework.matmul.default(*values)


def is_column_major(tensor: torch.Tensor) -> bool:
    return bool(tensor.stride(-2) == 1 and tensor.stride(-1) != 1)


class _Operand(NamedTuple):
    shape: torch.Size
    dtype: torch.dtype
    is_column_major: bool

    @staticmethod
    def describe(tensor: torch.Tensor) -> "_Operand":
        return _Operand(tensor.shape, tensor.dtype, is_column_major(tensor))


def _check_again(is_needed: dict[str, bool], a: _Operand) -> None:
    """Under `torch.vmap`, `check` cannot see which tensors are differentiated."""
    for name in filter(is_needed.get, is_needed):
        if name.endswith("scales") or a.dtype == torch.float8_e4m3fn:
            raise ValueError(
                f"{name} requires a gradient, but Tilework has none for scales or FP8 operands"
            )


def _find_factors(a: _Operand, b: _Operand, rows: Any, columns: Any) -> tuple[Any, Any]:
    """Returns the scales of rows and of columns, in shapes that broadcast against the result."""

    def spread(scales: Any, operand: _Operand, axis: int) -> Any:
        if scales is None or scales.numel() == 1:
            return scales if scales is None else scales.reshape(())
        return scales.reshape(*scales.shape[: len(operand.shape) - 2], -1).unsqueeze(axis)

    return spread(rows, a, -1), spread(columns, b, -2)


def _multiply_like(like: _Operand, a: Any, b: Any, options: dict[str, Any]) -> torch.Tensor:
    """Returns `a @ b` with the major of `like`, summed over what `like` was broadcast along."""
    if like.is_column_major:
        transposed = torch.Size((*like.shape[:-2], like.shape[-1], like.shape[-2]))
        return _multiply_like(_Operand(transposed, like.dtype, False), b.mT, a.mT, options).mT
    batch = torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    if batch == like.shape[:-2]:
        return matmul(a=a, b=b, **options)
    if len(like.shape) == 2:
        # The sum over the batch is one over a longer K.
        a, b = (each.expand(*batch, -1, -1).flatten(0, -2) for each in (a.mT, b))
        return matmul(a=a.mT, b=b, **options)
    terms = matmul(a=a, b=b, out_dtype=torch.float32, **options)
    return terms.sum_to_size(like.shape).to(like.dtype)


class _Matmul(torch.autograd.Function):  # type: ignore[misc]
    generate_vmap_rule = True

    @staticmethod
    def forward(*values: Any) -> torch.Tensor:
        with torch._C._AutoDispatchBelowAutograd():
            return torch.ops.tilework.matmul.default(*values)

    @staticmethod
    def setup_context(ctx: Any, values: tuple[Any, ...], result: torch.Tensor) -> None:
        given = dict(zip(_NAMES, values, strict=True))
        ctx.set_materialize_grads(False)
        ctx.save_for_forward(*(given[name] for name in _SAVED))
        # Each operand serves only the other's gradient. A transform hides which is needed.
        is_hidden = torch._C._are_functorch_transforms_active()
        kept = {
            name: given[name] if is_hidden or given[other].requires_grad else None
            for name, other in ("ab", "ba")
        }
        ctx.save_for_backward(*((given | kept)[name] for name in _SAVED))
        ctx.operands = [_Operand.describe(given[name]) for name in "ab"]
        ctx.options = {name: given[name] for name in INHERITED}
        ctx.shape, ctx.dtype = result.shape, result.dtype
        ctx.bias_shape = None if given["bias"] is None else given["bias"].shape

    @staticmethod
    def backward(ctx: Any, gradient: Any) -> tuple[Any, ...]:
        if gradient is None:
            return (None,) * len(_NAMES)
        (a, b, *scales), (of_a, of_b) = ctx.saved_tensors, ctx.operands
        is_needed = dict(zip(_NAMES, ctx.needs_input_grad, strict=True))
        _check_again(is_needed, of_a)
        gradients = {}
        if is_needed["bias"]:
            sums = gradient.flatten(0, -2).sum(0, dtype=torch.float32)
            size = ctx.bias_shape.numel()
            gradients["bias"] = sums.sum_to_size(size).reshape(ctx.bias_shape)
        for factors in _find_factors(of_a, of_b, *scales):
            gradient = gradient if factors is None else gradient.float() * factors
        gradient = gradient.to(of_a.dtype)
        # Under autocast, the types of the forward pass hold here too.
        with torch._C._DisableAutocast():
            if is_needed["a"]:
                gradients["a"] = _multiply_like(of_a, gradient, b.mT, ctx.options)
            if is_needed["b"]:
                gradients["b"] = _multiply_like(of_b, a.mT, gradient, ctx.options)
        return tuple(map(gradients.get, _NAMES))

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> torch.Tensor:
        given = dict(zip(_SAVED, ctx.saved_tensors, strict=True))
        tangent = dict(zip(_NAMES, tangents, strict=True))
        _check_again({name: each is not None for name, each in tangent.items()}, ctx.operands[0])
        total = given["a"].new_zeros(ctx.shape, dtype=torch.float32)
        for name in "ab":
            if tangent[name] is not None:
                operands = given | {name: tangent[name]}
                total = total + matmul(**operands, out_dtype=torch.float32, **ctx.options)
        if tangent["bias"] is not None:
            total = total + tangent["bias"].reshape(-1)
        return total.to(ctx.dtype)
