//===- GemmTime.cpp - The time of a GEMM variant --------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Gemm.h"

using namespace mlir;
using namespace mlir::tw;

namespace {
/// The SMs of the card that the costs were fitted on.
constexpr double kFittedCtas = 132;
constexpr double kCacheMegabytes = 30;
/// A line that is not aligned to 128 bytes takes as long as this many that are.
constexpr double kStraddleFactor = 3;
/// The least time of a step whose producer copies block scales too.
constexpr double kScaledStep = 0.2;

/// How the tiles cover the rows. For groups these are expected values.
struct RowCover {
  double tiles = 1;
  /// The matrices of weights that are read.
  double weights = 1;
  /// The mean count of a tile's lines of A that TMA fills with zeros.
  double outside = 0;
  /// The share of the warpgroups that have no row.
  double emptyShare = 0;
};

/// What all CTAs do in one step.
struct StepLoad {
  double elements, liveShare, lines, outsideLines, stages;
  bool promotes, isSplit;
};
} // namespace

static RowCover coverRows(const GemmShape &shape, const GemmTile &tile) {
  auto m = static_cast<double>(shape.m), rows = static_cast<double>(tile.rows);
  RowCover cover;
  if (shape.groups == 0 || shape.m == 0) {
    cover.tiles = static_cast<double>(tile.countRowTiles(shape.m));
    return cover;
  }
  // Experts are not equally popular, so sizes are taken to be geometric.
  auto groups = static_cast<double>(shape.groups);
  double more = m / (m + groups);
  auto countRuns = [&](int64_t height) {
    return groups * more / (1 - std::pow(more, static_cast<double>(height)));
  };
  cover.weights = groups * more;
  cover.tiles = countRuns(tile.rows * tile.cluster.alongM) *
                static_cast<double>(tile.cluster.alongM);
  // A tile reads on into the next group, so only the last rows reach the end.
  cover.outside = rows > m ? rows - m / 2 : rows * rows / (2 * m);
  if (!tile.swap)
    cover.emptyShare =
        1 - countRuns(kWarpgroupRows) * kWarpgroupRows / (cover.tiles * rows);
  return cover;
}

/// Returns the time of a step while `busy` of the GPU, from 0 to 1, is at work.
static double timeStep(const Costs &costs, const StepLoad &load, double busy) {
  double mmas = load.elements * costs.element *
                    (1 + costs.throttle * busy * load.liveShare) +
                costs.lineThrottle * busy * load.lines +
                load.promotes * costs.promotion;
  double line = costs.line + load.isSplit * costs.splitLine;
  return costs.step + std::max({mmas, busy * kFittedCtas * load.lines * line,
                                load.outsideLines * costs.outsideLine,
                                costs.latency / load.stages});
}

static double timeReduction(const Costs &costs, const GemmPlan &plan) {
  double time = 0;
  bool isTree = isa<TreeAttr>(plan.keys.reduction);
  for (int64_t splits = plan.isSerial() ? 1 : plan.splits; splits > 1;) {
    int64_t joined =
        isTree ? std::min(splits, GemmPlan::kTreeChildren) : splits;
    time += costs.arrival +
            costs.partial * static_cast<double>(joined * plan.tile.getArea());
    splits = ceilDiv(splits, joined);
  }
  return time;
}

namespace {
class GemmTimer {
public:
  GemmTimer(const GemmShape &shape, const GemmPlan &plan, const Search &search,
            const Costs &costs)
      : shape(shape), plan(plan), search(search), costs(costs) {}

  Estimate estimate() const {
    Estimate time;
    time.arithmetic = arithmetic;
    time.memory = timeMemory();
    double main = overlap({time.arithmetic, time.memory, timeStreaming()},
                          costs.sharpness);
    time.overhead =
        startAndEnds + main * (hasCluster * getClusterShare() +
                               (tile.columns % 64 != 0) * costs.oddWidth);
    if (!plan.startsEarly)
      time.overhead += costs.lateStart + costs.lateMemory * time.memory;
    if (plan.startsEarly && !isGrouped && main > 0)
      time.overhead +=
          timeCrowding(time.memory) * std::pow(time.memory / main, 2);
    time.total = main + time.overhead;
    return time;
  }

