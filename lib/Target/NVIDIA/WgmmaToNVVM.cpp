//===- WgmmaToNVVM.cpp - Products as wgmma --------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// A pending product lowers to a thread's registers and a flag that says whether
// they hold a sum yet.

#include "KernelLowering.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "tilework/Dialect/TWNV/TWNV.h"

using namespace mlir;
using namespace mlir::tw;

namespace {
/// The M of one instruction, and the bits that its K spans.
constexpr int64_t kInstructionM = 64;
constexpr int64_t kInstructionBits = 256;

/// A shared tile as the A or B operand of `wgmma`. Its outer dimension is the
/// one that is not summed over.
class Operand {
public:
  Operand(SharedType type, unsigned summedDim, Int address, Int firstOuter)
      : layout(type.getLayout()),
        elementBytes(type.getElementType().getIntOrFloatBitWidth() / 8),
        isKMajor(type.getContiguousDim() == summedDim) {
    IntBuilder &builder = address.getBuilder();
    // A descriptor has 14 bits for the start, which drops the CTA's rank.
    Int start = address + getOffset(firstOuter, builder.i32(0));
    descriptor = ((start >> 4) & 0x3FFF).toI64() | getConstantFields();
  }

  bool isTransposed() const { return !isKMajor; }

  /// Returns the descriptor of the block that starts at (`outer`, `k`).
  Int describe(int64_t outer, int64_t k) const {
    return descriptor + (getOffset(outer, k) >> 4);
  }

private:
  template <typename T>
  T getOffset(T outer, T k) const {
    return isKMajor ? layout.getLinearOffset(outer, k * elementBytes)
                    : layout.getLinearOffset(k, outer * elementBytes);
  }

  /// See "Matrix Descriptor Format" in the PTX manual.
  int64_t getConstantFields() const {
    uint64_t swizzle = layout.getSwizzleBytes();
    // A K-major block lies within one panel and ignores the leading offset.
    uint64_t leadingOffset = isKMajor ? 16 : layout.getPanelBytes();
    uint64_t strideOffset = SharedLayout::kPeriodLines * swizzle;
    uint64_t mode = swizzle == 128 ? 1 : swizzle == 64 ? 2 : 3;
    return static_cast<int64_t>((leadingOffset >> 4) << 16 |
                                (strideOffset >> 4) << 32 | mode << 62);
  }

  SharedLayout layout;
  int64_t elementBytes;
  bool isKMajor;
  Int descriptor;
};

/// Returns the four words of each instruction's A operand, by K step and then
/// by block of rows. They are pinned, because they must be written before the
/// fence.
SmallVector<Value> prepareFragments(IntBuilder &builder, Value a, int64_t steps,
                                    int64_t blocks) {
  constexpr int64_t kWords = 4;
  OpBuilder &opBuilder = builder.getOpBuilder();
  VectorType share = getShareType(a.getType());
  RegisterLayout layout = getLayout(a.getType());
  Value words = builder.create<twnv::PinOp>(builder.create<vector::BitCastOp>(
      VectorType::get(share.getNumElements() / 2, opBuilder.getF32Type()),
      builder.create<ToVectorOp>(share, a)));
  SmallVector<Value> fragments;
  for (int64_t step : llvm::seq(steps))
    for (int64_t block : llvm::seq(blocks)) {
      int64_t first =
          layout.findRegister({block * kInstructionM, step * 16}) / 2;
      fragments.push_back(builder.create<vector::BitCastOp>(
          VectorType::get(kWords, opBuilder.getI32Type()),
          builder.create<vector::ExtractStridedSliceOp>(words, first, kWords,
                                                        1)));
    }
  return fragments;
}

struct SettleLowering : KernelPattern<SettleOp> {
  using KernelPattern::KernelPattern;

  LogicalResult
  matchAndRewrite(SettleOp op, Operands,
                  ConversionPatternRewriter &rewriter) const override {
    IntBuilder builder(rewriter, op.getLoc());
    Value share =
        builder.create<ToVectorOp>(getShareType(op.getType()), op.getTile());
    Value pinned = builder.create<twnv::PinOp>(share);
    builder.create<twnv::CutOp>();
    rewriter.replaceOpWithNewOp<FromVectorOp>(op, op.getType(), pinned);
    return success();
  }
};

struct ZeroLowering : KernelPattern<MmaZeroOp> {
  using KernelPattern::KernelPattern;

  LogicalResult
  matchAndRewrite(MmaZeroOp op, Operands,
                  ConversionPatternRewriter &rewriter) const override {
    IntBuilder builder(rewriter, op.getLoc());
    Value registers =
        builder.create<LLVM::UndefOp>(getShareType(op.getType().getTile()));
    SmallVector<Value> pending = {registers, builder.i1(false)};
    rewriter.replaceOpWithMultiple(op, {pending});
    return success();
  }
};

struct MmaLowering : KernelPattern<MmaOp> {
  using KernelPattern::KernelPattern;

