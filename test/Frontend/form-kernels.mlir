// RUN: tilework-opt %s --split-input-file --verify-diagnostics --tw-from-upstream \
// RUN:   | FileCheck %s --implicit-check-not=tw.launch

!x = memref<128x256xbf16>
!y = memref<128x128xbf16>
!sums = memref<128x128xf32>

// A transpose becomes a view, and the sums stay in registers.
// CHECK:       tw.kernel @[[GEMM:gemm.*]](%A: {{.*}}strided<[?, 1], offset: ?>>, %B: {{.*}}strided<[?, 1], offset: ?>>,
// CHECK:         arith.truncf
// CHECK-NEXT:    tw.store_async
// CHECK-LABEL: func @fused(
// CHECK-NOT:     alloc
// CHECK:         tw.launch @[[GEMM]](
func.func @fused(%x: !x, %w: !x, %y: !y {llvm.noalias}) {
  %zero = arith.constant 0.0 : f32
  %wt = memref.alloc() : memref<256x128xbf16>
  %sums = memref.alloc() : !sums
  linalg.transpose ins(%w : !x) outs(%wt : memref<256x128xbf16>) permutation = [1, 0]
  linalg.fill ins(%zero : f32) outs(%sums : !sums)
  linalg.matmul ins(%x, %wt : !x, memref<256x128xbf16>) outs(%sums : !sums)
  linalg.copy ins(%sums : !sums) outs(%y : !y)
  return
}

// The result may be where the GEMM still reads.
// CHECK-LABEL: func @may_overlap(
// CHECK:         %[[SUMS:.*]] = gpu.alloc
// CHECK:         tw.launch @gemm{{.*}}%[[SUMS]])
// CHECK:         tw.launch @elementwise(
// CHECK-NEXT:    gpu.dealloc %[[SUMS]]
func.func @may_overlap(%x: !y, %y: !y) {
  %sums = memref.alloc() : !sums
  linalg.matmul ins(%x, %x : !y, !y) outs(%sums : !sums)
  linalg.copy ins(%sums : !sums) outs(%y : !y)
  memref.dealloc %sums : !sums
  return
}

// -----

// Equal layers share a kernel. Without tensor cores it has a thread for each element.
// CHECK:       tw.kernel @forall({{.*}}) attributes {threads = 128 : i32}
// CHECK:         tw.schedule {{.*}} tile [2, 64, 1]
// CHECK-NOT:   tw.kernel
// CHECK-LABEL: func @plain(
// CHECK-COUNT-2: tw.launch @forall(
func.func @plain(%a: memref<9x50xf64>, %b: memref<50x50xf64>, %c: memref<9x50xf64>) {
  linalg.matmul ins(%a, %b : memref<9x50xf64>, memref<50x50xf64>) outs(%c : memref<9x50xf64>)
  linalg.matmul ins(%c, %b : memref<9x50xf64>, memref<50x50xf64>) outs(%a : memref<9x50xf64>)
  return
}

// -----

// A transposed operand is read along its own rows.
// CHECK:         tw.load {{.*}} -> tensor<64x64xf16, #tw.blocked<[8, 16], 8, column>>
// CHECK-NEXT:    tw.convert
// CHECK-LABEL: func @transpose(
// CHECK:         tw.launch @elementwise(
func.func @transpose(%from: memref<?x?xf16>, %to: memref<?x?xf16>) {
  linalg.transpose ins(%from : memref<?x?xf16>) outs(%to : memref<?x?xf16>) permutation = [1, 0]
  return
}

// -----

// FP8 must be contiguous along K, so B is copied.
// CHECK:       tw.kernel @gemm(%A: memref<?x?xf8E4M3FN
// CHECK-LABEL: func @fp8(
// CHECK:         tw.launch @elementwise(
// CHECK:         tw.launch @gemm(
func.func @fp8(%a: memref<64x64xf8E4M3FN>, %c: memref<64x64xf32>) {
  linalg.matmul ins(%a, %a : memref<64x64xf8E4M3FN>, memref<64x64xf8E4M3FN>) outs(%c : memref<64x64xf32>)
  return
}

// -----

#all = affine_map<(i) -> (i)>
#each = {indexing_maps = [#all], iterator_types = ["parallel"]}
func.func private @random() -> f32

