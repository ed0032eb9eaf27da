// O = softmax(scale * Q * transpose(K)) * V, for any finite scale, with Q and O
// [B, H, S, D], K and V [B, key heads, keys, D], and the log-sum-exp L [B, H, S].
//
// ragged: B is 1, and the offsets say where each sequence's rows lie. With empty
//         key offsets, K and V still have one batch entry for each sequence.
//         `longest` bounds the queries of a sequence, unless it is 0.
// used:   a sequence has only its first used[b] keys.
// piece:  if not 0, K and V are [pages, key heads, page, D], table[b] lists a
//         sequence's pages, and this many rows divide both a page and BN.
// With pair = true, two CTAs each take BM rows of a tile, and share its keys and values.
// Under a split, part p of P writes entry b * P + p of O and L, which
// attention_merge.mlir then combines. serving.mlir needs no second launch.

#scheduler = #tw.param<"scheduler", #tw.scheduler<order = longest_first, dispatch = queue>>
#cta_group = #tw.calc<1 + pairs(#scheduler)>
#depth     = #tw.param<"depth", 128>
#mainloop  = #tw.source<"attention/mainloop.mlir", {depth = #depth, v_depth = #depth, cta_group = #cta_group,
                                                    local = false, softcap = false, sparse = false}>
#BM            = #tw.alias<#mainloop, BM>
#BN            = #tw.alias<#mainloop, BN>
#groups        = #tw.alias<#mainloop, groups>
#key_bytes     = #tw.alias<#mainloop, key_bytes>
#loading_regs  = #tw.alias<#mainloop, loading_regs>
#loading_warps = #tw.alias<#mainloop, loading_warps>
#piece         = #tw.alias<#mainloop, piece>
#softmax       = #tw.alias<#mainloop, softmax>
!heads         = !tw.alias<#mainloop, heads>
!O             = !tw.alias<#mainloop, O>
!L             = !tw.alias<#mainloop, L>
!list          = !tw.alias<#mainloop, list>
!table         = !tw.alias<#mainloop, table>
!q_ring        = !tw.alias<#mainloop, q_ring>
!kv_ring       = !tw.alias<#mainloop, kv_ring>
!v_ring        = !tw.alias<#mainloop, v_ring>
!s             = !tw.alias<#mainloop, s>
!p             = !tw.alias<#mainloop, p>
!o             = !tw.alias<#mainloop, o>
!result        = !tw.alias<#mainloop, result>
!row           = !tw.alias<#mainloop, row>
!lengths       = !tw.alias<#mainloop, lengths>
!place         = !tw.alias<#mainloop, place>
!flags         = !tw.alias<#mainloop, flags>
!sums          = !tw.alias<#mainloop, sums>

#causal  = #tw.param<"causal", false>
#ragged  = #tw.param<"ragged", false>
#used    = #tw.param<"used", false>
#has_lse = #tw.param<"lse", false>
// Gives L three entries for each of O's: the max, sum and scale of a log-sum-exp,
// max * scale + log(sum). One f32 would overflow, or lose the sum beside a large max.
#lse_terms = #tw.param<"lse_terms", false>

