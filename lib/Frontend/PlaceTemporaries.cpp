//===- PlaceTemporaries.cpp - Buffers that stay on the device -------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Frontend/Passes.h"

#include "BufferFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "tilework/Dialect/TW/IR/TW.h"
#include "llvm/ADT/EquivalenceClasses.h"

namespace mlir::tw {
#define GEN_PASS_DEF_PLACETEMPORARIESPASS
#include "tilework/Frontend/Passes.h.inc"
} // namespace mlir::tw

using namespace mlir;
using namespace mlir::tw;
using namespace mlir::tw::frontend;

static void moveToDevice(RewriterBase &rewriter, Operation *op) {
  rewriter.setInsertionPoint(op);
  if (auto alloc = dyn_cast<memref::AllocOp>(op))
    rewriter.replaceOpWithNewOp<gpu::AllocOp>(
        alloc, alloc.getType(), /*asyncToken=*/Type(), ValueRange(),
        alloc.getDynamicSizes(), ValueRange());
  else
    rewriter.replaceOpWithNewOp<gpu::DeallocOp>(
        op, /*asyncToken=*/Type(), ValueRange(), op->getOperand(0));
}

namespace {
struct PlaceTemporariesPass
    : tw::impl::PlaceTemporariesPassBase<PlaceTemporariesPass> {
  void runOnOperation() override {
    using Use = BufferFlow::Use;
    BufferFlow flow(getOperation());
    // One op may free any of several buffers, which must then lie together.
    llvm::EquivalenceClasses<Operation *> together;
    DenseSet<Operation *> onHost;
    for (memref::AllocOp alloc : flow.getAllocs()) {
      together.insert(alloc);
      if (!KernelOp::isArgumentType(alloc.getType()) ||
          !alloc.getType().getLayout().isIdentity())
        onHost.insert(alloc);
      for (OpOperand *use : flow.findUses(alloc)) {
        Use kind = flow.classify(*use);
        if (kind == Use::Dealloc)
          together.unionSets(alloc, use->getOwner());
        else if (kind == Use::HostAccess || kind == Use::Unknown)
          onHost.insert(alloc);
      }
    }
    for (Value buffer : flow.findForeignBuffers())
      for (OpOperand *use : flow.findUses(buffer))
        if (flow.classify(*use) == Use::Dealloc)
          onHost.insert(use->getOwner());

    IRRewriter rewriter(&getContext());
    for (const auto *first : together) {
      // Only a class's leader has members.
      auto ops = together.members(*first);
      if (llvm::none_of(ops, [&](Operation *op) { return onHost.count(op); }))
        for (Operation *op : ops)
          moveToDevice(rewriter, op);
    }
  }
};
} // namespace
