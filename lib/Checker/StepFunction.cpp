//===- StepFunction.cpp - A schedule as a host function -------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "StepFunction.h"

#include "Conversion/HostToLLVM/HostChecks.h"
#include "Dialect/TW/Schedulers/Defined/Definitions.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "tilework/Dialect/TW/IR/ScheduleBuilder.h"

using namespace mlir;
using namespace mlir::tw;

namespace {
enum Argument : uint8_t {
  kProceed,
  kContext,
  kState,
  kCounters,
  kCheckpoints,
  kFirstOperand
};
} // namespace

// Each transient worker searches for its group from the first one. A GPU does
// that in parallel, but here it would take quadratic time. So the same search
// runs once over all tiles, and leaves checkpoints from which workers resume.
static constexpr int64_t kTilesPerCheckpoint = 16;

/// A cursor may lie in any field that a space sets.
static SmallVector<WorkField> listCursorFields() {
  return llvm::map_to_vector(
      llvm::seq(static_cast<unsigned>(WorkField::Row), WorkItem::kNumFields),
      [](unsigned index) { return static_cast<WorkField>(index); });
}

static bool hasCheckpoints(SchedulerAttr scheduler, SpaceAttrInterface space) {
  return space.hasCursor() && isa<TransientAttr>(scheduler.getDispatch());
}

size_t tw::countCheckpointWords(const ScheduleSpec &spec, int64_t tiles) {
  return hasCheckpoints(spec.scheduler, spec.space)
             ? (tiles / kTilesPerCheckpoint + 1) * listCursorFields().size()
             : 0;
}

/// Returns the index of the `element`-th word at a byte offset of `StepState`.
static Value locate(IntBuilder &builder, size_t offset, size_t element) {
  return builder.constant(
      static_cast<int64_t>(offset / sizeof(int64_t) + element),
      builder.getOpBuilder().getIndexType());
}

namespace {
class StepBuilder : public ScheduleBuilder {
public:
  StepBuilder(OpBuilder &builder, ScheduleOp schedule, func::FuncOp function)
      : ScheduleBuilder(builder, schedule), function(function) {}

  void emitPlan() {
    OpBuilder::InsertionGuard guard(getOpBuilder());
    setInsertionPointToHoist();
    LaunchGrid grid = emitGrid(invariant(read(offsetof(StepState, maxCtas))));
    gridWidth = grid.x;
    SplitBounds bounds =
        getScheduler().getSplit().boundParts(*this, grid.workers);
    WorkspaceSize workspace = emitWorkspaceSize(grid.workers, /*groups=*/1);
    write(offsetof(StepState, gridX),
          {grid.x, grid.y, i32(grid.cluster[0]), boundCtaTiles(), bounds.slots,
           bounds.parts, workspace.counters, workspace.partials});
    if (getScheduler().getSteps())
      write(offsetof(StepState, sums),
            cast<StepSpaceAttrInterface>(getSpace()).boundSums(*this));
  }

  void emitCheckpoints() {
    Value array = function.getArgument(kCheckpoints);
    numCheckpoints =
        wrap(create<memref::DimOp>(array, 0)).to(getOpBuilder().getI32Type()) /
        static_cast<int64_t>(cursor.size());
    whileLoop(
        SmallVector<Int>(cursor.size() + 1, i32(0)),
        [&](ArrayRef<Int> state) { return state.back() < *numCheckpoints; },
        [&](ArrayRef<Int> state) {
          WorkItem item(*this);
          for (auto [field, value] : llvm::zip_first(cursor, state))
            item[field] = value;
          ScheduleBuilder::decodeTile(state.back() * kTilesPerCheckpoint, item);
          SmallVector<Int> next;
          for (auto [index, field] : llvm::enumerate(cursor))
            create<memref::StoreOp>(next.emplace_back(item[field]), array,
                                    locateCheckpoint(state.back(), index));
          next.push_back(state.back() + 1);
          return next;
        });
    noteOwnLoop();
  }

