"""Freezes a function that TorchDynamo holds, and has it guard on all that the function reads.

Dynamo has no public way to read the closure of a function that it has made itself. So it gets a
copy of the function with the code of the function's reader, and runs that as any other.
"""

import copy
import functools
import types
from collections.abc import Callable
from typing import Any

import torch
from torch._dynamo import variables
from torch._dynamo.comptime import comptime
from torch._dynamo.guards import GuardBuilder, install_guard

from .._ops import _frozen
from ._function_ops import spell_function


def freeze(name: str, function: Any) -> str:
    """Dynamo traces this."""
    spelled = ""
    comptime(_set_spelled)
    # After a graph break this runs as plain Python, where `comptime` does nothing.
    return spelled or spell_function(name, _frozen.freeze(name, function))


def _set_spelled(context: Any) -> None:
    tracer = context._i_will_not_complain_if_bc_breaks_InstructionTranslator()
    name = tracer.symbolic_locals["name"].as_python_constant()
    try:
        function = _realize(tracer, tracer.symbolic_locals["function"], 0, {})
        spelled = spell_function(name, _frozen.freeze(name, function))
    except (TypeError, _frozen.OpaqueError) as error:
        raise torch._dynamo.exc.Unsupported(str(error)) from None
    tracer.symbolic_locals["spelled"] = variables.ConstantVariable.create(spelled)


def _realize(tracer: Any, variable: Any, depth: int, seen: dict[int, tuple[Any, Any]]) -> Any:
    """Returns the value of one of Dynamo's variables, and one value for one object."""
    if depth > _frozen.MAX_DEPTH:
        raise _frozen.OpaqueError("PyTorch cannot record a function that refers to itself")

    def realize(each: Any) -> Any:
        return None if each is None else _realize(tracer, each, depth + 1, seen)

    variable = variable.realize()
    original = vars(variable).get("fn") or variable
    # Each way to an object is followed, for its guards.
    return seen.setdefault(id(original), (original, _copy(tracer, variable, realize)))[1]


def _get_defaults(function: Any) -> tuple[Any, Any]:
    """Dynamo traces this, since its own method for an attribute differs between versions."""
    return function.__defaults__, function.__kwdefaults__


def _copy(tracer: Any, variable: Any, realize: Callable[[Any], Any]) -> Any:
    value: Any = vars(variable).get("fn") or vars(variable).get("value")
    if id(value) in _frozen.list_pure() and not isinstance(value, float):
        if variable.source:
            install_guard(variable.source.make_guard(GuardBuilder.ID_MATCH))
        return value
    if type(variable) is variables.NestedUserFunctionVariable:
        code = variable.get_code()
        # The parameters of its constructor differ between versions of PyTorch.
        reader = copy.copy(variable)
        reader.code = variables.ConstantVariable(_frozen.get_reader(code).code)
        reader.defaults = reader.kwdefaults = None
        defaults = [variable.defaults, variable.kwdefaults]
    elif type(variable) is variables.UserFunctionVariable:
        code = value.__code__
        own = types.FunctionType(
            _frozen.get_reader(code).code, value.__globals__, None, None, value.__closure__
        )
        reader = type(variable)(own, source=variable.source)
        defaults = type(variable)(_get_defaults).call_function(tracer, [variable], {}).items
    elif isinstance(variable, variables.FunctoolsPartialVariable):
        keywords = {name: realize(each) for name, each in variable.keywords.items()}
        return functools.partial(realize(variable.func), *map(realize, variable.args), **keywords)
    elif isinstance(variable, variables.TupleVariable | variables.ListVariable):
        return variable.python_type()(map(realize, variable.unpack_var_sequence(tracer)))
    elif isinstance(variable, variables.ConstDictVariable):
        keys = variable.unpack_var_sequence(tracer)
        return {
            realize(key): realize(variable.call_method(tracer, "__getitem__", [key], {}))
            for key in keys
        }
    elif isinstance(variable, variables.SymNodeVariable):
        return variable.evaluate_expr()
    elif variable.is_python_constant():
        return variable.as_python_constant()
    else:
        # A stand-in that is opaque, and names the type in the error.
        return type(variable.python_type().__name__, (), {"__call__": None})()
    return _frozen.rebuild(
        code, realize(reader.call_function(tracer, [], {})), *map(realize, defaults)
    )
