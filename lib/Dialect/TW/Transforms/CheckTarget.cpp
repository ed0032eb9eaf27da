//===- CheckTarget.cpp - What a chip lacks --------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Dialect/TW/Transforms/Passes.h"

#include "Checks.h"
#include "Support/Chip.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/Matchers.h"
#include "tilework/Dialect/TW/IR/TW.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::tw {
#define GEN_PASS_DEF_CHECKTARGETPASS
#include "tilework/Dialect/TW/Transforms/Passes.h.inc"
} // namespace mlir::tw

using namespace mlir;
using namespace mlir::tw;

static LogicalResult reportLack(Operation *op, const Twine &need,
                                StringRef target, const Twine &alternative) {
  return op->emitOpError("needs " + need + ", which " + target + " lacks; " +
                         alternative);
}

static bool needsClusters(Operation *op) {
  return llvm::TypeSwitch<Operation *, bool>(op)
      .Case([](ScheduleOp schedule) {
        return schedule.getScheduler().getWorkerShape().size() > 1;
      })
      .Case([](GridOp grid) { return llvm::product_of(grid.getCluster()) > 1; })
      .Case<gpu::LaunchOp, gpu::LaunchFuncOp>([](auto launch) {
        // The size that a schedule gives is checked at the schedule.
        auto isOne = [](Value size) {
          return matchPattern(size, m_One()) ||
                 size.getDefiningOp<ScheduleGridOp>();
        };
        return launch.hasClusterSize() && !(isOne(launch.getClusterSizeX()) &&
                                            isOne(launch.getClusterSizeY()) &&
                                            isOne(launch.getClusterSizeZ()));
      })
      .Default(llvm::IsaPred<ClusterSumOp, gpu::ClusterBlockIdOp,
                             gpu::ClusterDimBlocksOp, gpu::ClusterDimOp,
                             gpu::ClusterIdOp>);
}

/// Returns the number in the name of an NVIDIA chip, or 0.
static unsigned getGeneration(const Chip &chip) {
  StringRef name = chip.name;
  unsigned generation = 0;
  if (name.consume_front("sm_"))
    (void)name.consumeInteger(10, generation);
  return generation;
}

static LogicalResult checkLaunchControl(Operation *op, const Chip &chip) {
  int64_t ctas = 0;
  if (auto cancel = dyn_cast<ClusterCancelOp>(op))
    ctas = static_cast<int64_t>(cancel.getCtas());
  else if (auto schedule = dyn_cast<ScheduleOp>(op);
           schedule && schedule.getScheduler().getDispatch().cancelsWorkers())
    ctas = schedule.getScheduler().getWorkerShape().size();
  if (ctas > 0 && getGeneration(chip) < 100)
    return reportLack(op, "cluster launch control", chip.name,
                      "use dispatch = queue, or compile for sm_100 or later");
  if (ctas > 1 && !chip.has(kMulticast))
    return reportLack(op, "multicast to cancel a cluster", chip.name,
                      "use dispatch = queue or cluster = [1, 1], or compile "
                      "for sm_100a");
  return success();
}

static LogicalResult checkMma(MmaOp mma, const Chip &chip) {
  bool isMfma = isa<MfmaLayoutAttr>(mma.getTileType().getEncoding());
  if (isMfma && !chip.hasMfma())
    return reportLack(mma, "these MFMA shapes", chip.name,
                      chip.vendor == Vendor::AMD
                          ? "compile for gfx950, or use amdgpu.mfma on vectors"
                          : "use #tw.wgmma tiles, or compile for gfx950");
  if (!isMfma && chip.vendor != Vendor::NVIDIA)
    return reportLack(mma, "NVIDIA's tensor cores", chip.name,
                      "use #tw.mfma tiles in registers, on gfx950");
  if (chip.hasMmaSync() && mma.getElementType().isFloat(8))
    return reportLack(mma, "wgmma for FP8", chip.name,
                      "use bf16 or f16 operands, or compile for sm_90a");
  if (isMfma || chip.hasTcgen05())
    return success();
  if (mma.getCtaGroup() == 2)
    return reportLack(mma, "tcgen05 for a pair of CTAs", chip.name,
                      "use a cluster, or compile for sm_100a+tcgen05");
  if (cast<WgmmaLayoutAttr>(mma.getTileType().getEncoding()).getBand() !=
      WgmmaLayoutAttr::kBlockBand)
    return reportLack(mma, "tcgen05 for bands of 32 rows", chip.name,
                      "use bands of 16, or compile for sm_100a+tcgen05");
  return success();
}