  /// Returns at most the estimate's total, without its powers and logarithms.
  double bound() const {
    constexpr double kRoundingMargin = 1 - 1e-9;
    double main =
        std::max({arithmetic, timeStreaming(), megabytes / getBandwidth()});
    return kRoundingMargin * (main + startAndEnds);
  }

private:
  double getBandwidth() const { return costs.bandwidth * ctas / kFittedCtas; }

  /// The widest tile with block scales was never slower with a cluster, nor a
  /// small one that shares the larger operand, A.
  double getClusterShare() const {
    if (isGrouped)
      return costs.groupCluster;
    bool sharesLargerA = tile.countWarpgroups() == 1 && !isSplit &&
                         tile.cluster.alongN > 1 && shape.m >= shape.n;
    return sharesLargerA || (shape.hasBlockScales && tile.columns == 256)
               ? 0
               : costs.cluster;
  }

  double timeStreaming() const {
    return megabytes / (meanCtas * costs.smBandwidth);
  }

  double timeSteps() const {
    auto [alongM, alongN] = tile.cluster;
    auto rows = static_cast<double>(tile.rows);
    double liveRows = static_cast<double>(shape.m) / cover.tiles,
           columns = static_cast<double>(shape.n) / columnTiles;
    // The CTAs that share a copy each fetch a part of it.
    auto share = [&, m = alongM, n = alongN](double ofA, double ofB) {
      return ofA / static_cast<double>(n) + ofB / static_cast<double>(m);
    };
    // `mma.sync` reaches little more than half the speed of `wgmma`.
    double elements = area * (search.chip.hasAsyncMma() ? 1 : 1.75) *
                      (1 - costs.groupSkip * cover.emptyShare);
    bool straddles = shape.k * shape.elementBytes % GemmPlan::kStepBytes != 0;
    // A group's tile copies the next group's rows too.
    double copiedRows = isGrouped ? rows - cover.outside : liveRows;
    StepLoad load = {elements,
                     liveRows * columns / area,
                     share(copiedRows, columns) *
                         (straddles ? kStraddleFactor : 1),
                     share(cover.outside, 0),
                     static_cast<double>(plan.stages),
                     shape.promotes,
                     isSplit};
    auto timeWave = [&](double active) {
      return steps * std::max(timeStep(costs, load, active / ctas),
                              shape.hasBlockScales * kScaledStep);
    };
    if (isGrouped)
      return waves *
             (timeWave(std::min(items, resident)) + steps * costs.groupStep);
    if (plan.isStreamK())
      return items / resident * timeWave(resident) * (1 + costs.streamStep);
    return (waves - 1) * timeWave(resident) +
           timeWave(items - (waves - 1) * resident);
  }

  double timeMemory() const {
    double moved =
        megabytes * (1 + costs.idleMemory * std::pow(1 - meanCtas / ctas, 2));
    double clusterRows = cover.tiles / static_cast<double>(tile.cluster.alongM),
           clusterColumns =
               columnTiles / static_cast<double>(tile.cluster.alongN);
    if (isGrouped)
      moved *= 1 + costs.groupMiss * (1 - cover.weights / cover.tiles) +
               !plan.streams * costs.groupCached +
               costs.groupOverread * static_cast<double>(tile.rows) /
                   static_cast<double>(tile.columns);
    else
      moved += (costs.reread + isSplit * costs.splitReread) *
               (std::log2(clusterColumns) * megabytesOfA +
                std::log2(clusterRows) * megabytesOfB);
    // Its CTAs are at different places along K, so they share nothing in time.
    if (plan.isStreamK())
      moved += costs.streamMiss * std::max(0.0, megabytes - kCacheMegabytes) *
               (std::min(clusterRows, clusterColumns) - 1);
    return moved / getBandwidth();
  }

  double timeCrowding(double memory) const {
    // Very few CTAs are limited by their SMs, and many cannot crowd.
    double busy = meanCtas / ctas;
    double severity =
        std::clamp(std::min(busy - 0.14, 1 - busy) / 0.44, 0.0, 1.0);
    return severity * (hasCluster ? costs.clusterCrowding : 1) *
           std::clamp(costs.crowding * (memory - costs.crowdingOnset), 0.0,
                      costs.crowdingLimit);
  }

