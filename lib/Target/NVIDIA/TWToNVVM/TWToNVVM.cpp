//===- TWToNVVM.cpp - Kernels as warp-specialized code --------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Target/NVIDIA/Passes.h"

#include "CancelToNVVM.h"
#include "CheckSupported.h"
#include "KernelLowering.h"
#include "RolesToNVVM.h"
#include "Target/NVIDIA/Transforms/Decisions.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "tilework/Dialect/TW/Transforms/Passes.h"
#include "tilework/Dialect/TWNV/TWNV.h"

namespace mlir::tw {
#define GEN_PASS_DEF_CONVERTTWTONVVMPASS
#include "tilework/Target/NVIDIA/Passes.h.inc"
} // namespace mlir::tw

using namespace mlir;
using namespace mlir::tw;

/// `plan` is that of the kernel under `root`, whose roles are not lowered yet.
static LogicalResult lowerReductions(Operation *root, const KernelPlan &plan) {
  return lowerReductionOps(root, [&](OpBuilder &builder, Operation *op) {
    return std::make_unique<ThreadGroup>(
        builder, op,
        plan.roles.lookup(op->getParentOfType<RoleOp>()).registers);
  });
}

/// Narrows `gpu.dynamic_shared_memory` to what follows the rings.
static void offsetDynamicSharedMemory(RewriterBase &rewriter, KernelOp kernel,
                                      const KernelPlan &plan) {
  kernel.walk([&](gpu::DynamicSharedMemoryOp all) {
    rewriter.setInsertionPointAfter(all);
    IntBuilder builder(rewriter, all.getLoc());
    Value offset = builder.i64(plan.ownSharedOffset).toIndex();
    Value size = builder.i64(plan.sharedBytes - plan.ownSharedOffset).toIndex();
    auto own = builder.create<memref::ViewOp>(all.getType(), all, offset, size);
    rewriter.replaceAllUsesExcept(all, own, own);
  });
}

static LogicalResult lowerKernel(KernelOp kernel, const Chip &chip) {
  if (failed(checkLowersToNVVM(kernel)))
    return failure();
  FailureOr<KernelPlan> plan = planKernel(kernel, chip);
  if (failed(plan) || failed(lowerReductions(kernel, *plan)))
    return failure();

  IRRewriter rewriter(kernel.getContext());
  if (!plan->roles.empty()) {
    // Only `scf` loops can carry the lowered form of a pending MMA.
    kernel.walk([&](ForEachWorkOp loop) { expandWorkLoop(rewriter, loop); });
    if (failed(lowerRoles(kernel, *plan)))
      return failure();
    offsetDynamicSharedMemory(rewriter, kernel, *plan);
    kernel.setThreads(plan->threads);
    kernel.setSharedBytes(plan->sharedBytes);
  }
  for (Operation *ring : llvm::make_first_range(plan->rings))
    rewriter.eraseOp(ring);
  kernel->removeAttr(TWDialect::AllocationAttrHelper::getNameStr());
  if (plan->entryRegisters != 0)
    kernel->setAttr(
        NVVM::NVVMDialect::getMaxnregAttrName(),
        rewriter.getI32IntegerAttr(static_cast<int32_t>(plan->entryRegisters)));
  return success();
}

namespace {
struct ConvertTWToNVVMPass
    : tw::impl::ConvertTWToNVVMPassBase<ConvertTWToNVVMPass> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), chip, lowerKernel)) ||
        failed(lowerReductions(getOperation(), KernelPlan())) ||
        failed(lowerCancelOps(getOperation())))
      signalPassFailure();
  }
};
} // namespace
