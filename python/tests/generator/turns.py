"""Kernels over `attention_backward`, whose steps take turns at the sums of their queries.

Their problems have b sequences of m queries and k keys, h heads, g key heads and n columns.
"""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np

from . import layouts, roles, tiles
from .case import Case, Dice, Problem
from .ir import Scalar, Value, Values, join
from .schedules import Item, Scheduler, Space, draw_ragged, query
from .types import Ring, Shared, Tile
from .upstream import branch, convert, loop


class BackwardSpace(Space):
    """In NumPy an item's `field` has its steps: a block, a head, and whether it is the first."""

    runs_padding = False

    def __init__(self, case: Case, queries: int, width: int) -> None:
        dice, self._width = case.dice, width
        self.tile = dice.pick(16, 48, 64, 128), queries
        self._right, self._left = dice.pick(-1, 0, 0, 30), dice.pick(-1, -1, dice.randint(0, 200))
        order = dice.pick("", "along_n", "along_m", "swizzle<3>", "swizzle_n<2>")
        scheduler = Scheduler(dice.pick("persistent", "queue", "transient"), order)
        scheduler.reduction = dice.pick("ordered", "atomic")
        scheduler.steps = dice.pick("ascending", "descending")
        empty = case.empty_table()
        sides = map(case.i32, (self._right, self._left))
        operands = [*map(case.size, "bhgmk"), *[f"{empty} : {empty.type}"] * 3, *sides]
        super().__init__(case, scheduler, f"attention_backward({join(operands)})", self.tile)

    def draw_problem(self, dice: Dice, large: bool) -> Problem:
        k, m = (draw_ragged(dice, dice.randint(1, 16 if large else 4), each) for each in self.tile)
        sizes = {"b": dice.randint(1, 2), "g": dice.randint(1, 2), "m": m, "k": k}
        sizes["h"] = sizes["g"] * dice.randint(1, 3)
        return Problem(sizes | {"n": draw_ragged(dice, 1, self._width)})

    def _list_visitors(self, row: int, m: int, k: int) -> list[int]:
        """Returns the key tiles whose range has a block."""
        distance = np.arange(k) - np.arange(row, min(row + self.tile[1], m))[:, None] - (k - m)
        is_seen = (distance <= self._right) | (self._right < 0)
        is_seen &= (-distance <= self._left) | (self._left < 0)
        return sorted({key - key % self.tile[0] for key in is_seen.any(0).nonzero()[0]}) or [0]

    def list_items(self, problem: Problem) -> Iterator[Item]:
        b, h, g, m, k = (problem.sizes[letter] for letter in "bhgmk")
        visitors = {row: self._list_visitors(row, m, k) for row in range(0, m, self.tile[1])}
        for sequence, head, key in product(range(b), range(g), range(0, k, self.tile[0])):
            steps: Any = [
                (row, head * h // g + each, key == own[0])
                for (row, own), each in product(visitors.items(), range(h // g))
                if key in own
            ]
            yield Item((key, 0), (0, 0), (sequence, 0, m), (head,), field=steps)


def _take_turn(work: Scalar, step: Scalar, body: Callable[[], object]) -> None:
    region = work.builder.region([], lambda: body() and None)
    work.builder.emit(f"tw.turn {step} of {work} {region.text()}", [], region.run)


class Turns:
    """The role that makes the terms adds them too, or hands them to one that copies its slots."""

    def __init__(self, case: Case) -> None:
        self.case, dice = case, case.dice
        replicas, element = dice.pick(1, 2), dice.pick("f32", "f32", "f16", "bf16")
        self.tile = Tile((64, dice.pick(16, 32, 48, 96)), element)
        self.space = BackwardSpace(case, 64 * replicas, self.tile.shape[1])
        major = dice.pick("row", "row", "column")
        self.terms = case.input("bgkn", element)
        self.sums = case.output("bhmn", element, major, aligned=True)
        self.store = dice.pick("store", "store_async", "shared.copy", "shared.copy")
        self.has_until = major == "row" and dice.chance(0.5)
        slot = Shared((64 * replicas, self.tile.shape[1]), element, major)
        types = [Ring(dice.randint(1, 2), (slot,))] * (self.store == "shared.copy")
        self.rings = [roles.ring(case, each) for each in types]
        roles.plan_budgets(case, 1, replicas, types, 2 * self.tile.registers, width=8)

        self._add_role(replicas, 4, self._make_term)
        if self.rings:
            self._add_role(1, dice.pick(1, 1, 2, 3), self._copy_term)

    def _add_role(self, replicas: int, warps: int, body: Callable[..., None]) -> None:
        case = self.case

        def visit(replica: Scalar, work: Scalar) -> None:
            count = case.op(f"tw.work.steps {work}", "i32", lambda items: len(items[0].field))
            loop(case.i32(0), count, 1, [], lambda step: body(work, step, replica))

        roles.role(
            case, replicas, warps, None, lambda own: self.space.walk(lambda w: visit(own, w))
        )

    def _locate(self, work: Scalar, step: Scalar) -> Values:
        text, types = f"tw.work.step {step} of {work}", ["i32", "i32", "i1"]
        return self.case.ops(text, types, lambda step, items: items[0].field[step])

    def _make_term(self, work: Scalar, step: Scalar, replica: Scalar) -> None:
        row, head, _ = self._locate(work, step)
        place = [query(work, "group")[0], *query(work, "head"), query(work, "origin")[0], 0]
        salt = convert("sitofp", (row + head + replica) % 3, self.tile.element)
        term = tiles.load(self.terms, place, self.tile) + tiles.splat(salt, self.tile)
        if not self.rings:
            return self._add(work, step, term, replica * 64)
        slot, shared = roles.acquire(self.rings[0])
        layouts.shared_store(term, shared, replica, False)
        roles.commit(slot)

    def _copy_term(self, work: Scalar, step: Scalar, _: Scalar) -> None:
        slot, shared = roles.take(self.rings[0])
        self._add(work, step, shared, self.case.i32(0))
        roles.release(slot)

    def _add(self, work: Scalar, step: Scalar, term: Value[Any], down: Scalar) -> None:
        (row, head, is_first), (sequence, _, end) = self._locate(work, step), query(work, "group")
        place, until = [sequence, head, row + down, 0], end - 3 if self.has_until else None

        def store(adds: bool) -> Callable[[], None]:
            return lambda: tiles.store(term, self.sums, place, until, self.store, adds=adds)

        _take_turn(work, step, lambda: branch(is_first, store(False), store(True)))
