"""tilework.attention gives right results, in every layout and under every schedule."""

import random

import numpy as np
import pytest
import tilework
from conftest import thin
from matrices import UNIT_ROUNDOFF
from sequences import Batch, reference

DISPATCHES = ["dispatch = transient", "dispatch = persistent", "dispatch = queue"]
ORDERS = ["forward", "flipped", "rotated", "longest_first"]
#: With None, a ragged batch takes the serving kernel.
SCHEDULERS = [None, *DISPATCHES]


def assert_same_bits(first, second):
    for one, other in zip(first, second, strict=True):
        np.testing.assert_array_equal(one, other)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(
    ("depth", "dtype"),
    [(8, "f16"), (64, "bf16"), (80, "f16"), (128, "bf16"), (200, "f16"), (256, "bf16")],
)
def test_head_sizes(device, rng, depth, dtype, causal):
    Batch(device, rng, [150] * 2, [290] * 2, (2, 1), depth, dtype, "batched").check(causal)


@pytest.mark.parametrize("dispatch", DISPATCHES)
@pytest.mark.parametrize("order", ORDERS)
def test_schedules_with_empty_and_fully_masked_rows(device, rng, order, dispatch):
    batch = Batch(device, rng, [270, 0, 1, 5, 129], [300, 9, 130, 0, 20], (4, 2))
    results = batch.check(
        True, scheduler=f"order = {order}, {dispatch}", max_ctas=3, max_seqlen_q=270
    )
    result, lse = results[-1]
    assert (result[:109] == 0).all()
    assert (lse[:, :109] == -np.inf).all()


@pytest.mark.parametrize(
    "split", ["split_k<3>", "split_k<?>", "split_k<4>, cluster = [4, 1], dispatch = transient"]
)
@pytest.mark.parametrize("layout", ["packed", "cache"])
def test_splits_with_empty_parts(device, rng, layout, split):
    Batch(device, rng, [70, 70, 70], [2100, 0, 40], layout=layout).check(
        True, scheduler=f"split = {split}"
    )


@pytest.mark.parametrize("seed", range(24))
def test_random_problems(device, rng, seed):
    draw = random.Random(seed)
    layout, count = ["packed", "cache", "paged"][seed % 3], draw.randint(1, 5)
    longest = draw.choice([1, 1, 3, 60, 200])
    q_lens = [draw.randint(0, longest) for _ in range(count)] if seed % 2 else [longest] * count
    kv_lens = [
        draw.choice([0, 1, 128, draw.randint(0, 300), draw.randint(0, 1200)]) for _ in range(count)
    ]
    heads, depth = draw.choice([(1, 1), (4, 1), (6, 2)]), draw.choice([24, 64, 128, 256])
    batch = Batch(
        device, rng, q_lens, kv_lens, heads, depth, "bf16", layout, draw.choice([16, 24, 64, 256])
    )
    batch.check(draw.random() < 0.5, out_dtype=draw.choice(["bf16", "f32"]))


@pytest.mark.parametrize("target", ["sm_80", "sm_86"])
@pytest.mark.parametrize(("queries", "page"), [(70, 256), (1, 8)])
def test_pages_without_tma(device, rng, monkeypatch, target, queries, page):
    monkeypatch.setenv("TILEWORK_TARGET", target)
    Batch(device, rng, [queries] * 2, [150, 77], (2, 1), 128, "bf16", "paged", page).check(True)


@pytest.mark.parametrize("scale", [3.0, -0.2, 0])
def test_scales(device, rng, scale):
    Batch(device, rng, [70], [150]).check(True, scale)


