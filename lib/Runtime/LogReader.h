//===- LogReader.h - Reads the log of a launch ------------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_RUNTIME_LOGREADER_H
#define TILEWORK_LIB_RUNTIME_LOGREADER_H

#include "ABI/Log.h"
#include "tilework/ABI/Status.h"
#include "tilework/Runtime/Plan.h"

namespace tilework {

/// Replaces the last `count` of the `{}` in `text`. Those before them may be
/// part of a path.
std::string fillHoles(std::string text, const int64_t *values, size_t count);

/// Returns text such as `, role "load", item m = 128`.
std::string describeMark(const char *role, const char *item,
                         const MarkValues &values);

class LogReader {
public:
  LogReader(const LogRecord *records, const char *const *texts);

  /// Fails, and says who waited for what, if the kernel gave up a wait.
  Status checkForHang(const char *kernel) const;
  Status appendTrace(std::vector<TraceEvent> &events) const;

private:
  /// In the order in which they were taken.
  std::vector<LogRecord> records;
  const char *const *texts;
};

} // namespace tilework

#endif // TILEWORK_LIB_RUNTIME_LOGREADER_H
