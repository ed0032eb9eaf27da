//===- CallerWorkspace.cpp - A library's view of the GPU ------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CallerWorkspace.h"

#include "CudaDriver.h"

#include <algorithm>

using namespace tilework;

Status CallerWorkspace::checkRoom(size_t bytes) const {
  if (!capacity || bytes == 0)
    return {};
  if (bytes > *capacity)
    return Status::invalid("the workspace has ", *capacity,
                           " bytes, but this launch needs at least ", bytes);
  if (!memory || reinterpret_cast<uintptr_t>(memory) % kAlignment != 0)
    return Status::invalid("the workspace is null, or not aligned to ",
                           kAlignment, " bytes");
  return {};
}

template <typename T>
Status CallerWorkspace::take(size_t &cursor, size_t bytes, T *&array) {
  // While measuring, the memory is null and the address only a name.
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  array = reinterpret_cast<T *>(reinterpret_cast<uintptr_t>(memory) + cursor);
  cursor += (bytes + kAlignment - 1) / kAlignment * kAlignment;
  used = std::max({used, cursor, kCounterBytes});
  return checkRoom(used);
}

template <typename T>
Status CallerWorkspace::takeScratch(size_t bytes, T *&array) {
  if (!temporaries.empty())
    scratchEnd = std::max(scratchEnd, temporaries.back().end);
  return take(scratchEnd, bytes, array);
}

Status CallerWorkspace::getCounters(size_t count, int32_t *&counters) {
  size_t bytes = count * sizeof(int32_t);
  if (countersEnd + bytes <= kCounterBytes)
    return take(countersEnd, bytes, counters);
  TILEWORK_TRY(takeScratch(bytes, counters));
  if (!capacity)
    return {};
  return cuda::Driver::get().fillWords(reinterpret_cast<std::byte *>(counters),
                                       0, count, stream);
}

Status CallerWorkspace::getPartials(size_t count, float *&partials) {
  return takeScratch(count * sizeof(float), partials);
}

Status CallerWorkspace::allocate(size_t bytes, std::byte *&data) {
  // The first gap that is large enough.
  size_t begin = scratchEnd;
  auto next = temporaries.begin();
  for (; next != temporaries.end() && next->begin < begin + bytes; ++next)
    begin = std::max(begin, next->end);
  return take(temporaries.insert(next, {begin, begin})->end, bytes, data);
}

void CallerWorkspace::release(std::byte *data) {
  size_t begin =
      reinterpret_cast<uintptr_t>(data) - reinterpret_cast<uintptr_t>(memory);
  auto found = std::find_if(temporaries.begin(), temporaries.end(),
                            [&](Range range) { return range.begin == begin; });
  if (found != temporaries.end())
    temporaries.erase(found);
}

Status CallerWorkspace::bind(std::byte *&data, size_t) {
  if (data >= constants.begin && data < constants.end)
    data = constants.copy + (data - constants.begin);
  return {};
}

Status CallerWorkspace::launch(KernelName kernel, const LaunchShape &shape,
                               void **parameters) {
  countersEnd = 0;
  scratchEnd = kCounterBytes;
  return capacity ? gpu.launch(kernel, shape, parameters) : Status();
}
