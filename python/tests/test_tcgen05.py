"""What only sm_100a+tcgen05 has, on the emulator. `--target` runs all other tests for it too."""

from pathlib import Path
from typing import Annotated

import numpy as np
import pytest
import tilework
import tilework.language as tw
from commands import ROOT
from conftest import thin
from matrices import Output, assert_gemm, check, random_matrix
from scaled import Grouped, check_dense
from sequences import Batch

TARGET = "sm_100a+tcgen05"
PAIR = "swap = true, pair = true"
OWN = Path(__file__).parent / "kernels"
slow = pytest.mark.slow


@pytest.fixture(autouse=True)
def target(monkeypatch):
    monkeypatch.setenv("TILEWORK_TARGET", TARGET)


def multiply(device, rng, shape, **parameters):
    """Runs kernels/matmul.mlir on few CTAs, so that each takes several tiles."""
    m, n, k = shape
    a = random_matrix(device, rng, (m, k), major=parameters.get("a_major", "row"))
    b = random_matrix(device, rng, (n, k), major=parameters.get("b_major", "row"))
    c = Output(device, (m, n), "bf16")
    tilework.compile(tilework.KERNELS / "matmul.mlir", **parameters)(a, b, c.view, max_ctas=2)
    assert_gemm(device, c.view, a, b.T, "bf16")
    c.assert_frame_is_intact()


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"scheduler": PAIR, "BM": 48, "BN": 128},
        {"BM": 64, "BN": 72, "teams": 2, "scheduler": "cluster = [2, 1]"},
        pytest.param({"band": 16, "a_major": "column"}, marks=slow),
        pytest.param({"a_major": "column", "b_major": "column", "BN": 128}, marks=slow),
        pytest.param({"teams": 2, "band": 32, "groups": 1, "BN": 64}, marks=slow),
        pytest.param({"scheduler": PAIR, "BN": 128, "a_major": "column"}, marks=slow),
        pytest.param({"scheduler": PAIR, "BM": 32, "BN": 128, "groups": 1, "teams": 2}, marks=slow),
    ],
    ids=str,
)
@pytest.mark.parametrize("k", [0, 330])
def test_tiles(emulator, rng, parameters, k):
    multiply(emulator, rng, (270, 530, k), **parameters)


@slow
@pytest.mark.parametrize(
    "keys", ["dispatch = queue", "dispatch = transient", "split = stream_k", "split = split_k<3>"]
)
def test_schedulers_of_a_pair(emulator, rng, keys):
    check(emulator, rng, 200, 600, 330, scheduler=f"{PAIR}, {keys}", max_ctas=4)


def test_a_pair_takes_a_column_major_a(emulator, rng):
    check(emulator, rng, 200, 264, 330, majors=("column", "row", "row"), scheduler="pair = true")


@pytest.mark.parametrize(
    ("scheduler", "kinds"), thin(2, ["swap = false", PAIR], ["row column block", "row"])
)
def test_fp8_with_scales(emulator, rng, scheduler, kinds):
    check_dense(emulator, rng, 150, 300, 400, "fp8", kinds, scheduler=scheduler, max_ctas=2)


@pytest.mark.parametrize("scheduler", [PAIR, pytest.param("swap = true", marks=slow)])
def test_groups(emulator, rng, scheduler):
    ids = [3, 0, 3, 1]
    problem = Grouped(emulator, rng, [5, 0, 130, 17], 301, 200, kinds="row expert", ids=ids)
    problem.check(scheduler=scheduler, max_ctas=4)


@pytest.mark.parametrize("scheduler", [PAIR, pytest.param("cluster = [2, 1]", marks=slow)])
def test_an_epilogue(emulator, rng, scheduler):
    a, b, bias = (rng.integers(-3, 4, shape) for shape in ((600, 72), (72, 520), (520,)))
    c = tilework.matmul(
        emulator.array(a, "bf16"),
        emulator.array(b, "bf16"),
        epilogue=lambda acc, bias: tw.maximum(acc + bias, 0),
        operands={"bias": emulator.array(bias, "f32")},
        out_dtype="f32",
        scheduler=scheduler,
        max_ctas=2,
    )
    np.testing.assert_array_equal(c, np.maximum(a @ b + bias, 0))


