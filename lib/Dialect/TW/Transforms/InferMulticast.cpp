//===- InferMulticast.cpp - Copies that a cluster can share ---------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Dialect/TW/IR/TW.h"
#include "tilework/Dialect/TW/Transforms/Passes.h"

namespace mlir::tw {
#define GEN_PASS_DEF_INFERMULTICASTPASS
#include "tilework/Dialect/TW/Transforms/Passes.h.inc"
} // namespace mlir::tw

using namespace mlir;
using namespace mlir::tw;

static constexpr unsigned kBothAxes = kAlongM | kAlongN;

namespace {
/// Finds the axes of a cluster along which each value may differ.
class ClusterVariance {
public:
  explicit ClusterVariance(KernelOp kernel) {
    do {
      changed = false;
      kernel.getBody()->walk([&](Operation *op) { visit(op); });
    } while (changed);
  }

  unsigned of(ValueRange values) const {
    unsigned axes = 0;
    for (Value value : values)
      axes |= variance.lookup(value);
    return axes;
  }

  /// Returns the axes along which CTAs may run `op` a different number of
  /// times.
  unsigned ofControl(Operation *op) const {
    unsigned axes = 0;
    while (!isa<KernelOp>(op = op->getParentOp()))
      axes |= ofInputs(op);
    return axes;
  }

private:
  /// Joins all that flows into `op`, from outside or from its own regions.
  unsigned ofInputs(Operation *op) const {
    unsigned axes = of(op->getOperands());
    for (Region &region : op->getRegions())
      for (Block &block : region)
        if (block.mightHaveTerminator())
          axes |= of(block.getTerminator()->getOperands());
    return axes;
  }

  void add(ValueRange values, unsigned axes) {
    for (Value value : values) {
      unsigned &known = variance[value];
      changed |= (axes & ~known) != 0;
      known |= axes;
    }
  }

  static unsigned ofField(WorkField field) {
    switch (field) {
    case WorkField::Row:
      return kAlongM;
    case WorkField::Column:
      return kAlongN;
    case WorkField::Valid:
    case WorkField::KBegin:
    case WorkField::KEnd:
    case WorkField::Group:
    case WorkField::RowBegin:
    case WorkField::RowEnd:
    case WorkField::Part:
    case WorkField::Parts:
      return 0;
    default:
      return kBothAxes;
    }
  }

  /// Returns true if equal inputs give equal results on all CTAs of a cluster.
  static bool isUniform(Operation *op) {
    if (isa<HostOpInterface, RegionBranchOpInterface, RoleOp, ScheduleOp,
            WorkFirstOp, WorkNextOp>(op))
      return true;
    // An op without operands, such as `gpu.block_id`, gets its value elsewhere.
    return isMemoryEffectFree(op) &&
           (op->getNumOperands() > 0 || op->hasTrait<OpTrait::ConstantLike>());
  }

  void visit(Operation *op) {
    unsigned axes = isUniform(op) ? ofInputs(op) : kBothAxes;
    add(op->getResults(), axes);
    for (Region &region : op->getRegions())
      for (Block &block : region)
        add(block.getArguments(), axes);

    if (auto query = dyn_cast<WorkQueryOpInterface>(op))
      for (auto [result, field] :
           llvm::zip(op->getResults(), query.getFields()))
        add(result, ofField(field));
    if (auto part = dyn_cast<WorkPartOp>(op)) {
      add(part.getRow(), kAlongM);
      add(part.getColumn(), kAlongN);
    }
  }

  DenseMap<Value, unsigned> variance;
  bool changed = false;
};
} // namespace

static void inferMulticast(RingOp ring, ClusterShape cluster,
                           const ClusterVariance &variance) {
  unsigned clusterAxes =
      (cluster.alongM > 1 ? kAlongM : 0) | (cluster.alongN > 1 ? kAlongN : 0);
  SmallVector<RingFillOp> fills;
  // All fills of a ring agree, because its barriers count a fixed set of peers.
  SmallVector<int32_t> shared(ring.getType().getTiles().size(),
                              static_cast<int32_t>(clusterAxes));
  for (Operation *user : ring->getUsers()) {
    auto fill = dyn_cast<RingFillOp>(user);
    if (!fill)
      continue;
    if (fill.getPieces() > 1 || (variance.ofControl(fill) & clusterAxes))
      return;
    fills.push_back(fill);
    for (auto [axes, source, indices] :
         llvm::zip_equal(shared, fill.getSources(), fill.getIndices()))
      axes &=
          static_cast<int32_t>(~(variance.of(source) | variance.of(indices)));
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
      if (!llvm::hasSingleElement(schedules))
        return;
      ScheduleOp schedule = *schedules.begin();
      if (!schedule.getSpace().isMatrix())
        return;
      ClusterShape cluster = schedule.getScheduler().getWorkerShape();
      ClusterVariance variance(kernel);
      for (RingOp ring : kernel.getOps<RingOp>())
        inferMulticast(ring, cluster, variance);
    });
  }
};
} // namespace
