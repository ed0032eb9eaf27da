//===- ScheduleBuilder.h - Emits a schedule's code --------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_DIALECT_TW_IR_SCHEDULEBUILDER_H
#define TILEWORK_DIALECT_TW_IR_SCHEDULEBUILDER_H

#include "tilework/Dialect/TW/IR/TW.h"

#include "llvm/ADT/StringSet.h"

namespace mlir::tw {

/// The shape of a launch: the grid in CTAs, and the cluster.
struct LaunchGrid {
  Int x;
  Int y;
  std::array<int64_t, 2> cluster;
  Int workers;
};

/// The elements of a workspace's two arrays, as `index` values.
struct WorkspaceSize {
  Int counters;
  Int partials;
};

/// Emits the `arith` and `scf` code of one `tw.schedule` from its components.
///
/// A component describes one item. Whatever depends only on the problem is
/// hoisted to the schedule op and forms the plan, which a kernel computes on
/// the host.
class ScheduleBuilder : public IntBuilder {
public:
  /// Every count and coordinate is at most this, so that sums of two fit.
  static constexpr int64_t kMaxIndex = std::numeric_limits<int32_t>::max();

  ScheduleBuilder(OpBuilder &builder, ScheduleOp schedule);
  virtual ~ScheduleBuilder() = default;

  /// Returns the launch for a device that keeps `maxCtas` CTAs resident.
  LaunchGrid emitGrid(Int maxCtas);

  /// Returns the workspace of a launch that reduces each tile as `groups`
  /// subtiles, each with that many `accumulators`. Without a reduction,
  /// `groups` is 0.
  WorkspaceSize emitWorkspaceSize(Int workers, int64_t groups,
                                  int64_t accumulators = 1);

  /// Bounds the tiles, with padding, as single CTAs see them.
  Int boundCtaTiles();

  WorkItem emitFirst();
  WorkItem emitNext(const WorkItem &current);

  /// These need a scheduler with `steps`.
  Int countSteps(const WorkItem &item);
  WorkStep findStep(const WorkItem &item, Int index);
  /// Returns the index of a sum's lock among the counters.
  Int locateSumLock(Int sum);

  //===--------------------------------------------------------------------===//
  // For the components
  //===--------------------------------------------------------------------===//

  ScheduleOp getSchedule() { return schedule; }
  SchedulerAttr getScheduler() { return schedule.getScheduler(); }
  SpaceAttrInterface getSpace() { return schedule.getSpace(); }
  Attribute getOrder() { return getSpace().getOrder(getScheduler()); }
  const SpaceFacts &getFacts() const { return facts; }

  /// Returns the `index`-th operand of the space, after checking that it is not
  /// negative and stays in range when rounded up to a multiple of `padding`.
  Int getSize(unsigned index, StringRef name, int64_t padding = 1);

  /// Likewise for a size that was computed from the operands.
  Int checkSize(Int size, StringRef name, int64_t padding = 1);

  /// Returns the length of an array among the space's operands.
  Int getLength(unsigned index, StringRef name);

  /// Reads an element of an array among the space's operands.
  Int load(unsigned index, Int position);

  /// Returns `lhs * rhs`, after checking that it is in range.
  Int multiplyCounts(StringRef what, Int lhs, Int rhs);

  /// Refuses the problem unless a condition on its sizes holds. Where values
  /// can be shown, each `{}` in `detail` stands for one of them. Without a
  /// `detail`, those in `rule` do.
  void require(Int condition, const Twine &rule, const Twine &detail,
               ArrayRef<Int> values);

  /// States a rule on what was read from memory. Code that follows must stay in
  /// bounds without it, since a `tw.kernel` on a GPU does not check it.
  virtual void expect(Int condition, StringRef rule);

  /// Returns the space's `countTiles`, which is computed only once.
  Int countTiles();

  /// Returns the array of the space's plan, which is made only once.
  Value getPlan();

  /// Returns an array of `i32` for the threads that make a plan together.
  virtual Value allocatePlan(int64_t words);

  /// Shares the indices below `count` among those threads, and waits for all.
  virtual void forEach(Int count, function_ref<void(Int)> emit);

  /// Returns true if the item after `item` is the next split of its tile.
  Int keepsTicket(const WorkItem &item);

