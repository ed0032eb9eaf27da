"""tilework.attention_backward against float64."""

import random

import numpy as np
import pytest
import tilework
import tilework.language as tw
from conftest import thin
from gradients import check
from sequences import Batch

RAGGED = [150, 0, 70, 3, 5], [290, 20, 70, 0, 131]


def test_a_batch_with_grouped_heads(device, rng):
    check(Batch(device, rng, [200] * 2, [200] * 2, (4, 2), 128, layout="batched"), rng, True)


@pytest.mark.parametrize("causal", [False, True])
def test_packed_sequences(device, rng, causal):
    check(Batch(device, rng, *RAGGED, dtype="f16"), rng, causal, has_d_lse=True)


@pytest.mark.parametrize(
    ("depths", "dtype"),
    thin(7, [(256, 256), (8, 8), (72, 72), (192, 128), (64, 128), (128, 256)], ["bf16", "f16"]),
)
def test_head_sizes(device, rng, depths, dtype):
    batch = Batch(device, rng, [100], [140], (2, 1), depths[0], dtype, "batched", v_depth=depths[1])
    check(batch, rng, True, scale=-0.1)


@pytest.mark.parametrize(
    "mask",
    [
        {"window_size": (40, 0)},
        {"window_size": (0, 0)},
        {"window_size": (130, 70)},
        {"window_size": (-1, 9)},
        {"attention_chunk": 100},
        {"attention_chunk": 64, "window_size": (20, -1)},
    ],
    ids=str,
)
def test_masks(device, rng, mask):
    """The keys that no query sees are NaN."""
    check(Batch(device, rng, [140, 150], [420, 60], (1, 1), **mask), rng)


@pytest.mark.parametrize("depth", thin(3, [64, 128, 256]))
def test_soft_cap_and_sinks(device, rng, depth):
    sinks = device.array(rng.standard_normal(2), "f32")
    batch = Batch(device, rng, *RAGGED, depth=depth)
    check(batch, rng, True, softcap=2.0, sinks=sinks, has_d_lse=True)


@pytest.mark.slow
def test_padded_keys_get_zeros(device, rng):
    check(Batch(device, rng, [90] * 3, [90, 30, 0], layout="cache", leftpads=[0, 77, 5]), rng, True)


def test_nan_in_padding_stays_there(device, rng):
    """The first and last rows are in no sequence, and the second sequence's first see no key."""
    values = rng.standard_normal((4, 200, 1, 64))
    values[:, :7] = values[:, 180:] = values[:2, 100:130] = np.nan
    d_out, q, k, v = (device.array(each, "bf16") for each in values)
    options = {
        "cu_seqlens_q": device.array([7, 100, 180], "i32"),
        "cu_seqlens_k": device.array([7, 130, 180], "i32"),
        "causal": True,
        "sinks": device.array([0.5], "f32"),
    }
    out, lse = tilework.attention(q, k, v, return_lse=True, **options)
    gradients = tilework.attention_backward(
        d_out, q, k, v, out, lse, **options, return_d_sinks=True
    )
    *gradients, d_sinks = map(device.numpy, gradients)
    assert np.isfinite(d_sinks).all()
    for gradient, source in zip(gradients, values[1:], strict=True):
        assert np.isfinite(gradient).all()
        np.testing.assert_array_equal(gradient.any(-1), ~np.isnan(source).any(-1))


@pytest.mark.parametrize(
    ("options", "max_ctas"),
    thin(
        6,
        [
            {"mode": "fast"},
            {"scheduler": "dispatch = persistent, steps = ascending, order = along_m"},
            {"scheduler": "dispatch = transient, split = split_k<3>"},
            {"scheduler": "dispatch = persistent, split = split_k<2>"},
        ],
        [3, 1, 132],
    ),
)
def test_schedulers(device, rng, options, max_ctas):
    batch = Batch(device, rng, [300, 20], [300, 200], (2, 1))
    check(batch, rng, True, backward=options | {"max_ctas": max_ctas})


def test_few_keys_divide_the_query_heads_among_items(device, rng):
    batch = Batch(device, rng, [300], [100], (8, 2), layout="batched")
    check(batch, rng)
    q, k, v = batch.operands
    lse = device.array(np.zeros((1, 8, 300)), "f32")
    assert "shares=4" in tilework.explain(tilework.attention_backward, q, q, k, v, q, lse)


def test_the_bits_depend_on_neither_the_device_nor_the_batch(device):
    def run(count, max_ctas):
        batch = Batch(device, np.random.default_rng(0), [400, 30][:count], [400, 50][:count])
        options = {"mode": "batch_invariant", "backward": {"max_ctas": max_ctas}}
        return [each[:400] for each in check(batch, np.random.default_rng(1), **options)]

    for one, other in zip(run(1, 1), run(2, 5), strict=True):
        np.testing.assert_array_equal(one, other)


