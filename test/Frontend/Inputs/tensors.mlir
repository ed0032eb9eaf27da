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
