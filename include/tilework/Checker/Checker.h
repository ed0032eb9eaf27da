//===- Checker.h - Checks and measures schedules ----------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_CHECKER_CHECKER_H
#define TILEWORK_CHECKER_CHECKER_H

#include "tilework/Checker/Simulator.h"
#include "tilework/Runtime/Log.h"

namespace mlir::tw {

/// Returns a description of the first rule that a launch breaks, or "". What
/// should be covered is worked out from the problem, not from the schedule.
std::string findFault(const Problem &problem, const Trace &trace);

/// Simulates a launch, with CTAs starting in either order where that matters,
/// and sets `fault` as `findFault` does.
tilework::Status checkSchedule(const Simulator &simulator,
                               const Problem &problem, SimulatedDevice device,
                               Trace &trace, std::string &fault);

struct CounterExample {
  Problem problem;
  SimulatedDevice device;
  std::string fault;
};

/// Makes the problem and the device as small as they can be with some fault.
void shrink(const Simulator &simulator, CounterExample &example);

/// Checks `count` seeded problems, edge cases first, on small devices. Sets
/// `found` to the first that fails, shrunk.
tilework::Status sweep(const Simulator &simulator, int64_t count, uint64_t seed,
                       std::optional<CounterExample> &found);

/// Estimates for an H200 with 16-bit operands.
struct Metrics {
  Metrics(const Problem &problem, const Trace &trace);

  int64_t liveItems = 0;
  /// Items for each place on the device.
  double waves = 0;
  /// The share of the device's time without an item.
  double idleShare = 0;
  /// The share of the arithmetic that lies outside the problem.
  double paddingShare = 0;
  double trafficBytes = 0;
  double microseconds = 0;
};

/// Returns an SVG of the tile map and of the timeline of each place. The
/// timeline of a `measured` launch goes beside it.
std::string plot(const Problem &problem, const Trace &trace, StringRef title,
                 ArrayRef<tilework::TraceEvent> measured = {});

} // namespace mlir::tw

#endif // TILEWORK_CHECKER_CHECKER_H
