// A pair whose consumer reads its slot after the MMA has started, and then releases it with `after`.
!a = !tw.shared<[128, 64], f16>
!b = !tw.shared<[16, 64], f16>
!ring = !tw.ring<2, [!a, !b]>
!acc = tensor<128x32xf32, #tw.wgmma<band = 32>>
!copy = tensor<128x64xf16, #tw.wgmma<band = 32>>
!due = !tw.pending<!acc>
tw.kernel @f(%A: !tw.matrix<f16>, %C: !tw.matrix<f32>, %D: !tw.matrix<f16>) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  %step = arith.constant 64 : i32
  %end = arith.constant 512 : i32
  %rows = arith.constant 128 : i32
  tw.grid %two, %one cluster [2, 1]
  %cta = gpu.block_id x
  %rank = arith.index_cast %cta : index to i32
  %m = arith.muli %rank, %rows : i32
  %ring = tw.ring : !ring
  tw.role "load" warps 1 {
    scf.for %k = %zero to %end step %step : i32 {
      tw.ring.fill %ring with %A[%m, %k], %A[%m, %k] : !ring, !tw.matrix<f16>, !tw.matrix<f16>
    }
  }
  tw.role "multiply" warps 4 {
    %none = tw.mma.zero : !due
    %all = scf.for %k = %zero to %end step %step iter_args(%sum = %none) -> !due : i32 {
      %slot, %a, %b = tw.ring.take %ring : !ring
      %more = tw.mma %a, %b transposed into %sum cta_group 2 : !a, !b, !due
      %seen = tw.shared.load %a : !a -> !copy
      tw.ring.release %slot after %more : !due
      tw.store %seen, %D[%m, %k] : !copy, !tw.matrix<f16>
      scf.yield %more : !due
    }
    %acc = tw.await %all : !due
    tw.store %acc, %C[%m, %zero] : !acc, !tw.matrix<f32>
  }
}
