//===- Normalize.cpp - Host code in the form that kernels take ------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Normalize.h"

#include "Conversion/Utils/HostCode.h"
#include "Kernels/Views.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;
using namespace mlir::tw;
using namespace mlir::tw::frontend;

/// Lets the one reader of a transposed temporary read the original, as fusion
/// does on tensors.
static void foldTranspose(RewriterBase &rewriter, linalg::TransposeOp op) {
  auto alloc = op.getInit().getDefiningOp<memref::AllocOp>();
  if (!alloc || alloc->getBlock() != op->getBlock() ||
      !KernelOp::isArgumentType(op.getInput().getType()))
    return;
  SmallVector<OpOperand *> reads = findAccesses(alloc);
  llvm::erase_if(reads, [&](OpOperand *use) {
    return use->getOwner() == op || isa<memref::DeallocOp>(use->getOwner());
  });
  auto reader = reads.size() == 1
                    ? dyn_cast<linalg::LinalgOp>(reads[0]->getOwner())
                    : nullptr;
  if (!reader || reads[0]->get() != alloc || !reader.isDpsInput(reads[0]) ||
      reader->getBlock() != op->getBlock() || reader->isBeforeInBlock(op))
    return;
  if (mayBeWrittenBetween(op.getInput(), op, reader))
    return;
  AffineMap permutation =
      AffineMap::getPermutationMap(op.getPermutation(), op.getContext());
  reads[0]->set(memref::TransposeOp::create(
      rewriter, op.getLoc(), op.getInput(), AffineMapAttr::get(permutation)));
  rewriter.eraseOp(op);
}

/// Upstream's `expand-strided-metadata` crashes if one dimension is split into
/// several of dynamic size, as tokens are into a batch and a length.
static void spellOutStrides(RewriterBase &rewriter, memref::ExpandShapeOp op) {
  MemRefType type = op.getResultType();
  SmallVector<ReassociationIndices> groups = op.getReassociationIndices();
  if (llvm::none_of(groups, [&](ArrayRef<int64_t> group) {
        return llvm::count_if(group, [&](int64_t dim) {
                 return type.isDynamicDim(dim);
               }) > 1;
      }))
    return;
  IntBuilder builder(rewriter, op.getLoc());
  auto source = builder.create<memref::ExtractStridedMetadataOp>(op.getSrc());
  auto [knownStrides, knownOffset] = type.getStridesAndOffset();
  auto choose = [&](int64_t known, Value computed) -> OpFoldResult {
    if (ShapedType::isStatic(known))
      return rewriter.getIndexAttr(known);
    return computed;
  };
  SmallVector<Value> extents = getValueOrCreateConstantIndexOp(
      rewriter, op.getLoc(), op.getMixedOutputShape());
  SmallVector<OpFoldResult> sizes(type.getRank()), strides(type.getRank());
  for (auto [group, outer] : llvm::zip_equal(groups, source.getStrides())) {
    Int stride = builder.wrap(outer);
    for (int64_t dim : llvm::reverse(group)) {
      sizes[dim] = choose(type.getDimSize(dim), extents[dim]);
      strides[dim] = choose(knownStrides[dim], stride);
      stride = stride * builder.wrap(extents[dim]);
    }
  }
  rewriter.replaceOpWithNewOp<memref::ReinterpretCastOp>(
      op, type, op.getSrc(), choose(knownOffset, source.getOffset()), sizes,
      strides);
}

/// Returns what a reshape finds at an index of its shape, or null. A
/// `tensor.from_elements` leaves such stores.
static Value findStoredSize(memref::ReshapeOp op, int64_t dim) {
  if (!op.getShape().getDefiningOp<memref::AllocOp>())
    return nullptr;
  Value size;
  for (OpOperand &use : op.getShape().getUses()) {
    Operation *user = use.getOwner();
    auto reshape = dyn_cast<memref::ReshapeOp>(user);
    if (reshape ? &use == &reshape.getShapeMutable()
                : isa<memref::LoadOp, memref::DeallocOp>(user))
      continue;
    auto store = dyn_cast<memref::StoreOp>(user);
    if (!store || &use != &store.getMemrefMutable())
      return nullptr;
    std::optional<int64_t> index = getConstantIntValue(store.getIndices()[0]);
    if (!index || (*index == dim && size))
      return nullptr;
    if (*index != dim)
      continue;
    Operation *place = store->getBlock()->findAncestorOpInBlock(*op);
    if (!place || !store->isBeforeInBlock(place))
      return nullptr;
    size = store.getValue();
  }
  return size;
}

