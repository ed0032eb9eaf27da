//===- CheckSchedules.cpp - Whether code agrees with its schedule ---------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Each check refuses only what constants decide. AuditSchedules.cpp hands the
// rest of each rule to the emulator.

#include "tilework/Dialect/TW/Transforms/Passes.h"

#include "ABI/Audit.h"
#include "Checks.h"
#include "Dialect/TW/Analysis/Instances.h"
#include "Dialect/TW/Analysis/ScheduleUses.h"
#include "Dialect/TW/Analysis/Sources.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <set>

namespace mlir::tw {
#define GEN_PASS_DEF_CHECKSCHEDULESPASS
#include "tilework/Dialect/TW/Transforms/Passes.h.inc"
} // namespace mlir::tw

using namespace mlir;
using namespace mlir::tw;
using tilework::audit::Rectangle;

static LogicalResult withNote(InFlightDiagnostic error, Operation *other,
                              const Twine &note) {
  error.attachNote(other->getLoc()) << note;
  return error;
}

//===----------------------------------------------------------------------===//
// Tickets and locks
//===----------------------------------------------------------------------===//

/// Returns a loop that runs `op` again and again with the same `value`, or with
/// any if that is null. A guard may let the op run only once.
static Operation *findRepeatingLoop(Operation *op, Value value = {}) {
  for (Operation *scope = getEnclosingBody(op); op != scope;
       op = op->getParentOp()) {
    Region *region = op->getParentRegion();
    if (isGuardRegion(*region) ||
        (value &&
         op->getParentOp()->isAncestor(value.getParentRegion()->getParentOp())))
      return nullptr;
    if (isa<ForEachWorkOp, LoopLikeOpInterface>(region->getParentOp()))
      return region->getParentOp();
  }
  return nullptr;
}

/// Returns true if a thread that runs one of the ops surely runs the other too.
static bool runTogether(Operation *lhs, Operation *rhs) {
  return getEnclosingBody(lhs) == getEnclosingBody(rhs) &&
         (lhs->getBlock()->findAncestorOpInBlock(*rhs) ||
          rhs->getBlock()->findAncestorOpInBlock(*lhs));
}

/// `starts` holds the earlier ones of all schedules with the same counters.
static LogicalResult checkStarts(ScheduleUses &uses,
                                 SmallVectorImpl<Operation *> &starts) {
  if (!uses.schedule.getScheduler().drawsTickets())
    return success();
  constexpr StringLiteral kWayOut =
      ", but its tickets can be drawn only once in a launch; do all the work "
      "in one pass over the items, or use dispatch = persistent";
  for (Operation *start : uses.filter<ForEachWorkOp, WorkFirstOp>()) {
    if (isPeek(start))
      continue;
    for (Operation *earlier : starts)
      if (runTogether(earlier, start))
        return withNote(
            start->emitOpError("steps through a queue a second time")
                << kWayOut,
            earlier, "the first pass starts here");
    if (Operation *loop = findRepeatingLoop(start))
      return withNote(
          start->emitOpError("steps through a queue in each step of a loop")
              << kWayOut,
          loop, "this loop repeats it");
    starts.push_back(start);
  }
  return success();
}

static LogicalResult checkSteps(ScheduleUses &uses) {
  if (!uses.isQueue())
    return success();
  constexpr StringLiteral kRule =
      ", but in a queue each step draws a new ticket; step once from each "
      "item, or use dispatch = persistent";
  DenseMap<Value, SmallVector<Operation *>> stepsFrom;
  DenseSet<Operation *> steppingScopes;
  for (Operation *step : uses.filter<ForEachWorkOp, WorkNextOp>()) {
    if (auto loop = dyn_cast<ForEachWorkOp>(step)) {
      stepsFrom[loop.getWork()].push_back(step);
      continue;
    }
    steppingScopes.insert(getEnclosingBody(step));
    Value item = step->getOperand(0);
    for (Operation *earlier : stepsFrom[item])
      if (runTogether(earlier, step))
        return withNote(step->emitOpError("steps from an item a second time")
                            << kRule,
                        earlier, "this op steps from it too");
    if (Operation *loop = findRepeatingLoop(step, item))
      return withNote(
          step->emitOpError("steps from the same item in each step of a loop")
              << kRule,
          loop, "pass the item through the arguments of this loop");
    stepsFrom[item].push_back(step);
  }
  for (Operation *first : uses.filter<WorkFirstOp>()) {
    if (isPeek(first) && !stepsFrom.empty())
      continue;
    // Lowering refuses a start outside the roles of a kernel that has some.
    Operation *scope = getEnclosingBody(first);
    if (!steppingScopes.contains(scope) &&
        (isa<RoleOp>(scope) || !contains<RoleOp>(scope)))
      return first->emitOpError(
          "takes only the first item of a queue, but every worker must step "
          "until its item is not valid; use tw.for_each_work, or dispatch = "
          "transient for one item each");
  }
  return success();
}

