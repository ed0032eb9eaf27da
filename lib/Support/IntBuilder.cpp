//===- IntBuilder.cpp - Integer IR written as C++ expressions -------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Support/IntBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::tw;

//===----------------------------------------------------------------------===//
// Int
//===----------------------------------------------------------------------===//

std::optional<int64_t> Int::getConstant() const {
  APInt constant;
  if (!matchPattern(value, m_ConstantInt(&constant)))
    return std::nullopt;
  return constant.getZExtValue();
}

Int Int::to(Type type) const {
  if (type == getType())
    return *this;
  if (type.isIndex() || getType().isIndex())
    return builder->pure<arith::IndexCastUIOp>(value, type, value);
  if (type.getIntOrFloatBitWidth() > getType().getIntOrFloatBitWidth())
    return builder->pure<arith::ExtUIOp>(value, type, value);
  return builder->pure<arith::TruncIOp>(value, type, value);
}

Int Int::toIndex() const { return to(IndexType::get(value.getContext())); }
Int Int::toI64() const { return to(IntegerType::get(value.getContext(), 64)); }

Int IntOrLiteral::like(Int other) const {
  return value ? *value : other.getBuilder().constant(literal, other.getType());
}

template <typename OpTy, typename... Attrs>
static Int binary(Int lhs, IntOrLiteral rhs, Attrs... attrs) {
  Value left = lhs, right = rhs.like(lhs);
  return lhs.getBuilder().pure<OpTy>({left, right}, attrs..., left, right);
}

static Int compare(arith::CmpIPredicate predicate, Int lhs, IntOrLiteral rhs) {
  return binary<arith::CmpIOp>(lhs, rhs, predicate);
}

Int tw::operator+(Int lhs, IntOrLiteral rhs) {
  return binary<arith::AddIOp>(lhs, rhs);
}
Int tw::operator-(Int lhs, IntOrLiteral rhs) {
  return binary<arith::SubIOp>(lhs, rhs);
}
Int tw::operator*(Int lhs, IntOrLiteral rhs) {
  return binary<arith::MulIOp>(lhs, rhs);
}
Int tw::operator&(Int lhs, IntOrLiteral rhs) {
  return binary<arith::AndIOp>(lhs, rhs);
}
Int tw::operator|(Int lhs, IntOrLiteral rhs) {
  return binary<arith::OrIOp>(lhs, rhs);
}
Int tw::operator^(Int lhs, IntOrLiteral rhs) {
  return binary<arith::XOrIOp>(lhs, rhs);
}
Int tw::operator<<(Int lhs, IntOrLiteral rhs) {
  return binary<arith::ShLIOp>(lhs, rhs);
}
Int tw::operator>>(Int lhs, IntOrLiteral rhs) {
  return binary<arith::ShRUIOp>(lhs, rhs);
}
Int tw::min(Int lhs, IntOrLiteral rhs) {
  return binary<arith::MinUIOp>(lhs, rhs);
}
Int tw::max(Int lhs, IntOrLiteral rhs) {
  return binary<arith::MaxUIOp>(lhs, rhs);
}
Int tw::operator==(Int lhs, IntOrLiteral rhs) {
  return compare(arith::CmpIPredicate::eq, lhs, rhs);
}
Int tw::operator!=(Int lhs, IntOrLiteral rhs) {
  return compare(arith::CmpIPredicate::ne, lhs, rhs);
}
Int tw::operator<(Int lhs, IntOrLiteral rhs) {
  return compare(arith::CmpIPredicate::ult, lhs, rhs);
}
Int tw::operator<=(Int lhs, IntOrLiteral rhs) {
  return compare(arith::CmpIPredicate::ule, lhs, rhs);
}
Int tw::operator>(Int lhs, IntOrLiteral rhs) {
  return compare(arith::CmpIPredicate::ugt, lhs, rhs);
}
Int tw::operator>=(Int lhs, IntOrLiteral rhs) {
  return compare(arith::CmpIPredicate::uge, lhs, rhs);
}
Int tw::operator!(Int condition) { return condition ^ 1; }

