"""After `precompile`, no call up to `max_tokens` needs another kernel."""

import functools
from unittest import mock

import numpy as np
import pytest
import tilework
from choices import list_launches
from conftest import DTYPES, thin
from matrices import assert_gemm, random_matrix
from tilework import _precompile
from tilework._runtime import _code, _library

MAX_TOKENS = 1500


def empty(*shape, dtype="bf16"):
    """No page of it is ever touched."""
    return np.empty(shape, DTYPES[dtype])


def dense(rng, tokens):
    return tilework.matmul, (empty(tokens, 4096), empty(6144, 4096).T), {}


def linear(rng, tokens):
    batch = rng.integers(1, min(tokens, 4) + 1)
    a, out = (empty(batch, tokens // batch, width) for width in (2048, 1024))
    return tilework.matmul, (a, empty(1024, 2048).T), {"bias": empty(1024), "out": out}


def sliced(rng, tokens):
    batch = rng.integers(2, 5) if tokens >= 8 else 2
    rows = max(2, tokens // batch)
    return tilework.matmul, (empty(batch, rows + 1, 1024)[:, :-1], empty(512, 1024).T), {}


def scaled(rng, tokens):
    a, b = empty(tokens, 2048, dtype="fp8"), empty(512, 2048, dtype="fp8").T
    scales = {"a_block_scales": empty(16, tokens).T, "b_block_scales": empty(16, 4)}
    return tilework.matmul, (a, b), scales | {"row_scales": empty(tokens, 1)}


def grouped(rng, tokens):
    operands = empty(tokens, 1024), empty(16, 768, 1024).swapaxes(1, 2), empty(17, dtype="i32")
    return tilework.grouped_matmul, operands, {}


def experts(rng, tokens):
    weights = empty(16, 512, 1024).swapaxes(1, 2), empty(16, 1024, 256).swapaxes(1, 2)
    routing = empty(tokens, 2, dtype="i32"), empty(tokens, 2)
    return tilework.moe, (empty(tokens, 1024), *weights, *routing), {}


def draw_batch(rng, tokens):
    sequences = round(tokens ** rng.random())
    longest = round(rng.uniform(-(-tokens // sequences), tokens - sequences + 1))
    return sequences, {"cu_seqlens_q": empty(sequences + 1, dtype="i32"), "max_seqlen_q": longest}


def paged(rng, tokens):
    sequences, batch = draw_batch(rng, tokens)
    batch["page_table"] = empty(sequences, rng.integers(1, 90), dtype="i32")
    batch["seqused_k"], cache = empty(sequences, dtype="i32"), empty(9, 16, 4, 128)
    return tilework.attention, (empty(tokens, 28, 128), cache, cache), batch | {"causal": True}


def planned(rng, tokens):
    return tilework.plan_attention, *paged(rng, tokens)[1:]


def packed(rng, tokens):
    _, batch = draw_batch(rng, tokens)
    k = empty(tokens + rng.choice([0, 0, 1, 70]), 2, 256)
    batch |= {"cu_seqlens_k": batch["cu_seqlens_q"], "return_lse": True}
    return tilework.attention, (empty(tokens, 8, 256), k, k), batch


def batched(rng, tokens, **mask):
    sequences = round(tokens ** (rng.random() / 2))
    q, length = empty(sequences, tokens // sequences, 32, 128), tokens // sequences
    k = empty(sequences, rng.choice([length, length, MAX_TOKENS]), 8, 128)
    return tilework.attention, (q, k, k), mask or {"causal": True}


def windowed(rng, tokens):
    return batched(rng, tokens, window_size=(200, 0))


@pytest.fixture
def prepared():
    """Plans for a large GPU, and collects the kernels instead of compiling them."""
    kernels, hopper = set(), _library.DeviceInfo(sm_count=132, target="sm_90a")
    with (
        mock.patch.object(_library, "query_device", return_value=hopper),
        mock.patch.object(_precompile, "_prepare", lambda kernel, _: kernels.add(kernel)),
    ):
        yield kernels


DRAWS = [dense, linear, sliced, scaled, grouped, paged, planned, packed, batched, windowed, experts]


@pytest.mark.parametrize(("draw", "example"), thin(2, DRAWS, [1, 300]))
def test_every_variant_is_found(rng, prepared, draw, example):
    function, args, kwargs = draw(rng, example)
    count = tilework.precompile(function, *args, max_tokens=MAX_TOKENS, progress=False, **kwargs)
    assert 1 < count == len(prepared) < 80
    for tokens in (1, MAX_TOKENS, *(round(MAX_TOKENS ** rng.random()) for _ in range(300))):
        function, args, kwargs = draw(rng, tokens)
        call = functools.partial(function, *args, **kwargs)
        assert set(list_launches(call)) <= prepared, (tokens, [each.shape for each in args])


def test_groups_along_k(prepared):
    def draw(tokens):
        return empty(tokens, 768).T, empty(tokens, 640), empty(8, dtype="i32")

    tilework.precompile(tilework.grouped_matmul, *draw(1), max_tokens=MAX_TOKENS, progress=False)
    for tokens in range(1, MAX_TOKENS, 37):
        call = functools.partial(tilework.grouped_matmul, *draw(tokens))
        assert set(list_launches(call)) <= prepared


def test_a_model_compiles_nothing_afterwards(device, rng, capsys):
    up, down = random_matrix(device, rng, (24, 40)), random_matrix(device, rng, (40, 8))
    out = device.array(np.full((3, 8), 7), "bf16")

    def model(x, out=None):
        hidden = tilework.matmul(x, up, max_ctas=2)
        return hidden, tilework.matmul(hidden, down, max_ctas=2, out=out)

    tilework.precompile(model, random_matrix(device, rng, (3, 24)), max_tokens=20, out=out)
    assert "compiling" in capsys.readouterr().err
    assert (device.numpy(out) == 7).all()
    with mock.patch.object(_code, "Code", side_effect=AssertionError("a kernel is compiled")):
        for tokens in range(1, 21):
            hidden, result = model(random_matrix(device, rng, (tokens, 24)))
            assert_gemm(device, result, hidden, down, "bf16")


def test_what_cannot_be_precompiled():
    a = np.ones((8, 8), np.float16)
    with pytest.raises(TypeError, match=r"must call tilework\.matmul"):
        tilework.precompile(np.matmul, a, a, max_tokens=4)
    with pytest.raises(ValueError, match="max_tokens is 0"):
        tilework.precompile(tilework.matmul, a, a, max_tokens=0)
    scheduler = "split = stream_k, dispatch = queue"
    with pytest.raises(ValueError, match="dispatch = persistent"):
        tilework.precompile(tilework.matmul, a, a, max_tokens=4, scheduler=scheduler)
