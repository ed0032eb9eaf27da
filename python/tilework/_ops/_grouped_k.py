"""The GEMM of groups along K: the gradient of a grouped GEMM's weights."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from .._runtime._arrays import Array
from .._runtime._operation import Arguments
from .._runtime._plan import Plan
from ..language import _grouped_k, _tiling
from . import _indices, _tma, _traced
from ._gemm import CONVERSION_HINT
from ._library_operation import Problem
from ._options import Options


class Rows(NamedTuple):
    """An operand with a row for each position along K."""

    matrix: Array
    #: Position k then has row `gather[k]`. The indices are i32.
    gather: Array | None = None


def _multiply(target: str, parameters: dict[str, str], has_ends: bool, **arrays: Any) -> None:
    _grouped_k.multiply(_tiling.find_tiling(target, parameters), has_ends, **arrays)


def launch(
    plan: Plan, options: Options, left: Rows, right: Rows, offsets: Array, result: Array
) -> None:
    """Sets `result[g]` to `left.T @ right` over the rows of group g. One may be gathered."""
    if result.is_empty:
        return
    if _tma.find_major(result) == "column":
        return launch(plan, options, right, left, offsets, result.transposed())
    a, b = (_tma.readable(plan, each.matrix, ("row",)) for each in (left, right))
    is_apart = not any(map(result.may_overlap, (a, b, offsets)))
    is_direct = is_apart and _tma.find_major(result)
    c = result if is_direct else _tma.new_padded(plan, result, ("row",))
    groups, m, n = c.shape
    arguments = {"a": a.transposed(), "b": b, "offsets": offsets, "c": c}
    kernel = _traced.bind(
        "grouped_k",
        _multiply,
        (offsets.shape[0] == groups,),
        {"a_lines": left.gather, "b_lines": right.gather, **arguments},
        a="column",
        b="row",
        c="row",
    )
    choice = options.choose(
        plan,
        m=m,
        n=n,
        k=(right.gather or b).shape[0],
        groups=groups,
        along_k=True,
        k_major_a=False,
        k_major_b=False,
        f32_result=c.dtype == "f32",
    )
    options.launch(plan, *kernel, choice)
    if c is not result:
        plan.copy(c, result)


class GroupsAlongK(Problem):
    def __init__(self, a: Array, b: Array, offsets: Array, options: Options) -> None:
        options.check()
        if a.dtype != b.dtype or a.dtype not in ("bf16", "f16"):
            raise TypeError(
                f"a is {a.dtype} and b is {b.dtype}, but for groups along K both must be bf16 or "
                "both f16" + CONVERSION_HINT * ("f32" in (a.dtype, b.dtype))
            )
        if isinstance(options.out, tuple):
            raise TypeError("groups along K have one result, so out must be an array")
        self.a, self.b, self.options = a, b, options
        self.offsets = _indices.check(offsets, "offsets", rank=1)
        # Only `out` can tell that the offsets are G + 1 bounds.
        ends = offsets.shape[0]
        has_bounds = options.out and options.out.shape[:1] == (ends - 1,)
        shape = ends - 1 if has_bounds else ends, a.shape[0], b.shape[1]
        self.results = [options.describe_result(shape, a.dtype)]

    def vary(self, max_tokens: int) -> Iterator[Arguments]:
        (m, _), (_, n) = self.a.shape, self.b.shape
        for k in range(1, max_tokens + 1):
            yield {"a": self.a.resized((m, k)), "b": self.b.resized((k, n))}

    def fill(self, plan: Plan) -> None:
        result = self.options.prepare_result(plan, self.a, self.results[0])
        plan.results = [result]
        if plan.is_on_host:
            plan.check(_indices.check_offsets, self.offsets, "offsets", self.b.shape[0])
        offsets = _indices.to_i32(plan, self.offsets)
        launch(plan, self.options, Rows(self.a.transposed()), Rows(self.b), offsets, result)
