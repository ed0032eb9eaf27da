"""One launch of tilework.attention serves any batch, with what today's models need."""

import random
import re

import commands
import numpy as np
import pytest
import tilework
from choices import watch_launches
from conftest import thin
from sequences import Batch, reference

MIXED = {"q_lens": [1, 150, 4, 0, 1, 20], "kv_lens": [2300, 400, 700, 30, 0, 1500]}


def assert_same_bits(first, second):
    for one, other in zip(first, second, strict=True):
        np.testing.assert_array_equal(one[0], other[0])
        np.testing.assert_array_equal(one[1], other[1])


def count_launches(call):
    with watch_launches() as variants:
        call()
    return len(variants)


def test_a_mixed_batch_is_one_launch(device, rng):
    batch = Batch(device, rng, **MIXED, heads=(8, 2), layout="paged", page=64)
    assert count_launches(lambda: batch.check(True)) == 1


@pytest.mark.parametrize(
    "heads", [(3, 3), (6, 2), (7, 1), (16, 1), (24, 1), (64, 1), (71, 1), (128, 1)]
)
@pytest.mark.parametrize("queries", [1, 40])
def test_packed_heads(device, rng, heads, queries):
    lengths = [queries, 1], [700, 90]
    Batch(device, rng, *lengths, heads, 16).check(True, max_seqlen_q=queries)


@pytest.mark.parametrize(
    "scheduler",
    [
        "split = split_kv, reduction = tree",
        "split = split_kv, reduction = ordered",
        "split = split_kv, dispatch = persistent, order = rotated",
        "split = split_kv<invariant>, reduction = ordered",
        "split = split_kv<invariant>, dispatch = persistent",
        "split = split_k<3>, reduction = last_arriver, dispatch = transient",
        "split = split_k<?>, reduction = serial",
        "split = none, reduction = atomic",
    ],
)
def test_schedulers(device, rng, scheduler):
    Batch(device, rng, **MIXED, heads=(4, 1)).check(True, scheduler=scheduler, max_ctas=16)


@pytest.mark.parametrize("page", [1, 2, 3, 12, 8, 48])
@pytest.mark.parametrize("target", ["sm_90a", "sm_80"])
def test_pages_of_any_size(device, rng, monkeypatch, page, target):
    monkeypatch.setenv("TILEWORK_TARGET", target)
    Batch(device, rng, [70, 1], [150, 277], (2, 1), 64, "bf16", "paged", page).check(True)


def test_rows_that_see_no_key_give_zero(device, rng):
    batch = Batch(device, rng, [100, 3], [10, 0], window_size=(2, 5))
    (result, lse), (empty, _) = batch.check()
    assert (result[:85] == 0).all()
    assert (lse[:, :85] == -np.inf).all()
    assert (empty == 0).all()


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
def test_sinks_count_once_under_a_split(device, rng, dtype):
    sinks = device.array([-np.inf, 7, 200, -200], dtype)
    Batch(device, rng, [1, 2], [3000, 0], (4, 1)).check(True, sinks=sinks)


def draw_case(device, rng, draw):
    """Returns a batch with any combination of the features, and the options of its call."""

    def maybe(value, otherwise=None):
        return value if draw.random() < 0.45 else otherwise

    def draw_bound():
        return draw.choice([0, 1, draw.randint(0, 140), draw.randint(0, 900), 2**31 - 1])

    layout, count = draw.choice(["batched", "packed", "cache", "paged"]), draw.randint(1, 5)
    q_lens = [
        draw.choice([0, 1, 1, 4, draw.randint(0, 40), draw.randint(0, 150)]) for _ in range(count)
    ]
    kv_lens = [
        draw.choice([0, 1, 128, draw.randint(0, 300), draw.randint(0, 1500)]) for _ in range(count)
    ]
    leftpads = maybe([draw.choice([0, 8, draw.randint(0, 200)]) for _ in range(count)])
    if layout == "batched" or maybe(True):
        q_lens = [max(q_lens)] * count
    if layout == "batched":
        pads = leftpads or [0] * count
        kv_lens = [max(kv_lens) + max(pads) - pad for pad in pads]
    mask = maybe({"window_size": (maybe(-1, draw_bound()), maybe(draw_bound(), -1))}, {})
    mask |= maybe({"attention_chunk": draw_bound()}, {})
    heads = draw.choice([(1, 1), (4, 1), (6, 2), (8, 2)])
    depth, v_depth = draw.choice(
        [(24, 24), (64, 64), (128, 128), (192, 128), (256, 256), (64, 136)]
    )
    batch = Batch(
        device, rng, q_lens, kv_lens, heads, depth, draw.choice(["bf16", "f16"]), layout,
        draw.choice([1, 5, 16, 24, 64, 256]), v_depth=v_depth, leftpads=leftpads, **mask,
    )  # fmt: skip
    return batch, {
        "causal": maybe(True, False),
        "scale": maybe(maybe(-0.1, 0.05)),
        "softcap": maybe(draw.choice([0.5, 50.0]), 0.0),
        "sinks": maybe(device.array(3 * rng.standard_normal(heads[0]), "f32")),
        "mode": maybe("batch_invariant", "deterministic"),
        "max_ctas": maybe(draw.randint(1, 9)),
        "max_seqlen_q": maybe(max(q_lens)),
    } | maybe(maybe({"out_dtype": "f32"}, {}), {})


