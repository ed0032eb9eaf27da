//===- AttentionReference.cpp - What attention must cover -----------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Attention.h"
#include "Offsets.h"

using namespace mlir;
using namespace mlir::tw;
using tilework::Status;

/// Returns the keys that the query at `position` sees.
static Area::Range findKeysSeenAt(AttentionKind kind, int64_t position,
                                  int64_t keys) {
  Area::Range seen = {0, keys};
  auto keep = [&](int64_t begin, int64_t end) {
    seen = {std::max(seen.begin, begin), std::clamp<int64_t>(end, 0, seen.end)};
  };
  if (kind.isCausal)
    keep(0, position + 1);
  if (kind.left != AttentionKind::kNoBound)
    keep(position - kind.left, keys);
  if (kind.right != AttentionKind::kNoBound)
    keep(0, position + kind.right + 1);
  if (kind.chunk != 0) {
    int64_t begin = llvm::divideFloorSigned(position, kind.chunk) * kind.chunk;
    keep(begin, begin + kind.chunk);
  }
  return seen;
}

Area::Range tw::findSeenKeys(AttentionKind kind, Area::Range rows,
                             int64_t queries, int64_t keys) {
  return {findKeysSeenAt(kind, rows.begin + keys - queries, keys).begin,
          findKeysSeenAt(kind, rows.end - 1 + keys - queries, keys).end};
}

namespace {
class AttentionReference : public SpaceReference {
public:
  AttentionReference(ScheduleOp schedule, AttentionKind kind, bool isRagged)
      : tile(schedule.getTile()), kind(kind), isRagged(isRagged) {}

  std::string getName() const override { return "attention"; }

  SmallVector<ProblemKey> listKeys() const override {
    constexpr bool kOptional = true;
    auto fixed = [](const char *name, ProblemKey::Kind kind,
                    ArrayRef<int64_t> fallback, int64_t least = 0) {
      return ProblemKey{name,      kind,
                        kOptional, SmallVector<int64_t>(fallback),
                        least,     ProblemKey::Fixed};
    };
    return {{"heads"},
            {"kv_heads", ProblemKey::Size, kOptional},
            {"q_lens", ProblemKey::List},
            {"kv_lens", ProblemKey::List, kOptional},
            fixed("causal", ProblemKey::Flag, {0}),
            fixed("window", ProblemKey::List, {kNoBound, kNoBound}, kNoBound),
            fixed("chunk", ProblemKey::Size, {0}),
            fixed("depth", ProblemKey::Size, {findDepth(kind.keyBytes)}, 1)};
  }

  Status complete(Problem &problem) const override {
    if (!problem.has("kv_heads"))
      problem.set("kv_heads", problem.get("heads"));
    ArrayRef<int64_t> queries = problem.getList("q_lens");
    if (!problem.has("kv_lens"))
      problem.editList("kv_lens").assign(queries);
    ArrayRef<int64_t> keys = problem.getList("kv_lens");
    if (keys.size() != queries.size())
      return Status::invalid("'q_lens' has ", queries.size(),
                             " sequences, but 'kv_lens' has ", keys.size());
    if (problem.get("depth") > kMaxCheckedDepth)
      return Status::invalid("'depth' is ", problem.get("depth"),
                             ", but must be at most ", kMaxCheckedDepth);
    TILEWORK_TRY(checkMask(problem));
    if (isRagged) {
      TILEWORK_TRY(checkOffsets(problem, "q_lens"));
      return checkOffsets(problem, "kv_lens");
    }
    if (!llvm::all_equal(queries) || !llvm::all_equal(keys))
      return Status::invalid(
          "the schedule takes sequences of equal lengths only");
    return {};
  }

  void draw(Chooser &chooser, Problem &problem) const override {
    problem.set("causal", kind.isCausal);
    problem.editList("window") = {kind.left, kind.right};
    problem.set("chunk", kind.chunk);
    problem.set("kv_heads", 1 + chooser.count(4));
    problem.set("heads", problem.get("kv_heads") * (1 + chooser.count(2)));
    SmallVector<int64_t> queries, keys;
    for (int64_t sequence : llvm::seq(chooser.count(5))) {
      bool repeats = !isRagged && sequence > 0;
      queries.push_back(repeats ? queries[0] : chooser.size(tile[0], 8));
      // Long keys give `longest_first` several sections.
      keys.push_back(repeats ? keys[0] : chooser.size(tile[1], 500));
    }
    problem.editList("q_lens") = queries;
    problem.editList("kv_lens") = keys;
  }

  Operands getOperands(const Problem &problem) const override {
    ArrayRef<int64_t> queries = problem.getList("q_lens"),
                      keys = problem.getList("kv_lens");
    auto findLongest = [](ArrayRef<int64_t> lengths) {
      return lengths.empty() ? 0 : *llvm::max_element(lengths);
    };
    Operands operands = {{isRagged ? llvm::sum_of(queries)
                                   : static_cast<int64_t>(queries.size())},
                         {problem.get("heads")},
                         {problem.get("kv_heads")},
                         {findLongest(queries)},
                         {findLongest(keys)}};
    if (isRagged)
      operands.append({toOffsets(queries), toOffsets(keys)});
    operands.emplace_back(keys);
    return operands;
  }

  Status cover(const Problem &problem, AddArea add) const override {
    int64_t heads = problem.get("heads");
    Area area;
    area.columns.end = 1;
    for (auto [queries, keys] : llvm::zip_equal(problem.getList("q_lens"),
                                                problem.getList("kv_lens"))) {
      int64_t first = isRagged ? area.groupRows.end : 0;
      area.groupRows = {first, first + queries};
      for (int64_t row = 0; row < queries && heads > 0; row += tile[0]) {
        area.rows = {row, std::min(row + tile[0], queries)};
        area.k = findSeenKeys(kind, area.rows, queries, keys);
        area.k.begin = area.k.begin / tile[1] * tile[1];
        for (area.head = 0; area.head < heads; ++area.head)
          if (!add(area))
            return {};
      }
      ++area.group;
    }
    return {};
  }

private:
  static constexpr int64_t kNoBound = AttentionKind::kNoBound;

  Status checkMask(const Problem &problem) const {
    ArrayRef<int64_t> window = problem.getList("window");
    if (window.size() != 2)
      return Status::invalid("'window' must have two sides: left and right");
    if (problem.get("causal") != kind.isCausal)
      return Status::invalid(
          "only one of the schedule and the problem is causal");
    if (window[0] != kind.left || window[1] != kind.right ||
        problem.get("chunk") != kind.chunk)
      return Status::invalid("the schedule has the window [", kind.left, ", ",
                             kind.right, "] and chunks of ", kind.chunk,
                             ", which the problem must have too");
    return {};
  }

  ArrayRef<int64_t> tile;
  AttentionKind kind;
  bool isRagged;
};
} // namespace

std::unique_ptr<SpaceReference>
AttentionSpaceAttr::getReference(ScheduleOp &schedule) const {
  return std::make_unique<AttentionReference>(schedule, getKind(),
                                              /*isRagged=*/false);
}

std::unique_ptr<SpaceReference>
RaggedAttentionSpaceAttr::getReference(ScheduleOp &schedule) const {
  return std::make_unique<AttentionReference>(schedule, getKind(),
                                              /*isRagged=*/true);
}
