//===- Serving.cpp - Variants of the serving kernel -----------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The device decides the splits and the order, so the host chooses only the
// tile, from what does not change between the steps of a server.

#include "Tuning/Family.h"

#include "Dialect/TW/Schedulers/Space/ServingPlan.h"

#include <numeric>

using namespace mlir;
using namespace mlir::tw;
using tilework::Status;

namespace {
/// What the host knows of a call of kernels/serving.mlir.
struct ServingShape {
  /// `queries` counts those of all sequences.
  int64_t sequences = 1, queries = 0;
  /// Bounds for one sequence.
  int64_t maxQueries = 0, maxKeys = 0;
  int64_t heads = 1, keyHeads = 1, depth = 128, valueDepth = 128;
  /// The page size of a paged KV cache, or 0.
  int64_t page = 0;
  /// The most keys that a query sees through a window, or 0.
  int64_t window = 0;
  /// The kernel's parameters `local` and `softcap`.
  bool isLocal = false, isCapped = false;
  /// Those of kernels/flex_attention.mlir.
  bool hasScoreMod = false, hasMaskMod = false;
};

class ServingPlanner {
public:
  ServingPlanner(const ServingShape &shape, const Search &search)
      : shape(shape), search(search) {}

  void list(std::vector<Variant> &variants) const {
    Ranking<int64_t> ranking(search);
    for (int64_t keys : listBlocks())
      ranking.offer(keys, makeEstimator(keys)(Costs()).total);
    for (int64_t keys : ranking.getPlans())
      variants.push_back(describe(keys));
  }

private:
  static constexpr int64_t kElementBytes = 2, kPanel = 64;
  static constexpr int64_t kOpenPartitions = 4;
  /// The plans that a CTA makes for itself, by their sequences. A larger one
  /// takes less time in a launch of its own.
  static constexpr int64_t kCapacities[] = {1024, 256, 128};

  /// Returns the most heads that fill at least three quarters of the rows.
  int64_t choosePack() const {
    int64_t ratio = shape.heads / shape.keyHeads;
    if (ratio >= 1 &&
        std::max<int64_t>(shape.maxQueries, 1) * ratio <= kWarpgroupRows)
      return ratio;
    int64_t pack = std::clamp<int64_t>(ratio, 1, kWarpgroupRows);
    while (ratio % pack != 0 || 4 * (kWarpgroupRows % pack) > kWarpgroupRows)
      --pack;
    // The heads of a single KV head need not fill their last pack.
    constexpr int64_t kUsualPack = 8;
    if (shape.keyHeads == 1 && ratio > kWarpgroupRows && pack < kUsualPack)
      return shape.maxQueries == 1 ? kWarpgroupRows : kUsualPack;
    return pack;
  }

  /// A worker that combines its own splits holds two tiles of results.
  bool holdsTwoResults() const { return isInvariant && valueDepth <= 128; }

  int64_t chooseRows() const {
    bool isCrowded = valueDepth > 192 || (holdsTwoResults() && depth > 128) ||
                     (valueDepth > 128 && (gathersRows || depth > 192));
    bool fitsTwo = search.chip.hasAsyncMma()
                       ? !isCrowded
                       : std::max(depth, valueDepth) <= 128;
    return fitsTwo && shape.maxQueries * pack > kWarpgroupRows
               ? 2 * kWarpgroupRows
               : kWarpgroupRows;
  }

  SmallVector<int64_t> listBlocks() const {
    int64_t deepest = std::max(depth, valueDepth);
    if (!search.chip.hasAsyncMma())
      return {countMmaSyncKeys(
          search.chip, static_cast<int64_t>(llvm::PowerOf2Ceil(deepest)))};
    if (deepest > 128)
      return {valueDepth <= 128 && depth <= 192 ? 96 : 64};
    // A window's keys may fill narrower blocks better. Pages would not divide
    // them, and the bits of a row depend on them.
    if (shape.window != 0 && shape.window < shape.maxKeys && shape.page == 0 &&
        !isInvariant && rows > kWarpgroupRows)
      return {128, 96, 80};
    return {128};
  }

  struct Stages {
    int64_t keys, values;
  };

  int64_t countSlotBytes(int64_t keys, Stages stages) const {
    return kElementBytes * keys *
           (stages.keys * depth + stages.values * valueDepth);
  }

  bool readsOnce() const {
    return shape.maxQueries * shape.heads <= rows * shape.keyHeads &&
           pack * shape.keyHeads == shape.heads;
  }

