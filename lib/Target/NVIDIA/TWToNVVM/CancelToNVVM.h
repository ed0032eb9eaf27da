//===- CancelToNVVM.h - Cluster launch control ------------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_TARGET_NVIDIA_TWTONVVM_CANCELTONVVM_H
#define TILEWORK_LIB_TARGET_NVIDIA_TWTONVVM_CANCELTONVVM_H

#include "mlir/IR/Operation.h"

namespace mlir::tw {

/// Lowers each `tw.cluster.cancel` under `root`, whose roles are lowered.
LogicalResult lowerCancelOps(Operation *root);

} // namespace mlir::tw

#endif // TILEWORK_LIB_TARGET_NVIDIA_TWTONVVM_CANCELTONVVM_H
