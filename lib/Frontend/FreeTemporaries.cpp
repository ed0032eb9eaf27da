//===- FreeTemporaries.cpp - Deallocation in host code --------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Frontend/Passes.h"

#include "BufferFlow.h"
#include "Dialect/TW/Analysis/Sources.h"
#include "mlir/Dialect/Bufferization/IR/BufferDeallocationOpInterface.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tilework/Support/IntBuilder.h"

namespace mlir::tw {
#define GEN_PASS_DEF_FREETEMPORARIESPASS
#include "tilework/Frontend/Passes.h.inc"
} // namespace mlir::tw

using namespace mlir;
using namespace mlir::tw;
using namespace mlir::tw::frontend;

//===----------------------------------------------------------------------===//
// Buffers that stay in their block
//===----------------------------------------------------------------------===//

/// Returns the last op of the buffer's block that needs it, or null if it is
/// needed after the block.
static Operation *findLastUser(memref::AllocOp alloc,
                               ArrayRef<OpOperand *> uses) {
  auto function = alloc->getParentOfType<FunctionOpInterface>();
  Operation *last = alloc;
  for (OpOperand *use : uses) {
    Operation *user = use->getOwner();
    // A call stands for the uses in its callee.
    if (isa<memref::DeallocOp>(user) ||
        user->getParentOfType<FunctionOpInterface>() != function)
      continue;
    Operation *place = alloc->getBlock()->findAncestorOpInBlock(*user);
    if (!place || place->hasTrait<OpTrait::IsTerminator>())
      return nullptr;
    if (last->isBeforeInBlock(place))
      last = place;
  }
  return last;
}

/// Makes a buffer live as briefly as it can, so that others may share its
/// memory. Upstream would free it at the end of the block.
static void freeAfter(memref::AllocOp alloc, Operation *last) {
  for (Operation *user : llvm::to_vector(alloc->getUsers()))
    if (isa<memref::DeallocOp>(user))
      user->erase();
  OpBuilder builder(alloc.getContext());
  builder.setInsertionPointAfter(last);
  Operation *first = memref::DeallocOp::create(builder, alloc.getLoc(), alloc);
  for (Operation *user : alloc->getUsers())
    if (Operation *place = alloc->getBlock()->findAncestorOpInBlock(*user);
        place && place->isBeforeInBlock(first))
      first = place;
  alloc->moveBefore(first);
}

//===----------------------------------------------------------------------===//
// Buffers that leave their block
//===----------------------------------------------------------------------===//

/// Upstream's lowering would sort out aliases in arrays on the host, which a
/// library cannot have.
static void lowerDealloc(bufferization::DeallocOp op) {
  OpBuilder opBuilder(op);
  IntBuilder builder(opBuilder, op.getLoc());
  SmallVector<Int> addresses, owns = builder.wrap(op.getConditions());
  // With one address for all views of a buffer, their comparisons fold.
  DenseMap<Value, Value> byBase;
  for (Value memref : llvm::concat<Value>(op.getMemrefs(), op.getRetained())) {
    Value &address = byBase[findViewedArray(memref)];
    if (!address)
      address = builder.create<memref::ExtractAlignedPointerAsIndexOp>(memref);
    addresses.push_back(builder.wrap(address));
  }
  owns.resize(addresses.size(), builder.i1(false));
  // A buffer's ownership passes to its last alias, and those retained are last.
  for (auto [index, memref] : llvm::enumerate(op.getMemrefs())) {
    Int frees = owns[index];
    for (size_t later : llvm::seq(index + 1, addresses.size())) {
      Int isAlias = addresses[index] == addresses[later];
      owns[later] = owns[later] | (owns[index] & isAlias);
      frees = frees & !isAlias;
    }
    builder.ifThen(frees, [&, buffer = memref] {
      builder.create<memref::DeallocOp>(buffer);
    });
  }
  op->replaceAllUsesWith(
      toValues(ArrayRef(owns).take_back(op.getRetained().size())));
  op.erase();
}

/// Upstream's deallocation would have a callee copy what it returns, and its
/// caller free that.
static bool passesResults(func::FuncOp function) {
  auto hasMemref = [](TypeRange types) {
    return llvm::any_of(types, llvm::IsaPred<BaseMemRefType>);
  };
  return hasMemref(function.getResultTypes()) ||
         containsIf(function, [&](Operation *op) {
           return isa<CallOpInterface>(op) && hasMemref(op->getResultTypes());
         });
}

/// Has branches and loops pass on, beside each of these buffers, whether it is
/// theirs to free. Returns why that is not possible, or "".
static std::string freeByOwnership(func::FuncOp function,
                                   ArrayRef<Operation *> allocs) {
  constexpr StringLiteral kManual =
      bufferization::BufferizationDialect::kManualDeallocation;
  if (passesResults(function))
    return "its function returns a buffer, or gets one from a call";
  if (contains<memref::ViewOp>(function))
    return "its function has a memref.view, whose address hides its buffer";

  // A failure leaves the function half rewritten.
  IRMapping mapping;
  OwningOpRef<func::FuncOp> copy =
      cast<func::FuncOp>(function.getOperation()->clone(mapping));
  SmallVector<Operation *> others;
  function.walk([&](MemoryEffectOpInterface op) {
    if ((op.hasEffect<MemoryEffects::Allocate>() ||
         op.hasEffect<MemoryEffects::Free>()) &&
        !op->hasAttr(kManual) && !llvm::is_contained(allocs, op.getOperation()))
      others.push_back(mapping.lookup(op.getOperation()));
  });
  for (Operation *op : others)
    op->setAttr(kManual, UnitAttr::get(op->getContext()));
  std::string obstacle = "upstream's deallocation refuses its function";
  ScopedDiagnosticHandler handler(
      function.getContext(),
      [&](Diagnostic &diagnostic) { obstacle += ": " + diagnostic.str(); });
  SymbolTableCollection symbols;
  if (failed(
          bufferization::deallocateBuffersOwnershipBased(*copy, {}, symbols)))
    return obstacle;
  for (Operation *op : others)
    op->removeAttr(kManual);
  copy->walk(lowerDealloc);
  function.getBody().takeBody(copy->getBody());
  return "";
}

namespace {
struct FreeTemporariesPass
    : tw::impl::FreeTemporariesPassBase<FreeTemporariesPass> {
  void runOnOperation() override {
    using Use = BufferFlow::Use;
    BufferFlow flow(getOperation());
    llvm::MapVector<func::FuncOp, SmallVector<Operation *>> leaving;
    for (memref::AllocOp alloc : flow.getAllocs()) {
      SmallVector<OpOperand *> uses = flow.findUses(alloc);
      bool isFreed = false, isUnderstood = true;
      for (OpOperand *use : uses) {
        Use kind = flow.classify(*use);
        isFreed |= kind == Use::Dealloc;
        isUnderstood &= kind != Use::Unknown &&
                        (kind != Use::Dealloc || use->get() == alloc);
      }
      // The host cannot free what lies in another memory space.
      if (!isUnderstood || alloc.getType().getMemorySpace())
        continue;
      auto function = alloc->getParentOfType<func::FuncOp>();
      if (Operation *last = findLastUser(alloc, uses))
        freeAfter(alloc, last);
      else if (function && !isFreed)
        leaving[function].push_back(alloc);
    }
    for (auto &[function, allocs] : leaving)
      if (std::string obstacle = freeByOwnership(function, allocs);
          !obstacle.empty())
        for (Operation *alloc : allocs)
          emitRemark(alloc->getLoc())
              << "no op frees this buffer: " << obstacle;
  }
};
} // namespace
