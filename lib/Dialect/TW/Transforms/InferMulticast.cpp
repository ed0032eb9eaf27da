//===- InferMulticast.cpp - Copies that a cluster can share ---------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/TW/Analysis/Sources.h"
#include "Dialect/TW/Analysis/Uniformity.h"
#include "tilework/Dialect/TW/Transforms/Passes.h"

namespace mlir::tw {
#define GEN_PASS_DEF_INFERMULTICASTPASS
#include "tilework/Dialect/TW/Transforms/Passes.h.inc"
} // namespace mlir::tw

using namespace mlir;
using namespace mlir::tw;

static unsigned toClusterAxes(Axes differing) {
  return (differing & axes::kClusterM ? kAlongM : 0) |
         (differing & axes::kClusterN ? kAlongN : 0);
}

static void inferMulticast(RingOp ring, ClusterShape cluster,
                           const Uniformity &uniformity) {
  unsigned clusterAxes =
      (cluster.alongM > 1 ? kAlongM : 0) | (cluster.alongN > 1 ? kAlongN : 0);
  SmallVector<RingFillOp> fills;
  // All fills of a ring agree, because its barriers count a fixed set of peers.
  SmallVector<int32_t> shared(ring.getType().getTiles().size(),
                              static_cast<int32_t>(clusterAxes));
  for (Operation *user : ring->getUsers()) {
    auto fill = dyn_cast<RingFillOp>(user);
    if (!user->hasTrait<FillsSlot>())
      continue;
    if (!fill || !fill.copiesRectangles() ||
        (toClusterAxes(uniformity.ofControl(fill)) & clusterAxes))
      return;
    fills.push_back(fill);
    for (auto [sharers, indices] : llvm::zip_equal(shared, fill.getIndices()))
      for (Value index : indices)
        sharers &= static_cast<int32_t>(
            ~toClusterAxes(uniformity.of(index).getAxes()));
  }
  if (fills.empty() || llvm::all_of(shared, std::logical_not<>()))
    return;
  ring.setCluster(ArrayRef<int64_t>{cluster.alongM, cluster.alongN});
  for (RingFillOp fill : fills)
    fill.setMulticast(shared);
}

namespace {
struct InferMulticastPass
    : tw::impl::InferMulticastPassBase<InferMulticastPass> {
  void runOnOperation() override {
    getOperation()->walk([](KernelOp kernel) {
      auto schedules = kernel.getOps<ScheduleOp>();
      if (!llvm::hasSingleElement(schedules) || multipliesInPairs(kernel))
        return;
      ScheduleOp schedule = *schedules.begin();
      if (!schedule.getSpace().isMatrix())
        return;
      ClusterShape cluster = schedule.getScheduler().getBlockShape();
      if (cluster.size() == 1)
        return;
      Uniformity uniformity(kernel);
      for (RingOp ring : kernel.getOps<RingOp>())
        inferMulticast(ring, cluster, uniformity);
    });
  }
};
} // namespace
