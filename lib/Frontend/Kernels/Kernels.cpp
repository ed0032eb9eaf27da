//===- Kernels.cpp - Kernels for linalg ops on memrefs --------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Kernels.h"

#include "Views.h"

using namespace mlir;
using namespace mlir::tw;
using namespace mlir::tw::frontend;

SchedulerAttr frontend::getSchedulerOrDefault(const KernelOptions &options,
                                              MLIRContext *context) {
  return options.scheduler ? options.scheduler
                           : parseScheduler("dispatch = transient", *context);
}

KernelOp frontend::findKernel(LaunchOp launch) {
  return SymbolTable::lookupNearestSymbolFrom<KernelOp>(launch,
                                                        launch.getKernelAttr());
}

void frontend::emitSizeChecks(OpBuilder &opBuilder, linalg::LinalgOp op) {
  IntBuilder builder(opBuilder, op.getLoc());
  SmallVector<std::optional<Int>> sizes(op.getNumLoops());
  for (auto [operand, map] :
       llvm::zip_equal(op->getOperands(), op.getIndexingMapsArray())) {
    for (auto [dim, index] : llvm::enumerate(map.getResults())) {
      auto loop = dyn_cast<AffineDimExpr>(index);
      if (!loop)
        continue;
      Int size = emitSize(builder, operand, dim);
      std::optional<Int> &first = sizes[loop.getPosition()];
      if (!first)
        first = size;
      else if (Int agrees = size == *first; agrees.getConstant() != 1)
        builder.create<RequireOp>(agrees,
                                  "one loop of this op has the sizes {} and {}",
                                  toValues({first->toI64(), size.toI64()}));
    }
  }
}

FailureOr<Kernels> frontend::convertGroup(RewriterBase &rewriter,
                                          const Group &group,
                                          const KernelOptions &options) {
  rewriter.setInsertionPoint(group.getMembers().back().op);
  for (const Member &member : group.getMembers())
    emitSizeChecks(rewriter, member.op);
  FailureOr<Kernels> kernels = Kernels();
  if (!group.getStores().empty())
    kernels = group.getMembers(Member::Contraction).empty()
                  ? emitRowKernel(rewriter, group, options)
                  : emitGemmKernels(rewriter, group, options);
  if (failed(kernels))
    return failure();
  rewriter.setInsertionPointAfter(group.getMembers().back().op);
  for (const Member &member : group.getMembers())
    rewriter.eraseOp(member.op);
  return kernels;
}
