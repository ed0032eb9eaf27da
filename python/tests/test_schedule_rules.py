"""A kernel agrees with its schedule, or the compiler or the emulator says where it does not."""

import gc
from pathlib import Path

import numpy as np
import pytest
import tilework
from matrices import Output, assert_gemm, random_matrix

COPY = """
#scheduler = #tw.param<"scheduler", #tw.scheduler<>>
!m = !tw.matrix<f32>
!t = tensor<4x32xf32, #tw.cyclic<32>>
func.func private @copy(%X: !m, %Y: !m, %work: !tw.work, %part: i32) {
  %m, %n = tw.work.part %part of %work : !t
  %x = tw.load %X[%m, %n] : !m -> !t
  tw.store %x, %Y[%m, %n] : !t, !m
  return
}
tw.kernel @k(%X: !m, %a: i32, %b: i32, %Y: !m) {
  %M, %N = tw.match_dims "mn,mn" %X, %Y -> "mn" : !m, !m
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %has_a = arith.cmpi ne, %a, %zero : i32
  %has_b = arith.cmpi ne, %b, %zero : i32
  %s = tw.schedule #scheduler over matmul(%M, %N, %zero) tile [#tw.param<"BM", 4>, 32, 1]
  tw.role "copy" (%g of #tw.param<"replicas", 1>) warps 1 {
    BODY
  }
}
"""
PART = "func.call @copy(%X, %Y, %w, %p) : (!m, !m, !tw.work, i32) -> ()"
BY_REPLICAS = f"tw.for_each_work %w in %s {{ {PART.replace('%p', '%g')} }}"
BY_LOOP = f"tw.for_each_work %w in %s {{ scf.for %p = %a to %b step %one : i32 {{ {PART} }} }}"
# Takes at most %a items. Each step is from the item before the latest if %b is set.
STEPPING = f"""
    %first = tw.work.first %s
    scf.while (%w = %first, %old = %first, %n = %zero)
        : (!tw.work, !tw.work, i32) -> (!tw.work, !tw.work, i32) {{
      %valid = tw.work.is_valid %w
      %more = arith.cmpi ult, %n, %a : i32
      %both = arith.andi %valid, %more : i1
      scf.condition(%both) %w, %old, %n : !tw.work, !tw.work, i32
    }} do {{
    ^bb0(%w: !tw.work, %old: !tw.work, %n: i32):
      {PART.replace("%p", "%g")}
      %next = scf.if %has_b -> !tw.work {{
        %stale = tw.work.next %old
        scf.yield %stale : !tw.work
      }} else {{
        %fresh = tw.work.next %w
        scf.yield %fresh : !tw.work
      }}
      %count = arith.addi %n, %one : i32
      scf.yield %next, %w, %count : !tw.work, !tw.work, i32
    }}
"""
QUEUE = "dispatch = queue"


def copy(device, rng, body, a=0, b=0, rows=33, **parameters):
    x = device.array(rng.standard_normal((rows, 70)), "f32")
    y = device.array(np.full((rows, 70), np.nan), "f32")
    tilework.compile(COPY.replace("BODY", body), **parameters)(x, a, b, y, max_ctas=2)
    np.testing.assert_array_equal(device.numpy(y), device.numpy(x))


def test_two_passes(device, rng):
    for dispatch in ("persistent", "transient"):
        copy(device, rng, BY_REPLICAS * 2, scheduler=f"dispatch = {dispatch}")
    with pytest.raises(ValueError, match="steps through a queue a second time"):
        copy(device, rng, BY_REPLICAS * 2, scheduler=QUEUE)


@pytest.mark.parametrize("rows", [0, 1, 33])
def test_a_look_at_the_first_item_is_no_pass(device, rng, rows):
    peek = f"%w = tw.work.first %s\n{PART.replace('%p', '%g')}"
    copy(device, rng, f"scf.if %has_a {{ {peek} }}\n{BY_REPLICAS}", 1, rows=rows, scheduler=QUEUE)


