// Programs on tensors that the generator does not draw.

// A tile's padding must be no divisor, and FP8 has no infinity to fill it with.
!ints = tensor<5x37xi32>
func.func @padding(%x: !ints, %y: !ints) -> (!ints, tensor<5xf8E4M3FN>) {
  %rest = arith.remsi %x, %y : !ints
  %times = arith.floordivsi %x, %y : !ints
  %sum = arith.addi %rest, %times : !ints
  %wide = arith.sitofp %x : !ints to tensor<5x37xf32>
  %negated = arith.negf %wide : tensor<5x37xf32>
  %narrow = arith.truncf %negated : tensor<5x37xf32> to tensor<5x37xf8E4M3FN>
  %least = arith.constant dense<-448.0> : tensor<5xf8E4M3FN>
  %most = linalg.reduce { arith.maximumf } ins(%narrow : tensor<5x37xf8E4M3FN>) outs(%least : tensor<5xf8E4M3FN>) dimensions = [1]
  return %sum, %most : !ints, tensor<5xf8E4M3FN>
}

// More is known of these sizes than their types say.
!any = tensor<?x?xf32>
func.func @casts(%x: tensor<10x?xf32>) -> !any {
  %loose = tensor.cast %x : tensor<10x?xf32> to !any
  %twice = arith.addf %loose, %loose : !any
  %result = linalg.softmax dimension(1) ins(%twice : !any) outs(%twice : !any) -> !any
  return %result : !any
}

// None of this needs an array on the host.
!m = tensor<6x10xf32>
func.func @control(%x: !m, %y: !m, %scale: tensor<f32>, %count: i32) -> (tensor<4x15xf32>, !m) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %pair:2 = scf.for %i = %c0 to %count step %c1 iter_args(%a = %x, %b = %y) -> (!m, !m) : i32 {
    %sum = arith.addf %a, %b : !m
    scf.yield %b, %sum : !m, !m
  }
  %doubled:2 = scf.while (%a = %pair#0, %i = %c0) : (!m, i32) -> (!m, i32) {
    %goes_on = arith.cmpi ult, %i, %count : i32
    scf.condition(%goes_on) %a, %i : !m, i32
  } do {
  ^bb0(%a: !m, %i: i32):
    %twice = arith.addf %a, %a : !m
    %next = arith.addi %i, %c1 : i32
    scf.yield %twice, %next : !m, i32
  }
  %is_one = arith.cmpi eq, %count, %c1 : i32
  %chosen = scf.if %is_one -> !m {
    %square = arith.mulf %x, %x : !m
    scf.yield %square : !m
  } else {
    %negated = arith.negf %doubled#0 : !m
    scf.yield %negated : !m
  }
  %number = tensor.extract %scale[] : tensor<f32>
  %numbers = tensor.splat %number : !m
  %scaled = arith.mulf %chosen, %numbers : !m
  %shape = arith.constant dense<[4, 15]> : tensor<2xi64>
  %result = tensor.reshape %scaled(%shape) : (!m, tensor<2xi64>) -> tensor<4x15xf32>
  return %result, %pair#1 : tensor<4x15xf32>, !m
}

ml_program.global private mutable @state(dense<3.0> : !m) : !m
func.func @other_dialects(%x: !m, %y: !m) -> (!m, !m) {
  %state = ml_program.global_load @state : !m
  %new = tensor.empty() : !m
  %result = linalg.map ins(%x, %y, %state : !m, !m, !m) outs(%new : !m) (%re: f32, %im: f32, %old: f32, %out: f32) {
    %number = complex.create %re, %im : complex<f32>
    %length = complex.abs %number : complex<f32>
    %sum = arith.addf %length, %old : f32
    linalg.yield %sum : f32
  }
  ml_program.global_store @state = %result : !m
  %stored = ml_program.global_load @state : !m
  %growth = arith.subf %stored, %state : !m
  return %result, %growth : !m, !m
}

