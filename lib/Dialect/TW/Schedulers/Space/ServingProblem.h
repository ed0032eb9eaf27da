//===- ServingProblem.h - The operands of a serving batch -------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_DIALECT_TW_SCHEDULERS_SPACE_SERVINGPROBLEM_H
#define TILEWORK_LIB_DIALECT_TW_SCHEDULERS_SPACE_SERVINGPROBLEM_H

#include "SequenceBatch.h"

namespace mlir::tw {

inline bool splitsInvariantly(SchedulerAttr scheduler) {
  auto split = dyn_cast<SplitKVAttr>(scheduler.getSplit());
  return split && split.getInvariant();
}

/// The operands of a schedule over `serving`, once they are checked.
class ServingProblem : public SequenceBatch {
public:
  /// A plan keeps a sequence's index in part of a word.
  static constexpr int64_t kSequenceBits = 24;

  explicit ServingProblem(ScheduleBuilder &builder);

  Int boundTiles() const;
  /// Returns the key from which an invariant split counts its blocks.
  Int findOrigin(Int leftpad) const {
    return leftpad / space.getAlign() * space.getAlign();
  }
  /// Returns the operand `workers`, or `launched` if that is 0.
  Int countWorkers(Int launched) const;

  ServingSpaceAttr space;
  /// The packs of query heads: all of them, and those of one KV head.
  Int packs, packsPerKeyHead;
};

} // namespace mlir::tw

#endif // TILEWORK_LIB_DIALECT_TW_SCHEDULERS_SPACE_SERVINGPROBLEM_H
