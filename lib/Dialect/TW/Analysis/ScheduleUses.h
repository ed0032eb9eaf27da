//===- ScheduleUses.h - What a launch does with a schedule ------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_DIALECT_TW_ANALYSIS_SCHEDULEUSES_H
#define TILEWORK_LIB_DIALECT_TW_ANALYSIS_SCHEDULEUSES_H

#include "tilework/Dialect/TW/IR/TW.h"

namespace mlir::tw {

/// A store of a tile at an offset from an item's origin.
struct TileStore {
  struct Index {
    Value value;
    /// The result of `tw.work.origin` or `tw.work.part` in that sum.
    OpResult anchor;
    /// The other terms.
    SmallVector<Value> offsets;
  };

  Operation *op;
  Value work;
  ArrayRef<int64_t> shape;
  /// The row, and over matrices the column.
  SmallVector<Index, 2> indices;
  /// The first row of a packed sequence, if the row index includes it.
  Value sequenceStart;
  Value rowEnd;
};

/// A read of a tile at a position in an item's range of K.
struct KRead {
  Operation *op;
  WorkRangeOp range;
  Value position;
  int64_t depth;
  bool feedsMma;
};

/// The reads along one dimension of an array.
struct KReads {
  SmallVector<KRead> reads;
  Value memref;
  /// The dimension, counted from the last, which is 1.
  int64_t dimFromEnd;
  /// Whether the launch reads the array in no other way.
  bool isComplete;
};

/// The uses of one schedule in one kernel, function or `gpu.launch`.
struct ScheduleUses {
  ScheduleOp schedule;
  Operation *launch;
  /// The work loops and the ops of `ScheduleUserOpInterface`, in order.
  SmallVector<Operation *> users;

  template <typename... OpTys>
  SmallVector<Operation *> filter() const {
    return llvm::filter_to_vector(users, llvm::IsaPred<OpTys...>);
  }

  /// Returns true if each step draws a ticket, and not only the first.
  bool isQueue();
  /// Returns true if a reduction keeps locks in the counters.
  bool keepsLocks();
  /// Returns what holds the tickets and the locks. Schedules may share it.
  Value getState();

  /// Returns the stores to each array that nothing else writes.
  llvm::MapVector<Value, SmallVector<TileStore>> findStores();
  SmallVector<KReads> findReads();

  /// Returns true if the end of an item's K may decide what a tile holds. The
  /// kernel may then mask what it reads past the end.
  bool mayMask();
  /// Returns true if K is split, and the kernel sums all that it reads.
  bool sumsSplits();
};

/// Leaves out the ops whose schedule is unknown, which lowering refuses.
SmallVector<ScheduleUses> findScheduleUses(Operation *root);

/// Returns the role, launch or function whose threads run `op`.
Operation *getEnclosingBody(Operation *op);

/// Returns true if `region` runs only under a condition of the kernel's own,
/// rather than one that only asks whether an item has something to store.
bool isGuardRegion(Region &region);
/// Returns true if such a region holds `op`.
bool isGuarded(Operation *op);

/// Returns the terms of a tree of `arith.addi`.
SmallVector<Value> getTerms(Value sum);

/// An op that works on one of the parts of a whole.
struct PartUse {
  Operation *op;
  Value part;
  std::array<int64_t, 2> whole, shape;

  int64_t countParts() const {
    return whole[0] / shape[0] * (whole[1] / shape[1]);
  }
  /// Returns "a 128x64 tile has only 2 parts of 64x64".
  std::string describe() const;
};

/// Returns the MMAs, reductions and accesses that take a part. `tw.work.part`
/// itself is pure, and may be computed for a part that is never used.
SmallVector<PartUse> findPartUses(Operation *root);

/// Checks that the scheduler's reduction can call the op's region.
LogicalResult checkTakesCombiner(SchedulerAttr scheduler, SplitCombineOp op);

} // namespace mlir::tw

#endif // TILEWORK_LIB_DIALECT_TW_ANALYSIS_SCHEDULEUSES_H
