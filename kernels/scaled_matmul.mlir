// matmul.mlir with scales, and with f32 sums for FP8:
//   C[m, n] = sum over k of A[m, k] * B[n, k]
//                           * a_blocks[m, k / 128] * b_blocks[k / 128, n / 128]
//             * rows[m] * columns[n]
// The array of a scale that is turned off is never read, and may be empty.

#gemm = #tw.source<"matmul.mlir">
#scheduler     = #tw.alias<#gemm, scheduler>
#BM            = #tw.alias<#gemm, BM>
#BN            = #tw.alias<#gemm, BN>
#BK            = #tw.alias<#gemm, BK>
#groups        = #tw.alias<#gemm, groups>
#loading_warps = #tw.alias<#gemm, loading_warps>
#WM            = #tw.alias<#gemm, WM>
#WN            = #tw.alias<#gemm, WN>
#swap          = #tw.alias<#gemm, swap>
#streaming     = #tw.alias<#gemm, streaming>
#layout        = #tw.alias<#gemm, layout>
!A             = !tw.alias<#gemm, A>
!B             = !tw.alias<#gemm, B>
!C             = !tw.alias<#gemm, C>
!a             = !tw.alias<#gemm, a>
!b             = !tw.alias<#gemm, b>
!ring          = !tw.alias<#gemm, ring>
!acc           = !tw.alias<#gemm, acc>
!c             = !tw.alias<#gemm, c>

#has_rows    = #tw.param<"row_scales", false>
#has_columns = #tw.param<"column_scales", false>
#has_blocks  = #tw.param<"block_scales", false>
// The tensor cores sum this much of K at a time; 0 for all of it.
#interval    = #tw.calc<select(#has_blocks, 128, #tw.param<"interval", 0>)>
// The stages of a ring for the block scales. With 0, the mainloop reads their arrays.
#scale_stages = #tw.param<"scale_stages", 0>
#is_staged    = #tw.calc<#has_blocks and #scale_stages gt 0>
// A warpgroup with 256 columns has registers for the product of only half of them.
#has_halves   = #tw.calc<#is_staged and #WN eq 256>
#PN           = #tw.calc<select(#has_halves, 128, #WN)>

!rows     = memref<?x!tw.param<"row_dtype", f32>, strided<[?], offset: ?>>
!columns  = memref<?x!tw.param<"column_dtype", f32>, strided<[?], offset: ?>>
!block    = !tw.param<"block_dtype", f32>
!a_blocks = memref<?x?x!block, strided<[?, ?], offset: ?>>
!a_block  = memref<?x!block, strided<[?], offset: ?>>
!b_blocks = memref<?x?xf32, strided<[?, ?], offset: ?>>

!by_row    = !tw.row_scales<#WM, enabled = #has_rows>
!by_column = !tw.row_scales<#WN, enabled = #has_columns>
!by_block  = !tw.row_scales<#WM, enabled = #has_blocks>

