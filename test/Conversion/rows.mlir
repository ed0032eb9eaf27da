// RUN: tilework-opt %s --convert-tw-tile-to-thread --canonicalize | FileCheck %s

!tile = tensor<64x128xf32, #tw.wgmma>
!narrow = tensor<64x8xf32, #tw.wgmma>
!row = tensor<64xf32, #tw.rows>

// A thread has two rows, and shares each with three other lanes.
// CHECK-LABEL: func @whole_rows
// CHECK-COUNT-4: gpu.shuffle xor
// CHECK-NOT: gpu.shuffle
func.func @whole_rows(%x: !tile) -> !row {
  %top = tw.reduce <maxnumf> %x : !tile -> !row
  return %top : !row
}

// CHECK-LABEL: func @within_a_thread
// CHECK-NOT: gpu.shuffle
// CHECK: return {{.*}} : vector<4xf32>, vector<64xf32>
func.func @within_a_thread(%x: !tile, %row: !row) -> (!narrow, !tile) {
  %sums = tw.reduce <add> %x : !tile -> !narrow
  %spread = tw.broadcast %row : !row -> !tile
  return %sums, %spread : !narrow, !tile
}

!q = !tw.q_buffer<[128, 80], 32, tensor<64x16xbf16, #tw.wgmma>>

// CHECK-LABEL: func @scale_through_f32
// CHECK: arith.extf %arg0 : vector<96xbf16> to vector<96xf32>
// CHECK: arith.mulf {{.*}} : vector<96xf32>
// CHECK: arith.truncf {{.*}} to vector<96xbf16>
// CHECK: vector.extract_strided_slice {{.*}}offsets = [48], sizes = [16]
func.func @scale_through_f32(%q: !q, %factor: f32) -> vector<16xbf16> {
  %scaled = tw.q.scale %q by %factor : !q
  %step = tw.q.mma_tile %scaled[1, 1] : !q
  return %step : vector<16xbf16>
}

!ends = tensor<64xi32, #tw.rows>

// A thread's 32 columns of a row are the bits of a word. Its 64 are compared.
// CHECK-LABEL: func @masks
// CHECK-COUNT-2: arith.shli
// CHECK-NOT: arith.shli
// CHECK: arith.cmpi sgt, {{.*}} : vector<128xi32>
!wide = tensor<64x256xf32, #tw.wgmma>
func.func @masks(%x: !tile, %y: !wide, %ends: !ends, %fill: f32) -> (!tile, !wide) {
  %by_bits = tw.mask %x from %ends with %fill : !tile, !ends
  %compared = tw.mask %y from %ends with %fill : !wide, !ends
  return %by_bits, %compared : !tile, !wide
}