  /// Returns the run-time number of splits.
  Int getPartitions();

  Int getNumWorkers();
  Int getWorker();

  /// Returns this CTA's rank in its cluster.
  Int getRank();
  /// Returns which of its worker's tiles an item has.
  Int getRankInBlock(const WorkItem &item) {
    return schedule.splitsWithinCluster() ? i32(0) : item[WorkField::Rank];
  }

  /// Returns the item with the given ticket. `previous` is the item before it.
  WorkItem decode(Int ticket, const WorkItem &previous);

  /// Makes `item` the whole of a tile. A number past the last tile is allowed.
  virtual void decodeTile(Int tile, WorkItem &item);

  /// Returns how many blocks, of the tile's last size, an item's K spans.
  Int countBlocksOfK(const WorkItem &item);

  /// Narrows `item` to one split of its tile: the K steps in [begin, end),
  /// counted from the start of the tile's K.
  void setPart(WorkItem &item, Int part, Int parts, Int begin, Int end);

  /// Likewise, for splits that share the tile's K steps evenly.
  void setEvenPart(WorkItem &item, Int part, Int parts);

  /// Returns the item that `find` gives. Only `find` may call `draw` or
  /// `cancelWorker`.
  virtual WorkItem drawItem(function_ref<WorkItem()> find) { return find(); }

  /// Returns the next number from the launch's counter, which starts at 0. All
  /// CTAs of the worker get the same one.
  Int draw();

  /// Tries to cancel a worker that has not started. Returns its number, or
  /// `kMaxIndex`. All CTAs of the worker get the same answer. A step may call
  /// this once.
  Int cancelWorker();

  /// Notes, if `condition` holds, that this worker has drawn for the last time.
  /// The last worker to do so resets the counter.
  void leaveQueue(Int condition);

  /// Returns the number of counters that precede the locks.
  Int countQueueCounters(Int workers);
  /// Returns, as an `index`, the number that precede the locks of splits.
  Int countCountersBeforeSplits(Int workers);

  /// Return the arrays of the workspace, or null if there are none.
  virtual Value getCounters() { return schedule.getCounters(); }
  virtual Value getPartials() { return schedule.getPartials(); }

  /// Has `emitFirst` check that the workspace suffices for these subtiles.
  void setReductionGroups(int64_t groups) { reductionGroups = groups; }
  int64_t getReductionGroups() const { return reductionGroups; }
  /// Likewise for the `tw.split.reduce` ops of each subtile.
  void setNumAccumulators(int64_t count) { numAccumulators = count; }
  int64_t getNumAccumulators() const { return numAccumulators; }
  /// Sets the elements of a partial tile, if they do not follow from the tile.
  void setPartialSize(int64_t elements) { partialSize = elements; }

protected:
  /// Returns this CTA's index in the grid, or the grid's extent, along x or y.
  virtual Int emitCtaIndex(unsigned dim);
  virtual Int emitGridWidth();

  /// Returns what a `tw.cluster.cancel` does. It may always fail.
  virtual Int emitCancel() { return i32(-1); }

  /// Returns the number of splits for a schedule without such an operand.
  virtual Int emitDefaultPartitions() { return i32(1); }

  /// Emits a check that `require` has not seen before.
  virtual void emitCheck(Int condition, StringRef rule, StringRef detail,
                         ValueRange values);

  /// Emits such a check as a `tw.require`, which can show the values.
  void emitRequire(Int condition, StringRef rule, StringRef detail,
                   ValueRange values);

  /// Runs `emit` on one of the CTA's threads that step through the schedule.
  virtual void onOneThread(function_ref<void()> emit) { emit(); }

  /// Likewise, and gives its result to all of them.
  virtual Int fromOneThread(function_ref<Int()> emit) { return emit(); }

private:
  /// Returns the x and y extents of a cluster.
  std::array<int64_t, 2> getClusterExtents();

  ScheduleOp schedule;
  SpaceFacts facts;
  llvm::StringSet<> checkedRules;
  std::optional<Int> numTiles, numWorkers, partitions;
  int64_t reductionGroups = 0, numAccumulators = 1, partialSize = 0;
  Value plan;
};

} // namespace mlir::tw

#endif // TILEWORK_DIALECT_TW_IR_SCHEDULEBUILDER_H
