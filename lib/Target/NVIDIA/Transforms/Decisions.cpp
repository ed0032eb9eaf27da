//===- Decisions.cpp - What the deciding passes share ---------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Decisions.h"

#include "Dialect/TW/Transforms/Checks.h"

using namespace mlir;
using namespace mlir::tw;

LogicalResult
tw::forEachKernel(Operation *root, StringRef chip,
                  function_ref<LogicalResult(KernelOp, const Chip &)> visit) {
  FailureOr<Chip> target = findChip(chip, root->getLoc(), Vendor::NVIDIA);
  if (failed(target) || failed(checkTarget(root, *target)) ||
      failed(checkKernels(root, kWarpSize)))
    return failure();
  recordTarget(root, *target);
  WalkResult result = root->walk(
      [&](KernelOp kernel) { return WalkResult(visit(kernel, *target)); });
  return failure(result.wasInterrupted());
}
