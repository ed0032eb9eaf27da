// RUN: tilework-run %s | FileCheck %s

// Element (r, c) holds 100 r + c. The expected fragments are those of the PTX
// manual's figure for the accumulator of wgmma. Row 63 lies outside the memref.

// CHECK:      thread 0: 0 1 800 801 8 9 808 809
// CHECK-NEXT:   transposed: 0 100 8 108
// CHECK-NEXT: thread 37: 1702 1703 2502 2503 1710 1711 2510 2511
// CHECK-NEXT:   transposed: 217 317 225 325
// CHECK-NEXT: thread 127: 5506 5507 0 0 5514 5515 0 0
// CHECK-NEXT:   transposed: 655 755 663 763

!data = memref<63x64xi32>
!tile = tensor<64x16xi32, #tw.wgmma>
!transposed = tensor<8x64xi32, #tw.wgmma<transposed>>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c63 = arith.constant 63 : index
  %c64 = arith.constant 64 : index
  %c100 = arith.constant 100 : index
  %c128 = arith.constant 128 : index
  %data = memref.alloc() : !data
  scf.for %r = %c0 to %c63 step %c1 {
    scf.for %c = %c0 to %c64 step %c1 {
      %hundreds = arith.muli %r, %c100 : index
      %sum = arith.addi %hundreds, %c : index
      %value = arith.index_cast %sum : index to i32
      memref.store %value, %data[%r, %c] : !data
    }
  }

  // Register tiles need no tw.kernel.
  gpu.launch blocks(%x, %y, %z) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%thread, %ty, %tz) in (%bx = %c128, %by = %c1, %bz = %c1) {
    %zero = arith.constant 0 : i32
    %tile = tw.load %data[%zero, %zero] : !data -> !tile
    %share = tw.to_vector %tile : !tile
    %e:8 = vector.to_elements %share : vector<8xi32>
    %other = tw.load %data[%zero, %zero] : !data -> !transposed
    %other_share = tw.to_vector %other : !transposed
    %t:4 = vector.to_elements %other_share : vector<4xi32>
    %shown = scf.index_switch %thread -> i1
      case 0 { %yes = arith.constant true  scf.yield %yes : i1 }
      case 37 { %yes = arith.constant true  scf.yield %yes : i1 }
      case 127 { %yes = arith.constant true  scf.yield %yes : i1 }
      default { %no = arith.constant false  scf.yield %no : i1 }
    scf.if %shown {
      gpu.printf "thread %ld: %d %d %d %d %d %d %d %d\n",
          %thread, %e#0, %e#1, %e#2, %e#3, %e#4, %e#5, %e#6, %e#7
          : index, i32, i32, i32, i32, i32, i32, i32, i32
      gpu.printf "  transposed: %d %d %d %d\n", %t#0, %t#1, %t#2, %t#3 : i32, i32, i32, i32
    }
    gpu.terminator
  }
  memref.dealloc %data : !data
  return
}
