// RUN: tilework-opt %s | tilework-opt | FileCheck %s
// RUN: tilework-opt %s --emit-bytecode | tilework-opt | FileCheck %s

!sums = !tw.shared<[64, 32], f32>
!all = memref<?x?x?xf32>

// CHECK-LABEL: @turns
// CHECK: tw.schedule #tw.scheduler<dispatch = queue, steps = descending, reduction = ordered>
// CHECK-SAME: over attention_backward({{.*}}) tile [128, 64]
// CHECK: %[[STEPS:.*]] = tw.work.steps %work
// CHECK: %k, %head, %is_first = tw.work.step %[[STEPS]] of %work
// CHECK: tw.turn %[[STEPS]] of %work {
// CHECK-NEXT: tw.shared.copy add %{{.*}}[%head, %k, %{{.*}}] until %{{.*}} : !tw.shared<[64, 32], f32>, memref<?x?x?xf32>
// CHECK-NEXT: }
func.func @turns(%n: i32, %sums: !sums, %all: !all) {
  %schedule = tw.schedule #tw.scheduler<reduction = ordered, steps = descending, dispatch = queue>
      over attention_backward(%n, %n, %n, %n, %n) tile [128, 64]
  %work = tw.work.first %schedule
  %steps = tw.work.steps %work
  %k, %head, %is_first = tw.work.step %steps of %work
  tw.turn %steps of %work {
    tw.shared.copy add %sums, %all[%head, %k, %n] until %n : !sums, !all
  }
  return
}
