"""Spaces that are written in IR, and the built-in ones beyond matmuls and groups of rows."""

import itertools
import random
from pathlib import Path

import numpy as np
import pytest
import tilework
from matrices import Output, assert_gemm, embed, random_matrix
from test_schedules import RECORD, simulate

EXAMPLES = Path(__file__).parents[2] / "examples"
KERNELS = Path(__file__).with_name("kernels")
SCHEDULERS = [
    "dispatch = persistent",
    "dispatch = transient, order = along_m",
    "dispatch = queue, split = split_k<3>",
    "split = stream_k, order = swizzle<2>",
    "split = stream_k<1>, reduction = ordered, cluster = [1, 2]",
]
SMALL = {"BM": 64, "BN": 64, "out_dtype": "f32"}


def is_gpu(device):
    return hasattr(device, "torch")


@pytest.mark.parametrize("scheduler", [*SCHEDULERS, None])
def test_syrk_writes_the_lower_blocks(device, rng, scheduler):
    n, k = (2900, 1000) if is_gpu(device) else (530, 136)
    parameters = {"scheduler": scheduler, "BN": 128} if scheduler else {}
    kernel = tilework.compile(EXAMPLES / "triangular.mlir", out_dtype="f32", **parameters)
    # Integers sum exactly. On the diagonal, the truncations of the tensor cores would all add up.
    a, _ = embed(device, rng.integers(-64, 65, (n, k)), "bf16")
    c = Output(device, (n, n), "f32")
    kernel(a, c.view)
    for top in range(0, n, 256):
        end = top + 256
        assert_gemm(device, c.view[top:end, :end], a[top:end], a[:end].T, "f32")
        assert np.isnan(device.numpy(c.view[top:end, end:])).all()
    c.assert_frame_is_intact()


def test_an_order_of_the_file_reaches_a_kernel_that_links_the_library(device, rng):
    order = """tw.order @down(%index: i32, %rows: i32, %columns: i32) {
      %row = arith.remui %index, %rows : i32
      %column = arith.divui %index, %rows : i32
      tw.yield %row, %column : i32, i32
    }"""
    text = (EXAMPLES / "triangular.mlir").read_text() + order
    a, c = random_matrix(device, rng, (300, 64)), Output(device, (300, 300), "f32")
    tilework.compile(text, scheduler="order = @down", **SMALL)(a, c.view)
    assert_gemm(device, c.view[256:], a[256:], a.T, "f32")


def test_the_host_counts_with_loops_and_floats(device):
    """Row i has i + 1 blocks, and a square root finds the row. A long chain comes first."""
    chain = "\n".join(f"%x{i + 1} = arith.xori %x{i}, %n : i32" for i in range(2000))
    space = f"""
tw.space @triangle(%n: i32, %x0: i32) block [1, 1] {{
  {chain}
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %square = arith.uitofp %x2000 : i32 to f32
  %root = math.sqrt %square : f32
  %side = arith.fptoui %root : f32 to i32
  %rows, %columns = tw.space.grid %side, %side, %n
  %count = scf.for %i = %zero to %rows step %one iter_args(%sum = %rows) -> i32 : i32 {{
    %more = arith.addi %sum, %i : i32
    scf.yield %more : i32
  }}
  tw.space.decode %index of %count {{
    %row, %column = scf.while (%i = %zero, %rest = %index) : (i32, i32) -> (i32, i32) {{
      %is_later = arith.cmpi ugt, %rest, %i : i32
      scf.condition(%is_later) %i, %rest : i32, i32
    }} do {{
    ^bb0(%i: i32, %rest: i32):
      %next = arith.addi %i, %one : i32
      %left = arith.subi %rest, %next : i32
      scf.yield %next, %left : i32, i32
    }}
    tw.space.block %row, %column
  }}
}}"""
    items = record(device, "@triangle(%a, %b)", (1, 1, 1), (3, 49), ([0], [0]), definitions=space)
    assert sorted(item[3:5] for item in items) == [(i, j) for i in range(7) for j in range(i + 1)]