!of_a       = !tw.shared<[#BM], !block>
!of_b       = !tw.shared<[4], f32>
!scale_ring = !tw.ring<#tw.calc<max(#scale_stages, 1)>, [!of_a, !of_b]>

!product = !tw.regs<[#WM, #PN], f32, #layout>
!due     = !tw.pending<!product>
!halves  = !tw.regs<[#WM, #tw.calc<2 * #PN>], f32, #layout>
!stored  = !tw.regs<[#WM], !block, #tw.rows<#layout>>
!factors = !tw.regs<[#WM], f32, #tw.rows<#layout>>
// Every thread holds it.
!scalar  = tensor<1xf32, #tw.rows<#tw.cyclic<128>>>

func.func private @gemm.produce(!ring, !tw.work, !A, !B) attributes {tw.from = #gemm}
func.func private @multiply(!ring, i32, i32, i32) -> !acc
    attributes {tw.from = #gemm, tw.symbol = @gemm.multiply}

func.func private @is_staged() -> i1 {
  %flag = arith.constant #is_staged
  %is_staged = arith.trunci %flag : i32 to i1
  return %is_staged : i1
}

// Runs on the host.
func.func private @check_blocks(%N: i32, %K: i32, %blocks_of_n: i32, %blocks_of_k: i32) {
  %zero = arith.constant 0 : i32
  %size = arith.constant 128 : i32
  %has_blocks = arith.constant #has_blocks
  %misfit = arith.constant #tw.calc<#interval mod #BK>
  %fits = arith.cmpi eq, %misfit, %zero : i32
  tw.require %fits, "BK must divide the interval"
  scf.if %has_blocks {
    %BK = arith.constant #BK
    %PN = arith.constant #PN
    %rest = arith.remui %size, %PN : i32
    %within = arith.cmpi eq, %rest, %zero : i32
    %aligned = arith.cmpi eq, %BK, %size : i32
    %suits = arith.andi %within, %aligned : i1
    tw.require %suits,
        "block scales need BK = 128, and columns of a warpgroup that divide 128, or 256 with scale_stages"
    %along_n = arith.ceildivui %N, %size : i32
    %along_k = arith.ceildivui %K, %size : i32
    %covers_n = arith.cmpi eq, %blocks_of_n, %along_n : i32
    %covers_k = arith.cmpi eq, %blocks_of_k, %along_k : i32
    %covers = arith.andi %covers_n, %covers_k : i1
    tw.require %covers, "block scales need one entry for each 128 of N and of K"
  }
  return
}

// The mainloop, one interval at a time, each with its block scales.
func.func private @promote(%ring: !ring, %work: !tw.work, %group: i32,
                           %a_blocks: !a_blocks, %b_blocks: !b_blocks) -> !acc {
  %c0 = arith.constant 0 : index
  %size = arith.constant 128 : index
  %one = arith.constant 1.0 : f32
  %zeros = arith.constant dense<0.0> : !acc
  %has_blocks = arith.constant #has_blocks
  %interval = arith.constant #tw.calc<max(#interval, 1)>
  %begin, %end = tw.work.range %work
  %m, %n = tw.work.part %group of %work : !acc
  %index, %row_begin, %row_end = tw.work.group %work
  %rows = memref.dim %a_blocks, %c0 : !a_blocks
  %column = arith.index_castui %n : i32 to index
  %j = arith.divui %column, %size : index

  %acc = scf.for %k = %begin to %end step %interval iter_args(%sum = %zeros) -> !acc : i32 {
    // From the position in all of K, which keeps a split right.
    %position = arith.index_castui %k : i32 to index
    %i = arith.divui %position, %size : index
    %of_b = scf.if %has_blocks -> f32 {
      %scale = memref.load %b_blocks[%i, %j] : !b_blocks
      scf.yield %scale : f32
    } else {
      scf.yield %one : f32
    }
    %of_a = memref.subview %a_blocks[0, %i] [%rows, 1] [1, 1] : !a_blocks to !a_block
    %scales = tw.row_scales.load %of_a[%m] until %row_end times %of_b : !a_block -> !by_block

    %left = arith.subi %end, %k : i32
    %length = arith.minui %left, %interval : i32
    %stop = arith.addi %k, %length : i32
    %part = func.call @multiply(%ring, %group, %k, %stop) : (!ring, i32, i32, i32) -> !acc
    %factors = tw.row_scales.spread %scales along 0 : !by_block -> !acc
    %more = math.fma %part, %factors, %sum : !acc
    scf.yield %more : !acc
  }
  return %acc : !acc
}

// Fills the slots of both rings for an item.
func.func private @produce(%ring: !ring, %scale_ring: !scale_ring, %work: !tw.work, %A: !A, %B: !B,
                           %a_blocks: !a_blocks, %b_blocks: !b_blocks) attributes {tw.always_inline} {
  %is_staged = func.call @is_staged() : () -> i1
  scf.if %is_staged {
    %size = arith.constant 128 : i32
    %m, %n = tw.work.origin %work
    %begin, %end = tw.work.range %work
    %j = arith.divui %n, %size : i32
    %by_step = memref.transpose %a_blocks (m, i) -> (i, m) : !a_blocks to !a_blocks
    scf.for %k = %begin to %end step %size : i32 {
      %i = arith.divui %k, %size : i32
      // Their slot is free first, so this does not hold up the operands.
      tw.ring.fill %scale_ring with %by_step[%i, %m], %b_blocks[%i, %j] : !scale_ring, !a_blocks, !b_blocks
      tw.ring.fill %ring with %A[%m, %k], %B[%n, %k] {unpadded, streaming = [false, #streaming]}
          : !ring, !A, !B
    }
  } else {
    func.call @gemm.produce(%ring, %work, %A, %B) : (!ring, !tw.work, !A, !B) -> ()
  }
  return
}

// Returns a scale of B times those of a warpgroup's rows of A.
func.func private @load_factors(%of_a: !of_a, %of_b: !of_b, %group: i32, %block: i32) -> !factors {
  %stride = arith.constant #tw.calc<not #swap>
  %part = arith.muli %group, %stride : i32
  %stored = tw.shared.load %of_a part %part : !of_a -> !stored
  %by_row = tw.cast %stored : !stored to !factors
  %scalar = tw.shared.load %of_b part %block : !of_b -> !scalar
  %vector = tw.to_vector %scalar : !scalar
  %scale = vector.extract %vector[0] : f32 from vector<1xf32>
  %by_block = tw.splat %scale : !factors
  %factors = arith.mulf %by_row, %by_block : !factors
  return %factors : !factors
}

func.func private @add_product(%product: !product, %factors: !factors, %sum: !product) -> !product {
  %spread = tw.broadcast %factors : !factors -> !product
  %more = math.fma %product, %spread, %sum : !product
  return %more : !product
}

// The mainloop with block scales in their ring. Halves take turns at one accumulator of the MMAs.
func.func private @promote_staged(%ring: !ring, %scale_ring: !scale_ring, %work: !tw.work, %group: i32)
    -> !acc attributes {tw.always_inline} {
  %size = arith.constant 128 : i32
  %halves = arith.constant #has_halves
  %has_halves = arith.trunci %halves : i32 to i1
  %zeros = arith.constant dense<0.0> : !product
  %begin, %end = tw.work.range %work
  %m, %n = tw.work.origin %work
  %own_m, %own_n = tw.work.part %group of %work : !acc
  %first_j = arith.divui %n, %size : i32
  %own_j = arith.divui %own_n, %size : i32
  %left_block = arith.subi %own_j, %first_j : i32
  %right_block = arith.addi %left_block, %halves : i32
  %left_part = arith.shli %group, %halves : i32
  %right_part = arith.addi %left_part, %halves : i32

  %sums:2 = scf.for %k = %begin to %end step %size
      iter_args(%left = %zeros, %right = %zeros) -> (!product, !product) : i32 {
    %slot, %a, %b = tw.ring.take %ring : !ring
    %zero = tw.mma.zero : !due
    %due = tw.mma %a, %b transposed into %zero part %left_part : !a, !b, !due
    // The scales are read while the MMA runs.
    %scale_slot, %of_a, %of_b = tw.ring.take %scale_ring : !scale_ring
    %of_left = func.call @load_factors(%of_a, %of_b, %group, %left_block) : (!of_a, !of_b, i32, i32) -> !factors
    %of_right = func.call @load_factors(%of_a, %of_b, %group, %right_block) : (!of_a, !of_b, i32, i32) -> !factors
    tw.ring.release %scale_slot
    %first = tw.await %due : !due
    %more:2 = scf.if %has_halves -> (!product, !product) {
      %new_left = func.call @add_product(%first, %of_left, %left) : (!product, !factors, !product) -> !product
      %settled = tw.settle %new_left : !product
      %again = tw.mma.zero : !due
      %next = tw.mma %a, %b transposed into %again part %right_part : !a, !b, !due
      %second = tw.await %next : !due
      tw.ring.release %slot
      %new_right = func.call @add_product(%second, %of_right, %right) : (!product, !factors, !product) -> !product
      scf.yield %settled, %new_right : !product, !product
    } else {
      tw.ring.release %slot
      %new_left = func.call @add_product(%first, %of_left, %left) : (!product, !factors, !product) -> !product
      scf.yield %new_left, %right : !product, !product
    }
    scf.yield %more#0, %more#1 : !product, !product
  }
  // Without halves, the left one is all.
  %both = tw.concat %sums#0, %sums#1 along 1 : !product, !product -> !halves
  %acc = tw.slice %both[0, 0] : !halves to !acc
  return %acc : !acc
}

// Passes over an item's slots.
func.func private @skip(%ring: !ring, %work: !tw.work) {
  %step = arith.constant #BK
  %begin, %end = tw.work.range %work
  scf.for %k = %begin to %end step %step : i32 {
    %slot, %a, %b = tw.ring.take %ring : !ring
    tw.ring.release %slot
  }
  return
}

// The same in both rings.
func.func private @skip_both(%ring: !ring, %scale_ring: !scale_ring, %work: !tw.work) {
  %is_staged = func.call @is_staged() : () -> i1
  scf.if %is_staged {
    %step = arith.constant #BK
    %begin, %end = tw.work.range %work
    scf.for %k = %begin to %end step %step : i32 {
      %scale_slot, %of_a, %of_b = tw.ring.take %scale_ring : !scale_ring
      tw.ring.release %scale_slot
      %slot, %a, %b = tw.ring.take %ring : !ring
      tw.ring.release %slot
    }
  } else {
    func.call @skip(%ring, %work) : (!ring, !tw.work) -> ()
  }
  return
}

// Whether a warpgroup's share of an item has any element. One that has none
// leaves the tensor cores to the others.
func.func private @has_elements(%work: !tw.work, %group: i32, %N: i32) -> i1 {
  %m, %n = tw.work.part %group of %work : !acc
  %index, %row_begin, %row_end = tw.work.group %work
  %has_rows = arith.cmpi ult, %m, %row_end : i32
  %has_columns = arith.cmpi ult, %n, %N : i32
  %both = arith.andi %has_rows, %has_columns : i1
  return %both : i1
}

// Reads the scales of a warpgroup's share of an item. They arrive while the MMAs run.
func.func private @load_scales(%work: !tw.work, %group: i32, %N: i32, %scale: f32,
                               %rows: !rows, %columns: !columns) -> (!by_row, !by_column)
    attributes {tw.always_inline} {
  %one = arith.constant 1.0 : f32
  %m, %n = tw.work.part %group of %work : !acc
  %index, %row_begin, %row_end = tw.work.group %work
  %by_row = tw.row_scales.load %rows[%m] until %row_end times %scale : !rows -> !by_row
  %by_column = tw.row_scales.load %columns[%n] until %N times %one : !columns -> !by_column
  return %by_row, %by_column : !by_row, !by_column
}

func.func private @apply_scales(%total: !acc, %by_row: !by_row, %by_column: !by_column) -> !acc
    attributes {tw.always_inline} {
  %row_factors = tw.row_scales.spread %by_row along 0 : !by_row -> !acc
  %column_factors = tw.row_scales.spread %by_column along 1 : !by_column -> !acc
  %by_rows = arith.mulf %total, %row_factors : !acc
  %scaled = arith.mulf %by_rows, %column_factors : !acc
  return %scaled : !acc
}

// The mainloop, with or without promotion.
func.func private @accumulate(%ring: !ring, %work: !tw.work, %group: i32,
                              %a_blocks: !a_blocks, %b_blocks: !b_blocks) -> !acc
    attributes {tw.always_inline} {
  %zero = arith.constant 0 : i32
  %interval = arith.constant #interval
  %promotes = arith.cmpi ne, %interval, %zero : i32
  %acc = scf.if %promotes -> !acc {
    %sum = func.call @promote(%ring, %work, %group, %a_blocks, %b_blocks)
        : (!ring, !tw.work, i32, !a_blocks, !b_blocks) -> !acc
    scf.yield %sum : !acc
  } else {
    %begin, %end = tw.work.range %work
    %sum = func.call @multiply(%ring, %group, %begin, %end) : (!ring, i32, i32, i32) -> !acc
    scf.yield %sum : !acc
  }
  return %acc : !acc
}

// The same from both rings.
func.func private @mainloop(%ring: !ring, %scale_ring: !scale_ring, %work: !tw.work, %group: i32,
                            %a_blocks: !a_blocks, %b_blocks: !b_blocks) -> !acc
    attributes {tw.always_inline} {
  %is_staged = func.call @is_staged() : () -> i1
  %acc = scf.if %is_staged -> !acc {
    %sum = func.call @promote_staged(%ring, %scale_ring, %work, %group)
        : (!ring, !scale_ring, !tw.work, i32) -> !acc
    scf.yield %sum : !acc
  } else {
    %sum = func.call @accumulate(%ring, %work, %group, %a_blocks, %b_blocks)
        : (!ring, !tw.work, i32, !a_blocks, !b_blocks) -> !acc
    scf.yield %sum : !acc
  }
  return %acc : !acc
}

// As in matmul.mlir, but it stops at the end of the item's group.
func.func private @gemm.epilogue(%total: !acc, %work: !tw.work, %group: i32, %C: !C)
    attributes {tw.always_inline} {
  %m, %n = tw.work.part %group of %work : !acc
  %index, %row_begin, %row_end = tw.work.group %work
  %c = tw.cast %total : !acc to !c
  tw.store_async %c, %C[%m, %n] until %row_end : !c, !C
  return
}

// Adds up a tile's splits, and stores the total with its scales.
func.func private @finish(%acc: !acc, %by_row: !by_row, %by_column: !by_column, %work: !tw.work,
                          %group: i32, %C: !C) attributes {tw.always_inline} {
  %total, %is_total = tw.split.reduce %acc part %group of %work : !acc
  scf.if %is_total {
    %scaled = func.call @apply_scales(%total, %by_row, %by_column) : (!acc, !by_row, !by_column) -> !acc
    func.call @gemm.epilogue(%scaled, %work, %group, %C) : (!acc, !tw.work, i32, !C) -> ()
  }
  return
}

// Computes and stores a warpgroup's share of an item, times %scale.
func.func private @compute(%ring: !ring, %work: !tw.work, %group: i32, %N: i32, %scale: f32,
                           %rows: !rows, %columns: !columns,
                           %a_blocks: !a_blocks, %b_blocks: !b_blocks, %C: !C) {
  %by_row, %by_column = func.call @load_scales(%work, %group, %N, %scale, %rows, %columns)
      : (!tw.work, i32, i32, f32, !rows, !columns) -> (!by_row, !by_column)
  %acc = func.call @accumulate(%ring, %work, %group, %a_blocks, %b_blocks)
      : (!ring, !tw.work, i32, !a_blocks, !b_blocks) -> !acc
  func.call @finish(%acc, %by_row, %by_column, %work, %group, %C)
      : (!acc, !by_row, !by_column, !tw.work, i32, !C) -> ()
  return
}

// The same from both rings.
func.func private @consume(%ring: !ring, %scale_ring: !scale_ring, %work: !tw.work, %group: i32, %N: i32,
                           %scale: f32, %rows: !rows, %columns: !columns,
                           %a_blocks: !a_blocks, %b_blocks: !b_blocks, %C: !C) {
  %is_staged = func.call @is_staged() : () -> i1
  scf.if %is_staged {
    %by_row, %by_column = func.call @load_scales(%work, %group, %N, %scale, %rows, %columns)
        : (!tw.work, i32, i32, f32, !rows, !columns) -> (!by_row, !by_column)
    %acc = func.call @promote_staged(%ring, %scale_ring, %work, %group)
        : (!ring, !scale_ring, !tw.work, i32) -> !acc
    func.call @finish(%acc, %by_row, %by_column, %work, %group, %C)
        : (!acc, !by_row, !by_column, !tw.work, i32, !C) -> ()
  } else {
    func.call @compute(%ring, %work, %group, %N, %scale, %rows, %columns, %a_blocks, %b_blocks, %C)
        : (!ring, !tw.work, i32, i32, f32, !rows, !columns, !a_blocks, !b_blocks, !C) -> ()
  }
  return
}

tw.kernel @scaled_matmul(%A: !A, %B: !B, %rows: !rows, %columns: !columns,
                         %a_blocks: !a_blocks, %b_blocks: !b_blocks, %C: !C) {
  %M, %N, %K = tw.match_dims "mk,nk,mn" %A, %B, %C -> "mnk" : !A, !B, !C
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
      %has_elements = func.call @has_elements(%work, %group, %N) : (!tw.work, i32, i32) -> i1
      scf.if %has_elements {
        func.call @consume(%ring, %scale_ring, %work, %group, %N, %one, %rows, %columns, %a_blocks, %b_blocks, %C)
            : (!ring, !scale_ring, !tw.work, i32, i32, f32, !rows, !columns, !a_blocks, !b_blocks, !C) -> ()
      } else {
        func.call @skip_both(%ring, %scale_ring, %work) : (!ring, !scale_ring, !tw.work) -> ()
      }
    }
  }
}
