//===- KernelPlan.h - Warps, registers and shared memory of a kernel ------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_TARGET_NVIDIA_TRANSFORMS_KERNELPLAN_H
#define TILEWORK_LIB_TARGET_NVIDIA_TRANSFORMS_KERNELPLAN_H

#include "Support/Resources.h"
#include "TensorMemoryPlan.h"
#include "tilework/Dialect/TW/IR/TW.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::tw {

constexpr int64_t kMessageAlignment = 16;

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

/// Offsets count from the start of dynamic shared memory.
struct RingPlan {
  int64_t offset = 0;
  int64_t slotBytes = 0;
  SmallVector<int64_t> tileOffsets;
  /// One barrier per slot says that it is full, and one that it is free.
  int64_t fullOffset = 0;
  int64_t freeOffset = 0;
  /// The role that fills tiles, if any, and the warps that free a slot.
  RoleOp producer;
  int64_t takingWarps = 0;
  /// How often each of them arrives to free a slot. It is 2 where a pair's
  /// commit may replace one arrival, but must not stand in for a whole warp.
  int64_t arrivalsPerWarp = 1;
  /// A pair's releases with `after` whose slot no MMA has read. They need no
  /// commit.
  SmallVector<Operation *> unreadReleases;
  /// Whether the producer acquires slots, and writes them itself.
  bool isWritten = false;
  /// Whether the copies of both CTAs of a pair arrive at the first one's
  /// barrier.
  bool feedsPair = false;
  /// Text such as `role "load"`, for the report of a hang.
  std::string producerNames, consumerNames;
  ClusterShape cluster;
  /// For each tile, the `ClusterAxis` bits along which its copy is shared.
  SmallVector<unsigned> multicast;

  /// Returns the number of CTAs that share a copy along `axes`.
  int64_t countSharers(unsigned axes) const {
    return (axes & kAlongM ? cluster.alongM : 1) *
           (axes & kAlongN ? cluster.alongN : 1);
  }
  /// Returns a bit for the rank of each CTA that shares a copy along `axes`
  /// with the CTA of rank 0.
  int64_t getSharerMask(unsigned axes) const;
  /// Returns the number of CTAs, itself included, that write a CTA's slots.
  int64_t countPeers() const;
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

/// The step of allocation that follows once the roles have their warps.
LogicalResult planRegisters(KernelOp kernel, const Chip &chip,
                            KernelPlan &plan);

} // namespace mlir::tw

#endif // TILEWORK_LIB_TARGET_NVIDIA_TRANSFORMS_KERNELPLAN_H
