//===- Turns.cpp - Turns at shared sums as locks --------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Turns.h"

#include "Dialect/TW/Analysis/Sources.h"
#include "Support/Resources.h"

using namespace mlir;
using namespace mlir::tw;

LogicalResult tw::checkStepOps(ScheduleOp schedule,
                               ArrayRef<Operation *> users) {
  for (Operation *op : users)
    if (isa<TurnOp, WorkStepOp, WorkStepsOp>(op) &&
        !schedule.getScheduler().getSteps())
      return op->emitOpError("needs a scheduler that orders the steps; give it "
                             "steps = descending or ascending");
  return success();
}

void tw::lowerTurn(RewriterBase &rewriter, ScheduleBuilder &builder, TurnOp op,
                   const WorkStep &step) {
  // A report of a wait should name the turn, and not the schedule.
  Location outer = builder.getLoc();
  builder.setLoc(op.getLoc());
  auto reduction =
      cast<TurnReductionAttrInterface>(builder.getScheduler().getReduction());
  Int lock = builder.locateSumLock(step.sum),
      awaited = reduction.countAwaitedTurns(step.turn);
  builder.ifThen(awaited != 0, [&] {
    builder.create<LockWaitLtOp>(builder.getCounters(), lock, awaited);
  });

  bool storesAsync = contains<SharedCopyOp, StoreAsyncOp>(op);
  rewriter.eraseOp(op.getBody()->getTerminator());
  rewriter.inlineBlockBefore(op.getBody(), op);
  rewriter.setInsertionPoint(op);
  if (storesAsync)
    builder.ifThen(reduction.countAwaitedTurns(step.turn + 1) != awaited,
                   [&] { builder.create<AwaitStoresOp>(); });

  // The ops on a lock span one replica.
  Int ends = builder.i1(true);
  if (auto role = op->getParentOfType<RoleOp>();
      role && role.getReplicas() > 1) {
    builder.create<RoleBarrierOp>(/*across_replicas=*/true);
    ends = builder.wrap(builder.create<RoleThreadOp>()) <
           role.getWarps() * kWarpSize;
  }
  builder.ifThen(ends, [&] { reduction.endTurn(builder, lock, step); });
  rewriter.eraseOp(op);
  builder.setLoc(outer);
}
