// Plans decode.mlir for up to 1024 queries, from %first on, with one thread each.
// Row t of `plan` gets query t's sequence, that sequence's first row of keys, and
// how many of them the query sees. Each query gets a share of `budget` parts by
// its keys, and at least one; `offsets` gets their bounds.
//
// The offsets and `used` mean what they do in attention.mlir, and may be empty.
// Without query offsets, each sequence has %length queries.

#causal = #tw.param<"causal", false>
// A part is worth its cost from this many keys on.
#least  = #tw.param<"least", 256>

!list    = memref<?xi32, strided<[?], offset: ?>>
!plan    = memref<?x3xi32>
!counts  = memref<1024xi32, #gpu.address_space<workgroup>>

// Returns list[i + step], or %otherwise if there is no such entry.
func.func private @read(%list: !list, %i: i32, %step: i32, %otherwise: i32) -> i32 {
  %c0 = arith.constant 0 : index
  %sum = arith.addi %i, %step : i32
  %index = arith.index_castui %sum : i32 to index
  %length = memref.dim %list, %c0 : !list
  %exists = arith.cmpi ult, %index, %length : index
  %value = scf.if %exists -> i32 {
    %entry = memref.load %list[%index] : !list
    scf.yield %entry : i32
  } else {
    scf.yield %otherwise : i32
  }
  return %value : i32
}

// Shares each thread's %count, and returns the sum of those of the first %threads.
func.func private @add_up(%counts: !counts, %count: i32, %threads: index) -> i64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i64
  %thread = gpu.thread_id x
  memref.store %count, %counts[%thread] : !counts
  gpu.barrier
  %total = scf.for %i = %c0 to %threads step %c1 iter_args(%sum = %zero) -> i64 {
    %other = memref.load %counts[%i] : !counts
    %wide = arith.extui %other : i32 to i64
    %more = arith.addi %sum, %wide : i64
    scf.yield %more : i64
  }
  return %total : i64
}

tw.kernel @decode_plan(%first: i32, %sequences: i32, %length: i32, %room: i32, %budget: i32,
                       %q_offsets: !list, %k_offsets: !list, %used: !list,
                       %plan: !plan, %offsets: !list) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %most = arith.constant 1024 : i32
  %least = arith.constant #least
  %is_causal = arith.constant #causal
  %T, %bounds = tw.match_dims "tf,n" %plan, %offsets -> "tn" : !plan, !list
  %fits = arith.cmpi ule, %T, %most : i32
  %has_bounds = arith.cmpi ugt, %bounds, %T : i32
  %suits = arith.andi %fits, %has_bounds : i1
  tw.require %suits, "a plan has at most 1024 rows, and needs one more offset"
  %queries = arith.index_castui %T : i32 to index
  %all_keys = memref.alloca() : !counts
  %all_parts = memref.alloca() : !counts

  tw.role "plan" warps 32 {
    %thread = tw.role.thread
    %t = arith.index_castui %thread : i32 to index
    %is_query = arith.cmpi ult, %thread, %T : i32
    %query = arith.addi %first, %thread : i32

    // The last sequence that starts at or before the query.
    %searched = arith.select %is_query, %sequences, %zero : i32
    %found:2 = scf.while (%low = %zero, %high = %searched) : (i32, i32) -> (i32, i32) {
      %span = arith.subi %high, %low : i32
      %is_open = arith.cmpi ugt, %span, %one : i32
      scf.condition(%is_open) %low, %high : i32, i32
    } do {
    ^bb0(%low: i32, %high: i32):
      %sum = arith.addi %low, %high : i32
      %middle = arith.shrui %sum, %one : i32
      %uniform = arith.muli %middle, %length : i32
      %start = func.call @read(%q_offsets, %middle, %zero, %uniform) : (!list, i32, i32, i32) -> i32
      %is_before = arith.cmpi sle, %start, %query : i32
      %new_low = arith.select %is_before, %middle, %low : i32
      %new_high = arith.select %is_before, %high, %middle : i32
      scf.yield %new_low, %new_high : i32, i32
    }
    %uniform_begin = arith.muli %found#0, %length : i32
    %uniform_end = arith.addi %uniform_begin, %length : i32
    %begin = func.call @read(%q_offsets, %found#0, %zero, %uniform_begin) : (!list, i32, i32, i32) -> i32
    %end = func.call @read(%q_offsets, %found#0, %one, %uniform_end) : (!list, i32, i32, i32) -> i32
    %key_begin = func.call @read(%k_offsets, %found#0, %zero, %zero) : (!list, i32, i32, i32) -> i32
    %key_end = func.call @read(%k_offsets, %found#0, %one, %room) : (!list, i32, i32, i32) -> i32
    %wanted = func.call @read(%used, %found#0, %zero, %room) : (!list, i32, i32, i32) -> i32

    %stored = arith.subi %key_end, %key_begin : i32
    %bounded = arith.minui %stored, %room : i32
    %keys = arith.minui %bounded, %wanted : i32
    %remaining = arith.subi %end, %query : i32
    %later = arith.subi %remaining, %one : i32
    %hidden = arith.minui %later, %keys : i32
    %unmasked = arith.subi %keys, %hidden : i32
    %seen = arith.select %is_causal, %unmasked, %keys : i32
    %has_begun = arith.cmpi sle, %begin, %query : i32
    %goes_on = arith.cmpi slt, %query, %end : i32
    %is_inside = arith.andi %has_begun, %goes_on : i1
    %visible = arith.select %is_inside, %seen, %zero : i32

    %threads = arith.select %is_query, %queries, %c0 : index
    %total = func.call @add_up(%all_keys, %visible, %threads) : (!counts, i32, index) -> i64
    %wide_one = arith.constant 1 : i64
    %wide_visible = arith.extui %visible : i32 to i64
    %wide_budget = arith.extui %budget : i32 to i64
    %some = arith.maxui %total, %wide_one : i64
    %claim = arith.muli %wide_visible, %wide_budget : i64
    %wide_share = arith.divui %claim, %some : i64
    %share = arith.trunci %wide_share : i64 to i32
    %worthwhile = arith.divui %visible, %least : i32
    %fewer = arith.minui %share, %worthwhile : i32
    %parts = arith.maxui %fewer, %one : i32

    %next = arith.addi %thread, %one : i32
    %after = arith.index_castui %next : i32 to index
    %counted = arith.select %is_query, %after, %c0 : index
    %wide_end = func.call @add_up(%all_parts, %parts, %counted) : (!counts, i32, index) -> i64
    scf.if %is_query {
      %entry = vector.from_elements %found#0, %key_begin, %visible : vector<3xi32>
      vector.store %entry, %plan[%t, %c0] : !plan, vector<3xi32>
      %parts_end = arith.trunci %wide_end : i64 to i32
      memref.store %parts_end, %offsets[%after] : !list
    }
    %is_first = arith.cmpi eq, %thread, %zero : i32
    scf.if %is_first { memref.store %zero, %offsets[%c0] : !list }
  }
}
