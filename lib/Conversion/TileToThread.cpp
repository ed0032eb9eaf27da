//===- TileToThread.cpp - Register tiles as per-thread vectors ------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Conversion/Passes.h"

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
/// Finds this thread's elements of a tile in a memref.
class TileAccess {
public:
  TileAccess(IntBuilder &builder, Operation *op, RankedTensorType tile,
             Value memref, ValueRange origin)
      : builder(builder), layout(getLayout(tile)),
        firstTileDim(origin.size() - tile.getRank()) {
    Int thread = emitThreadIndex(op);
    Type index = builder.getOpBuilder().getIndexType();
    for (auto [dim, start] : llvm::enumerate(origin)) {
      Int first = builder.pure<arith::IndexCastOp>(start, index, start);
      if (dim >= firstTileDim)
        first = first + layout.getOffset(dim - firstTileDim,
                                         RegisterLayout::Index::Thread, thread);
      firsts.push_back(first);
      sizes.push_back(builder.pure<memref::DimOp>(memref, memref, dim));
    }
  }

  /// Leaves out the rows from `end` on, if there is such a value.
  void stopAt(Value end) {
    if (!end)
      return;
    Int rows =
        builder.wrap(builder.create<arith::MaxSIOp>(end, builder.i32(0)));
    sizes[firstTileDim] = min(sizes[firstTileDim], rows.toIndex());
  }

  int64_t getNumElements() const { return layout.getNumRegisters(); }

  /// Computes the indices of an element, and returns whether they are in
  /// bounds.
  Int locate(int64_t element, SmallVectorImpl<Value> &indices) {
    Int inBounds = builder.i1(true);
    for (auto [dim, first, size] : llvm::enumerate(firsts, sizes)) {
      Int index = first;
      if (dim >= firstTileDim)
        index =
            index + layout.getOffset(dim - firstTileDim,
                                     RegisterLayout::Index::Register, element);
      // A negative index compares as a large one.
      inBounds = inBounds & (index < size);
      indices.push_back(index);
    }
    return inBounds;
  }

private:
  Int emitThreadIndex(Operation *op) {
    auto extent = [&](gpu::Dimension dim) {
      return builder.wrap(builder.create<gpu::BlockDimOp>(dim));
    };
    if (op->getParentOfType<KernelOp>())
      return builder.wrap(builder.create<gpu::ThreadIdOp>(gpu::Dimension::x));
    // A kernel's threads are checked at compile time, a function's only here.
    Int width = extent(gpu::Dimension::x), height = extent(gpu::Dimension::y);
    Int threads = width * height * extent(gpu::Dimension::z);
    builder.create<cf::AssertOp>(
        threads % layout.getNumThreads() == 0,
        "a tile's layout needs CTAs of a multiple of " +
            std::to_string(layout.getNumThreads()) + " threads");
    return builder.getLinearThreadIndex();
  }

  IntBuilder &builder;
  RegisterLayout layout;
  size_t firstTileDim;
  SmallVector<Int> firsts, sizes;
};

struct LoadLowering : OpConversionPattern<LoadOp> {
  using OpConversionPattern::OpConversionPattern;

  LogicalResult
  matchAndRewrite(LoadOp op, OpAdaptor,
                  ConversionPatternRewriter &rewriter) const override {
    IntBuilder builder(rewriter, op.getLoc());
    TileAccess access(builder, op, op.getType(), op.getMemref(),
                      op.getIndices());
    Value zero = builder.create<arith::ConstantOp>(
        rewriter.getZeroAttr(op.getType().getElementType()));
    SmallVector<Value> elements;
    for (int64_t element : llvm::seq(access.getNumElements())) {
      SmallVector<Value> indices;
      Int inBounds = access.locate(element, indices);
      auto load = [&] {
        return builder.wrap(
            builder.create<memref::LoadOp>(op.getMemref(), indices)
                ->getResults());
      };
      elements.push_back(
          builder.ifThenElse(inBounds, load, builder.wrap(zero))[0]);
    }
    rewriter.replaceOpWithNewOp<vector::FromElementsOp>(
        op, getShareType(op.getType()), elements);
    return success();
  }
};