def test_padding_has_no_group_or_fields(emulator):
    kernel = tilework.compile("""
tw.space @none(%n: i32) {
  %false = arith.constant false
  %rows, %columns = tw.space.grid %n, %n, %n
  tw.space.decode %index of %rows {
    tw.space.block %index, %index group %n fields(x = %n) if %false
  }
}
tw.kernel @k(%n: i32, %out: memref<i32>) attributes {threads = 1 : i32} {
  %schedule = tw.schedule #tw.scheduler<> over @none(%n) tile [8, 8, 8]
  tw.for_each_work %work in %schedule {
    %group, %begin, %end = tw.work.group %work
    %x = tw.work.field "x" of %work
    %both = arith.ori %group, %x : i32
    memref.store %both, %out[] : memref<i32>
  }
}""")
    out = emulator.array(-1, "i32")
    kernel(5, out)
    assert out == 0


def test_a_cluster_shares_copies_over_a_space_in_ir():
    assert "multicast" in tilework.compile(EXAMPLES / "triangular.mlir").ptx
    sparse = tilework.compile(EXAMPLES / "block_sparse.mlir", scheduler="cluster = [1, 2]")
    assert "multicast" in sparse.ptx
    assert "multicast" in tilework.compile(tilework.KERNELS / "batched_matmul.mlir").ptx


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_block_sparse_matmul(device, rng, scheduler):
    m, n, steps = (3000, 1500, 40) if is_gpu(device) else (300, 136, 7)
    is_stored = rng.random((-(-m // 64), steps)) < 0.4
    is_stored[1], is_stored[2] = False, True
    rows, columns = np.nonzero(is_stored)
    blocks = device.array(rng.standard_normal((len(rows), 64, 64)), "bf16")
    dense = np.zeros((*is_stored.shape, 64, 64))
    dense[rows, columns] = device.numpy(blocks)
    a = device.array(dense.swapaxes(1, 2).reshape(-1, steps * 64)[:m], "bf16")
    b, c = random_matrix(device, rng, (n, steps * 64)), Output(device, (m, n), "f32")
    offsets = device.array([0, *np.cumsum(is_stored.sum(1))], "i32")
    kernel = tilework.compile(EXAMPLES / "block_sparse.mlir", scheduler=scheduler, **SMALL)
    kernel(blocks, offsets, device.array(columns, "i32"), b, c.view)
    assert_gemm(device, c.view, a, b.T, "f32")
    c.assert_frame_is_intact()


def multiply_groups(device, rng, lengths, **parameters):
    offsets = np.cumsum([3, *lengths])
    x, y = (random_matrix(device, rng, (offsets[-1], size)) for size in (72, 130))
    c = device.array(np.full((len(lengths), 72, 130), np.nan), "f32")
    kernel = tilework.compile(KERNELS / "grouped_k.mlir", **parameters)
    kernel(x.T, y, device.array(offsets, "i32"), c)
    for group, (begin, end) in enumerate(itertools.pairwise(offsets)):
        assert_gemm(device, c[group], x[begin:end].T, y[begin:end], "f32")


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_groups_along_k(device, rng, scheduler):
    multiply_groups(device, rng, [70, 0, 1, 200, 32], scheduler=scheduler)


def test_a_read_into_the_next_group_is_reported(emulator, rng):
    multiply_groups(emulator, rng, [64, 32, 5], clears=False)
    with pytest.raises(RuntimeError, match="the item ends at 43, and the array goes on"):
        multiply_groups(emulator, rng, [40, 32], clears=False)


def record(device, space, tile, sizes, lists=((), ()), scheduler="", definitions=""):
    """Returns (CTA, group, head, row, column, k_begin, k_end) of each live item."""
    text = RECORD.replace("SCHEDULER", scheduler).replace("SPACE", space)
    kernel = tilework.compile(text.replace("TILE", str(list(tile))) + definitions)
    count, log = device.array(0, "i32"), device.array(np.full((20_000, 7), -1), "i32")
    arrays = (device.array(each, "i32") for each in lists)
    kernel(*[*sizes, 0, 0, 0, 0][:5], *arrays, count, log, max_ctas=6)
    return sorted(map(tuple, device.numpy(log)[: int(device.numpy(count))].astype(int).tolist()))


MATMUL_IN_IR = """
tw.space @matmul(%m: i32, %n: i32, %k: i32) {
  %rows, %columns = tw.space.grid %m, %n, %k
  %count = arith.muli %rows, %columns : i32
  tw.space.decode %index of %count {
    %row, %column = tw.space.locate %index in %rows, %columns
    tw.space.block %row, %column
  }
}
"""


@pytest.mark.parametrize(
    "scheduler",
    [
        "order = swizzle<3>, cluster = [2, 1]",
        "order = along_m, cluster = [2, 3], dispatch = transient",
        "split = stream_k<1>, order = swizzle_n<4>",
        "split = split_k<3>, swap = true, pair = true",
    ],
)
def test_the_matmul_space_in_ir_has_the_items_of_the_built_in_one(device, scheduler):
    items = [
        record(device, f"{name}(%a, %b, %c)", (4, 6, 4), (75, 50, 30), ([0], [0]), scheduler, text)
        for name, text in (("matmul", ""), ("@matmul", MATMUL_IN_IR))
    ]
    assert items[0] == items[1] != []


@pytest.mark.parametrize("dispatch", ["persistent", "transient", "queue"])
def test_a_list_of_tiles(device, dispatch):
    # The first array gives both the rows and, in its first element, the count.
    rows, columns = [3, 0, 2, 1, 1], [1, 0, 2, 9, 9]
    space = "tile_list(%a, %b, %c, %first : !list, %second : !list, %first : !list)"
    items = record(device, space, (8, 4, 4), (30, 10, 7), (rows, columns), f"dispatch = {dispatch}")
    assert sorted(item[3:] for item in items) == [(0, 0, 0, 7), (16, 8, 0, 7), (24, 4, 0, 7)]


def test_a_listed_tile_outside_the_matrix(device):
    space = "tile_list(%a, %b, %c, %first : !list, %second : !list)"
    arguments = device, space, (8, 4, 4), (30, 10, 7), ([2**29, 1, -1], [0, 1, 0])
    if is_gpu(device):
        assert [item[3:5] for item in record(*arguments)] == [(8, 4)]
        return
    with pytest.raises(RuntimeError, match="a listed tile must lie in the matrix"):
        record(*arguments)


DIVISIONS = {
    "divui": lambda x, y: (x % 2**32) // (y % 2**32),
    "remui": lambda x, y: (x % 2**32) % (y % 2**32),
    "ceildivui": lambda x, y: -(-(x % 2**32) // (y % 2**32)),
    "divsi": lambda x, y: abs(x) // abs(y) * (-1 if (x < 0) != (y < 0) else 1),
    "remsi": lambda x, y: abs(x) % abs(y) * (-1 if x < 0 else 1),
    "floordivsi": lambda x, y: x // y,
    "ceildivsi": lambda x, y: -(-x // y),
}


@pytest.mark.parametrize("op", DIVISIONS)
@pytest.mark.parametrize("divisor", ["%size", "%loaded", "%constant"])
def test_divisions_are_exact_over_all_of_i32(device, op, divisor):
    space = f"""
tw.space @quotients(%n: i32, %size: i32, %x: memref<?xi32>, %y: memref<?xi32>) block [1, 1] {{
  %rows, %columns = tw.space.grid %n, %n, %n
  %constant = arith.constant -7 : i32
  tw.space.decode %index of %n {{
    %i = arith.index_cast %index : i32 to index
    %dividend = memref.load %x[%i] : memref<?xi32>
    %loaded = memref.load %y[%i] : memref<?xi32>
    %result = arith.{op} %dividend, {divisor} : i32
    tw.space.block %index, %index group %result
  }}
}}"""
    draw = random.Random(op)
    edges = [1, 2, 3, 7, -2, -3, 2**31 - 1, -(2**31), 1 - 2**31, 2**30]
    edges += [draw.choice([1, -1]) * draw.randrange(2, 2 ** draw.randint(2, 31)) for _ in range(6)]
    x, y = zip(*itertools.product([0, -1, *edges], edges), strict=True)
    for size in edges[:1] if divisor != "%size" else edges[2::3]:
        use = "@quotients(%a, %b, %first : !list, %second : !list)"
        items = record(device, use, (1, 1, 1), (len(x), size), (x, y), definitions=space)
        divisors = {"%size": [size] * len(x), "%loaded": y, "%constant": [-7] * len(x)}[divisor]
        expected = [DIVISIONS[op](*pair) % 2**32 for pair in zip(x, divisors, strict=True)]
        assert [item[1] % 2**32 for item in sorted(items, key=lambda item: item[3])] == expected


def list_visible(queries, keys, rows, causal, window, chunk):
    """Returns the keys that any of the rows sees, from the whole mask."""
    p, key = np.arange(queries)[rows, None] + keys - queries, np.arange(keys)
    sees = np.full((len(p), keys), True) & ((key <= p) | (not causal))
    sees &= (key >= p - window[0]) | (window[0] < 0)
    sees &= (key <= p + window[1]) | (window[1] < 0)
    sees &= (key // max(chunk, 1) == p // max(chunk, 1)) | (chunk == 0)
    return np.flatnonzero(sees.any(0))


@pytest.mark.parametrize("seed", range(16))
def test_items_hold_only_the_visible_blocks(device, seed):
    draw = random.Random(seed)
    q_lens, kv_lens = ([draw.randint(0, 90) for _ in range(3)] for _ in range(2))
    causal, chunk = draw.random() < 0.5, draw.choice([0, 0, 13, 24])
    window = [draw.choice([-1, 0, draw.randint(1, 40)]) for _ in range(2)]
    expected = []
    for batch, (queries, keys) in enumerate(zip(q_lens, kv_lens, strict=True)):
        for head, row in itertools.product(range(2), range(0, queries, 8)):
            seen = list_visible(queries, keys, slice(row, row + 8), causal, window, chunk)
            span = (seen[0] // 4 * 4, seen[-1] + 1) if len(seen) else (0, 0)
            expected.append((batch, head, row, 0, *span))
    space = f"ragged_attention<causal = {str(causal).lower()}, window = {window}, chunk = {chunk}>"
    space += "(%a, %b, %c, %d, %e, %first : !list, %second : !list)"
    sizes = sum(q_lens), 2, 1, max(q_lens), max(kv_lens)
    offsets = np.cumsum([0, *q_lens]), np.cumsum([0, *kv_lens])
    order = draw.choice(["order = longest_first", "order = flipped"])
    assert (
        sorted(item[1:] for item in record(device, space, (8, 4), sizes, offsets, order))
        == expected
    )


@pytest.mark.parametrize(
    "mask",
    [
        {"window": [40, 0]},
        {"window": [24, 48]},
        {"window": [16, -1]},
        {"window": [200, 8]},
        {"chunk": 32, "causal": True},
        {"chunk": 56, "causal": True},
    ],
)
@pytest.mark.parametrize("keys", [160, 200, 240])
def test_longest_first_sorts_by_true_length(mask, keys):
    problem = {"q_lens": [160], "kv_lens": [keys], "heads": 1} | mask
    (items,) = simulate(problem, (8, 8), "order = longest_first", 1)
    lengths = [item["k_end"] - item["k_begin"] for item in items]
    assert lengths == sorted(lengths, reverse=True)
    assert len(lengths) == 20


def test_the_items_of_a_batch():
    (items,) = simulate({"batch": 2, "m": 9, "n": 8, "k": 3}, (8, 8, 4), "", 1)
    assert items == [
        {"batch": batch, "m": m, "n": 0, "k_begin": 0, "k_end": 3}
        for batch, m in itertools.product(range(2), (0, 8))
    ]
