// A Llama MLP block on tensors: y = x + down(silu(gate(n)) * up(n)), with n = rms_norm(x) * scale.
// The weights are laid out as those of torch.nn.Linear. It becomes three launches.
//
//   tilework-opt examples/linalg/llama_mlp.mlir --tw-from-upstream | tilework-compile --emit=shared -o libmlp.so

!x      = tensor<?x4096xbf16>
!xf     = tensor<?x4096xf32>
!h      = tensor<?x14336xbf16>
!hf     = tensor<?x14336xf32>
!scale  = tensor<4096xbf16>
!widen  = tensor<14336x4096xbf16>
!narrow = tensor<4096x14336xbf16>

#all     = affine_map<(t, i) -> (t, i)>
#token   = affine_map<(t, i) -> (t)>
#feature = affine_map<(t, i) -> (i)>

func.func @mlp(%x: !x, %scale: !scale, %gate: !widen, %up: !widen, %down: !narrow) -> !x {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %epsilon = arith.constant 1.0e-5 : f32
  %features = arith.constant 4096.0 : f32
  %tokens = tensor.dim %x, %c0 : !x
  %new_x = tensor.empty(%tokens) : !x

  %new_sums = tensor.empty(%tokens) : tensor<?xf32>
  %no_sums = linalg.fill ins(%zero : f32) outs(%new_sums : tensor<?xf32>) -> tensor<?xf32>
  %sums = linalg.generic {indexing_maps = [#all, #token], iterator_types = ["parallel", "reduction"]}
      ins(%x : !x) outs(%no_sums : tensor<?xf32>) {
  ^bb0(%element: bf16, %sofar: f32):
    %wide = arith.extf %element : bf16 to f32
    %square = arith.mulf %wide, %wide : f32
    %sum = arith.addf %sofar, %square : f32
    linalg.yield %sum : f32
  } -> tensor<?xf32>
  %n = linalg.generic {indexing_maps = [#all, #token, #feature, #all], iterator_types = ["parallel", "parallel"]}
      ins(%x, %sums, %scale : !x, tensor<?xf32>, !scale) outs(%new_x : !x) {
  ^bb0(%element: bf16, %sum: f32, %weight: bf16, %_: bf16):
    %mean = arith.divf %sum, %features : f32
    %padded = arith.addf %mean, %epsilon : f32
    %factor = math.rsqrt %padded : f32
    %wide = arith.extf %element : bf16 to f32
    %normal = arith.mulf %wide, %factor : f32
    %rounded = arith.truncf %normal : f32 to bf16
    %scaled = arith.mulf %rounded, %weight : bf16
    linalg.yield %scaled : bf16
  } -> !x

  %new_weights = tensor.empty() : tensor<4096x14336xbf16>
  %gate_t = linalg.transpose ins(%gate : !widen) outs(%new_weights : !narrow) permutation = [1, 0]
  %up_t = linalg.transpose ins(%up : !widen) outs(%new_weights : !narrow) permutation = [1, 0]
  %new_hf = tensor.empty(%tokens) : !hf
  %no_hf = linalg.fill ins(%zero : f32) outs(%new_hf : !hf) -> !hf
  %g = linalg.matmul ins(%n, %gate_t : !x, !narrow) outs(%no_hf : !hf) -> !hf
  %u = linalg.matmul ins(%n, %up_t : !x, !narrow) outs(%no_hf : !hf) -> !hf
  %new_h = tensor.empty(%tokens) : !h
  %h = linalg.map ins(%g, %u : !hf, !hf) outs(%new_h : !h) (%opening: f32, %value: f32, %_: bf16) {
    %negated = arith.negf %opening : f32
    %power = math.exp %negated : f32
    %divisor = arith.addf %power, %one : f32
    %silu = arith.divf %opening, %divisor : f32
    %product = arith.mulf %silu, %value : f32
    %rounded = arith.truncf %product : f32 to bf16
    linalg.yield %rounded : bf16
  }

  %new_down = tensor.empty() : !widen
  %down_t = linalg.transpose ins(%down : !narrow) outs(%new_down : !widen) permutation = [1, 0]
  %new_xf = tensor.empty(%tokens) : !xf
  %no_xf = linalg.fill ins(%zero : f32) outs(%new_xf : !xf) -> !xf
  %d = linalg.matmul ins(%h, %down_t : !h, !widen) outs(%no_xf : !xf) -> !xf
  %y = linalg.map ins(%d, %x : !xf, !x) outs(%new_x : !x) (%update: f32, %residual: bf16, %_: bf16) {
    %wide = arith.extf %residual : bf16 to f32
    %sum = arith.addf %update, %wide : f32
    %rounded = arith.truncf %sum : f32 to bf16
    linalg.yield %rounded : bf16
  }
  return %y : !x
}
