//===- Simulator.h - Runs lowered schedules ---------------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_CHECKER_SIMULATOR_H
#define TILEWORK_LIB_CHECKER_SIMULATOR_H

#include "Problem.h"
#include "Turns.h"

namespace mlir::tw {
class Jit;

/// What the checker takes from a `tw.schedule`.
struct ScheduleSpec {
  static ScheduleSpec from(ScheduleOp schedule);

  SchedulerAttr scheduler;
  SpaceAttrInterface space;
  SmallVector<int64_t> tile;
  /// How many operands the space gets, if more than it needs.
  size_t numOperands = 0;
  /// The module with the `tw.space` and the `tw.order` that it may name.
  Operation *symbols = nullptr;
  /// Where errors are reported, if anywhere.
  LocationAttr loc = nullptr;
};

constexpr int64_t kMaxItems = 8'000'000;

struct SimulatedDevice {
  /// The CTAs that the launch is planned for, and how many do fit at once.
  int64_t ctas = 132, resident = 132;
  bool startsBackwards = false;
  /// If not 0, one in this many cancellations fails although workers remain,
  /// and workers start in a random order.
  unsigned cancellationsPerFailure = 0;
  /// Larger problems are refused before they run.
  int64_t mostItems = kMaxItems;
};

/// What happened in one simulated launch.
struct Trace {
  ScheduleSpec spec;
  TileMap tiles;
  /// For estimates over attention: the size of a head, and the GQA ratio.
  int64_t depth = 128, headsPerKeyHead = 1, headsPerTile = 1;
  std::array<int64_t, 2> itemShape{}, grid{};
  int64_t clusterSize = 1, places = 0;
  /// The results of `tw.schedule.tiles`, and the workspace for one subtile.
  int64_t maxTiles = 0, maxLocks = 0, maxPartials = 0, partialSums = 0;
  /// The bound on the sums that steps share.
  int64_t maxSums = 0;
  std::vector<int32_t> counters;

  /// In the order in which they start; a cluster's items are adjacent.
  std::vector<TracedItem> items;
  /// Item by item.
  std::vector<TracedStep> steps;
  double end = 0;
  /// Whether the schedule refused the problem, or it was too large.
  bool isRefused = false;
  /// Why the launch did not run to its end, if it did not.
  std::string failure;
};

/// Compiles the code that a schedule lowers to for this CPU, and steps all CTAs
/// of a launch through it, in the order in which their items would end.
class Simulator {
public:
  /// Reports an error and returns null if the schedule is not valid. The
  /// context needs the dialects of `registerDialects`.
  static std::unique_ptr<Simulator> create(const ScheduleSpec &spec,
                                           Location loc);
  ~Simulator();

  /// Fails if the problem is refused.
  tilework::Status run(const Problem &problem, const SimulatedDevice &device,
                       Trace &trace) const;

  const ScheduleSpec &getSpec() const { return spec; }
  const SpaceReference &getReference() const { return *reference; }
  ArrayRef<ProblemKey> getKeys() const { return keys; }

private:
  Simulator() = default;

  ScheduleSpec spec;
  /// Holds `schedule`, on which the reference draws.
  OwningOpRef<ModuleOp> source;
  mutable ScheduleOp schedule;
  SmallVector<SpaceOperand> operands;
  std::unique_ptr<SpaceReference> reference;
  SmallVector<ProblemKey> keys;
  std::unique_ptr<Jit> jit;
};

} // namespace mlir::tw

#endif // TILEWORK_LIB_CHECKER_SIMULATOR_H
