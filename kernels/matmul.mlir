// C = A * transpose(B), with A [M, K], B [N, K] and C [M, N]; sums are f32.
// Override a parameter with -DNAME=VALUE.

#has_tma      = #tw.param<"target.has_tma", true>  // The compiler sets these four.
#has_wgmma    = #tw.param<"target.has_wgmma", true>
#has_tcgen05  = #tw.param<"target.has_tcgen05", false>
#shared_bytes = #tw.param<"target.shared_bytes", 232448>
#is_async     = #tw.calc<#has_wgmma or #has_tcgen05>

// A CTA computes BM x BN tiles of C, and steps through K by BK.
#BM     = #tw.param<"BM", 128>
#BN     = #tw.param<"BN", 256>
#BK     = #tw.param<"BK", #tw.calc<min(64, #shared_bytes floordiv 65536 * 32)>>
#stages = #tw.param<"stages", #tw.calc<select(#is_async, 4, 3)>>
#scheduler = #tw.param<"scheduler",
    #tw.scheduler<order = swizzle<16>, cluster = [#tw.calc<select(#is_async, 2, 1)>, 1]>>
// Whether each element of B is read only once, as in decoding.
#streaming = #tw.param<"streaming", false>
// Likewise for A.
#streaming_a = #tw.param<"streaming_a", false>

// A pair of CTAs computes twice the rows, and each CTA loads its half of them.
#cta_group = #tw.calc<1 + pairs(#scheduler)>
#item_rows = #tw.calc<#BM * #cta_group>
// The instructions' M and N. The scheduler may swap the operands, which lets BM be as small as 8.
#swap   = #tw.calc<swaps(#scheduler)>
#mma_m  = #tw.calc<select(#swap, #BN, #BM)>
#mma_n  = #tw.calc<select(#swap, #item_rows, #BN)>

// The consumer warpgroups each own WM x WN of the tile.
#groups = #tw.param<"groups", #tw.calc<#mma_m ceildiv 64>>
// With 2 teams of them, each takes every other tile: ping-pong.
#teams  = #tw.param<"teams", 1>
// They lie along the instructions' M. With bands of 32, tcgen05 runs all 128 of it at once,
// and they lie along the N.
#divides = #tw.calc<#teams eq 1 and #mma_n mod 16 eq 0 and #mma_n mod (8 * #groups) eq 0>
#is_tall = #tw.calc<#has_tcgen05 and #mma_m eq 128 and (#divides or #cta_group eq 2)>
#band    = #tw.param<"band", #tw.calc<select(#is_tall, 32, 16)>>
#along_n = #tw.calc<#swap ne (#band eq 32)>
#WM      = #tw.calc<#item_rows floordiv select(#along_n, 1, #groups)>
#WN      = #tw.calc<#BN floordiv select(#along_n, #groups, 1)>
// With mma.sync, warps that lie along N share the most of what they load.
#by_64s = #tw.calc<#WN mod 64 eq 0>
#layout = #tw.wgmma<transposed = #tw.calc<#swap or #by_64s and not #is_async>, band = #band>
#loading_warps = #tw.calc<select(#has_tma, 1, 4)>

!in  = !tw.param<"dtype", bf16>
!out = !tw.param<"out_dtype", !in>
#a_major = #tw.param<"a_major", #tw.major<row>>
#b_major = #tw.param<"b_major", #tw.major<row>>
#c_major = #tw.param<"c_major", #tw.major<row>>

!A = !tw.matrix<!in, #a_major>
!B = !tw.matrix<!in, #b_major>
!C = !tw.matrix<!out, #c_major>

