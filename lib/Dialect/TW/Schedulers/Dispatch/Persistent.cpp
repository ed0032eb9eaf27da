//===- Persistent.cpp - Workers stride through the items ------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Dialect/TW/IR/ScheduleBuilder.h"

using namespace mlir;
using namespace mlir::tw;

Int PersistentAttr::countWorkers(Int items, Int capacity) const {
  return min(items, capacity);
}

WorkItem PersistentAttr::next(ScheduleBuilder &builder,
                              const WorkItem &current) const {
  return builder.decode(current[WorkField::Ticket] + builder.getNumWorkers(),
                        current);
}
