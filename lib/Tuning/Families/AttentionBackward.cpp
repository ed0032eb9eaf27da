//===- AttentionBackward.cpp - Variants of attention's gradients ----------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tuning/Family.h"

using namespace mlir;
using namespace mlir::tw;
using tilework::Status;

namespace {
struct BackwardShape {
  /// `queries` and `keys` count those of all sequences.
  int64_t sequences = 0, queries = 0, keys = 0, maxQueries = 0;
  int64_t heads = 0, keyHeads = 0, depth = 0, valueDepth = 0, window = 0;
  bool isCausal = false, isCapped = false;
};

class BackwardPlanner {
public:
  BackwardPlanner(const BackwardShape &shape, const Search &search)
      : shape(shape), search(search) {}

  void list(std::vector<Variant> &variants) const {
    constexpr int64_t kMostShares = 32;
    std::optional<Pipeline> pipeline = choosePipeline();
    if (!pipeline)
      return;
    // The count of shares decides the bits of dK and dV.
    int64_t most = search.mode == Mode::BatchInvariant ? 1 : kMostShares;
    Ranking<int64_t> ranking(search);
    for (int64_t shares : llvm::seq_inclusive<int64_t>(1, most))
      if (shares == 1 || (ratio >= shares && ratio % shares == 0))
        ranking.offer(shares, estimate(pipeline->queries, shares).total);
    for (int64_t shares : ranking.getPlans())
      variants.push_back(describe(*pipeline, shares));
  }

private:
  struct Pipeline {
    /// The queries of a step, and the slots for them.
    int64_t queries, stages;
    bool storesAsync;
  };

  int64_t countSharedBytes(Pipeline pipeline) const {
    constexpr int64_t kSmallRings = 4096;
    int64_t rows = pipeline.queries, line = 2 * (depth + valueDepth);
    return keys * line + pipeline.stages * rows * line + rows * keys * 2 * 2 +
           4 * rows * depth * groups / parts + kSmallRings +
           (pipeline.storesAsync
                ? groups * kWarpgroupWarps * kStagingBufferBytes
                : 0);
  }

  /// Takes the most queries for which the scores and dP fit beside dK and dV.
  std::optional<Pipeline> choosePipeline() const {
    constexpr int64_t kAccumulators = 192, kStep = 16, kMostQueries = 128;
    int64_t ofKeys = (depth + valueDepth) / 2 * (keys / kWarpgroupRows) / parts;
    int64_t most = std::min(kMostQueries, kAccumulators - ofKeys);
    // A step gives up a quarter to tanh, and the longest one a quarter to the
    // rows' facts. The operands of `mma.sync`, or a deep head's dQ, take half.
    bool isLongest = most == kMostQueries;
    if (!reallocates || splitsColumns || (isLongest && shape.isCapped))
      most /= 2;
    else if (isLongest || shape.isCapped)
      most = most * 3 / 4;
    for (int64_t stages : {2, 1})
      for (int64_t queries = most / kStep * kStep; queries > 0;
           queries -= kStep)
        for (bool storesAsync : {true, false})
          if (Pipeline pipeline = {queries, stages, storesAsync};
              countSharedBytes(pipeline) <= search.chip.sharedBytesPerCta)
            return pipeline;
    return std::nullopt;
  }

  /// With `shares`, that many items divide the query heads of a tile's KV head.
  Estimate estimate(int64_t queries, int64_t shares) const {
    // What it takes to start and to end an item, in steps.
    constexpr double kItem = 4;
    // A share of the longest item.
    constexpr double kUnevenEnd = 0.25;
    int64_t mean =
        ceilDiv(shape.queries, std::max<int64_t>(1, shape.sequences));
    // Packed sequences may come without a bound.
    int64_t longest = shape.maxQueries < shape.queries
                          ? shape.maxQueries
                          : std::min(shape.queries, 4 * mean);
    int64_t seen =
        shape.window ? std::min(shape.window + keys, longest) : longest;
    int64_t usual = std::min(seen, mean);
    auto countSteps = [&](int64_t rows) {
      int64_t steps = ceilDiv(rows, queries) * (ratio / shares);
      return kItem + static_cast<double>(steps);
    };
    bool isTriangle =
        shape.isCausal && seen == longest && shape.keys <= shape.queries;
    double items = static_cast<double>(
                       std::max(ceilDiv(shape.keys, keys), shape.sequences)) *
                   static_cast<double>(shape.keyHeads * shares);
    double waves = items / static_cast<double>(search.ctas);
    double steps = isTriangle ? waves * countSteps(ceilDiv(usual, 2))
                              : std::ceil(waves) * countSteps(usual);
    steps = std::max(steps, countSteps(seen));
    // CTAs with a few long items end unevenly. Shorter items gain nothing where
    // they must wait for their turns.
    if (isTriangle && search.mode == Mode::Fast)
      steps += kUnevenEnd * countSteps(seen);
    Estimate time;
    time.arithmetic = steps * estimateBackwardStep(keys, queries, depth);
    // Other kernels read O, dO and the sums, write dQ, and add the shares.
    double bytes = static_cast<double>(shape.queries) *
                   static_cast<double>(shape.heads) *
                   static_cast<double>(4 * valueDepth + 6 * depth);
    if (shares > 1)
      bytes += items * static_cast<double>(8 * keys * (depth + valueDepth));
    time.memory = estimateTraffic(bytes);
    time.overhead = (shares > 1 ? 4 : 3) * estimateStart();
    time.total = time.arithmetic + time.memory + time.overhead;
    return time;
  }

