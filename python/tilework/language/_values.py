"""Scalars and register tiles, with NumPy's operators."""

import numbers
import sys
from collections.abc import Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np

from .._runtime._types import numpy_dtype
from . import _ir
from ._ir import Ssa, Traced, emit, fail
from ._places import is_users
from ._types import DType, Layout, TileType, f32, i1, i32, i64, promote, to_dtype


class Value(Traced):
    """A scalar, or a tile in registers. Python's numbers mix with it, and take its type."""

    # Makes NumPy's scalars leave an operator to this class.
    __array_ufunc__ = None

    def __init__(self, ssa: Ssa, type: DType | TileType, is_natural: bool = False) -> None:
        super().__init__(ssa)
        self._type = type
        self.dtype = type.dtype if isinstance(type, TileType) else type
        #: Whether it is known not to be negative, which makes a division cheaper.
        self._is_natural = is_natural and not self.dtype.is_float
        self.layout = type.layout if isinstance(type, TileType) else None
        self._shape = type.shape if isinstance(type, TileType) else ()

    @property
    def shape(self) -> tuple[int, ...]:
        """() for a scalar. The values of rows may be viewed as [n, 1], and of columns as [1, n]."""
        if is_users(sys._getframe(1)) and self.layout and _ir.is_in_epilogue():
            fail(
                "an epilogue sees one tile at a time, whose shape says nothing of the result; "
                "pass a size as an operand",
                ValueError,
            )
        return self._shape

    def __repr__(self) -> str:
        return (
            f"<{self.dtype} tile {self.shape} in {self.layout}>"
            if self.layout
            else f"<{self.dtype} scalar>"
        )

    def _with_ssa(self, ssa: Ssa) -> "Value":
        return Value(ssa, self._type)._view(self.shape)

    def _view(self, shape: tuple[int, ...]) -> "Value":
        other = Value(self._ssa, self._type, self._is_natural)
        other._shape = shape
        return other

    def _retyped(self, dtype: DType) -> DType | TileType:
        type = self._type
        return TileType(type.shape, dtype, type.layout) if isinstance(type, TileType) else dtype

    def _derive(self, text: str, dtype: DType | None = None, is_natural: bool = False) -> "Value":
        """Adds an op whose result has the same shape."""
        return make(text, self._retyped(dtype or self.dtype), is_natural)._view(self.shape)

    @property
    def value(self) -> NoReturn:
        fail(f"{self} is no tw.Var, so it has no .value")

    @value.setter
    def value(self, _: Any) -> None:
        fail(f"{self} is no tw.Var, so it cannot be assigned")

    def _refuse(self, *_: Any) -> NoReturn:
        fail(
            f"{self} has no value at trace time, where Python's if, and, or, min, max and range "
            "run; use tw.where, &, |, tw.minimum or tw.maximum, or in a kernel tw.when or tw.range"
        )

    __bool__ = __index__ = __int__ = __iter__ = _refuse

    def __float__(self) -> NoReturn:
        fail(f"{self} has no value at trace time; use the functions of tilework.language, not math")

    __hash__ = Traced.__hash__

    def astype(self, dtype: Any) -> "Value":
        """Floats round to nearest, and become integers by rounding toward zero."""
        old, new = self.dtype, to_dtype(dtype)
        if old == new:
            return self
        if new == i1:
            return self != 0
        if old.is_float and new.is_float and self.layout:
            name = "tw.cast"
        elif old.is_float and new.is_float:
            if old.bits == new.bits:
                return self.astype(f32).astype(new)
            name = "arith.extf" if old.bits < new.bits else "arith.truncf"
        elif old.is_float or new.is_float:
            name = (
                "arith.fptosi" if old.is_float else "arith.uitofp" if old == i1 else "arith.sitofp"
            )
        else:
            name = (
                "arith.trunci"
                if old.bits > new.bits
                else "arith.extui"
                if old == i1
                else "arith.extsi"
            )
        text = f"{name} {self._ssa} : {self._type} to {self._retyped(new)}"
        return self._derive(text, new, old == i1 or (self._is_natural and name == "arith.extsi"))

    def view(self, dtype: Any) -> "Value":
        """Returns the same bits as another type."""
        new = to_dtype(dtype)
        if new.bits != self.dtype.bits:
            fail(f"{self.dtype} and {new} differ in size, so one cannot be viewed as the other")
        return self._derive(
            f"arith.bitcast {self._ssa} : {self._type} to {self._retyped(new)}", new
        )

    def __getitem__(self, key: Any) -> "Value":
        """Takes slices, which move no data; `[:, None]` for rows, and `[None, :]` for columns."""
        keys = key if isinstance(key, tuple) else (key,)
        special = _ir.get_function().slice_tile
        if special and isinstance(result := special(self, keys), Value):
            return result
        if not self.layout or not all(each is None or isinstance(each, slice) for each in keys):
            fail(f"{self} takes only slices and None as indices; tw.elements gives a thread's own")
        if None in keys:
            return self._add_axis(keys, self.layout)
        if len(keys) > len(self.shape):
            fail(f"{self} has fewer than {len(keys)} dimensions", IndexError)
        keys += (slice(None),) * (len(self.shape) - len(keys))
        spans = [range(size)[each] for size, each in zip(self.shape, keys, strict=True)]
        if any(span.step != 1 or not span for span in spans):
            fail("a slice of a tile must have a step of 1, and must not be empty", ValueError)
        shape = tuple(map(len, spans))
        if shape == self.shape:
            return self
        own = [spans[self.layout.axis]] if self.layout.parent and len(spans) == 2 else spans
        type = TileType(tuple(map(len, own)), self.dtype, self.layout)
        text = f"tw.slice {self._ssa}{[span.start for span in own]} : {self._type} to {type}"
        return make(text, type, self._is_natural)._view(shape)

    def _add_axis(self, keys: tuple[Any, ...], layout: Layout) -> "Value":
        axis = {(True, False): 0, (False, True): 1, (False,): 1}.get(
            tuple(each == slice(None) for each in keys)
        )
        if len(self.shape) != 1 or not layout.parent or axis != layout.axis:
            fail(
                f"{self} cannot be indexed so: [:, None] needs a vector in some layout's .rows, "
                "and [None, :] one in its .columns; tw.convert changes a layout"
            )
        return self._view((*self.shape, 1) if axis == 0 else (1, *self.shape))

    def __add__(self, other: "Operand") -> "Value":
        return apply(self, other, "addi", "addf", keeps_natural=True)

    def __radd__(self, other: "Operand") -> "Value":
        return apply(other, self, "addi", "addf", keeps_natural=True)

    def __sub__(self, other: "Operand") -> "Value":
        return apply(self, other, "subi", "subf")

    def __rsub__(self, other: "Operand") -> "Value":
        return apply(other, self, "subi", "subf")

    def __mul__(self, other: "Operand") -> "Value":
        return apply(self, other, "muli", "mulf", keeps_natural=True)

    def __rmul__(self, other: "Operand") -> "Value":
        return apply(other, self, "muli", "mulf", keeps_natural=True)

    def __truediv__(self, other: "Operand") -> "Value":
        return compute("arith.divf", self, other)

    def __rtruediv__(self, other: "Operand") -> "Value":
        return compute("arith.divf", other, self)

    def __floordiv__(self, other: "Operand") -> "Value":
        return _divide(self, other)

    def __rfloordiv__(self, other: "Operand") -> "Value":
        return _divide(other, self)

    def __mod__(self, other: "Operand") -> "Value":
        return _find_remainder(self, other)

    def __rmod__(self, other: "Operand") -> "Value":
        return _find_remainder(other, self)

    def __divmod__(self, other: "Operand") -> tuple["Value", "Value"]:
        return self // other, self % other

    def __rdivmod__(self, other: "Operand") -> tuple["Value", "Value"]:
        return other // self, other % self

    def __pow__(self, other: "Operand") -> "Value":
        return power(self, other)

    def __rpow__(self, other: "Operand") -> "Value":
        return power(other, self)

    def __neg__(self) -> "Value":
        return compute("arith.negf", self) if self.dtype.is_float else 0 - self

    def __pos__(self) -> "Value":
        return self

    def __abs__(self) -> "Value":
        name = "absf" if self.dtype.is_float else "absi"
        return self if self.dtype == i1 else self._derive(f"math.{name} {self._ssa} : {self._type}")

    def __and__(self, other: "Operand") -> "Value":
        return _apply_to_bits(self, other, "andi")

    def __or__(self, other: "Operand") -> "Value":
        return _apply_to_bits(self, other, "ori")

    def __xor__(self, other: "Operand") -> "Value":
        return _apply_to_bits(self, other, "xori")

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__

    def __invert__(self) -> "Value":
        return self ^ (True if self.dtype == i1 else -1)

    def __lshift__(self, other: "Operand") -> "Value":
        return apply(self, other, "shli", None)

    def __rlshift__(self, other: "Operand") -> "Value":
        return apply(other, self, "shli", None)

    def __rshift__(self, other: "Operand") -> "Value":
        return apply(self, other, "shrsi", None, keeps_natural=True)

    def __rrshift__(self, other: "Operand") -> "Value":
        return apply(other, self, "shrsi", None, keeps_natural=True)

    def __lt__(self, other: "Operand") -> "Value":
        return _compare(self, other, "slt", "olt")

    def __le__(self, other: "Operand") -> "Value":
        return _compare(self, other, "sle", "ole")

    def __gt__(self, other: "Operand") -> "Value":
        return _compare(self, other, "sgt", "ogt")

    def __ge__(self, other: "Operand") -> "Value":
        return _compare(self, other, "sge", "oge")

    def __eq__(self, other: "Operand") -> "Value":  # type: ignore[override]
        return _compare(self, other, "eq", "oeq")

    def __ne__(self, other: "Operand") -> "Value":  # type: ignore[override]
        return _compare(self, other, "ne", "une")


