//===- BufferLoads.h - Tiles read with buffer loads -------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_TARGET_AMD_BUFFERLOADS_H
#define TILEWORK_LIB_TARGET_AMD_BUFFERLOADS_H

#include "mlir/IR/Operation.h"

namespace mlir::tw {

/// Gives each load under `root` whose threads hold runs of a row a second path,
/// with one buffer load for each run. The op itself stays, for unaligned
/// memory.
void addBufferLoads(Operation *root);

} // namespace mlir::tw

#endif // TILEWORK_LIB_TARGET_AMD_BUFFERLOADS_H
