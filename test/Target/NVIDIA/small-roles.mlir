// RUN: tilework-opt %s --split-input-file --tw-lower-to-gpu=chip=sm_90a | FileCheck %s

// Small roles share a warpgroup only if no op can tell.

// CHECK-LABEL: gpu.func @blind(
// CHECK-SAME: known_block_size = array<i32: 128, 1, 1>
tw.kernel @blind(%out: memref<i32>, %other: memref<i32>) {
  tw.role "first" warps 1 {
    %zero = arith.constant 0 : i32
    memref.store %zero, %other[] : memref<i32>
  }
  tw.role "second" warps 1 {
    %seen = arith.constant 1 : i32
    memref.store %seen, %out[] : memref<i32>
  }
}

// -----

// CHECK-LABEL: gpu.func @thread(
// CHECK-SAME: known_block_size = array<i32: 256, 1, 1>
tw.kernel @thread(%out: memref<i32>, %other: memref<i32>) {
  tw.role "first" warps 1 {
    %zero = arith.constant 0 : i32
    memref.store %zero, %other[] : memref<i32>
  }
  tw.role "second" warps 1 {
    %index = gpu.thread_id x
    %seen = arith.index_cast %index : index to i32
    memref.store %seen, %out[] : memref<i32>
  }
}

// -----

// CHECK-LABEL: gpu.func @size(
// CHECK-SAME: known_block_size = array<i32: 256, 1, 1>
tw.kernel @size(%out: memref<i32>, %other: memref<i32>) {
  tw.role "first" warps 1 {
    %zero = arith.constant 0 : i32
    memref.store %zero, %other[] : memref<i32>
  }
  tw.role "second" warps 1 {
    %index = gpu.block_dim x
    %seen = arith.index_cast %index : index to i32
    memref.store %seen, %out[] : memref<i32>
  }
}

// -----

// CHECK-LABEL: gpu.func @register(
// CHECK-SAME: known_block_size = array<i32: 256, 1, 1>
tw.kernel @register(%out: memref<i32>, %other: memref<i32>) {
  tw.role "first" warps 1 {
    %zero = arith.constant 0 : i32
    memref.store %zero, %other[] : memref<i32>
  }
  tw.role "second" warps 1 {
    %seen = nvvm.read.ptx.sreg.tid.x : i32
    memref.store %seen, %out[] : memref<i32>
  }
}

// -----

// CHECK-LABEL: gpu.func @assembly(
// CHECK-SAME: known_block_size = array<i32: 256, 1, 1>
tw.kernel @assembly(%out: memref<i32>, %other: memref<i32>) {
  tw.role "first" warps 1 {
    %zero = arith.constant 0 : i32
    memref.store %zero, %other[] : memref<i32>
  }
  tw.role "second" warps 1 {
    %seen = llvm.inline_asm "mov.u32 $0, %tid.x;", "=r" : () -> i32
    memref.store %seen, %out[] : memref<i32>
  }
}
