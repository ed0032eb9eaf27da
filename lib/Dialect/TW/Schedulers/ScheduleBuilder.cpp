//===- ScheduleBuilder.cpp - Emits the arithmetic of a schedule -----------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Dialect/TW/IR/ScheduleBuilder.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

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
// Checks
//===----------------------------------------------------------------------===//

ScheduleBuilder::ScheduleBuilder(OpBuilder &builder, ScheduleOp schedule)
    : IntBuilder(builder, schedule.getLoc(), schedule), schedule(schedule) {}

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

Int ScheduleBuilder::getSize(unsigned index, StringRef name, int64_t padding) {
  Int size = invariant(schedule.getProblem()[index]);
  int64_t limit = kMaxIndex / padding * padding;
  require(size <= limit, name + " must be between 0 and " + Twine(limit),
          "it is {}", size);
  return size;
}

Int ScheduleBuilder::multiplyCounts(StringRef what, Int lhs, Int rhs) {
  Int product = lhs.toI64() * rhs.toI64();
  require(product <= kMaxIndex,
          "a schedule can have at most " + Twine(kMaxIndex) + " " + what,
          "this one has {}", product);
  return lhs * rhs;
}

//===----------------------------------------------------------------------===//
// The launch
//===----------------------------------------------------------------------===//

// Workers lie side by side along x. A cluster is one row of CTAs, except under
// `along_m`, where its M extent runs along y as in MAX's grid. Either way the
// hardware's rank of a CTA is its rank in the schedule.
std::array<int64_t, 2> ScheduleBuilder::getClusterExtents() {
  ClusterShape cluster = getScheduler().getCluster();
  if (isa_and_present<AlongMAttr>(getScheduler().getOrder()))
    return {cluster.alongN, cluster.alongM};
  return {cluster.size(), 1};
}

LaunchGrid ScheduleBuilder::emitGrid(Int maxCtas) {
  auto [width, height] = getClusterExtents();
  int64_t size = width * height;
  require((maxCtas >= size) & (maxCtas <= kMaxIndex),
          "max_ctas must be at least " + Twine(size), "it is {}", maxCtas);
  Int items = schedule.getSpace().countTiles(*this);
  multiplyCounts("work items", items, i32(size));
  Int workers =
      getScheduler().getDispatch().countWorkers(items, maxCtas / size);
  return {workers * width, i32(height), {width, height}};
}

Int ScheduleBuilder::emitCtaIndex(unsigned dim) {
  return wrap(create<gpu::BlockIdOp>(static_cast<gpu::Dimension>(dim)))
      .to(getOpBuilder().getI32Type());
}

Int ScheduleBuilder::emitGridWidth() {
  return wrap(create<gpu::GridDimOp>(gpu::Dimension::x))
      .to(getOpBuilder().getI32Type());
}

Int ScheduleBuilder::getNumWorkers() {
  return hoist([&] { return emitGridWidth(); }) / getClusterExtents()[0];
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

WorkItem ScheduleBuilder::decode(Int ticket, const WorkItem &previous) {
  WorkItem item = previous;
  // Saturate, so that stepping past the end never wraps round to the start.
  item[WorkField::Ticket] = ticket = min(ticket, kMaxIndex);
  schedule.getSpace().decode(*this, ticket, item);
  return item;
}

WorkItem ScheduleBuilder::emitFirst() {
  return decode(getWorker(), WorkItem(*this));
}

WorkItem ScheduleBuilder::emitNext(const WorkItem &current) {
  return getScheduler().getDispatch().next(*this, current);
}
