//===- DelaySteps.cpp - Wait for a queue's next item last -----------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/TW/Analysis/Sources.h"
#include "tilework/Dialect/TW/Transforms/Passes.h"

namespace mlir::tw {
#define GEN_PASS_DEF_DELAYSTEPSPASS
#include "tilework/Dialect/TW/Transforms/Passes.h.inc"
} // namespace mlir::tw

using namespace mlir;
using namespace mlir::tw;

static bool waitsForLeader(WorkNextOp step) {
  ScheduleOp schedule = findSchedule(step.getCurrent());
  return schedule && schedule.getScheduler().drawsTickets() &&
         !schedule.getOneThread() && step->getParentOfType<RoleOp>() &&
         step->getParentOfType<RoleOp>() != findLeader(schedule);
}

static void delay(WorkNextOp step) {
  Block *block = step->getBlock();
  Operation *firstUser = nullptr;
  for (Operation *user : step->getUsers())
    if (Operation *at = block->findAncestorOpInBlock(*user);
        at && (!firstUser || at->isBeforeInBlock(firstUser)))
      firstUser = at;
  if (firstUser &&
      std::any_of(step->getIterator(), firstUser->getIterator(),
                  [](Operation &op) { return contains<RingTakeOp>(&op); }))
    step->moveBefore(firstUser);
}

namespace {
struct DelayStepsPass : tw::impl::DelayStepsPassBase<DelayStepsPass> {
  void runOnOperation() override {
    SmallVector<WorkNextOp> steps;
    getOperation()->walk([&](WorkNextOp step) {
      if (waitsForLeader(step))
        steps.push_back(step);
    });
    llvm::for_each(llvm::reverse(steps), delay);
  }
};
} // namespace
