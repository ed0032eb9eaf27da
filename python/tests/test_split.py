"""The matmul under splits and queues, and the promises of its modes."""

import numpy as np
import pytest
import tilework
from choices import rank
from conftest import thin
from matrices import Output, assert_gemm, check, random_matrix

REDUCTIONS = ("last_arriver", "tree", "ordered", "atomic")
SCHEDULERS = [
    "dispatch = queue",
    "split = split_k<3>, reduction = serial",
    *[
        f"split = split_k<5>, reduction = {reduction}, dispatch = {dispatch}"
        for dispatch in ("persistent", "transient", "queue")
        for reduction in REDUCTIONS
    ],
    *[f"split = stream_k, reduction = {reduction}" for reduction in REDUCTIONS],
]


@pytest.mark.parametrize(
    ("scheduler", "shape"),
    thin(3, SCHEDULERS, ["cluster = [1, 1]", "cluster = [2, 1]", "swap = true"]),
)
def test_every_split_and_dispatch(device, rng, scheduler, shape):
    m = 40 if "swap" in shape else 300
    options = {"scheduler": f"{scheduler}, {shape}", "mode": "fast"}
    check(device, rng, m, 270, 700, out_dtype="f32", max_ctas=4, **options)
    for k in (0, 65):
        check(device, rng, m, 270, k, out_dtype="f32", max_ctas=4, **options)


@pytest.mark.parametrize("keys", ["", "split = split_k<3>, ", "dispatch = queue, "])
@pytest.mark.parametrize(("m", "n", "k"), [(16, 130, 2100), (300, 270, 700), (70, 70, 65)])
def test_sums_in_a_cluster(device, rng, keys, m, n, k):
    check(device, rng, m, n, k, out_dtype="f32", scheduler=f"{keys}reduction = cluster")


@pytest.mark.parametrize("scheduler", ["", "dispatch = queue", "split = stream_k"])
def test_two_teams(device, rng, scheduler):
    parameters = {"BM": 64, "BN": 128, "teams": 2, "scheduler": scheduler}
    a, b = random_matrix(device, rng, (300, 200)), random_matrix(device, rng, (270, 200))
    c = Output(device, (300, 270), "bf16")
    tilework.compile(tilework.KERNELS / "matmul.mlir", **parameters)(a, b, c.view, max_ctas=4)
    assert_gemm(device, c.view, a, b.T, "bf16")
    c.assert_frame_is_intact()


def test_stages_that_leave_room_for_one_staging_buffer(device, rng):
    parameters = {"BM": 256, "BN": 144, "groups": 2, "stages": 4, "scheduler": ""}
    a, b = random_matrix(device, rng, (270, 70)), random_matrix(device, rng, (150, 70))
    c = Output(device, (270, 150), "bf16")
    tilework.compile(tilework.KERNELS / "matmul.mlir", **parameters)(a, b, c.view, max_ctas=1)
    assert_gemm(device, c.view, a, b.T, "bf16")
    c.assert_frame_is_intact()


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_every_split_and_dispatch_on_a_whole_gpu(gpu, rng, scheduler):
    check(gpu, rng, 1300, 3000, 2000, scheduler=scheduler, mode="fast")


@pytest.mark.parametrize(
    ("m", "n", "k"),
    [(1, 100, 9000), (17, 300, 2000), (33, 64, 5000), (130, 130, 4000), (700, 600, 4000)],
)
def test_shapes_that_the_model_swaps_or_splits(device, rng, m, n, k):
    check(device, rng, m, n, k, majors=("column", "row", "row"))


def bits(device, a, b, **options):
    return device.numpy(tilework.matmul(a, b, out_dtype="f32", **options))


def test_reductions_in_order_give_the_same_bits(device, rng):
    a, b = random_matrix(device, rng, (130, 1000)), random_matrix(device, rng, (1000, 140))
    first, *others = (
        bits(device, a, b, scheduler=f"split = split_k<5>, reduction = {reduction}")
        for reduction in ("last_arriver", "ordered", "serial", "cluster")
    )
    assert all((other == first).all() for other in others)
    assert (first != bits(device, a, b, scheduler="split = none")).any()


