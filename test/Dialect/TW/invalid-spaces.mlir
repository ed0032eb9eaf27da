// RUN: tilework-opt %s --split-input-file --verify-diagnostics

func.func @use(%s: i32, %a: memref<?xi32>) {
  // expected-error @below {{name all operands of a space, or none}}
  tw.schedule #tw.scheduler<> over matmul(m = %s, %s, %s) tile [8, 8, 8]
  return
}

// -----

func.func @use(%s: i32, %a: memref<?xi32>) {
  // expected-error @below {{'m' is given twice}}
  tw.schedule #tw.scheduler<> over matmul(m = %s, m = %s) tile [8, 8, 8]
  return
}

// -----

func.func @use(%s: i32, %a: memref<?xi32>) {
  // expected-error @below {{the space has no operand 'q'; it has m, n, k}}
  tw.schedule #tw.scheduler<> over matmul(q = %s) tile [8, 8, 8]
  return
}

// -----

func.func @use(%s: i32, %a: memref<?xi32>) {
  // expected-error @below {{'k' needs the operand 'n' too}}
  tw.schedule #tw.scheduler<> over matmul(m = %s, k = %s) tile [8, 8, 8]
  return
}

// -----

func.func @use(%s: i32, %a: memref<?xi32>) {
  // expected-error @below {{a side of the window is -2, but must be between -1 and}}
  tw.schedule #tw.scheduler<> over attention<window = [-2, 0]>(%s, %s, %s, %s, %s) tile [8, 8]
  return
}

// -----

func.func @use(%s: i32, %a: memref<?xi32>) {
  // expected-error @below {{chunk is -1, but must be between 0 and}}
  tw.schedule #tw.scheduler<> over attention<chunk = -1>(%s, %s, %s, %s, %s) tile [8, 8]
  return
}

// -----

func.func @use(%s: i32, %a: memref<?xi32>) {
  // expected-error @below {{takes all of a_repeat, a_count, b_repeat and b_count, or none}}
  tw.schedule #tw.scheduler<> over batched(%s, %s, %s, %s, %s) tile [8, 8, 8]
  return
}

// -----

func.func @use(%s: i32, %a: memref<?xi32>) {
  // expected-error @below {{over a list of tiles takes no order}}
  tw.schedule #tw.scheduler<order = along_m> over tile_list(%s, %s, %s, %a : memref<?xi32>, %a : memref<?xi32>) tile [8, 8, 8]
  return
}

// -----

func.func @use(%s: i32, %a: memref<?xi32>) {
  // expected-error @below {{over a list of tiles takes no cluster or pair}}
  tw.schedule #tw.scheduler<cluster = [2, 1]> over tile_list(%s, %s, %s, %a : memref<?xi32>, %a : memref<?xi32>) tile [8, 8, 8]
  return
}

// -----

func.func @use(%s: i32, %a: memref<?xi32>) {
  // expected-error @below {{is over @s, which is not a tw.space of this module}}
  tw.schedule #tw.scheduler<> over @s(%s) tile [8, 8, 8]
  return
}

// -----

tw.space @s(%n: i32) block [16, ?] {
  %rows, %columns = tw.space.grid %n, %n, %n
  tw.space.decode %i of %rows { tw.space.block %i, %i }
}
func.func @use(%s: i32, %a: memref<?xi32>) {
  // expected-error @below {{has the order @s, which is not a tw.order of this module}}
  tw.schedule #tw.scheduler<order = @s> over matmul(%s, %s, %s) tile [8, 8, 8]
  return
}

// -----

tw.space @s(%n: i32) block [16, ?] {
  %rows, %columns = tw.space.grid %n, %n, %n
  tw.space.decode %i of %rows { tw.space.block %i, %i }
}
func.func @use(%s: i32, %a: memref<?xi32>) {
  // expected-error @below {{names the operands ["m"], but @s has ["n"]}}
  tw.schedule #tw.scheduler<> over @s(m = %s) tile [8, 8, 8]
  return
}

