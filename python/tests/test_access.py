"""Loads and stores of register tiles: their widths, indexed rows, and stores that add."""

import re
from typing import Annotated

import numpy as np
import pytest
import sass
import tilework
import tilework.language as tw
from commands import ROOT
from matrices import Output, assert_gemm, random_matrix

COPY = """
!array = memref<?x?x!tw.param<"dtype", f16>, strided<[?, ?], offset: ?>>
!tile = !tw.regs<[16, 64], !tw.param<"dtype", f16>, #tw.param<"layout", #tw.blocked<[8, 4], 8>>>
tw.kernel @copy(%X: !array, %i: i32, %j: i32, %Y: !array) attributes {threads = 32} {
  %tile = tw.load %X[%i, %j] : !array -> !tile
  %zero = arith.constant 0 : i32
  tw.store %tile, %Y[%zero, %zero] : !tile, !array
}
"""


@pytest.mark.parametrize("dtype", ["i8", "f16", "f32"])
@pytest.mark.parametrize("layout", ["[8, 4], 8", "[2, 16], 4, column"])
def test_any_alignment_and_edge(device, rng, dtype, layout):
    kernel = tilework.compile(COPY, dtype=dtype, layout=f"#tw.blocked<{layout}>")
    for _ in range(60):
        unit, is_transposed = rng.choice([1, 2, 4, 8, 16]), rng.random() < 0.5

        def draw(low, high, unit=unit):
            return int(rng.integers(low, high) * unit + (rng.random() < 0.1))

        def draw_view(values, is_transposed=is_transposed):
            whole = device.array(values, dtype)[:, : draw(160 // unit, 176 // unit)]  # noqa: B023
            view = whole[draw(0, 2) :, draw(0, 2) :][: draw(1, 6), : draw(1, 6)]
            return view.T if is_transposed else view

        x = draw_view(rng.integers(1, 100, (128, draw(176 // unit, 192 // unit + 1))))
        y = draw_view(np.full((128, 192), -1))
        i, j = draw(-1, 2), draw(-1, 2)
        kernel(x, i, j, y)
        expected = np.full(y.shape, -1.0)
        padded = np.pad(device.numpy(x), 100)[100 + i :, 100 + j :][:16, :64]
        expected[:16, :64] = padded[: len(expected), : expected.shape[1]]
        np.testing.assert_array_equal(device.numpy(y), expected)


def test_aligned_runs_take_one_instruction():
    listing = sass.assemble(COPY)
    assert len(re.findall(r"LDG\.E\.128", listing)) == 4
    assert len(re.findall(r"STG\.E\.128", listing)) == 4


PERMUTE = """
#layout = #tw.blocked<[8, 4], 4>
!tile = tensor<16x16xf32, #layout>
!ids = tensor<16xi32, #tw.rows<#layout>>
!array = !tw.matrix<f32>
tw.kernel @k(%X: !array, %ids: memref<2x16xi32>, %Y: !array) attributes {threads = 32} {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %from = tw.load %ids[%zero, %zero] : memref<2x16xi32> -> !ids
  %to = tw.load %ids[%one, %zero] : memref<2x16xi32> -> !ids
  %tile = tw.gather %X[%zero, %zero] rows %from : !array, !ids -> !tile
  tw.scatter add %tile, %Y[%zero, %zero] rows %to : !tile, !array, !ids
}
"""
INTO_A_RING = """
!ids = tensor<16xi32, #tw.rows<#tw.blocked<[8, 4], 1>>>
!shared = !tw.shared<[16, 16], f32>
!tile = tensor<16x16xf32, #tw.blocked<[8, 4], 4>>
!ring = !tw.ring<1, [!shared]>
!array = !tw.matrix<f32>
tw.kernel @k(%X: !array, %ids: memref<2x16xi32>, %Y: !array) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %ring = tw.ring : !ring
  tw.role "gather" warps 1 {
    %from = tw.load %ids[%zero, %zero] : memref<2x16xi32> -> !ids
    tw.ring.gather %ring with %X[%zero, %zero] lines %from : !ring, !ids, !array
  }
  tw.role "scatter" warps 1 {
    %slot, %shared = tw.ring.take %ring : !ring
    %tile = tw.shared.load %shared : !shared -> !tile
    tw.ring.release %slot
    %to = tw.load %ids[%one, %zero]
        : memref<2x16xi32> -> tensor<16xi32, #tw.rows<#tw.blocked<[8, 4], 4>>>
    tw.scatter add %tile, %Y[%zero, %zero] rows %to
        : !tile, !array, tensor<16xi32, #tw.rows<#tw.blocked<[8, 4], 4>>>
  }
}
"""
EACH_GATHER = pytest.mark.parametrize("source", [PERMUTE, INTO_A_RING], ids=["registers", "ring"])


def permute(device, rng, source, ids):
    x, y = rng.integers(1, 9, (5, 16)), Output(device, (7, 16), "f32")
    y.view[...] = 0
    tilework.compile(source)(device.array(x, "f32"), device.array(ids, "i32"), y.view)
    expected = np.zeros((7, 16))
    for source_row, row in ids.T:
        if 0 <= source_row < 5 and 0 <= row < 7:
            expected[row] += x[source_row]
    np.testing.assert_array_equal(device.numpy(y.view), expected)
    y.assert_frame_is_intact()


@EACH_GATHER
def test_repeated_rows_add_up(device, rng, source):
    permute(device, rng, source, rng.integers(0, 5, (2, 16)))


@EACH_GATHER
@pytest.mark.parametrize(("side", "index"), [(0, 5), (0, -1), (1, 7), (1, -(2**31))])
def test_the_emulator_reports_an_index_out_of_range(emulator, rng, source, side, index):
    ids = np.zeros((2, 16), int)
    ids[side, 11] = index
    with pytest.raises(
        RuntimeError, match=r"the index of a (row|line) lies outside (its array|source #0)"
    ):
        permute(emulator, rng, source, ids)


@EACH_GATHER
def test_a_gpu_passes_over_an_index_out_of_range(gpu, rng, source):
    permute(gpu, rng, source, rng.choice([-(2**31), -1, 0, 1, 4, 6, 7, 2**31 - 1], (2, 16)))


@pytest.mark.parametrize("store", ["store", "store_async"])
def test_splits_may_add_their_own_sums(device, rng, store):
    source = (ROOT / "kernels/matmul.mlir").read_text()
    source = re.sub(r"%total, %is_total = .*", "%is_total = tw.work.is_live %work", source)
    source = source.replace("%total", "%acc").replace("tw.store_async", f"tw.{store} add")
    kernel = tilework.compile(source, BN=64, out_dtype="f32", scheduler="split = split_k<3>")
    a, b = random_matrix(device, rng, (150, 400)), random_matrix(device, rng, (70, 400))
    c = Output(device, (150, 70), "f32")
    c.view[...] = 0
    kernel(a, b, c.view)
    assert_gemm(device, c.view, a, b.T, "f32")
    c.assert_frame_is_intact()


def test_a_fill_from_an_empty_array_gives_zeros(device):
    @tw.kernel
    def copy(X: Annotated[tw.Array, "kn", tw.f32], Y: Annotated[tw.Array, "mn", tw.f32]):
        ring = tw.Ring(1, tw.shared((64, 32), tw.f32))
        with tw.role("load", warps=1):
            ring.fill(X.at(0, 0))
        with tw.role("store", warps=4):
            slot, (tile,) = ring.take()
            Y.at(0, 0).store(tile.load((64, 32), tw.wgmma))
            slot.release()

    y = device.array(np.full((64, 32), np.nan), "f32")
    copy(device.array(np.zeros((0, 32)), "f32"), y)
    np.testing.assert_array_equal(device.numpy(y), 0)
    empty = device.array(np.zeros((0, 32)), "f32")
    copy(empty, empty)
    # A fault would show here.
    np.testing.assert_array_equal(device.numpy(y), 0)


READ_BACK = """
!tile = tensor<64x32xi32, #tw.wgmma>
!runs = tensor<64x32xi32, #tw.blocked<[16, 8], 4>>
!array = !tw.matrix<i32>
tw.kernel @k(%X: !array, %Y: !array, %Z: !array) {
  %zero = arith.constant 0 : i32
  tw.role "both" warps 4 {
    %x = tw.load %X[%zero, %zero] : !array -> !tile
    tw.store_async add %x, %Y[%zero, %zero] : !tile, !array
    tw.await_stores
    tw.role.barrier
    %y = tw.load %Y[%zero, %zero] : !array -> !runs
    tw.store %y, %Z[%zero, %zero] : !runs, !array
  }
}
"""


def test_an_awaited_store_can_be_read(device, rng):
    x, y = rng.integers(-(2**20), 2**20, (2, 64, 32))
    arrays = [device.array(each, "i32") for each in (x, y, 0 * x)]
    tilework.compile(READ_BACK)(*arrays)
    np.testing.assert_array_equal(device.numpy(arrays[2]), x + y)


def test_the_sanitizer_asks_for_that_wait(emulator):
    arrays = [emulator.array(np.ones((64, 32)), "i32") for _ in range(3)]
    with pytest.raises(RuntimeError, match="race on global memory"):
        tilework.compile(READ_BACK.replace("tw.await_stores", ""), "sm_90a")(*arrays)


TRANSFERS = """
!array = memref<?x?xf32, strided<[?, 1], offset: ?>>
tw.kernel @k(%X: !array, %Y: !array) {
  %one = arith.constant 1 : index
  %pad = arith.constant -2.0 : f32
  %three = arith.constant 3 : index
  %mask = vector.create_mask %three : vector<8xi1>
  %x = vector.transfer_read %X[%one, %one], %pad READ
  vector.transfer_write %x, %Y[%one, %one] : WRITE, !array
}
"""


@pytest.mark.parametrize(
    ("read", "shape", "pick"),
    [
        ("", "8", lambda x: x[:1, :8]),
        ("{in_bounds = [true]}", "4", lambda x: x[:1, :4]),
        (", %mask", "8", lambda x: np.where(np.arange(8) < 3, x[:1, :8], -2)),
        ("", "4x8", lambda x: x[:4, :8]),
        ("{permutation_map = affine_map<(i, j) -> (i)>}", "8", lambda x: x[:8, :1].T),
        ("{permutation_map = affine_map<(i, j) -> (j, i)>}", "3x8", lambda x: x[:8, :3].T),
        (
            "{in_bounds = [true, false], permutation_map = affine_map<(i, j) -> (0, j)>}",
            "2x8",
            lambda x: x[[0, 0], :8],
        ),
    ],
)
def test_transfers(device, rng, read, shape, pick):
    vector = f"vector<{shape}xf32>"
    source = TRANSFERS.replace("READ", f"{read} : !array, {vector}").replace("WRITE", vector)
    x, y = random_matrix(device, rng, (4, 6), "f32"), Output(device, (4, 8), "f32")
    tilework.compile(source)(x, y.view)
    picked = pick(np.pad(device.numpy(x)[1:, 1:], [(0, 8), (0, 8)], constant_values=-2))[:3, :7]
    expected = np.full((4, 8), np.nan)
    expected[1 : 1 + len(picked), 1 : 1 + picked.shape[1]] = picked
    np.testing.assert_array_equal(device.numpy(y.view), expected)
    y.assert_frame_is_intact()


REFILL = """
!tile = tensor<64x32xf32, #tw.wgmma>
!shared = !tw.shared<[64, 32], f32>
!ring = !tw.ring<1, [!shared]>
!array = !tw.matrix<f32>
tw.kernel @k(%X: !array, %Y: !array, %Z: !array, %rows: i32) {
  %zero = arith.constant 0 : i32
  %ring = tw.ring : !ring
  tw.role "both" warps 4 {
    %x = tw.load %X[%zero, %zero] : !array -> !tile
    tw.store_async %x, %Y[%zero, %zero] until %rows : !tile, !array
    tw.await_stores
    tw.role.barrier
    tw.ring.fill %ring with %Y[%zero, %zero] : !ring, !array
    %slot, %shared = tw.ring.take %ring : !ring
    %y = tw.shared.load %shared : !shared -> !tile
    tw.ring.release %slot
    tw.store %y, %Z[%zero, %zero] : !tile, !array
  }
}
"""


@pytest.mark.parametrize(("rows", "width"), [(20, 32), (64, 30)])
def test_a_fill_sees_the_edges_of_an_awaited_store(device, rng, rows, width):
    x = rng.integers(1, 99, (64, 32))
    y, z = (device.array(np.full((64, 32), fill), "f32") for fill in (0, np.nan))
    tilework.compile(REFILL)(device.array(x, "f32"), y[:, :width], z, rows)
    x[rows:], x[:, width:] = 0, 0
    np.testing.assert_array_equal(device.numpy(z), x)