// As tiling and fusion leave it: each iteration has a temporary.
!rows = tensor<2x10xf32>
func.func @tiled(%x: !m, %w: tensor<10x10xf32>) -> !m {
  %zero = arith.constant 0.0 : f32
  %new = tensor.empty() : !m
  %result = scf.forall (%i) = (0) to (6) step (2) shared_outs(%out = %new) -> !m {
    %rows = tensor.extract_slice %x[%i, 0] [2, 10] [1, 1] : !m to !rows
    %own = tensor.empty() : !rows
    %zeros = linalg.fill ins(%zero : f32) outs(%own : !rows) -> !rows
    %product = linalg.matmul ins(%rows, %w : !rows, tensor<10x10xf32>) outs(%zeros : !rows) -> !rows
    %sum = arith.addf %product, %rows : !rows
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %sum into %out[%i, 0] [2, 10] [1, 1] : !rows into !m
    }
  }
  return %result : !m
}

// Each iteration has a longer array. One branch passes its operand on, and the callee returns its own.
!line = tensor<?xf32>
func.func private @negate(%x: !line) -> !line attributes {no_inline} {
  %y = arith.negf %x : !line
  return %y : !line
}
func.func private @lengthen(%x: !line, %count: index, %out: memref<?xf32>) attributes {no_inline} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %pair:2 = scf.for %i = %c0 to %count step %c1 iter_args(%a = %x, %b = %x) -> (!line, !line) {
    %longer = tensor.concat dim(0) %a, %b : (!line, !line) -> !line
    %is_second = arith.cmpi eq, %i, %c1 : index
    %next = scf.if %is_second -> !line {
      %twice = tensor.concat dim(0) %longer, %longer : (!line, !line) -> !line
      scf.yield %twice : !line
    } else {
      scf.yield %longer : !line
    }
    scf.yield %b, %next : !line, !line
  }
  bufferization.materialize_in_destination %pair#1 in writable %out : (!line, memref<?xf32>) -> ()
  return
}
func.func @growing(%x: !line, %count: index, %out: memref<?xf32>) {
  %negated = call @negate(%x) : (!line) -> !line
  call @lengthen(%negated, %count, %out) : (!line, index, memref<?xf32>) -> ()
  return
}

// As torch-mlir writes a `view` and an `item`.
func.func @dynamic_view(%x: !any, %rows: i64, %columns: i64) -> !any {
  %c1 = arith.constant 1 : index
  %shape = tensor.from_elements %rows, %columns : tensor<2xi64>
  %view = tensor.reshape %x(%shape) : (!any, tensor<2xi64>) -> !any
  %number = tensor.extract %x[%c1, %c1] : !any
  %result = linalg.map ins(%view : !any) outs(%view : !any) (%element: f32, %out: f32) {
    %product = arith.mulf %element, %number : f32
    linalg.yield %product : f32
  }
  return %result : !any
}

// As StableHLO's lowering casts them.
!bytes = tensor<3x40xi8>
func.func @unsigned(%x: tensor<3x40xui8>, %y: tensor<3x40xsi8>) -> tensor<40x3xui8> {
  %a = builtin.unrealized_conversion_cast %x : tensor<3x40xui8> to !bytes
  %b = tensor.bitcast %y : tensor<3x40xsi8> to !bytes
  %most = arith.maxui %a, %b : !bytes
  %cast = builtin.unrealized_conversion_cast %most : !bytes to tensor<3x40xui8>
  %new = tensor.empty() : tensor<40x3xui8>
  %result = linalg.transpose ins(%cast : tensor<3x40xui8>) outs(%new : tensor<40x3xui8>) permutation = [1, 0]
  return %result : tensor<40x3xui8>
}

