//===- ExpandDeviceOps.h - Ops that no GPU has an instruction for -*- C++
//-*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_TARGET_COMMON_EXPANDDEVICEOPS_H
#define TILEWORK_LIB_TARGET_COMMON_EXPANDDEVICEOPS_H

#include "mlir/IR/PatternMatch.h"

namespace mlir::tw {

/// Replaces a unary op with what `convert` makes of each element.
LogicalResult replaceElements(PatternRewriter &rewriter, Operation *op,
                              function_ref<Value(Value)> convert);

/// Rewrites the ops that have no direct counterpart in the LLVM dialect, with a
/// target's own `patterns` too. One that would need a vendor's library is an
/// error.
LogicalResult expandDeviceOps(Operation *module, RewritePatternSet patterns);

} // namespace mlir::tw

#endif // TILEWORK_LIB_TARGET_COMMON_EXPANDDEVICEOPS_H
