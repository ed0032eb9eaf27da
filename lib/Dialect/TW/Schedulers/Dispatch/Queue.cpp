//===- Queue.cpp - Items from a shared counter ----------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Dialect/TW/IR/ScheduleBuilder.h"

using namespace mlir;
using namespace mlir::tw;

bool QueueAttr::drawsTickets(bool) const { return true; }

Int QueueAttr::countWorkers(Int useful, Int capacity) const {
  return min(useful, capacity);
}

WorkItem QueueAttr::first(ScheduleBuilder &builder) const {
  // An item that others wait for must not go to a worker that has not started.
  Int ticket =
      builder.getScheduler().partsWait() ? builder.draw() : builder.getWorker();
  WorkItem item = builder.decode(ticket, WorkItem(builder));
  builder.leaveQueue(!item[WorkField::Valid]);
  return item;
}

WorkItem QueueAttr::next(ScheduleBuilder &builder,
                         const WorkItem &current) const {
  SchedulerAttr scheduler = builder.getScheduler();
  auto drawItem = [&](ArrayRef<Int> previous) {
    Int ticket = builder.draw();
    if (!scheduler.partsWait())
      ticket = ticket + builder.getNumWorkers();
    return llvm::to_vector(
        builder.decode(ticket, WorkItem(previous)).getFields());
  };
  // Only a lone CTA may pass over padding; a cluster steps one draw at a time.
  auto drawUntilLive = [&] {
    WorkItem start = current;
    start[WorkField::Live] = builder.i1(false);
    auto isPadding = [](ArrayRef<Int> fields) {
      WorkItem item(fields);
      return item[WorkField::Valid] & !item[WorkField::Live];
    };
    return builder.whileLoop(start.getFields(), isPadding, drawItem);
  };
  auto step = [&] {
    SmallVector<Int> fields =
        !builder.getSpace().isMatrix() && scheduler.getWorkerShape().size() == 1
            ? drawUntilLive()
            : drawItem(current.getFields());
    builder.leaveQueue(!WorkItem(fields)[WorkField::Valid]);
    return fields;
  };
  return WorkItem(
      builder.ifThenElse(current[WorkField::Valid], step, current.getFields()));
}
