//===- ServingReference.cpp - What a serving batch must cover -------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Attention.h"
#include "Offsets.h"
#include "ServingPlan.h"

using namespace mlir;
using namespace mlir::tw;
using tilework::Status;
using Operand = ServingOperand;

namespace {
class ServingReference : public SpaceReference {
public:
  ServingReference(ScheduleOp schedule, ServingSpaceAttr space)
      : tile(schedule.getTile()), space(space),
        numOperands(schedule.getProblem().size()),
        isInvariant(splitsInvariantly(schedule.getScheduler())) {}

  std::string getName() const override { return "a serving batch"; }

  SmallVector<ProblemKey> listKeys() const override {
    constexpr bool kOptional = true;
    constexpr auto kSize = ProblemKey::Size, kList = ProblemKey::List;
    return {{"heads"},
            {"kv_heads", kSize, kOptional},
            {"q_lens", kList},
            {"kv_lens", kList, kOptional},
            {"leftpad", kList, kOptional},
            {"causal", ProblemKey::Flag, kOptional, {0}},
            {"window", kList, kOptional, {kNoBound, kNoBound}, kNoBound},
            {"chunk", kSize, kOptional, {0}},
            {"pack", kSize, kOptional, {space.getPack()}, 1, ProblemKey::Fixed},
            {"depth",
             kSize,
             kOptional,
             {findDepth(space.getKeyBytes())},
             1,
             ProblemKey::Fixed}};
  }

  Status complete(Problem &problem) const override {
    if (!problem.has("kv_heads"))
      problem.set("kv_heads", llvm::divideCeilSigned(problem.get("heads"),
                                                     space.getPack()));
    SmallVector<int64_t> queries(problem.getList("q_lens"));
    if (!problem.has("kv_lens"))
      problem.editList("kv_lens") = queries;
    if (problem.editList("leftpad").empty())
      problem.editList("leftpad").assign(queries.size(), 0);
    for (const char *key : {"kv_lens", "leftpad"})
      if (size_t size = problem.getList(key).size(); size != queries.size())
        return Status::invalid("'q_lens' has ", queries.size(),
                               " sequences, but '", key, "' has ", size);
    for (auto [keys, leftpad] : llvm::zip_equal(problem.getList("kv_lens"),
                                                problem.getList("leftpad")))
      if (leftpad > keys)
        return Status::invalid("a sequence of ", keys,
                               " keys has a 'leftpad' of ", leftpad);
    if (problem.getList("window").size() != 2)
      return Status::invalid("'window' must have two sides: left and right");
    if (problem.get("pack") != space.getPack())
      return Status::invalid("the schedule packs ", space.getPack(),
                             " heads, which the problem must say too");
    TILEWORK_TRY(checkOffsets(problem, "q_lens"));
    TILEWORK_TRY(checkOffsets(problem, "kv_lens"));
    return checkOperands(problem);
  }

  void draw(Chooser &chooser, Problem &problem) const override {
    problem.set("kv_heads", 1 + chooser.count(3));
    problem.set("heads", problem.get("kv_heads") * space.getPack() *
                             (1 + chooser.count(1)));
    // One choice for all masks keeps an exhaustive check small.
    enum Mask : uint8_t { None, Causal, Window, Band, Chunks, Padded, Count };
    int64_t mask = has(Operand::Leftpad) ? chooser.below(Count)
                   : has(Operand::Right) ? chooser.below(Window)
                                         : None;
    problem.set("causal", mask != None && mask != Band);
    problem.editList("window") = {
        mask == Window || mask == Band ? chooser.size(tile[1], 40) : kNoBound,
        mask == Band ? tile[1] + 1 : kNoBound};
    problem.set("chunk", mask >= Chunks ? chooser.size(tile[1], 40) : 0);

    SmallVector<int64_t> queries, keys, leftpads;
    int64_t most = space.getCapacity() ? space.getCapacity() : INT32_MAX;
    for (int64_t sequence : llvm::seq(std::min(most, chooser.count(11)))) {
      // Most sequences of a serving batch are decodes.
      queries.push_back(sequence > 0 && !has(Operand::QueryOffsets)
                            ? queries[0]
                            : chooser.size(tile[0], sequence % 3 == 0 ? 4 : 1));
      keys.push_back(sequence > 0 && !has(Operand::KeyOffsets)
                         ? keys[0]
                         : chooser.size(tile[1], sequence % 2 == 0 ? 300 : 20));
      leftpads.push_back(mask == Padded ? keys.back() / (2 + sequence) : 0);
    }
    problem.editList("q_lens") = queries;
    problem.editList("kv_lens") = keys;
    problem.editList("leftpad") = leftpads;
  }

