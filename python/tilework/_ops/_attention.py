"""The forward pass of attention."""

from collections.abc import Iterator
from typing import Any

from .._runtime._arrays import Array, absent
from .._runtime._operation import Arguments
from .._runtime._plan import Plan
from ..language._attention_sums import clear_padding
from . import _attention_sizes, _tma, _traced
from ._attention_batch import MAX_DEPTH, Batch, by_head, check_scale, check_softcap
from ._attention_launch import Launcher, count_plan_words
from ._attention_mods import Mods
from ._attention_shape import Mask
from ._library_operation import (
    ArrayLike,
    FunctionLike,
    LibraryOperation,
    OperandsLike,
    Problem,
    Result,
)
from ._options import AS_WRITTEN, Options


@LibraryOperation
def attention(
    q: ArrayLike,
    k: ArrayLike,
    v: ArrayLike,
    *,
    causal: bool = False,
    scale: float | None = None,
    cu_seqlens_q: ArrayLike = None,
    cu_seqlens_k: ArrayLike = None,
    max_seqlen_q: int | None = None,
    max_seqlen_k: int | None = None,
    seqused_k: ArrayLike = None,
    page_table: ArrayLike = None,
    return_lse: bool = False,
    out: ArrayLike = None,
    out_dtype: Any = None,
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
) -> Problem:
    """Returns `softmax(scale * q @ k.T) @ v` for each head, in bf16 or f16.

    Query i of n, over m keys, stands at p = i + m - n. One that sees no key gives 0. On a GPU the
    arrays of indices are read only there, and bad entries are clamped; on the CPU they raise.

    Args:
        q: [B, S, H, D], or [T, H, D] with `cu_seqlens_q`. D is a multiple of 8, up to 256.
        k, v: [B, S, H, D]; [T, H, D] with `cu_seqlens_k`; or [pages, page, H, D] with
            `page_table`. Their heads must divide those of `q`. `v` may have another D.
        causal: whether a query sees no key past p.
        scale: any finite f32; by default 1 / √D.
        cu_seqlens_q, cu_seqlens_k: the B + 1 bounds of packed sequences.
        max_seqlen_q, max_seqlen_k: optional bounds on their lengths.
        seqused_k: how many keys each sequence uses, [B].
        page_table: the pages of each sequence, [B, most pages].
        return_lse: whether to return the natural log-sum-exp too: f32, [B, H, S] or [H, T].
        window_size: a query sees the keys from p - left to p + right; -1 is no bound.
        attention_chunk: if not 0, a query sees only the keys of p's own run of that many.
        softcap: if not 0, a scaled score s becomes softcap * tanh(s / softcap).
        sinks: [H]; exp(sink) joins the denominator of each row of its head.
        leftpad_k: each sequence's first key, [B]. `seqused_k` still counts from 0.
        plan: what `plan_attention` has returned. One that does not fit is ignored.
        score_mod: `(score, batch, head, q_index, k_index)` gives the score to use, after the scale
            and the cap. Indices count within a sequence, from its first query and its first key.
        mask_mod: `(batch, head, q_index, k_index)` gives whether the query sees the key.
        operands: arrays and numbers, by the names of those functions' further parameters.

    The other arguments are those of `matmul`.
    """
    return _Attention(locals())


