//===- CheckKernels.cpp - Rules that span several ops ---------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Dialect/TW/Transforms/Passes.h"

#include "Checks.h"
#include "Dialect/TW/Analysis/RingBalance.h"
#include "Dialect/TW/Analysis/Sources.h"
#include "Dialect/TW/Analysis/SumChains.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/UB/IR/UBOps.h"

namespace mlir::tw {
#define GEN_PASS_DEF_CHECKKERNELSPASS
#include "tilework/Dialect/TW/Transforms/Passes.h.inc"
} // namespace mlir::tw

using namespace mlir;
using namespace mlir::tw;

//===----------------------------------------------------------------------===//
// Structure
//===----------------------------------------------------------------------===//

static LogicalResult checkTopLevel(KernelOp kernel) {
  Operation *firstRole = nullptr, *gridSource = nullptr;
  for (Operation &op : *kernel.getBody()) {
    if (isa<RoleOp>(op)) {
      firstRole = firstRole ? firstRole : &op;
    } else if (firstRole) {
      return withNote(
          op.emitOpError("follows a role, but roles must come last"),
          firstRole->getLoc(), "move it above this role, or into one");
    } else if (isa<ScheduleOp, GridOp>(op)) {
      if (gridSource)
        return withNote(op.emitOpError("sets the kernel's grid a second time"),
                        gridSource->getLoc(), "the grid is set here");
      gridSource = &op;
    }
  }
  if (firstRole && kernel.getThreads())
    return kernel.emitOpError("has roles, which decide its 'threads'");
  return success();
}

/// Rejects the schedulers under which a kernel's sums would be incomplete.
static LogicalResult checkScheduler(KernelOp kernel) {
  if (!contains<MmaOp>(kernel))
    return success();
  for (ScheduleOp schedule : kernel.getOps<ScheduleOp>()) {
    SchedulerAttr scheduler = schedule.getScheduler();
    if (scheduler.isSplit() && !containsIf(kernel, addsToArray) &&
        !contains<SplitCombineOp, SplitReduceOp, WorkSplitOp>(kernel))
      return schedule.emitOpError("splits K, but the kernel never sums the "
                                  "splits; pass the accumulator "
                                  "through tw.split.reduce");
  }
  return success();
}

/// The hardware cannot mix MMAs of one CTA with those of a pair.
static LogicalResult checkPairs(KernelOp kernel) {
  auto hasPair = [](ScheduleOp op) { return op.getScheduler().getPair(); };
  auto hasTwo = [](GridOp op) {
    return llvm::product_of(op.getCluster()) == 2 &&
           op.getCluster().front() == 2;
  };
  bool isPair = llvm::any_of(kernel.getOps<ScheduleOp>(), hasPair) ||
                (llvm::any_of(kernel.getOps<GridOp>(), hasTwo) &&
                 multipliesInPairs(kernel));
  WalkResult result = kernel.walk([&](MmaOp mma) -> WalkResult {
    if (isPair == (mma.getCtaGroup() == 2))
      return success();
    if (isPair)
      return mma.emitOpError(
          "is in a kernel that runs as pairs of CTAs, so it needs "
          "'cta_group 2'; for independent CTAs, use a cluster");
    return mma.emitOpError("with 'cta_group 2' needs a scheduler with pair = "
                           "true, or a tw.grid with cluster [2, 1]");
  });
  return failure(result.wasInterrupted());
}

