//===- Normalize.h - Host code in the form that kernels take ----*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_FRONTEND_NORMALIZE_H
#define TILEWORK_LIB_FRONTEND_NORMALIZE_H

#include "mlir/IR/Operation.h"

namespace mlir::tw::frontend {

/// Prepares the host code under `root`. A `memref.copy` becomes a linalg op, a
/// transpose into a temporary becomes a view, and the bodies of linalg ops
/// compute their indices with `arith`. Ops that the lowering would refuse
/// become simpler ones.
void normalizeForKernels(Operation *root);

} // namespace mlir::tw::frontend

#endif // TILEWORK_LIB_FRONTEND_NORMALIZE_H
