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
std::string findFault(const Trace &trace);

/// Simulates a launch, with CTAs starting in either order and with
/// cancellations that fail where that matters, and sets `fault` as `findFault`
/// does.
tilework::Status checkLaunch(const Simulator &simulator, const Problem &problem,
                             SimulatedDevice device, Trace &trace,
                             std::string &fault);

} // namespace mlir::tw

#endif // TILEWORK_LIB_CHECKER_FAULTS_H
