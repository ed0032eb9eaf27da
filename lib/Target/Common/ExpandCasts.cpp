//===- ExpandCasts.cpp - Small floats and wide integers -------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ExpandDeviceOps.h"

#include "Number.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tw;

bool tw::isSmallFloat(Type type) {
  auto real = dyn_cast<FloatType>(getElementTypeOrSelf(type));
  return real && real.getWidth() <= 8 &&
         APFloat::semanticsHasZero(real.getFloatSemantics());
}

namespace {
/// How a small float encodes its special values.
struct Encoding {
  explicit Encoding(Type type)
      : semantics(cast<FloatType>(type).getFloatSemantics()) {}

  static int64_t encode(const APFloat &value) {
    return static_cast<int64_t>(value.bitcastToAPInt().getZExtValue());
  }

  const llvm::fltSemantics &semantics;
  int64_t fractionBits = countFractionBits(semantics);
  int64_t bias = getExponentBias(semantics);
  int64_t signPosition = APFloat::semanticsSizeInBits(semantics) - 1;
  int64_t signBit = int64_t{1} << signPosition;
  int64_t largest = encode(APFloat::getLargest(semantics));
  bool hasInfinity = APFloat::semanticsHasInf(semantics);
  bool hasNaN = APFloat::semanticsHasNaN(semantics);
  /// A type without a NaN gets its largest value instead.
  int64_t nan = hasNaN ? encode(APFloat::getQNaN(semantics)) : largest;
  int64_t overflow = hasInfinity ? largest + 1 : nan;
  /// The types named FNUZ spend that code on their NaN.
  bool hasNegativeZero = nan != signBit;
};
} // namespace

/// Moves the fields into a wider float, and corrects the exponent's bias.
static LogicalResult widenSmallFloat(arith::ExtFOp op,
                                     PatternRewriter &rewriter) {
  if (!isSmallFloat(op.getIn().getType()))
    return failure();
  Number x(rewriter, op.getLoc(), op.getIn());
  Encoding from(x.getElementType());
  FloatType wide = from.signPosition - from.fractionBits < 5
                       ? rewriter.getF16Type()
                       : rewriter.getF32Type();
  const llvm::fltSemantics &to = wide.getFloatSemantics();

  Number bits = x.toBits().toWidth(wide.getWidth()),
         size = bits & (from.signBit - 1);
  Number moved = size << (countFractionBits(to) - from.fractionBits);
  auto replaceWhere = [&](Number condition, const APFloat &special) {
    moved = select(condition, bits.like(Encoding::encode(special)), moved);
  };
  if (from.hasNaN)
    replaceWhere(from.hasNegativeZero ? size > from.largest : bits == from.nan,
                 APFloat::getQNaN(to));
  if (from.hasInfinity)
    replaceWhere(size == from.overflow, APFloat::getInf(to));
  Number sign = bits >> from.signPosition
                            << static_cast<int64_t>(wide.getWidth() - 1);
  Number exact =
      (moved | sign).to<arith::BitcastOp>(wide) *
      std::ldexp(1, static_cast<int>(getExponentBias(to) - from.bias));
  rewriter.replaceOp(op,
                     Value(exact.toFloat(getElementTypeOrSelf(op.getType()))));
  return success();
}

/// Rounds to nearest, ties to even.
static LogicalResult narrowToSmallFloat(arith::TruncFOp op,
                                        PatternRewriter &rewriter) {
  Number x(rewriter, op.getLoc(), op.getIn());
  if (!isSmallFloat(op.getType()))
    return failure();
  if (x.getWidth() < 32)
    x = x.toFloat(rewriter.getF32Type());
  Type narrow = getElementTypeOrSelf(op.getType());
  Encoding to(narrow);
  int64_t dropped = countFractionBits(x.getSemantics()) - to.fractionBits;
  int64_t biases = (getExponentBias(x.getSemantics()) - to.bias)
                   << to.fractionBits;
  double leastNormal = std::ldexp(1, static_cast<int>(1 - to.bias));

  Number size = abs(x), bits = size.toBits();
  Number nudged = bits + ((int64_t{1} << (dropped - 1)) - 1);
  Number normal = ((nudged + (bits >> dropped & 1)) >> dropped) - biases;
  // The last place of this number is that of a subnormal result.
  Number subnormal =
      (size + std::ldexp(leastNormal, static_cast<int>(dropped))).toBits() &
      (to.signBit - 1);
  Number code = select(size < leastNormal, subnormal, min(normal, to.overflow));
  if (to.hasInfinity)
    code = select(size == size, code, to.nan);
  Number sign = x.toBits() >> static_cast<int64_t>(x.getWidth() - 1)
                                  << to.signPosition;
  Number withSign = code | sign;
  if (!to.hasNegativeZero)
    withSign = select(code == 0, code, withSign);
  rewriter.replaceOp(op, Value(withSign.toWidth(narrow.getIntOrFloatBitWidth())
                                   .to<arith::BitcastOp>(narrow)));
  return success();
}

