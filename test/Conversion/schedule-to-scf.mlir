// RUN: tilework-opt %s --convert-tw-schedule-to-scf --canonicalize --cse | FileCheck %s

// Outside a kernel only upstream ops remain, and the loop has no division by a
// run-time value.
// CHECK-LABEL: func @plain
// CHECK:         gpu.grid_dim x
// CHECK:         cf.assert {{.*}} "M must be between 0 and 2147483520"
// CHECK:         scf.while
// CHECK-NOT:       arith.{{div|rem}}ui %{{[a-z0-9]+}}, %{{[0-9a]}}
// CHECK-NOT:       tw.
// CHECK:         return
func.func @plain(%M: i32, %N: i32, %K: i32) {
  %schedule = tw.schedule #tw.scheduler<order = swizzle<8>>
      over matmul(%M, %N, %K) tile [128, 256, 64]
  tw.for_each_work %work in %schedule {
    %m, %n = tw.work.origin %work
    gpu.printf "%d %d\n", %m, %n : i32, i32
  }
  return
}

// A constant problem folds: 3 x 2 clusters of two CTAs, on a device for five.
// CHECK-LABEL: func @constant_grid
// CHECK-DAG:     %[[TEN:.*]] = arith.constant 10 : index
// CHECK-DAG:     %[[ONE:.*]] = arith.constant 1 : index
// CHECK-DAG:     %[[TWO:.*]] = arith.constant 2 : index
// CHECK-NEXT:    return %[[TEN]], %[[ONE]], %[[TWO]], %[[ONE]]
func.func @constant_grid() -> (index, index, index, index) {
  %size = arith.constant 300 : i32
  %ctas = arith.constant 11 : i32
  %schedule = tw.schedule #tw.scheduler<cluster = [2, 1]>
      over matmul(%size, %size, %size) tile [64, 256, 64]
  %grid:4 = tw.schedule.grid %schedule for %ctas
  return %grid#0, %grid#1, %grid#2, %grid#3 : index, index, index, index
}

// CHECK-LABEL: tw.kernel @kernel
// CHECK:         tw.max_ctas
// CHECK:         tw.require {{.*}} "max_ctas must be at least 4, the CTAs of a cluster or pair, but it is {}"
// CHECK:         tw.grid {{.*}} cluster [4, 1]
// CHECK-NOT:     gpu.grid_dim
tw.kernel @kernel(%size: i32) {
  %schedule = tw.schedule #tw.scheduler<cluster = [2, 2]>
      over matmul(%size, %size, %size) tile [64, 64, 64]
  tw.for_each_work %work in %schedule {
    gpu.printf "item\n"
  }
}
