//===- TensorMemoryPlan.cpp - Where sums lie in tensor memory -------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TensorMemoryPlan.h"

#include "Dialect/TW/Analysis/Sources.h"
#include "Dialect/TW/Analysis/SumChains.h"

using namespace mlir;
using namespace mlir::tw;

static LogicalResult checkInstructionShape(MmaOp mma) {
  auto layout = cast<WgmmaLayoutAttr>(mma.getTileType().getEncoding());
  auto [m, n] = getInstructionShape(mma.getTileType());
  bool isTall = layout.getBand() != WgmmaLayoutAttr::kBlockBand;
  if (mma.getCtaGroup() == 2) {
    if (n != mma.getProductShape()[!layout.getTransposed()])
      return mma.emitOpError(
          "with 'cta_group 2' cannot take a part of the operand that the pair "
          "shares; use one part, or see why tw-offload-mmas has not joined "
          "them, with --remarks-filter=tw-offload-mmas");
    if (mma.spansReplicas()
            ? m != WgmmaLayoutAttr::kBlockRows ||
                  mma->getParentOfType<RoleOp>().getReplicas() != 2
            : !isTall)
      return mma.emitOpError("with 'cta_group 2' needs 128 rows in each CTA: a "
                             "tile with band = 32, or two replicas "
                             "with 64 rows of 'a' in registers");
  }
  int64_t unit = mma.spansReplicas() ? 32 : isTall ? 16 : 8;
  if (n <= kMaxMmaWidth && n % unit == 0)
    return success();
  return mma.emitOpError()
         << "is " << n << " wide, but in this form tcgen05 needs a multiple of "
         << unit << " up to " << kMaxMmaWidth;
}

/// Returns the first place at which a run overlaps none of the others.
static int64_t findGap(int64_t length,
                       SmallVector<std::pair<int64_t, int64_t>> taken) {
  llvm::sort(taken);
  int64_t start = 0;
  for (auto [first, count] : taken)
    if (first < start + length)
      start = std::max(start, first + count);
  return start;
}

namespace {
class TensorMemoryPlanner {
public:
  TensorMemoryPlanner(KernelOp kernel, const Chip &chip)
      : kernel(kernel), chip(chip) {}

  FailureOr<TensorMemoryPlan> run() {
    if (failed(checkLayouts()))
      return failure();
    plan.ctaGroup = multipliesInPairs(kernel) ? 2 : 1;
    plan.sharedBytes = TensorMemoryPlan::kEndOffset + kBarrierBytes;
    for (RingOp ring : kernel.getOps<RingOp>())
      if (ring.getType().getSum())
        planSumRing(ring);
    for (RoleOp role : kernel.getOps<RoleOp>())
      if (contains<AwaitOp, MmaReceiveOp, MmaSendOp>(role) &&
          failed(planRole(role)))
        return failure();
    if (plan.roles.empty())
      return TensorMemoryPlan();
    if (used > kTensorColumns)
      return reportOverflow();
    constexpr int64_t kFewestColumns = 32;
    plan.columns =
        std::max<int64_t>(kFewestColumns, llvm::bit_ceil<uint64_t>(used));
    return std::move(plan);
  }

private:
  LogicalResult checkLayouts() {
    WalkResult result = kernel.walk([](Operation *op) -> WalkResult {
      for (Type type : op->getResultTypes()) {
        if (auto ring = dyn_cast<RingType>(type))
          type = ring.getMessage();
        if (isa_and_present<PendingType>(type) &&
            !isa<WgmmaLayoutAttr>(getLayoutAttr(type)))
          return op->emitOpError(
              "has a sum in tensor memory, which needs a #tw.wgmma layout");
      }
      return success();
    });
    return failure(result.wasInterrupted());
  }

  /// Returns the first of the columns.
  int64_t allocate(Operation *user, int64_t columns) {
    if (columns != 0)
      users.emplace_back(user, columns);
    return std::exchange(used, used + columns);
  }

  void planSumRing(RingOp ring) {
    SumPlan &sum = plan.sums[ring];
    sum = {ring.getType().getSum(), ring};
    auto [m, n] = getInstructionShape(sum.tile);
    sum.buffers = ring.getType().getStages();
    sum.bufferColumns = countTensorColumns(m, n);
    sum.column = allocate(ring, sum.buffers * sum.bufferColumns);
  }

