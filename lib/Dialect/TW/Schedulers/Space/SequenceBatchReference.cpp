//===- SequenceBatchReference.cpp - Problems of sequences -----------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "SequenceBatchReference.h"

#include "Offsets.h"

using namespace mlir;
using namespace mlir::tw;
using tilework::Status;
using Operand = BatchOperand;

static constexpr int64_t kNoBound = AttentionKind::kNoBound;

SmallVector<ProblemKey> SequenceBatchReference::listKeys() const {
  constexpr bool kOptional = true;
  constexpr auto kSize = ProblemKey::Size, kList = ProblemKey::List;
  return {{"heads"},
          {"kv_heads", kSize, kOptional},
          {"q_lens", kList},
          {"kv_lens", kList, kOptional},
          {"leftpad", kList, kOptional},
          {"causal", ProblemKey::Flag, kOptional, {0}},
          {"window", kList, kOptional, {kNoBound, kNoBound}, kNoBound},
          {"chunk", kSize, kOptional, {0}}};
}

ProblemKey SequenceBatchReference::getFixedKey(StringRef name, int64_t value) {
  return {name.str(), ProblemKey::Size, /*isOptional=*/true,
          {value},    /*least=*/1,      ProblemKey::Fixed};
}

Status SequenceBatchReference::complete(Problem &problem) const {
  if (!problem.has("kv_heads"))
    problem.set("kv_heads", problem.get("heads"));
  SmallVector<int64_t> queries(problem.getList("q_lens"));
  if (!problem.has("kv_lens"))
    problem.editList("kv_lens") = queries;
  if (problem.editList("leftpad").empty())
    problem.editList("leftpad").assign(queries.size(), 0);
  for (const char *key : {"kv_lens", "leftpad"})
    if (size_t size = problem.getList(key).size(); size != queries.size())
      return Status::invalid("'q_lens' has ", queries.size(),
                             " sequences, but '", key, "' has ", size);
  for (auto [keys, leftpad] :
       llvm::zip_equal(problem.getList("kv_lens"), problem.getList("leftpad")))
    if (leftpad > keys)
      return Status::invalid("a sequence of ", keys,
                             " keys has a 'leftpad' of ", leftpad);
  if (problem.getList("window").size() != 2)
    return Status::invalid("'window' must have two sides: left and right");
  TILEWORK_TRY(checkOffsets(problem, "q_lens"));
  TILEWORK_TRY(checkOffsets(problem, "kv_lens"));
  return checkOperands(problem);
}

void SequenceBatchReference::drawSequences(
    Chooser &chooser, Problem &problem, int64_t most,
    function_ref<Bounds(int64_t)> bound) const {
  // One choice for all masks keeps an exhaustive check small.
  enum Mask : uint8_t { None, Causal, Window, Band, Chunks, Padded, Count };
  int64_t mask = has(Operand::Leftpad) ? chooser.below(Count)
                 : has(Operand::Right) ? chooser.below(Window)
                                       : int64_t{None};
  problem.set("causal", mask != None && mask != Band);
  problem.editList("window") = {
      mask == Window || mask == Band ? chooser.size(tileKeys, 40) : kNoBound,
      mask == Band ? tileKeys + 1 : kNoBound};
  problem.set("chunk", mask >= Chunks ? chooser.size(tileKeys, 40) : 0);

  SmallVector<int64_t> queries, keys, leftpads;
  for (int64_t sequence : llvm::seq(std::min(most, chooser.count(11)))) {
    queries.push_back(
        sequence > 0 && !has(Operand::QueryOffsets)
            ? queries[0]
            : chooser.size(tileQueries, bound(sequence).queryTiles));
    keys.push_back(sequence > 0 && !has(Operand::KeyOffsets)
                       ? keys[0]
                       : chooser.size(tileKeys, bound(sequence).keyTiles));
    leftpads.push_back(mask == Padded ? keys.back() / (2 + sequence) : 0);
  }
  problem.editList("q_lens") = queries;
  problem.editList("kv_lens") = keys;
  problem.editList("leftpad") = leftpads;
}

SpaceReference::Operands
SequenceBatchReference::getOperands(const Problem &problem) const {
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
          List(problem.getList("leftpad"))};
}

Status SequenceBatchReference::cover(const Problem &problem,
                                     AddArea add) const {
  bool isPacked = !llvm::all_equal(problem.getList("q_lens"));
  Area area;
  for (auto [queries, stored, leftpad] :
       llvm::zip_equal(problem.getList("q_lens"), problem.getList("kv_lens"),
                       problem.getList("leftpad"))) {
    int64_t first = isPacked ? area.groupRows.end : 0;
    area.groupRows = {first, first + queries};
    if (!coverSequence(problem, {queries, stored - leftpad, leftpad}, area,
                       add))
      break;
    ++area.group;
  }
  return {};
}

AttentionKind SequenceBatchReference::getMask(const Problem &problem) {
  AttentionKind mask;
  mask.isCausal = problem.get("causal") != 0;
  mask.left = problem.getList("window")[0];
  mask.right = problem.getList("window")[1];
  mask.chunk = problem.get("chunk");
  return mask;
}

Status SequenceBatchReference::checkOperands(const Problem &problem) const {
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
                             SequenceBatch::listOperands()[operand].name.str(),
                             "', which the schedule leaves out");
  return {};
}
