//===- SharedLayout.h - Swizzled tiles in shared memory ---------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LAYOUT_SHAREDLAYOUT_H
#define TILEWORK_LAYOUT_SHAREDLAYOUT_H

#include <cstdint>

namespace mlir::tw {

/// A matrix in shared memory, seen as `lines` runs of `lineBytes` adjacent
/// bytes: its rows if it is row-major.
///
/// Lines are cut into panels as wide as the swizzle, stored one after another.
/// Within a panel, the 16-byte chunks of a line are permuted so that eight
/// lines fall into different banks.
struct SharedLayout {
  static constexpr int64_t kChunkBytes = 16;
  static constexpr int64_t kMinSwizzleBytes = 32;
  static constexpr int64_t kMaxSwizzleBytes = 128;
  /// The number of lines after which the permutation repeats.
  static constexpr int64_t kPeriodLines = 8;
  /// The alignment at which the widest swizzle starts a period.
  static constexpr int64_t kAlignment = kPeriodLines * kMaxSwizzleBytes;

  int64_t lines;
  int64_t lineBytes;

  /// Returns the width of a panel. A width of one chunk means no swizzle.
  int64_t getSwizzleBytes() const {
    int64_t width = kMaxSwizzleBytes;
    while (width > kChunkBytes && lineBytes % width != 0)
      width /= 2;
    return width;
  }
  int64_t getNumPanels() const { return lineBytes / getSwizzleBytes(); }
  int64_t getPanelBytes() const { return lines * getSwizzleBytes(); }
  int64_t getBytes() const { return lines * lineBytes; }

  /// Returns the offset of a byte of a line before the swizzle, which is how
  /// the copy engine and the tensor cores are told where a block starts. `T` is
  /// an integer or an emitted `Int`.
  template <typename T>
  T getLinearOffset(T line, T byte) const {
    int64_t width = getSwizzleBytes();
    return byte / width * getPanelBytes() + line * width + byte % width;
  }

  /// Returns where a byte of a line is stored.
  template <typename T>
  T getOffset(T line, T byte) const {
    T offset = getLinearOffset(line, byte);
    int64_t chunks = getSwizzleBytes() / kChunkBytes;
    return offset ^ (offset / kMaxSwizzleBytes % chunks * kChunkBytes);
  }

  /// Moves an address on by constant counts of lines and bytes. Neither sum may
  /// carry within a period of lines or within a panel.
  template <typename T>
  T advance(T address, int64_t line, int64_t byte) const {
    int64_t offset = getOffset(line, byte), low = offset % kMaxSwizzleBytes;
    return (address ^ low) + (offset - low);
  }
};

} // namespace mlir::tw

#endif // TILEWORK_LAYOUT_SHAREDLAYOUT_H
