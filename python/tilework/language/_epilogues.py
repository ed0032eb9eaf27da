"""Traces a kernel that includes one of the library's GEMMs, with a user's epilogue."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from . import _elementwise, _pairs, _tiles
from ._arrays import Array, ArrayType, Order, column_major, row_major, select_row, strided
from ._buffers import RowScales
from ._elementwise import Operand
from ._gathered import GatheredGemm, Weights
from ._schedules import Work
from ._signatures import Argument
from ._sources import Replacement, Source
from ._tiling import find_accumulator, find_tiling
from ._tracing import trace_kernel
from ._types import Layout, TileType, f32, i1, i8, i32, to_dtype, wgmma
from ._values import Value, find_dtype, fit

ORDERS = {"row": row_major, "column": column_major}
#: The epilogue runs on this much of a tile at a time, so that its own values take few registers.
_STRIP = 64


class Result(NamedTuple):
    dtype: str
    is_half: bool


class Gemm(NamedTuple):
    """The library's kernel."""

    name: str
    #: Those between B and C: the element type, and the rank or None for a scalar.
    others: tuple[tuple[str, int | None], ...]
    #: Of A, B and C.
    ranks: tuple[int, int, int]
    #: What follows C in a grouped GEMM, of "gather", "scatter", "bias" and the experts' "ids":
    #: the name, the element type and the rank.
    routing: tuple[tuple[str, str, int], ...] = ()

    def list_arguments(self, parameters: dict[str, str]) -> list[Argument]:
        def describe(name: str, rank: int, dtype: str) -> Argument:
            order = ORDERS[parameters[f"{name.lower()}_major"]]
            return Argument(name, ArrayType(rank, to_dtype(parameters[dtype]), order))

        a, b, c = map(describe, "ABC", self.ranks, ("dtype", "dtype", "out_dtype"))
        others = [
            Argument("other", i32 if rank is None else ArrayType(rank, to_dtype(dtype), strided))
            for dtype, rank in self.others
        ]
        return [a, b, *others, c]

    def list_routing(self) -> list[Argument]:
        return [
            Argument(name, ArrayType(rank, to_dtype(dtype), strided))
            for name, dtype, rank in self.routing
        ]


def _spell_parameter(name: str, value: str) -> str:
    kind = name.rpartition("_")[2]
    return f"#tw.{kind}<{value}>" if kind in ("major", "scheduler") else value


def _describe_operand(operand: Operand, batch_rank: int) -> Argument:
    if operand.kind == "number":
        return Argument(operand.name, to_dtype(operand.dtype))
    dtype = i8 if operand.dtype == "i1" else to_dtype(operand.dtype)
    order: Order = row_major if operand.is_row_major else strided
    return Argument(
        operand.name, ArrayType(batch_rank + 1 + (operand.kind == "tile"), dtype, order)
    )


