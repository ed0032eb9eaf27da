//===- Gemm.cpp - Variants of the GEMM kernels ----------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "GemmTiles.h"

using namespace mlir;
using namespace mlir::tw;
using tilework::Status;

static constexpr int64_t kMaxSplits = 16;
/// From this many waves on, a queue pays, and evening out the last one does
/// not.
static constexpr int64_t kManyWaves = 6;
static constexpr int64_t kLargeArea = int64_t{128} * 192;

namespace {
class GemmPlanner {
public:
  GemmPlanner(const GemmShape &shape, const Search &search)
      : shape(shape), search(search) {}

  void list(std::vector<Variant> &variants) {
    for (bool onlyUseful : {true, false})
      if (ranking.empty())
        candidates.forEach(onlyUseful, [&](const TileUse &use) { plan(use); });
    for (const GemmPlan &plan : ranking.getPlans())
      variants.push_back(describe(plan));
  }

private:
  /// The narrowest tiles spend much of a step on its barriers, and have room
  /// for twice the bytes in flight.
  bool doublesSteps(const GemmPlan &plan) const {
    constexpr int64_t kMostLines = 96, kLeastSteps = 32;
    const GemmTile &tile = plan.tile;
    return search.chip.hasAsyncMma() && search.mode != Mode::BatchInvariant &&
           plan.streams && plan.keys.split == parts.whole && !tile.swap &&
           tile.rows + tile.columns <= kMostLines && shape.elementBytes == 2 &&
           !shape.hasBlockScales && !shape.promotes &&
           shape.k * shape.elementBytes % (2 * resources.getStepBytes()) == 0 &&
           countSteps(shape) >= kLeastSteps;
  }

  int64_t chooseStepBytes(const GemmPlan &plan) const {
    // A shorter step wastes less at a group's end, and gives one more stage.
    if (shape.hasGroupsAlongK && search.chip.hasWgmma() &&
        plan.tile.getArea() >= kLargeArea)
      return resources.getStepBytes() * 3 / 4;
    return resources.getStepBytes() * (doublesSteps(plan) ? 2 : 1);
  }

  /// Returns enough splits for a few rows to keep a large GPU busy. It depends
  /// neither on M nor on the GPU.
  int64_t countInvariantSplits() const {
    int64_t wanted =
        std::min<int64_t>({8, 64 / std::max<int64_t>(1, ceilDiv(shape.n, 64)),
                           countSteps(shape) / 24});
    return static_cast<int64_t>(
        llvm::bit_floor<uint64_t>(std::max<int64_t>(1, wanted)));
  }

  void plan(const TileUse &use) {
    const GemmTile &tile = use.tile;
    bool isOpen = leavesPartitionsOpen(given);
    if (resources.sumsInCluster() && (isOpen || !given.split))
      return planCluster(tile);
    if (shape.groups > 0 || shape.hasGroupsAlongK)
      return add(tile, parts.whole,
                 getPartitions(given).value_or(isOpen ? 2 : 1));
    if (given.split && !isOpen)
      return add(tile, given.split, getPartitions(given).value_or(1));
    if (search.mode == Mode::BatchInvariant)
      return planInvariant(tile);

    // A tile for groups comes here only if no useful one fits.
    if (use.uses & Whole || use.uses == Grouped || given.cluster)
      add(tile, parts.whole, 1);
    // Few of the tiles suit block scales, so each small one may be split.
    unsigned uses = use.uses;
    if (resources.hasHalves(tile))
      uses = Whole;
    else if (resources.stagesScales(tile) && tile.cluster.size() == 1)
      uses |= SplitK;
    if (!(uses & (SplitK | StreamK)) || resources.isSerialGiven() ||
        !resources.fitsRegisters(tile, /*isSerial=*/false, /*isSplit=*/true))
      return;
    // Neither split-K nor stream-K has more than three splits for each CTA,
    // which bounds the workspace.
    int64_t tiles = countTiles(tile),
            resident = tile.countResident(search.ctas);
    int64_t most = std::min({resident / tiles, kMaxSplits, shape.k / 256});
    // Up to 8 rows, only a swapped tile has ever been the best under a split.
    if (uses & SplitK && (tile.swap || given.swap || shape.m > 8)) {
      int64_t half = (most + 1) / 2, few = std::min<int64_t>(most, 4);
      for (int64_t splits : {std::min(half, few), std::max(half, few), most})
        if (splits > 1)
          add(tile, parts.splitK, splits,
              splits > GemmPlan::kTreeChildren ? parts.tree : nullptr);
    }
    if (use.uses & StreamK && isPersistent() && !given.split &&
        resident < 3 * tiles && tiles < kManyWaves * resident)
      add(tile, parts.streamK, 1);
  }

