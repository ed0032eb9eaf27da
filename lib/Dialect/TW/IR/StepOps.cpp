//===- StepOps.cpp - Steps that add to shared sums ------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Dialect/TW/IR/TW.h"

using namespace mlir;
using namespace mlir::tw;

void TurnOp::getSuccessorRegions(RegionBranchPoint point,
                                 SmallVectorImpl<RegionSuccessor> &regions) {
  if (point.isParent())
    regions.emplace_back(&getBodyRegion());
  else
    regions.emplace_back(getOperation(), getOperation()->getResults());
}
