// RUN: tilework-opt %s | tilework-opt | FileCheck %s
// RUN: tilework-opt %s --mlir-print-op-generic | tilework-opt | FileCheck %s
// RUN: tilework-opt %s --emit-bytecode | tilework-opt | FileCheck %s

#ragged = #tw.param<"ragged", true>
!list = memref<?xi32>

// CHECK: tw.space @every_clause(%n: i32, %list: memref<?xi32>) block [16, ?] {
tw.space @every_clause(%n: i32, %list: !list) block [16, ?] {
  // CHECK: %rows, %columns = tw.space.grid %n, %n, %n
  %rows, %columns = tw.space.grid %n, %n, %n
  // CHECK: %height, %width = tw.space.block_shape
  %height, %width = tw.space.block_shape
  // CHECK: tw.space.decode %[[I:.*]] of %rows at_most %n {
  tw.space.decode %index of %rows at_most %n {
    // CHECK: %row, %column = tw.space.locate %[[I]] in %rows, %columns
    %row, %column = tw.space.locate %index in %rows, %columns
    %live = arith.cmpi ne, %row, %n : i32
    // CHECK: tw.space.block %row, %column group %n rows %n to %height k %n to %width fields(a = %n, "b c" = %row) if %
    tw.space.block %row, %column if %live k %n to %width group %n rows %n to %height fields(a = %n, "b c" = %row)
  }
  // CHECK: tw.space.covers {
  // CHECK-NEXT: tw.space.block %n, %n{{$}}
  tw.space.covers { tw.space.block %n, %n }
  // CHECK: tw.space.inputs {
  // CHECK-NEXT: %drawn = tw.space.draw below %n
  // CHECK-NEXT: tw.space.give %drawn to "list"
  tw.space.inputs {
    %value = tw.space.draw below %n
    tw.space.give %value to "list"
    // CHECK-NEXT: %size = tw.space.draw_size in %height
    %size = tw.space.draw_size in %height
  }
}

// CHECK: tw.order @diagonal(%[[I:.*]]: i32, %{{.*}}: i32, %{{.*}}: i32) {
// CHECK-NEXT: tw.yield %[[I]], %[[I]] : i32, i32
tw.order @diagonal(%index: i32, %rows: i32, %columns: i32) {
  tw.yield %index, %index : i32, i32
}

// CHECK-LABEL: @schedules
// CHECK-SAME: (%[[A:.*]]: i32, %[[B:.*]]: i32, %[[L:.*]]: memref<?xi32>)
func.func @schedules(%a: i32, %b: i32, %list: !list) {
  // CHECK: order = @diagonal> over @every_clause(list = %[[L]] : memref<?xi32>, n = %[[A]]) tile
  %named = tw.schedule #tw.scheduler<order = @diagonal> over @every_clause(list = %list : !list, n = %a) tile [8, 8, 8]
  // CHECK: over @every_clause(%[[A]], %[[L]] : memref<?xi32>) tile
  tw.schedule #tw.scheduler<> over @every_clause(%a, %list : !list) tile [8, 8, 8]
  // CHECK: over batched(%[[B]], %[[B]], %[[B]], %[[A]]) tile
  tw.schedule #tw.scheduler<> over batched(batch = %a, m = %b, n = %b, k = %b) tile [8, 8, 8]
  // CHECK: over grouped_k(%[[A]], %[[A]], %[[B]], %[[L]] : memref<?xi32>) tile
  tw.schedule #tw.scheduler<> over grouped_k(%a, %a, %b, %list : !list, %a if false) tile [8, 8, 8]
  // CHECK: over grouped_k<ends = true>(
  tw.schedule #tw.scheduler<> over grouped_k<ends = true>(%a, %a, %b, %list : !list) tile [8, 8, 8]
  // CHECK: over tile_list(
  tw.schedule #tw.scheduler<> over tile_list(%a, %a, %b, %list : !list, %list : !list) tile [8, 8, 8]
  // CHECK: over ragged_attention<causal = false, window = [7, -1], chunk = 64, key_bytes = 512>(%[[B]], %[[A]],
  tw.schedule #tw.scheduler<> over attention<ragged = #ragged, window = [7, -1], chunk = 64>(
      batch = %a if #tw.calc<not #ragged>, rows = %b if #ragged, heads = %a, key_heads = %a, queries = %a,
      keys = %a, query_offsets = %list : !list if #ragged, key_offsets = %list : !list if #ragged) tile [8, 8]
  %work = tw.work.first %named
  // CHECK: %a = tw.work.field "a" of %work
  %field = tw.work.field "a" of %work
  return
}
