"""What single threads and CTAs do: grids, barriers, locks, checks, and any other op."""

import re
from collections.abc import Sequence
from typing import Any

from . import _ir
from ._arrays import Array
from ._ir import Traced, emit, fail
from ._places import quote
from ._types import DType, Layout, TileType, check_shape, f32, i1, i32, i64, tile_type
from ._values import (
    Operand,
    Value,
    expect_tile,
    find_dtype,
    make,
    make_indices,
    to_index,
    to_scalar,
)


def thread_index() -> Value:
    """Returns this thread's index in its role, or in the CTA."""
    kinds = [each.kind for each in _ir.get_function().region.ancestry]
    is_in_role = "role" in kinds or "function" in kinds
    return make_indices("tw.role.thread", 1)[0] if is_in_role else _read_index("gpu.thread_id x")


def block_index(axis: int = 0) -> Value:
    """Returns this CTA's position in the grid."""
    if axis not in (0, 1):
        fail(f"axis is {axis!r}, but must be 0 or 1", ValueError)
    return _read_index(f"gpu.block_id {'xy'[axis]}")


def _read_index(text: str) -> Value:
    return make_indices(f"arith.index_castui {emit(text, 'index')[0]} : index to i32", 1)[0]


def grid(
    x: Operand, y: Operand = 1, *, cluster: tuple[int, int] = (1, 1), cooperative: bool = False
) -> None:
    """Sets the grid of a kernel that has no schedule."""
    sizes = _ir.list_values([to_scalar(each, i32, "a size of the grid") for each in (x, y)])
    extents = list(check_shape(cluster, "cluster"))
    emit(f"tw.grid {sizes} cluster {extents}{' cooperative' * cooperative}")


def allow_stack(size: int) -> None:
    """Lets each thread of the kernel spill that many bytes without a warning."""
    _ir.get_function().attributes["tw.allowed_stack"] = _ir.check_count(size, "size")


def max_ctas() -> Value:
    """Returns how many CTAs of this kernel may run at once."""
    return make_indices("tw.max_ctas", 1)[0]


def partitions() -> Value:
    """Returns the launch's `partitions`."""
    return make_indices("tw.partitions", 1)[0]


def barrier() -> None:
    """Waits for all threads of the CTA."""
    emit("gpu.barrier")


def shuffle(x: Operand, lane: Operand, mode: str = "idx") -> Value:
    """Returns `x` of another lane of the warp. `mode` is "idx", "xor", "up" or "down"."""
    if mode not in ("idx", "xor", "up", "down"):
        fail(f"mode is {mode!r}, but must be 'idx', 'xor', 'up' or 'down'", ValueError)
    operands = [
        to_scalar(x, find_dtype(x), "x"),
        to_scalar(lane, i32, "lane"),
        to_scalar(32, i32, ""),
    ]
    dtype = operands[0].dtype
    return Value(
        emit(f"gpu.shuffle {mode} {_ir.list_values(operands)} : {dtype}", dtype.name, "i1")[0],
        dtype,
    )


def _quote_message(message: str) -> str:
    _ir.expect(message, str, "the message")
    if re.search(r"<\w+ scalar>", message):
        fail("a traced value has no text at trace time; write {} and pass the value to tw.require")
    return quote(message)


def require(condition: Operand, message: str, *values: Operand) -> None:
    """Refuses the launch unless the condition holds. The values fill the message's `{}`."""
    shown = [to_scalar(each, i64, "a value of the message") for each in values]
    text = f"tw.require {to_scalar(condition, i1, 'the condition')._ssa}, {_quote_message(message)}"
    emit(text + f"({_ir.list_values(shown)})" * bool(shown))


def expect(condition: Operand, message: str) -> None:
    """An assertion on data that only the emulator checks."""
    emit(f"tw.expect {to_scalar(condition, i1, 'the condition')._ssa}, {_quote_message(message)}")


