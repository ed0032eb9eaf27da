// C = silu(A * transpose(G) + g) * (A * transpose(U) + u) + R: two GEMMs that share A,
// with their biases, a gate and a residual.
//
//   tilework-run examples/swiglu.mlir --arg A=a.npy --arg G=gate.npy --arg U=up.npy \
//       --arg g=gate_bias.npy --arg u=up_bias.npy --arg R=residual.npy --out C=c.npy

#scheduler = #tw.param<"scheduler", #tw.scheduler<dispatch = queue, order = swizzle<16>>>
#gemm = #tw.source<"matmul.mlir", {BN = 128, scheduler = #scheduler}>
#BM            = #tw.alias<#gemm, BM>
#BN            = #tw.alias<#gemm, BN>
#BK            = #tw.alias<#gemm, BK>
#stages        = #tw.alias<#gemm, stages>
#groups        = #tw.alias<#gemm, groups>
#teams         = #tw.alias<#gemm, teams>
#loading_warps = #tw.alias<#gemm, loading_warps>
#WN            = #tw.alias<#gemm, WN>
!A             = !tw.alias<#gemm, A>
!B             = !tw.alias<#gemm, B>
!C             = !tw.alias<#gemm, C>
!a             = !tw.alias<#gemm, a>
!b             = !tw.alias<#gemm, b>
!acc           = !tw.alias<#gemm, acc>
!due           = !tw.alias<#gemm, due>
!c             = !tw.alias<#gemm, c>

!ring   = !tw.ring<#stages, [!a, !b, !b]>
!bias   = memref<?xf32>
!biases = !tw.row_scales<#WN>

// x * sigmoid(x), through the hardware's tanh.
func.func private @silu(%x: !acc) -> !acc {
  %half = arith.constant dense<0.5> : !acc
  %h = arith.mulf %x, %half : !acc
  %t = math.tanh %h fastmath<afn> : !acc
  %y = math.fma %h, %t, %h : !acc
  return %y : !acc
}

func.func private @add_bias(%x: !acc, %biases: !biases) -> !acc {
  %spread = tw.row_scales.spread %biases along 1 : !biases -> !acc
  %y = arith.addf %x, %spread : !acc
  return %y : !acc
}

tw.kernel @swiglu(%A: !A, %G: !B, %U: !B, %g: !bias, %u: !bias, %R: !C, %C: !C) {
  %M, %N, %K = tw.match_dims "mk,nk,nk,n,n,mn,mn" %A, %G, %U, %g, %u, %R, %C -> "mnk"
      : !A, !B, !B, !bias, !bias, !C, !C
  %schedule = tw.schedule #scheduler over matmul(%M, %N, %K) tile [#BM, #BN, #BK]
  %ring = tw.ring : !ring
  %step = arith.constant #BK
  %one = arith.constant 1.0 : f32

  tw.role "load" warps #loading_warps {
    tw.for_each_work %work in %schedule {
      %m, %n = tw.work.origin %work
      %begin, %end = tw.work.range %work
      scf.for %k = %begin to %end step %step : i32 {
        tw.ring.fill %ring with %A[%m, %k], %G[%n, %k], %U[%n, %k] {unpadded} : !ring, !A, !B, !B
      }
    }
  }

  tw.role "multiply" (%group of #groups) warps 4 teams #teams {
    tw.for_each_work %work in %schedule {
      %m, %n = tw.work.part %group of %work : !acc
      %begin, %end = tw.work.range %work
      // These arrive while the MMAs run.
      %gate_bias = tw.row_scales.load %g[%n] until %N times %one : !bias -> !biases
      %up_bias = tw.row_scales.load %u[%n] until %N times %one : !bias -> !biases
      %residual = tw.load %R[%m, %n] : !C -> !c

      %no_gate = tw.mma.zero : !due
      %no_up = tw.mma.zero : !due
      %sums:2 = scf.for %k = %begin to %end step %step
          iter_args(%gate = %no_gate, %up = %no_up) -> (!due, !due) : i32 {
        %slot, %a, %of_gate, %of_up = tw.ring.take %ring : !ring
        %more_gate = tw.mma %a, %of_gate transposed into %gate part %group : !a, !b, !due
        %more_up = tw.mma %a, %of_up transposed into %up part %group : !a, !b, !due
        tw.ring.release %slot after %more_up : !due
        scf.yield %more_gate, %more_up : !due, !due
      }
      %own_up = tw.await %sums#1 : !due
      %own_gate = tw.await %sums#0 : !due

      %gate, %is_total = tw.split.reduce %own_gate part %group of %work : !acc
      %up, %_ = tw.split.reduce %own_up part %group of %work : !acc
      scf.if %is_total {
        %x = func.call @add_bias(%gate, %gate_bias) : (!acc, !biases) -> !acc
        %y = func.call @add_bias(%up, %up_bias) : (!acc, !biases) -> !acc
        %opening = func.call @silu(%x) : (!acc) -> !acc
        %r = tw.cast %residual : !c to !acc
        %sum = math.fma %opening, %y, %r : !acc
        %c = tw.cast %sum : !acc to !c
        tw.store_async %c, %C[%m, %n] : !c, !C
      }
    }
  }
}