def test_two_passes_that_the_arguments_decide(emulator, rng):
    body = f"scf.if %has_a {{ {BY_REPLICAS} }}\nscf.if %has_b {{ {BY_REPLICAS} }}"
    copy(emulator, rng, body, 0, 1, scheduler=QUEUE)
    with pytest.raises(RuntimeError, match="steps through a queue a second time, after the pass"):
        copy(emulator, rng, body, 1, 1, scheduler=QUEUE)


def test_steps_through_a_queue(emulator, rng):
    copy(emulator, rng, STEPPING, 100, 0, scheduler=QUEUE)
    with pytest.raises(RuntimeError, match="never steps on from this item"):
        copy(emulator, rng, STEPPING, 3, 0, scheduler=QUEUE)
    with pytest.raises(RuntimeError, match="steps from an item that is not its latest"):
        copy(emulator, rng, STEPPING, 100, 1, scheduler=QUEUE)


@pytest.mark.parametrize("name", ["early_writer.mlir", "early_reader.mlir"])
def test_any_role_may_step_early_through_a_queue(device, rng, name):
    kernel = tilework.compile(Path(__file__).with_name("kernels") / name)
    x = device.array(rng.standard_normal((100, 136)), "f16")
    y = device.array(np.full((100, 136), np.nan), "f16")
    kernel(x, y, max_ctas=3)
    np.testing.assert_array_equal(device.numpy(y), device.numpy(x))


def test_replicas_cover_the_tile(device, rng):
    copy(device, rng, BY_REPLICAS, BM=8, replicas=2)
    with pytest.raises(ValueError, match=r"4x32 of the schedule's 8x32 tile.* row 4, column 0"):
        copy(device, rng, BY_REPLICAS, BM=8, replicas=1)
    with pytest.raises(ValueError, match="part 2, but a 8x32 tile has only 2 parts of 4x32"):
        copy(device, rng, BY_REPLICAS, BM=8, replicas=3)


def test_parts_that_the_arguments_decide(emulator, rng):
    copy(emulator, rng, BY_LOOP, 0, 3, BM=12)
    copy(emulator, rng, BY_LOOP, 0, 2, rows=7, BM=12)
    with pytest.raises(RuntimeError, match=r"4x32 of the schedule's 12x32 tile.* row 8, column 0"):
        copy(emulator, rng, BY_LOOP, 0, 2, BM=12)
    with pytest.raises(RuntimeError, match="out of range: a 12x32 tile has only 3 parts of 4x32"):
        copy(emulator, rng, BY_LOOP, 0, 4, BM=12)


# Y gets the parts below %a of each tile, and Z those from %b on.
TWO_ARRAYS = """
!m = !tw.matrix<f32>
!t = tensor<4x32xf32, #tw.cyclic<32>>
tw.kernel @k(%a: i32, %b: i32, %Y: !m, %Z: !m) attributes {threads = 32 : i32} {
  %M, %N = tw.match_dims "mn,mz" %Y, %Z -> "mn" : !m, !m
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  %ones = arith.constant dense<1.0> : !t
  %s = tw.schedule #tw.scheduler<> over matmul(%M, %N, %zero) tile [TILE, 1]
  tw.for_each_work %w in %s {
    scf.for %p = %zero to %a step %one : i32 {
      %m, %n = tw.work.part %p of %w : !t
      tw.store %ones, %Y[%m, %n] : !t, !m
    }
    scf.for %p = %b to %two step %one : i32 {
      %m, %n = tw.work.part %p of %w : !t
      tw.store %ones, %Z[%m, %n] : !t, !m
    }
  }
}
"""


