// A reduction in a plain GPU function, launched twice on one workspace. Part p
// contributes p + launch, so a stale or a missing part changes the sum.

// DEFINE: %{with} = -Dscheduler='split = split_k<6>, reduction
// RUN: tilework-run %s %{with} = last_arriver' --resident 1 --backwards | FileCheck %s
// RUN: tilework-run %s %{with} = tree' --seed 1 | FileCheck %s
// RUN: tilework-run %s %{with} = ordered' --seed 2 | FileCheck %s
// RUN: tilework-run %s %{with} = serial' | FileCheck %s
// RUN: tilework-run %s %{with} = atomic' --seed 3 | FileCheck %s
// RUN: tilework-run %s %{with} = atomic' --backwards | FileCheck %s
// RUN: tilework-run %s %{with} = ordered, dispatch = transient' --resident 1 --backwards | FileCheck %s
// RUN: tilework-run %s %{with} = atomic, dispatch = queue' --resident 2 --seed 4 | FileCheck %s
// CHECK:      ( 15, 15, 15 )
// CHECK-NEXT: ( 21, 21, 21 )

// Without a cooperative launch, a persistent schedule that waits can hang.
// RUN: not tilework-run %s %{with} = ordered' --resident 2 --backwards 2>&1 \
// RUN:   | FileCheck %s --check-prefix=HANG
// HANG: deadlock: every thread is waiting
// HANG: thread 0 of CTA 5 waits for a lock or a counter to change from 0
// HANG: 4 of the 6 CTAs cannot start until one of these has ended

// RUN: sed 's/ args(.*[^}]$/& {tw.cooperative}/' %s > %t.mlir
// RUN: tilework-run %t.mlir %{with} = ordered' --held 7 --backwards | FileCheck %s
// RUN: not tilework-run %t.mlir --resident 2 2>&1 | FileCheck %s --check-prefix=REFUSED
// REFUSED: cannot launch 6 CTAs of @sum cooperatively: only 2 fit at once

#scheduler = #tw.param<"scheduler", #tw.scheduler<split = split_k<6>>>
!tile = tensor<3x32xf32, #tw.cyclic<32>>
!locks = memref<?xi32>
!sums = memref<?xf32>
!out = memref<3x32xf32>

module attributes {gpu.container_module} {
  gpu.module @device {
    gpu.func @sum(%launch: i32, %locks: !locks, %sums: !sums, %out: !out) kernel {
      %one = arith.constant 1 : i32
      %K = arith.constant 6 : i32
      %schedule = tw.schedule #scheduler over matmul(%one, %one, %K) tile [3, 32, 1]
          counters %locks partials %sums
      tw.for_each_work %work in %schedule {
        %part, %parts = tw.work.split %work
        %share = arith.addi %part, %launch : i32
        %value = arith.sitofp %share : i32 to f32
        %tile = tw.splat %value : !tile
        %total, %is_total = tw.split.reduce %tile of %work : !tile
        scf.if %is_total {
          %m, %n = tw.work.origin %work
          tw.store %total, %out[%m, %n] : !tile, !out
        }
      }
      gpu.return
    }
  }

  func.func @main() {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c29 = arith.constant 29 : index
    %c2 = arith.constant 2 : index
    %c32 = arith.constant 32 : index
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %two = arith.constant 2 : i32
    %K = arith.constant 6 : i32
    %schedule = tw.schedule #scheduler over matmul(%one, %one, %K) tile [3, 32, 1]
    %x, %y, %cx, %cy = tw.schedule.grid %schedule for %K
    %num_locks, %num_sums = tw.schedule.workspace %schedule for %K groups 1
    %locks = memref.alloc(%num_locks) : !locks
    %sums = memref.alloc(%num_sums) {alignment = 16} : !sums
    %out = memref.alloca() : !out
    scf.for %i = %c0 to %num_locks step %c1 {
      memref.store %zero, %locks[%i] : !locks
    }
    scf.for %launch = %zero to %two step %one : i32 {
      gpu.launch_func @device::@sum blocks in (%x, %y, %c1) threads in (%c32, %c1, %c1)
          args(%launch : i32, %locks : !locks, %sums : !sums, %out : !out)
      %corner = vector.load %out[%c2, %c29] : !out, vector<3xf32>
      vector.print %corner : vector<3xf32>
    }
    return
  }
}
