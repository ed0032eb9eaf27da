//===- GpuLog.cpp - The memory of a log on a GPU --------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "GpuLog.h"

#include "CudaDriver.h"

#include <cstring>

using namespace tilework;
using namespace tilework::cuda;

GpuLog::~GpuLog() {
  // Freeing fails only after an error that has been reported already.
  if (count)
    (void)Driver::get().free(count);
  if (records)
    (void)Driver::get().freeOnHost(records);
}

Status GpuLog::open(void *stream, LogMemory &log) {
  constexpr size_t kBytes = LogRecord::kCapacity * sizeof(LogRecord);
  if (!isOpen()) {
    TILEWORK_TRY(Driver::get().allocate(&count, sizeof(int32_t)));
    // With unified addressing, the device sees this under the same address.
    TILEWORK_TRY(Driver::get().allocateOnHost(&records, kBytes));
  }
  std::memset(records, 0, kBytes);
  log = {reinterpret_cast<int32_t *>(count),
         reinterpret_cast<LogRecord *>(records)};
  return Driver::get().fillWords(count, 0, 1, stream);
}
