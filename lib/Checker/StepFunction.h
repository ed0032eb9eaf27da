//===- StepFunction.h - A schedule as a host function -----------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_CHECKER_STEPFUNCTION_H
#define TILEWORK_LIB_CHECKER_STEPFUNCTION_H

#include "Simulator.h"

namespace mlir::tw {

/// The words through which the step function and the simulator talk.
struct StepState {
  /// Why the function gave up, unless it refused the problem.
  enum Fault : uint8_t { None, OutOfBounds, Other };

  /// For `OutOfBounds`, the operand and the index follow the fault.
  int64_t fault, operand, index;
  /// The steps that loops may still take.
  int64_t fuel;
  int64_t maxCtas, partitions;
  /// Written before the first step.
  int64_t gridX, gridY, clusterX, tiles, locks, splits, counters, partialSums,
      sums;
  /// The CTA to step, and its current item unless `isFirst`.
  int64_t x, y, isFirst;
  /// What a cancellation in this step answers, and how many were tried.
  int64_t canceled, cancellations;
  int64_t item[WorkItem::kNumFields];
  /// Unless it is negative, the item stays, and its step of this index is asked
  /// for. The count of its steps is written in either case.
  int64_t askedStep, steps, k, head, sum, turn, turns, awaited;
};

constexpr llvm::StringLiteral kStepFunction = "tw_checker_step";

/// Returns a module with the definitions that the schedule names, and with the
/// start of the step function: a `tw.schedule` of its arguments. Reports an
/// error and returns null if the schedule is not valid.
OwningOpRef<ModuleOp> buildSchedule(const ScheduleSpec &spec, Location loc);

/// Returns the schedule of such a module.
ScheduleOp getOnlySchedule(ModuleOp module);

/// Turns such a module into a function that plans the schedule and then, while
/// `proceed(context)` returns nonzero, replaces the state's item with the next:
///
///   @kStepFunction(%proceed: (i64) -> i32, %context: i64, %state:
///   memref<?xi64>,
///         %counters, %checkpoints: memref<?xi32>, the space's operands...)
void buildStepFunction(ModuleOp module);

/// Returns how many elements `%checkpoints` needs for that many tiles.
size_t countCheckpointWords(const ScheduleSpec &spec, int64_t tiles);

} // namespace mlir::tw

#endif // TILEWORK_LIB_CHECKER_STEPFUNCTION_H
