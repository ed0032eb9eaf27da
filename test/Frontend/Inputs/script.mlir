// errors.test puts an op in place of ACTION, and a name in place of TARGET.
func.func @f(%a: memref<64x64xf16>, %c: memref<64x64xf32>, %t: tensor<4xf32>) -> tensor<4xf32> {
  linalg.matmul ins(%a, %a : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf32>)
  vector.print str "apart"
  linalg.negf ins(%c : memref<64x64xf32>) outs(%c : memref<64x64xf32>)
  linalg.softmax dimension(1) ins(%c : memref<64x64xf32>) outs(%c : memref<64x64xf32>)
  scf.forall (%i) in (4) {}
  %u = linalg.exp ins(%t : tensor<4xf32>) outs(%t : tensor<4xf32>) -> tensor<4xf32>
  return %u : tensor<4xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["TARGET"]} in %root : (!op) -> !op
    ACTION
    transform.yield
  }
}
