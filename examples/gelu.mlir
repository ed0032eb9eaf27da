// Y = gelu(X), tile by tile: a schedule and register tiles, without a pipeline.
//
//   tilework-run examples/gelu.mlir --arg X=x.npy --out Y=y.npy

#scheduler = #tw.param<"scheduler", #tw.scheduler<>>
!mat = !tw.matrix<f32>
!tile = tensor<8x128xf32, #tw.cyclic<128>>

func.func private @gelu_of(%x: !tile) -> !tile {
  %half = arith.constant dense<0.5> : !tile
  %root_of_half = arith.constant dense<0.70710678> : !tile
  %scaled = arith.mulf %x, %root_of_half : !tile
  %erf = math.erf %scaled : !tile
  %share = math.fma %erf, %half, %half : !tile
  %y = arith.mulf %x, %share : !tile
  return %y : !tile
}

tw.kernel @gelu(%X: !mat, %Y: !mat) attributes {threads = 128 : i32} {
  %M, %N = tw.match_dims "mn,mn" %X, %Y -> "mn" : !mat, !mat
  %no_k = arith.constant 0 : i32
  %schedule = tw.schedule #scheduler over matmul(%M, %N, %no_k) tile [8, 128, 1]
  tw.for_each_work %work in %schedule {
    %m, %n = tw.work.origin %work
    %x = tw.load %X[%m, %n] : !mat -> !tile
    %y = func.call @gelu_of(%x) : (!tile) -> !tile
    tw.store %y, %Y[%m, %n] : !tile, !mat
  }
}