@pytest.mark.parametrize(
    ("queries", "scheduler"), [(70, None), (70, "split = split_k<3>"), (1, None)], ids=str
)
@pytest.mark.parametrize(
    ("dtype", "size", "scale"),
    [
        ("bf16", 2.0**17, 0.125),
        ("bf16", 2.0**17, -0.3),
        ("bf16", 2.0**4, 0.125),
        ("bf16", 2.0**60, 1e30),
        ("bf16", 2.0**61, 2e-38),
        ("bf16", 2.0**-40, 1e24),
        ("bf16", 1, -3.4e38),
        ("f16", 2.0**13, 0.7),
        ("f16", 2.0**13, 1e-45),
        ("f16", 2.0**13, 0),
    ],
)
def test_extreme_scores_and_scales(device, rng, dtype, size, scale, queries, scheduler):
    """The scores are exact in f32, and many tie, in unequal numbers in each split."""
    q, k = (size * rng.integers(-2, 3, (1, rows, 1, 8)) for rows in (queries, 700))
    q[..., 3:] = 0
    v = device.numpy(device.array(rng.standard_normal(k.shape), dtype))
    result, lse = tilework.attention(
        *(device.array(each, dtype) for each in (q, k, v)),
        causal=True,
        scale=scale,
        scheduler=scheduler,
        seqused_k=device.array([700], "i32"),
        out=device.array(np.full(q.shape, np.nan), dtype),
        return_lse=True,
    )
    exact, exact_lse, bound = reference(q[0], k[0], v[0], True, float(np.float32(scale)))
    assert (abs(device.numpy(result)[0] - exact) <= 2 * UNIT_ROUNDOFF[dtype] * bound).all()
    with np.errstate(over="ignore"):
        exact_lse = exact_lse.astype(np.float32)
    np.testing.assert_allclose(device.numpy(lse)[0], exact_lse, rtol=1e-6, equal_nan=False)


def test_decode_splits_one_long_sequence_among_short_ones(device, rng):
    Batch(device, rng, [1] * 4, [5, 4000, 0, 700], (8, 2), layout="paged").check()


@pytest.mark.parametrize("keys", [0, 100, 2500])
def test_decode_of_equal_sequences(device, rng, keys):
    Batch(device, rng, [1] * 2, [keys] * 2, (6, 2), layout="batched").check(True)


def test_more_sequences_than_a_cta_can_plan(gpu, rng):
    Batch(gpu, rng, [1] * 2100, rng.integers(0, 40, 2100), (2, 1), 8).check()


def test_a_gqa_ratio_above_the_rows_of_a_tile(device, rng):
    Batch(device, rng, [1], [50], (65, 1), 8).check()


def test_views_of_a_fused_tensor(device, rng):
    fused = device.array(rng.standard_normal((2, 100, 4 + 2 + 2, 64)), "f16")
    q, k, v = fused[:, :, :4], fused[:, :, 4:6], fused[:, :, 6:]
    result = device.numpy(tilework.attention(q, k, v, causal=True))
    for index in range(2):
        exact, _, _ = reference(*(device.numpy(each[index]) for each in (q, k, v)), True, 1 / 8)
        np.testing.assert_allclose(result[index], exact, atol=3e-3)


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_unused_slots_never_reach_the_result(device, scheduler):
    with_nan, with_zeros = (
        Batch(
            device,
            np.random.default_rng(1),
            [1] * 4,
            [32, 64, 96, 48],
            (8, 8),
            layout="cache",
            unused=unused,
        ).check(scheduler=scheduler)
        for unused in (np.nan, 0)
    )
    for one, other in zip(with_nan, with_zeros, strict=True):
        assert_same_bits(one, other)


@pytest.mark.parametrize("scheduler", SCHEDULERS[:2])
def test_a_neighbor_of_nan_stays_out(device, rng, scheduler):
    batch = Batch(device, rng, [3, 2], [130, 50])
    expected = batch.check(scheduler=scheduler)[0]
    for operand, first in zip(batch.operands, (3, 130, 130), strict=True):
        operand[first:] = np.nan
    assert_same_bits(batch.run(scheduler=scheduler)[0], expected)