  LogicalResult
  matchAndRewrite(MmaOp op, Operands operands,
                  ConversionPatternRewriter &rewriter) const override {
    IntBuilder builder(rewriter, op.getLoc());
    RankedTensorType tile = op.getTileType();
    VectorType share = getShareType(tile);
    Value registers = operands.getAcc().front(),
          hasSum = operands.getAcc().back();
    if (isTile(op.getAcc().getType())) {
      registers = builder.create<twnv::PinOp>(
          builder.create<ToVectorOp>(share, registers));
      hasSum = builder.i1(true);
    }

    Int part = op.getPart() ? builder.wrap(op.getPart()) : builder.i32(0);
    auto [row, column] =
        divMod(part, op.getProductShape()[1] / tile.getDimSize(1));
    std::optional<Operand> a;
    if (auto shared = dyn_cast<SharedType>(op.getA().getType()))
      a.emplace(shared, /*summedDim=*/1, builder.wrap(operands.getA().front()),
                row * tile.getDimSize(0));
    Operand b(cast<SharedType>(op.getB().getType()), op.getSummedDimOfB(),
              builder.wrap(operands.getB().front()),
              column * tile.getDimSize(1));
    bool isSwapped = cast<WgmmaLayoutAttr>(tile.getEncoding()).getTransposed();
    if (a && isSwapped)
      std::swap(*a, b);

    // Each block of 64 rows has its own run of registers.
    int64_t numBlocks = tile.getDimSize(isSwapped) / kInstructionM;
    int64_t blockSize = share.getNumElements() / numBlocks;
    SmallVector<Value> blocks;
    for (int64_t block : llvm::seq(numBlocks))
      blocks.push_back(rewriter.createOrFold<vector::ExtractStridedSliceOp>(
          op.getLoc(), registers, block * blockSize, blockSize, 1));

    Type element = op.getElementType();
    int64_t depth = kInstructionBits / element.getIntOrFloatBitWidth(),
            steps = op.getShapeOfA()[1] / depth;
    SmallVector<Value> fragments;
    if (!a)
      fragments = prepareFragments(builder, op.getA(), steps, numBlocks);
    builder.create<NVVM::WgmmaFenceAlignedOp>();
    for (int64_t step : llvm::seq(steps)) {
      Value descriptorB = b.describe(0, step * depth);
      for (int64_t block : llvm::seq(numBlocks))
        blocks[block] = builder.create<twnv::WgmmaOp>(
            element,
            a ? Value(a->describe(block * kInstructionM, step * depth))
              : fragments[step * numBlocks + block],
            descriptorB, blocks[block], hasSum, a && a->isTransposed(),
            b.isTransposed());
      hasSum = builder.i1(true);
    }
    builder.create<NVVM::WgmmaGroupSyncAlignedOp>();

    for (auto [index, block] : llvm::enumerate(blocks))
      registers = rewriter.createOrFold<vector::InsertStridedSliceOp>(
          op.getLoc(), block, registers,
          static_cast<int64_t>(index) * blockSize, 1);
    SmallVector<Value> pending = {registers, hasSum};
    rewriter.replaceOpWithMultiple(op, {pending});
    return success();
  }
};

struct AwaitLowering : KernelPattern<AwaitOp> {
  using KernelPattern::KernelPattern;

  LogicalResult
  matchAndRewrite(AwaitOp op, Operands operands,
                  ConversionPatternRewriter &rewriter) const override {
    NVVMBuilder builder(rewriter, op.getLoc());
    Value registers = builder.create<twnv::WgmmaWaitOp>(
        op.getInFlight().value_or(0), operands.getSum()[0]);
    emitDeferredReleases(builder, kernel, op);

    // The pin keeps this a branch, which costs less than a select per register.
    auto emitZeros = [&] {
      Value zeros = builder.create<arith::ConstantOp>(
          rewriter.getZeroAttr(registers.getType()));
      return builder.wrap(builder.create<twnv::PinOp>(zeros)->getResults());
    };
    Int isEmpty = !builder.wrap(operands.getSum()[1]);
    Value sum =
        builder.ifThenElse(isEmpty, emitZeros, builder.wrap(registers))[0];
    rewriter.replaceOpWithNewOp<FromVectorOp>(op, op.getType(), sum);
    return success();
  }
};
} // namespace

void tw::populateWgmmaConversions(TypeConverter &converter,
                                  RewritePatternSet &patterns,
                                  KernelLowering &kernel) {
  converter.addConversion([](PendingType type, SmallVectorImpl<Type> &types) {
    types.append(
        {getShareType(type.getTile()), IntegerType::get(type.getContext(), 1)});
    return success();
  });
  patterns.add<AwaitLowering, MmaLowering, SettleLowering, ZeroLowering>(
      converter, patterns.getContext(), kernel);
}
