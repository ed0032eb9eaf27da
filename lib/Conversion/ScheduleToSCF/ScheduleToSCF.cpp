//===- ScheduleToSCF.cpp - Schedules as integer arithmetic ----------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Conversion/Passes.h"

#include "DeviceScheduleBuilder.h"
#include "Dialect/TW/Analysis/ScheduleUses.h"
#include "Dialect/TW/Analysis/Sources.h"
#include "Dialect/TW/Schedulers/Defined/Definitions.h"
#include "Turns.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/Patterns.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/DialectConversion.h"
#include "tilework/Dialect/TW/IR/ReductionBuilder.h"
#include "tilework/Dialect/TW/Transforms/Passes.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/InterleavedRange.h"

namespace mlir::tw {
#define GEN_PASS_DEF_CONVERTSCHEDULETOSCFPASS
#include "tilework/Conversion/Passes.h.inc"
} // namespace mlir::tw

using namespace mlir;
using namespace mlir::tw;

/// Returns into how many parts of the given shape an item's tile falls.
static FailureOr<int64_t> countParts(Operation *op, ScheduleOp schedule,
                                     RankedTensorType part) {
  auto [rows, columns] = schedule.getItemShape();
  ArrayRef<int64_t> shape = part.getShape();
  if (shape.size() == 2 && rows % shape[0] == 0 && columns % shape[1] == 0)
    return rows * columns / part.getNumElements();
  return op->emitOpError() << "cannot cut the schedule's " << rows << "x"
                           << columns << " tile into parts of "
                           << llvm::interleaved(shape, "x").str();
}

namespace {

/// Replaces the ops that use one schedule. Work items keep their type, through
/// casts, until the control flow that carries them is converted.
class ScheduleLowering {
public:
  ScheduleLowering(RewriterBase &rewriter, ScheduleBuilder &builder)
      : rewriter(rewriter), builder(builder) {}

  LogicalResult lower(Operation *op) {
    rewriter.setInsertionPoint(op);
    return llvm::TypeSwitch<Operation *, LogicalResult>(op)
        .Case([&](WorkNextOp next) {
          return replace(op, builder.emitNext(unpack(next.getCurrent())));
        })
        .Case<WorkFirstOp, WorkQueryOpInterface, WorkFieldOp, WorkPartOp,
              ScheduleGridOp, SchedulePlanOp, ScheduleTilesOp,
              ScheduleWorkspaceOp, SplitCombineOp, TurnOp, WorkStepOp,
              WorkStepsOp>([&](auto typed) { return lower(typed); })
        .Default([](Operation *other) -> LogicalResult {
          return other->emitOpError("uses a schedule in an unknown way");
        });
  }

  /// Replaces ops that form one reduction, at the last of them.
  void lowerReduction(ArrayRef<SplitReduceOp> ops) {
    SplitReduceOp last = ops.back();
    rewriter.setInsertionPoint(last);
    Int group = last.getPart() ? builder.wrap(last.getPart()) : builder.i32(0);
    SmallVector<ReducedTile> results =
        ReductionBuilder(builder, unpack(last.getWork()), group,
                         builder.getReductionGroups())
            .emitTogether(llvm::map_to_vector(
                ops, [](SplitReduceOp op) -> Value { return op.getTile(); }));
    for (auto [op, reduced] : llvm::zip_equal(ops, results))
      rewriter.replaceOp(op, toValues({reduced.tile, reduced.isTotal}));
  }

private:
  WorkItem unpack(Value work) {
    auto cast = builder.create<UnrealizedConversionCastOp>(
        WorkItem::getFieldTypes(work.getContext()), work);
    return WorkItem(builder.wrap(cast.getResults()));
  }

  LogicalResult replace(Operation *op, const WorkItem &item) {
    rewriter.replaceOpWithNewOp<UnrealizedConversionCastOp>(
        op, op->getResultTypes(), toValues(item.getFields()));
    return success();
  }

  LogicalResult replace(Operation *op, ArrayRef<Int> results) {
    rewriter.replaceOp(op, toValues(results));
    return success();
  }

  LogicalResult lower(WorkFirstOp op) {
    return replace(
        op, isPeek(op) ? builder.decode(builder.getWorker(), WorkItem(builder))
                       : builder.emitFirst());
  }

