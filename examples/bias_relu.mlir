// C = relu(alpha * A * transpose(B) + bias): an epilogue is ordinary IR.
//
//   tilework-run examples/bias_relu.mlir \
//       --arg A=a.npy --arg B=b.npy --arg alpha=0.5 --arg bias=bias.npy --out C=c.npy

#tw.import "scaled_matmul.mlir"

!bias = memref<?xf32>

tw.kernel @bias_relu(%A: !A, %B: !B, %alpha: f32, %bias: !bias, %C: !C) {
  %M, %N, %K = tw.match_dims "mk,nk,n,mn" %A, %B, %bias, %C -> "mnk" : !A, !B, !bias, !C
  %schedule = tw.schedule #scheduler over matmul(%M, %N, %K) tile [#BM, #BN, #BK]
  %ring = tw.ring : !ring
  %step = arith.constant #BK
  %one = arith.constant 1.0 : f32
  %zeros = arith.constant dense<0.0> : !acc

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
        %alphas = tw.splat %alpha : !acc
        %x = math.fma %total, %alphas, %biases : !acc
        %y = arith.maximumf %x, %zeros : !acc
        %c = tw.cast %y : !acc to !c
        tw.store_async %c, %C[%m, %n] : !c, !C
      }
    }
  }
}
