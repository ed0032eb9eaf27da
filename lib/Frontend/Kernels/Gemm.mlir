// The GEMMs of tw-form-kernels: the mainloop of matmul.mlir, up to a call that the pass
// replaces with a fused epilogue. That call takes a warpgroup's sums, and where they start.

#gemm = #tw.source<"matmul.mlir">
#scheduler     = #tw.alias<#gemm, scheduler>
#BM            = #tw.alias<#gemm, BM>
#BN            = #tw.alias<#gemm, BN>
#BK            = #tw.alias<#gemm, BK>
#groups        = #tw.alias<#gemm, groups>
#loading_warps = #tw.alias<#gemm, loading_warps>
#streaming     = #tw.alias<#gemm, streaming>
#streaming_a   = #tw.alias<#gemm, streaming_a>
!A             = !tw.alias<#gemm, A>
!B             = !tw.alias<#gemm, B>
!a             = !tw.alias<#gemm, a>
!b             = !tw.alias<#gemm, b>
!ring          = !tw.alias<#gemm, ring>
!acc           = !tw.alias<#gemm, acc>
!due           = !tw.alias<#gemm, due>

// The tensor cores sum FP8 with few bits, so their sums are then promoted to f32 at intervals.
#promotes = #tw.param<"promotes", 0>
#interval = #tw.calc<256 ceildiv #BK * #BK>

!As   = !tw.matrices<!tw.alias<#gemm, in>, #tw.alias<#gemm, a_major>>
!Bs   = !tw.matrices<!tw.alias<#gemm, in>, #tw.alias<#gemm, b_major>>
!dual = !tw.ring<#tw.alias<#gemm, stages>, [!a, !b, !b]>

