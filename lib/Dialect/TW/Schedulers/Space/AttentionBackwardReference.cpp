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
using tilework::Status;

namespace {
class BackwardReference : public SequenceBatchReference {
public:
  explicit BackwardReference(ScheduleOp schedule)
      : SequenceBatchReference(schedule, schedule.getTile()[1],
                               schedule.getTile()[0]) {}

  std::string getName() const override { return "attention's backward pass"; }

  SmallVector<ProblemKey> listKeys() const override {
    SmallVector<ProblemKey> keys = SequenceBatchReference::listKeys();
    keys.push_back({"depth",
                    ProblemKey::Size,
                    /*isOptional=*/true,
                    {128},
                    /*least=*/1,
                    ProblemKey::Fixed});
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

  Status cover(const Problem &problem, AddArea add) const override {
    bool isPacked = !llvm::all_equal(problem.getList("q_lens"));
    Area area;
    for (auto [queries, stored, leftpad] :
         llvm::zip_equal(problem.getList("q_lens"), problem.getList("kv_lens"),
                         problem.getList("leftpad"))) {
      int64_t first = isPacked ? area.groupRows.end : 0,
              keys = stored - leftpad;
      area.groupRows = {first, first + queries};
      for (int64_t key = 0; key < std::max<int64_t>(keys, 1); key += tileKeys) {
        area.rows = {key, std::clamp(keys, key + 1, key + tileKeys)};
        area.k = findQueries(getMask(problem), queries, keys, key);
        for (area.head = 0; area.head < problem.get("kv_heads"); ++area.head)
          if (!add(area))
            return {};
      }
      ++area.group;
    }
    return {};
  }

private:
  /// Returns the blocks of queries that the tile at `key` must visit.
  Area::Range findQueries(AttentionKind mask, int64_t queries, int64_t keys,
                          int64_t key) const {
    Area::Range found = {queries, 0};
    for (int64_t row = 0; row < queries; row += tileQueries) {
      int64_t end = std::min(row + tileQueries, queries);
      Area::Range seen = {
          findSeenKeys(mask, row + keys - queries, keys).begin,
          findSeenKeys(mask, end - 1 + keys - queries, keys).end};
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
