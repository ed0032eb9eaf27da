//===- Slices.cpp - Copies of one matrix of a batch -----------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Verifiers.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;
using namespace mlir::tw;

static bool isExtentOf(Value size, Value memref, unsigned dim) {
  if (auto query = size.getDefiningOp<memref::DimOp>())
    return query.getSource() == memref && query.getConstantIndex() == dim;
  if (isa_and_present<arith::IndexCastOp, arith::IndexCastUIOp>(
          size.getDefiningOp()))
    size = size.getDefiningOp()->getOperand(0);
  auto dims = size.getDefiningOp<MatchDimsOp>();
  return dims && dims.isExtentOf(cast<OpResult>(size), memref, dim);
}

static bool keepsAllOf(memref::SubViewOp view, unsigned dim) {
  OpFoldResult size = view.getMixedSizes()[dim];
  if (!isZeroInteger(view.getMixedOffsets()[dim]) ||
      !isOneInteger(view.getMixedStrides()[dim]))
    return false;
  if (std::optional<int64_t> constant = getConstantIntValue(size))
    return constant == view.getSourceType().getDimSize(dim);
  return isExtentOf(cast<Value>(size), view.getSource(), dim);
}

/// If `memref` is one whole matrix of a batch, makes it that batch and puts the
/// matrix's position before `indices`. TMA describes only whole arguments.
static bool foldSlice(OpBuilder &builder, Value &memref,
                      SmallVectorImpl<Value> &indices) {
  auto view = memref.getDefiningOp<memref::SubViewOp>();
  if (!view || view.getType().getRank() != 2 ||
      view.getSourceType().getRank() > kMaxAsyncRank ||
      getContiguousDim(view.getSourceType()) !=
          getContiguousDim(view.getType()))
    return false;
  unsigned outer = view.getSourceType().getRank() - 2;
  // The other dimensions then all have the size 1.
  if (!llvm::all_of(ArrayRef(view.getMixedSizes()).take_front(outer),
                    isOneInteger) ||
      view.getType().getShape() != view.getStaticSizes().drop_front(outer) ||
      !keepsAllOf(view, outer) || !keepsAllOf(view, outer + 1))
    return false;
  for (unsigned dim : llvm::seq(outer)) {
    Value offset = getValueOrCreateConstantIndexOp(builder, view.getLoc(),
                                                   view.getMixedOffsets()[dim]);
    indices.insert(indices.begin() + dim,
                   builder.createOrFold<arith::IndexCastUIOp>(
                       view.getLoc(), builder.getI32Type(), offset));
  }
  memref = view.getSource();
  return true;
}

template <typename OpTy>
static LogicalResult foldSources(OpTy op, PatternRewriter &rewriter) {
  for (unsigned i : llvm::seq<unsigned>(op.getSources().size())) {
    Value source = op.getSources()[i];
    SmallVector<Value> indices(op.getIndices()[i]);
    if (!foldSlice(rewriter, source, indices))
      continue;
    rewriter.modifyOpInPlace(op, [&] {
      op.getSourcesMutable()[i].set(source);
      op.getIndicesMutable()[i].assign(indices);
    });
    return success();
  }
  return failure();
}

LogicalResult RingFillOp::canonicalize(RingFillOp op,
                                       PatternRewriter &rewriter) {
  return foldSources(op, rewriter);
}

LogicalResult RingGatherOp::canonicalize(RingGatherOp op,
                                         PatternRewriter &rewriter) {
  return foldSources(op, rewriter);
}

template <typename OpTy>
static LogicalResult foldDestination(OpTy op, PatternRewriter &rewriter) {
  Value memref = op.getMemref();
  SmallVector<Value> indices(op.getIndices());
  if (!foldSlice(rewriter, memref, indices))
    return failure();
  rewriter.modifyOpInPlace(op, [&] {
    op.getMemrefMutable().set(memref);
    op.getIndicesMutable().assign(indices);
  });
  return success();
}

LogicalResult StoreAsyncOp::canonicalize(StoreAsyncOp op,
                                         PatternRewriter &rewriter) {
  return foldDestination(op, rewriter);
}

LogicalResult SharedCopyOp::canonicalize(SharedCopyOp op,
                                         PatternRewriter &rewriter) {
  return foldDestination(op, rewriter);
}
