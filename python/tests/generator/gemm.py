"""Warp-specialized GEMMs: producers fill rings, and consumers run chains of MMAs."""

from collections.abc import Sequence
from functools import partial
from math import prod
from typing import Any

from . import layouts, roles, tiles
from .case import Case, Dice, require
from .epilogues import Site, finish
from .ir import Scalar, Value, join
from .loops import step_through
from .mainloop import AWAITS, Chain, MainLoop, Pipe
from .operands import Feed, Position, Tiling, draw_a, draw_feed
from .reductions import draw_reduction
from .schedules import MatrixSpace, query
from .types import FP8, TALL, TALL_TRANSPOSED, TRANSPOSED, WGMMA, Ring, Tile, Vector
from .upstream import branch, compare, loop, minimum, read, variable, write


def _draw_tiling(case: Case) -> Tiling:
    dice = case.dice
    element = dice.weigh({"f16": 4, "bf16": 4, FP8: case.target.has_wgmma})
    tall = dice.weigh({64: 12, 128: 2, 192: 0.4})
    wide = dice.weigh(
        {8: 2, 16: 4, 24: 2, 32: 4, 40: 1, 48: 3, 64: 3, 80: 1, 112: 1, 128: 1, 208: 0.2, 256: 0.2}
    )
    acc = Tile((wide, tall), "f32", TRANSPOSED) if dice.chance(0.17) else Tile((tall, wide), "f32")
    grid = dice.weigh({(1, 1): 8, (2, 1): 4, (1, 2): 2, (3, 1): 0.6, (2, 2): 0.6})
    step = dice.weigh({16: 4, 32: 5, 48: 1.5, 64: 2.5, 128: 0.4})
    tiling = Tiling(acc, grid, 2 * step if element == FP8 else step, element)
    if case.target.tensor_columns and dice.chance(0.4):
        _use_all_lanes(dice, tiling)
    return tiling


def _use_all_lanes(dice: Dice, tiling: Tiling) -> None:
    """Gives `tcgen05` an M of 128 in each CTA, perhaps of a pair."""
    wide = dice.weigh({16: 4, 32: 4, 48: 2, 64: 2, 112: 0.5, 128: 0.5})
    if dice.chance(0.5):
        tiling.acc = Tile((128, wide), "f32", TALL)
        return
    tiling.acc = Tile((wide, 128), "f32", TALL_TRANSPOSED)
    if dice.chance(0.7):
        tiling.grid, tiling.ctas = (1, 1), 2