static LogicalResult checkPlacement(Operation *op) {
  if (isa<ScheduleOp, SchedulePlanOp, HostOpInterface>(op) &&
      !isa<KernelOp>(op->getParentOp()))
    return op->emitOpError("must be directly under the kernel");
  if (isa<gpu::DynamicSharedMemoryOp>(op) &&
      !op->getParentOfType<KernelOp>().getSharedBytes())
    return op->emitOpError("has no size; give the kernel the attribute "
                           "shared_bytes, or use a memref.alloca");

  auto role = op->getParentOfType<RoleOp>();
  for (Value operand : op->getOperands()) {
    Operation *source = operand.getDefiningOp();
    if (role &&
        (isTile(operand.getType()) || isa<QBufferType>(operand.getType())) &&
        source && !role->isAncestor(source) &&
        !source->hasTrait<OpTrait::ConstantLike>())
      return withNote(
          op->emitOpError("uses a register tile from outside its role"),
          source->getLoc(), "compute the tile inside the role");
  }

  if (auto reduce = dyn_cast<SplitReduceOp>(op); reduce && !role)
    if (ScheduleOp schedule = findSchedule(reduce.getWork());
        schedule && schedule.getScheduler().getReduction().spansCluster())
      return op->emitOpError(
          "with reduction = cluster must be inside a tw.role");

  if (!op->hasTrait<InRole>())
    return success();
  bool isWaveWide = llvm::any_of(op->getResultTypes(), [](Type type) {
    return isa_and_present<MfmaLayoutAttr>(getLayoutAttr(type));
  });
  if (!role && !isWaveWide)
    return op->emitOpError("must be inside a tw.role");
  for (Operation *inner = op; !isa<RoleOp, KernelOp>(inner->getParentOp());
       inner = inner->getParentOp())
    if (!isa<RegionBranchOpInterface>(inner->getParentOp()) ||
        !inner->getParentRegion()->hasOneBlock())
      return op->emitOpError() << "must be in structured control flow, not in '"
                               << inner->getParentOp()->getName() << "'";
  return success();
}

//===----------------------------------------------------------------------===//
// Rings
//===----------------------------------------------------------------------===//

static LogicalResult checkRing(RingOp ring) {
  RoleOp filler, skipper;
  bool isTaken = false;
  for (Operation *user : ring->getUsers()) {
    auto role = user->getParentOfType<RoleOp>();
    if (isa<RingSkipOp>(user)) {
      if (skipper && skipper.getTotalWarps() != role.getTotalWarps())
        return withNote(user->emitOpError("shares the ring's slots with a role "
                                          "that has another number of warps"),
                        skipper.getLoc(), "the other role");
      skipper = role;
    }
    if (user->hasTrait<TakesSlot>()) {
      isTaken = true;
      continue;
    }
    if (isa<CallOpInterface>(user))
      return user->emitOpError(
          "takes a ring, so it must be inlined; a function "
          "without a body needs 'tw.from' to get one");
    if (!user->hasTrait<FillsSlot>())
      return user->emitOpError("cannot take a ring; use the ring directly");
    if (user->hasTrait<CopiesAsync>() &&
        llvm::any_of(ring->getUsers(), llvm::IsaPred<RingAcquireOp>))
      return user->emitOpError("copies into a ring whose slots are also "
                               "acquired; use a ring for each way");
    if (user->hasTrait<CopiesAsync>() && role.getReplicas() > 1)
      return user->emitOpError() << "is in a role with " << role.getReplicas()
                                 << " replicas, but a ring has one filler";
    if (auto fill = dyn_cast<RingFillOp>(user);
        fill && fill.getPieces() > 32 * role.getWarps())
      return withNote(fill.emitOpError() << "needs a thread for each of its "
                                         << fill.getPieces() << " pieces",
                      role.getLoc(), "give this role more warps");
    if (filler && filler != role)
      return withNote(
          user->emitOpError("fills a ring that another role fills too"),
          filler.getLoc(), "the other role");
    filler = role;
  }
  if (isTaken == static_cast<bool>(filler))
    return checkRingBalance(ring);
  return ring.emitOpError() << (isTaken ? "is taken from but never filled"
                                        : "is filled but never taken from");
}

/// Returns true if `first` comes before `second` in a block that holds both.
static bool precedes(Operation *first, Operation *second) {
  for (; first; first = first->getParentOp())
    if (Operation *peer = first->getBlock()->findAncestorOpInBlock(*second))
      return first != peer && first->isBeforeInBlock(peer);
  return false;
}

/// Only a producer writes a slot, and only its consumers read it.
static LogicalResult checkSlotAccess(Operation *op) {
  if (!op->hasTrait<InRole>() && !isa<QLoadOp>(op))
    return success();
  for (Value tile : op->getOperands()) {
    if (!isa<SharedType>(tile.getType()))
      continue;
    for (Operation *opener : findSlotOpeners(tile)) {
      bool isAcquired = isa_and_present<RingAcquireOp>(opener);
      if (isa<SharedStoreOp>(op) && !isAcquired)
        return op->emitOpError("needs a tile from tw.ring.acquire");
      if (!isa<SharedStoreOp>(op) && isAcquired)
        return withNote(op->emitOpError("needs a tile from tw.ring.take"),
                        opener->getLoc(), "commit this slot, and then take it");
    }
  }
  return success();
}

