"""The IR that tracing builds: ops as text, in which values and regions have marks."""

import contextlib
import dataclasses
import re
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from types import FrameType
from typing import Any, NoReturn

from . import _places
from ._places import Place

VALUE_MARK = re.compile("\0([0-9]+)\0")


@dataclasses.dataclass(eq=False)
class Ssa:
    """One value of the IR. Formatting it gives its mark."""

    type: str
    region: "Region"
    place: Place
    number: int
    name: str | None = None
    #: The value that it has turned out to be.
    same: "Ssa | None" = None
    is_read: bool = False

    def __format__(self, _: str) -> str:
        if self.region.function is not get_function():
            fail(f"{self.describe()} belongs to another function; pass it as an argument")
        return f"\0{self.number}\0"

    def describe(self) -> str:
        return f"{repr(self.name) if self.name else 'the value'} of {self.place}"


@dataclasses.dataclass(eq=False)
class Op:
    results: Sequence[Ssa]
    #: Text, and the regions between it.
    parts: Sequence["str | Region"]
    place: Place


@dataclasses.dataclass(eq=False)
class Region:
    function: "Function"
    parent: "Region | None"
    #: Such as "loop", for messages.
    kind: str
    place: Place
    ops: list[Op] = dataclasses.field(default_factory=list)
    #: The label of its block, if the op does not declare the arguments itself.
    label: str = ""
    #: The values that it or its inner regions read.
    used: set[Ssa] = dataclasses.field(default_factory=set)

    @property
    def ancestry(self) -> list["Region"]:
        return [self, *(self.parent.ancestry if self.parent else ())]


class Module:
    def __init__(self) -> None:
        #: Each op at the top, with the function whose values it has.
        self.ops: list[tuple[Op, Function]] = []
        #: The name of the symbol for each Python object.
        self.symbols: dict[Any, str] = {}

    def add_symbol(self, key: Any, name: str) -> str:
        self.symbols[key] = make_unique(name, set(self.symbols.values()))
        return self.symbols[key]


def make_unique(name: str, taken: set[str]) -> str:
    stem = candidate = re.sub(r"[^A-Za-z0-9_]+", "_", name).lstrip("0123456789") or "_"
    # The leap keeps unrolled code from trying each number.
    count = 1
    while candidate in taken:
        candidate, count = f"{stem}_{count}", count + 1 if count < 16 else count + len(taken)
    return candidate


class Function:
    """A kernel, a function, a space or an order, while it is traced."""

    def __init__(self, module: Module, kind: str, place: Place, frame: FrameType) -> None:
        self.module, self.frame = module, frame
        self.values: list[Ssa] = []
        self.body = self.region = Region(self, None, kind, place)
        self.constants: dict[tuple[str, str], Ssa] = {}
        self.variables: list[Any] = []
        self.last_branch: Any = None
        #: Of a branch whose `with` has not begun.
        self.unentered: Place | None = None
        #: Gives slices another meaning, unless it returns None.
        self.slice_tile: Callable[[Any, tuple[Any, ...]], Any] | None = None
        self.is_approximate = False
        #: Whether it also computes elements outside the arrays, whose results are dropped.
        self.runs_on_padding = False
        #: The integer attributes of a kernel.
        self.attributes: dict[str, int] = {}


class _Tracing(threading.local):
    function: Function | None = None


_tracing = _Tracing()


def get_function() -> Function:
    if _tracing.function is None:
        raise RuntimeError("tilework.language works only inside a function that is being traced")
    return _tracing.function


def is_in_epilogue() -> bool:
    return bool(_tracing.function and _tracing.function.slice_tile)


@contextlib.contextmanager
def tracing(module: Module, kind: str, place: Place) -> Iterator[Function]:
    outer = _tracing.function
    _tracing.function = function = Function(module, kind, place, sys._getframe(2))
    try:
        yield function
        check_open(function.body)
    finally:
        _tracing.function = outer


def find_place() -> Place:
    function = get_function()
    frames = _places.list_user_frames(function.frame)
    # Values take the names of the variables that hold them.
    for frame in frames:
        for name, value in frame.f_locals.items():
            if isinstance(value, Named) and name != "_":
                value._take_name(name)
    return _places.locate(frames) if frames else function.region.place


def fail(message: str, kind: type[Exception] = TypeError) -> NoReturn:
    raise kind(f"{find_place()}: {message}" if _tracing.function else message)


def spell_hint(value: Any) -> str:
    """Returns the end of a message that says how to get a value of something that is none."""
    hint = getattr(value, "_hint", "")
    return hint and f"; {hint}"