Int tw::select(Int condition, Int ifTrue, IntOrLiteral ifFalse) {
  Value operands[] = {condition, ifTrue, ifFalse.like(ifTrue)};
  return condition.getBuilder().pure<arith::SelectOp>(operands, operands[0],
                                                      operands[1], operands[2]);
}

//===----------------------------------------------------------------------===//
// Division
//===----------------------------------------------------------------------===//

Int tw::ceilLog2(Int value) {
  Int rest = value - 1, bits = value.getBuilder().i32(0);
  for (int64_t step : {16, 8, 4, 2, 1}) {
    Int shift = select((rest >> step) != 0, value.getBuilder().i32(step), 0);
    rest = rest >> shift;
    bits = bits + shift;
  }
  return bits + rest;
}

/// Divides by multiplying with `m = ceil(2^(31 + l) / d)`, for `l = ceil(log2
/// d)`. That is exact for dividends below 2^31, and `m` fits in 32 bits
/// (Granlund and Montgomery, 1994).
static Int divideByInvariant(Int dividend, Int divisor) {
  IntBuilder &builder = dividend.getBuilder();
  divisor = max(divisor, 1);
  Int shift = ceilLog2(divisor) + 31;
  Int scaled = (builder.i64(1) << shift.toI64()) + (divisor - 1).toI64();
  Int multiplier =
      binary<arith::DivUIOp>(scaled, divisor.toI64()).to(dividend.getType());
  return (dividend.toI64() * multiplier.toI64() >> shift.toI64())
      .to(dividend.getType());
}

/// Long division, for a divisor that changes from use to use. It takes one step
/// for each bit of the quotient.
static Int divideByVariable(Int dividend, Int divisor) {
  IntBuilder &builder = dividend.getBuilder();
  divisor = max(divisor, 1);
  Int topBit = builder.whileLoop(
      builder.i32(1),
      [&](ArrayRef<Int> bit) { return divisor * bit[0] <= dividend >> 1; },
      [](ArrayRef<Int> bit) { return SmallVector<Int>{bit[0] << 1}; })[0];
  return builder.whileLoop(
      {builder.i32(0), topBit},
      [](ArrayRef<Int> state) { return state[1] != 0; },
      [&](ArrayRef<Int> state) {
        Int trial = state[0] | state[1];
        return SmallVector<Int>{
            select(trial * divisor <= dividend, trial, state[0]),
            state[1] >> 1};
      })[0];
}

Int tw::operator/(Int lhs, IntOrLiteral rhs) {
  IntBuilder &builder = lhs.getBuilder();
  Int divisor = rhs.like(lhs);
  // LLVM turns a division by a constant into a multiplication itself.
  if (divisor.getConstant() ||
      (builder.isInvariant(lhs) && builder.isInvariant(divisor)))
    return binary<arith::DivUIOp>(lhs, max(divisor, 1));
  if (builder.isInvariant(divisor))
    return divideByInvariant(lhs, divisor);
  return divideByVariable(lhs, divisor);
}

QuotientRemainder tw::divMod(Int lhs, IntOrLiteral rhs) {
  Int divisor = rhs.like(lhs), quotient = lhs / divisor;
  if (divisor.getConstant())
    return {quotient, binary<arith::RemUIOp>(lhs, max(divisor, 1))};
  return {quotient, lhs - quotient * divisor};
}

Int tw::operator%(Int lhs, IntOrLiteral rhs) {
  return divMod(lhs, rhs).remainder;
}

Int tw::ceilDiv(Int lhs, IntOrLiteral rhs) {
  Int divisor = rhs.like(lhs);
  if (divisor.getConstant())
    return (lhs + (divisor - 1)) / divisor;
  auto [quotient, remainder] = divMod(lhs, divisor);
  return quotient + (remainder != 0).to(lhs.getType());
}

//===----------------------------------------------------------------------===//
// IntBuilder
//===----------------------------------------------------------------------===//

SmallVector<Int> IntBuilder::wrap(ValueRange values) {
  return llvm::map_to_vector(values, [&](Value value) { return wrap(value); });
}

Int IntBuilder::invariant(Value value) {
  invariants.insert(value);
  return wrap(value);
}

