"""Values that pass between warps, replicas and roles."""

import numpy as np
import pytest
import tilework
from matrices import assert_gemm, random_matrix

STATISTICS = """
#layout = #tw.param<"layout", #tw.wgmma>
!tile = tensor<64x64xELEMENT, #layout>
!lines = tensor<64xELEMENT, #tw.LINES<#layout>>
!array = !tw.matrix<ELEMENT>
func.func private @spread(%X: !array, %Y: !array, %replica: i32) {
  %zero = arith.constant 0 : i32
  %height = arith.constant 64 : i32
  %row = arith.muli %replica, %height : i32
  %x = tw.load %X[%row, %zero] : !array -> !tile
  %own = tw.reduce <KIND> %x : !tile -> !lines
  %all = tw.reduce <KIND> %x across_replicas : !tile -> !lines
  %again = tw.reduce <KIND> %own across_replicas : !lines -> !lines
  %whole = tw.reduce <KIND> %x across_replicas : !tile -> !tile
  %y0 = tw.broadcast %own : !lines -> !tile
  %y1 = tw.broadcast %all : !lines -> !tile
  %y2 = tw.broadcast %again : !lines -> !tile
  %y = tw.concat %y0, %y1, %y2, %whole along 1
      : !tile, !tile, !tile, !tile -> tensor<64x256xELEMENT, #layout>
  tw.store %y, %Y[%row, %zero] : tensor<64x256xELEMENT, #layout>, !array
  return
}
"""
IN_A_ROLE = """
tw.kernel @k(%X: !array, %Y: !array) {
  tw.role "idle" warps 1 {}
  tw.role "reduce" (%replica of 3) warps 4 {
    func.call @spread(%X, %Y, %replica) : (!array, !array, i32) -> ()
  }
}
"""
WITHOUT_ROLES = """
tw.kernel @k(%X: !array, %Y: !array) attributes {threads = 384} {
  %index = gpu.thread_id x
  %thread = arith.index_cast %index : index to i32
  %size = arith.constant 128 : i32
  %group = arith.divui %thread, %size : i32
  func.call @spread(%X, %Y, %group) : (!array, !array, i32) -> ()
}
"""


@pytest.mark.filterwarnings("ignore:(?s).*the kernel will be slow")
@pytest.mark.parametrize("lines", ["rows", "columns"])
@pytest.mark.parametrize(
    ("kernel", "layout", "element", "kind", "combine"),
    [
        (IN_A_ROLE, "#tw.wgmma", "f32", "add", np.add),
        (IN_A_ROLE, "#tw.blocked<[2, 64], 1>", "i32", "xor", np.bitwise_xor),
        (WITHOUT_ROLES, "#tw.wgmma<transposed>", "i8", "minsi", np.minimum),
        (WITHOUT_ROLES, "#tw.blocked<[8, 16], 8, column>", "bf16", "maxnumf", np.maximum),
    ],
    ids=range(4),
)
def test_reductions_across_replicas(device, rng, lines, kernel, layout, element, kind, combine):
    source = STATISTICS.replace("LINES", lines).replace("ELEMENT", element).replace("KIND", kind)
    x = rng.integers(-100, 100, (3, 64, 64))
    y = device.array(np.full((192, 256), 111), element)
    tilework.compile(source + kernel, layout=layout)(device.array(x.reshape(192, 64), element), y)
    own = combine.reduce(x, 2 if lines == "rows" else 1, keepdims=True)
    parts = np.broadcast_arrays(own, *[combine.reduce(own, 0)] * 2, combine.reduce(x, 0), x)[:4]
    np.testing.assert_array_equal(device.numpy(y), np.concatenate(parts, 2).reshape(192, 256))