/// An explicit mode would become a constrained intrinsic, which GPUs lack.
static LogicalResult dropDefaultRounding(arith::TruncFOp op,
                                         PatternRewriter &rewriter) {
  if (op.getRoundingmode() != arith::RoundingMode::to_nearest_even)
    return failure();
  rewriter.modifyOpInPlace(op, [&] { op.removeRoundingmodeAttr(); });
  return success();
}

/// LLVM goes through f32 to a narrower float, which rounds twice, and may call
/// a library for a wide integer. So the bits that the first conversion would
/// round are folded into one sticky bit.
template <typename OpTy>
static LogicalResult convertInteger(OpTy op, PatternRewriter &rewriter) {
  Number x(rewriter, op.getLoc(), op.getIn());
  Type type = getElementTypeOrSelf(op.getType());
  unsigned width = x.getWidth();
  bool isNarrow = type.getIntOrFloatBitWidth() < 32;
  Type wide = isNarrow ? rewriter.getF32Type() : type;
  constexpr bool kIsSigned = std::is_same_v<OpTy, arith::SIToFPOp>;
  // NVPTX would give a bf16 the wrong sign.
  if (width == 1 && kIsSigned) {
    Number unit = x.to<arith::UIToFPOp>(wide);
    rewriter.replaceOp(op, Value(select(x, -1.0, unit).toFloat(type)));
    return success();
  }
  // What f32 cannot hold exactly overflows any narrower float but bf16.
  if (width <= 64 && isSmallFloat(type)) {
    rewriter.replaceOp(op, Value(x.to<OpTy>(wide).toFloat(type)));
    return success();
  }
  if (width <= (type.isBF16() ? 24 : 64) || width > 128)
    return failure();

  int keptBits = isNarrow ? 24 : 64;
  Number size = kIsSigned ? abs(x) : x;
  Number zeros = size.create<math::CountLeadingZerosOp>(Value(size));
  Number shift = max(size.like(static_cast<int>(width) - keptBits) - zeros, 0);
  Number top = size >> shift, isExact = (top << shift) == size;
  Number kept = select(isExact, top, top | 1)
                    .toWidth(isNarrow ? 32 : 64)
                    .to<arith::UIToFPOp>(wide);
  Number result = kept * powerOfTwo(shift.toWidth(kept.getWidth()), wide);
  if (kIsSigned)
    result = select(x < 0, result * -1, result);
  rewriter.replaceOp(op, Value(result.toFloat(type)));
  return success();
}

/// A GPU converts integers at an eighth of its rate. So this puts the two
/// halves of each byte into the significands of two floats, and subtracts their
/// offset.
template <typename OpTy>
static LogicalResult convertNibbles(OpTy op, PatternRewriter &rewriter) {
  auto type = dyn_cast<VectorType>(op.getType());
  if (!type || type.getRank() != 1 || type.getNumElements() % 2 != 0 ||
      type.getElementTypeBitWidth() != 16 ||
      !getElementTypeOrSelf(op.getIn()).isInteger(4))
    return failure();
  Number nibbles(rewriter, op.getLoc(), op.getIn());
  Number bytes = nibbles.create<vector::BitCastOp>(
      VectorType::get(type.getNumElements() / 2, rewriter.getI8Type()),
      Value(nibbles));
  const llvm::fltSemantics &semantics =
      cast<FloatType>(type.getElementType()).getFloatSemantics();
  int64_t fractionBits = countFractionBits(semantics);
  // A signed value plus 8 is an unsigned one.
  int64_t sign = std::is_same_v<OpTy, arith::SIToFPOp> ? 8 : 0;
  int64_t offset = (int64_t{1} << fractionBits) + sign;
  Number spread = bytes.toWidth(32) * 0x1001;
  auto toFloats = [&](Number words) {
    return words.create<vector::BitCastOp>(type, Value(words));
  };
  // Bits 9 to 11 of each half are clear, so the multiplication can add an
  // exponent there, which saves an instruction. Only bf16 has the range to undo
  // it.
  if (type.getElementType().isBF16()) {
    constexpr int64_t kExponent = 0x0E00;
    int64_t lastPlace =
        (kExponent >> fractionBits) - getExponentBias(semantics) - fractionBits;
    Number tiny = toFloats((spread + (kExponent | sign) * 0x10001) &
                           (kExponent | 0xF) * 0x10001);
    rewriter.replaceOp(
        op,
        Value(fma(tiny, std::ldexp(1, static_cast<int>(-lastPlace)), -offset)));
    return success();
  }
  int64_t exponent = (getExponentBias(semantics) + fractionBits)
                     << fractionBits;
  Number words = spread.create<arith::XOrIOp>(
      Value(spread & 0x000F000F),
      Value(spread.like((exponent | sign) * 0x10001)));
  rewriter.replaceOp(op, Value(toFloats(words) - offset));
  return success();
}

