// The two sides of an attention kernel: a producer that loads blocks of keys and values, and
// consumers that attend 64 rows each to them. Blocks run from the last to the first.

// The compiler sets these four for its target.
#has_tma      = #tw.param<"target.has_tma", true>
#has_wgmma    = #tw.param<"target.has_wgmma", true>
#has_tcgen05  = #tw.param<"target.has_tcgen05", false>
#shared_bytes = #tw.param<"target.shared_bytes", 232448>
#is_async     = #tw.calc<#has_wgmma or #has_tcgen05>

// With 2, the MMAs span a pair of CTAs. Each has BM rows, half of a block's keys, and half of
// the columns of its values. All their consumers must then attend to the same blocks.
#cta_group = #tw.param<"cta_group", 1>

// D, or more: the columns past D read as zero.
#depth   = #tw.param<"depth", 128>
// Likewise for V and the result.
#v_depth = #tw.param<"v_depth", #depth>
// With mma.sync, roles cannot reallocate registers, and shared memory may be small.
#most_keys = #tw.calc<min(2, #shared_bytes floordiv 65536) * 4096 floordiv max(#depth, 64)>
#BM      = #tw.param<"BM", #tw.calc<select(#is_async or #depth le 128, 128, 64)>>
#BN      = #tw.param<"BN", #tw.calc<select(#is_async, 128, #most_keys)>>
// If not 0, K and V are [pages, key heads, page, D], and this many rows divide both a page and BN.
#piece   = #tw.param<"piece", 0>
#pieces  = #tw.calc<select(#piece, #BN floordiv max(#piece, 1), 1)>
#loading_warps = #tw.calc<select(#has_tma and #piece mod 8 eq 0, 1, 4)>
// 0 leaves the count to the compiler.
#loading_regs = #tw.param<"loading_regs", 0>
#overlaps = #tw.param<"overlaps", #has_wgmma>
// Whether a block's sums are added, and its factor is found, as late as can be. That is
// faster, but takes more registers.
#defers = #tw.calc<#overlaps and #v_depth le 128>
#stages = #tw.param<"stages", 2>
// Where memory has room for only one more block.
#v_stages = #tw.param<"v_stages", #stages>
#groups = #tw.calc<#BM ceildiv 64>
#key_bytes = #tw.calc<2 * (#depth + #v_depth)>

// Whether each key is read only once, as in decoding.
#streaming = #tw.param<"streaming", false>
#q_in_registers = #tw.param<"q_in_registers", true>
// Scales Q in its registers rather than the scores, at the cost of a rounding.
#prescale = #tw.param<"prescale", false>
// Whether a row may not see the first keys, and whether scores go through a tanh.
#local   = #tw.param<"local", false>
#softcap = #tw.param<"softcap", false>
// Whether @find_shown passes over blocks.
#sparse  = #tw.param<"sparse", false>

#softmax = #tw.source<"softmax.mlir", {BN = #BN, v_depth = #v_depth}>
!s     = !tw.alias<#softmax, s>
!o     = !tw.alias<#softmax, o>
!row   = !tw.alias<#softmax, row>
!flags = !tw.alias<#softmax, flags>
!sums  = !tw.alias<#softmax, sums>

!in  = !tw.param<"dtype", bf16>
!out = !tw.param<"out_dtype", !in>

!heads = memref<?x?x?x?x!in, strided<[?, ?, ?, 1], offset: ?>>
!O     = memref<?x?x?x?x!out, strided<[?, ?, ?, 1], offset: ?>>
!L     = memref<?x?x?xf32, strided<[?, ?, ?], offset: ?>>
!list  = memref<?xi32, strided<[?], offset: ?>>
!table = memref<?x?xi32, strided<[?, ?], offset: ?>>

