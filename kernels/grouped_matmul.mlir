// scaled_matmul.mlir for a mixture of experts, in one launch. Group g has the
// rows from offsets[g] to offsets[g + 1] of A [T, K] and of C [T, N], and uses
// the weights of expert ids[g], or g, in B [E, N, K]. Other rows of C stay as
// they are, and so do those of a group whose expert does not exist.

#scaled = #tw.source<"scaled_matmul.mlir">
#scheduler     = #tw.alias<#scaled, scheduler>
#BM            = #tw.alias<#scaled, BM>
#BN            = #tw.alias<#scaled, BN>
#BK            = #tw.alias<#scaled, BK>
#groups        = #tw.alias<#scaled, groups>
#loading_warps = #tw.alias<#scaled, loading_warps>
#b_major       = #tw.alias<#scaled, b_major>
#has_rows      = #tw.alias<#scaled, has_rows>
#has_columns   = #tw.alias<#scaled, has_columns>
#has_blocks    = #tw.alias<#scaled, has_blocks>
!in            = !tw.alias<#scaled, in>
!A             = !tw.alias<#scaled, A>
!B             = !tw.alias<#scaled, B>
!C             = !tw.alias<#scaled, C>
!ring          = !tw.alias<#scaled, ring>
!scale_ring    = !tw.alias<#scaled, scale_ring>
!rows          = !tw.alias<#scaled, rows>
!columns       = !tw.alias<#scaled, columns>
!a_blocks      = !tw.alias<#scaled, a_blocks>
!b_blocks      = !tw.alias<#scaled, b_blocks>

#has_ids     = #tw.param<"expert_ids", false>
#has_experts = #tw.param<"expert_scales", false>
// Whether the offsets leave out the first, which is then 0.
#ends        = #tw.param<"ends", false>

!tokens      = !tw.matrix<!in, row>
!weights     = !tw.matrices<!in, #b_major>
!list        = memref<?xi32, strided<[?], offset: ?>>
!experts     = memref<?xf32, strided<[?], offset: ?>>
!all_columns = memref<?x?x!tw.param<"column_dtype", f32>, strided<[?, ?], offset: ?>>
!all_blocks  = memref<?x?x?xf32, strided<[?, ?, ?], offset: ?>>

