//===- ScheduleBuilder.h - Emits the arithmetic of a schedule ---*- C++ -*-===//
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
};

/// Emits the `arith` and `scf` code of one `tw.schedule` by asking its parts.
///
/// A part describes a single item. Whatever depends only on the problem is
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
  WorkItem emitFirst();
  WorkItem emitNext(const WorkItem &current);

  //===--------------------------------------------------------------------===//
  // For the parts
  //===--------------------------------------------------------------------===//

  ScheduleOp getSchedule() { return schedule; }
  SchedulerAttr getScheduler() { return schedule.getScheduler(); }

  /// Returns the `index`-th operand of the space, after checking that it is not
  /// negative and stays in range when rounded up to a multiple of `padding`.
  Int getSize(unsigned index, StringRef name, int64_t padding = 1);

  /// Returns `lhs * rhs`, after checking that it is in range.
  Int multiplyCounts(StringRef what, Int lhs, Int rhs);

  /// Refuses the problem unless an invariant condition holds. Where values can
  /// be shown, each `{}` in `detail` stands for one of them.
  void require(Int condition, const Twine &rule, const Twine &detail,
               ArrayRef<Int> values);

  /// Returns the number of workers in the launch.
  Int getNumWorkers();
  /// Returns this CTA's rank in its cluster.
  Int getRank();

  /// Returns the item with the given ticket. `previous` is the item before it.
  WorkItem decode(Int ticket, const WorkItem &previous);

protected:
  /// Returns this CTA's index in the grid, or the grid's extent, along x or y.
  virtual Int emitCtaIndex(unsigned dim);
  virtual Int emitGridWidth();

  /// Emits a check that `require` has not seen before.
  virtual void emitCheck(Int condition, StringRef rule, StringRef detail,
                         ValueRange values);

private:
  /// Returns the x and y extents of a cluster.
  std::array<int64_t, 2> getClusterExtents();
  Int getWorker();

  ScheduleOp schedule;
  llvm::StringSet<> checkedRules;
};

} // namespace mlir::tw

#endif // TILEWORK_DIALECT_TW_IR_SCHEDULEBUILDER_H