UPSTREAM = """
tw.kernel @k(%X: memref<?xi32>, %Y: memref<?xi32>) attributes {threads = #tw.param<"threads", 1>} {
  %thread = gpu.thread_id x
  %x = memref.load %X[%thread] : memref<?xi32>
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %two = arith.constant 2 : index
  %y = scf.for %i = %zero to %two step %one iter_args(%sum = %x) -> i32 {
    %total = REDUCTION
    %next = arith.addi %total, %x : i32
    scf.yield %next : i32
  }
  memref.store %y, %Y[%thread] : memref<?xi32>
}
"""
BY_REGION = """gpu.all_reduce %sum {
    ^bb0(%a: i32, %b: i32):
      %c = arith.addi %a, %b : i32
      gpu.yield %c : i32
    } : (i32) -> i32"""


@pytest.mark.parametrize("threads", [1, 19, 32, 72, 256])
@pytest.mark.parametrize(
    ("reduction", "find_group"),
    [
        ("gpu.subgroup_reduce add %sum : (i32) -> i32", lambda t: t // 32),
        (
            "gpu.subgroup_reduce add %sum cluster(size = 4, stride = 2) : (i32) -> i32",
            lambda t: t & ~6,
        ),
        ("gpu.all_reduce add %sum uniform {} : (i32) -> i32", lambda t: t * 0),
        (BY_REGION, lambda t: t * 0),
    ],
    ids=["warp", "clusters", "cta", "region"],
)
def test_upstream_reductions(device, rng, threads, reduction, find_group):
    x, y = rng.integers(-99, 99, threads), device.array(np.zeros(threads), "i32")
    kernel = tilework.compile(UPSTREAM.replace("REDUCTION", reduction), threads=threads)
    kernel(device.array(x, "i32"), y)
    groups, expected = find_group(np.arange(threads)), x
    for _ in range(2):
        expected = np.bincount(groups, expected)[groups] + x
    np.testing.assert_array_equal(device.numpy(y), expected)


# As in attention's backward pass, each replica multiplies what all of them have computed.
GRAM = """
!array = !tw.matrix<bf16>
!tile = tensor<64x64xbf16, #tw.wgmma>
!shared = !tw.shared<[64, 128], bf16, #tw.param<"major", #tw.major<row>>>
!ring = !tw.ring<2, [!shared]>
!acc = tensor<64x64xf32, #tw.wgmma>
!due = !tw.pending<!acc>
tw.kernel @k(%X: !array, %Y: !tw.matrix<f32>) {
  %rows = tw.match_dims "kn" %X -> "k" : !array
  %zero = arith.constant 0 : i32
  %height = arith.constant 64 : i32
  %step = arith.constant 128 : i32
  %ring = tw.ring : !ring
  tw.role "both" (%replica of 2) warps 4 {
    %first = arith.muli %replica, %height : i32
    %none = tw.mma.zero : !due
    %result = scf.for %k = %zero to %rows step %step iter_args(%sum = %none) -> !due : i32 {
      %row = arith.addi %k, %first : i32
      %x = tw.load %X[%row, %zero] : !array -> !tile
      %open, %draft = tw.ring.acquire %ring : !ring
      tw.shared.store %x transposed, %draft part %replica : !tile, !shared
      tw.ring.commit %open
      %slot, %both = tw.ring.take %ring : !ring
      %more = tw.mma %both, %both transposed into %sum : !shared, !shared, !due
      tw.ring.release %slot after %more : !due
      scf.yield %more : !due
    }
    %acc = tw.await %result : !due
    tw.store %acc, %Y[%first, %zero] : !acc, !tw.matrix<f32>
  }
}
"""


@pytest.mark.parametrize("major", ["row", "column"])
def test_replicas_share_what_they_write(device, rng, major):
    x, y = random_matrix(device, rng, (600, 64)), device.array(np.full((128, 64), np.nan), "f32")
    tilework.compile(GRAM, major=f"#tw.major<{major}>")(x, y)
    assert_gemm(device, y[:64], x.T, x, "f32")
    assert_gemm(device, y[64:], x.T, x, "f32")


SUBTILE = """
!shared = !tw.shared<[32, 64], i4>
!ring = !tw.ring<1, [!shared]>
#layout = #tw.param<"layout", #tw.blocked<[4, 8], 8>>
!ints = tensor<16x64xi4, #layout>
!wide = tensor<16x64xi32, #layout>
!all = tensor<32x64xi32, #tw.blocked<[8, 4], 2>>
!narrow = tensor<32x64xi4, #tw.blocked<[8, 4], 2>>
tw.kernel @k(%X: !tw.matrix<i32>, %part: i32, %Y: !tw.matrix<i32>) {
  %zero = arith.constant 0 : i32
  %ring = tw.ring : !ring
  tw.role "pack" warps 1 {
    %x = tw.load %X[%zero, %zero] : !tw.matrix<i32> -> !all
    %narrow = arith.trunci %x : !all to !narrow
    %open, %shared = tw.ring.acquire %ring : !ring
    tw.shared.store %narrow, %shared : !narrow, !shared
    tw.ring.commit %open
  }
  tw.role "unpack" warps 1 {
    %slot, %shared = tw.ring.take %ring : !ring
    %ints = tw.shared.load %shared part %part : !shared -> !ints
    tw.ring.release %slot
    %y = arith.extsi %ints : !ints to !wide
    tw.store %y, %Y[%zero, %zero] : !wide, !tw.matrix<i32>
  }
}
"""


def unpack(device, x, part, **parameters):
    y = device.array(np.full((16, 64), 99), "i32")
    tilework.compile(SUBTILE, **parameters)(device.array(x, "i32"), part, y)
    return device.numpy(y)


@pytest.mark.parametrize(
    "layout",
    ["blocked<[4, 8], 8>", "blocked<[16, 2], 32>", "blocked<[4, 8], 2, column>", "cyclic<32>"],
)
def test_packed_tiles_load_in_any_layout(device, rng, layout):
    x = rng.integers(-8, 8, (32, 64))
    np.testing.assert_array_equal(unpack(device, x, 1, layout=f"#tw.{layout}"), x[16:])


def test_the_emulator_reports_a_part_that_does_not_exist(emulator):
    with pytest.raises(RuntimeError, match="a 32x64 tile has only 2 parts of 16x64"):
        unpack(emulator, np.ones((32, 64)), 2)


@pytest.mark.parametrize("part", [-1, 2, 2**20])
def test_a_gpu_reads_such_a_part_as_zero(gpu, part):
    assert not unpack(gpu, np.ones((32, 64)), part).any()


VECTOR = """
!type = !tw.param<"dtype", f32>
!array = memref<?x!type, strided<[?], offset: ?>>
!shared = !tw.shared<[128], !type>
!ring = !tw.ring<1, [!shared]>
!tile = !tw.regs<[128], !type, #tw.cyclic<32>>
tw.kernel @k(%X: !array, %first: i32, %Y: !array) {
  %zero = arith.constant 0 : i32
  %ring = tw.ring : !ring
  tw.role "fill" warps 1 {
    tw.ring.fill %ring with %X[%first] : !ring, !array
  }
  tw.role "read" warps 1 {
    %slot, %shared = tw.ring.take %ring : !ring
    %x = tw.shared.load %shared : !shared -> !tile
    tw.ring.release %slot
    tw.store %x, %Y[%zero] : !tile, !array
  }
}
"""


@pytest.mark.parametrize("dtype", ["f32", "f16"])
def test_a_vector_is_copied_at_any_alignment(device, dtype):
    kernel, x = tilework.compile(VECTOR, dtype=dtype), device.array(np.arange(1, 202), dtype)
    for source in (x[:101], x[1:102], x[::2]):
        for first in (0, 8, 2, 5, -40, -3):
            y = device.array(np.full(128, np.nan), dtype)
            kernel(source, first, y)
            padded = np.pad(device.numpy(source), 128)
            np.testing.assert_array_equal(device.numpy(y), padded[128 + first :][:128])
