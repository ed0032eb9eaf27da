"""Registers the two ops of a library function: one that returns its result, and one with `out`."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from .. import _native
from .._ops._library_operation import LibraryOperation
from .._runtime import _entry
from .._runtime._arrays import Array, Buffer
from .._runtime._library import EMULATOR
from .._runtime._types import dtype_name, torch_dtype
from ._tensors import (
    LIBRARY,
    NoDerivative,
    check_devices,
    is_differentiated,
    make_plain,
    refuse_gradients,
    register_writes,
)

# Of the arguments that are no tensors.
_TYPES = {
    "attention_chunk": "int",
    "causal": "bool",
    "interleaved": "bool",
    "max_ctas": "int?",
    "max_seqlen_k": "SymInt?",
    "max_seqlen_q": "SymInt?",
    "mode": "str",
    "out_dtype": "ScalarType?",
    "pdl": "bool",
    "return_lse": "bool",
    "scale": "float?",
    "scheduler": "str?",
    "softcap": "float",
    "target": "str?",
    "window_size": "int[]",
}
#: A schema makes constants of these, unlike of a SymInt.
CONSTANT_INTEGERS = frozenset(name for name, kind in _TYPES.items() if kind.startswith("int"))


class Derivative(NamedTuple):
    #: Takes the arguments by keyword, when one of them needs a gradient.
    apply: Callable[..., Any]
    #: Refuses the gradients that do not exist.
    check: Callable[[dict[str, Any]], None]
    #: Whether it exists for a call with functions.
    takes_functions: bool = False
    #: Whether it exists under `torch.func`, and for a DTensor.
    is_composable: bool = False


#: By the name of an operation. `torch_ops` fills it, since the derivatives call the ops.
DERIVATIVES: dict[str, Derivative] = {}


def _list_parameters(operation: LibraryOperation[...]) -> list[inspect.Parameter]:
    """Returns those of the ops. A call with functions has ops of its own."""
    left_out = operation.nested | {"out"}
    return [each for each in operation.signature.parameters.values() if each.name not in left_out]


def find_defaults(operation: LibraryOperation[...]) -> dict[str, Any]:
    """Returns the arguments of the op, in order, with their defaults."""
    return {each.name: each.default for each in _list_parameters(operation)}


def _declare(parameter: inspect.Parameter) -> str:
    if parameter.default is parameter.empty:
        return f"Tensor {parameter.name}"
    name = "numerics" if parameter.name == "mode" else parameter.name
    default = list(parameter.default) if isinstance(parameter.default, tuple) else parameter.default
    return f"{_TYPES.get(parameter.name, 'Tensor?')} {name}={default!r}"


def autocast(name: str, value: Any) -> Any:
    """Converts an argument as autocast would one of `torch.matmul`."""
    dtype = _entry.find_conversion(torch, value) if name in _entry.AUTOCAST else None
    return value if dtype is None else value.to(dtype)


def _register_shortcut(op: Any, shortcut: Callable[..., Any]) -> None:
    """Does nothing under a PyTorch whose Inductor has no hook for the text of a call."""
    try:
        from torch._inductor.codegen.custom_extern_kernel_codegen import (
            CUSTOM_EXTERN_KERNEL_CODEGEN,
            CustomCodegen,
        )
    except ImportError:
        return

    def generate(node: Any, _: Any) -> None:
        from torch._inductor.virtualized import V

        node.python_kernel_name += ".shortcut"
        V.graph.wrapper_code.generate_fallback_kernel(node)

    op.shortcut = shortcut
    CUSTOM_EXTERN_KERNEL_CODEGEN[f"torch.ops.{op}"] = CustomCodegen(python=generate)


class LibraryOp:
    """The dispatcher leaves out the trailing arguments that have their defaults."""

    def __init__(self, operation: LibraryOperation[...], has_out: bool) -> None:
        self.operation, self.has_out = operation, has_out
        self.has_lse = operation.name == "attention"
        parameters = _list_parameters(operation)
        self.names = ("out",) * has_out + tuple(each.name for each in parameters)
        declared = ["Tensor(a!) out"] * has_out + list(map(_declare, parameters))
        returned = ", ".join(["Tensor"] * (self.has_lse + (not has_out)))
        name = operation.name + "_out" * has_out

        LIBRARY.define(
            f"{name}({', '.join(declared)}) -> ({returned})",
            tags=(torch.Tag.pt2_compliant_tag, torch.Tag.needs_fixed_stride_order),
        )
        self.op = getattr(torch.ops.tilework, name).default
        LIBRARY.impl(name, self.run, "CompositeExplicitAutograd")
        LIBRARY.impl(name, self.enter, "Autograd")
        torch.library.register_fake(self.op, self.fake, lib=LIBRARY)
        if has_out:
            register_writes(self.op, lambda values: values[:1])
        else:
            _register_shortcut(self.op, self.take_shortcut)
        # As in PyTorch, autocast leaves a call with `out` alone.
        for key in () if has_out else ("AutocastCPU", "AutocastCUDA"):
            LIBRARY.impl(name, self.cast, key)

    def name(self, values: Sequence[Any]) -> dict[str, Any]:
        return dict(zip(self.names, values, strict=False))

    def finish(self, result: Any) -> Any:
        """Takes what the function returns."""
        if not self.has_lse:
            return None if self.has_out else result
        if not isinstance(result, tuple):
            result = result, result.new_empty(0, dtype=torch.float32)
        return result[1] if self.has_out else result

    def take_shortcut(self, *values: Any) -> Any:
        """Inductor's code calls this for the op, whose dispatch takes half as long as the rest."""
        result = _native.run_as_usual(self.operation.plans, self.has_out, values)
        return self.op(*values) if result is NotImplemented else self.finish(result)

    def enter(self, *values: Any) -> Any:
        # Compiled code may come here, and a second trip through the dispatcher would slow it down.
        result = _entry.try_plans(self.operation, torch, self.has_out, values)
        if result is not NotImplemented:
            return self.finish(result)
        if self.has_out:
            refuse_gradients(self.name(values).items(), "with out")
        if not any(map(is_differentiated, values)):
            with torch._C._AutoDispatchBelowAutograd():
                return self.op(*values)
        if derivative := DERIVATIVES.get(self.operation.name):
            return derivative.apply(**self.name(values))
        return NoDerivative.apply(self.op, self.op, *values)

    def run(self, *values: Any) -> Any:
        result = _entry.try_plans(self.operation, torch, self.has_out, values)
        if result is NotImplemented:
            arguments = self.name(tuple(map(make_plain, values)))
            result = _entry.run(self.operation, torch, self.has_out, arguments)
        return self.finish(result)

    def cast(self, *values: Any) -> Any:
        converted = [autocast(*pair) for pair in self.name(values).items()]
        with torch._C._DisableAutocast():
            return self.op(*converted)

    def fake(self, *values: Any) -> Any:
        return self.finish(make_fake_results(self.operation, self.name(values)))


def make_fake_results(operation: LibraryOperation[...], given: dict[str, Any]) -> Any:
    tensors = {name: each for name, each in given.items() if isinstance(each, torch.Tensor)}
    check_devices(tensors)
    nowhere = Buffer(0, EMULATOR, is_torch=True)
    arrays = {
        name: Array(nowhere, dtype_name(each.dtype), tuple(each.shape), each.stride())
        for name, each in tensors.items()
    }
    like = next(iter(tensors.values()))
    results = tuple(
        like.new_empty(shape, dtype=torch_dtype(dtype))
        for shape, dtype in operation.examine(given | arrays).results
    )
    return results if len(results) > 1 else results[0]
