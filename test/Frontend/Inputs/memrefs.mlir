// Programs on memrefs, whose sizes and strides only the call tells.

!any = memref<?x?xbf16, strided<[?, ?], offset: ?>>
!row = memref<?xf32, strided<[1], offset: ?>>

func.func @matmul(%a: !any, %b: !any, %c: memref<?x?xf32>) {
  linalg.matmul ins(%a, %b : !any, !any) outs(%c : memref<?x?xf32>)
  return
}

func.func @softmax(%x: memref<?x?xf32>) {
  linalg.softmax dimension(1) ins(%x : memref<?x?xf32>) outs(%x : memref<?x?xf32>)
  return
}

func.func @row_sums(%x: memref<?x?xf32>, %sums: memref<?xf32>) {
  linalg.reduce { arith.addf } ins(%x : memref<?x?xf32>) outs(%sums : memref<?xf32>) dimensions = [1]
  return
}

// Y = transpose(X), and then each row's first four elements and the next four are doubled.
func.func @loops(%x: memref<?x?xf32>, %y: memref<?x?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %pad = arith.constant 0.0 : f32
  %rows = memref.dim %y, %c0 : memref<?x?xf32>
  %width = memref.dim %y, %c1 : memref<?x?xf32>
  scf.forall (%i) in (%rows) {
    %from = memref.subview %x[0, %i] [%width, 1] [1, 1] : memref<?x?xf32> to memref<?xf32, strided<[?], offset: ?>>
    %to = memref.subview %y[%i, 0] [1, %width] [1, 1] : memref<?x?xf32> to !row
    memref.copy %from, %to : memref<?xf32, strided<[?], offset: ?>> to !row
  }
  scf.forall (%i) in (%rows) {
    %four = vector.transfer_read %y[%i, %c0], %pad : memref<?x?xf32>, vector<4xf32>
    %matrix = arith.constant dense<[[2.0, 0.0, 0.0, 0.0], [0.0, 2.0, 0.0, 0.0], [0.0, 0.0, 2.0, 0.0], [0.0, 0.0, 0.0, 2.0]]>
        : vector<4x4xf32>
    %zeros = arith.constant dense<0.0> : vector<4xf32>
    %twice = vector.contract {
        indexing_maps = [affine_map<(m, k) -> (m, k)>, affine_map<(m, k) -> (k)>, affine_map<(m, k) -> (m)>],
        iterator_types = ["parallel", "reduction"]} %matrix, %four, %zeros : vector<4x4xf32>, vector<4xf32> into vector<4xf32>
    vector.transfer_write %twice, %y[%i, %c0] : vector<4xf32>, memref<?x?xf32>
    scf.parallel (%j) = (%c4) to (%c8) step (%c1) {
      %one = memref.load %y[%i, %j] : memref<?x?xf32>
      %two = arith.addf %one, %one : f32
      memref.store %two, %y[%i, %j] : memref<?x?xf32>
    }
  }
  return
}

// A running sum: each iteration reads what the one before has written.
func.func @on_host(%x: memref<?xf32>, %total: memref<f32>) {
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%x : memref<?xf32>) {
  ^bb0(%element: f32):
    %old = memref.load %total[] : memref<f32>
    %term = math.erf %element : f32
    %new = arith.addf %old, %term : f32
    memref.store %new, %total[] : memref<f32>
    linalg.yield %new : f32
  }
  return
}
