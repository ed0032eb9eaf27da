//===- Decisions.h - What the deciding passes share -------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_TARGET_NVIDIA_TRANSFORMS_DECISIONS_H
#define TILEWORK_LIB_TARGET_NVIDIA_TRANSFORMS_DECISIONS_H

#include "Dialect/TW/Transforms/Decline.h"
#include "KernelPlan.h"

namespace mlir::tw {

/// Checks the kernels under `root` for an NVIDIA chip, records that as the
/// target, and visits each kernel.
LogicalResult
forEachKernel(Operation *root, StringRef chip,
              function_ref<LogicalResult(KernelOp, const Chip &)> visit);

constexpr llvm::StringLiteral kUnloweredSchedule =
    "the schedule is not lowered yet; run convert-tw-schedule-to-scf first";

} // namespace mlir::tw

#endif // TILEWORK_LIB_TARGET_NVIDIA_TRANSFORMS_DECISIONS_H
