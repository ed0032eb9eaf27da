//===- RowScalesToThread.cpp - Scales in a warp's lanes -------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A buffer lowers to a vector of slots: row r lies in slot r / W of lane
// r % W, in a warp of W lanes. A disabled one has a single slot, with the
// scale.
//
//===----------------------------------------------------------------------===//

#include "ThreadPatterns.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tw;

VectorType tw::getSlotsType(RowScalesType type, int64_t lanes) {
  return VectorType::get(
      type.getEnabled() ? llvm::divideCeilSigned(type.getRows(), lanes) : 1,
      Float32Type::get(type.getContext()));
}

/// Gives each of `registers` of a tile the factor of its coordinate
/// along `dim`, plus `firstRow`. Each distinct coordinate costs one shuffle.
static Value gather(OpBuilder &opBuilder, Operation *op, int64_t lanes,
                    Value slots, const RegisterLayout &layout, unsigned dim,
                    int64_t firstRow, ArrayRef<int64_t> registers) {
  IntBuilder builder(opBuilder, op->getLoc());
  auto type = VectorType::get(static_cast<int64_t>(registers.size()),
                              opBuilder.getF32Type());
  auto getSlot = [&](int64_t slot) {
    return builder.wrap(builder.create<vector::ExtractOp>(slots, slot));
  };
  if (!cast<RowScalesType>(op->getOperand(0).getType()).getEnabled())
    return builder.create<vector::BroadcastOp>(type, getSlot(0));

  Int own = layout.getOffset(
      dim, kThread, builder.getLinearThreadIndex().to(opBuilder.getI32Type()));
  int64_t lastOwn = layout.getOffset(dim, kThread, layout.getNumThreads() - 1);
  DenseMap<int64_t, Value> byRow;
  SmallVector<Value> factors;
  for (int64_t index : registers) {
    int64_t row = firstRow + layout.getOffset(dim, kRegister, index);
    Value &factor = byRow[row];
    if (!factor) {
      // The slot may depend on the warp, but all lanes of a warp need the same.
      Int slot = getSlot(row / lanes);
      for (int64_t later :
           llvm::seq(row / lanes + 1, (row + lastOwn) / lanes + 1))
        slot = select(own + row >= later * lanes, getSlot(later), slot);
      Value lane = (own + row) % lanes;
      factor = builder
                   .create<gpu::ShuffleOp>(slot, lane, builder.i32(lanes),
                                           gpu::ShuffleMode::IDX)
                   .getShuffleResult();
    }
    factors.push_back(factor);
  }
  return builder.create<vector::FromElementsOp>(type, factors);
}

/// Returns the first op of its block that uses `op` or holds a use, or else
/// `op`.
static Operation *findFirstUser(Operation *op) {
  Operation *first = nullptr;
  for (Operation *user : op->getUsers()) {
    Operation *holder = op->getBlock()->findAncestorOpInBlock(*user);
    if (!holder)
      return op;
    if (!first || holder->isBeforeInBlock(first))
      first = holder;
  }
  return first ? first : op;
}

namespace {
struct ScalesLoadLowering : WarpPattern<RowScalesLoadOp> {
  using WarpPattern::WarpPattern;

