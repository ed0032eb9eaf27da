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

// Each step reads through a view what its copy then overwrites.
!square = memref<24x24xf32>
!rows = memref<23x24xf32, strided<[24, 1]>>
!later_rows = memref<23x24xf32, strided<[24, 1], offset: 24>>
#both = affine_map<(i, j) -> (i, j)>
func.func @in_place(%x: !square) {
  %turned = memref.transpose %x (i, j) -> (j, i) : !square to memref<24x24xf32, strided<[1, 24]>>
  %sum = memref.alloc() : !square
  linalg.add ins(%x, %turned : !square, memref<24x24xf32, strided<[1, 24]>>) outs(%sum : !square)
  memref.copy %sum, %x : !square to !square

  %first = memref.subview %x[0, 0] [1, 24] [1, 1] : !square to memref<24xf32, strided<[1]>>
  %rest = memref.alloc() : !square
  linalg.elementwise kind = #linalg.elementwise_kind<sub> indexing_maps = [#both, affine_map<(i, j) -> (j)>, #both]
      ins(%x, %first : !square, memref<24xf32, strided<[1]>>) outs(%rest : !square)
  memref.copy %rest, %x : !square to !square

  %upper = memref.subview %x[0, 0] [23, 24] [1, 1] : !square to !rows
  %lower = memref.subview %x[1, 0] [23, 24] [1, 1] : !square to !later_rows
  %pairs = memref.alloc() : memref<23x24xf32>
  linalg.add ins(%upper, %lower : !rows, !later_rows) outs(%pairs : memref<23x24xf32>)
  memref.copy %pairs, %lower : memref<23x24xf32> to !later_rows
  return
}

!backwards = memref<6x10xf32, strided<[-10, -1], offset: 59>>
func.func @reversed(%x: memref<6x10xf32>, %y: memref<6x10xf32>) {
  %view = memref.reinterpret_cast %x to offset: [59], sizes: [6, 10], strides: [-10, -1] : memref<6x10xf32> to !backwards
  linalg.copy ins(%view : !backwards) outs(%y : memref<6x10xf32>)
  return
}

// The type of an argument does not say how a caller has aligned it.
!factor = memref<16x16xbf16>
func.func @square(%a: !factor, %c: memref<16x16xf32>) attributes {no_inline} {
  linalg.matmul ins(%a, %a : !factor, !factor) outs(%c : memref<16x16xf32>)
  return
}
func.func @unaligned(%a: !factor, %c: memref<16x16xf32>) {
  %c2 = arith.constant 2 : index
  %zero = arith.constant 0.0 : f32
  %bytes = memref.alloc() : memref<1024xi8>
  %view = memref.view %bytes[%c2][] : memref<1024xi8> to !factor
  memref.copy %a, %view : !factor to !factor
  linalg.fill ins(%zero : f32) outs(%c : memref<16x16xf32>)
  call @square(%view, %c) : (!factor, memref<16x16xf32>) -> ()
  return
}

// A kernel can run neither of these loops as it is.
func.func @rare_ops(%x: memref<8x4xf32>, %total: memref<f32>) {
  %c0 = arith.constant 0 : index
  scf.forall (%i) in (8) {
    %row = vector.load %x[%i, %c0] : memref<8x4xf32>, vector<4xf32>
    %square = vector.shape_cast %row : vector<4xf32> to vector<2x2xf32>
    %turned = vector.transpose %square, [1, 0] : vector<2x2xf32> to vector<2x2xf32>
    %flat = vector.shape_cast %turned : vector<2x2xf32> to vector<4xf32>
    vector.store %flat, %x[%i, %c0] : memref<8x4xf32>, vector<4xf32>
  }
  scf.forall (%i) in (8) {
    %term = memref.load %x[%i, %c0] : memref<8x4xf32>
    memref.generic_atomic_rmw %total[] : memref<f32> {
    ^bb0(%old: f32):
      %new = arith.addf %old, %term : f32
      memref.atomic_yield %new : f32
    }
  }
  return
}

// Y[i, j] = -X[i, j + 1] * S[i], or -S[i] on the diagonal. Each iteration reads what it has written.
func.func @flat(%x: memref<?x?xbf16>, %scales: memref<?xf32>, %y: memref<?x?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = memref.dim %y, %c0 : memref<?x?xf32>
  %width = memref.dim %y, %c1 : memref<?x?xf32>
  scf.forall (%i, %j) in (%rows, %width) {
    %next = affine.apply affine_map<(j) -> (j + 1)>(%j)
    %narrow = memref.load %x[%i, %next] : memref<?x?xbf16>
    %wide = arith.extf %narrow : bf16 to f32
    %scale = memref.load %scales[%i] : memref<?xf32>
    %product = arith.mulf %wide, %scale : f32
    memref.store %product, %y[%i, %j] : memref<?x?xf32>
    %is_diagonal = arith.cmpi eq, %i, %j : index
    scf.if %is_diagonal {
      memref.store %scale, %y[%i, %j] : memref<?x?xf32>
    }
    %stored = memref.load %y[%i, %j] : memref<?x?xf32>
    %negated = arith.negf %stored : f32
    memref.store %negated, %y[%i, %j] : memref<?x?xf32>
  }
  return
}

// The host reads what it has stored, through an array of buffers.
func.func @boxed(%y: memref<1xf32>, %at: index) {
  %c0 = arith.constant 0 : index
  %seven = arith.constant 7.0 : f32
  %buffer = memref.alloc() : memref<1xf32>
  %box = memref.alloca() : memref<2xmemref<1xf32>>
  memref.store %seven, %buffer[%c0] : memref<1xf32>
  memref.store %buffer, %box[%c0] : memref<2xmemref<1xf32>>
  %same = memref.load %box[%at] : memref<2xmemref<1xf32>>
  memref.copy %same, %y : memref<1xf32> to memref<1xf32>
  return
}

// Two iterations' temporaries fill the budget of a launch.
func.func @large_temporaries(%x: memref<?xindex>, %size: index, %at: index) {
  %c0 = arith.constant 0 : index
  %count = memref.dim %x, %c0 : memref<?xindex>
  scf.forall (%i) = (1) to (%count) step (2) {
    %own = memref.alloc(%size) : memref<?xindex>
    %last = memref.load %x[%i] : memref<?xindex>
    memref.store %i, %own[%last] : memref<?xindex>
    %same = memref.load %own[%at] : memref<?xindex>
    memref.store %same, %x[%i] : memref<?xindex>
  }
  return
}
