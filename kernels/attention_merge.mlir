// Combines the parts of split attention. Each is weighted by the exponential of
// its log-sum-exp. The parts of batch entry b are a run of entries of the inputs:
// from offsets[b] to offsets[b + 1] if `planned`, and else the b-th of equal runs.

#depth   = #tw.param<"depth", 128>
#planned = #tw.param<"planned", false>
#has_lse = #tw.param<"lse", false>
!out     = !tw.param<"out_dtype", bf16>

!parts  = memref<?x?x?x?xf32, strided<[?, ?, ?, 1], offset: ?>>
!O      = memref<?x?x?x?x!out, strided<[?, ?, ?, ?], offset: ?>>
!L      = memref<?x?x?xf32, strided<[?, ?, ?], offset: ?>>
!list   = memref<?xi32, strided<[?], offset: ?>>
!sum    = !tw.regs<[#depth], f32, #tw.cyclic<#depth>>
!result = !tw.regs<[#depth], !out, #tw.cyclic<#depth>>

tw.kernel @attention_merge(%parts: !parts, %part_lse: !L, %offsets: !list, %O: !O, %L: !L) {
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %nothing = arith.constant 0.0 : f32
  %unit = arith.constant 1.0 : f32
  %lowest = arith.constant 0xFF800000 : f32
  %log2_e = arith.constant 1.44269504 : f32
  %zeros = arith.constant dense<0.0> : !sum
  %depth = arith.constant #depth
  %is_planned = arith.constant #planned
  %has_lse = arith.constant #has_lse

  %P, %B, %H, %S, %D = tw.match_dims "phsd,phs,bhsd" %parts, %part_lse, %O -> "pbhsd" : !parts, !L, !O
  scf.if %has_lse { tw.match_dims "bhs,bhsd" %L, %O -> "" : !L, !O }
  %fits = arith.cmpi ule, %D, %depth : i32
  tw.require %fits, "the head size must be at most the parameter 'depth'"
  scf.if %is_planned {
    %bounds = tw.match_dims "n" %offsets -> "n" : !list
    %has_all = arith.cmpi ugt, %bounds, %B : i32
    tw.require %has_all, "the offsets need one more entry than O has batch entries"
  }
  %some = arith.maxui %B, %one : i32
  %run = arith.divui %P, %some : i32
  %schedule = tw.schedule #tw.scheduler<dispatch = transient>
      over attention(%B, %H, %H, %S, %zero) tile [1, 1]

  tw.role "merge" warps #tw.calc<#depth floordiv 32> {
    tw.for_each_work %work in %schedule {
      %entry, %row_begin, %row_end = tw.work.group %work
      %row, %column = tw.work.origin %work
      %head = tw.work.head %work
      %b = arith.index_castui %entry : i32 to index
      %h = arith.index_castui %head : i32 to index
      %s = arith.index_castui %row : i32 to index
      %first, %last = scf.if %is_planned -> (i32, i32) {
        %next = arith.addi %b, %c1 : index
        %begin = memref.load %offsets[%b] : !list
        %end = memref.load %offsets[%next] : !list
        %bounded = arith.minui %end, %P : i32
        scf.yield %begin, %bounded : i32, i32
      } else {
        %begin = arith.muli %entry, %run : i32
        %end = arith.addi %begin, %run : i32
        scf.yield %begin, %end : i32, i32
      }

      %sum, %max, %mass = scf.for unsigned %part = %first to %last step %one
          iter_args(%old_sum = %zeros, %old_max = %lowest, %old_mass = %nothing)
          -> (!sum, f32, f32) : i32 {
        %p = arith.index_castui %part : i32 to index
        %lse = memref.load %part_lse[%p, %h, %s] : !L
        %values = tw.load %parts[%part, %head, %row, %zero] : !parts -> !sum
        %new_max = arith.maximumf %old_max, %lse : f32
        %is_empty = arith.cmpf oeq, %new_max, %lowest : f32
        %bias = arith.select %is_empty, %nothing, %new_max : f32
        %drop = arith.subf %old_max, %bias : f32
        %gap = arith.subf %lse, %bias : f32
        %drop_2 = arith.mulf %drop, %log2_e : f32
        %gap_2 = arith.mulf %gap, %log2_e : f32
        %shrink = math.exp2 %drop_2 fastmath<afn> : f32
        %weight = math.exp2 %gap_2 fastmath<afn> : f32
        %shrinks = tw.splat %shrink : !sum
        %weights = tw.splat %weight : !sum
        %weighted = arith.mulf %values, %weights : !sum
        %new_sum = math.fma %old_sum, %shrinks, %weighted : !sum
        %new_mass = math.fma %old_mass, %shrink, %weight : f32
        scf.yield %new_sum, %new_max, %new_mass : !sum, f32, f32
      // The loads of several parts then wait together.
      } {loop_annotation = #llvm.loop_annotation<unroll = <count = 16>>}

      %is_empty = arith.cmpf oeq, %mass, %nothing : f32
      %divisor = arith.select %is_empty, %unit, %mass : f32
      %divisors = tw.splat %divisor : !sum
      %normalized = arith.divf %sum, %divisors : !sum
      %result = tw.cast %normalized : !sum to !result
      tw.store %result, %O[%entry, %head, %row, %zero] : !result, !O
      %thread = tw.role.thread
      %is_first = arith.cmpi eq, %thread, %zero : i32
      %writes_lse = arith.andi %has_lse, %is_first : i1
      scf.if %writes_lse {
        %logarithm = math.log %divisor : f32
        %lse = arith.addf %max, %logarithm : f32
        memref.store %lse, %L[%b, %h, %s] : !L
      }
    }
  }
}