Operand: TypeAlias = Value | int | float


def make(text: str, type: DType | TileType, is_natural: bool = False) -> Value:
    """Adds an op with one result."""
    return Value(emit(text, str(type))[0], type, is_natural)


def make_indices(text: str, count: int) -> tuple[Value, ...]:
    """Adds an op whose results are `i32`s that are not negative."""
    return tuple(Value(each, i32, is_natural=True) for each in emit(text, *["i32"] * count))


def make_pair(text: str) -> tuple[Value, Value]:
    first, second = make_indices(text, 2)
    return first, second


def _spell(number: Any, dtype: DType) -> str:
    if dtype == i1:
        return str(bool(number)).lower()
    if not dtype.is_float:
        if not -(2 ** (dtype.bits - 1)) <= number < 2 ** (dtype.bits - 1):
            fail(f"{number} does not fit in {dtype}", ValueError)
        return str(int(number))
    with np.errstate(over="ignore"):
        rounded = np.array(float(number), numpy_dtype(dtype.name))
    if not np.isfinite(rounded):
        return f"0x{int(rounded.view(f'u{rounded.itemsize}')):X}"
    return np.format_float_scientific(float(number), trim="0")


def fill(number: Any, type: DType | TileType) -> Value:
    """Returns a constant."""
    dtype = type.dtype if isinstance(type, TileType) else type
    literal, is_natural = _spell(number, dtype), not dtype.is_float and number >= 0
    if isinstance(type, TileType):
        return make(f"arith.constant dense<{literal}> : {type}", type, is_natural)
    name = literal if dtype == i1 else f"c{number}".replace("-", "m")
    return Value(_ir.constant(literal, dtype.name, name), dtype, is_natural)


