// A test of the lowered code. The schedule becomes ops of upstream dialects.
// RUN: demo-opt %s --convert-tw-schedule-to-scf | FileCheck %s --check-prefix=IR --implicit-check-not=tw.for_each_work
// IR: gpu.launch
// IR: scf.while
// IR: arith.select

// A test of results: the tiles that one CTA visits.
// RUN: demo-opt %s --convert-tw-schedule-to-scf | tilework-run | FileCheck %s
// CHECK: (0, 0) (0, 8) (0, 16) (8, 16) (8, 8) (8, 0) (16, 0) (16, 8) (16, 16)

func.func @main() {
  %size = arith.constant 24 : i32
  %one = arith.constant 1 : index
  %schedule = tw.schedule #tw.scheduler<order = #demo.snake>
      over matmul(%size, %size, %size) tile [8, 8, 8]
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%tx, %ty, %tz) in (%sx = %one, %sy = %one, %sz = %one) {
    tw.for_each_work %work in %schedule {
      %m, %n = tw.work.origin %work
      gpu.printf "(%d, %d) ", %m, %n : i32, i32
    }
    gpu.terminator
  }
  return
}