@pytest.mark.parametrize(
    ("target", "depth"), thin(6, ["sm_80", "sm_86", "sm_90", "sm_100a+tcgen05"], [64, 128, 256])
)
def test_other_targets(device, rng, target, depth):
    if "tcgen05" in target and hasattr(device, "torch"):
        pytest.skip("the self-test runs this target on a GPU")
    batch = Batch(device, rng, [50], [80], (2, 1), depth, layout="batched")
    check(batch, rng, True, backward={"target": target})


@pytest.mark.parametrize(("queries", "keys"), [(0, 5), (5, 0), (0, 0)])
def test_empty_sequences(device, rng, queries, keys):
    check(Batch(device, rng, [queries], [keys], layout="batched"), rng)


@pytest.mark.parametrize("seed", thin(24, range(24)))
def test_random_problems(device, rng, seed):
    draw = random.Random(seed)
    lengths = [[draw.randint(0, draw.choice([3, 70, 400])) for _ in range(3)] for _ in "qk"]
    sides = [draw.choice([-1, draw.randint(0, 200)]) for _ in "lr"]
    mask = {"window_size": tuple(sides), "attention_chunk": draw.choice([0, 0, 50, 128])}
    heads, layout = draw.choice([(1, 1), (3, 1), (4, 2)]), draw.choice(["packed", "cache"])
    batch = Batch(device, rng, *lengths, heads, draw.choice([64, 128]), layout=layout, **mask)
    options = {"mode": draw.choice(["fast", "deterministic"]), "max_ctas": draw.randint(1, 9)}
    check(batch, rng, draw.random() < 0.5, backward=options)


def test_bad_offsets_do_not_hang_a_gpu(gpu, rng):
    q = gpu.array(rng.standard_normal((600, 1, 64)), "bf16")
    offsets = gpu.array([0, 500, 100, 10**9], "i32")
    options = {"cu_seqlens_q": offsets, "cu_seqlens_k": offsets}
    out, lse = tilework.attention(q, q, q, return_lse=True, **options)
    tilework.attention_backward(q, q, q, q, out, lse, **options)
    check(Batch(gpu, rng, [600], [600], (1, 1)), rng)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"d_out": np.zeros((1, 4, 1, 8), np.int32)}, TypeError, "d_out is i32, but must be bf16"),
        ({"out": np.zeros((1, 3, 1, 8), np.float16)}, ValueError, r"out is \(1, 3, 1, 8\), but"),
        ({"lse": np.zeros((1, 4, 1), np.float32)}, ValueError, r"lse .* must be \(1, 1, 4\)"),
        ({"lse": None}, TypeError, "lse must be an array"),
        ({"page_table": np.zeros((1, 1), np.int32)}, ValueError, "no gradient with page_table"),
        ({"mask_mod": lambda b, h, i, j: i > j}, ValueError, "no gradient with mask_mod"),
        ({"return_d_sinks": True}, ValueError, "return_d_sinks needs sinks"),
        ({"scheduler": "reduction = atomic"}, ValueError, 'needs mode="fast"'),
        ({"scheduler": "reduction = tree"}, ValueError, "use reduction = ordered or atomic"),
        ({"scheduler": "order = flipped"}, ValueError, "cannot use the order"),
        ({"seqused_k": np.array([5])}, ValueError, "uses 5 keys, but has room for 4"),
    ],
)
def test_errors(change, error, message):
    arrays = dict.fromkeys(("d_out", "q", "k", "v", "out"), np.zeros((1, 4, 1, 8), np.float16))
    with pytest.raises(error, match=message):
        tilework.attention_backward(**arrays | {"lse": np.zeros((1, 1, 4), np.float32)} | change)


@pytest.mark.parametrize(
    ("first", "end", "stride", "message"),
    [
        (1, 2, 1, "nothing takes the turn of step 0"),
        (0, 3, 1, "takes the turn of step 2, but its item has 2 steps"),
        (0, 2, 0, "takes the turn of step 0 a second time"),
    ],
)
def test_each_step_takes_its_turn_once(first, end, stride, message):
    @tw.kernel(threads=32)
    def take_turns(first: tw.I32, end: tw.I32, stride: tw.I32):
        problem = tw.over("attention_backward", 1, 1, 1, 128, 64)
        for work in tw.Schedule(problem, (64, 64), "steps = ascending, reduction = ordered"):
            for step in tw.range(first, end):
                with work.turn(step * stride):
                    pass

    take_turns(0, 2, 1)
    with pytest.raises(RuntimeError, match=message):
        take_turns(first, end, stride)
