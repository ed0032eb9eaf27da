"""What the dense and the grouped GEMM share: checks and the launch."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from .._runtime._arrays import Array, absent
from .._runtime._operation import Arguments
from .._runtime._plan import Plan
from .._runtime._symbols import maximum
from .._runtime._types import FP8
from . import _tma
from ._epilogue import Epilogue
from ._frozen import Function
from ._library_operation import Result
from ._operands import Operands
from ._options import Options
from ._scales import Scales
from ._traced import Tracer

INPUT_TYPES = ("bf16", "f16", FP8)
CONVERSION_HINT = "; convert the tensors or the model, or use torch.autocast"
# The promotion interval: how much of K the tensor cores sum at their low FP8 precision.
_INTERVAL = 256


class Routing(NamedTuple):
    """The arrays of a grouped GEMM that a traced kernel reads. The indices are i32."""

    gather: Array | None = None
    scatter: Array | None = None
    #: [E, N].
    bias: Array | None = None
    #: The expert of each group.
    ids: Array | None = None

    def list_traced(self) -> dict[str, Array]:
        """Returns those that the library's kernel does not take, and the ids for a bias."""
        own = self if self.bias else self._replace(ids=None)
        return {name: each for name, each in own._asdict().items() if each}


class _Identity(NamedTuple):
    def thaw(self) -> Callable[..., Any]:
        return lambda acc: acc


