//===- RingToNVVM.cpp - Rings as mbarriers and TMA copies -----------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// A shared tile lowers to its address, a taken slot to that of its free
// barrier, and an acquired one to that of its full barrier.
//
// Every warp that takes a slot arrives at the free barrier itself, because
// `wgmma.wait_group` waits only for the warp that runs it. With multicast it
// arrives in each CTA that writes to its slots.

#include "KernelLowering.h"

#include "Blackwell/TensorMemory.h"
#include "Dialect/TW/Analysis/Sources.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "tilework/Dialect/TWNV/TWNV.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::tw;

void tw::emitRingSetup(NVVMBuilder &builder, KernelLowering &kernel,
                       RingOp ring) {
  const RingPlan &plan = kernel.getRingPlan(ring);
  RoleOp producer = plan.producer;
  int64_t producers = 1;
  if (producer)
    producers = plan.isWritten ? producer.getTotalWarps()
                               : kernel.getCopy(ring).countArrivals(producer);
  // Two CTAs, or else the sender of a sum and its MMAs.
  if (plan.feedsPair || ring.getType().getSum())
    producers = 2;
  for (int64_t slot : llvm::seq(ring.getType().getStages()))
    for (auto [offset, arrivals] :
         {std::pair(plan.fullOffset, producers),
          std::pair(plan.freeOffset, plan.takingWarps * plan.arrivalsPerWarp *
                                         plan.countPeers())}) {
      builder.initializeBarrier(builder.wrap(kernel.sharedBase) +
                                    (offset + slot * kBarrierBytes),
                                arrivals);
    }
}

void tw::emitRingVariables(NVVMBuilder &builder, KernelLowering &kernel,
                           KernelOp op) {
  auto create = [&](KernelLowering::Cursor &cursor) {
    if (!cursor.slot)
      cursor = {builder.createVariable(), builder.createVariable()};
  };
  op.walk([&](Operation *user) {
    if (user->hasTrait<FillsSlot>())
      create(
          kernel.getVariables(user, user->getOperand(0).getDefiningOp()).fill);
    if (user->hasTrait<TakesSlot>())
      create(
          kernel.getVariables(user, user->getOperand(0).getDefiningOp()).take);
    if (auto release = dyn_cast<RingReleaseOp>(user)) {
      Operation *ring = kernel.releasedRings[user] =
          findRing(release.getSlot());
      Value &unreleased = kernel.getVariables(user, ring).unreleased;
      if (kernel.defersRelease(release) && !unreleased)
        unreleased = builder.createVariable();
      if (kernel.commitsRelease(release))
        kernel.committedRings.insert(ring);
    }
  });
}

RingSlot tw::locateSlot(NVVMBuilder &builder, KernelLowering &kernel,
                        RingOp ring, Int index) {
  const RingPlan &plan = kernel.getRingPlan(ring);
  Int base = builder.wrap(kernel.sharedBase);
  return {base + plan.offset + index * plan.slotBytes,
          base + plan.fullOffset + index * kBarrierBytes,
          base + plan.freeOffset + index * kBarrierBytes, /*phase=*/{}, index};
}

/// Returns the slot at the cursor, and moves the cursor on.
static RingSlot advance(NVVMBuilder &builder, KernelLowering &kernel,
                        RingOp ring, KernelLowering::Cursor cursor) {
  Int slot = builder.read(cursor.slot), phase = builder.read(cursor.phase);
  Int staysInPhase = slot != ring.getType().getStages() - 1;
  builder.write(cursor.slot, select(staysInPhase, slot + 1, 0));
  builder.write(cursor.phase, select(staysInPhase, phase, phase ^ 1));
  RingSlot found = locateSlot(builder, kernel, ring, slot);
  found.phase = phase;
  return found;
}

