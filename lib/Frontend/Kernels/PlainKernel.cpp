//===- PlainKernel.cpp - A thread for each element of a result ------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Kernels.h"

#include "Conversion/ForallToTW/ForallToTW.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/Transforms/Transforms.h"
#include "mlir/Support/DebugStringHelper.h"

using namespace mlir;
using namespace mlir::tw;
using namespace mlir::tw::frontend;

/// Returns the loops whose iterations write different elements, in the order of
/// the first result, or nothing if no such set of loops indexes all results.
static std::optional<SmallVector<unsigned>>
findParallelLoops(linalg::LinalgOp op) {
  std::optional<SmallVector<unsigned>> parallel;
  for (OpOperand &output : op.getDpsInitsMutable()) {
    SmallVector<unsigned> own;
    for (AffineExpr index : op.getMatchingIndexingMap(&output).getResults()) {
      auto loop = dyn_cast<AffineDimExpr>(index);
      if (!loop && !isa<AffineConstantExpr>(index))
        return std::nullopt;
      if (loop && !llvm::is_contained(own, loop.getPosition()))
        own.push_back(loop.getPosition());
    }
    if (!parallel)
      parallel = own;
    if (!std::is_permutation(own.begin(), own.end(), parallel->begin(),
                             parallel->end()))
      return std::nullopt;
  }
  return parallel;
}

static bool isDeviceType(Type type) {
  Type element = getElementTypeOrSelf(type);
  if (auto complex = dyn_cast<ComplexType>(element))
    element = complex.getElementType();
  return element.isSignlessIntOrIndexOrFloat() && !hasNegativeStride(type) &&
         !isa<TensorType, UnrankedMemRefType>(type) &&
         !isa<FloatTF32Type, Float80Type, Float128Type, Float8E8M0FNUType>(
             element);
}

static bool isDeviceOp(Operation *op) {
  if (isa_and_present<memref::MemRefDialect>(op->getDialect()))
    return isa<memref::AllocaOp, memref::AssumeAlignmentOp, memref::AtomicRMWOp,
               memref::CastOp, memref::CollapseShapeOp, memref::DimOp,
               memref::ExpandShapeOp, memref::ExtractAlignedPointerAsIndexOp,
               memref::ExtractStridedMetadataOp, memref::LoadOp,
               memref::ReinterpretCastOp, memref::StoreOp, memref::SubViewOp,
               memref::TransposeOp, memref::ViewOp>(op);
  // A kernel only takes apart and puts together a vector of several dimensions.
  auto isMatrix = [](Type type) {
    auto vector = dyn_cast<VectorType>(type);
    return vector && vector.getRank() > 1;
  };
  if (isa_and_present<vector::VectorDialect>(op->getDialect()))
    return isa<vector::ExtractOp, vector::InsertOp, vector::BroadcastOp,
               vector::TransferReadOp, vector::TransferWriteOp>(op) ||
           (!isa<vector::PrintOp>(op) &&
            llvm::none_of(op->getOperandTypes(), isMatrix) &&
            llvm::none_of(op->getResultTypes(), isMatrix));
  if (isa<affine::AffineParallelOp>(op) ||
      (isa<scf::ParallelOp>(op) && op->getNumResults() > 0))
    return false;
  return isa<gpu::PrintfOp>(op) ||
         llvm::is_contained<StringRef>({"affine", "arith", "cf", "complex",
                                        "index", "linalg", "math", "scf", "ub"},
                                       op->getName().getDialectNamespace());
}

/// Returns what a kernel could not take or do of `root`, or "".
static std::string
findHostOnlyPart(Operation *root, ArrayRef<memref::AllocOp> temporaries = {}) {
  std::string part;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    Operation *owner =
        isa<memref::DeallocOp>(op) ? op->getOperand(0).getDefiningOp() : op;
    if (!isDeviceOp(op) &&
        !llvm::is_contained(temporaries,
                            dyn_cast_if_present<memref::AllocOp>(owner)))
      part = "a kernel cannot run '" + op->getName().getStringRef().str() + "'";
    for (Value value :
         llvm::concat<Value>(op->getOperands(), op->getResults())) {
      bool isArgument =
          !root->isAncestor(value.getParentRegion()->getParentOp());
      if (part.empty() && (!isDeviceType(value.getType()) ||
                           (isArgument && !matchPattern(value, m_Constant()) &&
                            !KernelOp::isArgumentType(value.getType()))))
        part = "a kernel cannot take '" + debugString(value.getType()) + "'";
    }
    return WalkResult(success(part.empty()));
  });
  return part;
}

std::string frontend::findPlainObstacle(linalg::LinalgOp op) {
  if (std::string part = findHostOnlyPart(op); !part.empty())
    return part;
  if (!findParallelLoops(op))
    return "its results are not indexed by the same loops, one for each "
           "dimension";
  WalkResult writes = op.getBlock()->walk([](Operation *inner) {
    return WalkResult(failure(!isa<cf::AssertOp>(inner) &&
                              hasEffect<MemoryEffects::Write>(inner)));
  });
  return writes.wasInterrupted() ? "its body has side effects" : "";
}