  /// Chains that are never under way together share columns and barriers.
  static SumPlan planChain(const SumChain &chain, ArrayRef<SumPlan> earlier) {
    auto [m, n] = getInstructionShape(chain.tile);
    int64_t words = 0;
    for (MmaOp mma : chain.mmas)
      if (mma.readsRegistersInFlight())
        words = std::max(words, mma.getShapeOfA()[1] / 2);
    SumPlan sum = {chain.tile, /*ring=*/nullptr};
    sum.buffers = chain.mostLive;
    sum.bufferColumns = countTensorColumns(m, n) + countTensorColumns(m, words);
    SmallVector<std::pair<int64_t, int64_t>> columns, barriers;
    for (auto [index, other] : llvm::enumerate(earlier)) {
      if (!chain.neighbors.contains(index))
        continue;
      columns.emplace_back(other.column, other.buffers * other.bufferColumns);
      barriers.emplace_back(other.firstBarriers, other.buffers);
    }
    sum.column = findGap(sum.buffers * sum.bufferColumns, columns);
    sum.firstBarriers = findGap(sum.buffers, barriers);
    return sum;
  }

  LogicalResult checkMmas(RoleOp role, TensorRolePlan &rolePlan) {
    role.walk([&](MmaOp mma) { rolePlan.isJoint |= mma.spansReplicas(); });
    WalkResult result = role.walk([&](MmaOp mma) -> WalkResult {
      if (rolePlan.isJoint && !mma.spansReplicas())
        return mma.emitOpError("with 'cta_group 2' needs 'a' in registers, as "
                               "another MMA of its role has");
      return checkInstructionShape(mma);
    });
    return failure(result.wasInterrupted());
  }

  LogicalResult planRole(RoleOp role) {
    TensorRolePlan &rolePlan = plan.roles[role];
    if (failed(checkMmas(role, rolePlan)))
      return failure();
    rolePlan.sendsSums = contains<MmaSendOp>(role);
    rolePlan.sharesColumns = true;
    SmallVector<SumPlan> sums;
    for (const SumChain &chain : findSumChains(role)) {
      SumPlan sum =
          rolePlan.sendsSums
              ? plan.sums.at(chain.ends.front()->getOperand(0).getDefiningOp())
              : sums.emplace_back(planChain(chain, sums));
      for (Operation *op :
           llvm::concat<Operation *const>(chain.starts, chain.ends))
        plan.sums[op] = sum;
      for (MmaOp mma : chain.mmas) {
        plan.sums[mma] = sum;
        rolePlan.sharesColumns &=
            getInstructionShape(sum.tile)[0] == WgmmaLayoutAttr::kBlockRows;
      }
    }
    for (const SumPlan &sum : sums) {
      rolePlan.replicaColumns =
          std::max(rolePlan.replicaColumns,
                   sum.column + sum.buffers * sum.bufferColumns);
      rolePlan.barrierPairs =
          std::max(rolePlan.barrierPairs, sum.firstBarriers + sum.buffers);
    }
    auto replicas = static_cast<int64_t>(role.getReplicas());
    rolePlan.column = allocate(
        role,
        rolePlan.replicaColumns *
            llvm::divideCeilSigned(replicas, rolePlan.sharesColumns ? 2 : 1));
    rolePlan.barrierOffset = plan.sharedBytes;
    plan.sharedBytes += (rolePlan.isJoint ? 1 : replicas) *
                        rolePlan.barrierPairs * 2 * kBarrierBytes;
    return success();
  }

  LogicalResult reportOverflow() {
    InFlightDiagnostic error = kernel.emitOpError()
                               << "needs " << used
                               << " columns of tensor memory, but " << chip.name
                               << " has " << kTensorColumns;
    for (auto [user, columns] : users) {
      Diagnostic &note = error.attachNote(user->getLoc());
      if (isa<RingOp>(user))
        note << "this ring takes " << columns
             << "; give it fewer stages, or narrower sums";
      else
        note << "the sums of this role, with each 'a' from registers, take "
             << columns
             << "; use narrower tiles or fewer replicas, or keep 'a' in shared "
                "memory";
    }
    return error;
  }

  KernelOp kernel;
  const Chip &chip;
  TensorMemoryPlan plan;
  int64_t used = 0;
  SmallVector<std::pair<Operation *, int64_t>> users;
};
} // namespace

FailureOr<TensorMemoryPlan> tw::planTensorMemory(KernelOp kernel,
                                                 const Chip &chip) {
  if (!chip.hasTcgen05())
    return TensorMemoryPlan();
  return TensorMemoryPlanner(kernel, chip).run();
}
