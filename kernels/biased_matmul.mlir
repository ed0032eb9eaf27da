// scaled_matmul.mlir with bias[n] added to each C[m, n], in f32 and after the scales.

#scaled = #tw.source<"scaled_matmul.mlir">
#scheduler     = #tw.alias<#scaled, scheduler>
#BM            = #tw.alias<#scaled, BM>
#BN            = #tw.alias<#scaled, BN>
#BK            = #tw.alias<#scaled, BK>
#groups        = #tw.alias<#scaled, groups>
#loading_warps = #tw.alias<#scaled, loading_warps>
#WN            = #tw.alias<#scaled, WN>
#has_rows      = #tw.alias<#scaled, has_rows>
#has_columns   = #tw.alias<#scaled, has_columns>
#has_blocks    = #tw.alias<#scaled, has_blocks>
!A             = !tw.alias<#scaled, A>
!B             = !tw.alias<#scaled, B>
!C             = !tw.alias<#scaled, C>
!ring          = !tw.alias<#scaled, ring>
!scale_ring    = !tw.alias<#scaled, scale_ring>
!acc           = !tw.alias<#scaled, acc>
!c             = !tw.alias<#scaled, c>
!rows          = !tw.alias<#scaled, rows>
!columns       = !tw.alias<#scaled, columns>
!a_blocks      = !tw.alias<#scaled, a_blocks>
!b_blocks      = !tw.alias<#scaled, b_blocks>
!by_row        = !tw.alias<#scaled, by_row>
!by_column     = !tw.alias<#scaled, by_column>

!bias  = memref<?x!tw.param<"bias_dtype", !tw.alias<#scaled, out>>, strided<[?], offset: ?>>
!terms = !tw.row_scales<#WN>

func.func private @produce(!ring, !scale_ring, !tw.work, !A, !B, !a_blocks, !b_blocks)
    attributes {tw.from = #scaled}
func.func private @check_blocks(i32, i32, i32, i32) attributes {tw.from = #scaled}
func.func private @load_scales(!tw.work, i32, i32, f32, !rows, !columns) -> (!by_row, !by_column)
    attributes {tw.from = #scaled}
func.func private @mainloop(!ring, !scale_ring, !tw.work, i32, !a_blocks, !b_blocks) -> !acc
    attributes {tw.from = #scaled}
func.func private @apply_scales(!acc, !by_row, !by_column) -> !acc attributes {tw.from = #scaled}
func.func private @gemm.epilogue(!acc, !tw.work, i32, !C)
    attributes {tw.from = #tw.source<"matmul.mlir">}

tw.kernel @biased_matmul(%A: !A, %B: !B, %rows: !rows, %columns: !columns,
                         %a_blocks: !a_blocks, %b_blocks: !b_blocks, %bias: !bias, %C: !C) {
  %M, %N, %K = tw.match_dims "mk,nk,n,mn" %A, %B, %bias, %C -> "mnk" : !A, !B, !bias, !C
  %has_rows = arith.constant #has_rows
  %has_columns = arith.constant #has_columns
  %has_blocks = arith.constant #has_blocks
  scf.if %has_rows { tw.match_dims "m,mk" %rows, %A -> "" : !rows, !A }
  scf.if %has_columns { tw.match_dims "n,nk" %columns, %B -> "" : !columns, !B }
  %I, %J = scf.if %has_blocks -> (i32, i32) {
    %i, %j = tw.match_dims "mi,ij,mk" %a_blocks, %b_blocks, %A -> "ij" : !a_blocks, !b_blocks, !A
    scf.yield %i, %j : i32, i32
  } else {
    scf.yield %K, %N : i32, i32
  }
  func.call @check_blocks(%N, %K, %J, %I) : (i32, i32, i32, i32) -> ()

  %schedule = tw.schedule #scheduler over matmul(%M, %N, %K) tile [#BM, #BN, #BK]
  %ring = tw.ring : !ring
  %scale_ring = tw.ring : !scale_ring
  %one = arith.constant 1.0 : f32

  tw.role "load" warps #loading_warps {
    tw.for_each_work %work in %schedule {
      func.call @produce(%ring, %scale_ring, %work, %A, %B, %a_blocks, %b_blocks)
          : (!ring, !scale_ring, !tw.work, !A, !B, !a_blocks, !b_blocks) -> ()
    }
  }

  tw.role "multiply" (%group of #groups) warps 4 {
    tw.for_each_work %work in %schedule {
      %m, %n = tw.work.part %group of %work : !acc
      %by_row, %by_column = func.call @load_scales(%work, %group, %N, %one, %rows, %columns)
          : (!tw.work, i32, i32, f32, !rows, !columns) -> (!by_row, !by_column)
      %terms = tw.row_scales.load %bias[%n] until %N times %one : !bias -> !terms
      %acc = func.call @mainloop(%ring, %scale_ring, %work, %group, %a_blocks, %b_blocks)
          : (!ring, !scale_ring, !tw.work, i32, !a_blocks, !b_blocks) -> !acc
      %total, %is_total = tw.split.reduce %acc part %group of %work : !acc
      scf.if %is_total {
        %scaled = func.call @apply_scales(%total, %by_row, %by_column) : (!acc, !by_row, !by_column) -> !acc
        %addends = tw.row_scales.spread %terms along 1 : !terms -> !acc
        %biased = arith.addf %scaled, %addends : !acc
        func.call @gemm.epilogue(%biased, %work, %group, %C) : (!acc, !tw.work, i32, !C) -> ()
      }
    }
  }
}
