"""The activations of `moe`, which are functions of the gate and up."""

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

from . import _derivatives, _math, _signatures
from ._ir import fail
from ._tracing import call_hook
from ._types import f32
from ._values import Value, find_dtype, find_shape, fit

Activation = Callable[[Any, Any], Any]


def _open(x: Value, by: Value) -> Value:
    """x * sigmoid(by). Through the hardware's tanh, that would be too coarse for f16."""
    with _math.approximate():
        return x / (1 + _math.exp(-by))


def swiglu(gate: Value, up: Value) -> Value:
    return _open(gate, gate) * up


def geglu(gate: Value, up: Value) -> Value:
    return gate * (1 + _math.erf(gate * math.sqrt(0.5))) * 0.5 * up


def geglu_tanh(gate: Value, up: Value) -> Value:
    inner = gate * _math.fma(gate * gate, 0.044715, 1.0) * (2 * math.sqrt(2 / math.pi))
    return _open(gate, inner) * up


def gpt_oss(gate: Value, up: Value, alpha: float = 1.702, limit: float = 7.0) -> Value:
    gate = _math.minimum(gate, limit)
    return _open(gate, gate * alpha) * (_math.clip(up, -limit, limit) + 1)


BY_NAME: dict[str, Activation] = {
    "swiglu": swiglu,
    "geglu": geglu,
    "geglu_tanh": geglu_tanh,
    "gpt_oss": gpt_oss,
}


def call(activation: Activation, gate: Value, up: Value) -> Value:
    """Returns a tile of f32 like the gate."""
    result = call_hook("the activation", activation, [gate, up], {})
    if result is None or isinstance(result, tuple | list):
        fail("the activation must return one value")
    return fit(result, find_dtype(result), *find_shape(result, gate)).astype(f32)


def pull_back(
    activation: Activation, gate: Value, up: Value, gradient: Value
) -> tuple[Value, list[Value]]:
    """Returns the activation's value, and the gradients of the gate and up."""
    return _derivatives.pull_back(functools.partial(call, activation), [gate, up], gradient)


def on_pairs(activation: Activation, keeps_sums: bool) -> Callable[[Value], Any]:
    """Returns the epilogue that takes the gate and up from alternate columns."""

    @functools.wraps(activation, updated=())
    def epilogue(acc: Value) -> Any:
        result = call(activation, acc[:, 0::2], acc[:, 1::2])
        return (result, acc) if keeps_sums else result

    try:
        inspect.signature(activation).bind("gate", "up")
    except TypeError as error:
        place = _signatures.locate(activation)
        raise TypeError(f"{place}: the activation gets the gate and up: {error}") from None
    epilogue.__signature__ = inspect.signature(lambda acc: None)  # type: ignore[attr-defined]
    return epilogue
