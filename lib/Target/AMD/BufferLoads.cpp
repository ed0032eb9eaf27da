//===- BufferLoads.cpp - Tiles read with buffer loads ---------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "BufferLoads.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/PatternMatch.h"
#include "tilework/Dialect/TW/IR/TW.h"

#include <numeric>

using namespace mlir;
using namespace mlir::tw;

namespace {
/// A load past a resource's end gives zeros, so a lane masks itself by its
/// offset.
constexpr int64_t kResourceBytes = std::numeric_limits<int32_t>::max();
constexpr int64_t kOutside = std::numeric_limits<int32_t>::min();
/// The last word of a CDNA resource: 32-bit floats, without swizzle.
constexpr int64_t kResourceFlags = 7 << 12 | 4 << 15;
constexpr unsigned kResourceSpace = 8;

class BufferLoad : IntBuilder {
public:
  BufferLoad(RewriterBase &rewriter, Operation *op, Value memref)
      : IntBuilder(rewriter, op->getLoc()), rewriter(rewriter), op(op),
        memref(memref), tile(op->getResult(0).getType()),
        layout(getLayout(tile)), share(getShareType(tile)),
        elementBytes(share.getElementTypeBitWidth() / 8),
        runBytes(std::gcd<int64_t>(layout.getRunLength() * elementBytes, 16)) {}

  /// `shape` is what the op reads at most, and `rowEnd` may be null.
  void rewrite(ValueRange origin, ArrayRef<int64_t> shape, Value rowEnd) {
    auto type = dyn_cast<MemRefType>(memref.getType());
    if (!type || type.getMemorySpace() || getContiguousDim(type) != 1U ||
        layout.getRank() != 2 || runBytes < 4 ||
        !llvm::is_contained({8U, 16U, 32U}, share.getElementTypeBitWidth()))
      return;
    rewriter.setInsertionPoint(op);
    auto branch = create<scf::IfOp>(tile, locate(origin, shape, rowEnd),
                                    /*withElseRegion=*/true);
    rewriter.replaceAllOpUsesWith(op, branch);
    rewriter.setInsertionPointToStart(branch.thenBlock());
    create<scf::YieldOp>(load());
    rewriter.setInsertionPointToStart(branch.elseBlock());
    rewriter.moveOpBefore(op, create<scf::YieldOp>(op->getResults()));
  }

private:
  /// Finds the tile in memory. Returns whether each run is aligned, within
  /// reach of an offset, and wholly inside or outside. Negative values compare
  /// as large.
  Int locate(ValueRange origin, ArrayRef<int64_t> shape, Value rowEnd) {
    auto metadata = create<memref::ExtractStridedMetadataOp>(memref);
    SmallVector<Int> sizes = wrap(metadata.getSizes()),
                     strides = wrap(metadata.getStrides());
    size_t rowDim = sizes.size() - 2;
    if (rowEnd)
      sizes[rowDim] = min(sizes[rowDim], atLeastZero(rowEnd).toIndex());
    Int offset = wrap(metadata.getOffset()), fits = i1(true);
    for (auto [start, size, stride] : llvm::zip_equal(origin, sizes, strides)) {
      Int index = pure<arith::IndexCastOp>(start, size.getType(), start);
      fits = fits & (index < size);
      offset = offset + index * stride;
      size = size - index;
    }
    address = wrap(create<memref::ExtractAlignedPointerAsIndexOp>(memref)) +
              offset * elementBytes;
    Type i32Type = rewriter.getI32Type();
    rows = min(sizes[rowDim], shape[0]).to(i32Type);
    columns = min(sizes.back(), shape[1]).to(i32Type);
    rowBytes = (strides[rowDim] * elementBytes).to(i32Type);
    return fits &
           (strides[rowDim] < kResourceBytes / elementBytes / (shape[0] + 1)) &
           ((address.to(i32Type) | rowBytes | columns * elementBytes) %
                runBytes ==
            0);
  }

  Value load() {
    Value base = create<LLVM::IntToPtrOp>(
        rewriter.getType<LLVM::LLVMPointerType>(), Value(address.toI64()));
    Value resource = create<ROCDL::MakeBufferRsrcOp>(
        rewriter.getType<LLVM::LLVMPointerType>(kResourceSpace), base,
        /*stride=*/constant(0, rewriter.getI16Type()), i64(kResourceBytes),
        i32(kResourceFlags));
    Int thread = getLinearThreadIndex().to(rewriter.getI32Type());
    auto getCoordinate = [&](unsigned dim, int64_t index) {
      return layout.getOffset(dim, RegisterLayout::Index::Thread, thread) +
             layout.getOffset(dim, RegisterLayout::Index::Register, index);
    };
    int64_t run = runBytes / elementBytes;
    Value registers = create<arith::ConstantOp>(rewriter.getZeroAttr(share));
    for (int64_t first = 0; first < share.getNumElements(); first += run) {
      Int row = getCoordinate(0, first), column = getCoordinate(1, first);
      Value operands[] = {resource,
                          select((row < rows) & (column < columns),
                                 row * rowBytes + column * elementBytes,
                                 kOutside),
                          /*soffset=*/i32(0), /*aux=*/i32(0)};
      // LLVM cannot select the load of a vector with one element.
      auto type = VectorType::get(runBytes / 4, rewriter.getI32Type());
      Value words = create<ROCDL::RawPtrBufferLoadOp>(
          runBytes == 4 ? type.getElementType() : type, ValueRange(operands));
      if (runBytes == 4)
        words = create<vector::BroadcastOp>(type, words);
      registers = create<vector::InsertStridedSliceOp>(
          create<vector::BitCastOp>(
              VectorType::get(run, share.getElementType()), words),
          registers, first, 1);
    }
    return create<FromVectorOp>(tile, registers);
  }

  RewriterBase &rewriter;
  Operation *op;
  Value memref;
  Type tile;
  RegisterLayout layout;
  VectorType share;
  int64_t elementBytes, runBytes;
  /// The tile's first element, and how much of the tile lies inside the memref.
  Int address, rowBytes, rows, columns;
};
} // namespace

void tw::addBufferLoads(Operation *root) {
  IRRewriter rewriter(root->getContext());
  root->walk([&](Operation *op) {
    if (auto load = dyn_cast<LoadOp>(op))
      BufferLoad(rewriter, op, load.getMemref())
          .rewrite(load.getIndices(), load.getType().getShape(), /*rowEnd=*/{});
    else if (auto queries = dyn_cast<QLoadOp>(op))
      BufferLoad(rewriter, op, queries.getSource())
          .rewrite(queries.getIndices(), queries.getType().getShape(),
                   queries.getRowEnd());
  });
}
