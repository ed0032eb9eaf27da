//===- KernelPlan.cpp - Warps and shared memory of a kernel ---------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "KernelPlan.h"

#include "Dialect/TW/Analysis/Sources.h"
#include "PairRings.h"
#include "Target/Common/TileThreads.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tw;

//===----------------------------------------------------------------------===//
// Warps
//===----------------------------------------------------------------------===//

/// Returns true if an op may tell which warps a role has, or how many the CTA
/// has.
static bool maySeeWarps(Operation *op) {
  return isa<gpu::BlockDimOp, gpu::GlobalIdOp, gpu::NumSubgroupsOp,
             gpu::SubgroupIdOp, gpu::ThreadIdOp, LLVM::CallIntrinsicOp,
             LLVM::InlineAsmOp, NVVM::InlinePtxOp, CallOpInterface>(op) ||
         op->getName().getStringRef().starts_with("nvvm.read.ptx.sreg.");
}

/// Roles share a warpgroup if they get the same few registers, and no code can
/// tell. A sender always does, so that `tw-offload-mmas` moves no other role.
static bool mayJoinPrevious(RoleOp role) {
  auto previous = cast<RoleOp>(role->getPrevNode());
  return !holdsTiles(role) && !holdsTiles(previous) &&
         role.getRegs() == previous.getRegs() &&
         (contains<MmaSendOp>(role) ||
          !containsIf(role.getParentOp(), maySeeWarps));
}

static LogicalResult planWarps(KernelOp kernel, const Chip &chip,
                               KernelPlan &plan) {
  int64_t warps = 0, usedWarps = 0;
  for (RoleOp role : kernel.getOps<RoleOp>()) {
    if (role.getTeams() > 1)
      return role.emitOpError("has teams; run tw-expand-teams first");
    RolePlan &rolePlan = plan.roles[role];
    bool joins =
        usedWarps + role.getTotalWarps() <= warps && mayJoinPrevious(role);
    rolePlan.firstWarp = joins ? usedWarps : warps;
    rolePlan.warpgroups =
        joins ? 0
              : llvm::divideCeilSigned(role.getTotalWarps(), kWarpgroupWarps);
    usedWarps = rolePlan.firstWarp + role.getTotalWarps();
    rolePlan.hasFills = containsTrait<CopiesAsync>(role);
    rolePlan.hasAsyncStores = contains<StoreAsyncOp>(role);
    role.walk([&](ClusterSumOp sum) {
      rolePlan.clusterBytes = std::max<int64_t>(
          rolePlan.clusterBytes,
          llvm::alignTo(getShareType(sum.getType()).getNumElements() * 4,
                        SharedLayout::kChunkBytes) *
              role.getWarps() * kWarpSize);
    });
    warps += rolePlan.warpgroups * kWarpgroupWarps;
  }
  plan.threads = warps ? warps * kWarpSize : kernel.getThreads().value_or(1);
  if (plan.threads <= Chip::kMaxThreadsPerCta)
    return success();
  return kernel.emitOpError()
         << "needs " << plan.threads
         << " threads, each role rounded up to whole "
            "warpgroups, but "
         << chip.name << " allows " << Chip::kMaxThreadsPerCta
         << "; use fewer warps or replicas";
}

//===----------------------------------------------------------------------===//
// The whole plan
//===----------------------------------------------------------------------===//

/// Returns what follows from the kernel alone.
static FailureOr<KernelPlan> describeKernel(KernelOp kernel, const Chip &chip) {
  KernelPlan plan;
  plan.chip = chip;
  auto getThreads = [&](RoleOp role) {
    return std::pair(plan.roles.lookup(role).firstWarp * kWarpSize,
                     static_cast<int64_t>(role.getWarps()) * kWarpSize);
  };
  if (failed(planWarps(kernel, chip, plan)) ||
      failed(checkTileThreads(kernel, plan.threads, getThreads)))
    return failure();
  FailureOr<TensorMemoryPlan> tensorMemory = planTensorMemory(kernel, chip);
  if (failed(tensorMemory))
    return failure();
  plan.tensorMemory = std::move(*tensorMemory);
  for (RingOp ring : kernel.getOps<RingOp>()) {
    RingPlan &ringPlan = plan.rings[ring] = planRing(ring, chip);
    if (plan.tensorMemory.ctaGroup == 2 &&
        failed(planRingOfPair(ring, ringPlan)))
      return failure();
  }
  for (GridOp grid : kernel.getOps<GridOp>())
    plan.clusterSize = llvm::product_of(grid.getCluster());
  plan.stagingBuffers = chooseStagingBuffers(plan);
  return plan;
}

