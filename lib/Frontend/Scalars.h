//===- Scalars.h - Single elements of arrays --------------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_FRONTEND_SCALARS_H
#define TILEWORK_LIB_FRONTEND_SCALARS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tw::frontend {

/// Has linalg ops load and store single elements in place of the host, so that
/// their arrays can stay on the GPU. An entry that is left with an access on
/// the host gets a remark.
void moveScalarsToKernels(func::FuncOp function);

} // namespace mlir::tw::frontend

#endif // TILEWORK_LIB_FRONTEND_SCALARS_H
