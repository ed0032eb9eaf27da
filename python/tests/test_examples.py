"""The examples of the tile ops, against float64."""

import numpy as np
import pytest
import tilework
from commands import ROOT
from matrices import UNIT_ROUNDOFF, Output, embed, random_matrix

ROUNDOFF = UNIT_ROUNDOFF["bf16"]


def load(name, **parameters):
    return tilework.compile(ROOT / "examples" / name, **parameters)


@pytest.mark.parametrize(("m", "n", "width"), [(5, 4096, 4096), (3, 1001, 1024), (2, 8, 2048)])
def test_rms_norm(device, rng, m, n, width):
    x, weight = random_matrix(device, rng, (m, n)), device.array(rng.standard_normal(n), "bf16")
    y = Output(device, (m, n), "bf16")
    load("rms_norm.mlir", width=width)(x, weight, 1e-2, y.view)
    x, weight = device.numpy(x), device.numpy(weight)
    exact = x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-2) * weight
    np.testing.assert_allclose(device.numpy(y.view), exact, rtol=2.01 * ROUNDOFF)
    y.assert_frame_is_intact()


def test_rms_norm_refuses_a_long_row(emulator):
    x = emulator.array(np.ones((1, 1032)), "bf16")
    with pytest.raises(ValueError, match="a row is longer than the parameter 'width'"):
        load("rms_norm.mlir", width=1024)(x, x[0], 0.0, x.copy())


@pytest.mark.parametrize(
    ("k", "parameters"),
    [
        (200, {}),
        (200, {"BM": 64, "teams": 2}),
        (200, {"scheduler": "split = split_k<2>"}),
        # The consumers are staggered, and the first or both load in the mainloop.
        (264, {}),
        (776, {}),
    ],
)
def test_swiglu(device, rng, k, parameters):
    m, n = 300, 203
    a, residual = random_matrix(device, rng, (m, k)), random_matrix(device, rng, (m, n))
    weights = [embed(device, rng.standard_normal((n, k)) / 8, "bf16")[0] for _ in range(2)]
    biases = [device.array(rng.standard_normal(n), "f32") for _ in range(2)]
    c = Output(device, (m, n), "bf16")
    load("swiglu.mlir", **parameters)(a, *weights, *biases, residual, c.view, max_ctas=2)
    gate, up = (
        device.numpy(a) @ device.numpy(weight).T + device.numpy(bias)
        for weight, bias in zip(weights, biases, strict=True)
    )
    exact = gate / (1 + np.exp(-gate)) * up + device.numpy(residual)
    # The hardware's tanh has 11 bits.
    bound = ROUNDOFF * abs(exact) + 2.0**-11 * abs(gate * up) + 1e-4
    assert (abs(device.numpy(c.view) - exact) <= bound).all()
    c.assert_frame_is_intact()


@pytest.mark.parametrize("target", [None, "sm_90"])
@pytest.mark.parametrize(("m", "n", "k"), [(16, 256, 1024), (21, 131, 389)])
@pytest.mark.parametrize("scheduler", ["", "split = stream_k"])
def test_int4_matmul(device, rng, target, m, n, k, scheduler):
    runs = -(-k // 128)
    a, ints = random_matrix(device, rng, (m, k)), rng.integers(-8, 8, (n, 128 * runs))
    words = np.einsum("nrij,i->nrj", ints.reshape(n, runs, 4, 32) + 8, 16 ** np.arange(4))
    packed = embed(device, words.reshape(n, -1).astype(np.int16), "i16", fill=99)[0]
    scales = device.array(rng.uniform(0.5, 2, (runs, n)), "bf16")
    c = Output(device, (m, n), "bf16")
    load("int4_matmul.mlir", target=target, scheduler=scheduler)(a, packed, scales, c.view)
    a, weights = device.numpy(a), ints[:, :k] * device.numpy(scales).T.repeat(128, 1)[:, :k]
    exact = a @ weights.T
    bound = ROUNDOFF * abs(exact) + 2.0**-19 * (abs(a) @ abs(weights.T))
    assert (abs(device.numpy(c.view) - exact) <= bound).all()
    c.assert_frame_is_intact()


@pytest.mark.parametrize("major", ["row", "column"])
@pytest.mark.parametrize("scheduler", ["order = swizzle<8>, cluster = [1, 2]", "split = stream_k"])
def test_block_scales(device, rng, major, scheduler):
    m, n, k = 300, 200, 400
    # Small integers, whose sums the tensor cores keep exact.
    a, b = (embed(device, rng.integers(-3, 4, (rows, k)), "fp8")[0] for rows in (m, n))
    a_scales = embed(device, rng.uniform(0.5, 2, (m, 4)), "f32", major)[0]
    b_scales = embed(device, rng.uniform(0.5, 2, (4, 2)), "f32", major)[0]
    c = Output(device, (m, n), "bf16")
    load("block_scales.mlir", scheduler=scheduler)(a, b, a_scales, b_scales, c.view)
    a = device.numpy(a) * device.numpy(a_scales).repeat(128, 1)[:, :k]
    b = device.numpy(b).T * device.numpy(b_scales).repeat(128, 0).repeat(128, 1)[:k, :n]
    bound = ROUNDOFF * abs(a @ b) + 2.0**-19 * (abs(a) @ abs(b))
    assert (abs(device.numpy(c.view) - a @ b) <= bound).all()
    c.assert_frame_is_intact()


@pytest.mark.parametrize("scheduler", ["swap = true", "swap = true, split = split_k<2>"])
def test_moe(device, rng, scheduler):
    sizes, n, k = [5, 0, 130, 40, 70], 200, 136
    x, w = rng.integers(-3, 4, (50, k)), rng.integers(-3, 4, (len(sizes), n, k))
    tokens, weights = rng.integers(0, 50, sum(sizes)), rng.integers(1, 4, sum(sizes))
    exact = rng.integers(-9, 9, (50, n))
    y = device.array(exact, "f32")
    load("moe.mlir", scheduler=scheduler)(
        device.array(x, "bf16"),
        device.array(w, "bf16"),
        device.array(np.cumsum([0, *sizes]), "i32"),
        device.array(tokens, "i32"),
        device.array(weights, "f32"),
        y,
    )
    for expert, token, weight in zip(np.repeat(range(5), sizes), tokens, weights, strict=True):
        exact[token] += weight * w[expert] @ x[token]
    np.testing.assert_array_equal(device.numpy(y), exact)
