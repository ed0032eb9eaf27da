"""The activations of `moe`, and the epilogue that applies one."""

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

from . import _math, _signatures, _tiles
from ._arrays import Array, select_row
from ._buffers import RowScales
from ._control import when
from ._gathered import BLOCK
from ._ir import fail
from ._schedules import Work
from ._tracing import call_hook
from ._types import f32, wgmma
from ._values import Value, find_dtype, fit

Activation = Callable[[Any, Any], Any]
_LARGEST_FP8 = 448.0
_STRIP = 32


def _open(x: Value, by: Value) -> Value:
    """x * sigmoid(by). Through the hardware's tanh, that would be too coarse for f16."""
    with _math.approximate():
        return x / (1 + _math.exp(-by))


def _swiglu(gate: Value, up: Value) -> Value:
    return _open(gate, gate) * up


def _geglu(gate: Value, up: Value) -> Value:
    return gate * (1 + _math.erf(gate * math.sqrt(0.5))) * 0.5 * up


def _geglu_tanh(gate: Value, up: Value) -> Value:
    inner = gate * _math.fma(gate * gate, 0.044715, 1.0) * (2 * math.sqrt(2 / math.pi))
    return _open(gate, inner) * up


def _gpt_oss(gate: Value, up: Value) -> Value:
    gate = _math.minimum(gate, 7.0)
    return _open(gate, gate * 1.702) * (_math.clip(up, -7.0, 7.0) + 1)


ACTIVATIONS: dict[str, Activation] = {
    "swiglu": _swiglu,
    "geglu": _geglu,
    "geglu_tanh": _geglu_tanh,
    "gpt_oss": _gpt_oss,
}


def on_pairs(activation: Activation) -> Callable[[Value], Any]:
    """Returns the epilogue that takes the gate and up from alternate columns."""

    @functools.wraps(activation, updated=())
    def epilogue(acc: Value) -> Any:
        gate = acc[:, 0::2]
        result = call_hook("the activation", activation, [gate, acc[:, 1::2]], {})
        if result is None or isinstance(result, tuple | list):
            fail("the activation must return one value")
        return _tiles.broadcast_like(result, gate)

    try:
        inspect.signature(activation).bind("gate", "up")
    except TypeError as error:
        place = _signatures.locate(activation)
        raise TypeError(f"{place}: the activation gets the gate and up: {error}") from None
    epilogue.__signature__ = inspect.signature(lambda acc: None)  # type: ignore[attr-defined]
    return epilogue


def store_gated(
    activation: Activation,
    is_swapped: bool,
    biases: Sequence[Array],
    hidden: Array,
    hidden_scales: Array | None,
    sums: list[Value],
    work: Work,
    group: Value,
    expert: Value,
) -> None:
    """Ends the gathered GEMM of the gate and of up. `hidden_scales` is [I / 128, rows]."""
    layout, (m, n), end = sums[0].layout, work.part(group, sums[0]), work.group[2]
    assert layout
    width = sums[0].shape[1]
    # Strip by strip, the activation's own values take few registers.
    step = _STRIP if layout == wgmma and width % _STRIP == 0 else width
    terms = {
        first: [RowScales.load(select_row(each, expert).at(n + first), step) for each in biases]
        for first in range(0, width, step)
    }

    def activate(first: int) -> Value:
        own = [each[:, first : first + step] for each in sums]
        for index, term in enumerate(terms[first]):
            own[index] += term.spread(own[index], 1)
        returned = call_hook("the activation", activation, own, {})
        return fit(returned, find_dtype(returned), own[0].shape, layout).astype(f32)

    strips = [_tiles.settle(activate(first)) for first in terms]
    result = _tiles.concatenate(strips, 1) if strips[1:] else strips[0]
    if not hidden_scales:
        hidden.at(m, n).store_async(result, until=end)
        return
    # Under a swap, each warpgroup has half of a block's columns.
    largest = _tiles.max(_math.abs(result), 1, across_replicas=is_swapped)
    scales = _math.maximum(largest, 2.0**-64) * (1 / _LARGEST_FP8)
    hidden.at(m, n).store(result * (1 / scales)[:, None], until=end)
    with when(n % BLOCK == 0):
        hidden_scales.at(n // BLOCK, m).store(scales, until=end)
