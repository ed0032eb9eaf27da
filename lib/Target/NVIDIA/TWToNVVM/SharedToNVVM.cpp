//===- SharedToNVVM.cpp - Threads' use of shared tiles --------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "KernelLowering.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace mlir::tw;

namespace {
struct QLoadLowering : KernelPattern<QLoadOp> {
  using KernelPattern::KernelPattern;

  LogicalResult
  matchAndRewrite(QLoadOp op, Operands operands,
                  ConversionPatternRewriter &rewriter) const override {
    constexpr auto kRegister = RegisterLayout::Index::Register,
                   kThread = RegisterLayout::Index::Thread;
    constexpr int64_t kElementBytes = 2;
    NVVMBuilder builder(rewriter, op.getLoc());
    auto shared = cast<SharedType>(op.getSource().getType());
    RegisterLayout layout = op.getType().getLayout();
    Int thread = builder.makeOpaque(kernel.getThreadInRole(builder, op)),
        end = builder.i32(shared.getShape()[0]);
    if (op.getRowEnd())
      end = min(end, builder.atLeastZero(op.getRowEnd()));
    Int firstRow = builder.wrap(op.getIndices().front()) +
                   layout.getOffset(0, kThread, thread);

    // Each word has two neighbors of a row, and a warp's words lie in different
    // banks.
    llvm::MapVector<int64_t, SmallVector<int64_t>> wordsByRow;
    for (int64_t index = 0; index < layout.getNumRegisters(); index += 2)
      if (layout.getOffset(1, kRegister, index) < shared.getShape()[1])
        wordsByRow[layout.getOffset(0, kRegister, index)].push_back(index / 2);

    SharedLayout swizzle = shared.getLayout();
    SmallVector<Value> words(layout.getNumRegisters() / 2, builder.i32(0));
    for (const auto &[down, places] : wordsByRow) {
      Int row = firstRow + down;
      auto load = [&, &places = places] {
        Int start =
            builder.wrap(operands.getSource().front()) +
            swizzle.getOffset(row, layout.getOffset(1, kThread, thread) *
                                       kElementBytes);
        return llvm::map_to_vector(places, [&](int64_t place) {
          int64_t byte =
                      layout.getOffset(1, kRegister, 2 * place) * kElementBytes,
                  within = byte % swizzle.getSwizzleBytes();
          return builder.wrap(builder.create<LLVM::LoadOp>(
              rewriter.getI32Type(),
              builder.sharedPointer(
                  (start ^ within) +
                  swizzle.getLinearOffset<int64_t>(0, byte - within))));
        });
      };
      SmallVector<Int> zeros(places.size(), builder.i32(0));
      for (auto [place, word] :
           llvm::zip_equal(places, builder.ifThenElse(row < end, load, zeros)))
        words[place] = word;
    }
    Value packed = builder.create<vector::FromElementsOp>(
        VectorType::get(layout.getNumRegisters() / 2, rewriter.getI32Type()),
        words);
    rewriter.replaceOpWithNewOp<FromVectorOp>(
        op, op.getType(),
        builder.create<vector::BitCastOp>(getShareType(op.getType()), packed));
    return success();
  }
};

struct ClearLowering : KernelPattern<SharedClearOp> {
  using KernelPattern::KernelPattern;

  LogicalResult
  matchAndRewrite(SharedClearOp op, Operands operands,
                  ConversionPatternRewriter &rewriter) const override {
    constexpr int64_t kChunk = SharedLayout::kChunkBytes;
    NVVMBuilder builder(rewriter, op.getLoc());
    SharedLayout layout = op.getTile().getType().getLayout();
    Int first = builder.atLeastZero(op.getFirstRow());
    Int end = builder.i32(layout.lines);
    if (op.getRowEnd())
      end = min(end, builder.atLeastZero(op.getRowEnd()));
    builder.ifThen(first < end, [&] {
      ThreadGroup group(rewriter, op);
      Value zeros = builder.create<arith::ConstantOp>(rewriter.getZeroAttr(
          VectorType::get(kChunk / 4, rewriter.getI32Type())));
      int64_t perLine = layout.lineBytes / kChunk;
      builder.forLoop(first * perLine + builder.makeOpaque(group.getThread()),
                      end * perLine, group.getSize(), [&](Int chunk) {
                        Int address =
                            builder.wrap(operands.getTile().front()) +
                            layout.getOffset(chunk / perLine,
                                             chunk % perLine * kChunk);
                        builder.create<LLVM::StoreOp>(
                            zeros, builder.sharedPointer(address), kChunk);
                      });
      if (kernel.mma.isAsynchronous() || kernel.copy.usesAsyncProxy())
        builder.fenceSharedProxy();
      group.sync({});
    });
    rewriter.eraseOp(op);
    return success();
  }
};

struct RoleBarrierLowering : KernelPattern<RoleBarrierOp> {
  using KernelPattern::KernelPattern;
  LogicalResult
  matchAndRewrite(RoleBarrierOp op, Operands,
                  ConversionPatternRewriter &rewriter) const override {
    ThreadGroup(rewriter, op).sync({});
    rewriter.eraseOp(op);
    return success();
  }
};
} // namespace

void tw::populateSharedPatterns(const TypeConverter &converter,
                                RewritePatternSet &patterns,
                                KernelLowering &kernel) {
  patterns.add<ClearLowering, QLoadLowering, RoleBarrierLowering>(
      converter, patterns.getContext(), kernel);
}
