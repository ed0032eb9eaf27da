//===- Transient.cpp - One item per worker --------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Dialect/TW/IR/ScheduleBuilder.h"

using namespace mlir;
using namespace mlir::tw;

Int TransientAttr::countWorkers(Int items, Int) const { return items; }

WorkItem TransientAttr::next(ScheduleBuilder &builder, const WorkItem &) const {
  return WorkItem(builder);
}
