//===- SequenceBatchReference.h - Problems of sequences ---------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_DIALECT_TW_SCHEDULERS_SPACE_SEQUENCEBATCHREFERENCE_H
#define TILEWORK_LIB_DIALECT_TW_SCHEDULERS_SPACE_SEQUENCEBATCHREFERENCE_H

#include "SequenceBatch.h"

namespace mlir::tw {

/// For the checker: the problems of a space over a `SequenceBatch`.
class SequenceBatchReference : public SpaceReference {
public:
  SequenceBatchReference(ScheduleOp schedule, int64_t tileQueries,
                         int64_t tileKeys)
      : tileQueries(tileQueries), tileKeys(tileKeys),
        numOperands(schedule.getProblem().size()) {}

  SmallVector<ProblemKey> listKeys() const override;
  tilework::Status complete(Problem &problem) const override;
  Operands getOperands(const Problem &problem) const override;
  tilework::Status cover(const Problem &problem, AddArea add) const final;

protected:
  /// The most tiles of a sequence that is drawn.
  struct Bounds {
    int64_t queryTiles, keyTiles;
  };

  /// Those of one sequence. `keys` counts the keys after the padding.
  struct Lengths {
    int64_t queries, keys, leftpad;
  };

  /// Adds a sequence's tiles, starting from an `area` that has its group and
  /// its rows. Returns false as soon as `add` does.
  virtual bool coverSequence(const Problem &problem, const Lengths &sequence,
                             Area area, AddArea add) const = 0;

  /// Returns a key whose value follows from the schedule.
  static ProblemKey getFixedKey(StringRef name, int64_t value);
  /// Draws a mask, and up to `most` sequences.
  void drawSequences(Chooser &chooser, Problem &problem, int64_t most,
                     function_ref<Bounds(int64_t sequence)> bound) const;
  static AttentionKind getMask(const Problem &problem);

  int64_t tileQueries, tileKeys;

private:
  bool has(BatchOperand::Index operand) const { return operand < numOperands; }
  /// Refuses a problem that needs an operand which the schedule leaves out.
  tilework::Status checkOperands(const Problem &problem) const;

  size_t numOperands;
};

} // namespace mlir::tw

#endif // TILEWORK_LIB_DIALECT_TW_SCHEDULERS_SPACE_SEQUENCEBATCHREFERENCE_H