  bool fits(int64_t keys, Stages stages, int64_t capacity) const {
    // For the barriers, and for the items that the producer passes on.
    constexpr int64_t kRest = 512, kWordBytes = 4;
    int64_t plan =
        capacity ? kWordBytes * ServingPlan::countWords(capacity) : 0;
    return kElementBytes * rows * depth + countSlotBytes(keys, stages) +
               countStagingBytes(search.chip,
                                 rows / kWarpgroupRows * kWarpgroupWarps) +
               static_cast<int64_t>(
                   llvm::alignTo(plan, SharedLayout::kAlignment)) +
               kRest <=
           search.chip.sharedBytesPerCta;
  }

  /// Returns the stages, and the capacity of the plan beside them.
  std::pair<Stages, int64_t> shareMemory(int64_t keys) const {
    static constexpr Stages kStages[] = {{4, 4}, {3, 3}, {2, 3}, {2, 2}};
    ArrayRef<Stages> choices =
        ArrayRef(kStages).take_back(!search.chip.hasAsyncMma()  ? 1
                                    : depth + valueDepth <= 128 ? 4
                                                                : 3);
    // More reads in flight lower the memory's bandwidth.
    constexpr int64_t kMostStreamedBytes = 128 << 10;
    while (rows == kWarpgroupRows && readsOnce() && choices.size() > 1 &&
           countSlotBytes(keys, choices.front()) > kMostStreamedBytes)
      choices = choices.drop_front();
    for (Stages stages : choices)
      for (int64_t capacity : kCapacities)
        if (shape.sequences <= capacity && fits(keys, stages, capacity))
          return {stages, capacity};
    while (choices.size() > 1 && !fits(keys, choices.front(), /*capacity=*/0))
      choices = choices.drop_front();
    return {choices.front(), 0};
  }

  PartialScheduler chooseScheduler() const {
    const SchedulerCache &parts = *search.schedulers;
    PartialScheduler chosen = search.given, usual;
    bool isLocal = chosen.reduction && chosen.reduction.isLocal();
    usual.dispatch = isLocal ? parts.persistent : parts.queue;
    bool spills = isInvariant && !holdsTwoResults();
    if (!isLocal && !spills &&
        !isa_and_present<ClusterLaunchControlAttr, TransientAttr>(
            chosen.dispatch))
      usual.split = SplitKVAttr::get(parts.context, isInvariant);
    // A few decodes have many splits each, which one worker is slow to combine.
    if (usual.split && !isInvariant && rows == kWarpgroupRows)
      usual.reduction = TreeAttr::get(parts.context);
    return chosen.merge(usual);
  }

  bool hasMaskAndMore() const {
    return shape.hasMaskMod && (shape.hasScoreMod || shape.isLocal);
  }

  /// Returns true if Q stays in registers. test_spills.py checks this rule and
  /// the next.
  bool keepsQueries() const {
    if (search.chip.hasTcgen05())
      return false;
    bool isCrowded = rows > kWarpgroupRows &&
                     (gathersRows || hasMaskAndMore() ||
                      (shape.isLocal && (shape.isCapped || isInvariant)));
    return depth + valueDepth <= (isCrowded ? 128 : 256);
  }

  /// The producer reads the plan, so it gets what two consumers can spare.
  int64_t countLoadingRegisters() const {
    if (rows <= kWarpgroupRows)
      return 0;
    if (depth + valueDepth <= 128 || (gathersRows && depth > 128))
      return 88;
    if (keepsQueries() || (hasMaskAndMore() && !gathersRows))
      return 56;
    // Without splits its decoding needs more there, and the consumers less.
    return search.chip.hasTcgen05() && depth <= 128 && !gathersRows &&
                   !isa_and_present<SplitKVAttr>(chooseScheduler().split)
               ? 88
               : 72;
  }

  Variant describe(int64_t keys) const {
    auto [stages, capacity] = shareMemory(keys);
    int64_t piece = shape.page == 0 ? 0
                    : gathersRows   ? 1
                                    : std::gcd(shape.page, keys & -keys);
    Variant variant;
    variant.parameters = {
        {"BM", std::to_string(rows)},
        {"BN", std::to_string(keys)},
        {"depth", std::to_string(depth)},
        {"v_depth", std::to_string(valueDepth)},
        {"pack", std::to_string(pack)},
        {"stages", std::to_string(stages.keys)},
        {"v_stages", std::to_string(stages.values)},
        {"capacity", std::to_string(capacity)},
        {"piece", std::to_string(piece)},
        {"q_in_registers", keepsQueries() ? "true" : "false"},
        {"loading_regs", std::to_string(countLoadingRegisters())},
        {"streaming", readsOnce() ? "true" : "false"},
        {"scheduler", search.schedulers->spell(chooseScheduler())}};
    if (search.chip.hasTcgen05())
      variant.parameters["overlaps"] = "true";
    if (leavesPartitionsOpen(search.given))
      variant.partitions = kOpenPartitions;
    variant.estimate = makeEstimator(keys);
    return variant;
  }

