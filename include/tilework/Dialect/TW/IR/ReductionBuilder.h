//===- ReductionBuilder.h - Emits a reduction's code ------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_DIALECT_TW_IR_REDUCTIONBUILDER_H
#define TILEWORK_DIALECT_TW_IR_REDUCTIONBUILDER_H

#include "tilework/Dialect/TW/IR/ScheduleBuilder.h"

namespace mlir::tw {

/// Lowers `tw.split.reduce` to lock and partial-tile ops, by asking the
/// scheduler's reduction. Those ops work on the caller's subtile of the
/// item's tile.
class ReductionBuilder {
public:
  /// The caller holds subtile `group` of the tile's `groups` subtiles.
  ReductionBuilder(ScheduleBuilder &builder, WorkItem item, Int group,
                   int64_t groups)
      : builder(builder), item(std::move(item)), group(group), groups(groups) {}

  /// Returns the results of the op.
  ReducedTile emit(Value tile);
  /// Returns the results of one op for each of `tiles`, which have one type.
  /// They pass through the same locks, so the same item gets all totals.
  SmallVector<ReducedTile> emitTogether(ValueRange tiles);
  /// Returns the results of a `tw.split.combine`.
  SmallVector<Value> emit(SplitCombineOp op);

  /// Returns the elements that each part of that op keeps in a partial tile.
  static int64_t countPartialElements(SplitCombineOp op);

  //===--------------------------------------------------------------------===//
  // For the reductions
  //===--------------------------------------------------------------------===//

  ScheduleBuilder &getScheduleBuilder() { return builder; }
  Int operator[](WorkField field) const { return item[field]; }

  /// Creates an op on this subtile's lock `index`; by default, the tile's.
  template <typename OpTy>
  OpTy onLock(Int value, std::optional<Int> index = std::nullopt) {
    return builder.create<OpTy>(
        builder.getCounters(),
        locateLock(index.value_or(item[WorkField::Slot])), value);
  }

  /// Creates an op on this subtile of the `index`-th partial tile.
  template <typename OpTy, typename... Args>
  OpTy onPartial(Int tile, Int index, Args &&...args) {
    return builder.create<OpTy>(tile, builder.getPartials(),
                                locatePartial(tile, index),
                                std::forward<Args>(args)...);
  }

  /// Returns true if the functions below combine tiles rather than add them.
  bool hasCombiner() const { return combiner != nullptr; }

  Int add(Int lhs, Int rhs);
  Int loadPartial(Int like, Int index);
  void storePartial(Int tile, Int index);
  /// Returns the `index`-th partial tile plus `tile`.
  Int appendToPartial(Int tile, Int index);
  /// Makes that the partial tile.
  void accumulatePartial(Int tile, Int index);
  /// Like `addPartials`, but starts from nothing.
  Int sumPartials(Int like, Int first, Int count, IntOrLiteral step = 1);

  /// Adds `count` partial tiles, from the `first` on in steps of `step` or 1,
  /// to `tile`.
  Int addPartials(Int tile, Int first, Int count, IntOrLiteral step = 1);

  /// Returns the additive identity, a tile of -0.0.
  Int getIdentity(Int like);

private:
  struct Combiner;

  ReducedTile reduceSplitTile(Int tile);
  Int combinePartials(function_ref<Int()> emitStart, Int like, Int first,
                      Int count, Int step);
  /// Emits `emit` for the warps whose rows matter; others get `otherwise`.
  Int onLiveWarps(Int otherwise, function_ref<Int()> emit);
  Int locateLock(Int index);
  Int locatePartial(Int tile, Int index);

  ScheduleBuilder &builder;
  WorkItem item;
  Int group;
  int64_t groups;
  const Combiner *combiner = nullptr;
};

} // namespace mlir::tw

#endif // TILEWORK_DIALECT_TW_IR_REDUCTIONBUILDER_H
