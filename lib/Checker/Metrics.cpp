//===- Metrics.cpp - How good a launch is ---------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Report.h"

#include "Tuning/CostModel.h"

using namespace mlir;
using namespace mlir::tw;

namespace {
constexpr double kElementBytes = 2, kPartialBytes = 4;
/// The part of L2 that holds operands from one wave to the next.
constexpr double kCacheBytes = 32 << 20;

/// Counts the bytes that miss L2. A panel of an operand hits if the same wave
/// has used it, or if little has been loaded since its last use.
class Cache {
public:
  /// An operand, a group, and a row, column or head.
  using Panel = std::tuple<int32_t, int32_t, int32_t>;

  /// Reads the item's range of K, at `bytesPerK` each.
  void read(Panel panel, const TracedItem &item, double bytesPerK,
            int64_t wave) {
    int32_t begin = item[WorkField::KBegin], end = item[WorkField::KEnd];
    auto [entry, isNew] = uses.try_emplace(panel);
    Use &use = entry->second;
    if (isNew || (use.wave != wave && missed - use.missedBefore > kCacheBytes))
      use.begin = use.end = begin;
    begin = std::min(begin, use.begin);
    end = std::max(end, use.end);
    missed += bytesPerK * ((end - begin) - (use.end - use.begin));
    use = {wave, missed, begin, end};
  }

  double missed = 0;

private:
  struct Use {
    int64_t wave = 0;
    double missedBefore = 0;
    /// The range of K that is cached.
    int32_t begin = 0, end = 0;
  };
  DenseMap<Panel, Use> uses;
};
} // namespace

Metrics::Metrics(const Trace &trace) {
  bool isAttention = !trace.spec.space.isMatrix();
  double busy = 0, useful = 0, executed = 0, partialSums = 0;
  int64_t runItems = 0;
  Cache cache;
  for (const TracedItem &item : trace.items) {
    if (isAttention && !item[WorkField::Live])
      continue;
    int64_t wave = runItems++ / trace.places,
            k = item[WorkField::KEnd] - item[WorkField::KBegin];
    int64_t height = trace.itemShape[0] * trace.headsPerTile,
            width = isAttention ? trace.depth : trace.itemShape[1];
    busy += item.duration;
    executed += static_cast<double>(height * width) *
                static_cast<double>(llvm::alignTo(k, trace.spec.tile.back()));
    if (!item[WorkField::Live])
      continue;

    ++liveItems;
    const TileMap::Tile *tile = trace.tiles.find(item);
    auto rows = static_cast<double>(tile->rows * trace.headsPerTile);
    auto columns = static_cast<double>(isAttention ? width : tile->columns);
    useful += rows * columns * static_cast<double>(k);
    int32_t group = item[WorkField::Group];
    if (isAttention) {
      auto heads = static_cast<int32_t>(trace.headsPerKeyHead);
      int32_t head = item[WorkField::Head];
      // The backward pass streams Q, dO and the sums of dQ, for each query
      // head.
      if (trace.tiles.hasKeyTiles())
        cache.read({0, group, head}, item,
                   columns * (heads * (2 * kElementBytes + kPartialBytes)),
                   wave);
      else
        cache.read({0, group, head / heads}, item, 2 * columns * kElementBytes,
                   wave);
      trafficBytes += rows * columns * kElementBytes;
    } else {
      cache.read({0, group, item[WorkField::Row]}, item, rows * kElementBytes,
                 wave);
      cache.read({1, group, item[WorkField::Column]}, item,
                 columns * kElementBytes, wave);
    }
    if (item[WorkField::IsLast])
      trafficBytes += rows * columns * kElementBytes;
    if (item[WorkField::Parts] > 1)
      partialSums += static_cast<double>(height * width);
  }
  // Splits may share a partial tile, and a workspace may be larger than needed.
  partialSums = std::min(partialSums, static_cast<double>(trace.partialSums));
  trafficBytes += cache.missed + partialSums * kPartialBytes;
  waves = static_cast<double>(runItems) / static_cast<double>(trace.places);
  idleShare = trace.end > 0
                  ? 1 - busy / (trace.end * static_cast<double>(trace.places))
                  : 0;
  for (const TracedStep &step : trace.steps)
    waitShare += (step.start - step.ready) /
                 (trace.end * static_cast<double>(trace.places));
  paddingShare = executed > 0 ? 1 - useful / executed : 0;
  microseconds = std::max(trace.end, estimateTraffic(trafficBytes));
}