  Operands getOperands(const Problem &problem) const override {
    using List = SmallVector<int64_t>;
    ArrayRef<int64_t> queries = problem.getList("q_lens"),
                      keys = problem.getList("kv_lens");
    auto sequences = static_cast<int64_t>(queries.size());
    bool isPacked = !llvm::all_equal(queries);
    // Either array can give the lengths of the keys.
    bool isUsed = has(Operand::Used) && !isPacked;
    AttentionKind mask = getMask(problem);
    return {{sequences},
            {problem.get("heads")},
            {problem.get("kv_heads")},
            {isPacked || queries.empty() ? llvm::sum_of(queries) : queries[0]},
            {keys.empty() ? 0 : *llvm::max_element(keys)},
            isPacked ? toOffsets(queries) : List(),
            isUsed ? List() : toOffsets(keys),
            isUsed ? List(keys) : List(),
            {mask.isCausal ? 0 : mask.right},
            {mask.left},
            {mask.chunk},
            List(problem.getList("leftpad")),
            {space.getCapacity() == 0 ? kWorkersAhead : 0},
            List(space.getCapacity() == 0 ? ServingPlan::countWords(sequences)
                                          : 0)};
  }

  Status cover(const Problem &problem, AddArea add) const override {
    AttentionKind mask = getMask(problem);
    bool isPacked = !llvm::all_equal(problem.getList("q_lens"));
    int64_t heads = problem.get("heads");
    Area area;
    for (auto [queries, stored, leftpad] :
         llvm::zip_equal(problem.getList("q_lens"), problem.getList("kv_lens"),
                         problem.getList("leftpad"))) {
      int64_t first = isPacked ? area.groupRows.end : 0,
              keys = stored - leftpad;
      area.groupRows = {first, first + queries};
      for (int64_t row = 0; row < queries && heads > 0; row += tile[0]) {
        area.rows = {row, std::min(row + tile[0], queries)};
        int64_t begin = findSeenKeys(mask, row + keys - queries, keys).begin;
        int64_t end =
            findSeenKeys(mask, area.rows.end - 1 + keys - queries, keys).end;
        area.k = {};
        area.fields = {std::nullopt, leftpad};
        if (begin < end) {
          area.fields[0] = begin += leftpad;
          int64_t origin = leftpad - leftpad % space.getAlign();
          begin -=
              (begin - origin) % (isInvariant ? tile[1] : space.getAlign());
          area.k = {begin, end + leftpad};
        }
        for (area.head = 0; area.head < heads; area.head += space.getPack())
          if (!add(area))
            return {};
      }
      ++area.group;
    }
    return {};
  }

private:
  static constexpr int64_t kNoBound = AttentionKind::kNoBound;
  /// A plan that is made ahead cannot ask the launch.
  static constexpr int64_t kWorkersAhead = 132;

  bool has(Operand::Index operand) const { return operand < numOperands; }

  static AttentionKind getMask(const Problem &problem) {
    AttentionKind mask;
    mask.isCausal = problem.get("causal") != 0;
    mask.left = problem.getList("window")[0];
    mask.right = problem.getList("window")[1];
    mask.chunk = problem.get("chunk");
    return mask;
  }

  /// Refuses a problem that needs an operand which the schedule leaves out.
  Status checkOperands(const Problem &problem) const {
    AttentionKind mask = getMask(problem);
    for (auto [operand, isNeeded] :
         {std::pair(Operand::QueryOffsets,
                    !llvm::all_equal(problem.getList("q_lens"))),
          {Operand::KeyOffsets, !llvm::all_equal(problem.getList("kv_lens"))},
          {Operand::Right, mask.isCausal || mask.right != kNoBound},
          {Operand::Left, mask.left != kNoBound},
          {Operand::Chunk, mask.chunk != 0},
          {Operand::Leftpad, llvm::sum_of(problem.getList("leftpad")) != 0}})
      if (isNeeded && !has(operand))
        return Status::invalid("the problem needs the operand '",
                               space.listOperands(nullptr)[operand].name.str(),
                               "', which the schedule leaves out");
    return {};
  }

  ArrayRef<int64_t> tile;
  ServingSpaceAttr space;
  size_t numOperands;
  bool isInvariant;
};
} // namespace

std::unique_ptr<SpaceReference>
ServingSpaceAttr::getReference(ScheduleOp &schedule) const {
  return std::make_unique<ServingReference>(schedule, *this);
}