  std::function<Estimate(const Costs &)> makeEstimator(int64_t keys) const {
    // Without a third slot, an item's first keys arrive late.
    constexpr double kLateKeysUs = 0.4;
    double late = shareMemory(keys).first.keys < 3 ? kLateKeysUs : 0;
    return [shape = shape, rows = rows, pack = pack, keys, late,
            depth = (depth + valueDepth) / 2,
            ctas = search.ctas](const Costs &costs) {
      int64_t queries = rows / kWarpgroupRows * (kWarpgroupRows / pack);
      int64_t seen = shape.window
                         ? std::min(shape.window + queries - 1, shape.maxKeys)
                         : shape.maxKeys;
      auto tiles = static_cast<double>(
          std::max(ceilDiv(shape.queries, queries), shape.sequences));
      auto packs = static_cast<double>(ceilDiv(shape.heads, pack));
      Estimate time;
      time.arithmetic = tiles * packs / static_cast<double>(ctas) *
                        (costs.attentionItem + late +
                         static_cast<double>(ceilDiv(seen, keys)) *
                             timeAttentionBlock(costs, rows, keys, depth));
      time.overhead = costs.launch;
      time.total = time.arithmetic + time.overhead;
      return time;
    };
  }

  const ServingShape &shape;
  const Search &search;
  bool isInvariant = search.mode == Mode::BatchInvariant;
  int64_t depth = ceilDiv(shape.depth, kPanel) * kPanel,
          valueDepth = ceilDiv(shape.valueDepth, kPanel) * kPanel;
  /// Runs of fewer than 8 rows would take too many boxes of TMA.
  bool gathersRows = shape.page % SharedLayout::kPeriodLines != 0;
  int64_t pack = choosePack(), rows = chooseRows();
};
} // namespace

static bool read(llvm::json::ObjectMapper &in, ServingShape &shape) {
  return in.map("sequences", shape.sequences) &&
         in.map("queries", shape.queries) &&
         in.map("max_queries", shape.maxQueries) &&
         in.map("max_keys", shape.maxKeys) && in.map("heads", shape.heads) &&
         in.map("key_heads", shape.keyHeads) && in.map("depth", shape.depth) &&
         in.map("v_depth", shape.valueDepth) &&
         in.mapOptional("page", shape.page) &&
         in.mapOptional("window", shape.window) &&
         in.mapOptional("local", shape.isLocal) &&
         in.mapOptional("softcap", shape.isCapped) &&
         in.mapOptional("score_mod", shape.hasScoreMod) &&
         in.mapOptional("mask_mod", shape.hasMaskMod);
}

Status tw::listServingVariants(const llvm::json::Value &request,
                               const Search &search,
                               std::vector<Variant> &variants) {
  ServingShape shape;
  TILEWORK_TRY(readKeys(request, [&](auto &in) { return read(in, shape); }));
  TILEWORK_TRY(checkSizes({shape.sequences, shape.maxQueries, shape.maxKeys,
                           shape.queries, shape.heads, shape.keyHeads,
                           shape.page, shape.window}));
  if (shape.keyHeads < 1 || std::min(shape.depth, shape.valueDepth) < 1 ||
      std::max(shape.depth, shape.valueDepth) > 256)
    return Status::invalid("attention needs a key head, and head sizes from 1 "
                           "to 256");
  if (auto split = dyn_cast_if_present<SplitKVAttr>(search.given.split);
      split && !split.getInvariant() && search.mode == Mode::BatchInvariant)
    return Status::invalid("split_kv looks at the whole batch, so "
                           "batch_invariant needs split_kv<invariant>");
  if (search.given.pair.value_or(false) ||
      (search.given.cluster && search.given.cluster->size() > 1))
    return Status::invalid("attention takes no cluster and no pair where it "
                           "needs the serving kernel, as for a window, "
                           "softcap, sinks, leftpad_k, score_mod, mask_mod, a "
                           "plan, split_kv, or values of another head size");
  ServingPlanner(shape, search).list(variants);
  return {};
}
