//===- ScheduleBuilder.cpp - Emits a schedule's code ----------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Dialect/TW/IR/ScheduleBuilder.h"

#include "EvenRuns.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tw;

//===----------------------------------------------------------------------===//
// WorkItem
//===----------------------------------------------------------------------===//

SmallVector<Type> WorkItem::getFieldTypes(MLIRContext *context) {
  SmallVector<Type> types(kNumFields, IntegerType::get(context, 32));
  std::fill_n(types.begin(), static_cast<unsigned>(WorkField::Ticket),
              IntegerType::get(context, 1));
  return types;
}

WorkItem::WorkItem(IntBuilder &builder) {
  for (Type type : getFieldTypes(builder.getLoc().getContext()))
    fields.push_back(builder.constant(0, type));
}

//===----------------------------------------------------------------------===//
// The problem
//===----------------------------------------------------------------------===//

ScheduleBuilder::ScheduleBuilder(OpBuilder &builder, ScheduleOp schedule)
    : IntBuilder(builder, schedule.getLoc(), schedule), schedule(schedule),
      facts(schedule.getFacts()) {}

void ScheduleBuilder::require(Int condition, const Twine &rule,
                              const Twine &detail, ArrayRef<Int> values) {
  if (condition.getConstant() == 1)
    return;
  OpBuilder::InsertionGuard guard(getOpBuilder());
  if (isInvariant(condition)) {
    if (!checkedRules.insert(rule.str()).second)
      return;
    setInsertionPointToHoist();
  }
  emitCheck(condition, rule.str(), detail.str(), toValues(values));
}

void ScheduleBuilder::emitCheck(Int condition, StringRef rule, StringRef,
                                ValueRange) {
  create<cf::AssertOp>(condition, rule);
}

void ScheduleBuilder::emitRequire(Int condition, StringRef rule,
                                  StringRef detail, ValueRange values) {
  SmallVector<Value> shown = llvm::map_to_vector(values, [&](Value value) {
    return getOpBuilder().createOrFold<arith::ExtSIOp>(
        getLoc(), getOpBuilder().getI64Type(), value);
  });
  create<RequireOp>(condition,
                    (rule + (detail.empty() ? "" : ", but ") + detail).str(),
                    shown);
}

void ScheduleBuilder::expect(Int condition, StringRef rule) {
  create<cf::AssertOp>(condition, rule);
}

Int ScheduleBuilder::getSize(unsigned index, StringRef name, int64_t padding) {
  return checkSize(invariant(schedule.getProblem()[index]), name, padding);
}

Int ScheduleBuilder::checkSize(Int size, StringRef name, int64_t padding) {
  int64_t limit = kMaxIndex / padding * padding;
  require(size <= limit, name + " must be between 0 and " + Twine(limit),
          "it is {}", size);
  return size;
}

Int ScheduleBuilder::getLength(unsigned index, StringRef name) {
  Value array = invariant(schedule.getProblem()[index]);
  Int length = pure<memref::DimOp>(array, array, 0).toI64();
  require(length <= kMaxIndex, name + " must have fewer than 2^31 entries",
          "there are {}", length);
  return length.to(getOpBuilder().getI32Type());
}

Int ScheduleBuilder::load(unsigned index, Int position) {
  return wrap(create<memref::LoadOp>(schedule.getProblem()[index],
                                     Value(position.toIndex())));
}

Int ScheduleBuilder::multiplyCounts(StringRef what, Int lhs, Int rhs) {
  Int product = lhs.toI64() * rhs.toI64();
  require(product <= kMaxIndex,
          "a schedule can have at most " + Twine(kMaxIndex) + " " + what,
          "this one has {}", product);
  return lhs * rhs;
}

Int ScheduleBuilder::countTiles() {
  if (!numTiles)
    numTiles = hoist([&] { return getSpace().countTiles(*this); });
  return *numTiles;
}