// -----

tw.space @s(%n: i32) block [16, ?] {
  %rows, %columns = tw.space.grid %n, %n, %n
  tw.space.decode %i of %rows { tw.space.block %i, %i }
}
func.func @use(%s: i32, %a: memref<?xi32>) {
  // expected-error @below {{has a space that takes n, all of i32}}
  tw.schedule #tw.scheduler<> over @s(%a : memref<?xi32>) tile [8, 8, 8]
  return
}

// -----

tw.space @s(%n: i32) block [16, ?] {
  %rows, %columns = tw.space.grid %n, %n, %n
  tw.space.decode %i of %rows { tw.space.block %i, %i }
}
func.func @use(%s: i32, %a: memref<?xi32>) {
  // expected-error @below {{needs a name for each operand of its space}}
  tw.schedule #tw.scheduler<> over #tw.defined_space<@s, []>(%s) tile [8, 8, 8]
  return
}

// -----

tw.space @s(%n: i32) block [16, ?] {
  %rows, %columns = tw.space.grid %n, %n, %n
  tw.space.decode %i of %rows { tw.space.block %i, %i }
}
func.func @use(%s: i32, %a: memref<?xi32>) {
  // expected-error @below {{has an order, but @s keeps its own}}
  tw.schedule #tw.scheduler<order = along_m> over @s(%s) tile [8, 8, 8]
  return
}

// -----

tw.space @s(%n: i32) block [16, ?] {
  %rows, %columns = tw.space.grid %n, %n, %n
  tw.space.decode %i of %rows { tw.space.block %i, %i }
}
func.func @use(%s: i32, %a: memref<?xi32>) {
  // expected-error @below {{gives a cluster 24 rows, which do not divide the 16 rows of the space's blocks}}
  tw.schedule #tw.scheduler<cluster = [3, 1]> over @s(%s) tile [8, 8, 8]
  return
}

// -----

tw.space @s(%n: i32) block [16, ?] {
  %rows, %columns = tw.space.grid %n, %n, %n
  tw.space.decode %i of %rows { tw.space.block %i, %i }
}
func.func @use(%s: i32, %a: memref<?xi32>) {
  // expected-error @below {{gives a tile 32 rows, which do not divide}}
  tw.schedule #tw.scheduler<> over @s(%s) tile [32, 8, 8]
  return
}

// -----

// expected-error @below {{needs a body, or a 'tw.from'}}
tw.space @s

// -----

// expected-error @below {{needs a block of two extents}}
tw.space @s(%n: i32) block [8] {
  %rows, %columns = tw.space.grid %n, %n, %n
  tw.space.decode %i of %rows { tw.space.block %i, %i }
}

// -----

// expected-error @below {{an extent of a block is 0}}
tw.space @s(%n: i32) block [8, 0] {
  %rows, %columns = tw.space.grid %n, %n, %n
  tw.space.decode %i of %rows { tw.space.block %i, %i }
}

// -----

// expected-error @below {{has the operand 'x' of type 'f32', but takes only i32}}
tw.space @s(%n: i32, %x: f32) {
  %rows, %columns = tw.space.grid %n, %n, %n
  tw.space.decode %i of %rows { tw.space.block %i, %i }
}

// -----

// expected-error @below {{cannot call an operand 'partitions'}}
tw.space @s(%n: i32, %partitions: i32) {
  %rows, %columns = tw.space.grid %n, %n, %n
  tw.space.decode %i of %rows { tw.space.block %i, %i }
}

// -----

// expected-error @below {{calls an operand '1', but problems give operands by name}}
tw.space @s(%1: i32) {
  %rows, %columns = tw.space.grid %1, %1, %1
  tw.space.decode %i of %rows { tw.space.block %i, %i }
}

// -----

// expected-error @below {{needs one tw.space.decode, but has 0}}
tw.space @s(%n: i32) {
  %rows, %columns = tw.space.grid %n, %n, %n
}

// -----

