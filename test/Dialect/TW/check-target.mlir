// DEFINE: %{check} = not tilework-opt %s --split-input-file -o /dev/null --tw-check-target=chip
// RUN: %{check}=sm_89 2>&1 | FileCheck %s --check-prefix=ADA --implicit-check-not=error:
// RUN: %{check}=sm_90a 2>&1 | FileCheck %s --check-prefix=HOPPER --implicit-check-not=error:
// RUN: %{check}=gfx942 2>&1 | FileCheck %s --check-prefixes=AMD,CDNA3 --implicit-check-not=error:
// RUN: %{check}=gfx950 2>&1 | FileCheck %s --check-prefix=AMD --implicit-check-not=error:
// RUN: %{check}=sm_75 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: error: unsupported target 'sm_75'; the targets are sm_80, {{.*}}, gfx950

// ADA: error: 'tw.schedule' op needs clusters, which sm_89 lacks; use cluster = [1, 1], without pairs
// AMD: error: 'tw.schedule' op needs clusters, which gfx{{.*}} lacks
func.func @cluster(%s: i32) {
  tw.schedule #tw.scheduler<cluster = [2, 1]> over matmul(%s, %s, %s) tile [8, 8, 8]
  return
}

// -----

// ADA: error: 'tw.mma' op needs wgmma for FP8, which sm_89 lacks; use bf16 or f16 operands, or compile for sm_90a
// AMD: error: 'tw.mma' op needs NVIDIA's tensor cores, which gfx{{.*}} lacks; use #tw.mfma tiles in registers
!a = !tw.shared<[64, 128], f8E4M3FN>
!sums = tensor<64x64xf32, #tw.wgmma>
func.func @fp8(%a: !a, %sums: !sums) {
  tw.mma %a, %a transposed into %sums : !a, !a, !sums
  return
}

// -----

// ADA: error: 'tw.mma' op needs these MFMA shapes, which sm_89 lacks; use #tw.wgmma tiles, or compile for gfx950
// HOPPER: error: 'tw.mma' op needs these MFMA shapes, which sm_90a lacks
// CDNA3: error: 'tw.mma' op needs these MFMA shapes, which gfx942 lacks; compile for gfx950, or use amdgpu.mfma
!a = tensor<32x16xbf16, #tw.mfma<32, 8>>
!sums = tensor<32x32xf32, #tw.mfma<32, 4>>
func.func @mfma(%a: !a, %sums: !sums) {
  tw.mma %a, %a transposed into %sums : !a, !a, !sums
  return
}

// -----

// ADA: error: 'tw.reduce' op needs warps of 64 lanes, which sm_89 lacks; use a #tw.wgmma tile
// HOPPER: error: 'tw.reduce' op needs warps of 64 lanes
!sums = tensor<32x32xf32, #tw.mfma<32, 4>>
func.func @lanes(%sums: !sums) {
  tw.reduce <add> %sums : !sums -> tensor<32xf32, #tw.rows<#tw.mfma<32, 4>>>
  return
}

// -----

// ADA: error: 'nvvm.griddepcontrol' op needs the instructions of sm_90 and later, which sm_89 lacks; use tw ops
// AMD: error: 'nvvm.griddepcontrol' op needs NVIDIA's instructions, which gfx{{.*}} lacks; use tw, gpu or amdgpu ops
func.func @vendor() {
  nvvm.griddepcontrol wait
  return
}

// -----

// ADA: error: 'nvvm.wgmma.fence.aligned' op needs wgmma, which sm_89 lacks; use tw.mma
// AMD: error: 'nvvm.wgmma.fence.aligned' op needs NVIDIA's instructions
func.func @generation() {
  nvvm.wgmma.fence.aligned
  return
}

// -----

// AMD: error: 'tw.ring' op needs mbarriers, which gfx{{.*}} lacks; read operands with tw.load or tw.q.load
tw.kernel @ring() {
  %ring = tw.ring : !tw.ring<2, [!tw.shared<[64, 64], bf16>]>
}

// -----

// AMD: error: 'tw.role' op needs named barriers, which gfx{{.*}} lacks; give the kernel 'threads' instead of roles
tw.kernel @role() {
  tw.role "load" warps 1 {
  }
}

// -----

// AMD: error: 'tw.store_async' op needs a role's staging buffers, which gfx{{.*}} lacks; use tw.store
!tile = tensor<64x64xbf16, #tw.wgmma>
func.func @store(%tile: !tile, %C: memref<?x?xbf16>, %i: i32) {
  tw.store_async %tile, %C[%i, %i] : !tile, memref<?x?xbf16>
  return
}
