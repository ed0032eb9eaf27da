//===- Faults.cpp - The rules that a launch must keep ---------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Faults.h"

#include <numeric>

using namespace mlir;
using namespace mlir::tw;
using tilework::concat;
using tilework::Status;

namespace {
/// Each check returns a description of a fault, or "".
class FaultFinder {
public:
  explicit FaultFinder(const Trace &trace)
      : trace(trace), tiles(trace.tiles), lockIsTaken(trace.maxLocks),
        partialIsTaken(trace.maxPartials) {}

  std::string checkClusters() const {
    // Its CTAs take the splits of one tile, or else the same K of several.
    bool sharesTile = !trace.spec.space.isMatrix() ||
                      trace.spec.scheduler.getReduction().spansCluster();
    for (ArrayRef<TracedItem> rest = trace.items; !rest.empty();
         rest = rest.drop_front(trace.clusterSize))
      for (const TracedItem &peer : rest.slice(1, trace.clusterSize - 1)) {
        auto differ = [&](WorkField field) {
          return peer[field] != rest[0][field];
        };
        auto both = [&] {
          return concat("CTAs ", rest[0].cta, " and ", peer.cta,
                        " of one cluster ");
        };
        if (differ(WorkField::Group))
          return concat(both(), "are in the groups ", rest[0][WorkField::Group],
                        " and ", peer[WorkField::Group]);
        if (sharesTile ? differ(WorkField::Row) || differ(WorkField::Column) ||
                             differ(WorkField::Head)
                       : differ(WorkField::KBegin) || differ(WorkField::KEnd))
          return concat(both(), "are out of step: they differ in their ",
                        sharesTile ? "tile" : "range of K");
        for (auto [index, name] : llvm::enumerate(tiles.getFacts().fields))
          if (differ(getOwnField(index)))
            return concat(both(), "differ in the field '", name.str(), "'");
      }
    return "";
  }

  std::string checkTiles() {
    if (!tiles.isComplete())
      return concat("the problem has more than ", kMaxItems,
                    " tiles, but the schedule counts at most ", trace.maxTiles);

    // A counting sort of the live items by tile.
    ArrayRef<TileMap::Tile> all = tiles.getTiles();
    std::vector<int32_t> ends(all.size() + 1);
    std::vector<std::pair<const TracedItem *, size_t>> live;
    for (const TracedItem &item : trace.items) {
      if (!item[WorkField::Live])
        continue;
      const TileMap::Tile *tile = tiles.find(item);
      if (!tile)
        return concat("CTA ", item.cta, " gets a live item at (",
                      item[WorkField::Row], ", ", item[WorkField::Column],
                      "), which is no tile of the problem");
      ++ends[live.emplace_back(&item, tile - all.data()).second + 1];
    }
    std::partial_sum(ends.begin(), ends.end(), ends.begin());
    std::vector<const TracedItem *> sorted(live.size());
    for (auto [item, number] : live)
      sorted[ends[number]++] = item;

    for (auto [number, tile] : llvm::enumerate(all)) {
      MutableArrayRef<const TracedItem *> splits(
          sorted.data() + (number ? ends[number - 1] : 0),
          sorted.data() + ends[number]);
      if (std::string fault = checkTile(tile, splits); !fault.empty())
        return tiles.describe(tile) + " " + fault;
    }
    if (static_cast<int64_t>(all.size()) > trace.maxTiles)
      return concat("the problem has ", all.size(),
                    " tiles, but the schedule counts at most ", trace.maxTiles);
    return "";
  }

  std::string checkCounters() const {
    auto dirty =
        llvm::find_if(trace.counters, [](int32_t value) { return value != 0; });
    if (dirty == trace.counters.end())
      return "";
    return concat("counter ", dirty - trace.counters.begin(), " ends at ",
                  *dirty, ", so the next launch would go wrong");
  }

private:
  std::string checkTile(const TileMap::Tile &tile,
                        MutableArrayRef<const TracedItem *> splits) {
    if (splits.empty())
      return "is never computed";
    llvm::sort(splits, [](const TracedItem *lhs, const TracedItem *rhs) {
      auto key = [](const TracedItem &item) {
        return std::tuple(item[WorkField::KBegin], item[WorkField::Part],
                          item.cta);
      };
      return key(*lhs) < key(*rhs);
    });

    // An empty range may lie anywhere.
    bool isEmpty = tile.kBegin >= tile.kEnd;
    int64_t covered =
                isEmpty ? (*splits.front())[WorkField::KBegin] : tile.kBegin,
            end = isEmpty ? covered : tile.kEnd, finishers = 0;
    if (int32_t first = (*splits.front())[WorkField::KBegin]; first < covered)
      return concat("has K covered from ", first, " in place of ", covered);
    for (const TracedItem &item : llvm::make_pointee_range(splits)) {
      if (item[WorkField::KBegin] < covered)
        return concat("has K from ", item[WorkField::KBegin],
                      " on covered twice, the second time by CTA ", item.cta);
      if (item[WorkField::KBegin] > covered)
        return concat("has K from ", covered, " to ", item[WorkField::KBegin],
                      " left out");
      if (item[WorkField::RowBegin] != tile.rowBegin ||
          item[WorkField::RowEnd] != tile.rowEnd)
        return concat("is told that its group has the rows from ",
                      item[WorkField::RowBegin], " to ",
                      item[WorkField::RowEnd], " in place of ", tile.rowBegin,
                      " to ", tile.rowEnd);
      for (auto [index, wanted] : llvm::enumerate(tiles.getFields(tile)))
        if (int32_t given = item[getOwnField(index)];
            wanted && given != *wanted)
          return concat("has ", tiles.getFacts().fields[index].str(), " = ",
                        given, " in place of ", *wanted);
      covered = item[WorkField::KEnd];
      finishers += item[WorkField::IsLast];
    }
    if (covered != end)
      return concat("has K covered up to ", covered, ", but its range ends at ",
                    end);
    if (finishers != 1)
      return concat("has ", finishers, " finishers");
    return checkReduction(splits);
  }

