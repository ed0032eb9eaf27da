//===- PairRings.h - The rings that feed the MMAs of a pair -----*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_TARGET_NVIDIA_TRANSFORMS_PAIRRINGS_H
#define TILEWORK_LIB_TARGET_NVIDIA_TRANSFORMS_PAIRRINGS_H

#include "KernelPlan.h"

namespace mlir::tw {

LogicalResult planRingOfPair(RingOp ring, RingPlan &plan);

} // namespace mlir::tw

#endif // TILEWORK_LIB_TARGET_NVIDIA_TRANSFORMS_PAIRRINGS_H
