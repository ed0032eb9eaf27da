// RUN: tilework-opt %s --verify-roundtrip | FileCheck %s --check-prefix=TEXT
// RUN: tilework-opt %s --convert-tw-tile-to-thread --canonicalize \
// RUN:   | FileCheck %s --implicit-check-not=memref.load --implicit-check-not=gpu.shuffle

// TEXT: tw.row_scales.load %arg0[%arg1] until %arg1 times %arg2 : memref<?xbf16> -> !tw.row_scales<72>
// TEXT: tw.row_scales.pairs %arg0[24] : !tw.row_scales<64> -> vector<4xf32>
// TEXT: tw.row_scales.spread %arg0 along 0 : !tw.row_scales<64> -> tensor<64x256xf32, #tw.wgmma>
// TEXT: !tw.row_scales<64, enabled = false>

!scales = !tw.row_scales<64>
!sums = tensor<64x256xf32, #tw.wgmma>

// CHECK-LABEL: func @load
// CHECK-COUNT-3: memref.load
func.func @load(%source: memref<?xbf16>, %row: i32, %scale: f32) -> !tw.row_scales<72> {
  %scales = tw.row_scales.load %source[%row] until %row times %scale : memref<?xbf16> -> !tw.row_scales<72>
  return %scales : !tw.row_scales<72>
}

// CHECK-LABEL: func @pairs
// CHECK-COUNT-4: gpu.shuffle idx
func.func @pairs(%scales: !scales) -> vector<4xf32> {
  %pairs = tw.row_scales.pairs %scales[24] : !scales -> vector<4xf32>
  return %pairs : vector<4xf32>
}

// CHECK-LABEL: func @fragment
// CHECK-COUNT-4: gpu.shuffle idx
func.func @fragment(%scales: !scales) -> vector<8xf32> {
  %fragment = tw.row_scales.fragment %scales[24] : !scales -> vector<8xf32>
  return %fragment : vector<8xf32>
}

// CHECK-LABEL: func @spread
// CHECK-COUNT-2: gpu.shuffle idx
func.func @spread(%scales: !scales) -> !sums {
  %factors = tw.row_scales.spread %scales along 0 : !scales -> !sums
  return %factors : !sums
}

// CHECK-LABEL: func @disabled
// CHECK: vector.broadcast %arg2 : f32 to vector<128xf32>
!disabled = !tw.row_scales<64, enabled = false>
func.func @disabled(%source: memref<?xf32>, %row: i32, %scale: f32) -> !sums {
  %scales = tw.row_scales.load %source[%row] until %row times %scale : memref<?xf32> -> !disabled
  %factors = tw.row_scales.spread %scales along 0 : !disabled -> !sums
  return %factors : !sums
}
