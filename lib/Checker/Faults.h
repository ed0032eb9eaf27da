//===- Faults.h - Finding the faults of a schedule --------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_CHECKER_FAULTS_H
#define TILEWORK_LIB_CHECKER_FAULTS_H

#include "Simulator.h"

namespace mlir::tw {

/// Returns a description of the first rule that a launch breaks, or "". What
/// should be covered is worked out from the problem, not from the schedule.
std::string findFault(const Problem &problem, const Trace &trace);

/// Simulates a launch, with CTAs starting in either order where that matters,
/// and sets `fault` as `findFault` does.
tilework::Status checkLaunch(const Simulator &simulator, const Problem &problem,
                             SimulatedDevice device, Trace &trace,
                             std::string &fault);

struct CounterExample {
  /// Returns the fault, and the flags with which `tilework-schedule` finds it.
  std::string describe() const {
    return tilework::concat(fault, "\n  with ", problem.toFlags(),
                            " --ctas=", device.ctas,
                            " --resident=", device.resident);
  }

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

} // namespace mlir::tw

#endif // TILEWORK_LIB_CHECKER_FAULTS_H