def assert_batch_invariant(device, rng, n, k, rows, limits):
    a, b = (
        random_matrix(device, rng, (rows[-1], k)),
        random_matrix(device, rng, (k, n), major="column"),
    )
    whole = tilework.matmul(a, b, out_dtype="f32", mode="batch_invariant")
    assert_gemm(device, whole, a, b, "f32")
    whole = device.numpy(whole)
    for m in rows:
        for max_ctas in limits:
            part = bits(device, a[-m:], b, mode="batch_invariant", max_ctas=max_ctas)
            assert (part == whole[-m:]).all(), (m, max_ctas)


def test_batch_invariance(device, rng):
    assert rank(m=1, n=24, k=6200, ctas=8, mode="batch_invariant")[0].partitions == 4
    assert_batch_invariant(device, rng, 24, 6200, [1, 17, 33, 129, 600], [None, 1])


@pytest.mark.parametrize(
    ("reduction", "splits"), [("last_arriver", 4), ("tree", 4), ("tree", 7), ("ordered", 4)]
)
def test_batch_invariance_under_a_given_reduction(rng, reduction, splits):
    a = rng.standard_normal((256, 1024)).astype(np.float16)
    b = rng.standard_normal((1024, 128)).astype(np.float16)
    scheduler = f"split = split_k<{splits}>, reduction = {reduction}"
    few, many = (
        tilework.matmul(rows, b, mode="batch_invariant", scheduler=scheduler, out_dtype=np.float32)
        for rows in (a[:8], a)
    )
    np.testing.assert_array_equal(few, many[:8])


@pytest.mark.parametrize(("n", "k"), [(256, 7168), (1024, 16384), (4096, 4096)])
def test_batch_invariance_up_to_4096_rows(gpu, rng, n, k):
    rows = [1, 2, 16, 17, 32, 33, 64, 100, 128, 256, 333, 512, 1024, 2000, 3001, 4096]
    assert_batch_invariant(gpu, rng, n, k, rows, [None, 7])


@pytest.mark.parametrize(
    "scheduler",
    [
        None,
        "split = stream_k",
        "split = stream_k, reduction = ordered",
        "split = split_k<4>, dispatch = queue",
    ],
)
def test_graph_replays_need_no_reset(gpu, rng, scheduler):
    torch = gpu.torch
    a, b = random_matrix(gpu, rng, (128, 7168)), random_matrix(gpu, rng, (7168, 1536))
    expected = tilework.matmul(a, b, scheduler=scheduler)
    assert_gemm(gpu, expected, a, b, "bf16")
    wrong = torch.zeros((), dtype=torch.int64, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        # The sign changes, so that a stale partial sum shows.
        a.neg_()
        expected.neg_()
        c = torch.full_like(expected, np.nan)
        wrong += (tilework.matmul(a, b, out=c, scheduler=scheduler) != expected).sum()
    for _ in range(10_000):
        graph.replay()
    assert wrong.item() == 0


@pytest.mark.parametrize("is_captured", [False, True])
@pytest.mark.parametrize("reduction", ["last_arriver", "ordered"])
def test_two_streams_share_no_workspace(gpu, rng, reduction, is_captured):
    torch = gpu.torch
    # Half of the GPU each, so that the two do run at once.
    options = {"scheduler": f"split = stream_k, reduction = {reduction}", "max_ctas": 60}

    def prepare():
        a, b = random_matrix(gpu, rng, (128, 7168)), random_matrix(gpu, rng, (7168, 1536))
        expected = tilework.matmul(a, b, **options)
        assert_gemm(gpu, expected, a, b, "bf16")
        wrong = torch.zeros((), dtype=torch.int64, device="cuda")

        def step():
            c = tilework.matmul(a, b, out=torch.full_like(expected, np.nan), **options)
            wrong.add_((c != expected).sum())

        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            step()
        return torch.cuda.Stream(), graph.replay if is_captured else step, wrong, step

    jobs = [prepare(), prepare()]
    torch.cuda.synchronize()
    for _ in range(5000):
        for stream, launch, *_ in jobs:
            with torch.cuda.stream(stream):
                launch()
    torch.cuda.synchronize()
    assert [job[2].item() for job in jobs] == [0, 0]


def test_a_chain_of_gemms_waits_for_each_result(gpu, rng):
    torch = gpu.torch
    start = gpu.array(rng.standard_normal((256, 2048)), "bf16")
    shift = torch.eye(2048, device="cuda", dtype=torch.bfloat16).roll(1, 1)
    x, y = start.clone(), torch.empty_like(start)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(50):
            tilework.matmul(tilework.matmul(x, shift, out=y), shift, out=x)
    graph.replay()
    assert torch.equal(x, start.roll(100, 1))
