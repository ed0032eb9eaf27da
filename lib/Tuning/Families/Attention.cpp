//===- Attention.cpp - Variants of attention, and their time --------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tuning/Family.h"

#include <numeric>

using namespace mlir;
using namespace mlir::tw;
using tilework::Status;

namespace {
/// What the host knows of a call of kernels/attention.mlir or decode.mlir.
struct AttentionShape {
  /// `queries` counts those of all sequences.
  int64_t sequences = 1, queries = 0;
  /// Bounds for one sequence.
  int64_t maxQueries = 0, maxKeys = 0;
  int64_t heads = 1, keyHeads = 1, depth = 128;
  /// The page size of a paged KV cache, or 0.
  int64_t page = 0;
  bool isCausal = false;
  /// Whether only the device knows the lengths.
  bool isRagged = false;
  /// Whether such sequences each have a batch entry, rather than being packed.
  bool isPadded = false;
  bool isDecode = false;
  bool isResultF16 = false, isResultF32 = false, hasLse = false;

  int64_t countTiles(int64_t rows) const {
    return std::min(sequences * ceilDiv(maxQueries, rows),
                    queries / rows + sequences);
  }
};

struct AttentionTile {
  int64_t rows, keys;
};

struct PrefillPlan {
  AttentionTile tile;
  PartialScheduler keys;
  int64_t splits;
};
} // namespace

static constexpr int64_t kMinKeysPerSplit = 1024, kMaxAttentionSplits = 16;
static constexpr int64_t kInvariantSplits = 4;

//===----------------------------------------------------------------------===//
// Time
//===----------------------------------------------------------------------===//

double tw::estimateAttentionItem(int64_t rows, int64_t keys, int64_t depth) {
  constexpr int64_t kBlock = 128;
  Costs costs;
  return costs.attentionItem +
         static_cast<double>(keys) / kBlock *
             timeAttentionBlock(costs, rows, kBlock, depth);
}

double tw::estimateBackwardStep(int64_t keys, int64_t queries, int64_t depth) {
  // It has five products in place of two.
  return 2.5 * (estimateAttentionItem(keys, queries, depth) -
                estimateAttentionItem(keys, 0, depth));
}

double tw::estimateTurn() {
  // A poll, the add and the release each make a trip to L2.
  constexpr double kTrips = 3, kTrip = 0.5;
  return kTrips * kTrip;
}

static double timeMemory(const AttentionShape &shape, const Costs &costs) {
  auto lines =
      static_cast<double>(shape.queries) * static_cast<double>(shape.heads) +
      static_cast<double>(shape.sequences * shape.keyHeads) *
          static_cast<double>(shape.maxKeys);
  return 4e-6 * lines * static_cast<double>(shape.depth) / costs.bandwidth;
}

static Estimate timePrefill(const AttentionShape &shape,
                            const PrefillPlan &plan, int64_t ctas,
                            const Costs &costs) {
  const PartialScheduler &keys = plan.keys;
  AttentionTile tile = plan.tile;
  int64_t splits = plan.splits;
  bool isQueue = isa<QueueAttr>(keys.dispatch);
  bool isSorted = isa<LongestFirstAttr>(keys.order);
  auto timeItem = [&](int64_t visible) {
    int64_t blocks =
        ceilDiv(ceilDiv(std::max<int64_t>(0, visible), tile.keys), splits);
    return costs.attentionItem + isQueue * costs.ticket +
           static_cast<double>(blocks) * (1 + isSorted * costs.sortedMiss) *
               timeAttentionBlock(costs, tile.rows, tile.keys,
                                  padDepth(shape.depth));
  };
  int64_t hidden =
      shape.isCausal ? std::max<int64_t>(0, shape.maxQueries - tile.rows) : 0;
  double longest = timeItem(shape.maxKeys);
  double mean = (longest + timeItem(shape.maxKeys - hidden)) / 2;
  double waves = static_cast<double>(shape.countTiles(tile.rows)) *
                 static_cast<double>(shape.heads * splits) /
                 static_cast<double>(ctas);
  double imbalance = !isSorted ? costs.rotatedImbalance
                     : isQueue ? costs.queueImbalance
                               : costs.sortedImbalance;

  Estimate time;
  time.arithmetic = hidden == 0 || waves <= 1
                        ? std::ceil(waves) * longest
                        : std::max(longest, waves * mean + imbalance * longest);
  // A merge is a launch of its own.
  time.overhead =
      costs.launch * (splits > 1 ? 3 : 1) + isQueue * costs.firstTicket;
  // The keys of ragged sequences have only a loose bound.
  time.memory = shape.isRagged ? 0 : timeMemory(shape, costs);
  time.total =
      overlap({time.arithmetic, time.memory}, costs.sharpness) + time.overhead;
  return time;
}

//===----------------------------------------------------------------------===//
// Variants
//===----------------------------------------------------------------------===//

namespace {
class AttentionPlanner {
public:
  AttentionPlanner(const AttentionShape &shape, const Search &search,
                   std::vector<Variant> &variants)
      : shape(shape), search(search), variants(variants) {}