template <typename OpTy>
static LogicalResult checkReduction(ScheduleUses &uses, OpTy reduce) {
  SchedulerAttr scheduler = uses.schedule.getScheduler();
  if (!scheduler.isSplit())
    return success();
  if (contains<MmaOp>(uses.launch) &&
      uses.filter<WorkRangeOp, WorkSplitOp, WorkStepsOp>().empty())
    return withNote(
        reduce.emitOpError("sums the splits of K, but the kernel never asks "
                           "which K an item has; loop over tw.work.range"),
        uses.schedule, "this schedule splits K");

  Region *perItem = reduce.getWork().getParentRegion();
  Operation *inner = findRepeatingLoop(reduce, reduce.getWork());
  if (inner && scheduler.getReduction().isLocal())
    return withNote(
        reduce.emitOpError("runs several times for an item, but reduction = "
                           "serial keeps one sum for each thread; give each "
                           "part a replica, or use another reduction"),
        inner, "this loop repeats it");

  std::set<int64_t> parts;
  for (Instance &instance :
       Instance::enumerate(reduce, perItem).value_or(std::vector<Instance>())) {
    std::optional<int64_t> part =
        reduce.getPart() ? instance.evaluate(reduce.getPart()) : 0;
    if (part && instance.isCertain() && !parts.insert(*part).second)
      return reduce.emitOpError()
             << "reduces subtile " << *part
             << " of an item more than once; give each replica, and each step "
                "of a loop, a 'part' of its own";
  }

  if (!uses.keepsLocks())
    return success();
  for (Operation *start : uses.filter<ForEachWorkOp, WorkFirstOp>())
    if (Operation *loop = findRepeatingLoop(start);
        loop && loop->isAncestor(reduce) &&
        (isa<WorkFirstOp>(start) || start == perItem->getParentOp()))
      return withNote(
          reduce.emitOpError("runs in several passes over the schedule, but a "
                             "tile's lock serves one reduction in a launch; "
                             "launch once for each pass"),
          loop, "this loop repeats the pass");
  return success();
}

//===----------------------------------------------------------------------===//
// The step of K
//===----------------------------------------------------------------------===//

/// Returns the step of a loop from the start of an item's K to its end.
static std::optional<int64_t> getStepOverK(Operation *op) {
  auto loop = dyn_cast_if_present<scf::ForOp>(op);
  auto range =
      loop ? loop.getLowerBound().getDefiningOp<WorkRangeOp>() : WorkRangeOp();
  if (!range || loop.getLowerBound() != range.getKBegin() ||
      loop.getUpperBound() != range.getKEnd())
    return std::nullopt;
  std::optional<int64_t> step = getConstantIntValue(loop.getStep());
  return step > 0 ? step : std::nullopt;
}

/// Returns the constant that `position` adds to `base`.
static std::optional<int64_t> getOffset(Value position, Value base) {
  SmallVector<Value> terms = getTerms(position);
  if (llvm::count(terms, base) != 1)
    return std::nullopt;
  int64_t offset = 0;
  for (Value term : terms) {
    std::optional<int64_t> constant =
        term == base ? 0 : getConstantIntValue(term);
    if (!constant)
      return std::nullopt;
    offset += *constant;
  }
  return offset;
}

static LogicalResult checkReads(ScheduleUses &uses, const KReads &array) {
  const KRead &first = array.reads.front();
  auto loop = first.op->getParentOfType<scf::ForOp>();
  std::optional<int64_t> step = getStepOverK(loop);
  if (!step)
    return success();
  std::set<int64_t> offsets;
  for (const KRead &read : array.reads) {
    std::optional<int64_t> offset =
        getOffset(read.position, loop.getInductionVar());
    if (!offset || read.op->getParentOp() != loop || read.depth != first.depth)
      return success();
    offsets.insert(*offset);
  }

  int64_t depth = first.depth * static_cast<int64_t>(offsets.size());
  if (first.feedsMma &&
      (depth < *step ? array.isComplete : depth > *step && !uses.mayMask()))
    return withNote(loop.emitOpError()
                        << "steps through K by " << *step
                        << ", but each step reads " << depth
                        << " for the MMA, so some of K "
                        << (depth < *step ? "is skipped" : "counts twice")
                        << "; step by " << depth,
                    first.op, "the tile is read here");
  int64_t tileDepth = uses.schedule.getStepSize();
  if (depth == *step && tileDepth % *step != 0 && uses.sumsSplits())
    return withNote(
        loop.emitOpError() << "steps through K by " << *step
                           << ", but the schedule splits K at multiples of "
                           << tileDepth << ", so the splits overlap",
        uses.schedule, "make the K of this tile a multiple of " + Twine(*step));
  return success();
}

