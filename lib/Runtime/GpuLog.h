//===- GpuLog.h - The memory of a log on a GPU ------------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_RUNTIME_GPULOG_H
#define TILEWORK_LIB_RUNTIME_GPULOG_H

#include "ABI/Log.h"
#include "tilework/ABI/Status.h"

namespace tilework {

/// The records lie in host memory, because a kernel that traps takes its
/// context's memory with it. Needs a current context throughout.
class GpuLog {
public:
  GpuLog() = default;
  GpuLog(const GpuLog &) = delete;
  GpuLog &operator=(const GpuLog &) = delete;
  ~GpuLog();

  /// Returns an empty log for the next launch on `stream`.
  Status open(void *stream, LogMemory &log);
  bool isOpen() const { return records != nullptr; }

private:
  std::byte *count = nullptr, *records = nullptr;
};

} // namespace tilework

#endif // TILEWORK_LIB_RUNTIME_GPULOG_H
