//===- Transient.cpp - One item per worker --------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Dialect/TW/IR/ScheduleBuilder.h"

using namespace mlir;
using namespace mlir::tw;

bool TransientAttr::drawsTickets(bool partsWait) const { return partsWait; }

Int TransientAttr::countWorkers(Int useful, Int) const { return useful; }

WorkItem TransientAttr::first(ScheduleBuilder &builder) const {
  if (!builder.getScheduler().drawsTickets())
    return builder.decode(builder.getWorker(), WorkItem(builder));
  WorkItem item = builder.drawItem(
      [&] { return builder.decode(builder.draw(), WorkItem(builder)); });
  builder.leaveQueue(builder.i1(true));
  return item;
}

WorkItem TransientAttr::next(ScheduleBuilder &builder, const WorkItem &) const {
  return WorkItem(builder);
}
