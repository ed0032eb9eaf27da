//===- KernelPlan.cpp - Warps and shared memory of a kernel ---------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "KernelPlan.h"

#include "Dialect/TW/Analysis/SharedArrays.h"
#include "Dialect/TW/Analysis/Sources.h"
#include "PairRings.h"
#include "Target/Common/TileThreads.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include <set>

using namespace mlir;
using namespace mlir::tw;

int64_t RingPlan::getSharerMask(unsigned axes) const {
  int64_t mask = 0;
  for (int64_t m : llvm::seq(countSharers(axes & kAlongM)))
    for (int64_t n : llvm::seq(countSharers(axes & kAlongN)))
      mask |= int64_t{1} << (m * cluster.alongN + n);
  return mask;
}

int64_t RingPlan::countPeers() const {
  uint64_t mask = 1;
  for (unsigned axes : multicast)
    mask |= getSharerMask(axes);
  return llvm::popcount(mask);
}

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
// Shared memory
//===----------------------------------------------------------------------===//

static std::string describeRoles(RingOp ring, bool isFilling) {
  std::set<std::string> names;
  for (Operation *user : ring->getUsers())
    if (user->hasTrait<FillsSlot>() == isFilling)
      names.insert(
          ("role \"" + user->getParentOfType<RoleOp>().getRoleName() + "\"")
              .str());
  return llvm::join(names, " and ");
}

static RingPlan planRing(RingOp ring, const Chip &chip) {
  RingPlan plan;
  plan.producerNames = describeRoles(ring, /*isFilling=*/true);
  plan.consumerNames = describeRoles(ring, /*isFilling=*/false);
  ArrayRef<SharedType> tiles = ring.getType().getTiles();
  auto align = [&](int64_t alignment) {
    plan.slotBytes =
        static_cast<int64_t>(llvm::alignTo(plan.slotBytes, alignment));
  };
  for (SharedType tile : tiles) {
    align(tile.isVector() ? SharedLayout::kChunkBytes
                          : SharedLayout::kAlignment);
    plan.tileOffsets.push_back(plan.slotBytes);
    plan.slotBytes += tile.getLayout().getBytes();
  }
  // Only matrices are swizzled, and so need more alignment than a chunk's.
  if (ring.getType().hasMatrices())
    align(SharedLayout::kAlignment);
  if (std::optional<ArrayRef<int64_t>> cluster = ring.getCluster();
      cluster && chip.has(kMulticast))
    plan.cluster = {(*cluster)[0], (*cluster)[1]};

  plan.multicast.assign(tiles.size(), kAlongM | kAlongN);
  DenseSet<RoleOp> takers;
  // The roles that skip slots count as one.
  for (Operation *user : ring->getUsers())
    if (auto role = user->getParentOfType<RoleOp>();
        isa<RingSkipOp>(user) && takers.insert(role).second)
      plan.takingWarps = role.getTotalWarps();
  for (Operation *user : ring->getUsers()) {
    auto role = user->getParentOfType<RoleOp>();
    if (user->hasTrait<TakesSlot>() && takers.insert(role).second)
      plan.takingWarps += role.getTotalWarps();
    if (!user->hasTrait<FillsSlot>() || tiles.empty())
      continue;
    plan.producer = role;
    plan.isWritten = isa<RingAcquireOp>(user);
    auto fill = dyn_cast<RingFillOp>(user);
    std::optional<ArrayRef<int32_t>> multicast =
        fill ? fill.getMulticast() : std::nullopt;
    for (auto [index, axes] : llvm::enumerate(plan.multicast))
      axes &= multicast ? (*multicast)[index] : 0;
  }
  // That of a sum says whether any MMA has written it.
  if (Type message = ring.getType().getMessage()) {
    auto vector = dyn_cast<VectorType>(message);
    plan.slotBytes = static_cast<int64_t>(llvm::alignTo(
        4 * (vector ? vector.getNumElements() : 1), kMessageAlignment));
  }
  // Each sharer copies whole periods of the swizzle, or else each copies all.
  for (auto [tile, axes] : llvm::zip_equal(tiles, plan.multicast))
    if (tile.getLayout().lines %
        (plan.countSharers(axes) * SharedLayout::kPeriodLines))
      axes = 0;
  return plan;
}

static LogicalResult reportRingOverflow(const Chip &chip,
                                        const KernelPlan &plan) {
  // Blame the largest ring: its stages are what a user would change.
  auto getBytesPerStage = [&](Operation *ring) {
    return countStageBytes(plan.rings.lookup(ring).slotBytes);
  };
  auto getStages = [](Operation *ring) {
    return cast<RingOp>(ring).getType().getStages();
  };
  Operation *ring = *llvm::max_element(
      llvm::make_first_range(plan.rings), [&](Operation *lhs, Operation *rhs) {
        return getBytesPerStage(lhs) * getStages(lhs) <
               getBytesPerStage(rhs) * getStages(rhs);
      });
  int64_t fitting =
      getStages(ring) -
      llvm::divideCeilSigned(plan.sharedBytes - chip.sharedBytesPerCta,
                             getBytesPerStage(ring));
  InFlightDiagnostic error =
      ring->emitOpError() << "with " << getStages(ring)
                          << " stages brings the kernel to " << plan.sharedBytes
                          << " bytes of shared memory, but " << chip.name
                          << " allows " << chip.sharedBytesPerCta;
  if (fitting >= 2)
    error.attachNote() << "at most " << fitting << " stages of these tiles fit";
  else if (llvm::count_if(llvm::make_second_range(plan.rings),
                          [](const RingPlan &other) {
                            return other.slotBytes >= 1024;
                          }) > 1)
    error.attachNote()
        << "the other rings need fewer stages too, or smaller tiles";
  else
    error.attachNote()
        << "not even 2 stages of these tiles fit; use smaller tiles";
  if (llvm::any_of(llvm::make_second_range(plan.roles),
                   [](const RolePlan &role) { return role.clusterBytes != 0; }))
    error.attachNote() << "a sum in a cluster keeps a whole tile there too";
  return error;
}

