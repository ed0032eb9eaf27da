//===- BuiltinProblems.cpp - Spaces without a kernel ----------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "BuiltinProblems.h"

#include "Dialect/TW/Schedulers/Space/Attention.h"

using namespace mlir;
using namespace mlir::tw;
namespace json = llvm::json;

static constexpr size_t kBroadcastOperands = 8, kCountedListOperands = 6;

/// Returns the integers of a key. Reading the problem reports bad values.
static SmallVector<int64_t> peek(const json::Object &problem, StringRef key) {
  SmallVector<int64_t> integers;
  if (const json::Array *list = problem.getArray(key))
    for (const json::Value &element : *list)
      integers.push_back(element.getAsInteger().value_or(0));
  else if (std::optional<int64_t> integer = problem.getInteger(key))
    integers.push_back(*integer);
  return integers;
}

static Attribute chooseAttention(const json::Object &problem,
                                 MLIRContext *context) {
  auto get = [&](StringRef key, size_t index, int64_t fallback, int64_t least) {
    SmallVector<int64_t> values = peek(problem, key);
    return std::clamp<int64_t>(index < values.size() ? values[index] : fallback,
                               least, INT32_MAX);
  };
  constexpr int64_t kNoBound = AttentionKind::kNoBound;
  // A key and a value have 16-bit elements.
  AttentionKind kind = {
      problem.getBoolean("causal").value_or(get("causal", 0, 0, 0) != 0),
      4 * std::min(get("depth", 0, 128, 1), kMaxCheckedDepth),
      get("window", 0, kNoBound, kNoBound),
      get("window", 1, kNoBound, kNoBound), get("chunk", 0, 0, 0)};
  if (llvm::all_equal(peek(problem, "q_lens")) &&
      llvm::all_equal(peek(problem, "kv_lens")))
    return AttentionSpaceAttr::get(context, kind);
  return RaggedAttentionSpaceAttr::get(context, kind);
}

/// Makes `spec` a schedule over `serving`, with all its operands.
static void chooseServing(int64_t pack, int64_t capacity, ScheduleSpec &spec) {
  constexpr int64_t kRows = 128, kKeys = 128, kKeyBytes = 512;
  spec.space = cast<SpaceAttrInterface>(ServingSpaceAttr::get(
      spec.scheduler.getContext(), pack, /*align=*/1, kKeyBytes, capacity));
  spec.numOperands = spec.space.listOperands(/*user=*/nullptr).size();
  if (spec.tile.empty())
    spec.tile = {kRows / pack, kKeys};
}

static void chooseServing(const json::Object &problem, ScheduleSpec &spec) {
  constexpr int64_t kMaxPack = 64, kMaxCapacity = 1 << 14;
  auto get = [&](StringRef key, int64_t fallback) {
    SmallVector<int64_t> values = peek(problem, key);
    return std::max<int64_t>(1, values.empty() ? fallback : values.front());
  };
  int64_t ratio = get("heads", 1) / get("kv_heads", get("heads", 1));
  auto sequences = static_cast<int64_t>(peek(problem, "q_lens").size());
  chooseServing(
      std::min(get("pack", ratio), kMaxPack),
      sequences > kMaxCapacity ? 0 : std::max<int64_t>(sequences, 128), spec);
}

/// Makes `spec` a schedule over `attention_backward`, with all its operands.
static void chooseBackward(ScheduleSpec &spec) {
  spec.space = cast<SpaceAttrInterface>(
      AttentionBackwardSpaceAttr::get(spec.scheduler.getContext()));
  spec.numOperands = spec.space.listOperands(/*user=*/nullptr).size();
}

bool tw::isOnlyMask(const json::Object &problem) {
  return !problem.empty() && llvm::all_of(problem, [](const auto &entry) {
    return llvm::is_contained<StringRef>({"causal", "chunk", "window"},
                                         StringRef(entry.first));
  });
}

