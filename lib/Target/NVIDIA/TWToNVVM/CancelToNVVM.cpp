//===- CancelToNVVM.cpp - Cluster launch control --------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The first CTA asks for its whole cluster, once each CTA has arrived at its
// `ready` barrier. An arrival says that the CTA is alive, and has read the last
// answer. Each CTA then waits for the answer at its own `full` barrier.

#include "CancelToNVVM.h"

#include "Dialect/TW/Analysis/SharedArrays.h"
#include "Support/Resources.h"
#include "Target/NVIDIA/NVVMBuilder.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "tilework/Dialect/TW/IR/TW.h"
#include "tilework/Dialect/TWNV/TWNV.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace mlir::tw;

static constexpr int64_t kAnswerBytes = 16;

namespace {
/// Lowers the ops that share one state.
class Cancellation {
public:
  /// Emits the setup, which all threads of the kernel run.
  Cancellation(NVVMBuilder &builder, Value state, int64_t ctas)
      : builder(builder), ctas(ctas), phase(builder.createVariable()) {
    Type i32 = builder.getOpBuilder().getI32Type();
    answer =
        builder
            .wrap(builder.create<memref::ExtractAlignedPointerAsIndexOp>(state))
            .to(i32);
    full = answer + kAnswerBytes;
    ready = full + kBarrierBytes;
    builder.ifThen(builder.getLinearThreadIndex() == 0, [&] {
      builder.initializeBarrier(full, 1);
      if (ctas > 1)
        builder.initializeBarrier(ready, ctas);
      builder.create<NVVM::FenceMbarrierInitOp>();
    });
    if (ctas == 1) {
      builder.create<gpu::BarrierOp>();
      return;
    }
    builder.create<NVVM::ClusterArriveRelaxedOp>(/*aligned=*/nullptr);
    builder.create<NVVM::ClusterWaitOp>(/*aligned=*/nullptr);
  }

  Value emit() {
    OpBuilder &types = builder.getOpBuilder();
    Int parity = builder.read(phase);
    builder.write(phase, parity ^ 1);
    builder.create<NVVM::MBarrierArriveExpectTxOp>(
        types.getI64Type(), builder.sharedPointer(full),
        builder.i32(kAnswerBytes), NVVM::MemScopeKind::CTA, /*relaxed=*/false,
        /*predicate=*/Value());
    ask(parity);
    wait(full, parity, "the answer to its cancellation");
    Value bits = builder.create<LLVM::LoadOp>(
        types.getIntegerType(8 * kAnswerBytes), builder.sharedPointer(answer),
        kAnswerBytes);
    // The next answer comes through the async proxy.
    builder.fenceSharedProxy();

    using Query = NVVM::ClusterLaunchControlQueryType;
    auto query = [&](Type type, Query kind) {
      return builder.wrap(
          builder.create<NVVM::ClusterLaunchControlQueryCancelOp>(type, kind,
                                                                  bits));
    };
    auto getFirstCta = [&] {
      return SmallVector<Int>{
          query(types.getI32Type(), Query::GET_FIRST_CTA_ID_X)};
    };
    Int isCanceled = query(types.getI1Type(), Query::IS_CANCELED);
    return builder.ifThenElse(isCanceled, getFirstCta, builder.i32(-1))[0];
  }

private:
  void wait(Int barrier, Int parity, StringRef awaited) {
    if (ctas > 1)
      return builder.waitInCluster(barrier, parity, awaited);
    setAwaited(builder.create<twnv::PollOp>(barrier, parity, /*nanoseconds=*/0),
               awaited);
  }

  void ask(Int parity) {
    auto tryCancel = [&] {
      builder.create<NVVM::ClusterLaunchControlTryCancelOp>(
          /*multicast=*/ctas > 1, builder.sharedPointer(answer),
          builder.sharedPointer(full));
    };
    if (ctas == 1)
      return tryCancel();
    builder.arriveInCluster(ready, builder.i32(0));
    Int rank = builder.wrap(builder.create<NVVM::ClusterId>(parity.getType()));
    builder.ifThen(rank == 0, [&] {
      wait(ready, parity, "the other CTAs of its cluster to ask for an item");
      tryCancel();
    });
  }

  NVVMBuilder &builder;
  int64_t ctas;
  Value phase;
  Int answer, full, ready;
};
} // namespace

/// Returns true if all threads of a kernel pass the definition of `state`.
static bool isKernelArray(Value state) {
  Operation *owner = state.getParentRegion()->getParentOp();
  if (!state.getParentBlock()->isEntryBlock())
    return false;
  if (auto function = dyn_cast<gpu::GPUFuncOp>(owner);
      function && !function.isKernel())
    return false;
  Operation *definition = state.getDefiningOp();
  return isa<KernelOp, gpu::GPUFuncOp, gpu::LaunchOp>(owner) &&
         (!definition || allocatesSharedArray(definition));
}

/// Places the setup after `state`, and after the variables that follow it: LLVM
/// keeps one in a register only if no control flow comes before it.
static void moveBehindVariables(OpBuilder &builder, Value state) {
  builder.setInsertionPointAfterValue(state);
  for (Operation &op : llvm::make_range(builder.getInsertionPoint(),
                                        builder.getBlock()->end())) {
    if (op.getNumRegions() != 0 || isa<ClusterCancelOp>(op))
      break;
    if (isa<LLVM::AllocaOp>(op))
      builder.setInsertionPointAfter(&op);
  }
}

LogicalResult tw::lowerCancelOps(Operation *root) {
  llvm::MapVector<Value, SmallVector<ClusterCancelOp>> byState;
  root->walk([&](ClusterCancelOp op) { byState[op.getState()].push_back(op); });
  IRRewriter rewriter(root->getContext());
  for (auto &[state, ops] : byState) {
    ClusterCancelOp first = ops.front();
    if (!isKernelArray(state))
      return first.emitOpError(
          "needs a state that a kernel allocates at its top level");
    moveBehindVariables(rewriter, state);
    NVVMBuilder builder(rewriter, first.getLoc());
    uint64_t ctas = first.getCtas();
    Cancellation cancellation(builder, state, static_cast<int64_t>(ctas));
    for (ClusterCancelOp op : ops) {
      if (op.getCtas() != ctas)
        return op.emitOpError()
               << "is for clusters of " << op.getCtas()
               << " CTAs, but another op with its state is for " << ctas;
      rewriter.setInsertionPoint(op);
      builder.setLoc(op.getLoc());
      rewriter.replaceOp(op, cancellation.emit());
    }
  }
  return success();
}