/// Checks that the roles of a ring pass through K at the same rate.
static LogicalResult checkRates(RingOp ring) {
  llvm::MapVector<Operation *, SmallVector<Operation *>> byRole;
  for (Operation *user : ring->getUsers())
    byRole[getEnclosingBody(user)].push_back(user);
  Operation *fill = nullptr;
  llvm::MapVector<Operation *, int64_t> depths;
  for (ArrayRef<Operation *> users : llvm::make_second_range(byRole)) {
    Operation *loop = users.front()->getParentOp();
    std::optional<int64_t> step = getStepOverK(loop);
    auto count = static_cast<int64_t>(users.size());
    if (!step || *step % count != 0 || isGuarded(loop) ||
        !isa<ForEachWorkOp>(loop->getParentOp()) ||
        llvm::any_of(users, [&](Operation *user) {
          return user->getParentOp() != loop ||
                 user->getName() != users.front()->getName();
        }))
      continue;
    depths[loop] = *step / count;
    if (users.front()->hasTrait<FillsSlot>() && !isa<RingSendOp>(users.front()))
      fill = loop;
  }
  for (auto [loop, depth] : depths)
    if (fill && depth != depths.lookup(fill))
      return withNote(loop->emitOpError()
                          << "takes a slot for each " << depth
                          << " of K, but the ring gets one for each "
                          << depths.lookup(fill) << "; use one step for both",
                      fill, "this loop fills the ring");
  return success();
}

//===----------------------------------------------------------------------===//
// Who covers the tile
//===----------------------------------------------------------------------===//

static LogicalResult checkPart(const PartUse &use) {
  for (Instance &instance :
       Instance::enumerate(use.op, nullptr).value_or(std::vector<Instance>())) {
    std::optional<int64_t> part = instance.evaluate(use.part);
    if (part && instance.isCertain() &&
        (*part < 0 || *part >= use.countParts()))
      return use.op->emitOpError()
             << "works on part " << *part << ", but " << use.describe()
             << "; use as many replicas, or steps of a loop, as parts";
  }
  return success();
}

/// Returns how far from the item's origin an instance stores along `dim`.
static std::optional<int64_t> locate(Instance &instance, const TileStore &store,
                                     unsigned dim, int64_t tileColumns) {
  if (dim == store.indices.size())
    return 0;
  const TileStore::Index &index = store.indices[dim];
  int64_t offset = 0;
  if (auto op = dyn_cast<WorkPartOp>(index.anchor.getOwner())) {
    ArrayRef<int64_t> shape = op.getTile().getShape();
    std::optional<int64_t> part = instance.evaluate(op.getPart());
    int64_t perRow = tileColumns / shape[1];
    if (!part || perRow == 0)
      return std::nullopt;
    offset = (dim == 0 ? *part / perRow : *part % perRow) * shape[dim];
  }
  for (Value term : index.offsets) {
    std::optional<int64_t> constant = instance.evaluate(term);
    if (!constant)
      return std::nullopt;
    offset += *constant;
  }
  return offset;
}

/// Returns the parts of the tile that one array gets, or none if that is open.
static std::vector<Rectangle> locate(ScheduleUses &uses,
                                     ArrayRef<TileStore> stores) {
  auto [rows, columns] = uses.schedule.getItemShape();
  bool isMatrix = uses.schedule.getSpace().isMatrix();
  std::vector<Rectangle> stored;
  for (const TileStore &store : stores) {
    auto instances = Instance::enumerate(store.op, nullptr);
    if (!instances)
      return {};
    for (Instance &instance : *instances) {
      std::optional<int64_t> row = locate(instance, store, 0, columns),
                             column = locate(instance, store, 1, columns);
      if (!row || !column)
        return {};
      stored.push_back(
          {*row, *column, store.shape[0], isMatrix ? store.shape[1] : columns});
      // The tile then does not lie where the item's origin says.
      if (!stored.back().fitsIn(rows, columns) && (*row != 0 || *column != 0))
        return {};
    }
  }
  return stored;
}

