//===- Turns.h - The steps of items, and their sums -------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_CHECKER_TURNS_H
#define TILEWORK_LIB_CHECKER_TURNS_H

#include "TileMap.h"

namespace mlir::tw {
struct Trace;

/// One step of an item, where the scheduler has `steps`.
struct TracedStep {
  /// The index of its item in the trace.
  int32_t item;
  /// As in `WorkStep`.
  int32_t k, head, sum, turn, turns;
  /// How many turns at the sum it waits for.
  int32_t awaited;
  /// In estimated microseconds: when it could add, and when its turn starts.
  float ready = 0, start = 0;
};

/// Describes a fault in the steps of a launch that has ended, or returns "".
std::string findTurnFault(const Trace &trace);

} // namespace mlir::tw

#endif // TILEWORK_LIB_CHECKER_TURNS_H