@pytest.mark.parametrize("scheduler", DISPATCHES)
def test_roles_stay_in_step_past_a_skipped_tile(device, rng, scheduler):
    lengths = [1743, 1559]
    Batch(device, rng, lengths, lengths, (1, 1), 128).check(
        True, scheduler=f"order = forward, {scheduler}"
    )


@pytest.mark.parametrize("depth", thin(2, [128, 64]))
def test_neighbors_do_not_change_the_bits(device, depth):
    def run(q_lens, kv_lens, **options):
        batch = Batch(device, np.random.default_rng(1), q_lens, kv_lens, (8, 2), depth)
        return batch.run(causal=True, mode="batch_invariant", **options)[0]

    alone = run([1], [129])
    # The emulator takes too long over the whole neighbor.
    keys = 300 if isinstance(device.array([], "f32"), np.ndarray) else 8192
    for scheduler, max_ctas in zip(SCHEDULERS, (None, 1, 3, 5), strict=True):
        for queries in (2, 17, 100):
            assert_same_bits(
                run([1, queries], [129, keys], scheduler=scheduler, max_ctas=max_ctas), alone
            )


@pytest.mark.parametrize("scheduler", SCHEDULERS[:2])
def test_a_batch_of_65536(gpu, rng, scheduler):
    q, k, v = (gpu.array(rng.standard_normal((65536, 1, 1, 64)), "bf16") for _ in range(3))
    assert (tilework.attention(q, k, v, scheduler=scheduler) == v).all()


@pytest.mark.parametrize("dtype", ["bf16", "f16"])
@pytest.mark.parametrize(("queries", "depth"), [(1000, 64), (1000, 128), (1000, 256), (1, 128)])
def test_the_error_is_within_twice_that_of_pytorch(gpu, rng, queries, depth, dtype):
    batch = Batch(gpu, rng, [queries], [1000], (4, 4), depth, dtype, "batched")
    exact, _, _ = reference(*batch.sequences[0], queries > 1, depth**-0.5)
    views = (each.transpose(1, 2) for each in batch.operands)
    theirs = gpu.torch.nn.functional.scaled_dot_product_attention(*views, is_causal=queries > 1)
    errors = (
        batch.run(causal=queries > 1)[0][0] - exact,
        gpu.numpy(theirs[0].transpose(0, 1)) - exact,
    )
    assert abs(errors[0]).max() <= 2 * abs(errors[1]).max()
    assert np.linalg.norm(errors[0]) <= 2 * np.linalg.norm(errors[1])


def test_a_graph_follows_its_lengths(gpu, rng):
    batch = Batch(gpu, rng, [1] * 3, [3000] * 3, (8, 2), 128, layout="paged", page=64)
    graph = gpu.torch.cuda.CUDAGraph()
    with gpu.torch.cuda.graph(graph):
        result = tilework.attention(*batch.operands, **batch.indices)
    for _ in range(20):
        batch.indices["seqused_k"].random_(0, 3000)
        graph.replay()
        assert (result == tilework.attention(*batch.operands, **batch.indices)).all()


@pytest.mark.parametrize(
    "parameters",
    [{"q_in_registers": False}, {"prescale": True}, {"BM": 192, "BN": 64, "depth": 64}],
    ids=str,
)
def test_options_of_the_kernel(device, rng, parameters):
    batch = Batch(device, rng, [200], [300], layout="batched")
    q, k, v = (each.swapaxes(1, 2) for each in batch.operands)
    out, none = device.array(np.full(q.shape, np.nan), "bf16"), device.array([], "i32")
    unused = none, none, none, none[None], out, device.array([[[]]], "f32")
    tilework.compile(tilework.KERNELS / "attention.mlir", causal=True, **parameters)(
        q, k, v, 0.125, 0, *unused
    )
    exact, _, _ = reference(*batch.sequences[0], True, 0.125)
    np.testing.assert_allclose(device.numpy(out)[0].swapaxes(0, 1), exact, atol=1e-2)


