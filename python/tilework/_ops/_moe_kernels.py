"""Launches the kernels that only `moe` has, which are traced from `tilework.language`."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from .._runtime._arrays import Array
from .._runtime._plan import Compilable, Plan
from .._runtime._symbols import maximum
from .._tuning._table import Choice
from ..language import _epilogues, _gates, _routing
from ..language._arrays import ArrayType, strided
from ..language._gathered import BLOCK, GatheredGemm, Weights
from ..language._signatures import Argument
from ..language._tracing import trace_kernel
from ..language._types import i32, to_dtype
from . import _indices, _tma
from ._attention_block_mask import WARPGROUP_ROWS
from ._frozen import Function
from ._gemm import Gemm
from ._options import AS_WRITTEN, Options


class _Tracer(NamedTuple):
    name: str
    #: Takes the variant's target and parameters, the constants, and by keyword the arguments.
    body: Callable[..., None]
    constants: tuple[Any, ...]
    arguments: tuple[Argument, ...]

    def trace(self, target: str, parameters: dict[str, str]) -> str:
        @functools.wraps(self.body)
        def run(*values: Any) -> None:
            named = {each.name: value for each, value in zip(self.arguments, values, strict=True)}
            self.body(target, parameters, *self.constants, **named)

        return trace_kernel(run, self.name, list(self.arguments))


def _bind(
    name: str,
    body: Callable[..., None],
    constants: tuple[Any, ...],
    arguments: dict[str, Array | int | None],
    **majors: str,
) -> tuple[_Tracer, list[Array | int]]:
    """Leaves out the arguments that are None. An array without a major may have any strides."""

    def describe(name: str, value: Array | int) -> Argument:
        if not isinstance(value, Array):
            return Argument(name, i32)
        order = _epilogues.ORDERS[majors[name]] if name in majors else strided
        return Argument(name, ArrayType(len(value.shape), to_dtype(value.dtype), order))

    given = {name: value for name, value in arguments.items() if value is not None}
    described = tuple(map(describe, given, given.values()))
    return _Tracer(name, body, constants, described), list(given.values())


class Entries(NamedTuple):
    """The router's T * top entries, and the same sorted by expert."""

    top: int
    ids: Array
    weights: Array
    #: Each entry's row among the sorted ones.
    places: Array
    offsets: Array
    tokens: Array
    factors: Array


def _sort(_target: str, _parameters: dict[str, str], **arguments: Any) -> None:
    _routing.sort(**arguments)


def launch_sort(plan: Plan, options: Options, ids: Array, weights: Array, experts: int) -> Entries:
    top = ids.shape[1]
    ids = plan.merge(ids if ids.dtype == "i64" else _indices.to_i32(plan, ids), 2)
    places, tokens, factors = (
        plan.allocate(ids, ids.shape, each) for each in ("i32", "i32", "f32")
    )
    offsets = plan.allocate(ids, (experts + 1,), "i32")
    entries = Entries(top, ids, plan.merge(weights, 2), places, offsets, tokens, factors)
    options.launch(plan, *_bind("moe_sort", _sort, (), entries._asdict()), AS_WRITTEN)
    return entries


def _add_up(_target: str, _parameters: dict[str, str], top: int, **arguments: Any) -> None:
    _routing.add_up(top=top, **{"bias": None} | arguments)


def launch_sum(
    plan: Plan, options: Options, results: Array, entries: Entries, bias: Array | None, out: Array
) -> None:
    arguments: dict[str, Array | int | None] = {
        "results": results,
        "places": entries.places,
        "ids": entries.ids,
        "weights": entries.weights,
        "bias": bias,
        "out": out,
    }
    bound = _bind("moe_sum", _add_up, (int(entries.top),), arguments, results="row", out="row")
    options.launch(plan, *bound, AS_WRITTEN)


