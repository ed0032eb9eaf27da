//===- FuseLinalg.cpp - Fusion on tensors ---------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Frontend/Passes.h"

#include "HiddenDeviceCode.h"
#include "Kernels/Member.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/Transforms/Transforms.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::tw {
#define GEN_PASS_DEF_FUSELINALGPASS
#include "tilework/Frontend/Passes.h.inc"
} // namespace mlir::tw

using namespace mlir;
using namespace mlir::tw;
using namespace mlir::tw::frontend;

//===----------------------------------------------------------------------===//
// Decomposition
//===----------------------------------------------------------------------===//

static void decomposeSoftmax(RewriterBase &rewriter, linalg::SoftmaxOp op) {
  // Upstream decomposes only on tensors. The result is written after all reads.
  if (op.hasPureBufferSemantics()) {
    Location loc = op.getLoc();
    Value input = bufferization::ToTensorOp::create(
        rewriter, loc,
        memref::getTensorTypeFromMemRefType(op.getInput().getType()),
        op.getInput(), /*restrict=*/true, /*writable=*/false);
    Value empty = tensor::EmptyOp::create(
        rewriter, loc, tensor::getMixedSizes(rewriter, loc, input),
        getElementTypeOrSelf(op.getOutput()));
    auto onTensors = linalg::SoftmaxOp::create(rewriter, loc, empty.getType(),
                                               input, empty, op.getDimension());
    bufferization::MaterializeInDestinationOp::create(
        rewriter, loc, Type(), onTensors->getResult(0), op.getOutput(),
        /*restrict=*/false, /*writable=*/true);
    rewriter.eraseOp(op);
    rewriter.setInsertionPoint(op = onTensors);
  }
  FailureOr<SmallVector<Value>> results = op.decomposeOperation(rewriter);
  if (failed(results))
    return;
  // Its type has all the sizes that are known of the input.
  rewriter.replaceOp(
      op, rewriter.createOrFold<tensor::CastOp>(
              op.getLoc(), op->getResult(0).getType(), results->front()));
}

/// Leaves fills and generics, on which upstream's fusion works.
static void decompose(RewriterBase &rewriter, ModuleOp module) {
  module.walk([&](Operation *op) {
    rewriter.setInsertionPoint(op);
    if (auto softmax = dyn_cast<linalg::SoftmaxOp>(op))
      decomposeSoftmax(rewriter, softmax);
    else if (auto pack = dyn_cast<linalg::PackOp>(op))
      (void)linalg::lowerPack(rewriter, pack);
    else if (auto unpack = dyn_cast<linalg::UnPackOp>(op))
      (void)linalg::lowerUnPack(rewriter, unpack);
    else if (isa<tensor::BitcastOp>(op))
      rewriter.replaceOpWithNewOp<arith::BitcastOp>(op, op->getResultTypes(),
                                                    op->getOperands());
  });
  module.walk([&](linalg::LinalgOp op) {
    rewriter.setInsertionPoint(op);
    // A named op would not survive the expansion of its complex arithmetic.
    bool isComplex = llvm::any_of(op.getBlock()->getArgumentTypes(),
                                  llvm::IsaPred<ComplexType>);
    if ((op.hasPureTensorSemantics() || isComplex) && !isa<linalg::FillOp>(op))
      (void)linalg::generalizeNamedOp(rewriter, op);
  });
}

//===----------------------------------------------------------------------===//
// Fusion
//===----------------------------------------------------------------------===//

/// Returns true for a transpose, a broadcast or an exact cast.
static bool onlyMovesData(Operation *op) {
  auto generic = dyn_cast<linalg::GenericOp>(op);
  return generic && generic.hasPureTensorSemantics() &&
         generic.isAllParallelLoops() && generic.getNumDpsInputs() <= 1 &&
         generic.getNumDpsInits() == 1 &&
         generic.getRegionOutputArgs()[0].use_empty() &&
         llvm::all_of(generic.getBody()->without_terminator(),
                      llvm::IsaPred<arith::ExtFOp>);
}

static bool isContraction(Operation *op) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  return structured && linalg::isaContractionOpInterface(structured);
}

/// Gives each linalg op its own copy of what costs nothing once it is fused.
/// That also keeps bufferization from putting two results in one buffer.
static void duplicateFreeOps(RewriterBase &rewriter, ModuleOp module) {
  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) {
    if (op->getNumResults() == 1 &&
        (isa<linalg::FillOp, tensor::EmptyOp>(op) || onlyMovesData(op)))
      ops.push_back(op);
  });
  for (Operation *op : llvm::reverse(ops)) {
    rewriter.setInsertionPoint(op);
    for (OpOperand &use : llvm::make_early_inc_range(op->getUses()))
      if (!op->hasOneUse() &&
          (isa<linalg::LinalgOp>(use.getOwner()) || isa<tensor::EmptyOp>(op)))
        use.set(rewriter.clone(*op)->getResult(0));
  }
}