  LogicalResult lower(WorkQueryOpInterface query) {
    WorkItem item = unpack(query->getOperand(0));
    return replace(query,
                   llvm::map_to_vector(query.getFields(), [&](WorkField field) {
                     return item[field];
                   }));
  }

  LogicalResult lower(WorkFieldOp op) {
    ArrayRef<StringRef> names = builder.getFacts().fields;
    if (const StringRef *found = llvm::find(names, op.getField());
        found != names.end())
      return replace(op,
                     unpack(op.getWork())[getOwnField(found - names.begin())]);
    return op.emitOpError()
           << "reads the field '" << op.getField() << "', but its space has "
           << (names.empty() ? "none" : "only ") << llvm::join(names, ", ");
  }

  LogicalResult lower(WorkPartOp op) {
    if (failed(countParts(op, builder.getSchedule(), op.getTile())))
      return failure();
    ArrayRef<int64_t> part = op.getTile().getShape();
    WorkItem item = unpack(op.getWork());
    auto [row, column] =
        divMod(builder.wrap(op.getPart()),
               builder.getSchedule().getItemShape()[1] / part[1]);
    return replace(op, {item[WorkField::Row] + row * part[0],
                        item[WorkField::Column] + column * part[1]});
  }

  LogicalResult lower(WorkStepsOp op) {
    return replace(op, builder.countSteps(unpack(op.getWork())));
  }

  template <typename OpTy>
  WorkStep findStep(OpTy op) {
    return builder.findStep(unpack(op.getWork()), builder.wrap(op.getIndex()));
  }

  LogicalResult lower(WorkStepOp op) {
    WorkStep step = findStep(op);
    return replace(op, {step.k, step.head, step.turn == 0});
  }

  LogicalResult lower(TurnOp op) {
    lowerTurn(rewriter, builder, op, findStep(op));
    return success();
  }

  LogicalResult lower(SplitCombineOp op) {
    Int group = op.getPart() ? builder.wrap(op.getPart()) : builder.i32(0);
    rewriter.replaceOp(op, ReductionBuilder(builder, unpack(op.getWork()),
                                            group, builder.getReductionGroups())
                               .emit(op));
    return success();
  }

  LogicalResult lower(SchedulePlanOp op) {
    if (!builder.getFacts().hasPlan)
      return op.emitOpError("needs a space that has a plan, such as serving");
    builder.getSpace().emitPlan(builder, /*isAhead=*/true);
    rewriter.eraseOp(op);
    return success();
  }

  /// The host knows `tw.max_ctas`, so it can compute what follows from that.
  LaunchGrid emitGrid(Value maxCtas) {
    auto askHost = [&] { return builder.wrap(builder.create<MaxCtasOp>()); };
    return builder.emitGrid(maxCtas.getDefiningOp<MaxCtasOp>()
                                ? builder.hoist(askHost)
                                : builder.wrap(maxCtas));
  }

  LogicalResult lower(ScheduleGridOp op) {
    LaunchGrid grid = emitGrid(op.getMaxCtas());
    Type index = rewriter.getIndexType();
    return replace(op, {grid.x.toIndex(), grid.y.toIndex(),
                        builder.constant(grid.cluster[0], index),
                        builder.constant(grid.cluster[1], index)});
  }

  LogicalResult lower(ScheduleTilesOp op) {
    SchedulerAttr scheduler = builder.getScheduler();
    SplitBounds bounds = scheduler.getSplit().boundParts(
        builder, emitGrid(op.getMaxCtas()).workers);
    return replace(op, {builder.boundCtaTiles(), bounds.slots, bounds.parts});
  }

  LogicalResult lower(ScheduleWorkspaceOp op) {
    WorkspaceSize size = builder.emitWorkspaceSize(
        emitGrid(op.getMaxCtas()).workers, op.getGroups());
    return replace(op, {size.counters, size.partials});
  }

  RewriterBase &rewriter;
  ScheduleBuilder &builder;
};

using UsersBySchedule = llvm::MapVector<ScheduleOp, SmallVector<Operation *>>;
} // namespace

