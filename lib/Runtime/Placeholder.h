//===- Placeholder.h - Where an empty tensor lies ---------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_RUNTIME_PLACEHOLDER_H
#define TILEWORK_LIB_RUNTIME_PLACEHOLDER_H

#include "tilework/ABI/Status.h"

#include <cstdint>

namespace tilework::cuda {

/// Returns a mapped address in the current context, whose id is `context`. TMA
/// faults on a map whose base is not mapped, even if it reads no element.
Status findPlaceholder(uint64_t context, int64_t &address);

} // namespace tilework::cuda

#endif // TILEWORK_LIB_RUNTIME_PLACEHOLDER_H
