//===- KernelPlan.h - Warps, registers and shared memory of a kernel ------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_TARGET_NVIDIA_TRANSFORMS_KERNELPLAN_H
#define TILEWORK_LIB_TARGET_NVIDIA_TRANSFORMS_KERNELPLAN_H

#include "RingPlan.h"
#include "Support/Resources.h"
#include "TensorMemoryPlan.h"
#include "tilework/Dialect/TW/IR/TW.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::tw {

struct RolePlan {
  int64_t firstWarp = 0;
  /// Registers are handed out by warpgroup, so a role has whole warpgroups, or
  /// none if it shares that of the role before it.
  int64_t warpgroups = 0;
  int64_t registers = 0;
  /// Those of them that nothing needs.
  int64_t spareRegisters = 0;
  int64_t stagingOffset = 0;
  bool hasFills = false, hasAsyncStores = false;
  /// Each replica's buffer for `tw.cluster.sum`, which its barriers follow.
  int64_t clusterOffset = 0, clusterBytes = 0;
};

struct KernelPlan {
  Chip chip{};
  llvm::MapVector<Operation *, RolePlan> roles;
  llvm::MapVector<Operation *, RingPlan> rings;
  TensorMemoryPlan tensorMemory;
  int64_t threads = 0;
  /// The CTAs of a cluster.
  int64_t clusterSize = 1;
  /// For each warp that runs a `tw.store_async`.
  int64_t stagingBuffers = 1;
  /// The dynamic shared memory. The kernel's own part of it comes last, so that
  /// an overrun reaches no ring.
  int64_t sharedBytes = 0, ownSharedOffset = 0;
  /// The registers per thread at launch, or 0 to leave them to ptxas.
  int64_t entryRegisters = 0;
};

/// Returns the plan of a kernel that has passed `checkKernel`: what
/// `tw-allocate` has recorded, or else what it would decide.
FailureOr<KernelPlan> planKernel(KernelOp kernel, const Chip &chip);

/// Decides anew and records that, or reports which of the chip's budgets the
/// kernel exceeds.
LogicalResult allocateKernel(KernelOp kernel, const Chip &chip);

/// Returns the first op before `end` in the kernel's body that may access
/// global memory, or null.
Operation *findFirstAccess(KernelOp kernel, Operation *end);

/// Returns true if a role has register tiles.
bool holdsTiles(RoleOp role);

/// Returns each storing warp's buffers: fewer than usual if the rings then fit.
int64_t chooseStagingBuffers(const KernelPlan &plan);

/// The steps of allocation that follow once the roles have their warps.
LogicalResult planRegisters(KernelOp kernel, const Chip &chip,
                            KernelPlan &plan);
LogicalResult planSharedMemory(KernelOp kernel, const Chip &chip,
                               KernelPlan &plan);

} // namespace mlir::tw

#endif // TILEWORK_LIB_TARGET_NVIDIA_TRANSFORMS_KERNELPLAN_H
