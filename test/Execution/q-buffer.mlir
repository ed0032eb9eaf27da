// Prints each thread's fragments of a Q buffer, in a plain GPU function. The script
// compares them with the lane map of the wgmma A operand.
// RUN: %{python} %S/Inputs/q_buffer.py %s cpu

// Two blocks of rows, two K steps in a strip, and a last strip that is half empty.
!q = !tw.q_buffer<[128, 80], 32, tensor<64x16xbf16, #tw.wgmma>>
!source = memref<?x?xbf16>

func.func private @show(%kind: i32, %step: i32, %fragments: vector<16xbf16>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %thread = gpu.thread_id x
  %wide = arith.extf %fragments : vector<16xbf16> to vector<16xf32>
  scf.for %i = %c0 to %c16 step %c1 {
    %value = vector.extract %wide[%i] : f32 from vector<16xf32>
    gpu.printf "%d %d %ld %ld %.9g\n", %kind, %step, %thread, %i, %value : i32, i32, index, index, f32
  }
  return
}

func.func private @show_steps(%kind: i32, %q: !q) {
  %s1 = arith.constant 1 : i32
  %s4 = arith.constant 4 : i32
  %s5 = arith.constant 5 : i32
  %1 = tw.q.mma_tile %q[0, 1] : !q
  %4 = tw.q.mma_tile %q[2, 0] : !q
  %5 = tw.q.mma_tile %q[2, 1] : !q
  call @show(%kind, %s1, %1) : (i32, i32, vector<16xbf16>) -> ()
  call @show(%kind, %s4, %4) : (i32, i32, vector<16xbf16>) -> ()
  call @show(%kind, %s5, %5) : (i32, i32, vector<16xbf16>) -> ()
  return
}

func.func private @show_all(%source: !source, %end: i32) {
  %k0 = arith.constant 0 : i32
  %k1 = arith.constant 1 : i32
  %k2 = arith.constant 2 : i32
  %factor = arith.constant #tw.param<"factor", 1.5 : f32>
  %loaded = tw.q.load %source[%k2, %k0] until %end : !source -> !q
  %scaled = tw.q.scale %loaded by %factor : !q
  %zeros = tw.q.zero : !q
  call @show_steps(%k0, %loaded) : (i32, !q) -> ()
  call @show_steps(%k1, %scaled) : (i32, !q) -> ()
  call @show_steps(%k2, %zeros) : (i32, !q) -> ()
  return
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %threads = arith.constant 128 : index
  %rows = arith.constant #tw.param<"rows", 140 : index>
  %columns = arith.constant 96 : index
  %end = arith.constant #tw.param<"end", 140>
  %prime = arith.constant 251 : index
  %source = memref.alloc(%rows, %columns) : !source
  scf.for %i = %c0 to %rows step %c1 {
    scf.for %j = %c0 to %columns step %c1 {
      %before = arith.muli %i, %columns : index
      %place = arith.addi %before, %j : index
      %rest = arith.remui %place, %prime : index
      %number = arith.index_cast %rest : index to i32
      %value = arith.sitofp %number : i32 to bf16
      memref.store %value, %source[%i, %j] : !source
    }
  }
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %threads, %sy = %c1, %sz = %c1) {
    func.call @show_all(%source, %end) : (!source, i32) -> ()
    gpu.terminator
  }
  return
}