/// Converts to an integer of over 64 bits in two halves, without a library. For
/// an i1, NVPTX would give the opposite.
template <typename OpTy>
static LogicalResult convertToInteger(OpTy op, PatternRewriter &rewriter) {
  Number x(rewriter, op.getLoc(), op.getIn());
  unsigned width = getElementTypeOrSelf(op.getType()).getIntOrFloatBitWidth();
  if (width == 1) {
    rewriter.replaceOp(op, Value(abs(x.create<math::TruncOp>(Value(x))) == 1));
    return success();
  }
  if (width <= 64 || width > 128)
    return failure();
  x = x.toFloat(rewriter.getF64Type());
  auto toInteger = [&](Number half) {
    return half.to<arith::FPToUIOp>(rewriter.getI64Type()).toWidth(width);
  };
  Number size = abs(x),
         high = size.create<math::TruncOp>(Value(size * 0x1p-64));
  Number low = toInteger(fma(high, -0x1p64, size));
  Number result = toInteger(high) << 64 | low;
  rewriter.replaceOp(op, Value(select(x < 0, result * -1, result)));
  return success();
}

namespace {
/// Computes in f32 what an op would in a small float. The second rounding is
/// harmless, since f32 has more than twice the bits; only an FMA needs f64.
struct WidenArithmetic : OpTraitRewritePattern<OpTrait::Elementwise> {
  using OpTraitRewritePattern::OpTraitRewritePattern;

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    if (!isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
        isa<arith::BitcastOp, arith::ExtFOp, arith::ScalingExtFOp,
            arith::ScalingTruncFOp, arith::SelectOp, arith::TruncFOp,
            math::IsNormalOp>(op) ||
        op->getNumResults() != 1 ||
        llvm::none_of(op->getOperandTypes(), isSmallFloat))
      return failure();
    Type working = isa<math::FmaOp>(op) ? Type(rewriter.getF64Type())
                                        : rewriter.getF32Type();
    Operation *wide = rewriter.clone(*op);
    rewriter.setInsertionPoint(wide);
    for (OpOperand &operand : wide->getOpOperands())
      if (isSmallFloat(operand.get().getType()))
        operand.set(
            Number(rewriter, op->getLoc(), operand.get()).toFloat(working));
    rewriter.setInsertionPoint(op);

    Number result(rewriter, op->getLoc(), wide->getResult(0));
    if (Type narrow = result.getElementType(); isSmallFloat(narrow)) {
      wide->getResult(0).setType(wide->getOperand(0).getType());
      result = result.toFloat(narrow);
    }
    rewriter.replaceOp(op, Value(result));
    return success();
  }
};
} // namespace

void tw::populateCastExpansionPatterns(RewritePatternSet &patterns) {
  patterns.add(convertInteger<arith::SIToFPOp>)
      .add(convertInteger<arith::UIToFPOp>)
      .add(convertNibbles<arith::SIToFPOp>)
      .add(convertNibbles<arith::UIToFPOp>)
      .add(convertToInteger<arith::FPToSIOp>)
      .add(convertToInteger<arith::FPToUIOp>)
      .add(dropDefaultRounding)
      .add(narrowToSmallFloat)
      .add(widenSmallFloat)
      .add<WidenArithmetic>(patterns.getContext());
}