  LogicalResult
  matchAndRewrite(RowScalesLoadOp op, OpAdaptor,
                  ConversionPatternRewriter &rewriter) const override {
    VectorType type = getSlotsType(op.getType(), lanes);
    if (!op.getType().getEnabled()) {
      rewriter.replaceOpWithNewOp<vector::BroadcastOp>(op, type, op.getScale());
      return success();
    }

    IntBuilder builder(rewriter, op.getLoc());
    Value source = op.getSource();
    Int length = builder.pure<memref::DimOp>(source, source, 0),
        lane = builder.getLinearThreadIndex() % lanes;
    Value zero = builder.create<arith::ConstantOp>(rewriter.getF32FloatAttr(0));
    auto toIndex = [&](Value value) {
      return builder.pure<arith::IndexCastOp>(value, length.getType(), value);
    };
    // A negative row compares as a large one.
    Int end = min(builder.atLeastZero(op.getEnd()).toIndex(), length);
    // The first arithmetic waits for the loads, so it goes past any mainloop.
    // With a scale, that would take further registers.
    Type element = getElementTypeOrSelf(source);
    bool widensLate =
        !element.isF32() && matchPattern(op.getScale(), m_OneFloat());
    Value none =
        builder.create<arith::ConstantOp>(rewriter.getZeroAttr(element));
    // Beside a zero that it can see, LLVM would widen in the load's branch.
    // This one depends on the first row, so it holds no register in between.
    if (widensLate) {
      Int sum = length.toI64() + builder.wrap(op.getFirst()).toI64();
      none = builder.create<arith::BitcastOp>(
          element, (sum >> 63).to(rewriter.getI16Type()));
    }
    SmallVector<std::pair<Int, Value>> loaded;
    for (int64_t slot : llvm::seq(type.getNumElements())) {
      Int row = toIndex(op.getFirst()) + lane + slot * lanes,
          isInside = row < end;
      auto load = [&] {
        return builder.wrap(
            builder.create<memref::LoadOp>(source, Value(row))->getResults());
      };
      loaded.emplace_back(
          isInside, builder.ifThenElse(isInside, load, builder.wrap(none))[0]);
    }

    if (widensLate)
      rewriter.setInsertionPoint(findFirstUser(op));
    SmallVector<Value> slots;
    for (auto [isInside, raw] : loaded) {
      Value wide = raw.getType().isF32()
                       ? raw
                       : builder.create<arith::ExtFOp>(zero.getType(), raw);
      if (!widensLate)
        wide = select(isInside,
                      builder.pure<arith::MulFOp>(wide, op.getScale(), wide),
                      builder.wrap(zero));
      slots.push_back(wide);
    }
    rewriter.replaceOpWithNewOp<vector::FromElementsOp>(op, type, slots);
    return success();
  }
};

/// `kPerGroup` is the number of elements for each 8 rows.
template <typename OpTy, int64_t kPerGroup>
struct StageLowering : WarpPattern<OpTy> {
  using WarpPattern<OpTy>::WarpPattern;

  LogicalResult
  matchAndRewrite(OpTy op, typename OpTy::Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    int64_t length = op.getType().getNumElements();
    RegisterLayout layout =
        WgmmaLayoutAttr::get(op.getContext(), /*transposed=*/true)
            .expand({length / kPerGroup * 8, 64});
    SmallVector<int64_t> registers;
    for (int64_t index : llvm::seq(length))
      registers.push_back(index / kPerGroup * 4 + index % kPerGroup);
    rewriter.replaceOp(
        op, gather(rewriter, op, this->lanes, adaptor.getScales(), layout,
                   /*dim=*/0, op.getStageRowAttr().getInt(), registers));
    return success();
  }
};

struct SpreadLowering : WarpPattern<RowScalesSpreadOp> {
  using WarpPattern::WarpPattern;

  LogicalResult
  matchAndRewrite(RowScalesSpreadOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    RegisterLayout layout = getLayout(op.getType());
    rewriter.replaceOp(
        op, gather(rewriter, op, this->lanes, adaptor.getScales(), layout,
                   op.getDim(),
                   /*firstRow=*/0,
                   llvm::to_vector(llvm::seq(layout.getNumRegisters()))));
    return success();
  }
};
} // namespace

void tw::populateRowScalesPatterns(const TypeConverter &converter,
                                   RewritePatternSet &patterns, int64_t lanes) {
  patterns.add<ScalesLoadLowering, SpreadLowering,
               StageLowering<RowScalesFragmentOp, 4>,
               StageLowering<RowScalesPairsOp, 2>>(
      converter, patterns.getContext(), lanes);
}
