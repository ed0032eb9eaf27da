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
#along_n       = #tw.alias<#gemm, along_n>
#cta_group     = #tw.alias<#gemm, cta_group>
#item_rows     = #tw.alias<#gemm, item_rows>
#has_tcgen05   = #tw.alias<#gemm, has_tcgen05>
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
// A warpgroup with 64 x 256 sums has registers for the product of only half of them.
#has_halves  = #tw.calc<#has_blocks and #WM eq 64 and #WN eq 256 and not #swap>
#PN          = #tw.calc<select(#has_halves, 128, #WN)>
// The stages of a ring for the block scales. With 0, or with halves, the mainloop reads their arrays.
#scale_stages = #tw.param<"scale_stages", 0>
#is_staged    = #tw.calc<#has_blocks and #scale_stages gt 0 and not #has_halves>

!rows     = memref<?x!tw.param<"row_dtype", f32>, strided<[?], offset: ?>>
!columns  = memref<?x!tw.param<"column_dtype", f32>, strided<[?], offset: ?>>
!block    = !tw.param<"block_dtype", f32>
!a_blocks = memref<?x?x!block, strided<[?, ?], offset: ?>>
!a_block  = memref<?x!block, strided<[?], offset: ?>>
!b_blocks = memref<?x?xf32, strided<[?, ?], offset: ?>>

!by_row    = !tw.row_scales<#WM, enabled = #has_rows>
!by_column = !tw.row_scales<#WN, enabled = #has_columns>
!by_block  = !tw.row_scales<#WM, enabled = #has_blocks>