/// Spares the host an array for the shape, which a library cannot have.
static void dropShapeOperand(RewriterBase &rewriter, memref::ReshapeOp op) {
  auto type = dyn_cast<MemRefType>(op.getType());
  if (!type)
    return;
  SmallVector<OpFoldResult> sizes;
  for (auto [dim, size] : llvm::enumerate(type.getShape())) {
    if (ShapedType::isStatic(size))
      sizes.push_back(rewriter.getIndexAttr(size));
    else if (Value stored = findStoredSize(op, static_cast<int64_t>(dim)))
      sizes.push_back(getValueOrCreateCastToIndexLike(
          rewriter, op.getLoc(), rewriter.getIndexType(), stored));
    else
      return;
  }
  IntBuilder builder(rewriter, op.getLoc());
  rewriter.replaceOp(op, emitPackedView(builder, op.getSource(), type, sizes));
}

/// The host has no lowering for these, and a kernel only for the transfers.
static void expandVectorOps(Operation *root) {
  SmallVector<Operation *> ops;
  root->walk([&](Operation *op) {
    if (isa<vector::ContractionOp, vector::MultiDimReductionOp,
            vector::OuterProductOp, vector::ShapeCastOp, vector::TransposeOp,
            vector::TransferReadOp, vector::TransferWriteOp>(op) &&
        isHostCode(op))
      ops.push_back(op);
  });
  RewritePatternSet patterns(root->getContext());
  vector::populateVectorContractLoweringPatterns(
      patterns, vector::VectorContractLowering::Dot);
  vector::populateVectorMultiReductionLoweringPatterns(
      patterns, vector::VectorMultiReductionLowering::InnerReduction);
  vector::populateVectorShapeCastLoweringPatterns(patterns);
  vector::populateVectorTransposeLoweringPatterns(
      patterns, vector::VectorTransposeLowering::EltWise);
  vector::populateVectorTransferLoweringPatterns(patterns,
                                                 /*maxTransferRank=*/1);
  (void)applyOpPatternsGreedily(
      ops, std::move(patterns),
      GreedyRewriteConfig().setStrictness(
          GreedyRewriteStrictness::ExistingAndNewOps));
}

void frontend::normalizeForKernels(Operation *root) {
  expandVectorOps(root);
  IRRewriter rewriter(root->getContext());
  root->walk([&](Operation *op) {
    if (!isHostCode(op))
      return;
    rewriter.setInsertionPoint(op);
    if (auto copy = dyn_cast<memref::CopyOp>(op);
        copy && llvm::all_of(op->getOperandTypes(), llvm::IsaPred<MemRefType>))
      rewriter.replaceOp(op, linalg::makeMemRefCopyOp(rewriter, op->getLoc(),
                                                      copy.getSource(),
                                                      copy.getTarget()));
    else if (auto transpose = dyn_cast<linalg::TransposeOp>(op))
      foldTranspose(rewriter, transpose);
    else if (auto expand = dyn_cast<memref::ExpandShapeOp>(op))
      spellOutStrides(rewriter, expand);
    else if (auto reshape = dyn_cast<memref::ReshapeOp>(op))
      dropShapeOperand(rewriter, reshape);
    else if (auto apply = dyn_cast<affine::AffineApplyOp>(op);
             apply && isa<linalg::LinalgOp>(op->getParentOp()))
      rewriter.replaceOp(op, *affine::expandAffineMap(rewriter, op->getLoc(),
                                                      apply.getMap(),
                                                      op->getOperands()));
  });
}