def find_dtype(*operands: Any) -> DType:
    """A number decides only the kind of type, as in NumPy."""
    traced, weak = [], []
    for each in operands:
        if isinstance(each, Value):
            traced.append(each.dtype)
        elif isinstance(each, bool | np.bool_ | numbers.Real):
            is_flag = isinstance(each, bool | np.bool_)
            weak.append(i1 if is_flag else i32 if isinstance(each, numbers.Integral) else f32)
        else:
            if hasattr(each, "__dlpack__"):
                fail("a traced function cannot capture an array; make it an operand or an argument")
            fail(f"expected a number, a scalar or a tile, not {each!r}{_ir.spell_hint(each)}")
    dtype = (traced or weak)[0]
    for each in traced:
        dtype = promote(dtype, each)
    for each in weak:
        if (each.is_float and not dtype.is_float) or dtype == i1:
            dtype = each
    return dtype


def find_shape(*operands: Any) -> tuple[tuple[int, ...], Layout | None]:
    """Returns the shape and the layout to which the operands broadcast."""
    tiles = [
        (each.shape, each.layout) for each in operands if isinstance(each, Value) and each.layout
    ]
    if not tiles:
        return (), None
    described = " and ".join(repr(each) for each in operands if isinstance(each, Value))
    try:
        shape = np.broadcast_shapes(*(own for own, _ in tiles))
    except ValueError:
        hint = any(len(own) == 1 and layout.parent and not layout.axis for own, layout in tiles)
        fail(f"{described} do not broadcast{'; index rows with [:, None]' * hint}", ValueError)
    if len(shape) > 1 and any(
        len(own) == 1 and layout.parent and not layout.axis for own, layout in tiles
    ):
        fail(f"of {described}, NumPy would lay the rows' values along a row; use [:, None]")
    layouts = {layout for _, layout in tiles}
    if (
        len(shape) == 1
        and len(layouts) > 1
        and len({each.parent for each in layouts} - {None}) == 1
    ):
        fail(f"{described} lie along different axes; index the rows with [:, None]")
    if len(layouts) > 1:
        layouts = {layout.parent or layout for layout in layouts}
    if len(layouts) > 1:
        fail(f"{described} have different layouts; use tw.convert")
    layout = layouts.pop()
    if any(own_layout == layout and np.prod(own) != np.prod(shape) for own, own_layout in tiles):
        fail(f"of {described}, only a vector in a layout's .rows or .columns can be broadcast")
    return shape, layout