/// NVVM says which chips an op needs for only some ops, and only when it
/// compiles them; the emulator must refuse them too.
static LogicalResult checkGeneration(Operation *op, const Chip &chip) {
  auto isAnyOf = [&](std::initializer_list<StringRef> prefixes) {
    return llvm::any_of(prefixes, [&](StringRef prefix) {
      return op->getName().getStringRef().starts_with(prefix);
    });
  };
  if (!chip.hasWgmma() && isAnyOf({"nvvm.wgmma", "twnv.wgmma"}))
    return reportLack(op, "wgmma", chip.name, "use tw.mma");
  if (!chip.has(kClusters) && isAnyOf({"nvvm.fence.sc.cluster",
                                       "nvvm.fence.sync_restrict",
                                       "nvvm.mbarrier.arrive_drop.expect_tx",
                                       "nvvm.mbarrier.complete_tx",
                                       "nvvm.mbarrier.expect_tx",
                                       "nvvm.read.ptx.sreg.aggr",
                                       "nvvm.cluster",
                                       "nvvm.cp.async.bulk",
                                       "nvvm.elect",
                                       "nvvm.fence.mbarrier",
                                       "nvvm.fence.proxy",
                                       "nvvm.griddepcontrol",
                                       "nvvm.mapa",
                                       "nvvm.mbarrier.arrive.expect_tx",
                                       "nvvm.mbarrier.try_wait",
                                       "nvvm.read.ptx.sreg.cluster",
                                       "nvvm.read.ptx.sreg.ncluster",
                                       "nvvm.setmaxregister",
                                       "nvvm.stmatrix",
                                       "nvvm.tcgen05"}))
    return reportLack(op, "the instructions of sm_90 and later", chip.name,
                      "use tw ops, which lower for each chip");

  // A name such as sm_120a is a generation, and an "a" for the instructions
  // that only this chip has.
  unsigned generation = getGeneration(chip);
  bool isSpecific = chip.getArchitecture().ends_with("a");
  if (!isSpecific && isAnyOf({"nvvm.setmaxregister"}))
    return reportLack(op, "setmaxnreg", chip.name,
                      "remove it, or compile for sm_90a, sm_100a or sm_120a");
  if (chip.getArchitecture() != "sm_100a" &&
      isAnyOf({"nvvm.convert.f32x4", "nvvm.tcgen05"}))
    return reportLack(op, "the instructions of sm_100a", chip.name,
                      "compile for sm_100a, or use tw and arith ops");
  if ((generation < 100 || !isSpecific) &&
      isAnyOf({"nvvm.convert.bf16x2.to.f8x2", "nvvm.convert.f32x2.to.f4x2",
               "nvvm.convert.f32x2.to.f6x2", "nvvm.convert.f4x2",
               "nvvm.convert.f6x2", "nvvm.convert.f8x2.to.bf16x2",
               "nvvm.mma.block_scale", "nvvm.mma.sp.block_scale"}))
    return reportLack(
        op, "Blackwell's narrow floats", chip.name,
        "compile for sm_100a or sm_120a, or use arith.extf and arith.truncf");
  if (generation < 100 &&
      isAnyOf({"nvvm.clusterlaunchcontrol", "nvvm.st.bulk"}))
    return reportLack(op, "the instructions of sm_100 and later", chip.name,
                      "use tw ops, which lower for each chip");
  if (generation < 89 &&
      isAnyOf({"nvvm.convert.f16x2.to.f8x2", "nvvm.convert.f32x2.to.f8x2",
               "nvvm.convert.f8x2"}))
    return reportLack(op, "FP8 conversions", chip.name,
                      "use arith.extf and arith.truncf");
  return success();
}

static LogicalResult checkVendor(Operation *op, const Chip &chip) {
  StringRef dialect = op->getName().getDialectNamespace();
  if (chip.vendor == Vendor::NVIDIA) {
    if (dialect == "amdgpu" || dialect == "rocdl")
      return reportLack(op, "AMD's instructions", chip.name,
                        "use tw, gpu or nvvm ops");
    return checkGeneration(op, chip);
  }
  if (dialect == "nvvm" || dialect == "twnv")
    return reportLack(op, "NVIDIA's instructions", chip.name,
                      "use tw, gpu or amdgpu ops");
  if (isa<RingOp>(op))
    return reportLack(op, "mbarriers", chip.name,
                      "read operands with tw.load or tw.q.load");
  if (isa<StoreAsyncOp>(op))
    return reportLack(op, "a role's staging buffers", chip.name,
                      "use tw.store");
  if (isa<RoleOp>(op))
    return reportLack(op, "named barriers", chip.name,
                      "give the kernel 'threads' instead of roles");
  return success();
}

