//===- TileToThread.cpp - Register tiles as per-thread vectors ------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Conversion/Passes.h"

#include "Conversion/Utils/ForwardOperand.h"
#include "Conversion/Utils/Refusal.h"
#include "Dialect/TW/Transforms/Checks.h"
#include "ThreadPatterns.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Func/Transforms/FuncConversions.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/Patterns.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/DialectConversion.h"
#include "tilework/Dialect/TW/IR/TW.h"

namespace mlir::tw {
#define GEN_PASS_DEF_CONVERTTILETOTHREADPASS
#include "tilework/Conversion/Passes.h.inc"
} // namespace mlir::tw

using namespace mlir;
using namespace mlir::tw;

namespace {
struct SplatLowering : OpConversionPattern<SplatOp> {
  using OpConversionPattern::OpConversionPattern;

  LogicalResult
  matchAndRewrite(SplatOp op, OpAdaptor,
                  ConversionPatternRewriter &rewriter) const override {
    rewriter.replaceOpWithNewOp<vector::BroadcastOp>(
        op, getShareType(op.getType()), op.getValue());
    return success();
  }
};

struct CastLowering : OpConversionPattern<CastOp> {
  using OpConversionPattern::OpConversionPattern;

  LogicalResult
  matchAndRewrite(CastOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    Value share = adaptor.getSource();
    VectorType from = getShareType(op.getSource().getType()),
               to = getShareType(op.getType());
    // Types of one width, such as f16 and bf16, meet in a wider one.
    if (from != to &&
        from.getElementTypeBitWidth() == to.getElementTypeBitWidth()) {
      from = from.clone(rewriter.getF32Type());
      share = arith::ExtFOp::create(rewriter, op.getLoc(), from, share);
    }
    if (from == to)
      rewriter.replaceOp(op, share);
    else if (from.getElementTypeBitWidth() < to.getElementTypeBitWidth())
      rewriter.replaceOpWithNewOp<arith::ExtFOp>(op, to, share);
    else
      rewriter.replaceOpWithNewOp<arith::TruncFOp>(op, to, share);
    return success();
  }
};

struct QZeroLowering : OpConversionPattern<QZeroOp> {
  using OpConversionPattern::OpConversionPattern;

  LogicalResult
  matchAndRewrite(QZeroOp op, OpAdaptor,
                  ConversionPatternRewriter &rewriter) const override {
    rewriter.replaceOpWithNewOp<arith::ConstantOp>(
        op, rewriter.getZeroAttr(getShareType(op.getType())));
    return success();
  }
};

struct QScaleLowering : OpConversionPattern<QScaleOp> {
  using OpConversionPattern::OpConversionPattern;

  LogicalResult
  matchAndRewrite(QScaleOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    IntBuilder builder(rewriter, op.getLoc());
    VectorType narrow = getShareType(op.getType()),
               wide = narrow.clone(rewriter.getF32Type());
    Value factors = builder.create<vector::BroadcastOp>(wide, op.getFactor());
    Value product = builder.create<arith::MulFOp>(
        builder.create<arith::ExtFOp>(wide, adaptor.getSource()), factors);
    rewriter.replaceOpWithNewOp<arith::TruncFOp>(op, narrow, product);
    return success();
  }
};

struct QMmaTileLowering : OpConversionPattern<QMmaTileOp> {
  using OpConversionPattern::OpConversionPattern;

  LogicalResult
  matchAndRewrite(QMmaTileOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    int64_t length = op.getType().getNumElements();
    int64_t step = op.getStripAttr().getInt() *
                       op.getBuffer().getType().getStepsPerStrip() +
                   op.getStepAttr().getInt();
    rewriter.replaceOpWithNewOp<vector::ExtractStridedSliceOp>(
        op, adaptor.getBuffer(), step * length, length, 1);
    return success();
  }
};

struct ConstantLowering : OpConversionPattern<arith::ConstantOp> {
  using OpConversionPattern::OpConversionPattern;

  LogicalResult
  matchAndRewrite(arith::ConstantOp op, OpAdaptor,
                  ConversionPatternRewriter &rewriter) const override {
    auto splat = dyn_cast<SplatElementsAttr>(op.getValue());
    if (!splat || !isTile(op.getType()))
      return rewriter.notifyMatchFailure(op, "not a splat tile");
    rewriter.replaceOpWithNewOp<arith::ConstantOp>(
        op, splat.resizeSplat(getShareType(op.getType())));
    return success();
  }
};

struct ElementwiseLowering : OpTraitConversionPattern<OpTrait::Elementwise> {
  using OpTraitConversionPattern::OpTraitConversionPattern;

  LogicalResult
  matchAndRewrite(Operation *op, ArrayRef<Value> operands,
                  ConversionPatternRewriter &rewriter) const override {
    FailureOr<Operation *> converted =
        convertOpResultTypes(op, operands, *getTypeConverter(), rewriter);
    if (failed(converted))
      return failure();
    rewriter.replaceOp(op, *converted);
    return success();
  }
};
} // namespace

