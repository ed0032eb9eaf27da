// RUN: tilework-opt %s --tw-infer-multicast | FileCheck %s

!mat = memref<?x?xf16>
!tile = !tw.shared<[64, 64], f16>
!ring = !tw.ring<2, [!tile, !tile, !tile, !tile]>

tw.kernel @multicast(%A: !mat, %size: i32) {
  %schedule = tw.schedule #tw.scheduler<cluster = [2, 2]>
      over matmul(%size, %size, %size) tile [64, 64, 64]
  // CHECK: %[[SHARED:.*]] = tw.ring cluster [2, 2] :
  // CHECK: %[[GUARDED:.*]] = tw.ring :
  // CHECK: %[[CARRIED:.*]] = tw.ring :
  %shared = tw.ring : !ring
  %guarded = tw.ring : !ring
  %carried = tw.ring : !tw.ring<2, [!tile]>
  tw.role "load" warps 1 {
    tw.for_each_work %work in %schedule {
      %m, %n = tw.work.origin %work
      %k, %end = tw.work.range %work
      %id = gpu.block_id x
      %cta = arith.index_cast %id : index to i32
      // CHECK: tw.ring.fill %[[SHARED]] {{.*}} multicast [2, 1, 3, 0] :
      tw.ring.fill %shared with %A[%m, %k], %A[%n, %k], %A[%size, %k], %A[%cta, %k]
          : !ring, !mat, !mat, !mat, !mat

      // Not all CTAs of a cluster run this fill.
      %live = tw.work.is_live %work
      scf.if %live {
        // CHECK: tw.ring.fill %[[GUARDED]] {{.*}}%k_begin] :
        tw.ring.fill %guarded with %A[%k, %k], %A[%k, %k], %A[%k, %k], %A[%k, %k]
            : !ring, !mat, !mat, !mat, !mat
      }

      // The index depends on the CTA from the second iteration on.
      %last = scf.for %i = %k to %end step %size iter_args(%row = %k) -> i32 : i32 {
        // CHECK: tw.ring.fill %[[CARRIED]] {{.*}}%k_begin] :
        tw.ring.fill %carried with %A[%row, %k] : !tw.ring<2, [!tile]>, !mat
        scf.yield %cta : i32
      }
    }
  }
}
