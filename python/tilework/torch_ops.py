"""Tilework's functions and kernels as PyTorch's custom ops. Importing this module registers them.

`torch.ops.tilework.NAME` takes the function's arguments, except that `mode` is called `numerics`:
PyTorch's compiler uses the former name itself. `NAME_out` takes `out` first, and writes it.
Attention's ops also return the log-sum-exp, which is empty without `return_lse`.
A call with a function, such as an epilogue, goes to `torch.ops.tilework.fused` or `fused_out`.
"""

from collections.abc import Sequence
from typing import Any

import torch

from ._ops import _attention, _frozen, _grouped_matmul, _matmul, _moe
from ._ops._attention_backward import attention_backward
from ._runtime._code import Argument
from ._runtime._types import dtype_name, torch_dtype
from ._torch import (
    _attention_gradients,
    _function_ops,
    _gradients,
    _grouped_gradients,
    _kernel_op,  # noqa: F401
    _moe_gradients,
)
from ._torch._library_ops import DERIVATIVES, Derivative, LibraryOp, autocast
from ._torch._tensors import is_differentiated, is_transformed, refuse_gradients

__all__: list[str] = []

_SHARDED: tuple[type, ...] = ()
if torch.distributed.is_available() and torch.__version__ >= "2.5":
    from torch.distributed.tensor import DTensor

    from ._torch import _sharding

    _SHARDED = (DTensor,)

_OPERATIONS = (
    _attention.attention,
    _attention.plan_attention,
    _grouped_matmul.grouped_matmul,
    _matmul.matmul,
    _moe.moe,
)
_SCALES = frozenset(name for operation in _OPERATIONS for name in operation.scales)
_ARRAYS = frozenset(name for operation in _OPERATIONS for name in operation.arrays)
_FUNCTIONS = frozenset(name for operation in _OPERATIONS for name in operation.functions)
_BY_NAME = {operation.name: operation for operation in _OPERATIONS}


def _register() -> None:
    DERIVATIVES.update(
        attention=Derivative(_attention_gradients.attention, _attention_gradients.check),
        grouped_matmul=Derivative(_grouped_gradients.grouped_matmul, _grouped_gradients.check),
        matmul=Derivative(_gradients.matmul, _gradients.check, is_composable=True),
        moe=Derivative(_moe_gradients.moe, _moe_gradients.check, takes_functions=True),
    )
    for operation in _OPERATIONS:
        LibraryOp(operation, has_out=True)
        op = LibraryOp(operation, has_out=False)
        if _SHARDED and operation not in (_attention.plan_attention, _moe.moe):
            _sharding.register(op)


_register()

# TorchDynamo traces the rest of this module. That of PyTorch 2.4 knows no `|` of types or dicts.


def _convert(name: str, value: Any, like: Any) -> Any:
    """Returns an argument as the ops take it."""
    if value is None:
        return None
    if name in _SCALES and isinstance(value, (int, float)):
        return like.new_full((), value, dtype=torch.float32)
    if name in _ARRAYS and not isinstance(value, torch.Tensor):
        raise TypeError(f"{name} must be a PyTorch tensor here, as the other arrays are")
    if name == "out_dtype" and not isinstance(value, torch.dtype):
        return torch_dtype(dtype_name(value))
    if name == "window_size" and isinstance(value, (tuple, list)):
        return tuple(_read_number(name, side) for side in value)
    if not isinstance(value, torch.Tensor):
        return value
    if name not in _ARRAYS:
        # A traced tensor has no value yet, and the call is right without such a bound.
        return None if name.startswith("max_seqlen") else _read_number(name, value)
    _check_tensor(name, value, is_written=name == "out")
    return value.to(like.device) if name in _SCALES and value.dim() == 0 else value


def _read_number(name: str, value: Any) -> Any:
    refuse_gradients([(name, value)], "for a number")
    return value.item() if isinstance(value, torch.Tensor) else value


def _check_tensor(name: str, tensor: torch.Tensor, is_written: bool) -> None:
    if tensor.is_nested:
        raise ValueError(f"{name} is a nested tensor; pass its values(), and pack the sequences")
    if is_written and not torch.compiler.is_compiling() and tensor.is_neg():
        raise ValueError(f"{name} is a negated view, which cannot be written")


def _is_sharded(value: Any) -> bool:
    return isinstance(value, _SHARDED)


def _refuse_sharded(tensors: Sequence[Any], what: str) -> None:
    if any(map(_is_sharded, tensors)):
        raise TypeError(f"{what} cannot take a DTensor; pass the local tensors of its shards")


def _check_gradients(name: str, given: dict[str, Any]) -> None:
    """Refuses those that do not exist here, where `torch.compile` keeps the error's type."""
    if not any(map(is_differentiated, given.values())):
        return
    derivative = DERIVATIVES[name]
    if not derivative.is_composable and is_transformed():
        refuse_gradients(given.items(), f"for {name} under torch.func", "use torch.autograd, or ")
    if not derivative.is_composable and any(map(_is_sharded, given.values())):
        refuse_gradients(given.items(), f"for {name} on a DTensor", "pass to_local(), or ")
    derivative.check(given)


