// Stores every register of a Q buffer, and its product with K. The script compares them
// with the lane maps of the four MFMA shapes, and with float64.
// RUN: %{python} %S/Inputs/q_buffer.py %t %s
// RUN: tilework-compile %s --target=gfx950 --emit=asm -Dtype=f8E4M3FN -Drun=16 -Dstep=64 \
// RUN:   -Dfragments="vector<64xf8E4M3FN>" | FileCheck %s
// CHECK: buffer_load_dwordx4
// CHECK: v_mfma{{.*}}_f32_32x32x64_f8f6f4

#side = #tw.param<"side", 32>
#step = #tw.param<"step", 16>
#operand = #tw.mfma<#side, #tw.param<"run", 8>>
!in = !tw.param<"type", bf16>

// Two waves along M and two along N. Each has two blocks of rows, and two strips of two steps.
#height = #tw.calc<2 * #side>
#depth = #tw.calc<4 * #step>
!q = !tw.q_buffer<[#tw.calc<2 * #height>, #depth], #tw.calc<2 * #step>,
                  !tw.regs<[#side, #step], !in, #operand>, groups [2, 2]>
!fragments = !tw.param<"fragments", vector<16x!in>>
!k = !tw.regs<[#side, #depth], !in, #operand>
!s = !tw.regs<[#height, #side], f32, #tw.mfma<#side, 4>>
!source = memref<?x?x!in>
!registers = memref<3x256x4x?x!in>

func.func private @save(%q: !q, %R: !registers, %kind: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %thread = gpu.thread_id x
  %0 = tw.q.mma_tile %q[0, 0] : !q
  %1 = tw.q.mma_tile %q[0, 1] : !q
  %2 = tw.q.mma_tile %q[1, 0] : !q
  %3 = tw.q.mma_tile %q[1, 1] : !q
  vector.store %0, %R[%kind, %thread, %c0, %c0] : !registers, !fragments
  vector.store %1, %R[%kind, %thread, %c1, %c0] : !registers, !fragments
  vector.store %2, %R[%kind, %thread, %c2, %c0] : !registers, !fragments
  vector.store %3, %R[%kind, %thread, %c3, %c0] : !registers, !fragments
  return
}

tw.kernel @show(%Q: !source, %K: !source, %end: i32, %factor: f32,
                %R: !registers, %S: memref<4x?x?xf32>) attributes {threads = 256 : i32} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %first = arith.constant 2 : i32
  %lanes = arith.constant 64 : i32
  %schedule = tw.schedule #tw.scheduler<> over matmul(%one, %one, %one) tile [1, 1, 1]
  tw.for_each_work %work in %schedule {
    %loaded = tw.q.load %Q[%first, %zero] until %end : !source -> !q
    %scaled = tw.q.scale %loaded by %factor : !q
    %zeros = tw.q.zero : !q
    func.call @save(%loaded, %R, %c0) : (!q, !registers, index) -> ()
    func.call @save(%scaled, %R, %c1) : (!q, !registers, index) -> ()
    func.call @save(%zeros, %R, %c2) : (!q, !registers, index) -> ()

    %k = tw.load %K[%zero, %zero] : !source -> !k
    %none = tw.mma.zero : !tw.pending<!s>
    %due = tw.mma %loaded, %k transposed into %none : !q, !k, !tw.pending<!s>
    %s = tw.await %due : !tw.pending<!s>
    %index = gpu.thread_id x
    %thread = arith.index_castui %index : index to i32
    %wave = arith.divui %thread, %lanes : i32
    tw.store %s, %S[%wave, %zero, %zero] : !s, memref<4x?x?xf32>
  }
}
