// RUN: tilework-compile %s --target=gfx942 --emit=hsaco --reject-slow-code -o %t.hsaco
// RUN: tilework-compile %s --target=gfx950 --emit=hsaco --reject-slow-code -o %t.hsaco
// RUN: tilework-opt %s --tw-lower-to-gpu=chip=gfx942 | FileCheck %s --implicit-check-not=gpu.shuffle
// RUN: %{python} %S/Inputs/scaled_rows.py %t %s --target=gfx942

// A wave of 64 lanes reads 64 scales at once, and a lane needs one for each block of rows.
// CHECK-COUNT-2: gpu.shuffle idx %{{.*}}, %{{.*}}, %c64_i32

!tile = tensor<64x32xf32, #tw.mfma<32, 4>>
!scales = !tw.row_scales<64>
!matrix = memref<?x?xf32>

tw.kernel @scale_rows(%X: !matrix, %S: memref<?xf32>, %Y: !matrix) attributes {threads = 64 : i32} {
  %one = arith.constant 1 : i32
  %half = arith.constant 0.5 : f32
  %M, %N = tw.match_dims "mn,m,mn" %X, %S, %Y -> "mn" : !matrix, memref<?xf32>, !matrix
  %schedule = tw.schedule #tw.scheduler<dispatch = queue> over matmul(%M, %N, %one) tile [64, 32, 1]
  tw.for_each_work %work in %schedule {
    %m, %n = tw.work.origin %work
    %x = tw.load %X[%m, %n] : !matrix -> !tile
    %scales = tw.row_scales.load %S[%m] until %M times %half : memref<?xf32> -> !scales
    %factors = tw.row_scales.spread %scales along 0 : !scales -> !tile
    %y = arith.mulf %x, %factors : !tile
    tw.store %y, %Y[%m, %n] : !tile, !matrix
  }
}
