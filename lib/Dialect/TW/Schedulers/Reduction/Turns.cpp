//===- Turns.cpp - Parts that wait for each other -------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Dialect/TW/IR/ReductionBuilder.h"

using namespace mlir;
using namespace mlir::tw;

// A tile has one partial tile, and its lock counts the parts that are in there.

/// Emits the first and the last part's work, and calls `addMiddle` for others.
static ReducedTile takeTurn(ReductionBuilder &site, Int tile,
                            function_ref<void()> addMiddle) {
  ScheduleBuilder &builder = site.getScheduleBuilder();
  Int slot = site[WorkField::Slot], isLast = site[WorkField::IsLast];
  auto finish = [&] {
    Int total = site.appendToPartial(tile, slot);
    site.onLock<LockSetOp>(builder.i32(0));
    return SmallVector<Int>{total};
  };
  auto contribute = [&] {
    Int isFirst = site[WorkField::Part] == 0;
    builder.ifThen(isFirst, [&] {
      site.storePartial(tile, slot);
      site.onLock<LockSetOp>(builder.i32(1));
    });
    builder.ifThen(!isFirst, addMiddle);
    return SmallVector<Int>{tile};
  };
  return {builder.branch(isLast, tile, finish, contribute)[0], isLast};
}

//===----------------------------------------------------------------------===//
// OrderedAttr
//===----------------------------------------------------------------------===//

bool OrderedAttr::takesCombiner() const { return true; }
bool OrderedAttr::waits() const { return true; }

ReductionStorage OrderedAttr::countStorage(SplitBounds bounds) const {
  return {bounds.slots, bounds.slots};
}

Int OrderedAttr::countAwaited(Int part, Int) const { return part; }

Int OrderedAttr::countAwaitedTurns(Int turn) const { return turn; }

void OrderedAttr::endTurn(ScheduleBuilder &builder, Int lock,
                          const WorkStep &step) const {
  Int ended = step.turn + 1;
  builder.create<LockSetOp>(builder.getCounters(), lock,
                            select(ended != step.turns, ended, 0));
}

ReducedTile OrderedAttr::reduce(ReductionBuilder &site, Int tile) const {
  Int awaited = site[WorkField::Awaited];
  site.getScheduleBuilder().ifThen(awaited != 0,
                                   [&] { site.onLock<LockWaitEqOp>(awaited); });
  return takeTurn(site, tile, [&] {
    site.accumulatePartial(tile, site[WorkField::Slot]);
    site.onLock<LockSetOp>(awaited + 1);
  });
}

//===----------------------------------------------------------------------===//
// AtomicAttr
//===----------------------------------------------------------------------===//

bool AtomicAttr::waits() const { return true; }

ReductionStorage AtomicAttr::countStorage(SplitBounds bounds) const {
  return {bounds.slots, bounds.slots};
}

Int AtomicAttr::countAwaited(Int part, Int parts) const {
  return select(part + 1 == parts, part, min(part, 1));
}

Int AtomicAttr::countAwaitedTurns(Int turn) const { return min(turn, 1); }

void AtomicAttr::endTurn(ScheduleBuilder &builder, Int lock,
                         const WorkStep &step) const {
  builder.create<LockArriveOp>(builder.getCounters(), lock, step.turns);
}

ReducedTile AtomicAttr::reduce(ReductionBuilder &site, Int tile) const {
  ScheduleBuilder &builder = site.getScheduleBuilder();
  Int awaited = site[WorkField::Awaited];
  builder.ifThen(awaited != 0, [&] { site.onLock<LockWaitLtOp>(awaited); });
  return takeTurn(site, tile, [&] {
    site.onPartial<PartialAccumulateOp>(tile, site[WorkField::Slot],
                                        /*atomic=*/true);
    // Storing a count here could overtake a part that has not added yet.
    site.onLock<LockAddOp>(builder.i32(1));
  });
}