@pytest.mark.parametrize(
    ("scheduler", "depth", "causal"),
    thin(3, ["pair = true", "dispatch = queue"], [64, 128], [True, False]),
)
def test_attention(emulator, rng, scheduler, depth, causal):
    batch = Batch(emulator, rng, [300, 0, 5], [330, 9, 130], depth=depth)
    batch.check(causal, scheduler=scheduler, max_ctas=2)


def test_attention_in_pairs_has_no_pages(emulator, rng):
    with pytest.raises(ValueError, match="pair = true needs a head size up to 128, and keys with"):
        Batch(emulator, rng, [70], [70], layout="paged").check(True, scheduler="pair = true")


def test_what_the_library_has_no_pair_for(emulator):
    q, a = np.ones((1, 8, 1, 64), np.float16), np.ones((64, 64), np.float16)
    with pytest.raises(ValueError, match=r"no pair where it needs the serving kernel.*softcap"):
        tilework.attention(q, q, q, softcap=20.0, scheduler="pair = true")
    with pytest.raises(ValueError, match="pair = true takes no groups along K"):
        tilework.grouped_matmul(a.T, a, np.array([30, 64], np.int32), scheduler="pair = true")


def test_a_pair_reads_its_slots_until_it_releases_them(emulator, rng, monkeypatch):
    monkeypatch.setenv("TILEWORK_SANITIZE", "1")
    a = rng.integers(1, 4, (256, 512)).astype(np.float16)
    c, copy = np.full((256, 32), np.nan, np.float32), np.zeros_like(a)
    tilework.compile(OWN / "late_reader.mlir")(a, c, copy)
    np.testing.assert_array_equal(copy, a)
    np.testing.assert_array_equal(c, a.astype(float) @ np.vstack([a[:16], a[128:144]]).T)


def test_two_sums_of_one_loop(emulator, rng):
    a, c = rng.integers(-3, 4, (4, 64, 64)), emulator.array(np.full((256, 64), np.nan), "f32")
    tilework.compile(OWN / "overlapping_sums.mlir")(emulator.array(a.reshape(-1, 64), "bf16"), c)
    np.testing.assert_array_equal(c, (a @ a.swapaxes(1, 2)).reshape(-1, 64))


def test_the_example(emulator, rng):
    problem = Grouped(emulator, rng, [5, 0, 130, 40], 304, 136, kinds="row")
    c = Output(emulator, problem.shape, "bf16")
    arrays = problem.a, problem.b.swapaxes(1, 2), problem.offsets, problem.scales["row_scales"]
    tilework.compile(ROOT / "examples/blackwell/grouped.mlir")(*arrays, c.view, max_ctas=2)
    problem.assert_right(c.view, "bf16")
    c.assert_frame_is_intact()


def test_bands_of_32_are_tritons_layout(emulator):
    """Its bases for a sum of 128 x 128 that is read with 16x256b, as (row, column)."""
    registers = [(0, 1), (8, 0), (0, 8), (0, 16), (0, 32), (0, 64), (16, 0)]
    threads = [(0, 2), (0, 4), (1, 0), (2, 0), (4, 0), (32, 0), (64, 0)]

    @tw.kernel(threads=128)
    def places(out: Annotated[tw.Array, "dtr", tw.i32]):
        for dim in range(2):
            tile = tw.indices((128, 128), tw.wgmma.with_band(32), dim)
            for register, value in enumerate(tw.elements(tile)):
                out[dim, tw.thread_index(), register] = value

    out = np.full((2, 128, 128), -1, np.int32)
    places(out)
    bits = np.arange(128)[:, None] >> np.arange(7) & 1
    np.testing.assert_array_equal(out.T, (bits @ registers)[:, None] + bits @ threads)
