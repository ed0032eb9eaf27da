//===- ProductTime.cpp - How long a product takes -------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Plans.h"

using namespace mlir;
using namespace mlir::tw;

namespace {
/// The SMs of the card that the costs were fitted on.
constexpr double kFittedCtas = 132;
constexpr double kCacheMegabytes = 30;
/// A line that is not aligned to 128 bytes lies across two of L2's.
constexpr double kStraddleFactor = 2;

/// How the tiles cover the rows. For groups these are expected values.
struct RowCover {
  double tiles = 1;
  /// The matrices of weights that are read.
  double weights = 1;
  /// The mean count of a tile's lines of A that lie outside the matrix.
  double outside = 0;
  /// The share of the warpgroups that have no row.
  double emptyShare = 0;
};

/// What all CTAs do in one step.
struct StepLoad {
  double elements, liveShare, lines, outsideLines, stages, steps;
  bool promotes, isSplit, hasCluster, isAlone = false;
};
} // namespace

static RowCover coverRows(const ProductShape &shape, const ProductTile &tile) {
  auto m = static_cast<double>(shape.m), rows = static_cast<double>(tile.rows);
  RowCover cover;
  if (shape.groups == 0 || shape.m == 0) {
    cover.tiles = static_cast<double>(tile.countRowTiles(shape.m));
    cover.outside = rows - m / cover.tiles;
    return cover;
  }
  // Experts are not equally popular, so sizes are taken to be geometric.
  auto groups = static_cast<double>(shape.groups);
  double more = m / (m + groups);
  auto countRuns = [&](int64_t height) {
    return groups * more / (1 - std::pow(more, static_cast<double>(height)));
  };
  cover.weights = groups * more;
  cover.tiles = countRuns(tile.rows * tile.cluster[0]) *
                static_cast<double>(tile.cluster[0]);
  // A tile reads on into the next group, so only the last rows meet the end.
  cover.outside = rows > m ? rows - m / 2 : rows * rows / (2 * m);
  if (!tile.swap)
    cover.emptyShare =
        1 - countRuns(kWarpgroupRows) * kWarpgroupRows / (cover.tiles * rows);
  return cover;
}

/// Returns the time of a step while `busy` of the GPU, from 0 to 1, is at work.
static double timeStep(const Costs &costs, const StepLoad &load, double busy) {
  double ctas = busy * kFittedCtas;
  double products = load.elements * costs.element *
                        (1 + costs.throttle * busy * load.liveShare) +
                    load.promotes * costs.promotion;
  double line = costs.line * (1 + costs.lineDrift * std::log2(load.steps + 1)) +
                load.isSplit * costs.splitLine +
                load.isAlone * costs.smallTileLine;
  double outsideLine =
      costs.outsideLine + load.hasCluster * costs.clusterOutsideLine;
  return overlap({products, costs.step + load.hasCluster * costs.clusterStep,
                  ctas * load.lines * line,
                  ctas * load.outsideLines * outsideLine,
                  costs.latency / load.stages},
                 costs.stepSharpness);
}

static double timeReduction(const Costs &costs, const ProductPlan &plan,
                            double busy) {
  double time = 0;
  bool isTree = plan.keys["reduction"] == "tree";
  for (int64_t parts = plan.isSerial() ? 1 : plan.parts; parts > 1;) {
    int64_t joined =
        isTree ? std::min(parts, ProductPlan::kTreeChildren) : parts;
    time += costs.arrival + isTree * costs.treeArrival +
            busy * costs.busyArrival +
            static_cast<double>(joined) *
                (costs.partialTile +
                 costs.partial * static_cast<double>(plan.tile.getArea()));
    parts = ceilDiv(parts, joined);
  }
  return time;
}

namespace {
class ProductTimer {
public:
  ProductTimer(const ProductShape &shape, const ProductPlan &plan,
               const Search &search)
      : shape(shape), plan(plan), search(search) {}

  Estimate estimate() const {
    Estimate time;
    time.arithmetic = timeSteps();
    time.memory = timeMemory();
    double streamed = megabytes / (meanCtas * costs.smBandwidth);
    double main =
        overlap({time.arithmetic, time.memory, streamed}, costs.sharpness);
    if (cover.tiles > cover.weights)
      main += costs.sharedMiss * std::min(time.memory, time.arithmetic);
    time.overhead = timeStart() + timeEnds();
    if (plan.startsEarly && !isGrouped && main > 0)
      time.overhead +=
          timeCrowding(time.memory) * std::pow(time.memory / main, 2);
    time.total = main + time.overhead;
    return time;
  }

private:
  double timeSteps() const {
    auto [alongM, alongN] = tile.cluster;
    auto rows = static_cast<double>(tile.rows);
    double columns = static_cast<double>(shape.n) / columnTiles;
    // The CTAs that share a copy each fetch a part of it.
    auto share = [&, m = alongM, n = alongN](double ofA, double ofB) {
      return ofA / static_cast<double>(n) + ofB / static_cast<double>(m);
    };
    // `mma.sync` reaches little more than half the speed of `wgmma`.
    double elements = area * (search.chip.hasWgmma() ? 1 : 1.75) *
                      (1 - costs.groupSkip * cover.emptyShare);
    bool straddles =
        shape.k * shape.elementBytes % ProductPlan::kStepBytes != 0;
    StepLoad load = {
        elements,
        static_cast<double>(shape.m) / cover.tiles * columns / area,
        share(rows - cover.outside, columns) *
            (straddles ? kStraddleFactor : 1),
        share(cover.outside, static_cast<double>(tile.columns) - columns),
        static_cast<double>(plan.stages),
        steps,
        shape.promotes,
        isSplit,
        hasCluster,
        tile.countGroups() == 1 && !hasCluster && cover.tiles > cover.weights};
    auto timeWave = [&](double active) {
      return steps * timeStep(costs, load, active / ctas);
    };
    if (isGrouped)
      return waves * timeWave(std::min(items, resident)) *
             (1 + hasCluster * costs.groupCluster);
    if (plan.isStreamK())
      return items / resident * timeWave(resident) * (1 + costs.streamStep);
    return (waves - 1) * timeWave(resident) +
           timeWave(items - (waves - 1) * resident);
  }

