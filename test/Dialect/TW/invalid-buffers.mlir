// RUN: tilework-opt %s --split-input-file --verify-diagnostics

func.func @invalid(%s: !tw.row_scales<64>) {
  // expected-error @below {{starts at row 28, but needs a multiple of 8}}
  tw.row_scales.pairs %s[28] : !tw.row_scales<64> -> vector<2xf32>
  return
}

// -----

func.func @invalid(%s: !tw.row_scales<64>) {
  // expected-error @below {{takes 16 rows from row 56 on, but the buffer has 64}}
  tw.row_scales.fragment %s[56] : !tw.row_scales<64> -> vector<8xf32>
  return
}

// -----

func.func @invalid(%s: !tw.row_scales<64>) {
  // expected-error @below {{returns 6 factors, but needs a multiple of 4}}
  tw.row_scales.fragment %s[0] : !tw.row_scales<64> -> vector<6xf32>
  return
}

// -----

func.func @invalid(%s: !tw.row_scales<64>) {
  // expected-error @below {{needs an f32 #tw.wgmma tile whose dimension 1 is 64}}
  tw.row_scales.spread %s along 1 : !tw.row_scales<64> -> tensor<64x8xf32, #tw.wgmma>
  return
}

// -----

func.func @invalid(%s: !tw.row_scales<64>) {
  // expected-error @below {{the count of rows is 0}}
  builtin.unrealized_conversion_cast to !tw.row_scales<0>
  return
}

// -----

func.func @invalid(%t: tensor<64x8xf32, #tw.wgmma>, %C: !tw.matrix<f32, column>, %i: i32) {
  // expected-error @below {{with 'until' needs a row-major memref}}
  tw.store_async %t, %C[%i, %i] until %i : tensor<64x8xf32, #tw.wgmma>, !tw.matrix<f32, column>
  return
}

// -----

func.func @invalid(%a: i64, %v: vector<4xf32>, %p: i1) {
  // expected-error @below {{cannot transpose 8-bit operands}}
  twnv.wgmma f8E4M3FN %a, %a, %v if %p {transpose_a} : i64, vector<4xf32>
  return
}

// -----

func.func @invalid(%i: i32) {
  // expected-error @below {{needs whole warps}}
  twnv.barrier %i threads 48
  return
}
