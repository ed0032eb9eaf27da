//===- RowsToThread.cpp - Row ops on a thread's share ---------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ThreadPatterns.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <set>

using namespace mlir;
using namespace mlir::tw;

/// Returns, for each register of `wide`, that of `narrow` with the same row or
/// column, or else the same coordinates modulo its sizes.
static SmallVector<int64_t> matchRegisters(RankedTensorType wide,
                                           RankedTensorType narrow) {
  RegisterLayout from = getLayout(wide), to = getLayout(narrow);
  bool keepsColumns = wide.getRank() != narrow.getRank() &&
                      isa<ColumnsLayoutAttr>(narrow.getEncoding());
  return llvm::map_to_vector(
      llvm::seq(from.getNumRegisters()), [&](int64_t index) {
        return to.findRegister(ArrayRef(from.locateRegister(index))
                                   .slice(keepsColumns, narrow.getRank()));
      });
}

ThreadSplit::ThreadSplit(ArrayRef<RegisterLayout::Digit> digits,
                         int64_t lanes) {
  for (RegisterLayout::Digit digit : digits) {
    for (; digit.radix % 2 == 0 && lanes % (2 * digit.weight) == 0;
         digit.radix /= 2, digit.weight *= 2)
      laneBits.push_back(digit.weight);
    if (digit.radix > 1)
      rest.push_back(digit);
  }
}

void tw::combineLanes(IntBuilder &builder, MutableArrayRef<Value> values,
                      ArrayRef<int64_t> laneBits, int64_t lanes,
                      CombineFn combine) {
  for (int64_t distance : laneBits)
    for (Value &value : values)
      value = combine(value, builder
                                 .create<gpu::ShuffleOp>(
                                     value, static_cast<int32_t>(distance),
                                     static_cast<int32_t>(lanes),
                                     gpu::ShuffleMode::XOR)
                                 .getShuffleResult());
}

SmallVector<Value> tw::reduceInWarp(IntBuilder &builder, ReduceOp op,
                                    Value share, int64_t lanes) {
  auto combine = [&](Value lhs, Value rhs) {
    return vector::makeArithReduction(builder.getOpBuilder(), op.getLoc(),
                                      op.getKind(), lhs, rhs);
  };
  SmallVector<Value> results(getShareType(op.getType()).getNumElements());
  for (auto [index, target] : llvm::enumerate(
           matchRegisters(op.getSource().getType(), op.getType()))) {
    Value element =
        builder.create<vector::ExtractOp>(share, static_cast<int64_t>(index));
    results[target] =
        results[target] ? combine(results[target], element) : element;
  }
  combineLanes(builder, results,
               ThreadSplit(op.getThreadDigits(), lanes).laneBits, lanes,
               combine);
  return results;
}

/// Returns what this thread adds to each of its coordinates along `dim`.
static Int getOwnOffset(IntBuilder &builder, const RegisterLayout &layout,
                        unsigned dim) {
  return layout.getOffset(
      dim, kThread,
      builder.getLinearThreadIndex().to(builder.getOpBuilder().getI32Type()));
}

/// Returns what each register adds to its coordinate along `dim`.
static Value getRegisterOffsets(IntBuilder &builder,
                                const RegisterLayout &layout, unsigned dim) {
  return builder.create<arith::ConstantOp>(
      builder.getOpBuilder().getI32VectorAttr(llvm::map_to_vector(
          llvm::seq(layout.getNumRegisters()), [&](int64_t index) {
            return static_cast<int32_t>(
                layout.getOffset(dim, kRegister, index));
          })));
}

namespace {
/// A thread's columns, where they are equal runs at equal distances.
struct ColumnRuns {
  /// Returns none if they are not, are more than a word has bits, or are too
  /// few to pay for making the word.
  static std::optional<ColumnRuns> find(const RegisterLayout &layout) {
    constexpr size_t kFew = 16, kWordBits = 32;
    std::set<int64_t> offsets;
    for (int64_t index : llvm::seq(layout.getNumRegisters()))
      offsets.insert(layout.getOffset(1, kRegister, index));
    ColumnRuns runs = {0, 0, static_cast<int64_t>(offsets.size())};
    while (offsets.count(runs.length))
      ++runs.length;
    if (offsets.size() <= kFew || offsets.size() > kWordBits ||
        runs.length == runs.count)
      return std::nullopt;
    runs.stride = *offsets.upper_bound(runs.length);
    for (auto [rank, offset] : llvm::enumerate(offsets))
      if (offset % runs.stride >= runs.length ||
          runs.getRank(offset) != static_cast<int64_t>(rank))
        return std::nullopt;
    return runs;
  }

  int64_t getRank(int64_t offset) const {
    return offset / stride * length + offset % stride;
  }

  /// Returns a word for each of the limits, with a bit for each column below
  /// it.
  SmallVector<Int> selectBelow(IntBuilder &builder, Value limits) const {
    return llvm::map_to_vector(
        builder.wrap(
            builder.create<vector::ToElementsOp>(limits).getElements()),
        [&](Int limit) {
          Int below = limit / stride * length + min(limit % stride, length);
          return select(below < count,
                        (builder.i32(1) << min(below, count - 1)) - 1, -1);
        });
  }