  double timeMemory() const {
    double moved = megabytes * (1 + hasCluster * costs.clusterMemory);
    double clusterRows = cover.tiles / static_cast<double>(tile.cluster[0]),
           clusterColumns = columnTiles / static_cast<double>(tile.cluster[1]);
    if (isGrouped)
      moved *= 1 + costs.groupMiss * (1 - cover.weights / cover.tiles);
    else
      moved += (costs.reread + isSplit * costs.splitReread) *
               ((clusterColumns > 1) * megabytesOfA +
                (clusterRows > 1) * megabytesOfB);
    // Its CTAs are at different places along K, so they share nothing in time.
    if (plan.isStreamK())
      moved += costs.streamMiss * std::max(0.0, megabytes - kCacheMegabytes) *
               (std::min(clusterRows, clusterColumns) - 1);
    return moved / (costs.bandwidth * ctas / kFittedCtas);
  }

  double timeCrowding(double memory) const {
    // Very few CTAs are limited by their SMs, and many cannot crowd.
    double busy = meanCtas / ctas;
    double severity =
        std::clamp(std::min(busy - 0.12, 1 - busy) / 0.3, 0.0, 1.0);
    return severity *
           std::clamp(costs.crowding * (memory - costs.crowdingOnset), 0.0,
                      costs.crowdingLimit);
  }

  double timeStart() const {
    double lines = std::min(static_cast<double>(plan.stages), steps) *
                   static_cast<double>(tile.rows + tile.columns);
    return costs.launch + !plan.startsEarly * costs.lateStart +
           !(plan.streams && plan.startsEarly) * costs.coldStart +
           hasCluster * costs.clusterStart +
           costs.firstLine * lines * firstBusy;
  }

  double timeEnds() const {
    double item = area * (costs.store + tile.swap * costs.swappedStore) +
                  timeReduction(costs, plan, firstBusy) +
                  isGrouped * costs.groupItem;
    return waves * item + costs.lastStore * area * firstBusy +
           plan.isStreamK() * (costs.stream + costs.streamElement * area);
  }

  double countSteps() const {
    int64_t all =
        ceilDiv(shape.k * shape.elementBytes, ProductPlan::kStepBytes);
    return static_cast<double>(plan.isSerial() ? all + plan.parts
                                               : ceilDiv(all, plan.parts));
  }

  const ProductShape &shape;
  const ProductPlan &plan;
  const Search &search;
  const Costs &costs = search.costs;
  const ProductTile &tile = plan.tile;
  bool isGrouped = shape.groups > 0, hasCluster = tile.getClusterSize() > 1;

  bool isSplit = plan.parts > 1 && !plan.isSerial();
  RowCover cover = coverRows(shape, tile);
  double area = static_cast<double>(tile.getArea());
  double columnTiles = static_cast<double>(tile.countColumnTiles(shape.n));
  double steps = countSteps();
  double items = cover.tiles * columnTiles *
                 static_cast<double>(plan.isSerial() ? 1 : plan.parts);
  double ctas = static_cast<double>(search.ctas);
  double resident = static_cast<double>(tile.countResident(search.ctas));
  double waves = isGrouped ? std::max(1.0, items / resident + costs.groupTail)
                           : std::ceil(items / resident);
  double meanCtas = plan.isStreamK() ? resident : items / waves;
  double firstBusy =
      (plan.isStreamK() ? resident : std::min(items, resident)) / ctas;
  double lineMegabytes =
      1e-6 * static_cast<double>(shape.k * shape.elementBytes);
  double megabytesOfA = lineMegabytes * static_cast<double>(shape.m);
  double megabytesOfB =
      lineMegabytes * cover.weights * static_cast<double>(shape.n);
  double megabytes = megabytesOfA + megabytesOfB;
};
} // namespace

Estimate tw::estimateProduct(const ProductShape &shape, const ProductPlan &plan,
                             const Search &search) {
  return ProductTimer(shape, plan, search).estimate();
}

double tw::estimateProductItem(int64_t rows, int64_t columns, int64_t k,
                               int64_t partials) {
  constexpr double kTypicalStages = 6;
  Costs costs;
  auto area = static_cast<double>(rows) * static_cast<double>(columns);
  double steps = 2 * static_cast<double>(k) / ProductPlan::kStepBytes;
  StepLoad load = {area,
                   /*liveShare=*/1,
                   static_cast<double>(rows + columns),
                   /*outsideLines=*/0,
                   kTypicalStages,
                   steps,
                   /*promotes=*/false,
                   partials > 0,
                   /*hasCluster=*/false};
  return steps * timeStep(costs, load, /*busy=*/1) +
         area * (costs.store + costs.partial * static_cast<double>(partials));
}

double tw::estimateStart() { return Costs().launch; }

double tw::estimateTraffic(double bytes) {
  return 1e-6 * bytes / Costs().bandwidth;
}
