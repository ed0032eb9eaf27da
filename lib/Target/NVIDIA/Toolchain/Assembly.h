//===- Assembly.h - PTX and cubins ------------------------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_TARGET_NVIDIA_TOOLCHAIN_ASSEMBLY_H
#define TILEWORK_LIB_TARGET_NVIDIA_TOOLCHAIN_ASSEMBLY_H

#include "Ptxas.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir::tw {

/// Returns the PTX of a module that `tw-lower-to-nvvm` has lowered.
FailureOr<std::string> translateToPtx(gpu::GPUModuleOp module);

/// Assembles a module's PTX, if there is a usable ptxas. That exits with 0
/// after spilling registers or serializing MMAs; each such finding is a
/// warning, or an error if `rejectSlowCode` is set.
FailureOr<Cubin> assembleIfPossible(gpu::GPUModuleOp module, StringRef ptx,
                                    StringRef chip, bool rejectSlowCode);

/// The same, but the lack of a ptxas is an error.
FailureOr<std::string> assembleCubin(gpu::GPUModuleOp module, StringRef ptx,
                                     StringRef chip, bool rejectSlowCode);

} // namespace mlir::tw

#endif // TILEWORK_LIB_TARGET_NVIDIA_TOOLCHAIN_ASSEMBLY_H
