//===- Descriptors.h - How MMAs are told of their operands ------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_TARGET_NVIDIA_DESCRIPTORS_H
#define TILEWORK_LIB_TARGET_NVIDIA_DESCRIPTORS_H

#include "tilework/Layout/SharedLayout.h"

namespace mlir::tw {

/// A shared tile as an operand of `wgmma` or `tcgen05.mma`. Its outer dimension
/// is the one that is not summed over.
struct MatrixDescriptor {
  /// Descriptors count in units of this many bytes.
  static constexpr int64_t kUnit = 16;

  SharedLayout layout;
  int64_t elementBytes;
  bool isKMajor;

  /// Returns where the block at (`outer`, `k`) starts. `T` is an integer or an
  /// emitted `Int`.
  template <typename T>
  T getOffset(T outer, T k) const {
    return isKMajor ? layout.getLinearOffset(outer, k * elementBytes)
                    : layout.getLinearOffset(k, outer * elementBytes);
  }

  /// Returns all fields but the start. See "Matrix Descriptor Format" and
  /// "Shared memory descriptor" in the PTX manual.
  uint64_t getConstantFields(bool forTcgen05) const {
    uint64_t swizzle = layout.getSwizzleBytes();
    // A K-major block lies within one panel and ignores the leading offset.
    uint64_t leadingOffset = isKMajor ? kUnit : layout.getPanelBytes();
    uint64_t strideOffset = SharedLayout::kPeriodLines * swizzle;
    uint64_t mode = swizzle == 128 ? 1 : swizzle == 64 ? 2 : 3;
    return leadingOffset / kUnit << 16 | strideOffset / kUnit << 32 |
           uint64_t{forTcgen05} << 46 | mode << 62;
  }
};

/// The shape and the types of a dense `tcgen05.mma` with sums of f32. See
/// "Instruction descriptor" in the PTX manual.
struct InstructionDescriptor {
  /// The M counts both CTAs of a pair.
  int64_t m, n;
  /// The first type of each kind, f16 or e4m3, has the code 0.
  bool isBf16;
  bool isKMajorA, isKMajorB;

  uint32_t encode() const {
    constexpr uint32_t kSumsOfF32 = 1 << 4;
    return kSumsOfF32 | uint32_t{isBf16} << 7 | uint32_t{isBf16} << 10 |
           uint32_t{!isKMajorA} << 15 | uint32_t{!isKMajorB} << 16 |
           static_cast<uint32_t>(n / 8 << 17 | m / 16 << 24);
  }
};

/// Returns an address in tensor memory, or an offset between two.
template <typename T>
T encodeTensorAddress(T lane, T column) {
  return (lane << 16) + column;
}

/// A warp reaches 32 lanes of tensor memory, and keeps a block of a `#tw.wgmma`
/// tile's registers in 16 of them. Returns the offset of such a block, in a
/// tile whose blocks have that many columns.
template <typename T>
T locateTensorBlock(T block, int64_t columns) {
  return encodeTensorAddress(block % 2 * 16, block / 2 * columns);
}

} // namespace mlir::tw

#endif // TILEWORK_LIB_TARGET_NVIDIA_DESCRIPTORS_H
