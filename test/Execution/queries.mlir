// RUN: tilework-run %s --entry=groups --resident 1 | FileCheck %s --check-prefix=GROUPS
// RUN: tilework-run %s --entry=groups --resident 1 -Dactive=2 | count 3
// RUN: tilework-run %s --entry=groups -Dactive=0 | count 0
// RUN: not tilework-run %s --entry=groups -Dactive=4 2>&1 | FileCheck %s --check-prefix=ACTIVE
// RUN: not tilework-run %s --entry=groups -Dend=4 2>&1 | FileCheck %s --check-prefix=DECREASE
// RUN: not tilework-run %s --entry=groups -Dend=25 2>&1 | FileCheck %s --check-prefix=DECREASE
// RUN: tilework-run %s --entry=sequences --resident 1 | FileCheck %s --check-prefix=SEQUENCES
// RUN: tilework-run %s --entry=parts --partitions 2 --resident 1 | FileCheck %s --check-prefix=PARTS
// RUN: not tilework-run %s --entry=parts --partitions 0 2>&1 | FileCheck %s --check-prefix=ZERO
// RUN: tilework-run %s --entry=sizes | FileCheck %s --check-prefix=SIZES

!list = memref<?xi32>

func.func private @list(%values: vector<4xi32>) -> !list {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %list = memref.alloc(%c4) : !list
  vector.store %values, %list[%c0] : !list, vector<4xi32>
  return %list : !list
}

// A tile that overhangs its group says where the group ends.
// GROUPS:      row 1 of group 0: [1, 18)
// GROUPS-NEXT: row 9 of group 0: [1, 18)
// GROUPS-NEXT: row 17 of group 0: [1, 18)
// GROUPS-NEXT: row 18 of group 2: [18, 24)
// ACTIVE: the offsets need one more entry than there are active groups, but there are 4 for 4 groups
// DECREASE: the offsets of groups must not decrease, and must lie between 0 and M
tw.kernel @grouped(%offsets: !list, %active: i32) {
  %M = arith.constant 24 : i32
  %one = arith.constant 1 : i32
  %schedule = tw.schedule #tw.scheduler<>
      over grouped(%M, %one, %one, %offsets : !list, %active) tile [8, 8, 8]
  tw.for_each_work %work in %schedule {
    %m, %n = tw.work.origin %work
    %group, %begin, %end = tw.work.group %work
    gpu.printf "row %d of group %d: [%d, %d)\n", %m, %group, %begin, %end : i32, i32, i32, i32
  }
}

func.func @groups() {
  %first = arith.constant dense<[1, 18, 18, 0]> : vector<4xi32>
  %end = arith.constant #tw.param<"end", 24>
  %values = vector.insert %end, %first[3] : i32 into vector<4xi32>
  %offsets = call @list(%values) : (vector<4xi32>) -> !list
  %active = arith.constant #tw.param<"active", 3>
  tw.launch @grouped(%offsets, %active) : !list, i32
  return
}

// The loop skips the tiles that lie past the end of a short sequence.
// SEQUENCES:      0: query 0 of [0, 64), 38 keys of [0, 70)
// SEQUENCES-NEXT: 0: query 32 of [0, 64), 70 keys of [0, 70)
// SEQUENCES-NEXT: 2: query 0 of [64, 65), 7 keys of [90, 97)
// SEQUENCES-NOT:  query
tw.kernel @ragged(%queries: !list, %keys: !list, %used: memref<3xi32>) {
  %rows = arith.constant 65 : i32
  %bound = arith.constant 100 : i32
  %one = arith.constant 1 : i32
  %schedule = tw.schedule #tw.scheduler<> over ragged_attention<causal = true>(
      %rows, %one, %one, %bound, %bound, %queries : !list, %keys : !list, %used : memref<3xi32>)
      tile [32, 16]
  tw.for_each_work %work in %schedule {
    %q, %column = tw.work.origin %work
    %sequence, %begin, %end = tw.work.group %work
    %k_begin, %k_end = tw.work.range %work
    %key_begin, %key_end = tw.work.keys %work
    gpu.printf "%d: query %d of [%d, %d), %d keys of [%d, %d)\n", %sequence, %q, %begin, %end,
        %k_end, %key_begin, %key_end : i32, i32, i32, i32, i32, i32, i32
  }
}

