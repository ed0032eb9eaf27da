"""Each op of the dialect has a spelling in `tilework.language`, and a kernel here that runs it."""

import re
import runpy
from typing import Annotated

import commands
import numpy as np
import pytest
import tilework.language as tw
from matrices import assert_gemm, random_matrix

EXEMPT = {
    **dict.fromkeys(
        ["mark", "audit", "log", "resident_ctas", "device_address", "cluster.cancel"],
        "lowering makes it",
    ),
    **dict.fromkeys(
        ["launch", "try", "workspace", "schedule.grid", "schedule.workspace"], "host code"
    ),
}
HOPPER = {"target": "sm_90a"}
BLOCKED = tw.blocked((16, 8), 4)
KERNELS = []


def array(letters, dtype=tw.f32):
    return Annotated[tw.Array, letters, dtype]


def kernel(**options):
    def trace(function):
        KERNELS.append(tw.kernel(**options)(function))
        return KERNELS[-1]

    return trace


@pytest.fixture
def run(device):
    """Takes NumPy's arrays for the kernel's, and returns the contents of the last."""

    def launch(kernel, *values, **options):
        given = [
            value if each.rank is None else device.array(value, each.dtype)
            for each, value in zip(kernel.arguments, values, strict=True)
        ]
        kernel(*given, **options)
        return device.numpy(given[-1])

    return launch


@pytest.fixture
def draw(rng):
    """Small integers, whose sums are exact."""
    return lambda *shape: rng.integers(-3, 4, shape).astype(float)


def nan(*shape):
    return np.full(shape, np.nan)


@kernel(threads=128)
def move_rows(X: array("mn"), Ids: array("i", tw.i32), count: tw.I32, Y: array("mn")):
    tw.require(count <= 32, "count is {}", count)
    ids = Ids.at(0).load(32, BLOCKED.rows)
    x = X.at(0, 0).gather(ids, 32, first=count)
    x = tw.convert(tw.convert(x, tw.blocked((8, 16), 2), transposed=True), BLOCKED, transposed=True)
    x = tw.mask(x + tw.indices((32, 32), BLOCKED, 1), ids + 9, -1, begins=2)
    Y.at(0, 0).scatter(x, 31 - tw.arange(32, BLOCKED.rows), first=count, add=True)


def test_gather_convert_mask_and_scatter(run, draw, rng):
    x, ids, y = draw(40, 32), rng.integers(0, 40, 32), draw(40, 32)
    expected, columns = y.copy(), np.arange(32)
    masked = np.where((columns >= 2) & (columns < ids[:, None] + 9), x[ids] + columns, -1)
    expected[31 - np.arange(20)] += masked[:20]
    np.testing.assert_array_equal(run(move_rows, x, ids, 20, y), expected)
    with pytest.raises(ValueError, match="count is 33"):
        run(move_rows, x, ids, 33, y)


@kernel(threads=64)
def exchange(X: array("bt"), Sum: array("s", tw.i32), Y: array("bt")):
    tw.grid(X.shape[0])
    block, thread = tw.block_index(), tw.thread_index()
    tw.expect(X.shape[1] == 64, "a row has one element for each thread")
    shared, own = tw.shared_array(64, tw.f32), tw.local_array(2, tw.f32)
    shared[thread] = X[block, thread]
    tw.barrier()
    own[0], own[1] = shared[63 - thread], tw.shuffle(shared[thread], 1, "xor")
    (bits,) = tw.op("math.ctpop", thread, results=[tw.i32])
    Y[block, thread] = own[0] + 10 * own[1] + 100 * bits + 1000 * tw.partitions()
    Sum.atomic_add(0, tw.max_ctas() > 0)
    with tw.when(block + thread == 0):
        tw.printf('a "row" of %d\n', X.shape[1])


def test_threads(run, draw):
    x, threads = draw(3, 64), np.arange(64)
    bits = np.array([each.bit_count() for each in range(64)])
    expected = x[:, ::-1] + 10 * x[:, threads ^ 1] + 100 * bits + 2000
    np.testing.assert_array_equal(run(exchange, x, [0], nan(3, 64), partitions=2), expected)


@kernel(threads=128)
def sum_by_hand(X: array("bmn"), Locks: array("l", tw.i32), Partials: array("p"), Y: array("mn")):
    """The first CTA starts a partial tile, the second adds to it, and the last of three ends it."""
    tw.grid(3, cooperative=True)
    block, turn = tw.block_index(), tw.Lock(Locks, 0)
    x = X.at(block, 0, 0).load((16, 32), BLOCKED)
    first, second = tw.Partial(Partials, 0), tw.Partial(Partials, 512)
    with tw.when(block == 0):
        first.store(x)
        turn.set(1)
    with tw.when(block == 1):
        turn.wait_until(1)
        first.accumulate(x)
        turn.add(1)
    with tw.when(block == 2):
        second.store(x)
        turn.wait_while_below(2)
    with tw.when(tw.Lock(Locks, 1).arrive(3)), tw.when(turn.equals(2)):
        Y.at(0, 0).store(second.add_to(first.load((16, 32), BLOCKED)))


