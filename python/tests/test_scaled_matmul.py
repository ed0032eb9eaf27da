"""tilework.matmul with scales and with FP8."""

import numpy as np
import pytest
import tilework
from commands import ROOT
from matrices import assert_gemm, random_matrix
from scaled import Grouped, check_dense
from tilework._runtime._operation import forcing
from tilework._tuning._table import Choice


@pytest.mark.parametrize("m", [1, 33, 200])
@pytest.mark.parametrize(
    ("dtype", "kinds", "scale_dtype"),
    [
        ("bf16", "row", "bf16"),
        ("f16", "row column", "f32"),
        ("fp8", "", "f32"),
        ("fp8", "column", "bf16"),
        ("fp8", "row column block", "f32"),
        ("fp8", "block", "bf16"),
    ],
)
def test_scales(device, rng, m, dtype, kinds, scale_dtype):
    check_dense(device, rng, m, 301, 400, dtype, kinds, scale_dtype)


@pytest.mark.parametrize("mode", ["deterministic", "batch_invariant", "fast"])
@pytest.mark.parametrize(("m", "n", "k"), [(0, 5, 16), (9, 5, 0), (260, 520, 130), (20, 64, 7000)])
def test_fp8_in_each_mode(device, rng, mode, m, n, k):
    check_dense(device, rng, m, n, k, "fp8", "row column", b_major="row", mode=mode)


@pytest.mark.parametrize("split", ["none", "split_k<2>", "split_k<4>", "stream_k"])
def test_block_scales_follow_the_position_in_all_of_k(device, split):
    ones, scales = device.array(np.ones((256, 512)), "fp8"), np.tile([1, 2, 4, 8], (256, 1))
    c = tilework.matmul(
        ones,
        ones.T,
        a_block_scales=device.array(scales, "f32"),
        b_block_scales=device.array(scales[:2].T, "f32"),
        out_dtype="f32",
        scheduler=f"split = {split}",
        max_ctas=3,
    )
    assert (device.numpy(c) == 128 * (1 + 4 + 16 + 64)).all()


def with_tile(rows, columns, scheduler, **more):
    parameters = {"BM": rows, "BN": columns, "BK": 128, "groups": 2, "stages": 2, "band": 16}
    parameters |= more
    spelled = {name: str(value) for name, value in parameters.items()}
    return forcing(Choice(spelled | {"scheduler": scheduler}, 1, True))


@pytest.mark.parametrize(
    ("columns", "scheduler", "more"),
    [
        (256, "cluster = [2, 1]", {}),
        # Its second split starts within a batch of scales.
        (256, "split = split_k<2>", {}),
        (256, "swap = true", {"scale_stages": 1}),
        # As a table of tuned choices may have it.
        (128, "split = none", {}),
    ],
)
def test_block_scales_of_wide_tiles(device, rng, columns, scheduler, more):
    with with_tile(32 if "swap" in scheduler else 128, columns, scheduler, **more):
        check_dense(device, rng, 150, 300, 700, "fp8", "block")


@pytest.mark.parametrize("columns", [128, 256])
def test_block_scales_of_a_skipped_group(device, rng, columns):
    problem = Grouped(device, rng, [30, 9, 140], 300, 400, "fp8", "block", ids=[1, 0, 0])
    problem.ids, problem.keywords["expert_ids"] = [1, None, 0], device.array([1, -999, 0], "i32")
    with with_tile(128, columns, "dispatch = queue", scale_stages=2):
        problem.check()


def test_every_fp8_value_is_read_right(device):
    finite = np.arange(256, dtype=np.uint8).view("float8_e4m3fn").astype(np.float64)
    a, b = device.array(finite[:, None], "fp8"), device.array([[1.0]], "fp8")
    np.testing.assert_array_equal(device.numpy(tilework.matmul(a, b))[:, 0], finite)


def test_row_scales_end_with_the_rows(gpu, rng):
    check_dense(gpu, rng, 8352, 1536, 4096, "fp8", "row")


def test_promotion_keeps_long_sums_precise(gpu, rng):
    a, b = (gpu.array(rng.uniform(0, 1, (128, 32768)), "fp8") for _ in range(2))
    exact = gpu.numpy(a) @ gpu.numpy(b).T
    promoted, fast = (
        abs(
            gpu.numpy(tilework.matmul(a, b.T, out_dtype="f32", scheduler="split = none", mode=mode))
            / exact
            - 1
        ).max()
        for mode in ("deterministic", "fast")
    )
    # The tensor cores truncate, so positive terms are their worst case. Promotion keeps the loss
    # below the rounding of a bf16 result, however long the sum.
    assert promoted < 2**-8 < fast


def test_the_bias_example(device, rng):
    a, b = random_matrix(device, rng, (150, 70)), random_matrix(device, rng, (300, 70))
    bias = device.array(rng.standard_normal(300), "f32")
    c = device.array(np.full((150, 300), np.nan), "f32")
    tilework.compile(ROOT / "examples/bias_relu.mlir", out_dtype="f32")(a, b, 0.5, bias, c)
    x = 0.5 * device.numpy(a) @ device.numpy(b).T + device.numpy(bias)
    np.testing.assert_allclose(device.numpy(c), np.maximum(x, 0), rtol=1e-4, atol=2e-5)


@pytest.mark.parametrize("scheduler", ["split = none", "split = split_k<2>"])
def test_the_dequantize_example(device, rng, scheduler):
    ints, scales = rng.integers(-128, 128, (150, 200)), rng.random(150, np.float32)
    a = ints.astype(np.int8)
    a = device.torch.from_numpy(a).cuda() if hasattr(device, "torch") else a
    b = random_matrix(device, rng, (140, 200))
    c = device.array(np.full((150, 140), np.nan), "f32")
    kernel = tilework.compile(ROOT / "examples/dequantize.mlir", scheduler=scheduler)
    kernel(a, device.array(scales, "f32"), b, c)
    rounded = device.array(ints.astype(np.float32) * scales[:, None], "bf16")
    assert_gemm(device, c, rounded, b.T, "f32")


@pytest.mark.parametrize(
    ("parameters", "sizes", "message"),
    [
        ({"row_scales": True}, {0: (9,)}, "is 8 and dimension 0 of rows is 9"),
        ({"block_scales": True, "BK": 128}, {2: (8, 1), 3: (1, 2)}, "one entry for each 128"),
        ({"block_scales": True}, {2: (8, 1), 3: (1, 1)}, "block scales need BK = 128"),
        ({"interval": 96}, {}, "BK must divide the interval"),
    ],
)
def test_the_kernel_checks_its_scales(parameters, sizes, message):
    kernel = tilework.compile(
        tilework.KERNELS / "scaled_matmul.mlir", dtype="f16", BN=64, **parameters
    )
    shapes = {0: (0,), 1: (0,), 2: (0, 0), 3: (0, 0)} | sizes
    x = np.ones((8, 8), np.float16)
    with pytest.raises(ValueError, match=message):
        kernel(x, x, *(np.ones(shape, np.float32) for shape in shapes.values()), x.copy())
