//===- SharedWord.h - Words for a whole CTA ---------------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_CONVERSION_SCHEDULETOSCF_SHAREDWORD_H
#define TILEWORK_LIB_CONVERSION_SCHEDULETOSCF_SHAREDWORD_H

#include "mlir/IR/Builders.h"

namespace mlir::tw {

/// Returns an array of `i32` in the shared memory of the kernel, GPU function
/// or launch around the insertion point, or null if there is none.
Value allocateSharedWords(OpBuilder &builder, Location loc, int64_t words = 1);

/// Likewise for any type in the workgroup address space.
Value allocateShared(OpBuilder &builder, Location loc, MemRefType type);

} // namespace mlir::tw

#endif // TILEWORK_LIB_CONVERSION_SCHEDULETOSCF_SHAREDWORD_H
