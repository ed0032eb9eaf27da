//===- LoopTemporaries.cpp - Buffers within an scf.forall -----------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Kernels.h"

#include "Conversion/Utils/HostCode.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"
#include "mlir/Interfaces/ValueBoundsOpInterface.h"

using namespace mlir;
using namespace mlir::tw;
using namespace mlir::tw::frontend;

/// What the iterations of one launch may take together.
static constexpr int64_t kBudgetBytes = int64_t{256} << 20;

/// Returns a bound on each size in all iterations of the loop, or nothing.
static std::optional<SmallVector<OpFoldResult>>
findLargestSizes(memref::AllocOp alloc, scf::ForallOp loop) {
  // A larger bound says little of the size.
  constexpr int64_t kMaxBound = 1 << 20;
  SmallVector<OpFoldResult> sizes = alloc.getMixedSizes();
  for (OpFoldResult &size : sizes) {
    auto value = dyn_cast<Value>(size);
    if (!value || loop.isDefinedOutsideOfLoop(value))
      continue;
    FailureOr<int64_t> bound = ValueBoundsConstraintSet::computeConstantBound(
        presburger::BoundType::UB, value, /*stopCondition=*/nullptr,
        /*closedUB=*/true);
    if (failed(bound) || *bound > kMaxBound)
      return std::nullopt;
    size = getAsIndexOpFoldResult(loop.getContext(), *bound);
  }
  return sizes;
}

/// Returns true if the buffer is done with before its op runs again.
static bool isOnlyAccessed(Value buffer, memref::AllocOp alloc) {
  return llvm::all_of(findAccesses(buffer), [&](OpOperand *use) {
    Operation *user = use->getOwner();
    if (isa<scf::YieldOp>(user) && isa<scf::IfOp>(user->getParentOp()))
      return isOnlyAccessed(
          user->getParentOp()->getResult(use->getOperandNumber()), alloc);
    return isa<memref::DeallocOp>(user)
               ? use->get() == alloc
               : isa<linalg::LinalgOp, memref::LoadOp, memref::StoreOp>(user);
  });
}

SmallVector<memref::AllocOp> frontend::findTemporaries(scf::ForallOp loop) {
  SmallVector<memref::AllocOp> found;
  loop.walk([&](memref::AllocOp alloc) {
    // The iterations of an inner loop would each need a part too.
    if (alloc->getParentOfType<scf::ForallOp>() == loop &&
        !alloc->getParentOfType<linalg::LinalgOp>() &&
        alloc.getType().getLayout().isIdentity() &&
        KernelOp::isArgumentType(alloc.getType()) &&
        findLargestSizes(alloc, loop) && isOnlyAccessed(alloc, alloc))
      found.push_back(alloc);
  });
  return found;
}

static Int emitLargestBytes(IntBuilder &builder, memref::AllocOp alloc,
                            scf::ForallOp loop) {
  constexpr int64_t kAlignment = 16;
  OpBuilder &opBuilder = builder.getOpBuilder();
  Int bytes =
      builder.constant(llvm::PowerOf2Ceil(DataLayout::closest(loop).getTypeSize(
                           alloc.getType().getElementType())),
                       opBuilder.getIndexType());
  // A branch may keep a negative size from being used.
  for (Value size : getValueOrCreateConstantIndexOp(
           opBuilder, builder.getLoc(), *findLargestSizes(alloc, loop)))
    bytes = bytes * builder.atLeastZero(size);
  return ceilDiv(bytes, kAlignment) * kAlignment;
}

/// Replaces the loop with one that the host runs repeatedly, each time for
/// `length` of its first dimension.
static scf::ForallOp splitIntoLaunches(RewriterBase &rewriter,
                                       scf::ForallOp loop, Int length) {
  IntBuilder &builder = length.getBuilder();
  Value end = loop.getUpperBound(rewriter).front();
  auto launches = builder.create<scf::ForOp>(
      loop.getLowerBound(rewriter).front(), end, length);
  rewriter.setInsertionPointToStart(launches.getBody());
  Int first = builder.wrap(launches.getInductionVar());
  SmallVector<OpFoldResult> firsts = loop.getMixedLowerBound(),
                            ends = loop.getMixedUpperBound();
  firsts.front() = Value(first);
  ends.front() = Value(builder.pure<arith::MinSIOp>({}, first + length, end));
  auto part =
      builder.create<scf::ForallOp>(firsts, ends, loop.getMixedStep(),
                                    ValueRange(), /*mapping=*/std::nullopt);
  part.getRegion().takeBody(loop.getRegion());
  rewriter.eraseOp(loop);
  return part;
}

scf::ForallOp frontend::hoistTemporaries(RewriterBase &rewriter,
                                         scf::ForallOp loop) {
  SmallVector<memref::AllocOp> temporaries = findTemporaries(loop);
  if (temporaries.empty())
    return loop;
  rewriter.setInsertionPoint(loop);
  IntBuilder builder(rewriter, loop.getLoc());
  auto constant = [&](int64_t value) {
    return builder.constant(value, rewriter.getIndexType());
  };
  auto divide = [&](Int lhs, Int rhs) {
    return builder.pure<arith::DivUIOp>({}, lhs, max(rhs, 1));
  };
  SmallVector<Int> starts = {constant(0)};
  for (memref::AllocOp alloc : temporaries)
    starts.push_back(starts.back() + emitLargestBytes(builder, alloc, loop));

  // The bytes from one iteration to the next, along each dimension.
  SmallVector<Int> steps = builder.wrap(loop.getStep(rewriter)),
                   strides(steps.size());
  Int total = starts.back(), count;
  for (size_t dim : llvm::reverse(llvm::seq(steps.size()))) {
    Int length =
        builder.atLeastZero(builder.wrap(loop.getUpperBound(rewriter)[dim]) -
                            builder.wrap(loop.getLowerBound(rewriter)[dim]));
    count = divide(length + steps[dim] - 1, steps[dim]);
    strides[dim] = total;
    total = total * count;
  }
  Int most = max(divide(constant(kBudgetBytes), strides.front()), 1);
  Value all = builder.create<memref::AllocOp>(
      MemRefType::get(ShapedType::kDynamic, rewriter.getI8Type()),
      Value(min(count, most) * strides.front()));
  if ((count <= most).getConstant() != 1)
    loop = splitIntoLaunches(rewriter, loop, most * steps.front());

  rewriter.setInsertionPointToStart(loop.getBody());
  Int own = constant(0);
  for (auto [index, first, step, stride] :
       llvm::zip_equal(loop.getInductionVars(), loop.getLowerBound(rewriter),
                       steps, strides))
    own =
        own + divide(builder.wrap(index) - builder.wrap(first), step) * stride;
  for (auto [alloc, start] : llvm::zip(temporaries, starts)) {
    for (Operation *user : llvm::to_vector(alloc->getUsers()))
      if (isa<memref::DeallocOp>(user))
        rewriter.eraseOp(user);
    rewriter.setInsertionPoint(alloc);
    rewriter.replaceOpWithNewOp<memref::ViewOp>(alloc, alloc.getType(), all,
                                                Value(own + start),
                                                alloc.getDynamicSizes());
  }
  return loop;
}