func.func private @gemm.produce(!ring, !tw.work, !A, !B) attributes {tw.from = #gemm}
func.func private @gemm.multiply(!ring, i32, i32, i32) -> !acc attributes {tw.from = #gemm}
func.func private @epilogue(!acc, i32, i32, i32)
func.func private @dual_epilogue(!acc, !acc, i32, i32, i32)

func.func private @consume(%ring: !ring, %work: !tw.work, %group: i32, %matrix: i32)
    attributes {tw.always_inline} {
  %begin, %end = tw.work.range %work
  %flag = arith.constant #promotes
  %promotes = arith.trunci %flag : i32 to i1
  %own = scf.if %promotes -> !acc {
    %interval = arith.constant #interval
    %zeros = arith.constant dense<0.0> : !acc
    %sums = scf.for %k = %begin to %end step %interval iter_args(%sofar = %zeros) -> !acc : i32 {
      %next = arith.addi %k, %interval : i32
      %stop = arith.minsi %next, %end : i32
      %some = func.call @gemm.multiply(%ring, %group, %k, %stop) : (!ring, i32, i32, i32) -> !acc
      %more = arith.addf %sofar, %some : !acc
      scf.yield %more : !acc
    }
    scf.yield %sums : !acc
  } else {
    %sums = func.call @gemm.multiply(%ring, %group, %begin, %end) : (!ring, i32, i32, i32) -> !acc
    scf.yield %sums : !acc
  }
  %sums, %is_total = tw.split.reduce %own part %group of %work : !acc
  scf.if %is_total {
    %row, %column = tw.work.part %group of %work : !acc
    func.call @epilogue(%sums, %matrix, %row, %column) : (!acc, i32, i32, i32) -> ()
  }
  return
}

tw.kernel @gemm(%A: !A, %B: !B) {
  %M, %N, %K = tw.match_dims "mk,nk" %A, %B -> "mnk" : !A, !B
  %tiles = tw.schedule #scheduler over matmul(%M, %N, %K) tile [#BM, #BN, #BK]
  %ring = tw.ring : !ring
  %only = arith.constant 0 : i32
  tw.role "load" warps #loading_warps {
    tw.for_each_work %work in %tiles {
      func.call @gemm.produce(%ring, %work, %A, %B) : (!ring, !tw.work, !A, !B) -> ()
    }
  }
  tw.role "multiply" (%group of #groups) warps 4 {
    tw.for_each_work %work in %tiles {
      func.call @consume(%ring, %work, %group, %only) : (!ring, !tw.work, i32, i32) -> ()
    }
  }
}

tw.kernel @batched_gemm(%A: !As, %B: !Bs) {
  %M, %N, %K, %batch = tw.match_dims "bmk,bnk" %A, %B -> "mnkb" : !As, !Bs
  %tiles = tw.schedule #scheduler over batched(%M, %N, %K, %batch) tile [#BM, #BN, #BK]
  %ring = tw.ring : !ring
  %step = arith.constant #BK
  tw.role "load" warps #loading_warps {
    tw.for_each_work %work in %tiles {
      %matrix, %rows:2 = tw.work.group %work
      %row, %column = tw.work.origin %work
      %begin, %end = tw.work.range %work
      scf.for %k = %begin to %end step %step : i32 {
        tw.ring.fill %ring with %A[%matrix, %row, %k], %B[%matrix, %column, %k]
            {unpadded, streaming = [#streaming_a, #streaming]} : !ring, !As, !Bs
      }
    }
  }
  tw.role "multiply" (%group of #groups) warps 4 {
    tw.for_each_work %work in %tiles {
      %matrix, %rows:2 = tw.work.group %work
      func.call @consume(%ring, %work, %group, %matrix) : (!ring, !tw.work, i32, i32) -> ()
    }
  }
}

// Two GEMMs that share A, as those of a gate do.
tw.kernel @dual_gemm(%A: !A, %B0: !B, %B1: !B) {
  %M, %N, %K = tw.match_dims "mk,nk,nk" %A, %B0, %B1 -> "mnk" : !A, !B, !B
  %tiles = tw.schedule #scheduler over matmul(%M, %N, %K) tile [#BM, #BN, #BK]
  %ring = tw.ring : !dual
  %step = arith.constant #BK
  %only = arith.constant 0 : i32
  tw.role "load" warps #loading_warps {
    tw.for_each_work %work in %tiles {
      %row, %column = tw.work.origin %work
      %begin, %end = tw.work.range %work
      scf.for %k = %begin to %end step %step : i32 {
        tw.ring.fill %ring with %A[%row, %k], %B0[%column, %k], %B1[%column, %k]
            {unpadded, streaming = [#streaming_a, #streaming, #streaming]} : !dual, !A, !B, !B
      }
    }
  }
  tw.role "multiply" (%group of #groups) warps 4 {
    tw.for_each_work %work in %tiles {
      %begin, %end = tw.work.range %work
      %zero0 = tw.mma.zero : !due
      %zero1 = tw.mma.zero : !due
      %due:2 = scf.for %k = %begin to %end step %step
          iter_args(%sofar0 = %zero0, %sofar1 = %zero1) -> (!due, !due) : i32 {
        %slot, %a, %b0, %b1 = tw.ring.take %ring : !dual
        %more0 = tw.mma %a, %b0 transposed into %sofar0 part %group : !a, !b, !due
        %more1 = tw.mma %a, %b1 transposed into %sofar1 part %group : !a, !b, !due
        tw.ring.release %slot after %more1 : !due
        scf.yield %more0, %more1 : !due, !due
      }
      %own1 = tw.await %due#1 : !due
      %own0 = tw.await %due#0 : !due
      %sums0, %is_total = tw.split.reduce %own0 part %group of %work : !acc
      %sums1, %_ = tw.split.reduce %own1 part %group of %work : !acc
      scf.if %is_total {
        %row, %column = tw.work.part %group of %work : !acc
        func.call @dual_epilogue(%sums0, %sums1, %only, %row, %column)
            : (!acc, !acc, i32, i32, i32) -> ()
      }
    }
  }
}
