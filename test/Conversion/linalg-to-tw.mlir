// RUN: tilework-opt %s --split-input-file --verify-diagnostics \
// RUN:   --convert-linalg-to-tw='scheduler="dispatch = queue"' | FileCheck %s
// RUN: not tilework-opt %s --split-input-file --convert-linalg-to-tw='scheduler="order = up"' 2>&1 \
// RUN:   | FileCheck %s --check-prefix=ORDER
// RUN: tilework-opt %s --split-input-file --convert-linalg-to-tw='chip=sm_89 ctas=142' \
// RUN:   | FileCheck %s --check-prefix=AMPERE
// ORDER: error: parameter 'scheduler' cannot be '{{.*}}order = up

!in = memref<?x?xf16>
!out = memref<?x?xf32>

// Equal products share a kernel.
// CHECK:      tw.kernel @matmul_add(%A: memref<?x?xf16, strided<[?, 1], offset: ?>>, %B: memref<?x?xf16, strided<[1, ?], offset: ?>>, %C: memref<?x?xf32,
// CHECK:        tw.schedule #tw.scheduler<dispatch = queue, order = swizzle<16>
// CHECK-NOT:  tw.kernel @matmul_add
// CHECK:      tw.kernel @matmul(
// CHECK:      func @products
// CHECK:        %[[B:.*]] = memref.transpose %arg1
// CHECK-NEXT:   tw.launch @matmul_add(%arg0, %[[B]], %arg2)
// CHECK:        tw.launch @matmul_add(
// CHECK-NOT:    linalg.fill
// CHECK:        tw.launch @matmul(
// CHECK:        linalg.fill
// CHECK:        tw.launch @matmul_add(
func.func @products(%a: !in, %b: !in, %c: !out, %other: !out) {
  linalg.matmul ins(%a, %b : !in, !in) outs(%c : !out)
  linalg.matmul ins(%b, %a : !in, !in) outs(%c : !out)
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%c : !out)
  linalg.matmul ins(%a, %b : !in, !in) outs(%c : !out)
  linalg.fill ins(%zero : f32) outs(%other : !out)
  linalg.matmul ins(%a, %b : !in, !in) outs(%c : !out)
  return
}

// -----

// The cost model sees static sizes.
// CHECK: tw.schedule {{.*}}split = split_k<{{[0-9]+}}>{{.*}}swap = true> over {{.*}} tile [8, 64, 64]
// AMPERE: tw.role "load" warps 4
func.func @few_rows(%a: memref<8x16384xf16>, %b: memref<16384x512xf16>, %c: memref<8x512xf32>) {
  linalg.matmul ins(%a, %b : memref<8x16384xf16>, memref<16384x512xf16>) outs(%c : memref<8x512xf32>)
  return
}

// -----

!good = memref<8x8xbf16>
!odd = memref<8x8xbf16, strided<[9, 1]>>
!wide = memref<8x8xf32>
!tensor = tensor<8x8xbf16>

// CHECK-NOT:     tw.kernel
// CHECK-LABEL:   func @others
// CHECK-COUNT-5:   linalg.matmul
func.func @others(%good: !good, %odd: !odd, %wide: !wide, %row: memref<8xbf16>, %t: !tensor, %one: index) {
  // expected-remark @below {{left as it is: it has tensors; bufferize it first}}
  %product = linalg.matmul ins(%t, %t : !tensor, !tensor) outs(%t : !tensor) -> !tensor
  // expected-remark @below {{the inputs must be both bf16 or both f16}}
  linalg.matmul ins(%wide, %wide : !wide, !wide) outs(%wide : !wide)
  // expected-remark @below {{B must be row- or column-major, aligned to 16 bytes}}
  linalg.matmul ins(%good, %odd : !good, !odd) outs(%wide : !wide)
  // expected-remark @below {{A is broadcast}}
  linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (k)>, affine_map<(m, n, k) -> (k, n)>,
                                 affine_map<(m, n, k) -> (m, n)>]
      ins(%row, %good : memref<8xbf16>, !good) outs(%wide : !wide)
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%tx, %ty, %tz) in (%sx = %one, %sy = %one, %sz = %one) {
    // expected-remark @below {{it is in GPU code already}}
    linalg.matmul ins(%good, %good : !good, !good) outs(%wide : !wide)
    gpu.terminator
  }
  return
}