  void planDecode() {
    // Split-KV: uneven sequences need a few splits for each CTA to even out.
    int64_t waves = shape.queries == 1 ? 1 : 3;
    Variant &variant = add({kWarpgroupRows, countKeys()}, "",
                           shape.queries <= shape.sequences);
    variant.partitions = isInvariant ? 0 : waves * search.ctas / shape.keyHeads;
    variant.estimate = [shape = shape](const Costs &costs) {
      Estimate time;
      time.total = time.memory = timeMemory(shape, costs);
      return time;
    };
  }

  void planPrefill() {
    Ranking<PrefillPlan> ranking(search);
    Costs costs;
    SmallVector<PartialScheduler, 4> schedulers = listSchedulers();
    for (AttentionTile tile : listTiles())
      for (int64_t splits : listSplits(tile))
        for (const PartialScheduler &keys : schedulers) {
          if (spillsUnderQueue(tile, splits) && isa<QueueAttr>(keys.dispatch) &&
              !given.dispatch)
            continue;
          PrefillPlan plan = {tile, keys, splits};
          if (splits > 1 && !keys.split)
            plan.keys.split = parts.splitK;
          ranking.offer(plan,
                        timePrefill(shape, plan, search.ctas, costs).total);
        }
    for (const PrefillPlan &plan : ranking.getPlans())
      addPrefill(plan);
  }

private:
  void addPrefill(const PrefillPlan &plan) {
    bool readsOnce = isLow() && shape.heads == shape.keyHeads;
    Variant &variant = add(plan.tile, parts.spell(plan.keys), readsOnce);
    if (search.chip.hasAsyncMma() && plan.tile.rows == 2 * kWarpgroupRows)
      avoidSpills(variant, plan.keys, plan.splits);
    variant.partitions = plan.splits;
    variant.estimate = [shape = shape, plan,
                        ctas = search.ctas](const Costs &costs) {
      return timePrefill(shape, plan, ctas, costs);
    };
  }

  /// Returns the kernel's default BN.
  int64_t countKeys() const {
    if (search.chip.hasAsyncMma())
      return depth <= 128 ? 128 : 64;
    return countMmaSyncKeys(search.chip, depth);
  }

  bool isLow() const {
    // Under a causal mask, BM decides where the keys are split.
    return shape.maxQueries <= kWarpgroupRows && !(isInvariant && given.split);
  }

  SmallVector<AttentionTile> listTiles() const {
    // Q stays in registers, beside which a whole block's scores would spill.
    if (search.runsPairs())
      return {{2 * kWarpgroupRows, depth <= 64 ? countKeys() : 96}};
    AttentionTile low = {kWarpgroupRows, countKeys()};
    // At the largest head size, two consumers leave too few registers for the
    // producer's lookups.
    if (isLow() || (depth > 128 && (!search.chip.hasWgmma() ||
                                    shape.page != 0 || shape.isPadded)))
      return {low};
    SmallVector<AttentionTile> tiles = {{2 * kWarpgroupRows, countKeys()}};
    if (shape.isRagged || given.split || !search.chip.hasAsyncMma())
      return tiles;
    tiles.push_back(low);
    // A row of the result is bitwise the same for all tiles of one BN.
    if (!isInvariant && shape.page == 0 && depth <= 128)
      tiles.push_back({(depth == 64 ? 3 : 2) * kWarpgroupRows, 96});
    return tiles;
  }

  SmallVector<int64_t> listSplits(AttentionTile tile) const {
    int64_t most = std::clamp<int64_t>(
        std::min(search.ctas / std::max<int64_t>(1, shape.heads) /
                     std::max<int64_t>(1, shape.countTiles(tile.rows)),
                 shape.maxKeys / kMinKeysPerSplit),
        1, kMaxAttentionSplits);
    if (leavesPartitionsOpen(given))
      return {isInvariant ? kInvariantSplits : most};
    if (given.split || isInvariant || given.cluster || given.pair ||
        tile.keys != countKeys() || most == 1)
      return {getPartitions(given).value_or(1)};
    return {1, most};
  }

  SmallVector<PartialScheduler, 4> listSchedulers() const {
    SmallVector<PartialScheduler, 4> schedulers;
    auto consider = [&](Attribute order, DispatchAttrInterface dispatch) {
      PartialScheduler chosen, keys = given;
      chosen.order = order;
      chosen.dispatch = dispatch;
      keys.merge(chosen);
      if (llvm::none_of(schedulers, [&](const PartialScheduler &other) {
            return haveSameKeys(keys, other);
          }))
        schedulers.push_back(keys);
    };
    if (shape.isRagged) {
      consider(parts.longestFirst, parts.queue);
    } else if (!shape.isCausal) {
      consider(parts.forward, parts.persistent);
    } else {
      consider(parts.longestFirst, parts.queue);
      consider(parts.longestFirst, parts.persistent);
      consider(parts.rotated, parts.persistent);
      consider(parts.rotated, parts.queue);
    }
    return schedulers;
  }