@pytest.mark.parametrize("is_constant", [False, True])
def test_a_whole_array_does_not_hide_a_hole_in_another(is_constant):
    def fill(a, b):
        source = TWO_ARRAYS.replace("TILE", "8, 32")
        if is_constant:
            names = ["%zero", "%one", "%two"]
            source = source.replace("to %a", f"to {names[a]}").replace("= %b", f"= {names[b]}")
        y, z = np.zeros((2, 8, 32), np.float32)
        tilework.compile(source)(a, b, y, z)
        return y + z

    assert (fill(1, 1) == 1).all()
    assert (fill(2, 0) == 2).all()
    with pytest.raises(ValueError if is_constant else RuntimeError, match="row 0, column 0"):
        fill(2, 1)


def test_an_array_may_be_narrower_than_the_tile():
    source = TWO_ARRAYS.replace("TILE", "4, 64").replace("%b to %two", "%zero to %one")
    kernel = tilework.compile(source)
    y, z = np.zeros((4, 64), np.float32), np.zeros((4, 32), np.float32)
    kernel(2, 0, y, z)
    assert y.all()
    assert z.all()
    with pytest.raises(RuntimeError, match="row 0, column 32"):
        kernel(2, 0, y, np.zeros((4, 33), np.float32))


def test_a_triangle_is_not_a_hole():
    body = f"""tw.for_each_work %w in %s {{
        %row, %column = tw.work.origin %w
        %count = arith.divui %row, %a : i32
        scf.for %p = %zero to %count step %one : i32 {{ {PART} }}
    }}"""
    x, y = np.ones((16, 32), np.float32), np.zeros((16, 32), np.float32)
    tilework.compile(COPY.replace("BODY", body), BM=8)(x, 8, 0, y)
    assert y.all(axis=1).nonzero()[0].tolist() == [8, 9, 10, 11]


GEMM = """
#scheduler = #tw.param<"scheduler", #tw.scheduler<split = split_k<3>>>
!in = !tw.matrix<bf16>
!out = !tw.matrix<f32>
!b = !tw.shared<[64, 64], bf16>
!acc = tensor<64x64xf32, #tw.wgmma>
!due = !tw.pending<!acc>
!ring = !tw.ring<4, [!b, !b]>
tw.kernel @k(%A: !in, %B: !in, %given: i32, %C: !out) {
  %M, %N, %K = tw.match_dims "mk,nk,mn" %A, %B, %C -> "mnk" : !in, !in, !out
  %s = tw.schedule #scheduler over matmul(%M, %N, %K) tile [64, 64, #tw.param<"BK", 64>]
  %ring = tw.ring : !ring
  %step = arith.constant #tw.param<"step", 64>
  %other = arith.constant 32 : i32
  tw.role "load" warps 1 {
    tw.for_each_work %work in %s {
      %m, %n = tw.work.origin %work
      %begin, %end = tw.work.range %work
      PRODUCER
    }
  }
  tw.role "multiply" warps 4 {
    tw.for_each_work %work in %s {
      %m, %n = tw.work.origin %work
      %begin, %end = tw.work.range %work
      %none = tw.mma.zero : !due
      %pending = scf.for %k = %begin to %end step STEP iter_args(%sum = %none) -> !due : i32 {
        %slot, %a, %b = tw.ring.take %ring : !ring
        %more = tw.mma %a, %b transposed into %sum : !b, !b, !due
        tw.ring.release %slot after %more : !due
        scf.yield %more : !due
      }
      %acc = tw.await %pending : !due
      %total, %is_total = tw.split.reduce %acc of %work : !acc
      scf.if %is_total { tw.store_async %total, %C[%m, %n] : !acc, !out }
    }
  }
}
"""
FILL = "tw.ring.fill %ring with %A[%m, %k], %B[%n, %k] : !ring, !in, !in"
FOR = f"scf.for %k = %begin to %end step STEP : i32 {{ {FILL} }}"
WHILE = f"""
      scf.while (%k = %begin) : (i32) -> i32 {{
        %more = arith.cmpi slt, %k, %end : i32
        scf.condition(%more) %k : i32
      }} do {{
      ^bb0(%k: i32):
        {FILL}
        %next = arith.addi %k, STEP : i32
        scf.yield %next : i32
      }}
"""
MISMATCHES = [
    ({"BK": 32}, 64, r"(by 64.* multiples of 32|multiples of 32.* depth 64)"),
    ({"scheduler": "split = none"}, 32, "some of K counts twice; step by 64"),
    ({"scheduler": "split = none"}, 128, "step by 64"),
]


