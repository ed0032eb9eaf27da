//===- Launch.h - The events of a simulated launch --------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_CHECKER_LAUNCH_H
#define TILEWORK_LIB_CHECKER_LAUNCH_H

#include "Simulator.h"
#include "StepFunction.h"
#include "llvm/ADT/FunctionExtras.h"

namespace mlir::tw {

/// The step function calls this after each step. It records the result in the
/// trace, and returns true if it has put another CTA's step into the state.
using SimulatedLaunch = llvm::unique_function<bool()>;

SimulatedLaunch startLaunch(const SimulatedDevice &device, StepState &state,
                            Trace &trace);

} // namespace mlir::tw

#endif // TILEWORK_LIB_CHECKER_LAUNCH_H
