//===- TWDialect.cpp - The tw dialect -------------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Dialect/TW/IR/TW.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Transforms/InliningUtils.h"

using namespace mlir;
using namespace mlir::tw;

#include "tilework/Dialect/TW/IR/SchedulerInterfaces.cpp.inc"
#include "tilework/Dialect/TW/IR/TWAttrInterfaces.cpp.inc"
#include "tilework/Dialect/TW/IR/TWDialect.cpp.inc"
#include "tilework/Dialect/TW/IR/TWOpInterfaces.cpp.inc"

namespace {
/// Kernels share code through `func.func`, which is inlined before lowering.
struct TWInlinerInterface : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Region *, Region *, bool, IRMapping &) const final {
    return true;
  }
  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
};
} // namespace

void TWDialect::initialize() {
  registerAttributes();
  registerOperations();
  registerTypes();
  addInterfaces<TWInlinerInterface>();
}