static bool shouldFuse(OpOperand *use) {
  Operation *producer = use->get().getDefiningOp();
  auto consumer = dyn_cast<linalg::LinalgOp>(use->getOwner());
  if (!producer || !producer->hasOneUse() || !consumer)
    return false;
  if (isContraction(consumer))
    return onlyMovesData(producer);
  // A convolution would compute it many times, and a gather would cost its
  // consumer the tiles.
  auto structured = dyn_cast<linalg::LinalgOp>(producer);
  return !structured || onlyMovesData(producer) ||
         (hasTileBody(structured) &&
          (consumer.isAllParallelLoops() ||
           consumer.getMatchingIndexingMap(use).isPermutation()));
}

static bool shouldFoldReshape(OpOperand *use) {
  Operation *producer = use->get().getDefiningOp();
  return producer &&
         (producer->hasOneUse() || isa<tensor::CollapseShapeOp>(producer));
}

/// These keep the uses of a tensor's size from counting as uses of the tensor.
static RewritePatternSet getCleanupPatterns(MLIRContext *context) {
  RewritePatternSet patterns(context);
  for (RegisteredOperationName name : context->getRegisteredOperations())
    if (llvm::is_contained<StringRef>({"affine", "linalg", "tensor"},
                                      name.getDialectNamespace()))
      name.getCanonicalizationPatterns(patterns, context);
  context->getLoadedDialect<linalg::LinalgDialect>()
      ->getCanonicalizationPatterns(patterns);
  // Without its folding of casts, fusion and `tensor.empty` undo each other.
  context->getLoadedDialect<tensor::TensorDialect>()
      ->getCanonicalizationPatterns(patterns);
  linalg::populateEraseUnusedOperandsAndResultsPatterns(patterns);
  memref::populateResolveRankedShapedTypeResultDimsPatterns(patterns);
  tensor::populateFoldTensorEmptyPatterns(patterns);
  return patterns;
}

//===----------------------------------------------------------------------===//
// Order
//===----------------------------------------------------------------------===//

static void sinkToFirstUser(Operation *op) {
  Operation *first = nullptr;
  for (Operation *user : op->getUsers()) {
    Operation *place = op->getBlock()->findAncestorOpInBlock(*user);
    if (!place)
      return;
    if (!first || place->isBeforeInBlock(first))
      first = place;
  }
  if (first)
    op->moveBefore(first);
}

/// Returns true for a contraction, and for what only starts its sums.
static bool isPartOfContraction(Operation *op) {
  if (isContraction(op))
    return true;
  auto user =
      op->hasOneUse() ? dyn_cast<linalg::LinalgOp>(*op->user_begin()) : nullptr;
  return user && user.isDpsInit(&*op->use_begin()) && isPartOfContraction(user);
}

static void sinkProducers(ModuleOp module) {
  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) {
    // A tensor that stands for a memref must be read before that is written.
    if (isa<linalg::LinalgDialect, tensor::TensorDialect>(op->getDialect()) &&
        llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>) &&
        isMemoryEffectFree(op) &&
        llvm::none_of(op->getOperands(), [](Value in) {
          return in.getDefiningOp<bufferization::ToTensorOp>();
        }))
      ops.push_back(op);
  });
  for (Operation *op : llvm::reverse(ops))
    sinkToFirstUser(op);
  // All that computes a reduction's input has now come after its fill.
  for (Operation *op : ops)
    if (isa<linalg::FillOp>(op))
      sinkToFirstUser(op);
  // Nothing else that an epilogue needs may come between it and its GEMM.
  for (Operation *op : llvm::reverse(ops))
    if (isPartOfContraction(op))
      sinkToFirstUser(op);
}

namespace {
struct FuseLinalgPass : tw::impl::FuseLinalgPassBase<FuseLinalgPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    HiddenDeviceCode hidden(module);
    IRRewriter rewriter(&getContext());
    // Upstream's patterns need not converge. Stopping them changes only how
    // much is fused.
    constexpr int64_t kRewritesPerOp = 100;
    auto apply = [&](function_ref<void(RewritePatternSet &)> populate) {
      RewritePatternSet patterns = getCleanupPatterns(&getContext());
      populate(patterns);
      int64_t maxRewrites = 0;
      module.walk([&](Operation *) { maxRewrites += kRewritesPerOp; });
      (void)applyPatternsGreedily(
          module, std::move(patterns),
          GreedyRewriteConfig().setUseTopDownTraversal().setMaxNumRewrites(
              maxRewrites));
      duplicateFreeOps(rewriter, module);
    };
    decompose(rewriter, module);
    apply(linalg::populateElementwiseToLinalgConversionPatterns);
    apply([](RewritePatternSet &patterns) {
      linalg::populateFoldReshapeOpsByExpansionPatterns(patterns,
                                                        shouldFoldReshape);
      linalg::populateElementwiseOpsFusionPatterns(patterns, shouldFuse);
    });
    sinkProducers(module);
  }
};
} // namespace
