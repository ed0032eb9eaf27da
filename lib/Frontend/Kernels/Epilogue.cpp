//===- Epilogue.cpp - What a group does with a GEMM's sums ----------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Epilogue.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tw;
using namespace mlir::tw::frontend;

static unsigned getElementBits(const Array &array) {
  return getElementTypeOrSelf(array.memref).getIntOrFloatBitWidth();
}

/// Returns the op that computes a value, before any conversions between floats.
template <typename OpTy>
static OpTy findSource(const Group &group, Value value) {
  Operation *op = group.resolve(value).getDefiningOp();
  if (isa_and_present<arith::ExtFOp, arith::TruncFOp>(op))
    return findSource<OpTy>(group, op->getOperand(0));
  return op && isa<linalg::LinalgOp>(op->getParentOp()) ? dyn_cast<OpTy>(op)
                                                        : nullptr;
}

/// The exact `x / (1 + exp(y))` of a sigmoid or SiLU takes tens of
/// instructions, during which the tensor cores wait. The hardware's own is off
/// by far less than a rounding to 16 bits.
static void approximateLogistic(const Group &group, arith::DivFOp quotient) {
  auto sum = findSource<arith::AddFOp>(group, quotient.getRhs());
  if (!sum || quotient.getType().isF64())
    return;
  for (unsigned side : {0U, 1U}) {
    auto power = findSource<math::ExpOp>(group, sum->getOperand(side));
    if (!power ||
        !matchPattern(group.resolve(sum->getOperand(1 - side)), m_OneFloat()))
      continue;
    power.setFastmath(power.getFastmath() | arith::FastMathFlags::afn);
    quotient.setFastmath(quotient.getFastmath() | arith::FastMathFlags::afn);
  }
}

Epilogue::Epilogue(const Computation &problem, SmallVector<Array> arrays)
    : problem(problem), results(std::move(arrays)) {
  if (llvm::all_of(results, [](const Array &array) {
        return isa<FloatType>(getElementTypeOrSelf(array.memref)) &&
               getElementBits(array) <= 16;
      }))
    for (const Member &member : problem.group.getMembers())
      for (auto quotient : member.op.getBlock()->getOps<arith::DivFOp>())
        approximateLogistic(problem.group, quotient);
}

bool Epilogue::storesAsync(Type element) {
  return llvm::is_contained({16U, 32U}, element.getIntOrFloatBitWidth());
}

/// Estimates the instructions that an op takes for each element.
static int64_t countInstructions(Operation &op) {
  constexpr int64_t kExact = 20, kApproximate = 2;
  if (isa<arith::ConstantOp, arith::ExtFOp, arith::TruncFOp>(op))
    return 0;
  if (!isa<arith::DivFOp, arith::RemFOp>(op) &&
      !isa<math::MathDialect>(op.getDialect()))
    return 1;
  auto fast = dyn_cast<arith::ArithFastMathInterface>(op);
  return fast && arith::bitEnumContainsAll(
                     fast.getFastMathFlagsAttr().getValue(),
                     arith::FastMathFlags::afn)
             ? kApproximate
             : kExact;
}

GemmRequest::Epilogue Epilogue::classify() const {
  constexpr int64_t kLightLength = 16;
  int64_t length = 0, vectors = 0;
  for (const Member *member : problem.group.getMembers(Member::Elementwise))
    for (Operation &op : member->op.getBlock()->without_terminator())
      length += countInstructions(op);
  if (length == 0 && problem.loads.empty() && results.size() == 1 &&
      storesAsync(getElementTypeOrSelf(results[0].memref)))
    return GemmRequest::None;
  for (const Array &array : problem.loads) {
    TileEmitter::Span span = TileEmitter::getSpan(array);
    if (span == TileEmitter::Tile)
      return GemmRequest::Heavy;
    if (span != TileEmitter::Scalar)
      vectors += getElementBits(array) > 32 ? 2 : 1;
  }
  return results.size() == 1 && getElementBits(results[0]) == 16 &&
                 length <= kLightLength && vectors <= 1
             ? GemmRequest::Light
             : GemmRequest::Heavy;
}

void Epilogue::describe(GemmRequest &request) const {
  request.epilogue = classify();
  for (const Array &array : results) {
    request.hasF32Result |= getElementBits(array) >= 32;
    request.hasColumnResult |=
        getContiguousDim(cast<MemRefType>(array.memref.getType())) == 0U;
  }
}

void Epilogue::store(TileEmitter &tile, Value value, const Array &array) const {
  IntBuilder &builder = problem.views.getBuilder();
  if (storesAsync(getElementTypeOrSelf(value)))
    builder.create<StoreAsyncOp>(value, array.memref, tile.locate(array),
                                 /*row_end=*/Value());
  else
    builder.create<StoreOp>(value, array.memref, tile.locate(array),
                            /*row_end=*/Value());
}

void Epilogue::emit(ValueRange sums, ArrayRef<Int> origin) const {
  // A strip at a time, the epilogue's own values take few registers.
  constexpr int64_t kStrip = 64;
  const Group &group = problem.group;
  IntBuilder &builder = problem.views.getBuilder();
  auto whole = cast<RankedTensorType>(sums[0].getType());
  unsigned dim = !cast<WgmmaLayoutAttr>(whole.getEncoding()).getTransposed();
  GemmRequest::Epilogue kind = classify();
  int64_t length = whole.getDimSize(dim);
  int64_t step = kind == GemmRequest::None ? length : kStrip;

  std::vector<TileEmitter> strips;
  for (int64_t start = 0; start < length; start += step) {
    auto shape = llvm::to_vector(whole.getShape());
    shape[dim] = std::min(step, length - start);
    auto own = llvm::to_vector(origin);
    own[1 + dim] = own[1 + dim] + start;
    strips.emplace_back(problem, whole.clone(shape), own);
  }

  SmallVector<Value> kept;
  for (auto [index, strip] : llvm::enumerate(strips)) {
    // The next strip's loads arrive while this one is computed.
    for (TileEmitter &each : MutableArrayRef(strips).slice(index).take_front(2))
      each.preload(TileEmitter::Tile);
    SmallVector<int64_t> offsets(2);
    offsets[dim] = static_cast<int64_t>(index) * step;
    for (auto [all, member] :
         llvm::zip_equal(sums, group.getMembers(Member::Contraction))) {
      const Combiner &combiner = member->combiners[0];
      Type f32 = whole.getElementType();
      Value sum = all;
      if (strips.size() > 1)
        sum = builder.create<SliceOp>(strip.getType(TileEmitter::Tile, f32),
                                      all, offsets);
      if (!matchPattern(group.resolve(combiner.init), m_AnyZeroFloat()))
        sum = builder.create<arith::AddFOp>(
            strip.convert(strip.get(combiner.init, TileEmitter::Tile), f32),
            sum);
      strip.define(
          combiner.op->getResult(0),
          {strip.convert(sum, combiner.init.getType()), TileEmitter::Tile});
    }
    for (auto [result, array] : llvm::zip_equal(group.getStores(), results)) {
      Value value = strip.get(result.value, TileEmitter::Tile);
      if (kind == GemmRequest::Light && strips.size() > 1)
        kept.push_back(value);
      else
        store(strip, value, array);
    }
  }
  // One store of the whole tile can overlap with the next tile's MMAs.
  if (!kept.empty())
    store(strips.front(),
          builder.create<ConcatOp>(whole.clone(getElementTypeOrSelf(kept[0])),
                                   kept, dim),
          results[0]);
}