LogicalResult tw::checkLanes(Operation *root, int64_t warpSize,
                             StringRef target) {
  WalkResult result = root->walk([&](Operation *op) -> WalkResult {
    if (!op->hasTrait<SpansWarp>())
      return WalkResult::advance();
    int64_t lanes = 0;
    for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults()))
      if (auto layout = dyn_cast_if_present<LayoutAttrInterface>(
              getLayoutAttr(value.getType())))
        lanes = std::max(lanes, layout.countLanes());
    if (lanes <= warpSize)
      return WalkResult::advance();
    return reportLack(op, "warps of " + Twine(lanes) + " lanes", target,
                      "use a #tw.wgmma tile");
  });
  return failure(result.wasInterrupted());
}

void tw::recordTarget(Operation *root, const Chip &chip) {
  TWDialect::TargetAttrHelper(root->getContext())
      .setAttr(root, StringAttr::get(root->getContext(), chip.name));
}

void tw::forgetTargetFacts(Operation *root,
                           const std::map<std::string, std::string> &given) {
  TWDialect::TargetFactsAttrHelper helper(root->getContext());
  root->walk([&](Operation *op) {
    if (!helper.isAttrPresent(op))
      return;
    NamedAttrList facts(helper.getAttr(op));
    for (StringRef name : llvm::make_first_range(given))
      if (name.consume_front("target."))
        facts.erase(name);
    helper.setAttr(op, facts.getDictionary(op->getContext()));
  });
}

/// Checks that nothing has tied `op` to another chip.
static LogicalResult checkRecords(Operation *op, const Chip &chip) {
  StringAttr target = TWDialect::TargetAttrHelper(op->getContext()).getAttr(op);
  if (target && target != chip.name)
    return emitError(op->getLoc())
           << "this IR was lowered for " << target.getValue()
           << ", but the target is " << chip.name
           << "; give every tool --target=" << target.getValue()
           << " or chip=" << target.getValue();

  DictionaryAttr assumed =
      TWDialect::TargetFactsAttrHelper(op->getContext()).getAttr(op);
  if (!assumed)
    return success();
  for (const auto &[name, value] : chip.getFacts()) {
    Attribute fact = assumed.get(StringRef(name).split('.').second);
    std::string text;
    if (fact)
      llvm::raw_string_ostream(text) << fact;
    // An integer prints with its type.
    StringRef parsed = StringRef(text).split(' ').first;
    if (fact && parsed != value)
      return emitError(op->getLoc())
             << "this IR was parsed with " << name << " = " << parsed
             << ", but " << chip.name << " has " << value
             << "; parse its source with 'tilework-opt --target=" << chip.name
             << "', or name the chip that it is for, with --target or a "
                "pipeline's chip=";
  }
  return success();
}

LogicalResult tw::checkTarget(Operation *root, const Chip &chip) {
  WalkResult result =
      root->walk<WalkOrder::PreOrder>([&](Operation *op) -> WalkResult {
        if (isa<KernelOp, ModuleOp>(op) && failed(checkRecords(op, chip)))
          return failure();
        if (!chip.has(kClusters) && needsClusters(op))
          return reportLack(
              op, "clusters", chip.name,
              "use cluster = [1, 1], without pairs or reduction = cluster");
        if (failed(checkLaunchControl(op, chip)))
          return failure();
        if (auto mma = dyn_cast<MmaOp>(op))
          return checkMma(mma, chip);
        if (auto ring = dyn_cast<RingOp>(op);
            ring && ring.getType().getSum() && !chip.hasTcgen05())
          return reportLack(op, "tcgen05 for accumulators in tensor memory",
                            chip.name,
                            "use tw.await, or compile for sm_100a+tcgen05");
        return checkVendor(op, chip);
      });
  if (result.wasInterrupted())
    return failure();
  return checkLanes(root, chip.getWarpSize(), chip.name);
}

namespace {
struct CheckTargetPass : tw::impl::CheckTargetPassBase<CheckTargetPass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Chip> target = findChip(chip, getOperation()->getLoc());
    if (failed(target) || failed(checkTarget(getOperation(), *target)))
      return signalPassFailure();
    if (instrumented && target->vendor != Vendor::NVIDIA) {
      emitError(getOperation()->getLoc())
          << "timeouts and traces need an NVIDIA target, not " << target->name
          << "; the emulator reports hangs without them";
      return signalPassFailure();
    }
    markAllAnalysesPreserved();
  }
};
} // namespace
