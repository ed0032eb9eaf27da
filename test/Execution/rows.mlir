// RUN: tilework-run %s | FileCheck %s

!tile = tensor<64x16xf32, #tw.wgmma>
!indices = tensor<64x16xi32, #tw.wgmma>
!half = tensor<64x8xf32, #tw.wgmma>
!row = tensor<64xf32, #tw.rows>
!lengths = tensor<64xi32, #tw.rows>

// Row i holds the columns' indices below i, and then -1.
func.func private @compute(%tops: memref<64xf32>, %sums: memref<64xf32>, %drops: memref<64x16xf32>) {
  %zero = arith.constant 0 : i32
  %fill = arith.constant -1.0 : f32
  %columns = tw.iota along 1 : !indices
  %lengths = tw.iota along 0 : !lengths
  %all = arith.sitofp %columns : !indices to !tile
  %masked = tw.mask %all from %lengths with %fill : !tile, !lengths
  %top = tw.reduce <maxnumf> %masked : !tile -> !row
  %pairs = tw.reduce <add> %masked : !tile -> !half
  %sum = tw.reduce <add> %pairs : !half -> !row
  %spread = tw.broadcast %top : !row -> !tile
  %drop = arith.subf %spread, %masked : !tile
  tw.store %top, %tops[%zero] : !row, memref<64xf32>
  tw.store %sum, %sums[%zero] : !row, memref<64xf32>
  tw.store %drop, %drops[%zero, %zero] : !tile, memref<64x16xf32>
  return
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c11 = arith.constant 11 : index
  %threads = arith.constant 128 : index
  %tops = memref.alloc() : memref<64xf32>
  %sums = memref.alloc() : memref<64xf32>
  %drops = memref.alloc() : memref<64x16xf32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %threads, %sy = %c1, %sz = %c1) {
    func.call @compute(%tops, %sums, %drops) : (memref<64xf32>, memref<64xf32>, memref<64x16xf32>) -> ()
    gpu.terminator
  }

  // CHECK: ( -1, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14{{(, 15)+}} )
  %0 = vector.load %tops[%c0] : memref<64xf32>, vector<64xf32>
  vector.print %0 : vector<64xf32>
  // CHECK: ( -16, -15, -13, -10, -6, -1, 5, 12, 20, 29, 39, 50, 62, 75, 89, 104{{(, 120)+}} )
  %1 = vector.load %sums[%c0] : memref<64xf32>, vector<64xf32>
  vector.print %1 : vector<64xf32>
  // CHECK: ( 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, 11, 11, 11, 11, 11 )
  %2 = vector.load %drops[%c11, %c0] : memref<64x16xf32>, vector<16xf32>
  vector.print %2 : vector<16xf32>
  return
}
