//===- TileThreads.h - Whether tiles have their threads ---------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_TARGET_COMMON_TILETHREADS_H
#define TILEWORK_LIB_TARGET_COMMON_TILETHREADS_H

#include "tilework/Dialect/TW/IR/TW.h"

namespace mlir::tw {

/// Checks that each tile is held by as many threads as its layout expects.
/// `placeRole` returns a role's first thread, and the threads of one replica.
LogicalResult checkTileThreads(
    KernelOp kernel, int64_t kernelThreads,
    function_ref<std::pair<int64_t, int64_t>(RoleOp)> placeRole = {});

} // namespace mlir::tw

#endif // TILEWORK_LIB_TARGET_COMMON_TILETHREADS_H