class Gemm(NamedTuple):
    """`a @ b`, where `b` may have a leading dimension of experts, or both one of a batch."""

    a: Array
    b: Array
    scales: Scales
    #: Its `out` may be a tuple.
    options: Options
    epilogue: Epilogue | None = None
    routing: Routing = Routing()

    @property
    def rows(self) -> int:
        """Of the product."""
        return self.routing.gather.shape[0] if self.routing.gather else self.a.shape[-2]

    @property
    def majors(self) -> tuple[str, ...]:
        """Those in which the tensor cores take the operands."""
        return ("row",) if self.a.dtype == FP8 else _tma.ANY_MAJOR

    def check(
        self, batch: tuple[int, ...], function: Function | None, operands: Operands | None
    ) -> tuple["Gemm", list[Result]]:
        """Takes the leading dimensions of the result, and the epilogue."""
        a, b = self.a, self.b
        self.options.check()
        if a.dtype != b.dtype or a.dtype not in INPUT_TYPES:
            raise TypeError(
                f"a is {a.dtype} and b is {b.dtype}, but both must be bf16, both f16 or both {FP8}"
                + CONVERSION_HINT * ("f32" in (a.dtype, b.dtype))
            )
        shape = (*batch, self.rows, b.shape[-1])
        needs_stand_in = self.routing.list_traced() and not function and not operands
        epilogue = Epilogue.check(_Identity() if needs_stand_in else function, operands, shape)
        halves = epilogue.outline.halves if epilogue else (False,)
        results = [
            options.describe_result(
                (*batch, self._count_result_rows(options.out), shape[-1] // (1 + is_half)),
                "bf16" if a.dtype == FP8 else a.dtype,
            )
            for options, is_half in zip(self._split_options(len(halves)), halves, strict=True)
        ]
        return self._replace(scales=self.scales.check(a, b, self.rows), epilogue=epilogue), results

    def _count_result_rows(self, out: Array | None) -> int:
        return out.shape[0] if self.routing.scatter and out and out.shape else self.rows

    def _split_options(self, count: int) -> list[Options]:
        """Returns the options for each result."""
        out: Any = self.options.out
        outs = out if isinstance(out, tuple) else (out,) * (1 if out else count)
        if len(outs) != count:
            raise ValueError(f"the call has {count} results, but out has arrays for {len(outs)}")
        return [self.options._replace(out=each) for each in outs]

    def prepare(self, plan: Plan, results: list[Result]) -> "Gemm":
        """Gives the plan its results."""
        pairs = zip(self._split_options(len(results)), results, strict=True)
        plan.results = [options.prepare_result(plan, self.a, each) for options, each in pairs]
        for (first, one), (second, other) in itertools.combinations(enumerate(plan.results), 2):
            if one.starts_with(other):
                raise ValueError(f"out[{first}] and out[{second}] are the same memory")
        epilogue = self.epilogue and self.epilogue.prepare(plan, results[0].shape[:-2])
        return self._replace(epilogue=epilogue)

    @property
    def operands(self) -> dict[str, Array]:
        return self.epilogue.arrays if self.epilogue else {}

    def change_operands(self, function: Callable[[Array], Array]) -> "Gemm":
        return self._replace(epilogue=self.epilogue and self.epilogue.change(function))

    @property
    def inputs(self) -> list[Array]:
        return [self.a, self.b, *filter(None, self.scales), *self.operands.values()]

    @property
    def promotes(self) -> bool:
        """FP8 promotion: whether the MMAs' accumulator is added to a second one at intervals."""
        is_precise = self.a.dtype == FP8 and self.options.mode != "fast"
        return is_precise or self.scales.a_block_scales is not None

    @property
    def is_plain(self) -> bool:
        return not self.promotes and not any(self.scales)

    def list_scales(self, plan: Plan) -> list[Array]:
        """Returns the four arrays of scales that the kernels take."""
        rows, columns, a_blocks, b_blocks, _ = self.scales
        rank = len(self.b.shape)
        return [
            rows or absent(1),
            columns or absent(rank - 1),
            # A ring copies nothing smaller than a word without waiting for it.
            plan.convert(a_blocks, "f32") if a_blocks else absent(2),
            plan.convert(b_blocks, "f32") if b_blocks else absent(rank),
        ]

    def _describe_scales(self) -> dict[str, Any]:
        parameters: dict[str, Any] = {}
        for kind, array in zip(("row", "column"), self.scales, strict=False):
            if array:
                parameters |= {f"{kind}_scales": True, f"{kind}_dtype": array.dtype}
        if self.scales.a_block_scales:
            parameters["block_scales"] = True
        if self.scales.bias:
            parameters["bias_dtype"] = self.scales.bias.dtype
        return parameters | ({"interval": _INTERVAL} if self.promotes else {})

    def launch(
        self,
        plan: Plan,
        name: str,
        others: Sequence[Array | int],
        results: Sequence[Array],
        groups: int | None = None,
        **parameters: Any,
    ) -> None:
        """Adds a launch of the kernel of that name on a, b, `others` and the results."""
        majors, is_grouped = self.majors, groups is not None
        is_plain = not is_grouped and self.is_plain
        # TMA cannot start a column at any row, as a group may.
        a_majors = ("row",) if is_grouped else majors
        a = _tma.readable(plan, self.a, a_majors)
        b = _tma.readable(plan, self.b.transposed(), majors)
        # A store that stops at a row needs rows to be contiguous.
        c_majors = _tma.ANY_MAJOR if is_plain and not self.epilogue else ("row",)
        inputs = [a, b, *(each for each in others if isinstance(each, Array))]
        inputs += [*self.operands.values(), *filter(None, self.routing)]
        written = list(results)
        for index, result in enumerate(results):
            if not _tma.find_major(result, c_majors) or any(map(result.may_overlap, inputs)):
                written[index] = _tma.new_padded(plan, result, c_majors)
                # Rows outside every group keep their values.
                if is_grouped and self.options.out:
                    plan.copy(result, written[index])

        c = written[0]
        parameters |= self._describe_scales() | {
            "dtype": a.dtype,
            "out_dtype": c.dtype,
            "a_major": _tma.find_major(a, a_majors),
            "b_major": _tma.find_major(b, majors),
            "c_major": _tma.find_major(c, c_majors),
        }
        has_both = self.scales.row_scales and self.scales.a_block_scales
        has_more = has_both or self.scales.bias or parameters.get("expert_scales")
        vectors = sum(map(bool, self.scales)) + bool(parameters.get("expert_scales"))
        needs = self.epilogue.describe_needs(vectors, written) if self.epilogue else {}
        if routing := self.routing.list_traced():
            needs["heavy_epilogue"] = True
        kernel: str | Tracer = name
        arguments: Sequence[Array | int] = a, b, *others, c
        find_kernel = None
        if self.epilogue:
            shape = *c.shape[:-2], self.rows, b.shape[-2]
            sizes = absent(len(shape)).restrided(shape, c.strides)
            kernel, arguments = self.epilogue.bind(
                name, (a, b, *others, sizes), routing, written, not needs["heavy_epilogue"]
            )
            # The cost model knows only the class of an epilogue, so ptxas has the last word.
            find_kernel = functools.partial(self.options.find_kernel, plan, kernel, parameters)
        choice = self.options.choose(
            plan,
            find_kernel,
            m=self.rows,
            n=b.shape[-2],
            k=a.shape[-1],
            batch=c.shape[0] if len(c.shape) == 3 else None,
            groups=groups,
            element_bytes=a.itemsize,
            k_major_a=parameters["a_major"] == "row",
            k_major_b=parameters["b_major"] == "row",
            f32_result=any(each.dtype == "f32" for each in written),
            column_result=parameters["c_major"] == "column" or None,
            scales=not is_plain,
            many_scales=bool(self.scales.column_scales and has_more) or None,
            promotes=self.promotes,
            block_scales=self.scales.a_block_scales is not None,
            **needs,
        )
        self.options.launch(plan, kernel, arguments, choice, **parameters)
        for own, result in zip(written, results, strict=True):
            if own is not result:
                plan.copy(own, result)

    def launch_grouped(
        self,
        plan: Plan,
        offsets: Array,
        results: Sequence[Array],
        expert_scales: Array | None = None,
    ) -> None:
        """Takes offsets of i32, and scales of f32."""
        ids = self.routing.ids
        groups = (ids or self.b).shape[0]
        lists = offsets, ids or absent(1, "i32"), expert_scales or absent(1)
        self.launch(
            plan,
            "grouped_matmul",
            (*lists, *self.list_scales(plan)),
            results,
            maximum(1, groups),
            ends=offsets.shape[0] == groups,
            expert_ids=ids is not None,
            expert_scales=expert_scales is not None,
        )

    def change_out(self, function: Callable[[Array], Array | None]) -> Any:
        out: Any = self.options.out
        return tuple(map(function, out)) if isinstance(out, tuple) else out and function(out)

    def vary_rows(self, max_rows: int, is_folded: bool) -> Iterator[Arguments]:
        """Yields the arrays that follow the rows of `a`, for each count of those."""
        a, scales, rank = self.a, self.scales, len(self.a.shape) - 1

        def resize(array: Array | None, rank: int, rows: int) -> Array | None:
            """The first `rank` dimensions count the rows."""
            if array is None:
                return None
            leading = (1,) * (rank - 1) if is_folded else array.shape[: rank - 1]
            return array.resized((*leading, rows, *array.shape[rank:]))

        def resize_matrix(array: Array, rows: int) -> Array | None:
            return resize(array, len(array.shape) - 1, rows)

        matrices = {name: each for name, each in self.operands.items() if each.shape[1:]}
        constant = self.epilogue.operands if self.epilogue else {}
        for growing, rows in itertools.product(self._list_growing(), range(1, max_rows + 1)):
            operands = {
                name: resize_matrix(each, rows if name in growing else 1)
                for name, each in matrices.items()
            }
            yield {
                "a": resize(a, rank, rows),
                "row_scales": resize(scales.row_scales, rank, rows),
                "a_block_scales": resize(scales.a_block_scales, rank, rows),
                "out": self.change_out(functools.partial(resize_matrix, rows=rows)),
                "operands": constant | operands,
            }

    def _list_growing(self) -> set[frozenset[str]]:
        """Returns guesses at which operands have more rows when `a` has."""
        shapes = {name: each.shape[:-1] for name, each in self.operands.items() if each.shape[1:]}
        guesses = [
            [name for name, shape in shapes.items() if shape[-1] != 1],
            [name for name, shape in shapes.items() if math.prod(shape) != 1],
        ]
        return set(map(frozenset, guesses + [list(shapes)] * (self.a.shape[-2] == 1)))