Int IntBuilder::constant(int64_t value, Type type) {
  unsigned width = type.isIndex() ? IndexType::kInternalStorageBitWidth
                                  : type.getIntOrFloatBitWidth();
  APInt bits(width, value, /*isSigned=*/false, /*implicitTrunc=*/true);
  OpBuilder::InsertionGuard guard(builder);
  if (hoistBefore)
    builder.setInsertionPoint(hoistBefore);
  Value result = create<arith::ConstantOp>(builder.getIntegerAttr(type, bits));
  return hoistBefore ? invariant(result) : wrap(result);
}

Int IntBuilder::hoist(function_ref<Int()> emit) {
  if (!hoistBefore)
    return emit();
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(hoistBefore);
  // What `emit` hoists out of its own loops must come before those loops.
  Operation *marker =
      create<UnrealizedConversionCastOp>(builder.getNoneType(), ValueRange());
  llvm::SaveAndRestore restore(hoistBefore, marker);
  Int result = invariant(emit());
  marker->erase();
  return result;
}

void IntBuilder::ifThen(Int condition, function_ref<void()> emitThen) {
  if (std::optional<int64_t> known = condition.getConstant()) {
    if (*known)
      emitThen();
    return;
  }
  auto branch = create<scf::IfOp>(condition, /*withElseRegion=*/false);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(branch.thenYield());
  emitThen();
}

SmallVector<Int>
IntBuilder::ifThenElse(Int condition, function_ref<SmallVector<Int>()> emitThen,
                       ArrayRef<Int> otherwise) {
  return branch(condition, otherwise, emitThen,
                [&] { return llvm::to_vector(otherwise); });
}

SmallVector<Int> IntBuilder::branch(Int condition, ArrayRef<Int> like,
                                    function_ref<SmallVector<Int>()> emitThen,
                                    function_ref<SmallVector<Int>()> emitElse) {
  if (std::optional<int64_t> known = condition.getConstant())
    return *known ? emitThen() : emitElse();
  auto op = create<scf::IfOp>(
      llvm::map_to_vector(like, std::mem_fn(&Int::getType)), condition,
      /*addThenBlock=*/true, /*addElseBlock=*/true);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(op.thenBlock());
  create<scf::YieldOp>(toValues(emitThen()));
  builder.setInsertionPointToStart(op.elseBlock());
  create<scf::YieldOp>(toValues(emitElse()));
  return wrap(op.getResults());
}

Int IntBuilder::atLeastZero(Value value) {
  return binary<arith::MaxSIOp>(wrap(value), 0);
}

Int IntBuilder::getLinearThreadIndex() {
  Int index = wrap(create<gpu::ThreadIdOp>(gpu::Dimension::z));
  for (gpu::Dimension dim : {gpu::Dimension::y, gpu::Dimension::x}) {
    index = index * wrap(create<gpu::BlockDimOp>(dim));
    index = index + wrap(create<gpu::ThreadIdOp>(dim));
  }
  return index;
}

Operation *IntBuilder::repeatWhile(function_ref<Int()> emitStep) {
  whileLoop(
      {}, [&](ArrayRef<Int>) { return emitStep(); },
      [](ArrayRef<Int>) { return SmallVector<Int>(); });
  return &*std::prev(builder.getInsertionPoint());
}

SmallVector<Int>
IntBuilder::whileLoop(ArrayRef<Int> state,
                      function_ref<Int(ArrayRef<Int>)> emitCondition,
                      function_ref<SmallVector<Int>(ArrayRef<Int>)> emitStep) {
  SmallVector<Value> inits = toValues(state);
  SmallVector<Type> types(ValueRange(inits).getTypes());
  SmallVector<Location> locs(inits.size(), loc);
  auto loop = create<scf::WhileOp>(types, inits);
  OpBuilder::InsertionGuard guard(builder);
  ValueRange before =
      builder.createBlock(&loop.getBefore(), {}, types, locs)->getArguments();
  create<scf::ConditionOp>(emitCondition(wrap(before)), before);
  ValueRange after =
      builder.createBlock(&loop.getAfter(), {}, types, locs)->getArguments();
  create<scf::YieldOp>(toValues(emitStep(wrap(after))));
  return wrap(loop.getResults());
}