class Gate(NamedTuple):
    """An activation. As an epilogue, it takes the gate and up from alternate columns."""

    activation: str | Function

    def get(self) -> _gates.Activation:
        own = self.activation
        return _gates.ACTIVATIONS[own] if isinstance(own, str) else own.thaw()

    def thaw(self) -> Callable[..., Any]:
        return _gates.on_pairs(self.get())


def _multiply_gated(
    target: str, parameters: dict[str, str], gate: Gate, is_column_major: bool, /, **arrays: Any
) -> None:
    weights = [
        Weights(arrays[name], is_column_major, arrays.get(f"{name}_scales"))
        for name in ("gate", "up")
    ]
    tiling, scales = _epilogues.find_tiling(target, parameters), arrays.get("x_scales")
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
    results = arrays["hidden"], arrays.get("hidden_scales")
    gemm.run(functools.partial(_gates.store_gated, gate.get(), tiling.is_swapped, biases, *results))


def _halve(array: Array | None, is_interleaved: bool) -> tuple[Array | None, Array | None]:
    """Returns the gate's columns, and those of up."""
    if array is None:
        return None, None
    *shape, width = array.shape
    *strides, step = array.strides
    apart = (step, 2 * step) if is_interleaved else (width // 2 * step, step)
    both = array.restrided((2, *shape, width // 2), (apart[0], *strides, apart[1]))
    return both.select([0]), both.select([1])


def _share_tile(choice: Choice, quantizes: bool) -> Choice:
    """Takes the choice for the whole of `w_up`, and returns the tile in each half of it."""
    rows, columns, stages = (int(choice.parameters[name]) for name in ("BM", "BN", "stages"))
    is_swapped = _epilogues.is_swapped(choice.parameters)
    own = BLOCK if quantizes else max(columns // 2, WARPGROUP_ROWS)
    changed = {
        "BN": own,
        "groups": (own if is_swapped else rows) // WARPGROUP_ROWS,
        "stages": min(stages, stages * (rows + columns) // (rows + 2 * own)),
    }
    return choice._replace(parameters=choice.parameters | {k: str(v) for k, v in changed.items()})


def launch_gate(
    plan: Plan,
    gemm: Gemm,
    gate: Gate,
    is_interleaved: bool,
    entries: Entries,
    hidden: Array,
    hidden_scales: Array | None,
) -> None:
    """Multiplies the gathered tokens by the gate and by up, side by side."""
    majors = gemm.majors
    halves = [each.transposed() for each in _halve(gemm.b, is_interleaved) if each]
    # Both need the same major, also where only the second is not aligned.
    major = _tma.find_major(halves[0], majors) or majors[0]
    matrices = [_tma.readable(plan, each, (major,)) for each in halves]
    x = _tma.readable(plan, gemm.a, ("row",))
    x_scales, scales = (each and plan.convert(each, "f32") for each in gemm.scales[2:4])
    arguments: dict[str, Array | int | None] = {"x": x, "x_scales": x_scales}
    arguments |= {"tokens": entries.tokens, "offsets": entries.offsets}
    for names, pair in (
        (("gate", "up"), matrices),
        (("gate_bias", "up_bias"), _halve(gemm.routing.bias, is_interleaved)),
        (("gate_scales", "up_scales"), _halve(scales, is_interleaved)),
    ):
        arguments |= zip(names, pair, strict=True)
    arguments |= {"hidden": hidden, "hidden_scales": hidden_scales}
    orders = {"x": "row", "gate": major, "up": major, "hidden": "row"}
    tracer, values = _bind(
        "moe_gate", _multiply_gated, (gate, major == "column"), arguments, **orders
    )

    def find_kernel(choice: Choice) -> Compilable:
        return gemm.options.find_kernel(plan, tracer, {}, _share_tile(choice, gemm.promotes))

    choice = gemm.options.choose(
        plan,
        # The built-in activations spill nowhere.
        None if isinstance(gate.activation, str) else find_kernel,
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
    )
    gemm.options.launch(plan, tracer, values, _share_tile(choice, gemm.promotes))
