// RUN: tilework-opt %s --split-input-file --verify-diagnostics

func.func @schedule(%s: i32) {
  // expected-error @below {{over attention cannot use the order}}
  tw.schedule #tw.scheduler<order = along_m> over attention(%s, %s, %s, %s, %s) tile [8, 8]
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{over a matmul or a tw.space cannot use the order}}
  tw.schedule #tw.scheduler<order = flipped> over matmul(%s, %s, %s) tile [8, 8, 8]
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{over attention has no operands to swap}}
  tw.schedule #tw.scheduler<swap = true> over attention(%s, %s, %s, %s, %s) tile [8, 8]
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{has a space that takes batch, heads, key_heads, queries, keys, optionally the array used, all of i32}}
  tw.schedule #tw.scheduler<> over attention(%s, %s) tile [8, 8]
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{has a space that takes rows, heads}}
  tw.schedule #tw.scheduler<> over ragged_attention(%s, %s, %s, %s, %s) tile [8, 8]
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{has a space that takes m, n, k, the array offsets, optionally groups}}
  tw.schedule #tw.scheduler<> over grouped(%s, %s, %s) tile [8, 8, 8]
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{expected 'causal', 'window', 'chunk', 'key_bytes' or 'ragged'}}
  tw.schedule #tw.scheduler<> over attention<sink = 3>(%s, %s, %s, %s, %s) tile [8, 8]
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{a pair is a cluster of 2 CTAs, so it excludes a cluster of 4}}
  tw.schedule #tw.scheduler<pair = true, split = split_k<4>, cluster = [4, 1]> over attention(%s, %s, %s, %s, %s) tile [8, 8]
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{a cluster of 2 needs split_k<2>}}
  tw.schedule #tw.scheduler<split = split_k<?>, cluster = [2, 1]> over attention(%s, %s, %s, %s, %s) tile [8, 8]
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{a cluster of 2 needs split_k<2>}}
  tw.schedule #tw.scheduler<split = split_k<4>, cluster = [2, 1]> over attention(%s, %s, %s, %s, %s) tile [8, 8]
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{so it needs split = split_k<2>}}
  tw.schedule #tw.scheduler<cluster = [2, 1]> over attention(%s, %s, %s, %s, %s) tile [8, 8]
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{cannot both spread the parts of a tile over a cluster}}
  tw.schedule #tw.scheduler<split = split_k<2>, cluster = [2, 1], reduction = serial> over attention(%s, %s, %s, %s, %s) tile [8, 8]
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{with a pair of CTAs needs swap = true}}
  tw.schedule #tw.scheduler<pair = true> over matmul(%s, %s, %s) tile [8, 8, 8]
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{has a pair of CTAs, which lies along N, but a cluster along M}}
  tw.schedule #tw.scheduler<pair = true, swap = true, cluster = [2, 1]> over matmul(%s, %s, %s) tile [8, 8, 8]
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{with stream_k needs the same K in every tile}}
  tw.schedule #tw.scheduler<split = stream_k> over attention(%s, %s, %s, %s, %s) tile [8, 8]
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{so it needs dispatch = persistent}}
  tw.schedule #tw.scheduler<split = stream_k, dispatch = queue> over matmul(%s, %s, %s) tile [8, 8, 8]
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{with stream_k spreads a tile over workers}}
  tw.schedule #tw.scheduler<split = stream_k, reduction = serial> over matmul(%s, %s, %s) tile [8, 8, 8]
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{keeps the parts of a tile on one worker}}
  tw.schedule #tw.scheduler<reduction = serial, dispatch = transient> over matmul(%s, %s, %s) tile [8, 8, 8]
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{has 'partitions', which only split_k<?> takes}}
  tw.schedule #tw.scheduler<split = split_k<2>> over matmul(%s, %s, %s) tile [8, 8, 8] partitions %s
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{the count of parts is 0}}
  tw.schedule #tw.scheduler<split = split_k<0>> over matmul(%s, %s, %s) tile [8, 8, 8]
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{the count of waves is -1}}
  tw.schedule #tw.scheduler<split = stream_k<-1>> over matmul(%s, %s, %s) tile [8, 8, 8]
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{#tw.queue is not a split}}
  tw.schedule #tw.scheduler<split = queue> over matmul(%s, %s, %s) tile [8, 8, 8]
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{expected true or false, but found 2}}
  tw.schedule #tw.scheduler<swap = 2> over matmul(%s, %s, %s) tile [8, 8, 8]
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{expected 'pack', 'align', 'key_bytes' or 'capacity'}}
  tw.schedule #tw.scheduler<> over serving<heads = 2>(%s, %s, %s, %s, %s) tile [8, 8]
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{pack}}
  tw.schedule #tw.scheduler<> over serving<pack = 0>(%s, %s, %s, %s, %s) tile [8, 8]
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{align}}
  tw.schedule #tw.scheduler<> over serving<align = 0>(%s, %s, %s, %s, %s) tile [8, 8]
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{key_bytes}}
  tw.schedule #tw.scheduler<> over serving<key_bytes = 0>(%s, %s, %s, %s, %s) tile [8, 8]
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{capacity}}
  tw.schedule #tw.scheduler<> over serving<capacity = -1>(%s, %s, %s, %s, %s) tile [8, 8]
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{with a capacity of 0 needs the operand 'plan'}}
  tw.schedule #tw.scheduler<> over serving<capacity = 0>(%s, %s, %s, %s, %s) tile [8, 8]
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{over serving takes no cluster and no pair}}
  tw.schedule #tw.scheduler<pair = true> over serving(%s, %s, %s, %s, %s) tile [8, 8]
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{with split_kv needs the space serving}}
  tw.schedule #tw.scheduler<split = split_kv> over attention(%s, %s, %s, %s, %s) tile [8, 8]
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{needs dispatch = queue or persistent}}
  tw.schedule #tw.scheduler<split = split_kv, dispatch = transient> over serving(%s, %s, %s, %s, %s) tile [8, 8]
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{but its reduction keeps it on one}}
  tw.schedule #tw.scheduler<split = split_kv, reduction = serial> over serving(%s, %s, %s, %s, %s) tile [8, 8]
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{needs a reduction in the order of K}}
  tw.schedule #tw.scheduler<split = split_kv<invariant>, reduction = tree> over serving(%s, %s, %s, %s, %s) tile [8, 8]
  return
}

