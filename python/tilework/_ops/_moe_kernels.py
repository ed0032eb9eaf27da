"""Launches the kernels that only `moe` has, which are traced from `tilework.language`."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from .._runtime._arrays import Array
from .._runtime._plan import Plan
from .._runtime._symbols import maximum
from ..language import _activations, _gates, _routing, _tiling
from ..language._gathered import GatheredGemm, Weights
from . import _indices, _tma
from ._frozen import Function
from ._gemm import Gemm
from ._options import AS_WRITTEN, Options
from ._traced import bind


class Order(NamedTuple):
    """The router's T * top entries, sorted by expert."""

    #: Each entry's row among the sorted ones, or -1.
    places: Array
    offsets: Array
    #: The token and the router's weight of each row.
    tokens: Array
    factors: Array


def flatten_ids(plan: Plan, ids: Array) -> Array:
    return plan.merge(ids if ids.dtype == "i64" else _indices.to_i32(plan, ids), 2)


def launch_sort(
    plan: Plan,
    options: Options,
    top: int,
    ids: Array,
    weights: Array,
    experts: int,
    is_stable: bool,
) -> Order:
    """Takes flat ids and weights."""
    places, tokens, factors = (
        plan.allocate(ids, ids.shape, each) for each in ("i32", "i32", "f32")
    )
    order = Order(places, plan.allocate(ids, (experts + 1,), "i32"), tokens, factors)
    arguments = order._asdict() | {"top": top, "ids": ids, "weights": weights}
    options.launch(plan, *bind("moe_sort", _routing.sort, (is_stable,), arguments), AS_WRITTEN)
    return order


def launch_sum(
    plan: Plan, options: Options, top: int, results: Array, order: Order, out: Array, **bias: Array
) -> None:
    """A `bias` comes with the flat `ids` and `weights`."""
    arguments = {"results": results, "places": order.places, **bias, "out": out}
    kernel = bind("moe_sum", _routing.add_up, (int(top),), arguments, results="row", out="row")
    options.launch(plan, *kernel, AS_WRITTEN)


class Gate(NamedTuple):
    """An activation. As an epilogue, it takes the gate and up from alternate columns."""

    activation: str | Function
    #: Whether that has the sums as a second result.
    keeps_sums: bool = False

    def get(self) -> _activations.Activation:
        own = self.activation
        return _activations.BY_NAME[own] if isinstance(own, str) else own.thaw()

    def thaw(self) -> Callable[..., Any]:
        return _activations.on_pairs(self.get(), self.keeps_sums)


def view_pairs(sums: Array) -> Array:
    """Takes rows of 16 bits that TMA can take, and returns each two columns as an i32."""
    rows, columns = sums.shape
    words = dataclasses.replace(sums, dtype="i32")
    return words.restrided((rows, columns // 2), (sums.strides[0] // 2, 1))


def halve(array: Array, is_interleaved: bool) -> list[Array]:
    """Returns the gate's columns, and those of up."""
    *shape, width = array.shape
    *strides, step = array.strides
    apart = (step, 2 * step) if is_interleaved else (width // 2 * step, step)
    both = array.restrided((2, *shape, width // 2), (apart[0], *strides, apart[1]))
    return [both.select([0]), both.select([1])]


def _multiply_gated(
    target: str, parameters: dict[str, str], gate: Gate, is_column_major: bool, /, **arrays: Any
) -> None:
    weights = [
        Weights(arrays[name], is_column_major, arrays.get(f"{name}_scales"))
        for name in ("gate", "up")
    ]
    tiling, scales = _tiling.find_tiling(target, parameters), arrays.get("x_scales")
    gemm = GatheredGemm(
        arrays["x"],
        arrays["tokens"],
        weights,
        arrays["offsets"],
        tiling,
        promotes=bool(scales),
        a_block_scales=scales,
    )
    biases = [arrays[name] for name in ("gate_bias", "up_bias") if name in arrays]
    results = arrays["hidden"], arrays.get("hidden_scales"), arrays.get("pairs")
    gemm.run(functools.partial(_gates.store_gated, gate.get(), tiling.is_swapped, biases, *results))


def launch_gate(
    plan: Plan,
    gemm: Gemm,
    gate: Gate,
    is_interleaved: bool,
    order: Order,
    hidden: Array,
    hidden_scales: Array | None,
    sums: Array | None,
) -> None:
    """Multiplies the gathered tokens by the gate and by up, side by side.

    `sums` gets the products before the activation, in alternate columns.
    """
    majors = gemm.majors
    halves = [each.transposed() for each in halve(gemm.b, is_interleaved)]
    # Both need the same major, also where only the second is not aligned.
    major = _tma.find_major(halves[0], majors) or majors[0]
    x = _tma.readable(plan, gemm.a, ("row",))
    x_scales, scales = (each and plan.convert(each, "f32") for each in gemm.scales[2:4])
    arguments = {"x": x, "x_scales": x_scales, "tokens": order.tokens, "offsets": order.offsets}
    arguments["gate"], arguments["up"] = (_tma.readable(plan, each, (major,)) for each in halves)
    for name, array in (("bias", gemm.routing.bias), ("scales", scales)):
        if array:
            arguments[f"gate_{name}"], arguments[f"up_{name}"] = halve(array, is_interleaved)
    arguments |= {"hidden": hidden, "hidden_scales": hidden_scales}
    arguments["pairs"] = sums and view_pairs(sums)
    orders = {"x": "row", "gate": major, "up": major, "hidden": "row", "pairs": "row"}
    tracer, values = bind(
        "moe_gate", _multiply_gated, (gate, major == "column"), arguments, **orders
    )
    find_kernel = functools.partial(gemm.options.find_kernel, plan, tracer, {})
    choice = gemm.options.choose(
        plan,
        # By themselves, the built-in activations spill nowhere.
        None if isinstance(gate.activation, str) and not sums else find_kernel,
        m=hidden.shape[0],
        n=gemm.b.shape[2],
        k=x.shape[1],
        groups=maximum(1, gemm.b.shape[0]),
        element_bytes=x.itemsize,
        k_major_b=major == "row",
        promotes=gemm.promotes,
        block_scales=gemm.promotes,
        epilogue=True,
        pairs=True,
        gated=True,
    )
    gemm.options.launch(plan, tracer, values, choice)
