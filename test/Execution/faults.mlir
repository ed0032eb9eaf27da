// RUN: split-file --leading-lines %s %t
// DEFINE: %{case} =
// DEFINE: %{fails} = not tilework-run %t/%{case}.mlir 2>&1 | FileCheck %t/%{case}.mlir

// REDEFINE: %{case} = global
// RUN: %{fails}
//--- global.mlir
tw.kernel @k(%data: memref<4xf32>) attributes {threads = 5 : i32} {
  %thread = gpu.thread_id x
  %one = arith.constant 1.0 : f32
  // CHECK: error: {{.*}}global.mlir:[[#@LINE+1]]:3: out of bounds: writes 4 bytes at offset 16 of an array of 16 bytes (thread 4 of CTA 0)
  memref.store %one, %data[%thread] : memref<4xf32>
}
func.func @main() {
  %data = memref.alloca() : memref<4xf32>
  tw.launch @k(%data) : memref<4xf32>
  return
}

// REDEFINE: %{case} = shared
// RUN: %{fails}
//--- shared.mlir
!bytes = memref<?xi8, #gpu.address_space<workgroup>>
tw.kernel @k() attributes {threads = 9 : i32, shared_bytes = 8 : i32} {
  %thread = gpu.thread_id x
  %shared = gpu.dynamic_shared_memory : !bytes
  // CHECK: shared.mlir:[[#@LINE+1]]:11: out of bounds: reads 1 bytes at offset 8 of 8 bytes of shared memory
  %byte = memref.load %shared[%thread] : !bytes
  %wide = arith.extui %byte : i8 to i32
  gpu.printf "%d\n", %wide : i32
}

// Each shared array has its own bounds, which its views keep.
// RUN: tilework-run %t/array.mlir -Dindex=1
// RUN: not tilework-run %t/array.mlir -Dindex=2 2>&1 | FileCheck %t/array.mlir -DOFFSET=16
// RUN: not tilework-run %t/array.mlir -Dindex=6 2>&1 | FileCheck %t/array.mlir -DOFFSET=32
// RUN: not tilework-run %t/array.mlir -Dindex=-3 2>&1 | FileCheck %t/array.mlir -DOFFSET=-4
//--- array.mlir
!array = memref<4xi32, 3>
!half = memref<2xi32, strided<[1], offset: 2>, 3>
func.func @main() {
  %one = arith.constant 1 : index
  gpu.launch blocks(%a, %b, %c) in (%d = %one, %e = %one, %f = %one)
      threads(%x, %y, %z) in (%g = %one, %h = %one, %i = %one) {
    %array = memref.alloca() : !array
    %next = memref.alloca() : !array
    %half = memref.subview %array[2] [2] [1] : !array to !half
    %given = arith.constant #tw.param<"index", 0>
    %index = arith.index_cast %given : i32 to index
    %at = arith.addi %index, %x : index
    // CHECK: array.mlir:[[#@LINE+1]]:5: out of bounds: writes 4 bytes at offset [[OFFSET]] of a shared array of 16 bytes
    memref.store %given, %half[%at] : !half
    %first = memref.load %array[%x] : !array
    %second = memref.load %next[%x] : !array
    gpu.printf "%d %d\n", %first, %second : i32, i32
    gpu.terminator
  }
  return
}

// The compiler takes a block of unknown width to hold whole warps.
// REDEFINE: %{case} = divergence
// RUN: %{fails}
//--- divergence.mlir
func.func @launch(%width: index) attributes {no_inline} {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %two = arith.constant 2 : index
  gpu.launch blocks(%a, %b, %c) in (%d = %one, %e = %one, %f = %one)
      threads(%x, %y, %z) in (%g = %width, %h = %two, %i = %one) {
    %is_first = arith.cmpi eq, %y, %zero : index
    scf.if %is_first {
      // CHECK: error: {{.*}}divergence.mlir:{{.*}} reaches a barrier while other lanes of its warp wait at {{.*}}divergence.mlir
      nvvm.barrier0
    } else {
      gpu.printf "second row\n"
      nvvm.barrier0
    }
    gpu.terminator
  }
  return
}
func.func @main() {
  %width = arith.constant 16 : index
  call @launch(%width) : (index) -> ()
  return
}

// REDEFINE: %{case} = deadlock
// RUN: %{fails}
//--- deadlock.mlir
!ring = !tw.ring<2, [!tw.shared<[8, 16], f16>]>
tw.kernel @k(%A: memref<8x16xf16>) {
  %zero = arith.constant 0 : i32
  %ring = tw.ring : !ring
  tw.role "load" warps 1 {
    tw.ring.fill %ring with %A[%zero, %zero] : !ring, memref<8x16xf16>
  }
  tw.role "use" warps 2 {
    %one = arith.constant 1 : i32
    %two = arith.constant 2 : i32
    // CHECK:      error: deadlock: every thread is waiting
    // CHECK-NEXT: threads 0 to 31 of CTA 0, role "load" have exited
    // CHECK-NEXT: deadlock.mlir:[[#@LINE+3]]:19: threads 32 to 95 of CTA 0, role "use" wait for
    // CHECK-SAME: role "load" to fill a slot (arrivals: 0 of 1)
    scf.for %i = %zero to %two step %one : i32 {
      %slot, %a = tw.ring.take %ring : !ring
      tw.ring.release %slot
    }
  }
}
func.func @main() {
  %A = memref.alloc() {alignment = 16} : memref<8x16xf16>
  tw.launch @k(%A) : memref<8x16xf16>
  return
}

