"""The backward pass of `moe`. It has no atomics, so its bits repeat."""

import functools
from collections.abc import Iterator
from typing import Any

from .._runtime._arrays import Array, absent
from .._runtime._operation import Arguments
from .._runtime._plan import Plan
from .._runtime._symbols import maximum
from ..language import _gates, _routing, _tiling
from ..language._gathered import GatheredGemm, Weights
from . import _grouped_k, _tma
from ._gemm import Gemm
from ._grouped_k import Rows
from ._library_operation import ArrayLike, FunctionLike, LibraryOperation, Problem, Result
from ._moe_kernels import Gate, Order, flatten_ids, halve, launch_sum, view_pairs
from ._options import AS_WRITTEN, Options
from ._scales import Scales
from ._traced import bind

_NO_SCALES = Scales(None, None, None, None, None)


@LibraryOperation
def moe_backward(
    d_out: ArrayLike,
    x: ArrayLike,
    w_up: ArrayLike,
    w_down: ArrayLike,
    expert_ids: ArrayLike,
    sums: ArrayLike,
    places: ArrayLike,
    offsets: ArrayLike,
    tokens: ArrayLike,
    factors: ArrayLike,
    *,
    needed: tuple[str, ...],
    down_bias: ArrayLike = None,
    activation: FunctionLike = "swiglu",
    interleaved: bool = False,
    max_ctas: int | None = None,
    target: str | None = None,
    mode: str = "deterministic",
    pdl: bool = True,
) -> Problem:
    """Takes the arguments and the further results of `moe_forward`, which has checked them.

    It returns the gradients of the arguments that `needed` names, in that order. "w_up.mT" and
    "w_down.mT" name the transposed ones. Those of `weights` and of the biases are f32.
    """
    options = Options(None, None, None, max_ctas, target, mode, pdl)
    order, gate = Order(places, offsets, tokens, factors), Gate(activation)
    layer = x, w_up, w_down, down_bias, expert_ids
    return _MoeBackward(d_out, *layer, sums, order, gate, interleaved, needed, options)


