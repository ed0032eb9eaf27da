//===- SharedOperand.h - MMA operands in shared memory ----------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_EMULATOR_NVIDIA_SHAREDOPERAND_H
#define TILEWORK_LIB_EMULATOR_NVIDIA_SHAREDOPERAND_H

#include "Emulator/Core/Floats.h"
#include "Emulator/Core/Machine.h"

namespace tilework::emulator {

/// The bytes that the K of a `wgmma` or a `tcgen05.mma` spans.
constexpr uint32_t kDepthBytes = 32;
constexpr uint32_t kMaxWidth = 256;

/// Up to 256 rows of A or columns of B, with K as the outer index.
using OperandBlock = std::array<std::array<float, kMaxWidth>, kDepthBytes>;

inline uint32_t getElementBytes(uint32_t flags) {
  return flags & (kE4m3 | kE5m2) ? 1 : 2;
}

/// The matrix behind a descriptor. See "Shared Memory Matrix Layout" in the PTX
/// manual. `outer` counts the rows of A, or the columns of B.
struct SharedOperand {
  static constexpr uint32_t kChunkBytes = 16;

  SharedOperand() = default;
  /// Takes the fields that all generations have. A `swizzleBytes` of 16 means
  /// no swizzle, and `type` holds `MmaFlags`.
  SharedOperand(uint64_t descriptor, uint32_t swizzleBytes, uint32_t type,
                bool isTransposed)
      : start(getField(descriptor, 0)), leadingOffset(getField(descriptor, 16)),
        strideOffset(getField(descriptor, 32)), swizzleBytes(swizzleBytes),
        type(type), isTransposed(isTransposed) {}

  uint32_t getDepth() const { return kDepthBytes / getElementBytes(type); }

  /// Returns the address of an element.
  uint32_t locate(uint32_t outer, uint32_t k) const {
    uint32_t line = isTransposed ? k : outer,
             byte = (isTransposed ? outer : k) * getElementBytes(type);
    bool isSwapped = isTransposed && swizzleBytes == kChunkBytes;
    return swizzle(
        start + line / 8 * (isSwapped ? leadingOffset : strideOffset) +
            line % 8 * swizzleBytes +
            byte / swizzleBytes * (isSwapped ? strideOffset : leadingOffset) +
            byte % swizzleBytes,
        swizzleBytes);
  }

  /// Calls `visit(outer, k, address)` for the start of each 16 bytes of `count`
  /// rows or columns, from `first` on.
  template <typename Visit>
  void forEachChunk(uint32_t first, uint32_t count, Visit visit) const {
    uint32_t step = kChunkBytes / getElementBytes(type);
    for (uint32_t outer = 0; outer < count; outer += isTransposed ? step : 1)
      for (uint32_t k = 0; k < getDepth(); k += isTransposed ? 1 : step)
        visit(outer, k, locate(first + outer, k));
  }

  /// Checks that those lie in the shared memory of `cta`, and reports them to
  /// the sanitizer. Returns the lines that bound them.
  SharedRead check(Machine &machine, Cta &cta, uint32_t first, uint32_t count,
                   const Access &access, const char *verb) const {
    // The swizzle stays within a line.
    uint32_t begin = locate(first, 0) / swizzleBytes * swizzleBytes;
    uint32_t end =
        (locate(first + count - 1, getDepth() - 1) / swizzleBytes + 1) *
        swizzleBytes;
    machine.accessShared(machine.mapShared(begin, cta.rank), end - begin,
                         swizzleBytes, verb);
    if (Sanitizer &sanitizer = machine.getSanitizer(); sanitizer.isOn())
      forEachChunk(first, count, [&](uint32_t, uint32_t, uint32_t address) {
        sanitizer.accessShared({cta, address}, kChunkBytes, access,
                               machine.getThread().before);
      });
    return {begin, end, access.origin.where};
  }

  /// Reads them into `block`, from its row or column `to` on.
  void read(const Cta &cta, uint32_t first, uint32_t count, OperandBlock &block,
            uint32_t to = 0) const {
    uint32_t elements = kChunkBytes / getElementBytes(type);
    forEachChunk(first, count, [&](uint32_t outer, uint32_t k, uint32_t at) {
      for (uint32_t i = 0; i < elements; ++i)
        (isTransposed ? block[k][to + outer + i] : block[k + i][to + outer]) =
            decode(&cta.shared[at], i, type);
    });
  }

  uint32_t start = 0, leadingOffset = 0, strideOffset = 0;
  uint32_t swizzleBytes = kChunkBytes, type = 0;
  /// Whether M or N is contiguous, rather than K.
  bool isTransposed = false;

private:
  static uint32_t getField(uint64_t descriptor, unsigned bit) {
    return static_cast<uint32_t>(descriptor >> bit & 0x3FFF) << 4;
  }
};

/// Returns the products of a row of A with `count` columns of B, from `first`
/// on.
inline std::array<float, kMaxWidth>
multiplyRow(const OperandBlock &a, uint32_t row, const OperandBlock &b,
            uint32_t first, uint32_t count, uint32_t depth) {
  std::array<float, kMaxWidth> sums{};
  for (uint32_t k = 0; k < depth; ++k)
    for (size_t column = 0; column < count; ++column)
      sums[column] += a[k][row] * b[k][first + column];
  return sums;
}

} // namespace tilework::emulator

#endif // TILEWORK_LIB_EMULATOR_NVIDIA_SHAREDOPERAND_H
