//===- AuditSchedules.cpp - Checks of schedules on the emulator -----------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The values of each event are the fields of its struct in ABI/Audit.h.

#include "tilework/Dialect/TW/Transforms/Passes.h"

#include "ABI/Audit.h"
#include "Dialect/TW/Analysis/ScheduleUses.h"
#include "Dialect/TW/Analysis/Sources.h"
#include "Dialect/TW/Analysis/ThreadShape.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::tw {
#define GEN_PASS_DEF_AUDITSCHEDULESPASS
#include "tilework/Dialect/TW/Transforms/Passes.h.inc"
} // namespace mlir::tw

using namespace mlir;
using namespace mlir::tw;
namespace audit = tilework::audit;

/// Returns true if the kernel chooses for each item which parts a store gets,
/// as one that writes only a triangle does.
static bool isSelective(const TileStore &store) {
  SetVector<Value> bounds;
  for (auto loop = store.op->getParentOfType<scf::ForOp>(); loop;
       loop = loop->getParentOfType<scf::ForOp>())
    bounds.insert_range(
        std::array<Value, 2>{loop.getLowerBound(), loop.getUpperBound()});
  for (size_t i = 0; i < bounds.size(); ++i) {
    if (isa<WorkType>(bounds[i].getType()))
      return true;
    if (Operation *op = bounds[i].getDefiningOp())
      bounds.insert_range(op->getOperands());
  }
  return isGuarded(store.op);
}

namespace {
/// Emits the events of one op, in front of it.
class EventBuilder : public IntBuilder {
public:
  EventBuilder(OpBuilder &builder, Operation *op, int64_t schedule)
      : IntBuilder(builder, op->getLoc()), schedule(schedule) {
    builder.setInsertionPoint(op);
  }

  /// Sign-extends an i32.
  Int widen(Value value) {
    return pure<arith::ExtSIOp>(value, getOpBuilder().getI64Type(), value);
  }

  template <typename Event>
  void emit(ArrayRef<Int> fields) {
    create<AuditOp>(StringRef(Event::kName),
                    llvm::map_to_vector(fields, [](Int field) -> Value {
                      return field.toI64();
                    }));
  }

  template <typename Event>
  void emit(Value work, ArrayRef<Int> rest) {
    auto origin = create<WorkOriginOp>(work);
    auto split = create<WorkSplitOp>(work);
    SmallVector<Int> fields =
        wrap(ValueRange{i64(schedule), create<WorkGroupOp>(work).getGroup(),
                        create<WorkHeadOp>(work).getHead(), origin.getRow(),
                        origin.getColumn(), split.getPart(), split.getParts(),
                        create<WorkIsValidOp>(work).getValid(),
                        create<WorkIsLiveOp>(work).getLive()});
    llvm::append_range(fields, rest);
    emit<Event>(fields);
  }

private:
  int64_t schedule;
};

class Auditor {
public:
  /// `number` tells the schedules of a launch apart, and `queue` their
  /// counters.
  Auditor(OpBuilder &builder, ScheduleUses &uses, int64_t number, int64_t queue)
      : builder(builder), uses(uses), schedule(uses.schedule), number(number),
        queue(queue) {}

