//===- TransformOps.h - Ops of the transform dialect ------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_FRONTEND_TRANSFORMOPS_H
#define TILEWORK_FRONTEND_TRANSFORMOPS_H

#include "mlir/Dialect/Transform/IR/TransformDialect.h"
#include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.h"
#include "tilework/Dialect/TW/IR/TW.h"

#define GET_OP_CLASSES
#include "tilework/Frontend/TransformOps.h.inc"

namespace mlir::tw {
/// `registerFrontendDialects` calls this.
void registerTransformDialectExtension(DialectRegistry &registry);
} // namespace mlir::tw

#endif // TILEWORK_FRONTEND_TRANSFORMOPS_H
