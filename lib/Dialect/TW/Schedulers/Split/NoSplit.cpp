//===- NoSplit.cpp - Whole tiles ------------------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Dialect/TW/IR/ScheduleBuilder.h"

using namespace mlir;
using namespace mlir::tw;

LogicalResult NoSplitAttr::verifySchedule(ScheduleOp &schedule) const {
  if (!schedule.splitsWithinCluster())
    return success();
  return schedule.emitOpError()
         << "over attention gives the CTAs of a cluster the parts of one tile, "
            "so it needs "
            "split = split_k<"
         << schedule.getScheduler().getCluster().size() << ">";
}

Int NoSplitAttr::boundWorkers(ScheduleBuilder &builder) const {
  return builder.getSpace().boundTiles(builder);
}

SplitBounds NoSplitAttr::boundParts(ScheduleBuilder &builder, Int) const {
  return {builder.i32(0), builder.i32(0)};
}

void NoSplitAttr::decode(ScheduleBuilder &builder, WorkItem &item) const {
  builder.decodeTile(item[WorkField::Ticket], item);
}
