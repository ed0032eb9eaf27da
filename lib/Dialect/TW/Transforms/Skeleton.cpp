//===- Skeleton.cpp - Some ops, and what leads to them --------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Skeleton.h"

#include "Dialect/TW/Analysis/Sources.h"

using namespace mlir;
using namespace mlir::tw;

/// Without a split, whether an item has the total is a fact of the item.
static bool onlyAsksIfLive(Operation *op) {
  auto reduce = dyn_cast<SplitReduceOp>(op);
  ScheduleOp schedule = reduce ? findSchedule(reduce.getWork()) : ScheduleOp();
  return schedule && !schedule.getScheduler().isSplit();
}

Skeleton::Skeleton(Operation *root, Seeds given)
    : root(root), seeds(std::move(given)) {
  for (Operation *seed : seeds.keys()) {
    cause = seed;
    if (failed(keep(seed)))
      break;
  }
}

LogicalResult Skeleton::refuse(Obstacle::Kind kind, Location loc) {
  obstacle = {kind, cause, loc};
  return failure();
}

bool Skeleton::isWritten(Value array) const {
  return isa<MemRefType>(array.getType()) &&
         containsIf(root, [&](Operation *op) {
           return llvm::any_of(op->getOperands(), [&](Value operand) {
             return findViewedArray(operand) == findViewedArray(array) &&
                    hasEffect<MemoryEffects::Write>(op, operand);
           });
         });
}

LogicalResult Skeleton::keep(Operation *op) {
  if (op == root || !kept.insert(op).second)
    return success();
  SmallVector<Value> needed(op->getOperands());
  if (seeds.contains(op))
    needed = seeds.lookup(op);
  else if (auto loop = dyn_cast<scf::ForOp>(op))
    needed.truncate(loop.getNumControlOperands());
  else if (auto items = dyn_cast<ForEachWorkOp>(op))
    needed = {items.getSchedule()};
  else if (onlyAsksIfLive(op))
    needed = {cast<SplitReduceOp>(op).getWork()};
  else if (!isa<scf::IfOp>(op) &&
           (op->getNumRegions() > 0 || isa<CollectiveOpInterface>(op) ||
            !(isMemoryEffectFree(op) ||
              hasSingleEffect<MemoryEffects::Read>(op))))
    return refuse(Obstacle::kEffect, op->getLoc());
  for (Value operand : needed) {
    if (!isMemoryEffectFree(op) && isWritten(operand))
      return refuse(Obstacle::kWrittenArray, op->getLoc());
    if (failed(keep(operand)))
      return failure();
  }
  return keep(op->getParentOp());
}

LogicalResult Skeleton::keep(Value value) {
  if (!root->getRegion(0).isAncestor(value.getParentRegion()) ||
      !keptValues.insert(value).second)
    return success();
  if (!value.getType().isIntOrIndexOrFloat() &&
      !isa<MemRefType, PendingType, SharedType, SlotType, VectorType, WorkType>(
          value.getType()))
    return refuse(Obstacle::kTile, value.getLoc());
  Operation *owner = value.getDefiningOp();
  if (!owner)
    owner = value.getParentBlock()->getParentOp();
  if (auto items = dyn_cast<ForEachWorkOp>(owner);
      items ? value != items.getWork() : owner == root)
    return refuse(Obstacle::kArgument, value.getLoc());
  if (failed(keep(owner)))
    return failure();
  if (auto branch = dyn_cast<scf::IfOp>(owner)) {
    unsigned index = cast<OpResult>(value).getResultNumber();
    return failure(failed(keep(branch.thenYield().getOperand(index))) ||
                   failed(keep(branch.elseYield().getOperand(index))));
  }
  auto loop = dyn_cast<scf::ForOp>(owner);
  if (!loop || value == loop.getInductionVar())
    return success();
  unsigned index = isa<OpResult>(value)
                       ? cast<OpResult>(value).getResultNumber()
                       : cast<BlockArgument>(value).getArgNumber() - 1;
  for (Value tied : {loop.getResult(index), loop.getInitArgs()[index],
                     loop.getYieldedValues()[index]})
    if (failed(keep(tied)))
      return failure();
  return success();
}

