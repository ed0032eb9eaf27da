"""tilework.grouped_matmul gives right results, and writes only the rows of groups."""

import itertools
import random

import numpy as np
import pytest
import tilework
from conftest import thin
from matrices import Output, assert_gemm
from scaled import Grouped, apply_scales, draw_scales

SIZES = [0, 5, 0, 130, 64, 0, 17]


@pytest.mark.parametrize(
    ("sizes", "n", "k"),
    [
        ([], 8, 8),
        ([0, 0, 0, 0], 128, 64),
        ([0, 5, 0, 0, 129, 0], 128, 64),
        ([3, 1], 1, 1),
        ([3, 70], 9, 0),
        ([3, 70], 0, 9),
        ([256, 384], 384, 64),
        ([1, 0, 0, 2] * 256, 24, 8),
    ],
    ids=lambda value: str(value)[:20],
)
def test_sizes(device, rng, sizes, n, k):
    Grouped(device, rng, sizes, n, k).check()


SCHEDULERS = [
    "order = swizzle<4>",
    "order = along_m, cluster = [2, 1], dispatch = transient",
    "order = swizzle_n<16>, cluster = [1, 2], dispatch = queue",
    "split = split_k<3>, reduction = ordered",
    "split = split_k<?>, dispatch = queue",
    "split = split_k<2>, reduction = serial",
    "split = stream_k, cluster = [2, 2]",
]


@pytest.mark.parametrize(("scheduler", "swap"), thin(2, SCHEDULERS, ["false", "true"]))
def test_schedulers(device, rng, scheduler, swap):
    problem = Grouped(device, rng, SIZES, 301, 300, kinds="row expert", first=3, spare=40)
    problem.check(scheduler=f"{scheduler}, swap = {swap}")


@pytest.mark.parametrize(("target", "swap"), [("sm_80", "false"), ("sm_86", "true")])
def test_without_wgmma(device, rng, target, swap):
    problem = Grouped(device, rng, SIZES, 301, 300, kinds="row column expert", first=3)
    problem.check(target=target, scheduler=f"swap = {swap}")


@pytest.mark.parametrize("seed", range(16))
def test_random_problems(device, rng, seed):
    draw = random.Random(seed)
    dtype = ["bf16", "f16", "fp8", "fp8"][seed % 4]
    kinds = [kind for kind in ("row", "column", "expert") if draw.random() < 0.5]
    most = draw.choice([6, 60, 400])
    sizes = [draw.choice([0, draw.randint(1, most), draw.randint(1, most)]) for _ in range(4)]
    problem = Grouped(
        device,
        rng,
        sizes,
        draw.randint(1, 400),
        draw.randint(1, 400),
        dtype,
        " ".join([*kinds, "block"] if seed % 4 == 3 else kinds),
        first=draw.randint(0, 9),
        spare=draw.randint(0, 99),
        ids=draw.choice([None, [3, 0, 3, 1]]),
        major=draw.choice("kn"),
        scale_dtype=draw.choice(["f32", "bf16"]),
    )
    problem.check(
        draw.choice(["bf16", "f16", "f32"]),
        draw.choice(["row", "row", "column"]),
        mode=draw.choice(["deterministic", "fast"]),
    )


@pytest.mark.parametrize("dtype", ["i32", "i64"])
def test_offsets_may_be_ends(device, rng, dtype):
    problem = Grouped(device, rng, SIZES, 40, 24, spare=5)
    problem.offsets = device.array(problem.bounds[1:], dtype)
    problem.check()


def test_staging_buffers_are_reused_safely(device, rng):
    on_gpu = not isinstance(device.array([], "f32"), np.ndarray)
    problem = Grouped(device, rng, [0, 128, 0, 1, 128, 0] * (64 if on_gpu else 4), 512, 64)
    first = problem.run(max_ctas=4, scheduler="swap = false")
    problem.assert_right(first, "bf16")
    for _ in range(200 if on_gpu else 1):
        assert (problem.run(max_ctas=4, scheduler="swap = false") == first).all()


