//===- HostWorkspace.h - A workspace in host memory -------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_RUNTIME_HOSTWORKSPACE_H
#define TILEWORK_LIB_RUNTIME_HOSTWORKSPACE_H

#include "tilework/ABI/Status.h"

#include <cstdlib>
#include <functional>
#include <map>
#include <memory>
#include <vector>

namespace tilework {

/// Holds the arrays of `tw.workspace` until the launch has ended, and
/// temporaries until they are removed. Partial sums and temporaries start as
/// NaN, so that reading one too early shows.
class HostWorkspace {
public:
  Status getCounters(size_t count, int32_t *&counters);
  Status getPartials(size_t count, float *&partials);
  Status addTemporary(size_t bytes, std::byte *&data);
  void removeTemporary(std::byte *data) { temporaries.erase(data); }

  /// Frees the launch's arrays. Fails if the launch left a counter that is not
  /// zero. `explain` may add to the message about such a counter.
  Status finish(const std::function<std::string(const void *)> &explain = {});

private:
  using Memory = std::unique_ptr<void, decltype(&std::free)>;
  struct Array {
    Memory data;
    size_t numCounters;
  };

  Status allocate(size_t count, bool isCounters);

  std::vector<Array> arrays;
  std::map<void *, Memory> temporaries;
};

} // namespace tilework

#endif // TILEWORK_LIB_RUNTIME_HOSTWORKSPACE_H
