// RUN: tilework-opt %s --tw-offload-mmas=chip=sm_100a+tcgen05 --tw-derive-waits | FileCheck %s --implicit-check-not=poison

// Nested loops that also carry a tile stop carrying the sum.
// CHECK: tw.mma.send
// CHECK: tw.mma.receive
!a = !tw.shared<[128, 16], bf16>
!ring = !tw.ring<2, [!a]>
!acc = tensor<128x128xf32, #tw.wgmma<band = 32>>
!due = !tw.pending<!acc>
!A = !tw.matrix<bf16>
!C = !tw.matrix<f32>
tw.kernel @k(%n: i32, %A: !A, %C: !C) {
  %0 = arith.constant 0 : i32
  %1 = arith.constant 1 : i32
  %s = tw.schedule #tw.scheduler<> over matmul(%n, %n, %n) tile [128, 128, 16]
  %ring = tw.ring : !ring
  tw.role "load" warps 1 {
    tw.for_each_work %w in %s {
      scf.for %i = %0 to %n step %1 : i32 { scf.for %j = %0 to %n step %1 : i32 {
        tw.ring.fill %ring with %A[%0, %0] : !ring, !A
      } }
    }
  }
  tw.role "math" warps 4 {
    tw.for_each_work %w in %s {
      %none = arith.constant dense<0.0> : !acc
      %zero = tw.mma.zero : !due
      %r:2 = scf.for %i = %0 to %n step %1 iter_args(%x = %none, %d = %zero) -> (!acc, !due) : i32 {
        %q:2 = scf.for %j = %0 to %n step %1 iter_args(%y = %x, %e = %d) -> (!acc, !due) : i32 {
          %slot, %a = tw.ring.take %ring : !ring
          %z = tw.mma.zero : !due
          %p = tw.mma %a, %a transposed into %z : !a, !a, !due
          %f = tw.mma %a, %a transposed into %e : !a, !a, !due
          %t = tw.await %p : !due
          %u = arith.addf %y, %t : !acc
          tw.ring.release %slot after %f : !due
          scf.yield %u, %f : !acc, !due
        }
        scf.yield %q#0, %q#1 : !acc, !due
      }
      %v = tw.await %r#1 : !due
      %sum = arith.addf %v, %r#0 : !acc
      %m, %c = tw.work.origin %w
      tw.store %sum, %C[%m, %c] : !acc, !C
    }
  }
}
