//===- RingPlan.h - The slots of a ring, and who uses them ------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_TARGET_NVIDIA_TRANSFORMS_RINGPLAN_H
#define TILEWORK_LIB_TARGET_NVIDIA_TRANSFORMS_RINGPLAN_H

#include "Support/Chip.h"
#include "tilework/Dialect/TW/IR/TW.h"

namespace mlir::tw {

constexpr int64_t kMessageAlignment = 16;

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

/// Leaves out the ring's offsets, and what a pair of CTAs changes.
RingPlan planRing(RingOp ring, const Chip &chip);

} // namespace mlir::tw

#endif // TILEWORK_LIB_TARGET_NVIDIA_TRANSFORMS_RINGPLAN_H
