"""tilework.grouped_matmul with groups along K."""

import itertools
import random

import numpy as np
import pytest
import tilework
from conftest import thin
from matrices import GUARD, assert_gemm, random_matrix


def check(
    device, rng, lengths, m=72, n=136, dtype="bf16", out_dtype="bf16",
    majors=("column", "row", "row"), first=None, **options,
):  # fmt: skip
    """With `first`, the offsets are bounds. What lies outside every group is NaN."""
    bounds = np.cumsum([first or 0, *lengths])
    k = bounds[-1] + 5
    a = random_matrix(device, rng, (m, k), dtype, majors[0])
    b = random_matrix(device, rng, (k, n), dtype, majors[1])
    for outside in (slice(0, bounds[0]), slice(bounds[-1], k)):
        a[:, outside], b[outside] = np.nan, np.nan
    rows, columns = (m, n) if majors[2] == "row" else (n, m)
    whole = device.array(np.full((len(lengths), rows + 1, columns + 8), GUARD), out_dtype)
    out = whole[:, :rows, :columns]
    out = out if majors[2] == "row" else out.swapaxes(1, 2)
    out[...] = np.nan
    offsets = device.array(bounds[first is None :], "i32")
    assert tilework.grouped_matmul(a, b, offsets, out=out, **options) is out
    for group, (begin, end) in enumerate(itertools.pairwise(bounds)):
        assert_gemm(device, out[group], a[:, begin:end], b[begin:end], out_dtype)
    out[...] = GUARD
    assert (device.numpy(whole) == GUARD).all()


@pytest.mark.parametrize(
    ("lengths", "first"),
    [([70, 0, 1, 200, 64], None), ([0, 33, 0], 7), ([0, 0], None), ([], None), ([], 0)],
)
def test_lengths(device, rng, lengths, first):
    check(device, rng, lengths, first=first)


@pytest.mark.parametrize(
    ("majors", "types"),
    thin(
        4,
        list(itertools.product(["column", "row"], ["row", "column"], ["row", "column"])),
        [("bf16", "bf16"), ("f16", "f32")],
    ),
)
def test_layouts(device, rng, majors, types):
    check(device, rng, [3, 70], 21, 75, *types, majors)


@pytest.mark.parametrize(
    "options",
    [
        {"max_ctas": 2},
        *(
            pytest.param(each, marks=pytest.mark.slow)
            for each in [
                {"target": "sm_80"},
                {"scheduler": "dispatch = persistent, cluster = [1, 2], order = along_m"},
                {"scheduler": "split = split_k<3>"},
                {"scheduler": "split = stream_k"},
                {"scheduler": "swap = true"},
            ]
        ),
    ],
)
def test_schedules(device, rng, options):
    check(device, rng, [130, 0, 17, 200], 264, 264, **options)


@pytest.mark.parametrize("seed", range(30))
def test_random_groups(gpu, rng, seed):
    draw = random.Random(seed)
    longest = draw.choice([3, 100, 2000])
    lengths = [draw.randint(0, longest) for _ in range(draw.choice([1, 8, 40]))]
    sizes = (draw.randint(1, 1200) & draw.choice([-1, -8]) for _ in "mn")
    majors = "column", "row", draw.choice(["row", "column"])
    check(gpu, rng, lengths, *sizes, "bf16", draw.choice(["bf16", "f32"]), majors)


def test_a_nan_stays_in_its_group(device, rng):
    a, b = (random_matrix(device, rng, (100, 72)) for _ in "ab")
    a[30:37], b[30:37] = np.nan, np.inf
    result = tilework.grouped_matmul(a.T, b, device.array([30, 37, 100], "i64"))
    assert result.shape == (3, 72, 72)
    assert_gemm(device, result[0], a[:30].T, b[:30], "bf16")
    assert np.isnan(device.numpy(result[1])).all()
    assert_gemm(device, result[2], a[37:].T, b[37:], "bf16")


def test_a_graph_follows_the_offsets(gpu, rng):
    a, b = (random_matrix(gpu, rng, (300, 264)) for _ in "ab")
    offsets, graph = gpu.array([100, 300], "i32"), gpu.torch.cuda.CUDAGraph()
    with gpu.torch.cuda.graph(graph):
        result = tilework.grouped_matmul(a.T, b, offsets)
    # The last are clamped.
    for given, middle in (([1, 300], 1), ([257, 999], 257)):
        offsets.copy_(gpu.array(given, "i32"))
        graph.replay()
        for own, span in zip(result, (slice(middle), slice(middle, None)), strict=True):
            assert_gemm(gpu, own, a[span].T, b[span], "bf16")


def zeros(*shape, dtype=np.float16):
    return np.zeros(shape, dtype)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"b": zeros(9, 8)}, ValueError, r"\[M, K\] and \[K, N\] for groups along K"),
        ({"b": zeros(16, 8, dtype="f4")}, TypeError, "both must be bf16 or both f16"),
        ({"offsets": np.array([9, 3])}, ValueError, r"offsets\[1\] is 3, but must lie between 9"),
        ({"offsets": np.array([9, 17])}, ValueError, "between 9 and 16"),
        ({"out": zeros(4, 8, 8)}, ValueError, r"but the result is \(2, 8, 8\)"),
        ({"out": (zeros(2, 8, 8),), "epilogue": None}, TypeError, "out must be an array"),
        ({"bias": zeros(2, 8)}, ValueError, "along K, and take no bias"),
        ({"row_scales": 2.0}, ValueError, "take no row_scales"),
        ({"gather": np.arange(8)}, ValueError, "take no gather"),
        ({"epilogue": lambda acc: acc}, ValueError, "take no epilogue"),
    ],
)
def test_errors(change, error, message):
    arguments = {"a": zeros(8, 16), "b": zeros(16, 8), "offsets": np.array([3, 16])}
    with pytest.raises(error, match=message):
        tilework.grouped_matmul(**arguments | change)