/// Returns true if `size` is known to be the last extent of `memref`.
static bool isWidthOf(Value size, Value memref) {
  auto dims = size.getDefiningOp<MatchDimsOp>();
  return dims &&
         dims.isExtentOf(cast<OpResult>(size), memref,
                         cast<MemRefType>(memref.getType()).getRank() - 1);
}

static LogicalResult checkCovered(ScheduleUses &uses, Value memref,
                                  const TileStore &store,
                                  const std::vector<Rectangle> &stored) {
  auto [rows, columns] = uses.schedule.getItemShape();
  ArrayRef<int64_t> array =
      cast<MemRefType>(memref.getType()).getShape().take_back(2);
  SpaceFacts facts = uses.schedule.getFacts();
  auto clip = [&](int64_t extent, unsigned dim) {
    if (ShapedType::isStatic(array[dim]))
      extent = std::min(extent, array[dim]);
    if (Value size = dim == 0 ? facts.rows : facts.columns)
      extent = std::min(extent, getConstantIntValue(size).value_or(extent));
    return extent;
  };
  bool mayBeNarrow = ShapedType::isDynamic(array[1]) && facts.columns &&
                     !isWidthOf(facts.columns, memref);
  auto hole =
      findUncovered(stored, clip(rows, 0), mayBeNarrow ? 1 : clip(columns, 1));
  if (!hole)
    return success();
  auto role = store.op->getParentOfType<RoleOp>();
  bool ignoresReplica =
      role && role.getReplicas() > 1 &&
      isa<WorkOriginOp>(store.indices.front().anchor.getOwner());
  return withNote(
      store.op->emitOpError()
          << "stores " << store.shape[0] << "x" << store.shape[1]
          << " of the schedule's " << rows << "x" << columns
          << " tile, and nothing stores its row " << (*hole)[0] << ", column "
          << (*hole)[1]
          << (ignoresReplica
                  ? "; take each replica's position from tw.work.part, not "
                    "tw.work.origin"
                  : "; store every subtile, with more replicas or a loop"),
      uses.schedule, "or make this tile smaller");
}

/// Arrays that get less than the whole tile must share all of it between them.
static LogicalResult checkStores(ScheduleUses &uses) {
  std::array<int64_t, 2> shape = uses.schedule.getItemShape();
  auto arrays = uses.findStores();
  std::vector<Rectangle> stored;
  arrays.remove_if([&](auto &array) {
    std::vector<Rectangle> own = locate(uses, array.second);
    if (own.empty() || !findUncovered(own, shape[0], shape[1]))
      return true;
    llvm::append_range(stored, own);
    return false;
  });
  for (auto &[memref, stores] : arrays)
    if (failed(checkCovered(uses, memref, stores.front(), stored)))
      return failure();
  return success();
}

static LogicalResult checkUses(ScheduleUses &uses,
                               SmallVectorImpl<Operation *> &starts) {
  // A pair needs MMAs that span it, which tw-check-kernels reports more
  // clearly.
  if (auto kernel = dyn_cast<KernelOp>(uses.launch);
      kernel && uses.schedule.getScheduler().getPair() &&
      contains<MmaOp>(kernel) && !multipliesInPairs(kernel))
    return success();
  if (failed(checkStarts(uses, starts)) || failed(checkSteps(uses)))
    return failure();
  for (Operation *reduce : uses.filter<SplitReduceOp>())
    if (failed(checkReduction(uses, cast<SplitReduceOp>(reduce))))
      return failure();
  for (Operation *op : uses.filter<SplitCombineOp>())
    if (auto combine = cast<SplitCombineOp>(op);
        failed(checkTakesCombiner(ScheduleOp(uses.schedule).getScheduler(),
                                  combine)) ||
        failed(checkReduction(uses, combine)))
      return failure();
  for (const KReads &array : uses.findReads())
    if (failed(checkReads(uses, array)))
      return failure();
  if (failed(checkSplitSums(uses)) || failed(checkStores(uses)))
    return failure();
  return failure(
      uses.launch
          ->walk([](RingOp ring) { return WalkResult(checkRates(ring)); })
          .wasInterrupted());
}

namespace {
struct CheckSchedulesPass
    : tw::impl::CheckSchedulesPassBase<CheckSchedulesPass> {
  void runOnOperation() override {
    for (const PartUse &use : findPartUses(getOperation()))
      if (failed(checkPart(use)))
        return signalPassFailure();
    DenseMap<Value, SmallVector<Operation *>> starts;
    for (ScheduleUses &uses : findScheduleUses(getOperation()))
      if (failed(checkUses(uses, starts[uses.getState()])))
        return signalPassFailure();
    markAllAnalysesPreserved();
  }
};
} // namespace
