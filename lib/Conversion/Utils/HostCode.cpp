//===- HostCode.cpp - Adding kernels to a program -------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "HostCode.h"

#include "Dialect/TW/Analysis/Sources.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Interfaces/ShapedOpInterfaces.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::tw;

SmallVector<OpOperand *> tw::findAccesses(Value memref) {
  SmallVector<OpOperand *> accesses;
  SetVector<Value> views;
  views.insert(memref);
  // The set grows as it is read.
  for (size_t next = 0; next < views.size();) {
    for (OpOperand &use : views[next++].getUses()) {
      Operation *user = use.getOwner();
      if (getViewSource(user) == use.get() || isa<SelectLikeOpInterface>(user))
        views.insert(user->getResult(0));
      else if (!isa<ShapedDimOpInterface>(user))
        accesses.push_back(&use);
    }
  }
  return accesses;
}

bool tw::isHostAccess(OpOperand &use) {
  Operation *user = use.getOwner();
  return isHostCode(user) && !isa<HostOpInterface, LaunchOp>(user) &&
         (hasEffect<MemoryEffects::Read>(user, use.get()) ||
          hasEffect<MemoryEffects::Write>(user, use.get()));
}

KernelOp tw::createKernelInPlace(OpBuilder &builder, Location loc,
                                 StringRef name,
                                 std::optional<int32_t> threads) {
  auto kernel = KernelOp::create(
      builder, loc, name, builder.getFunctionType({}, {}),
      builder.getArrayAttr({}),
      threads ? builder.getI32IntegerAttr(*threads) : nullptr,
      /*shared_bytes=*/nullptr, /*arg_attrs=*/nullptr, /*res_attrs=*/nullptr);
  builder.createBlock(&kernel.getBodyRegion());
  return kernel;
}

LaunchOp tw::replaceWithLaunch(RewriterBase &rewriter, KernelOp kernel,
                               ValueRange arguments) {
  Region &body = kernel.getBodyRegion();
  SetVector<Value> captures;
  getUsedValuesDefinedAbove(body, body, captures);
  SmallVector<Value> operands(arguments);
  SmallVector<Attribute> names(kernel.getArgNames().getValue());
  rewriter.setInsertionPointToStart(kernel.getBody());
  for (Value outer : captures) {
    Value inner;
    if (Operation *source = outer.getDefiningOp();
        source && source->hasTrait<OpTrait::ConstantLike>()) {
      inner = rewriter.clone(*source)->getResult(0);
    } else {
      inner = body.addArgument(outer.getType(), outer.getLoc());
      names.push_back(rewriter.getStringAttr("in" + Twine(operands.size())));
      operands.push_back(outer);
    }
    replaceAllUsesInRegionWith(outer, inner, body);
  }
  kernel.setType(rewriter.getFunctionType(body.getArgumentTypes(), {}));
  kernel.setArgNamesAttr(rewriter.getArrayAttr(names));

  rewriter.setInsertionPoint(kernel);
  auto launch =
      LaunchOp::create(rewriter, kernel.getLoc(), kernel.getName(), operands);
  kernel->remove();
  insertKernelFor(launch, kernel);
  launch.setKernel(kernel.getName());
  rewriter.setInsertionPointAfter(launch);
  return launch;
}