  /// The fewer heads run at once, the more tiles share each read of Q and dO.
  /// But a band needs enough tiles for two waves, or its longest ones end late.
  int64_t chooseBand() const {
    int64_t tiles =
        ceilDiv(shape.keys, keys * std::max<int64_t>(1, shape.sequences));
    return search.ctas <= tiles * 3 / 2 ? 2 : 8;
  }

  Variant describe(Pipeline pipeline, int64_t shares) const {
    MLIRContext *context = search.schedulers->context;
    PartialScheduler scheduler = search.given, own;
    own.dispatch = search.schedulers->queue;
    own.steps = DescendingAttr::get(context);
    own.order = SwizzleNAttr::get(context, chooseBand());
    own.reduction = OrderedAttr::get(context);
    if (search.mode == Mode::Fast && !scheduler.split)
      own.reduction = AtomicAttr::get(context);
    scheduler.merge(own);

    Variant variant;
    variant.parameters = {
        {"BM", std::to_string(pipeline.queries)},
        {"BN", std::to_string(keys)},
        {"depth", std::to_string(depth)},
        {"v_depth", std::to_string(valueDepth)},
        {"groups", std::to_string(groups)},
        {"parts", std::to_string(parts)},
        {"stages", std::to_string(pipeline.stages)},
        {"shares", std::to_string(shares)},
        {"adders", search.chip.hasTma() ? "2" : "1"},
        {"stores_async", pipeline.storesAsync ? "true" : "false"},
        {"copying_warps", search.chip.hasTma() ? "1" : "2"},
        {"copying_regs", reallocates ? "24" : "0"},
        {"scheduler", search.schedulers->spell(scheduler)}};
    variant.estimate = [time = estimate(pipeline.queries, shares)](
                           const Costs &) { return time; };
    return variant;
  }

  const BackwardShape &shape;
  const Search &search;
  int64_t ratio = shape.heads / shape.keyHeads;
  bool reallocates = search.chip.has(kRegisterReallocation);
  int64_t depth = padDepth(std::max(shape.depth, shape.valueDepth)),
          valueDepth = std::max(padDepth(shape.valueDepth),
                                std::min<int64_t>(depth, 128));
  /// One warpgroup cannot hold dK and dV for 64 keys of the deepest heads.
  bool splitsColumns = depth > 128;
  /// Nor can tensor memory hold both halves.
  bool hasRoom = reallocates && !(splitsColumns && search.chip.hasTcgen05());
  int64_t groups = hasRoom ? 2 : 1, parts = splitsColumns ? 2 : groups,
          keys = kWarpgroupRows * (splitsColumns ? 1 : groups);
};
} // namespace

Status tw::listBackwardVariants(const llvm::json::Value &request,
                                const Search &search,
                                std::vector<Variant> &variants) {
  BackwardShape shape;
  TILEWORK_TRY(readKeys(request, [&](llvm::json::ObjectMapper &in) {
    return in.map("sequences", shape.sequences) &&
           in.map("queries", shape.queries) && in.map("keys", shape.keys) &&
           in.map("max_queries", shape.maxQueries) &&
           in.map("heads", shape.heads) &&
           in.map("key_heads", shape.keyHeads) &&
           in.map("depth", shape.depth) &&
           in.map("v_depth", shape.valueDepth) &&
           in.mapOptional("window", shape.window) &&
           in.mapOptional("causal", shape.isCausal) &&
           in.mapOptional("softcap", shape.isCapped);
  }));
  TILEWORK_TRY(
      checkSizes({shape.sequences, shape.queries, shape.keys, shape.maxQueries,
                  shape.heads, shape.keyHeads, shape.window}));
  if (shape.keyHeads < 1 || std::min(shape.depth, shape.valueDepth) < 1 ||
      std::max(shape.depth, shape.valueDepth) > 256)
    return Status::invalid("attention needs a key head, and head sizes from 1 "
                           "to 256");
  if (search.mode != Mode::Fast &&
      isa_and_present<AtomicAttr>(search.given.reduction))
    return Status::invalid(
        "reduction = atomic adds in any order, so it needs mode=\"fast\"");
  BackwardPlanner(shape, search).list(variants);
  return {};
}
