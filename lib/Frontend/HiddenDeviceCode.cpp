//===- HiddenDeviceCode.cpp - Keeping passes off tiles --------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "HiddenDeviceCode.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassManager.h"
#include "tilework/Dialect/TW/IR/TW.h"
#include "tilework/Frontend/Passes.h"

using namespace mlir;
using namespace mlir::tw;
using namespace mlir::tw::frontend;

bool frontend::hasTiles(Operation *root) {
  WalkResult result = root->walk([](Operation *op) {
    auto function = dyn_cast<FunctionOpInterface>(op);
    return WalkResult(failure(
        llvm::any_of(op->getResultTypes(), isTile) ||
        (function && (llvm::any_of(function.getArgumentTypes(), isTile) ||
                      llvm::any_of(function.getResultTypes(), isTile)))));
  });
  return result.wasInterrupted();
}

static Operation *createStandIn(Operation *op) {
  OpBuilder builder(op);
  if (auto function = dyn_cast<func::FuncOp>(op)) {
    auto declaration =
        func::FuncOp::create(builder, op->getLoc(), function.getName(),
                             builder.getFunctionType({}, {}));
    declaration.setPrivate();
    return declaration;
  }
  // A launch needs the kernel's arguments.
  auto kernel = cast<KernelOp>(builder.cloneWithoutRegions(*op));
  builder.createBlock(
      &kernel.getBodyRegion(), {}, kernel.getArgumentTypes(),
      SmallVector<Location>(kernel.getNumArguments(), op->getLoc()));
  return kernel;
}

HiddenDeviceCode::HiddenDeviceCode(Operation *root) {
  root->walk([&](ModuleOp module) {
    SetVector<Operation *> device;
    for (Operation &op : *module.getBody())
      if (isa<KernelOp>(op) || (isa<func::FuncOp>(op) && hasTiles(&op)))
        device.insert(&op);
    // A hidden function's callers go with it. The set grows as it is read.
    SymbolTableCollection symbols;
    SymbolUserMap users(symbols, module);
    for (size_t next = 0; next < device.size(); ++next)
      if (isa<func::FuncOp>(device[next]))
        for (Operation *user : users.getUsers(device[next]))
          if (auto caller = user->getParentOfType<func::FuncOp>())
            device.insert(caller);
    for (Operation *op : device) {
      hidden.push_back({op, createStandIn(op)});
      op->remove();
    }
  });
}

HiddenDeviceCode::~HiddenDeviceCode() {
  for (auto [original, standIn] : hidden) {
    OpBuilder(standIn).insert(original);
    standIn->erase();
  }
}

namespace {
struct OnHostPass : PassWrapper<OnHostPass, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(OnHostPass)
  explicit OnHostPass(OpPassManager pipeline) : pipeline(std::move(pipeline)) {}

  StringRef getName() const override { return "OnHost"; }
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<func::FuncDialect>();
    pipeline.getDependentDialects(registry);
  }

  void runOnOperation() override {
    Operation *root = getOperation();
    if (!isa<ModuleOp>(root) && hasTiles(root))
      return;
    HiddenDeviceCode hidden(root);
    if (failed(runPipeline(pipeline, root)))
      signalPassFailure();
  }

  OpPassManager pipeline;
};
} // namespace

std::unique_ptr<Pass> tw::createOnHostPass(OpPassManager pipeline) {
  return std::make_unique<OnHostPass>(std::move(pipeline));
}
