"""The backward pass of attention."""

from collections.abc import Callable, Iterator
from typing import Any

from .._runtime._arrays import Array
from .._runtime._operation import Arguments
from .._runtime._plan import Plan
from .._runtime._types import FLOATS
from .._tuning._table import Choice
from ..language import _attention_backward, _attention_sums
from ..language._attention_sums import SUM_WIDTH, Blocks
from . import _attention_sizes, _tma, _traced
from ._attention_batch import Batch, by_head, check_scale, check_softcap
from ._attention_shape import Mask
from ._library_operation import (
    ArrayLike,
    FunctionLike,
    LibraryOperation,
    OperandsLike,
    Problem,
    Result,
)
from ._operands import encode_f32
from ._options import AS_WRITTEN, Options


@LibraryOperation
def attention_backward(
    d_out: ArrayLike,
    q: ArrayLike,
    k: ArrayLike,
    v: ArrayLike,
    out: ArrayLike,
    lse: ArrayLike,
    *,
    causal: bool = False,
    scale: float | None = None,
    cu_seqlens_q: ArrayLike = None,
    cu_seqlens_k: ArrayLike = None,
    max_seqlen_q: int | None = None,
    max_seqlen_k: int | None = None,
    seqused_k: ArrayLike = None,
    page_table: ArrayLike = None,
    scheduler: str | None = None,
    max_ctas: int | None = None,
    target: str | None = None,
    mode: str = "deterministic",
    pdl: bool = True,
    window_size: tuple[int, int] = (-1, -1),
    attention_chunk: int = 0,
    softcap: float = 0.0,
    sinks: ArrayLike = None,
    leftpad_k: ArrayLike = None,
    plan: ArrayLike = None,
    score_mod: FunctionLike = None,
    mask_mod: FunctionLike = None,
    operands: OperandsLike = None,
    d_lse: ArrayLike = None,
    return_d_sinks: bool = False,
) -> Problem:
    """Returns the gradients `dq, dk, dv` of `attention`.

    Rows and keys that see nothing, or that no sequence uses, get zeros.

    Args:
        d_out: the gradient of the result.
        out, lse: what `attention` has returned under `return_lse`.
        scheduler: keys for the space `attention_backward`, such as "steps = ascending".
        mode: "deterministic" and "batch_invariant" add up dq in one order, and "fast" in any.
        d_lse: the gradient of `lse`, if it has one.
        return_d_sinks: whether to return the gradient of `sinks` too.

    The other arguments must be those of the forward pass. There is no gradient with `page_table`,
    `score_mod` or `mask_mod`, and `plan` is ignored.
    """
    return _AttentionBackward(locals())


def _read_blocks(parameters: dict[str, str]) -> Blocks:
    return Blocks(*(int(parameters[name]) for name in ("BM", "depth", "parts")))


def _differentiate(_: str, parameters: dict[str, str], **arguments: Any) -> None:
    names = "BN", "v_depth", "groups", "stages", "adders", "copying_warps", "copying_regs"
    fields: list[Any] = [int(parameters[name]) for name in names]
    fields += parameters["stores_async"] == "true", parameters["scheduler"]
    tiling = _attention_backward.Tiling(_read_blocks(parameters), *fields)
    _attention_backward.differentiate(tiling, **arguments)


class _AttentionBackward(Problem):
    is_sampled = True

    def __init__(self, given: Arguments) -> None:
        for name in ("page_table", "score_mod", "mask_mod", "operands"):
            if given[name]:
                raise ValueError(f"attention has no gradient with {name}")
        self.options = Options(None, None, *(given[name] for name in Options._fields[2:]))
        self.options.check()
        mask = Mask.create(given["causal"], given["window_size"], given["attention_chunk"])
        self.given, self.batch = given, Batch(given, mask)
        for names, shape, dtypes in (
            (("d_out", "out"), self.batch.result_shape, FLOATS),
            (("lse", "d_lse"), self.batch.lse_shape, ("f32",)),
        ):
            for name, array in ((each, given[each]) for each in names if given[each]):
                if array.dtype not in dtypes:
                    raise TypeError(f"{name} is {array.dtype}, but must be {' or '.join(dtypes)}")
                if array.shape != shape:
                    raise ValueError(f"{name} is {array.shape}, but must be {shape}")
        if given["return_d_sinks"] and not given["sinks"]:
            raise ValueError("return_d_sinks needs sinks")
        inputs = [*"qkv", *["sinks"] * bool(given["return_d_sinks"])]
        self.results = [Result(given[name].shape, given[name].dtype) for name in inputs]

    def vary(self, max_tokens: int) -> Iterator[Arguments]:
        for change in _attention_sizes.vary(self.batch, self.given["out"], max_tokens):
            batch = Batch(self.given | change, self.batch.mask)
            shapes = {"d_out": batch.result_shape, "lse": batch.lse_shape, "d_lse": batch.lse_shape}
            yield change | {
                name: self.given[name].resized(shape)
                for name, shape in shapes.items()
                if self.given[name]
            }

    def fill(self, plan: Plan) -> None:
        self.batch.check_contents(plan)
        scale = check_scale(self.given["scale"], self.batch.shape.depth)
        softcap = check_softcap(self.given["softcap"], scale)
        plan.results = [plan.allocate(self.given["q"], *each) for each in self.results]
        if self.batch.shape.key_heads != 0:
            _Launcher(plan, self, scale, softcap).run(*plan.results)


