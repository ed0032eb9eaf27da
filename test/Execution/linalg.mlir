// The converted products print what upstream's loops do. All sums are exact.
// RUN: tilework-opt %s --convert-linalg-to-loops | tilework-run > %t.expected
// RUN: count 272 < %t.expected
// RUN: tilework-opt %s --convert-linalg-to-tw --convert-linalg-to-loops -o %t.mlir
// RUN: grep tw.launch %t.mlir | count 2
// RUN: tilework-run %t.mlir | diff %t.expected -
// RUN: tilework-opt %s --convert-linalg-to-tw='scheduler="split = split_k<2>"' --convert-linalg-to-loops \
// RUN:   | tilework-run | diff %t.expected -
// RUN: tilework-compile %t.mlir --kernel matmul_add --emit=cubin --reject-slow-code -o %t.cubin

!in = memref<136x136xbf16>
!out = memref<136x136xf32>
#each = {indexing_maps = [affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}

func.func private @scatter(%matrix: !in, %seed: index) {
  %c7 = arith.constant 7 : index
  linalg.generic #each outs(%matrix : !in) {
  ^bb0(%old: bf16):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %mixed = affine.apply affine_map<(i, j)[seed] -> (i * 7919 + j * 104729 + seed)>(%i, %j)[%seed]
    %square = arith.muli %mixed, %mixed : index
    %high = arith.shrui %square, %c7 : index
    %low = arith.andi %high, %c7 : index
    %number = arith.index_cast %low : index to i32
    %value = arith.sitofp %number : i32 to bf16
    linalg.yield %value : bf16
  }
  return
}

func.func private @show(%matrix: !out) {
  %c0 = arith.constant 0 : index
  affine.for %i = 0 to 136 {
    %row = vector.load %matrix[%i, %c0] : !out, vector<136xf32>
    vector.print %row : vector<136xf32>
  }
  return
}

func.func @main() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2000 : index
  %zero = arith.constant 0.0 : f32
  %nan = arith.constant 0x7FC00000 : f32
  %a = memref.alloc() : !in
  %b = memref.alloc() : !in
  %c = memref.alloc() : !out
  call @scatter(%a, %c1) : (!in, index) -> ()
  call @scatter(%b, %c2) : (!in, index) -> ()

  linalg.fill ins(%nan : f32) outs(%c : !out)
  linalg.fill ins(%zero : f32) outs(%c : !out)
  linalg.matmul ins(%a, %b : !in, !in) outs(%c : !out)
  call @show(%c) : (!out) -> ()

  linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (k, m)>, affine_map<(m, n, k) -> (n, k)>,
                                 affine_map<(m, n, k) -> (m, n)>]
      ins(%a, %b : !in, !in) outs(%c : !out)
  call @show(%c) : (!out) -> ()
  return
}
