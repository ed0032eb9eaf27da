//===- Report.h - Figures and pictures of a launch --------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_CHECKER_REPORT_H
#define TILEWORK_LIB_CHECKER_REPORT_H

#include "Simulator.h"
#include "tilework/Runtime/Plan.h"

namespace mlir::tw {

/// Estimates for an H200 with 16-bit operands. The launch must have no fault.
struct Metrics {
  explicit Metrics(const Trace &trace);

  int64_t liveItems = 0;
  /// Items for each place on the device.
  double waves = 0;
  /// The share of the device's time without an item.
  double idleShare = 0;
  /// The share of the device's time in which steps wait for their turns.
  double waitShare = 0;
  /// The share of the arithmetic that lies outside the problem.
  double paddingShare = 0;
  double trafficBytes = 0;
  double microseconds = 0;
};

/// Returns an SVG of the tile map and of the timeline of each place. The
/// timeline of a `measured` launch goes beside it.
std::string plot(const Trace &trace, StringRef title,
                 ArrayRef<tilework::TraceEvent> measured = {});

} // namespace mlir::tw

#endif // TILEWORK_LIB_CHECKER_REPORT_H
