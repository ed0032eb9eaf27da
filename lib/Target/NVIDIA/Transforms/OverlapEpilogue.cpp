//===- OverlapEpilogue.cpp - Which stores can wait ------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OverlapEpilogue.h"

#include "Decisions.h"
#include "Dialect/TW/Analysis/Sources.h"
#include "MmaWidths.h"
#include "Stagger.h"
#include "mlir/IR/Dominance.h"
#include "tilework/Target/NVIDIA/Passes.h"

namespace mlir::tw {
#define GEN_PASS_DEF_OVERLAPEPILOGUEPASS
#include "tilework/Target/NVIDIA/Passes.h.inc"
} // namespace mlir::tw

using namespace mlir;
using namespace mlir::tw;

/// Returns the only op of a type under `root`, or null.
template <typename OpTy>
static OpTy findOnly(Operation *root) {
  SmallVector<OpTy> ops;
  root->walk([&](OpTy op) { ops.push_back(op); });
  return ops.size() == 1 ? ops.front() : nullptr;
}

static int64_t countBytesPerThread(RankedTensorType tile) {
  return getShareType(tile).getNumElements() * tile.getElementTypeBitWidth() /
         8;
}

scf::ForOp tw::findMainloopBefore(StoreAsyncOp store,
                                  function_ref<void(const Twine &)> explain) {
  auto refuse = [&](const Twine &reason) {
    explain(reason);
    return scf::ForOp();
  };
  auto role = store->getParentOfType<RoleOp>();
  if (!findOnly<StoreAsyncOp>(role))
    return refuse("the role has several tw.store_async");
  if (contains<AwaitStoresOp>(role))
    return refuse("the role awaits its stores");
  if (TWDialect::TeamAttrHelper(role.getContext()).isAttrPresent(role))
    return refuse("another team's MMAs hide the store");
  if (store.getInterleave() != 1)
    return refuse("the store interleaves matrices");
  auto mma = findOnly<MmaOp>(role);
  if (!mma)
    return refuse("the role does not have exactly one tw.mma");
  if (findNarrowing(mma))
    return refuse("the role's tw.mma has a mainloop for each width");
  auto mainloop = dyn_cast<scf::ForOp>(mma->getParentOp());
  if (!mainloop)
    return refuse("the role's tw.mma is not directly in an scf.for");
  auto items = store->getParentOfType<LoopLikeOpInterface>();
  if (!items || items != mainloop->getParentOfType<LoopLikeOpInterface>() ||
      !DominanceInfo(role).properlyDominates(mainloop.getOperation(), store))
    return refuse("the mainloop does not run before the store in each step of "
                  "a loop over items");
  return mainloop;
}

static bool shouldOverlap(StoreAsyncOp store, const KernelPlan &plan) {
  auto explain = [&](const Twine &reason) {
    decline(store, "tw-overlap-epilogue", reason);
    return false;
  };
  if (plan.chip.hasTcgen05())
    return explain("on " + plan.chip.name +
                   ", tw-offload-mmas overlaps epilogues");
  if (!plan.chip.hasWgmma())
    return explain("the MMAs of " + plan.chip.name + " are synchronous");
  if (contains<ScheduleOp>(store->getParentOfType<KernelOp>()))
    return explain(kUnloweredSchedule);
  if (!findMainloopBefore(store, [&](const Twine &reason) { explain(reason); }))
    return false;
  int64_t bytes = countBytesPerThread(store.getTile().getType());
  if (!overflowsStaging(plan.chip, bytes))
    return explain("the tile fits the staging buffers, so it never waits");
  int64_t needed = countOverlapRegisters(bytes);
  int64_t spare =
      plan.roles.lookup(store->getParentOfType<RoleOp>()).spareRegisters;
  if (needed > spare)
    return explain("keeping the tile takes " + Twine(needed) +
                   " registers, but " + Twine(spare) + " are spare");
  return true;
}

static LogicalResult markOverlaps(KernelOp kernel, const Chip &chip) {
  FailureOr<KernelPlan> plan = planKernel(kernel, chip);
  if (failed(plan))
    return failure();
  TWDialect::OverlapsAttrHelper overlaps(kernel.getContext());
  kernel.walk([&](StoreAsyncOp store) {
    if (shouldOverlap(store, *plan))
      overlaps.setAttr(store, UnitAttr::get(kernel.getContext()));
  });
  for (RoleOp role : kernel.getOps<RoleOp>())
    if (scf::ForOp mainloop = chooseStaggeredMainloop(role, *plan))
      overlaps.setAttr(mainloop, UnitAttr::get(kernel.getContext()));
  return success();
}

namespace {
struct OverlapEpiloguePass
    : tw::impl::OverlapEpiloguePassBase<OverlapEpiloguePass> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), chip, markOverlaps)))
      signalPassFailure();
  }
};
} // namespace
