//===- ReductionToNVVM.h - Locks and partial tiles --------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_TARGET_NVIDIA_REDUCTIONTONVVM_H
#define TILEWORK_LIB_TARGET_NVIDIA_REDUCTIONTONVVM_H

#include "KernelPlan.h"

namespace mlir::tw {

/// Lowers the lock and partial-tile ops under `root`: a kernel with the given
/// plan, whose roles are not lowered yet, or code without roles.
LogicalResult lowerReductionOps(Operation *root, const KernelPlan &plan = {});

} // namespace mlir::tw

#endif // TILEWORK_LIB_TARGET_NVIDIA_REDUCTIONTONVVM_H
