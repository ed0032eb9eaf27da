//===- Plan.h - What a caller gives to host code ----------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_RUNTIME_PLAN_H
#define TILEWORK_RUNTIME_PLAN_H

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tilework {

/// An item that one role of one CTA ran.
struct TraceEvent {
  int32_t cta = 0, sm = 0;
  std::string role, item;
  /// In nanoseconds of the device's clock.
  int64_t start = 0, end = 0;
};

/// Compiled host code, which takes a pointer to each of its arguments.
using HostFunction = void (*)(void **);

/// What a caller may choose about the plans of launches.
struct PlanOptions {
  /// Limits what host code is told about the number of resident CTAs.
  std::optional<int64_t> maxCtas;
  /// The result of `tw.partitions`.
  int32_t partitions = 1;
  /// Receives the items of kernels that were compiled to be traced.
  std::vector<TraceEvent> *trace = nullptr;
};

} // namespace tilework

#endif // TILEWORK_RUNTIME_PLAN_H
