// RUN: not tilework-opt %s --tw-check-target=chip=sm_80 2>&1 | FileCheck %s --check-prefix=VENDOR
// RUN: not tilework-opt %s --convert-tw-to-rocdl=chip=sm_80 2>&1 | FileCheck %s --check-prefix=CHIP
// RUN: not tilework-opt %s --convert-tw-to-rocdl 2>&1 | FileCheck %s --check-prefix=SHARED
// RUN: not tilework-opt %s --convert-tw-tile-to-thread=warp-size=48 2>&1 | FileCheck %s --check-prefix=LANES
// VENDOR: error: 'rocdl.barrier' op needs AMD's instructions, which sm_80 lacks; use tw, gpu or nvvm ops
// CHIP: error: unsupported target 'sm_80'; the targets are gfx942, gfx950
// SHARED: error: 'tw.lock.arrive' op needs shared memory on AMD, and so a kernel or a GPU function around it
// LANES: error: a warp has 32 or 64 lanes

func.func @arrive(%locks: memref<?xi32>, %i: index, %n: i32) -> i1 {
  rocdl.barrier
  %is_last = tw.lock.arrive %locks[%i], %n
  return %is_last : i1
}
