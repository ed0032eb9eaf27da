"""Schedules, and their work items."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from . import _ir
from ._arrays import Array, spell_clause
from ._control import Loop
from ._ir import Traced, check_count, emit, fail
from ._places import quote
from ._types import check_shape, f32, i1, i32, tile_type, wgmma
from ._values import Operand, Value, expect_tile, make, make_indices, make_pair, to_scalar


class Problem(NamedTuple):
    """A space with its operands."""

    space: str
    operands: Sequence[tuple[str | None, Traced]]


def _to_operand(value: Operand | Array | None) -> Traced:
    if value is None:
        return Array(emit("memref.alloca() : memref<0xi32>", "memref<0xi32>")[0], i32, [0])
    return value if isinstance(value, Array) else to_scalar(value, i32, "a size")


def over(
    space: str, /, *operands: Operand | Array | None, **named: Operand | Array | None
) -> Problem:
    """Applies a built-in space, spelled as in IR: `"matmul"`, or `"attention<causal = true>"`.

    None stands for an empty array.
    """
    _ir.expect(space, str, "the space")
    if "True" in space or "False" in space:
        fail(f"the space is {space!r}, but IR spells booleans as true and false", ValueError)
    if operands and named:
        fail("the operands of a space stand in order, or all have their names")
    pairs = [*((None, each) for each in operands), *named.items()]
    return Problem(space, [(name, _to_operand(each)) for name, each in pairs])


class Work(Traced):
    """One step of a CTA through a schedule: a tile, and a range of K."""

    def _ask(self, op: str, count: int) -> tuple[Value, ...]:
        return make_indices(f"tw.work.{op} {self._ssa}", count)

    def _ask_pair(self, op: str) -> tuple[Value, Value]:
        return make_pair(f"tw.work.{op} {self._ssa}")

    @property
    def origin(self) -> tuple[Value, Value]:
        """The tile's first row and column."""
        return self._ask_pair("origin")

    @property
    def range(self) -> tuple[Value, Value]:
        """The begin and the end of the K that the item sums over."""
        return self._ask_pair("range")

    @property
    def group(self) -> tuple[Value, Value, Value]:
        """The index of the group or the sequence, and the begin and the end of its rows."""
        index, begin, end = self._ask("group", 3)
        return index, begin, end

    @property
    def keys(self) -> tuple[Value, Value]:
        """The begin and the end of the sequence's keys."""
        return self._ask_pair("keys")

    @property
    def head(self) -> Value:
        return self._ask("head", 1)[0]

    @property
    def rank(self) -> Value:
        """This CTA's position in its cluster."""
        return self._ask("rank", 1)[0]

    @property
    def split(self) -> tuple[Value, Value]:
        """Which split of its tile this is, and of how many."""
        return self._ask_pair("split")

    @property
    def slot(self) -> tuple[Value, Value]:
        """The index of the tile among those that are split, and of its first split among all."""
        return self._ask_pair("slot")

    @property
    def is_valid(self) -> Value:
        """Whether it lies before the end of the schedule."""
        return make(f"tw.work.is_valid {self._ssa}", i1)

    @property
    def is_live(self) -> Value:
        """Whether it is valid, and no padding."""
        return make(f"tw.work.is_live {self._ssa}", i1)

    @property
    def is_last(self) -> Value:
        return make(f"tw.work.is_last {self._ssa}", i1)

    @property
    def needs_reduction(self) -> Value:
        return make(f"tw.work.needs_reduction {self._ssa}", i1)

    def field(self, name: str) -> Value:
        """Returns a field that the space declares."""
        return make(f"tw.work.field {quote(name)} of {self._ssa}", i32)

    @property
    def steps(self) -> Value:
        """How many steps it has, under a scheduler with `steps`."""
        return self._ask("steps", 1)[0]

    def _spell_step(self, index: Operand) -> str:
        return f"{to_scalar(index, i32, 'the step')._ssa} of {self._ssa}"

    def step(self, index: Operand) -> tuple[Value, Value, Value]:
        """Returns a step's first query, its query head, and whether it is the first at its sum."""
        *place, is_first = emit(f"tw.work.step {self._spell_step(index)}", "i32", "i32", "i1")
        k, head = (Value(each, i32, is_natural=True) for each in place)
        return k, head, Value(is_first, i1)

    @contextlib.contextmanager
    def turn(self, index: Operand) -> Iterator[None]:
        """Runs its block in a step's turn at the sum that it shares with other items."""
        head = f"tw.turn {self._spell_step(index)}"
        _ir.check_marks(head)
        body = _ir.open_region("turn")
        yield
        _ir.close_region(body)
        _ir.add([head, body], [], body.place)

    def next(self) -> "Work":
        return Work(emit(f"tw.work.next {self._ssa}", "!tw.work")[0])

    def part(self, index: Operand, like: Value | Sequence[int]) -> tuple[Value, Value]:
        """Returns the first row and column of a subtile with the shape of `like`."""
        type = expect_tile(like, "like") if isinstance(like, Value) else tile_type(like, f32, wgmma)
        return make_pair(
            f"tw.work.part {to_scalar(index, i32, 'the index')._ssa} of {self._ssa} : {type}"
        )

    def sum(self, tile: Value, *, part: Operand | None = None) -> tuple[Value, Value]:
        """Sums a tile over the splits of K. Also returns whether this item has the total."""
        type = expect_tile(tile, "what is summed")
        text = f"tw.split.reduce {tile._ssa}{spell_clause('part', part)} of {self._ssa} : {type}"
        total, is_total = emit(text, str(type), "i1")
        return tile._with_ssa(total), Value(is_total, i1)

    def combine(
        self,
        tiles: Sequence[Value],
        function: Callable[[list[Value], list[Value]], Sequence[Value]],
        *,
        part: Operand | None = None,
        parts: int = 1,
        rows: Operand | None = None,
    ) -> tuple[list[Value], Value]:
        """Like `sum`, with a function that joins the tiles of two splits."""
        types = [str(expect_tile(each, "what is combined")) for each in tiles]
        share = (
            "" if part is None else f"{spell_clause('part', part)} in {check_count(parts, 'parts')}"
        )
        text = f"{', '.join(map(_ir.use, tiles))}{share}{spell_clause('rows', rows)}"
        text += f" of {self._ssa}"
        _ir.check_marks(text)
        body = _ir.open_region("combining function")
        sides = [[each._with_ssa(_ir.new_value(each._ssa.type)) for each in tiles] for _ in "ab"]
        body.label = f"^join({_ir.declare([*sides[0], *sides[1]])}):"
        joined = function(*sides)
        if not isinstance(joined, Sequence) or list(map(repr, joined)) != list(map(repr, tiles)):
            fail(f"the function must return tiles like {list(tiles)}, not {joined!r}")
        _ir.emit_terminator("tw.yield", joined)
        _ir.close_region(body)
        *totals, is_total = results = [_ir.new_value(each) for each in (*types, "i1")]
        _ir.add([f"tw.split.combine {text} : {', '.join(types)}", body], results)
        return [each._with_ssa(total) for each, total in zip(tiles, totals, strict=True)], Value(
            is_total, i1
        )