class _Strip:
    """Some columns of a warpgroup's sums, or rows if they are transposed. It loads operands."""

    def __init__(self, acc: Value, leading: Sequence[Value], row: Value, column: Value) -> None:
        assert acc.layout
        self.acc, (self.height, self.width) = acc, acc.shape
        self.layout: Layout = acc.layout
        self.is_upright = acc.layout.with_band(16) == wgmma
        self.leading, self.row, self.column = leading, row, column

    def divide(self) -> list["_Strip"]:
        if self.is_upright:
            spans = ((at, at + _STRIP) for at in range(0, self.width, _STRIP))
            return [
                _Strip(self.acc[:, at:end], self.leading, self.row, self.column + at)
                for at, end in spans
            ]
        return [
            _Strip(self.acc[at : at + _STRIP], self.leading, self.row + at, self.column)
            for at in range(0, self.height, _STRIP)
        ]

    def start(self, operand: Operand, source: Any) -> Any:
        """Starts the loads that take few registers, so that all strips wait for them at once."""
        if operand.kind in ("number", "tile") or operand.is_half:
            return source
        if operand.kind == "scalar":
            return source[(*self.leading, 0)]
        if operand.kind == "row":
            return source.at(*self.leading, self.row).load(self.height, self.layout.rows)[:, None]
        if source.dtype.is_float and self.is_upright:
            vector = select_row(source, *self.leading) if self.leading else source
            return RowScales.load(vector.at(self.column), self.width)
        return source

    def finish(self, operand: Operand, started: Any) -> Value:
        value = started
        if isinstance(started, RowScales):
            own = _tiles.elements(started.spread(self.acc, 1))
            first_row = [each for at, each in enumerate(own[: self.width // 2]) if at % 4 < 2]
            value = _tiles.assemble(first_row, TileType((self.width,), f32, self.layout.columns))
        elif isinstance(started, Array):
            value = self._load(operand, started)
        assert isinstance(value, Value)
        if operand.dtype == "i1":
            return value.astype(i1)
        return value.astype(f32) if value.dtype.is_float else value

    def _load(self, operand: Operand, array: Array) -> Value:
        if operand.is_half:
            indices = [(self.column >> 1) + _pairs.find_columns(self.width, self.layout)]
            if operand.kind == "tile":
                rows = self.row + _tiles.arange(self.height, self.layout.rows)
                indices.insert(0, rows[:, None])
            return array[(*self.leading, *indices)]
        if operand.kind == "tile":
            return array.at(*self.leading, self.row, self.column).load(self.acc.shape, self.layout)
        return array.at(*self.leading, self.column).load(self.width, self.layout.columns)

    def convert(self, value: Any, result: Result) -> Value:
        """Returns what the epilogue has returned as a tile to store."""
        is_narrow = result.is_half and self.is_upright
        shape = self.height, self.width // (1 + is_narrow)
        tile = fit(value, find_dtype(value), shape, self.layout).astype(f32).astype(result.dtype)
        return _pairs.sort_columns(tile) if is_narrow else tile

    def add_bias(self, bias: Array, expert: Value) -> Value:
        terms = RowScales.load(select_row(bias, expert).at(self.column), self.width)
        return self.acc + terms.spread(self.acc, 1)

    def store(
        self, tile: Value, array: Array, is_half: bool, end: Value | None, scatter: Array | None
    ) -> None:
        indices = *self.leading, self.row, self.column >> 1 if is_half else self.column
        if is_half and not self.is_upright:
            row_end = array.shape[-2] if end is None else end
            _pairs.store_transposed(tile, array, indices, row_end, scatter)
        elif scatter and end is not None:
            rows = scatter.at(self.row).load(self.height, self.layout.rows)
            array.at(0, indices[-1]).scatter(tile, rows, first=end - self.row)
        else:
            array.at(*indices).store_async(tile, until=end)


def _multiply_gathered(
    target: str,
    parameters: dict[str, str],
    values: Sequence[Array],
    rows: Array,
    finish: Callable[[Value, Work, Value], None],
) -> None:
    """Takes the arguments and the parameters of kernels/grouped_matmul.mlir."""
    a, b, offsets, ids, by_expert, by_row, by_column, a_blocks, b_blocks = values

    def has(name: str) -> bool:
        return parameters.get(name) == "true"

    def scale(sums: list[Value], work: Work, group: Value, expert: Value) -> None:
        (acc,) = sums
        (height, width), layout, (m, n) = acc.shape, acc.layout, work.part(group, acc)
        assert layout
        if has("row_scales"):
            acc *= by_row.at(m).load(height, layout.rows).astype(f32)[:, None]
        if has("expert_scales"):
            acc *= by_expert[expert]
        if has("column_scales"):
            acc *= by_column.at(expert, n).load(width, layout.columns).astype(f32)
        finish(acc, work, group)

    has_blocks = has("block_scales")
    GatheredGemm(
        a,
        rows,
        [Weights(b, parameters["b_major"] == "column", b_blocks if has_blocks else None)],
        offsets,
        find_tiling(target, parameters),
        promotes="interval" in parameters,
        a_block_scales=a_blocks if has_blocks else None,
        expert_ids=ids if has("expert_ids") else None,
        has_ends=has("ends"),
    ).run(scale)


def trace(
    gemm: Gemm,
    function: Callable[..., Any],
    operands: Sequence[Operand],
    results: Sequence[Result],
    is_light: bool,
    target: str,
    parameters: dict[str, str],
) -> str:
    """The kernel takes the GEMM's arguments, whose C gives only sizes, and then its own.

    A light epilogue has one result and stores it at once, so that the store can overlap with the
    next tile. Any other stores strip by strip, which frees the registers that this would take.
    """
    rank, own = gemm.ranks[2], gemm.list_arguments(parameters)
    names = [each.name for each in operands]
    listed = [name for name, _, _ in gemm.routing]
    further = gemm.list_routing() + [_describe_operand(each, rank - 2) for each in operands]
    further += [Argument("result", ArrayType(rank, to_dtype(each.dtype))) for each in results]

    # What is not the user's code is then located at the user's function.
    @functools.wraps(function)
    def epilogue(acc: Value, work: Work, group: Value, _: Array, *values: Any) -> None:
        matrix, _begin, row_end = work.group
        whole = _Strip(acc, [matrix] * (rank - 2), *work.part(group, acc))
        routing, values = dict(zip(listed, values, strict=False)), values[len(listed) :]
        sources, arrays = values[: len(operands)], values[len(operands) :]
        expert = routing["ids"][matrix] if "ids" in routing else matrix
        started = {each: list(map(each.start, operands, sources)) for each in whole.divide()}
        end = row_end if gemm.name == "grouped_matmul" else None
        kept = []
        for strip, own in started.items():
            loaded = dict(zip(names, map(strip.finish, operands, own), strict=True))
            sums = strip.add_bias(routing["bias"], expert) if "bias" in routing else strip.acc
            returned = _elementwise.call(function, sums, loaded, _pairs.take)
            for value, array, result in zip(returned, arrays, results, strict=True):
                tile = strip.convert(value, result)
                if is_light:
                    kept.append(tile)
                else:
                    strip.store(tile, array, result.is_half, end, routing.get("scatter"))
        if is_light:
            tile = _tiles.concatenate(kept, int(whole.is_upright)) if kept[1:] else kept[0]
            whole.store(tile, arrays[0], results[0].is_half, end, None)

    @functools.wraps(function)
    def include(*values: Any) -> None:
        matrix = ArrayType(2, to_dtype(parameters["out_dtype"]))
        types = find_accumulator(target, parameters), Work, i32, matrix
        replacement = Replacement(epilogue, [*types, *(each.type for each in further)])
        spelled = {name: _spell_parameter(name, value) for name, value in parameters.items()}
        source = Source(f"{gemm.name}.mlir", **spelled)
        source.include(gemm.name, *values, replace={"gemm.epilogue": replacement})

    @functools.wraps(function)
    def gather(*values: Any) -> None:
        *operands, c = values[: len(own)]
        rest = values[len(own) :]
        rows = rest[listed.index("gather")]
        _multiply_gathered(
            target, parameters, operands, rows, lambda *own: epilogue(*own, c, *rest)
        )

    body = gather if "gather" in listed else include
    return trace_kernel(body, f"{gemm.name}_with_epilogue", own + further)
