// Prints each thread's factors in a plain GPU function. The script compares them
// with the lane maps, for several ends and for a disabled buffer.
// RUN: %{python} %S/Inputs/row_scales.py %s cpu

#enabled = #tw.param<"enabled", true>
!source = memref<?x!tw.param<"type", f32>>
!scales = !tw.row_scales<64, enabled = #enabled>
!plain = tensor<64x8xf32, #tw.wgmma>
!swapped = tensor<64x64xf32, #tw.wgmma<transposed>>

func.func private @show(%kind: i32, %factors: vector<32xf32>, %count: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %thread = gpu.thread_id x
  scf.for %i = %c0 to %count step %c1 {
    %factor = vector.extract %factors[%i] : f32 from vector<32xf32>
    gpu.printf "%d %ld %ld %.9g\n", %kind, %thread, %i, %factor : i32, index, index, f32
  }
  return
}

func.func private @show_all(%source: !source, %end: i32) {
  %first = arith.constant 3 : i32
  %scale = arith.constant 0.3 : f32
  %scales = tw.row_scales.load %source[%first] until %end times %scale : !source -> !scales
  %pairs = tw.row_scales.pairs %scales[24] : !scales -> vector<4xf32>
  %fragment = tw.row_scales.fragment %scales[24] : !scales -> vector<8xf32>
  %plain = tw.row_scales.spread %scales along 0 : !scales -> !plain
  %swapped = tw.row_scales.spread %scales along 0 : !scales -> !swapped
  %rows = tw.to_vector %plain : !plain
  %all = tw.to_vector %swapped : !swapped

  %0 = vector.insert_strided_slice %pairs, %all {offsets = [0], strides = [1]} : vector<4xf32> into vector<32xf32>
  %1 = vector.insert_strided_slice %fragment, %all {offsets = [0], strides = [1]} : vector<8xf32> into vector<32xf32>
  %2 = vector.insert_strided_slice %rows, %all {offsets = [0], strides = [1]} : vector<4xf32> into vector<32xf32>
  %k0 = arith.constant 0 : i32
  %k1 = arith.constant 1 : i32
  %k2 = arith.constant 2 : i32
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %c32 = arith.constant 32 : index
  call @show(%k0, %0, %c4) : (i32, vector<32xf32>, index) -> ()
  call @show(%k1, %1, %c8) : (i32, vector<32xf32>, index) -> ()
  call @show(%k2, %2, %c4) : (i32, vector<32xf32>, index) -> ()
  call @show(%first, %all, %c32) : (i32, vector<32xf32>, index) -> ()
  return
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %threads = arith.constant 128 : index
  %length = arith.constant #tw.param<"length", 100 : index>
  %end = arith.constant #tw.param<"end", 100>
  %source = memref.alloc(%length) : !source
  scf.for %i = %c0 to %length step %c1 {
    %row = arith.index_cast %i : index to i32
    %value = arith.sitofp %row : i32 to !tw.param<"type", f32>
    memref.store %value, %source[%i] : !source
  }
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %threads, %sy = %c1, %sz = %c1) {
    func.call @show_all(%source, %end) : (!source, i32) -> ()
    gpu.terminator
  }
  return
}