@pytest.mark.parametrize("seed", thin(2, range(1, 21)))
def test_random_features(device, rng, seed):
    batch, options = draw_case(device, rng, random.Random(seed))
    batch.check(**options)


@pytest.mark.parametrize(("target", "seed"), thin(3, ["sm_80", "sm_86", "sm_90"], range(100, 103)))
def test_random_features_on_other_chips(device, rng, monkeypatch, target, seed):
    monkeypatch.setenv("TILEWORK_TARGET", target)
    batch, options = draw_case(device, rng, random.Random(f"{target} {seed}"))
    batch.check(**options)


@pytest.mark.parametrize("mask", [{}, {"window_size": (2700, 0)}], ids=str)
def test_invariant_splits_do_not_depend_on_the_batch(device, mask):
    def run(q_lens, kv_lens, layout=None, **options):
        keywords = mask | (layout or {})
        rng = np.random.default_rng(1)
        batch = Batch(device, rng, [2, *q_lens], [4200, *kv_lens], (4, 1), **keywords)
        return batch.run(causal=True, out_dtype="f32", **{"mode": "batch_invariant"} | options)[:1]

    alone = run([], [])
    # With few workers, one runs all splits of the first sequence.
    for max_ctas in (None, 1, 2):
        assert_same_bits(run([1, 90], [3000, 200], max_ctas=max_ctas), alone)
    paged = {"layout": "paged", "page": 16}
    for layout in paged, paged | {"leftpads": [37]}, {"leftpads": [5]}:
        assert_same_bits(run([], [], layout), alone)
    # Keys that ask for nothing choose no other kernel.
    assert_same_bits(run([], [], scheduler="pair = false, cluster = [1, 1]"), alone)
    with pytest.raises(AssertionError):
        assert_same_bits(run([], [], scheduler="split = none, reduction = tree"), alone)


@pytest.mark.parametrize(
    "mask", [{}, {"window_size": (300, 0)}, {"attention_chunk": 1000}], ids=str
)
def test_an_invariant_row_is_the_same_in_prefill_and_decode(device, rng, mask):
    q, k, v = (
        device.array(rng.standard_normal((1, 2100, heads, 16)), "bf16") for heads in (2, 1, 1)
    )

    def attend(begin, end):
        options = mask | {"causal": True, "mode": "batch_invariant", "out_dtype": "f32"}
        return device.numpy(tilework.attention(q[:, begin:end], k[:, :end], v[:, :end], **options))

    chunk = attend(1990, 2100)
    for token in (1995, 2047, 2048, 2099):
        np.testing.assert_array_equal(attend(token, token + 1)[:, 0], chunk[:, token - 1990])


def test_the_last_pack_may_pass_the_last_head(device, rng):
    sinks = device.array(rng.standard_normal(71), "f32")
    Batch(device, rng, [1, 1], [900, 30], (71, 1), 16).check(sinks=sinks, max_seqlen_q=1)


def test_no_queries(device):
    q, k = (
        device.array(np.zeros((2, 0, 96, 64)), "bf16"),
        device.array(np.ones((2, 9, 1, 64)), "bf16"),
    )
    assert tilework.attention(q, k, k).shape == q.shape


def estimate(q_lens, kv_lens):
    """Returns the checker's estimate of the time."""
    lengths = [",".join(map(str, each)) for each in (q_lens, kv_lens)]
    flags = ["--heads=32", "--kv-heads=8", "--causal", "--ctas=132"]
    flags += [f"--q-lens={lengths[0]}", f"--kv-lens={lengths[1]}"]
    text = commands.run("schedule", *flags, "--scheduler=dispatch = queue, split = split_kv").stdout
    return float(re.search(r"time +([\d.]+) us", text)[1])


