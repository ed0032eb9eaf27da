//===- HostWorkspace.cpp - A workspace in host memory ---------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "HostWorkspace.h"

#include "Device.h"

#include <cstring>
#include <unistd.h>
#include <utility>

using namespace tilework;

static Status allocateFilled(size_t bytes, int fill, void *&data) {
  size_t memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  if (bytes > memory / 2 || posix_memalign(&data, Device::kAlignment, bytes))
    return Status::failure("out of memory for a workspace of ", bytes,
                           " bytes");
  std::memset(data, fill, bytes);
  return {};
}

Status HostWorkspace::allocate(size_t count, bool isCounters) {
  void *data = nullptr;
  TILEWORK_TRY(
      allocateFilled(count * sizeof(int32_t), isCounters ? 0 : 0xFF, data));
  arrays.push_back({{data, std::free}, isCounters ? count : 0});
  return {};
}

Status HostWorkspace::addTemporary(size_t bytes, std::byte *&data) {
  void *memory = nullptr;
  TILEWORK_TRY(allocateFilled(bytes, 0xFF, memory));
  temporaries.emplace(memory, Memory(memory, std::free));
  data = static_cast<std::byte *>(memory);
  return {};
}

Status HostWorkspace::getCounters(size_t count, int32_t *&counters) {
  TILEWORK_TRY(allocate(count, /*isCounters=*/true));
  counters = static_cast<int32_t *>(arrays.back().data.get());
  return {};
}

Status HostWorkspace::getPartials(size_t count, float *&partials) {
  TILEWORK_TRY(allocate(count, /*isCounters=*/false));
  partials = static_cast<float *>(arrays.back().data.get());
  return {};
}

Status
HostWorkspace::finish(const std::function<std::string(const void *)> &explain) {
  for (const Array &array : std::exchange(arrays, {})) {
    const auto *counters = static_cast<const int32_t *>(array.data.get());
    for (size_t index = 0; index < array.numCounters; ++index)
      if (counters[index] != 0)
        return Status::failure(
            "the kernel leaves counter ", index, " of its workspace at ",
            counters[index],
            ", but the next launch needs 0; step to the end of the schedule, "
            "and reduce every item",
            explain ? explain(counters + index) : "");
  }
  return {};
}