class Schedule(Traced):
    """Hands the tiles of a problem to CTAs, and sets the grid. Loop over it for the items.

    `scheduler` has keys as in IR, such as "split = stream_k". `order` is one of `@tw.order`.
    """

    def __init__(
        self, problem: Problem, tile: Sequence[int], scheduler: str = "", *, order: Any = None
    ) -> None:
        if not isinstance(problem, Problem):
            fail(f"a schedule takes what tw.over or a @tw.space returns, not {problem!r}")
        _ir.expect(scheduler, str, "the scheduler")
        keys = [scheduler] * bool(scheduler.strip())
        if keys and "=" not in scheduler:
            fail(
                f"the scheduler is {scheduler!r}, but takes keys and values: 'split = stream_k'",
                ValueError,
            )
        if order is not None and not isinstance(order, str) and not hasattr(order, "_name_symbol"):
            fail(f"order must be a function under @tw.order, not {order!r}")
        if order is not None:
            keys.append(
                f"order = {order._name_symbol() if hasattr(order, '_name_symbol') else order}"
            )
        operands = ", ".join(
            f"{name} = " * bool(name)
            + f"{each._ssa}"
            + f" : {each._ssa.type}" * isinstance(each, Array)
            for name, each in problem.operands
        )
        text = f"#tw.scheduler<{', '.join(keys)}> over {problem.space}({operands})"
        super().__init__(
            emit(f"tw.schedule {text} tile {list(check_shape(tile, 'tile'))}", "!tw.schedule")[0]
        )

    def __iter__(self) -> Iterator[Work]:
        own, loop = _ir.use(self), Loop()
        body = loop.enter()
        work = Work(_ir.new_value("!tw.work"))
        yield work
        loop.leave(body, "tw.yield")
        loop.finish(f"tw.for_each_work {work._ssa} in {own}{loop.spell_carried()}", body)

    def first(self) -> Work:
        """For a loop of your own, with `Work.is_valid` and `Work.next`."""
        return Work(emit(f"tw.work.first {self._ssa}", "!tw.work")[0])

    def count_tiles(self, max_ctas: Operand) -> tuple[Value, ...]:
        """Returns bounds on all tiles, on those that are split, and on their splits."""
        return make_indices(f"tw.schedule.tiles {self._ssa}{spell_clause('for', max_ctas)}", 3)

    def write_plan(self) -> None:
        """Makes the plan of a space that has one, for later launches."""
        emit(f"tw.schedule.plan {self._ssa}")
