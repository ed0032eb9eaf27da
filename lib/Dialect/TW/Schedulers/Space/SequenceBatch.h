//===- SequenceBatch.h - Sequences of queries and keys ----------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_DIALECT_TW_SCHEDULERS_SPACE_SEQUENCEBATCH_H
#define TILEWORK_LIB_DIALECT_TW_SCHEDULERS_SPACE_SEQUENCEBATCH_H

#include "AttentionMask.h"
#include "tilework/Dialect/TW/IR/ScheduleBuilder.h"

namespace mlir::tw {

/// The backward pass has those up to `Leftpad`.
struct BatchOperand {
  enum Index : uint8_t {
    Sequences,
    Heads,
    KeyHeads,
    Queries,
    Keys,
    QueryOffsets,
    KeyOffsets,
    Used,
    Right,
    Left,
    Chunk,
    Leftpad,
    Workers,
    Plan,
    Count
  };
};

/// What the arrays say of one sequence.
struct Sequence {
  Int rowBegin, queries;
  /// `keys` counts those after the padding.
  Int keyBegin, leftpad, keys;
  /// The query tiles of one pack of heads.
  Int tiles;
};

/// The sequences and the mask of a schedule, once they are checked.
class SequenceBatch {
public:
  SequenceBatch(ScheduleBuilder &builder, int64_t tileQueries,
                int64_t tileKeys);

  static SmallVector<SpaceOperand> listOperands();

  bool has(BatchOperand::Index operand) const {
    return operand < builder.getSchedule().getProblem().size();
  }
  Value get(BatchOperand::Index operand) const {
    return builder.getSchedule().getProblem()[operand];
  }

  Sequence read(Int index) const;
  AttentionMask getMask(Int ownQueries, Int ownKeys) const {
    return {bounds, tileQueries, ownQueries, ownKeys};
  }

  ScheduleBuilder &builder;
  int64_t tileQueries, tileKeys;
  Int sequences, queries, keys, heads, keyHeads;

protected:
  /// Returns the entries from `index` on, or `otherwise` without the array.
  SmallVector<Int> readOr(BatchOperand::Index array, Int index,
                          ArrayRef<Int> otherwise) const;

  std::array<Int, BatchOperand::Count> isGiven;

private:
  /// Checks that an array is empty or has `wanted` entries.
  void checkLength(BatchOperand::Index array, StringRef name, Int wanted);
  std::optional<Int> readBound(BatchOperand::Index operand, StringRef name,
                               int64_t none);

  KeyBounds bounds;
};

} // namespace mlir::tw

#endif // TILEWORK_LIB_DIALECT_TW_SCHEDULERS_SPACE_SEQUENCEBATCH_H