class _Launcher:
    def __init__(
        self, plan: Plan, problem: _AttentionBackward, scale: float, softcap: float
    ) -> None:
        self.plan, self.scale, self.softcap = plan, scale, softcap
        self.given, self.batch, self.options = problem.given, problem.batch, problem.options
        self.indices = {
            name: self.batch.read_indices(plan, name) if self.batch.has(name) else None
            for name in ("cu_seqlens_q", "cu_seqlens_k", "seqused_k", "leftpad_k")
        }
        self.choice = self._choose()
        self.blocks = _read_blocks(self.choice.parameters)

    def _choose(self) -> Choice:
        batch, mask = self.batch, self.batch.mask
        sizes = batch.shape._asdict()
        del sizes["is_packed"]
        return self.options.choose(
            self.plan,
            **sizes,
            keys=batch.key_rows,
            v_depth=batch.result_shape[-1],
            backward=True,
            causal=mask.right >= 0,
            window=batch.window,
            softcap=self.softcap != 0,
        )

    def _launch(
        self, body: Callable[..., None], constants: tuple[Any, ...], *rows: str, **arguments: Any
    ) -> None:
        """`rows` names the arguments that are row-major."""
        name = f"attention_{body.__name__}"
        kernel = _traced.bind(name, body, constants, arguments, **dict.fromkeys(rows, "row"))
        self.options.launch(self.plan, *kernel, AS_WRITTEN)

    def _allocate(self, per_block: int, *inner: int) -> Array:
        q = by_head(self.given["q"])
        blocks = self.blocks.bound(q.shape[2], self.batch.sequences * self.batch.is_packed)
        return self.plan.allocate(q, (*q.shape[:2], blocks * per_block, *inner), "f32")

    def run(self, dq: Array, dk: Array, dv: Array, d_sinks: Array | None = None) -> None:
        given, plan, blocks = self.given, self.plan, self.blocks
        offsets, v_depth = self.indices["cu_seqlens_q"], int(self.choice.parameters["v_depth"])
        dq, dk, dv = map(by_head, (dq, dk, dv))
        d_out = plan.convert(given["d_out"], dq.dtype)
        d_out, out = (
            _tma.readable(plan, by_head(each), ("row",)) for each in (d_out, given["out"])
        )
        rows = self._allocate(2 * blocks.rows)
        sums = self._allocate(blocks.parts * blocks.part_lines, SUM_WIDTH)

        self._launch(
            _attention_sums.describe_rows,
            (blocks, v_depth),
            *("out", "d_out", "rows"),
            out=out,
            d_out=d_out,
            lse=given["lse"].with_rank(3),
            d_lse=given["d_lse"] and given["d_lse"].with_rank(3),
            offsets=offsets,
            rows=rows,
        )
        self._differentiate(d_out, rows, sums, dk, dv)
        self._launch(
            _attention_sums.finish_dq,
            (blocks,),
            *("sums", "dq"),
            sums=sums,
            scale=encode_f32(self.scale),
            offsets=offsets,
            dq=dq,
        )
        self._clear_padding(dq, dk, dv)
        if d_sinks:
            self._launch(
                _attention_sums.sum_sinks,
                (blocks,),
                "rows",
                rows=rows,
                sinks=given["sinks"],
                sequences=self.batch.sequences,
                queries=dq.shape[2],
                offsets=offsets,
                d_sinks=d_sinks,
            )

    def _clear_padding(self, dq: Array, dk: Array, dv: Array) -> None:
        q_offsets, *of_keys = self.indices.values()
        for arrays, gradients in (
            ({"offsets": q_offsets}, {"dq": dq}),
            (dict(zip(("offsets", "used", "leftpad"), of_keys, strict=True)), {"dk": dk, "dv": dv}),
        ):
            if any(arrays.values()):
                self._launch(
                    _attention_sums.clear_padding,
                    (self.blocks.depth,),
                    *gradients,
                    sequences=self.batch.sequences,
                    **arrays,
                    **gradients,
                )

    def _differentiate(self, d_out: Array, rows: Array, sums: Array, dk: Array, dv: Array) -> None:
        mask, plan, parameters = self.batch.mask, self.plan, self.choice.parameters
        shares, groups = int(parameters["shares"]), int(parameters["groups"])
        k_shares, v_shares = (
            plan.allocate(each, (each.shape[0], each.shape[1] * shares, *each.shape[2:]), "f32")
            if shares > 1
            else each
            for each in (dk, dv)
        )
        arrays: dict[str, Array | None] = {
            name: _tma.readable(plan, by_head(self.given[name]), ("row",)) for name in "qkv"
        }
        names = "q_offsets", "k_offsets", "used", "leftpad"
        arrays |= zip(names, self.indices.values(), strict=True)
        arrays |= {"d_out": d_out, "rows": rows, "sums": sums, "dk": k_shares, "dv": v_shares}
        scalars = {"sequences": self.batch.sequences, "scale": encode_f32(self.scale)}
        scalars |= mask._asdict() if mask.hides_first_keys else {"right": mask.right}
        scalars |= {"cap": encode_f32(self.softcap)} if self.softcap else {}
        # The count of shares is no part of the kernel.
        choice = self.choice._replace(parameters=parameters | {"shares": ""})
        for first_part in range(0, self.blocks.parts, groups):
            scalars |= {"first_part": first_part} if groups < self.blocks.parts else {}
            arguments, majors = {**scalars, **arrays}, dict.fromkeys(arrays, "row")
            kernel = _traced.bind("attention_backward", _differentiate, (), arguments, **majors)
            self.options.launch(plan, *kernel, choice)
        if shares > 1:
            outputs = {"k_shares": k_shares, "v_shares": v_shares, "dk": dk, "dv": dv}
            self._launch(_attention_sums.add_shares, (self.blocks.depth,), *outputs, **outputs)