std::string frontend::findLoopObstacle(scf::ForallOp loop) {
  std::string obstacle = findObstacle(loop).str();
  if (obstacle.empty())
    obstacle = findHostOnlyPart(loop, findTemporaries(loop));
  loop.walk([&](linalg::LinalgOp op) {
    if (obstacle.empty())
      obstacle = findPlainObstacle(op);
  });
  return obstacle;
}

/// Makes a loop over the elements of the results. Each iteration runs the other
/// loops in order, and keeps its element in a register meanwhile.
static scf::ForallOp lowerToForall(RewriterBase &rewriter,
                                   linalg::LinalgOp op) {
  Location loc = op.getLoc();
  rewriter.setInsertionPoint(op);
  SmallVector<unsigned> parallel = *findParallelLoops(op), serial;
  SmallVector<Range, 4> ranges = op.createLoopRanges(rewriter, loc);
  SmallVector<OpFoldResult> counts;
  SmallVector<Value> ends;
  for (unsigned loop : parallel)
    counts.push_back(ranges[loop].size);
  if (counts.empty())
    counts.push_back(rewriter.getIndexAttr(1));
  for (auto [loop, range] : llvm::enumerate(ranges)) {
    if (llvm::is_contained(parallel, loop))
      continue;
    serial.push_back(loop);
    ends.push_back(getValueOrCreateConstantIndexOp(rewriter, loc, range.size));
  }

  auto forall = scf::ForallOp::create(rewriter, loc, counts, ValueRange(),
                                      /*mapping=*/std::nullopt);
  rewriter.setInsertionPointToStart(forall.getBody());
  SmallVector<Value> zeros(ends.size(),
                           arith::ConstantIndexOp::create(rewriter, loc, 0)),
      ones(ends.size(), arith::ConstantIndexOp::create(rewriter, loc, 1));
  SmallVector<Value> indices(ranges.size());
  for (auto [loop, index] : llvm::zip(parallel, forall.getInductionVars()))
    indices[loop] = index;
  auto locate = [&](OpOperand &operand) {
    return *affine::expandAffineMap(
        rewriter, loc, op.getMatchingIndexingMap(&operand), indices);
  };
  auto read = [&](OpOperand &operand) -> Value {
    if (op.isScalar(&operand))
      return operand.get();
    return memref::LoadOp::create(rewriter, loc, operand.get(),
                                  locate(operand));
  };

  auto emitBody = [&](OpBuilder &, Location, ValueRange inner,
                      ValueRange sums) {
    for (auto [loop, index] : llvm::zip_equal(serial, inner))
      indices[loop] = index;
    IRMapping mapping;
    for (OpOperand *input : op.getDpsInputOperands())
      mapping.map(op.getMatchingBlockArgument(input), read(*input));
    mapping.map(op.getBlock()->getArguments().drop_front(op.getNumDpsInputs()),
                sums);
    for (Operation &scalar : op.getBlock()->without_terminator())
      rewriter.clone(scalar, mapping);
    return llvm::map_to_vector(
        op.getBlock()->getTerminator()->getOperands(),
        [&](Value value) { return mapping.lookupOrDefault(value); });
  };
  scf::LoopNest nest = scf::buildLoopNest(
      rewriter, loc, zeros, ends, ones,
      llvm::map_to_vector(op.getDpsInitsMutable(), read), emitBody);
  for (auto [output, value] :
       llvm::zip_equal(op.getDpsInitsMutable(), nest.results))
    memref::StoreOp::create(rewriter, loc, value, output.get(), locate(output));
  forall.walk([&](linalg::IndexOp index) {
    rewriter.replaceOp(index, indices[index.getDim()]);
  });
  rewriter.eraseOp(op);
  return forall;
}

KernelOp frontend::convertLoop(RewriterBase &rewriter, scf::ForallOp loop,
                               const KernelOptions &options) {
  constexpr int32_t kThreads = 128;
  loop = hoistTemporaries(rewriter, loop);
  loop.walk([&](linalg::LinalgOp op) { lowerToForall(rewriter, op); });
  loop.walk([&](scf::ParallelOp inner) {
    rewriter.setInsertionPoint(inner);
    (void)scf::parallelForToNestedFors(rewriter, inner);
  });
  loop.getBody()->walk(
      [&](scf::ForallOp inner) { widenAccesses(rewriter, inner); });
  loop = widenAccesses(rewriter, loop);
  return findKernel(convertForall(
      rewriter, loop, getSchedulerOrDefault(options, loop.getContext()),
      kThreads, /*fillsCtas=*/true));
}

KernelOp frontend::convertToPlainKernel(RewriterBase &rewriter,
                                        linalg::LinalgOp op,
                                        const KernelOptions &options) {
  rewriter.setInsertionPoint(op);
  emitSizeChecks(rewriter, op);
  return convertLoop(rewriter, lowerToForall(rewriter, op), options);
}