struct StoreLowering : OpConversionPattern<StoreOp> {
  using OpConversionPattern::OpConversionPattern;

  LogicalResult
  matchAndRewrite(StoreOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    IntBuilder builder(rewriter, op.getLoc());
    TileAccess access(builder, op, op.getTile().getType(), op.getMemref(),
                      op.getIndices());
    access.stopAt(op.getRowEnd());
    for (int64_t element : llvm::seq(access.getNumElements())) {
      SmallVector<Value> indices;
      builder.ifThen(access.locate(element, indices), [&] {
        Value value =
            builder.create<vector::ExtractOp>(adaptor.getTile(), element);
        builder.create<memref::StoreOp>(value, op.getMemref(), indices);
      });
    }
    rewriter.eraseOp(op);
    return success();
  }
};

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

/// For an op that only changes the type under which registers are seen.
template <typename OpTy>
struct ForwardOperand : OpConversionPattern<OpTy> {
  using OpConversionPattern<OpTy>::OpConversionPattern;

  LogicalResult
  matchAndRewrite(OpTy op, typename OpTy::Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    rewriter.replaceOp(op, adaptor.getOperands());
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

void tw::populateTileToThreadTypeConversions(TypeConverter &converter) {
  converter.addConversion([](RankedTensorType type) -> std::optional<Type> {
    if (!isTile(type))
      return std::nullopt;
    return getShareType(type);
  });
  converter.addConversion(getSlotsType);
  // Pipeline ops may be lowered before or after the tiles they work on.
  converter.addSourceMaterialization([](OpBuilder &builder,
                                        RankedTensorType type, ValueRange share,
                                        Location loc) -> Value {
    return FromVectorOp::create(builder, loc, type, share.front());
  });
  converter.addTargetMaterialization([](OpBuilder &builder, VectorType type,
                                        ValueRange tile,
                                        Location loc) -> Value {
    return ToVectorOp::create(builder, loc, type, tile.front());
  });
}

void tw::populateTileToThreadPatterns(const TypeConverter &converter,
                                      RewritePatternSet &patterns) {
  patterns.add<CastLowering, ConstantLowering, ElementwiseLowering,
               ForwardOperand<FromVectorOp>, ForwardOperand<ToVectorOp>,
               LoadLowering, SplatLowering, StoreLowering>(
      converter, patterns.getContext());
  populateRowScalesPatterns(converter, patterns);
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
  auto getEncoding = [](Type type) {
    return isTile(type) ? cast<RankedTensorType>(type).getEncoding()
                        : Attribute();
  };
  if (!llvm::all_equal(llvm::map_range(tensors, getEncoding)))
    return op->emitOpError("mixes tiles of different layouts");
  return WalkResult::advance();
}

namespace {
struct ConvertTileToThreadPass
    : tw::impl::ConvertTileToThreadPassBase<ConvertTileToThreadPass> {
  void runOnOperation() override {
    if (getOperation()->walk(checkUseOfTiles).wasInterrupted())
      return signalPassFailure();

    TypeConverter converter;
    converter.addConversion([](Type type) { return type; });
    populateTileToThreadTypeConversions(converter);

    ConversionTarget target(getContext());
    target.markUnknownOpDynamicallyLegal([&](Operation *op) {
      if (auto function = dyn_cast<func::FuncOp>(op))
        return converter.isSignatureLegal(function.getFunctionType());
      return converter.isLegal(op);
    });
    target.addLegalOp<AwaitOp, MmaOp, StoreAsyncOp, SplitReduceOp,
                      PartialAccumulateOp, PartialAddOp, PartialStoreOp,
                      ForEachWorkOp, YieldOp>();

    RewritePatternSet patterns(&getContext());
    populateTileToThreadPatterns(converter, patterns);
    scf::populateSCFStructuralTypeConversions(converter, patterns);
    populateFunctionOpInterfaceTypeConversionPattern<func::FuncOp>(patterns,
                                                                   converter);
    populateCallOpTypeConversionPattern(patterns, converter);
    populateReturnOpTypeConversionPattern(patterns, converter);
    if (failed(applyPartialConversion(getOperation(), target,
                                      std::move(patterns))))
      signalPassFailure();
  }
};
} // namespace