// RUN: not tilework-run %t/pair.mlir --target=sm_100a+tcgen05 2>&1 | FileCheck %t/pair.mlir
//--- pair.mlir
// CHECK: error: deadlock: every thread is waiting
// CHECK: CTA 0 and CTA 1 are a pair, {{.*}} both must reach each MMA equally often
!a = !tw.shared<[128, 16], f16>
!b = !tw.shared<[16, 16], f16>
!ring = !tw.ring<1, [!a, !b]>
!acc = tensor<128x32xf32, #tw.wgmma<band = 32>>
!due = !tw.pending<!acc>
tw.kernel @k(%A: memref<128x16xf16>, %C: memref<128x32xf32>) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  tw.grid %two, %one cluster [2, 1]
  %cta = gpu.block_id x
  %rank = arith.index_cast %cta : index to i32
  %ring = tw.ring : !ring
  tw.role "load" warps 1 {
    tw.ring.fill %ring with %A[%zero, %zero], %A[%zero, %zero] : !ring, memref<128x16xf16>, memref<128x16xf16>
  }
  tw.role "multiply" warps 4 {
    %slot, %a, %b = tw.ring.take %ring : !ring
    %zeros = arith.constant dense<0.0> : !acc
    %acc = scf.for %i = %rank to %two step %one iter_args(%sum = %zeros) -> !acc : i32 {
      %due = tw.mma %a, %b transposed into %sum cta_group 2 : !a, !b, !acc
      %more = tw.await %due : !due
      scf.yield %more : !acc
    }
    tw.ring.release %slot
    tw.store %acc, %C[%zero, %zero] : !acc, memref<128x32xf32>
  }
}
func.func @main() {
  %A = memref.alloc() {alignment = 16} : memref<128x16xf16>
  %C = memref.alloc() {alignment = 16} : memref<128x32xf32>
  tw.launch @k(%A, %C) : memref<128x16xf16>, memref<128x32xf32>
  return
}

// REDEFINE: %{case} = unaligned
// RUN: %{fails}
//--- unaligned.mlir
!tile = tensor<64x8xf32, #tw.wgmma>
tw.kernel @k(%C: memref<64x16xf32>) {
  tw.role "store" warps 4 {
    %three = arith.constant 3 : i32
    %zeros = arith.constant dense<0.0> : !tile
    // CHECK: unaligned.mlir:[[#@LINE+1]]:5: TMA starts at index 3 of the contiguous dimension, which is not a multiple of 16 bytes
    tw.store_async %zeros, %C[%three, %three] : !tile, memref<64x16xf32>
  }
}
func.func @main() {
  %C = memref.alloc() {alignment = 16} : memref<64x16xf32>
  tw.launch @k(%C) : memref<64x16xf32>
  return
}

// REDEFINE: %{case} = instruction
// RUN: %{fails}
//--- instruction.mlir
tw.kernel @k() {
  // CHECK: instruction.mlir:[[#@LINE+1]]:11: error: 'nvvm.read.ptx.sreg.clock' op is not supported by the emulator
  %time = nvvm.read.ptx.sreg.clock : i32
  gpu.printf "%d\n", %time : i32
}

// REDEFINE: %{case} = division
// RUN: %{fails}
//--- division.mlir
tw.kernel @k() {
  %thread = gpu.thread_id x
  %cta = gpu.grid_dim x
  // CHECK: division.mlir:[[#@LINE+1]]:12: division by zero
  %ratio = arith.divui %cta, %thread : index
  gpu.printf "%ld\n", %ratio : index
}

// REDEFINE: %{case} = assert
// RUN: %{fails}
//--- assert.mlir
tw.kernel @k() attributes {threads = 4 : i32} {
  %thread = gpu.thread_id x
  %three = arith.constant 3 : index
  %ok = arith.cmpi ult, %thread, %three : index
  // CHECK: assert.mlir:[[#@LINE+1]]:3: too many threads (thread 3 of CTA 0)
  cf.assert %ok, "too many threads"
}

// REDEFINE: %{case} = host
// RUN: %{fails}
//--- host.mlir
func.func @main() {
  %no = arith.constant false
  // CHECK:     host.mlir:[[#@LINE+2]]:3: the host stops here
  // CHECK-NOT: went on
  cf.assert %no, "the host stops here"
  vector.print str "went on\n"
  return
}

// REDEFINE: %{case} = grid
// RUN: %{fails}
//--- grid.mlir
// CHECK: error: cannot launch @k: a grid extent of 3 is not a multiple of the cluster's 2
tw.kernel @k() {
  %three = arith.constant 3 : i32
  tw.grid %three, %three cluster [2, 1]
}

// REDEFINE: %{case} = threads
// RUN: %{fails}
//--- threads.mlir
func.func @main() {
  %one = arith.constant 1 : index
  %data = memref.alloca() : memref<32xf32>
  gpu.launch blocks(%x, %y, %z) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%i, %j, %k) in (%bx = %one, %by = %one, %bz = %one) {
    %zero = arith.constant 0 : i32
    %zeros = arith.constant dense<0.0> : tensor<32xf32, #tw.cyclic<32>>
    // CHECK: threads.mlir:[[#@LINE+1]]:5: a tile's layout needs CTAs of a multiple of 32 threads
    tw.store %zeros, %data[%zero] : tensor<32xf32, #tw.cyclic<32>>, memref<32xf32>
    gpu.terminator
  }
  return
}