@pytest.mark.parametrize("dtype", ["bf16", "fp8"])
def test_a_row_keeps_its_bits_in_any_batch(device, rng, dtype):
    problem = Grouped(device, rng, [300, 2], 64, 1000, dtype)
    options = {"mode": "batch_invariant", "out_dtype": "f32"}
    alone = tilework.grouped_matmul(
        problem.a[-2:], problem.b, device.array([0, 2], "i32"), **options
    )
    assert (alone == problem.run(**options)[-2:]).all()


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"b": np.ones(8, np.float16)}, ValueError, r"\[T, K\] and \[E, K, N\]"),
        ({"offsets": np.array([8])}, ValueError, "1 entries, but 2 groups need 3 bounds or 2 ends"),
        ({"offsets": np.array([0.0, 8.0])}, TypeError, "offsets is f64"),
        ({"offsets": np.array([[4, 8]])}, ValueError, "offsets has 2 dimensions"),
        (
            {"offsets": np.array([0, 5, 4])},
            ValueError,
            r"offsets\[2\] is 4, but must lie between 5",
        ),
        ({"offsets": np.array([4, 2**32 + 8])}, ValueError, "or pass the last row"),
        ({"expert_ids": np.array([0, 2])}, ValueError, r"expert_ids\[1\] is 2, but there are 2"),
        ({"expert_scales": np.ones(3, np.float32)}, ValueError, r"is \(3,\), but must be \(2,\)"),
        ({"row_scales": np.ones(8)}, TypeError, "row_scales is f64, but must be f32, bf16 or f16"),
        ({"column_scales": np.ones(8, np.float32)}, ValueError, r"must be \(2, 8\)"),
        ({"a_block_scales": np.ones((8, 1), np.float32)}, ValueError, "must be given together"),
        (
            dict.fromkeys(("a_block_scales", "b_block_scales"), np.ones((8, 1), np.float32)),
            TypeError,
            "block scales need f8E4M3FN",
        ),
        ({"scheduler": "reduction = atomic"}, ValueError, "breaks the mode"),
    ],
)
def test_bad_argument(changes, error, message):
    arguments = {
        "a": np.ones((8, 8), np.float16),
        "b": np.ones((2, 8, 8), np.float16),
        "offsets": np.array([4, 8]),
    }
    with pytest.raises(error, match=message):
        tilework.grouped_matmul(**arguments | changes)


def test_bad_offsets_and_ids_stay_in_bounds_on_a_gpu(gpu, rng):
    problem = Grouped(
        gpu, rng, [10, 0, 20, 30, 40], 72, 64, kinds="row column expert", ids=[0, 1, 2, 3, 1]
    )
    problem.offsets = gpu.array([0, 10, 4, 30, 60, 10**9], "i32")
    problem.keywords["expert_ids"] = gpu.array([0, 1, -1, 10**9, 1], "i32")
    problem.ids = [0, 1, None, None, 1]
    problem.check()


@pytest.mark.parametrize(
    "scheduler", ["dispatch = queue", "split = split_k<2>, reduction = ordered"]
)
def test_a_graph_follows_its_offsets(gpu, rng, scheduler):
    torch = gpu.torch
    problem = Grouped(gpu, rng, [512, 0, 512, 1], 512, 128)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        c = problem.run(scheduler=scheduler)
    for replay in range(100):
        sizes = [1, 1024, 0, 0] if replay % 2 else [512, 0, 512, 1]
        problem.bounds = list(itertools.accumulate(sizes, initial=0))
        problem.offsets.copy_(torch.tensor(problem.bounds))
        problem.a.normal_()
        c.fill_(np.nan)
        graph.replay()
        assert torch.equal(c, problem.run(scheduler=scheduler))
    problem.assert_right(c, "bf16")


@pytest.mark.parametrize(
    ("sizes", "n", "k"),
    [([299_000, 1000], 7168, 64), ([0] * 511 + [1], 2048, 4096)],
    ids=["rows", "experts"],
)
def test_offsets_past_two_to_the_31_elements(gpu, sizes, n, k):
    torch = gpu.torch
    a, b = (
        torch.randn(shape, device="cuda", dtype=torch.bfloat16)
        for shape in ((sum(sizes), k), (len(sizes), n, k))
    )
    c = torch.full((sum(sizes), n), np.nan, device="cuda", dtype=torch.bfloat16)
    tilework.grouped_matmul(a, b.mT, gpu.array(np.cumsum(sizes), "i32"), out=c)
    assert not c.isnan().any()
    assert_gemm(gpu, c[-sizes[-1] :], a[-sizes[-1] :], b[-1].T, "bf16")


def gate_pairs(acc):
    return acc[:, 0::2] * acc[:, 1::2]


