//===- Passes.h - From upstream IR to kernels -------------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_FRONTEND_PASSES_H
#define TILEWORK_FRONTEND_PASSES_H

#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassOptions.h"

namespace mlir {
class ModuleOp;

namespace tw {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tilework/Frontend/Passes.h.inc"

/// Those of `tw-form-kernels`.
struct FromUpstreamOptions : PassPipelineOptions<FromUpstreamOptions> {
  Option<std::string> chip{*this, "chip",
                           llvm::cl::desc("The GPU to choose for"),
                           llvm::cl::init(FormKernelsPassOptions().chip)};
  Option<int64_t> ctas{*this, "ctas",
                       llvm::cl::desc("The number of SMs to choose for"),
                       llvm::cl::init(FormKernelsPassOptions().ctas)};
  Option<std::string> scheduler{*this, "scheduler",
                                llvm::cl::desc("Scheduler keys for the GEMMs")};
  ListOption<int64_t> rows{
      *this, "rows",
      llvm::cl::desc(
          "The heights for which a GEMM of dynamic M gets a kernel")};
};

/// Adds `tw-from-upstream`, which takes `linalg` and `scf.forall` on tensors or
/// memrefs, and leaves kernels with their launches.
void buildFromUpstreamPipeline(OpPassManager &pm,
                               const FromUpstreamOptions &options);

/// Returns a pass that runs `pipeline` while the kernels' bodies, and the
/// functions with register tiles, are hidden. A tile is a tensor, so upstream's
/// passes on tensors need this in a module that has kernels.
std::unique_ptr<Pass> createOnHostPass(OpPassManager pipeline);

/// Adds to `registerDialects` what these passes and the transform ops need.
void registerFrontendDialects(DialectRegistry &registry);

/// Registers these passes and their pipeline.
void registerFrontendPasses();

} // namespace tw
} // namespace mlir

#endif // TILEWORK_FRONTEND_PASSES_H
