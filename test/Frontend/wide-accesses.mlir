// RUN: split-file --leading-lines %s %t
// RUN: tilework-opt %t/flat.mlir --tw-from-upstream -o %t/flat.out
// RUN: FileCheck %t/flat.mlir < %t/flat.out
// RUN: tilework-opt %t/others.mlir --tw-from-upstream | FileCheck %t/others.mlir

// LLVM must not split the accesses again.
// RUN: tilework-compile %t/flat.out | FileCheck %s --check-prefix=PTX
// PTX-DAG: ld.global.v4.b32
// PTX-DAG: st.global.v4.b32

//--- flat.mlir
// The narrowest array sets the run. All of its iterations share the scale.
// CHECK:         tw.schedule {{.*}} tile [4, 32, 1]
// CHECK:         memref.load %{{.*}} : memref<?xf32>
// CHECK:         vector.load %{{.*}} {alignment = 16 : i64} : memref<?x?xbf16>, vector<8xbf16>
// CHECK-NOT:     memref.load
// CHECK:         vector.store %{{.*}} {alignment = 16 : i64} : memref<?x?xf32>, vector<8xf32>
// CHECK:         scf.for
// CHECK-LABEL: func @flat(
func.func @flat(%x: memref<?x?xbf16>, %scales: memref<?xf32>, %y: memref<?x?xf32>, %m: index, %n: index) {
  scf.forall (%i, %j) in (%m, %n) {
    %narrow = memref.load %x[%i, %j] : memref<?x?xbf16>
    %wide = arith.extf %narrow : bf16 to f32
    %scale = memref.load %scales[%i] : memref<?xf32>
    %product = arith.mulf %wide, %scale : f32
    memref.store %product, %y[%i, %j] : memref<?x?xf32>
  }
  return
}

//--- others.mlir
// The last tile is short, so each gets a temporary of the largest size. No row ends within a run.
// CHECK:       tw.kernel
// CHECK:         memref.view
// CHECK:         vector.load {{.*}} vector<4xf32>
// CHECK:         gpu.barrier
// CHECK:         vector.store {{.*}} vector<4xf32>
// CHECK-LABEL: func @tiled(
// CHECK:         gpu.alloc {{.*}}memref<3072xi8>
// CHECK:         tw.launch
!rows = memref<?x64xf32, strided<[64, 1], offset: ?>>
func.func @tiled(%x: memref<10x64xf32>) {
  scf.forall (%i) = (0) to (10) step (4) {
    %height = affine.min affine_map<(i) -> (10 - i, 4)>(%i)
    %rows = memref.subview %x[%i, 0] [%height, 64] [1, 1] : memref<10x64xf32> to !rows
    %own = memref.alloc(%height) : memref<?x64xf32>
    linalg.negf ins(%rows : !rows) outs(%own : memref<?x64xf32>)
    linalg.add ins(%rows, %own : !rows, memref<?x64xf32>) outs(%rows : !rows)
    memref.dealloc %own : memref<?x64xf32>
  }
  return
}

// None of these elements lie side by side.
// CHECK:       tw.kernel
// CHECK-NOT:     vector.
// CHECK-LABEL: func @strided(
func.func @strided(%x: memref<64x64xf32>, %y: memref<64xf32, strided<[2]>>, %bits: memref<64xi1>) {
  %true = arith.constant true
  scf.forall (%i) in (32) {
    %twice = arith.addi %i, %i : index
    %element = memref.load %x[%i, %i] : memref<64x64xf32>
    memref.store %element, %y[%i] : memref<64xf32, strided<[2]>>
    memref.store %element, %x[%i, %twice] : memref<64x64xf32>
    memref.store %true, %bits[%i] : memref<64xi1>
  }
  return
}
