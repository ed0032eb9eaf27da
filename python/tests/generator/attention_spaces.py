"""The spaces over attention.

Their problems have b batch entries of m queries and k keys, h heads, g key heads, n columns in a
head, and p outputs for the splits.
"""

from collections.abc import Iterator
from itertools import pairwise, product
from typing import Any

from .case import Case, Dice, Problem
from .definitions import define_order
from .ir import Value, join
from .schedules import Item, Scheduler, Space, draw_dispatch, draw_offsets, draw_ragged


class AttentionSpace(Space):
    """`attention` or `ragged_attention`. Each split has an output, so NumPy does cut the keys."""

    runs_padding = False
    #: The heads whose queries share a tile.
    pack = 1
    #: Whether the kernel combines the splits, rather than storing each.
    combines = False

    def __init__(self, case: Case, warpgroups: int, keys: int, depth: int) -> None:
        dice, self.depth = case.dice, depth
        self.tile = warpgroups * (64 // self.pack), keys
        self.is_ragged, self.is_causal = dice.chance(0.5), dice.chance(0.5)
        self._has_used, self._outputs = dice.chance(0.3), 1
        self._left = dice.pick(-1, -1, dice.randint(0, 2 * keys))
        self._chunk = dice.pick(0, 0, 0, self.tile[0], 3 * keys)
        order = dice.pick("forward", "flipped", "rotated", "longest_first")
        order = define_order(case) if dice.chance(0.1) else order
        scheduler = Scheduler(draw_dispatch(case), order)
        self._draw_split(case, scheduler)
        super().__init__(case, scheduler, self._spell(case), self.tile)

    @property
    def _is_invariant(self) -> bool:
        return "invariant" in self.scheduler.split

    def _draw_split(self, case: Case, scheduler: Scheduler) -> None:
        self._outputs = case.dice.pick(1, 1, 2, 3)
        if self._outputs > 1:
            scheduler.split = case.dice.pick(f"split_k<{self._outputs}>", "split_k<?>")
            if case.target.has_clusters and "?" not in scheduler.split and case.dice.chance(0.5):
                scheduler.cluster = (self._outputs, 1)

    def _spell(self, case: Case) -> str:
        names = ["q_offsets", "k_offsets"] * self.is_ragged + ["used"] * self._has_used
        tables: list[Value[Any]] = [case.table(name) for name in names]
        sizes = map(case.size, "mhgqr" if self.is_ragged else "bhgmk")
        operands = join([*sizes, *(f"{table} : {table.type}" for table in tables)])
        options = f"causal = {str(self.is_causal).lower()}, window = [{self._left}, -1]"
        return (
            f"{'ragged_' * self.is_ragged}attention<{options}, chunk = {self._chunk}>({operands})"
        )

    def draw_problem(self, dice: Dice, large: bool) -> Problem:
        sequences, key_heads = dice.randint(1, 3 if large else 2), dice.randint(1, 1 + large)
        m = draw_ragged(dice, dice.randint(1, 2), self.tile[0])
        blocks = (12, 24) if large else (1, 9 if self.combines else 5)
        if self._is_invariant:
            blocks = (12, 40 if large else 20)
        k = draw_ragged(dice, dice.randint(*blocks), self.tile[1])
        sizes = {"b": sequences, "s": sequences, "m": m, "k": k, "r": k, "p": self._outputs}
        sizes |= {"g": key_heads, "h": key_heads * self.pack * dice.randint(1, 2)}
        sizes["n"] = draw_ragged(dice, 1, self.depth)
        tables, lengths = {}, [k] * sequences
        if self.is_ragged:
            rows, keys = draw_offsets(dice, sequences, m), draw_offsets(dice, sequences, k)
            tables = {"q_offsets": rows, "k_offsets": keys}
            sizes |= {"b": 1, "q": m, "m": rows[-1], "k": keys[-1]}
            lengths = [end - begin for begin, end in pairwise(keys)]
        if self._has_used:
            lengths = tables["used"] = [dice.randint(0, length) for length in lengths]
        tables["leftpad"] = [dice.randint(0, length // 2) for length in lengths]
        return Problem(sizes, tables)

    def _list_sequences(self, problem: Problem) -> Iterator[tuple[tuple[int, int], ...]]:
        """Yields the rows of each sequence, and the keys that it uses."""
        sizes, tables = problem.sizes, problem.tables
        spans = [((0, sizes["m"]), (0, sizes["k"]))] * sizes["b"]
        if self.is_ragged:
            rows, keys = pairwise(tables["q_offsets"]), pairwise(tables["k_offsets"])
            spans = list(zip(rows, keys, strict=True))
        for sequence, (own_rows, (begin, end)) in enumerate(spans):
            yield own_rows, (begin, begin + tables["used"][sequence] if self._has_used else end)

    def _find_range(self, row: int, queries: int, keys: int) -> tuple[int, int]:
        """Returns the keys that a tile sees."""
        # The positions of the tile's first query, and of the one after its last.
        first, after = (
            max(0, each + keys - queries) for each in (row, min(row + self.tile[0], queries))
        )
        start = max(0, first - self._left) if self._left >= 0 else 0
        seen = after if self.is_causal else keys
        if self._chunk:
            start = max(start, first // self._chunk * self._chunk)
            seen = min(seen, -(-after // self._chunk) * self._chunk)
        return min(start, seen), seen

    def list_items(self, problem: Problem) -> Iterator[Item]:
        height, step = self.tile
        for sequence, ((begin, end), keys) in enumerate(self._list_sequences(problem)):
            for head, row, split in product(
                range(problem.sizes["h"]), range(0, end - begin, height), range(self._outputs)
            ):
                start, seen = self._find_range(row, end - begin, keys[1] - keys[0])
                start = start // step * step
                each, longer = divmod(-(-(seen - start) // step), self._outputs)
                low, high = (start + (p * each + min(p, longer)) * step for p in (split, split + 1))
                span, group = (low, min(high, seen)), (sequence, begin, end)
                yield Item((row, 0), span, group, (head,), keys, (split, self._outputs))


class ServingSpace(AttentionSpace):
    """`serving`, with s sequences. Its splits are combined, so NumPy keeps the tiles whole."""

    def __init__(self, case: Case, warpgroups: int, keys: int, depth: int) -> None:
        self.pack = case.dice.pick(1, 2, 3, 4, 5, 8, 32)
        self._align, self._has_leftpad = case.dice.pick(1, 8, keys), case.dice.chance(0.3)
        super().__init__(case, warpgroups, keys, depth)

    def _draw_split(self, case: Case, scheduler: Scheduler) -> None:
        self.combines = scheduler.dispatch in ("persistent", "queue") and case.dice.chance(0.8)
        if self.combines:
            scheduler.split = case.dice.pick("split_kv", "split_kv", "split_kv<invariant>")
            others = [] if "invariant" in scheduler.split else ["tree"]
            scheduler.reduction = case.dice.pick("last_arriver", "ordered", *others)

    def _spell(self, case: Case) -> str:
        def table(name: str, is_given: bool) -> str:
            array = case.table(name) if is_given else case.empty_table()
            return f"{array} : {array.type}"

        operands = [
            *map(case.size, "shgmr" if self.is_ragged else "bhgmk"),
            table("q_offsets", self.is_ragged),
            table("k_offsets", self.is_ragged),
            table("used", self._has_used),
            *map(case.i32, (0 if self.is_causal else -1, self._left, self._chunk)),
            table("leftpad", self._has_leftpad),
        ]
        capacity = case.dice.pick(3, 4, 50)
        options = f"pack = {self.pack}, align = {self._align}, capacity = {capacity}"
        return f"serving<{options}>({join(operands)})"

    def list_items(self, problem: Problem) -> Iterator[Item]:
        for sequence, ((begin, end), keys) in enumerate(self._list_sequences(problem)):
            leftpad = problem.tables["leftpad"][sequence] * self._has_leftpad
            for head, row in product(
                range(0, problem.sizes["h"], self.pack), range(0, end - begin, self.tile[0])
            ):
                span = self._find_range(row, end - begin, keys[1] - keys[0] - leftpad)
                start, seen = (each + leftpad for each in span)
                if start < seen:
                    origin = leftpad - leftpad % self._align
                    start -= (start - origin) % (
                        self.tile[1] if self._is_invariant else self._align
                    )
                yield Item((row, 0), (start, seen), (sequence, begin, end), (head,), keys)
