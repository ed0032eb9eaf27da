//===- Chip.h - The GPUs that can be compiled for ---------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_SUPPORT_CHIP_H
#define TILEWORK_LIB_SUPPORT_CHIP_H

#include "mlir/IR/Diagnostics.h"

#include <map>

namespace mlir::tw {

enum class Vendor : uint8_t { NVIDIA, AMD };

/// What a chip may have beside its kinds of MMA and of copy.
enum ChipFeature : uint8_t {
  kClusters = 1 << 0,
  /// One TMA copy reaches several CTAs of a cluster, at full speed.
  kMulticast = 1 << 1,
  /// Programmatic dependent launch.
  kEarlyStart = 1 << 2,
  /// Roles get their own counts of registers, through `setmaxnreg`.
  kRegisterReallocation = 1 << 3,
  kStMatrix = 1 << 4,
  /// A thread can sleep on an mbarrier, rather than poll it.
  kTryWait = 1 << 5
};

struct Chip {
  static constexpr llvm::StringLiteral kDefaultName = "sm_90a";
  static constexpr int64_t kMaxThreadsPerCta = 1024;

  StringRef name;
  Vendor vendor;
  /// The instructions that `tw.mma` becomes, and those that move tiles between
  /// global and shared memory, as Chips.def names them.
  StringRef mma, copy;
  int64_t sharedBytesPerCta;
  /// `ChipFeature` bits.
  unsigned features;
  /// For NVIDIA, the oldest PTX version that will do, for old drivers' sake,
  /// without its dot.
  unsigned ptxVersion;

  /// Returns the name that LLVM and ptxas know.
  StringRef getArchitecture() const { return name.split('+').first; }
  int64_t getWarpSize() const { return vendor == Vendor::AMD ? 64 : 32; }
  bool has(ChipFeature feature) const { return features & feature; }
  bool hasMfma() const { return mma == "Mfma"; }
  bool hasMmaSync() const { return mma == "MmaSync"; }
  bool hasWgmma() const { return mma == "Wgmma"; }
  bool hasTcgen05() const { return mma == "Tcgen05"; }
  /// Returns true if an MMA outlives its op, and reads shared memory itself.
  bool hasAsyncMma() const { return hasWgmma() || hasTcgen05(); }
  bool hasTma() const { return copy == "Tma"; }

  /// Returns the bytes that a kernel's parameters may have.
  int64_t getMaxParameterBytes() const;

  /// Returns how much of a CTA's shared memory may have a static size.
  int64_t getMaxStaticSharedBytes() const;

  /// Returns the parameters named `target.*`, from which a kernel can choose
  /// its defaults.
  std::map<std::string, std::string> getFacts() const;
};

/// Returns null for an unknown name.
const Chip *lookupChip(StringRef name);

/// Returns a message that lists the chips of `vendor`, or all.
std::string describeUnknownChip(StringRef name,
                                std::optional<Vendor> vendor = std::nullopt);

/// Returns the chip of that name, or reports that message.
FailureOr<Chip> findChip(StringRef name, Location loc,
                         std::optional<Vendor> vendor = std::nullopt);

/// Returns the chip to compile for, for an NVIDIA GPU with a compute capability
/// such as 86, or null if that GPU is too old.
const Chip *chooseChip(int capability);

} // namespace mlir::tw

#endif // TILEWORK_LIB_SUPPORT_CHIP_H
