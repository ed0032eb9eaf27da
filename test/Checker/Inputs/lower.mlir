// A GEMM with a lower triangular A, whose rows of blocks end at the diagonal. -Dfault=true ignores that.

#fault = #tw.param<"fault", false>

tw.space @lower(%m: i32, %k: i32) block [64, 64] {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %side = arith.constant 64 : i32
  %overruns = arith.constant #fault
  %most = arith.constant 0x10000 : i32
  %bounded = arith.minui %k, %most : i32
  %rows, %columns = tw.space.grid %m, %side, %bounded
  tw.space.decode %row of %rows {
    %blocks = arith.addi %row, %one : i32
    %diagonal = arith.muli %blocks, %side : i32
    %own = arith.minui %diagonal, %bounded : i32
    %end = arith.select %overruns, %bounded, %own : i32
    tw.space.block %row, %zero k %zero to %end
  }
  tw.space.covers {
    scf.for %row = %zero to %rows step %one : i32 {
      %top = arith.muli %row, %side : i32
      %bottom = arith.addi %top, %side : i32
      %end = arith.minui %bottom, %bounded : i32
      tw.space.block %row, %zero k %zero to %end
    }
  }
}
