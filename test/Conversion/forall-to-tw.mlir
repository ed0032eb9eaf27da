// RUN: tilework-opt %s --split-input-file --verify-diagnostics \
// RUN:   --convert-scf-forall-to-tw='scheduler="order = swizzle<4>" threads=64' | FileCheck %s

// RUN: not tilework-opt %s --convert-scf-forall-to-tw='scheduler="split = stream_k"' --split-input-file 2>&1 \
// RUN:   | FileCheck %s --check-prefix=SPLIT
// SPLIT: error: an scf.forall has no K, so it takes no split
// RUN: not tilework-opt %s --convert-scf-forall-to-tw=threads=0 --split-input-file 2>&1 \
// RUN:   | FileCheck %s --check-prefix=THREADS
// THREADS: error: threads is 0, but must be between 1 and 1024
// RUN: not tilework-opt %s --convert-scf-forall-to-tw='scheduler="order = up"' --split-input-file 2>&1 \
// RUN:   | FileCheck %s --check-prefix=ORDER
// ORDER: error: {{.*}}up

// CHECK-LABEL: tw.kernel @forall(
// CHECK-NOT:     threads
// CHECK:         tw.require
// CHECK:         tw.schedule #tw.scheduler<dispatch = persistent, order = swizzle<4>> over matmul({{.*}}) tile [1, 1, 1]
// CHECK:         tw.for_each_work
// CHECK:           memref.store
// CHECK:       tw.kernel @forall_0({{.*}}) attributes {threads = 64 : i32}
// CHECK:           scf.for
// CHECK:           gpu.barrier
// CHECK:       func @two_loops
// CHECK-NEXT:    tw.launch @forall(
// CHECK-NEXT:    tw.launch @forall_0(
func.func @two_loops(%out: memref<?x?xindex>, %m: index, %n: index) {
  scf.forall (%i, %j) in (%m, %n) {
    memref.store %i, %out[%i, %j] : memref<?x?xindex>
  }
  scf.forall (%i) in (%m) {
    scf.forall (%j) in (%n) {
      memref.store %j, %out[%i, %j] : memref<?x?xindex>
    }
  }
  return
}

// -----

// CHECK-NOT:     tw.kernel
// CHECK-LABEL:   func @others
// CHECK-COUNT-4:   scf.forall (
func.func @others(%tensor: tensor<4xf32>, %vectors: memref<4xvector<2xf32>>, %one: index) {
  // expected-remark @below {{left as it is: it has shared outputs; bufferize it first}}
  %result = scf.forall (%i) in (4) shared_outs(%out = %tensor) -> tensor<4xf32> {
    scf.forall.in_parallel {}
  }
  // expected-remark @below {{it uses a value that is neither a scalar nor a strided memref}}
  scf.forall (%i) in (4) {
    %vector = memref.load %vectors[%i] : memref<4xvector<2xf32>>
  }
  // expected-remark @below {{it launches a kernel}}
  scf.forall (%i) in (4) {
    gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
               threads(%tx, %ty, %tz) in (%sx = %one, %sy = %one, %sz = %one) {
      gpu.terminator
    }
  }
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%tx, %ty, %tz) in (%sx = %one, %sy = %one, %sz = %one) {
    // expected-remark @below {{it is in GPU code already}}
    scf.forall (%i) in (4) {}
    gpu.terminator
  }
  return
}