/// Fits the kernel's own arrays and dynamic shared memory beside its rings.
static LogicalResult planOwnSharedMemory(KernelOp kernel, const Chip &chip,
                                         KernelPlan &plan) {
  // What TMA asks of an address without a swizzle.
  constexpr int64_t kAlignment = 128;
  int64_t roleBytes = plan.sharedBytes, staticBytes = 0;
  bool hasDynamic = false;
  WalkResult result = kernel.walk([&](Operation *op) -> WalkResult {
    if (isa<gpu::DynamicSharedMemoryOp>(op) && !hasDynamic) {
      hasDynamic = true;
      plan.ownSharedOffset =
          static_cast<int64_t>(llvm::alignTo(roleBytes, kAlignment));
      plan.sharedBytes =
          plan.ownSharedOffset + kernel.getSharedBytes().value_or(0);
    } else if (allocatesSharedArray(op) &&
               canBeStaticArray(cast<MemRefType>(op->getResult(0).getType()))) {
      staticBytes += countArrayBytes(op->getResult(0));
    }
    // Static arrays come first, and the rings after them are aligned.
    int64_t total = plan.sharedBytes +
                    static_cast<int64_t>(llvm::alignTo(
                        staticBytes, roleBytes ? SharedLayout::kAlignment : 1));
    if (total <= chip.sharedBytesPerCta)
      return success();
    InFlightDiagnostic error = op->emitOpError()
                               << "brings the kernel to " << total
                               << " bytes of shared memory, but " << chip.name
                               << " allows " << chip.sharedBytesPerCta
                               << "; make it smaller";
    if (!plan.rings.empty())
      error.attachNote(plan.rings.front().first->getLoc())
          << "or use fewer stages: rings and staging take " << roleBytes
          << " bytes";
    return error;
  });
  // The driver does not count tensor memory. A CTA that it starts too early
  // would wait for its columns, while others wait for that CTA.
  if (int64_t columns = plan.tensorMemory.columns)
    plan.sharedBytes = std::max(
        plan.sharedBytes,
        chip.sharedBytesPerCta / (kTensorColumns / columns + 1) - staticBytes);
  return failure(result.wasInterrupted());
}

static LogicalResult planSharedMemory(KernelOp kernel, const Chip &chip,
                                      KernelPlan &plan) {
  auto allocate = [&](int64_t bytes) {
    return std::exchange(plan.sharedBytes, plan.sharedBytes + bytes);
  };
  // Vectors and barriers come last, because all else is aligned for swizzles.
  for (auto &[ring, ringPlan] : plan.rings)
    if (RingType type = cast<RingOp>(ring).getType(); type.hasMatrices())
      ringPlan.offset = allocate(type.getStages() * ringPlan.slotBytes);
  for (auto &[role, rolePlan] : plan.roles) {
    if (rolePlan.hasAsyncStores)
      rolePlan.stagingOffset =
          allocate(cast<RoleOp>(role).getTotalWarps() * plan.stagingBuffers *
                   kStagingBufferBytes);
  }
  for (auto &[role, rolePlan] : plan.roles)
    if (rolePlan.clusterBytes != 0)
      rolePlan.clusterOffset =
          allocate(static_cast<int64_t>(cast<RoleOp>(role).getReplicas()) *
                   (rolePlan.clusterBytes + kClusterBarrierBytes));
  for (auto &[ring, ringPlan] : plan.rings) {
    RingType type = cast<RingOp>(ring).getType();
    ringPlan.fullOffset = allocate(type.getStages() * kBarrierBytes);
    ringPlan.freeOffset = allocate(type.getStages() * kBarrierBytes);
    // Both rows of barriers together keep the alignment of a chunk.
    if (!type.hasMatrices())
      ringPlan.offset = allocate(type.getStages() * ringPlan.slotBytes);
  }
  plan.tensorMemory.offset = allocate(plan.tensorMemory.sharedBytes);
  if (plan.sharedBytes > chip.sharedBytesPerCta && plan.rings.empty())
    return kernel.emitOpError()
           << "needs " << plan.sharedBytes << " bytes of shared memory, but "
           << chip.name << " allows " << chip.sharedBytesPerCta
           << "; use smaller tiles";
  if (plan.sharedBytes > chip.sharedBytesPerCta)
    return reportRingOverflow(chip, plan);
  return planOwnSharedMemory(kernel, chip, plan);
}

//===----------------------------------------------------------------------===//
// The whole plan
//===----------------------------------------------------------------------===//

/// Returns fewer than usual if the rings then fit.
static int64_t chooseStagingBuffers(const KernelPlan &plan) {
  int64_t left = plan.chip.sharedBytesPerCta - plan.tensorMemory.sharedBytes,
          warps = 0;
  for (const auto &[ring, ringPlan] : plan.rings)
    left -= cast<RingOp>(ring).getType().getStages() *
            countStageBytes(ringPlan.slotBytes);
  for (const auto &[role, rolePlan] : plan.roles)
    if (rolePlan.hasAsyncStores)
      warps += cast<RoleOp>(role).getTotalWarps();
  bool fitsOnlyOne = countLeastStagingBytes(warps) <= left &&
                     left < countStagingBytes(plan.chip, warps);
  return fitsOnlyOne ? 1 : countStagingBuffers(plan.chip);
}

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