  void run() {
    // The events use the same values, so the analysis comes first.
    auto stores = uses.findStores();
    SmallVector<KReads> reads = uses.findReads();
    bool mayMask = uses.mayMask(), sumsSplits = uses.sumsSplits();

    for (Operation *step : uses.filter<WorkFirstOp, WorkNextOp>())
      if (!isPeek(step))
        auditStep(step);
    // Lowering joins the others with this one.
    for (ArrayRef<Operation *> reductions :
         splitByTeam(uses.filter<SplitReduceOp>()))
      if (schedule.getScheduler().isSplit())
        auditReduction(cast<SplitReduceOp>(reductions.front()));
    for (Operation *combine : uses.filter<SplitCombineOp>())
      auditReduction(cast<SplitCombineOp>(combine));
    for (Operation *turn : uses.filter<TurnOp>())
      if (schedule.getScheduler().getSteps())
        auditTurn(cast<TurnOp>(turn));
    for (auto [array, entry] : llvm::enumerate(stores))
      if (llvm::none_of(entry.second, isSelective))
        for (const TileStore &store : entry.second)
          auditStore(store, entry.first, static_cast<int64_t>(array));
    for (auto [array, entry] : llvm::enumerate(reads))
      auditReads(entry, static_cast<int64_t>(array), mayMask, sumsSplits);
  }

private:
  void auditStep(Operation *step) {
    EventBuilder events(builder, step, number);
    SchedulerAttr scheduler = schedule.getScheduler();
    if (isa<WorkFirstOp>(step)) {
      if (Value counters = schedule.getCounters();
          counters && (scheduler.drawsFromCounter() || uses.keepsLocks()))
        events.emit<audit::Counters>(events.wrap(ValueRange{
            events.create<memref::ExtractAlignedPointerAsIndexOp>(counters),
            events.create<memref::DimOp>(counters, 0)}));
      if (scheduler.drawsTickets())
        events.emit<audit::Start>(events.i64(queue));
    }
    if (!uses.isQueue())
      return;
    if (auto next = dyn_cast<WorkNextOp>(step))
      events.emit<audit::Step>(next.getCurrent(), events.i64(queue));
    builder.setInsertionPointAfter(step);
    events.emit<audit::Draw>(step->getResult(0), events.i64(queue));
  }

  template <typename OpTy>
  void auditReduction(OpTy reduce) {
    constexpr int64_t kLanes = 32;
    EventBuilder events(builder, reduce, number);
    auto role = reduce->template getParentOfType<RoleOp>();
    Int thread = role ? events.wrap(events.create<RoleThreadOp>()) %
                            (role.getWarps() * kLanes)
                      : events.getLinearThreadIndex();
    events.emit<audit::Reduce>(
        reduce.getWork(),
        {reduce.getPart() ? events.wrap(reduce.getPart()) : events.i64(0),
         thread == 0});
  }

  void auditTurn(TurnOp turn) {
    EventBuilder events(builder, turn, number);
    Int thread = turn->getParentOfType<RoleOp>()
                     ? events.wrap(events.create<RoleThreadOp>())
                     : events.getLinearThreadIndex();
    events.emit<audit::Turn>(
        turn.getWork(),
        {events.widen(turn.getIndex()),
         events.wrap(events.create<WorkStepsOp>(turn.getWork())), thread == 0});
  }

  void auditStore(const TileStore &store, Value memref, int64_t array) {
    EventBuilder events(builder, store.op, number);
    auto [rows, columns] = schedule.getItemShape();
    int64_t rank = cast<MemRefType>(memref.getType()).getRank();
    auto getExtent = [&](int64_t dim) {
      return events.wrap(events.create<memref::DimOp>(memref, rank - 2 + dim))
          .toI64();
    };
    auto origin = events.create<WorkOriginOp>(store.work);
    auto group = events.create<WorkGroupOp>(store.work);
    bool isMatrix = schedule.getSpace().isMatrix();

    // The rows of attention count from the start of their sequence.
    Int top = events.wrap(origin.getRow()).toI64();
    Int bottom = events.wrap(group.getRowEnd()).toI64();
    // Under MMAs of a pair, each CTA has half of a tile's queries.
    if (auto kernel = dyn_cast<KernelOp>(uses.launch);
        kernel && !isMatrix && multipliesInPairs(kernel)) {
      rows /= 2;
      Int cta = events.wrap(events.create<WorkRankOp>(store.work).getRank());
      top = top + cta.toI64() * rows;
    }
    if (store.sequenceStart)
      top = top + events.wrap(store.sequenceStart).toI64();
    else if (!isMatrix)
      bottom = bottom - events.wrap(group.getRowBegin()).toI64();
    bottom = min(bottom, getExtent(0));
    if (store.rowEnd)
      bottom = min(bottom, events.atLeastZero(store.rowEnd).toI64());

    Int width = events.i64(columns), column = events.i64(0);
    if (isMatrix) {
      Int left = events.wrap(origin.getColumn()).toI64(), right = getExtent(1);
      if (Value size = schedule.getFacts().columns)
        right = min(right, events.wrap(size).toI64());
      width = right - left;
      column = events.widen(store.indices[1].value) - left;
    }
    events.emit<audit::Store>(
        store.work,
        {events.i64(array), events.i64(rows), events.i64(columns), bottom - top,
         width, events.widen(store.indices[0].value) - top, column,
         events.i64(store.shape[0]),
         events.i64(isMatrix ? store.shape[1] : columns)});
  }

