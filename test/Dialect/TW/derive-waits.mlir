// RUN: tilework-opt %s --tw-derive-waits | FileCheck %s

!mat = memref<?x?xf16>
!tile = !tw.shared<[64, 64], f16>
!ring = !tw.ring<2, [!tile]>
!acc = tensor<64x64xf32, #tw.wgmma>
!due = !tw.pending<!acc>

tw.kernel @waits(%A: !mat, %n: i32, %c: i1) {
  %ring = tw.ring : !ring
  %zeros = arith.constant dense<0.0> : !acc
  tw.role "load" warps 1 {
    tw.ring.fill %ring with %A[%n, %n] : !ring, !mat
  }

  // CHECK-LABEL: "overlap"
  tw.role "overlap" warps 4 {
    %slot, %t = tw.ring.take %ring : !ring
    %first = tw.mma %t, %t into %zeros : !tile, !tile, !acc
    %second = tw.mma %t, %t into %zeros : !tile, !tile, !acc
    // CHECK: tw.await {{.*}} in_flight 1
    %x = tw.await %first : !due
    // CHECK: tw.await {{.*}} in_flight 0
    %y = tw.await %second : !due
    tw.ring.release %slot
  }

  // The later product does not start on every path.
  // CHECK-LABEL: "branch"
  tw.role "branch" warps 4 {
    %slot, %t = tw.ring.take %ring : !ring
    %first = tw.mma %t, %t into %zeros : !tile, !tile, !acc
    %zero = tw.mma.zero : !due
    %maybe = scf.if %c -> !due {
      %second = tw.mma %t, %t into %zero : !tile, !tile, !due
      scf.yield %second : !due
    } else {
      scf.yield %zero : !due
    }
    // CHECK: tw.await {{.*}} in_flight 0
    %x = tw.await %first : !due
    %y = tw.await %maybe : !due
    tw.ring.release %slot
  }

  // Two products start between one release and the next.
  // CHECK-LABEL: "loop"
  tw.role "loop" warps 4 {
    %zero = tw.mma.zero : !due
    %all = scf.for %k = %n to %n step %n iter_args(%sum = %zero) -> !due : i32 {
      %slot, %t = tw.ring.take %ring : !ring
      %once = tw.mma %t, %t into %sum : !tile, !tile, !due
      %twice = tw.mma %t, %t into %once : !tile, !tile, !due
      // CHECK: tw.ring.release {{.*}} in_flight 2
      tw.ring.release %slot after %twice : !due
      scf.yield %twice : !due
    }
    // CHECK: tw.await {{.*}} in_flight 0
    %x = tw.await %all : !due
  }

  // An await frees the released slot, so it waits for that slot's product too.
  // CHECK-LABEL: "unreleased"
  tw.role "unreleased" warps 4 {
    %slot, %t = tw.ring.take %ring : !ring
    %first = tw.mma %t, %t into %zeros : !tile, !tile, !acc
    %second = tw.mma %t, %t into %zeros : !tile, !tile, !acc
    tw.ring.release %slot after %second : !due
    // CHECK: tw.await {{.*}} in_flight 0
    %x = tw.await %first : !due
    %y = tw.await %second : !due
  }
}
