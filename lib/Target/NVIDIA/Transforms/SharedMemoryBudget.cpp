//===- SharedMemoryBudget.cpp - Offsets in shared memory ------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "KernelPlan.h"

#include "Dialect/TW/Analysis/SharedArrays.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace mlir::tw;

int64_t tw::chooseStagingBuffers(const KernelPlan &plan) {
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

LogicalResult tw::planSharedMemory(KernelOp kernel, const Chip &chip,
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
