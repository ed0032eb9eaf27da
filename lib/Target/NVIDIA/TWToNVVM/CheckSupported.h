//===- CheckSupported.h - What the lowering cannot do -----------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_TARGET_NVIDIA_TWTONVVM_CHECKSUPPORTED_H
#define TILEWORK_LIB_TARGET_NVIDIA_TWTONVVM_CHECKSUPPORTED_H

#include "tilework/Dialect/TW/IR/TW.h"

namespace mlir::tw {

/// Reports the first op that is valid, but has no lowering to NVVM as it is.
LogicalResult checkLowersToNVVM(KernelOp kernel);

} // namespace mlir::tw

#endif // TILEWORK_LIB_TARGET_NVIDIA_TWTONVVM_CHECKSUPPORTED_H
