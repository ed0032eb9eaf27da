//===- Sources.h - Where a handle comes from --------------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_DIALECT_TW_ANALYSIS_SOURCES_H
#define TILEWORK_LIB_DIALECT_TW_ANALYSIS_SOURCES_H

#include "tilework/Dialect/TW/IR/TW.h"

namespace mlir::tw {

/// Returns the schedule behind a `!tw.schedule` or `!tw.work`, looking through
/// structured control flow, or null if there is not exactly one.
ScheduleOp findSchedule(Value handle);

/// Returns the ring behind a `!tw.ring` or `!tw.slot`, likewise.
RingOp findRing(Value handle);

/// Returns the ops whose tile a `!tw.shared` may be. Null stands for an
/// unknown.
SmallVector<Operation *> findSlotOpeners(Value tile);

/// Returns the values to which a region op or its terminator passes `use`.
SmallVector<Value> getForwarded(OpOperand &use);

/// Returns the memref that `op` makes a view of, or null. `op` may be null.
Value getViewSource(Operation *op);

/// Returns the array of which `view` is a view, or else `view` itself.
Value findViewedArray(Value view);

/// Returns true for a store or a scatter with `add`.
bool addsToArray(Operation *op);

/// Returns true if a kernel's MMAs span a pair of CTAs.
bool multipliesInPairs(KernelOp kernel);

/// Returns true if one warp can wait for a ring's slots in both CTAs of a pair:
/// it has one consumer, and TMA fills it with whole matrices.
bool canFeedPair(RingOp ring);

/// Splits ops by the team of their role. Teams run different items, and an op
/// of a role without teams joins each of them.
SmallVector<SmallVector<Operation *>> splitByTeam(ArrayRef<Operation *> ops);

/// Returns true if `op` is a `tw.work.first` that only looks at the item with
/// which its worker starts in a queue, which takes no ticket.
bool isPeek(Operation *op);

/// Returns the role that draws a queue's tickets for all that step through it,
/// or null if none does.
RoleOp findLeader(ScheduleOp schedule);

/// Returns true if `root` is or holds an op that matches.
inline bool containsIf(Operation *root,
                       function_ref<bool(Operation *)> matches) {
  return root
      ->walk([&](Operation *op) { return WalkResult(failure(matches(op))); })
      .wasInterrupted();
}

template <typename... OpTys>
bool contains(Operation *root) {
  return containsIf(root, llvm::IsaPred<OpTys...>);
}

template <template <typename> class Trait>
bool containsTrait(Operation *root) {
  return containsIf(root, [](Operation *op) { return op->hasTrait<Trait>(); });
}

} // namespace mlir::tw

#endif // TILEWORK_LIB_DIALECT_TW_ANALYSIS_SOURCES_H
