// C = silu(A * transpose(B) + bias): an epilogue is ordinary IR.
//
//   tilework-run examples/bias_silu_matmul.mlir \
//       --arg A=a.npy --arg B=b.npy --arg bias=bias.npy --out C=c.npy

#tw.import "scaled_matmul.mlir"

!bias = memref<?xf32>

tw.kernel @bias_silu(%A: !A, %B: !B, %bias: !bias, %C: !C) {
  %M, %N, %K = tw.match_dims "mk,nk,n,mn" %A, %B, %bias, %C -> "mnk" : !A, !B, !bias, !C
  %schedule = tw.schedule #scheduler over matmul(%M, %N, %K) tile [#BM, #BN, #BK]
  %ring = tw.ring : !ring
  %step = arith.constant #BK
  %one = arith.constant 1.0 : f32
  %ones = arith.constant dense<1.0> : !acc
  %minus_log2_e = arith.constant dense<-1.442695> : !acc

  tw.role "load" warps 1 {
    tw.for_each_work %work in %schedule {
      %m, %n = tw.work.origin %work
      %k_begin, %k_end = tw.work.range %work
      scf.for %k = %k_begin to %k_end step %step : i32 {
        tw.ring.fill %ring with %A[%m, %k], %B[%n, %k] : !ring, !A, !B
      }
    }
  }

  tw.role "multiply" (%group of #groups) warps 4 {
    tw.for_each_work %work in %schedule {
      %m, %n = tw.work.part %group of %work : !acc
      %k_begin, %k_end = tw.work.range %work
      %by_column = tw.row_scales.load %bias[%n] until %N times %one : !bias -> !tw.row_scales<#WN>
      %acc = func.call @multiply(%ring, %group, %k_begin, %k_end) : (!ring, i32, i32, i32) -> !acc
      %total, %is_total = tw.split.reduce %acc part %group of %work : !acc
      scf.if %is_total {
        %biases = tw.row_scales.spread %by_column along 1 : !tw.row_scales<#WN> -> !acc
        %x = arith.addf %total, %biases : !acc
        %exponent = arith.mulf %x, %minus_log2_e : !acc
        %decay = math.exp2 %exponent : !acc
        %divisor = arith.addf %decay, %ones : !acc
        %y = arith.divf %x, %divisor fastmath<afn> : !acc
        %c = tw.cast %y : !acc to !c
        tw.store_async %c, %C[%m, %n] : !c, !C
      }
    }
  }
}