def test_a_smaller_batch_is_not_slower():
    smaller, larger = (estimate([1] * (9 + n), [32768] * 9 + [1] * n) for n in (7, 8))
    assert smaller <= 1.02 * larger


@pytest.mark.parametrize(
    ("few", "many"),
    [(([64], [16384]), ([1] * 255, [2048] * 255)), (([1] * 2, [20000] * 2), ([4096], [4096]))],
)
def test_a_few_long_items_leave_no_tail(few, many):
    together = estimate(many[0] + few[0], many[1] + few[1])
    assert together <= 1.03 * (estimate(*few) + estimate(*many))


def test_a_plan_serves_several_calls(device, rng):
    batch = Batch(device, rng, **MIXED, heads=(4, 1), layout="cache")
    options = batch.indices | {"causal": True}
    plan = tilework.plan_attention(*batch.operands, **options)
    expected = batch.check(True)
    assert_same_bits(batch.run(causal=True, plan=plan), expected)

    # The call reads the plan: without its tickets, nothing is computed.
    cut = plan + 0
    sequences = len(MIXED["q_lens"])
    cut[4 + sequences : 4 + 2 * sequences] = 0
    assert all(np.isnan(result).all() for result, _ in batch.run(causal=True, plan=cut))


def test_a_plan_is_rewritten_in_place(device, rng):
    batch = Batch(device, rng, **MIXED, heads=(4, 1))
    plan = tilework.plan_attention(*batch.operands, **batch.indices)
    again = plan * 0
    tilework.plan_attention(*batch.operands, **batch.indices, out=again)
    assert (again == plan).all()
    with pytest.raises(ValueError, match="the plan needs 4 words, and 3 for each sequence"):
        tilework.plan_attention(*batch.operands, **batch.indices, out=again[:5])
    with pytest.raises(TypeError, match="pass it as out"):
        tilework.plan_attention(*batch.operands, **batch.indices, plan=again)


def test_the_plan_of_other_lengths_is_not_used(device, rng):
    other = Batch(device, rng, MIXED["q_lens"][::-1], MIXED["kv_lens"], (4, 1))
    batch = Batch(device, rng, **MIXED, heads=(4, 1))
    stale = tilework.plan_attention(*other.operands, **other.indices)
    for plan in stale, stale[:5]:
        assert_same_bits(batch.run(plan=plan), batch.check())


@pytest.mark.parametrize(("sequences", "launches"), [(129, 1), (1100, 2), (4001, 2)])
def test_many_sequences(device, rng, sequences, launches):
    q_lens, kv_lens = np.zeros(sequences, int), rng.integers(0, 3, sequences)
    live = rng.choice(sequences, 12, replace=False)
    q_lens[live], kv_lens[live] = rng.integers(1, 40, 12), rng.integers(0, 900, 12)
    batch = Batch(device, rng, q_lens, kv_lens, (2, 1), 8)
    assert count_launches(lambda: batch.check(True, max_ctas=24)) == launches


def test_a_graph_follows_new_queries_and_keys(gpu, rng):
    batch = Batch(gpu, rng, [100, 1, 1], [3000] * 3, (8, 2), 128, layout="paged", page=64, unused=0)
    graph = gpu.torch.cuda.CUDAGraph()
    with gpu.torch.cuda.graph(graph):
        result = tilework.attention(*batch.operands, **batch.indices, causal=True)
    for _ in range(20):
        batch.indices["seqused_k"].random_(0, 3000)
        batch.indices["cu_seqlens_q"][1:3] = gpu.array(np.sort(rng.integers(0, 103, 2)), "i32")
        graph.replay()
        assert (result == tilework.attention(*batch.operands, **batch.indices, causal=True)).all()


