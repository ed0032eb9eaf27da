//===- ClusterLaunchControl.cpp - Items from canceled workers -------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Dialect/TW/IR/ScheduleBuilder.h"

using namespace mlir;
using namespace mlir::tw;

Int ScheduleBuilder::cancelWorker() {
  Int x = fromOneThread([&] { return emitCancel(); });
  return select(x == i32(-1), i32(kMaxIndex), x / getClusterExtents()[0]);
}

bool ClusterLaunchControlAttr::cancelsWorkers() const { return true; }
bool ClusterLaunchControlAttr::drawsTickets(bool) const { return true; }

Int ClusterLaunchControlAttr::countWorkers(Int useful, Int) const {
  return useful;
}

WorkItem ClusterLaunchControlAttr::first(ScheduleBuilder &builder) const {
  auto find = [&] {
    return builder.decode(builder.getWorker(), WorkItem(builder));
  };
  // Reading a plan takes so much code that only one role should hold it.
  return builder.getFacts().hasPlan ? builder.drawItem(find) : find();
}

WorkItem ClusterLaunchControlAttr::next(ScheduleBuilder &builder,
                                        const WorkItem &current) const {
  auto find = [&] {
    Int ticket = builder.cancelWorker();
    WorkItem start(builder);
    // A cursor only moves forwards, so a lower ticket starts it afresh.
    if (builder.getSpace().hasCursor())
      start = WorkItem(builder.ifThenElse(
          ticket > current[WorkField::Ticket],
          [&] { return llvm::to_vector(current.getFields()); },
          start.getFields()));
    return builder.decode(ticket, start);
  };
  // An item that is not valid may come from a failure, which must be the last.
  return WorkItem(builder.ifThenElse(
      current[WorkField::Valid],
      [&] { return llvm::to_vector(builder.drawItem(find).getFields()); },
      current.getFields()));
}
