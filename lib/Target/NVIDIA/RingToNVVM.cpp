//===- RingToNVVM.cpp - Rings as mbarriers and TMA copies -----------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// A shared tile lowers to its address, and a slot to that of its free barrier.
//
// Every warp that takes a slot arrives at the free barrier itself, because
// `wgmma.wait_group` waits only for the warp that runs it. With multicast it
// arrives in each CTA that writes to its slots.

#include "KernelLowering.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "tilework/Dialect/TW/Transforms/Sources.h"
#include "tilework/Runtime/HostABI.h"
#include "llvm/ADT/StringExtras.h"

#include <set>

using namespace mlir;
using namespace mlir::tw;

void tw::emitRingSetup(NVVMBuilder &builder, KernelLowering &kernel,
                       RingOp ring) {
  const RingPlan &plan = kernel.getRingPlan(ring);
  for (int64_t slot : llvm::seq(ring.getType().getStages()))
    for (auto [offset, arrivals] :
         {std::pair(plan.fullOffset, int64_t{1}),
          std::pair(plan.freeOffset, plan.takingWarps * plan.countPeers())}) {
      Value barrier = builder.sharedPointer(builder.wrap(kernel.sharedBase) +
                                            (offset + slot * kBarrierBytes));
      builder.create<NVVM::MBarrierInitOp>(barrier, builder.i32(arrivals),
                                           Value());
    }
}

void tw::emitRingVariables(NVVMBuilder &builder, KernelLowering &kernel,
                           KernelOp op) {
  auto create = [&](KernelLowering::Cursor &cursor) {
    if (!cursor.slot)
      cursor = {builder.createVariable(), builder.createVariable()};
  };
  op.walk([&](Operation *user) {
    if (isa<RingFillOp, RingSendOp>(user))
      create(
          kernel.getVariables(user, user->getOperand(0).getDefiningOp()).fill);
    if (isa<RingTakeOp, RingReceiveOp>(user))
      create(
          kernel.getVariables(user, user->getOperand(0).getDefiningOp()).take);
    if (auto release = dyn_cast<RingReleaseOp>(user)) {
      Operation *ring = kernel.releasedRings[user] =
          findRing(release.getSlot());
      Value &unreleased = kernel.getVariables(user, ring).unreleased;
      if (release.getAfter() && !unreleased)
        unreleased = builder.createVariable();
    }
  });
}

namespace {
/// The addresses of the slot at a cursor.
struct Slot {
  Int tiles, fullBarrier, freeBarrier, lap;
};

/// The CTAs with which this one shares a copy.
struct Sharers {
  /// This CTA's index among them, and a bit for the rank of each.
  Int index, mask;
};
} // namespace

/// Returns the slot at the cursor, and moves the cursor on.
static Slot advance(NVVMBuilder &builder, KernelLowering &kernel, RingOp ring,
                    KernelLowering::Cursor cursor) {
  const RingPlan &plan = kernel.getRingPlan(ring);
  Int slot = builder.read(cursor.slot), lap = builder.read(cursor.lap);
  Int staysInLap = slot != ring.getType().getStages() - 1;
  builder.write(cursor.slot, select(staysInLap, slot + 1, 0));
  builder.write(cursor.lap, select(staysInLap, lap, lap ^ 1));
  Int base = builder.wrap(kernel.sharedBase);
  return {base + plan.offset + slot * plan.slotBytes,
          base + plan.fullOffset + slot * kBarrierBytes,
          base + plan.freeOffset + slot * kBarrierBytes, lap};
}

/// Returns text such as `role "load"`, for those that fill or take from a ring.
static std::string describeRoles(RingOp ring, bool isFilling) {
  std::set<std::string> names;
  for (Operation *user : ring->getUsers())
    if (isa<RingFillOp, RingSendOp>(user) == isFilling)
      names.insert(
          ("role \"" + user->getParentOfType<RoleOp>().getRoleName() + "\"")
              .str());
  return llvm::join(names, " and ");
}

static void emitWait(NVVMBuilder &builder, Int barrier, Int parity,
                     const Twine &awaited) {
  // How long a thread may sleep before it polls again; a new phase wakes it.
  constexpr int64_t kSuspendNanoseconds = 10'000'000;
  Value pointer = builder.sharedPointer(barrier);
  setAwaited(builder.create<NVVM::MBarrierTryWaitParityOp>(
                 pointer, parity, builder.i32(kSuspendNanoseconds)),
             awaited);
}

static void waitUntilFull(NVVMBuilder &builder, RingOp ring, Slot slot) {
  emitWait(builder, slot.fullBarrier, slot.lap,
           describeRoles(ring, /*isFilling=*/true) + " to fill a slot");
}

