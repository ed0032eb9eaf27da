//===- Passes.h - Passes for AMD GPUs ---------------------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_TARGET_AMD_PASSES_H
#define TILEWORK_TARGET_AMD_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir {
namespace gpu {
class GPUModuleOp;
} // namespace gpu

namespace tw {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tilework/Target/AMD/Passes.h.inc"

} // namespace tw
} // namespace mlir

#endif // TILEWORK_TARGET_AMD_PASSES_H
