// RUN: tilework-compile %s --target=sm_100a | FileCheck %s
// RUN: tilework-compile %s --target=sm_100a --emit=cubin --reject-slow-code -o %t.cubin

// A row-scale `fragment` has the order of a 16x256b load from tensor memory.
// CHECK-LABEL:   .entry scale_tensor_memory
// CHECK:         tcgen05.alloc
// CHECK-COUNT-4: shfl.sync.idx
// CHECK:         tcgen05.ld.sync.aligned.16x256b.x2.b32
// CHECK:         tcgen05.wait::ld
// CHECK:         mul.rn.f32
// CHECK:         tcgen05.dealloc
module attributes {gpu.container_module} {
  gpu.module @device {
    llvm.mlir.global private @base() {addr_space = 3 : i32} : i32

    gpu.func @scale_tensor_memory(%scales: memref<?xf32>, %end: i32, %out: memref<32x8xf32>) kernel {
      %c0 = arith.constant 0 : index
      %zero = arith.constant 0 : i32
      %columns = arith.constant 32 : i32
      %half = arith.constant 0.5 : f32
      %place = llvm.mlir.addressof @base : !llvm.ptr<3>
      nvvm.tcgen05.alloc %place, %columns : !llvm.ptr<3>, i32
      gpu.barrier
      %address = llvm.load %place : !llvm.ptr<3> -> !llvm.ptr<6>

      %buffer = tw.row_scales.load %scales[%zero] until %end times %half : memref<?xf32> -> !tw.row_scales<32>
      %factors = tw.row_scales.fragment %buffer[16] : !tw.row_scales<32> -> vector<8xf32>
      %bits = nvvm.tcgen05.ld %address {shape = #nvvm.tcgen05_ldst_shape<shape_16x256b>} : vector<8xi32>
      nvvm.tcgen05.wait #nvvm.tcgen05_wait<load>
      %sums = arith.bitcast %bits : vector<8xi32> to vector<8xf32>
      %scaled = arith.mulf %sums, %factors : vector<8xf32>
      %lane = gpu.thread_id x
      vector.store %scaled, %out[%lane, %c0] : memref<32x8xf32>, vector<8xf32>
      nvvm.tcgen05.dealloc %address, %columns : !llvm.ptr<6>, i32
      gpu.return
    }
  }
}