  void emitSteps() {
    auto proceed = [&](ArrayRef<Int>) {
      auto call = create<func::CallIndirectOp>(function.getArgument(kProceed),
                                               function.getArgument(kContext));
      return wrap(call.getResult(0)) != 0;
    };
    whileLoop({}, proceed, [&](ArrayRef<Int>) {
      SmallVector<Int> fields;
      for (auto [index, type] :
           llvm::enumerate(WorkItem::getFieldTypes(getLoc().getContext())))
        fields.push_back(read(offsetof(StepState, item), index).to(type));
      Int asked = read(offsetof(StepState, askedStep));
      Int isStepAsked = getScheduler().getSteps() ? asked != -1 : i1(false);
      ifThen(isStepAsked, [&] { emitStep(WorkItem(fields), asked); });
      ifThen(!isStepAsked, [&] { emitItem(fields); });
      return SmallVector<Int>();
    });
    noteOwnLoop();
  }

  /// Stops the function before it reads out of bounds, divides by 0 or runs for
  /// ever.
  void emitGuards() {
    function.walk([&](Operation *op) { guardDivision(getOpBuilder(), op); });
    SmallVector<memref::LoadOp> loads;
    SmallVector<LoopLikeOpInterface> loops;
    function.walk([&](Operation *op) {
      if (auto load = dyn_cast<memref::LoadOp>(op);
          load &&
          llvm::is_contained(getSchedule().getProblem(), load.getMemref()))
        loads.push_back(load);
      if (isa<LoopLikeOpInterface>(op) && !ownLoops.contains(op))
        loops.push_back(cast<LoopLikeOpInterface>(op));
    });
    // These stand in front of the hoisting point too.
    IntBuilder plain(getOpBuilder(), getLoc());
    for (memref::LoadOp load : loads) {
      getOpBuilder().setInsertionPoint(load);
      setLoc(load.getLoc());
      Int index = plain.wrap(load.getIndices().front());
      unsigned operand =
          cast<BlockArgument>(load.getMemref()).getArgNumber() - kFirstOperand;
      stopUnless(
          index < plain.wrap(create<memref::DimOp>(load.getMemref(), 0)), "",
          {plain.i64(StepState::OutOfBounds), plain.i64(operand), index});
    }
    for (LoopLikeOpInterface loop : loops) {
      getOpBuilder().setInsertionPointToStart(
          &loop.getLoopRegions().front()->front());
      setLoc(loop.getLoc());
      Int fuel = readWord(plain, offsetof(StepState, fuel), 0);
      write(offsetof(StepState, fuel), fuel - 1);
      stopUnless(fuel != 0, "a loop of the schedule does not seem to end",
                 plain.i64(StepState::Other));
    }
  }

private:
  void emitItem(ArrayRef<Int> fields) {
    SmallVector<Int> next = branch(
        read(offsetof(StepState, isFirst)) != 0, fields,
        [&] { return llvm::to_vector(emitFirst().getFields()); },
        [&] {
          return llvm::to_vector(emitNext(WorkItem(fields)).getFields());
        });
    write(offsetof(StepState, item), next);
    if (getScheduler().getSteps())
      write(offsetof(StepState, steps), countSteps(WorkItem(next)));
  }

  void emitStep(const WorkItem &item, Int index) {
    WorkStep step = findStep(item, index);
    auto reduction =
        dyn_cast<TurnReductionAttrInterface>(getScheduler().getReduction());
    write(offsetof(StepState, k),
          {step.k, step.head, step.sum, step.turn, step.turns,
           reduction ? reduction.countAwaitedTurns(step.turn) : i32(0)});
  }

  void noteOwnLoop() {
    ownLoops.insert(&*std::prev(getOpBuilder().getInsertionPoint()));
  }

  /// `fault` is the start of the state.
  void stopUnless(Int condition, StringRef message, ArrayRef<Int> fault) {
    condition.getBuilder().ifThen(
        !condition, [&] { write(offsetof(StepState, fault), fault); });
    create<cf::AssertOp>(condition, message);
  }

  void expect(Int condition, StringRef rule) override {
    stopUnless(condition, rule, i64(StepState::Other));
  }

  void decodeTile(Int tile, WorkItem &item) override {
    if (numCheckpoints) {
      Int checkpoint = min(tile / kTilesPerCheckpoint, *numCheckpoints - 1);
      for (auto [index, field] : llvm::enumerate(cursor))
        item[field] =
            wrap(create<memref::LoadOp>(function.getArgument(kCheckpoints),
                                        locateCheckpoint(checkpoint, index)));
    }
    ScheduleBuilder::decodeTile(tile, item);
  }

  Value locateCheckpoint(Int checkpoint, size_t word) {
    return (checkpoint * static_cast<int64_t>(cursor.size()) +
            static_cast<int64_t>(word))
        .toIndex();
  }

