// RUN: tilework-opt %s --tw-outline-kernels --cse | FileCheck %s
// RUN: tilework-opt %s --tw-lower-to-nvvm | FileCheck %s --check-prefix=LLVM

// The device takes the quotient from the host, and only the memref that it uses.
// CHECK:      gpu.module @share_device
// CHECK-NEXT:   gpu.func @share(%[[OUT:.*]]: memref<?xi32>, %[[EACH:.*]]: i32) kernel
// CHECK-SAME:       known_block_size = array<i32: 32, 1, 1>
// CHECK-NEXT:     gpu.block_id x
// CHECK-NEXT:     memref.store %[[EACH]], %[[OUT]]

// CHECK:      func @share_plan(%{{.*}}: memref<?xf32>, %{{.*}}: memref<?xi32>, %[[CTAS:.*]]: i32) -> (i32, i32)
// CHECK:        tw.require {{.*}} "dimension 0 of out is {} and dimension 0 of in is {}, but both are 'n' and must be equal"
// CHECK:        tw.require {{.*}} "division by zero, or overflow"
// CHECK-NEXT:   arith.divui %{{.*}}, %[[CTAS]]

// CHECK:      func @share_launch
// CHECK:        %resident = tw.resident_ctas @share_device::@share threads 32 shared 0 cluster [2, 1]
// CHECK:        call @share_plan(%{{.*}}, %{{.*}}, %resident)
// CHECK:        gpu.launch_func @share_device::@share clusters in

// LLVM:       llvm.func @share_launch
// LLVM:         llvm.call @twrtResidentCtas
// LLVM:         llvm.call @twrtBind
// LLVM:         llvm.call @twrtLaunch
tw.kernel @share(%in: memref<?xf32>, %out: memref<?xi32>) attributes {threads = 32 : i32} {
  %n = tw.match_dims "n,n" %in, %out -> "n" : memref<?xf32>, memref<?xi32>
  %ctas = tw.max_ctas
  %one = arith.constant 1 : i32
  tw.grid %ctas, %one cluster [2, 1]
  %each = arith.divui %n, %ctas : i32
  %cta = gpu.block_id x
  memref.store %each, %out[%cta] : memref<?xi32>
}

// CHECK:      func @caller
// CHECK-NEXT:   %[[CAST:.*]] = memref.cast %arg0 : memref<8xf32> to memref<?xf32>
// CHECK-NEXT:   call @share_launch(%[[CAST]], %arg1)
func.func @caller(%in: memref<8xf32>, %out: memref<?xi32>) {
  tw.launch @share(%in, %out) : memref<8xf32>, memref<?xi32>
  return
}
