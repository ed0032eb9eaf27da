//===- Log.h - What instrumented kernels record -----------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_ABI_LOG_H
#define TILEWORK_LIB_ABI_LOG_H

#include <array>
#include <cstdint>

namespace tilework {

/// The operands of a `tw.mark`.
using MarkValues = std::array<int32_t, 5>;

/// A mark that a role passed, or a wait that it gave up. Texts are numbered as
/// in `tw.log`, and come in pairs.
struct LogRecord {
  static constexpr int64_t kCapacity = 1 << 18;

  /// Never 0 in a record that was written.
  int64_t nanoseconds;
  int32_t cta, sm;
  /// The place of the wait and what it is for, or -1 for a mark.
  int32_t wait;
  /// The role and the item of the thread's last mark.
  int32_t mark;
  MarkValues values;
};

/// Where a launch finds its log.
struct LogMemory {
  /// Only the device can read this.
  int32_t *count = nullptr;
  /// The host can read these too, even after the kernel has failed.
  LogRecord *records = nullptr;
};

} // namespace tilework

#endif // TILEWORK_LIB_ABI_LOG_H
