"""Integers that record what is done with them, so that one plan serves many shapes.

Planning is ordinary Python on sizes, strides and addresses. When those are symbols, a trace
gets their arithmetic and the outcome of each comparison. The plan then holds for every call on
which the trace has the same outcomes. Any other use of a symbol, such as `range` or `hash`, ties
the plan to its present value, which is always right and only costs more plans.
"""

import enum
import numbers
import operator
from collections.abc import Callable, Sequence
from typing import Any, cast

#: What a register can hold.
_WORDS = range(-(2**63), 2**63)


class Opcode(enum.IntEnum):
    CONSTANT = 0
    ADD = enum.auto()
    SUBTRACT = enum.auto()
    MULTIPLY = enum.auto()
    DIVIDE = enum.auto()
    MODULO = enum.auto()
    MINIMUM = enum.auto()
    MAXIMUM = enum.auto()
    IS_LESS = enum.auto()
    IS_NOT_LESS = enum.auto()
    IS_EQUAL = enum.auto()
    IS_NOT_EQUAL = enum.auto()
    ASK = enum.auto()


_ARITHMETIC: dict[Opcode, Callable[[int, int], int]] = {
    Opcode.ADD: operator.add,
    Opcode.SUBTRACT: operator.sub,
    Opcode.MULTIPLY: operator.mul,
    Opcode.DIVIDE: operator.floordiv,
    Opcode.MODULO: operator.mod,
    Opcode.MINIMUM: min,
    Opcode.MAXIMUM: max,
}


class Trace:
    """Each input and then each instruction defines one register."""

    def __init__(self) -> None:
        self._inputs = 0
        self._registers: dict[tuple[Any, ...], int] = {}

    @property
    def instructions(self) -> tuple[tuple[Any, ...], ...]:
        return tuple(self._registers)

    def add_input(self, value: int) -> int:
        if value not in _WORDS:
            return value
        self._inputs += 1
        return cast(int, Symbol(self, self._inputs - 1, value))

    def emit(self, *instruction: Any) -> int:
        return self._registers.setdefault(instruction, self._inputs + len(self._registers))

    def find_register(self, value: Any) -> int:
        return value.register if isinstance(value, Symbol) else self.emit(Opcode.CONSTANT, value, 0)

    def expect(self, question: Callable[..., int], operands: Sequence[Any]) -> int:
        """Returns the answer to a question, and ties the plan to that instead of its operands."""
        answer = question(*map(_get_value, operands))
        register = self.emit(Opcode.ASK, question, tuple(map(self.find_register, operands)))
        return int(Symbol(self, register, answer))


def _get_value(number: Any) -> int:
    return number.value if isinstance(number, Symbol) else cast(int, number)


def _compute(opcode: Opcode, lhs: Any, rhs: Any) -> Any:
    function = _ARITHMETIC[opcode]
    if not isinstance(lhs, Symbol) and not isinstance(rhs, Symbol):
        return function(lhs, rhs)
    if not isinstance(lhs, Symbol | int) or not isinstance(rhs, Symbol | int):
        return function(*(int(each) if isinstance(each, Symbol) else each for each in (lhs, rhs)))
    values = _get_value(lhs), _get_value(rhs)
    if (opcode in (Opcode.DIVIDE, Opcode.MODULO) and rhs <= 0) or not all(
        value in _WORDS for value in (*values, function(*values))
    ):
        return function(int(lhs), int(rhs))
    trace = lhs.trace if isinstance(lhs, Symbol) else cast(Symbol, rhs).trace
    register = trace.emit(opcode, trace.find_register(lhs), trace.find_register(rhs))
    return Symbol(trace, register, function(*values))


def minimum(lhs: int, rhs: int) -> int:
    """Unlike `min`, this leaves the plan free of which one is less."""
    return cast(int, _compute(Opcode.MINIMUM, lhs, rhs))


def maximum(lhs: int, rhs: int) -> int:
    return cast(int, _compute(Opcode.MAXIMUM, lhs, rhs))


def _define(opcode: Opcode) -> tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]:
    """Returns an operator and its reflection."""
    return lambda a, b: _compute(opcode, a, b), lambda b, a: _compute(opcode, a, b)


class Symbol:
    __slots__ = ("register", "trace", "value")

    def __init__(self, trace: Trace, register: int, value: int) -> None:
        self.trace, self.register, self.value = trace, register, value

    __add__, __radd__ = _define(Opcode.ADD)
    __sub__, __rsub__ = _define(Opcode.SUBTRACT)
    __mul__, __rmul__ = _define(Opcode.MULTIPLY)
    __floordiv__, __rfloordiv__ = _define(Opcode.DIVIDE)
    __mod__, __rmod__ = _define(Opcode.MODULO)

    def __neg__(self) -> Any:
        return _compute(Opcode.SUBTRACT, 0, self)

    def __abs__(self) -> Any:
        return _compute(Opcode.MAXIMUM, self, -self)

    def _compare(self, lhs: Any, rhs: Any, is_order: bool) -> bool:
        values = _get_value(lhs), _get_value(rhs)
        if not all(isinstance(value, int) and value in _WORDS for value in values):
            int(self)
        elif is_order:
            self._note(Opcode.IS_LESS if values[0] < values[1] else Opcode.IS_NOT_LESS, lhs, rhs)
        else:
            self._note(Opcode.IS_EQUAL if values[0] == values[1] else Opcode.IS_NOT_EQUAL, lhs, rhs)
        return values[0] < values[1] if is_order else values[0] == values[1]

    def _note(self, opcode: Opcode, lhs: Any, rhs: Any) -> None:
        self.trace.emit(opcode, self.trace.find_register(lhs), self.trace.find_register(rhs))

    def __lt__(self, other: Any) -> bool:
        return self._compare(self, other, is_order=True)

    def __gt__(self, other: Any) -> bool:
        return self._compare(other, self, is_order=True)

    def __le__(self, other: Any) -> bool:
        return not self > other

    def __ge__(self, other: Any) -> bool:
        return not self < other

    def __eq__(self, other: object) -> bool:
        return isinstance(other, numbers.Number) and self._compare(self, other, is_order=False)

    def __bool__(self) -> bool:
        return self != 0

    def __index__(self) -> int:
        self._note(Opcode.IS_EQUAL, self, self.value)
        return self.value

    def __hash__(self) -> int:
        return hash(int(self))

    def __repr__(self) -> str:
        return repr(int(self))


numbers.Integral.register(Symbol)
