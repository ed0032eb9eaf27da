"""A GEMM's epilogue and its operands: their checks, and their kernel."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from .._runtime._arrays import Array
from .._runtime._plan import Plan
from .._runtime._types import FLOATS, FP8
from ..language import _elementwise, _epilogues
from ..language._elementwise import Operand, Outline
from ._operands import Number, Operands, name_entry

#: The type in which the kernel reads an operand of each type.
_READ_AS = {name: name for name in (*FLOATS, "i1", "i8", "i16", "i32", "i64")}
_READ_AS |= {"f64": "f32", FP8: "f32", "ui8": "i32", "ui16": "i32", "ui32": "i64", "ui64": "i64"}
#: The most instructions for an element that leave the registers for epilogue overlap.
_LIGHT_LENGTH = 16


class Thawable(Protocol):
    """Stands for a function, and equals another only if both trace alike."""

    def __hash__(self) -> int: ...
    def thaw(self) -> Callable[..., Any]: ...


@functools.lru_cache(maxsize=1024)
def _probe(function: Thawable, operands: tuple[Operand, ...]) -> Outline:
    return _elementwise.probe(function.thaw(), operands)


class _Tracer(NamedTuple):
    gemm: _epilogues.Gemm
    function: Thawable
    operands: tuple[Operand, ...]
    results: tuple[_epilogues.Result, ...]
    is_light: bool

    def trace(self, target: str, parameters: dict[str, str]) -> str:
        function = self.function.thaw()
        return _epilogues.trace(
            self.gemm, function, self.operands, self.results, self.is_light, target, parameters
        )


def _check_operand(name: str, array: Array, shape: tuple[int, ...]) -> bool:
    """Returns whether it has half the columns."""
    if array.dtype not in _READ_AS:
        raise TypeError(f"{name_entry(name)} is {array.dtype}, which no kernel reads")
    *leading, width = array.shape or (1,)
    pairs = zip(leading[::-1], shape[-2::-1], strict=False)
    if len(leading) < len(shape) and all(own == size or own == 1 for own, size in pairs):
        if width == shape[-1] or width == 1:
            return False
        if 2 * width == shape[-1]:
            return True
    hint = "; give a value for each row as [M, 1]" * (array.shape == shape[-2:-1])
    raise ValueError(
        f"{name_entry(name)} is {array.shape}, which does not broadcast against the product's "
        f"{shape}{hint}"
    )


def _find_kind(array: Array) -> str:
    *_, height, width = 1, 1, *array.shape
    if width == 1:
        return "scalar" if height == 1 else "row"
    return "column" if height == 1 else "tile"


class Epilogue(NamedTuple):
    function: Thawable
    operands: Operands
    #: The names of the operands that have half the columns.
    halves: frozenset[str]
    outline: Outline

    @staticmethod
    def check(
        function: Thawable | None, operands: Operands | None, shape: tuple[int, ...]
    ) -> "Epilogue | None":
        """Takes the shape of the product."""
        if function is None:
            if operands:
                raise ValueError("operands are for an epilogue, but none is given")
            return None
        halves = frozenset(
            name
            for name, each in (operands or {}).items()
            if isinstance(each, Array) and _check_operand(name, each, shape)
        )
        unprobed = Epilogue(function, operands or {}, halves, Outline((), False, 0))
        epilogue = unprobed._replace(outline=_probe(function, unprobed._describe()))
        if epilogue.outline.takes_pairs and shape[-1] % 2:
            raise ValueError(f"the epilogue pairs the columns, but the product has {shape[-1]}")
        return epilogue

    @property
    def arrays(self) -> dict[str, Array]:
        return {name: each for name, each in self.operands.items() if isinstance(each, Array)}

    def _describe(self) -> tuple[Operand, ...]:
        return tuple(
            Operand(name, "number", each.dtype)
            if isinstance(each, Number)
            else Operand(name, _find_kind(each), _READ_AS[each.dtype], name in self.halves)
            for name, each in self.operands.items()
        )

    def change(self, function: Callable[[Array], Array]) -> "Epilogue":
        changed = {name: function(each) for name, each in self.arrays.items()}
        return self._replace(operands={**self.operands, **changed})

    def prepare(self, plan: Plan, batch: tuple[int, ...]) -> "Epilogue":
        """Gives each array a type that the kernel reads, the batch's dimensions, and two more."""

        def prepare(array: Array) -> Array:
            own = plan.convert(array, _READ_AS[array.dtype])
            return own.broadcast_to((*batch, *(1, 1, *array.shape)[-2:]))

        return self.change(prepare)

    def describe_needs(self, vectors: int, results: Sequence[Array]) -> dict[str, Any]:
        """Returns keys of the cost model. Takes how many scales and biases the kernel holds."""
        operands = self._describe()
        is_long = (
            len(results) > 1 or results[0].dtype == "f32" or self.outline.length > _LIGHT_LENGTH
        )
        vectors += sum(
            1 + (each.dtype == "i64") for each in operands if each.kind in ("row", "column")
        )
        is_heavy = is_long or any(each.kind == "tile" for each in operands) or vectors > 1
        pairs = self.outline.takes_pairs or bool(self.halves)
        return {"epilogue": True, "heavy_epilogue": is_heavy or None, "pairs": pairs or None}

    def bind(
        self,
        name: str,
        arguments: Sequence[Array | int],
        routing: dict[str, Array],
        results: Sequence[Array],
        is_light: bool,
    ) -> tuple[_Tracer, list[Array | int]]:
        """Takes a GEMM kernel and its arguments, and returns those with the epilogue."""
        a, b, *others, c = (
            (each.dtype, len(each.shape)) if isinstance(each, Array) else ("i32", None)
            for each in arguments
        )
        lists = tuple((key, each.dtype, len(each.shape)) for key, each in routing.items())
        gemm = _epilogues.Gemm(name, tuple(others), (a[1] or 0, b[1] or 0, c[1] or 0), lists)
        operands, values = [], [*arguments, *routing.values()]
        for operand, value in zip(self._describe(), self.operands.values(), strict=True):
            if isinstance(value, Number):
                values.append(value.bits)
            else:
                values.append(_drop_constant_axis(value, operand.kind))
                operand = operand._replace(
                    is_row_major=operand.kind == "tile" and value.strides[-1] == 1
                )
            operands.append(operand)
        stored = tuple(
            map(_epilogues.Result, (each.dtype for each in results), self.outline.halves)
        )
        return _Tracer(gemm, self.function, tuple(operands), stored, is_light), [*values, *results]


def _drop_constant_axis(array: Array, kind: str) -> Array:
    if array.dtype == "i1":
        array = dataclasses.replace(array, dtype="i8")
    if kind == "tile":
        return array
    return array.permuted(*range(len(array.shape) - 2), -2 if kind == "row" else -1)


def spread_rows(array: Array, shape: tuple[int, ...]) -> Array:
    """Returns an operand with all rows of a result of that shape.

    If those are all the same, it returns one.
    """
    array = array.broadcast_to((*shape[:-2], *(1, 1, *array.shape)[-2:]))
    pairs = zip(array.shape[:-1], array.strides, strict=False)
    if array.shape[-2] == 1 and all(size == 1 or stride == 0 for size, stride in pairs):
        return array.restrided((1,) * (len(shape) - 1) + array.shape[-1:], array.strides)
    return array.broadcast_to((*shape[:-1], array.shape[-1]))