def multiply(device, rng, producer, stride, given=0, **parameters):
    a, b = random_matrix(device, rng, (70, 288)), random_matrix(device, rng, (40, 288))
    c = Output(device, (70, 40), "f32", "row")
    source = GEMM.replace("PRODUCER", producer).replace("STEP", stride)
    tilework.compile(source, **parameters)(a, b, given, c.view)
    assert_gemm(device, c.view, a, b.T, "f32")


@pytest.mark.parametrize("parameters", [{"BK": 128}, {"BK": 32, "scheduler": "split = none"}])
def test_steps_that_differ_from_the_schedule(device, rng, parameters):
    multiply(device, rng, FOR, "%step", **parameters)
    multiply(device, rng, WHILE, "%given", 64, **parameters)


@pytest.mark.parametrize(("parameters", "step", "message"), MISMATCHES)
def test_wrong_step_in_the_source(emulator, rng, parameters, step, message):
    with pytest.raises(ValueError, match=message):
        multiply(emulator, rng, FOR, "%step", step=step, **parameters)


@pytest.mark.parametrize("producer", [FOR, WHILE], ids=["for", "while"])
@pytest.mark.parametrize(("parameters", "step", "message"), MISMATCHES)
def test_wrong_step_in_an_argument(emulator, rng, producer, parameters, step, message):
    with pytest.raises(RuntimeError, match=message):
        multiply(emulator, rng, producer, "%given", step, **parameters)


def test_a_test_for_an_empty_range_is_no_mask(emulator, rng):
    producer = f"%any = arith.cmpi slt, %begin, %end : i32\nscf.if %any {{ {FOR} }}"
    with pytest.raises(ValueError, match=r"by 64.* multiples of 32"):
        multiply(emulator, rng, producer, "%step", BK=32)


def test_a_message_about_the_end_is_no_mask(emulator, rng):
    producer = f"""%is_deep = arith.cmpi sgt, %end, %given : i32
        scf.if %is_deep {{ gpu.printf "ends at %d\\n", %end : i32 }}
        {FOR}"""
    with pytest.raises(ValueError, match=r"by 64.* multiples of 32"):
        multiply(emulator, rng, producer, "%step", BK=32)


def test_roles_with_different_steps(emulator, rng):
    with pytest.raises(ValueError, match="for each 32 of K, but the ring gets one for each 64"):
        multiply(emulator, rng, FOR.replace("STEP", "%step"), "%other")


# Each of three splits gives 1. The last of them reduces %times times.
SUM = """
!t = tensor<4x32xf32, #tw.cyclic<32>>
tw.kernel @k(%times: i32, %C: memref<4x32xf32>) attributes {threads = 32 : i32} {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %K = arith.constant 3 : i32
  %s = tw.schedule #tw.param<"scheduler", #tw.scheduler<>> over matmul(%one, %one, %K)
      tile [4, 32, 1]
  %ones = arith.constant dense<1.0> : !t
  tw.for_each_work %w in %s {
    %is_last = tw.work.is_last %w
    %count = arith.select %is_last, %times, %one : i32
    scf.for %i = %zero to %count step %one : i32 {
      %total, %is_total = tw.split.reduce %ones of %w : !t
      scf.if %is_total { tw.store %total, %C[%zero, %zero] : !t, memref<4x32xf32> }
    }
  }
}
"""


@pytest.mark.parametrize("reduction", ["last_arriver", "ordered"])
def test_each_item_is_reduced_once(reduction):
    kernel = tilework.compile(SUM, scheduler=f"split = split_k<3>, reduction = {reduction}")
    c = np.full((4, 32), np.nan, np.float32)
    kernel(1, c)
    assert (c == 3).all()
    with pytest.raises(RuntimeError, match="only 2 of the tile's 3 splits reduce its subtile 0"):
        kernel(0, c)
    with pytest.raises(RuntimeError, match="reduces subtile 0 of an item a second time"):
        kernel(2, c)


