// The two CTAs of a pair take neighboring columns of twice the tile's rows.
// RUN: tilework-compile %s --target=sm_100a --emit=cubin --reject-slow-code -o %t.cubin
// RUN: tilework-opt %s --tw-lower-to-gpu=chip=sm_100a | FileCheck %s --check-prefix=LAUNCH
// RUN: tilework-run %s --target=sm_100a --out=Y=%t.npy
// RUN: %{python} -c "import numpy; print(numpy.load('%t.npy').tolist())" | FileCheck %s
// LAUNCH: gpu.launch_func {{.*}} clusters in
// CHECK{LITERAL}: [[1, 2, 1, 2], [-1, -1, -1, -1], [1, 2, 1, 2], [-1, -1, -1, -1]]

!Y = memref<4x4xi32>

tw.kernel @pairs(%Y: !Y) {
  %one = arith.constant 1 : i32
  %four = arith.constant 4 : i32
  %schedule = tw.schedule #tw.scheduler<swap = true, pair = true>
      over matmul(%four, %four, %one) tile [1, 1, 1]
  tw.for_each_work %work in %schedule {
    %m, %n = tw.work.origin %work
    %row = arith.index_castui %m : i32 to index
    %column = arith.index_castui %n : i32 to index
    %rank = nvvm.read.ptx.sreg.cluster.ctarank : i32
    %mark = arith.addi %rank, %one : i32
    memref.store %mark, %Y[%row, %column] : !Y
  }
}
