//===- PairRings.h - The rings that feed the MMAs of a pair -----*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_TARGET_NVIDIA_TRANSFORMS_PAIRRINGS_H
#define TILEWORK_LIB_TARGET_NVIDIA_TRANSFORMS_PAIRRINGS_H

#include "RingPlan.h"

namespace mlir::tw {

/// Amends the plan of a ring whose kernel has MMAs with `cta_group 2`, or
/// reports a use of the ring that would race between the two CTAs.
LogicalResult planRingOfPair(RingOp ring, RingPlan &plan);

} // namespace mlir::tw

#endif // TILEWORK_LIB_TARGET_NVIDIA_TRANSFORMS_PAIRRINGS_H
