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
  WorkItem none(builder);
  WorkItem item = builder.getScheduler().partsWait()
                      ? builder.drawItem([&] {
                          return builder.decode(builder.draw(), none);
                        })
                      : builder.decode(builder.getWorker(), none);
  builder.leaveQueue(!item[WorkField::Valid]);
  return item;
}

WorkItem QueueAttr::next(ScheduleBuilder &builder,
                         const WorkItem &current) const {
  SchedulerAttr scheduler = builder.getScheduler();
  // Without a cursor, nothing of an item needs to outlive it.
  WorkItem start = builder.getSpace().hasCursor() ? current : WorkItem(builder);
  start[WorkField::Valid] = builder.i1(true);
  start[WorkField::Live] = builder.i1(false);
  auto drawOne = [&](ArrayRef<Int> previous) {
    Int ticket = builder.draw();
    if (!scheduler.partsWait())
      ticket = ticket + builder.getNumWorkers();
    return llvm::to_vector(
        builder.decode(ticket, WorkItem(previous)).getFields());
  };
  // Only a lone CTA may pass over padding; a cluster steps one draw at a time.
  auto drawUntilLive = [&] {
    auto isPadding = [](ArrayRef<Int> fields) {
      WorkItem item(fields);
      return item[WorkField::Valid] & !item[WorkField::Live];
    };
    return builder.whileLoop(start.getFields(), isPadding, drawOne);
  };
  auto step = [&] {
    bool skipsPadding = !builder.getSpace().isMatrix() &&
                        scheduler.getWorkerShape().size() == 1;
    WorkItem item = builder.drawItem([&] {
      return WorkItem(skipsPadding ? drawUntilLive()
                                   : drawOne(start.getFields()));
    });
    builder.leaveQueue(!item[WorkField::Valid]);
    return llvm::to_vector(item.getFields());
  };
  return WorkItem(
      builder.ifThenElse(current[WorkField::Valid], step, current.getFields()));
}
