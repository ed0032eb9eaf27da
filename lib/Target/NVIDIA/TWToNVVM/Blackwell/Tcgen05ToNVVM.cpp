//===- Tcgen05ToNVVM.cpp - MMAs as tcgen05 --------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// A pending tile lies in a buffer of tensor memory, which has two barriers. At
// the first, the warps tell the issuing thread that the buffer is ready: they
// have read the last sum, and written what they had in registers. At the
// second, a commit tells them that the MMAs are done. The two take turns, and
// so share their phase. A sum that is sent has the barriers of its ring's slot
// instead.

#include "TensorMemory.h"

#include "Conversion/Utils/ForwardOperand.h"
#include "Dialect/TW/Analysis/Sources.h"
#include "Dialect/TW/Analysis/SumChains.h"
#include "Target/NVIDIA/TWToNVVM/SharedOperand.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "tilework/Dialect/TWNV/TWNV.h"

using namespace mlir;
using namespace mlir::tw;

namespace {
/// What a pending tile lowers to. LLVM folds most of it away.
struct PendingSum {
  static PendingSum unpack(IntBuilder &builder, ValueRange values) {
    return {builder.wrap(values[0]), builder.wrap(values[1]),
            builder.wrap(values[2])};
  }
  void replace(ConversionPatternRewriter &rewriter, Operation *op) const {
    rewriter.replaceOpWithMultiple(
        op, {toValues({buffer, isStarted, isCommitted})});
  }

  /// Which of its chain's buffers it has.
  Int buffer;
  /// Whether an MMA has been issued, and a commit after the last one.
  Int isStarted, isCommitted;
};

/// The buffers of the chain to which an op belongs.
class SumBuffers {
public:
  SumBuffers(NVVMBuilder &builder, KernelLowering &kernel, Operation *op)
      : cores(builder, kernel, op), plan(kernel.plan.tensorMemory.sums.at(op)),
        builder(builder), kernel(kernel), op(op),
        variables(kernel.tensorVariables.at(op->getParentOfType<RoleOp>())) {}

  /// Returns a sum in a free buffer.
  PendingSum start() {
    Int buffer = builder.i32(0);
    if (plan.ring) {
      buffer = acquireSlot(builder, kernel, op, plan.ring).index;
    } else if (plan.buffers > 1) {
      for (int64_t other : llvm::seq<int64_t>(1, plan.buffers))
        buffer = select(getBit(variables.occupied, builder.i32(other)) == 0,
                        builder.i32(other), buffer);
      flipBit(variables.occupied, buffer);
    }
    return {buffer, builder.i1(false), builder.i1(false)};
  }

  void end(Int buffer) {
    if (plan.buffers > 1)
      flipBit(variables.occupied, buffer);
  }

  void announceReady(Int buffer) {
    cores.arrive(getReady(buffer), /*ctas=*/1,
                 kernel.readersOfWrites.contains(op));
  }

  void awaitReady(Int buffer) {
    cores.awaitArrivals(getReady(buffer), getBit(variables.phases, buffer),
                        kernel.readersOfWrites.contains(op),
                        "the other warps of its MMA");
  }

  /// Run by the issuing thread.
  void commit(Int buffer) { cores.commit(getReady(buffer) + kBarrierBytes); }

  /// Waits until the MMAs of a started sum are done.
  void finish(const PendingSum &sum) {
    builder.ifThen(!sum.isCommitted,
                   [&] { cores.onIssuingThread([&] { commit(sum.buffer); }); });
    emitWait(builder, kernel, getReady(sum.buffer) + kBarrierBytes,
             getBit(variables.phases, sum.buffer),
             /*nanoseconds=*/0, "its MMAs to finish");
    flipBit(variables.phases, sum.buffer);
    cores.fenceAfterSync();
  }