Value ScheduleBuilder::getPlan() {
  if (!plan)
    plan = hoist(
        [&] { return wrap(getSpace().emitPlan(*this, /*isAhead=*/false)); });
  return plan;
}

Value ScheduleBuilder::allocatePlan(int64_t words) {
  return create<memref::AllocaOp>(
      MemRefType::get(words, getOpBuilder().getI32Type()));
}

void ScheduleBuilder::forEach(Int count, function_ref<void(Int)> emit) {
  whileLoop(
      i32(0), [&](ArrayRef<Int> index) { return index[0] < count; },
      [&](ArrayRef<Int> index) {
        emit(index[0]);
        return SmallVector<Int>{index[0] + 1};
      });
}

Int ScheduleBuilder::getPartitions() {
  if (!partitions)
    partitions = schedule.getPartitions()
                     ? invariant(schedule.getPartitions())
                     : hoist([&] { return emitDefaultPartitions(); });
  require(*partitions - 1 < kMaxIndex,
          "the count of partitions must be positive", "it is {}", *partitions);
  return *partitions;
}

//===----------------------------------------------------------------------===//
// The launch
//===----------------------------------------------------------------------===//

// Workers lie side by side along x. A cluster is one row of CTAs, except under
// `along_m`, where its M extent runs along y as in MAX's grid. Either way the
// hardware's rank of a CTA is its rank in the schedule.
std::array<int64_t, 2> ScheduleBuilder::getClusterExtents() {
  ClusterShape cluster = getScheduler().getWorkerShape();
  if (isa_and_present<AlongMAttr>(getScheduler().getOrder()))
    return {cluster.alongN, cluster.alongM};
  return {cluster.size(), 1};
}

LaunchGrid ScheduleBuilder::emitGrid(Int maxCtas) {
  auto [width, height] = getClusterExtents();
  int64_t size = width * height;
  require((maxCtas >= size) & (maxCtas <= kMaxIndex),
          "max_ctas must be at least " + Twine(size) +
              (size > 1 ? ", the CTAs of a cluster or pair" : ""),
          "it is {}", maxCtas);
  boundCtaTiles();
  Int useful = getScheduler().getSplit().boundWorkers(*this);
  Int workers =
      getScheduler().getDispatch().countWorkers(useful, maxCtas / size);
  multiplyCounts("CTAs", workers, i32(size));
  return {workers * width, i32(height), {width, height}, workers};
}

Int ScheduleBuilder::boundCtaTiles() {
  int64_t perWorker = schedule.splitsWithinCluster()
                          ? 1
                          : getScheduler().getWorkerShape().size();
  return multiplyCounts("work items", getSpace().boundTiles(*this),
                        i32(perWorker));
}

WorkspaceSize ScheduleBuilder::emitWorkspaceSize(Int workers, int64_t groups,
                                                 int64_t accumulators) {
  ReductionStorage storage = {i32(0), i32(0)};
  if (groups > 0)
    storage = getScheduler().getReduction().countStorage(
        getScheduler().getSplit().boundParts(*this, workers));
  auto [rows, columns] = schedule.getItemShape();
  return {countCountersBeforeSplits(workers) + storage.locks.toIndex() * groups,
          storage.partials.toIndex() *
              (partialSize ? partialSize : rows * columns * accumulators)};
}

Int ScheduleBuilder::emitCtaIndex(unsigned dim) {
  return wrap(create<gpu::BlockIdOp>(static_cast<gpu::Dimension>(dim)))
      .to(getOpBuilder().getI32Type());
}

Int ScheduleBuilder::emitGridWidth() {
  auto extent = [&](gpu::Dimension dim) {
    return wrap(create<gpu::GridDimOp>(dim));
  };
  // Any other grid would run some items twice, and others never.
  auto [width, height] = getClusterExtents();
  Int x = extent(gpu::Dimension::x), y = extent(gpu::Dimension::y);
  Int z = extent(gpu::Dimension::z);
  create<cf::AssertOp>(
      (x % width == 0) & (y == height) & (z == 1),
      "the grid must have the shape that tw.schedule.grid gives");
  return x.to(getOpBuilder().getI32Type());
}

