//===- Turns.h - Turns at shared sums as locks ------------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_CONVERSION_SCHEDULETOSCF_TURNS_H
#define TILEWORK_LIB_CONVERSION_SCHEDULETOSCF_TURNS_H

#include "tilework/Dialect/TW/IR/ScheduleBuilder.h"

namespace mlir::tw {

/// Checks that the scheduler serves the ops on steps among a schedule's users.
LogicalResult checkStepOps(ScheduleOp schedule, ArrayRef<Operation *> users);

/// Replaces a `tw.turn` with its region, between ops on the lock of its sum.
void lowerTurn(RewriterBase &rewriter, ScheduleBuilder &builder, TurnOp op,
               const WorkStep &step);

} // namespace mlir::tw

#endif // TILEWORK_LIB_CONVERSION_SCHEDULETOSCF_TURNS_H
