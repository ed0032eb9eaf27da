//===- ScheduleToSCF.cpp - Schedules as integer arithmetic ----------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Conversion/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/Patterns.h"
#include "mlir/Transforms/DialectConversion.h"
#include "tilework/Dialect/TW/IR/ScheduleBuilder.h"
#include "tilework/Dialect/TW/Transforms/Passes.h"
#include "tilework/Dialect/TW/Transforms/Sources.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::tw {
#define GEN_PASS_DEF_CONVERTSCHEDULETOSCFPASS
#include "tilework/Conversion/Passes.h.inc"
} // namespace mlir::tw

using namespace mlir;
using namespace mlir::tw;

namespace {
/// The schedule of a `tw.kernel`, which also plans the kernel's launch.
class KernelScheduleBuilder : public ScheduleBuilder {
public:
  KernelScheduleBuilder(OpBuilder &builder, ScheduleOp schedule)
      : ScheduleBuilder(builder, schedule) {}

  void emitLaunch() {
    setInsertionPointToHoist();
    LaunchGrid grid = emitGrid(invariant(create<MaxCtasOp>()));
    create<GridOp>(grid.x, grid.y, grid.cluster);
    gridWidth = grid.x;
  }

private:
  Int emitGridWidth() override { return gridWidth; }

  void emitCheck(Int condition, StringRef rule, StringRef detail,
                 ValueRange values) override {
    if (!isInvariant(condition))
      return ScheduleBuilder::emitCheck(condition, rule, detail, values);
    SmallVector<Value> shown = llvm::map_to_vector(values, [&](Value value) {
      return getOpBuilder().createOrFold<arith::ExtSIOp>(
          getLoc(), getOpBuilder().getI64Type(), value);
    });
    create<RequireOp>(condition, (rule + ", but " + detail).str(), shown);
  }

  Int gridWidth;
};

/// Replaces the ops that use one schedule. Work items keep their type, through
/// casts, until the control flow that carries them is converted.
class ScheduleLowering {
public:
  ScheduleLowering(RewriterBase &rewriter, ScheduleBuilder &builder)
      : rewriter(rewriter), builder(builder) {}

  LogicalResult lower(Operation *op) {
    rewriter.setInsertionPoint(op);
    return llvm::TypeSwitch<Operation *, LogicalResult>(op)
        .Case([&](WorkFirstOp) { return replace(op, builder.emitFirst()); })
        .Case([&](WorkNextOp next) {
          return replace(op, builder.emitNext(unpack(next.getCurrent())));
        })
        .Case<WorkQueryOpInterface, WorkPartOp, ScheduleGridOp>(
            [&](auto typed) { return lower(typed); });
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

  LogicalResult lower(WorkQueryOpInterface query) {
    WorkItem item = unpack(query->getOperand(0));
    return replace(query,
                   llvm::map_to_vector(query.getFields(), [&](WorkField field) {
                     return item[field];
                   }));
  }

  LogicalResult lower(WorkPartOp op) {
    ArrayRef<int64_t> whole = builder.getSchedule().getTile(),
                      part = op.getTile().getShape();
    if (whole[0] % part[0] != 0 || whole[1] % part[1] != 0)
      return op.emitOpError()
             << "cannot cut the schedule's " << whole[0] << "x" << whole[1]
             << " tile into parts of " << part[0] << "x" << part[1];
    WorkItem item = unpack(op.getWork());
    auto [row, column] = divMod(builder.wrap(op.getPart()), whole[1] / part[1]);
    return replace(op, {item[WorkField::Row] + row * part[0],
                        item[WorkField::Column] + column * part[1]});
  }

  LogicalResult lower(ScheduleGridOp op) {
    LaunchGrid grid = builder.emitGrid(builder.wrap(op.getMaxCtas()));
    Type index = rewriter.getIndexType();
    return replace(op, {grid.x.toIndex(), grid.y.toIndex(),
                        builder.constant(grid.cluster[0], index),
                        builder.constant(grid.cluster[1], index)});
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
    if (!isa<WorkFirstOp, WorkNextOp, WorkQueryOpInterface, WorkPartOp,
             ScheduleGridOp>(op))
      return WalkResult::advance();
    auto part = dyn_cast<WorkPartOp>(op);
    ScheduleOp schedule =
        findSchedule(part ? part.getWork() : op->getOperand(0));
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

static LogicalResult lowerSchedule(RewriterBase &rewriter, ScheduleOp schedule,
                                   ArrayRef<Operation *> users) {
  std::unique_ptr<ScheduleBuilder> builder;
  if (isa<KernelOp>(schedule->getParentOp())) {
    auto kernelBuilder =
        std::make_unique<KernelScheduleBuilder>(rewriter, schedule);
    kernelBuilder->emitLaunch();
    builder = std::move(kernelBuilder);
  } else {
    builder = std::make_unique<ScheduleBuilder>(rewriter, schedule);
  }
  for (Operation *user : users)
    if (failed(ScheduleLowering(rewriter, *builder).lower(user)))
      return failure();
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
    if (failed(expandCarriedItems(root)))
      signalPassFailure();
  }
};
} // namespace