def _call(name: str, arguments: dict[str, Any]) -> Any:
    """Stands in for a library function where PyTorch has to see the call."""
    if name == "attention_backward":
        return _call_backward(arguments)
    like = arguments.get("a")
    functions = [key for key in arguments if key in _FUNCTIONS]
    if any(arguments[key] is not None for key in functions) or arguments.get("operands"):
        return _call_fused(name, arguments)
    nested = [*functions, "operands"]
    given = {
        key: _convert(key, value, like) for key, value in arguments.items() if key not in nested
    }
    out = given.pop("out", None)
    if name == "plan_attention":
        # A plan depends on no gradient.
        given = {
            key: each.detach() if is_differentiated(each) else each for key, each in given.items()
        }
    if out is not None or name in ("moe", "plan_attention"):
        _refuse_sharded([out, *given.values()], name if out is None else "a call with out")
    if out is not None:
        refuse_gradients([("out", out), *given.items()], "with out")
    else:
        given = {key: autocast(key, value) for key, value in given.items()}
        if name == "matmul" and is_transformed():
            return _gradients.matmul(**given)
        _check_gradients(name, given)

    given = {"numerics" if key == "mode" else key: value for key, value in given.items()}
    # Those transforms know no custom op that writes. The grouped GEMM must keep some of `out`.
    if out is not None and (not is_transformed() or name == "grouped_matmul"):
        result, lse = out, getattr(torch.ops.tilework, f"{name}_out")(out, **given)
        return (result, lse) if given.get("return_lse") and name == "attention" else result
    if out is not None and name != "plan_attention":
        given["out_dtype"] = given.get("out_dtype") or out.dtype
    returned = getattr(torch.ops.tilework, name)(**given)
    result, lse = returned if name == "attention" else (returned, None)
    if out is not None:
        if (out.shape, out.dtype) != (result.shape, result.dtype):
            raise ValueError(f"out must be {tuple(result.shape)} and of {result.dtype}")
        result = out.copy_(result)
    return (result, lse) if given.get("return_lse") and name == "attention" else result


def _call_backward(arguments: dict[str, Any]) -> tuple[torch.Tensor, ...]:
    refuse_gradients(arguments.items(), "for attention_backward")
    _refuse_sharded(list(arguments.values()), "attention_backward")
    given = {
        key: value if key in attention_backward.arrays else _convert(key, value, None)
        for key, value in arguments.items()
    }
    return tuple(_function_ops.call(attention_backward, given))


def _spell_function(name: str, function: Any) -> _function_ops.Spelled:
    if isinstance(function, _frozen.Function):
        return _function_ops.Spelled(_function_ops.spell_function(name, function))
    from ._torch import _dynamo

    return _function_ops.Spelled(_dynamo.freeze(name, function))


def _list_entries(arguments: dict[str, Any]) -> list[tuple[str, str, Any]]:
    """Returns the group, the name and the value of each argument, or of its entries."""
    like, out, operands = arguments.get("a"), arguments.get("out"), arguments.get("operands")
    entries = []
    for name, value in arguments.items():
        if name == "out" and isinstance(out, (tuple, list)):
            entries += [("out", name, _convert(name, each, like)) for each in out]
        elif name in _FUNCTIONS:
            entries.append(("", name, value))
        elif name != "operands":
            value = _convert(name, value, like)
            entries.append(("", name, autocast(name, value) if out is None else value))
    if operands is not None and not isinstance(operands, dict):
        raise TypeError(f"operands must be a dictionary, not {type(operands)}")
    for name, value in (operands or {}).items():
        if isinstance(value, torch.Tensor):
            _check_tensor(name, value, is_written=False)
        elif not isinstance(value, (int, float, torch.SymInt)):
            raise TypeError(f"operands[{name!r}] must be a number or a PyTorch tensor here")
        entries.append(("operands", name, value))
    return entries


def _call_fused(name: str, arguments: dict[str, Any]) -> Any:
    listed = _list_entries(arguments)
    named = [(key, value) for _, key, value in listed]
    options = " and ".join(key for key, value in named if key in _FUNCTIONS and value is not None)
    has_derivative = name in DERIVATIVES and DERIVATIVES[name].takes_functions
    what = name if has_derivative else f"{name} with {options or 'operands'}"
    if not has_derivative:
        refuse_gradients(named, f"for {what}", "apply the function in PyTorch, or ")
    elif arguments.get("out") is not None:
        refuse_gradients(named, "with out")
    else:
        _check_gradients(name, dict(named))
    _refuse_sharded([value for _, value in named], what)
    spelled = [
        (group, key, _spell_function(key, value) if _is_function(group, key, value) else value)
        for group, key, value in listed
    ]
    results = _function_ops.call_entries(_BY_NAME[name], spelled)
    if arguments.get("out") is not None and not (
        name == "attention" and arguments.get("return_lse")
    ):
        results = results[:-1]
    return tuple(results) if len(results) > 1 else results[0]


def _is_function(group: str, key: str, value: Any) -> bool:
    is_data = value is None or isinstance(value, (torch.Tensor, int, float, str))
    return key in _FUNCTIONS and not group and not is_data


def _launch(
    kernel: str, arguments: Sequence[Argument], values: Sequence[Any], *options: Any
) -> None:
    """Stands in for the call of a `Kernel`."""
    written: list[Any] = []
    read: list[Any] = []
    integers: list[Any] = []
    floats: list[Any] = []
    for argument, value in zip(arguments, values, strict=True):
        if argument.rank is None:
            (integers if argument.dtype.startswith("i") else floats).append(
                _read_number(argument.name, value)
            )
        elif isinstance(value, torch.Tensor):
            advice = "call it in a torch.autograd.Function, or "
            refuse_gradients([(argument.name, value)], "for a kernel", advice)
            _check_tensor(argument.name, value, argument.is_written)
            (written if argument.is_written else read).append(value)
        else:
            raise TypeError(f"{argument.name} must be a PyTorch tensor here, as the others are")
    _refuse_sharded([*written, *read], "a kernel")
    values = kernel, written, read, integers, floats, *options
    # Neither of these sees a custom op write to a list of tensors.
    if is_transformed() or torch.jit.is_tracing():
        for tensor, copy in zip(written, torch.ops.tilework.launch_on_copies(*values), strict=True):
            tensor.copy_(copy)
    else:
        torch.ops.tilework.launch(*values)
