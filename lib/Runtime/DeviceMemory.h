//===- DeviceMemory.h - Allocations on a GPU --------------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_RUNTIME_DEVICEMEMORY_H
#define TILEWORK_LIB_RUNTIME_DEVICEMEMORY_H

#include "tilework/ABI/Status.h"

#include <cstddef>
#include <map>

namespace tilework::cuda {

/// Owns memory of the driver's. Needs a current context.
class DeviceMemory {
public:
  DeviceMemory() = default;
  DeviceMemory(const DeviceMemory &) = delete;
  DeviceMemory &operator=(const DeviceMemory &) = delete;
  ~DeviceMemory();

  Status allocate(size_t bytes, std::byte *&data);
  /// Ignores memory that it does not own.
  void release(std::byte *data);
  bool contains(std::byte *data) const;

private:
  std::map<std::byte *, size_t> sizes;
};

} // namespace tilework::cuda

#endif // TILEWORK_LIB_RUNTIME_DEVICEMEMORY_H