  std::string checkReduction(ArrayRef<const TracedItem *> splits) {
    const TracedItem &first = *splits.front();
    auto count = static_cast<int32_t>(splits.size());
    bool isLocal = first[WorkField::Slot] == kLocalSlot;
    for (auto [index, item] :
         llvm::enumerate(llvm::make_pointee_range(splits))) {
      if (item[WorkField::Part] != static_cast<int32_t>(index) ||
          item[WorkField::Parts] != count)
        return concat("has ", count, " splits, but number ", index,
                      " is told that it is ", item[WorkField::Part], " of ",
                      item[WorkField::Parts]);
      if (count == 1)
        return "";
      if (item[WorkField::Slot] != first[WorkField::Slot] ||
          item[WorkField::FirstPart] != first[WorkField::FirstPart])
        return "has splits that disagree on their place in the workspace";
      if ((trace.spec.scheduler.getReduction().isLocal() || isLocal) &&
          item.cta != first.cta)
        return "has splits on several CTAs, but its reduction needs them on "
               "one";
      if (isLocal && &item != &first && !isNextOnCta(*splits[index - 1], item))
        return "has splits that stay on one CTA, but do not follow each other";
      if (isLocal
              ? !takeForCta(item)
              : !take(partialIsTaken,
                      static_cast<int64_t>(item[WorkField::FirstPart] + index)))
        return "has a partial tile that is shared, or outside the workspace";
    }
    return isLocal || take(lockIsTaken, first[WorkField::Slot])
               ? ""
               : "has a lock that is shared, or outside the workspace";
  }

  bool isNextOnCta(const TracedItem &before, const TracedItem &item) const {
    auto isOnCta = [&](const TracedItem &other) {
      return other.cta == item.cta;
    };
    return &before < &item && std::none_of(&before + 1, &item, isOnCta);
  }

  /// A CTA may use one partial tile for any number of local tiles.
  bool takeForCta(const TracedItem &item) {
    auto [owner, isNew] =
        owners.try_emplace(item[WorkField::FirstPart], item.cta);
    return isNew ? take(partialIsTaken, owner->first)
                 : owner->second == item.cta;
  }

  static bool take(std::vector<bool> &isTaken, int64_t index) {
    if (index < 0 || index >= static_cast<int64_t>(isTaken.size()) ||
        isTaken[index])
      return false;
    return isTaken[index] = true;
  }

  const Trace &trace;
  const TileMap &tiles;
  std::vector<bool> lockIsTaken, partialIsTaken;
  DenseMap<int64_t, int32_t> owners;
};
} // namespace

std::string tw::findFault(const Trace &trace) {
  FaultFinder finder(trace);
  std::string fault = trace.failure;
  if (fault.empty())
    fault = finder.checkClusters();
  if (fault.empty())
    fault = finder.checkTiles();
  if (fault.empty() && trace.spec.scheduler.getSteps())
    fault = findTurnFault(trace);
  return fault.empty() ? finder.checkCounters() : fault;
}

Status tw::checkLaunch(const Simulator &simulator, const Problem &problem,
                       SimulatedDevice device, Trace &trace,
                       std::string &fault) {
  TILEWORK_TRY(simulator.run(problem, device, trace));
  fault = findFault(trace);
  if (!fault.empty() || trace.grid[0] * trace.grid[1] <= trace.places)
    return {};
  auto runAgain = [&](StringRef condition) -> Status {
    Trace other;
    TILEWORK_TRY(simulator.run(problem, device, other));
    fault = findFault(other);
    fault += fault.empty() ? "" : condition;
    return {};
  };
  SchedulerAttr scheduler = simulator.getSpec().scheduler;
  if (scheduler.getDispatch().cancelsWorkers()) {
    device.cancellationsPerFailure = 4;
    return runAgain(", if workers start in any order and cancellations fail");
  }
  device.startsBackwards = !device.startsBackwards;
  return scheduler.partsWait() ? runAgain("") : Status();
}
