//===- Timing.h - What work costs on an H200 --------------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_CHECKER_TIMING_H
#define TILEWORK_LIB_CHECKER_TIMING_H

#include <cstdint>

namespace mlir::tw::timing {

constexpr double kElementBytes = 2, kPartialBytes = 4;
/// What one SM multiplies and adds, and what it can load, in a microsecond.
constexpr double kProductsPerMicrosecond = 3.2e6,
                 kSmBytesPerMicrosecond = 1.2e5;
constexpr double kMemoryBytesPerMicrosecond = 4e6;
/// The part of L2 that holds operands from one wave to the next.
constexpr double kCacheBytes = 32 << 20;
/// The cost of starting a CTA, and of finishing an item.
constexpr double kStartMicroseconds = 1.5, kItemMicroseconds = 1;

} // namespace mlir::tw::timing

#endif // TILEWORK_LIB_CHECKER_TIMING_H
