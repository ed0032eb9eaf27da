//===- TWOps.cpp - Generated definitions of the tw ops --------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Syntax.h"

using namespace mlir;
using namespace mlir::tw;

#define GET_OP_CLASSES
#include "tilework/Dialect/TW/IR/TWOps.cpp.inc"

void TWDialect::registerOperations() {
  addOperations<
#define GET_OP_LIST
#include "tilework/Dialect/TW/IR/TWOps.cpp.inc"
      >();
}
