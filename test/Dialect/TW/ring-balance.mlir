// RUN: tilework-opt %s --split-input-file --tw-check-kernels --verify-diagnostics

!ring = !tw.ring<2, [!tw.shared<[8, 16], f16>]>
tw.kernel @fewer(%A: memref<8x16xf16>, %size: i32) {
  %schedule = tw.schedule #tw.scheduler<> over matmul(%size, %size, %size) tile [8, 8, 16]
  %ring = tw.ring : !ring
  %step = arith.constant 16 : i32
  tw.role "load" warps 1 {
    tw.for_each_work %work in %schedule {
      %begin, %end = tw.work.range %work
      scf.for %k = %begin to %end step %step : i32 {
        tw.ring.fill %ring with %A[%k, %k] : !ring, memref<8x16xf16>
      }
      // expected-note @below {{the ring is filled here}}
      tw.ring.fill %ring with %A[%end, %end] : !ring, memref<8x16xf16>
    }
  }
  tw.role "use" warps 1 {
    tw.for_each_work %work in %schedule {
      %begin, %end = tw.work.range %work
      scf.for %k = %begin to %end step %step : i32 {
        // expected-error @below {{role "use" takes fewer slots than it gets from role "load"}}
        %slot, %a = tw.ring.take %ring : !ring
        tw.ring.release %slot
      }
    }
  }
}

// -----

!ring = !tw.ring<2, [!tw.shared<[8, 16], f16>]>
tw.kernel @more(%A: memref<8x16xf16>, %at: i32) {
  %ring = tw.ring : !ring
  tw.role "load" warps 1 {
    // expected-note @below {{the ring is filled here}}
    tw.ring.fill %ring with %A[%at, %at] : !ring, memref<8x16xf16>
  }
  tw.role "use" warps 1 {
    %first, %a = tw.ring.take %ring : !ring
    // expected-error @below {{role "use" takes more slots than it gets from role "load"}}
    %second, %b = tw.ring.take %ring : !ring
    tw.ring.release %first
    tw.ring.release %second
  }
}

// -----

!ring = !tw.ring<2, [!tw.shared<[8, 16], f16>]>
tw.kernel @stands(%A: memref<8x16xf16>, %size: i32) {
  %schedule = tw.schedule #tw.scheduler<> over matmul(%size, %size, %size) tile [8, 8, 16]
  %ring = tw.ring : !ring
  tw.role "load" warps 1 {
    tw.for_each_work %work in %schedule {
      // expected-note @below {{the ring is filled here}}
      tw.ring.fill %ring with %A[%size, %size] : !ring, memref<8x16xf16>
    }
  }
  tw.role "use" warps 1 {
    // expected-error @below {{role "use" does not step through the schedule, unlike role "load"}}
    %slot, %a = tw.ring.take %ring : !ring
    tw.ring.release %slot
  }
}

// -----

!ring = !tw.ring<2, [!tw.shared<[8, 16], f16>]>
tw.kernel @steps(%A: memref<8x16xf16>, %size: i32) {
  %schedule = tw.schedule #tw.scheduler<> over matmul(%size, %size, %size) tile [8, 8, 16]
  %ring = tw.ring : !ring
  tw.role "load" warps 1 {
    // expected-note @below {{the ring is filled here}}
    tw.ring.fill %ring with %A[%size, %size] : !ring, memref<8x16xf16>
  }
  tw.role "use" warps 1 {
    tw.for_each_work %work in %schedule {
      // expected-error @below {{role "use" steps through the schedule, unlike role "load"}}
      %slot, %a = tw.ring.take %ring : !ring
      tw.ring.release %slot
    }
  }
}