  TensorCores cores;
  const SumPlan &plan;

private:
  Int getReady(Int buffer) {
    return cores.locateBarriers(cores.getGroup(), buffer + plan.firstBarriers);
  }
  Int getBit(Value variable, Int buffer) {
    return (builder.read(variable) >> (buffer + plan.firstBarriers)) & 1;
  }
  void flipBit(Value variable, Int buffer) {
    builder.write(variable,
                  builder.read(variable) ^
                      (builder.i32(1) << (buffer + plan.firstBarriers)));
  }

  NVVMBuilder &builder;
  KernelLowering &kernel;
  Operation *op;
  KernelLowering::TensorVariables variables;
};

/// Returns a thread's registers of a sum, or zeros if no MMA has started it.
Value loadIfStarted(NVVMBuilder &builder, RankedTensorType tile, Int isStarted,
                    function_ref<Value()> emitLoad) {
  Int zeros = builder.wrap(builder.create<arith::ConstantOp>(
      builder.getOpBuilder().getZeroAttr(getShareType(tile))));
  // The pin keeps the registers from being cleared on both paths.
  return builder.branch(
      isStarted, zeros,
      [&] { return SmallVector<Int>{builder.wrap(emitLoad())}; },
      [&] {
        return SmallVector<Int>{
            builder.wrap(builder.create<twnv::PinOp>(Value(zeros)))};
      })[0];
}

struct TensorZeroPattern : KernelPattern<MmaZeroOp> {
  using KernelPattern::KernelPattern;

  LogicalResult
  matchAndRewrite(MmaZeroOp op, Operands,
                  ConversionPatternRewriter &rewriter) const override {
    NVVMBuilder builder(rewriter, op.getLoc());
    SumBuffers(builder, kernel, op).start().replace(rewriter, op);
    return success();
  }
};

struct TensorMmaPattern : KernelPattern<MmaOp> {
  using KernelPattern::KernelPattern;

  LogicalResult
  matchAndRewrite(MmaOp op, Operands operands,
                  ConversionPatternRewriter &rewriter) const override {
    NVVMBuilder builder(rewriter, op.getLoc());
    SumBuffers buffers(builder, kernel, op);
    TensorCores &cores = buffers.cores;
    bool addsToRegisters = isTile(op.getAcc().getType());
    PendingSum sum = addsToRegisters
                         ? buffers.start()
                         : PendingSum::unpack(builder, operands.getAcc());
    Int address = cores.locateBuffer(buffers.plan, sum.buffer);
    auto [m, n] = getInstructionShape(op.getTileType());
    Int addressOfA = address + countTensorColumns(m, n);

    // A later step needs no meeting, unless other warps supply its operands.
    Int meets = builder.i1(false);
    if (!buffers.plan.ring) {
      bool alwaysMeets = op.readsRegistersInFlight() || op.getCtaGroup() == 2;
      meets = alwaysMeets ? builder.i1(true) : !sum.isStarted;
      if (alwaysMeets)
        builder.ifThen(sum.isStarted, [&] { buffers.finish(sum); });
    }
    if (addsToRegisters)
      cores.storeSum(address, operands.getAcc().front());
    if (op.readsRegistersInFlight())
      cores.storeOperand(addressOfA, op, operands.getA().front());
    if (addsToRegisters || op.readsRegistersInFlight())
      builder.create<NVVM::Tcgen05WaitOp>(NVVM::Tcgen05WaitKind::STORE);
    builder.ifThen(meets, [&] { buffers.announceReady(sum.buffer); });

    bool commits = kernel.lastMmas.contains(op);
    builder.ifThen(cores.isIssuer(), [&] {
      builder.ifThen(meets, [&] { buffers.awaitReady(sum.buffer); });
      builder.onElectedThread([&] {
        cores.fenceAfterSync();
        issue(builder, cores, op, operands, address, addressOfA,
              addsToRegisters ? builder.i1(true) : sum.isStarted);
        if (commits)
          buffers.commit(sum.buffer);
      });
    });
    PendingSum{sum.buffer, builder.i1(true), builder.i1(commits)}.replace(
        rewriter, op);
    return success();
  }