void tw::emitWait(NVVMBuilder &builder, KernelLowering &kernel, Int barrier,
                  Int parity, uint32_t nanoseconds, const Twine &awaited) {
  // How long a thread may sleep before it polls again; a new phase wakes it.
  constexpr int64_t kSuspendNanoseconds = 10'000'000;
  if (!kernel.plan.chip.has(kTryWait))
    return setAwaited(
        builder.create<twnv::PollOp>(barrier, parity, nanoseconds), awaited);
  Value pointer = builder.sharedPointer(barrier);
  setAwaited(builder.create<NVVM::MBarrierTryWaitParityOp>(
                 pointer, parity, builder.i32(kSuspendNanoseconds)),
             awaited);
}

static void waitUntilFree(NVVMBuilder &builder, KernelLowering &kernel,
                          RingOp ring, RingSlot slot) {
  // A fresh barrier counts as having ended the phase before its first.
  emitWait(builder, kernel, slot.freeBarrier, slot.phase ^ 1,
           /*nanoseconds=*/64,
           kernel.plan.rings.lookup(ring).consumerNames + " to release a slot");
}

RingSlot tw::acquireSlot(NVVMBuilder &builder, KernelLowering &kernel,
                         Operation *op, RingOp ring) {
  RingSlot slot =
      advance(builder, kernel, ring, kernel.getVariables(op, ring).fill);
  waitUntilFree(builder, kernel, ring, slot);
  return slot;
}

RingSlot tw::takeSlot(NVVMBuilder &builder, KernelLowering &kernel,
                      Operation *op, RingOp ring) {
  const RingPlan &plan = kernel.getRingPlan(ring);
  RingSlot slot =
      advance(builder, kernel, ring, kernel.getVariables(op, ring).take);
  builder.ifThen(
      plan.feedsPair ? builder.wrap(kernel.rank) == 0 : builder.i1(true), [&] {
        emitWait(builder, kernel, slot.fullBarrier, slot.phase,
                 /*nanoseconds=*/0, plan.producerNames + " to fill a slot");
      });
  return slot;
}

void tw::emitRingDrains(NVVMBuilder &builder, KernelLowering &kernel,
                        RoleOp role) {
  for (const auto &entry : kernel.plan.rings) {
    auto ring = cast<RingOp>(entry.first);
    KernelLowering::Cursor cursor = kernel.variables.lookup({role, ring}).fill;
    // A pair's sums are all released before tensor memory is freed.
    if (!cursor.slot || ring.getType().getSum() ||
        (entry.second.countPeers() == 1 &&
         !kernel.committedRings.contains(ring)))
      continue;
    Int isFiller =
        builder.wrap(kernel.warp) == kernel.plan.roles.lookup(role).firstWarp;
    builder.ifThen(isFiller, [&] {
      builder.forLoop(builder.i32(0), builder.i32(ring.getType().getStages()),
                      1, [&](Int) {
                        waitUntilFree(builder, kernel, ring,
                                      advance(builder, kernel, ring, cursor));
                      });
    });
  }
}

Int tw::findPeers(NVVMBuilder &builder, KernelLowering &kernel,
                  const RingPlan &plan) {
  Int peers = builder.i32(0);
  for (unsigned axes : plan.multicast)
    peers = peers | findSharers(builder, kernel, plan, axes).mask;
  return peers;
}

void tw::emitRelease(NVVMBuilder &builder, KernelLowering &kernel,
                     Operation *ring, Int barrier, Int condition) {
  const RingPlan &plan = kernel.getRingPlan(ring);
  Int lane = builder.wrap(kernel.lane);
  if (plan.countPeers() == 1) {
    Int arrives =
        plan.arrivalsPerWarp == 1 ? lane == 0 : lane < plan.arrivalsPerWarp;
    builder.ifThen(condition & arrives, [&] { builder.arrive(barrier); });
    return;
  }
  // Lane r tells the CTA of rank r.
  Int peers = findPeers(builder, kernel, plan);
  builder.ifThen(condition & (((peers >> lane) & 1) != 0),
                 [&] { builder.arriveRemotely(barrier, lane); });
}

/// Frees the slot that `variable` holds, if any, and puts `next` in its place.
static void exchangeUnreleased(NVVMBuilder &builder, KernelLowering &kernel,
                               Operation *ring, Value variable, Int next) {
  Int barrier = builder.read(variable);
  emitRelease(builder, kernel, ring, barrier, barrier != 0);
  builder.write(variable, next);
}

