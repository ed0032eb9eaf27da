// Y = X through a ring. The role that writes the slots comes second, and steps before it does.

!array = memref<?x?xf16, strided<[?, 1], offset: ?>>
!tile = tensor<16x64xf16, #tw.blocked<[16, 8], 8>>
!shared = !tw.shared<[16, 64], f16>
!ring = !tw.ring<2, [!shared]>

tw.kernel @copy(%X: !array, %Y: !array) {
  %zero = arith.constant 0 : i32
  %M, %N = tw.match_dims "mn,mn" %X, %Y -> "mn" : !array, !array
  %schedule = tw.schedule #tw.scheduler<dispatch = queue> over matmul(%M, %N, %zero) tile [16, 64, 1]
  %ring = tw.ring : !ring
  tw.role "read" warps 4 {
    tw.for_each_work %work in %schedule {
      %m, %n = tw.work.origin %work
      %slot, %shared = tw.ring.take %ring : !ring
      %tile = tw.shared.load %shared : !shared -> !tile
      tw.ring.release %slot
      tw.store %tile, %Y[%m, %n] : !tile, !array
    }
  }
  tw.role "write" warps 4 {
    %first = tw.work.first %schedule
    scf.while (%work = %first) : (!tw.work) -> !tw.work {
      %is_valid = tw.work.is_valid %work
      scf.condition(%is_valid) %work : !tw.work
    } do {
    ^bb0(%work: !tw.work):
      %next = tw.work.next %work
      %m, %n = tw.work.origin %work
      %tile = tw.load %X[%m, %n] : !array -> !tile
      %slot, %shared = tw.ring.acquire %ring : !ring
      tw.shared.store %tile, %shared : !tile, !shared
      tw.ring.commit %slot
      scf.yield %next : !tw.work
    }
  }
}
