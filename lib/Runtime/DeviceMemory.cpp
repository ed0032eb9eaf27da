//===- DeviceMemory.cpp - Allocations on a GPU ----------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "DeviceMemory.h"

#include "CudaDriver.h"

using namespace tilework;
using namespace tilework::cuda;

DeviceMemory::~DeviceMemory() {
  while (!sizes.empty())
    release(sizes.begin()->first);
}

Status DeviceMemory::allocate(size_t bytes, std::byte *&data) {
  TILEWORK_TRY(Driver::get().allocate(&data, bytes));
  sizes[data] = bytes;
  return {};
}

void DeviceMemory::release(std::byte *data) {
  // Freeing fails only after an error that has been reported already.
  if (sizes.erase(data))
    (void)Driver::get().free(data);
}

bool DeviceMemory::contains(std::byte *data) const {
  auto after = sizes.upper_bound(data);
  if (after == sizes.begin())
    return false;
  auto [start, bytes] = *std::prev(after);
  return data < start + bytes;
}
