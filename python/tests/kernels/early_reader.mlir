// Y = X through a ring of one slot. The role that takes the slots steps before it does.

!array = memref<?x?xf16, strided<[?, 1], offset: ?>>
!tile = tensor<16x64xf16, #tw.blocked<[16, 8], 8>>
!shared = !tw.shared<[16, 64], f16>
!ring = !tw.ring<1, [!shared]>

tw.kernel @copy(%X: !array, %Y: !array) {
  %zero = arith.constant 0 : i32
  %rows = arith.constant 16 : i32
  %height = arith.constant 48 : i32
  %M, %N = tw.match_dims "mn,mn" %X, %Y -> "mn" : !array, !array
  %schedule = tw.schedule #tw.scheduler<dispatch = queue> over matmul(%M, %N, %zero) tile [48, 64, 1]
  %ring = tw.ring : !ring
  tw.role "load" warps 1 {
    tw.for_each_work %work in %schedule {
      %m, %n = tw.work.origin %work
      scf.for %i = %zero to %height step %rows : i32 {
        %row = arith.addi %m, %i : i32
        tw.ring.fill %ring with %X[%row, %n] : !ring, !array
      }
    }
  }
  tw.role "read" warps 4 {
    %first = tw.work.first %schedule
    scf.while (%work = %first) : (!tw.work) -> !tw.work {
      %is_valid = tw.work.is_valid %work
      scf.condition(%is_valid) %work : !tw.work
    } do {
    ^bb0(%work: !tw.work):
      %next = tw.work.next %work
      %m, %n = tw.work.origin %work
      scf.for %i = %zero to %height step %rows : i32 {
        %row = arith.addi %m, %i : i32
        %slot, %shared = tw.ring.take %ring : !ring
        %tile = tw.shared.load %shared : !shared -> !tile
        tw.ring.release %slot
        tw.store %tile, %Y[%row, %n] : !tile, !array
      }
      scf.yield %next : !tw.work
    }
  }
}
