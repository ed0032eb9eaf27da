//===- BufferFlow.cpp - Where a buffer goes -------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "BufferFlow.h"

#include "Conversion/Utils/HostCode.h"
#include "Dialect/TW/Analysis/Sources.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;
using namespace mlir::tw;
using namespace mlir::tw::frontend;

BufferFlow::BufferFlow(ModuleOp module) {
  SymbolTableCollection symbols;
  SymbolUserMap users(symbols, module);
  module.walk([&](Operation *op) {
    if (!isHostCode(op))
      return;
    if (auto alloc = dyn_cast<memref::AllocOp>(op))
      allocs.push_back(alloc);
    else if (!isa<memref::AllocaOp, memref::GetGlobalOp, SelectLikeOpInterface>(
                 op))
      llvm::copy_if(op->getResults(), std::back_inserter(others),
                    [](Value result) {
                      return isa<BaseMemRefType>(result.getType()) &&
                             findViewedArray(result) == result;
                    });
    if (auto regions = dyn_cast<RegionBranchOpInterface>(op))
      regions.getSuccessorOperandInputMapping(receivers);
    if (auto function = dyn_cast<func::FuncOp>(op))
      connectCalls(function, users.getUsers(op));
    if (auto branch = dyn_cast<BranchOpInterface>(op))
      for (OpOperand &operand : op->getOpOperands())
        if (std::optional<BlockArgument> argument =
                branch.getSuccessorBlockArgument(operand.getOperandNumber()))
          receivers[&operand].push_back(*argument);
  });
}

void BufferFlow::connectCalls(FunctionOpInterface callee,
                              ArrayRef<Operation *> users) {
  if (callee.isExternal())
    return;
  auto connect = [&](Operation *from, ValueRange values) {
    for (auto [operand, value] : llvm::zip_equal(from->getOpOperands(), values))
      receivers[&operand].push_back(value);
  };
  bool knowsCallers =
      callee.isPrivate() && llvm::all_of(users, llvm::IsaPred<func::CallOp>);
  for (Operation *call :
       llvm::make_filter_range(users, llvm::IsaPred<func::CallOp>)) {
    connect(call, callee.getArguments());
    if (knowsCallers)
      for (auto exit : callee.getFunctionBody().getOps<func::ReturnOp>())
        connect(exit, call->getResults());
  }
}

SmallVector<Value> BufferFlow::findForeignBuffers() const {
  DenseSet<Value> received;
  for (ArrayRef<Value> values : llvm::make_second_range(receivers))
    received.insert_range(values);
  return llvm::filter_to_vector(
      others, [&](Value buffer) { return !received.contains(buffer); });
}

SmallVector<OpOperand *> BufferFlow::findUses(Value buffer) const {
  SmallVector<OpOperand *> uses;
  SetVector<Value> aliases;
  aliases.insert(buffer);
  // The set grows as it is read.
  for (size_t next = 0; next < aliases.size();) {
    for (OpOperand *use : findAccesses(aliases[next++])) {
      uses.push_back(use);
      aliases.insert_range(receivers.lookup(use));
    }
  }
  return uses;
}

/// Returns true if all that is computed from a number ends in comparisons.
static bool isOnlyCompared(Value number) {
  return llvm::all_of(number.getUsers(), [](Operation *user) {
    return isa<arith::CmpIOp>(user) ||
           (isa_and_present<arith::ArithDialect>(user->getDialect()) &&
            llvm::all_of(user->getResults(), isOnlyCompared));
  });
}

BufferFlow::Use BufferFlow::classify(OpOperand &use) const {
  Operation *user = use.getOwner();
  if (receivers.contains(&use) ||
      (isa<memref::ExtractAlignedPointerAsIndexOp>(user) &&
       isOnlyCompared(user->getResult(0))))
    return Use::Neutral;
  if (isa<LaunchOp>(user))
    return Use::Launch;
  if (isa<memref::DeallocOp>(user))
    return Use::Dealloc;
  auto store = dyn_cast<memref::StoreOp>(user);
  bool mayKeep =
      (store && store.getValue() == use.get()) ||
      llvm::any_of(user->getResultTypes(), llvm::IsaPred<BaseMemRefType>);
  return isHostAccess(use) && !mayKeep ? Use::HostAccess : Use::Unknown;
}
