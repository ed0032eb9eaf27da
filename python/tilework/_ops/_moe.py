"""A mixture-of-experts layer: a sort, two grouped GEMMs and a sum."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from .._runtime._arrays import Array
from .._runtime._operation import Arguments
from .._runtime._plan import Plan
from .._runtime._types import FP8
from ..language import _activations
from ..language._gathered import BLOCK
from ..language._routing import MAX_EXPERTS
from . import _indices, _scales, _tma
from ._epilogue import Epilogue
from ._frozen import Function
from ._gemm import CONVERSION_HINT, INPUT_TYPES, Gemm, Routing
from ._library_operation import ArrayLike, FunctionLike, LibraryOperation, Problem, Result
from ._moe_kernels import Gate, Order, flatten_ids, launch_gate, launch_sort, launch_sum
from ._options import Options
from ._scales import Scales


@LibraryOperation
def moe(
    x: ArrayLike,
    w_up: ArrayLike,
    w_down: ArrayLike,
    expert_ids: ArrayLike,
    weights: ArrayLike,
    *,
    activation: FunctionLike = "swiglu",
    up_bias: ArrayLike = None,
    down_bias: ArrayLike = None,
    interleaved: bool = False,
    x_block_scales: ArrayLike = None,
    up_block_scales: ArrayLike = None,
    down_block_scales: ArrayLike = None,
    out: ArrayLike = None,
    out_dtype: Any = None,
    max_ctas: int | None = None,
    target: str | None = None,
    mode: str = "deterministic",
    pdl: bool = True,
) -> Problem:
    """Runs each token through its experts' gated MLPs, and sums the results with its weights.

    The ids and weights are read only on the device, so a captured graph follows them.

    Args:
        x: the tokens, [T, H].
        w_up: [E, H, 2I], with the gate's columns first.
        w_down: [E, I, H]. Both may be contiguous along either of their last dimensions.
        expert_ids: [T, top]. An id that is negative, or E or more, adds nothing.
        weights: the router's factors, [T, top].
        activation: "swiglu", "geglu", "geglu_tanh", "gpt_oss", or a function of the gate and up
            in `tilework.language`.
        up_bias: [E, 2I], in the order of the columns of `w_up`.
        down_bias: [E, H].
        interleaved: whether the gate has the even columns, and up the odd ones.
        x_block_scales: for FP8, [T, H / 128].
        up_block_scales: [E, H / 128, 2I / 128].
        down_block_scales: [E, I / 128, H / 128].

    The other arguments are those of `matmul`.
    """
    options = Options(out, out_dtype, None, max_ctas, target, mode, pdl)
    options.check()
    _check_weights(x, w_up, w_down)
    if not isinstance(interleaved, bool):
        raise TypeError(f"interleaved must be a bool, not {type(interleaved)}")
    if not isinstance(activation, Function) and activation not in _activations.BY_NAME:
        names = ", ".join(_activations.BY_NAME)
        raise ValueError(f"activation is {activation!r}, but must be a function or one of {names}")
    _indices.check(expert_ids, "expert_ids", rank=2)
    if expert_ids.shape[0] != x.shape[0]:
        raise ValueError(f"expert_ids is {expert_ids.shape}, but x has {x.shape[0]} tokens")
    _scales.check_exactly("weights", weights, expert_ids.shape)
    scales = x_block_scales, up_block_scales, down_block_scales
    _check_block_scales(x, w_down, interleaved, *scales)
    up, down = (
        _Layer(matrices, _scales.check_exactly(name, bias, matrices.shape[::2]), own)
        for name, matrices, bias, own in (
            ("up_bias", w_up, up_bias, up_block_scales),
            ("down_bias", w_down, down_bias, down_block_scales),
        )
    )
    return _Moe(x, x_block_scales, up, down, expert_ids, weights, activation, interleaved, options)


def _check_for_training(**arguments: Any) -> Problem:
    problem = moe.check(**arguments)
    assert isinstance(problem, _Moe)
    problem.keep_for_backward()
    return problem


#: Also returns the first GEMM's sums in alternate columns, and the `Order`.
moe_forward = LibraryOperation(_check_for_training, moe.signature, name="moe_forward")


def _check_weights(x: Array, up: Array, down: Array) -> None:
    fits = (len(x.shape), len(down.shape)) == (2, 3) and down.shape[2] == x.shape[1]
    if not fits or up.shape != (down.shape[0], down.shape[2], 2 * down.shape[1]):
        raise ValueError(
            f"x is {x.shape}, w_up is {up.shape} and w_down is {down.shape}, but they must be "
            "[T, H], [E, H, 2I] and [E, I, H]; the weights of a linear layer need .mT"
        )
    if not x.dtype == up.dtype == down.dtype or x.dtype not in INPUT_TYPES:
        raise TypeError(
            f"x is {x.dtype}, w_up is {up.dtype} and w_down is {down.dtype}, but all must be bf16, "
            f"all f16 or all {FP8}" + CONVERSION_HINT * ("f32" in (x.dtype, up.dtype))
        )
    if up.shape[0] > MAX_EXPERTS:
        raise ValueError(f"there are {up.shape[0]} experts, but at most {MAX_EXPERTS} may be")


def _check_block_scales(x: Array, down: Array, interleaved: bool, *scales: Array | None) -> None:
    names = "x_block_scales", "up_block_scales", "down_block_scales"
    if any((each is None) == (x.dtype == FP8) for each in scales):
        raise TypeError(f"{FP8} needs all of {', '.join(names)}, and other types take none")
    if x.dtype != FP8:
        return
    experts, width, hidden = down.shape
    if interleaved or width % BLOCK:
        raise ValueError(
            f"the gate and up must not share a block of scales, so I must be a multiple of {BLOCK} "
            f"and not interleaved, but I is {width} and interleaved is {interleaved}"
        )
    along_h, along_i = (hidden + BLOCK - 1) // BLOCK, width // BLOCK
    shapes = (x.shape[0], along_h), (experts, along_h, 2 * along_i), (experts, along_i, along_h)
    for name, each, shape in zip(names, scales, shapes, strict=True):
        _scales.check_exactly(name, each, shape)


class _Layer(NamedTuple):
    #: [E, K, N].
    matrices: Array
    bias: Array | None
    block_scales: Array | None


class _Moe(Problem):
    def __init__(
        self,
        x: Array,
        x_scales: Array | None,
        up: _Layer,
        down: _Layer,
        ids: Array,
        weights: Array,
        activation: str | Function,
        interleaved: bool,
        options: Options,
    ) -> None:
        self.x, self.x_scales, self.up, self.down = x, x_scales, up, down
        self.ids, self.weights, self.options = ids, weights, options
        self.gate, self.is_interleaved = Gate(activation), interleaved
        # Probing it also checks that the activation is elementwise.
        self.on_pairs = Epilogue.check(self.gate, None, up.matrices.shape[1:])
        self.dtype = "bf16" if x.dtype == FP8 else x.dtype
        self.results = [options.describe_result(x.shape, self.dtype)]

    def keep_for_backward(self) -> None:
        self.gate = self.gate._replace(keeps_sums=True)
        self.on_pairs = Epilogue.check(self.gate, None, self.up.matrices.shape[1:])
        (experts, _, width), rows = self.up.matrices.shape, math.prod(self.ids.shape)
        # The rows are padded for TMA.
        self.results.append(Result((rows, (width + 7) // 8 * 8), self.dtype))
        self.results += [Result((each,), "i32") for each in (rows, experts + 1, rows)]
        self.results.append(Result((rows,), "f32"))

    def vary(self, max_tokens: int) -> Iterator[Arguments]:
        by_token = {"x": self.x, "x_block_scales": self.x_scales, "out": self.options.out}
        by_token |= {"expert_ids": self.ids, "weights": self.weights}
        for tokens in range(1, max_tokens + 1):
            yield {
                name: each and each.resized((tokens, each.shape[1]))
                for name, each in by_token.items()
            }

    def fill(self, plan: Plan) -> None:
        out = self.options.prepare_result(plan, self.x, self.results[0])
        plan.results, is_kept = [out], self.gate.keeps_sums
        if out.is_empty and not is_kept:
            return
        # The GEMMs write only their own arrays.
        options = self.options._replace(out=None, out_dtype=None)
        top, experts = self.ids.shape[1], self.up.matrices.shape[0]
        ids, weights = flatten_ids(plan, self.ids), plan.merge(self.weights, 2)
        order = launch_sort(plan, options, top, ids, weights, experts, is_stable=is_kept)
        sums = plan.allocate(self.x, *self.results[1]) if is_kept else None
        if sums:
            plan.results = [out, sums, *order]
        hidden, hidden_scales = self._multiply_up(plan, options, order, sums)

        results = _tma.allocate(plan, self.x, (hidden.shape[0], out.shape[1]), self.dtype)
        scales = Scales(order.factors, None, hidden_scales, self.down.block_scales, None)
        down = Gemm(hidden, self.down.matrices, scales, options)
        down.launch_grouped(plan, order.offsets, [results])

        # Unlike x, these are still read while the result is written.
        bias = {"ids": ids, "weights": weights, "bias": self.down.bias} if self.down.bias else {}
        is_apart = out.strides[1] == 1 and not any(map(out.may_overlap, bias.values()))
        written = out if is_apart else plan.allocate(out, out.shape, out.dtype)
        launch_sum(plan, options, top, results, order, written, **bias)
        if not is_apart:
            plan.copy(written, out)

    def _multiply_up(
        self, plan: Plan, options: Options, order: Order, sums: Array | None
    ) -> tuple[Array, Array | None]:
        """Returns the activations of the sorted entries, and their block scales."""
        x, (matrices, bias, scales) = self.x, self.up
        rows, width = order.tokens.shape[0], self.down.matrices.shape[1]
        hidden = _tma.allocate(plan, x, (rows, width), x.dtype)
        sums = sums and sums.restrided((rows, 2 * width), sums.strides)
        gemm = Gemm(x, matrices, Scales(None, None, self.x_scales, scales, None), options)
        gemm = gemm._replace(routing=Routing(gather=order.tokens, bias=bias))
        if self.is_interleaved and _tma.find_major(matrices.transposed()) != "row":
            # TMA cannot take every other element, so the epilogue pairs the columns.
            results = [hidden, sums] if sums else [hidden]
            gemm._replace(epilogue=self.on_pairs).launch_grouped(plan, order.offsets, results)
            return hidden, None
        hidden_scales = scales and plan.allocate(x, (width // BLOCK, rows), "f32")
        launch_gate(plan, gemm, self.gate, self.is_interleaved, order, hidden, hidden_scales, sums)
        return hidden, hidden_scales and hidden_scales.transposed()