/// Gives each `gpu.launch` its own copy of a schedule from outside, since a
/// plan may ask for the grid or read device memory.
static void sinkIntoLaunches(RewriterBase &rewriter, ScheduleOp schedule) {
  DenseMap<Operation *, Operation *> copies;
  for (OpOperand &use : llvm::make_early_inc_range(schedule->getUses())) {
    auto launch = use.getOwner()->getParentOfType<gpu::LaunchOp>();
    if (!launch || launch->isAncestor(schedule))
      continue;
    Operation *&copy = copies[launch];
    rewriter.setInsertionPointToStart(&launch.getBody().front());
    copy = copy ? copy : rewriter.clone(*schedule);
    rewriter.modifyOpInPlace(use.getOwner(),
                             [&] { use.set(copy->getResult(0)); });
  }
}

static FailureOr<UsersBySchedule> collectUsers(Operation *root) {
  UsersBySchedule users;
  WalkResult result = root->walk([&](Operation *op) -> WalkResult {
    if (auto schedule = dyn_cast<ScheduleOp>(op))
      users[schedule];
    if (!isa<ScheduleUserOpInterface>(op))
      return WalkResult::advance();
    ScheduleOp schedule = findSchedule(op->getOperand(0));
    if (!schedule)
      return op->emitOpError("needs a value that always comes from one "
                             "tw.schedule in the same function");
    users[schedule].push_back(op);
    return WalkResult::advance();
  });
  if (result.wasInterrupted())
    return failure();
  return users;
}

/// Checks that `op` can be put off until `last`, and share its locks.
static LogicalResult checkJoinable(SplitReduceOp op, SplitReduceOp last) {
  constexpr StringLiteral kRule =
      ", but under a split the ops of a schedule form one reduction; ";
  if (op->getBlock() != last->getBlock() || op.getWork() != last.getWork() ||
      op.getPart() != last.getPart() ||
      op.getTile().getType() != last.getTile().getType()) {
    InFlightDiagnostic error =
        last.emitOpError("differs from another in its block, item, part or "
                         "type")
        << kRule << "make them agree, or use split = none";
    error.attachNote(op.getLoc()) << "the other op";
    return error;
  }
  for (Operation *user : op->getUsers()) {
    Operation *holder = last->getBlock()->findAncestorOpInBlock(*user);
    if (!holder || last->isBeforeInBlock(holder))
      continue;
    InFlightDiagnostic error =
        last.emitOpError("follows a use of another's results")
        << kRule << "reduce all tiles first";
    error.attachNote(user->getLoc()) << "move this use down";
    return error;
  }
  return success();
}

static FailureOr<ReductionShape>
findReductionShape(ScheduleOp schedule, ArrayRef<SplitReduceOp> ops) {
  ReductionShape shape;
  for (SplitReduceOp op : ops) {
    FailureOr<int64_t> groups =
        countParts(op, schedule, op.getTile().getType());
    if (failed(groups))
      return failure();
    if (*groups > 1 && !op.getPart())
      return op.emitOpError(
          "has a tile smaller than the schedule's, so it needs a 'part'");
    if (schedule.getScheduler().isSplit() && op != ops.back() &&
        failed(checkJoinable(op, ops.back())))
      return failure();
    shape = {*groups, static_cast<int64_t>(ops.size())};
  }
  return shape;
}

/// `others` is the shape of the schedule's other reductions.
static FailureOr<ReductionShape> findReductionShape(ScheduleOp schedule,
                                                    SplitCombineOp op,
                                                    ReductionShape others) {
  // Threads without rows skip the region.
  WalkResult result = op.getCombiner().walk([](Operation *inner) -> WalkResult {
    if (isMemoryEffectFree(inner) &&
        !isa_and_present<gpu::GPUDialect>(inner->getDialect()) &&
        !isa<ScheduleUserOpInterface>(inner))
      return WalkResult::advance();
    return inner->emitOpError(
        "cannot be in the region of a tw.split.combine, which has no effects "
        "and involves no other thread or item");
  });
  if (result.wasInterrupted())
    return failure();
  SchedulerAttr scheduler = schedule.getScheduler();
  if (scheduler.isSplit() && others.groups != 0)
    return op.emitOpError("is not the only reduction of its schedule; give one "
                          "op all tiles, or use split = none");
  if (failed(checkTakesCombiner(scheduler, op)))
    return failure();
  auto parts = static_cast<int64_t>(op.getParts());
  return ReductionShape{parts, /*accumulators=*/1,
                        parts * ReductionBuilder::countPartialElements(op)};
}

