//===- ExpandDeviceOps.cpp - Ops that no GPU has an instruction for -------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ExpandDeviceOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/Vector/Transforms/VectorRewritePatterns.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "tilework/Support/IntBuilder.h"

using namespace mlir;
using namespace mlir::tw;

LogicalResult tw::replaceElements(PatternRewriter &rewriter, Operation *op,
                                  function_ref<Value(Value)> convert) {
  Value source = op->getOperand(0);
  Type type = op->getResult(0).getType();
  if (!isa<VectorType>(type))
    rewriter.replaceOp(op, convert(source));
  else
    rewriter.replaceOpWithNewOp<vector::FromElementsOp>(
        op, type,
        llvm::map_to_vector(
            vector::ToElementsOp::create(rewriter, op->getLoc(), source)
                .getElements(),
            convert));
  return success();
}

static LogicalResult widenE4m3(arith::ExtFOp op, PatternRewriter &rewriter) {
  if (!isa<Float8E4M3FNType>(getElementTypeOrSelf(op.getIn())))
    return failure();
  IntBuilder builder(rewriter, op.getLoc());
  return replaceElements(rewriter, op, [&](Value element) -> Value {
    Int bits = builder
                   .wrap(builder.create<arith::BitcastOp>(rewriter.getI8Type(),
                                                          element))
                   .to(rewriter.getI16Type());
    // The fields fit those of a half, whose exponent has a bias that is 8
    // higher.
    Int size = bits & 0x7F, sign = bits >> 7 << 15;
    Value half = builder.create<arith::BitcastOp>(
        rewriter.getF16Type(), select(size != 0x7F, size << 7, 0x7E00) | sign);
    Value exact = builder.create<arith::MulFOp>(
        half, builder.create<arith::ConstantOp>(rewriter.getF16FloatAttr(256)));
    Type wide = getElementTypeOrSelf(op.getType());
    if (wide.isF16())
      return exact;
    if (!wide.isBF16())
      return builder.create<arith::ExtFOp>(wide, exact);
    return builder.create<arith::TruncFOp>(
        wide, builder.create<arith::ExtFOp>(rewriter.getF32Type(), exact));
  });
}

/// Rounds to nearest, ties to even. What rounds to more than 448 becomes NaN.
static LogicalResult narrowToE4m3(arith::TruncFOp op,
                                  PatternRewriter &rewriter) {
  Type narrow = getElementTypeOrSelf(op.getType()), f32 = rewriter.getF32Type();
  if (!isa<Float8E4M3FNType>(narrow) ||
      getElementTypeOrSelf(op.getIn()).isF64())
    return failure();
  IntBuilder builder(rewriter, op.getLoc());
  auto toBits = [&](Value real) {
    return builder.wrap(
        builder.create<arith::BitcastOp>(rewriter.getI32Type(), real));
  };
  return replaceElements(rewriter, op, [&](Value element) -> Value {
    constexpr int64_t kLeastNormal = (127 - 6) << 23, kBiases = (127 - 7) << 3;
    if (element.getType() != f32)
      element = builder.create<arith::ExtFOp>(f32, element);
    Int bits = toBits(element), size = bits & 0x7FFFFFFF;
    Int normal = ((size + 0x7FFFF + (size >> 20 & 1)) >> 20) - kBiases;
    // The last place of 2^14 is that of a subnormal result.
    Value shifted = builder.create<arith::AddFOp>(
        builder.create<math::AbsFOp>(element),
        builder.create<arith::ConstantOp>(rewriter.getF32FloatAttr(0x1p14F)));
    Int rounded =
        select(size < kLeastNormal, toBits(shifted) & 0xF, min(normal, 0x7F));
    return builder.create<arith::BitcastOp>(
        narrow, (rounded | bits >> 31 << 7).to(rewriter.getI8Type()));
  });
}

/// Returns true if LLVM has GPU instructions for the op.
static bool hasInstruction(Operation *op) {
  if (isa<math::Exp2Op>(op))
    return !getElementTypeOrSelf(op->getResult(0)).isF64();
  return isa<math::AbsFOp, math::AbsIOp, math::CeilOp, math::CopySignOp,
             math::CountLeadingZerosOp, math::CountTrailingZerosOp,
             math::CtPopOp, math::FloorOp, math::FmaOp, math::IsFiniteOp,
             math::IsNaNOp, math::RoundEvenOp, math::RoundOp, math::RsqrtOp,
             math::SqrtOp, math::TruncOp>(op);
}

LogicalResult tw::expandDeviceOps(Operation *module,
                                  RewritePatternSet patterns) {
  auto isApproximated = [](StringRef name) {
    return llvm::is_contained({"math.atan", "math.erf", "math.exp",
                               "math.expm1", "math.log", "math.log1p",
                               "math.log2", "math.tanh"},
                              name);
  };
  patterns.add(widenE4m3).add(narrowToE4m3);
  populateMathF32ExpansionPatterns(patterns, isApproximated);
  populateMathPolynomialApproximationPatterns(patterns, isApproximated);
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  vector::populateVectorInsertExtractStridedSliceTransforms(patterns);
  if (failed(applyPatternsGreedily(
          module, std::move(patterns),
          GreedyRewriteConfig().setRegionSimplificationLevel(
              GreedySimplifyRegionLevel::Disabled))))
    return failure();

  WalkResult result = module->walk([](Operation *op) -> WalkResult {
    if (isa_and_present<math::MathDialect>(op->getDialect()) &&
        !hasInstruction(op))
      return op->emitOpError(
          "has no lowering without a device library; write it with "
          "math.exp, math.exp2, math.log and arithmetic");
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}