def half(*shape):
    return np.ones(shape, np.float16)


PACKED = {"q": half(8, 2, 8), "cu_seqlens_q": np.array([0, 3, 8])}
PAGED = {"k": half(3, 16, 1, 8), "v": half(3, 16, 1, 8)}


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"q": np.ones((2, 4, 2, 8))}, TypeError, "f64, f16 and f16"),
        ({"q": half(8, 2, 8)}, ValueError, r"must be \[B, S, H, D\]; a packed q needs"),
        ({"v": half(2, 6, 1, 8)}, ValueError, "only the head size of v may differ"),
        ({"v": half(2, 5, 1, 264)}, ValueError, "the head size is 264"),
        (dict.fromkeys("qkv", half(1, 1, 1, 12)), ValueError, "the head size is 12"),
        (dict.fromkeys("kv", half(2, 5, 3, 8)), ValueError, "3 key heads must divide the 2"),
        (dict.fromkeys("kv", half(1, 5, 1, 8)), ValueError, "2 sequences need 2 entries"),
        ({"cu_seqlens_k": np.array([0, 1, 2])}, ValueError, "cu_seqlens_k needs cu_seqlens_q"),
        (PACKED | {"cu_seqlens_q": np.array([], int)}, ValueError, "cu_seqlens_q is empty"),
        (PACKED | {"cu_seqlens_q": np.array([0, 5, 9])}, ValueError, r"cu_seqlens_q\[2\] is 9"),
        (PACKED | {"max_seqlen_q": 4}, ValueError, "max_seqlen_q is 4, but a sequence has 5"),
        ({"max_seqlen_k": -1}, ValueError, "max_seqlen_k is -1"),
        ({"seqused_k": np.array([5, 6])}, ValueError, "sequence 1 uses 6 keys, but has room for 5"),
        (
            dict.fromkeys("kv", half(3, 0, 1, 8)) | {"page_table": np.array([[0], [1]])},
            ValueError,
            "a page has 0 keys",
        ),
        (PAGED | {"page_table": np.array([[0], [3]])}, ValueError, r"page_table\[1, 0\] is 3"),
        ({"scale": float("nan")}, ValueError, "scale is nan"),
        ({"scale": "1"}, TypeError, "scale must be a number"),
        ({"scheduler": "order = along_m"}, ValueError, "cannot use the order"),
        ({"scheduler": "reduction = atomic"}, ValueError, "which only adds"),
        ({"scheduler": "split = split_kv", "mode": "batch_invariant"}, ValueError, "<invariant>"),
        ({"window_size": 4}, TypeError, "window_size is 4, but must be a pair"),
        ({"window_size": (-2, 0)}, ValueError, "a side of window_size is -2"),
        ({"window_size": (1.5, 0)}, TypeError, "must be an integer"),
        ({"attention_chunk": -1}, ValueError, "attention_chunk is -1"),
        ({"softcap": -1.0}, ValueError, "softcap is -1.0"),
        ({"softcap": 1e-30, "scale": 1e30}, ValueError, "scale / softcap finite"),
        ({"softcap": float("inf")}, ValueError, "softcap is inf"),
        ({"sinks": half(3)}, ValueError, "there are 2 query heads"),
        ({"sinks": np.ones(2)}, TypeError, "sinks is f64"),
        ({"leftpad_k": np.array([0])}, ValueError, "2 sequences need 2 entries"),
        ({"leftpad_k": np.array([0, 6])}, ValueError, r"leftpad_k\[1\] is 6"),
        ({"plan": half(10)}, TypeError, "plan is f16"),
        ({"out": half(2, 4, 2, 16)}, ValueError, "but the result is"),
    ],
)
def test_bad_argument(changes, error, message):
    arguments = {"q": half(2, 4, 2, 8), "k": half(2, 5, 1, 8), "v": half(2, 5, 1, 8)}
    with pytest.raises(error, match=message):
        tilework.attention(**arguments | changes)
