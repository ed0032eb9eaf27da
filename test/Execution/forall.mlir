// DEFINE: %{keys} =
// DEFINE: %{run} = tilework-opt %s --convert-scf-forall-to-tw='scheduler="%{keys}" threads=32' \
// DEFINE:   | tilework-run --seed 1 | FileCheck %s
// RUN: %{run}
// REDEFINE: %{keys} = order = swizzle<2>, cluster = [2, 2]
// RUN: %{run}
// REDEFINE: %{keys} = order = along_m, dispatch = queue
// RUN: %{run}
// REDEFINE: %{keys} = dispatch = transient, cluster = [1, 2]
// RUN: %{run}

// Each iteration adds to its own element, so one that ran twice would show.
func.func private @count(%counts: memref<2x3x7xi32>, %begin: index, %end: index) {
  %one = arith.constant 1 : i32
  scf.forall (%b, %i, %j) = (0, 0, %begin) to (2, 3, %end) step (1, 2, 2) {
    %old = memref.atomic_rmw addi %one, %counts[%b, %i, %j] : (i32, memref<2x3x7xi32>) -> i32
  }
  return
}

// The second inner loop reads what other threads wrote in the first.
func.func private @reverse(%rows: memref<3x40xi32>, %scratch: memref<3x40xi32>) {
  %last = arith.constant 39 : index
  scf.forall (%i) in (3) {
    scf.forall (%high, %low) in (5, 8) {
      %j = affine.apply affine_map<(high, low) -> (8 * high + low)>(%high, %low)
      %sum = arith.addi %i, %j : index
      %value = arith.index_cast %sum : index to i32
      memref.store %value, %scratch[%i, %j] : memref<3x40xi32>
    }
    scf.forall (%j) in (40) {
      %other = arith.subi %last, %j : index
      %value = memref.load %scratch[%i, %other] : memref<3x40xi32>
      memref.store %value, %rows[%i, %j] : memref<3x40xi32>
    }
  }
  return
}

memref.global "private" @counts : memref<2x3x7xi32> = dense<0>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c6 = arith.constant 6 : index
  %counts = memref.get_global @counts : memref<2x3x7xi32>
  call @count(%counts, %c1, %c6) : (memref<2x3x7xi32>, index, index) -> ()
  call @count(%counts, %c6, %c1) : (memref<2x3x7xi32>, index, index) -> ()
  // CHECK-COUNT-2: ( 0, 1, 0, 1, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0, 1, 0 )
  %flat = memref.collapse_shape %counts [[0], [1, 2]] : memref<2x3x7xi32> into memref<2x21xi32>
  scf.for %b = %c0 to %c2 step %c1 {
    %all = vector.load %flat[%b, %c0] : memref<2x21xi32>, vector<21xi32>
    vector.print %all : vector<21xi32>
  }

  %rows = memref.alloc() : memref<3x40xi32>
  %scratch = memref.alloc() : memref<3x40xi32>
  call @reverse(%rows, %scratch) : (memref<3x40xi32>, memref<3x40xi32>) -> ()
  // CHECK: ( 41, 40, 39, 38, 37, 36, 35, 34, 33, 32, 31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2 )
  %row = vector.load %rows[%c2, %c0] : memref<3x40xi32>, vector<40xi32>
  vector.print %row : vector<40xi32>
  return
}
