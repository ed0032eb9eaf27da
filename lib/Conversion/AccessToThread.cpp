//===- AccessToThread.cpp - Loads and stores of shares --------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ThreadPatterns.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::tw;

namespace {
/// Finds this thread's elements of a tile in a memref.
class TileAccess {
public:
  TileAccess(IntBuilder &builder, Operation *op, const RegisterLayout &layout,
             Value memref, ValueRange origin)
      : builder(builder), layout(layout), memref(memref),
        firstTileDim(origin.size() - layout.getRank()),
        thread(emitThreadIndex(op)) {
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
    sizes[firstTileDim] =
        min(sizes[firstTileDim], builder.atLeastZero(end).toIndex());
  }

  /// Leaves out the columns from `end` on.
  void stopAtColumn(Int end) {
    sizes.back() = min(sizes.back(), builder.atLeastZero(end).toIndex());
  }

  /// Leaves out everything, unless this thread is the first of those that hold
  /// the same elements.
  void skipCopies() {
    sizes.back() = select(layout.getCopy(thread) == 0, sizes.back(), 0);
  }

  Value load(VectorType type) {
    Value zero = builder.create<arith::ConstantOp>(
        builder.getOpBuilder().getZeroAttr(type.getElementType()));
    SmallVector<Value> elements;
    for (int64_t element : llvm::seq(getNumElements())) {
      SmallVector<Value> indices;
      Int inBounds = locate(element, indices);
      auto read = [&] {
        return builder.wrap(
            builder.create<memref::LoadOp>(memref, indices)->getResults());
      };
      elements.push_back(
          builder.ifThenElse(inBounds, read, builder.wrap(zero))[0]);
    }
    return builder.create<vector::FromElementsOp>(type, elements);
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
  Value memref;
  size_t firstTileDim;
  Int thread;
  SmallVector<Int> firsts, sizes;
};

struct LoadLowering : OpConversionPattern<LoadOp> {
  using OpConversionPattern::OpConversionPattern;

  LogicalResult
  matchAndRewrite(LoadOp op, OpAdaptor,
                  ConversionPatternRewriter &rewriter) const override {
    IntBuilder builder(rewriter, op.getLoc());
    TileAccess access(builder, op, getLayout(op.getType()), op.getMemref(),
                      op.getIndices());
    rewriter.replaceOp(op, access.load(getShareType(op.getType())));
    return success();
  }
};

struct QLoadLowering : OpConversionPattern<QLoadOp> {
  using OpConversionPattern::OpConversionPattern;

  LogicalResult
  matchAndRewrite(QLoadOp op, OpAdaptor,
                  ConversionPatternRewriter &rewriter) const override {
    IntBuilder builder(rewriter, op.getLoc());
    TileAccess access(builder, op, op.getType().getLayout(), op.getSource(),
                      op.getIndices());
    access.stopAt(op.getRowEnd());
    access.stopAtColumn(builder.wrap(op.getIndices().back()) +
                        op.getType().getShape()[1]);
    rewriter.replaceOp(op, access.load(getShareType(op.getType())));
    return success();
  }
};

struct StoreLowering : OpConversionPattern<StoreOp> {
  using OpConversionPattern::OpConversionPattern;

  LogicalResult
  matchAndRewrite(StoreOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    IntBuilder builder(rewriter, op.getLoc());
    TileAccess access(builder, op, getLayout(op.getTile().getType()),
                      op.getMemref(), op.getIndices());
    access.stopAt(op.getRowEnd());
    access.skipCopies();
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

} // namespace

void tw::populateAccessPatterns(const TypeConverter &converter,
                                RewritePatternSet &patterns) {
  patterns.add<LoadLowering, QLoadLowering, StoreLowering>(
      converter, patterns.getContext());
}
