//===- HostUses.cpp - What a host function needs on the GPU ---------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "HostUses.h"

#include "Conversion/Utils/HostCode.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tw;
using tilework::CompiledKernel;

static CompiledKernel::Code &findCode(HostUses &uses, SymbolRefAttr kernel) {
  for (CompiledKernel::Code &code : uses.codes)
    if (code.module == kernel.getRootReference())
      return code;
  // A plain `gpu.func` says its shape only at the launch.
  return uses.codes.emplace_back(
      CompiledKernel::Code{kernel.getRootReference().str(),
                           kernel.getLeafReference().str(),
                           {{1, 1, 1}, {1, 1, 1}, {1, 1, 1}, 0, 0, 0},
                           {}});
}

static LogicalResult noteUses(Operation *op, ModuleOp module, HostUses &uses) {
  auto refuse = [&](StringRef action) {
    return op->emitOpError()
           << action
           << " on the host, but a library's arrays are on the GPU; the "
              "remarks of --tw-from-upstream say what it has left there";
  };
  if (llvm::any_of(op->getOpOperands(), isHostAccess))
    return refuse("accesses an array");
  if (isa<memref::AllocOp, memref::AllocaOp>(op))
    return refuse("allocates an array");

  if (auto query = dyn_cast<ResidentCtasOp>(op)) {
    int64_t x = query.getCluster()[0], y = query.getCluster()[1];
    findCode(uses, query.getKernel()).shape = {{x, y, 1},
                                               {x, y, 1},
                                               {query.getThreads(), 1, 1},
                                               query.getSharedBytes(),
                                               0,
                                               0};
  } else if (auto launch = dyn_cast<gpu::LaunchFuncOp>(op)) {
    findCode(uses, launch.getKernel());
  } else if (auto get = dyn_cast<memref::GetGlobalOp>(op)) {
    auto global = module.lookupSymbol<memref::GlobalOp>(get.getNameAttr());
    if (!global.getConstantInitValue())
      return refuse("has a variable");
    uses.constants.push_back(global.getSymNameAttr());
  }
  return success();
}

FailureOr<HostUses> tw::findHostUses(ModuleOp module, StringRef function) {
  HostUses uses;
  SetVector<Operation *> reached;
  reached.insert(module.lookupSymbol(function));
  // The set grows as it is read.
  for (size_t next = 0; next < reached.size();) {
    WalkResult result = reached[next++]->walk([&](Operation *op) {
      if (auto call = dyn_cast<func::CallOp>(op))
        reached.insert(module.lookupSymbol(call.getCalleeAttr()));
      if (auto attempt = dyn_cast<TryOp>(op))
        reached.insert(module.lookupSymbol(attempt.getCalleeAttr()));
      return WalkResult(noteUses(op, module, uses));
    });
    if (result.wasInterrupted())
      return failure();
  }
  return uses;
}