// CHECK-LABEL: func @on_host(
// CHECK-NOT:     linalg.
// CHECK-NOT:     scf.forall
func.func @on_host(%x: memref<8xf32>, %wide: memref<8xf128>, %far: memref<8xf32, 1>, %y: memref<16xf32>) {
  // expected-remark @below {{this op stays on the host: a kernel cannot run 'func.call'}}
  linalg.generic #each outs(%x : memref<8xf32>) {
  ^bb0(%old: f32):
    %new = func.call @random() : () -> f32
    linalg.yield %new : f32
  }
  // expected-remark @below {{this op stays on the host: a kernel cannot take 'memref<8xf128>'}}
  linalg.negf ins(%wide : memref<8xf128>) outs(%wide : memref<8xf128>)
  // expected-remark @below {{this op stays on the host: a kernel cannot take 'memref<8xf32, 1>'}}
  memref.copy %x, %far : memref<8xf32> to memref<8xf32, 1>
  // expected-remark @below {{this op stays on the host: its results are not indexed by the same loops}}
  linalg.generic {indexing_maps = [#all, affine_map<(i) -> (i floordiv 2)>], iterator_types = ["parallel"]}
      ins(%x : memref<8xf32>) outs(%y : memref<16xf32>) {
  ^bb0(%new: f32, %old: f32):
    linalg.yield %new : f32
  }
  // expected-remark @below {{this op stays on the host: its body has side effects}}
  linalg.generic #each outs(%x : memref<8xf32>) {
  ^bb0(%old: f32):
    %first = arith.constant 0 : index
    memref.store %old, %y[%first] : memref<16xf32>
    linalg.yield %old : f32
  }
  // expected-remark @below {{this loop stays on the host: a kernel cannot run 'vector.print'}}
  scf.forall (%i) in (8) {
    vector.print %i : index
  }
  // expected-remark @below {{this loop stays on the host: a kernel cannot run 'memref.generic_atomic_rmw'}}
  scf.forall (%i) in (8) {
    memref.generic_atomic_rmw %x[%i] : memref<8xf32> {
    ^bb0(%old: f32):
      %new = arith.negf %old : f32
      memref.atomic_yield %new : f32
    }
  }
  // expected-remark @below {{this loop stays on the host: a kernel cannot run 'vector.interleave'}}
  scf.forall (%i) in (2) {
    %one = memref.load %x[%i] : memref<8xf32>
    %square = vector.broadcast %one : f32 to vector<2x2xf32>
    %mixed = vector.interleave %square, %square : vector<2x2xf32> -> vector<2x4xf32>
    %row = vector.extract %mixed[%i] : vector<4xf32> from vector<2x4xf32>
    vector.store %row, %y[%i] : memref<16xf32>, vector<4xf32>
  }
  return
}

// -----

// CHECK-LABEL: func @tiled(
// CHECK:         scf.for
// CHECK:           tw.launch @gemm(
func.func @tiled(%a: memref<64x64xf16>, %c: memref<64x64xf32>) {
  // expected-remark @below {{this loop stays on the host: each contraction in it is a launch of its own}}
  scf.forall (%i) in (2) {
    linalg.matmul ins(%a, %a : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf32>)
  }
  return
}

// -----

// Joined, these loops would have 2^31 iterations.
// CHECK-NOT:   tw.require
// CHECK-LABEL: func @large(
// CHECK-NEXT:    tw.launch @elementwise(%arg0)
func.func @large(%x: memref<1048576x2048xbf16>) {
  linalg.negf ins(%x : memref<1048576x2048xbf16>) outs(%x : memref<1048576x2048xbf16>)
  return
}

// -----

// CHECK-LABEL: func @other_space(
// CHECK-NOT:     memref.dealloc
func.func @other_space() -> f32 {
  %one = arith.constant 1.0 : f32
  %far = memref.alloc() : memref<f32, 1>
  memref.store %one, %far[] : memref<f32, 1>
  %read = memref.load %far[] : memref<f32, 1>
  return %read : f32
}

// -----

// The fills of a softmax stay with it when a GEMM comes before.
// CHECK-LABEL: func @scores(
// CHECK:         tw.launch @gemm(
// CHECK:         tw.launch @reduction(
!scores = tensor<64x64xf32>
func.func @scores(%q: tensor<64x64xf16>) -> !scores {
  %zero = arith.constant 0.0 : f32
  %new = tensor.empty() : !scores
  %zeros = linalg.fill ins(%zero : f32) outs(%new : !scores) -> !scores
  %sums = linalg.matmul ins(%q, %q : tensor<64x64xf16>, tensor<64x64xf16>) outs(%zeros : !scores) -> !scores
  %squares = arith.mulf %sums, %sums : !scores
  %result = linalg.softmax dimension(1) ins(%squares : !scores) outs(%new : !scores) -> !scores
  return %result : !scores
}

// -----

// A dynamic number of rows is not joined with them, as there may be 2^31 elements.
// CHECK:       tw.kernel @elementwise(%in0: index, %in1: memref<?x1024xbf16>)
// CHECK-LABEL: func @many_rows(
// CHECK:         tw.launch @elementwise(
func.func @many_rows(%x: memref<?x1024xbf16>) {
  linalg.negf ins(%x : memref<?x1024xbf16>) outs(%x : memref<?x1024xbf16>)
  return
}