void tw::chooseSpace(const json::Object &problem, MLIRContext &context,
                     ScheduleSpec &spec) {
  auto has = [&](auto... keys) { return (problem.get(keys) || ...); };
  if (spec.scheduler.getSteps())
    return chooseBackward(spec);
  if (has("pack", "leftpad") || isa<SplitKVAttr>(spec.scheduler.getSplit()))
    return chooseServing(problem, spec);
  Attribute space = MatmulSpaceAttr::get(&context);
  if (has("q_lens", "heads") || isOnlyMask(problem))
    space = chooseAttention(problem, &context);
  else if (has("rows"))
    space = GroupedSpaceAttr::get(&context, /*ends=*/false);
  else if (has("batch"))
    space = BatchedSpaceAttr::get(&context);
  else if (has("k_lens"))
    space = GroupedKSpaceAttr::get(&context, /*ends=*/false);
  else if (has("tile_rows", "tile_columns"))
    space = TileListSpaceAttr::get(&context);
  spec.space = cast<SpaceAttrInterface>(space);
  if (isa<BatchedSpaceAttr>(space) &&
      has("a_repeat", "a_count", "b_repeat", "b_count"))
    spec.numOperands = kBroadcastOperands;
}

SmallVector<ScheduleSpec> tw::listBuiltinSpaces(const ScheduleSpec &spec) {
  MLIRContext *context = spec.scheduler.getContext();
  SmallVector<ScheduleSpec> specs;
  auto add = [&](Attribute space, size_t numOperands = 0) {
    specs.push_back({spec.scheduler, cast<SpaceAttrInterface>(space), spec.tile,
                     numOperands, spec.symbols});
  };
  if (spec.scheduler.getSteps()) {
    chooseBackward(specs.emplace_back(spec));
    return specs;
  }
  if (isa<SplitKVAttr>(spec.scheduler.getSplit())) {
    for (int64_t pack : {1, 4})
      chooseServing(pack, /*capacity=*/pack == 1 ? 128 : 0,
                    specs.emplace_back(spec));
    return specs;
  }
  if (spec.tile.size() != 2) {
    add(MatmulSpaceAttr::get(context));
    add(GroupedSpaceAttr::get(context, /*ends=*/false));
    add(BatchedSpaceAttr::get(context));
    add(GroupedKSpaceAttr::get(context, /*ends=*/false));
    if (!spec.scheduler.getOrder() &&
        spec.scheduler.getWorkerShape().size() == 1)
      add(TileListSpaceAttr::get(context), kCountedListOperands);
    return specs;
  }
  AttentionKind causal = {/*isCausal=*/true}, windowed, chunked = causal;
  windowed.left = 2 * spec.tile[1] + 1;
  windowed.right = spec.tile[1];
  chunked.chunk = 3 * spec.tile[0];
  for (AttentionKind kind : {AttentionKind(), causal, windowed})
    add(AttentionSpaceAttr::get(context, kind));
  for (AttentionKind kind : {AttentionKind(), causal, chunked})
    add(RaggedAttentionSpaceAttr::get(context, kind));
  return specs;
}

std::optional<json::Object> tw::getRequest(const Problem &problem,
                                           Attribute space) {
  if (isa<BatchedSpaceAttr, GroupedSpaceAttr, MatmulSpaceAttr>(space)) {
    bool isGrouped = problem.has("rows");
    ArrayRef<int64_t> rows = problem.getList(isGrouped ? "rows" : "m");
    return json::Object{
        {"m", llvm::sum_of(rows)},
        {"n", problem.get("n")},
        {"k", problem.get("k")},
        {"batch", problem.has("batch") ? problem.get("batch") : 1},
        {"groups", isGrouped ? rows.size() : 0},
        {"scales", isGrouped}};
  }
  if (!problem.has("q_lens") ||
      isa<AttentionBackwardSpaceAttr, ServingSpaceAttr>(space) ||
      problem.get("chunk") != 0 ||
      llvm::count(problem.getList("window"), AttentionKind::kNoBound) != 2)
    return std::nullopt;
  auto findLongest = [](ArrayRef<int64_t> lengths) {
    return lengths.empty() ? 0 : *llvm::max_element(lengths);
  };
  ArrayRef<int64_t> queries = problem.getList("q_lens");
  return json::Object{{"sequences", queries.size()},
                      {"queries", llvm::sum_of(queries)},
                      {"max_queries", findLongest(queries)},
                      {"max_keys", findLongest(problem.getList("kv_lens"))},
                      {"heads", problem.get("heads")},
                      {"key_heads", problem.get("kv_heads")},
                      {"depth", problem.get("depth")},
                      {"causal", problem.get("causal") != 0},
                      {"ragged", isa<RaggedAttentionSpaceAttr>(space)}};
}