!a    = !tw.shared<[#BM, #BK], !in, #a_major>
!b    = !tw.shared<[#BN, #BK], !in, #b_major>
!ring = !tw.ring<#stages, [!a, !b]>
!acc  = !tw.regs<[#WM, #WN], f32, #layout>
!c    = !tw.regs<[#WM, #WN], !out, #layout>
!due  = !tw.pending<!acc>

// Returns the first row of A that this CTA loads for an item.
func.func private @gemm.first_row(%work: !tw.work) -> i32 attributes {tw.always_inline} {
  %stride = arith.constant #tw.calc<#item_rows - #BM>
  %m, %n = tw.work.origin %work
  %rank = tw.work.rank %work
  %skipped = arith.muli %rank, %stride : i32
  %row = arith.addi %m, %skipped : i32
  return %row : i32
}

// Fills one slot of the ring for each K step of an item.
func.func private @gemm.produce(%ring: !ring, %work: !tw.work, %A: !A, %B: !B)
    attributes {tw.always_inline} {
  %step = arith.constant #BK
  %m, %n = tw.work.origin %work
  %row = func.call @gemm.first_row(%work) : (!tw.work) -> i32
  %k_begin, %k_end = tw.work.range %work
  scf.for %k = %k_begin to %k_end step %step : i32 {
    tw.ring.fill %ring with %A[%row, %k], %B[%n, %k] {unpadded, streaming = [#streaming_a, #streaming]}
        : !ring, !A, !B
  }
  return
}

// The mainloop: multiplies a warpgroup's part of the slots for K from %begin to %end.
func.func private @gemm.multiply(%ring: !ring, %group: i32, %begin: i32, %end: i32) -> !acc
    attributes {tw.always_inline} {
  %step = arith.constant #BK
  %zero = tw.mma.zero : !due
  %result = scf.for %k = %begin to %end step %step iter_args(%sum = %zero) -> !due : i32 {
    %slot, %a, %b = tw.ring.take %ring : !ring
    %more = tw.mma %a, %b transposed into %sum part %group cta_group #cta_group : !a, !b, !due
    tw.ring.release %slot after %more : !due
    scf.yield %more : !due
  }
  %acc = tw.await %result : !due
  return %acc : !acc
}

// Stores a warpgroup's part of a tile. A tw.include may replace it.
func.func private @gemm.epilogue(%total: !acc, %work: !tw.work, %group: i32, %C: !C)
    attributes {tw.always_inline} {
  %c = tw.cast %total : !acc to !c
  %m, %n = tw.work.part %group of %work : !acc
  tw.store_async %c, %C[%m, %n] : !c, !C
  return
}

// Computes and stores a warpgroup's part of an item.
func.func private @gemm.consume(%ring: !ring, %work: !tw.work, %group: i32, %C: !C)
    attributes {tw.always_inline} {
  %k_begin, %k_end = tw.work.range %work
  %acc = func.call @gemm.multiply(%ring, %group, %k_begin, %k_end) : (!ring, i32, i32, i32) -> !acc

  // Under a split, one of a tile's items gets the sum of them all.
  %total, %is_total = tw.split.reduce %acc part %group of %work : !acc
  scf.if %is_total {
    func.call @gemm.epilogue(%total, %work, %group, %C) : (!acc, !tw.work, i32, !C) -> ()
  }
  return
}

tw.kernel @matmul(%A: !A, %B: !B, %C: !C) {
  %M, %N, %K = tw.match_dims "mk,nk,mn" %A, %B, %C -> "mnk" : !A, !B, !C
  %schedule = tw.schedule #scheduler over matmul(%M, %N, %K) tile [#BM, #BN, #BK]
  %ring = tw.ring : !ring

  // The producer runs ahead of the MMAs, into the next tile too, as far as the ring allows.
  tw.role "load" warps #loading_warps {
    tw.for_each_work %work in %schedule {
      func.call @gemm.produce(%ring, %work, %A, %B) : (!ring, !tw.work, !A, !B) -> ()
    }
  }

  tw.role "multiply" (%group of #groups) warps 4 teams #teams {
    tw.for_each_work %work in %schedule {
      func.call @gemm.consume(%ring, %work, %group, %C) : (!ring, !tw.work, i32, !C) -> ()
    }
  }
}
