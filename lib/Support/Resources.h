//===- Resources.h - Registers and shared memory of a CTA -------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The formulas by which the passes allocate, and by which the cost model
// foresees what they will decide. Registers are counted per thread.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_SUPPORT_RESOURCES_H
#define TILEWORK_LIB_SUPPORT_RESOURCES_H

#include "Chip.h"

#include <algorithm>

namespace mlir::tw {

constexpr int64_t kWarpSize = 32;
constexpr int64_t kWarpgroupWarps = 4;
constexpr int64_t kWarpgroupSize = kWarpgroupWarps * kWarpSize;

//===----------------------------------------------------------------------===//
// Registers
//===----------------------------------------------------------------------===//

/// What a role gets by default if it holds no tile.
constexpr int64_t kLightRoleRegisters = 40;
/// What ptxas needs beside the tiles: it asks for 154 for an MMA of 128.
constexpr int64_t kRegisterOverhead = 26;

inline int64_t roundRegistersDown(int64_t registers) {
  return registers / 8 * 8;
}

/// The registers of an SM, as the warpgroups of one CTA share them. `taken` is
/// the sum of the counts of those whose count is settled, and `flexible` is the
/// number of the others.
class RegisterPool {
public:
  explicit RegisterPool(int64_t threads) : threads(threads) {}

  int64_t getCountAtEntry() const {
    return std::min(kMaxAtEntry, roundRegistersDown(kPerSm / threads));
  }
  /// Returns the sum of the counts of all warpgroups.
  int64_t getSize() const {
    return getCountAtEntry() * (threads / kWarpgroupSize);
  }
  bool gainsByReallocation(int64_t taken, int64_t flexible) const {
    return taken > 0 && flexible > 0 && getCountAtEntry() < kHeavyRole;
  }
  /// Returns what each flexible warpgroup gets by reallocation.
  int64_t share(int64_t taken, int64_t flexible) const {
    return std::min(std::max(kHeavyRole, getCountAtEntry()),
                    roundRegistersDown((getSize() - taken) / flexible));
  }

private:
  static constexpr int64_t kPerSm = 65536, kMaxAtEntry = 248, kHeavyRole = 240;
  int64_t threads;
};

/// Returns what is left of a role's registers beside its tiles. If that is
/// negative, they do not fit.
inline int64_t countSpareRegisters(int64_t budget, int64_t ofTiles) {
  return budget - ofTiles - kRegisterOverhead;
}

//===----------------------------------------------------------------------===//
// Shared memory
//===----------------------------------------------------------------------===//

constexpr int64_t kStagingBufferBytes = 2048;
constexpr int64_t kBarrierBytes = 8;
/// The room for the two barriers of a buffer for `tw.cluster.sum`.
constexpr int64_t kClusterBarrierBytes = 2 * kBarrierBytes;

/// TMA empties one buffer while a warp fills the other. Kernels for the chips
/// with `mma.sync` are sized for one.
inline int64_t countStagingBuffers(const Chip &chip) {
  return chip.hasAsyncMma() ? 2 : 1;
}

/// Returns the bytes of the warps that run a `tw.store_async`.
inline int64_t countStagingBytes(const Chip &chip, int64_t warps) {
  return warps * countStagingBuffers(chip) * kStagingBufferBytes;
}

/// The same where the rings leave less room, and each warp gets one buffer.
inline int64_t countLeastStagingBytes(int64_t warps) {
  return warps * kStagingBufferBytes;
}

/// A stage of a ring is a slot, with one barrier for full and one for free.
inline int64_t countStageBytes(int64_t slotBytes) {
  return slotBytes + 2 * kBarrierBytes;
}

//===----------------------------------------------------------------------===//
// Tensor memory
//===----------------------------------------------------------------------===//

/// It has 128 lanes of this many words.
constexpr int64_t kTensorColumns = 512;
/// The largest N of an MMA instruction.
constexpr int64_t kMaxMmaWidth = 256;

/// Returns the columns that a matrix of words takes.
inline int64_t countTensorColumns(int64_t rows, int64_t words) {
  constexpr int64_t kLanes = 128, kAlignment = 16;
  return (rows + kLanes - 1) / kLanes *
         ((words + kAlignment - 1) / kAlignment * kAlignment);
}

//===----------------------------------------------------------------------===//
// Epilogue overlap
//===----------------------------------------------------------------------===//

/// Returns true if storing that many bytes of each thread waits for a buffer.
inline bool overflowsStaging(const Chip &chip, int64_t bytesPerThread) {
  return bytesPerThread * kWarpSize > countStagingBytes(chip, /*warps=*/1);
}

/// Returns the spare registers that it takes to keep those bytes for later.
inline int64_t countOverlapRegisters(int64_t bytesPerThread) {
  // For the place of the store, and what a role needs beyond the least.
  constexpr int64_t kMargin = 12;
  return bytesPerThread / 4 + kMargin;
}

} // namespace mlir::tw

#endif // TILEWORK_LIB_SUPPORT_RESOURCES_H