def printf(format: str, *values: Operand) -> None:
    """Prints at run time, in each thread: `%d` takes any integer, and `%f` any float."""
    shown = [to_scalar(each, find_dtype(each), "what is printed") for each in values]
    emit(
        f"gpu.printf {quote(format)}"
        + f", {_ir.list_values(shown)} : {_ir.list_types(shown)}" * bool(shown)
    )


def op(
    name: str, *operands: Traced, results: Sequence[DType | TileType] = (), attributes: str = ""
) -> list[Value]:
    """Adds any op without regions, such as one of `nvvm`. `attributes` is MLIR's text."""
    for each in operands:
        _ir.expect(each, Traced, "an operand")
    _ir.expect(results, (list, tuple), "results")
    types = list(map(str, results))
    text = f"{quote(name)}({_ir.list_values(operands)})" + f" {{{attributes}}}" * bool(attributes)
    values = emit(f"{text} : ({_ir.list_types(operands)}) -> ({', '.join(types)})", *types)
    return list(map(Value, values, results))


def _spell_entry(array: Any, dtype: DType, index: Operand, what: str) -> str:
    """These ops take a plain memref."""
    if not isinstance(array, Array) or (array.dtype, array.ndim) != (dtype, 1):
        fail(f"{what} must be an array of {dtype} with one dimension, not {array!r}")
    type = f"memref<?x{dtype}>"
    (plain,) = emit(f"memref.cast {array._ssa} : {array._ssa.type} to {type}", type)
    return f"{plain}[{to_index(index, 'the index')}]"


class Lock:
    """An `i32` of an array, for a reduction of your own. A replica's threads use it together."""

    def __init__(self, locks: Array, index: Operand) -> None:
        self._entry = _spell_entry(locks, i32, index, "locks")

    def _spell(self, op: str, value: Operand) -> str:
        return f"tw.lock.{op} {self._entry}, {to_scalar(value, i32, 'the value')._ssa}"

    def set(self, value: Operand) -> None:
        """Also publishes what the threads have written, as `add` and `arrive` do."""
        emit(self._spell("set", value))

    def add(self, value: Operand) -> None:
        emit(self._spell("add", value))

    def wait_until(self, value: Operand) -> None:
        emit(self._spell("wait_eq", value))

    def wait_while_below(self, value: Operand) -> None:
        emit(self._spell("wait_lt", value))

    def equals(self, value: Operand) -> Value:
        return make(self._spell("test", value), i1)

    def arrive(self, arrivals: Operand) -> Value:
        """Returns whether this is the last of that many. The lock is then 0 again."""
        return make(self._spell("arrive", arrivals), i1)


class Partial:
    """Room for a tile's registers in an array of f32, from `offset` on."""

    def __init__(self, partials: Array, offset: Operand) -> None:
        self._entry = _spell_entry(partials, f32, offset, "partials")

    def load(self, shape: Sequence[int] | int, layout: Layout) -> Value:
        type = tile_type(shape, f32, layout)
        return make(f"tw.partial.load {self._entry} : {type}", type)

    def store(self, tile: Value) -> None:
        type = expect_tile(tile, "the tile")
        emit(f"tw.partial.store {tile._ssa}, {self._entry} : {type}")

    def accumulate(self, tile: Value, *, atomic: bool = False) -> None:
        """Adds the tile to this one."""
        type = expect_tile(tile, "the tile")
        emit(f"tw.partial.accumulate{' atomic' * atomic} {tile._ssa}, {self._entry} : {type}")

    def add_to(self, tile: Value, *, count: Operand = 1, stride: Operand = 0) -> Value:
        """Returns the tile plus `count` partial tiles that lie `stride` apart."""
        type = expect_tile(tile, "the tile")
        many = f"count {to_scalar(count, i32, 'count')._ssa} stride {to_index(stride, 'stride')}"
        return make(f"tw.partial.add {tile._ssa}, {self._entry} {many} : {type}", type)
