//===- HostMirror.cpp - Device copies of host memory ----------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "HostMirror.h"

#include "CudaDriver.h"

#include <cstring>

using namespace tilework;
using namespace tilework::cuda;

Status HostMirror::add(std::byte *&data, size_t bytes) {
  for (const Copy &copy : copies) {
    if (data + bytes <= copy.host || data >= copy.host + copy.bytes)
      continue;
    if (data < copy.host || data + bytes > copy.host + copy.bytes)
      return Status::invalid("two arrays of a launch overlap in part, so they "
                             "cannot be copied to the GPU");
    data = copy.device + (data - copy.host);
    return {};
  }

  // The copy is as aligned as the original, so the same launches are refused.
  constexpr uintptr_t kAllocationAlignment = 256;
  size_t skew = reinterpret_cast<uintptr_t>(data) % kAllocationAlignment;
  std::byte *allocation = nullptr;
  TILEWORK_TRY(Driver::get().allocate(&allocation, skew + bytes));
  const Copy &copy =
      copies.emplace_back(Copy{data, allocation + skew, allocation, bytes});
  data = copy.device;
  return Driver::get().copyToDevice(copy.device, copy.host, bytes);
}

Status HostMirror::finish() {
  for (const Copy &copy : copies) {
    std::vector<std::byte> contents(copy.bytes);
    TILEWORK_TRY(
        Driver::get().copyToHost(contents.data(), copy.device, copy.bytes));
    // An input may lie in read-only memory.
    if (std::memcmp(copy.host, contents.data(), copy.bytes) != 0)
      std::memcpy(copy.host, contents.data(), copy.bytes);
  }
  clear();
  return {};
}

void HostMirror::clear() {
  // Freeing fails only after an error that has been reported already.
  for (const Copy &copy : copies)
    (void)Driver::get().free(copy.allocation);
  copies.clear();
}