class _MoeBackward(Problem):
    def __init__(
        self,
        d_out: Array,
        x: Array,
        up: Array,
        down: Array,
        down_bias: Array | None,
        ids: Array,
        sums: Array,
        order: Order,
        gate: Gate,
        is_interleaved: bool,
        needed: tuple[str, ...],
        options: Options,
    ) -> None:
        self.d_out, self.x, self.up, self.down, self.down_bias = d_out, x, up, down, down_bias
        self.ids, self.sums, self.order, self.gate = ids, sums, order, gate
        self.is_interleaved, self.needed, self.options = is_interleaved, needed, options
        matrices = {"x": x, "w_up": up, "w_down": down}
        matrices |= {"w_up.mT": up.transposed(), "w_down.mT": down.transposed()}
        others = {"weights": ids.shape, "up_bias": up.shape[::2], "down_bias": down.shape[::2]}
        self.results = [
            Result(matrices[name].shape, x.dtype)
            if name in matrices
            else Result(others[name], "f32")
            for name in needed
        ]

    def vary(self, max_tokens: int) -> Iterator[Arguments]:
        yield {}

    def fill(self, plan: Plan) -> None:
        plan.results = [plan.allocate(self.x, *each) for each in self.results]
        wanted = {
            name.removesuffix(".mT"): each.transposed() if name.endswith(".mT") else each
            for name, each in zip(self.needed, plan.results, strict=True)
        }
        x, order, options = self.x, self.order, self.options
        d_out = _tma.readable(plan, plan.convert(self.d_out, x.dtype), ("row",))
        d_sums, weighted, dots = self._pull_back_gate(plan, d_out)

        def add_products(left: Rows, right: Rows, result: Array) -> None:
            _grouped_k.launch(plan, options, left, right, order.offsets, result)

        def add_rows(factors: Array | None, right: Rows, result: Array) -> None:
            """The sum of a group's rows is a product with a column of ones, or of factors."""
            column = _tma.allocate(plan, x, (order.factors.shape[0], 1), x.dtype)
            vector = column.permuted(0)
            plan.copy(factors, vector) if factors else plan.call(_fill_with_ones, vector)
            (experts, width), strides = result.shape, result.strides
            matrices = result.restrided((experts, 1, width), (strides[0], *strides))
            add_products(Rows(column), right, matrices)

        if result := wanted.get("weights"):
            self._add_dots(plan, d_out, dots, result)
        if result := wanted.get("w_down"):
            add_products(Rows(weighted), Rows(d_out, order.tokens), result)
        if result := wanted.get("down_bias"):
            add_rows(order.factors, Rows(d_out, order.tokens), result)
        if result := wanted.get("w_up"):
            add_products(Rows(x, order.tokens), Rows(d_sums), result)
        if result := wanted.get("up_bias"):
            add_rows(None, Rows(d_sums), result)
        if (result := wanted.get("x")) and not result.is_empty:
            rows = _tma.allocate(plan, x, (d_sums.shape[0], x.shape[1]), x.dtype)
            gemm = Gemm(d_sums, self.up.transposed(), _NO_SCALES, options)
            gemm.launch_grouped(plan, order.offsets, [rows])
            launch_sum(plan, options, self.ids.shape[1], rows, order, result)

    def _pull_back_gate(self, plan: Plan, d_out: Array) -> tuple[Array, Array, Array]:
        """Returns what `_gates.store_gradients` stores, with the columns of `w_up`'s order."""
        (experts, width, hidden), rows = self.down.shape, self.order.tokens.shape[0]
        d_sums, weighted = (
            _tma.allocate(plan, d_out, (rows, each), d_out.dtype) for each in (2 * width, width)
        )
        down = _tma.readable(plan, self.down)
        major = _tma.find_major(down)
        assert major
        sums = _tma.readable(plan, self.sums, ("row",))
        arguments = {"d_out": d_out, "down": down, **self.order._asdict(), "places": None}
        arguments["pairs"] = view_pairs(sums.restrided(d_sums.shape, sums.strides))
        halves, in_pairs = halve(d_sums, self.is_interleaved), d_sums
        if not self.is_interleaved and halves[1].is_aligned(16):
            arguments["d_gate"], arguments["d_up"] = halves
        else:
            in_pairs = d_sums if self.is_interleaved else _tma.new_padded(plan, d_sums, ("row",))
            arguments["d_pairs"] = view_pairs(in_pairs)
        majors = dict.fromkeys(("d_out", "pairs", "d_gate", "d_up", "d_pairs", "weighted"), "row")
        tracer, (*values, _) = bind(
            "moe_gate_backward",
            _multiply_backward,
            (self.gate, major == "column"),
            arguments | {"weighted": weighted, "dots": absent(2)},
            down=major,
            **majors,
        )
        choice = self.options.choose(
            plan,
            functools.partial(self.options.find_kernel, plan, tracer, {}),
            m=rows,
            n=width,
            k=hidden,
            groups=maximum(1, experts),
            k_major_b=major == "row",
            scales=True,
            epilogue=True,
            heavy_epilogue=True,
        )
        # Each warpgroup's part of a tile has a row of its own.
        part = _tiling.count_columns(choice.parameters)
        dots = plan.allocate(d_out, ((width + part - 1) // part, rows), "f32")
        self.options.launch(plan, tracer, [*values, dots], choice)
        if in_pairs is not d_sums:
            for source, half in zip(halve(in_pairs, True), halves, strict=True):
                plan.copy(source, half)
        return d_sums, weighted, dots

    def _add_dots(self, plan: Plan, d_out: Array, dots: Array, result: Array) -> None:
        arguments = {"dots": dots, "places": self.order.places, "ids": flatten_ids(plan, self.ids)}
        if self.down_bias:
            bias = plan.convert(self.down_bias, d_out.dtype).transposed()
            of_bias = _tma.allocate(plan, d_out, (d_out.shape[0], bias.shape[1]), "f32")
            Gemm(d_out, bias, _NO_SCALES, self.options).launch(plan, "matmul", (), [of_bias])
            arguments["of_bias"] = of_bias
        kernel = bind("moe_add_dots", _routing.add_dots, (), arguments | {"out": result})
        self.options.launch(plan, *kernel, AS_WRITTEN)


def _fill_with_ones(array: Any) -> None:
    array[...] = 1


def _multiply_backward(
    target: str, parameters: dict[str, str], gate: Gate, is_column_major: bool, /, **arrays: Any
) -> None:
    weights = [Weights(arrays["down"], is_column_major, None)]
    tiling = _tiling.find_tiling(target, parameters)
    gemm = GatheredGemm(arrays["d_out"], arrays["tokens"], weights, arrays["offsets"], tiling)
    d_sums = [arrays[name] for name in ("d_gate", "d_up", "d_pairs") if name in arrays]
    given = arrays["pairs"], arrays["factors"], d_sums, arrays["weighted"], arrays["dots"]
    gemm.run(functools.partial(_gates.store_gradients, gate.get(), *given))