class Gemm:
    def __init__(self, case: Case) -> None:
        self.case, dice = case, case.dice
        self.tiling = tiling = _draw_tiling(case)
        warpgroups = tiling.grid[0] * tiling.grid[1]
        # A schedule has one reduction, so only one role can take part in it.
        consumers = [1, warpgroups - 1] if warpgroups > 1 and dice.chance(0.2) else [warpgroups]
        self.space = MatrixSpace(
            case,
            (tiling.size("m"), tiling.size("n"), tiling.step),
            may_split=len(consumers) == 1,
            swap=tiling.acc.is_transposed and dice.chance(0.7),
            pair=tiling.ctas == 2,
        )
        tiling.is_grouped = self.space.is_grouped
        self.reduce = draw_reduction(self.space, tiling.acc, warpgroups)
        reduction = self.space.scheduler.reduction
        case.has_teams = len(consumers) == 1 and reduction != "serial" and dice.chance(0.2)
        teams = dice.pick(2, 2, 3) if case.has_teams else 1
        self.chains = self._draw_chains()
        if case.target.tensor_columns:
            columns = teams * sum(map(self._count_tensor_columns, consumers))
            require(columns <= case.target.tensor_columns)
        self.pipes = self._draw_pipes()
        self.mail = None
        if dice.chance(0.25):
            message: Any = dice.pick("i32", Vector((dice.pick(2, 5, 32),), "i32"))
            self.mail = roles.ring(case, Ring(dice.randint(1, 3), message=message))

        producers = [self.pipes]
        if len(self.pipes) > 1 and dice.chance(0.3):
            producers = [self.pipes[:1], self.pipes[1:]]
        budget = roles.plan_budgets(
            case,
            len(producers),
            warpgroups * teams,
            [pipe.ring.type for pipe in self.pipes],
            self._count_registers(),
            width=tiling.acc.shape[not tiling.acc.is_transposed],
            buffer_bytes=(4 * prod(tiling.acc.shape) + 16) * (reduction == "cluster"),
        )
        # A role with tiles would otherwise get a consumer's share.
        sets_regs = dice.chance(0.15) or any(pipe.way != "fill" for pipe in self.pipes)
        for pipes in producers:
            warps = dice.pick(1, 1, 2, 4) if case.target.has_wgmma else 4
            warps = warps if all(pipe.way == "fill" for pipe in pipes) else 4
            roles.role(case, 1, warps, 40 if sets_regs else None, partial(self._produce, pipes))
        for first, replicas in enumerate(consumers):
            regs = budget if sets_regs else None
            roles.role(case, replicas, 4, regs, partial(self._consume, first), teams)

    def _draw_chains(self) -> list[Chain]:
        case, dice = self.case, self.case.dice
        chains: list[Chain] = []
        for _ in range(dice.weigh({1: 7, 2: 3, 3: 1})):
            shares = dice.pick("a", "b", "") if chains else ""
            dims = "g" * self.space.is_grouped + dice.pick("nk", "kn")
            a = chains[-1].a if shares == "a" else draw_a(case, self.tiling)
            b = chains[-1].b if shares == "b" else draw_feed(case, self.tiling, dims)
            chains.append(Chain(a, b, dice.weigh(AWAITS)))
        return chains

    def _draw_pipes(self) -> list[Pipe]:
        dice, chains = self.case.dice, self.chains
        bundles: dict[int, list[Feed]] = {}
        rings = dice.weigh({1: 3, 2: 2, 3: 1})
        for feed in dict.fromkeys(feed for chain in chains for feed in (*chain.a.feeds, chain.b)):
            bundles.setdefault(dice.randrange(rings), []).append(feed)
        staged = {feed for chain in chains if chain.a.registers for feed in chain.a.feeds}
        # A release with `after` holds two slots.
        fewest = 2 if any(chain.stays_in_flight for chain in chains) else 1

        pipes = []
        for feeds in bundles.values():
            type_ = Ring(dice.randint(fewest, 4), tuple(feed.tile for feed in feeds))
            counts = [n for n in (2, 3, 4, 8) if all(t.lines % (8 * n) == 0 for t in type_.tiles)]
            is_plain = all(len(f.dims) > 1 and set(f.dims) <= set("gmnk") for f in feeds)
            is_plain &= all(feed.tile.ctas == 1 for feed in feeds)
            ways = {"fill": 6, "gather": 2 * (len(feeds) == 1), "write": 1}
            way = dice.weigh(ways) if is_plain else "fill"
            has_pieces = counts and is_plain and way == "fill" and dice.chance(0.2)
            pieces = dice.choice(counts) if has_pieces else 1
            # Rows along K need their zeros.
            is_padded = pieces > 1 or any(f.dims[-1] != "k" for f in feeds) or dice.chance(0.6)
            is_early = staged.issuperset(feeds) and dice.chance(0.6)
            ring = roles.ring(self.case, type_)
            pipes.append(Pipe(ring, feeds, is_early, pieces, is_padded, way))
        return pipes

    def _count_registers(self) -> int:
        accs = sum(2 if chain.awaited == "and_promoted" else 1 for chain in self.chains)
        accs += self.space.scheduler.reduction == "serial"
        operands = sum(source.registers for source in {chain.a for chain in self.chains})
        return accs * self.tiling.acc.registers + operands

    def _count_tensor_columns(self, replicas: int) -> int:
        """An upper bound for one role. An A in registers may come from an MMA of its own."""
        acc, step = self.tiling.acc, self.tiling.step
        tall, wide = acc.shape[:: -1 if acc.is_transposed else 1]
        widths = [wide] * len(self.chains)
        widths += [step, step // 2] * sum(chain.a.registers > 0 for chain in self.chains)
        # Two replicas of 64 rows share their columns.
        blocks = -(-replicas // 2) if tall == 64 else replicas * -(-tall // 128)
        return blocks * sum(-(-width // 16) * 16 for width in widths)

    def _produce(self, pipes: Sequence[Pipe], _: Scalar) -> None:
        case = self.case

        def visit(work: Scalar) -> None:
            (m, n), group = query(work, "origin"), query(work, "group")[0]
            half = self.tiling.size("m") // 2
            own = m + query(work, "rank")[0] * half if self.tiling.ctas == 2 else m
            if self.mail and pipes[0] is self.pipes[0]:
                self._send(self.mail, (m + n * 3) % 7)

            def step(k: Scalar) -> list[Scalar]:
                coordinates = {"m": own, "n": n, "k": k, "h": k // 2, "g": group, "0": case.i32(0)}
                for pipe in pipes:
                    ways = {"fill": self._fill, "gather": self._gather, "write": self._write}
                    ways[pipe.way](pipe, coordinates)
                return []

            begin, end = query(work, "range")
            step_through(case.dice, begin, end, self.tiling.step, [], step, case.dice.chance(0.2))

        self.space.walk(visit, may_run_ahead=len(pipes) == len(self.pipes))

    def _fill(self, pipe: Pipe, coordinates: dict[str, Scalar]) -> None:
        sources = []
        for feed in pipe.feeds:
            indices = [coordinates[letter] for letter in feed.dims]
            if pipe.pieces > 1:
                # Rotates the runs, so that the result shows which lane gave which.
                run = (roles.thread(self.case) % 32 + 1) % pipe.pieces
                indices[feed.tile.line_dim - 2] += run * (feed.tile.lines // pipe.pieces)
            sources.append((feed.array, indices))
        hints = [] if pipe.is_padded else ["unpadded"]
        if self.case.dice.chance(0.2):
            flags = join(self.case.dice.pick("true", "false") for _ in sources)
            hints.append(f"streaming = [{flags}]")
        roles.fill(pipe.ring, sources, pipe.pieces, hints=hints)

    def _gather(self, pipe: Pipe, coordinates: dict[str, Scalar]) -> None:
        """Reverses the lines that lie inside the array."""
        case, (feed,) = self.case, pipe.feeds
        letter = feed.dims[feed.tile.line_dim - 2]
        count = minimum(case.size(letter) - coordinates[letter], feed.tile.lines)
        holders = layouts.draw_tile(case.dice, (feed.tile.lines, 128), "i32").rows
        require(holders.registers <= 16)
        lines = tiles.splat(count - 1, holders) - tiles.iota(case, 0, holders)
        roles.gather(pipe.ring, feed.array, [coordinates[each] for each in feed.dims], lines, count)

    def _write(self, pipe: Pipe, coordinates: dict[str, Scalar]) -> None:
        slot, *shared = roles.acquire(pipe.ring)
        for feed, whole in zip(pipe.feeds, shared, strict=True):
            self._copy_in_parts(feed, [coordinates[letter] for letter in feed.dims], whole)
        roles.commit(slot)

    def _copy_in_parts(self, feed: Feed, origin: Sequence[Scalar], whole: Value[Any]) -> None:
        dice, (rows, columns) = self.case.dice, feed.tile.shape
        height = dice.choice([size for size in (8, 16, 24, 64, rows) if rows % size == 0])
        type_ = layouts.draw_tile(dice, (height, columns), feed.tile.element)
        require(type_.registers <= 32)

        def copy(part: Scalar) -> None:
            x = tiles.load(
                feed.array, [*origin[:-2], origin[-2] + part * height, origin[-1]], type_
            )
            turned = {WGMMA: TRANSPOSED, TRANSPOSED: WGMMA}.get(type_.layout, "")
            if transposed := bool(turned) and dice.chance(0.5):
                x = layouts.convert_layout(x, Tile((columns, height), type_.element, turned), True)
            layouts.shared_store(x, whole, part, transposed)

        loop(self.case.i32(0), self.case.i32(rows // height), 1, [], copy)

    def _send(self, ring: Value[Ring], number: Scalar) -> None:
        """Puts the number into the last word of the message."""
        message: Value[Any] = number
        if isinstance(type_ := ring.type.message, Vector):
            zeros = self.case.constant(0, type_)
            text = f"vector.insert {number}, {zeros}[{type_.shape[0] - 1}] : i32 into {type_}"
            message = self.case.op(text, type_, lambda number, zeros: [*zeros[:-1], number])
        roles.send(ring, message)

    def _receive(self, ring: Value[Ring]) -> Scalar:
        message = roles.receive(ring)
        if not isinstance(type_ := ring.type.message, Vector):
            return message
        text = f"vector.extract {message}[{type_.shape[0] - 1}] : i32 from {type_}"
        return self.case.op(text, "i32", lambda words: words[-1])

    def _load_bias(self, m: Scalar, n: Scalar, begin: Scalar) -> Value[Tile]:
        """Only the first split has it."""
        array, acc = self.case.input("mn", "f32", bound=9), self.tiling.acc
        return branch(
            compare(begin, "eq", 0),
            lambda: [tiles.load(array, [m, n], acc)],
            lambda: [self.case.constant(0, acc)],
        )[0]

    def _consume(self, first_subtile: int, replica: Scalar) -> None:
        case, dice, tiling = self.case, self.case.dice, self.tiling
        subtile = replica + first_subtile if first_subtile else replica
        cell = variable(case) if dice.chance(0.15) else None

        def visit(work: Scalar) -> None:
            m, n = self.space.find_subtile(work, subtile, tiling.acc)
            (begin, end), row_end = query(work, "range"), query(work, "group")[2]
            salt = self._receive(self.mail) if self.mail else self.space.find_salt(work, m, n)
            if cell:
                write(cell, salt)
            start = Position(m, begin, row_end, subtile // tiling.grid[1], {})
            if dice.chance(0.15) and tiling.ctas == 1:
                top, left = query(work, "origin")
                start = start._replace(needed={"m": row_end - top, "n": case.size("n") - left})
            # A bias may need a first step, which an item of @pattern or of a cluster may lack.
            has_bias = dice.chance(0.12) and self.space.kind != "defined"
            has_bias &= self.space.scheduler.reduction != "cluster"
            bias = self._load_bias(m, n, begin) if has_bias else None
            sums = MainLoop(case, tiling, self.chains, self.pipes, subtile, start).run(end, bias)

            site = Site(case, m, n, row_end, self.space.is_grouped, read(cell) if cell else salt)
            site.is_padded = all(pipe.is_padded for pipe in self.pipes) and not start.needed
            site.has_all_rows = True
            site.shows_salt = bool(self.mail or cell)
            if self.reduce:
                total, is_total = self.reduce(work, subtile, sums)
                branch(is_total, lambda: finish(site, total))
            else:
                finish(site, sums)

        self.space.walk(visit)