  /// A consumer that stores more than a result of bf16 has no room for a
  /// queue's item. Ragged sequences need the queue; see below.
  bool spillsUnderQueue(AttentionTile tile, int64_t splits) const {
    return depth == 256 && tile.rows > kWarpgroupRows && !shape.isRagged &&
           (shape.hasLse || shape.isResultF16 || shape.isResultF32 ||
            splits > 1);
  }

  /// Two consumers leave the producer 40 registers, and have few to spare.
  void avoidSpills(Variant &variant, const PartialScheduler &keys,
                   int64_t splits) const {
    // The producer decodes a queue's items while it holds a sequence's bounds
    // and pages. That just fits at a head size of 128, unless pages are small
    // or there is more to store.
    bool hasLookups = shape.isRagged || shape.page != 0;
    if (isa<QueueAttr>(keys.dispatch) && hasLookups &&
        (depth != 128 || shape.page % 64 != 0 ||
         (shape.page != 0 &&
          (shape.isResultF32 || shape.hasLse || splits > 1))))
      variant.parameters["loading_regs"] = "56";
    // Storing rows of f32 takes the registers in which the next scores arrive.
    if (depth == 256 && (hasLookups ? shape.isResultF32 || splits > 1
                                    : shape.isResultF32 && shape.hasLse))
      variant.parameters["overlaps"] = "false";
  }

  Variant &add(AttentionTile tile, const std::string &scheduler, bool streams) {
    bool isDeep = search.chip.hasAsyncMma() &&
                  tile.rows + 2 * tile.keys <= 320 && depth == 128;
    int64_t stages = depth == 64 && search.chip.hasAsyncMma() ? 4
                     : isDeep                                 ? 3
                                                              : 2;
    int64_t piece = shape.page ? std::gcd(shape.page, tile.keys) : 0;
    // tcgen05 would get them through tensor memory, for each block anew.
    bool keepsQueries =
        search.chip.hasTcgen05() ? search.runsPairs() : depth <= 128;
    Variant &variant = variants.emplace_back();
    variant.parameters = {{"BM", std::to_string(tile.rows)},
                          {"BN", std::to_string(tile.keys)},
                          {"depth", std::to_string(depth)},
                          {"stages", std::to_string(stages)},
                          {"q_in_registers", keepsQueries ? "true" : "false"},
                          {"piece", std::to_string(piece)},
                          {"streaming", streams ? "true" : "false"},
                          {"scheduler", scheduler}};
    if (search.chip.hasTcgen05())
      variant.parameters["overlaps"] = "true";
    // Short items gain from a spare slot, which only this tile has room for.
    if (search.chip.hasAsyncMma() && depth == 128 && !isDeep && shape.isCausal)
      variant.parameters["v_stages"] = "3";
    return variant;
  }

  const AttentionShape &shape;
  const Search &search;
  const PartialScheduler &given = search.given;
  SchedulerCache &parts = *search.schedulers;
  bool isInvariant = search.mode == Mode::BatchInvariant;
  int64_t depth = padDepth(shape.depth);
  std::vector<Variant> &variants;
};
} // namespace

static bool read(llvm::json::ObjectMapper &in, AttentionShape &shape) {
  return in.map("sequences", shape.sequences) &&
         in.map("queries", shape.queries) &&
         in.map("max_queries", shape.maxQueries) &&
         in.map("max_keys", shape.maxKeys) && in.map("heads", shape.heads) &&
         in.map("key_heads", shape.keyHeads) && in.map("depth", shape.depth) &&
         in.mapOptional("page", shape.page) &&
         in.mapOptional("causal", shape.isCausal) &&
         in.mapOptional("ragged", shape.isRagged) &&
         in.mapOptional("padded", shape.isPadded) &&
         in.mapOptional("lse", shape.hasLse) &&
         in.mapOptional("decode", shape.isDecode) &&
         in.mapOptional("f16_result", shape.isResultF16) &&
         in.mapOptional("f32_result", shape.isResultF32);
}

Status tw::listAttentionVariants(const llvm::json::Value &request,
                                 const Search &search,
                                 std::vector<Variant> &variants) {
  AttentionShape shape;
  TILEWORK_TRY(readKeys(request, [&](auto &in) { return read(in, shape); }));
  TILEWORK_TRY(
      checkSizes({shape.sequences, shape.maxQueries, shape.maxKeys,
                  shape.queries, shape.heads, shape.keyHeads, shape.page}));
  if (search.given.reduction)
    return Status::invalid(
        "attention merges its splits by their log-sum-exp, so "
        "it takes no reduction");
  if (shape.keyHeads < 1 || shape.depth < 1 || shape.depth > 256)
    return Status::invalid("attention needs a key head, and a head size from 1 "
                           "to 256");
  if (search.runsPairs() && (shape.depth > 128 || shape.page != 0))
    return Status::invalid("attention with pair = true needs a head size up to "
                           "128, and keys without pages");
  AttentionPlanner planner(shape, search, variants);
  shape.isDecode ? planner.planDecode() : planner.planPrefill();
  return {};
}