static LogicalResult decide(KernelOp kernel, KernelPlan &plan) {
  return failure(failed(planRegisters(kernel, plan.chip, plan)) ||
                 failed(planSharedMemory(kernel, plan.chip, plan)));
}

namespace {
/// An entry of an op's `tw.allocation`.
struct Decision {
  Operation *op;
  StringRef name;
  int64_t *value;
};
} // namespace

static SmallVector<Decision> listDecisions(KernelOp kernel, KernelPlan &plan) {
  SmallVector<Decision> decisions = {
      {kernel, "entry_registers", &plan.entryRegisters},
      {kernel, "own_shared_offset", &plan.ownSharedOffset},
      {kernel, "shared_bytes", &plan.sharedBytes}};
  if (plan.tensorMemory.columns != 0)
    decisions.push_back({kernel, "tensor_barriers", &plan.tensorMemory.offset});
  for (auto &[op, role] : plan.roles) {
    decisions.append({{op, "registers", &role.registers},
                      {op, "spare_registers", &role.spareRegisters}});
    if (role.hasAsyncStores)
      decisions.push_back({op, "staging_offset", &role.stagingOffset});
    if (role.clusterBytes != 0)
      decisions.push_back({op, "cluster_offset", &role.clusterOffset});
  }
  for (auto &[op, ring] : plan.rings)
    decisions.append({{op, "free_barriers", &ring.freeOffset},
                      {op, "full_barriers", &ring.fullOffset},
                      {op, "offset", &ring.offset}});
  return decisions;
}

LogicalResult tw::allocateKernel(KernelOp kernel, const Chip &chip) {
  FailureOr<KernelPlan> plan = describeKernel(kernel, chip);
  if (failed(plan) || failed(decide(kernel, *plan)))
    return failure();
  Builder builder(kernel.getContext());
  DenseMap<Operation *, NamedAttrList> entries;
  for (auto [op, name, value] : listDecisions(kernel, *plan))
    entries[op].append(name, builder.getI64IntegerAttr(*value));
  TWDialect::AllocationAttrHelper allocation(kernel.getContext());
  for (auto &[op, own] : entries)
    allocation.setAttr(op, own.getDictionary(kernel.getContext()));
  return success();
}

FailureOr<KernelPlan> tw::planKernel(KernelOp kernel, const Chip &chip) {
  FailureOr<KernelPlan> plan = describeKernel(kernel, chip);
  if (failed(plan))
    return failure();
  TWDialect::AllocationAttrHelper allocation(kernel.getContext());
  if (!allocation.isAttrPresent(kernel)) {
    if (failed(decide(kernel, *plan)))
      return failure();
    return plan;
  }
  for (auto [op, name, value] : listDecisions(kernel, *plan)) {
    DictionaryAttr entries = allocation.getAttr(op);
    auto entry = entries ? entries.getAs<IntegerAttr>(name) : nullptr;
    if (!entry || !entry.getType().isSignlessInteger(64))
      return op->emitOpError() << "has no i64 '" << name
                               << "' in 'tw.allocation'; run tw-allocate again";
    *value = entry.getInt();
  }
  return plan;
}

Operation *tw::findFirstAccess(KernelOp kernel, Operation *end) {
  for (Operation &op :
       llvm::make_range(kernel.getBody()->begin(), end->getIterator()))
    if (!isa<HostOpInterface, RingOp, memref::AllocaOp>(op) &&
        !isMemoryEffectFree(&op))
      return &op;
  return nullptr;
}
