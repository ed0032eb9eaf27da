//===- Member.cpp - A linalg op that can run on tiles ---------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Member.h"

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "tilework/Dialect/TW/IR/TW.h"

using namespace mlir;
using namespace mlir::tw;
using namespace mlir::tw::frontend;

static bool isFp8(Type type) {
  return isa<Float8E4M3FNType, Float8E5M2Type>(type);
}

bool frontend::isTileElement(Type type) {
  if (type.isSignlessInteger())
    return llvm::is_contained({1U, 8U, 16U, 32U, 64U},
                              type.getIntOrFloatBitWidth());
  return isFp8(type) ||
         isa<BFloat16Type, Float16Type, Float32Type, Float64Type>(type);
}

int64_t frontend::countRunElements(MemRefType type) {
  constexpr int64_t kAccessBits = 128, kLongestRun = 8;
  return std::min<int64_t>(kAccessBits / type.getElementTypeBitWidth(),
                           kLongestRun);
}

bool frontend::takesAnyOperands(Operation *op) {
  // Upstream calls these pure whatever the divisor.
  if (!isa<arith::RemSIOp, arith::RemUIOp, arith::FloorDivSIOp>(op))
    return isPure(op);
  APInt divisor;
  return matchPattern(op->getOperand(1), m_ConstantInt(&divisor)) &&
         !divisor.isZero() && !divisor.isAllOnes();
}

bool frontend::hasNegativeStride(Type type) {
  auto memref = dyn_cast<MemRefType>(type);
  return memref && memref.isStrided() &&
         llvm::any_of(memref.getStridesAndOffset().first, [](int64_t stride) {
           return ShapedType::isStatic(stride) && stride < 0;
         });
}

bool frontend::hasTileBody(linalg::LinalgOp op) {
  auto isScalar = [](Type type) {
    return type.isIndex() || isTileElement(type);
  };
  return llvm::all_of(op.getBlock()->without_terminator(), [&](Operation &in) {
    bool maps = OpTrait::hasElementwiseMappableTraits(&in) &&
                takesAnyOperands(&in) &&
                isa<arith::ArithDialect, math::MathDialect>(in.getDialect());
    return (maps || isa<arith::ConstantOp, linalg::IndexOp>(in)) &&
           llvm::all_of(in.getOperandTypes(), isScalar) &&
           llvm::all_of(in.getResultTypes(), isScalar);
  });
}

Type frontend::findMmaType(Type lhs, Type rhs) {
  if (isFp8(lhs) && isFp8(rhs))
    return lhs == rhs && isa<Float8E4M3FNType>(lhs)
               ? lhs
               : BFloat16Type::get(lhs.getContext());
  if (isFp8(lhs))
    std::swap(lhs, rhs);
  return isa<BFloat16Type, Float16Type>(lhs) && (rhs == lhs || isFp8(rhs))
             ? lhs
             : nullptr;
}

/// Looks through the reshapes that only add or drop dimensions of size 1, as
/// the `keepdim` of a reduction does. Ops then agree on the array.
static void skipUnitReshapes(Access &access) {
  while (true) {
    Access source;
    SmallVector<ReassociationIndices> groups;
    MemRefType expanded;
    if (auto op = access.memref.getDefiningOp<memref::ExpandShapeOp>()) {
      source.memref = op.getSrc();
      groups = op.getReassociationIndices();
      expanded = op.getResultType();
    } else if (auto op =
                   access.memref.getDefiningOp<memref::CollapseShapeOp>()) {
      source.memref = op.getSrc();
      groups = op.getReassociationIndices();
      expanded = op.getSrcType();
    } else {
      return;
    }
    source.loops.resize(source.getType().getRank(), kNoLoop);
    bool expands = expanded.getRank() > source.getType().getRank();
    for (auto [collapsed, group] : llvm::enumerate(groups)) {
      llvm::erase_if(
          group, [&](int64_t dim) { return expanded.getDimSize(dim) == 1; });
      if (group.size() > 1)
        return;
      for (int64_t dim : group)
        source.loops[expands ? collapsed : dim] =
            access.loops[expands ? dim : collapsed];
    }
    access = source;
  }
}

