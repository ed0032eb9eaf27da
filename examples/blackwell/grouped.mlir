// A grouped GEMM for sm_100a+tcgen05, with all three roles spelled out. For each row t of group e:
//   C[t] = scales[t] * A[t] * transpose(B[e])
//
// The operands are swapped, so the tokens run along the instructions' N. The two CTAs of a pair
// take 128 columns each, for the same 64 tokens, and each loads 32 of those.

#scheduler = #tw.param<"scheduler", #tw.scheduler<swap = true, pair = true>>

!A      = !tw.matrix<bf16>
!B      = !tw.matrices<bf16, row>
!list   = memref<?xi32>
!scales = memref<?xf32>

!a    = !tw.shared<[32, 64], bf16>
!b    = !tw.shared<[128, 64], bf16>
!ring = !tw.ring<6, [!a, !b]>

#layout = #tw.wgmma<transposed, band = 32>
!acc  = tensor<64x128xf32, #layout>
!c    = tensor<64x128xbf16, #layout>
!due  = !tw.pending<!acc>
!sums = !tw.ring<2, !due>

tw.kernel @grouped(%A: !A, %B: !B, %offsets: !list, %scales: !scales, %C: !A) {
  %T, %N, %K, %E = tw.match_dims "tk,enk,t,tn" %A, %B, %scales, %C -> "tnke" : !A, !B, !scales, !A
  %schedule = tw.schedule #scheduler over grouped(%T, %N, %K, %offsets : !list, %E) tile [32, 128, 64]
  %ring = tw.ring : !ring
  %sums = tw.ring : !sums
  %half = arith.constant 32 : i32
  %step = arith.constant 64 : i32

  tw.role "load" warps 1 {
    tw.for_each_work %work in %schedule {
      %expert, %first, %last = tw.work.group %work
      %t, %n = tw.work.origin %work
      %begin, %end = tw.work.range %work
      %rank = tw.work.rank %work
      %skipped = arith.muli %rank, %half : i32
      %own = arith.addi %t, %skipped : i32
      scf.for %k = %begin to %end step %step : i32 {
        tw.ring.fill %ring with %A[%own, %k], %B[%expert, %n, %k] {unpadded} : !ring, !A, !B
      }
    }
  }

  tw.role "issue" warps 1 {
    tw.for_each_work %work in %schedule {
      %begin, %end = tw.work.range %work
      %zero = tw.mma.zero : !due
      %result = scf.for %k = %begin to %end step %step iter_args(%sum = %zero) -> !due : i32 {
        %slot, %a, %b = tw.ring.take %ring : !ring
        %more = tw.mma %a, %b transposed into %sum cta_group 2 : !a, !b, !due
        tw.ring.release %slot
        scf.yield %more : !due
      }
      tw.mma.send %sums, %result : !sums
    }
  }

  tw.role "finish" warps 4 {
    %one = arith.constant 1.0 : f32
    %none = arith.constant dense<0.0> : vector<64xf32>
    tw.for_each_work %work in %schedule {
      %expert, %first, %last = tw.work.group %work
      %t, %n = tw.work.origin %work
      %by_row = tw.row_scales.load %scales[%t] until %last times %one : !scales -> !tw.row_scales<64>
      %acc = tw.mma.receive %sums : !sums -> !acc

      // A warp has read its 32 lanes with two 16x256b loads, and one fragment fits both.
      %fragment = tw.row_scales.fragment %by_row[0] : !tw.row_scales<64> -> vector<32xf32>
      %first_load = vector.insert_strided_slice %fragment, %none {offsets = [0], strides = [1]}
          : vector<32xf32> into vector<64xf32>
      %both_loads = vector.insert_strided_slice %fragment, %first_load {offsets = [32], strides = [1]}
          : vector<32xf32> into vector<64xf32>
      %factors = tw.from_vector %both_loads : !acc
      %scaled = arith.mulf %acc, %factors : !acc
      %c = tw.cast %scaled : !acc to !c
      tw.store_async %c, %C[%t, %n] until %last : !c, !A
    }
  }
}