// expected-error @below {{takes at most one tw.space.covers, but has 2}}
tw.space @s(%n: i32) {
  %rows, %columns = tw.space.grid %n, %n, %n
  tw.space.decode %i of %rows { tw.space.block %i, %i }
  tw.space.covers { tw.space.block %n, %n }
  tw.space.covers { tw.space.block %n, %n }
}

// -----

tw.space @s(%n: i32) {
  %rows, %columns = tw.space.grid %n, %n, %n
  tw.space.decode %i of %rows { tw.space.block %i, %i }
  // expected-error @below {{takes no arguments}}
  tw.space.covers { ^bb0(%x: i32): }
}

// -----

tw.space @s(%n: i32) {
  %rows, %columns = tw.space.grid %n, %n, %n
  // expected-error @below {{cannot stand in a tw.space, which computes with arith and math ops on scalars}}
  %x = gpu.block_id x
  tw.space.decode %i of %rows { tw.space.block %i, %i }
}

// -----

tw.space @s(%n: i32) {
  %rows, %columns = tw.space.grid %n, %n, %n
  // expected-error @below {{cannot stand in a tw.space}}
  %x = arith.constant dense<0> : vector<2xi32>
  tw.space.decode %i of %rows { tw.space.block %i, %i }
}

// -----

tw.space @s(%n: i32, %a: memref<?xi32>) {
  %c0 = arith.constant 0 : index
  // expected-note @below {{it depends on this load}}
  %x = memref.load %a[%c0] : memref<?xi32>
  // expected-error @below {{needs its sizes on the host, which cannot read an array}}
  %rows, %columns = tw.space.grid %x, %n, %n
  tw.space.decode %i of %rows { tw.space.block %i, %i }
}

// -----

tw.space @s(%n: i32, %a: memref<?xi32>) {
  %rows, %columns = tw.space.grid %n, %n, %n
  %c0 = arith.constant 0 : index
  // expected-note @below {{it depends on this load}}
  %x = memref.load %a[%c0] : memref<?xi32>
  // expected-error @below {{needs its count on the host, which cannot read an array; add 'at_most' and a bound}}
  tw.space.decode %i of %x { tw.space.block %i, %i }
}

// -----

tw.space @s(%n: i32, %a: memref<?xi32>) {
  %rows, %columns = tw.space.grid %n, %n, %n
  %c0 = arith.constant 0 : index
  // expected-note @below {{it depends on this load}}
  %x = memref.load %a[%c0] : memref<?xi32>
  // expected-error @below {{needs its bound on the host}}
  tw.space.decode %i of %n at_most %x { tw.space.block %i, %i }
}

// -----

tw.space @s(%n: i32, %a: memref<?xi32>) {
  %rows, %columns = tw.space.grid %n, %n, %n
  %c0 = arith.constant 0 : index
  // expected-note @below {{it depends on this load}}
  %x = memref.load %a[%c0] : memref<?xi32>
  %ok = arith.cmpi eq, %x, %n : i32
  // expected-error @below {{needs its operands on the host, which cannot read an array; use tw.expect}}
  tw.require %ok, "no"
  tw.space.decode %i of %rows { tw.space.block %i, %i }
}

// -----

tw.space @s(%n: i32) {
  %rows, %columns = tw.space.grid %n, %n, %n
  %ok = arith.constant true
  tw.space.decode %i of %rows {
    // expected-error @below {{must stand directly in its tw.space}}
    tw.require %ok, "no"
    tw.space.block %i, %i
  }
}

// -----

tw.space @s(%n: i32) {
  %rows, %columns = tw.space.grid %n, %n, %n
  %ok = arith.constant true
  // expected-error @below {{must stand in the space's tw.space.decode}}
  tw.expect %ok, "no"
  tw.space.decode %i of %rows { tw.space.block %i, %i }
}

// -----

tw.space @s(%n: i32) {
  %rows, %columns = tw.space.grid %n, %n, %n
  // expected-error @below {{must end in a tw.space.block}}
  tw.space.decode %i of %rows { %x = arith.addi %i, %i : i32 }
}

