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
  // expected-error @below {{needs an f32 #tw.wgmma or #tw.mfma tile whose dimension 1 is 64}}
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

// -----

func.func @invalid() {
  // expected-error @below {{no whole number of 64x16 fragments}}
  builtin.unrealized_conversion_cast to !tw.q_buffer<[96, 64], 32, tensor<64x16xbf16, #tw.wgmma>>
  return
}

// -----

func.func @invalid() {
  // expected-error @below {{the 64x24 strips of this Q buffer are no whole number}}
  builtin.unrealized_conversion_cast to !tw.q_buffer<[64, 64], 24, tensor<64x16xbf16, #tw.wgmma>>
  return
}

// -----

func.func @invalid() {
  // expected-error @below {{with floats of up to 16 bits}}
  builtin.unrealized_conversion_cast to !tw.q_buffer<[64, 64], 32, tensor<64x16xf32, #tw.wgmma>>
  return
}

// -----

func.func @invalid() {
  // expected-error @below {{a size of a Q buffer is 0}}
  builtin.unrealized_conversion_cast to !tw.q_buffer<[64, 0], 32, tensor<64x16xbf16, #tw.wgmma>>
  return
}

// -----

func.func @invalid(%q: !tw.q_buffer<[64, 64], 32, tensor<64x16xbf16, #tw.wgmma>>) {
  // expected-error @below {{is outside the buffer's 2 strips of 2 steps}}
  tw.q.mma_tile %q[0, 2] : !tw.q_buffer<[64, 64], 32, tensor<64x16xbf16, #tw.wgmma>>
  return
}

// -----

func.func @invalid(%tile: !tw.shared<[64, 128], bf16>, %i: i32) {
  // expected-error @below {{a row-major tile of the buffer's depth and type}}
  tw.q.load %tile[%i] : !tw.shared<[64, 128], bf16> -> !tw.q_buffer<[64, 64], 32, tensor<64x16xbf16, #tw.wgmma>>
  return
}

// -----

func.func @invalid(%x: tensor<8x64xf32, #tw.wgmma<transposed>>) {
  // expected-error @below {{but needs 'tensor<8xf32, #tw.rows<#tw.wgmma<transposed>>>'}}
  tw.reduce <add> %x : tensor<8x64xf32, #tw.wgmma<transposed>> -> tensor<64xf32, #tw.rows>
  return
}

// -----

func.func @invalid(%x: tensor<64x8xf32, #tw.wgmma>) {
  // expected-error @below {{cannot combine 'f32' with 'xor'}}
  tw.reduce <xor> %x : tensor<64x8xf32, #tw.wgmma> -> tensor<64xf32, #tw.rows>
  return
}

// -----

func.func @invalid(%row: tensor<128xf32, #tw.rows>) {
  // expected-error @below {{for the rows of its tile, but needs 'tensor<64xf32, #tw.rows>'}}
  tw.broadcast %row : tensor<128xf32, #tw.rows> -> tensor<64x8xf32, #tw.wgmma>
  return
}

// -----

func.func @invalid(%x: tensor<64x8xf32, #tw.wgmma>, %row: tensor<64xf32, #tw.rows>, %fill: f32) {
  // expected-error @below {{for the rows of its tile, but needs 'tensor<64xi32, #tw.rows>'}}
  tw.mask %x from %row with %fill : tensor<64x8xf32, #tw.wgmma>, tensor<64xf32, #tw.rows>
  return
}

// -----

func.func @invalid() {
  // expected-error @below {{needs an i32 tile with a dimension 1}}
  tw.iota along 1 : tensor<64xi32, #tw.rows>
  return
}

// -----

func.func @invalid(%ring: !tw.ring<2, [!tw.shared<[64, 64], bf16>]>, %K: memref<?x?xbf16>, %i: i32) {
  // expected-error @below {{cannot gather 64 lines from 12 pieces}}
  tw.ring.fill %ring with %K[%i, %i] pieces 12 : !tw.ring<2, [!tw.shared<[64, 64], bf16>]>, memref<?x?xbf16>
  return
}

// -----

!a = tensor<64x16xbf16, #tw.wgmma>
!sums = tensor<64x64xf32, #tw.wgmma>
func.func @b_in_registers(%a: !a, %sums: !sums) {
  // expected-error @below {{into a #tw.wgmma tile needs 'b' in shared memory}}
  tw.mma %a, %a transposed into %sums : !a, !a, !sums
  return
}

