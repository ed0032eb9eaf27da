//===- Chip.cpp - The GPUs that can be compiled for -----------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Chip.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::tw;

static constexpr int64_t kKiB = 1024;

/// What every chip from sm_90 on uses. All have `stmatrix` too, but beside
/// `mma.sync` it makes ptxas spill more.
static constexpr unsigned kSm90 = kClusters | kEarlyStart | kTryWait;

static constexpr Chip kChips[] = {
#define NVIDIA_CHIP(name, mma, copy, kib, ptx, features)                       \
  {name, Vendor::NVIDIA, #mma, #copy, (kib) * kKiB, features, ptx},
#define AMD_CHIP(name, mma, kib)                                               \
  {name, Vendor::AMD, #mma, "None", (kib) * kKiB, 0, 0},
#include "Chips.def"
};

std::map<std::string, std::string> Chip::getFacts() const {
  return {{"target.has_tcgen05", hasTcgen05() ? "true" : "false"},
          {"target.has_tma", hasTma() ? "true" : "false"},
          {"target.has_wgmma", hasWgmma() ? "true" : "false"},
          {"target.shared_bytes", std::to_string(sharedBytesPerCta)},
          {"target.warp_size", std::to_string(getWarpSize())}};
}

int64_t Chip::getMaxParameterBytes() const {
  if (vendor == Vendor::AMD)
    return std::numeric_limits<int64_t>::max();
  // The limits of ptxas, which PTX 8.1 has raised.
  return ptxVersion < 81 ? 4352 : 32764;
}

int64_t Chip::getMaxStaticSharedBytes() const {
  // PTX lifts its limit for the architecture-specific targets.
  return vendor == Vendor::AMD || getArchitecture().ends_with("a")
             ? sharedBytesPerCta
             : 48 * kKiB;
}

const Chip *tw::lookupChip(StringRef name) {
  const Chip *found = llvm::find_if(
      kChips, [&](const Chip &chip) { return chip.name == name; });
  return found == std::end(kChips) ? nullptr : found;
}

std::string tw::describeUnknownChip(StringRef name,
                                    std::optional<Vendor> vendor) {
  SmallVector<StringRef> names;
  for (const Chip &chip : kChips)
    if (!vendor || chip.vendor == vendor)
      names.push_back(chip.name);
  return ("unsupported target '" + name + "'; the targets are " +
          llvm::join(names, ", "))
      .str();
}

FailureOr<Chip> tw::findChip(StringRef name, Location loc,
                             std::optional<Vendor> vendor) {
  if (const Chip *chip = lookupChip(name);
      chip && (!vendor || chip->vendor == vendor))
    return *chip;
  return emitError(loc, describeUnknownChip(name, vendor));
}

const Chip *tw::chooseChip(int capability) {
  std::string name = "sm_" + std::to_string(capability);
  for (const Chip &chip : kChips)
    if (chip.name.rtrim('a') == name)
      return &chip;
  // The driver compiles this PTX for any later GPU, and all have that much
  // shared memory.
  return capability > 86 ? lookupChip("sm_86") : nullptr;
}