void tw::emitDeferredReleases(NVVMBuilder &builder, KernelLowering &kernel,
                              Operation *op) {
  for (Operation *ring : llvm::make_first_range(kernel.plan.rings))
    if (Value unreleased = kernel.getVariables(op, ring).unreleased)
      exchangeUnreleased(builder, kernel, ring, unreleased, builder.i32(0));
}

/// Returns a slot's handle, and then its tiles.
static SmallVector<Value> listResults(Int handle, RingSlot slot,
                                      const RingPlan &plan) {
  SmallVector<Value> results = {handle};
  for (int64_t offset : plan.tileOffsets)
    results.push_back(slot.tiles + offset);
  return results;
}

namespace {
struct FillLowering : KernelPattern<RingFillOp> {
  using KernelPattern::KernelPattern;

  LogicalResult
  matchAndRewrite(RingFillOp op, Operands,
                  ConversionPatternRewriter &rewriter) const override {
    NVVMBuilder builder(rewriter, op.getLoc());
    auto ring = op.getRing().getDefiningOp<RingOp>();
    RingSlot slot =
        advance(builder, kernel, ring, kernel.getVariables(op, ring).fill);
    auto emitWait = [&] { waitUntilFree(builder, kernel, ring, slot); };
    kernel.getCopy(ring).emitFill(builder, kernel, op, slot.tiles,
                                  slot.fullBarrier, emitWait);
    rewriter.eraseOp(op);
    return success();
  }
};

struct GatherLowering : KernelPattern<RingGatherOp> {
  using KernelPattern::KernelPattern;

  LogicalResult
  matchAndRewrite(RingGatherOp op, Operands,
                  ConversionPatternRewriter &rewriter) const override {
    NVVMBuilder builder(rewriter, op.getLoc());
    auto ring = op.getRing().getDefiningOp<RingOp>();
    RingSlot slot = acquireSlot(builder, kernel, op, ring);
    emitGatherCopies(builder, kernel, op, slot.tiles);
    builder.create<NVVM::CpAsyncMBarrierArriveOp>(
        builder.sharedPointer(slot.fullBarrier), /*noinc=*/true);
    rewriter.eraseOp(op);
    return success();
  }
};

struct AcquireLowering : KernelPattern<RingAcquireOp> {
  using KernelPattern::KernelPattern;

  LogicalResult
  matchAndRewrite(RingAcquireOp op, Operands,
                  ConversionPatternRewriter &rewriter) const override {
    NVVMBuilder builder(rewriter, op.getLoc());
    auto ring = op.getRing().getDefiningOp<RingOp>();
    RingSlot slot = acquireSlot(builder, kernel, op, ring);
    rewriter.replaceOp(
        op, listResults(slot.fullBarrier, slot, kernel.getRingPlan(ring)));
    return success();
  }
};

struct CommitLowering : KernelPattern<RingCommitOp> {
  using KernelPattern::KernelPattern;

  LogicalResult
  matchAndRewrite(RingCommitOp op, Operands operands,
                  ConversionPatternRewriter &rewriter) const override {
    NVVMBuilder builder(rewriter, op.getLoc());
    if (kernel.mma.isAsynchronous())
      builder.fenceSharedProxy();
    builder.syncWarp();
    builder.ifThen(builder.wrap(kernel.lane) == 0, [&] {
      builder.arrive(builder.wrap(operands.getSlot().front()));
    });
    rewriter.eraseOp(op);
    return success();
  }
};

struct SkipLowering : KernelPattern<RingSkipOp> {
  using KernelPattern::KernelPattern;

  LogicalResult
  matchAndRewrite(RingSkipOp op, Operands,
                  ConversionPatternRewriter &rewriter) const override {
    NVVMBuilder builder(rewriter, op.getLoc());
    auto ring = op.getRing().getDefiningOp<RingOp>();
    advance(builder, kernel, ring, kernel.getVariables(op, ring).take);
    rewriter.eraseOp(op);
    return success();
  }
};

struct TakeLowering : KernelPattern<RingTakeOp> {
  using KernelPattern::KernelPattern;