// -----

!a = tensor<64x16xf16, #tw.wgmma>
!b = !tw.shared<[8, 16], f16>
!due = !tw.pending<tensor<64x8xf32, #tw.wgmma>>
func.func @more_groups_than_steps(%a: !a, %b: !b, %sum: !due) -> !due {
  // expected-error @below {{with 'tw.operand_waits' needs 'a' in #tw.wgmma registers, and at most 1 counts, none of them negative}}
  %more = tw.mma %a, %b transposed into %sum {tw.operand_waits = array<i32: 1, 1>} : !a, !b, !due
  return %more : !due
}

// -----

!a = tensor<32x16xbf16, #tw.mfma<32, 8>>
!b = tensor<32x16xbf16, #tw.mfma<32, 4>>
!sums = tensor<32x32xf32, #tw.mfma<32, 4>>
func.func @unlike_runs(%a: !a, %b: !b, %sums: !sums) {
  // expected-error @below {{needs 'a' and 'b' in registers, with one layout #tw.mfma<32, V> whose runs have at most 8 elements}}
  tw.mma %a, %b transposed into %sums : !a, !b, !sums
  return
}

// -----

!a = tensor<32x32xbf16, #tw.mfma<32, 8>>
!sums = tensor<32x32xf32, #tw.mfma<32, 4>>
func.func @untransposed(%a: !a, %sums: !sums) {
  // expected-error @below {{into a #tw.mfma tile needs 'transposed', and takes no 'part'}}
  tw.mma %a, %a into %sums : !a, !a, !sums
  return
}

// -----

!ring = !tw.ring<2, [!tw.shared<[64, 64], bf16>]>
func.func @streaming(%ring: !ring, %A: memref<?x?xbf16>, %i: i32) {
  // expected-error @below {{needs a 'streaming' entry for each source}}
  tw.ring.fill %ring with %A[%i, %i] {streaming = [true, true]} : !ring, memref<?x?xbf16>
  return
}

// -----

!ring = !tw.ring<2, [!tw.shared<[96, 64], bf16>]>
func.func @invalid(%ring: !ring, %K: memref<?x?xbf16>, %i: i32) {
  // expected-error @below {{be at most 32 or a multiple of 32}}
  tw.ring.fill %ring with %K[%i, %i] pieces 48 : !ring, memref<?x?xbf16>
  return
}

// -----

!ring = !tw.ring<2, [!tw.shared<[64, 64], bf16>]>
func.func @invalid(%ring: !ring, %K: memref<?x?x?xbf16>, %i: i32) {
  // expected-error @below {{interleaves 17 matrices, but needs from 1 to 16}}
  tw.ring.fill %ring with %K[%i, %i, %i] pieces 4 interleave 17 : !ring, memref<?x?x?xbf16>
  return
}

// -----

!ring = !tw.ring<2, [!tw.shared<[64, 64], bf16>]>
func.func @invalid(%ring: !ring, %K: memref<?x?xbf16>, %i: i32) {
  // expected-error @below {{with 'interleave' needs a batch of row-major matrices}}
  tw.ring.fill %ring with %K[%i, %i] interleave 2 : !ring, memref<?x?xbf16>
  return
}

// -----

!ring = !tw.ring<2, [!tw.shared<[64, 64], bf16>]>
func.func @invalid(%ring: !ring, %K: memref<?x?x?xbf16>, %i: i32) {
  // expected-error @below {{cannot multicast with 'pieces' or 'interleave'}}
  tw.ring.fill %ring with %K[%i, %i, %i] interleave 2 multicast [1] : !ring, memref<?x?x?xbf16>
  return
}

// -----

!tile = tensor<64x64xf16, #tw.wgmma>
func.func @invalid(%tile: !tile, %O: memref<?x?x?xf16>, %i: i32) {
  // expected-error @below {{interleaves 0 matrices, but needs from 1 to 64}}
  tw.store_async %tile, %O[%i, %i, %i] interleave 0 : !tile, memref<?x?x?xf16>
  return
}

// -----

!tile = tensor<64x64xf16, #tw.wgmma<transposed>>
func.func @invalid(%tile: !tile, %O: memref<?x?x?xf16>, %i: i32) {
  // expected-error @below {{with 'interleave' needs a tile that is not transposed}}
  tw.store_async %tile, %O[%i, %i, %i] interleave 2 : !tile, memref<?x?x?xf16>
  return
}
