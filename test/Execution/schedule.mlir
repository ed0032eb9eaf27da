// DEFINE: %{run} = tilework-run %s --resident 4
// RUN: %{run} | FileCheck %s --check-prefix=ALONG-N --match-full-lines
// RUN: %{run} -Dscheduler='order = along_m' --max-ctas 1 | FileCheck %s --check-prefix=ALONG-M
// RUN: %{run} -Dscheduler='order = swizzle<2>' --max-ctas 1 | FileCheck %s --check-prefix=SWIZZLE
// RUN: %{run} -Dscheduler='dispatch = transient' | FileCheck %s --check-prefix=TRANSIENT
// RUN: %{run} -Dscheduler='cluster = [2, 1]' | FileCheck %s --check-prefix=CLUSTER
// RUN: %{run} -DM=0 | count 0
// RUN: not %{run} -DM=-1 2>&1 | FileCheck %s --check-prefix=NEGATIVE
// RUN: not %{run} -DM=2147483647 2>&1 | FileCheck %s --check-prefix=LARGE
// RUN: not %{run} -DM=1000000 -DN=1000000 2>&1 | FileCheck %s --check-prefix=MANY

// ALONG-N:      0: 0 0 [0, 7) 1
// ALONG-N-NEXT: 0: 20 0 [0, 7) 1
// ALONG-N-NEXT: 1: 0 10 [0, 7) 1
// ALONG-N-NEXT: 1: 20 10 [0, 7) 1
// ALONG-N-NEXT: 2: 10 0 [0, 7) 1
// ALONG-N-NEXT: 3: 10 10 [0, 7) 1

// ALONG-M:      0: 0 0
// ALONG-M-NEXT: 0: 10 0
// ALONG-M-NEXT: 0: 20 0
// ALONG-M-NEXT: 0: 0 10

// SWIZZLE:      0: 0 0
// SWIZZLE-NEXT: 0: 10 0
// SWIZZLE-NEXT: 0: 0 10
// SWIZZLE-NEXT: 0: 10 10
// SWIZZLE-NEXT: 0: 20 0
// SWIZZLE-NEXT: 0: 20 10

// TRANSIENT:      4: 20 0
// TRANSIENT-NEXT: 5: 20 10

// The second CTA of a cluster gets padding in the fourth row of tiles.
// CLUSTER:      0: 0 0 [0, 7) 1
// CLUSTER-NEXT: 0: 20 0 [0, 7) 1
// CLUSTER-NEXT: 1: 10 0 [0, 7) 1
// CLUSTER-NEXT: 1: 30 0 [0, 7) 0

// NEGATIVE: schedule.mlir:[[#@LINE+6]]:{{.*}} M must be between 0 and 2147483640, but it is -1
// LARGE: M must be between 0 and 2147483640, but it is 2147483647
// MANY: a schedule can have at most 2147483647 tiles, but this one has 10000000000

#scheduler = #tw.param<"scheduler", #tw.scheduler<>>
tw.kernel @items(%M: i32, %N: i32, %K: i32) {
  %schedule = tw.schedule #scheduler over matmul(%M, %N, %K) tile [10, 10, 4]
  %id = gpu.block_id x
  tw.for_each_work %work in %schedule {
    %m, %n = tw.work.origin %work
    %begin, %end = tw.work.range %work
    %live = tw.work.is_live %work
    %flag = arith.extui %live : i1 to i32
    gpu.printf "%ld: %d %d [%d, %d) %d\n", %id, %m, %n, %begin, %end, %flag
        : index, i32, i32, i32, i32, i32
  }
}

func.func @main() {
  %M = arith.constant #tw.param<"M", 25>
  %N = arith.constant #tw.param<"N", 20>
  %K = arith.constant 7 : i32
  tw.launch @items(%M, %N, %K) : i32, i32, i32
  return
}
