"""Random schedulers, their spaces, and the `tw` ops on work items.

In NumPy one CTA takes all items, whatever the order, dispatch and cluster. A matrix's tiles stay
whole there, so what a kernel stores must not depend on where a split cuts K.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise, product
from typing import Any, NamedTuple

from .case import Case, Dice, Problem
from .definitions import Pattern, define_order
from .ir import Environment, Scalar, Values, join, look_up
from .types import Tile
from .upstream import branch, compare, convert, iter_args, loop_while

LAUNCH_CONTROL = "cluster_launch_control"


class Item(NamedTuple):
    """The answer to each `tw.work` query, under the name of its op."""

    origin: tuple[int, int]
    range: tuple[int, int]
    group: tuple[int, int, int]
    head: tuple[int] = (0,)
    keys: tuple[int, int] = (0, 0)
    split: tuple[int, int] = (0, 1)
    rank: tuple[int] = (0,)
    slot: tuple[int, int] = (0, 0)
    is_live: tuple[bool] = (True,)
    is_last: tuple[bool] = (True,)
    needs_reduction: tuple[bool] = (False,)
    #: The one field of its own that the space may have.
    field: int = 0


_RESULTS = {"origin": 2, "range": 2, "group": 3, "keys": 2, "split": 2, "slot": 2}


def query(work: Scalar, name: str) -> Values:
    """In NumPy, `work` is the list of the items that are left."""
    type_ = "i1" if name.startswith(("is_", "needs_")) else "i32"
    text, types = f"tw.work.{name} {work}", [type_] * _RESULTS.get(name, 1)
    return work.builder.ops(text, types, lambda items: getattr(items[0], name))


def expect(condition: Scalar, message: str) -> None:
    condition.builder.effect(f'tw.expect {condition}, "{message}"')


@dataclass
class Scheduler:
    dispatch: str
    #: Empty for the space's own.
    order: str
    split: str = "none"
    reduction: str = "last_arriver"
    cluster: tuple[int, int] = (1, 1)
    swap: bool = False
    pair: bool = False
    steps: str = ""

    def __str__(self) -> str:
        keys = {key: value for key, value in vars(self).items() if value != ""}
        keys["cluster"] = list(self.cluster)
        return f"#tw.scheduler<{join(f'{key} = {value}'.lower() for key, value in keys.items())}>"

    @property
    def ctas(self) -> int:
        """Those of one worker."""
        if self.reduction == "cluster":
            return int(self.split.removeprefix("split_k<")[:-1])
        return 2 if self.pair else self.cluster[0] * self.cluster[1]


def draw_dispatch(case: Case) -> str:
    cancels = 2 * case.target.has_launch_control
    return case.dice.weigh({"persistent": 3, "queue": 2, "transient": 1, LAUNCH_CONTROL: cancels})


def draw_ragged(dice: Dice, tiles: int, size: int) -> int:
    return tiles * size - (dice.randrange(size) if dice.chance(0.7) else 0)


def draw_offsets(dice: Dice, count: int, longest: int) -> list[int]:
    """Some of the groups are empty, but not all."""
    lengths = [dice.randint(1, longest) * (i == 0 or dice.chance(0.8)) for i in range(count)]
    return [0, *accumulate(dice.sample(lengths, count))]


class Space:
    """A schedule, with the problems that it takes and the items that they have."""

    #: Whether padding items must be run, to keep a cluster in step.
    runs_padding = True

    def __init__(self, case: Case, scheduler: Scheduler, space: str, tile: Sequence[int]) -> None:
        self.case, self.scheduler = case, scheduler
        text = f"tw.schedule {scheduler} over {space} tile {list(tile)}"
        if scheduler.split == "split_k<?>" and case.dice.chance(0.5):
            text += f" partitions {case.op('tw.partitions', 'i32', lambda: 1)}"
        (self.schedule,) = case.emit(
            text, ["!tw.schedule"], lambda known: [list(self.list_items(known["problem"]))]
        )
        case.draw_problem = self.draw_launch

    def list_items(self, problem: Problem) -> Iterator[Item]:
        raise NotImplementedError

    def draw_problem(self, dice: Dice, large: bool) -> Problem:
        raise NotImplementedError

    def draw_launch(self, dice: Dice, large: bool) -> Problem:
        problem = self.draw_problem(dice, large)
        workers = dice.pick(3, 7, 0, 0) if large else dice.pick(1, 2, 2, 3)
        problem.max_ctas = workers * self.scheduler.ctas or None
        if self.scheduler.split == "split_k<?>":
            problem.partitions = problem.sizes.get("p") or dice.randint(1, 4)
        return problem

    def walk(self, body: Callable[[Scalar], None], may_run_ahead: bool = False) -> None:
        """Passes once through the items, in one of the ways that the ops allow."""
        if self.case.dice.chance(0.7) or self.case.has_teams:
            self._for_each_work(body)
        else:
            self._step_through(body, may_run_ahead and self.case.dice.chance(0.5))

    def _for_each_work(self, body: Callable[[Scalar], None]) -> None:
        case = self.case
        inits = [case.i32(0)] if case.dice.chance(0.2) else []

        def visit(work: Scalar, *counts: Scalar) -> Values:
            body(work)
            for count in counts:
                expect(compare(count, "ge", 0), "the count of items is not negative")
                (rank,) = query(work, "rank")
                expect(compare(rank, "lt", self.scheduler.ctas), "the rank lies in the cluster")
            return [count + 1 for count in counts]

        region = case.region(["!tw.work", *(init.type for init in inits)], visit)

        def run(known: Environment) -> list[Any]:
            carried = look_up(known, inits)
            for item in known[self.schedule.name]:
                carried = region.run(known, [item], *carried)
            return carried

        work, *counts = region.arguments
        head = f"tw.for_each_work {work} in {self.schedule}{iter_args(counts, inits)}"
        case.emit(f"{head} {region.text('tw.yield')}", [init.type for init in inits], run)

    def _step_through(self, body: Callable[[Scalar], None], runs_ahead: bool) -> None:
        case = self.case

        def advance(work: Scalar) -> Values:
            return [case.op(f"tw.work.next {work}", "!tw.work", lambda items: items[1:])]

        def visit(work: Scalar) -> Values:
            following = advance(work) if runs_ahead else None
            if self.runs_padding:
                body(work)
            else:
                branch(query(work, "is_live")[0], lambda: body(work))
            return following or advance(work)

        first = case.op(f"tw.work.first {self.schedule}", "!tw.work", list)
        loop_while([first], lambda work: case.op(f"tw.work.is_valid {work}", "i1", bool), visit)


class MatrixSpace(Space):
    """A space over matrices of m x n x k, with g groups.

    With `may_stack`, there may be g results, and a group's K may end anywhere.
    """

    def __init__(
        self,
        case: Case,
        tile: tuple[int, int, int],
        may_split: bool,
        swap: bool,
        pair: bool = False,
        may_stack: bool = False,
    ) -> None:
        dice, self.tile = case.dice, tile
        band = dice.randint(1, 5)
        order = dice.pick("along_n", "along_m", f"swizzle<{band}>", f"swizzle_n<{band}>")
        order = define_order(case) if dice.chance(0.1) else order
        scheduler = Scheduler(draw_dispatch(case), order, swap=swap or pair, pair=pair)
        if may_split and dice.chance(0.5):
            splits = [f"split_k<{dice.randint(2, 6)}>", "split_k<?>"]
            reductions = ["last_arriver", "tree"]
            if scheduler.dispatch != LAUNCH_CONTROL:
                reductions += ["ordered", "atomic"]
            if scheduler.dispatch == "persistent":
                splits += ["stream_k", f"stream_k<{dice.randint(1, 2)}>"]
            scheduler.split = dice.choice(splits)
            if scheduler.dispatch == "persistent" and scheduler.split.startswith("split_k"):
                reductions.append("serial")
            scheduler.reduction = dice.choice(reductions)
            if case.target.has_clusters and not (case.threads or pair) and dice.chance(0.2):
                scheduler.split, scheduler.reduction = splits[0], "cluster"
        if case.target.has_clusters and scheduler.ctas == 1 and dice.chance(0.25):
            scheduler.cluster = dice.pick((2, 1), (2, 1), (1, 2), (1, 2), (2, 2), (3, 1), (1, 4))

        kinds = {"matmul": 9, "grouped": 4, "defined": 4, "tile_list": scheduler.ctas == 1}
        self.kind = dice.weigh(kinds | dict.fromkeys(["batched", "grouped_k"], 4 * may_stack))
        self.is_grouped = self.kind == "grouped"
        self.is_stacked = self.kind in ("batched", "grouped_k")
        self._has_ends, self._repeat = dice.chance(0.3), dice.randint(1, 2)
        space = self._spell(case, scheduler)
        if dice.chance(0.2):
            k = case.size("k")
            wide = convert("extsi", k, "i64")
            case.effect(
                f'tw.require {compare(k, "gt", 0)}, "K is {{}}, but must be positive"({wide})'
            )
        super().__init__(case, scheduler, space, (tile[0] // (2 if pair else 1), *tile[1:]))

    def _spell(self, case: Case, scheduler: Scheduler) -> str:
        def table(name: str) -> str:
            array = case.table(name)
            return f"{array} : {array.type}"

        sizes = join(map(case.size, "mnk"))
        if self.kind == "grouped":
            active = f", {case.size('g')}" if case.dice.chance(0.5) else ""
            ends = str(self._has_ends).lower()
            return f"grouped<ends = {ends}>({sizes}, {table('offsets')}{active})"
        if self.kind == "grouped_k":
            return f"grouped_k({sizes}, {table('offsets')})"
        if self.kind == "batched":
            broadcast = join(map(case.i32, (self._repeat, 2, 1, 1)))
            return f"batched({sizes}, {case.size('g')}, {broadcast})"
        if self.kind == "tile_list":
            scheduler.order = ""
            return f"tile_list({sizes}, {table('tile_rows')}, {table('tile_columns')})"
        if self.kind == "defined":
            cluster = (1, 2) if scheduler.pair else scheduler.cluster
            cell = self.tile[0] * cluster[0], self.tile[1] * cluster[1]
            self._pattern = Pattern(case, cell, self.tile[2])
            return f"@pattern({sizes}, {table('starts')})"
        return f"matmul({sizes})"

    def find_salt(self, work: Scalar, m: Scalar, n: Scalar) -> Scalar:
        """Returns a small number that depends on the item, and on its own field."""
        if self.kind not in ("batched", "defined"):
            return (m + n) % 5
        text = f'tw.work.field "{"salt" if self.kind == "defined" else "a_batch"}" of {work}'
        return (self.case.op(text, "i32", lambda items: items[0].field) + m + n) % 5

    def draw_problem(self, dice: Dice, large: bool) -> Problem:
        counts = [(2, 5), (2, 3), (16, 36)] if large else [(1, 3), (1, 2), (1, 7)]
        m, n, k = (
            draw_ragged(dice, dice.randint(*count), size)
            for count, size in zip(counts, self.tile, strict=True)
        )
        groups = dice.randint(1, 4)
        problem = Problem({"m": m, "n": n, "k": k, "g": groups})
        if self.kind == "grouped_k":
            problem.tables["offsets"] = draw_offsets(dice, groups, k)
            problem.sizes["k"] = problem.tables["offsets"][-1]
        elif self.kind == "tile_list":
            cells = list(product(range(-(-m // self.tile[0])), range(-(-n // self.tile[1]))))
            rows, columns = zip(*dice.sample(cells, dice.randint(1, len(cells))), strict=True)
            problem.tables = {"tile_rows": list(rows), "tile_columns": list(columns)}
        elif self.kind == "defined":
            problem.tables["starts"] = self._pattern.draw_starts(dice, m, k)
        if not self.is_grouped:
            return problem
        offsets = draw_offsets(dice, groups, max(1, 3 * m // (2 * groups)))
        sizes = {"m": offsets[-1] + dice.pick(0, 0, 5), "n": n, "k": k, "g": groups}
        return Problem(sizes, {"offsets": offsets[self._has_ends :]})

    def list_items(self, problem: Problem) -> Iterator[Item]:
        m, n, k = (problem.sizes[letter] for letter in "mnk")
        height, width, _ = self.tile
        tables, whole = problem.tables, list(product(range(0, m, height), range(0, n, width)))
        if self.kind == "grouped":
            for group, (begin, end) in enumerate(
                pairwise([0] * self._has_ends + tables["offsets"])
            ):
                for origin in product(range(begin, end, height), range(0, n, width)):
                    yield Item(origin, (0, k), (group, begin, end))
        elif self.kind == "grouped_k":
            for (group, span), origin in product(enumerate(pairwise(tables["offsets"])), whole):
                yield Item(origin, span, (group, 0, m))
        elif self.kind == "batched":
            for group, origin in product(range(problem.sizes["g"]), whole):
                yield Item(origin, (0, k), (group, 0, m), field=group // self._repeat % 2)
        elif self.kind == "tile_list":
            for row, column in zip(tables["tile_rows"], tables["tile_columns"], strict=True):
                yield Item((row * height, column * width), (0, k), (0, 0, m))
        elif self.kind == "defined":
            for origin in whole:
                if block := self._pattern.find_block(*origin, n, tables["starts"]):
                    yield Item(origin, (block.start, k), (0, 0, m), field=block.salt)
        else:
            yield from (Item(origin, (0, k), (0, 0, m)) for origin in whole)

    def find_subtile(self, work: Scalar, subtile: Scalar, tile: Tile) -> Values:
        def meaning(subtile: int, items: list[Item]) -> tuple[int, int]:
            (m, n), (i, j) = items[0].origin, divmod(subtile, self.tile[1] // tile.shape[1])
            return m + i * tile.shape[0], n + j * tile.shape[1]

        return self.case.ops(f"tw.work.part {subtile} of {work} : {tile}", ["i32"] * 2, meaning)