func.func private @produce(!ring, !scale_ring, !tw.work, !A, !B, !a_blocks, !b_blocks)
    attributes {tw.from = #scaled}
func.func private @check_blocks(i32, i32, i32, i32) attributes {tw.from = #scaled}
func.func private @has_elements(!tw.work, i32, i32) -> i1 attributes {tw.from = #scaled}
func.func private @skip_both(!ring, !scale_ring, !tw.work) attributes {tw.from = #scaled}
func.func private @consume(!ring, !scale_ring, !tw.work, i32, i32, f32, !rows, !columns,
                           !a_blocks, !b_blocks, !C) attributes {tw.from = #scaled}

func.func private @find_expert(%work: !tw.work, %ids: !list) -> i32 {
  %has_ids = arith.constant #has_ids
  %group, %row_begin, %row_end = tw.work.group %work
  %expert = scf.if %has_ids -> i32 {
    %index = arith.index_castui %group : i32 to index
    %id = memref.load %ids[%index] : !list
    scf.yield %id : i32
  } else {
    scf.yield %group : i32
  }
  return %expert : i32
}

// An expert that does not exist has no scales to read.
func.func private @find_blocks(%b_blocks: !all_blocks, %expert: index) -> !b_blocks
    attributes {tw.always_inline} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %experts = memref.dim %b_blocks, %c0 : !all_blocks
  %along_k = memref.dim %b_blocks, %c1 : !all_blocks
  %along_n = memref.dim %b_blocks, %c2 : !all_blocks
  %exists = arith.cmpi ult, %expert, %experts : index
  %steps = arith.select %exists, %along_k, %c0 : index
  %own = memref.subview %b_blocks[%expert, 0, 0] [1, %steps, %along_n] [1, 1, 1] : !all_blocks to !b_blocks
  return %own : !b_blocks
}

tw.kernel @grouped_matmul(%A: !tokens, %B: !weights, %offsets: !list, %ids: !list, %experts: !experts,
                          %rows: !rows, %columns: !all_columns,
                          %a_blocks: !a_blocks, %b_blocks: !all_blocks, %C: !C) {
  %T, %N, %K, %E = tw.match_dims "tk,enk,tn" %A, %B, %C -> "tnke" : !tokens, !weights, !C
  %has_ids = arith.constant #has_ids
  %has_experts = arith.constant #has_experts
  %has_rows = arith.constant #has_rows
  %has_columns = arith.constant #has_columns
  %has_blocks = arith.constant #has_blocks
  %G = scf.if %has_ids -> i32 {
    %g = tw.match_dims "g" %ids -> "g" : !list
    scf.yield %g : i32
  } else {
    scf.yield %E : i32
  }
  scf.if %has_experts { tw.match_dims "e,enk" %experts, %B -> "" : !experts, !weights }
  scf.if %has_rows { tw.match_dims "t,tk" %rows, %A -> "" : !rows, !tokens }
  scf.if %has_columns { tw.match_dims "en,enk" %columns, %B -> "" : !all_columns, !weights }
  %I, %J = scf.if %has_blocks -> (i32, i32) {
    %i, %j = tw.match_dims "ti,eij,tk,enk" %a_blocks, %b_blocks, %A, %B -> "ij"
        : !a_blocks, !all_blocks, !tokens, !weights
    scf.yield %i, %j : i32, i32
  } else {
    scf.yield %K, %N : i32, i32
  }
  func.call @check_blocks(%N, %K, %J, %I) : (i32, i32, i32, i32) -> ()

  %schedule = tw.schedule #scheduler over grouped<ends = #ends>(%T, %N, %K, %offsets : !list, %G)
      tile [#BM, #BN, #BK]
  %ring = tw.ring : !ring
  %scale_ring = tw.ring : !scale_ring
  %one = arith.constant 1.0 : f32
  %width = arith.index_castui %N : i32 to index
  %depth = arith.index_castui %K : i32 to index

  // Rows are independent, so a load may run on into the next group.
  tw.role "load" warps #loading_warps {
    tw.for_each_work %work in %schedule {
      %expert = func.call @find_expert(%work, %ids) : (!tw.work, !list) -> i32
      %e = arith.index_castui %expert : i32 to index
      %own = memref.subview %B[%e, 0, 0] [1, %width, %depth] [1, 1, 1] : !weights to !B
      %own_blocks = func.call @find_blocks(%b_blocks, %e) : (!all_blocks, index) -> !b_blocks
      func.call @produce(%ring, %scale_ring, %work, %A, %own, %a_blocks, %own_blocks)
          : (!ring, !scale_ring, !tw.work, !A, !B, !a_blocks, !b_blocks) -> ()
    }
  }

  tw.role "multiply" (%group of #groups) warps 4 {
    tw.for_each_work %work in %schedule {
      %expert = func.call @find_expert(%work, %ids) : (!tw.work, !list) -> i32
      %exists = arith.cmpi ult, %expert, %E : i32
      // A negative id asks to skip the group.
      %is_legal = arith.cmpi slt, %expert, %E : i32
      tw.expect %is_legal, "an expert id must be below the number of experts"
      %has_elements = func.call @has_elements(%work, %group, %N) : (!tw.work, i32, i32) -> i1
      %has_work = arith.andi %exists, %has_elements : i1
      scf.if %has_work {
        %e = arith.index_castui %expert : i32 to index
        %scale = scf.if %has_experts -> f32 {
          %value = memref.load %experts[%e] : !experts
          scf.yield %value : f32
        } else {
          scf.yield %one : f32
        }
        %own_columns = memref.subview %columns[%e, 0] [1, %width] [1, 1] : !all_columns to !columns
        %own_blocks = func.call @find_blocks(%b_blocks, %e) : (!all_blocks, index) -> !b_blocks
        func.call @consume(%ring, %scale_ring, %work, %group, %N, %scale, %rows, %own_columns,
                           %a_blocks, %own_blocks, %C)
            : (!ring, !scale_ring, !tw.work, i32, i32, f32, !rows, !columns, !a_blocks, !b_blocks, !C) -> ()
      } else {
        func.call @skip_both(%ring, %scale_ring, %work) : (!ring, !scale_ring, !tw.work) -> ()
      }
    }
  }
}
