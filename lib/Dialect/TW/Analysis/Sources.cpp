//===- Sources.cpp - Where a handle comes from ----------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Sources.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Interfaces/ViewLikeInterface.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tw;

/// Returns the values that `value` forwards or is derived from.
static SmallVector<Value> getPredecessors(Value value) {
  Operation *owner = value.getDefiningOp();
  if (isa_and_present<WorkFirstOp, WorkNextOp, RingAcquireOp, RingTakeOp,
                      SharedNarrowOp>(owner))
    return {owner->getOperand(0)};
  if (!owner)
    owner = value.getParentBlock()->getParentOp();
  if (auto loop = dyn_cast<ForEachWorkOp>(owner);
      loop && value == loop.getWork())
    return {loop.getSchedule()};

  auto branch = dyn_cast<RegionBranchOpInterface>(owner);
  if (!branch)
    return {};
  RegionBranchInverseSuccessorMapping operands;
  branch.getSuccessorInputOperandMapping(operands);
  return llvm::map_to_vector(operands.lookup(value),
                             [](OpOperand *operand) { return operand->get(); });
}

template <typename OpTy>
static OpTy findSource(Value handle) {
  OpTy source;
  SetVector<Value> values;
  values.insert(handle);
  for (size_t i = 0; i < values.size(); ++i) {
    if (auto op = values[i].getDefiningOp<OpTy>()) {
      if (std::exchange(source, op))
        return {};
      continue;
    }
    SmallVector<Value> predecessors = getPredecessors(values[i]);
    if (predecessors.empty())
      return {};
    values.insert_range(predecessors);
  }
  return source;
}

ScheduleOp tw::findSchedule(Value handle) {
  return findSource<ScheduleOp>(handle);
}

RingOp tw::findRing(Value handle) { return findSource<RingOp>(handle); }

SmallVector<Operation *> tw::findSlotOpeners(Value tile) {
  SmallVector<Operation *> openers;
  SetVector<Value> values;
  values.insert(tile);
  for (size_t i = 0; i < values.size(); ++i) {
    Operation *op = values[i].getDefiningOp();
    if (isa_and_present<RingAcquireOp, RingTakeOp>(op))
      openers.push_back(op);
    else if (isa_and_present<arith::SelectOp>(op))
      values.insert_range(op->getOperands().drop_front());
    else if (SmallVector<Value> earlier = getPredecessors(values[i]);
             earlier.empty())
      openers.push_back(nullptr);
    else
      values.insert_range(earlier);
  }
  return openers;
}

SmallVector<Value> tw::getForwarded(OpOperand &use) {
  Operation *user = use.getOwner();
  auto branch = dyn_cast<RegionBranchOpInterface>(
      user->hasTrait<OpTrait::IsTerminator>() ? user->getParentOp() : user);
  if (!branch)
    return {};
  RegionBranchSuccessorMapping inputs;
  branch.getSuccessorOperandInputMapping(inputs);
  return llvm::to_vector(inputs.lookup(&use));
}

Value tw::getViewSource(Operation *op) {
  if (auto view = dyn_cast_if_present<ViewLikeOpInterface>(op))
    return view.getViewSource();
  // Upstream does not give it the interface.
  return isa_and_present<memref::TransposeOp>(op) ? op->getOperand(0) : nullptr;
}

Value tw::findViewedArray(Value view) {
  while (Value source = getViewSource(view.getDefiningOp()))
    view = source;
  return view;
}

bool tw::addsToArray(Operation *op) {
  return llvm::TypeSwitch<Operation *, bool>(op)
      .Case<ScatterOp, SharedCopyOp, StoreAsyncOp, StoreOp>(
          [](auto store) { return store.getAdd(); })
      .Default(false);
}

bool tw::multipliesInPairs(KernelOp kernel) {
  return containsIf(kernel, [](Operation *op) {
    auto mma = dyn_cast<MmaOp>(op);
    return mma && mma.getCtaGroup() == 2;
  });
}

bool tw::canFeedPair(RingOp ring) {
  DenseSet<Operation *> consumers;
  for (Operation *user : ring->getUsers()) {
    auto fill = dyn_cast<RingFillOp>(user);
    if (user->hasTrait<TakesSlot>())
      consumers.insert(user->getParentOfType<RoleOp>());
    else if (!fill || !fill.copiesRectangles())
      return false;
  }
  return consumers.size() == 1 && !ring.getType().hasVectors();
}

SmallVector<SmallVector<Operation *>>
tw::splitByTeam(ArrayRef<Operation *> ops) {
  auto getTeam = [](Operation *op) -> Attribute {
    auto role = op->getParentOfType<RoleOp>();
    return role ? TWDialect::TeamAttrHelper(op->getContext()).getAttr(role)
                : nullptr;
  };
  SetVector<Attribute> teams(llvm::from_range, llvm::map_range(ops, getTeam));
  if (teams.size() > 1)
    teams.remove(nullptr);
  return llvm::map_to_vector(teams, [&](Attribute team) {
    return llvm::filter_to_vector(ops, [&](Operation *op) {
      return !getTeam(op) || getTeam(op) == team;
    });
  });
}

bool tw::isPeek(Operation *op) {
  ScheduleOp schedule =
      isa<WorkFirstOp>(op) ? findSchedule(op->getOperand(0)) : ScheduleOp();
  return schedule &&
         isa<ClusterLaunchControlAttr, QueueAttr>(
             schedule.getScheduler().getDispatch()) &&
         !schedule.getScheduler().partsWait() &&
         llvm::all_of(
             op->getUsers(),
             llvm::IsaPred<WorkQueryOpInterface, WorkFieldOp, WorkPartOp>);
}

RoleOp tw::findLeader(ScheduleOp schedule) {
  auto isStep = [&](Operation *op) {
    return isa<ForEachWorkOp, WorkFirstOp, WorkNextOp>(op) && !isPeek(op) &&
           findSchedule(op->getOperand(0)) == schedule;
  };
  // A role that others wait for may step early, so it must not wait for them.
  auto rank = [](RoleOp role) {
    bool fills = containsTrait<FillsSlot>(role);
    return std::tuple(fills, fills && !contains<RingTakeOp>(role),
                      containsTrait<CopiesAsync>(role));
  };
  RoleOp leader;
  schedule->getParentOp()->walk([&](RoleOp role) {
    if (containsIf(role, isStep) && (!leader || rank(leader) < rank(role)))
      leader = role;
  });
  return leader;
}