// -----

tw.space @s(%n: i32) {
  %rows, %columns = tw.space.grid %n, %n, %n
  // expected-error @below {{must end a tw.space.decode, or stand in a tw.space.covers}}
  tw.space.block %n, %n
  tw.space.decode %i of %rows { tw.space.block %i, %i }
}

// -----

tw.space @s(%n: i32) {
  %rows, %columns = tw.space.grid %n, %n, %n
  // expected-error @below {{needs a different name for each field}}
  tw.space.decode %i of %rows { tw.space.block %i, %i fields(a = %i, a = %i) }
}

// -----

tw.space @s(%n: i32) {
  %rows, %columns = tw.space.grid %n, %n, %n
  // expected-error @below {{has 9 fields, but an item holds at most 8}}
  tw.space.decode %i of %rows { tw.space.block %i, %i fields(a = %i, b = %i, c = %i, d = %i, e = %i, f = %i, g = %i, h = %i, i = %i) }
}

// -----

tw.space @s(%n: i32) {
  %rows, %columns = tw.space.grid %n, %n, %n
  tw.space.decode %i of %rows { tw.space.block %i, %i }
  // expected-error @below {{has the field 'a', but tw.space.decode does not set it}}
  tw.space.covers { tw.space.block %n, %n fields(a = %n) }
}

// -----

tw.space @s(%n: i32) {
  %rows, %columns = tw.space.grid %n, %n, %n
  // expected-error @below {{must stand in a tw.space.decode}}
  %x, %y = tw.space.locate %n in %n, %n
  tw.space.decode %i of %rows { tw.space.block %i, %i }
}

// -----

tw.space @s(%n: i32) {
  %rows, %columns = tw.space.grid %n, %n, %n
  // expected-error @below {{must stand in a tw.space.inputs}}
  %x = tw.space.draw below %n
  tw.space.decode %i of %rows { tw.space.block %i, %i }
}

// -----

tw.space @s(%n: i32) {
  %rows, %columns = tw.space.grid %n, %n, %n
  tw.space.decode %i of %rows { tw.space.block %i, %i }
  // expected-error @below {{names 'm', which is not an operand of the space}}
  tw.space.inputs { tw.space.give %n to "m" }
}

// -----

// expected-error @below {{must stand in a tw.space}}
%height, %width = tw.space.block_shape

// -----

// expected-error @below {{takes an index, rows and columns, all i32}}
tw.order @o(%i: i32) { tw.yield %i, %i : i32, i32 }

// -----

// expected-error @below {{must end in a tw.yield of a row and a column}}
tw.order @o(%i: i32, %r: i32, %c: i32) { tw.yield %i : i32 }

// -----

tw.order @o(%i: i32, %r: i32, %c: i32) {
  // expected-error @below {{cannot stand in a tw.order}}
  %x = gpu.block_id x
  tw.yield %i, %i : i32, i32
}

// -----

// expected-error @below {{a declaration takes its arguments from its definition}}
tw.space @s(%n: i32) attributes {tw.from = #tw.source<"matmul.mlir">}

// -----

// expected-error @below {{has no body, so it takes its 'block' from its definition}}
tw.space @s block []

// -----

// expected-error @below {{but takes only i32 and strided arrays such as memref<?xi32>}}
tw.space @s(%n: i32, %a: memref<4xi32>) {
  %rows, %columns = tw.space.grid %n, %n, %n
  tw.space.decode %i of %rows { tw.space.block %i, %i }
}

// -----

tw.space @s(%n: i32) {
  %rows, %columns = tw.space.grid %n, %n, %n
  // expected-error @below {{cannot call a field 'm'}}
  tw.space.decode %i of %rows { tw.space.block %i, %i fields(m = %i) }
}

// -----

func.func @f(%n: i32) {
  // expected-error @below {{must stand in a tw.space.inputs}}
  %size = tw.space.draw_size in %n
  return
}
