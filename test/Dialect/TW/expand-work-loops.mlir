// RUN: tilework-opt %s --tw-expand-work-loops | FileCheck %s

// CHECK:      %[[FIRST:.*]] = tw.work.first %arg0
// CHECK-NEXT: %[[LOOP:.*]]:2 = scf.while (%[[ITEM:.*]] = %[[FIRST]], %{{.*}} = %arg1)
// CHECK-NEXT:   %valid = tw.work.is_valid %[[ITEM]]
// CHECK-NEXT:   scf.condition(%valid)
// CHECK:        %row, %column = tw.work.origin %[[CURRENT:.*]]
// CHECK-NEXT:   %[[NEXT:.*]] = tw.work.next %[[CURRENT]]
// CHECK-NEXT:   scf.yield %[[NEXT]], %row
// CHECK:      return %[[LOOP]]#1
func.func @last_row(%schedule: !tw.schedule, %none: i32) -> i32 {
  %last = tw.for_each_work %work in %schedule iter_args(%previous = %none) -> i32 {
    %row, %column = tw.work.origin %work
    tw.yield %row : i32
  }
  return %last : i32
}
