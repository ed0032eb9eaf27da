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
  Int ticket = builder.draw();
  builder.leaveQueue(builder.i1(true));
  return builder.decode(ticket, WorkItem(builder));
}

WorkItem TransientAttr::next(ScheduleBuilder &builder, const WorkItem &) const {
  return WorkItem(builder);
}
