// RUN: tilework-opt %s --tw-bufferize --transform-interpreter --tw-from-upstream -o %t.mlir
// RUN: FileCheck %s --implicit-check-not=transform. < %t.mlir
// RUN: tilework-run %t.mlir | FileCheck %s --check-prefix=RESULT
// RUN: tilework-opt %s | tilework-opt | FileCheck %s --check-prefix=SYNTAX

// CHECK: tw.kernel @gemm(
// CHECK:   tw.schedule #tw.scheduler<{{.*}}split = split_k<2>{{.*}} tile [64, 32, 32]
// CHECK:   arith.negf
// CHECK: tw.kernel @reduction(
// CHECK:   tw.schedule #tw.scheduler<dispatch = queue{{.*}} tile [8, 1, 1]
// CHECK:   tensor<8x16xf32, #tw.blocked<[8, 16], 1>>

// Element (i, j) of the product is 64 * i * j, and the columns 0 to 39 add up to 780.
// RESULT: ( 0, -49920, -99840, -149760 )
func.func @main() {
  %zero = arith.constant 0.0 : f32
  %a = tensor.generate {
  ^bb0(%i: index, %k: index):
    %number = arith.index_cast %i : index to i32
    %value = arith.sitofp %number : i32 to f16
    tensor.yield %value : f16
  } : tensor<40x64xf16>
  %new = tensor.empty() : tensor<40x40xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%new : tensor<40x40xf32>) -> tensor<40x40xf32>
  %product = linalg.matmul
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]
      ins(%a, %a : tensor<40x64xf16>, tensor<40x64xf16>) outs(%zeros : tensor<40x40xf32>) -> tensor<40x40xf32>
  %negated = linalg.negf ins(%product : tensor<40x40xf32>) outs(%product : tensor<40x40xf32>) -> tensor<40x40xf32>
  %corner = tensor.extract_slice %negated[0, 0] [4, 40] [1, 1] : tensor<40x40xf32> to tensor<4x40xf32>
  %none = arith.constant dense<0.0> : tensor<4xf32>
  %sums = linalg.reduce { arith.addf } ins(%corner : tensor<4x40xf32>) outs(%none : tensor<4xf32>) dimensions = [1]
  %first = arith.constant 0 : index
  %shown = vector.transfer_read %sums[%first], %zero : tensor<4xf32>, vector<4xf32>
  vector.print %shown : vector<4xf32>
  return
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    // SYNTAX: transform.tw.to_kernel %{{.*}} tile [64, 32, 32] scheduler(#tw.scheduler<{{.*}}split_k<2>
    %gemm = transform.tw.to_kernel %matmul tile [64, 32, 32] scheduler(#tw.scheduler<split = split_k<2>>) : (!op) -> !op
    %reduce = transform.structured.match ops{["linalg.reduce"]} in %root : (!op) -> !op
    %rows = transform.tw.to_kernel %reduce tile [8, 16] : (!op) -> !op
    // SYNTAX: transform.tw.set_scheduler %{{.*}} to(#tw.scheduler<dispatch = queue
    transform.tw.set_scheduler %rows to(#tw.scheduler<dispatch = queue>) : !op
    transform.yield
  }
}