static std::optional<Access> matchAccess(Value operand, AffineMap map,
                                         ArrayRef<int> loops) {
  Type type = operand.getType();
  if (!isa<MemRefType>(type))
    return type.isIndex() || isTileElement(type) ? std::optional(Access())
                                                 : std::nullopt;
  if (!KernelOp::isArgumentType(type) || hasNegativeStride(type) ||
      !isTileElement(getElementTypeOrSelf(type)))
    return std::nullopt;
  Access access{operand, {}};
  for (AffineExpr index : map.getResults()) {
    auto dim = dyn_cast<AffineDimExpr>(index);
    int loop = dim ? loops[dim.getPosition()] : kNoLoop;
    if ((!dim && index != 0) || (loop != kNoLoop && access.has(loop)))
      return std::nullopt;
    access.loops.push_back(loop);
  }
  skipUnitReshapes(access);
  return access;
}

static std::optional<Combiner> matchCombiner(linalg::LinalgOp op,
                                             OpOperand &output) {
  Value init = op.getMatchingBlockArgument(&output);
  Operation *combiner =
      op.getMatchingYieldValue(&output)->get().getDefiningOp();
  if (!combiner || !init.hasOneUse() || *init.user_begin() != combiner ||
      !combiner->hasOneUse())
    return std::nullopt;
  std::optional<vector::CombiningKind> kind =
      linalg::getCombinerOpKind(combiner);
  if (!kind || !arith::getNeutralElement(combiner))
    return std::nullopt;
  return Combiner{combiner, *kind, init,
                  combiner->getOperand(combiner->getOperand(0) == init)};
}

/// Returns true if the op multiplies matrices, and not vectors.
static bool hasRowsAndColumns(const Member &member) {
  if (!linalg::isaContractionOpInterface(member.op))
    return false;
  FailureOr<linalg::ContractionDimensions> dims =
      linalg::inferContractionDims(member.op);
  auto isLong = [&](unsigned loop) { return member.loops[loop] != kNoLoop; };
  return succeeded(dims) && llvm::any_of(dims->m, isLong) &&
         llvm::any_of(dims->n, isLong);
}

static bool suitsTensorCores(const Member &member) {
  const Access &a = member.accesses[0], &b = member.accesses[1],
               &c = member.accesses[2];
  if (!a.memref || !b.memref ||
      !findMmaType(a.getType().getElementType(),
                   b.getType().getElementType()) ||
      !isa<BFloat16Type, Float16Type, Float32Type>(
          c.getType().getElementType()))
    return false;
  for (int loop : member.loops)
    if (loop != kNoLoop && a.has(loop) + b.has(loop) + c.has(loop) < 2)
      return false;
  // Upstream's matcher looks through any unary op, exact or not.
  SmallVector<Operation *> others;
  for (Operation &op : member.op.getBlock()->without_terminator())
    if (!isa<arith::ExtFOp>(op))
      others.push_back(&op);
  return others.size() == 2 && isa<arith::MulFOp>(others[0]) &&
         isa<arith::AddFOp>(others[1]);
}

std::optional<Member> Member::match(linalg::LinalgOp op) {
  if (!op.hasPureBufferSemantics() || !hasTileBody(op) ||
      op.getBlock()->getNumArguments() != op->getNumOperands())
    return std::nullopt;
  Member member;
  member.op = op;
  member.numInputs = op.getNumDpsInputs();
  for (auto [loop, size, iterator] :
       llvm::enumerate(op.getStaticLoopRanges(), op.getIteratorTypesArray())) {
    member.loops.push_back(size == 1 ? kNoLoop : static_cast<int>(loop));
    if (size != 1 && linalg::isReductionIterator(iterator))
      member.reduced.push_back(static_cast<int>(loop));
  }
  for (auto [index, operand, map] :
       llvm::enumerate(op->getOpOperands(), op.getIndexingMapsArray())) {
    std::optional<Access> access =
        matchAccess(operand.get(), map, member.loops);
    if (!access)
      return std::nullopt;
    member.accesses.push_back(*access);
    if (!member.isOutput(index))
      continue;
    for (int loop : member.loops)
      if (loop != kNoLoop &&
          access->has(loop) == llvm::is_contained(member.reduced, loop))
        return std::nullopt;
    if (member.reduced.empty())
      continue;
    std::optional<Combiner> combiner = matchCombiner(op, operand);
    if (!combiner)
      return std::nullopt;
    member.combiners.push_back(*combiner);
  }
  if (member.reduced.empty())
    return member;
  member.kind = hasRowsAndColumns(member) ? Contraction : Reduction;
  if (member.kind == Contraction && !suitsTensorCores(member))
    return std::nullopt;
  return member;
}

void Member::renumber(ArrayRef<int> numbers) {
  auto apply = [&](LoopList &list) {
    for (int &loop : list)
      loop = loop == kNoLoop ? kNoLoop : numbers[loop];
  };
  apply(loops);
  apply(reduced);
  for (Access &access : accesses)
    apply(access.loops);
}
