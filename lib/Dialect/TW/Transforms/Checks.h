//===- Checks.h - The checks that conversions repeat ------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_DIALECT_TW_TRANSFORMS_CHECKS_H
#define TILEWORK_LIB_DIALECT_TW_TRANSFORMS_CHECKS_H

#include "Support/Chip.h"
#include "tilework/Dialect/TW/IR/TW.h"

namespace mlir::tw {

/// Checks the rules of `tw-check-kernels` on one kernel.
LogicalResult checkKernel(KernelOp kernel);

/// Checks the rules of `tw-check-target` for `root` and all that it holds.
LogicalResult checkTarget(Operation *root, const Chip &chip);

/// Checks that no op passes values further than across a warp of `target`.
LogicalResult checkLanes(Operation *root, int64_t warpSize, StringRef target);

} // namespace mlir::tw

#endif // TILEWORK_LIB_DIALECT_TW_TRANSFORMS_CHECKS_H