  /// The cut points are fixed, but one CTA may add all splits itself.
  void planInvariant(const GemmTile &tile) {
    int64_t splits = countInvariantSplits();
    if (splits == 1)
      return add(tile, parts.whole, 1);
    bool canBeSerial = isPersistent() && !given.reduction;
    if (canBeSerial &&
        resources.fitsRegisters(tile, /*isSerial=*/true, /*isSplit=*/true))
      add(tile, parts.splitK, splits, parts.serial);
    if (resources.fitsRegisters(tile, /*isSerial=*/false, /*isSplit=*/true) &&
        (!canBeSerial || countTiles(tile) * splits <= search.ctas))
      add(tile, parts.splitK, splits);
  }

  /// The count of splits is the size of the cluster, and so part of the kernel.
  void planCluster(const GemmTile &tile) {
    int64_t wanted =
        search.mode == Mode::BatchInvariant
            ? countInvariantSplits()
            : std::min(search.ctas / countTiles(tile), shape.k / 256);
    int64_t splits = std::clamp<int64_t>(wanted, 2, ClusterShape::kMaxSize);
    add(tile, parts.splitK, splits);
  }

  bool isPersistent() const {
    return !given.dispatch || given.dispatch.isStrided();
  }

  int64_t countTiles(const GemmTile &tile) const {
    // No rule tells more from this many, and their product might overflow.
    constexpr int64_t kMostTiles = int64_t{1} << 24;
    return std::min(tile.countRowTiles(shape.m) *
                        tile.countColumnTiles(shape.n),
                    kMostTiles) *
           shape.batch;
  }

  /// A queue keeps the CTAs together, and so their operands in L2.
  bool wantsQueue(const GemmPlan &plan) const {
    if (plan.isStreamK() || plan.isSerial() || plan.tile.swap)
      return false;
    // The largest tiles leave no registers for both scales and a queue's item.
    if (shape.groups == 0 && shape.hasScales &&
        plan.tile.countAccumulatorRegisters() >= 128)
      return false;
    return shape.groups > 0 || shape.hasGroupsAlongK ||
           (plan.keys.split == parts.whole &&
            plan.tile.getArea() >= kLargeArea &&
            countTiles(plan.tile) >= kManyWaves * search.ctas);
  }

  /// Weights that stay in L2 are best read once for each row of tiles.
  Attribute chooseOrder() const {
    constexpr int64_t kSmallWeights = 12 << 20;
    if (shape.groups > 0 &&
        shape.n * shape.k <= kSmallWeights / shape.elementBytes)
      return parts.alongN;
    return parts.swizzle;
  }