  Int readWord(IntBuilder &builder, size_t offset, size_t element) {
    return builder.wrap(create<memref::LoadOp>(
        function.getArgument(kState), locate(builder, offset, element)));
  }

  Int read(size_t offset, size_t element = 0) {
    return readWord(*this, offset, element).to(getOpBuilder().getI32Type());
  }

  void write(size_t offset, ArrayRef<Int> values) {
    for (auto [index, value] : llvm::enumerate(values))
      create<memref::StoreOp>(value.toI64(), function.getArgument(kState),
                              locate(value.getBuilder(), offset, index));
  }

  Value getCounters() override { return function.getArgument(kCounters); }
  Int emitCtaIndex(unsigned dim) override {
    return read(offsetof(StepState, x), dim);
  }
  Int emitCancel() override {
    write(offsetof(StepState, cancellations),
          read(offsetof(StepState, cancellations)) + 1);
    return read(offsetof(StepState, canceled));
  }
  Int emitGridWidth() override { return gridWidth; }
  Int emitDefaultPartitions() override {
    return read(offsetof(StepState, partitions));
  }
  void emitCheck(Int condition, StringRef rule, StringRef detail,
                 ValueRange values) override {
    emitRequire(condition, rule, detail, values);
  }

  func::FuncOp function;
  SmallVector<WorkField> cursor = listCursorFields();
  DenseSet<Operation *> ownLoops;
  Int gridWidth;
  std::optional<Int> numCheckpoints;
};
} // namespace

OwningOpRef<ModuleOp> tw::buildSchedule(const ScheduleSpec &spec,
                                        Location loc) {
  OwningOpRef<ModuleOp> module = ModuleOp::create(loc);
  auto builder = OpBuilder::atBlockBegin(module->getBody());
  if (spec.symbols)
    for (Operation &op : spec.symbols->getRegion(0).front())
      if (isa<OrderOp, SpaceOp>(op))
        builder.clone(op);

  Type i32 = builder.getI32Type(), i64 = builder.getI64Type();
  Type array = MemRefType::get(ShapedType::kDynamic, i32);
  auto function = func::FuncOp::create(
      builder, loc, kStepFunction,
      builder.getFunctionType({builder.getFunctionType(i64, i32), i64,
                               MemRefType::get(ShapedType::kDynamic, i64),
                               array, array},
                              {}));
  builder.setInsertionPointToStart(function.addEntryBlock());
  auto schedule = ScheduleOp::create(
      builder, loc, spec.scheduler, spec.space, ValueRange(), spec.tile,
      /*partitions=*/Value(), /*counters=*/Value(), /*partials=*/Value());
  func::ReturnOp::create(builder, loc);

  SmallVector<SpaceOperand> operands = spec.space.listOperands(schedule);
  if (operands.size() < spec.numOperands) {
    emitError(loc) << "the checker does not know the operands of the space "
                   << spec.space;
    return nullptr;
  }
  for (auto [index, operand] : llvm::enumerate(operands)) {
    if (operand.isOptional && index >= spec.numOperands)
      break;
    if (failed(function.insertArgument(
            function.getNumArguments(),
            operand.kind == SpaceOperand::Array ? array : i32, nullptr, loc)))
      return nullptr;
    schedule.getProblemMutable().append(function.getArguments().back());
  }
  if (failed(verify(*module)) || failed(checkLowerable(schedule)))
    return nullptr;
  return module;
}

ScheduleOp tw::getOnlySchedule(ModuleOp module) {
  auto function = cast<func::FuncOp>(module.getBody()->back());
  return *function.getOps<ScheduleOp>().begin();
}

void tw::buildStepFunction(ModuleOp module) {
  ScheduleOp schedule = getOnlySchedule(module);
  OpBuilder builder(schedule->getNextNode());
  StepBuilder steps(builder, schedule,
                    cast<func::FuncOp>(schedule->getParentOp()));
  steps.emitPlan();
  if (steps.getFacts().needsPlanAhead)
    steps.hoist([&] {
      return steps.wrap(schedule.getSpace().emitPlan(steps, /*isAhead=*/true));
    });
  if (hasCheckpoints(schedule.getScheduler(), schedule.getSpace()))
    steps.emitCheckpoints();
  steps.emitSteps();
  steps.emitGuards();
  schedule.erase();
  while (!isa<func::FuncOp>(module.getBody()->front()))
    module.getBody()->front().erase();
}