class _Attention(Problem):
    is_sampled = True

    def __init__(self, given: Arguments) -> None:
        self.options = Options(*(given[name] for name in Options._fields))
        self.options.check()
        mask = Mask.create(given["causal"], given["window_size"], given["attention_chunk"])
        self.batch = Batch(given, mask)
        self.mods = Mods(given)
        if self.mods.has_mask and self.options.mode == "batch_invariant" and given["leftpad_k"]:
            raise ValueError(
                "mask_mod with leftpad_k cannot be batch_invariant: its blocks of keys count from "
                "the start of the padding"
            )
        self.scale, self.softcap = given["scale"], given["softcap"]
        q = given["q"]
        self.results = [self.options.describe_result(self.batch.result_shape, q.dtype)]
        if given["return_lse"]:
            self.results.append(Result(self.batch.lse_shape, "f32"))

    def vary(self, max_tokens: int) -> Iterator[Arguments]:
        return _attention_sizes.vary(self.batch, self.options.out, max_tokens)

    def prepare(self, plan: Plan) -> Launcher:
        batch = self.batch
        batch.check_contents(plan)
        if self.mods:
            self.mods.check_sizes(0 not in (batch.shape.queries, batch.shape.max_keys))
        scale = check_scale(self.scale, batch.shape.depth)
        softcap = check_softcap(self.softcap, scale)
        return Launcher(plan, batch, self.options, scale, softcap, self.mods)

    def fill(self, plan: Plan) -> None:
        launcher, arrays = self.prepare(plan), self.batch.arrays
        written = result = self.options.prepare_result(plan, arrays["q"], self.results[0])
        is_usable = _tma.find_major(by_head(result), ("row",))
        if not is_usable or any(map(result.may_overlap, (*arrays.values(), *self.mods.arrays))):
            written = plan.clone(result)
        plan.results = [result, *(plan.allocate(result, *each) for each in self.results[1:])]
        lse = plan.results[1].with_rank(3) if self.results[1:] else absent(3)
        if self.batch.shape.key_heads != 0:
            launcher.run(by_head(written), lse)
        if written is not result:
            plan.copy(written, result)


class _PackedAttention(_Attention):
    """The next layer's gradient has 0 times each row outside the sequences, so none may be NaN."""

    def fill(self, plan: Plan) -> None:
        super().fill(plan)
        if self.batch.shape.key_heads == 0:
            return
        arguments: dict[str, Array | int] = {
            "sequences": self.batch.sequences,
            "offsets": self.batch.read_indices(plan, "cu_seqlens_q"),
            "out": by_head(plan.results[0]),
        }
        kernel = _traced.bind(
            "attention_clear_padding", clear_padding, (MAX_DEPTH,), arguments, out="row"
        )
        self.options.launch(plan, *kernel, AS_WRITTEN)


def _check_packed(**arguments: Any) -> Problem:
    bound = attention.signature.bind(**arguments)
    bound.apply_defaults()
    return _PackedAttention(bound.arguments)


#: Takes packed queries and no `out`, and gives zeros in the rows outside the sequences.
packed_attention = LibraryOperation(_check_packed, attention.signature, name="packed_attention")


class _AttentionPlan(Problem):
    is_sampled = True

    def __init__(self, attention: _Attention) -> None:
        self.attention = attention
        self.results = [Result((count_plan_words(attention.batch, attention.mods),), "i32")]

    def vary(self, max_tokens: int) -> Iterator[Arguments]:
        changes = _attention_sizes.vary(self.attention.batch, None, max_tokens)
        return (change | {"out": None} for change in changes)

    def fill(self, plan: Plan) -> None:
        launcher, arrays = self.attention.prepare(plan), self.attention.batch.arrays
        result = arrays.get("plan") or plan.allocate(arrays["q"], *self.results[0])
        if "plan" in arrays:
            if result.dtype != "i32" or not result.is_writable or result.strides != (1,):
                raise ValueError("out must be writable, contiguous and of i32")
            if self.attention.mods.has_mask and result.shape != self.results[0].shape:
                raise ValueError(
                    f"out is {result.shape}, but this plan of a mask_mod is {self.results[0].shape}"
                )
            plan.note_write(result)
        plan.results = [result]
        launcher.write_plan(result)


def _plan_attention(q: Array, k: Array, v: Array, **keywords: Any) -> Problem:
    """Returns an i32 array for the `plan` of calls of `attention` with these arguments.

    It reads the lengths, but only the shapes of `q`, `k` and `v`, so one plan serves all layers
    with the same mask. `out` is an earlier plan of as many sequences, to be rewritten.

    With `mask_mod` it also holds which blocks are hidden, so make it again when the mask's arrays
    change.
    """
    if keywords.get("plan") is not None:
        raise TypeError("plan_attention takes no plan; to rewrite one, pass it as out")
    problem = attention.check(q, k, v, **keywords | {"plan": keywords.get("out"), "out": None})
    assert isinstance(problem, _Attention)
    return _AttentionPlan(problem)


_plan_attention.__name__ = "plan_attention"
plan_attention = LibraryOperation(_plan_attention, attention.signature)
