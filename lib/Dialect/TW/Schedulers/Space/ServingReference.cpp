//===- ServingReference.cpp - What a serving batch must cover -------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Attention.h"
#include "SequenceBatchReference.h"
#include "ServingPlan.h"

using namespace mlir;
using namespace mlir::tw;
using tilework::Status;

namespace {
class ServingReference : public SequenceBatchReference {
public:
  ServingReference(ScheduleOp schedule, ServingSpaceAttr space)
      : SequenceBatchReference(schedule, schedule.getTile()[0],
                               schedule.getTile()[1]),
        space(space), isInvariant(splitsInvariantly(schedule.getScheduler())) {}

  std::string getName() const override { return "a serving batch"; }

  SmallVector<ProblemKey> listKeys() const override {
    SmallVector<ProblemKey> keys = SequenceBatchReference::listKeys();
    keys.append({getFixedKey("pack", space.getPack()),
                 getFixedKey("depth", findDepth(space.getKeyBytes()))});
    return keys;
  }

  Status complete(Problem &problem) const override {
    if (!problem.has("kv_heads"))
      problem.set("kv_heads", llvm::divideCeilSigned(problem.get("heads"),
                                                     space.getPack()));
    if (problem.get("pack") != space.getPack())
      return Status::invalid("the schedule packs ", space.getPack(),
                             " heads, which the problem must say too");
    return SequenceBatchReference::complete(problem);
  }

  void draw(Chooser &chooser, Problem &problem) const override {
    problem.set("kv_heads", 1 + chooser.count(3));
    problem.set("heads", problem.get("kv_heads") * space.getPack() *
                             (1 + chooser.count(1)));
    // Most sequences of a serving batch are decodes.
    drawSequences(chooser, problem,
                  space.getCapacity() ? space.getCapacity() : INT32_MAX,
                  [](int64_t sequence) {
                    return Bounds{sequence % 3 == 0 ? 4 : 1,
                                  sequence % 2 == 0 ? 300 : 20};
                  });
  }

  Operands getOperands(const Problem &problem) const override {
    Operands operands = SequenceBatchReference::getOperands(problem);
    bool isAhead = space.getCapacity() == 0;
    int64_t sequences = operands[BatchOperand::Sequences].front();
    operands.push_back({isAhead ? kWorkersAhead : 0});
    operands.emplace_back(isAhead ? ServingPlan::countWords(sequences) : 0);
    return operands;
  }

private:
  bool coverSequence(const Problem &problem, const Lengths &sequence, Area area,
                     AddArea add) const override {
    auto [queries, keys, leftpad] = sequence;
    AttentionKind mask = getMask(problem);
    int64_t heads = problem.get("heads");
    for (int64_t row = 0; row < queries && heads > 0; row += tileQueries) {
      area.rows = {row, std::min(row + tileQueries, queries)};
      auto [begin, end] = findSeenKeys(mask, area.rows, queries, keys);
      area.k = {};
      area.fields = {std::nullopt, leftpad};
      if (begin < end) {
        area.fields[0] = begin += leftpad;
        int64_t origin = leftpad - leftpad % space.getAlign();
        begin -= (begin - origin) % (isInvariant ? tileKeys : space.getAlign());
        area.k = {begin, end + leftpad};
      }
      for (area.head = 0; area.head < heads; area.head += space.getPack())
        if (!add(area))
          return false;
    }
    return true;
  }

  /// A plan that is made ahead cannot ask the launch.
  static constexpr int64_t kWorkersAhead = 132;

  ServingSpaceAttr space;
  bool isInvariant;
};
} // namespace

std::unique_ptr<SpaceReference>
ServingSpaceAttr::getReference(ScheduleOp &schedule) const {
  return std::make_unique<ServingReference>(schedule, *this);
}