# Copies its counters out, and leaves them dirty.
DIRTY = """
tw.kernel @dirty(%seen: memref<32xi32>) attributes {threads = 32 : i32} {
  %count = arith.constant 32 : index
  %none = arith.constant 0 : index
  %counters, %partials = tw.workspace %count, %none
  %thread = gpu.thread_id x
  %junk = arith.constant 1000 : i32
  %old = memref.atomic_rmw assign %junk, %counters[%thread] : (i32, memref<?xi32>) -> i32
  memref.store %old, %seen[%thread] : memref<32xi32>
}
"""


def test_the_emulator_reports_dirty_counters():
    with pytest.raises(RuntimeError, match="leaves counter 0 of its workspace at 1000"):
        tilework.compile(DIRTY)(np.zeros(32, np.int32))


@pytest.mark.parametrize("captures", [False, True])
def test_dirty_counters_spoil_no_other_kernel(gpu, captures):
    torch = gpu.torch
    torch.manual_seed(0)
    q, k, v = torch.randn(3, 4, 16, 1024, 64, device="cuda", dtype=torch.bfloat16)
    expected = tilework.attention(q, k, v, causal=True)
    for version in range(3):
        # Each is a new kernel, which may get the array of the one before.
        dirty = tilework.compile(f"{DIRTY}// {version} {captures}")
        seen = torch.full((32,), -1, device="cuda", dtype=torch.int32)
        out = torch.full_like(expected, float("nan"))
        dirty(seen)
        assert not seen.any()
        if captures:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                dirty(seen)
                tilework.attention(q, k, v, causal=True, out=out)
            graph.replay()
            assert not seen.any()
            out.fill_(float("nan"))
            graph.replay()
        else:
            tilework.attention(q, k, v, causal=True, out=out)
        assert torch.equal(out, expected)
        del dirty
        gc.collect()


GATED = (Path(__file__).parent / "kernels/gated.mlir").read_text()


def multiply_gated(device, rng, source, **parameters):
    a, u, v = (rng.integers(-3, 4, (rows, 168)) for rows in (130, 72, 72))
    c = Output(device, (130, 72), "f32")
    operands = [device.array(x, "bf16") for x in (a, u, v)]
    tilework.compile(source, **parameters)(*operands, c.view, max_ctas=3)
    np.testing.assert_array_equal(device.numpy(c.view), (a @ u.T) * (a @ v.T))


@pytest.mark.parametrize(
    ("scheduler", "columns"),
    [
        ("split = none", 64),
        ("split = stream_k", 64),
        ("split = split_k<3>", 16),
        ("split = split_k<3>, dispatch = queue", 128),
        *(
            (f"split = split_k<5>, reduction = {reduction}", 64)
            for reduction in ("tree", "ordered", "atomic", "serial")
        ),
    ],
)
def test_two_accumulators_are_reduced_together(device, rng, scheduler, columns):
    multiply_gated(device, rng, GATED, scheduler=scheduler, BN=columns)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("%total_u, %total_v :", "%total_u, %v :", "what one split has summed"),
        ("%begin to", "%nought to", "starts at the same K in each split"),
        ("scf.if %has_u", "scf.if %always", "runs in each split, but only one has the total"),
    ],
)
def test_mistakes_that_only_a_split_shows(emulator, rng, right, wrong, message):
    constants = "%nought = arith.constant 0 : i32\n%always = arith.constant true\n"
    source = GATED.replace(right, wrong).replace("%step =", constants + "%step =")
    multiply_gated(emulator, rng, source)
    with pytest.raises(ValueError, match=message):
        multiply_gated(emulator, rng, source, scheduler="split = split_k<2>")
