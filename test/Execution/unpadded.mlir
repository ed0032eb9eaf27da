// RUN: tilework-run %s --sanitize | FileCheck %s
// RUN: sed 's/ {unpadded}//' %s | tilework-run | FileCheck %s --check-prefix=PADDED
// RUN: tilework-opt %s --convert-tw-to-nvvm | FileCheck %s --check-prefix=IR

// IR: %[[WHOLE:.*]] = twnv.tensor_map {{.*}} box [16, 64] element_bytes
// IR: %[[EDGE:.*]] = twnv.tensor_map {{.*}} box [16, 64] lines
// IR: %[[MAP:.*]] = arith.select %{{.*}}, %[[WHOLE]], %[[EDGE]]
// IR: nvvm.cp.async.bulk.tensor.shared.cluster.global %{{.*}}, %[[MAP]],

!tile = !tw.shared<[64, 16], f16>
!ring = !tw.ring<1, [!tile]>
!rows = !tw.q_buffer<[64, 16], 16, !tw.regs<[64, 16], f16, #tw.wgmma>>

// Prints the first element of rows 0 and 8 of the tile at %first.
tw.kernel @show(%A: memref<?x16xf16>, %first: i32) {
  %zero = arith.constant 0 : i32
  %ring = tw.ring : !ring
  tw.role "load" warps 1 {
    tw.ring.fill %ring with %A[%first, %zero] {unpadded} : !ring, memref<?x16xf16>
  }
  tw.role "show" warps 4 {
    %slot, %tile = tw.ring.take %ring : !ring
    %rows = tw.q.load %tile[%zero] : !tile -> !rows
    tw.ring.release %slot
    %share = tw.to_vector %rows : !rows
    %wide = arith.extf %share : vector<8xf16> to vector<8xf32>
    %upper = vector.extract %wide[0] : f32 from vector<8xf32>
    %lower = vector.extract %wide[2] : f32 from vector<8xf32>
    %thread = tw.role.thread
    %is_first = arith.cmpi eq, %thread, %zero : i32
    scf.if %is_first { gpu.printf "%g %g\n", %upper, %lower : f32, f32 }
  }
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c67 = arith.constant 67 : index
  %A = memref.alloc(%c67) {alignment = 16} : memref<?x16xf16>
  scf.for %i = %c0 to %c67 step %c1 {
    %number = arith.index_cast %i : index to i32
    %value = arith.sitofp %number : i32 to f16
    %row = vector.broadcast %value : f16 to vector<16xf16>
    vector.store %row, %A[%i, %c0] : memref<?x16xf16>, vector<16xf16>
  }

  // CHECK:  0 8
  // PADDED: 0 8
  %inside = arith.constant 0 : i32
  tw.launch @show(%A, %inside) : memref<?x16xf16>, i32

  // The emulator gives NaN for what may hold any value.
  // CHECK-NEXT:  64 {{-?}}nan
  // PADDED-NEXT: 64 0
  %edge = arith.constant 64 : i32
  tw.launch @show(%A, %edge) : memref<?x16xf16>, i32

  // Only a tile that starts at a multiple of its height has a box to end with.
  // CHECK-NEXT:  60 0
  // PADDED-NEXT: 60 0
  %between = arith.constant 60 : i32
  tw.launch @show(%A, %between) : memref<?x16xf16>, i32
  return
}
