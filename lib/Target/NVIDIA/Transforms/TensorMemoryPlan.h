//===- TensorMemoryPlan.h - Where sums lie in tensor memory -----*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_TARGET_NVIDIA_TRANSFORMS_TENSORMEMORYPLAN_H
#define TILEWORK_LIB_TARGET_NVIDIA_TRANSFORMS_TENSORMEMORYPLAN_H

#include "Support/Resources.h"
#include "tilework/Dialect/TW/IR/TW.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::tw {

/// The buffers of one `SumChain`. Each holds a sum, and after it an A from
/// registers.
struct SumPlan {
  RankedTensorType tile;
  /// If the sums are sent, the buffers are the slots of this ring.
  RingOp ring;
  /// The first column, which counts from the replica's unless there is a ring.
  int64_t column = 0;
  int64_t buffers = 1, bufferColumns = 0;
  /// Each buffer that is no slot has a pair of barriers. The index of the
  /// first.
  int64_t firstBarriers = 0;
};

struct TensorRolePlan {
  int64_t column = 0, replicaColumns = 0;
  /// Sums of 64 rows take half of the lanes, so two replicas share columns.
  bool sharesColumns = false;
  /// Whether one instruction serves those two. They then share barriers too.
  bool isJoint = false;
  bool sendsSums = false;
  /// The pairs of barriers of each replica, and where those of the first lie.
  int64_t barrierPairs = 0, barrierOffset = 0;
};

/// Offsets count from `offset`.
struct TensorMemoryPlan {
  /// Where the allocation leaves its address, and the barrier before the end.
  static constexpr int64_t kAddressOffset = 0, kEndOffset = kBarrierBytes;

  /// What each CTA allocates; 0 for nothing.
  int64_t columns = 0;
  int64_t ctaGroup = 1;
  /// The part of shared memory that goes with it.
  int64_t offset = 0, sharedBytes = 0;
  /// The roles that use it. The first allocates and frees it.
  llvm::MapVector<Operation *, TensorRolePlan> roles;
  /// By each op of a chain, and by each ring of sums.
  DenseMap<Operation *, SumPlan> sums;
};

/// Reports an MMA that `tcgen05` cannot run, and sums that do not fit.
FailureOr<TensorMemoryPlan> planTensorMemory(KernelOp kernel, const Chip &chip);

} // namespace mlir::tw

#endif // TILEWORK_LIB_TARGET_NVIDIA_TRANSFORMS_TENSORMEMORYPLAN_H