def test_locks_and_partial_tiles(run, draw):
    x = draw(3, 16, 32)
    np.testing.assert_array_equal(run(sum_by_hand, x, [0, 0], nan(1024), nan(16, 32)), x.sum(0))


@kernel(**HOPPER)
def sum_in_cluster(X: array("bmn"), Y: array("mn")):
    tw.grid(2, cluster=(2, 1))
    with tw.role("sum", warps=4):
        total = tw.cluster_sum(X.at(tw.block_index(), 0, 0).load((64, 16), tw.wgmma))
        with tw.when(tw.block_index() == 0):
            Y.at(0, 0).store_async(total)
            tw.await_stores()


def test_a_cluster(run, draw):
    x = draw(2, 64, 16)
    np.testing.assert_array_equal(run(sum_in_cluster, x, nan(64, 16)), x.sum(0))


@kernel(**HOPPER)
def pipeline(
    X: array("mk", tw.bf16), Ids: array("i", tw.i32), W: array("kk", tw.bf16), Y: array("ik")
):
    """Y = transpose(X[Ids] @ W.T) + the message, where W's rows from 40 on count as zero."""
    tile = tw.shared((64, 64), tw.bf16)
    rows, weights, products = tw.Ring(1, tile), tw.Ring(1, tile), tw.Ring(1, tile)
    messages = tw.Ring(2, tw.i32)
    with tw.role("load", warps=4):
        rows.gather(X.at(0, 0), lines=Ids.at(0).load(64, tw.blocked((16, 8), 1).rows), first=60)
        weights.fill(W.at(0, 0), streaming=[True])
        messages.send(X.shape[0])
    with tw.role("multiply", warps=4):
        (a_slot, (a,)), (b_slot, (b,)) = rows.take(), weights.take()
        b.clear(40)
        product = tw.mma(a, b.narrow(40, 16).T, tw.accumulator((64, 64))).wait()
        a_slot.release()
        b_slot.release()
        open_slot, (free,) = products.acquire()
        free.T.store(tw.settle(product))
        open_slot.commit()
    with tw.role("store", warps=4, regs=128):
        slot, (done,) = products.take()
        result = done.load((64, 64), BLOCKED).astype(tw.f32)
        slot.release()
        tw.role_barrier()
        Y.at(0, 0).store(result + messages.receive() + 0 * tw.thread_index())


def test_rings(run, draw, rng):
    x, ids, w = draw(9, 64).clip(-1, 1), rng.integers(0, 9, 64), draw(64, 64)
    product = x[ids] @ w.T * (np.arange(64) < 40) * (np.arange(64) < 60)[:, None]
    np.testing.assert_array_equal(run(pipeline, x, ids, w, nan(64, 64)), product.T + 9)


@kernel()
def take_turns(X: array("mn"), Y: array("mn")):
    ring = tw.Ring(2, tw.shared((16, 32), tw.f32))
    with tw.role("load", warps=4):
        for row in (0, 16):
            ring.fill(X.at(row, 0))
    for own in (0, 16):
        with tw.role(f"from_{own}", warps=4):
            for row in (0, 16):
                if row == own:
                    slot, (tile,) = ring.take()
                    Y.at(16 - row, 0).store(tile.load((16, 32), BLOCKED))
                    slot.release()
                else:
                    ring.skip()


def test_skipping_slots(run, draw):
    x = draw(32, 32)
    np.testing.assert_array_equal(run(take_turns, x, nan(32, 32)), np.roll(x, 16, 0))


@kernel(threads=128)
def buffers(Q: array("md", tw.bf16), S: array("m", tw.f16), Y: array("rmd")):
    scales = tw.RowScales.load(S.at(0), 64, until=60, times=2)
    like = tw.zeros((64, 16), tw.f32, tw.wgmma)
    Y.at(0, 0, 0).store(scales.spread(like, axis=0))
    # A swapped MMA has the rows along its columns.
    Y.at(1, 0, 0).store(tw.from_elements(scales.fragment(8, 16), like))
    pairs = tw.from_elements(scales.pairs(8, 16), tw.arange(16, tw.wgmma.columns))
    Y.at(2, 0, 0).store(like + pairs)
    q = tw.QBuffer.load(Q.at(0, 0), (64, 64), until=50).scale(0.5)
    Y.at(3, 0, 0).store(tw.from_elements(q.mma_tile(0, 0), like))
    Y.at(4, 0, 0).store(tw.from_elements(tw.QBuffer.zeros((64, 64), tw.bf16).mma_tile(0, 3), like))


