//===- HostMirror.h - Device copies of host memory --------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_RUNTIME_HOSTMIRROR_H
#define TILEWORK_LIB_RUNTIME_HOSTMIRROR_H

#include "tilework/ABI/Status.h"

#include <cstddef>
#include <vector>

namespace tilework::cuda {

/// Lets a launch use arrays in host memory. Needs a current context.
class HostMirror {
public:
  HostMirror() = default;
  HostMirror(const HostMirror &) = delete;
  HostMirror &operator=(const HostMirror &) = delete;
  ~HostMirror() { clear(); }

  /// Copies the bytes to the device, and points `data` at the copy.
  Status add(std::byte *&data, size_t bytes);
  /// Copies back what the device changed, and frees the copies.
  Status finish();

private:
  struct Copy {
    std::byte *host, *device, *allocation;
    size_t bytes;
  };

  void clear();

  std::vector<Copy> copies;
};

} // namespace tilework::cuda

#endif // TILEWORK_LIB_RUNTIME_HOSTMIRROR_H
