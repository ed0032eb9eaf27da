// RUN: tilework-opt %s --tw-delay-steps | FileCheck %s

!array = memref<?x?xf16>
!ring = !tw.ring<1, [!tw.shared<[16, 64], f16>]>

tw.kernel @both_step_early(%X: !array, %size: i32) {
  %schedule = tw.schedule #tw.scheduler<dispatch = queue> over matmul(%size, %size, %size) tile [16, 64, 1]
  %ring = tw.ring : !ring
  // CHECK-LABEL: tw.role "load"
  // CHECK:         tw.work.next
  // CHECK-NEXT:    tw.ring.fill
  tw.role "load" warps 1 {
    %first = tw.work.first %schedule
    %next = tw.work.next %first
    tw.ring.fill %ring with %X[%size, %size] : !ring, !array
    %last = tw.work.next %next
  }
  // CHECK-LABEL: tw.role "read"
  // CHECK:         tw.work.first
  // CHECK-NEXT:    tw.ring.take
  // CHECK-NEXT:    tw.ring.release
  // CHECK-NEXT:    tw.work.next
  tw.role "read" warps 4 {
    %first = tw.work.first %schedule
    %next = tw.work.next %first
    %slot, %tile = tw.ring.take %ring : !ring
    tw.ring.release %slot
    %last = tw.work.next %next
  }
}