def fit(operand: Any, dtype: DType, shape: tuple[int, ...], layout: Layout | None) -> Value:
    """Converts an operand, and broadcasts it to what `find_shape` has returned."""
    own = (shape[layout.axis * (len(shape) - 1)],) if layout and layout.parent else shape
    type = TileType(own, dtype, layout) if layout else dtype
    if not isinstance(operand, Value):
        return fill(operand, type)._view(shape)
    value = operand.astype(dtype)
    if value._type == type:
        return value._view(shape)
    text = (
        f"tw.broadcast {value._ssa} : {value._type} ->"
        if value.layout
        else f"tw.splat {value._ssa} :"
    )
    return make(f"{text} {type}", type, value._is_natural)._view(shape)


def unify(operands: Sequence[Any], dtype: DType) -> list[Value]:
    shape, layout = find_shape(*operands)
    return [fit(each, dtype, shape, layout) for each in operands]


def to_scalar(operand: Any, dtype: DType, what: str) -> Value:
    """Converts only what loses nothing but precision."""
    given = find_dtype(operand)
    is_wide = isinstance(operand, Value) and not dtype.is_float and given.bits > dtype.bits
    if (
        getattr(operand, "layout", None)
        or (given.is_float and not dtype.is_float)
        or is_wide
        or (dtype == i1 != given)
    ):
        fail(f"{what} must be a scalar of {dtype}, not {operand!r}")
    return fit(operand, dtype, (), None)


def to_index(operand: Any, what: str) -> Ssa:
    """Returns a value of MLIR's type `index`."""
    if find_dtype(operand).is_float or getattr(operand, "layout", None):
        fail(f"{what} must be an integer scalar, not {operand!r}")
    if not isinstance(operand, Value):
        return _ir.constant(str(int(operand)), "index", f"index{operand}".replace("-", "m"))
    name = "index_castui" if operand._is_natural or operand.dtype == i1 else "index_cast"
    return emit(f"arith.{name} {operand._ssa} : {operand.dtype} to index", "index")[0]


def expect_tile(value: Any, what: str) -> TileType:
    if not isinstance(value, Value) or not isinstance(value._type, TileType):
        fail(f"{what} must be a tile, not {value!r}{_ir.spell_hint(value)}")
    return value._type


def compute(name: str, *operands: Any) -> Value:
    """Applies an op on floats. Integers become f32."""
    dtype = find_dtype(*operands)
    values = unify(operands, dtype if dtype.is_float else f32)
    is_approximate = _ir.get_function().is_approximate and name.startswith(("math.", "arith.divf"))
    flags = " fastmath<afn>" * is_approximate
    return values[0]._derive(f"{name} {_ir.list_values(values)}{flags} : {values[0]._type}")


def _unify_numbers(lhs: Any, rhs: Any) -> list[Value]:
    dtype = find_dtype(lhs, rhs)
    return unify((lhs, rhs), i32 if dtype == i1 else dtype)


def apply(
    lhs: Any, rhs: Any, on_integers: str, on_floats: str | None, keeps_natural: bool = False
) -> Value:
    a, b = _unify_numbers(lhs, rhs)
    name = on_floats if a.dtype.is_float else on_integers
    if name is None:
        fail(f"this operator takes integers, not {a.dtype}")
    is_natural = keeps_natural and a._is_natural and b._is_natural
    # A sum or a product may wrap, as a hash does. Only in a space must it not.
    if name in ("addi", "muli") and _ir.get_function().body.kind != "definition":
        is_natural = False
    return a._derive(f"arith.{name} {a._ssa}, {b._ssa} : {a._type}", is_natural=is_natural)


def _apply_to_bits(lhs: Any, rhs: Any, name: str) -> Value:
    if (dtype := find_dtype(lhs, rhs)).is_float:
        fail(
            f"&, |, ^ and ~ take booleans and integers, not {dtype}; put comparisons in parentheses"
        )
    # A mask may be spelled without a sign.
    if isinstance(rhs, int) and dtype != i1 and 2 ** (dtype.bits - 1) <= rhs < 2**dtype.bits:
        rhs -= 2**dtype.bits
    a, b = unify((lhs, rhs), dtype)
    is_natural = (any if name == "andi" else all)((a._is_natural, b._is_natural))
    return a._derive(f"arith.{name} {a._ssa}, {b._ssa} : {a._type}", is_natural=is_natural)