!complex = tensor<5x5xcomplex<f32>>
func.func @complex(%a: !complex, %re: f32) -> (!complex, tensor<5x5xf32>) {
  %start = complex.create %re, %re : complex<f32>
  %new = tensor.empty() : !complex
  %sums = linalg.fill ins(%start : complex<f32>) outs(%new : !complex) -> !complex
  %b = arith.constant dense<(1.0, -2.0)> : !complex
  %product = linalg.matmul ins(%a, %b : !complex, !complex) outs(%sums : !complex) -> !complex
  %square = linalg.mul ins(%product, %a : !complex, !complex) outs(%new : !complex) -> !complex
  %reals = tensor.empty() : tensor<5x5xf32>
  %lengths = linalg.map { complex.abs } ins(%product : !complex) outs(%reals : tensor<5x5xf32>)
  return %square, %lengths : !complex, tensor<5x5xf32>
}

func.func @elements(%x: !m) -> (!m, tensor<2xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %first = tensor.extract %x[%c0, %c0] : !m
  %other = tensor.extract %x[%c1, %c2] : !m
  %product = arith.mulf %first, %other : f32
  %y = tensor.insert %product into %x[%c1, %c2] : !m
  %updated = tensor.extract %y[%c1, %c2] : !m
  %again = tensor.extract %y[%c0, %c0] : !m
  %both = tensor.from_elements %updated, %again : tensor<2xf32>
  return %y, %both : !m, tensor<2xf32>
}

// The last tile is short, and so are its temporaries.
!tall = tensor<10x8xf32>
!tile = tensor<?x8xf32>
func.func @ragged(%x: !tall) -> !tall {
  %new = tensor.empty() : !tall
  %result = scf.forall (%i) = (0) to (10) step (4) shared_outs(%out = %new) -> !tall {
    %height = affine.min affine_map<(i) -> (10 - i, 4)>(%i)
    %rows = tensor.extract_slice %x[%i, 0] [%height, 8] [1, 1] : !tall to !tile
    %own = tensor.empty(%height) : !tile
    %shares = linalg.softmax dimension(1) ins(%rows : !tile) outs(%own : !tile) -> !tile
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %shares into %out[%i, 0] [%height, 8] [1, 1] : !tile into !tall
    }
  }
  return %result : !tall
}

// Only the branch keeps this size from being negative.
func.func @guarded(%x: !line, %out: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %size = tensor.dim %x, %c0 : !line
  %rest = arith.subi %size, %c8 : index
  %is_long = arith.cmpi ugt, %size, %c8 : index
  %y = scf.if %is_long -> !line {
    %tail = tensor.extract_slice %x[8] [%rest] [1] : !line to !line
    %negated = arith.negf %tail : !line
    scf.yield %negated : !line
  } else {
    scf.yield %x : !line
  }
  bufferization.materialize_in_destination %y in writable %out : (!line, memref<?xf32>) -> ()
  return
}

// The element is read in a loop that overwrites it.
func.func @scaled(%x: !m, %count: index) -> !m {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %start = arith.negf %x : !m
  %scale = tensor.extract %start[%c0, %c1] : !m
  %is_positive = arith.cmpi sgt, %count, %c0 : index
  cf.assert %is_positive, "count must be positive"
  %y = scf.for %i = %c0 to %count step %c1 iter_args(%old = %start) -> !m {
    %twice = arith.addf %scale, %scale : f32
    %new = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]} outs(%old : !m) {
    ^bb0(%element: f32):
      %sum = arith.addf %element, %twice : f32
      linalg.yield %sum : f32
    } -> !m
    scf.yield %new : !m
  }
  return %y : !m
}

// The rows of a dynamic array run backwards, into an elementwise op and a GEMM.
!halves = tensor<?x?xf16>
func.func @flipped(%x: !halves, %sums: !any) -> (!halves, !any) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = tensor.dim %x, %c0 : !halves
  %columns = tensor.dim %x, %c1 : !halves
  %last = arith.subi %rows, %c1 : index
  %flipped = tensor.extract_slice %x[%last, 0] [%rows, %columns] [-1, 1] : !halves to !halves
  %negated = arith.negf %flipped : !halves
  %product = linalg.matmul ins(%flipped, %x : !halves, !halves) outs(%sums : !any) -> !any
  return %negated, %product : !halves, !any
}