!q       = !tw.shared<[#BM, #depth], !in>
!kv      = !tw.shared<[#tw.calc<#BN floordiv #cta_group>, #depth], !in>
!v       = !tw.shared<[#BN, #tw.calc<#v_depth floordiv #cta_group>], !in>
!q_ring  = !tw.ring<1, [!q]>
!kv_ring = !tw.ring<#stages, [!kv]>
!v_ring  = !tw.ring<#v_stages, [!v]>

!queries = !tw.q_buffer<[64, #depth], 64, !tw.regs<[64, 16], !in, #tw.wgmma>>
!p       = !tw.regs<[64, #BN], !in, #tw.wgmma>
!result  = !tw.regs<[64, #v_depth], !out, #tw.wgmma>
!lengths = tensor<64xi32, #tw.rows>
// A warpgroup's sequence and left padding, and its first and last query and head.
!place   = vector<6xi32>

func.func private @weigh(!s, !row, f32) -> (!s, !row, !flags) attributes {tw.from = #softmax}
func.func private @find_factor(!row, !row, f32) -> !row attributes {tw.from = #softmax}
func.func private @rescale(!o, !sums, !row, !row, !flags, f32) -> (!o, !sums) attributes {tw.from = #softmax}
func.func private @shrink(!o, !row) -> !o attributes {tw.from = #softmax}

// Runs on the host. Returns how many keys a sequence has room for.
func.func private @check_keys(%K: !heads, %table: !table, %D: i32, %rows: i32, %sequences: i32) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  %depth = arith.constant #depth
  %piece = arith.constant #piece
  %fits = arith.cmpi ule, %D, %depth : i32
  tw.require %fits, "the head size must be at most the parameter 'depth'"
  %paged_pair = arith.constant #tw.calc<#piece and #cta_group eq 2>
  %suits = arith.cmpi eq, %paged_pair, %zero : i32
  tw.require %suits, "a pair of CTAs cannot read pages"
  %is_paged = arith.cmpi ne, %piece, %zero : i32
  %room = scf.if %is_paged -> i32 {
    %step = arith.constant #BN
    %both = arith.ori %rows, %step : i32
    %rest = arith.remui %both, %piece : i32
    %divides = arith.cmpi eq, %rest, %zero : i32
    tw.require %divides, "the parameter 'piece' must be a power of two that divides a page and BN"
    %listed = memref.dim %table, %c0 : !table
    %wanted = arith.index_castui %sequences : i32 to index
    %has_all = arith.cmpi eq, %listed, %wanted : index
    tw.require %has_all, "the page table needs one row for each sequence"
    %pages = memref.dim %table, %c1 : !table
    %page = arith.index_castui %rows : i32 to index
    %keys = arith.muli %pages, %page : index
    %most = arith.constant 0x7FFF0000 : index
    %bounded = arith.minui %keys, %most : index
    %count = arith.index_castui %bounded : index to i32
    scf.yield %count : i32
  } else {
    scf.yield %rows : i32
  }
  return %room : i32
}

//===----------------------------------------------------------------------===//
// What flex_attention.mlir replaces. A %listing names the blocks that an item shows.
//===----------------------------------------------------------------------===//

// Returns where the shown blocks from %begin to %end would end if they lay side by side.
func.func private @close_gaps(%listing: i32, %begin: i32, %end: i32) -> i32 {
  return %end : i32
}

// Returns the last shown block that starts at %key or before, and whether it hides some scores.
func.func private @find_shown(%listing: i32, %key: i32) -> (i32, i1) {
  %false = arith.constant false
  return %key, %false : i32, i1
}

// Runs while a block's scores are multiplied. Returns what @hide_scores needs for each row.
func.func private @find_seen(%place: !place, %key: i32, %is_partial: i1) -> !lengths {
  %nothing = arith.constant dense<0> : !lengths
  return %nothing : !lengths
}

// These two come before and after @mask.
func.func private @modify_scores(%s: !s, %place: !place, %key: i32) -> !s {
  return %s : !s
}

func.func private @hide_scores(%s: !s, %seen: !lengths, %is_partial: i1) -> !s {
  return %s : !s
}

//===----------------------------------------------------------------------===//
// The producer
//===----------------------------------------------------------------------===//

// Returns where in K and V the block at %key lies, or this thread's piece of it. The
// sequence starts at row %first of batch entry %entry, and ends at its key %end.
func.func private @find_block(%K: !heads, %table: !table, %sequence: i32, %entry: i32,
                              %first: i32, %key: i32, %end: i32) -> (i32, i32) {
  %c2 = arith.constant 2 : index
  %zero = arith.constant 0 : i32
  %none = arith.constant -1 : i32
  %piece = arith.constant #piece
  %is_paged = arith.cmpi ne, %piece, %zero : i32
  %size = memref.dim %K, %c2 : !heads
  %page_size = arith.index_castui %size : index to i32
  %thread = tw.role.thread
  %span = arith.constant #tw.calc<max(#pieces, 32)>
  %lane = arith.remui %thread, %span : i32
  %pieces = arith.constant #pieces
  %own_piece = arith.remui %lane, %pieces : i32
  %own_row = arith.muli %own_piece, %piece : i32
  %page, %row = scf.if %is_paged -> (i32, i32) {
    %own = arith.addi %key, %own_row : i32
    %exists = arith.cmpi ult, %own, %end : i32
    %found = scf.if %exists -> i32 {
      %number = arith.divui %own, %page_size : i32
      %i = arith.index_castui %sequence : i32 to index
      %j = arith.index_castui %number : i32 to index
      %id = memref.load %table[%i, %j] : !table
      scf.yield %id : i32
    } else {
      scf.yield %none : i32
    }
    %within = arith.remui %own, %page_size : i32
    scf.yield %found, %within : i32, i32
  } else {
    %absolute = arith.addi %first, %key : i32
    scf.yield %entry, %absolute : i32, i32
  }
  return %page, %row : i32, i32
}

func.func private @load_block(%ring: !kv_ring, %from: !heads, %page: i32, %head: i32, %row: i32) {
  %zero = arith.constant 0 : i32
  tw.ring.fill %ring with %from[%page, %head, %row, %zero] pieces #pieces
      {streaming = [#streaming]} : !kv_ring, !heads
  return
}

// Blocks that one item alone reads would push the shared ones out of L2.
func.func private @load_k(%ring: !kv_ring, %K: !heads, %page: i32, %head: i32, %row: i32, %is_own: i1) {
  %zero = arith.constant 0 : i32
  scf.if %is_own {
    tw.ring.fill %ring with %K[%page, %head, %row, %zero] pieces #pieces {streaming = [true]} : !kv_ring, !heads
  } else {
    func.call @load_block(%ring, %K, %page, %head, %row) : (!kv_ring, !heads, i32, i32, i32) -> ()
  }
  return
}

func.func private @load_v(%ring: !v_ring, %V: !heads, %page: i32, %head: i32, %row: i32, %column: i32,
                          %is_own: i1) {
  scf.if %is_own {
    tw.ring.fill %ring with %V[%page, %head, %row, %column] pieces #pieces {streaming = [true]} : !v_ring, !heads
  } else {
    tw.ring.fill %ring with %V[%page, %head, %row, %column] pieces #pieces {streaming = [#streaming]} : !v_ring, !heads
  }
  return
}

// Returns how many of the blocks that cover the keys from %begin to %end are shown.
func.func private @count_shown(%listing: i32, %begin: i32, %end: i32) -> i32 {
  %step = arith.constant #BN
  %closed = func.call @close_gaps(%listing, %begin, %end) : (i32, i32, i32) -> i32
  %length = arith.subi %closed, %begin : i32
  %blocks = arith.ceildivui %length, %step : i32
  return %blocks : i32
}

// Returns the start of the last block, shown or not, that covers those keys.
func.func private @find_last_block(%begin: i32, %end: i32) -> i32 {
  %one = arith.constant 1 : i32
  %step = arith.constant #BN
  %length = arith.subi %end, %begin : i32
  %blocks = arith.ceildivui %length, %step : i32
  %others = arith.subi %blocks, %one : i32
  %offset = arith.muli %others, %step : i32
  %last = arith.addi %begin, %offset : i32
  return %last : i32
}

// Loads the shown blocks that cover the keys from %begin to %end, from the last to the
// first, and returns the next item. Stepping takes as long as a block does, so it comes
// before the last values, unless they have a spare slot.
func.func private @load_shown_keys(%work: !tw.work, %keys: !kv_ring, %values: !v_ring,
                                   %K: !heads, %V: !heads, %table: !table, %sequence: i32, %entry: i32,
                                   %head: i32, %first: i32, %begin: i32, %end: i32, %listing: i32,
                                   %is_own: i1) -> !tw.work {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %step = arith.constant #BN
  %stages = arith.constant #stages
  %v_stages = arith.constant #v_stages
  %is_sparse = arith.constant #sparse
  %blocks = func.call @count_shown(%listing, %begin, %end) : (i32, i32, i32) -> i32
  %top = func.call @find_last_block(%begin, %end) : (i32, i32) -> i32
  %rank = tw.work.rank %work
  %key_stride = arith.constant #tw.calc<#BN - #BN floordiv #cta_group>
  %column_stride = arith.constant #tw.calc<#v_depth - #v_depth floordiv #cta_group>
  %skipped_keys = arith.muli %rank, %key_stride : i32
  %column = arith.muli %rank, %column_stride : i32
  %last:3 = scf.for %done = %zero to %blocks step %one
      iter_args(%old_page = %zero, %old_row = %zero, %latest = %top) -> (i32, i32, i32) : i32 {
    %left = arith.subi %blocks, %done : i32
    %block = arith.subi %left, %one : i32
    %offset = arith.muli %block, %step : i32
    %counted = arith.addi %begin, %offset : i32
    %shown, %is_partial = func.call @find_shown(%listing, %latest) : (i32, i32) -> (i32, i1)
    %key = arith.select %is_sparse, %shown, %counted : i32
    %page, %row = func.call @find_block(%K, %table, %sequence, %entry, %first, %key, %end)
        : (!heads, !table, i32, i32, i32, i32, i32) -> (i32, i32)
    %follows = arith.cmpi ne, %done, %zero : i32
    scf.if %follows {
      func.call @load_v(%values, %V, %old_page, %head, %old_row, %column, %is_own)
          : (!v_ring, !heads, i32, i32, i32, i32, i1) -> ()
    }
    %key_row = arith.addi %row, %skipped_keys : i32
    func.call @load_k(%keys, %K, %page, %head, %key_row, %is_own) : (!kv_ring, !heads, i32, i32, i32, i1) -> ()
    %before = arith.subi %key, %step : i32
    scf.yield %page, %row, %before : i32, i32, i32
  }
  %steps_early = arith.cmpi eq, %stages, %v_stages : i32
  %early = scf.if %steps_early -> !tw.work {
    %stepped = tw.work.next %work
    scf.yield %stepped : !tw.work
  } else {
    scf.yield %work : !tw.work
  }
  %has_keys = arith.cmpi ne, %blocks, %zero : i32
  scf.if %has_keys {
    func.call @load_v(%values, %V, %last#0, %head, %last#1, %column, %is_own)
        : (!v_ring, !heads, i32, i32, i32, i32, i1) -> ()
  }
  %next = scf.if %steps_early -> !tw.work {
    scf.yield %early : !tw.work
  } else {
    %stepped = tw.work.next %work
    scf.yield %stepped : !tw.work
  }
  return %next : !tw.work
}

func.func private @load_keys(%work: !tw.work, %keys: !kv_ring, %values: !v_ring,
                             %K: !heads, %V: !heads, %table: !table, %sequence: i32, %entry: i32,
                             %head: i32, %first: i32, %begin: i32, %end: i32) -> !tw.work {
  %all = arith.constant -1 : i32
  %false = arith.constant false
  %next = func.call @load_shown_keys(%work, %keys, %values, %K, %V, %table, %sequence, %entry,
                                     %head, %first, %begin, %end, %all, %false)
      : (!tw.work, !kv_ring, !v_ring, !heads, !heads, !table, i32, i32, i32, i32, i32, i32, i32, i1) -> !tw.work
  return %next : !tw.work
}

//===----------------------------------------------------------------------===//
// The consumers
//===----------------------------------------------------------------------===//

// Passes over the shown blocks that cover the keys from %begin to %end.
func.func private @skip_blocks(%keys: !kv_ring, %values: !v_ring, %begin: i32, %end: i32, %listing: i32) {
  %step = arith.constant #BN
  %closed = func.call @close_gaps(%listing, %begin, %end) : (i32, i32, i32) -> i32
  scf.for %key = %begin to %closed step %step : i32 {
    %k_slot, %k = tw.ring.take %keys : !kv_ring
    tw.ring.release %k_slot
    %v_slot, %v = tw.ring.take %values : !v_ring
    tw.ring.release %v_slot
  }
  return
}

// Passes over the shown blocks that start at %needed or later. Returns where the rest end.
func.func private @skip_shown_keys(%keys: !kv_ring, %values: !v_ring, %begin: i32, %end: i32,
                                   %needed: i32, %listing: i32) -> i32 {
  %step = arith.constant #BN
  %most = arith.minsi %needed, %end : i32
  %least = arith.maxsi %most, %begin : i32
  %length = arith.subi %least, %begin : i32
  %blocks = arith.ceildivui %length, %step : i32
  %size = arith.muli %blocks, %step : i32
  %cut = arith.addi %begin, %size : i32
  func.call @skip_blocks(%keys, %values, %cut, %end, %listing) : (!kv_ring, !v_ring, i32, i32, i32) -> ()
  %rest = arith.minsi %cut, %end : i32
  return %rest : i32
}

func.func private @skip_keys(%keys: !kv_ring, %values: !v_ring, %begin: i32, %end: i32,
                             %needed: i32) -> i32 {
  %all = arith.constant -1 : i32
  %rest = func.call @skip_shown_keys(%keys, %values, %begin, %end, %needed, %all)
      : (!kv_ring, !v_ring, i32, i32, i32, i32) -> i32
  return %rest : i32
}

// Returns a warpgroup's queries, whether its scores must be negated, and the positive scale
// that is left for them: for a natural exponent, and for one in base 2.
func.func private @load_queries(%q: !q, %group: i32, %scale: f32) -> (!queries, i1, f32, f32) {
  %zero = arith.constant 0 : i32
  %rows = arith.constant 64 : i32
  %log2_e = arith.constant 1.44269504 : f32
  %ln_2 = arith.constant 0.693147181 : f32
  %nought = arith.constant 0.0 : f32
  %minus_one = arith.constant -1.0 : f32
  %smallest = arith.constant 0x00000001 : f32
  %largest = arith.constant 0x7F7FFFFF : f32
  %in_registers = arith.constant #q_in_registers
  %prescales = arith.constant #tw.calc<#prescale and #q_in_registers and not #softcap>
  %first_row = arith.muli %group, %rows : i32
  %loaded = tw.q.load %q[%first_row] : !q -> !queries
  // A factor above 1 could make Q overflow.
  %size = math.absf %scale : f32
  %is_small = arith.cmpf ole, %size, %ln_2 : f32
  %may_scale_q = arith.cmpi ne, %prescales, %zero : i32
  %scales_q = arith.andi %may_scale_q, %is_small : i1
  // A positive scale keeps the order of the scores, so it can wait until the max has been
  // found. The sign goes into Q, or into the scores if Q stays in shared memory.
  %is_negative = arith.cmpf olt, %scale, %nought : f32
  %negates_q = arith.andi %is_negative, %in_registers : i1
  %negates = arith.xori %is_negative, %negates_q : i1
  %changes_q = arith.ori %scales_q, %negates_q : i1
  %queries = scf.if %changes_q -> !queries {
    %whole = arith.mulf %scale, %log2_e : f32
    %q_factor = arith.select %scales_q, %whole, %minus_one : f32
    %scaled = tw.q.scale %loaded by %q_factor : !queries
    scf.yield %scaled : !queries
  } else {
    scf.yield %loaded : !queries
  }
  // A scale of 0 would make a NaN of a masked score.
  %nonzero = arith.maximumf %size, %smallest : f32
  %rest = arith.select %scales_q, %ln_2, %nonzero : f32
  %in_base_2 = arith.mulf %rest, %log2_e : f32
  %factor = arith.minimumf %in_base_2, %largest : f32
  return %queries, %negates, %rest, %factor : !queries, i1, f32, f32
}

func.func private @start_scores(%keys: !kv_ring, %queries: !queries, %q: !q, %group: i32)
    -> (!tw.slot, !tw.pending<!s>) {
  %slot, %k = tw.ring.take %keys : !kv_ring
  %in_registers = arith.constant #q_in_registers
  %zero = tw.mma.zero : !tw.pending<!s>
  %due = scf.if %in_registers -> !tw.pending<!s> {
    %s = tw.mma %queries, %k transposed into %zero cta_group #cta_group : !queries, !kv, !tw.pending<!s>
    scf.yield %s : !tw.pending<!s>
  } else {
    %s = tw.mma %q, %k transposed into %zero part %group cta_group #cta_group : !q, !kv, !tw.pending<!s>
    scf.yield %s : !tw.pending<!s>
  }
  return %slot, %due : !tw.slot, !tw.pending<!s>
}

// Starts to add a block's weights times its values. Its keys from %first to %live exist.
func.func private @start_values(%values: !v_ring, %p: !p, %o: !o, %first: i32, %live: i32)
    -> (!tw.slot, !tw.pending<!o>) {
  %slot, %v = tw.ring.take %values : !v_ring
  // A weight of 0 would not hide a NaN in the others.
  %zero = arith.constant 0 : i32
  tw.shared.clear %v from %zero to %first : !v
  tw.shared.clear %v from %live : !v
  %due = tw.mma %p, %v into %o cta_group #cta_group : !p, !v, !o
  return %slot, %due : !tw.slot, !tw.pending<!o>
}

// Caps and masks the block at %key, and negates it if asked to. Each row sees the keys from its
// entry of %starts to that of %ends. A block within the common keys is neither masked nor negated.
func.func private @mask(%raw: !s, %gain: f32, %negates: i1, %key: i32, %starts: !lengths,
                        %ends: !lengths, %common_begin: i32, %common_end: i32) -> !s {
  %step = arith.constant #BN
  %lowest = arith.constant 0xFF800000 : f32
  %is_local = arith.constant #local
  %is_capped = arith.constant #softcap
  %capped = scf.if %is_capped -> !s {
    %gains = tw.splat %gain : !s
    %scaled = arith.mulf %raw, %gains : !s
    %bounded = math.tanh %scaled fastmath<afn> : !s
    scf.yield %bounded : !s
  } else {
    scf.yield %raw : !s
  }
  %key_end = arith.addi %key, %step : i32
  %ends_late = arith.cmpi sgt, %key_end, %common_end : i32
  %is_early = arith.cmpi slt, %key, %common_begin : i32
  %starts_early = arith.andi %is_local, %is_early : i1
  %needs_mask = arith.ori %ends_late, %starts_early : i1
  %s = scf.if %needs_mask -> !s {
    %negated = arith.negf %capped : !s
    %signed = arith.select %negates, %negated, %capped : !s
    %keys = tw.splat %key : !lengths
    %lengths = arith.subi %ends, %keys : !lengths
    %skipped = arith.subi %starts, %keys : !lengths
    %within = tw.mask %signed before %skipped from %lengths with %lowest : !s, !lengths
    %below = tw.mask %signed from %lengths with %lowest : !s, !lengths
    %masked = arith.select %is_local, %within, %below : !s
    scf.yield %masked : !s
  } else {
    scf.yield %capped : !s
  }
  return %s : !s
}

// Attends a warpgroup's 64 rows to the keys from %begin to %end, which @mask narrows. Values outside
// the stored keys may be NaN. With `softcap`, a score is %scale * tanh(%gain * q * k).
// Returns the softmax's state, and its scale in base 2 and for a natural exponent.
func.func private @attend_blocks(%q_ring: !q_ring, %keys: !kv_ring, %values: !v_ring, %group: i32,
                                 %scale: f32, %gain: f32, %begin: i32, %end: i32,
                                 %stored_begin: i32, %stored_end: i32, %starts: !lengths, %ends: !lengths,
                                 %common_begin: i32, %common_end: i32, %listing: i32, %place: !place)
    -> (!o, !row, !row, f32, f32) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %step = arith.constant #BN
  %least = arith.constant dense<0xFF7FFFFF> : !row
  %no_sums = arith.constant dense<0.0> : !sums
  %no_output = arith.constant dense<0.0> : !o
  %in_registers = arith.constant #q_in_registers
  %overlaps = arith.constant #overlaps
  %is_sparse = arith.constant #sparse
  %may_defer = arith.constant #defers
  %defers = arith.cmpi ne, %may_defer, %zero : i32

  %q_slot, %q = tw.ring.take %q_ring : !q_ring
  %queries, %negates, %rest, %factor = func.call @load_queries(%q, %group, %scale)
      : (!q, i32, f32) -> (!queries, i1, f32, f32)
  // The next item's queries can then arrive during this one.
  scf.if %in_registers { tw.ring.release %q_slot }
  %unmasked_end = arith.select %negates, %zero, %common_end : i32

  %blocks = func.call @count_shown(%listing, %begin, %end) : (i32, i32, i32) -> i32
  %has_keys = arith.cmpi ne, %blocks, %zero : i32
  %o, %max, %sums = scf.if %has_keys -> (!o, !row, !sums) {
    %others = arith.subi %blocks, %one : i32
    %top = func.call @find_last_block(%begin, %end) : (i32, i32) -> i32
    %k_slot, %s_due = func.call @start_scores(%keys, %queries, %q, %group)
        : (!kv_ring, !queries, !q, i32) -> (!tw.slot, !tw.pending<!s>)
    %last, %is_partial = func.call @find_shown(%listing, %top) : (i32, i32) -> (i32, i1)
    %seen = func.call @find_seen(%place, %last, %is_partial) : (!place, i32, i1) -> !lengths
    %raw = tw.await %s_due : !tw.pending<!s>
    tw.ring.release %k_slot
    %s = func.call @modify_scores(%raw, %place, %last) : (!s, !place, i32) -> !s
    %masked = func.call @mask(%s, %gain, %negates, %last, %starts, %ends, %common_begin, %unmasked_end)
        : (!s, f32, i1, i32, !lengths, !lengths, i32, i32) -> !s
    %shown = func.call @hide_scores(%masked, %seen, %is_partial) : (!s, !lengths, i1) -> !s
    %first:3 = func.call @weigh(%shown, %least, %factor) : (!s, !row, f32) -> (!s, !row, !flags)
    %first_l = tw.reduce <add> %first#0 : !s -> !sums
    %first_p = arith.truncf %first#0 : !s to !p

    // The softmax of one block overlaps the P * V of the one before.
    %state:6 = scf.for %done = %zero to %others step %one
        iter_args(%key = %last, %acc = %no_output, %p = %first_p, %m = %first#1, %l = %no_sums,
                  %last_mass = %first_l) -> (i32, !o, !p, !row, !sums, !sums) : i32 {
      %live = arith.subi %stored_end, %key : i32
      %old_l = arith.addf %l, %last_mass : !sums
      %next_k_slot, %next_due, %v_slot, %o_due = scf.if %overlaps
          -> (!tw.slot, !tw.pending<!s>, !tw.slot, !tw.pending<!o>) {
        %scores:2 = func.call @start_scores(%keys, %queries, %q, %group)
            : (!kv_ring, !queries, !q, i32) -> (!tw.slot, !tw.pending<!s>)
        %output:2 = func.call @start_values(%values, %p, %acc, %zero, %live)
            : (!v_ring, !p, !o, i32, i32) -> (!tw.slot, !tw.pending<!o>)
        scf.yield %scores#0, %scores#1, %output#0, %output#1
            : !tw.slot, !tw.pending<!s>, !tw.slot, !tw.pending<!o>
      } else {
        // Where nothing overlaps, this order lets the scores have the weights' registers.
        %output:2 = func.call @start_values(%values, %p, %acc, %zero, %live)
            : (!v_ring, !p, !o, i32, i32) -> (!tw.slot, !tw.pending<!o>)
        %scores:2 = func.call @start_scores(%keys, %queries, %q, %group)
            : (!kv_ring, !queries, !q, i32) -> (!tw.slot, !tw.pending<!s>)
        scf.yield %scores#0, %scores#1, %output#0, %output#1
            : !tw.slot, !tw.pending<!s>, !tw.slot, !tw.pending<!o>
      }
      %before = arith.subi %key, %step : i32
      %next_key, %next_is_partial = func.call @find_shown(%listing, %before) : (i32, i32) -> (i32, i1)
      %next_seen = func.call @find_seen(%place, %next_key, %next_is_partial) : (!place, i32, i1) -> !lengths
      %next_raw = tw.await %next_due : !tw.pending<!s>
      tw.ring.release %next_k_slot
      %next_s = func.call @modify_scores(%next_raw, %place, %next_key) : (!s, !place, i32) -> !s
      %next_masked = func.call @mask(%next_s, %gain, %negates, %next_key, %starts, %ends,
                                     %common_begin, %unmasked_end)
          : (!s, f32, i1, i32, !lengths, !lengths, i32, i32) -> !s
      %next_shown = func.call @hide_scores(%next_masked, %next_seen, %next_is_partial) : (!s, !lengths, i1) -> !s
      %next:3 = func.call @weigh(%next_shown, %m, %factor) : (!s, !row, f32) -> (!s, !row, !flags)
      %next_mass = tw.reduce <add> %next#0 : !s -> !sums
      // The sums depend on all weights, which are then computed before the wait too.
      %rescaled:3 = scf.if %defers -> (!o, !sums, !sums) {
        %mass = tw.settle %next_mass : !sums
        %output_sum = tw.await %o_due : !tw.pending<!o>
        tw.ring.release %v_slot
        %both:2 = func.call @rescale(%output_sum, %old_l, %m, %next#1, %next#2, %factor)
            : (!o, !sums, !row, !row, !flags, f32) -> (!o, !sums)
        scf.yield %both#0, %both#1, %mass : !o, !sums, !sums
      } else {
        %shrink = func.call @find_factor(%m, %next#1, %factor) : (!row, !row, f32) -> !row
        %shrinks = tw.broadcast %shrink : !row -> !sums
        %new_l = math.fma %last_mass, %shrinks, %next_mass : !sums
        %mass = tw.settle %new_l : !sums
        %output_sum = tw.await %o_due : !tw.pending<!o>
        tw.ring.release %v_slot
        %shrunk = func.call @shrink(%output_sum, %shrink) : (!o, !row) -> !o
        scf.yield %shrunk, %no_sums, %mass : !o, !sums, !sums
      }
      %next_p = arith.truncf %next#0 : !s to !p
      scf.yield %next_key, %rescaled#0, %next_p, %next#1, %rescaled#1, %rescaled#2
          : i32, !o, !p, !row, !sums, !sums
    }

    %lowest = arith.select %is_sparse, %state#0, %begin : i32
    %padding = arith.subi %stored_begin, %lowest : i32
    %stored = arith.subi %stored_end, %lowest : i32
    %v_slot, %o_due = func.call @start_values(%values, %state#2, %state#1, %padding, %stored)
        : (!v_ring, !p, !o, i32, i32) -> (!tw.slot, !tw.pending<!o>)
    %output_sum = tw.await %o_due : !tw.pending<!o>
    tw.ring.release %v_slot
    %with_last = arith.addf %state#4, %state#5 : !sums
    %l = arith.select %defers, %with_last, %state#5 : !sums
    scf.yield %output_sum, %state#3, %l : !o, !row, !sums
  } else {
    scf.yield %no_output, %least, %no_sums : !o, !row, !sums
  }
  scf.if %in_registers {} else { tw.ring.release %q_slot }
  %sum = tw.reduce <add> %sums : !sums -> !row
  return %o, %max, %sum, %factor, %rest : !o, !row, !row, f32, f32
}
