//===- Passes.td - From upstream IR to kernels -------------*- tablegen -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_FRONTEND_PASSES_TD
#define TILEWORK_FRONTEND_PASSES_TD

include "mlir/Pass/PassBase.td"

def MakeSignlessPass : Pass<"tw-make-signless", "::mlir::ModuleOp"> {
  let summary = "Turn signed and unsigned integers into signless ones";
  let description = [{
    Front ends keep such types in signatures, and cast to those on which `arith` computes.
    This removes the casts too. An unsigned argument or result of a public function gets
    `tw.unsigned`, from which tools take its type.
  }];
}

def FuseLinalgPass : Pass<"tw-fuse-linalg", "::mlir::ModuleOp"> {
  let summary = "Fuse `linalg` ops on tensors, with kernels in mind";
  let description = [{
    Decomposes `linalg.softmax`, `pack` and `unpack`, and runs upstream's fusion of
    elementwise ops and reshapes. A contraction absorbs only transposes, broadcasts and
    exact casts, so that it stays one. Then each op moves down to its first user, where
    `tw-form-kernels` looks for it.
  }];
  let dependentDialects = [
    "::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect",
    "::mlir::bufferization::BufferizationDialect", "::mlir::linalg::LinalgDialect",
    "::mlir::math::MathDialect", "::mlir::tensor::TensorDialect"];
}

def BufferizePass : Pass<"tw-bufferize", "::mlir::ModuleOp"> {
  let summary = "Turn the tensors of host code into memrefs";
  let description = [{
    Runs One-Shot Bufferize on all but kernels and the functions with register tiles.
    A public function that nothing calls gets `tw.entry`. It never writes a tensor
    argument, and each tensor result becomes a further argument, with `bufferize.result`.
    Both are row-major without gaps.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::bufferization::BufferizationDialect",
    "::mlir::linalg::LinalgDialect", "::mlir::memref::MemRefDialect",
    "::mlir::tensor::TensorDialect", "::mlir::tw::TWDialect"];
}

def FormKernelsPass : Pass<"tw-form-kernels", "::mlir::ModuleOp"> {
  let summary = "Turn `linalg` ops, copies and `scf.forall` on memrefs into fused kernels";
  let description = [{
    Consecutive ops become one kernel if each element can pass between them in a
    register: a GEMM with its epilogue, or elementwise ops with reductions along rows.
    Any other op gets a plain kernel, with a thread for each element of its result.
    What no kernel can run becomes loops on the host, with a remark. Equal kernels are merged.
  }];
  let options = [
    Option<"chip", "chip", "std::string", "\"sm_90a\"", "The GPU to choose for">,
    Option<"ctas", "ctas", "int64_t", "132", "The number of SMs to choose for">,
    Option<"scheduler", "scheduler", "std::string", "\"\"",
           "Scheduler keys for the GEMMs; the cost model chooses those that are left out">,
    ListOption<"rows", "rows", "int64_t",
               "The heights for which a GEMM of dynamic M gets a kernel; 16, 256 and 4096 by default">];
  let dependentDialects = [
    "::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect", "::mlir::func::FuncDialect",
    "::mlir::gpu::GPUDialect", "::mlir::linalg::LinalgDialect", "::mlir::memref::MemRefDialect",
    "::mlir::scf::SCFDialect", "::mlir::tw::TWDialect"];
}

def FreeTemporariesPass : Pass<"tw-free-temporaries", "::mlir::ModuleOp"> {
  let summary = "Free the buffers of host code as early as possible";
  let description = [{
    A `memref.alloc` that stays in its block moves down to its first use, and is freed after
    its last. One that a branch yields or a loop carries goes through upstream's
    ownership-based deallocation, or gets a remark. A buffer that code outside the module
    may keep or free is left alone.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::bufferization::BufferizationDialect",
    "::mlir::cf::ControlFlowDialect", "::mlir::scf::SCFDialect"];
}

def PlaceTemporariesPass : Pass<"tw-place-temporaries", "::mlir::ModuleOp"> {
  let summary = "Keep on the device the buffers that only kernels use";
  let description = [{
    Such a `memref.alloc` becomes a `gpu.alloc`, and what frees it a `gpu.dealloc`.
    It may pass through branches, loops and calls.
  }];
  let dependentDialects = ["::mlir::gpu::GPUDialect"];
}

def EraseTransformsPass : Pass<"tw-erase-transforms", "::mlir::ModuleOp"> {
  let summary = "Remove the scripts of the transform dialect, which other tools cannot read";
}

#endif // TILEWORK_FRONTEND_PASSES_TD