static void waitUntilFree(NVVMBuilder &builder, RingOp ring, Slot slot) {
  // A fresh barrier counts as having ended the phase before its first.
  emitWait(builder, slot.freeBarrier, slot.lap ^ 1,
           describeRoles(ring, /*isFilling=*/false) + " to release a slot");
}

static Sharers findSharers(NVVMBuilder &builder, KernelLowering &kernel,
                           const RingPlan &plan, unsigned axes) {
  if (plan.countSharers(axes) == 1)
    return {builder.i32(0), builder.i32(0)};
  auto [m, n] = divMod(builder.wrap(kernel.rank), plan.cluster.alongN);
  Int zero = builder.i32(0);
  Int index = (axes & kAlongM ? m : zero) * plan.countSharers(axes & kAlongN);
  index = index + (axes & kAlongN ? n : zero);
  Int firstRank = (axes & kAlongM ? zero : m) * plan.cluster.alongN;
  firstRank = firstRank + (axes & kAlongN ? zero : n);
  return {index, builder.i32(plan.getSharerMask(axes)) << firstRank};
}

static void emitArrival(NVVMBuilder &builder, Int barrier) {
  builder.create<NVVM::MBarrierArriveOp>(builder.getOpBuilder().getI64Type(),
                                         builder.sharedPointer(barrier),
                                         Value());
}

