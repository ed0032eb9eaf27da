// Cluster launch control. Each thread adds 1 to the count of each item that it sees.

// DEFINE: %{run} = tilework-run %s --target=sm_100a --sanitize
// RUN: %{run} --resident 2 | FileCheck %s
// RUN: %{run} -Dscheduler='dispatch = cluster_launch_control, cluster = [1, 3]' | FileCheck %s
// RUN: %{run} -Dscheduler='dispatch = cluster_launch_control, cluster = [2, 2], order = along_m' \
// RUN:   | FileCheck %s
// CHECK: ( 40, 40, 40, 40, 40, 40, 40, 40, 40, 40 )

// One cluster takes over all others, unless a seed lets cancellations fail.
// RUN: %{run} --trials=1 --resident 1 | FileCheck %s --check-prefix=ALONE
// RUN: %{run} --trials=1 --resident 1 --seed 1 | FileCheck %s --check-prefix=SEVERAL
// ALONE: {{^}}1{{$}}
// SEVERAL: {{^[2-9]$}}

// One after another, no CTA can cancel the next.
// RUN: tilework-opt %s --tw-lower-to-cpu -Dthreads=1 \
// RUN:   | mlir-opt --convert-vector-to-scf --convert-scf-to-cf --convert-to-llvm \
// RUN:       --reconcile-unrealized-casts \
// RUN:   | mlir-runner --entry-point-result=void \
// RUN:       --shared-libs=%{llvm-lib}/libmlir_c_runner_utils.so.22.1 \
// RUN:   | FileCheck %s --check-prefix=SERIAL
// SERIAL:      ( 1, 1, 1, 1, 1, 1, 1, 1, 1, 1 )
// SERIAL-NEXT: 10

// RUN: tilework-compile %s --target=sm_120 --emit=cubin --reject-slow-code -o %t.cubin
// RUN: tilework-compile %s --target=sm_100a --emit=cubin --reject-slow-code -o %t.cubin \
// RUN:   -Dscheduler='dispatch = cluster_launch_control, cluster = [1, 3]'

#scheduler = #tw.param<"scheduler", #tw.scheduler<dispatch = cluster_launch_control>>

module attributes {gpu.container_module} {
  gpu.module @device {
    gpu.func @count(%N: i32, %seen: memref<10xi32>, %started: memref<i32>) kernel {
      %one = arith.constant 1 : i32
      memref.atomic_rmw addi %one, %started[] : (i32, memref<i32>) -> i32
      %schedule = tw.schedule #scheduler over matmul(%one, %N, %one) tile [1, 1, 1]
      tw.for_each_work %work in %schedule {
        %live = tw.work.is_live %work
        scf.if %live {
          %m, %n = tw.work.origin %work
          %index = arith.index_cast %n : i32 to index
          memref.atomic_rmw addi %one, %seen[%index] : (i32, memref<10xi32>) -> i32
        }
      }
      gpu.return
    }
  }

  func.func @main() {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %threads = arith.constant #tw.param<"threads", 40 : index>
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %ctas = arith.constant 4 : i32
    %N = arith.constant 10 : i32
    %schedule = tw.schedule #scheduler over matmul(%one, %N, %one) tile [1, 1, 1]
    %x, %y, %cx, %cy = tw.schedule.grid %schedule for %ctas
    %seen = memref.alloca() : memref<10xi32>
    %zeros = arith.constant dense<0> : vector<10xi32>
    vector.store %zeros, %seen[%c0] : memref<10xi32>, vector<10xi32>
    %started = memref.alloca() : memref<i32>
    memref.store %zero, %started[] : memref<i32>
    gpu.launch_func @device::@count clusters in (%cx, %cy, %c1) blocks in (%x, %y, %c1)
        threads in (%threads, %c1, %c1)
        args(%N : i32, %seen : memref<10xi32>, %started : memref<i32>)
    %counts = vector.load %seen[%c0] : memref<10xi32>, vector<10xi32>
    vector.print %counts : vector<10xi32>
    %all = memref.load %started[] : memref<i32>
    %each = arith.index_cast %threads : index to i32
    %started_ctas = arith.divui %all, %each : i32
    vector.print %started_ctas : i32
    return
  }
}