def test_register_buffers(run, draw):
    q, s, rows = draw(64, 16), draw(64), np.arange(64)[:, None]
    parts = 2 * s[:, None] * (rows < 60), 2 * s[8:24], 2 * s[8:24], q / 2 * (rows < 50), 0
    expected = [np.broadcast_to(each, (64, 16)) for each in parts]
    np.testing.assert_array_equal(run(buffers, q, s, nan(5, 64, 16)), expected)


@tw.order
def snake(index, rows, columns):
    row, along = divmod(index, columns)
    return row, tw.where(row % 2 == 1, columns - 1 - along, along)


@tw.space(block=(16, None))
def chosen(space: tw.Space, m: tw.I32, n: tw.I32, k: tw.I32, Flags: array("f", tw.i32)):
    """The rows of blocks whose flag is set, each of which sums over 16 more of K."""
    rows, columns = space.grid(m, n, k)

    def name(row, column, is_live):
        end = tw.minimum(k, (row + 1) * space.block_shape[0])
        space.block(row, column, k=(0, end), fields={"flag": Flags[row]}, is_live=is_live)

    with space.decode(rows * columns) as index:
        row, column = space.locate(index, rows, columns)
        name(row, column, Flags[row] != 0)
    with space.covers():
        for cell in tw.range(rows * columns):
            with tw.when(Flags[cell // columns] != 0):
                name(cell // columns, cell % columns, None)
    with space.inputs():
        space.give(space.draw_size(16), "k")
        for _ in tw.range(rows):
            space.give(space.draw(3), "Flags")


@kernel(threads=128)
def largest(
    X: array("kmn"), Flags: array("f", tw.i32), Y: array("mn"), *, scheduler="split = split_k<2>"
):
    K, M, N = X.shape
    for work in tw.Schedule(chosen(M, N, K, Flags), (16, 32, 4), scheduler, order=snake):
        top = tw.Var(tw.full((16, 32), -tw.inf, tw.f32, BLOCKED))
        for k in tw.range(*work.range):
            top.value = tw.maximum(top.value, X.at(k, *work.origin).load((16, 32), BLOCKED))
        (total,), is_total = work.combine([top.value], lambda a, b: [tw.maximum(a[0], b[0])])
        with tw.when(is_total):
            Y.at(*work.origin).store(total * work.field("flag"))


def test_a_space_an_order_and_a_combined_split(run, rng, tmp_path):
    x, flags, expected = (
        rng.standard_normal((40, 48, 50)).astype(np.float32),
        [2, 0, 1],
        nan(48, 50),
    )
    expected[:16], expected[32:] = 2 * x[:16, :16].max(0), x[:, 32:].max(0)
    np.testing.assert_array_equal(run(largest, x, flags, nan(48, 50)), expected)
    (tmp_path / "kernel.mlir").write_text(largest.ir)
    commands.run("schedule", tmp_path / "kernel.mlir", "--sweep", "--count=30", check=True)


@kernel()
def describe_items(Out: array("hpf", tw.i32)):
    problem = tw.over("attention", batch=1, heads=2, key_heads=2, queries=8, keys=300)
    schedule = tw.Schedule(problem, (64, 64), "split = split_k<2>")
    work = tw.Var(schedule.first())
    for _ in tw.loop_while(lambda: work.value.is_valid):
        item = work.value
        facts = *item.keys, *item.split, item.rank, item.is_live, item.is_last, item.needs_reduction
        for index, fact in enumerate((*facts, item.slot[0] >= 0, schedule.count_tiles(4)[0])):
            Out[item.head, item.split[0], index] = fact
        work.value = item.next()


def test_the_fields_of_items(run):
    expected = [[[0, 300, part, 2, 0, 1, part, 1, 1, 2] for part in range(2)]] * 2
    np.testing.assert_array_equal(run(describe_items, np.full((2, 2, 10), -1)), expected)


@kernel(threads=32)
def plan_batch(Offsets: array("o", tw.i32), Empty: array("e", tw.i32), Plan: array("p", tw.i32)):
    problem = tw.over("serving", 2, 1, 1, 70, 70, Offsets, Empty, Empty, -1, -1, 0, Empty, 8, Plan)
    tw.Schedule(problem, (64, 128), "dispatch = queue, split = split_kv").write_plan()


def test_a_plan(run):
    plans = [run(plan_batch, offsets, [], np.full(10, -7)) for offsets in ([0, 1, 70], [0, 69, 70])]
    assert (np.array(plans) != -7).all()
    assert (plans[0] != plans[1]).any()


GEMM = tw.Source("matmul.mlir", BM=64, BN=64, scheduler="#tw.scheduler<>")


@kernel(**HOPPER)
def gram(A: array("mk", tw.bf16), C: array("mm", tw.bf16)):
    GEMM.include("matmul", A, A, C)


@kernel(**HOPPER)
def gram_by_calls(A: array("mk", tw.bf16), C: array("mm", tw.bf16)):
    schedule = tw.Schedule(tw.over("matmul", *C.shape, A.shape[1]), (64, 64, 64))
    ring = tw.Ring(4, *[tw.shared((64, 64), tw.bf16)] * 2)
    with tw.role("load", warps=1):
        for work in schedule:
            GEMM.call("gemm.produce", ring, work, A, A)
    with tw.role("multiply", warps=4):
        for work in schedule:
            type = tw.tile_type((64, 64), tw.f32, tw.wgmma)
            (acc,) = GEMM.call("gemm.multiply", ring, 0, *work.range, results=[type])
            C.at(*work.origin).store_async(acc)


@pytest.mark.parametrize("function", [gram, gram_by_calls])
def test_the_functions_and_kernels_of_a_file(device, rng, function):
    a, c = random_matrix(device, rng, (72, 200)), device.array(nan(72, 72), "bf16")
    function(a, c)
    assert_gemm(device, c, a, a.T, "bf16")


@kernel(target="sm_100a+tcgen05")
def gram_in_a_pair(A: array("mk", tw.bf16), C: array("mm")):
    layout = tw.wgmma_transposed.with_band(32)
    schedule = tw.Schedule(
        tw.over("matmul", *C.shape, A.shape[1]), (16, 128, 64), "swap = true, pair = true"
    )
    ring = tw.Ring(2, tw.shared((16, 64), tw.bf16), tw.shared((128, 64), tw.bf16))
    sums = tw.Ring(2, tw.pending((32, 128), layout))
    with tw.role("load", warps=1):
        for work in schedule:
            m, n = work.origin
            ring.fill(A.at(m + 16 * work.rank, 0), A.at(n, 0))
    with tw.role("issue", warps=1):
        for _ in schedule:
            slot, (a, b) = ring.take()
            sums.send(tw.mma(a, b.T, tw.accumulator((32, 128), layout), cta_group=2))
            slot.release()
    with tw.role("finish", warps=4, replicas=2) as half:
        for work in schedule:
            acc = sums.receive((16, 128), part=half)
            C.at(*work.part(half, acc)).store(acc)


def test_a_ring_of_accumulators(emulator, draw):
    a, c = draw(150, 64), emulator.array(nan(150, 150), "f32")
    gram_in_a_pair(emulator.array(a, "bf16"), c, max_ctas=2)
    np.testing.assert_array_equal(c, a @ a.T)


@kernel()
def add_key_tiles(X: array("kn"), Sums: array("qn")):
    problem = tw.over("attention_backward", 1, 1, 1, Sums.shape[0], X.shape[0])
    schedule = tw.Schedule(problem, (32, 32), "steps = descending, reduction = ordered")
    ring = tw.Ring(1, tw.shared((32, 32), tw.f32))
    with tw.role("load", warps=1):
        for work in schedule:
            ring.fill(X.at(work.origin[0], 0))
    with tw.role("add", warps=1):
        for work in schedule:
            slot, (tile,) = ring.take()
            for step in tw.range(work.steps):
                row, _, is_first = work.step(step)
                with work.turn(step):
                    with tw.when(is_first):
                        tile.copy_to(Sums.at(row, 0))
                    with tw.otherwise():
                        tile.copy_to(Sums.at(row, 0), add=True)
            slot.release()


def test_turns_and_copies_from_a_slot(run, draw):
    x = draw(96, 32)
    total = np.tile(x.reshape(3, 32, 32).sum(0), (2, 1))
    np.testing.assert_array_equal(run(add_key_tiles, x, nan(50, 32)), total[:50])


def test_every_op_has_a_spelling():
    reference = (commands.ROOT / "docs/reference/tw.md").read_text()
    ops = set(re.findall(r"^#+ `tw\.([\w.]+)`", reference, re.MULTILINE))
    examples = (commands.ROOT / "examples/language").glob("*.py")
    text = "".join(
        each.ir for each in (*KERNELS, *(runpy.run_path(path)[path.stem] for path in examples))
    )
    text += tw.kernel(threads=128)(slice_and_join).ir
    assert ops - set(re.findall(r"(?<![#!])\btw\.([\w.]+)", text)) == set(EXEMPT)


def slice_and_join(X: array("mn")):
    """test_language_values.py runs these."""
    x = X.at(0, 0).load((64, 16), tw.wgmma)
    X.at(0, 0).store(tw.concatenate([x[:, 8:], x[:, :8]], axis=1))