  void add(const GemmTile &tile, SplitAttrInterface split, int64_t splits,
           ReductionAttrInterface reduction = nullptr) {
    PartialScheduler chosen;
    chosen.split = split;
    chosen.reduction = reduction ? reduction : parts.lastArriver;
    chosen.cluster = tile.cluster;
    chosen.swap = tile.swap;
    chosen.order = order;
    GemmPlan plan = {tile, given,
                     resources.countStages(tile, resources.getStepBytes()),
                     splits};
    plan.keys.merge(chosen);
    if (!given.dispatch)
      plan.keys.dispatch = wantsQueue(plan) ? parts.queue : parts.persistent;
    if ((search.isStatic || resources.sumsInCluster()) &&
        leavesPartitionsOpen(plan.keys))
      plan.keys.split = SplitKAttr::get(parts.context, splits);
    bool hasShortGroups = shape.m <= shape.groups * kWarpgroupRows;
    plan.streams =
        shape.groups > 0
            ? tile.swap || (resources.hasHalves(tile) && hasShortGroups)
            : shape.m <= tile.rows * tile.cluster.alongM;
    plan.overlapsEpilogue =
        plan.keys.split == parts.whole && resources.overlapsEpilogue(tile);
    // A late start never has the lower bound.
    if (!isNew(plan) || !offer(plan))
      return;

    bool canCrowd = search.chip.hasAsyncMma() && !search.isStatic &&
                    shape.groups == 0 && !plan.isStreamK() && shape.m <= 256 &&
                    8 * countTiles(tile) * splits < 7 * search.ctas;
    plan.startsEarly = false;
    if (canCrowd)
      offer(plan);
  }

  /// Counts of splits may coincide, and tiles that differ only in their cluster
  /// may have become one.
  bool isNew(const GemmPlan &plan) {
    if (!sameSize.empty() && (sameSize[0].tile.rows != plan.tile.rows ||
                              sameSize[0].tile.columns != plan.tile.columns))
      sameSize.clear();
    for (const GemmPlan &other : sameSize)
      if (other.splits == plan.splits && haveSameKeys(other.keys, plan.keys))
        return false;
    sameSize.push_back(plan);
    return true;
  }

  /// Returns false if a bound on its time rules the plan out.
  bool offer(const GemmPlan &plan) {
    std::optional<double> time =
        estimateGemmBelow(ranking.getCutoff(), shape, plan, search, costs);
    if (time)
      ranking.offer(plan, *time);
    return time.has_value();
  }

  /// A step needs both operands, so only a prefetch of both gives a head start.
  /// That shows in a small GEMM whose CTAs read their runs of K together.
  bool streamsBoth(const GemmPlan &plan) const {
    constexpr int64_t kMostArea = int64_t{128} * 96, kMostBytes = 48 << 20;
    const GemmTile &tile = plan.tile;
    if (plan.isSerial() || plan.isStreamK() || !plan.startsEarly ||
        !search.chip.hasAsyncMma() || shape.groups > 0 || shape.batch > 1)
      return false;
    // Beside a streamed B, an A that many clusters read is better kept.
    if (plan.streams)
      return plan.splits > 1 &&
             shape.n <= 2 * tile.columns * tile.cluster.alongN;
    return tile.getArea() <= kMostArea &&
           (plan.splits > 1 || countTiles(tile) <= search.ctas) &&
           shape.k <= kMostBytes / shape.elementBytes /
                          std::max<int64_t>(1, shape.m + shape.n);
  }

  /// Returns a gate's tile in each half of B. FP8 results are scaled in whole
  /// blocks of 128.
  GemmTile halve(GemmTile tile) const {
    tile.columns =
        shape.hasBlockScales ? 128 : std::max(tile.columns / 2, kWarpgroupRows);
    return tile;
  }

  Variant describe(const GemmPlan &plan) const {
    GemmTile tile = shape.isGated ? halve(plan.tile) : plan.tile;
    int64_t stepBytes = chooseStepBytes(plan);
    int64_t stages = resources.countStages(plan.tile, stepBytes);
    if (shape.isGated)
      stages = std::min(stages, stages * (tile.rows + plan.tile.columns) /
                                    (tile.rows + 2 * tile.columns));
    Variant variant = {
        {{"BM", std::to_string(tile.rows / (search.runsPairs() ? 2 : 1))},
         {"BN", std::to_string(tile.columns)},
         {"BK", std::to_string(stepBytes / shape.elementBytes)},
         {"groups", std::to_string(tile.countWarpgroups())},
         {"stages", std::to_string(stages)},
         {"streaming", plan.streams ? "true" : "false"},
         {"scheduler", parts.spell(plan.keys)}},
        plan.splits,
        plan.startsEarly,
        [shape = shape, plan, search = search](const Costs &costs) {
          return estimateGemm(shape, plan, search, costs);
        }};
    if (search.chip.hasTcgen05())
      variant.parameters["band"] = candidates.fillsLanes(tile) ? "32" : "16";
    if (resources.stagesScales(tile) && !shape.isGated)
      variant.parameters["scale_stages"] = std::to_string(plan.stages);
    if (streamsBoth(plan))
      variant.parameters["streaming"] = variant.parameters["streaming_a"] =
          "true";
    return variant;
  }

