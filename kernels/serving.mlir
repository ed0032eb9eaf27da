// Attention for any batch of prefills and decodes, in one launch: O = softmax(scale * Q *
// transpose(K)) * V, with Q and O [B, H, S, D], K and V [B, key heads, keys, D], and the
// log-sum-exp L [B, H, S]. V and O may have a D of their own.
//
// Any array of indices may be empty. They and the integers mean what they do to the space `serving`.
// With query offsets, Q has one batch entry, and so has K with key offsets. With a `piece`, K and V
// hold pages, and table[b] lists those of a sequence.

// The producer reads the plan, so it needs more registers than most.
#mainloop = #tw.source<"attention/mainloop.mlir", {loading_regs = #tw.param<"loading_regs", 56>}>
#BN            = #tw.alias<#mainloop, BN>
#v_depth       = #tw.alias<#mainloop, v_depth>
#groups        = #tw.alias<#mainloop, groups>
#stored_bytes  = #tw.alias<#mainloop, key_bytes>
#loading_regs  = #tw.alias<#mainloop, loading_regs>
#loading_warps = #tw.alias<#mainloop, loading_warps>
#local         = #tw.alias<#mainloop, local>
#piece         = #tw.alias<#mainloop, piece>
#softcap       = #tw.alias<#mainloop, softcap>
#softmax       = #tw.alias<#mainloop, softmax>
#sparse        = #tw.alias<#mainloop, sparse>
!heads         = !tw.alias<#mainloop, heads>
!O             = !tw.alias<#mainloop, O>
!L             = !tw.alias<#mainloop, L>
!table         = !tw.alias<#mainloop, table>
!q_ring        = !tw.alias<#mainloop, q_ring>
!kv_ring       = !tw.alias<#mainloop, kv_ring>
!v_ring        = !tw.alias<#mainloop, v_ring>
!o             = !tw.alias<#mainloop, o>
!result        = !tw.alias<#mainloop, result>
!row           = !tw.alias<#mainloop, row>
!lengths       = !tw.alias<#mainloop, lengths>
!place         = !tw.alias<#mainloop, place>

#scheduler = #tw.param<"scheduler", #tw.scheduler<dispatch = queue, split = split_kv>>
// The rows of a tile are pairs of a query and one of this many heads, which share their keys.
#pack      = #tw.param<"pack", 1>
#capacity  = #tw.param<"capacity", 128>
#has_sinks = #tw.param<"sinks", false>
#has_lse   = #tw.param<"lse", false>

#group_queries = #tw.calc<64 floordiv #pack>
#tile_queries  = #tw.calc<#groups * #group_queries>
// Where a warpgroup has rows left over, the next one's queries need a copy of their own.
#q_pieces      = #tw.calc<select(64 mod #pack, #groups, 1)>
// Tall tiles may come beside decodes, so each item says for itself whether it streams. Only TMA
// listens, and a variant without room for Q in its registers would spill.
#mixes         = #tw.calc<#groups gt 1 and #loading_warps eq 1 and #tw.alias<#mainloop, q_in_registers>>
// The space also bounds its workspace by this, as the bytes of a partial result's row.
#key_bytes     = #tw.calc<max(#stored_bytes, 4 * #v_depth)>
// A listing's blocks count from key 0.
#align         = #tw.calc<select(#sparse, #BN, max(#piece, 1))>

// Contiguous lists spare the producer the registers for their addresses.
!list     = memref<?xi32>
!sink     = !tw.param<"sink_dtype", f32>
!sinks    = memref<?x!sink, strided<[?], offset: ?>>
!sink_row = tensor<64x!sink, #tw.rows>
// A value for each of a thread's two rows.
!own      = vector<2xi32>

