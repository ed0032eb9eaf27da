//===- Placeholder.cpp - Where an empty tensor lies -----------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Placeholder.h"

#include "CudaDriver.h"

#include <map>
#include <mutex>

using namespace tilework;

Status cuda::findPlaceholder(uint64_t context, int64_t &address) {
  // Graphs may keep the address, so the memory goes only with its context.
  static std::mutex mutex;
  static std::map<uint64_t, std::byte *> byContext;
  std::scoped_lock lock(mutex);
  std::byte *&data = byContext[context];
  if (!data)
    TILEWORK_TRY(runBesideCaptures([&] {
      return Driver::get().allocate(&data, TensorMapSpec::kAlignment);
    }));
  address = reinterpret_cast<intptr_t>(data);
  return {};
}
