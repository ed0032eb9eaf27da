//===- TileThreads.cpp - Whether tiles have their threads -----------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TileThreads.h"

using namespace mlir;
using namespace mlir::tw;

LogicalResult tw::checkTileThreads(
    KernelOp kernel, int64_t kernelThreads,
    function_ref<std::pair<int64_t, int64_t>(RoleOp)> placeRole) {
  DenseSet<Operation *> senders;
  kernel.walk(
      [&](MmaSendOp send) { senders.insert(send->getParentOfType<RoleOp>()); });
  WalkResult result = kernel.walk([&](Operation *op) -> WalkResult {
    auto role = op->getParentOfType<RoleOp>();
    if (op->hasTrait<OpTrait::ConstantLike>() && !role)
      return WalkResult::advance();
    auto [first, threads] =
        role ? placeRole(role) : std::pair(int64_t{0}, kernelThreads);
    for (Type type :
         llvm::concat<Type>(op->getOperandTypes(), op->getResultTypes())) {
      // No thread holds a sum that is sent.
      if (!getLayoutAttr(type) ||
          (isa<PendingType>(type) && senders.contains(role)))
        continue;
      if (auto pending = dyn_cast<PendingType>(type))
        type = pending.getTile();
      int64_t wanted = getLayout(type).getNumThreads();
      // Without roles, each group of that many threads holds a tile of its own.
      if (role ? threads != wanted : threads % wanted != 0)
        return op->emitOpError()
               << "has a tile for " << wanted << " threads, but its "
               << (role ? "role" : "kernel") << " has " << threads
               << (role ? "" : "; set its attribute 'threads'");
      if (first % wanted != 0)
        return op->emitOpError()
               << "has a tile for " << wanted
               << " threads, so its role must start at a "
                  "multiple of that; "
               << (role && role->hasAttr(
                               TWDialect::TeamAttrHelper::getNameStr())
                       ? "with teams, each must have whole warpgroups"
                       : "make it the first role");
    }
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}
