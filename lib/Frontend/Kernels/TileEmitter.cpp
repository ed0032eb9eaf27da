//===- TileEmitter.cpp - A group's bodies on register tiles ---------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TileEmitter.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::tw;
using namespace mlir::tw::frontend;

TileEmitter::Span TileEmitter::getSpan(const Array &array) {
  ArrayRef<bool> has = ArrayRef(array.hasAxis).take_back(2);
  return static_cast<Span>((has[0] ? Rows : Scalar) |
                           (has[1] ? Columns : Scalar));
}

/// A tile cannot hold an `index`, so all of those are `i64` here.
Type TileEmitter::getType(Span span, Type element) const {
  if (element.isIndex())
    element = builder.getOpBuilder().getI64Type();
  if (span == Scalar)
    return element;
  if (span == Tile)
    return RankedTensorType::get(tile.getShape(), element, tile.getEncoding());
  return getLinesType(tile, span == Columns, element);
}

Value TileEmitter::spread(Spread value, Span span) {
  if (value.span == span)
    return value.value;
  Type type = getType(span, getElementTypeOrSelf(value.value));
  if (value.span == Scalar)
    return builder.create<SplatOp>(type, value.value);
  return builder.create<BroadcastOp>(type, value.value);
}

Value TileEmitter::convert(Value value, Type element) {
  auto type = cast<RankedTensorType>(value.getType());
  if (type.getElementType() == element)
    return value;
  return builder.create<CastOp>(type.clone(element), value);
}

SmallVector<Value> TileEmitter::locate(const Array &array) const {
  SmallVector<Value> indices;
  for (auto [index, isThere] : llvm::zip_equal(origin, array.hasAxis))
    if (isThere)
      indices.push_back(index);
  return indices;
}

void TileEmitter::preload(Span span) {
  for (const Array &array : problem.loads)
    if ((getSpan(array) & ~span) == 0)
      load(array);
}

TileEmitter::Spread TileEmitter::load(const Array &array) {
  Spread &result = loaded[&array];
  if (result.value)
    return result;
  result.span = getSpan(array);
  Type type = getType(result.span, getElementTypeOrSelf(array.memref));
  SmallVector<Value> indices = locate(array);
  if (result.span == Scalar) {
    for (Value &index : indices)
      index = builder.wrap(index).toIndex();
    result.value = builder.create<memref::LoadOp>(array.memref, indices);
  } else if (array.isTransposed) {
    // Neighboring threads read down a column, and then exchange the elements.
    auto layout = cast<BlockedLayoutAttr>(tile.getEncoding());
    auto down = BlockedLayoutAttr::get(
        layout.getContext(),
        llvm::to_vector(llvm::reverse(layout.getThreads())), layout.getRun(),
        Major::Column);
    Value read = builder.create<LoadOp>(
        cast<RankedTensorType>(type).cloneWithEncoding(down), array.memref,
        indices);
    result.value = builder.create<ConvertOp>(type, read);
  } else {
    result.value = builder.create<LoadOp>(type, array.memref, indices);
  }
  return result;
}

TileEmitter::Spread TileEmitter::getIndices(Span lines) {
  Value first = origin[origin.size() - (lines == Rows ? 2 : 1)];
  Value steps = builder.create<IotaOp>(getType(lines, first.getType()), 0);
  return {builder.create<arith::AddIOp>(spread({first}, lines), steps), lines};
}

TileEmitter::Spread TileEmitter::emitIndex(linalg::IndexOp op) {
  const Member *member =
      llvm::find_if(problem.group.getMembers(), [&](const Member &each) {
        return each.op.getOperation() == op->getParentOp();
      });
  int loop = member->loops[op.getDim()];
  for (auto [position, axis] : llvm::enumerate(problem.axes)) {
    const int *place = llvm::find(axis, loop);
    if (place == axis.end())
      continue;
    size_t fromEnd = problem.axes.size() - position;
    Spread index = fromEnd > 2 ? Spread{origin[position]}
                               : getIndices(fromEnd == 2 ? Rows : Columns);
    auto getSize = [&](ArrayRef<int> loops) {
      Int size = max(problem.views.getSize(loops), 1);
      return spread({size.to(builder.getOpBuilder().getI32Type())}, index.span);
    };
    if (std::next(place) != axis.end())
      index.value = builder.create<arith::DivUIOp>(
          index.value, getSize({std::next(place), axis.end()}));
    if (place != axis.begin())
      index.value = builder.create<arith::RemUIOp>(index.value, getSize(loop));
    index.value = builder.create<arith::ExtUIOp>(
        getType(index.span, op.getType()), index.value);
    return index;
  }
  return {builder.i64(0)};
}

/// Emits a cast between integers, which may be as wide as each other.
static Value resize(IntBuilder &builder, Value value, Type type,
                    bool isSigned) {
  if (value.getType() == type)
    return value;
  if (getElementTypeOrSelf(value).isInteger(64))
    return builder.create<arith::TruncIOp>(type, value);
  if (isSigned)
    return builder.create<arith::ExtSIOp>(type, value);
  return builder.create<arith::ExtUIOp>(type, value);
}

void TileEmitter::emitOp(Operation *op) {
  Span span = Scalar;
  for (Value operand : op->getOperands())
    span = static_cast<Span>(span | emit(operand).span);
  IRMapping mapping;
  for (Value operand : op->getOperands())
    mapping.map(operand, get(operand, span));
  if (isa<arith::IndexCastOp, arith::IndexCastUIOp>(op)) {
    Value result = op->getResult(0);
    known[result] = {resize(builder, mapping.lookup(op->getOperand(0)),
                            getType(span, result.getType()),
                            isa<arith::IndexCastOp>(op)),
                     span};
    return;
  }
  Operation *copy = builder.getOpBuilder().clone(*op, mapping);
  for (auto [scalar, result] :
       llvm::zip_equal(op->getResults(), copy->getResults())) {
    result.setType(getType(span, scalar.getType()));
    known[scalar] = {result, span};
  }
}

TileEmitter::Spread TileEmitter::emit(Value scalar) {
  scalar = problem.group.resolve(scalar);
  if (auto found = known.find(scalar); found != known.end())
    return found->second;
  if (const Access *access = problem.group.findLoad(scalar))
    return load(problem.loads[access - problem.group.getLoads().begin()]);

  Operation *op = scalar.getDefiningOp();
  bool isInBody =
      op && llvm::any_of(problem.group.getMembers(), [&](const Member &each) {
        return each.op.getOperation() == op->getParentOp();
      });
  if (auto index = dyn_cast_if_present<linalg::IndexOp>(op);
      index && isInBody) {
    Spread value = emitIndex(index);
    known[scalar] = value;
  } else if (isInBody && !isa<arith::ConstantOp>(op)) {
    emitOp(op);
  } else {
    Value value =
        isInBody ? builder.getOpBuilder().clone(*op)->getResult(0) : scalar;
    if (value.getType().isIndex())
      value = builder.wrap(value).toI64();
    known[scalar] = {value};
  }
  return known[scalar];
}
