//===- Passes.td - Lowering to NVIDIA GPUs -----------------*- tablegen -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_TARGET_NVIDIA_PASSES_TD
#define TILEWORK_TARGET_NVIDIA_PASSES_TD

include "mlir/Pass/PassBase.td"

def ChipOption : Option<"chip", "chip", "std::string", "\"sm_90a\"",
                        "The GPU to compile for">;

def AllocatePass : Pass<"tw-allocate"> {
  let summary = "Assign registers to roles, and shared memory to rings";
  let description = [{
    Checks each kernel against the chip's budgets, and writes `tw.allocation` on the
    kernel, its roles and its rings. Offsets are in bytes from the start of dynamic
    shared memory. Run it after `convert-tw-schedule-to-scf`, which adds rings, and
    again after any pass that changes tiles or stages.

    With `tcgen05`, it also checks that the sums fit tensor memory. Their columns
    follow from the kernel alone, and so are not recorded.
  }];
  let options = [ChipOption];
}

def OverlapEpiloguePass : Pass<"tw-overlap-epilogue"> {
  let summary = "Choose the stores and epilogues that run beside MMAs";
  let description = [{
    The tensor cores are idle while a consumer stores its result. This marks a
    `tw.store_async` with `tw.overlaps` if the role has the registers to keep the
    result instead. The role needs one store, and one `tw.mma` in an `scf.for` before
    it. `--remarks-filter=tw-overlap-epilogue` says why a store is left alone.

    It marks a mainloop with `tw.overlaps` if the role has two replicas, and at least 384
    elementwise operations for each thread follow the loop. The replicas are then
    *staggered*: the second runs its last steps beside the first's epilogue, and the first
    starts its next item beside the second's. A `tw.load` for the epilogue moves into the
    loop. The loop must hold the role's only `tw.ring.take`, and only multiply and release.
  }];
  let options = [ChipOption];
}

def PrefetchPass : Pass<"tw-prefetch"> {
  let summary = "Choose the fills that warm L2 while the previous kernel ends";
  let description = [{
    Marks a producer's first fill of a matrix with `tw.prefetch_steps`: how many of its
    runs make 48 KiB of `streaming` sources. Their indices must follow from
    arithmetic alone. `--remarks-filter=tw-prefetch` says why a fill is left alone.
  }];
  let options = [ChipOption];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect", "::mlir::scf::SCFDialect"];
}

def ConvertTWToNVVMPass : Pass<"convert-tw-to-nvvm"> {
  let summary = "Lower roles, rings, MMAs and asynchronous stores";
  let description = [{
    Roles become branches on the warp index, and rings become mbarriers. By the chip,
    copies use TMA or `cp.async`, and MMAs become `wgmma`, `tcgen05`, or `ldmatrix`
    with `mma.sync`. Locks and partial tiles are lowered in plain functions too.

    A kernel without `tw.allocation` is allocated first. Without `tw-derive-waits`,
    `tw-infer-multicast`, `tw-overlap-epilogue` and `tw-prefetch` before it, the result
    is right but slower.
  }];
  let options = [ChipOption];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::gpu::GPUDialect",
    "::mlir::LLVM::LLVMDialect", "::mlir::memref::MemRefDialect",
    "::mlir::NVVM::NVVMDialect", "::mlir::scf::SCFDialect",
    "::mlir::twnv::TWNVDialect", "::mlir::vector::VectorDialect"];
}

def InstrumentKernelsPass : Pass<"tw-instrument-kernels"> {
  let summary = "Make kernels report hangs, and record when they run each item";
  let description = [{
    With a `timeout`, a wait for a ring, a lock or a ticket gives up after that
    time. It logs its place and the thread's last `tw.mark`, and traps. With
    `trace`, the first thread of each role logs each mark. Run the pass after
    `tw-mark-work` and `convert-tw-to-nvvm`.
  }];
  let options = [
    Option<"timeout", "timeout", "double", "0",
           "The seconds that a wait may take, or 0 for no limit">,
    Option<"trace", "trace", "bool", "false", "Log each mark">];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::gpu::GPUDialect",
    "::mlir::LLVM::LLVMDialect", "::mlir::NVVM::NVVMDialect",
    "::mlir::scf::SCFDialect"];
}

def ConvertDeviceToNVVMPass
    : Pass<"convert-tw-device-to-nvvm", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Lower a GPU module to the LLVM, NVVM and twnv dialects";
  let description = [{
    Like `convert-gpu-to-nvvm`, but never calls libdevice, which users may not
    have. A math op becomes an instruction or a formula, and one
    with neither is an error. The module gets the chip as its target.
  }];
  let options = [ChipOption];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
    "::mlir::LLVM::LLVMDialect", "::mlir::math::MathDialect",
    "::mlir::memref::MemRefDialect", "::mlir::NVVM::NVVMDialect",
    "::mlir::twnv::TWNVDialect", "::mlir::ub::UBDialect",
    "::mlir::vector::VectorDialect"];
}

def ConvertTWNVToLLVMPass : Pass<"convert-twnv-to-llvm", "::mlir::ModuleOp"> {
  let summary = "Lower twnv ops to inline PTX and runtime calls";
  let description = "Also drops `tw.expect` and `tw.mark`, which serve the emulator.";
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}

def ConvertNVVMToEmulatorPass
    : Pass<"convert-nvvm-to-emulator", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Make a lowered GPU module run on the emulator";
  let description = [{
    Replaces each NVVM and twnv op with a call of the emulator, checks every
    memory access, and gives each kernel an entry point that takes its arguments
    as `cuLaunchKernel` does. An op that the emulator lacks is an error. Run it
    right after `convert-tw-device-to-nvvm`.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}

#endif // TILEWORK_TARGET_NVIDIA_PASSES_TD
