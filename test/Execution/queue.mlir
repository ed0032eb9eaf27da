// A queue in a plain GPU function, with stepping ops. Two launches share one
// counter, and each of their threads adds 1 to the count of each item it sees.

// DEFINE: %{run} = tilework-run %s
// RUN: %{run} | FileCheck %s --check-prefix=ONE
// RUN: %{run} -Dthreads=40 --seed 1 | FileCheck %s --check-prefix=FORTY
// RUN: %{run} -Dthreads=40 --resident 1 --backwards | FileCheck %s --check-prefix=FORTY
// RUN: %{run} -Dthreads=40 -Dscheduler='dispatch = queue, cluster = [1, 3]' --seed 2 \
// RUN:   | FileCheck %s --check-prefix=FORTY
// RUN: sed 's/counters %%counters$/& one_thread/' %s | tilework-run --seed 3 \
// RUN:   | FileCheck %s --check-prefix=ONE
// RUN: tilework-opt %s --tw-lower-to-cpu \
// RUN:   | mlir-opt --convert-vector-to-scf --convert-scf-to-cf --convert-to-llvm \
// RUN:       --reconcile-unrealized-casts \
// RUN:   | mlir-runner --entry-point-result=void \
// RUN:       --shared-libs=%{llvm-lib}/libmlir_c_runner_utils.so.22.1 \
// RUN:   | FileCheck %s --check-prefix=ONE
// ONE: ( 2, 2, 2, 2, 2, 2, 2, 2, 2, 2 )
// FORTY: ( 80, 80, 80, 80, 80, 80, 80, 80, 80, 80 )

// A grid with a z extent would run items twice.
// RUN: not %{run} -Ddepth=2 2>&1 | FileCheck %s --check-prefix=GRID
// GRID: the grid must have the shape that tw.schedule.grid gives

// RUN: not %{run} -Dmissing=1 2>&1 | FileCheck %s --check-prefix=SHORT
// SHORT: 'counters' must be as long as tw.schedule.workspace says

// RUN: not tilework-opt %s --tw-lower-to-cpu -Dthreads=2 2>&1 | FileCheck %s --check-prefix=SERIAL
// RUN: not tilework-opt %s --tw-lower-to-cpu -Dscheduler='dispatch = queue, cluster = [1, 3]' 2>&1 \
// RUN:   | FileCheck %s --check-prefix=SERIAL
// SERIAL: cannot run one thread after another; use tilework-run

#scheduler = #tw.param<"scheduler", #tw.scheduler<dispatch = queue>>

module attributes {gpu.container_module} {
  gpu.module @device {
    gpu.func @count(%N: i32, %counters: memref<?xi32>, %seen: memref<10xi32>) kernel {
      %one = arith.constant 1 : i32
      %schedule = tw.schedule #scheduler over matmul(%one, %N, %one) tile [1, 1, 1]
          counters %counters
      %first = tw.work.first %schedule
      scf.while (%work = %first) : (!tw.work) -> !tw.work {
        %valid = tw.work.is_valid %work
        scf.condition(%valid) %work : !tw.work
      } do {
      ^bb0(%work: !tw.work):
        %live = tw.work.is_live %work
        scf.if %live {
          %m, %n = tw.work.origin %work
          %index = arith.index_cast %n : i32 to index
          memref.atomic_rmw addi %one, %seen[%index] : (i32, memref<10xi32>) -> i32
        }
        %next = tw.work.next %work
        scf.yield %next : !tw.work
      }
      gpu.return
    }
  }

  func.func @main() {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %threads = arith.constant #tw.param<"threads", 1 : index>
    %depth = arith.constant #tw.param<"depth", 1 : index>
    %missing = arith.constant #tw.param<"missing", 0 : index>
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %ctas = arith.constant 6 : i32
    %N = arith.constant 10 : i32
    %schedule = tw.schedule #scheduler over matmul(%one, %N, %one) tile [1, 1, 1]
    %x, %y, %cx, %cy = tw.schedule.grid %schedule for %ctas
    %needed, %partials = tw.schedule.workspace %schedule for %ctas groups 0
    %length = arith.subi %needed, %missing : index
    %counters = memref.alloca(%length) : memref<?xi32>
    scf.for %i = %c0 to %length step %c1 {
      memref.store %zero, %counters[%i] : memref<?xi32>
    }
    %seen = memref.alloca() : memref<10xi32>
    %zeros = arith.constant dense<0> : vector<10xi32>
    vector.store %zeros, %seen[%c0] : memref<10xi32>, vector<10xi32>
    scf.for %launch = %c0 to %c2 step %c1 {
      gpu.launch_func @device::@count clusters in (%cx, %cy, %c1) blocks in (%x, %y, %depth)
          threads in (%threads, %c1, %c1)
          args(%N : i32, %counters : memref<?xi32>, %seen : memref<10xi32>)
    }
    %counts = vector.load %seen[%c0] : memref<10xi32>, vector<10xi32>
    vector.print %counts : vector<10xi32>
    return
  }
}