  double timeStart() const {
    double lines = std::min(static_cast<double>(plan.stages), steps) *
                   static_cast<double>(tile.rows + tile.columns);
    bool hasEdge = !isGrouped && cover.tiles * columnTiles * area >
                                     static_cast<double>(shape.m * shape.n);
    return costs.launch + hasEdge * costs.edge +
           !(plan.streams && plan.startsEarly) * costs.coldStart +
           costs.firstLine * lines * firstBusy;
  }

  double timeEnds() const {
    double stores =
        costs.store + (waves - 1) * (plan.overlapsEpilogue ? costs.deferredStore
                                                           : costs.store);
    return area * stores +
           waves * (timeReduction(costs, plan) +
                    isGrouped *
                        (costs.groupItem + hasCluster * costs.groupMailbox)) +
           plan.isStreamK() * (costs.stream + costs.streamElement * area);
  }

  double countOwnSteps() const {
    int64_t all = countSteps(shape);
    return static_cast<double>(plan.isSerial() ? all + plan.splits
                                               : ceilDiv(all, plan.splits));
  }

  const GemmShape &shape;
  const GemmPlan &plan;
  const Search &search;
  const Costs &costs;
  const GemmTile &tile = plan.tile;
  bool isGrouped = shape.groups > 0, hasCluster = tile.cluster.size() > 1;

  bool isSplit = plan.splits > 1 && !plan.isSerial();
  RowCover cover = coverRows(shape, tile);
  double area = static_cast<double>(tile.getArea());
  double columnTiles = static_cast<double>(tile.countColumnTiles(shape.n));
  double steps = countOwnSteps();
  double batch = static_cast<double>(shape.batch);
  double items = batch * cover.tiles * columnTiles *
                 static_cast<double>(plan.isSerial() ? 1 : plan.splits);
  double ctas = static_cast<double>(search.ctas);
  double resident = static_cast<double>(tile.countResident(search.ctas));
  double waves = isGrouped ? std::max(1.0, items / resident + costs.groupTail)
                           : std::ceil(items / resident);
  double meanCtas = plan.isStreamK() ? resident : items / waves;
  double firstBusy =
      (plan.isStreamK() ? resident : std::min(items, resident)) / ctas;
  double lineMegabytes =
      1e-6 * batch * static_cast<double>(shape.k * shape.elementBytes);
  double megabytesOfA = lineMegabytes * static_cast<double>(shape.m);
  double megabytesOfB =
      lineMegabytes * cover.weights * static_cast<double>(shape.n);
  double megabytes = megabytesOfA + megabytesOfB;
  double arithmetic = timeSteps(), startAndEnds = timeStart() + timeEnds();
};
} // namespace

Estimate tw::estimateGemm(const GemmShape &shape, const GemmPlan &plan,
                          const Search &search, const Costs &costs) {
  return GemmTimer(shape, plan, search, costs).estimate();
}

std::optional<double> tw::estimateGemmBelow(double cutoff,
                                            const GemmShape &shape,
                                            const GemmPlan &plan,
                                            const Search &search,
                                            const Costs &costs) {
  GemmTimer timer(shape, plan, search, costs);
  if (timer.bound() > cutoff)
    return std::nullopt;
  return timer.estimate().total;
}

double tw::estimateGemmItem(int64_t rows, int64_t columns, int64_t k,
                            int64_t partials) {
  constexpr double kTypicalStages = 6;
  Costs costs;
  auto area = static_cast<double>(rows) * static_cast<double>(columns);
  double steps = 2 * static_cast<double>(k) / GemmPlan::kStepBytes;
  StepLoad load = {area,
                   /*liveShare=*/1,
                   static_cast<double>(rows + columns),
                   /*outsideLines=*/0,
                   kTypicalStages,
                   /*promotes=*/false,
                   partials > 0};
  return steps * timeStep(costs, load, /*busy=*/1) +
         area * (costs.store + costs.partial * static_cast<double>(partials));
}