static bool consumes(OpOperand &use) {
  return !isa<RingReleaseOp>(use.getOwner()) ||
         isa<SlotType>(use.get().getType());
}

static LogicalResult checkRelease(RingReleaseOp release) {
  RingOp ring = findRing(release.getSlot());
  if (!ring)
    return release.emitOpError("needs a slot that always comes from one ring");
  if (!release.getAfter())
    return success();
  if (ring.getType().getStages() < 2 &&
      !contains<MmaSendOp>(release->getParentOfType<RoleOp>()))
    return withNote(
        release.emitOpError("with 'after' holds two slots at a time"),
        ring.getLoc(),
        "give this ring 2 stages or more, or release after a tw.await");
  for (OpOperand &use : release.getAfter().getUses())
    if (consumes(use) && precedes(use.getOwner(), release))
      return withNote(
          release.emitOpError("follows an MMA that is already consumed"),
          use.getOwner()->getLoc(), "release the slot before this op");
  return success();
}

//===----------------------------------------------------------------------===//
// Values that are consumed exactly once
//===----------------------------------------------------------------------===//

/// Checks that each path through `block` has exactly one of `users`.
static LogicalResult checkConsumedOnce(Value value, Block &block,
                                       ArrayRef<Operation *> users) {
  bool isSlot = !isa<PendingType>(value.getType());
  auto error = [&] {
    return emitError(value.getLoc())
           << (isSlot ? "this slot is " : "this accumulator is ");
  };
  StringRef verb = !isSlot                          ? "awaited or added to"
                   : isa<SlotType>(value.getType()) ? "released"
                                                    : "committed";

  SmallVector<Operation *> holders;
  for (Operation *user : users)
    if (Operation *holder = block.findAncestorOpInBlock(*user))
      holders.push_back(holder);
  if (holders.empty() && &block == value.getParentBlock())
    return error() << "never " << verb;
  if (holders.empty())
    return withNote(error() << "not " << verb << " on every path",
                    block.getParentOp()->getLoc(),
                    "a branch of this op drops it");

  Operation *holder = holders.front();
  bool isDirect = llvm::is_contained(users, holder);
  if (!llvm::all_equal(holders) || (isDirect && holders.size() > 1))
    return withNote(error() << verb << " more than once", holder->getLoc(),
                    "one of the uses");
  if (isDirect)
    return success();
  if (auto branch = dyn_cast<RegionBranchOpInterface>(holder);
      !branch || branch.hasLoop())
    return withNote(error() << verb << " in a loop that does not define it",
                    holder->getLoc(),
                    "pass it through the arguments of this loop");
  for (Region &region : holder->getRegions()) {
    if (region.empty())
      return withNote(error() << "not " << verb << " on every path",
                      holder->getLoc(), "a branch of this op drops it");
    if (failed(checkConsumedOnce(value, region.front(), users)))
      return failure();
  }
  return success();
}

/// Folding hoists poison out of its role and drops its location, so only its
/// user can be named.
static LogicalResult checkNotHoisted(OpOperand &use) {
  auto poison = use.get().getDefiningOp<ub::PoisonOp>();
  auto role = use.getOwner()->getParentOfType<RoleOp>();
  if (!poison || !role || role->isAncestor(poison))
    return success();
  Type type = poison.getType();
  StringRef source = isa<PendingType>(type) ? "tw.mma.zero"
                     : isa<SlotType>(type)  ? "tw.ring.take"
                                            : "tw.ring.acquire";
  return use.getOwner()->emitOpError()
         << "takes a " << type << " that is poison; get it from " << source;
}

static LogicalResult checkLinear(ValueRange values) {
  for (Value value : values) {
    if (!isa<OpenSlotType, SlotType, PendingType>(value.getType()))
      continue;
    SmallVector<Operation *> users;
    for (OpOperand &use : value.getUses()) {
      Operation *user = use.getOwner();
      if (!isa<MmaOp, MmaSendOp, AwaitOp, RingCommitOp, RingReleaseOp,
               RegionBranchOpInterface, RegionBranchTerminatorOpInterface>(
              user))
        return user->emitOpError() << "cannot take a " << value.getType();
      if (failed(checkNotHoisted(use)))
        return failure();
      if (consumes(use))
        users.push_back(user);
    }
    if (failed(checkConsumedOnce(value, *value.getParentBlock(), users)))
      return failure();
  }
  return success();
}

