//===- Collectives.cpp - Who runs an op together --------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Dialect/TW/IR/TW.h"

using namespace mlir;
using namespace mlir::tw;

/// Returns the operands that are no register tiles.
static SmallVector<Value> listScalars(Operation *op) {
  return llvm::filter_to_vector(op->getOperands(), [](Value operand) {
    return !isTile(operand.getType());
  });
}

//===----------------------------------------------------------------------===//
// Roles and rings
//===----------------------------------------------------------------------===//

CollectiveRules RoleBarrierOp::getCollectiveRules() {
  return {getAcrossReplicas() ? ThreadScope::Role : ThreadScope::Replica};
}

CollectiveRules RingFillOp::getCollectiveRules() {
  CollectiveRules rules = {
      ThreadScope::Role, {}, "indices", getPieces() > 1, getPieces() > 32};
  for (OperandRange indices : getIndices())
    llvm::append_range(rules.uniformOperands, indices);
  return rules;
}

CollectiveRules RingGatherOp::getCollectiveRules() {
  return {ThreadScope::Role, listScalars(*this), "indices"};
}

CollectiveRules RingSendOp::getCollectiveRules() {
  return {ThreadScope::Replica};
}

// Each warp keeps its own position in a ring, and all see the same slots.

CollectiveRules RingTakeOp::getCollectiveRules() { return {ThreadScope::Warp}; }
ThreadScope RingTakeOp::getResultScope() { return ThreadScope::Cta; }

CollectiveRules RingSkipOp::getCollectiveRules() { return {ThreadScope::Warp}; }

CollectiveRules RingAcquireOp::getCollectiveRules() {
  return {ThreadScope::Warp};
}
ThreadScope RingAcquireOp::getResultScope() { return ThreadScope::Cta; }

CollectiveRules RingCommitOp::getCollectiveRules() {
  return {ThreadScope::Warp, {getSlot()}, "a slot"};
}

CollectiveRules RingReceiveOp::getCollectiveRules() {
  return {ThreadScope::Warp};
}
ThreadScope RingReceiveOp::getResultScope() { return ThreadScope::Cta; }

CollectiveRules RingReleaseOp::getCollectiveRules() {
  return {ThreadScope::Warp, {getSlot()}, "a slot"};
}

CollectiveRules SharedLoadOp::getCollectiveRules() {
  return {ThreadScope::Warp, listScalars(*this), "a shared tile or a part"};
}

CollectiveRules SharedStoreOp::getCollectiveRules() {
  return {ThreadScope::Warp, listScalars(*this), "a shared tile or a part"};
}

CollectiveRules SharedCopyOp::getCollectiveRules() {
  return {ThreadScope::Replica, getOperands(), "a tile or indices"};
}

CollectiveRules SharedClearOp::getCollectiveRules() {
  return {ThreadScope::Replica, getOperands(), "a tile or a row"};
}

//===----------------------------------------------------------------------===//
// MMAs
//===----------------------------------------------------------------------===//

static ThreadScope getMmaScope(RankedTensorType accumulator) {
  return isa<MfmaLayoutAttr>(accumulator.getEncoding()) ? ThreadScope::Warp
                                                        : ThreadScope::Replica;
}

CollectiveRules MmaOp::getCollectiveRules() {
  auto isPlace = [](Value operand) {
    return isa<SharedType, IntegerType>(operand.getType());
  };
  return {spansReplicas() ? ThreadScope::Role : getMmaScope(getTileType()),
          llvm::filter_to_vector(getOperands(), isPlace),
          "a part or a shared tile"};
}

CollectiveRules AwaitOp::getCollectiveRules() {
  return {getMmaScope(getType())};
}

CollectiveRules MmaSendOp::getCollectiveRules() { return {ThreadScope::Warp}; }

CollectiveRules MmaReceiveOp::getCollectiveRules() {
  return {ThreadScope::Replica, getOperands().drop_front(), "a part"};
}

//===----------------------------------------------------------------------===//
// Tiles
//===----------------------------------------------------------------------===//

CollectiveRules ReduceOp::getCollectiveRules() {
  if (getAcrossReplicas())
    return {ThreadScope::Role};
  RegisterLayout::Coordinate digits = getThreadDigits();
  if (digits.empty())
    return {ThreadScope::Thread};
  int64_t lanes = std::max<int64_t>(
      32, cast<LayoutAttrInterface>(getSource().getType().getEncoding())
              .countLanes());
  bool staysInWarp = llvm::all_of(digits, [&](RegisterLayout::Digit digit) {
    return lanes % (digit.weight * digit.radix) == 0;
  });
  return {staysInWarp ? ThreadScope::Warp : ThreadScope::Replica};
}

CollectiveRules ConvertOp::getCollectiveRules() {
  return {staysInThreads() ? ThreadScope::Thread : ThreadScope::Replica};
}

CollectiveRules AwaitStoresOp::getCollectiveRules() {
  return {ThreadScope::Warp};
}

CollectiveRules StoreAsyncOp::getCollectiveRules() {
  return {ThreadScope::Warp, getOperands().drop_front(2), "indices"};
}

/// A disabled buffer is one scalar in each thread.
static ThreadScope getScalesScope(RowScalesType scales) {
  return scales.getEnabled() ? ThreadScope::Warp : ThreadScope::Thread;
}

CollectiveRules RowScalesLoadOp::getCollectiveRules() {
  return {getScalesScope(getType()), getOperands(), "operands"};
}

CollectiveRules RowScalesPairsOp::getCollectiveRules() {
  return {getScalesScope(getScales().getType())};
}
ThreadScope RowScalesPairsOp::getResultScope() { return ThreadScope::Thread; }

CollectiveRules RowScalesFragmentOp::getCollectiveRules() {
  return {getScalesScope(getScales().getType())};
}
ThreadScope RowScalesFragmentOp::getResultScope() {
  return ThreadScope::Thread;
}

CollectiveRules RowScalesSpreadOp::getCollectiveRules() {
  return {getScalesScope(getScales().getType())};
}
ThreadScope RowScalesSpreadOp::getResultScope() { return ThreadScope::Thread; }

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

CollectiveRules SplitCombineOp::getCollectiveRules() {
  return {ThreadScope::Replica, listScalars(*this), "an item, a part or rows"};
}

CollectiveRules SplitReduceOp::getCollectiveRules() {
  CollectiveRules rules = {
      ThreadScope::Replica, {getWork()}, "an item or a part"};
  if (getPart())
    rules.uniformOperands.push_back(getPart());
  return rules;
}

CollectiveRules TurnOp::getCollectiveRules() {
  return {ThreadScope::Role, getOperands(), "an item or a step"};
}

CollectiveRules ClusterSumOp::getCollectiveRules() {
  return {ThreadScope::Replica};
}

static CollectiveRules getLockRules(Operation *op) {
  return {ThreadScope::Replica, op->getOperands(), "a lock or a value"};
}

CollectiveRules LockAddOp::getCollectiveRules() { return getLockRules(*this); }

CollectiveRules LockArriveOp::getCollectiveRules() {
  return getLockRules(*this);
}

CollectiveRules LockSetOp::getCollectiveRules() { return getLockRules(*this); }

CollectiveRules LockTestOp::getCollectiveRules() { return getLockRules(*this); }

CollectiveRules LockWaitEqOp::getCollectiveRules() {
  return getLockRules(*this);
}

CollectiveRules LockWaitLtOp::getCollectiveRules() {
  return getLockRules(*this);
}
