// C = A * transpose(B), with A [M, K], B [N, K] and C [M, N]; sums are f32.
// Override a parameter with -DNAME=VALUE.

// A CTA computes BM x BN tiles of C, and steps through K by BK.
#BM     = #tw.param<"BM", 128>
#BN     = #tw.param<"BN", 256>
#BK     = #tw.param<"BK", 64>
#stages = #tw.param<"stages", 4>
#scheduler = #tw.param<"scheduler", #tw.scheduler<order = swizzle<16>, cluster = [2, 1]>>

// The warpgroups that multiply. Each owns WM rows of the tile.
#groups = #tw.param<"groups", #tw.calc<#BM ceildiv 64>>
#WM     = #tw.calc<#BM floordiv #groups>

!in  = !tw.param<"dtype", bf16>
!out = !tw.param<"out_dtype", !in>
#a_major = #tw.param<"a_major", #tw.major<row>>
#b_major = #tw.param<"b_major", #tw.major<row>>
#c_major = #tw.param<"c_major", #tw.major<row>>

!A = !tw.matrix<!in, #a_major>
!B = !tw.matrix<!in, #b_major>
!C = !tw.matrix<!out, #c_major>

!a    = !tw.shared<[#BM, #BK], !in, #a_major>
!b    = !tw.shared<[#BN, #BK], !in, #b_major>
!ring = !tw.ring<#stages, [!a, !b]>
!acc  = !tw.regs<[#WM, #BN], f32, #tw.wgmma>
!c    = !tw.regs<[#WM, #BN], !out, #tw.wgmma>
!due  = !tw.pending<!acc>

tw.kernel @matmul(%A: !A, %B: !B, %C: !C) {
  %M, %N, %K = tw.match_dims "mk,nk,mn" %A, %B, %C -> "mnk" : !A, !B, !C
  %schedule = tw.schedule #scheduler over matmul(%M, %N, %K) tile [#BM, #BN, #BK]
  %ring = tw.ring : !ring
  %step = arith.constant #BK

  // Runs ahead of the products, into the next tile too, as far as the ring allows.
  tw.role "load" warps 1 {
    tw.for_each_work %work in %schedule {
      %m, %n = tw.work.origin %work
      %k_begin, %k_end = tw.work.range %work
      scf.for %k = %k_begin to %k_end step %step : i32 {
        tw.ring.fill %ring with %A[%m, %k], %B[%n, %k] : !ring, !A, !B
      }
    }
  }

  tw.role "multiply" (%group of #groups) warps 4 {
    tw.for_each_work %work in %schedule {
      %k_begin, %k_end = tw.work.range %work
      %zero = tw.mma.zero : !due
      %total = scf.for %k = %k_begin to %k_end step %step iter_args(%sum = %zero) -> !due : i32 {
        %slot, %a, %b = tw.ring.take %ring : !ring
        %more = tw.mma %a, %b transposed into %sum part %group : !a, !b, !due
        tw.ring.release %slot after %more : !due
        scf.yield %more : !due
      }
      %acc = tw.await %total : !due

      // The epilogue: any arith or math op on %acc can go here.
      %c = tw.cast %acc : !acc to !c
      %m, %n = tw.work.part %group of %work : !acc
      tw.store_async %c, %C[%m, %n] : !c, !C
    }
  }
}
