"""score_mod and mask_mod give what FlexAttention's would, beside every other option."""

import functools
import os
import random

import commands
import numpy as np
import pytest
import tilework
import tilework.language as tw
from choices import list_launches, watch_launches
from conftest import thin
from mods import alibi, draw_documents, make_options, prefix_lm, ripple, same_document, stripes
from sequences import Batch
from test_serving import MIXED, assert_same_bits, draw_case
from tilework._ops import _traced
from tilework._runtime._operation import capture


def test_alibi(device, rng):
    options = make_options(device, alibi, slopes=(2.0 ** -np.arange(3, 7), "f32"))
    Batch(device, rng, [200] * 2, [200] * 2, (4, 2), 128, layout="batched").check(True, **options)


@pytest.mark.parametrize("causal", [False, True])
def test_documents(device, rng, causal):
    documents = draw_documents(rng, 2, 600, 250), "i64"
    options = make_options(device, mask_mod=same_document, documents=documents)
    Batch(device, rng, [600] * 2, [600] * 2, layout="batched").check(causal, **options)


def test_prefixes(device, rng):
    options = make_options(device, mask_mod=prefix_lm, prefixes=([300, 0, 77], "i32"))
    Batch(device, rng, [400, 130, 77], [400, 130, 77]).check(**options)


def test_sequences_share_a_mask_that_does_not_read_the_batch(device, rng):
    def sink_and_window(batch, head, q_index, k_index, width):
        return (k_index < 4) | (abs(q_index - k_index) < width)

    options = make_options(device, mask_mod=sink_and_window, width=40)
    Batch(device, rng, [520] * 2, [520] * 2, layout="batched").check(**options)


@pytest.mark.parametrize("seed", thin(3, range(200, 212)))
def test_random_features(device, rng, seed):
    batch, options = draw_case(device, rng, random.Random(seed))
    mods = [(ripple, stripes), (None, stripes), (None, stripes), (ripple, None)][seed % 4]
    if "leftpad_k" in batch.indices and mods[1]:
        options["mode"] = "deterministic"
    batch.check(**options, **make_options(device, *mods))


@pytest.mark.parametrize("target", ["sm_80", "sm_86", "sm_90"])
def test_other_chips(device, rng, monkeypatch, target):
    monkeypatch.setenv("TILEWORK_TARGET", target)
    batch = Batch(device, rng, [90, 1], [700, 1300], (4, 2), 128, layout="paged", leftpads=[70, 3])
    batch.check(True, **make_options(device, ripple, stripes))


@pytest.mark.parametrize(
    "scheduler",
    [
        "split = split_kv, reduction = tree",
        "split = split_kv<invariant>, dispatch = persistent",
        "split = split_k<3>, reduction = last_arriver, dispatch = transient",
        "split = none, order = rotated",
    ],
)
def test_schedulers(device, rng, scheduler):
    options = make_options(device, mask_mod=stripes)
    Batch(device, rng, **MIXED, heads=(4, 1)).check(scheduler=scheduler, max_ctas=16, **options)


@pytest.mark.parametrize("heads", [(7, 1), (71, 1)])
def test_packs_that_do_not_fill_their_rows(device, rng, heads):
    options = make_options(device, ripple, stripes)
    Batch(device, rng, [20, 1], [700, 90], heads, 16).check(max_seqlen_q=20, **options)


