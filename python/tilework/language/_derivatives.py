"""Differentiates an elementwise function in reverse mode, from the ops that it has traced."""

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Any

from . import _ir, _math, _tiles
from ._ir import Op, Ssa
from ._types import bf16, f16, f32, f64, i1
from ._values import Operand, Value, where

_LARGEST = float.fromhex("0x1.fffffep127")
_ERF_SLOPE = 2 / math.sqrt(math.pi)

#: Takes the gradient of an op's result, that result, and the op's operands.
_Rule = Callable[..., Value]


def _keep(g: Value, *_: Value) -> Value:
    return g


def _negate(g: Value, *_: Value) -> Value:
    return -g


def _times(slope: Callable[[Value, Value], Operand]) -> tuple[_Rule]:
    """Takes the derivative of y = f(x), as a function of x and y."""
    return (lambda g, y, x: g * slope(x, y),)


def _finite(y: Value) -> Value:
    """Where exp overflows in a sigmoid's denominator, the gradient is 0, and 0 * inf is NaN."""
    return _math.minimum(y, _LARGEST)


#: At a tie the first operand gets all of the gradient, as the clamped one does in PyTorch.
_EXTREME: tuple[_Rule, _Rule] = (
    lambda g, y, a, b: where(y == a, g, 0),
    lambda g, y, a, b: where(y == a, 0, g),
)

#: For each op, a rule for each operand, or None where the gradient is 0.
_RULES: dict[str, Sequence[_Rule | None]] = {
    "tw.cast": (_keep,),
    "arith.addf": (_keep, _keep),
    "arith.subf": (_keep, _negate),
    "arith.negf": (_negate,),
    "arith.mulf": (lambda g, y, a, b: g * b, lambda g, y, a, b: g * a),
    "arith.divf": (lambda g, y, a, b: g / b, lambda g, y, a, b: g / b * -y),
    "arith.remf": (_keep, lambda g, y, a, b: g * -_math.trunc(a / b)),
    "arith.select": (
        None,
        lambda g, y, flag, a, b: where(flag, g, 0),
        lambda g, y, flag, a, b: where(flag, 0, g),
    ),
    **{f"arith.{name}": _EXTREME for name in ("maximumf", "minimumf", "maxnumf", "minnumf")},
    "arith.cmpf": (None, None),
    "arith.fptosi": (None,),
    **{f"math.{name}": (None,) for name in ("ceil", "floor", "roundeven", "trunc")},
    "math.fma": (lambda g, y, a, b, c: g * b, lambda g, y, a, b, c: g * a, _keep),
    "math.copysign": (lambda g, y, a, b: g * _math.sign(a) * _math.sign(y), None),
    "math.powf": (
        lambda g, y, a, b: where(b == 0, 0, g * b * a ** (b - 1)),
        lambda g, y, a, b: where(a == 0, 0, g * y * _math.log(a)),
    ),
    "math.atan2": (
        lambda g, y, a, b: g * b / (a * a + b * b),
        lambda g, y, a, b: g * -a / (a * a + b * b),
    ),
    "math.absf": _times(lambda x, y: _math.sign(x)),
    "math.exp": _times(lambda x, y: _finite(y)),
    "math.exp2": _times(lambda x, y: _finite(y) * math.log(2)),
    "math.expm1": _times(lambda x, y: _finite(y + 1)),
    "math.log": _times(lambda x, y: 1 / x),
    "math.log2": _times(lambda x, y: 1 / math.log(2) / x),
    "math.log10": _times(lambda x, y: 1 / math.log(10) / x),
    "math.log1p": _times(lambda x, y: 1 / (1 + x)),
    "math.sqrt": _times(lambda x, y: 0.5 / y),
    "math.rsqrt": _times(lambda x, y: -0.5 * y / x),
    "math.cbrt": _times(lambda x, y: 1 / 3 / (y * y)),
    "math.sin": _times(lambda x, y: _math.cos(x)),
    "math.cos": _times(lambda x, y: -_math.sin(x)),
    "math.tan": _times(lambda x, y: _math.fma(y, y, 1)),
    "math.asin": _times(lambda x, y: _math.rsqrt(1 - x * x)),
    "math.acos": _times(lambda x, y: -_math.rsqrt(1 - x * x)),
    "math.atan": _times(lambda x, y: 1 / _math.fma(x, x, 1)),
    "math.sinh": _times(lambda x, y: _math.cosh(x)),
    "math.cosh": _times(lambda x, y: _math.sinh(x)),
    "math.tanh": _times(lambda x, y: _math.fma(-y, y, 1)),
    "math.asinh": _times(lambda x, y: _math.rsqrt(_math.fma(x, x, 1))),
    "math.acosh": _times(lambda x, y: _math.rsqrt(_math.fma(x, x, -1))),
    "math.atanh": _times(lambda x, y: 1 / _math.fma(-x, x, 1)),
    "math.erf": _times(lambda x, y: _math.exp(-x * x) * _ERF_SLOPE),
    "math.erfc": _times(lambda x, y: _math.exp(-x * x) * -_ERF_SLOPE),
}


def _list_operands(op: Op) -> list[Ssa]:
    values = _ir.get_function().values
    return [values[int(each)] for each in _ir.VALUE_MARK.findall(str(op.parts[0]))]


def _find_rules(op: Op) -> Sequence[_Rule | None]:
    name = str(op.parts[0]).split()[0]
    if name not in _RULES:
        raise ValueError(f"{op.place}: a gradient is needed, but {name} has no derivative")
    return _RULES[name]


def _wrap(ssa: Ssa, like: Value) -> Value:
    """Returns a float as f32, or a condition, which may be a scalar."""
    types = [*map(like._retyped, (f32, bf16, f16, f64, i1)), i1]
    value = Value(ssa, next(each for each in types if str(each) == ssa.type))
    return value.astype(f32) if value.dtype.is_float else value


def pull_back(
    function: Callable[..., Value], inputs: Sequence[Value], gradient: Value
) -> tuple[Value, list[Value]]:
    """Returns the function's result, and the inputs' gradients. All are alike tiles of f32."""
    ops: list[Any] = _ir.get_function().region.ops
    # Constants go to the front of the ops, so a count would not tell which are new.
    earlier = set(ops)
    result = function(*inputs)

    varying, path = {each._ssa for each in inputs}, []
    for op in (each for each in ops if each not in earlier):
        operands = _list_operands(op)
        if not varying.isdisjoint(operands):
            pairs = zip(_find_rules(op), operands, strict=True)
            if rules := [(rule, each) for rule, each in pairs if rule and each in varying]:
                varying.add(op.results[0])
                path.append((op, operands, rules))

    gradients = {result._ssa: gradient}
    for op, operands, rules in reversed(path):
        if (own := gradients.get(op.results[0])) is None:
            continue
        values = [_wrap(each, gradient) for each in (op.results[0], *operands)]
        is_approximate = "fastmath<afn>" in op.parts[0]
        with _math.approximate() if is_approximate else contextlib.nullcontext():
            for rule, operand in rules:
                term = rule(own, *values)
                gradients[operand] = gradients[operand] + term if operand in gradients else term
    return result, [
        _tiles.broadcast_like(gradients.get(each._ssa, 0.0), gradient) for each in inputs
    ]
