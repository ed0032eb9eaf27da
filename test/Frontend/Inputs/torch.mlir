// The shapes of IR that torch-mlir and StableHLO's lowering emit.

#id3 = affine_map<(b, s, h) -> (b, s, h)>
#id2 = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
#unit = affine_map<(i, j) -> (i, 0)>

ml_program.global private mutable @global_seed(dense<0> : tensor<i64>) : tensor<i64>

func.func private @gelu(%x: tensor<2x?x48xf32>, %out: tensor<2x?x48xbf16>) -> tensor<2x?x48xbf16> {
  %half = arith.constant 0.5 : f32
  %root = arith.constant 0.70710678 : f32
  %y = linalg.generic {indexing_maps = [#id3, #id3], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%x : tensor<2x?x48xf32>) outs(%out : tensor<2x?x48xbf16>) {
  ^bb0(%in: f32, %_: bf16):
    %0 = arith.mulf %in, %root : f32
    %1 = math.erf %0 : f32
    %2 = math.fma %1, %half, %half : f32
    %3 = arith.mulf %in, %2 : f32
    %4 = arith.truncf %3 : f32 to bf16
    linalg.yield %4 : bf16
  } -> tensor<2x?x48xbf16>
  return %y : tensor<2x?x48xbf16>
}

// The weights are broadcast to a batch, and the bias is a constant.
func.func @linear(%x: tensor<2x?x32xbf16>, %w: tensor<48x32xbf16>) -> tensor<2x?x48xbf16> {
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %bias = arith.constant dense_resource<bias> : tensor<2xf32>
  %s = tensor.dim %x, %c1 : tensor<2x?x32xbf16>
  %e0 = tensor.empty() : tensor<32x48xbf16>
  %wt = linalg.transpose ins(%w : tensor<48x32xbf16>) outs(%e0 : tensor<32x48xbf16>) permutation = [1, 0]
  %e1 = tensor.empty() : tensor<2x32x48xbf16>
  %ws = linalg.broadcast ins(%wt : tensor<32x48xbf16>) outs(%e1 : tensor<2x32x48xbf16>) dimensions = [0]
  %e2 = tensor.empty(%s) : tensor<2x?x48xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%e2 : tensor<2x?x48xf32>) -> tensor<2x?x48xf32>
  %sums = linalg.batch_matmul ins(%x, %ws : tensor<2x?x32xbf16>, tensor<2x32x48xbf16>)
      outs(%zeros : tensor<2x?x48xf32>) -> tensor<2x?x48xf32>
  %own = tensor.dim %sums, %c1 : tensor<2x?x48xf32>
  %same = arith.cmpi eq, %own, %s : index
  cf.assert %same, "mismatched size for broadcast"
  %biased = linalg.generic {indexing_maps = [#id3, affine_map<(b, s, h) -> (b)>, #id3],
                            iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%sums, %bias : tensor<2x?x48xf32>, tensor<2xf32>) outs(%e2 : tensor<2x?x48xf32>) {
  ^bb0(%in: f32, %term: f32, %_: f32):
    %0 = arith.addf %in, %term : f32
    linalg.yield %0 : f32
  } -> tensor<2x?x48xf32>
  %e3 = tensor.empty(%s) : tensor<2x?x48xbf16>
  %y = func.call @gelu(%biased, %e3) : (tensor<2x?x48xf32>, tensor<2x?x48xbf16>) -> tensor<2x?x48xbf16>
  return %y : tensor<2x?x48xbf16>
}

// The maximum comes with its index, which nothing uses, and both reductions keep their dimension.
func.func @softmax(%x: tensor<6x300xf32>) -> tensor<6x300xf32> {
  %none = arith.constant 0 : i64
  %zero = arith.constant 0.0 : f32
  %least = arith.constant 0xFF800000 : f32
  %e0 = tensor.empty() : tensor<6xi64>
  %places = linalg.fill ins(%none : i64) outs(%e0 : tensor<6xi64>) -> tensor<6xi64>
  %e1 = tensor.empty() : tensor<6xf32>
  %lows = linalg.fill ins(%least : f32) outs(%e1 : tensor<6xf32>) -> tensor<6xf32>
  %tops:2 = linalg.generic {indexing_maps = [#id2, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<6x300xf32>) outs(%lows, %places : tensor<6xf32>, tensor<6xi64>) {
  ^bb0(%in: f32, %top: f32, %place: i64):
    %0 = linalg.index 1 : index
    %1 = arith.index_cast %0 : index to i64
    %2 = arith.maximumf %in, %top : f32
    %3 = arith.cmpf ogt, %in, %top : f32
    %4 = arith.select %3, %1, %place : i64
    linalg.yield %2, %4 : f32, i64
  } -> (tensor<6xf32>, tensor<6xi64>)
  %kept = tensor.expand_shape %tops#0 [[0, 1]] output_shape [6, 1] : tensor<6xf32> into tensor<6x1xf32>
  %e2 = tensor.empty() : tensor<6x300xf32>
  %shifted = linalg.generic {indexing_maps = [#id2, #unit, #id2], iterator_types = ["parallel", "parallel"]}
      ins(%x, %kept : tensor<6x300xf32>, tensor<6x1xf32>) outs(%e2 : tensor<6x300xf32>) {
  ^bb0(%in: f32, %top: f32, %_: f32):
    %0 = arith.subf %in, %top : f32
    linalg.yield %0 : f32
  } -> tensor<6x300xf32>
  %powers = linalg.exp ins(%shifted : tensor<6x300xf32>) outs(%e2 : tensor<6x300xf32>) -> tensor<6x300xf32>
  %e3 = tensor.empty() : tensor<6x1xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%e3 : tensor<6x1xf32>) -> tensor<6x1xf32>
  %sums = linalg.generic {indexing_maps = [#id2, #unit], iterator_types = ["parallel", "reduction"]}
      ins(%powers : tensor<6x300xf32>) outs(%zeros : tensor<6x1xf32>) {
  ^bb0(%in: f32, %sofar: f32):
    %0 = arith.addf %in, %sofar : f32
    linalg.yield %0 : f32
  } -> tensor<6x1xf32>
  %y = linalg.generic {indexing_maps = [#id2, #unit, #id2], iterator_types = ["parallel", "parallel"]}
      ins(%powers, %sums : tensor<6x300xf32>, tensor<6x1xf32>) outs(%e2 : tensor<6x300xf32>) {
  ^bb0(%in: f32, %sum: f32, %_: f32):
    %0 = arith.divf %in, %sum : f32
    linalg.yield %0 : f32
  } -> tensor<6x300xf32>
  return %y : tensor<6x300xf32>
}

func.func @embedding(%table: tensor<10x20xf32>, %ids: tensor<?xi64>) -> tensor<?x20xf32> {
  %c0 = arith.constant 0 : index
  %c10 = arith.constant 10 : index
  %count = tensor.dim %ids, %c0 : tensor<?xi64>
  %empty = tensor.empty(%count) : tensor<?x20xf32>
  %rows = linalg.generic {indexing_maps = [#row, #id2], iterator_types = ["parallel", "parallel"]}
      ins(%ids : tensor<?xi64>) outs(%empty : tensor<?x20xf32>) {
  ^bb0(%id: i64, %_: f32):
    %0 = arith.index_cast %id : i64 to index
    %1 = linalg.index 1 : index
    %2 = arith.cmpi slt, %0, %c10 : index
    cf.assert %2, "index must be smaller than dim size"
    %3 = tensor.extract %table[%0, %1] : tensor<10x20xf32>
    linalg.yield %3 : f32
  } -> tensor<?x20xf32>
  return %rows : tensor<?x20xf32>
}

// Scalars are tensors of rank 0, and the mask is a result too.
func.func @threshold(%x: tensor<5x33xf16>, %limit: tensor<f16>) -> (tensor<5x33xi1>, tensor<f16>) {
  %zero = arith.constant dense<0.0> : tensor<f16>
  %zeros = arith.constant dense<0.0> : tensor<5x33xf16>
  %empty = tensor.empty() : tensor<5x33xf16>
  %limits = linalg.broadcast ins(%limit : tensor<f16>) outs(%empty : tensor<5x33xf16>) dimensions = [0, 1]
  %mask = arith.cmpf ogt, %x, %limits : tensor<5x33xf16>
  %kept = arith.select %mask, %x, %zeros : tensor<5x33xi1>, tensor<5x33xf16>
  %total = linalg.reduce { arith.addf } ins(%kept : tensor<5x33xf16>) outs(%zero : tensor<f16>) dimensions = [0, 1]
  return %mask, %total : tensor<5x33xi1>, tensor<f16>
}

{-# dialect_resources: {builtin: {bias: "0x040000000000803F000000C0"}} #-}
