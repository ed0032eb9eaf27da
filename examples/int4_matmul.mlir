// C = A * transpose(W * scales) in bf16, for a few rows of A. W is [N, K] in 4-bit integers from -8 to 7,
// and scales is [K / 128, N]. Each run of 128 weights is packed into 32 words of 16 bits: bits 4i to
// 4i + 3 of word j hold weight 32i + j, plus 8. A thread then finds whole words of its own weights.
//
//   tilework-run examples/int4_matmul.mlir --arg A=a.npy --arg W=w.npy --arg scales=s.npy --out C=c.npy
//
// Only an MMA's first operand can come from registers, so the kernel computes C's transpose.
// On Hopper, compile it for sm_90: with so few columns, mma.sync is faster than the wgmma of sm_90a.

#scheduler = #tw.param<"scheduler", #tw.scheduler<>>
#BM        = #tw.param<"BM", 16>
#groups    = #tw.param<"groups", 1>
#stages    = #tw.param<"stages", 6>
#BN        = #tw.calc<64 * #groups>
#loading_warps = #tw.calc<select(#tw.param<"target.has_tma", true>, 1, 4)>

!matrix = !tw.matrix<bf16>
!packed = !tw.matrix<i16>

// A step has two runs.
!a      = !tw.shared<[#BM, 128], bf16>
!w      = !tw.shared<[#BN, 64], i16>
!scales = !tw.shared<[#BN], bf16>
!ring   = !tw.ring<#stages, [!w, !a, !a, !scales, !scales]>

!words   = tensor<64x32xi16, #tw.wgmma>
!quarter = tensor<64x32xbf16, #tw.wgmma>
!half    = tensor<64x64xbf16, #tw.wgmma>
!weights = tensor<64x128xbf16, #tw.wgmma>
!by_row  = tensor<64xbf16, #tw.rows>
!factors = tensor<64xf32, #tw.rows>
!acc     = !tw.regs<[64, #BM], f32, #tw.wgmma>
!due     = !tw.pending<!acc>
!rounded = !tw.regs<[64, #BM], bf16, #tw.wgmma>
!c       = !tw.regs<[#BM, 64], bf16, #tw.wgmma<transposed>>

// Returns the two weights in each word's low byte, over 64. As a bf16, a byte counts steps of 2^-133.
func.func private @unpack(%words: !words) -> !half {
  %low_mask = arith.constant dense<0x0F> : !words
  %high_mask = arith.constant dense<0xF0> : !words
  %low_gain = arith.constant dense<0x7F00> : !quarter   // 2^127
  %high_gain = arith.constant dense<0x7D00> : !quarter  // 2^123
  %offset = arith.constant dense<-0.125> : !quarter
  %low_bits = arith.andi %words, %low_mask : !words
  %high_bits = arith.andi %words, %high_mask : !words
  %low_steps = arith.bitcast %low_bits : !words to !quarter
  %high_steps = arith.bitcast %high_bits : !words to !quarter
  %low = math.fma %low_steps, %low_gain, %offset : !quarter
  %high = math.fma %high_steps, %high_gain, %offset : !quarter
  %both = tw.concat %low, %high along 1 : !quarter, !quarter -> !half
  return %both : !half
}

func.func private @multiply(%w: !w, %part: i32, %a: !a) -> !due {
  %eight = arith.constant dense<8> : vector<8xi32>
  %words = tw.shared.load %w part %part : !w -> !words
  // One instruction shifts two words.
  %own = tw.to_vector %words : !words
  %pairs = vector.bitcast %own : vector<16xi16> to vector<8xi32>
  %shifted_pairs = arith.shrui %pairs, %eight : vector<8xi32>
  %own_shifted = vector.bitcast %shifted_pairs : vector<8xi32> to vector<16xi16>
  %shifted = tw.from_vector %own_shifted : !words
  %first = func.call @unpack(%words) : (!words) -> !half
  %second = func.call @unpack(%shifted) : (!words) -> !half
  %weights = tw.concat %first, %second along 1 : !half, !half -> !weights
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

tw.kernel @int4_matmul(%A: !matrix, %W: !packed, %scales: !matrix, %C: !matrix) {
  %M, %N, %K, %words, %runs = tw.match_dims "mk,nw,rn,mn" %A, %W, %scales, %C -> "mnkwr"
      : !matrix, !packed, !matrix, !matrix
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  %run_words = arith.constant 32 : i32
  %length = arith.constant 128 : i32
  %step = arith.constant 256 : i32
  %wanted_runs = arith.ceildivui %K, %length : i32
  %wanted_words = arith.muli %wanted_runs, %run_words : i32
  %has_words = arith.cmpi eq, %words, %wanted_words : i32
  %has_runs = arith.cmpi eq, %runs, %wanted_runs : i32
  tw.require %has_words, "W needs 32 words for each 128 of K"
  tw.require %has_runs, "scales needs a row for each 128 of K"
  %schedule = tw.schedule #scheduler over matmul(%N, %M, %K) tile [#BN, #BM, 256]
  %ring = tw.ring : !ring

  tw.role "load" warps #loading_warps {
    tw.for_each_work %work in %schedule {
      %n, %m = tw.work.origin %work
      %begin, %end = tw.work.range %work
      scf.for %k = %begin to %end step %step : i32 {
        %run = arith.divui %k, %length : i32
        %word = arith.muli %run, %run_words : i32
        %next_run = arith.addi %run, %one : i32
        %next_k = arith.addi %k, %length : i32
        tw.ring.fill %ring with %W[%n, %word], %A[%m, %k], %A[%m, %next_k], %scales[%run, %n], %scales[%next_run, %n]
            {unpadded, streaming = [true, false, false, false, false]}
            : !ring, !packed, !matrix, !matrix, !matrix, !matrix
      }
    }
  }

  tw.role "multiply" (%group of #groups) warps 4 {
    %zeros = arith.constant dense<0.0> : !acc
    %unit = arith.constant dense<64.0> : !acc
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
        %sum = arith.mulf %total, %unit : !acc
        %rounded = tw.cast %sum : !acc to !rounded
        %c = tw.convert %rounded transposed : !rounded to !c
        tw.store %c, %C[%m, %n] : !c, !matrix
      }
    }
  }
}
