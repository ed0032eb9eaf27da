// RUN: %{python} -c "import numpy; numpy.save('%t.npy', numpy.zeros((0, 32), 'f'))"
// RUN: env LD_LIBRARY_PATH=%{build}/test/mock-driver MOCK_GPU=roomy \
// RUN:   tilework-run %s --device=gpu --arg A=%t.npy | FileCheck %s

// TMA faults on a base that is not mapped, so an empty array's map gets a placeholder.
// CHECK: allocate 16 bytes

!t = !tw.shared<[64, 32], f32>
!ring = !tw.ring<1, [!t]>
tw.kernel @k(%A: memref<?x32xf32>) {
  %zero = arith.constant 0 : i32
  %ring = tw.ring : !ring
  tw.role "load" warps 1 {
    tw.ring.fill %ring with %A[%zero, %zero] : !ring, memref<?x32xf32>
  }
  tw.role "use" warps 4 {
    %slot, %a = tw.ring.take %ring : !ring
    tw.ring.release %slot
  }
}