func.func private @check_keys(!heads, !table, i32, i32, i32) -> i32 attributes {tw.from = #mainloop}
func.func private @load_keys(!tw.work, !kv_ring, !v_ring, !heads, !heads, !table, i32, i32, i32, i32, i32, i32)
    -> !tw.work attributes {tw.from = #mainloop}
func.func private @skip_keys(!kv_ring, !v_ring, i32, i32, i32) -> i32 attributes {tw.from = #mainloop}
func.func private @attend_blocks(!q_ring, !kv_ring, !v_ring, i32, f32, f32, i32, i32, i32, i32, !lengths, !lengths,
                                 i32, i32, i32, !place) -> (!o, !row, !row, f32, f32) attributes {tw.from = #mainloop}
func.func private @normalize(!o, !row, !row, f32) -> (!o, !row, !row) attributes {tw.from = #softmax}
func.func private @log_sum_exp(!row, !row, f32) -> !row attributes {tw.from = #softmax}

// Attends a warpgroup's 64 queries to the keys from %begin to %end. Its first row
// sees the keys below %diagonal, and each further row one more. Returns the result,
// and the max, sum and scale of the log-sum-exp.
func.func private @attend_in_terms(%q_ring: !q_ring, %keys: !kv_ring, %values: !v_ring,
                                   %group: i32, %scale: f32, %begin: i32, %end: i32, %diagonal: i32)
    -> (!o, !row, !row, f32) {
  %indices = tw.iota along 0 : !lengths
  %diagonals = tw.splat %diagonal : !lengths
  %ends = tw.splat %end : !lengths
  %triangle = arith.addi %indices, %diagonals : !lengths
  %visible = arith.minsi %triangle, %ends : !lengths
  %seen_by_all = arith.minsi %diagonal, %end : i32
  %all = arith.constant -1 : i32
  %nowhere = arith.constant dense<0> : !place
  %state:3, %factor, %rest = func.call @attend_blocks(%q_ring, %keys, %values, %group, %scale, %scale,
      %begin, %end, %begin, %end, %visible, %visible, %begin, %seen_by_all, %all, %nowhere)
      : (!q_ring, !kv_ring, !v_ring, i32, f32, f32, i32, i32, i32, i32, !lengths, !lengths, i32, i32, i32, !place)
      -> (!o, !row, !row, f32, f32)
  %o, %max, %sum = func.call @normalize(%state#0, %state#1, %state#2, %factor)
      : (!o, !row, !row, f32) -> (!o, !row, !row)
  return %o, %max, %sum, %rest : !o, !row, !row, f32
}

// Like tw.store, but without its 64-bit offsets. Those stay in registers from one item
// to the next, and spill at a depth of 256.
func.func private @store_rows(%values: !row, %L: !L, %entry: i32, %head: i32, %row: i32, %row_end: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %zero = arith.constant 0 : i32
  %three = arith.constant 3 : i32
  %e = arith.index_castui %entry : i32 to index
  %h = arith.index_castui %head : i32 to index
  %entries = memref.dim %L, %c0 : !L
  %heads = memref.dim %L, %c1 : !L
  %rows = memref.dim %L, %c2 : !L
  %has_entry = arith.cmpi ult, %e, %entries : index
  %has_head = arith.cmpi ult, %h, %heads : index
  %has_both = arith.andi %has_entry, %has_head : i1
  %row_count = arith.index_castui %rows : index to i32
  %wanted = arith.maxsi %row_end, %zero : i32
  %end = arith.minui %wanted, %row_count : i32
  // Four lanes hold each row.
  %thread = tw.role.thread
  %copy = arith.andi %thread, %three : i32
  %is_first = arith.cmpi eq, %copy, %zero : i32
  %writes = arith.andi %has_both, %is_first : i1
  %indices = tw.iota along 0 : !lengths
  %own_indices = tw.to_vector %indices : !lengths
  %own_values = tw.to_vector %values : !row
  scf.for %i = %c0 to %c2 step %c1 {
    %index = vector.extract %own_indices[%i] : i32 from vector<2xi32>
    %own = arith.addi %row, %index : i32
    %exists = arith.cmpi ult, %own, %end : i32
    %is_due = arith.andi %writes, %exists : i1
    scf.if %is_due {
      %value = vector.extract %own_values[%i] : f32 from vector<2xf32>
      %s = arith.index_castui %own : i32 to index
      memref.store %value, %L[%e, %h, %s] : !L
    }
  }
  return
}

func.func private @store(%o: !o, %lse: !row, %O: !O, %L: !L,
                         %entry: i32, %head: i32, %row: i32, %row_end: i32) {
  %zero = arith.constant 0 : i32
  %has_lse = arith.constant #has_lse
  %result = tw.cast %o : !o to !result
  tw.store_async %result, %O[%entry, %head, %row, %zero] until %row_end : !result, !O
  scf.if %has_lse {
    func.call @store_rows(%lse, %L, %entry, %head, %row, %row_end) : (!row, !L, i32, i32, i32, i32) -> ()
  }
  return
}

func.func private @store_terms(%o: !o, %max: !row, %sum: !row, %scale: f32, %O: !O, %L: !L,
                               %entry: i32, %head: i32, %row: i32, %row_end: i32) {
  %in_terms = arith.constant #lse_terms
  scf.if %in_terms {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %three = arith.constant 3 : i32
    %result = tw.cast %o : !o to !result
    tw.store_async %result, %O[%entry, %head, %row, %zero] until %row_end : !result, !O
    %first = arith.muli %entry, %three : i32
    %second = arith.addi %first, %one : i32
    %third = arith.addi %second, %one : i32
    %scales = tw.splat %scale : !row
    func.call @store_rows(%max, %L, %first, %head, %row, %row_end) : (!row, !L, i32, i32, i32, i32) -> ()
    func.call @store_rows(%sum, %L, %second, %head, %row, %row_end) : (!row, !L, i32, i32, i32, i32) -> ()
    func.call @store_rows(%scales, %L, %third, %head, %row, %row_end) : (!row, !L, i32, i32, i32, i32) -> ()
  } else {
    %lse = func.call @log_sum_exp(%max, %sum, %scale) : (!row, !row, f32) -> !row
    func.call @store(%o, %lse, %O, %L, %entry, %head, %row, %row_end)
        : (!o, !row, !O, !L, i32, i32, i32, i32) -> ()
  }
  return
}

// Returns the first of an item's queries that this CTA has.
func.func private @find_first_query(%work: !tw.work) -> i32 {
  %stride = arith.constant #tw.calc<#BM * (#cta_group - 1)>
  %query, %column = tw.work.origin %work
  %rank = tw.work.rank %work
  %skipped = arith.muli %rank, %stride : i32
  %own = arith.addi %query, %skipped : i32
  return %own : i32
}

// Runs on the host.
func.func private @check_lse(%entries: i32, %outputs: i32) {
  %each = arith.constant #tw.calc<select(#lse_terms, 3, 1)>
  %needed = arith.muli %outputs, %each : i32
  %fits = arith.cmpi eq, %entries, %needed : i32
  tw.require %fits, "L needs one batch entry for each of O's, or three with 'lse_terms'"
  return
}

tw.kernel @attention(%Q: !heads, %K: !heads, %V: !heads, %scale: f32, %longest: i32,
                     %q_offsets: !list, %k_offsets: !list, %used: !list, %table: !table,
                     %O: !O, %L: !L) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %rows = arith.constant 64 : i32
  %piece = arith.constant #piece
  %is_causal = arith.constant #causal
  %is_ragged = arith.constant #ragged
  %has_lse = arith.constant #has_lse
  %in_terms = arith.constant #lse_terms

  %B, %H, %S, %D, %entries, %key_heads, %key_rows, %outputs
      = tw.match_dims "bhsd,egkd,egkd,ohsd" %Q, %K, %V, %O -> "bhsdegko" : !heads, !heads, !heads, !O
  %writes_lse = arith.ori %has_lse, %in_terms : i1
  scf.if %writes_lse {
    %lse_entries = tw.match_dims "lhs,ohsd" %L, %O -> "l" : !L, !O
    func.call @check_lse(%lse_entries, %outputs) : (i32, i32) -> ()
  }
  %sequences, %packs_keys = scf.if %is_ragged -> (i32, i1) {
    %bounds, %key_bounds = tw.match_dims "q,k" %q_offsets, %k_offsets -> "qk" : !list, !list
    %count = arith.subi %bounds, %one : i32
    %has_offsets = arith.cmpi ne, %key_bounds, %zero : i32
    scf.yield %count, %has_offsets : i32, i1
  } else {
    scf.yield %B, %is_ragged : i32, i1
  }
  %room = func.call @check_keys(%K, %table, %D, %key_rows, %sequences)
      : (!heads, !table, i32, i32, i32) -> i32
  %is_paged = arith.cmpi ne, %piece, %zero : i32
  %needed = arith.select %packs_keys, %one, %sequences : i32
  %has_entries = arith.cmpi eq, %entries, %needed : i32
  %has_keys = arith.ori %is_paged, %has_entries : i1
  tw.require %has_keys, "K needs one batch entry for each sequence, or one in all with key offsets"

  %is_unbounded = arith.cmpi eq, %longest, %zero : i32
  %bound = arith.select %is_unbounded, %S, %longest : i32
  %schedule = tw.schedule #scheduler
      over attention<causal = #causal, ragged = #ragged, key_bytes = #key_bytes>(
          batch = %B if #tw.calc<not #ragged>, rows = %S if #ragged,
          heads = %H, key_heads = %key_heads, queries = %bound, keys = %room,
          query_offsets = %q_offsets : !list if #ragged, key_offsets = %k_offsets : !list if #ragged,
          used = %used : !list if #used)
      tile [#tw.calc<#BM * #cta_group>, #BN]
  %some_key_heads = arith.maxui %key_heads, %one : i32
  %gqa_ratio = arith.divui %H, %some_key_heads : i32
  %q_ring = tw.ring : !q_ring
  %keys = tw.ring : !kv_ring
  %values = tw.ring : !v_ring

  tw.role "load" warps #loading_warps regs #loading_regs {
    %start = tw.work.first %schedule
    scf.while (%work = %start) : (!tw.work) -> !tw.work {
      %is_valid = tw.work.is_valid %work
      scf.condition(%is_valid) %work : !tw.work
    } do {
    ^bb0(%work: !tw.work):
      %sequence, %row_begin, %row_end = tw.work.group %work
      %key_begin, %key_end = tw.work.keys %work
      %query = func.call @find_first_query(%work) : (!tw.work) -> i32
      %begin, %end = tw.work.range %work
      %head = tw.work.head %work
      %entry = arith.select %is_ragged, %zero, %sequence : i32
      %row = arith.addi %row_begin, %query : i32
      // Padding has no queries, and its range of keys is empty.
      %is_live = tw.work.is_live %work
      scf.if %is_live {
        tw.ring.fill %q_ring with %Q[%entry, %head, %row, %zero] {unpadded} : !q_ring, !heads
      }

      %key_entry = arith.select %packs_keys, %zero, %sequence : i32
      %key_head = arith.divui %head, %gqa_ratio : i32
      %next = func.call @load_keys(%work, %keys, %values, %K, %V, %table, %sequence, %key_entry,
                                   %key_head, %key_begin, %begin, %end)
          : (!tw.work, !kv_ring, !v_ring, !heads, !heads, !table, i32, i32, i32, i32, i32, i32) -> !tw.work
      scf.yield %next : !tw.work
    }
  }

  tw.role "attend" (%group of #groups) warps 4 {
    tw.for_each_work %work in %schedule {
      %sequence, %row_begin, %row_end = tw.work.group %work
      %key_begin, %key_end = tw.work.keys %work
      %first_query = func.call @find_first_query(%work) : (!tw.work) -> i32
      %begin, %end = tw.work.range %work
      %skipped = arith.muli %group, %rows : i32
      %query = arith.addi %first_query, %skipped : i32
      %row = arith.addi %row_begin, %query : i32

      // The last query sees all keys, and each earlier one sees one fewer.
      %length = arith.subi %key_end, %key_begin : i32
      %remaining = arith.subi %row_end, %row : i32
      %later = arith.subi %remaining, %one : i32
      %seen = arith.subi %length, %later : i32
      %diagonal = arith.select %is_causal, %seen, %length : i32

      // The tensor cores go to the other warpgroup while this one has nothing to see.
      %live = arith.minsi %remaining, %rows : i32
      %others = arith.subi %live, %one : i32
      %widest = arith.addi %diagonal, %others : i32
      %has_rows = arith.cmpi sgt, %live, %zero : i32
      %own_reach = arith.select %has_rows, %widest, %zero : i32
      %ctas = arith.constant #cta_group
      %is_alone = arith.cmpi eq, %ctas, %one : i32
      %reach = arith.select %is_alone, %own_reach, %end : i32
      %own_end = func.call @skip_keys(%keys, %values, %begin, %end, %reach)
          : (!kv_ring, !v_ring, i32, i32, i32) -> i32
      %o, %lse:3 = func.call @attend_in_terms(%q_ring, %keys, %values, %group, %scale,
                                              %begin, %own_end, %diagonal)
          : (!q_ring, !kv_ring, !v_ring, i32, f32, i32, i32, i32) -> (!o, !row, !row, f32)

      %head = tw.work.head %work
      %part, %parts = tw.work.split %work
      %expected = arith.muli %B, %parts : i32
      %has_room = arith.cmpi eq, %outputs, %expected : i32
      tw.expect %has_room, "O needs one batch entry for each of Q's and each part of the split"
      %entry = arith.select %is_ragged, %zero, %sequence : i32
      %first_part = arith.muli %entry, %parts : i32
      %output = arith.addi %first_part, %part : i32
      func.call @store_terms(%o, %lse#0, %lse#1, %lse#2, %O, %L, %output, %head, %row, %row_end)
          : (!o, !row, !row, f32, !O, !L, i32, i32, i32, i32) -> ()
    }
  }
}

//===----------------------------------------------------------------------===//
// For importers
//===----------------------------------------------------------------------===//

func.func private @mask(!s, f32, i1, i32, !lengths, !lengths, i32, i32) -> !s attributes {tw.from = #mainloop}
func.func private @start_values(!v_ring, !p, !o, i32, i32) -> (!tw.slot, !tw.pending<!o>)
    attributes {tw.from = #mainloop}
func.func private @weigh(!s, !row, f32) -> (!s, !row, !flags) attributes {tw.from = #softmax}
func.func private @find_factor(!row, !row, f32) -> !row attributes {tw.from = #softmax}

// @attend_in_terms, with the log-sum-exp as one number.
func.func private @attend(%q_ring: !q_ring, %keys: !kv_ring, %values: !v_ring, %group: i32,
                          %scale: f32, %begin: i32, %end: i32, %diagonal: i32) -> (!o, !row) {
  %o, %terms:3 = func.call @attend_in_terms(%q_ring, %keys, %values, %group, %scale, %begin, %end, %diagonal)
      : (!q_ring, !kv_ring, !v_ring, i32, f32, i32, i32, i32) -> (!o, !row, !row, f32)
  %lse = func.call @log_sum_exp(%terms#0, %terms#1, %terms#2) : (!row, !row, f32) -> !row
  return %o, %lse : !o, !row
}

// @mask and @weigh in one, with a max of the scaled scores. Returns the
// weights, the new max and sums, and the factor for what came before.
func.func private @softmax(%raw: !s, %max: !row, %sums: !sums, %scale: f32,
                           %key: i32, %visible: !lengths, %common: i32)
    -> (!s, !row, !sums, !row) {
  %false = arith.constant false
  %one = arith.constant 1.0 : f32
  %least = arith.constant dense<0xFF7FFFFF> : !row
  %scales = tw.splat %scale : !s
  %scaled = arith.mulf %raw, %scales : !s
  %s = func.call @mask(%scaled, %one, %false, %key, %visible, %visible, %common, %common)
      : (!s, f32, i1, i32, !lengths, !lengths, i32, i32) -> !s
  %finite = arith.maxnumf %max, %least : !row
  %weights, %raised, %grows = func.call @weigh(%s, %finite, %one) : (!s, !row, f32) -> (!s, !row, !flags)
  %new_max = arith.select %grows, %raised, %max : !flags, !row
  %factor = func.call @find_factor(%finite, %raised, %one) : (!row, !row, f32) -> !row
  %factors = tw.broadcast %factor : !row -> !sums
  %mass = tw.reduce <add> %weights : !s -> !sums
  %new_sums = math.fma %sums, %factors, %mass : !sums
  return %weights, %new_max, %new_sums, %factor : !s, !row, !sums, !row
}

// @start_values for a block whose first %live keys exist.
func.func private @start_output(%values: !v_ring, %p: !p, %o: !o, %live: i32)
    -> (!tw.slot, !tw.pending<!o>) {
  %zero = arith.constant 0 : i32
  %slot, %due = func.call @start_values(%values, %p, %o, %zero, %live)
      : (!v_ring, !p, !o, i32, i32) -> (!tw.slot, !tw.pending<!o>)
  return %slot, %due : !tw.slot, !tw.pending<!o>
}
