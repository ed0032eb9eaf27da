//===- AttentionBackwardReference.cpp - What gradients must cover ---------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Attention.h"
#include "SequenceBatchReference.h"

using namespace mlir;
using namespace mlir::tw;

namespace {
class BackwardReference : public SequenceBatchReference {
public:
  explicit BackwardReference(ScheduleOp schedule)
      : SequenceBatchReference(schedule, schedule.getTile()[1],
                               schedule.getTile()[0]) {}

  std::string getName() const override { return "attention's backward pass"; }

  SmallVector<ProblemKey> listKeys() const override {
    SmallVector<ProblemKey> keys = SequenceBatchReference::listKeys();
    keys.push_back(getFixedKey("depth", 128));
    return keys;
  }

  void draw(Chooser &chooser, Problem &problem) const override {
    problem.set("kv_heads", 1 + chooser.count(3));
    problem.set("heads", problem.get("kv_heads") * (1 + chooser.count(2)));
    drawSequences(chooser, problem, INT32_MAX, [](int64_t sequence) {
      return sequence % 3 == 0 ? Bounds{40, 40} : Bounds{4, 4};
    });
  }

  Operands getOperands(const Problem &problem) const override {
    Operands operands = SequenceBatchReference::getOperands(problem);
    if (!operands[BatchOperand::KeyOffsets].empty())
      operands[BatchOperand::Keys] = {
          operands[BatchOperand::KeyOffsets].back()};
    return operands;
  }

private:
  bool coverSequence(const Problem &problem, const Lengths &sequence, Area area,
                     AddArea add) const override {
    int64_t keys = sequence.keys;
    for (int64_t key = 0; key < std::max<int64_t>(keys, 1); key += tileKeys) {
      area.rows = {key, std::clamp(keys, key + 1, key + tileKeys)};
      area.k = findQueries(getMask(problem), sequence.queries, keys, key);
      for (area.head = 0; area.head < problem.get("kv_heads"); ++area.head)
        if (!add(area))
          return false;
    }
    return true;
  }

  /// Returns the blocks of queries that the tile at `key` must visit.
  Area::Range findQueries(AttentionKind mask, int64_t queries, int64_t keys,
                          int64_t key) const {
    Area::Range found = {queries, 0};
    for (int64_t row = 0; row < queries; row += tileQueries) {
      int64_t end = std::min(row + tileQueries, queries);
      Area::Range seen = findSeenKeys(mask, {row, end}, queries, keys);
      if (seen.begin < seen.end ? seen.begin < key + tileKeys && key < seen.end
                                : key == 0)
        found = {std::min(found.begin, row), end};
    }
    return found.begin < found.end ? found : Area::Range();
  }
};
} // namespace

std::unique_ptr<SpaceReference>
AttentionBackwardSpaceAttr::getReference(ScheduleOp &schedule) const {
  return std::make_unique<BackwardReference>(schedule);
}