func.func private @check_keys(!heads, !table, i32, i32, i32) -> i32 attributes {tw.from = #mainloop}
func.func private @load_shown_keys(!tw.work, !kv_ring, !v_ring, !heads, !heads, !table, i32, i32, i32, i32, i32, i32,
                                   i32, i1) -> !tw.work attributes {tw.from = #mainloop}
func.func private @skip_shown_keys(!kv_ring, !v_ring, i32, i32, i32, i32) -> i32 attributes {tw.from = #mainloop}
func.func private @attend_blocks(!q_ring, !kv_ring, !v_ring, i32, f32, f32, i32, i32, i32, i32, !lengths, !lengths,
                                 i32, i32, i32, !place) -> (!o, !row, !row, f32, f32) attributes {tw.from = #mainloop}
func.func private @skip_blocks(!kv_ring, !v_ring, i32, i32, i32) attributes {tw.from = #mainloop}
func.func private @merge(!o, !row, !row, !o, !row, !row, f32) -> (!o, !row, !row) attributes {tw.from = #softmax}
func.func private @add_sinks(!o, !row, !row) -> (!o, !row) attributes {tw.from = #softmax}
func.func private @normalize(!o, !row, !row, f32) -> (!o, !row, !row) attributes {tw.from = #softmax}
func.func private @log_sum_exp(!row, !row, f32) -> !row attributes {tw.from = #softmax}

// Runs on the host.
func.func private @schedule(%sequences: i32, %heads: i32, %key_heads: i32, %queries: i32, %keys: i32,
                            %q_offsets: !list, %k_offsets: !list, %used: !list, %right: i32, %left: i32,
                            %chunk: i32, %leftpad: !list, %workers: i32, %plan: !list) -> !tw.schedule {
  %zero = arith.constant 0 : i32
  %none = arith.constant -1 : i32
  %is_local = arith.constant #local
  %c0 = arith.constant 0 : index
  %length = memref.dim %leftpad, %c0 : !list
  %paddings = arith.index_castui %length : index to i32
  %own_left = arith.select %is_local, %left, %none : i32
  %own_chunk = arith.select %is_local, %chunk, %zero : i32
  %has_left = arith.xori %left, %none : i32
  %either = arith.ori %has_left, %chunk : i32
  %any = arith.ori %either, %paddings : i32
  %is_global = arith.cmpi eq, %any, %zero : i32
  %suits = arith.ori %is_local, %is_global : i1
  tw.require %suits, "a window's left side, chunks and left padding need the parameter 'local'"
  %schedule = tw.schedule #scheduler
      over serving<pack = #pack, align = #align, key_bytes = #key_bytes, capacity = #capacity>(
          %sequences, %heads, %key_heads, %queries, %keys, %q_offsets : !list, %k_offsets : !list,
          %used : !list, %right, %own_left, %own_chunk, %leftpad : !list, %workers, %plan : !list)
      tile [#tile_queries, #BN]
  return %schedule : !tw.schedule
}

// Returns the range of keys that a query of the item's sequence sees, within the item's own.
func.func private @find_sight(%work: !tw.work, %query: i32, %left: i32, %right: i32, %chunk: i32)
    -> (i32, i32) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %unbounded = arith.constant 0x7FFFFFFF : i32
  %is_local = arith.constant #local
  %sequence, %row_begin, %row_end = tw.work.group %work
  %key_begin, %key_end = tw.work.keys %work
  %begin, %end = tw.work.range %work
  %leftpad = tw.work.field "leftpad" of %work

  // The last query stands at the last key. No sum below passes the ends of the range.
  %queries = arith.subi %row_end, %row_begin : i32
  %keys = arith.subi %key_end, %key_begin : i32
  %remaining = arith.subi %queries, %query : i32
  %position = arith.subi %keys, %remaining : i32
  %next = arith.addi %position, %one : i32
  %most_right = arith.minui %right, %unbounded : i32
  %room_right = arith.subi %end, %next : i32
  %to_right = arith.minsi %most_right, %room_right : i32
  %sight:2 = scf.if %is_local -> (i32, i32) {
    %most_left = arith.minui %left, %unbounded : i32
    %room_left = arith.subi %position, %leftpad : i32
    %to_left = arith.minsi %most_left, %room_left : i32
    %is_chunked = arith.cmpi ne, %chunk, %zero : i32
    %reach:2 = scf.if %is_chunked -> (i32, i32) {
      // A query before the first key has no chunk.
      %has_chunk = arith.cmpi sge, %room_left, %zero : i32
      %before = arith.remui %room_left, %chunk : i32
      %from_own = arith.subi %chunk, %before : i32
      %others = arith.subi %from_own, %one : i32
      %after = arith.select %has_chunk, %others, %zero : i32
      %in_left = arith.minsi %to_left, %before : i32
      %in_right = arith.minsi %to_right, %after : i32
      scf.yield %in_left, %in_right : i32, i32
    } else {
      scf.yield %to_left, %to_right : i32, i32
    }
    %first = arith.subi %position, %reach#0 : i32
    scf.yield %first, %reach#1 : i32, i32
  } else {
    scf.yield %begin, %to_right : i32, i32
  }
  %last = arith.addi %next, %sight#1 : i32
  %bounded = arith.maxsi %last, %zero : i32
  return %sight#0, %bounded : i32, i32
}

// Returns the query and the head of each of this thread's rows, counted from the first row's.
func.func private @find_rows() -> (!own, !own) {
  %pack = arith.constant #pack
  %packs = vector.broadcast %pack : i32 to !own
  %indices = tw.iota along 0 : !lengths
  %rows = tw.to_vector %indices : !lengths
  %queries = arith.divui %rows, %packs : !own
  %heads = arith.remui %rows, %packs : !own
  return %queries, %heads : !own, !own
}

// Returns the item's listing, for the mainloop. flex_attention.mlir replaces this.
func.func private @find_listing(%work: !tw.work) -> i32 {
  %all = arith.constant -1 : i32
  return %all : i32
}

// Attends the rows of %live queries, from %query on, to the item's keys. Returns what @attend_blocks does.
func.func private @attend(%work: !tw.work, %q_ring: !q_ring, %keys: !kv_ring, %values: !v_ring, %group: i32,
                          %query: i32, %live: i32, %scale: f32, %cap: f32, %left: i32, %right: i32,
                          %chunk: i32, %last_head: i32) -> (!o, !row, !row, f32, f32) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %step = arith.constant #BN
  %is_local = arith.constant #local
  %is_capped = arith.constant #softcap

  // Rows past the last query see what it sees.
  %others = arith.subi %live, %one : i32
  %last_query = arith.addi %query, %others : i32
  %own_queries, %own_heads = func.call @find_rows() : () -> (!own, !own)
  %steps:2 = vector.to_elements %own_queries : !own
  %upper_step = arith.minsi %steps#0, %others : i32
  %lower_step = arith.minsi %steps#1, %others : i32
  %upper_query = arith.addi %query, %upper_step : i32
  %lower_query = arith.addi %query, %lower_step : i32
  %first:2 = func.call @find_sight(%work, %query, %left, %right, %chunk) : (!tw.work, i32, i32, i32, i32) -> (i32, i32)
  %upper:2 = func.call @find_sight(%work, %upper_query, %left, %right, %chunk) : (!tw.work, i32, i32, i32, i32) -> (i32, i32)
  %lower:2 = func.call @find_sight(%work, %lower_query, %left, %right, %chunk) : (!tw.work, i32, i32, i32, i32) -> (i32, i32)
  %last:2 = func.call @find_sight(%work, %last_query, %left, %right, %chunk) : (!tw.work, i32, i32, i32, i32) -> (i32, i32)
  %own_starts = vector.from_elements %upper#0, %lower#0 : !own
  %own_ends = vector.from_elements %upper#1, %lower#1 : !own
  %starts = tw.from_vector %own_starts : !lengths
  %ends = tw.from_vector %own_ends : !lengths

  // The tensor cores go to the other warpgroup while this one has nothing to see.
  %begin, %end = tw.work.range %work
  %has_rows = arith.cmpi sgt, %live, %zero : i32
  %reach = arith.select %has_rows, %last#1, %zero : i32
  %listing = func.call @find_listing(%work) : (!tw.work) -> i32
  %own_end = func.call @skip_shown_keys(%keys, %values, %begin, %end, %reach, %listing)
      : (!kv_ring, !v_ring, i32, i32, i32, i32) -> i32
  %own_begin = scf.if %is_local -> i32 {
    %needed = arith.minsi %first#0, %own_end : i32
    %least = arith.maxsi %needed, %begin : i32
    %unseen = arith.subi %least, %begin : i32
    %within = arith.remui %unseen, %step : i32
    %start = arith.subi %least, %within : i32
    scf.yield %start : i32
  } else {
    scf.yield %begin : i32
  }

  %key_begin, %key_end = tw.work.keys %work
  %first_key = tw.work.field "first_key" of %work
  %stored_begin = arith.select %is_local, %first_key, %own_begin : i32
  %stored_end = arith.subi %key_end, %key_begin : i32
  %gain = arith.divf %scale, %cap fastmath<afn> : f32
  %outer = arith.select %is_capped, %cap, %scale : f32
  %sequence, %row_begin, %row_end = tw.work.group %work
  %leftpad = tw.work.field "leftpad" of %work
  %head = tw.work.head %work
  %place = vector.from_elements %sequence, %leftpad, %query, %last_query, %head, %last_head : !place
  %state:5 = func.call @attend_blocks(%q_ring, %keys, %values, %group, %outer, %gain, %own_begin, %own_end,
                                      %stored_begin, %stored_end, %starts, %ends, %last#0, %first#1, %listing, %place)
      : (!q_ring, !kv_ring, !v_ring, i32, f32, f32, i32, i32, i32, i32, !lengths, !lengths, i32, i32, i32, !place)
      -> (!o, !row, !row, f32, f32)
  func.call @skip_blocks(%keys, %values, %begin, %own_begin, %listing) : (!kv_ring, !v_ring, i32, i32, i32) -> ()
  return %state#0, %state#1, %state#2, %state#3, %state#4 : !o, !row, !row, f32, f32
}

func.func private @load_sinks(%sinks: !sinks, %head: i32, %last_head: i32) -> !row {
  %queries, %heads = func.call @find_rows() : () -> (!own, !own)
  %first = vector.broadcast %head : i32 to !own
  %own = arith.addi %first, %heads : !own
  %lasts = vector.broadcast %last_head : i32 to !own
  %existing = arith.minui %own, %lasts : !own
  %indices = arith.index_castui %existing : !own to vector<2xindex>
  %i, %j = vector.to_elements %indices : vector<2xindex>
  %upper = memref.load %sinks[%i] : !sinks
  %lower = memref.load %sinks[%j] : !sinks
  %both = vector.from_elements %upper, %lower : vector<2x!sink>
  %stored = tw.from_vector %both : !sink_row
  %row = tw.cast %stored : !sink_row to !row
  return %row : !row
}

func.func private @store_lse(%lse: !row, %L: !L, %entry: i32, %head: i32, %last_head: i32,
                             %row: i32, %live: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %zero = arith.constant 0 : i32
  %three = arith.constant 3 : i32
  // Four lanes hold each row.
  %thread = tw.role.thread
  %copy = arith.andi %thread, %three : i32
  %is_first = arith.cmpi eq, %copy, %zero : i32
  %queries, %heads = func.call @find_rows() : () -> (!own, !own)
  %values = tw.to_vector %lse : !row
  scf.for %i = %c0 to %c2 step %c1 {
    %query = vector.extract %queries[%i] : i32 from !own
    %turn = vector.extract %heads[%i] : i32 from !own
    %own_head = arith.addi %head, %turn : i32
    %has_query = arith.cmpi slt, %query, %live : i32
    %has_head = arith.cmpi ule, %own_head, %last_head : i32
    %exists = arith.andi %has_query, %has_head : i1
    %writes = arith.andi %is_first, %exists : i1
    scf.if %writes {
      %value = vector.extract %values[%i] : f32 from vector<2xf32>
      %own_row = arith.addi %row, %query : i32
      %e = arith.index_castui %entry : i32 to index
      %h = arith.index_castui %own_head : i32 to index
      %s = arith.index_castui %own_row : i32 to index
      memref.store %value, %L[%e, %h, %s] : !L
    }
  }
  return
}

// Runs on the host. Takes the batch entries of Q and K, and the lengths of their offsets.
func.func private @count_sequences(%B: i32, %entries: i32, %bounds: i32, %key_bounds: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %piece = arith.constant #piece
  %is_dense = arith.cmpi eq, %bounds, %zero : i32
  %is_single = arith.cmpi eq, %B, %one : i32
  %has_queries = arith.ori %is_dense, %is_single : i1
  tw.require %has_queries, "with query offsets, Q needs one batch entry"
  %listed = arith.subi %bounds, %one : i32
  %sequences = arith.select %is_dense, %B, %listed : i32
  %is_paged = arith.cmpi ne, %piece, %zero : i32
  %packs_keys = arith.cmpi ne, %key_bounds, %zero : i32
  %needed = arith.select %packs_keys, %one, %sequences : i32
  %has_entries = arith.cmpi eq, %entries, %needed : i32
  %has_keys = arith.ori %is_paged, %has_entries : i1
  tw.require %has_keys, "K needs one batch entry for each sequence, or one in all with key offsets"
  return %sequences : i32
}

tw.kernel @serving(%Q: !heads, %K: !heads, %V: !heads, %scale: f32, %cap: f32,
                   %q_offsets: !list, %k_offsets: !list, %used: !list, %right: i32, %left: i32, %chunk: i32,
                   %leftpad: !list, %workers: i32, %plan: !list, %table: !table, %sinks: !sinks,
                   %O: !O, %L: !L) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %step = arith.constant #BN
  %v_depth = arith.constant #v_depth
  %pack = arith.constant #pack
  %group_queries = arith.constant #group_queries
  %q_pieces = arith.constant #q_pieces
  %has_sinks = arith.constant #has_sinks
  %has_lse = arith.constant #has_lse
  %is_capped = arith.constant #softcap

  %B, %H, %S, %D, %E, %entries, %key_heads, %key_rows, %bounds, %key_bounds
      = tw.match_dims "bhsd,cgkd,cgke,bhse,m,n" %Q, %K, %V, %O, %q_offsets, %k_offsets -> "bhsdecgkmn"
      : !heads, !heads, !heads, !O, !list, !list
  scf.if %has_sinks { tw.match_dims "h,bhsd" %sinks, %Q -> "" : !sinks, !heads }
  scf.if %has_lse { tw.match_dims "bhs,bhsd" %L, %Q -> "" : !L, !heads }
  %fits = arith.cmpi ule, %E, %v_depth : i32
  tw.require %fits, "the head size of V must be at most the parameter 'v_depth'"
  scf.if %is_capped {
    %nought = arith.constant 0.0 : f32
    %is_positive = arith.cmpf ogt, %cap, %nought : f32
    tw.require %is_positive, "with the parameter 'softcap', the cap must be positive"
  }
  %sequences = func.call @count_sequences(%B, %entries, %bounds, %key_bounds) : (i32, i32, i32, i32) -> i32
  %room = func.call @check_keys(%K, %table, %D, %key_rows, %sequences) : (!heads, !table, i32, i32, i32) -> i32
  %schedule = func.call @schedule(%sequences, %H, %key_heads, %S, %room, %q_offsets, %k_offsets, %used,
                                  %right, %left, %chunk, %leftpad, %workers, %plan)
      : (i32, i32, i32, i32, i32, !list, !list, !list, i32, i32, i32, !list, i32, !list) -> !tw.schedule
  %some_key_heads = arith.maxui %key_heads, %one : i32
  %gqa_ratio = arith.divui %H, %some_key_heads : i32
  %last_head = arith.subi %H, %one : i32
  // Packed sequences share the last entry, which is the only one.
  %last_entry = arith.subi %B, %one : i32
  %last_key_entry = arith.subi %entries, %one : i32
  %q_ring = tw.ring : !q_ring
  %keys = tw.ring : !kv_ring
  %values = tw.ring : !v_ring

  tw.role "load" warps #loading_warps regs #loading_regs {
    // One item alone reads a sequence's keys if it has all queries of their head.
    %tile_queries = arith.constant #tile_queries
    %mixes = arith.constant #mixes
    %may_mix = arith.cmpi ne, %mixes, %zero : i32
    %packs_all = arith.cmpi ule, %gqa_ratio, %pack : i32
    %may_own = arith.andi %may_mix, %packs_all : i1
    %start = tw.work.first %schedule
    scf.while (%work = %start) : (!tw.work) -> !tw.work {
      %is_valid = tw.work.is_valid %work
      scf.condition(%is_valid) %work : !tw.work
    } do {
    ^bb0(%work: !tw.work):
      %sequence, %row_begin, %row_end = tw.work.group %work
      %query, %column = tw.work.origin %work
      %head = tw.work.head %work
      %is_live = tw.work.is_live %work
      scf.if %is_live {
        %warp_size = arith.constant 32 : i32
        %thread = tw.role.thread
        %lane = arith.remui %thread, %warp_size : i32
        %group = arith.remui %lane, %q_pieces : i32
        %skipped = arith.muli %group, %group_queries : i32
        %first_row = arith.addi %row_begin, %query : i32
        %row = arith.addi %first_row, %skipped : i32
        %entry = arith.minui %sequence, %last_entry : i32
        tw.ring.fill %q_ring with %Q[%entry, %head, %row, %zero] pieces #q_pieces interleave #pack {unpadded}
            : !q_ring, !heads
      }

      // The keys that follow the range within its last block cost less to copy than to clear.
      %key_begin, %key_end = tw.work.keys %work
      %begin, %end = tw.work.range %work
      %length = arith.subi %end, %begin : i32
      %blocks = arith.ceildivui %length, %step : i32
      %size = arith.muli %blocks, %step : i32
      %block_end = arith.addi %begin, %size : i32
      %stored_end = arith.subi %key_end, %key_begin : i32
      %load_end = arith.minui %block_end, %stored_end : i32
      %key_entry = arith.minui %sequence, %last_key_entry : i32
      %key_head = arith.divui %head, %gqa_ratio : i32
      %listing = func.call @find_listing(%work) : (!tw.work) -> i32
      %queries = arith.subi %row_end, %row_begin : i32
      %is_short = arith.cmpi ule, %queries, %tile_queries : i32
      %is_own = arith.andi %is_short, %may_own : i1
      %next = func.call @load_shown_keys(%work, %keys, %values, %K, %V, %table, %sequence, %key_entry,
                                         %key_head, %key_begin, %begin, %load_end, %listing, %is_own)
          : (!tw.work, !kv_ring, !v_ring, !heads, !heads, !table, i32, i32, i32, i32, i32, i32, i32, i1) -> !tw.work
      scf.yield %next : !tw.work
    }
  }

  tw.role "attend" (%group of #groups) warps 4 {
    tw.for_each_work %work in %schedule {
      %sequence, %row_begin, %row_end = tw.work.group %work
      %first_query, %column = tw.work.origin %work
      %skipped = arith.muli %group, %group_queries : i32
      %query = arith.addi %first_query, %skipped : i32
      %row = arith.addi %row_begin, %query : i32
      %remaining = arith.subi %row_end, %row : i32
      %live = arith.minsi %remaining, %group_queries : i32
      %own:3, %factor, %natural = func.call @attend(%work, %q_ring, %keys, %values, %group, %query, %live,
                                                    %scale, %cap, %left, %right, %chunk, %last_head)
          : (!tw.work, !q_ring, !kv_ring, !v_ring, i32, i32, i32, f32, f32, i32, i32, i32, i32)
          -> (!o, !row, !row, f32, f32)

      %live_rows = arith.muli %live, %pack : i32
      %all:3, %is_total = tw.split.combine %own#1, %own#2, %own#0 part %group in #groups rows %live_rows of %work
          : !row, !row, !o {
      ^bb0(%max_a: !row, %sum_a: !row, %o_a: !o, %max_b: !row, %sum_b: !row, %o_b: !o):
        %both:3 = func.call @merge(%o_a, %max_a, %sum_a, %o_b, %max_b, %sum_b, %factor)
            : (!o, !row, !row, !o, !row, !row, f32) -> (!o, !row, !row)
        tw.yield %both#1, %both#2, %both#0 : !row, !row, !o
      }

      scf.if %is_total {
        %head = tw.work.head %work
        %mean, %max, %sum = func.call @normalize(%all#2, %all#0, %all#1, %factor)
            : (!o, !row, !row, f32) -> (!o, !row, !row)
        %keys_lse = func.call @log_sum_exp(%max, %sum, %natural) : (!row, !row, f32) -> !row
        %o, %lse = scf.if %has_sinks -> (!o, !row) {
          %own_sinks = func.call @load_sinks(%sinks, %head, %last_head) : (!sinks, i32, i32) -> !row
          %sunk:2 = func.call @add_sinks(%mean, %keys_lse, %own_sinks) : (!o, !row, !row) -> (!o, !row)
          scf.yield %sunk#0, %sunk#1 : !o, !row
        } else {
          scf.yield %mean, %keys_lse : !o, !row
        }
        %entry = arith.minui %sequence, %last_entry : i32
        %own_end = arith.addi %row, %live : i32
        %result = tw.cast %o : !o to !result
        tw.store_async %result, %O[%entry, %head, %row, %zero] until %own_end interleave #pack : !result, !O
        scf.if %has_lse {
          func.call @store_lse(%lse, %L, %entry, %head, %last_head, %row, %live)
              : (!row, !L, i32, i32, i32, i32, i32) -> ()
        }
      }
    }
  }
}