SmallVector<Value> Skeleton::filter(Operation *op, ValueRange values) const {
  SmallVector<Value> found;
  for (auto [result, value] : llvm::zip_equal(op->getResults(), values))
    if (keptValues.contains(result))
      found.push_back(value);
  return found;
}

SmallVector<Value> Skeleton::getCopies(ValueRange values) const {
  return llvm::map_to_vector(
      values, [&](Value value) { return copies.lookupOrDefault(value); });
}

void Skeleton::emitBody(OpBuilder &builder, Region &region, EmitSeed emitSeed) {
  Operation *op = region.getParentOp();
  SmallVector<Value> yielded;
  if (!region.empty()) {
    emit(builder, region.front(), emitSeed);
    yielded = filter(op, region.front().getTerminator()->getOperands());
  }
  scf::YieldOp::create(builder, op->getLoc(), getCopies(yielded));
}

Operation *Skeleton::emit(OpBuilder &builder, scf::IfOp branch,
                          EmitSeed emitSeed) {
  return scf::IfOp::create(
      builder, branch.getLoc(), copies.lookupOrDefault(branch.getCondition()),
      [&](OpBuilder &, Location) {
        emitBody(builder, branch.getThenRegion(), emitSeed);
      },
      [&](OpBuilder &, Location) {
        emitBody(builder, branch.getElseRegion(), emitSeed);
      });
}

Operation *Skeleton::emit(OpBuilder &builder, scf::ForOp loop,
                          EmitSeed emitSeed) {
  SmallVector<Value> bounds = getCopies(loop->getOperands().take_front(3));
  return scf::ForOp::create(
      builder, loop.getLoc(), bounds[0], bounds[1], bounds[2],
      getCopies(filter(loop, loop.getInitArgs())),
      [&](OpBuilder &, Location, Value index, ValueRange carried) {
        copies.map(loop.getInductionVar(), index);
        copies.map(filter(loop, loop.getRegionIterArgs()), carried);
        emitBody(builder, loop.getRegion(), emitSeed);
      },
      loop.getUnsignedCmp());
}

void Skeleton::emit(OpBuilder &builder, ForEachWorkOp items,
                    EmitSeed emitSeed) {
  auto copy =
      ForEachWorkOp::create(builder, items.getLoc(), TypeRange(),
                            ValueRange(items.getSchedule()), items->getAttrs());
  OpBuilder::InsertionGuard guard(builder);
  Value work = items.getWork();
  builder.createBlock(&copy.getRegion(), {}, work.getType(), work.getLoc());
  copies.map(work, copy.getWork());
  emit(builder, *items.getBody(), emitSeed);
  YieldOp::create(builder, items.getLoc(), ValueRange());
}

void Skeleton::emit(OpBuilder &builder, Block &block, EmitSeed emitSeed) {
  for (Operation &op : block) {
    if (!kept.contains(&op))
      continue;
    if (seeds.contains(&op)) {
      emitSeed(op, copies);
    } else if (auto reduce = dyn_cast<SplitReduceOp>(op)) {
      copies.map(reduce.getIsTotal(),
                 WorkIsLiveOp::create(builder, op.getLoc(),
                                      copies.lookupOrDefault(reduce.getWork()))
                     .getLive());
    } else if (auto items = dyn_cast<ForEachWorkOp>(op)) {
      emit(builder, items, emitSeed);
    } else if (isa<scf::ForOp, scf::IfOp>(op)) {
      Operation *copy = isa<scf::IfOp>(op)
                            ? emit(builder, cast<scf::IfOp>(op), emitSeed)
                            : emit(builder, cast<scf::ForOp>(op), emitSeed);
      copies.map(filter(&op, op.getResults()), copy->getResults());
    } else {
      builder.clone(op, copies);
    }
  }
}
