// RUN: tilework-run %s | FileCheck %s
// RUN: tilework-opt %s --tw-lower-to-cpu \
// RUN:   | mlir-opt --convert-scf-to-cf --convert-to-llvm --reconcile-unrealized-casts \
// RUN:   | mlir-runner --entry-point-result=void | FileCheck %s
// CHECK:      CTA 0: (0, 0) K [0, 8)
// CHECK-NEXT: CTA 0: (8, 0) K [8, 12)
// CHECK-NEXT: CTA 1: (8, 0) K [0, 8)
// CHECK-NEXT: CTA 2: (0, 0) K [8, 12)
func.func @main() {
  %size = arith.constant 12 : i32
  %ctas = arith.constant 3 : i32
  %one = arith.constant 1 : index
  %schedule = tw.schedule #tw.scheduler<split = split_k<2>>
      over matmul(%size, %size, %size) tile [8, 16, 4]
  %x, %y, %cluster_x, %cluster_y = tw.schedule.grid %schedule for %ctas
  gpu.launch blocks(%cta, %by, %bz) in (%gx = %x, %gy = %y, %gz = %one)
             threads(%tx, %ty, %tz) in (%sx = %one, %sy = %one, %sz = %one) {
    tw.for_each_work %work in %schedule {
      %m, %n = tw.work.origin %work
      %begin, %end = tw.work.range %work
      gpu.printf "CTA %ld: (%d, %d) K [%d, %d)\n", %cta, %m, %n, %begin, %end
          : index, i32, i32, i32, i32
    }
    gpu.terminator
  }
  return
}