def _compare(lhs: Any, rhs: Any, on_integers: str, on_floats: str) -> Value:
    if isinstance(rhs, int) and not lhs.dtype.is_float and abs(rhs) >= 2 ** (lhs.dtype.bits - 1):
        lhs = lhs.astype(i32 if abs(rhs) < 2**31 and lhs.dtype.bits < 32 else i64)
    a, b = _unify_numbers(lhs, rhs)
    name = f"cmpf {on_floats}" if a.dtype.is_float else f"cmpi {on_integers}"
    return a._derive(f"arith.{name}, {a._ssa}, {b._ssa} : {a._type}", i1)


def where(condition: Operand, x: Operand, y: Operand) -> Value:
    """Takes `x` where the condition holds, and else `y`. Both are computed."""
    if find_dtype(condition) != i1:
        fail(f"a condition must be a boolean, not {condition!r}; compare it")
    shape, layout = find_shape(condition, x, y)
    a, b = (fit(each, find_dtype(x, y), shape, layout) for each in (x, y))
    flag = fit(
        condition, i1, *((shape, layout) if getattr(condition, "layout", None) else ((), None))
    )
    types = f"{flag._type}, {a._type}" if flag.layout else a._type
    text = f"arith.select {flag._ssa}, {a._ssa}, {b._ssa} : {types}"
    return a._derive(text, is_natural=a._is_natural and b._is_natural)


def choose_extreme(lhs: Any, rhs: Any, on_integers: str, on_floats: str) -> Value:
    a, b = _unify_numbers(lhs, rhs)
    result = apply(a, b, on_integers, on_floats)
    result._is_natural = (any if on_integers == "maxsi" else all)((a._is_natural, b._is_natural))
    return result


def power(x: Operand, y: Operand) -> Value:
    if not find_dtype(x, y).is_float:
        if isinstance(y, numbers.Integral) and y < 0:
            fail("an integer has no negative power; convert it to a float", ValueError)
        if not isinstance(x, Value) or not isinstance(y, numbers.Integral):
            a, b = _unify_numbers(x, y)
            if not b._is_natural:
                fail(
                    "an integer has no negative power, and this exponent may be negative; make "
                    "the base a float, or write tw.maximum(exponent, 0)",
                    ValueError,
                )
            return a._derive(f"math.ipowi {a._ssa}, {b._ssa} : {a._type}")
    elif not isinstance(x, Value) or not isinstance(y, numbers.Integral) or not 1 <= int(y) <= 4:
        return compute("math.powf", x, y)
    if (exponent := int(y)) < 2:
        return x if exponent else x * 0 + 1
    half = power(x, exponent // 2)
    return half * half * x if exponent % 2 else half * half


def _divide(lhs: Any, rhs: Any) -> Value:
    a, b = _unify_numbers(lhs, rhs)
    if a.dtype.is_float:
        # The rounded quotient may reach the next integer, which the remainder shows.
        rest = apply(a, b, "remsi", "remf")
        whole = compute("math.roundeven", (a - rest) / b)
        return where(b == 0, a / b, where((rest != 0) & ((rest < 0) ^ (b < 0)), whole - 1, whole))
    if _may_be_padding(rhs, b):
        a, b = where(b == 0, 0, a), where(b == 0, 1, b)
    name = "divui" if a._is_natural and b._is_natural else "floordivsi"
    return apply(a, b, name, None, keeps_natural=True)


def _may_be_padding(given: Any, divisor: Value) -> bool:
    """Such a divisor may be 0 through no fault of the user's. That gives 0, as in NumPy."""
    is_integer = isinstance(given, Value) and not divisor.dtype.is_float
    return is_integer and _ir.get_function().runs_on_padding


def _find_remainder(lhs: Any, rhs: Any) -> Value:
    a, b = _unify_numbers(lhs, rhs)
    if _may_be_padding(rhs, b):
        b = where(b == 0, 1, b)
    if a._is_natural and b._is_natural:
        return apply(a, b, "remui", None, keeps_natural=True)
    rest = apply(a, b, "remsi", "remf")
    result = where((rest != 0) & ((rest < 0) ^ (b < 0)), rest + b, rest)
    result._is_natural = b._is_natural
    return result
