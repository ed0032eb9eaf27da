// DEFINE: %{lower} = tilework-opt %s --convert-tw-schedule-to-scf --canonicalize
// RUN: %{lower} | FileCheck %s --check-prefixes=CHECK,ORDERED
// RUN: %{lower} -Dscheduler='steps = ascending, reduction = atomic' | FileCheck %s --check-prefixes=CHECK,ATOMIC

// Steps wait, so a persistent launch is cooperative.
// CHECK:   tw.grid {{.*}} cooperative
// CHECK:   tw.lock.wait_lt
// CHECK:   tw.store_async add
// CHECK:   tw.await_stores
// CHECK:   tw.role.barrier across_replicas
// ORDERED: tw.lock.set
// ATOMIC:  tw.lock.arrive

#scheduler = #tw.param<"scheduler", #tw.scheduler<steps = descending, reduction = ordered>>
!tile = tensor<64x8xf32, #tw.wgmma>
!sums = memref<?x?x?xf32>

tw.kernel @count(%n: i32, %sums: !sums) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %schedule = tw.schedule #scheduler over attention_backward(%n, %n, %n, %n, %n) tile [128, 64]
  tw.role "add" (%replica of 2) warps 4 {
    %ones = arith.constant dense<1.0> : !tile
    tw.for_each_work %work in %schedule {
      %steps = tw.work.steps %work
      scf.for %step = %zero to %steps step %one : i32 {
        %row, %head, %is_first = tw.work.step %step of %work
        tw.turn %step of %work {
          tw.store_async add %ones, %sums[%head, %row, %zero] : !tile, !sums
        }
      }
    }
  }
}
