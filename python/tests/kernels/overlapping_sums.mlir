// C[i] = A[i] * transpose(A[i]) for each block of 64 rows. A block's MMA starts before the last
// one is awaited, so one loop-carried value needs two places.

!A    = !tw.matrix<bf16>
!C    = !tw.matrix<f32>
!a    = !tw.shared<[64, 64], bf16>
!ring = !tw.ring<2, [!a]>
!acc  = tensor<64x64xf32, #tw.wgmma>
!due  = !tw.pending<!acc>

tw.kernel @overlapping_sums(%A: !A, %C: !C) {
  %M = tw.match_dims "mk,mn" %A, %C -> "m" : !A, !C
  %zero = arith.constant 0 : i32
  %step = arith.constant 64 : i32
  %end = arith.addi %M, %step : i32
  %ring = tw.ring : !ring
  tw.role "load" warps 1 {
    scf.for %m = %zero to %end step %step : i32 {
      tw.ring.fill %ring with %A[%m, %zero] : !ring, !A
    }
  }
  tw.role "multiply" warps 4 {
    %none = tw.mma.zero : !due
    %last, %row = scf.for %m = %zero to %end step %step iter_args(%old = %none, %old_m = %M) -> (!due, i32) : i32 {
      %slot, %a = tw.ring.take %ring : !ring
      %start = tw.mma.zero : !due
      %new = tw.mma %a, %a transposed into %start : !a, !a, !due
      tw.ring.release %slot after %new : !due
      %acc = tw.await %old : !due
      tw.store %acc, %C[%old_m, %zero] : !acc, !C
      scf.yield %new, %m : !due, i32
    }
    %unused = tw.await %last : !due
  }
}
