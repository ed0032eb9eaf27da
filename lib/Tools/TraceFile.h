//===- TraceFile.h - Traces in files ----------------------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_TOOLS_TRACEFILE_H
#define TILEWORK_LIB_TOOLS_TRACEFILE_H

#include "ToolSupport.h"

namespace mlir::tw {
using tilework::TraceEvent;

/// Returns the JSON of `tilework-run --trace`, with times from the first start.
std::string encodeTrace(ArrayRef<TraceEvent> events);
Status readTrace(StringRef path, std::vector<TraceEvent> &events);

/// Returns JSON in Chrome's format, with a track for each SM and role.
std::string encodeForPerfetto(std::vector<TraceEvent> events);

} // namespace mlir::tw

#endif // TILEWORK_LIB_TOOLS_TRACEFILE_H