class Named:
    __slots__ = ()

    def _take_name(self, name: str) -> None:
        raise NotImplementedError


class Incomparable:
    """Python would compare identities, and so give a constant that looks like a traced test."""

    __slots__ = ()
    #: How to get a value of it.
    _hint = ""

    def __eq__(self, other: object) -> bool:
        fail(f"{self} cannot be compared{spell_hint(self)}")

    __hash__ = object.__hash__


class Traced(Named, Incomparable):
    """Stands for one value of the IR."""

    _fits_a_variable = True

    def __init__(self, ssa: Ssa) -> None:
        self._ssa = ssa

    def _take_name(self, name: str) -> None:
        self._ssa.name = self._ssa.name or name

    def _with_ssa(self, ssa: Ssa) -> Any:
        """Returns another value of the same type."""
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__, _ssa=ssa)
        return other

    def __repr__(self) -> str:
        return f"<traced {type(self).__name__}>"


def new_value(type: str, region: Region | None = None, name: str | None = None) -> Ssa:
    function = get_function()
    ssa = Ssa(type, region or function.region, find_place(), len(function.values), name)
    function.values.append(ssa)
    return ssa


def check_visible(ssa: Ssa) -> None:
    ancestry = get_function().region.ancestry
    if ssa.region not in ancestry:
        left = [each for each in ssa.region.ancestry if each not in ancestry][-1]
        advice = (
            "a ring passes data between roles" if left.kind == "role" else "keep it in a tw.Var"
        )
        fail(f"{ssa.describe()} is used outside its {left.kind}, of {left.place}; {advice}")
    ssa.is_read = True
    for region in ancestry[: ancestry.index(ssa.region)]:
        region.used.add(ssa)


def check_marks(text: str) -> None:
    for number in VALUE_MARK.findall(text):
        check_visible(get_function().values[int(number)])


def check_open(region: Region) -> None:
    inner = get_function().region
    if place := get_function().unentered:
        raise TypeError(f"{place}: write `with tw.when(condition):`")
    if inner is not region:
        raise TypeError(
            f"{inner.place}: this {inner.kind} is left by break or return, which run at trace "
            "time; guard the rest with tw.when, or use tw.loop_while"
        )


def add(parts: Sequence[str | Region], results: Sequence[Ssa], place: Place | None = None) -> Op:
    op = Op(results, parts, place or find_place())
    get_function().region.ops.append(op)
    return op


def emit(text: str, *types: str) -> list[Ssa]:
    """Adds an op without regions, and returns its results."""
    check_marks(text)
    return list(add([text], [new_value(each) for each in types]).results)


def use(value: Traced) -> str:
    """Returns the mark of a value, for the text of an op with regions."""
    mark = f"{value._ssa}"
    check_visible(value._ssa)
    return mark


def constant(literal: str, type: str, name: str) -> Ssa:
    """Returns a scalar that is defined once, at the top of the function."""
    function = get_function()
    if (literal, type) not in function.constants:
        ssa = function.constants[literal, type] = new_value(type, function.body, name)
        text = f"arith.constant {literal}" + f" : {type}" * (type != "i1")
        function.body.ops.insert(
            len(function.constants) - 1, Op([ssa], [text], function.body.place)
        )
    return function.constants[literal, type]


def open_region(kind: str) -> Region:
    function = get_function()
    function.region = Region(function, function.region, kind, find_place())
    return function.region


def close_region(region: Region) -> None:
    check_open(region)
    assert region.parent
    get_function().region = region.parent


def list_values(values: Sequence[Traced]) -> str:
    return ", ".join(f"{each._ssa}" for each in values)


def list_types(values: Sequence[Traced]) -> str:
    return ", ".join(each._ssa.type for each in values)


def declare(values: Sequence[Traced]) -> str:
    return ", ".join(f"{each._ssa}: {each._ssa.type}" for each in values)


def emit_terminator(name: str, values: Sequence[Traced]) -> None:
    emit(f"{name} {list_values(values)} : {list_types(values)}" if values else name)


def expect(value: Any, kind: type | tuple[type, ...], what: str) -> None:
    """Refuses an argument of another class."""
    if not isinstance(value, kind):
        names = " or ".join(
            each.__name__ for each in (kind if isinstance(kind, tuple) else (kind,))
        )
        fail(f"{what} must be of type {names}, not {value!r}")


def check_count(value: Any, what: str, least: int = 1) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or isinstance(value, Traced):
        fail(f"{what} must be an integer that is known at trace time, not {value!r}")
    if not least <= int(value) < 2**31:
        fail(f"{what} is {value}, but must be from {least} to {2**31 - 1}", ValueError)
    return int(value)