def launch_by_hand(device, kernel="serving", parameters=None, **changes):
    """Runs two sequences of 3 queries and 5 keys, with 4 heads."""

    def zeros(*shape, dtype="bf16"):
        return device.array(np.zeros(shape), dtype)

    def indices(*names):
        return [device.array(changes.get(name, []), "i32") for name in names]

    mask = [changes.get(name, usual) for name, usual in (("right", 0), ("left", -1), ("chunk", 0))]
    space = [*indices("q_offsets", "k_offsets", "used"), *mask, *indices("leftpad")]
    space += [changes.get("workers", 0), *indices("plan")]
    options = {"depth": 64, "BM": 64, "BN": 16} | (parameters or {})
    compiled = tilework.compile(tilework.KERNELS / f"{kernel}.mlir", **options)
    if kernel == "serving_plan":
        return compiled(2, 4, 1, 3, 5, *space)
    q = zeros(changes.get("entries", 2), 4, 3, 8)
    k, v = (zeros(changes.get("key_entries", 2), 2, 5, size) for size in (8, changes.get("e", 8)))
    unused = zeros(0, 0, dtype="i32"), zeros(0, dtype="f32")
    out = zeros(*q.shape[:3], v.shape[-1])
    return compiled(q, k, v, 1.0, 0.0, *space, *unused, out, zeros(0, 0, 0, dtype="f32"))


_PACKED = {"entries": 1, "key_entries": 1, "q_offsets": [0, 1, 3], "k_offsets": [0, 2, 5]}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"parameters": {"capacity": 1}}, "has a capacity of 1 sequences"),
        ({"parameters": {"pack": 3}}, "each key head needs a multiple of 3 query heads"),
        ({"parameters": {"capacity": 0}}, "the plan needs 4 words, and 3 for each sequence"),
        ({"kernel": "serving_plan", "plan": [0] * 10}, "made ahead needs 'workers'"),
        ({"used": [1]}, "used keys must be empty, or match the count of sequences"),
        ({"right": -2}, "the window's right side must be at least -1"),
        ({"left": 1}, "need the parameter 'local'"),
        ({"parameters": {"softcap": True}}, "the cap must be positive"),
        ({"e": 72}, "at most the parameter 'v_depth'"),
        ({"q_offsets": [0, 1, 3]}, "with query offsets, Q needs one batch entry"),
        ({"key_entries": 1}, "K needs one batch entry for each sequence"),
        (_PACKED | {"q_offsets": [0, 2, 1]}, "the query offsets must not decrease"),
        (_PACKED | {"k_offsets": [0, 2, 1]}, "the key offsets must not decrease"),
        ({"used": [1, 6]}, "cannot use more keys than it has"),
        ({"leftpad": [0, 6], "parameters": {"local": True}}, "must lie within its keys"),
        (
            {"parameters": {"capacity": 0}, "plan": [0, 0, 0, 0, 1, 1, 9, 9, 0, 0]},
            "the plan must be that of the same lengths",
        ),
        (
            {"parameters": {"capacity": 0}, "plan": [0, 0, 0, 0, 2, 2, 2, 2, 0, 0]},
            "the plan must be that of the same schedule and workers",
        ),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_launch_refuses(emulator, changes, message):
    with pytest.raises((ValueError, RuntimeError), match=message):
        launch_by_hand(emulator, **changes)


def test_the_three_launches_of_decode(device, rng):
    batch, budget = Batch(device, rng, [1, 1, 1], [900, 3, 300], (4, 2), 64, layout="cache"), 5
    q, k, v = (each.swapaxes(1, 2) for each in batch.operands)
    none, plan = device.array([], "i32"), device.array(np.zeros((3, 3)), "i32")
    offsets = device.array(np.zeros(4), "i32")
    parts, terms, out = (
        device.array(np.full(shape, np.nan), "f32")
        for shape in ((3 + budget, 2, 2, 64), (3 * (3 + budget), 2, 2), (3, 2, 2, 64))
    )

    def kernel(name, **parameters):
        return tilework.compile(tilework.KERNELS / f"{name}.mlir", **parameters)

    used, table = batch.indices["seqused_k"], none.reshape(0, 0)
    kernel("decode_plan")(0, 3, 1, k.shape[2], budget, none, none, used, plan, offsets)
    shared = {"depth": 64, "out_dtype": "f32", "lse_terms": True}
    queries = q.reshape(3, 2, 2, 64)
    kernel("decode", BM=64, **shared)(queries, k, v, 0.125, 3, plan, offsets, table, parts, terms)
    kernel("attention_merge", planned=True, **shared)(parts, terms, offsets, out, terms[:0])
    assert device.numpy(offsets)[-1] > 3
    for sequence, result in zip(batch.sequences, device.numpy(out), strict=True):
        exact, _, size = reference(*sequence, causal=False, scale=0.125)
        assert (abs(result.reshape(exact.shape) - exact) <= 2.0**-8 * size).all()