/// Arrives at a slot's free barrier, if `condition` holds.
static void emitRelease(NVVMBuilder &builder, KernelLowering &kernel,
                        Operation *ring, Int barrier, Int condition) {
  const RingPlan &plan = kernel.getRingPlan(ring);
  Int lane = builder.wrap(kernel.lane);
  if (plan.countPeers() == 1) {
    builder.ifThen(condition & (lane == 0),
                   [&] { emitArrival(builder, barrier); });
    return;
  }
  // Lane r tells the CTA of rank r.
  Int peers = builder.i32(0);
  for (unsigned axes : plan.multicast)
    peers = peers | findSharers(builder, kernel, plan, axes).mask;
  builder.ifThen(condition & (((peers >> lane) & 1) != 0), [&] {
    Value remote = builder.create<NVVM::MapaOp>(
        builder.getSharedPointerType(/*inCluster=*/true),
        builder.sharedPointer(barrier), lane);
    builder.create<NVVM::MBarrierArriveOp>(Type(), remote, Value());
  });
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

namespace {
struct FillLowering : KernelPattern<RingFillOp> {
  using KernelPattern::KernelPattern;

  LogicalResult
  matchAndRewrite(RingFillOp op, Operands,
                  ConversionPatternRewriter &rewriter) const override {
    NVVMBuilder builder(rewriter, op.getLoc());
    auto ring = op.getRing().getDefiningOp<RingOp>();
    Slot slot =
        advance(builder, kernel, ring, kernel.getVariables(op, ring).fill);
    // Other warps must not wait: nothing would keep them from missing a phase.
    Int isFirstWarp = op->getParentOfType<RoleOp>().getWarps() == 1
                          ? builder.i1(true)
                          : kernel.getWarpInRole(builder, op) == 0;
    builder.ifThen(isFirstWarp, [&] {
      waitUntilFree(builder, ring, slot);
      builder.onElectedThread([&] {
        emitExpectation(builder, ring, slot);
        if (op.getPieces() == 1)
          emitCopies(builder, op, ring, slot, builder.i32(0));
      });
      if (op.getPieces() == 1)
        return;
      Int lane = builder.wrap(kernel.lane);
      builder.syncWarp();
      builder.ifThen(lane < static_cast<int64_t>(op.getPieces()),
                     [&] { emitCopies(builder, op, ring, slot, lane); });
    });
    rewriter.eraseOp(op);
    return success();
  }

private:
  static void emitExpectation(NVVMBuilder &builder, RingOp ring, Slot slot) {
    int64_t bytes = 0;
    for (SharedType tile : ring.getType().getTiles())
      bytes += tile.getLayout().getBytes();
    Value barrier = builder.sharedPointer(slot.fullBarrier);
    builder.create<NVVM::MBarrierArriveExpectTxOp>(
        builder.getOpBuilder().getI64Type(), barrier, builder.i32(bytes),
        NVVM::MemScopeKind::CTA, /*relaxed=*/false, /*predicate=*/Value());
  }

  void emitCopies(NVVMBuilder &builder, RingFillOp op, RingOp ring, Slot slot,
                  Int piece) const {
    Value barrier = builder.sharedPointer(slot.fullBarrier);
    const RingPlan &plan = kernel.getRingPlan(ring);
    for (auto [index, tile] : llvm::enumerate(ring.getType().getTiles())) {
      // The sharers of a copy each fetch some of its lines for all.
      SharedLayout layout = tile.getLayout();
      int64_t numSharers = plan.countSharers(plan.multicast[index]);
      Sharers sharers =
          findSharers(builder, kernel, plan, plan.multicast[index]);
      Value mask = numSharers == 1
                       ? Value()
                       : sharers.mask.to(builder.getOpBuilder().getI16Type());
      int64_t ownLines =
          layout.lines / numSharers / static_cast<int64_t>(op.getPieces());
      SharedLayout box = {chooseBoxLines(ownLines), layout.getSwizzleBytes()};
      TensorMaps::Access source = kernel.tensorMaps.access(
          builder, op.getSources()[index], op.getIndices()[index], box,
          /*isStore=*/false);
      int64_t elementBytes = tile.getElementType().getIntOrFloatBitWidth() / 8;

      for (int64_t byte = 0; byte < layout.lineBytes; byte += box.lineBytes)
        for (int64_t first = 0; first < ownLines; first += box.lines) {
          Int line = sharers.index * ownLines + first;
          SmallVector<Value> coordinates = toValues(source.coordinates);
          coordinates[0] = source.coordinates[0] + byte / elementBytes;
          coordinates[1] = source.coordinates[1] + line;
          Int offset = layout.getLinearOffset(line + piece * ownLines,
                                              builder.i32(byte));
          emitCopy(builder, slot.tiles + plan.tileOffsets[index] + offset,
                   source.map, coordinates, barrier, mask, op.getStreaming());
        }
    }
  }

  /// Returns the tallest box that TMA allows and that divides `lines`.
  static int64_t chooseBoxLines(int64_t lines) {
    int64_t box = std::min(lines, tilework::TensorMapSpec::kMaxBoxExtent);
    while (lines % box != 0)
      box -= SharedLayout::kPeriodLines;
    return box;
  }

  static void emitCopy(NVVMBuilder &builder, Int destination, Value map,
                       ValueRange coordinates, Value barrier, Value mask,
                       bool isStreaming) {
    // What `createpolicy.fractional.L2::evict_first` returns.
    constexpr int64_t kEvictFirst = 0x12F0000000000000;
    Value policy = isStreaming ? builder.i64(kEvictFirst) : Value();
    Value pointer = builder.sharedPointer(destination, /*inCluster=*/true);
    builder.create<NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp>(
        pointer, map, coordinates, barrier, /*im2colOffsets=*/ValueRange(),
        mask, policy, NVVM::TMALoadMode::TILE, /*isCTAOnly=*/false,
        /*group=*/nullptr, /*predicate=*/Value());
  }
};

struct TakeLowering : KernelPattern<RingTakeOp> {
  using KernelPattern::KernelPattern;

  LogicalResult
  matchAndRewrite(RingTakeOp op, Operands,
                  ConversionPatternRewriter &rewriter) const override {
    NVVMBuilder builder(rewriter, op.getLoc());
    auto ring = op.getRing().getDefiningOp<RingOp>();
    Slot slot =
        advance(builder, kernel, ring, kernel.getVariables(op, ring).take);
    waitUntilFull(builder, ring, slot);
    SmallVector<Value> results = {slot.freeBarrier};
    for (int64_t offset : kernel.getRingPlan(ring).tileOffsets)
      results.push_back(slot.tiles + offset);
    rewriter.replaceOp(op, results);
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
    Slot slot =
        advance(builder, kernel, ring, kernel.getVariables(op, ring).fill);
    builder.ifThen(kernel.getThreadInRole(builder, op) == 0, [&] {
      waitUntilFree(builder, ring, slot);
      builder.write(builder.sharedPointer(slot.tiles),
                    builder.wrap(op.getValue()));
      emitArrival(builder, slot.fullBarrier);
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
    Slot slot =
        advance(builder, kernel, ring, kernel.getVariables(op, ring).take);
    waitUntilFull(builder, ring, slot);
    Int value = builder.read(builder.sharedPointer(slot.tiles));
    builder.syncWarp();
    emitRelease(builder, kernel, ring, slot.freeBarrier, builder.i1(true));
    rewriter.replaceOp(op, Value(builder.broadcast(value)));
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
    if (op.getAfter()) {
      builder.create<NVVM::WgmmaWaitGroupSyncOp>(op.getInFlight().value_or(0));
      exchangeUnreleased(builder, kernel, ring,
                         kernel.getVariables(op, ring).unreleased, barrier);
    } else {
      // One lane arrives for all, so all must be done with the slot.
      builder.syncWarp();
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
  patterns.add<FillLowering, ReceiveLowering, ReleaseLowering, SendLowering,
               TakeLowering>(converter, patterns.getContext(), kernel);
}