  void auditReads(const KReads &reads, int64_t array, bool mayMask,
                  bool sumsSplits) {
    using Read = audit::Read;
    bool skipsNothing =
        reads.isComplete && llvm::all_of(reads.reads, [](const KRead &read) {
          return read.feedsMma && !isGuarded(read.op);
        });
    for (KRead read : reads.reads) {
      // Other tiles may be loaded a step ahead, and then dropped.
      int64_t rules = (sumsSplits ? Read::kNoCrossing : 0) |
                      (sumsSplits && read.feedsMma ? Read::kNoneBeyond : 0) |
                      (read.feedsMma && !mayMask ? Read::kNoOverlap : 0) |
                      (skipsNothing ? Read::kNoGap : 0);
      // The tile's K may then end where other data follows.
      bool mustEnd = read.feedsMma && !mayMask &&
                     schedule.getSpace().isMatrix() &&
                     !schedule.getFacts().hasUniformK;
      // A loop may carry a position out of the region that has its item.
      if (rules == 0 || !read.range->getParentRegion()->isAncestor(
                            read.op->getParentRegion()))
        continue;
      EventBuilder events(builder, read.op, number);
      Int flags = events.i64(rules);
      if (mustEnd) {
        int64_t rank = cast<MemRefType>(reads.memref.getType()).getRank();
        Int extent = events.wrap(events.create<memref::DimOp>(
            reads.memref, rank - reads.dimFromEnd));
        flags = select(events.wrap(read.range.getKEnd()).toIndex() < extent,
                       flags | Read::kNoneAfterEnd, flags);
      }
      events.emit<Read>(read.range.getWork(),
                        {events.i64(array), events.wrap(read.range.getKBegin()),
                         events.wrap(read.range.getKEnd()),
                         events.widen(read.position), events.i64(read.depth),
                         events.i64(schedule.getStepSize()), flags});
    }
  }

  OpBuilder &builder;
  ScheduleUses &uses;
  ScheduleOp schedule;
  int64_t number, queue;
};
} // namespace

static void auditLaunch(RewriterBase &rewriter, Operation *launch) {
  launch->walk([&](ForEachWorkOp loop) { expandWorkLoop(rewriter, loop); });
  DenseMap<Value, int64_t> queues;
  SmallVector<ScheduleUses> all = findScheduleUses(launch);
  for (auto [index, uses] : llvm::enumerate(all)) {
    auto number = static_cast<int64_t>(index);
    Auditor(rewriter, uses, number,
            queues.try_emplace(uses.getState(), number).first->second)
        .run();
  }
  for (const PartUse &use : findPartUses(launch)) {
    rewriter.setInsertionPoint(use.op);
    IntBuilder builder(rewriter, use.op->getLoc());
    builder.create<ExpectOp>(builder.wrap(use.part) < use.countParts(),
                             "the part is out of range: " + use.describe());
  }
}

namespace {
struct AuditSchedulesPass
    : tw::impl::AuditSchedulesPassBase<AuditSchedulesPass> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    getOperation()->walk([&](Operation *op) {
      if (isGpuBody(op) && !contains<AuditOp>(op))
        auditLaunch(rewriter, op);
    });
  }
};
} // namespace
