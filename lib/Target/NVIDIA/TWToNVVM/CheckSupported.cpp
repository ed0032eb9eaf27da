//===- CheckSupported.cpp - What the lowering cannot do -------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CheckSupported.h"

#include "Dialect/TW/Analysis/Sources.h"
#include "KernelLowering.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tw;

static LogicalResult checkMma(MmaOp mma) {
  // A block of an operand that is not K-major has to start a panel.
  for (auto [dim, operand] :
       llvm::enumerate(std::array<Value, 2>{mma.getA(), mma.getB()})) {
    auto type = dyn_cast<SharedType>(operand.getType());
    if (!type ||
        type.getContiguousDim() == (dim == 0 ? 1 : mma.getSummedDimOfB()))
      continue;
    if (type.getElementType().isFloat(8))
      return mma.emitOpError(
          "needs 8-bit operands that are contiguous along K");
    int64_t size = mma.getTileType().getDimSize(dim);
    int64_t panel = type.getLayout().getSwizzleBytes() * 8 /
                    type.getElementType().getIntOrFloatBitWidth();
    if (size % panel != 0)
      return mma.emitOpError() << "takes parts of " << size
                               << " from an operand that is not contiguous "
                                  "along K, which needs a multiple of "
                               << panel;
  }
  return success();
}

static LogicalResult checkIsArgument(Operation *op, Value array) {
  if (op->getParentOfType<KernelOp>().getArgumentName(array))
    return success();
  InFlightDiagnostic error =
      op->emitOpError("needs an argument of the kernel itself, for the "
                      "host to check and describe it");
  if (auto view = array.getDefiningOp<memref::SubViewOp>())
    error.attachNote(view.getLoc())
        << "a subview must pick one whole matrix, with sizes from "
           "memref.dim or tw.match_dims";
  return error;
}

static LogicalResult checkSources(Operation *copy) {
  auto ring = cast<RingType>(copy->getOperand(0).getType());
  for (auto [tile, source] :
       llvm::zip_first(ring.getTiles(), copy->getOperands().drop_front()))
    if (failed(checkIsArgument(copy, tile.isVector() ? findViewedArray(source)
                                                     : source)))
      return failure();
  return success();
}

LogicalResult tw::checkLowersToNVVM(KernelOp kernel) {
  WalkResult result = kernel.walk([&](Operation *op) -> WalkResult {
    if (auto mma = dyn_cast<MmaOp>(op))
      return checkMma(mma);
    if (isa<RoleBarrierOp, SharedClearOp>(op))
      return ThreadGroup::checkBarrier(op);
    if (isa<ClusterSumOp>(op) && contains<ScheduleOp>(kernel))
      return op->emitOpError(
          "needs to know its cluster; run convert-tw-schedule-to-scf first");
    // Their lowering needs to know which role each thread belongs to.
    if (auto schedule = dyn_cast<ScheduleOp>(op);
        schedule && !kernel.getOps<RoleOp>().empty() &&
        (schedule.getScheduler().isSplit() ||
         schedule.getScheduler().drawsTickets()))
      return op->emitOpError("with a split or a queue must be lowered before "
                             "the roles; run convert-tw-schedule-to-scf first");
    if (auto store = dyn_cast<StoreAsyncOp>(op))
      return checkIsArgument(op, store.getMemref());
    if (auto copy = dyn_cast<SharedCopyOp>(op))
      return checkIsArgument(op, copy.getMemref());
    if (op->hasTrait<CopiesAsync>())
      return checkSources(op);
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}