!of_a       = !tw.shared<[#item_rows], !block>
!of_b       = !tw.shared<[4], f32>
!scale_ring = !tw.ring<#tw.calc<max(#scale_stages, 1)>, [!of_a, !of_b]>

!due      = !tw.pending<!acc>
!half     = !tw.regs<[#WM, #PN], f32, #layout>
!half_due = !tw.pending<!half>
!pair     = vector<2x!block>
!halves   = !tw.regs<[#WM, #tw.calc<2 * #PN>], f32, #layout>
!stored   = !tw.regs<[#WM], !block, #tw.rows<#layout>>
!factors  = !tw.regs<[#WM], f32, #tw.rows<#layout>>
!indices  = !tw.regs<[#WM], i32, #tw.rows<#layout>>
!flags    = !tw.regs<[#WM], i1, #tw.rows<#layout>>
// Every thread holds it.
!scalar   = tensor<1xf32, #tw.rows<#tw.cyclic<128>>>

func.func private @gemm.first_row(!tw.work) -> i32 attributes {tw.from = #gemm}
func.func private @gemm.produce(!ring, !tw.work, !A, !B) attributes {tw.from = #gemm}
func.func private @multiply(!ring, i32, i32, i32) -> !acc
    attributes {tw.from = #gemm, tw.symbol = @gemm.multiply}

func.func private @is_staged() -> i1 {
  %flag = arith.constant #is_staged
  %is_staged = arith.trunci %flag : i32 to i1
  return %is_staged : i1
}

func.func private @has_halves() -> i1 {
  %flag = arith.constant #has_halves
  %has_halves = arith.trunci %flag : i32 to i1
  return %has_halves : i1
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
        "block scales need BK = 128, and columns of a warpgroup that divide 128, or 256 in 64 rows"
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
  %own_j = arith.divui %column, %size : index
  // With tcgen05, a warpgroup past the last column takes part too.
  %c1 = arith.constant 1 : index
  %may_lie_outside = arith.constant #has_tcgen05
  %J = memref.dim %b_blocks, %c1 : !b_blocks
  %last_j = arith.subi %J, %c1 : index
  %nearest_j = arith.minui %own_j, %last_j : index
  %j = arith.select %may_lie_outside, %nearest_j, %own_j : index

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
    %row = func.call @gemm.first_row(%work) : (!tw.work) -> i32
    %j = arith.divui %n, %size : i32
    %by_step = memref.transpose %a_blocks (m, i) -> (i, m) : !a_blocks to !a_blocks
    scf.for %k = %begin to %end step %size : i32 {
      %i = arith.divui %k, %size : i32
      // Their slot is free first, so this does not hold up the operands.
      tw.ring.fill %scale_ring with %by_step[%i, %m], %b_blocks[%i, %j] : !scale_ring, !a_blocks, !b_blocks
      tw.ring.fill %ring with %A[%row, %k], %B[%n, %k] {unpadded, streaming = [false, #streaming]}
          : !ring, !A, !B
    }
  } else {
    func.call @gemm.produce(%ring, %work, %A, %B) : (!ring, !tw.work, !A, !B) -> ()
  }
  return
}

// The mainloop with block scales in their ring.
func.func private @promote_staged(%ring: !ring, %scale_ring: !scale_ring, %work: !tw.work, %group: i32)
    -> !acc attributes {tw.always_inline} {
  %size = arith.constant 128 : i32
  %zeros = arith.constant dense<0.0> : !acc
  %stride = arith.constant #tw.calc<not #along_n>
  %begin, %end = tw.work.range %work
  %m, %n = tw.work.origin %work
  %own_m, %own_n = tw.work.part %group of %work : !acc
  %first_j = arith.divui %n, %size : i32
  %own_j = arith.divui %own_n, %size : i32
  %block = arith.subi %own_j, %first_j : i32
  %rows = arith.muli %group, %stride : i32

  %acc = scf.for %k = %begin to %end step %size iter_args(%sum = %zeros) -> !acc : i32 {
    %slot, %a, %b = tw.ring.take %ring : !ring
    %zero = tw.mma.zero : !due
    %due = tw.mma %a, %b transposed into %zero part %group cta_group #cta_group : !a, !b, !due
    // The scales are read while the MMA runs.
    %scale_slot, %of_a, %of_b = tw.ring.take %scale_ring : !scale_ring
    %stored = tw.shared.load %of_a part %rows : !of_a -> !stored
    %by_row = tw.cast %stored : !stored to !factors
    %scalar = tw.shared.load %of_b part %block : !of_b -> !scalar
    %vector = tw.to_vector %scalar : !scalar
    %scale = vector.extract %vector[0] : f32 from vector<1xf32>
    %by_block = tw.splat %scale : !factors
    %factors = arith.mulf %by_row, %by_block : !factors
    tw.ring.release %scale_slot
    %product = tw.await %due : !due
    tw.ring.release %slot
    %spread = tw.broadcast %factors : !factors -> !acc
    %more = math.fma %product, %spread, %sum : !acc
    scf.yield %more : !acc
  }
  return %acc : !acc
}

// Returns the position nearest to %first + %offset that a dimension has.
func.func private @clamp(%first: i32, %offset: i32, %size: index) -> index {
  %one = arith.constant 1 : i32
  %count = arith.index_castui %size : index to i32
  %last = arith.subi %count, %one : i32
  %wanted = arith.addi %first, %offset : i32
  %nearest = arith.minui %wanted, %last : i32
  %position = arith.index_castui %nearest : i32 to index
  return %position : index
}

// Reads the scales of the four steps from %k on. Four lanes have the same two rows, and each
// takes one step. Those in even rows take B's scale for the left half, and the others for the right.
func.func private @load_batch(%a_blocks: !a_blocks, %b_blocks: !b_blocks, %m: i32, %n: i32, %k: i32)
    -> (!pair, f32) attributes {tw.always_inline} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %two = arith.constant 2 : i32
  %four = arith.constant 4 : i32
  %size = arith.constant 128 : i32
  %M = memref.dim %a_blocks, %c0 : !a_blocks
  %I = memref.dim %b_blocks, %c0 : !b_blocks
  %J = memref.dim %b_blocks, %c1 : !b_blocks
  %all_rows = tw.iota along 0 : tensor<64xi32, #tw.rows>
  %own_rows = tw.to_vector %all_rows : tensor<64xi32, #tw.rows>
  %rows:2 = vector.to_elements %own_rows : vector<2xi32>
  %id = gpu.lane_id
  %lane = arith.index_castui %id : index to i32
  %step = arith.remui %lane, %four : i32
  %half = arith.remui %rows#0, %two : i32
  %first_i = arith.divui %k, %size : i32
  %first_j = arith.divui %n, %size : i32
  %upper = func.call @clamp(%m, %rows#0, %M) : (i32, i32, index) -> index
  %lower = func.call @clamp(%m, %rows#1, %M) : (i32, i32, index) -> index
  %i = func.call @clamp(%first_i, %step, %I) : (i32, i32, index) -> index
  %j = func.call @clamp(%first_j, %half, %J) : (i32, i32, index) -> index
  %of_upper = memref.load %a_blocks[%upper, %i] : !a_blocks
  %of_lower = memref.load %a_blocks[%lower, %i] : !a_blocks
  %of_b = memref.load %b_blocks[%i, %j] : !b_blocks
  %batch = vector.from_elements %of_upper, %of_lower : !pair
  return %batch, %of_b : !pair, f32
}

// Returns the factors of both halves for the step at %k, from the lanes that have read them.
func.func private @pick_factors(%of_a: !pair, %of_b: f32, %k: i32) -> (!factors, !factors)
    attributes {tw.always_inline} {
  %four = arith.constant 4 : i32
  %lanes = arith.constant 32 : i32
  %size = arith.constant 128 : i32
  %eights = arith.constant dense<8> : !indices
  %i = arith.divui %k, %size : i32
  %step = arith.remui %i, %four : i32
  %in_odd_row = arith.addi %step, %four : i32
  %id = gpu.lane_id
  %lane = arith.index_castui %id : index to i32
  %own_step = arith.remui %lane, %four : i32
  %first_lane = arith.subi %lane, %own_step : i32
  %in_own_row = arith.addi %first_lane, %step : i32
  %stored = tw.from_vector %of_a : tensor<64x!block, #tw.rows>
  %wide = tw.cast %stored : tensor<64x!block, #tw.rows> to tensor<64xf32, #tw.rows>
  %vector = tw.to_vector %wide : tensor<64xf32, #tw.rows>
  %own:2 = vector.to_elements %vector : vector<2xf32>
  %upper:2 = gpu.shuffle idx %own#0, %in_own_row, %lanes : f32
  %lower:2 = gpu.shuffle idx %own#1, %in_own_row, %lanes : f32
  %left:2 = gpu.shuffle idx %of_b, %step, %lanes : f32
  %right:2 = gpu.shuffle idx %of_b, %in_odd_row, %lanes : f32

  %rows = tw.iota along 0 : !indices
  %bit = arith.andi %rows, %eights : !indices
  %is_lower = arith.cmpi eq, %bit, %eights : !indices
  %uppers = tw.splat %upper#0 : !factors
  %lowers = tw.splat %lower#0 : !factors
  %lefts = tw.splat %left#0 : !factors
  %rights = tw.splat %right#0 : !factors
  %by_row = arith.select %is_lower, %lowers, %uppers : !flags, !factors
  %of_left = arith.mulf %by_row, %lefts : !factors
  %of_right = arith.mulf %by_row, %rights : !factors
  return %of_left, %of_right : !factors, !factors
}

func.func private @start_half(%a: !a, %b: !b, %group: i32, %half: i32) -> !half_due {
  %two = arith.constant 2 : i32
  %first = arith.muli %group, %two : i32
  %part = arith.addi %first, %half : i32
  %zero = tw.mma.zero : !half_due
  %due = tw.mma %a, %b transposed into %zero part %part : !a, !b, !half_due
  return %due : !half_due
}

func.func private @add_half(%due: !half_due, %factors: !factors, %sum: !half) -> !half {
  %product = tw.await %due : !half_due
  %spread = tw.broadcast %factors : !factors -> !half
  %more = math.fma %product, %spread, %sum : !half
  return %more : !half
}

// The mainloop with halves, which take turns at one accumulator of the MMAs. Two warpgroups keep the
// tensor cores busy only if each does little but add between its MMAs. So a step begins while the
// right half of the one before runs, and it waits for no ring of scales.
func.func private @promote_halves(%ring: !ring, %work: !tw.work, %group: i32,
                                  %a_blocks: !a_blocks, %b_blocks: !b_blocks) -> !acc
    attributes {tw.always_inline} {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %size = arith.constant 128 : i32
  %span = arith.constant 512 : i32
  %zeros = arith.constant dense<0.0> : !half
  %begin, %end = tw.work.range %work
  %m, %n = tw.work.part %group of %work : !acc
  %has_steps = arith.cmpi slt, %begin, %end : i32
  %sums:2 = scf.if %has_steps -> (!half, !half) {
    %past = arith.remui %begin, %span : i32
    %aligned = arith.subi %begin, %past : i32
    %second = arith.addi %begin, %size : i32
    %first:2 = func.call @load_batch(%a_blocks, %b_blocks, %m, %n, %aligned)
        : (!a_blocks, !b_blocks, i32, i32, i32) -> (!pair, f32)

    // The first scales arrive, and the right sums are cleared, while the first MMA runs.
    %first_slot, %first_a, %first_b = tw.ring.take %ring : !ring
    %left_due = func.call @start_half(%first_a, %first_b, %group, %c0) : (!a, !b, i32, i32) -> !half_due
    %no_right = tw.settle %zeros : !half
    %of_first:2 = func.call @pick_factors(%first#0, %first#1, %begin) : (!pair, f32, i32) -> (!factors, !factors)
    %first_sum = func.call @add_half(%left_due, %of_first#0, %zeros) : (!half_due, !factors, !half) -> !half
    %first_left = tw.settle %first_sum : !half
    %right_due = func.call @start_half(%first_a, %first_b, %group, %c1) : (!a, !b, i32, i32) -> !half_due
    tw.ring.release %first_slot after %right_due : !half_due

    %all:6 = scf.for %from = %aligned to %end step %span
        iter_args(%l = %first_left, %r = %no_right, %d = %right_due, %f = %of_first#1,
                  %of_a = %first#0, %of_b = %first#1)
        -> (!half, !half, !half_due, !factors, !pair, f32) : i32 {
      %next = arith.addi %from, %span : i32
      %ahead:2 = func.call @load_batch(%a_blocks, %b_blocks, %m, %n, %next)
          : (!a_blocks, !b_blocks, i32, i32, i32) -> (!pair, f32)
      %start = arith.maxui %from, %second : i32
      %stop = arith.minui %next, %end : i32
      %more:4 = scf.for %k = %start to %stop step %size
          iter_args(%left = %l, %right = %r, %running = %d, %of_running = %f)
          -> (!half, !half, !half_due, !factors) : i32 {
        %of_left, %of_right = func.call @pick_factors(%of_a, %of_b, %k) : (!pair, f32, i32) -> (!factors, !factors)
        %slot, %a, %b = tw.ring.take %ring : !ring
        %right_sum = func.call @add_half(%running, %of_running, %right) : (!half_due, !factors, !half) -> !half
        %new_right = tw.settle %right_sum : !half
        %due = func.call @start_half(%a, %b, %group, %c0) : (!a, !b, i32, i32) -> !half_due
        %left_sum = func.call @add_half(%due, %of_left, %left) : (!half_due, !factors, !half) -> !half
        %new_left = tw.settle %left_sum : !half
        %started = func.call @start_half(%a, %b, %group, %c1) : (!a, !b, i32, i32) -> !half_due
        tw.ring.release %slot after %started : !half_due
        scf.yield %new_left, %new_right, %started, %of_right : !half, !half, !half_due, !factors
      }
      scf.yield %more#0, %more#1, %more#2, %more#3, %ahead#0, %ahead#1
          : !half, !half, !half_due, !factors, !pair, f32
    }
    %right = func.call @add_half(%all#2, %all#3, %all#1) : (!half_due, !factors, !half) -> !half
    scf.yield %all#0, %right : !half, !half
  } else {
    // Otherwise each item would clear these before the branch.
    %no_left = tw.settle %zeros : !half
    %no_right = tw.settle %zeros : !half
    scf.yield %no_left, %no_right : !half, !half
  }
  // The slice only gives it a type that holds without halves too.
  %both = tw.concat %sums#0, %sums#1 along 1 : !half, !half -> !halves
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
// leaves the tensor cores to the others, unless one tcgen05 MMA serves them all.
func.func private @has_elements(%work: !tw.work, %group: i32, %N: i32) -> i1 {
  %m, %n = tw.work.part %group of %work : !acc
  %index, %row_begin, %row_end = tw.work.group %work
  %has_rows = arith.cmpi ult, %m, %row_end : i32
  %has_columns = arith.cmpi ult, %n, %N : i32
  %both = arith.andi %has_rows, %has_columns : i1
  %is_one_mma = arith.constant #has_tcgen05
  %takes_part = arith.ori %both, %is_one_mma : i1
  return %takes_part : i1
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
  %has_halves = func.call @has_halves() : () -> i1
  %acc = scf.if %promotes -> !acc {
    %sum = scf.if %has_halves -> !acc {
      %both = func.call @promote_halves(%ring, %work, %group, %a_blocks, %b_blocks)
          : (!ring, !tw.work, i32, !a_blocks, !b_blocks) -> !acc
      scf.yield %both : !acc
    } else {
      %whole = func.call @promote(%ring, %work, %group, %a_blocks, %b_blocks)
          : (!ring, !tw.work, i32, !a_blocks, !b_blocks) -> !acc
      scf.yield %whole : !acc
    }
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
  %early:2 = func.call @load_scales(%work, %group, %N, %scale, %rows, %columns)
      : (!tw.work, i32, i32, f32, !rows, !columns) -> (!by_row, !by_column)
  %acc = func.call @accumulate(%ring, %work, %group, %a_blocks, %b_blocks)
      : (!ring, !tw.work, i32, !a_blocks, !b_blocks) -> !acc
  // Halves leave no registers to keep them in.
  %has_halves = func.call @has_halves() : () -> i1
  %by_row, %by_column = scf.if %has_halves -> (!by_row, !by_column) {
    %late:2 = func.call @load_scales(%work, %group, %N, %scale, %rows, %columns)
        : (!tw.work, i32, i32, f32, !rows, !columns) -> (!by_row, !by_column)
    scf.yield %late#0, %late#1 : !by_row, !by_column
  } else {
    scf.yield %early#0, %early#1 : !by_row, !by_column
  }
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
