"""The grouped GEMM of a mixture of experts."""

import itertools
from collections.abc import Iterator
from typing import Any

from .._runtime._arrays import Array
from .._runtime._operation import Arguments
from .._runtime._plan import Plan
from . import _grouped_k, _indices, _scales
from ._gemm import Gemm, Routing
from ._library_operation import (
    ArrayLike,
    FunctionLike,
    LibraryOperation,
    OperandsLike,
    OutputsLike,
    Problem,
    Result,
    ScalesLike,
)
from ._options import Options


@LibraryOperation
def grouped_matmul(
    a: ArrayLike,
    b: ArrayLike,
    offsets: ArrayLike,
    *,
    expert_ids: ArrayLike = None,
    expert_scales: ScalesLike = None,
    row_scales: ScalesLike = None,
    column_scales: ScalesLike = None,
    a_block_scales: ArrayLike = None,
    b_block_scales: ArrayLike = None,
    out: OutputsLike = None,
    out_dtype: Any = None,
    scheduler: str | None = None,
    max_ctas: int | None = None,
    target: str | None = None,
    mode: str = "deterministic",
    pdl: bool = True,
    epilogue: FunctionLike = None,
    operands: OperandsLike = None,
    bias: ArrayLike = None,
    gather: ArrayLike = None,
    scatter: ArrayLike = None,
) -> Problem:
    """Multiplies each group of the rows of `a` by its expert's weights, in one launch.

    Rows outside every group are not written. On a GPU the offsets and ids are read only there:
    offsets that decrease or pass T are clamped, and a group with no such expert is skipped. On
    the CPU both raise, except that a negative id skips its group there too.

    Args:
        a: the rows of all groups, [T, K].
        b: the weights, [E, K, N], contiguous along K or along N.
        offsets: the G + 1 bounds of the groups, or their G ends.
        expert_ids: the expert of each group, [G]. Without it, G is E and group g has expert g.
        expert_scales: a factor for each expert, [E].
        gather: row i of the product takes row `gather[i]` of `a`, and of `a_block_scales`.
        scatter: row i of the product goes to row `scatter[i]` of the result. No two may go to the
            same one. `out` may have any number of rows.

    The other arguments are those of `matmul`. The bias and the scales of `b` have a leading
    dimension E.

    With `a [M, K]` and `b [K, N]`, the offsets are the G ends of groups along K. The result is
    [G, M, N], and an empty group gives zeros. Only `out` and the keywords up to `pdl` apply then.
    """
    if len(a.shape) != 2 or len(b.shape) not in (2, 3) or a.shape[1] != b.shape[-2]:
        raise ValueError(
            f"a is {a.shape} and b is {b.shape}, but they must be [T, K] and [E, K, N], or "
            "[M, K] and [K, N] for groups along K"
        )
    options = Options(out, out_dtype, scheduler, max_ctas, target, mode, pdl)
    scales = _scales.Scales(row_scales, column_scales, a_block_scales, b_block_scales, None)
    if len(b.shape) == 2:
        others = scales._asdict() | {"expert_ids": expert_ids, "expert_scales": expert_scales}
        others |= {"epilogue": epilogue, "operands": operands, "bias": bias}
        for name, value in (others | {"gather": gather, "scatter": scatter}).items():
            if value:
                raise ValueError(f"b is {b.shape}, so the groups lie along K, and take no {name}")
        return _grouped_k.GroupsAlongK(a, b, offsets, options)
    routing = Routing(
        gather and _indices.check(gather, "gather", rank=1),
        scatter and _indices.check(scatter, "scatter", rank=1),
        _scales.check_exactly("bias", bias, b.shape[::2]),
        expert_ids and _indices.check(expert_ids, "expert_ids", rank=1),
    )
    gemm, results = Gemm(a, b, scales, options, routing=routing).check((), epilogue, operands)
    if scatter and scatter.shape[0] != gemm.rows:
        raise ValueError(f"scatter has {scatter.shape[0]} entries, but there are {gemm.rows} rows")
    return _GroupedMatmul(gemm, results, offsets, expert_scales)


class _GroupedMatmul(Problem):
    def __init__(
        self, gemm: Gemm, results: list[Result], offsets: Array, scales: Array | None
    ) -> None:
        self.gemm, self.results = gemm, results
        self.offsets = _indices.check(offsets, "offsets", rank=1)
        self.groups = groups = (gemm.routing.ids or gemm.b).shape[0]
        if offsets.shape[0] not in (groups, groups + 1):
            raise ValueError(
                f"offsets has {offsets.shape[0]} entries, but {groups} groups need {groups + 1} "
                f"bounds or {groups} ends"
            )
        self.scales = _scales.check("expert_scales", scales, gemm.b.shape[:1])

    def vary(self, max_tokens: int) -> Iterator[Arguments]:
        lists = {name: getattr(self.gemm.routing, name) for name in ("gather", "scatter")}
        for change in self.gemm.vary_rows(max_tokens, is_folded=True):
            rows = change["a"].shape[:1]
            yield change | {name: each and each.resized(rows) for name, each in lists.items()}

    def fill(self, plan: Plan) -> None:
        gemm = self.gemm.prepare(plan, self.results)
        gather, scatter, bias, ids = gemm.routing
        if plan.is_on_host:
            plan.check(_indices.check_offsets, self.offsets, "offsets", gemm.rows)
        if plan.is_on_host and ids:
            plan.check(_check_ids, ids, gemm.b.shape[0])
        if plan.is_on_host and (gather or scatter):
            sizes = self.groups, gemm.a.shape[0], plan.results[0].shape[0]
            plan.check(_check_rows, self.offsets, ids, gather, scatter, *sizes)
        gather, scatter, ids = (
            each and _indices.to_i32(plan, each) for each in (gather, scatter, ids)
        )
        gemm._replace(routing=Routing(gather, scatter, bias, ids)).launch_grouped(
            plan,
            _indices.to_i32(plan, self.offsets),
            plan.results,
            self.scales and plan.convert(self.scales, "f32"),
        )


def _check_ids(ids: Any, experts: int) -> None:
    for index, expert in enumerate(ids.tolist()):
        if expert >= experts:
            raise ValueError(f"expert_ids[{index}] is {expert}, but there are {experts} experts")


def _check_rows(
    offsets: Any, ids: Any, gather: Any, scatter: Any, groups: int, sources: int, results: int
) -> None:
    """Checks the entries of the groups that are not skipped."""
    bounds = itertools.pairwise([0, *offsets.tolist()][-groups - 1 :])
    experts = range(groups) if ids is None else ids.tolist()
    rows = [i for own, each in zip(bounds, experts, strict=True) if each >= 0 for i in range(*own)]
    for name, indices, count in (("gather", gather, sources), ("scatter", scatter, results)):
        values, seen = [] if indices is None else indices.tolist(), set()
        for index in rows if values else ():
            if not 0 <= values[index] < count:
                raise ValueError(f"{name}[{index}] is {values[index]}, but there are {count} rows")
            if name == "scatter" and values[index] in seen:
                raise ValueError(f"scatter has row {values[index]} twice, but it does not add")
            seen.add(values[index])
