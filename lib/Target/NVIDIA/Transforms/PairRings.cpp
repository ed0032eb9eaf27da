//===- PairRings.cpp - The rings that feed the MMAs of a pair -------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "PairRings.h"

#include "Dialect/TW/Analysis/Sources.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::tw;

/// The second CTA's sender does not wait for such a ring's slots, so it must
/// leave them to the MMAs.
static LogicalResult checkFeedOfPair(RingOp ring) {
  if (!canFeedPair(ring)) {
    InFlightDiagnostic error = ring.emitOpError(
        "feeds the MMAs of a pair of CTAs, so it needs one consumer, no "
        "vectors, and tw.ring.fill without 'pieces' or 'interleave'; or let "
        "the role that needs the sum run the MMAs, and await it");
    for (Operation *user : ring->getUsers())
      if (isa<RingAcquireOp, RingGatherOp>(user))
        error.attachNote(user->getLoc())
            << "'" << user->getName() << "' fills it here";
    return error;
  }
  auto isOfRing = [&](Value value) {
    return isa<SharedType>(value.getType()) &&
           llvm::any_of(findSlotOpeners(value), [&](Operation *opener) {
             return opener && opener->getOperand(0).getDefiningOp() == ring;
           });
  };
  WalkResult result =
      ring->getParentOp()->walk([&](Operation *op) -> WalkResult {
        if (isa<MmaOp, SharedNarrowOp, arith::SelectOp, RegionBranchOpInterface,
                RegionBranchTerminatorOpInterface>(op) ||
            llvm::none_of(op->getOperands(), isOfRing))
          return success();
        return op->emitOpError(
            "uses a slot of a pair's sending role, which only MMAs may; "
            "let the role that needs the sum run the MMAs, and await it");
      });
  return failure(result.wasInterrupted());
}

/// Returns true if an MMA runs on every path from a slot's take to this use.
static bool followsMma(OpOperand &use, DenseSet<OpOperand *> &seen) {
  if (!seen.insert(&use).second)
    return true;
  Value slot = use.get();
  Operation *source = slot.getDefiningOp();
  for (Operation *op = use.getOwner();; op = op->getParentOp()) {
    for (Operation *earlier = op->getPrevNode(); earlier && earlier != source;
         earlier = earlier->getPrevNode())
      if (isa<MmaOp>(earlier))
        return true;
    if (op->getBlock() == slot.getParentBlock())
      break;
  }
  auto branch = dyn_cast<RegionBranchOpInterface>(
      source ? source : slot.getParentBlock()->getParentOp());
  if (!branch)
    return false;
  RegionBranchInverseSuccessorMapping operands;
  branch.getSuccessorInputOperandMapping(operands);
  return llvm::all_of(operands.lookup(slot), [&](OpOperand *earlier) {
    return followsMma(*earlier, seen);
  });
}

/// Returns true if surely no MMA runs between a slot's take and its release.
static bool precedesAllMmas(RingReleaseOp release) {
  Operation *take = release.getSlot().getDefiningOp<RingTakeOp>();
  if (!take)
    return false;
  for (Operation *op = release;; op = op->getParentOp()) {
    for (Operation *earlier = op->getPrevNode(); earlier;
         earlier = earlier->getPrevNode()) {
      if (earlier == take)
        return true;
      if (contains<MmaOp>(earlier))
        return false;
    }
  }
}

/// The first CTA's commit frees a slot in both. The CTAs meet only at MMAs, so
/// without one it could arrive before the second has taken the slot.
static LogicalResult planReleasesOfPair(RingOp ring, RingPlan &plan) {
  WalkResult result =
      ring->getParentOp()->walk([&](RingReleaseOp release) -> WalkResult {
        if (!release.getAfter() || findRing(release.getSlot()) != ring ||
            contains<MmaSendOp>(release->getParentOfType<RoleOp>()))
          return success();
        if (precedesAllMmas(release)) {
          plan.unreadReleases.push_back(release);
          return success();
        }
        plan.arrivalsPerWarp = 2;
        DenseSet<OpOperand *> seen;
        if (followsMma(release.getSlotMutable(), seen))
          return success();
        return release.emitOpError(
            "with 'after' in a pair needs an MMA on every path from the take, "
            "or on none; release the slot after a tw.await instead");
      });
  return failure(result.wasInterrupted());
}

LogicalResult tw::planRingOfPair(RingOp ring, RingPlan &plan) {
  plan.cluster = {1, 2};
  if (ring.getType().getSum()) {
    plan.multicast = {kAlongN};
    return success();
  }
  llvm::fill(plan.multicast, 0);
  // The first CTA issues the MMAs of a role that sends sums, and so must know
  // the state of the other's slots.
  auto isSent = [](Operation *user) {
    return user->hasTrait<TakesSlot>() &&
           contains<MmaSendOp>(user->getParentOfType<RoleOp>());
  };
  plan.feedsPair =
      ring.getType().hasMatrices() && llvm::any_of(ring->getUsers(), isSent);
  return plan.feedsPair ? checkFeedOfPair(ring)
                        : planReleasesOfPair(ring, plan);
}
