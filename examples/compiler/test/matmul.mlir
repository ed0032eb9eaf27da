// The stock matmul under our order, against loops in f64.
// RUN: cat %{kernels}/matmul.mlir %s | demo-compiler 'order = #demo.snake' 2> %t.log \
// RUN:   | tilework-opt --convert-linalg-to-loops | tilework-run | FileCheck %s
// RUN: FileCheck %s --check-prefix=LOG < %t.log
// LOG: remark: no fault in 200 problems

#same = affine_map<(i, j) -> (i, j)>
#each = {indexing_maps = [#same], iterator_types = ["parallel", "parallel"]}

// Scattered integers below 16, so that every sum is exact.
func.func private @scatter(%matrix: memref<?x?xbf16>, %seed: index) {
  %c7 = arith.constant 7 : index
  %c15 = arith.constant 15 : index
  linalg.generic #each outs(%matrix : memref<?x?xbf16>) {
  ^bb0(%old: bf16):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %mixed = affine.apply affine_map<(i, j)[seed] -> (i * 7919 + j * 104729 + seed)>(%i, %j)[%seed]
    %square = arith.muli %mixed, %mixed : index
    %high = arith.shrui %square, %c7 : index
    %low = arith.andi %high, %c15 : index
    %number = arith.index_cast %low : index to i32
    %value = arith.sitofp %number : i32 to bf16
    linalg.yield %value : bf16
  }
  return
}

func.func @main() {
  %m = arith.constant 300 : index
  %n = arith.constant 520 : index
  %k = arith.constant 72 : index
  %nan = arith.constant 0x7FC0 : bf16
  %zero = arith.constant 0.0 : f64
  %a = memref.alloc(%m, %k) : memref<?x?xbf16>
  %b = memref.alloc(%n, %k) : memref<?x?xbf16>
  %c = memref.alloc(%m, %n) : memref<?x?xbf16>
  %exact = memref.alloc(%m, %n) : memref<?x?xf64>
  call @scatter(%a, %m) : (memref<?x?xbf16>, index) -> ()
  call @scatter(%b, %n) : (memref<?x?xbf16>, index) -> ()
  linalg.fill ins(%nan : bf16) outs(%c : memref<?x?xbf16>)
  linalg.fill ins(%zero : f64) outs(%exact : memref<?x?xf64>)

  tw.launch @matmul(%a, %b, %c) : memref<?x?xbf16>, memref<?x?xbf16>, memref<?x?xbf16>
  linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
                                 affine_map<(m, n, k) -> (m, n)>]
      ins(%a, %b : memref<?x?xbf16>, memref<?x?xbf16>) outs(%exact : memref<?x?xf64>)

  %none = arith.constant 0 : i32
  %matches = memref.alloca() : memref<i32>
  memref.store %none, %matches[] : memref<i32>
  linalg.generic {indexing_maps = [#same, #same, affine_map<(i, j) -> ()>],
                  iterator_types = ["reduction", "reduction"]}
      ins(%c, %exact : memref<?x?xbf16>, memref<?x?xf64>) outs(%matches : memref<i32>) {
  ^bb0(%result: bf16, %wanted: f64, %count: i32):
    %rounded = arith.truncf %wanted : f64 to bf16
    %is_equal = arith.cmpf oeq, %result, %rounded : bf16
    %one = arith.extui %is_equal : i1 to i32
    %more = arith.addi %count, %one : i32
    linalg.yield %more : i32
  }
  // CHECK: {{^}}156000{{$}}
  %count = memref.load %matches[] : memref<i32>
  vector.print %count : i32
  return
}