@pytest.mark.parametrize("max_ctas", [1, None])
def test_gaps_of_more_than_32_blocks(device, rng, max_ctas):
    def islands(batch, head, q_index, k_index):
        return (k_index < 5) | (k_index // 200 == 20) | (k_index // 100 == 130)

    options = make_options(device, mask_mod=islands)
    Batch(device, rng, [1], [17000], depth=16).check(max_ctas=max_ctas, **options)


def test_a_row_that_sees_no_key_gives_zero(device, rng):
    def hide(score, batch, head, q_index, k_index):
        return tw.where((q_index % 3 == 0) | (k_index >= 130), -np.inf, score)

    def modify(batch, scores):
        _, q_index, k_index = np.indices(scores.shape)
        return np.where((q_index % 3 == 0) | (k_index >= 130) | (q_index < 70), -np.inf, scores)

    batch = Batch(device, rng, [150], [400])
    ((result, lse),) = batch.check(
        score_mod=hide, mask_mod=lambda b, h, q, k: q >= 70, modify=modify
    )
    assert (result[:70] == 0).all()
    assert (lse[:, ::3] == -np.inf).all()


# Skipping


def hide_the_middle(batch, head, q_index, k_index, ends):
    return (k_index < ends[0]) | (k_index >= ends[1])


def poison(batch, begin, end):
    """A weight of 0 does not hide a NaN in the values, so a block that is read shows."""
    values = batch.device.numpy(batch.operands[2])
    hidden = {row.tobytes() for _, _, own in batch.sequences for row in own[begin:end]}
    for index in np.ndindex(values.shape[:-2]):
        if values[index].tobytes() in hidden:
            values[index] = np.nan
    batch.operands[2] = batch.device.array(values, batch.dtype)


@pytest.mark.parametrize("queries", [1, 140])
def test_hidden_blocks_are_not_read(device, rng, queries):
    batch = Batch(device, rng, [queries] * 2, [900] * 2, layout="batched")
    poison(batch, 128, 640)
    batch.check(**make_options(device, mask_mod=hide_the_middle, ends=([128, 640], "i32")))
    clean, batch.operands[1] = batch.operands[1], batch.operands[1] * 1
    batch.operands[1][:, 100:650] = np.nan
    batch.check(**make_options(device, mask_mod=hide_the_middle, ends=([100, 650], "i32")))
    batch.operands[1] = clean
    options = make_options(device, mask_mod=hide_the_middle, ends=([129, 640], "i32"))
    del options["modify"]
    assert np.isnan(batch.run(**options)[0][0]).all()


@pytest.mark.parametrize(
    "layout",
    [
        {"layout": "packed", "heads": (6, 2)},
        {"layout": "packed", "heads": (8, 1), "window_size": (850, 20)},
        {"layout": "paged", "heads": (4, 1), "leftpads": [200, 0, 9, 77]},
    ],
    ids=str,
)
def test_hidden_blocks_are_not_read_in_other_layouts(device, rng, layout):
    batch = Batch(device, rng, [50, 0, 1, 97], [900, 5, 800, 1000], **layout)
    poison(batch, 228, 522)
    options = make_options(device, mask_mod=hide_the_middle, ends=([100, 650], "i32"))
    assert_same_bits(
        batch.check(plan=plan(batch, options, **batch.mask), **options), batch.check(**options)
    )


def test_blocks_are_hidden_from_single_heads_and_sequences(device, rng):
    def own_block(batch, head, q_index, k_index):
        return k_index // 128 == batch + 2 * head

    batch = Batch(device, rng, [70, 130], [512, 512], (2, 2), layout="cache")
    for index, head, block in np.ndindex(2, 2, 4):
        if block != index + 2 * head:
            batch.operands[2][index, 128 * block : 128 * block + 128, head] = np.nan
    batch.check(**make_options(device, mask_mod=own_block))


def plan(batch, options, **more):
    own = {name: options[name] for name in ("score_mod", "mask_mod", "operands")}
    return tilework.plan_attention(*batch.operands, **batch.indices, **own, **more)


def test_shown_blocks_do_not_call_the_mask(device, rng):
    batch = Batch(device, rng, [70], [384], layout="batched")
    options = make_options(device, mask_mod=hide_the_middle, ends=([300, 310], "i32"))
    stale = plan(batch, options)
    # The plan has the first two blocks as shown wholly, so only the third one sees this.
    options["operands"]["ends"][0] = 0
    options["modify"] = lambda _, s: np.where(abs(np.arange(384) - 282.5) < 27, -np.inf, s)
    batch.check(plan=stale, **options)


# Plans


def test_a_plan_spares_the_classifying_launch(device, rng):
    batch = Batch(device, rng, [140, 3], [900, 700], (4, 1), layout="cache")
    poison(batch, 128, 640)
    options = make_options(device, ripple, hide_the_middle, ends=([100, 650], "i32"))
    made = plan(batch, options)
    with watch_launches() as without:
        expected = batch.check(**options)
    with watch_launches() as launches:
        assert_same_bits(batch.check(plan=made, **options), expected)
    assert (len(without), len(launches)) == (2, 1)


@pytest.mark.parametrize("heads", [(3, 3), (6, 2), (33, 1), (64, 1), (71, 1), (128, 1)])
@pytest.mark.parametrize("mask_mod", [stripes, lambda b, h, q, k: q > k])
@pytest.mark.parametrize("queries", [1, 999])
def test_a_plan_has_room_for_the_whole_block_mask(heads, mask_mod, queries):
    q, k = (
        np.zeros((3, tokens, count, 256), np.float16)
        for tokens, count in zip((queries, 5000), heads, strict=True)
    )

    def find_shape(function):
        ((_, steps),) = capture(lambda: function(q, k, k, mask_mod=mask_mod, target="sm_86"))
        (launch,) = (each for each in steps.launches if len(each.arguments) == 12)
        return launch.arguments[-1].shape

    assert find_shape(tilework.plan_attention) == find_shape(tilework.attention)


def test_a_plan_is_rewritten_for_new_operands(device, rng):
    batch = Batch(device, rng, [70], [900], layout="batched")
    old = plan(batch, make_options(device, mask_mod=hide_the_middle, ends=([600, 900], "i32")))
    poison(batch, 128, 640)
    options = make_options(device, mask_mod=hide_the_middle, ends=([100, 650], "i32"))
    assert plan(batch, options, out=old) is old
    batch.check(plan=old, **options)


def test_a_plan_that_does_not_fit_is_ignored(device, rng):
    def below(batch, head, q_index, k_index, end):
        return k_index < end

    def above(batch, head, q_index, k_index, end):
        return k_index > end

    batch = Batch(device, rng, [70], [500], layout="cache", leftpads=[150])
    options = make_options(device, mask_mod=below, end=200)
    plans = [
        plan(batch, make_options(device, mask_mod=above, end=200)),
        plan(batch, make_options(device, mask_mod=below, end=20)),
        plan(batch, make_options(device)),
    ]
    batch.indices["leftpad_k"][0] = 0
    plans.append(plan(batch, options))
    batch.indices["leftpad_k"][0] = 150
    for each in plans:
        batch.check(plan=each, **options)


@pytest.mark.parametrize(
    ("mask_mod", "old", "new"),
    [
        (lambda b, h, q, k, end: k < end, 0, 2**31 - 1),
        (lambda b, h, q, k, end: k - 600 < end, -(2**31), -1),
        (lambda b, h, q, k, end: k < end[0], np.int32([0]), np.int32([500, 500])),
    ],
    ids=["largest", "smallest", "shape"],
)
def test_a_plan_for_other_operands_is_ignored(emulator, rng, mask_mod, old, new):
    q, k, v = Batch(emulator, rng, [9], [300], layout="batched").operands
    made = tilework.plan_attention(q, k, v, mask_mod=mask_mod, operands={"end": old})
    result = tilework.attention(q, k, v, mask_mod=mask_mod, operands={"end": new}, plan=made)
    np.testing.assert_allclose(
        *map(emulator.numpy, (result, tilework.attention(q, k, v))), atol=0.01
    )


def test_a_wide_index_is_clamped_whole(emulator, rng):
    q, k, v = Batch(emulator, rng, [9], [4], layout="batched").operands
    operands = {"sees": np.array([True, False]), "places": np.int64([0, 2**32, -(2**32), -2])}
    result = tilework.attention(
        q, k, v, mask_mod=lambda b, h, i, j, sees, places: sees[places[j]], operands=operands
    )
    expected = tilework.attention(q, k[:, ::3], v[:, ::3])
    np.testing.assert_allclose(*map(emulator.numpy, (result, expected)), atol=0.01)


def test_a_graph_follows_new_operands(gpu, rng):
    batch = Batch(gpu, rng, [300], [300], layout="batched")
    documents = gpu.array(draw_documents(rng, 1, 300, 60), "i32")

    def call():
        operands = {"documents": documents}
        return tilework.attention(*batch.operands, mask_mod=same_document, operands=operands)

    before, graph = call(), gpu.torch.cuda.CUDAGraph()
    with gpu.torch.cuda.graph(graph):
        result = call()
    documents.zero_()
    graph.replay()
    assert result.equal(call())
    assert not result.equal(before)


# Operands


def test_new_values_and_sizes_of_operands_compile_nothing(device, rng):
    def shift(score, batch, head, q_index, k_index, gain, is_on):
        return score + gain * is_on * (k_index % 2)

    batch, codes = Batch(device, rng, [70], [70]), set()
    for size, gain, is_on in (70, 0.5, True), (90, -2.0, True), (99, 3.0, False):
        documents = draw_documents(rng, 1, size, 20), "i32"
        options = make_options(
            device, shift, same_document, documents=documents, gain=gain, is_on=is_on
        )
        with watch_launches() as launches:
            batch.check(**options)
        codes |= {each.compile() for each in launches}
    assert len(codes) == 2


def test_a_bias_of_any_strides(device, rng):
    def add(score, batch, head, q_index, k_index, bias):
        return score + bias[batch][head, q_index][k_index]

    batch = Batch(device, rng, [70] * 2, [150] * 2, layout="batched")
    bias = device.array(rng.standard_normal((2, 2, 150, 70)), "bf16").swapaxes(2, 3)
    exact = device.numpy(bias)
    batch.check(score_mod=add, operands={"bias": bias}, modify=lambda b, s: s + exact[b])


def test_negative_indices_count_from_the_end_and_others_are_clamped(device, rng):
    def add(score, batch, head, q_index, k_index, table):
        return score + table[k_index - 20] + table[-2] * (k_index % table.shape[0])

    table = rng.standard_normal(30).astype(np.float32) / 8
    keys = np.arange(100)
    bias = table[np.minimum(keys - 20, 29)] + table[-2] * (keys % 30)
    operands = {"table": device.array(table, "f32")}
    Batch(device, rng, [5], [100]).check(
        score_mod=add, operands=operands, modify=lambda _, s: s + bias
    )


def test_booleans_unsigned_integers_and_arrays_without_dimensions(emulator, rng):
    def sees(batch, head, q_index, k_index, **operands):
        return operands["allowed"][q_index, k_index] & (
            operands["level"][k_index] > operands["low"]
        )

    allowed, level = rng.random((9, 200)) < 0.7, rng.integers(0, 256, 200).astype(np.uint8)
    operands = {"allowed": allowed, "level": level, "low": np.array(100.5)}
    Batch(emulator, rng, [9], [200]).check(
        mask_mod=sees,
        operands=operands,
        modify=lambda _, s: np.where(allowed & (level > 100), s, -np.inf),
    )


def test_out_may_be_an_operand(device, rng):
    def add(score, batch, head, q_index, k_index, old):
        return score + old[0, k_index, 0, 0]

    q, k, v = Batch(device, rng, [300], [300], (1, 1), layout="batched").operands
    old = v * 1
    expected = tilework.attention(q, k, v, score_mod=add, operands={"old": old})
    tilework.attention(q, k, v, score_mod=add, operands={"old": old}, out=old, max_ctas=1)
    np.testing.assert_array_equal(device.numpy(old), device.numpy(expected))


def test_no_queries_and_no_keys(device, rng):
    for lengths in ([0], [9]), ([9], [0]):
        options = make_options(device, mask_mod=same_document, documents=(np.zeros((1, 0)), "i32"))
        options["modify"] = None
        Batch(device, rng, *lengths, layout="batched").check(**options)


def test_an_invariant_row_does_not_depend_on_the_batch(device):
    def run(q_lens, kv_lens, **options):
        batch = Batch(device, np.random.default_rng(1), [2, *q_lens], [4200, *kv_lens], (4, 1))
        mods = {"score_mod": ripple, "mask_mod": stripes}
        return batch.run(out_dtype="f32", mode="batch_invariant", **mods, **options)[:1]

    assert_same_bits(run([1, 90], [3000, 200], max_ctas=2), run([], [], max_seqlen_q=2))


def test_precompile_reaches_both_kernels(emulator, rng):
    q, k, v = Batch(emulator, rng, [9], [9], (1, 1), 16, layout="batched").operands
    keywords = {"mask_mod": lambda b, h, q, k: q != k, "scheduler": "split = none"}
    before = _traced._compile_once.cache_info().misses
    tilework.precompile(tilework.attention, q, k, v, max_tokens=9, **keywords)
    compiled = _traced._compile_once.cache_info().misses
    tilework.attention(q[:, :3], k, v, **keywords)
    assert before + 2 <= compiled == _traced._compile_once.cache_info().misses


USUAL = {
    "alibi": ({"score_mod": alibi, "causal": True}, {"slopes": np.zeros(32, np.float32)}),
    "documents": (
        {"mask_mod": same_document, "causal": True},
        {"documents": np.zeros((1, 9), np.int32)},
    ),
    "prefix": ({"mask_mod": prefix_lm}, {"prefixes": np.zeros(1, np.int32)}),
}


@functools.cache
def count_plain_workarounds():
    return tilework.compile(tilework.KERNELS / "serving.mlir", target="sm_90a").ptx.count("@never")


@pytest.mark.parametrize(("name", "key_heads"), thin(2, USUAL, [8, 32]))
def test_the_usual_functions_make_no_slow_code(name, key_heads):
    q, k = (np.zeros((1, 4096, count, 128), "bfloat16") for count in (32, key_heads))
    keywords = USUAL[name][0] | {"operands": USUAL[name][1], "target": "sm_90a"}
    for variant in list_launches(lambda: tilework.attention(q, k, k, **keywords)):
        text = variant.tracer.trace(variant.target, dict(variant.parameters))
        result = commands.run("compile", "-", "--emit=cubin", "-o", os.devnull, input=text)
        if "cannot find ptxas" in result.stderr:
            pytest.skip("there is no ptxas")
        assert (result.returncode, result.stderr) == (0, "")
    # The workaround for an MMA whose A may be loop-invariant would add stores that never run.
    assert variant.compile().emit_ptx().count("@never") == count_plain_workarounds() > 0


# PyTorch


@pytest.mark.filterwarnings("ignore:flex_attention called without")
def test_against_flex_attention(torch_device, rng):
    from torch.nn.attention.flex_attention import create_block_mask, flex_attention

    torch = torch_device.torch
    q, k, v = Batch(torch_device, rng, [150] * 2, [280] * 2, (4, 2), layout="batched").operands
    mask = create_block_mask(stripes, 2, 4, 150, 280, device=q.device)
    by_head = (each.transpose(1, 2).double() for each in (q, k, v))
    exact = flex_attention(*by_head, ripple, mask, enable_gqa=True).transpose(1, 2)
    result = tilework.attention(q, k, v, score_mod=ripple, mask_mod=stripes)
    torch.testing.assert_close(result.double(), exact, atol=1e-2, rtol=1e-2)


@pytest.mark.parametrize("dynamic", [False, True])
def test_torch_compile(torch_device, rng, dynamic):
    def layer(q, k, v, documents):
        keywords = {"mask_mod": same_document, "operands": {"documents": documents}}
        made = tilework.plan_attention(q, k, v, **keywords)
        return tilework.attention(q, k, v, plan=made, return_lse=True, score_mod=ripple, **keywords)

    torch = torch_device.torch
    torch.compiler.reset()
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager", dynamic=dynamic)
    for tokens in 150, 270:
        batch = Batch(torch_device, rng, [tokens] * 2, [tokens] * 2, (4, 2), layout="batched")
        arguments = *batch.operands, torch_device.array(draw_documents(rng, 2, tokens, 50), "i32")
        torch.testing.assert_close(compiled(*arguments), layer(*arguments), atol=0, rtol=0)


# Mistakes

_TABLE = np.zeros(8, np.float32)


@pytest.mark.parametrize(
    ("keywords", "kind", "message"),
    [
        ({"mask_mod": 3}, TypeError, "mask_mod must be a function"),
        ({"mask_mod": lambda q, k: q > k}, TypeError, r"mask_mod gets \(batch, head, q_index, k"),
        ({"score_mod": alibi}, TypeError, r"mods.py:\d+: score_mod gets .* 'slopes'"),
        (
            {"operands": {"x": 1}},
            TypeError,
            r"neither score_mod nor mask_mod takes operands\['x'\]",
        ),
        ({"score_mod": ripple, "operands": {"x": 1}}, TypeError, "neither score_mod"),
        ({"score_mod": ripple, "operands": {"head": 1}}, TypeError, "neither score_mod"),
        (
            {"score_mod": lambda s, b, h, q, k: s + _TABLE[h]},
            TypeError,
            r"test_attention_mods.py:\d+: score_mod is traced, so it takes its arrays from",
        ),
        ({"score_mod": lambda s, b, h, q, k: np.tanh(s)}, TypeError, "from tilework.language"),
        (
            {"mask_mod": lambda b, h, q, k: q - k},
            TypeError,
            r"test_attention_mods.py:\d+: mask_mod must return a boolean",
        ),
        ({"score_mod": lambda s, b, h, q, k: s > 0}, TypeError, "score_mod must return a number"),
        ({"score_mod": lambda s, b, h, q, k: None}, TypeError, "must return a number, not None"),
        (
            {"mask_mod": lambda b, h, q, k: q > k and k > 0},
            TypeError,
            r"test_attention_mods.py:\d+: .* has no value at trace time",
        ),
        (
            {"score_mod": alibi, "operands": {"slopes": _TABLE[:0]}},
            ValueError,
            r"operands\['slopes'\] is \(0,\), so no index",
        ),
        (
            {"score_mod": alibi, "operands": {"slopes": _TABLE.astype("float8_e4m3fn")}},
            TypeError,
            "is f8E4M3FN, but must hold",
        ),
        (
            {"mask_mod": stripes, "mode": "batch_invariant", "leftpad_k": np.zeros(1, np.int32)},
            ValueError,
            "mask_mod with leftpad_k cannot be batch_invariant",
        ),
        ({"mask_mod": stripes, "scheduler": "cluster = [2, 1]"}, ValueError, "takes no cluster"),
    ],
)
def test_bad_arguments(emulator, rng, keywords, kind, message):
    with pytest.raises(kind, match=message):
        tilework.attention(*Batch(emulator, rng, [8], [8], layout="batched").operands, **keywords)


@pytest.mark.parametrize(
    ("use", "kind", "message"),
    [
        (lambda s, table: table[0, 1], IndexError, "'table' with 1 dimensions to index> cannot"),
        (lambda s, table: table[s], IndexError, "must be an integer, not <f32 scalar>"),
        (lambda s, table: table[s > 0], IndexError, "must be an integer, not <i1 scalar>"),
        (lambda s, table: table[:2], IndexError, "must be an integer, not slice"),
        (lambda s, table: sum(table), TypeError, "has no length at trace time"),
        (lambda s, table: s + table, TypeError, "index it"),
        (lambda s, table: s + (table == table), TypeError, "cannot be compared; index it"),
        (lambda s, table: s + (table != 0), TypeError, "cannot be compared; index it"),
        (lambda s, table: s + (table < table), TypeError, "is no value; index it"),
        (lambda s, table: s if table else -s, TypeError, "is no value; index it"),
        (lambda s, table: table, TypeError, "must return a number, not <operand 'table'"),
    ],
)
def test_bad_uses_of_an_operand(emulator, rng, use, kind, message):
    with pytest.raises(kind, match=rf"test_attention_mods.py:\d+: .*{message}"):
        tilework.attention(
            *Batch(emulator, rng, [8], [8], layout="batched").operands,
            score_mod=lambda s, b, h, q, k, table: use(s, table),
            operands={"table": _TABLE},
        )


def test_a_plan_of_another_size_cannot_be_rewritten(emulator, rng):
    batch = Batch(emulator, rng, [8], [8])
    with pytest.raises(ValueError, match=r"out is \(7,\), but this plan of a mask_mod is"):
        plan(batch, make_options(emulator, mask_mod=stripes), out=np.zeros(7, np.int32))