void tw::populateTileToThreadTypeConversions(TypeConverter &converter,
                                             int64_t warpSize) {
  converter.addConversion([](RankedTensorType type) -> std::optional<Type> {
    if (!isTile(type))
      return std::nullopt;
    return getShareType(type);
  });
  converter.addConversion(
      [=](RowScalesType type) { return getSlotsType(type, warpSize); });
  converter.addConversion([](QBufferType type) { return getShareType(type); });
  // Pipeline ops may be lowered before or after the tiles they work on.
  converter.addSourceMaterialization([](OpBuilder &builder, Type type,
                                        ValueRange share,
                                        Location loc) -> Value {
    if (!isa<RankedTensorType, QBufferType>(type))
      return {};
    return FromVectorOp::create(builder, loc, type, share.front());
  });
  converter.addTargetMaterialization([](OpBuilder &builder, VectorType type,
                                        ValueRange tile,
                                        Location loc) -> Value {
    if (!isa<RankedTensorType, QBufferType>(tile.front().getType()))
      return {};
    return ToVectorOp::create(builder, loc, type, tile.front());
  });
}

void tw::populateTileToThreadPatterns(const TypeConverter &converter,
                                      RewritePatternSet &patterns,
                                      int64_t warpSize) {
  patterns.add<CastLowering, ConstantLowering, ElementwiseLowering,
               ForwardOperand<FromVectorOp>, ForwardOperand<ToVectorOp>,
               QMmaTileLowering, QScaleLowering, QZeroLowering, SplatLowering>(
      converter, patterns.getContext());
  populateAccessPatterns(converter, patterns);
  populateLayoutPatterns(converter, patterns);
  populateRowPatterns(converter, patterns, warpSize);
  populateRowScalesPatterns(converter, patterns, warpSize);
}

/// Rejects the uses of tiles that have no meaning for a single thread.
static WalkResult checkUseOfTiles(Operation *op) {
  SmallVector<Type> tensors;
  for (Type type :
       llvm::concat<Type>(op->getOperandTypes(), op->getResultTypes()))
    if (isa<TensorType>(type))
      tensors.push_back(type);
  if (llvm::none_of(tensors, isTile) ||
      isa_and_present<TWDialect, scf::SCFDialect, func::FuncDialect>(
          op->getDialect()))
    return WalkResult::advance();
  if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    if (isa<SplatElementsAttr>(constant.getValue()))
      return WalkResult::advance();
    return op->emitOpError("of a register tile must be a splat; read other "
                           "values with tw.load");
  }
  if (!op->hasTrait<OpTrait::Elementwise>())
    return op->emitOpError("cannot work on a register tile; only elementwise "
                           "ops, scf, func and tw ops can");
  if (!llvm::all_equal(llvm::map_range(tensors, getLayoutAttr)))
    return op->emitOpError("mixes tiles of different layouts");
  return WalkResult::advance();
}

namespace {
struct ConvertTileToThreadPass
    : tw::impl::ConvertTileToThreadPassBase<ConvertTileToThreadPass> {
  using Base::Base;

  void runOnOperation() override {
    if (warpSize != 32 && warpSize != 64) {
      emitError(getOperation()->getLoc(), "a warp has 32 or 64 lanes");
      return signalPassFailure();
    }
    if (getOperation()->walk(checkUseOfTiles).wasInterrupted() ||
        failed(checkLanes(getOperation(), warpSize, "this target")))
      return signalPassFailure();
    WalkResult result = getOperation()->walk([&](Operation *op) -> WalkResult {
      if (crossesWarps(op, warpSize))
        return op->emitOpError("passes values between warps; run "
                               "tw-expand-exchanges first");
      return WalkResult::advance();
    });
    if (result.wasInterrupted())
      return signalPassFailure();

    TypeConverter converter;
    converter.addConversion([](Type type) { return type; });
    populateTileToThreadTypeConversions(converter, warpSize);

    ConversionTarget target(getContext());
    target.markUnknownOpDynamicallyLegal([&](Operation *op) {
      if (auto function = dyn_cast<func::FuncOp>(op))
        return converter.isSignatureLegal(function.getFunctionType());
      return converter.isLegal(op);
    });
    target.addDynamicallyLegalOp<QLoadOp>([](QLoadOp load) {
      return isa<SharedType>(load.getSource().getType());
    });
    target
        .addLegalOp<AwaitOp, MmaOp, MmaReceiveOp, SettleOp, StoreAsyncOp,
                    SplitReduceOp, PartialAccumulateOp, PartialAddOp,
                    PartialLoadOp, PartialStoreOp, ForEachWorkOp, YieldOp,
                    ClusterSumOp, RingGatherOp, SharedLoadOp, SharedStoreOp>();

    RewritePatternSet patterns(&getContext());
    populateTileToThreadPatterns(converter, patterns, warpSize);
    scf::populateSCFStructuralTypeConversions(converter, patterns);
    populateFunctionOpInterfaceTypeConversionPattern<func::FuncOp>(patterns,
                                                                   converter);
    populateCallOpTypeConversionPattern(patterns, converter);
    populateReturnOpTypeConversionPattern(patterns, converter);
    if (failed(convertOrRefuse(getOperation(), target, std::move(patterns),
                               "for register tiles")))
      signalPassFailure();
  }
};
} // namespace
