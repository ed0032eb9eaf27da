// RUN: tilework-opt %s --convert-tw-tile-to-thread | FileCheck %s

!tile = tensor<64x176xf32, #tw.wgmma>
!half = tensor<64x176xf16, #tw.wgmma>
!brain = tensor<64x176xbf16, #tw.wgmma>

// CHECK-LABEL: func @elementwise(%arg0: vector<88xf32>, %arg1: f32, %arg2: i32) -> vector<88xbf16>
func.func @elementwise(%x: !tile, %scale: f32, %n: i32) -> !brain {
  // CHECK: arith.constant dense<1.0{{.*}}> : vector<88xf32>
  %ones = arith.constant dense<1.0> : !tile
  // CHECK: vector.broadcast %arg1 : f32 to vector<88xf32>
  %scales = tw.splat %scale : !tile
  // CHECK: scf.for {{.*}} -> (vector<88xf32>)
  %y = scf.for %i = %n to %n step %n iter_args(%sum = %x) -> !tile : i32 {
    // CHECK: math.fma {{.*}} fastmath<contract> : vector<88xf32>
    %next = math.fma %sum, %scales, %ones fastmath<contract> : !tile
    scf.yield %next : !tile
  }
  // CHECK: arith.truncf {{.*}} : vector<88xf32> to vector<88xf16>
  // CHECK: arith.extf {{.*}} : vector<88xf16> to vector<88xf32>
  // CHECK: arith.truncf {{.*}} : vector<88xf32> to vector<88xbf16>
  %same = tw.cast %y : !tile to !tile
  %half = tw.cast %same : !tile to !half
  %brain = tw.cast %half : !half to !brain
  return %brain : !brain
}

// CHECK-LABEL: func @foreign(%arg0: tensor<4xf32>)
func.func @foreign(%x: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK: arith.negf %arg0 : tensor<4xf32>
  %y = arith.negf %x : tensor<4xf32>
  return %y : tensor<4xf32>
}
