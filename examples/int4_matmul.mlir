// C = A * transpose(W * scales), for a few rows of A. W is [N, K] in signed 4-bit integers, two
// to a byte with the first in its low half. scales is [K / 128, N].
//
//   tilework-run examples/int4_matmul.mlir --arg A=a.npy --arg W=w.npy --arg scales=s.npy --out C=c.npy
//
// Only an MMA's first operand can come from registers, so the kernel computes C's transpose.
// A step has two runs of 128, so that one's weights are converted during the other's MMA.

#scheduler = #tw.param<"scheduler", #tw.scheduler<>>
#BM        = #tw.param<"BM", 16>
#groups    = #tw.param<"groups", 1>
#stages    = #tw.param<"stages", 6>
#BN        = #tw.calc<64 * #groups>
#loading_warps = #tw.calc<select(#tw.param<"target.has_tma", true>, 1, 4)>

!type   = !tw.param<"dtype", bf16>
!matrix = !tw.matrix<!type>
!bytes  = !tw.matrix<i8>

!a      = !tw.shared<[#BM, 128], !type>
!w      = !tw.shared<[#BN, 256], i4>
!scales = !tw.shared<[#BN], !type>
!ring   = !tw.ring<#stages, [!w, !a, !a, !scales, !scales]>

!ints    = tensor<64x128xi4, #tw.wgmma>
!weights = !tw.regs<[64, 128], !type, #tw.wgmma>
!by_row  = !tw.regs<[64], !type, #tw.rows>
!factors = tensor<64xf32, #tw.rows>
!acc     = !tw.regs<[64, #BM], f32, #tw.wgmma>
!due     = !tw.pending<!acc>
!rounded = !tw.regs<[64, #BM], !type, #tw.wgmma>
!c       = !tw.regs<[#BM, 64], !type, #tw.wgmma<transposed>>

func.func private @multiply(%w: !w, %part: i32, %a: !a) -> !due {
  %ints = tw.shared.load %w part %part : !w -> !ints
  %weights = arith.sitofp %ints : !ints to !weights
  %zero = tw.mma.zero : !due
  %due = tw.mma %weights, %a transposed into %zero : !weights, !a, !due
  return %due : !due
}

// The product has far fewer elements to scale than the weights.
func.func private @add_scaled(%due: !due, %scales: !scales, %group: i32, %sum: !acc) -> !acc {
  %by_row = tw.shared.load %scales part %group : !scales -> !by_row
  %factors = tw.cast %by_row : !by_row to !factors
  %spread = tw.broadcast %factors : !factors -> !acc
  %product = tw.await %due : !due
  %more = math.fma %product, %spread, %sum : !acc
  return %more : !acc
}

tw.kernel @int4_matmul(%A: !matrix, %W: !bytes, %scales: !matrix, %C: !matrix) {
  %M, %N, %K, %bytes, %runs = tw.match_dims "mk,nb,rn,mn" %A, %W, %scales, %C -> "mnkbr"
      : !matrix, !bytes, !matrix, !matrix
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  %length = arith.constant 128 : i32
  %step = arith.constant 256 : i32
  %wanted_bytes = arith.ceildivui %K, %two : i32
  %wanted_runs = arith.ceildivui %K, %length : i32
  %has_bytes = arith.cmpi eq, %bytes, %wanted_bytes : i32
  %has_runs = arith.cmpi eq, %runs, %wanted_runs : i32
  tw.require %has_bytes, "W needs a byte for each 2 of K"
  tw.require %has_runs, "scales needs a row for each 128 of K"
  %schedule = tw.schedule #scheduler over matmul(%N, %M, %K) tile [#BN, #BM, 256]
  %ring = tw.ring : !ring

  tw.role "load" warps #loading_warps {
    tw.for_each_work %work in %schedule {
      %n, %m = tw.work.origin %work
      %begin, %end = tw.work.range %work
      scf.for %k = %begin to %end step %step : i32 {
        %byte = arith.divui %k, %two : i32
        %run = arith.divui %k, %length : i32
        %next_run = arith.addi %run, %one : i32
        %next_k = arith.addi %k, %length : i32
        tw.ring.fill %ring with %W[%n, %byte], %A[%m, %k], %A[%m, %next_k], %scales[%run, %n], %scales[%next_run, %n]
            {unpadded, streaming = [true, false, false, false, false]}
            : !ring, !bytes, !matrix, !matrix, !matrix, !matrix
      }
    }
  }

  tw.role "multiply" (%group of #groups) warps 4 {
    %zeros = arith.constant dense<0.0> : !acc
    %left = arith.muli %group, %two : i32
    %right = arith.addi %left, %one : i32
    tw.for_each_work %work in %schedule {
      %begin, %end = tw.work.range %work
      %acc = scf.for %k = %begin to %end step %step iter_args(%sum = %zeros) -> !acc : i32 {
        %slot, %w, %a:2, %s:2 = tw.ring.take %ring : !ring
        %first = func.call @multiply(%w, %left, %a#0) : (!w, i32, !a) -> !due
        %second = func.call @multiply(%w, %right, %a#1) : (!w, i32, !a) -> !due
        %half = func.call @add_scaled(%first, %s#0, %group, %sum) : (!due, !scales, i32, !acc) -> !acc
        %more = func.call @add_scaled(%second, %s#1, %group, %half) : (!due, !scales, i32, !acc) -> !acc
        tw.ring.release %slot
        scf.yield %more : !acc
      }
      %total, %is_total = tw.split.reduce %acc part %group of %work : !acc
      scf.if %is_total {
        %n, %m = tw.work.part %group of %work : !acc
        %rounded = tw.cast %total : !acc to !rounded
        %c = tw.convert %rounded transposed : !rounded to !c
        tw.store %c, %C[%m, %n] : !c, !matrix
      }
    }
  }
}
