"""Makes the public function of a library operation."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from . import _native
from ._ops._library_operation import LibraryOperation, P
from ._ops._operands import restore
from ._runtime._entry import is_converted, needs_dispatcher, run, try_plans


def make_function(operation: LibraryOperation[P]) -> Callable[P, Any]:
    name, signature, plans = operation.name, operation.signature, operation.plans
    # Only a function has several results, and a plain call with `out` must stay quick.
    nested = operation.nested - {"out"}
    parameters = tuple(
        key for key, each in signature.parameters.items() if each.kind is not each.KEYWORD_ONLY
    )

    @functools.cache
    def check_names(count: int, names: tuple[str, ...]) -> None:
        try:
            signature.bind(*range(count), **dict.fromkeys(names))
        except TypeError as error:
            raise TypeError(f"{name}({', '.join(parameters)}, *, ...): {error}") from None

    @functools.wraps(operation.check, assigned=("__name__", "__doc__"))
    def function(*args: Any, **kwargs: Any) -> Any:
        torch = sys.modules.get("torch")
        if torch and torch.compiler.is_dynamo_compiling() and len(args) <= len(parameters):
            from . import torch_ops

            return torch_ops._call(name, {**dict(zip(parameters, args, strict=False)), **kwargs})
        flat = kwargs if nested.isdisjoint(kwargs) else operation.flatten(kwargs)
        result = _native.run_as_usual(plans, flat, args)
        if result is not NotImplemented:
            return result
        names = tuple(flat)
        result = try_plans(operation, torch, names, (*args, *flat.values()))
        if result is not NotImplemented:
            return result

        check_names(len(args), tuple(kwargs))
        arguments = operation.adopt(dict(zip(parameters, args, strict=False)) | flat)
        # Adopting an array may have imported it.
        torch = sys.modules.get("torch")
        if needs_dispatcher(torch, arguments) or is_converted(torch, arguments):
            from . import torch_ops

            result = torch_ops._call(name, restore(arguments, kwargs))
        else:
            result = run(operation, torch, names, arguments)
        if (out := kwargs.get("out")) is None or not operation.outputs:
            return result
        if isinstance(out, tuple | list):
            return tuple(out)
        return (out, *result[1:]) if isinstance(result, tuple) else out

    function.__module__, function.__qualname__ = "tilework", name
    function.__signature__ = signature.replace(return_annotation=Any)  # type: ignore[attr-defined]
    return function
