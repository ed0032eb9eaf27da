//===- Chip.h - What the supported GPUs offer -------------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_TARGET_NVIDIA_CHIP_H
#define TILEWORK_LIB_TARGET_NVIDIA_CHIP_H

#include "mlir/IR/Location.h"

namespace mlir::tw {

constexpr int64_t kWarpSize = 32;
constexpr int64_t kWarpgroupWarps = 4;
constexpr int64_t kWarpgroupSize = kWarpgroupWarps * kWarpSize;

struct Chip {
  StringRef name;
  /// The oldest PTX version that has our instructions, for old drivers' sake.
  StringRef features;
  int64_t sharedBytesPerCta;
  int64_t registersPerSm;
  int64_t threadsPerCta;
};

/// Returns the chip of that name, or reports the supported ones.
FailureOr<Chip> findChip(StringRef name, Location loc);

} // namespace mlir::tw

#endif // TILEWORK_LIB_TARGET_NVIDIA_CHIP_H
