// RUN: tilework-opt %s --split-input-file --verify-diagnostics

func.func @schedule(%s: i32) {
  // expected-error @below {{over attention cannot use the order}}
  tw.schedule #tw.scheduler<order = along_m> over attention(%s, %s, %s, %s, %s) tile [8, 8]
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{over a matmul cannot use the order}}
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
  // expected-error @below {{over attention takes the batch size}}
  tw.schedule #tw.scheduler<> over attention(%s, %s) tile [8, 8]
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{over ragged attention takes the query rows}}
  tw.schedule #tw.scheduler<> over ragged_attention(%s, %s, %s, %s, %s) tile [8, 8]
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{over groups takes M, N and K, an array of offsets}}
  tw.schedule #tw.scheduler<> over grouped(%s, %s, %s) tile [8, 8, 8]
  return
}

// -----

func.func @schedule(%s: i32) {
  // expected-error @below {{expected 'causal' or 'key_bytes'}}
  tw.schedule #tw.scheduler<> over attention<window = 3>(%s, %s, %s, %s, %s) tile [8, 8]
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