  static void issue(NVVMBuilder &builder, TensorCores &cores, MmaOp op,
                    Operands operands, Int address, Int addressOfA,
                    Int accumulates) {
    auto [a, b] =
        describeOperands(builder, op, operands.getA().front(),
                         operands.getB().front(), /*forTcgen05=*/true);
    auto [m, n] = getInstructionShape(op.getTileType());
    int64_t height = cast<WgmmaLayoutAttr>(op.getTileType().getEncoding())
                         .getHeight(),
            depth = op.getShapeOfA()[1];
    Value descriptor = builder.i32(InstructionDescriptor{
        height * (op.spansReplicas() ? 2 : 1) * op.getCtaGroup(), n,
        op.getElementType().isBF16(), !a || !a->isTransposed(),
        !b.isTransposed()}
                                       .encode());
    NVVM::Tcgen05MMAKind kind = op.getElementType().isFloat(8)
                                    ? NVVM::Tcgen05MMAKind::F8F6F4
                                    : NVVM::Tcgen05MMAKind::F16;
    for (int64_t k = 0; k < depth; k += op.getInstructionDepth()) {
      for (int64_t row = 0; row < m; row += height) {
        int64_t block = row / WgmmaLayoutAttr::kBlockRows;
        Value sum = cores.toPointer(
            address + locateTensorBlock(block, countBlockColumns(n)));
        Value left =
            a ? Value(a->describe(row, k))
              : cores.toPointer(
                    addressOfA +
                    (locateTensorBlock(block, countBlockColumns(depth / 2)) +
                     k / 2));
        Value right = b.describe(0, k);
        builder.create<NVVM::Tcgen05MMAOp>(
            kind, cores.getCtaGroup(), NVVM::Tcgen05MMACollectorOp::DISCARD,
            /*aShift=*/false, sum, left, right, descriptor,
            k == 0 ? accumulates : builder.i1(true),
            /*scaleInputD=*/Value(), /*disableOutputLane=*/Value());
      }
    }
  }
};

struct TensorAwaitPattern : KernelPattern<AwaitOp> {
  using KernelPattern::KernelPattern;

  LogicalResult
  matchAndRewrite(AwaitOp op, Operands operands,
                  ConversionPatternRewriter &rewriter) const override {
    NVVMBuilder builder(rewriter, op.getLoc());
    SumBuffers buffers(builder, kernel, op);
    PendingSum sum = PendingSum::unpack(builder, operands.getSum());
    RankedTensorType tile = op.getType();
    Value registers = loadIfStarted(builder, tile, sum.isStarted, [&] {
      buffers.finish(sum);
      Int zero = builder.i32(0);
      return buffers.cores.load(buffers.plan, sum.buffer, tile, zero, zero);
    });
    buffers.end(sum.buffer);
    rewriter.replaceOpWithNewOp<FromVectorOp>(op, tile, registers);
    return success();
  }
};

/// One warp cannot clear a sum, so a word in the slot says if there is any.
struct SumSendPattern : KernelPattern<MmaSendOp> {
  using KernelPattern::KernelPattern;

  LogicalResult
  matchAndRewrite(MmaSendOp op, Operands operands,
                  ConversionPatternRewriter &rewriter) const override {
    NVVMBuilder builder(rewriter, op.getLoc());
    TensorCores cores(builder, kernel, op.getOperation());
    PendingSum sum = PendingSum::unpack(builder, operands.getSum());
    RingSlot slot = locateSlot(
        builder, kernel, op.getRing().getDefiningOp<RingOp>(), sum.buffer);
    builder.onElectedThread([&] {
      builder.write(builder.sharedPointer(slot.tiles),
                    sum.isStarted.to(rewriter.getI32Type()));
      builder.arrive(slot.fullBarrier);
      builder.ifThen(cores.isIssuer(), [&] { cores.commit(slot.fullBarrier); });
    });
    rewriter.eraseOp(op);
    return success();
  }
};

struct SumReceivePattern : KernelPattern<MmaReceiveOp> {
  using KernelPattern::KernelPattern;

