//===- SumChains.cpp - Accumulators from start to end ---------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "SumChains.h"

#include "Sources.h"
#include "llvm/ADT/IntEqClasses.h"

using namespace mlir;
using namespace mlir::tw;

static bool isPending(Value value) { return isa<PendingType>(value.getType()); }

/// Returns the index of each pending value's chain.
static DenseMap<Value, unsigned> numberChains(RoleOp role) {
  DenseMap<Value, unsigned> numbers;
  llvm::IntEqClasses classes;
  auto number = [&](Value value) {
    unsigned found = numbers.try_emplace(value, numbers.size()).first->second;
    classes.grow(numbers.size());
    return found;
  };
  role.walk([&](Operation *op) {
    for (OpOperand &use : op->getOpOperands()) {
      if (!isPending(use.get()))
        continue;
      unsigned own = number(use.get());
      for (Value next : getForwarded(use))
        classes.join(own, number(next));
      if (auto mma = dyn_cast<MmaOp>(op))
        classes.join(own, number(mma.getSum()));
    }
  });
  classes.compress();
  for (auto &entry : numbers)
    entry.second = classes[entry.second];
  return numbers;
}

SmallVector<SumChain> tw::findSumChains(RoleOp role) {
  DenseMap<Value, unsigned> numbers = numberChains(role);
  if (numbers.empty())
    return {};
  SmallVector<SumChain> chains(
      *llvm::max_element(llvm::make_second_range(numbers)) + 1);
  Liveness liveness(role);
  auto start = [&](Value sum) {
    unsigned index = numbers.at(sum);
    SumChain &chain = chains[index];
    chain.tile = cast<PendingType>(sum.getType()).getTile();
    chain.starts.push_back(sum.getDefiningOp());
    int64_t live = 1;
    for (Value value : findLiveAcross(liveness, sum.getDefiningOp())) {
      if (!isPending(value))
        continue;
      unsigned other = numbers.at(value);
      if (other == index) {
        chain.mostLive = std::max(chain.mostLive, ++live);
      } else {
        chain.neighbors.insert(other);
        chains[other].neighbors.insert(index);
      }
    }
  };
  role.walk([&](Operation *op) {
    if (isa<AwaitOp, MmaSendOp>(op))
      chains[numbers.at(op->getOperands().back())].ends.push_back(op);
    auto mma = dyn_cast<MmaOp>(op);
    if (mma)
      chains[numbers.at(mma.getSum())].mmas.push_back(mma);
    if (!isa<RegionBranchOpInterface>(op) && !(mma && isPending(mma.getAcc())))
      llvm::for_each(llvm::make_filter_range(op->getResults(), isPending),
                     start);
  });
  return chains;
}

std::array<int64_t, 2> tw::getInstructionShape(RankedTensorType sum) {
  bool isSwapped = cast<WgmmaLayoutAttr>(sum.getEncoding()).getTransposed();
  return {sum.getDimSize(isSwapped), sum.getDimSize(!isSwapped)};
}

DenseSet<Value> tw::findLiveAcross(const Liveness &liveness, Operation *op) {
  DenseSet<Value> live;
  for (Operation *at = op; !isa<RoleOp>(at); at = at->getParentOp())
    for (Value value :
         liveness.getLiveness(at->getBlock())->currentlyLiveValues(at))
      if (value.getDefiningOp() != at && !liveness.isDeadAfter(value, at))
        live.insert(value);
  return live;
}
