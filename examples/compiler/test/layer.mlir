// A linear layer with bias and ReLU, on tensors, becomes one GEMM under our order.
// RUN: demo-compiler --from-upstream 'order = #demo.snake' < %s > %t.mlir 2> %t.log
// RUN: FileCheck %s --check-prefix=LOG < %t.log
// RUN: FileCheck %s --implicit-check-not=linalg. --implicit-check-not='tensor<' < %t.mlir
// RUN: tilework-run %t.mlir | FileCheck %s --check-prefix=RESULT
// LOG: remark: no fault in 200 problems

// CHECK:      twnv.wgmma
// CHECK:      arith.maximumf
// CHECK:      func.func @layer(
// CHECK-NOT:    call
// CHECK:        call @gemm{{.*}}_launch(
// CHECK-NEXT:   return

!x = tensor<200x64xbf16>
!w = tensor<136x64xbf16>
!y = tensor<200x136xf32>

func.func @layer(%x: !x, %w: !w, %bias: tensor<136xf32>) -> !y {
  %zero = arith.constant 0.0 : f32
  %new_w = tensor.empty() : tensor<64x136xbf16>
  %wt = linalg.transpose ins(%w : !w) outs(%new_w : tensor<64x136xbf16>) permutation = [1, 0]
  %new_y = tensor.empty() : !y
  %biases = linalg.broadcast ins(%bias : tensor<136xf32>) outs(%new_y : !y) dimensions = [0]
  %sums = linalg.matmul ins(%x, %wt : !x, tensor<64x136xbf16>) outs(%biases : !y) -> !y
  %zeros = linalg.fill ins(%zero : f32) outs(%new_y : !y) -> !y
  %y = arith.maximumf %sums, %zeros : !y
  return %y : !y
}

// Row i of both matrices is all i, and the bias is -1000. So y[i, j] = max(64 * i * j - 1000, 0).
// RESULT: ( 0, 11736, 24472, 37208 )
// RESULT: 1718360
func.func @main() {
  %x = tensor.generate {
  ^bb0(%i: index, %k: index):
    %number = arith.index_cast %i : index to i32
    %value = arith.sitofp %number : i32 to bf16
    tensor.yield %value : bf16
  } : !x
  %w = tensor.extract_slice %x[0, 0] [136, 64] [1, 1] : !x to !w
  %bias = arith.constant dense<-1000.0> : tensor<136xf32>
  %y = call @layer(%x, %w, %bias) : (!x, !w, tensor<136xf32>) -> !y

  %first = arith.constant 0 : index
  %last_row = arith.constant 199 : index
  %last_column = arith.constant 135 : index
  %pad = arith.constant 0.0 : f32
  %start = vector.transfer_read %y[%last_row, %first], %pad : !y, vector<4xf32>
  vector.print %start : vector<4xf32>
  %corner = tensor.extract %y[%last_row, %last_column] : !y
  %whole = arith.fptosi %corner : f32 to i32
  vector.print %whole : i32
  return
}