// -----

!row = tensor<64xf32, #tw.rows>
func.func @combine(%work: !tw.work, %own: !row) {
  // expected-error @below {{needs a region that takes the types of its tiles twice}}
  tw.split.combine %own of %work : !row {
  ^bb0(%a: !row):
    tw.yield %a : !row
  }
  return
}

// -----

!row = tensor<64xf32, #tw.rows>
func.func @combine(%work: !tw.work, %own: !row) {
  // expected-error @below {{needs a region that yields the types of its tiles}}
  tw.split.combine %own of %work : !row {
  ^bb0(%a: !row, %b: !row):
    tw.yield %a, %b : !row, !row
  }
  return
}

// -----

!row = tensor<64xf32, #tw.rows>
!few = tensor<32xf32, #tw.cyclic<32>>
func.func @combine(%work: !tw.work, %own: !row, %other: !few) {
  // expected-error @below {{as many threads in each}}
  tw.split.combine %own, %other of %work : !row, !few {
  ^bb0(%a: !row, %b: !few, %c: !row, %d: !few):
    tw.yield %a, %b : !row, !few
  }
  return
}

// -----

!row = tensor<64xf32, #tw.rows>
func.func @combine(%work: !tw.work, %own: !row) {
  // expected-error @below {{has several parts, but no 'part'}}
  "tw.split.combine"(%work, %own) <{parts = 2, operandSegmentSizes = array<i32: 1, 1, 0, 0>}> ({
  ^bb0(%a: !row, %b: !row):
    tw.yield %a : !row
  }) : (!tw.work, !row) -> (!row, i1)
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{needs the 'align' of 3 to divide the tile's keys}}
  tw.schedule #tw.scheduler<split = split_kv<invariant>> over serving<align = 3>(%s, %s, %s, %s, %s) tile [8, 8]
  return
}