/// A sum lies in its ring's next slot from its start on, so that ring must be
/// known there.
static LogicalResult checkSentSums(Operation *op) {
  auto role = dyn_cast<RoleOp>(op);
  if (!role || !contains<MmaSendOp>(role))
    return success();
  if (role.getTotalWarps() != 1)
    return role.emitOpError() << "sends sums, so it needs one warp, but has "
                              << role.getTotalWarps();
  SmallVector<SumChain> chains = findSumChains(role);
  for (const SumChain &chain : chains) {
    Value ring = chain.ends.front()->getOperand(0);
    for (Operation *end : chain.ends) {
      if (isa<AwaitOp>(end))
        return end->emitOpError(
            "cannot be in a role that sends sums; send this one too");
      if (end->getOperand(0) != ring)
        return withNote(
            end->emitOpError("takes a sum that may go to another ring too"),
            chain.ends.front()->getLoc(), "the other ring");
    }
    if (chain.mostLive > 1 || llvm::any_of(chain.neighbors, [&](size_t other) {
          return chains[other].ends.front()->getOperand(0) == ring;
        }))
      return chain.ends.front()->emitOpError(
          "has two sums of its ring under way at a time; send one before the "
          "next starts, or use a ring for each");
  }
  return success();
}

static LogicalResult checkDataFlow(Operation *op) {
  if (auto ring = dyn_cast<RingOp>(op))
    return checkRing(ring);
  if (auto release = dyn_cast<RingReleaseOp>(op))
    return checkRelease(release);
  if (failed(checkSlotAccess(op)))
    return failure();
  for (Region &region : op->getRegions())
    for (Block &block : region)
      if (failed(checkLinear(block.getArguments())))
        return failure();
  return checkLinear(op->getResults());
}

LogicalResult tw::checkKernel(KernelOp kernel) {
  auto holdsForAll = [&](function_ref<LogicalResult(Operation *)> check) {
    return !kernel.getBody()
                ->walk([&](Operation *op) { return WalkResult(check(op)); })
                .wasInterrupted();
  };
  return success(succeeded(checkTopLevel(kernel)) &&
                 succeeded(checkScheduler(kernel)) &&
                 succeeded(checkPairs(kernel)) && holdsForAll(checkPlacement) &&
                 holdsForAll(checkDataFlow) && holdsForAll(checkSentSums));
}

LogicalResult tw::checkKernels(Operation *root, int64_t warpSize) {
  bool areWellFormed = true;
  root->walk([&](KernelOp kernel) {
    areWellFormed &= succeeded(checkKernel(kernel));
  });
  return success(areWellFormed && succeeded(checkUniformity(root, warpSize)));
}

/// An attribute without a dialect's prefix is most likely a misspelled one.
static void warnOfUnknownAttributes(Operation *op, StringRef advice) {
  // A kernel passes its attributes on to its GPU function. Their names come
  // from the context: g++'s copy of the op's static list would replace the one
  // in libMLIR.so, and be empty until this runs.
  OperationName function(gpu::GPUFuncOp::getOperationName(), op->getContext());
  for (NamedAttribute attr : op->getDiscardableAttrs())
    if (StringRef name = attr.getName();
        !name.contains('.') && name != SymbolTable::getVisibilityAttrName() &&
        !llvm::is_contained(function.getAttributeNames(), name))
      emitWarning(op->getLoc())
          << "'" << op->getName() << "' ignores the attribute '" << name
          << "'; " << advice;
}

namespace {
struct CheckKernelsPass : tw::impl::CheckKernelsPassBase<CheckKernelsPass> {
  using Base::Base;

  void runOnOperation() override {
    if (warpSize != 32 && warpSize != 64) {
      emitError(getOperation()->getLoc(), "a warp has 32 or 64 lanes");
      return signalPassFailure();
    }
    getOperation()->walk([](KernelOp kernel) {
      warnOfUnknownAttributes(kernel, "it knows 'threads' and 'shared_bytes'");
      for (RoleOp role : kernel.getOps<RoleOp>())
        warnOfUnknownAttributes(
            role, "write 'warps N teams N regs N' after its name");
    });
    if (failed(checkKernels(getOperation(), warpSize)))
      signalPassFailure();
    markAllAnalysesPreserved();
  }
};
} // namespace