func.func @sequences() {
  %c0 = arith.constant 0 : index
  %q = arith.constant dense<[0, 64, 64, 65]> : vector<4xi32>
  %k = arith.constant dense<[0, 80, 90, 99]> : vector<4xi32>
  %u = arith.constant dense<[70, 3, 7]> : vector<3xi32>
  %queries = call @list(%q) : (vector<4xi32>) -> !list
  %keys = call @list(%k) : (vector<4xi32>) -> !list
  %used = memref.alloca() : memref<3xi32>
  vector.store %u, %used[%c0] : memref<3xi32>, vector<3xi32>
  tw.launch @ragged(%queries, %keys, %used) : !list, !list, memref<3xi32>
  return
}

// Padding neither needs a reduction nor is last.
// PARTS:      rank 0: part 0 of 2, slot 0, first part 0, cut 1, last 0
// PARTS-NEXT: rank 0: part 1 of 2, slot 0, first part 0, cut 1, last 1
// PARTS-NEXT: rank 1: part 0 of 2, slot 1, first part 2, cut 0, last 0
// PARTS-NEXT: rank 1: part 1 of 2, slot 1, first part 2, cut 0, last 0
// ZERO: the count of partitions must be positive, but it is 0
tw.kernel @split() {
  %size = arith.constant 3 : i32
  %schedule = tw.schedule #tw.scheduler<split = split_k<?>, cluster = [2, 1]>
      over matmul(%size, %size, %size) tile [4, 4, 1]
  tw.for_each_work %work in %schedule {
    %rank = tw.work.rank %work
    %part, %parts = tw.work.split %work
    %slot, %first = tw.work.slot %work
    %is_cut = tw.work.needs_reduction %work
    %is_last = tw.work.is_last %work
    %cut = arith.extui %is_cut : i1 to i32
    %last = arith.extui %is_last : i1 to i32
    gpu.printf "rank %d: part %d of %d, slot %d, first part %d, cut %d, last %d\n",
        %rank, %part, %parts, %slot, %first, %cut, %last : i32, i32, i32, i32, i32, i32, i32
  }
}

func.func @parts() {
  tw.launch @split()
  return
}

// 1024 x 1024 tiles: the workspace has 2^34 elements, and two locks for each tile.
// The grid holds the 16 clusters that fit, with their M extent along y.
// SIZES:      ( 64, 2, 4, 2 )
// SIZES-NEXT: ( 1048576, 1048576, 4194304 )
// SIZES-NEXT: ( 2097152, 17179869184 )
func.func @sizes() {
  %size = arith.constant 131072 : i32
  %ctas = arith.constant 132 : i32
  %schedule = tw.schedule
      #tw.scheduler<split = split_k<4>, reduction = ordered, order = along_m, cluster = [2, 4]>
      over matmul(%size, %size, %size) tile [128, 128, 64]
  %grid:4 = tw.schedule.grid %schedule for %ctas
  %tiles:3 = tw.schedule.tiles %schedule for %ctas
  %workspace:2 = tw.schedule.workspace %schedule for %ctas groups 2
  %a = vector.from_elements %grid#0, %grid#1, %grid#2, %grid#3 : vector<4xindex>
  %b = vector.from_elements %tiles#0, %tiles#1, %tiles#2 : vector<3xi32>
  %c = vector.from_elements %workspace#0, %workspace#1 : vector<2xindex>
  vector.print %a : vector<4xindex>
  vector.print %b : vector<3xi32>
  vector.print %c : vector<2xindex>
  return
}