  int64_t length, stride, count;
};

struct ReduceLowering : WarpPattern<ReduceOp> {
  using WarpPattern::WarpPattern;

  LogicalResult
  matchAndRewrite(ReduceOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    IntBuilder builder(rewriter, op.getLoc());
    rewriter.replaceOpWithNewOp<vector::FromElementsOp>(
        op, getShareType(op.getType()),
        reduceInWarp(builder, op, adaptor.getSource(), lanes));
    return success();
  }
};

struct BroadcastLowering : OpConversionPattern<BroadcastOp> {
  using OpConversionPattern::OpConversionPattern;

  LogicalResult
  matchAndRewrite(BroadcastOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    rewriter.replaceOpWithNewOp<vector::ShuffleOp>(
        op, adaptor.getSource(), adaptor.getSource(),
        matchRegisters(op.getType(), op.getSource().getType()));
    return success();
  }
};

struct IotaLowering : OpConversionPattern<IotaOp> {
  using OpConversionPattern::OpConversionPattern;

  LogicalResult
  matchAndRewrite(IotaOp op, OpAdaptor,
                  ConversionPatternRewriter &rewriter) const override {
    IntBuilder builder(rewriter, op.getLoc());
    RegisterLayout layout = getLayout(op.getType());
    Value own = builder.create<vector::BroadcastOp>(
        getShareType(op.getType()), getOwnOffset(builder, layout, op.getDim()));
    rewriter.replaceOpWithNewOp<arith::AddIOp>(
        op, own, getRegisterOffsets(builder, layout, op.getDim()));
    return success();
  }
};

struct MaskLowering : OpConversionPattern<MaskOp> {
  using OpConversionPattern::OpConversionPattern;

  LogicalResult
  matchAndRewrite(MaskOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    IntBuilder builder(rewriter, op.getLoc());
    RegisterLayout layout = getLayout(op.getType());
    // With the thread's offset on the side of the bounds, the other is
    // constant.
    Value own = builder.create<vector::BroadcastOp>(
        adaptor.getLengths().getType(), getOwnOffset(builder, layout, 1));
    auto shift = [&](Value bounds) -> Value {
      return bounds ? builder.create<arith::SubIOp>(
                          builder.create<arith::MaxSIOp>(bounds, own), own)
                    : Value();
    };
    Value ends = shift(adaptor.getLengths()),
          starts = shift(adaptor.getStarts());
    std::optional<ColumnRuns> runs = ColumnRuns::find(layout);
    rewriter.replaceOp(
        op,
        runs ? maskByBits(builder, op, adaptor.getSource(), starts, ends, *runs)
             : maskByComparing(builder, op, adaptor.getSource(), starts, ends));
    return success();
  }

private:
  static Value maskByBits(IntBuilder &builder, MaskOp op, Value share,
                          Value starts, Value ends, const ColumnRuns &runs) {
    RegisterLayout layout = getLayout(op.getType());
    SmallVector<int64_t> rows =
        matchRegisters(op.getType(), op.getLengths().getType());
    SmallVector<Int> words = runs.selectBelow(builder, ends);
    if (starts)
      for (auto [word, hidden] :
           llvm::zip_equal(words, runs.selectBelow(builder, starts)))
        word = word & (hidden ^ -1);
    // ptxas makes seven predicates of a word at once, if it sees scalars, row
    // by row.
    auto order = llvm::to_vector(llvm::seq(layout.getNumRegisters()));
    llvm::sort(order, [&](int64_t a, int64_t b) {
      return std::pair(rows[a], a) < std::pair(rows[b], b);
    });
    SmallVector<Value> elements(order.size());
    for (int64_t index : order) {
      int64_t rank = runs.getRank(layout.getOffset(1, kRegister, index));
      elements[index] = builder.create<arith::SelectOp>(
          (words[rows[index]] & (int64_t{1} << rank)) != 0,
          builder.create<vector::ExtractOp>(share, index), op.getFill());
    }
    return builder.create<vector::FromElementsOp>(share.getType(), elements);
  }

  static Value maskByComparing(IntBuilder &builder, MaskOp op, Value share,
                               Value starts, Value ends) {
    SmallVector<int64_t> rows =
        matchRegisters(op.getType(), op.getLengths().getType());
    auto compare = [&](arith::CmpIPredicate predicate, Value bounds) -> Value {
      return builder.create<arith::CmpIOp>(
          predicate, builder.create<vector::ShuffleOp>(bounds, bounds, rows),
          getRegisterOffsets(builder, getLayout(op.getType()), 1));
    };
    Value isKept = compare(arith::CmpIPredicate::sgt, ends);
    if (starts)
      isKept = builder.create<arith::AndIOp>(
          isKept, compare(arith::CmpIPredicate::sle, starts));
    Value fill =
        builder.create<vector::BroadcastOp>(share.getType(), op.getFill());
    return builder.create<arith::SelectOp>(isKept, share, fill);
  }
};
} // namespace

void tw::populateRowPatterns(const TypeConverter &converter,
                             RewritePatternSet &patterns, int64_t lanes) {
  patterns.add<BroadcastLowering, IotaLowering, MaskLowering>(
      converter, patterns.getContext());
  patterns.add<ReduceLowering>(converter, patterns.getContext(), lanes);
}
