//===- CounterPool.h - Zeroed counters on a GPU -----------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_RUNTIME_COUNTERPOOL_H
#define TILEWORK_LIB_RUNTIME_COUNTERPOOL_H

#include "tilework/ABI/Status.h"

#include <cstddef>

namespace tilework::cuda {

/// Returns at least `count` counters for a launch on `stream` of the current
/// context, which is that of GPU `ordinal`.
///
/// Kernels leave their counters at zero, so the launches of a stream share one
/// array that is cleared only once. A stream that is being captured gets an
/// array that belongs to the graph, and is reused when that is destroyed.
Status findCounters(int ordinal, void *stream, size_t count,
                    int32_t *&counters);

} // namespace tilework::cuda

#endif // TILEWORK_LIB_RUNTIME_COUNTERPOOL_H
