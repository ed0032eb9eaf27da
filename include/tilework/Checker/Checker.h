//===- Checker.h - The schedule checker -------------------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_CHECKER_CHECKER_H
#define TILEWORK_CHECKER_CHECKER_H

#include "mlir/Support/LLVM.h"

#include <cstdint>

namespace mlir::tw {
class ScheduleOp;

/// Runs the code that the op's scheduler, space and tile lower to on `count`
/// seeded problems, as `tilework-schedule --sweep` does. Reports the first
/// fault, with the smallest problem found that has it. The context needs the
/// dialects of `registerDialects`.
LogicalResult checkSchedule(ScheduleOp schedule, int64_t count = 400,
                            uint64_t seed = 0);

} // namespace mlir::tw

#endif // TILEWORK_CHECKER_CHECKER_H
