//===- Normalize.cpp - Host code in the form that kernels take ------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Normalize.h"

#include "Conversion/Utils/HostCode.h"
#include "Kernels/Group.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::tw;
using namespace mlir::tw::frontend;

static bool mayWrite(Operation *op, Value memref) {
  auto effects = getEffectsRecursively(op);
  return !effects ||
         llvm::any_of(*effects, [&](MemoryEffects::EffectInstance &effect) {
           return isa<MemoryEffects::Write, MemoryEffects::Free>(
                      effect.getEffect()) &&
                  !isa<RequireOp>(op) &&
                  (!effect.getValue() || mayOverlap(effect.getValue(), memref));
         });
}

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
  for (Operation &later : llvm::make_range(std::next(op->getIterator()),
                                           std::next(reader->getIterator())))
    if (mayWrite(&later, op.getInput()))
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

/// A static shape need not be read from memory, which a library's host cannot.
static void dropShapeOperand(RewriterBase &rewriter, memref::ReshapeOp op) {
  auto type = dyn_cast<MemRefType>(op.getType());
  if (type && type.hasStaticShape())
    rewriter.replaceOpWithNewOp<memref::ReinterpretCastOp>(
        op, type, op.getSource(), /*offset=*/0, type.getShape(),
        type.getStridesAndOffset().first);
}

/// Makes the array of one element an input of `op`, in place of what the host
/// has loaded from it.
static void passAsInput(RewriterBase &rewriter, memref::LoadOp load,
                        linalg::LinalgOp op) {
  SmallVector<Value> inputs = op.getDpsInputs();
  llvm::replace(inputs, Value(load), Value(load.getMemref()));
  unsigned position = inputs.size();
  inputs.push_back(load.getMemref());
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps.insert(maps.begin() + position,
              AffineMap::get(op.getNumLoops(), 0, op.getContext()));
  rewriter.setInsertionPoint(op);
  auto generic =
      linalg::GenericOp::create(rewriter, op.getLoc(), inputs, op.getDpsInits(),
                                maps, op.getIteratorTypesArray());
  Region &body = generic.getRegion();
  body.takeBody(op->getRegion(0));
  replaceAllUsesInRegionWith(
      load, body.insertArgument(position, load.getType(), load.getLoc()), body);
  rewriter.eraseOp(op);
}

/// Lets kernels read a scalar that only they use, so that it stays on the GPU.
static void sinkScalarLoad(RewriterBase &rewriter, memref::LoadOp load) {
  SetVector<Operation *> readers;
  for (Operation *user : load->getUsers()) {
    auto reader = dyn_cast_if_present<linalg::LinalgOp>(
        load->getBlock()->findAncestorOpInBlock(*user));
    if (!reader || !reader.hasPureBufferSemantics() ||
        reader.getBlock()->getNumArguments() != reader->getNumOperands())
      return;
    for (Operation &later : llvm::make_range(std::next(load->getIterator()),
                                             std::next(reader->getIterator())))
      if (mayWrite(&later, load.getMemref()))
        return;
    readers.insert(reader);
  }
  for (Operation *reader : readers)
    passAsInput(rewriter, load, cast<linalg::LinalgOp>(reader));
  rewriter.eraseOp(load);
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
  SmallVector<memref::LoadOp> scalars;
  root->walk([&](memref::LoadOp load) {
    if (isHostCode(load) && load.getIndices().empty() &&
        KernelOp::isArgumentType(load.getMemRefType()))
      scalars.push_back(load);
  });
  for (memref::LoadOp load : scalars)
    sinkScalarLoad(rewriter, load);
}