def check_routed(device, rng, routes, dtype, kinds, epilogue=None, ids=None, **options):
    """The product's rows are those of SIZES, and 9 more that no group has."""
    bounds, k, n = list(itertools.accumulate(SIZES, initial=0)), 300, 200
    rows, experts = bounds[-1] + 9, len(SIZES)
    gather = rng.integers(0, 50, rows) if "gather" in routes else np.arange(rows)
    places = rng.permutation(rows + 20)[:rows] if "scatter" in routes else np.arange(rows)
    a = device.array(rng.standard_normal((50 if "gather" in routes else rows, k)), dtype)
    b = device.array(rng.standard_normal((experts, n, k)), dtype).swapaxes(1, 2)
    scales = draw_scales(device, rng, kinds, rows, (experts,), k, n)
    given = dict(scales)
    if "a_block_scales" in scales:
        given["a_block_scales"] = scales["a_block_scales"][: len(a)]
        scales["a_block_scales"] = device.array(
            device.numpy(given["a_block_scales"])[gather], "f32"
        )
    bias = device.array(rng.standard_normal((experts, n)) * 20 * ("bias" in routes), "bf16")
    lists = {"gather": device.array(gather, "i64"), "scatter": device.array(places, "i32")}
    given |= {name: (lists | {"bias": bias})[name] for name in routes.split()}
    if ids:
        given["expert_ids"] = device.array(ids, "i32")

    left, right = apply_scales(device, device.array(device.numpy(a)[gather], dtype), b, scales)
    expected = np.full((rows + 20 * ("scatter" in routes), n // 2 if epilogue else n), np.nan)
    for expert, (begin, end) in zip(ids or range(experts), itertools.pairwise(bounds), strict=True):
        if expert >= 0:
            product = left[begin:end] @ right[expert] + device.numpy(bias)[expert]
            expected[places[begin:end]] = epilogue(product) if epilogue else product
    c, offsets = Output(device, expected.shape, "f32"), device.array(bounds, "i32")
    tilework.grouped_matmul(a, b, offsets, out=c.view, epilogue=epilogue, **given, **options)
    tolerance = (2e-3 if dtype == "fp8" else 1e-5) * np.nanmax(abs(expected))
    np.testing.assert_allclose(device.numpy(c.view), expected, 0, tolerance)
    c.assert_frame_is_intact()


ROUTED = [
    ("gather scatter bias", "bf16", "row column expert", None),
    ("gather bias", "fp8", "block", None),
    ("scatter bias", "f16", "row", gate_pairs),
    ("gather scatter", "fp8", "column", gate_pairs),
]


@pytest.mark.parametrize(("case", "swap"), thin(2, ROUTED, ["false", "true"]))
def test_gather_scatter_and_bias(device, rng, case, swap):
    check_routed(device, rng, *case, ids=[3, 1, 0, 6, -1, 2, 3], scheduler=f"swap = {swap}")


@pytest.mark.parametrize("scheduler", thin(4, SCHEDULERS[1:]))
def test_gathering_under_other_schedulers(device, rng, scheduler):
    check_routed(device, rng, "gather bias", "bf16", "", scheduler=scheduler)


@pytest.mark.parametrize("name", ["gather", "scatter"])
@pytest.mark.parametrize("row", [-1, 3])
def test_a_row_out_of_range(device, rng, name, row):
    a, b = device.array(np.ones((3, 8)), "bf16"), device.array(np.ones((1, 8, 8)), "bf16")
    c, rows = Output(device, (3, 8), "bf16"), {name: device.array([0, row, 2], "i32")}
    offsets = device.array([0, 3], "i32")
    if isinstance(a, np.ndarray):
        with pytest.raises(ValueError, match=rf"{name}\[1\] is {row}, but there are 3 rows"):
            tilework.grouped_matmul(a, b, offsets, out=c.view, **rows)
    else:
        tilework.grouped_matmul(a, b, offsets, out=c.view, **rows)
        expected = [8, 0 if name == "gather" else np.nan, 8]
        np.testing.assert_array_equal(device.numpy(c.view)[:, 0], expected)
        c.assert_frame_is_intact()


def test_two_rows_cannot_go_to_one():
    a, b = np.ones((3, 8), np.float16), np.ones((1, 8, 8), np.float16)
    with pytest.raises(ValueError, match="scatter has row 2 twice"):
        tilework.grouped_matmul(a, b, np.array([3]), scatter=np.array([2, 0, 2]))