  const GemmShape &shape;
  const Search &search;
  const PartialScheduler &given = search.given;
  SchedulerCache &parts = *search.schedulers;
  const GemmResources resources{shape, search};
  const GemmTiles candidates{shape, search};
  const Costs costs;
  Attribute order = chooseOrder();
  Ranking<GemmPlan> ranking{search};
  /// The plans so far for the latest size of a tile.
  SmallVector<GemmPlan, 8> sameSize;
};
} // namespace

static bool read(llvm::json::ObjectMapper &in, GemmShape &shape) {
  return in.map("m", shape.m) && in.map("n", shape.n) && in.map("k", shape.k) &&
         in.mapOptional("groups", shape.groups) &&
         in.mapOptional("batch", shape.batch) &&
         in.mapOptional("element_bytes", shape.elementBytes) &&
         in.mapOptional("k_major_a", shape.isKMajorA) &&
         in.mapOptional("k_major_b", shape.isKMajorB) &&
         in.mapOptional("f32_result", shape.isResultF32) &&
         in.mapOptional("column_result", shape.isResultColumnMajor) &&
         in.mapOptional("many_scales", shape.hasManyScales) &&
         in.mapOptional("scales", shape.hasScales) &&
         in.mapOptional("adds", shape.addsToResult) &&
         in.mapOptional("promotes", shape.promotes) &&
         in.mapOptional("block_scales", shape.hasBlockScales) &&
         in.mapOptional("epilogue", shape.hasEpilogue) &&
         in.mapOptional("heavy_epilogue", shape.hasHeavyEpilogue) &&
         in.mapOptional("pairs", shape.pairsColumns) &&
         in.mapOptional("gated", shape.isGated) &&
         in.mapOptional("along_k", shape.hasGroupsAlongK);
}

Status tw::listGemmVariants(const llvm::json::Value &request,
                            const Search &search,
                            std::vector<Variant> &variants) {
  GemmShape shape;
  TILEWORK_TRY(readKeys(request, [&](auto &in) { return read(in, shape); }));
  if (shape.elementBytes != 1 && shape.elementBytes != 2)
    return Status::invalid("an element must have 1 or 2 bytes");
  TILEWORK_TRY(
      checkSizes({shape.m, shape.n, shape.k, shape.groups, shape.batch}));
  if (search.given.pair.value_or(false) &&
      (shape.hasGroupsAlongK || shape.isGated))
    return Status::invalid("pair = true takes no ",
                           shape.isGated ? "gate" : "groups along K");
  // Groups along K are timed as a batch. Each wastes half of its last step.
  if (shape.hasGroupsAlongK) {
    int64_t step = GemmPlan::kStepBytes / shape.elementBytes;
    shape.batch = std::exchange(shape.groups, 0);
    shape.k = (shape.k / std::max<int64_t>(shape.batch, 1) / step + 1) * step;
  }
  shape.batch = std::max<int64_t>(shape.batch, 1);
  bool isInvariant = search.mode == Mode::BatchInvariant;
  if (search.mode != Mode::Fast &&
      isa_and_present<AtomicAttr>(search.given.reduction))
    return Status::invalid(
        "reduction = atomic adds in any order, which breaks the mode '",
        isInvariant ? "batch_invariant" : "deterministic", "'");
  if (isInvariant && isa_and_present<StreamKAttr>(search.given.split))
    return Status::invalid("stream_k cuts K where M decides, which breaks the "
                           "mode 'batch_invariant'");
  GemmPlanner(shape, search).list(variants);
  return {};
}
