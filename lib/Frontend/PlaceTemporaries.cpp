//===- PlaceTemporaries.cpp - Buffers that stay on the device -------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Frontend/Passes.h"

#include "Conversion/Utils/HostCode.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::tw {
#define GEN_PASS_DEF_PLACETEMPORARIESPASS
#include "tilework/Frontend/Passes.h.inc"
} // namespace mlir::tw

using namespace mlir;
using namespace mlir::tw;

/// Returns true if the op is done with a memref when it ends.
static bool onlyAccesses(OpOperand &use) {
  Operation *user = use.getOwner();
  auto store = dyn_cast<memref::StoreOp>(user);
  return isa<LaunchOp>(user) ||
         (isHostAccess(use) && !(store && store.getValue() == use.get()) &&
          llvm::none_of(user->getResultTypes(), llvm::IsaPred<BaseMemRefType>));
}

/// Like `findAccesses`, but takes the buffer to be any memref of a branch or
/// loop in its block that it passes through.
static SmallVector<OpOperand *> findAccessesInBlock(memref::AllocOp alloc) {
  SmallVector<OpOperand *> accesses;
  SetVector<Value> aliases;
  aliases.insert(alloc);
  auto addMemrefs = [&](ValueRange values) {
    for (Value value : values)
      if (isa<BaseMemRefType>(value.getType()))
        aliases.insert(value);
  };
  // The set grows as it is read.
  for (size_t next = 0; next < aliases.size();) {
    for (OpOperand *use : findAccesses(aliases[next++])) {
      Operation *op = use->getOwner();
      if (isa<scf::YieldOp, scf::ConditionOp>(op))
        op = op->getParentOp();
      if (!isa<scf::ForOp, scf::IfOp, scf::IndexSwitchOp, scf::WhileOp>(op) ||
          !alloc->getBlock()->findAncestorOpInBlock(*op)) {
        accesses.push_back(use);
        continue;
      }
      addMemrefs(op->getResults());
      for (Region &region : op->getRegions())
        addMemrefs(region.getArguments());
    }
  }
  return accesses;
}

static void place(memref::AllocOp alloc) {
  SmallVector<Operation *> deallocs;
  Operation *last = alloc;
  bool isOnDevice = KernelOp::isArgumentType(alloc.getType()) &&
                    alloc.getType().getLayout().isIdentity();
  for (OpOperand *use : findAccessesInBlock(alloc)) {
    Operation *user = use->getOwner();
    if (isa<memref::DeallocOp>(user) && use->get() == alloc) {
      deallocs.push_back(user);
      continue;
    }
    Operation *ancestor = alloc->getBlock()->findAncestorOpInBlock(*user);
    if (!ancestor || !onlyAccesses(*use))
      return;
    isOnDevice &= isa<LaunchOp>(user);
    if (last->isBeforeInBlock(ancestor))
      last = ancestor;
  }

  OpBuilder builder(alloc.getContext());
  builder.setInsertionPointAfter(last);
  if (!isOnDevice) {
    // The host cannot free what lies in another memory space.
    if (deallocs.empty() && !alloc.getType().getMemorySpace())
      memref::DeallocOp::create(builder, alloc.getLoc(), alloc);
    return;
  }
  Operation *first = gpu::DeallocOp::create(
      builder, alloc.getLoc(), /*asyncToken=*/Type(), ValueRange(), alloc);
  for (Operation *dealloc : deallocs)
    dealloc->erase();
  // As late as can be, so that it may get the memory of an earlier one.
  for (Operation *user : alloc->getUsers())
    if (Operation *ancestor = alloc->getBlock()->findAncestorOpInBlock(*user);
        !ancestor || ancestor->isBeforeInBlock(first))
      first = ancestor ? ancestor : alloc;
  builder.setInsertionPoint(first);
  alloc.replaceAllUsesWith(
      gpu::AllocOp::create(builder, alloc.getLoc(), alloc.getType(),
                           /*asyncToken=*/Type(), ValueRange(),
                           alloc.getDynamicSizes(), ValueRange())
          .getMemref());
  alloc.erase();
}

namespace {
struct PlaceTemporariesPass
    : tw::impl::PlaceTemporariesPassBase<PlaceTemporariesPass> {
  void runOnOperation() override {
    SmallVector<memref::AllocOp> allocs;
    getOperation().walk([&](memref::AllocOp alloc) {
      if (isHostCode(alloc))
        allocs.push_back(alloc);
    });
    llvm::for_each(allocs, place);
  }
};
} // namespace
