//===- SumChains.h - Accumulators from start to end -------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_DIALECT_TW_ANALYSIS_SUMCHAINS_H
#define TILEWORK_LIB_DIALECT_TW_ANALYSIS_SUMCHAINS_H

#include "mlir/Analysis/Liveness.h"
#include "tilework/Dialect/TW/IR/TW.h"

namespace mlir::tw {

/// Pending values that MMAs and control flow turn into each other. They all
/// need the same place.
struct SumChain {
  RankedTensorType tile;
  /// Each `tw.mma.zero`, and each MMA that adds to a tile in registers.
  SmallVector<Operation *> starts;
  SmallVector<MmaOp> mmas;
  /// Each `tw.await` and `tw.mma.send`.
  SmallVector<Operation *> ends;
  /// How many of its sums are under way at a time.
  int64_t mostLive = 1;
  /// The indices of the other chains that have a sum under way beside one.
  DenseSet<size_t> neighbors;
};

/// Takes a role whose pending values are each consumed once.
SmallVector<SumChain> findSumChains(RoleOp role);

/// Returns the sizes of an accumulator along the M and the N of its
/// instructions.
std::array<int64_t, 2> getInstructionShape(RankedTensorType sum);

/// Returns the values of the role around `op` that exist before it, and are
/// needed after it.
DenseSet<Value> findLiveAcross(const Liveness &liveness, Operation *op);

} // namespace mlir::tw

#endif // TILEWORK_LIB_DIALECT_TW_ANALYSIS_SUMCHAINS_H