Int ScheduleBuilder::getNumWorkers() {
  if (!numWorkers)
    numWorkers =
        hoist([&] { return emitGridWidth(); }) / getClusterExtents()[0];
  return *numWorkers;
}

Int ScheduleBuilder::getWorker() {
  return emitCtaIndex(0) / getClusterExtents()[0];
}

Int ScheduleBuilder::getRank() {
  auto [width, height] = getClusterExtents();
  Int rank = emitCtaIndex(0) % width;
  return height == 1 ? rank : rank + emitCtaIndex(1) * width;
}

//===----------------------------------------------------------------------===//
// Items
//===----------------------------------------------------------------------===//

void ScheduleBuilder::decodeTile(Int tile, WorkItem &item) {
  item[WorkField::KBegin] = i32(0);
  getSpace().decode(*this, tile, item);
  item[WorkField::Part] = i32(0);
  item[WorkField::Parts] = i32(1);
}

Int ScheduleBuilder::keepsTicket(const WorkItem &item) {
  if (!getScheduler().getSplit().hasLocalTiles())
    return i1(false);
  return (item[WorkField::Slot] == kLocalSlot) &
         (item[WorkField::Part] + 1 < item[WorkField::Parts]);
}

Int ScheduleBuilder::countBlocksOfK(const WorkItem &item) {
  return ceilDiv(item[WorkField::KEnd] - item[WorkField::KBegin],
                 schedule.getStepSize());
}

void ScheduleBuilder::setPart(WorkItem &item, Int part, Int parts, Int begin,
                              Int end) {
  Int first = item[WorkField::KBegin], k = item[WorkField::KEnd];
  item[WorkField::KBegin] = min(begin * schedule.getStepSize() + first, k);
  item[WorkField::KEnd] = min(end * schedule.getStepSize() + first, k);
  item[WorkField::Part] = part;
  item[WorkField::Parts] = parts;
}

void ScheduleBuilder::setEvenPart(WorkItem &item, Int part, Int parts) {
  EvenRuns runs(countBlocksOfK(item), parts);
  setPart(item, part, parts, runs.getBegin(part), runs.getBegin(part + 1));
}

WorkItem ScheduleBuilder::decode(Int ticket, const WorkItem &previous) {
  WorkItem item = previous;
  // Saturate, so that stepping past the end never wraps round to the start.
  item[WorkField::Ticket] = min(ticket, kMaxIndex);
  item[WorkField::Rank] = getRank();
  getScheduler().getSplit().decode(*this, item);

  Int part = item[WorkField::Part], parts = item[WorkField::Parts];
  item[WorkField::NeedsReduction] = item[WorkField::Live] & (parts > 1);
  item[WorkField::IsLast] = item[WorkField::Live] & (part + 1 == parts);
  item[WorkField::Awaited] =
      getScheduler().getReduction().countAwaited(part, parts);
  return item;
}

WorkItem ScheduleBuilder::emitFirst() {
  Int workers = getNumWorkers();
  WorkspaceSize size =
      emitWorkspaceSize(workers, reductionGroups, numAccumulators);
  auto checkLength = [&](StringRef name, Value array, Int needed) {
    if (!array)
      return;
    Int length = pure<memref::DimOp>(Value(invariant(array)), array, 0);
    require(length >= needed,
            name + " must be as long as tw.schedule.workspace says",
            "it has {} of {} elements", {length.toI64(), needed.toI64()});
  };
  checkLength("'counters'", schedule.getCounters(), size.counters);
  checkLength("'partials'", schedule.getPartials(), size.partials);
  return getScheduler().getDispatch().first(*this);
}

WorkItem ScheduleBuilder::emitNext(const WorkItem &current) {
  return getScheduler().getDispatch().next(*this, current);
}