static LogicalResult lowerSchedule(RewriterBase &rewriter, ScheduleOp schedule,
                                   ArrayRef<Operation *> users) {
  if (failed(checkLowerable(schedule)) || failed(checkStepOps(schedule, users)))
    return failure();
  // The ops of each reduction, by the last of them.
  DenseMap<Operation *, SmallVector<SplitReduceOp>> reductions;
  FailureOr<ReductionShape> shape = ReductionShape();
  for (ArrayRef<Operation *> team : splitByTeam(llvm::filter_to_vector(
           users, llvm::IsaPred<SplitCombineOp, SplitReduceOp>))) {
    SmallVector<SplitReduceOp> joined;
    for (Operation *user : team)
      if (auto reduce = dyn_cast<SplitReduceOp>(user))
        joined.push_back(reduce);
    if (!joined.empty())
      reductions[joined.back()] = joined;
    shape = findReductionShape(schedule, joined);
    for (Operation *user : team)
      if (auto combine = dyn_cast<SplitCombineOp>(user);
          combine && succeeded(shape))
        shape = findReductionShape(schedule, combine, *shape);
    if (failed(shape))
      return failure();
  }
  std::unique_ptr<ScheduleBuilder> builder =
      createDeviceScheduleBuilder(rewriter, schedule, users, *shape);
  if (!builder)
    return failure();
  ScheduleLowering lowering(rewriter, *builder);
  for (Operation *user : users) {
    auto reduce = dyn_cast<SplitReduceOp>(user);
    if (!reduce) {
      if (failed(lowering.lower(user)))
        return failure();
    } else if (!schedule.getScheduler().isSplit()) {
      lowering.lowerReduction(reduce);
    } else if (reductions.contains(user)) {
      lowering.lowerReduction(reductions.at(user));
    }
  }
  if (!schedule->use_empty())
    return schedule->user_begin()->emitOpError(
        "cannot take a schedule; use the schedule directly");
  rewriter.eraseOp(schedule);
  return success();
}

/// Expands the work items that `scf` ops carry into their fields.
static LogicalResult expandCarriedItems(Operation *root) {
  TypeConverter converter;
  converter.addConversion([](Type type) { return type; });
  converter.addConversion([](WorkType type, SmallVectorImpl<Type> &fields) {
    llvm::append_range(fields, WorkItem::getFieldTypes(type.getContext()));
    return success();
  });
  MLIRContext *context = root->getContext();
  RewritePatternSet patterns(context);
  ConversionTarget target(*context);
  scf::populateSCFStructuralTypeConversionsAndLegality(converter, patterns,
                                                       target);
  ConversionConfig config;
  config.buildMaterializations = false;
  config.foldingMode = DialectConversionFoldingMode::Never;
  if (failed(applyPartialConversion(root, target, std::move(patterns), config)))
    return failure();

  SmallVector<UnrealizedConversionCastOp> casts;
  root->walk([&](UnrealizedConversionCastOp cast) {
    if (!converter.isLegal(cast))
      casts.push_back(cast);
  });
  reconcileUnrealizedCasts(casts);
  return success();
}

namespace {
struct ConvertScheduleToSCFPass
    : tw::impl::ConvertScheduleToSCFPassBase<ConvertScheduleToSCFPass> {
  void runOnOperation() override {
    Operation *root = getOperation();
    IRRewriter rewriter(&getContext());
    root->walk([&](ForEachWorkOp loop) { expandWorkLoop(rewriter, loop); });
    root->walk(
        [&](ScheduleOp schedule) { sinkIntoLaunches(rewriter, schedule); });

    FailureOr<UsersBySchedule> users = collectUsers(root);
    if (failed(users))
      return signalPassFailure();
    for (auto &[schedule, ops] : *users)
      if (failed(lowerSchedule(rewriter, schedule, ops)))
        return signalPassFailure();
    root->walk([&](Operation *op) {
      if (op != root && isa<OrderOp, SpaceOp>(op))
        rewriter.eraseOp(op);
    });
    if (failed(expandCarriedItems(root)))
      signalPassFailure();
  }
};
} // namespace