  LogicalResult
  matchAndRewrite(MmaReceiveOp op, Operands,
                  ConversionPatternRewriter &rewriter) const override {
    NVVMBuilder builder(rewriter, op.getLoc());
    TensorCores cores(builder, kernel, op.getOperation());
    auto ring = op.getRing().getDefiningOp<RingOp>();
    const SumPlan &plan = kernel.plan.tensorMemory.sums.at(ring);
    RankedTensorType tile = op.getType();
    auto [row, column] =
        divMod(op.getPart() ? builder.wrap(op.getPart()) : builder.i32(0),
               plan.tile.getDimSize(1) / tile.getDimSize(1));
    Int m = row * tile.getDimSize(0), n = column * tile.getDimSize(1);
    if (cast<WgmmaLayoutAttr>(tile.getEncoding()).getTransposed())
      std::swap(m, n);

    RingSlot slot = takeSlot(builder, kernel, op, ring);
    Int isStarted =
        builder.wrap(builder.create<LLVM::LoadOp>(
            rewriter.getI32Type(), builder.sharedPointer(slot.tiles))) != 0;
    Value registers = loadIfStarted(builder, tile, isStarted, [&] {
      cores.fenceAfterSync();
      return cores.load(plan, slot.index, tile, m / WgmmaLayoutAttr::kBlockRows,
                        n);
    });
    cores.fenceBeforeSync();
    builder.syncWarp();
    emitRelease(builder, kernel, ring, slot.freeBarrier, builder.i1(true));
    rewriter.replaceOpWithNewOp<FromVectorOp>(op, tile, registers);
    return success();
  }
};

/// Returns true if each path from an MMA leads to an await before any other
/// MMA.
bool isAwaitedNext(MmaOp mma) {
  SetVector<Value> sums;
  sums.insert(mma.getSum());
  for (size_t i = 0; i < sums.size(); ++i) {
    for (OpOperand &use : sums[i].getUses()) {
      if (isa<MmaOp, MmaSendOp>(use.getOwner()))
        return false;
      sums.insert_range(getForwarded(use));
    }
  }
  return true;
}

/// Returns true unless TMA alone writes the slot of a shared operand.
bool mayBeWrittenByThreads(KernelLowering &kernel, RoleOp role, Value operand) {
  if (!isa<SharedType>(operand.getType()))
    return false;
  RingOp ring = findRing(operand);
  auto clears = [&](Operation *op) {
    if (!isa<SharedClearOp>(op))
      return false;
    RingOp cleared = findRing(op->getOperand(0));
    return !cleared || cleared == ring;
  };
  return !ring || kernel.getRingPlan(ring).isWritten ||
         !kernel.getCopy(ring).usesAsyncProxy() ||
         containsIf(role->getParentOp(), clears);
}

struct Tcgen05Lowering : MmaLowering {
  bool isAsynchronous() const override { return true; }

  void prepare(KernelLowering &kernel, RoleOp role) const override {
    emitTensorVariables(kernel, role);
    // A commit at the await would wait for later MMAs too.
    role.walk([&](MmaOp mma) {
      if (isAwaitedNext(mma))
        kernel.lastMmas.insert(mma);
      if (mayBeWrittenByThreads(kernel, role, mma.getA()) ||
          mayBeWrittenByThreads(kernel, role, mma.getB()))
        kernel.readersOfWrites.insert(mma);
    });
  }

  void populate(TypeConverter &converter, RewritePatternSet &patterns,
                KernelLowering &kernel) const override {
    converter.addConversion([](PendingType type, SmallVectorImpl<Type> &types) {
      Builder builder(type.getContext());
      types.append(
          {builder.getI32Type(), builder.getI1Type(), builder.getI1Type()});
      return success();
    });
    patterns.add<SumReceivePattern, SumSendPattern, TensorAwaitPattern,
                 TensorMmaPattern, TensorZeroPattern>(
        converter, patterns.getContext(), kernel);
    patterns.add<ForwardOperand<SettleOp>>(converter, patterns.getContext());
  }
};
} // namespace

const MmaLowering &tw::getTcgen05Lowering() {
  static const Tcgen05Lowering lowering;
  return lowering;
}