  LogicalResult
  matchAndRewrite(RingTakeOp op, Operands,
                  ConversionPatternRewriter &rewriter) const override {
    NVVMBuilder builder(rewriter, op.getLoc());
    auto ring = op.getRing().getDefiningOp<RingOp>();
    RingSlot slot = takeSlot(builder, kernel, op, ring);
    if (kernel.mma.isAsynchronous() && !kernel.getCopy(ring).usesAsyncProxy())
      builder.fenceSharedProxy();
    rewriter.replaceOp(
        op, listResults(slot.freeBarrier, slot, kernel.getRingPlan(ring)));
    return success();
  }
};

struct SendLowering : KernelPattern<RingSendOp> {
  using KernelPattern::KernelPattern;

  LogicalResult
  matchAndRewrite(RingSendOp op, Operands,
                  ConversionPatternRewriter &rewriter) const override {
    NVVMBuilder builder(rewriter, op.getLoc());
    auto ring = op.getRing().getDefiningOp<RingOp>();
    RingSlot slot =
        advance(builder, kernel, ring, kernel.getVariables(op, ring).fill);
    builder.ifThen(kernel.getThreadInRole(builder, op) == 0, [&] {
      waitUntilFree(builder, kernel, ring, slot);
      builder.create<LLVM::StoreOp>(
          op.getValue(), builder.sharedPointer(slot.tiles), kMessageAlignment);
      builder.arrive(slot.fullBarrier);
    });
    rewriter.eraseOp(op);
    return success();
  }
};

struct ReceiveLowering : KernelPattern<RingReceiveOp> {
  using KernelPattern::KernelPattern;

  LogicalResult
  matchAndRewrite(RingReceiveOp op, Operands,
                  ConversionPatternRewriter &rewriter) const override {
    NVVMBuilder builder(rewriter, op.getLoc());
    auto ring = op.getRing().getDefiningOp<RingOp>();
    RingSlot slot = takeSlot(builder, kernel, op, ring);
    Value message = builder.create<LLVM::LoadOp>(
        op.getType(), builder.sharedPointer(slot.tiles), kMessageAlignment);
    builder.syncWarp();
    emitRelease(builder, kernel, ring, slot.freeBarrier, builder.i1(true));
    rewriter.replaceOp(op, message);
    return success();
  }
};

struct ReleaseLowering : KernelPattern<RingReleaseOp> {
  using KernelPattern::KernelPattern;

  LogicalResult
  matchAndRewrite(RingReleaseOp op, Operands operands,
                  ConversionPatternRewriter &rewriter) const override {
    NVVMBuilder builder(rewriter, op.getLoc());
    Operation *ring = kernel.releasedRings.at(op);
    Int barrier = builder.wrap(operands.getSlot().front());
    bool isReadByThreads = kernel.proxyCrossings.contains(op);
    if (isReadByThreads && !kernel.getRingPlan(ring).isWritten)
      builder.fenceSharedProxy();
    isReadByThreads |= cast<RingOp>(ring).getType().hasVectors();
    // One lane arrives for all, so all must be done with the slot.
    if (isReadByThreads || !kernel.defersRelease(op))
      builder.syncWarp();
    if (kernel.defersRelease(op)) {
      builder.create<NVVM::WgmmaWaitGroupSyncOp>(op.getInFlight().value_or(0));
      exchangeUnreleased(builder, kernel, ring,
                         kernel.getVariables(op, ring).unreleased, barrier);
    } else if (kernel.commitsRelease(op)) {
      emitCommittedRelease(builder, kernel, op, barrier);
    } else {
      emitRelease(builder, kernel, ring, barrier, builder.i1(true));
    }
    rewriter.eraseOp(op);
    return success();
  }
};
} // namespace

void tw::populateRingPatterns(const TypeConverter &converter,
                              RewritePatternSet &patterns,
                              KernelLowering &kernel) {
  patterns.add<AcquireLowering, CommitLowering, FillLowering, GatherLowering,
               ReceiveLowering, ReleaseLowering, SendLowering, SkipLowering,
               TakeLowering>(converter, patterns.getContext(), kernel);
}
