//===- VectorFill.cpp - Copies of a slot's vectors ------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Vectors are small, and often a column of an array, which TMA cannot describe.
// So threads copy them, on every chip.

#include "KernelLowering.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tw;

namespace {
class VectorCopy {
public:
  VectorCopy(NVVMBuilder &builder, SharedType tile, Value source,
             ValueRange indices, Int destination)
      : builder(builder), layout(tile.getLayout()),
        elementBytes(getElementBytes(source)), destination(destination),
        first(builder.wrap(indices.back())) {
    auto metadata = builder.create<memref::ExtractStridedMetadataOp>(source);
    SmallVector<Int> sizes = builder.wrap(metadata.getSizes()),
                     strides = builder.wrap(metadata.getStrides());
    size = sizes.back().to(first.getType());
    stride = strides.back().toI64();
    Int offset = builder.wrap(metadata.getOffset()).toI64();
    // A negative index compares as a large one.
    for (auto [index, extent, step] :
         llvm::zip_first(builder.wrap(indices.drop_back()), sizes, strides)) {
      size = select(index.toIndex() < extent, size, 0);
      offset = offset + index.toI64() * step.toI64();
    }
    address = builder
                  .wrap(builder.create<memref::ExtractAlignedPointerAsIndexOp>(
                      source))
                  .toI64() +
              offset * elementBytes;
  }

  void emit(Int thread, int64_t threads) {
    // Each `cp.async` slows the MMAs beside it, however little it copies.
    bool savesCopies = layout.lineBytes > threads * kWord;
    Int hasChunks = savesCopies ? hasRuns(kChunk) : builder.i1(false);
    builder.ifThen(hasChunks, [&] { copyRuns(kChunk, thread, threads); });
    builder.ifThen(!hasChunks, [&] {
      Int hasWords = hasRuns(kWord);
      builder.ifThen(hasWords, [&] { copyRuns(kWord, thread, threads); });
      builder.ifThen(!hasWords, [&] { copyElements(thread, threads); });
    });
  }

private:
  static constexpr int64_t kWord = 4, kChunk = SharedLayout::kChunkBytes;

  /// Returns true if the source consists of aligned runs of that many bytes.
  Int hasRuns(int64_t bytes) {
    if (bytes == elementBytes)
      return builder.i1(true);
    return (stride == 1) & (address % bytes == 0) &
           (first % (bytes / elementBytes) == 0);
  }

  Int locateSource(Int index) {
    return address + index.toI64() * stride * elementBytes;
  }

  void copyRuns(int64_t bytes, Int thread, int64_t threads) {
    constexpr int64_t kMaxUnrolled = 8;
    int64_t runs = layout.lineBytes / bytes, length = bytes / elementBytes;
    Int pitch = length == 1 ? stride * elementBytes : builder.i64(elementBytes);
    // A vector may start before its source.
    auto locate = [&](Int run) {
      Value index =
          builder.create<arith::ExtSIOp>(pitch.getType(), first + run * length);
      return address + builder.wrap(index) * pitch;
    };
    auto copyRun = [&](Int run, Int source) {
      Int left = size - min(first + run * length, size);
      builder.copyAsync(destination + run * bytes, source, bytes,
                        min(left, length) * elementBytes);
    };
    if (runs % threads != 0 || runs > kMaxUnrolled * threads)
      return builder.forLoop(thread, builder.i32(runs), threads,
                             [&](Int run) { copyRun(run, locate(run)); });
    // A producer has no registers to keep an address for each copy.
    Int own = builder.makeOpaque(thread), source = locate(own);
    for (int64_t run = 0; run < runs; run += threads) {
      copyRun(own + run, source);
      source = source + pitch * (threads * length);
    }
  }

  /// `cp.async` takes nothing smaller than a word, so the threads wait for
  /// these.
  void copyElements(Int thread, int64_t threads) {
    OpBuilder &opBuilder = builder.getOpBuilder();
    Type type = opBuilder.getIntegerType(8 * elementBytes);
    Int end = builder.i32(layout.lineBytes / elementBytes);
    builder.forLoop(thread, end, threads, [&](Int element) {
      auto read = [&] {
        Value pointer = builder.create<LLVM::IntToPtrOp>(
            opBuilder.getType<LLVM::LLVMPointerType>(),
            Value(locateSource(first + element)));
        return SmallVector<Int>{
            builder.wrap(builder.create<LLVM::LoadOp>(type, pointer))};
      };
      Int value = builder.ifThenElse(first + element < size, read,
                                     builder.constant(0, type))[0];
      builder.create<LLVM::StoreOp>(
          value, builder.sharedPointer(destination + element * elementBytes));
    });
    // The arrival of a thread's copies does not cover its stores.
    builder.create<NVVM::MembarOp>(NVVM::MemScopeKind::CTA);
  }

  NVVMBuilder &builder;
  SharedLayout layout;
  int64_t elementBytes;
  Int destination, first;
  /// Of the source's line. The size is 0 if another index is outside the
  /// source.
  Int address, size, stride;
};
} // namespace

void tw::emitVectorCopies(NVVMBuilder &builder, KernelLowering &kernel,
                          RingFillOp op, Int tiles, Int thread,
                          int64_t threads) {
  for (auto [tile, source, indices, offset] : llvm::zip_equal(
           op.getRing().getType().getTiles(), op.getSources(), op.getIndices(),
           kernel.getRingPlan(op.getRing().getDefiningOp()).tileOffsets))
    if (tile.isVector())
      VectorCopy(builder, tile, source, indices, tiles + offset)
          .emit(thread, threads);
}
