//===- RowOps.cpp - Work along a tile's rows ------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Verifiers.h"

using namespace mlir;
using namespace mlir::tw;

/// Checks that `rows` has one `element` for each row of `tile`.
static LogicalResult verifyRowsOf(Operation *op, RankedTensorType tile,
                                  Type rows, Type element) {
  if (!hasWholeRows(tile.getEncoding()))
    return op->emitOpError()
           << "needs a #tw.mfma or untransposed #tw.wgmma tile, but has "
           << tile;
  Type wanted = RankedTensorType::get(
      tile.getShape().take_front(), element,
      RowsLayoutAttr::get(op->getContext(), tile.getEncoding()));
  if (rows == wanted)
    return success();
  return op->emitOpError() << "has " << rows
                           << " for the rows of its tile, but needs " << wanted;
}

LogicalResult ReduceOp::verify() {
  using Kind = vector::CombiningKind;
  RankedTensorType from = getSource().getType(), to = getType();
  if (!isa<FloatType>(from.getElementType()) ||
      !llvm::is_contained({Kind::ADD, Kind::MUL, Kind::MAXIMUMF, Kind::MAXNUMF,
                           Kind::MINIMUMF, Kind::MINNUMF},
                          getKind()))
    return emitOpError("needs floats, and a kind that combines them");
  if (hasWholeRows(from.getEncoding()) && hasWholeRows(to.getEncoding()) &&
      from.getDimSize(1) % to.getDimSize(1) == 0 &&
      from.clone({from.getDimSize(0), to.getDimSize(1)}) == to)
    return success();
  return verifyRowsOf(*this, from, to, from.getElementType());
}

LogicalResult BroadcastOp::verify() {
  return verifyRowsOf(*this, getType(), getSource().getType(),
                      getType().getElementType());
}

LogicalResult MaskOp::verify() {
  return verifyRowsOf(*this, getType(), getLengths().getType(),
                      IntegerType::get(getContext(), 32));
}

LogicalResult IotaOp::verify() {
  if (getType().getElementType().isInteger(32) &&
      getDim() < getType().getShape().size())
    return success();
  return emitOpError() << "needs an i32 tile with a dimension "
                       << getDimAttr().getInt() << ", but has " << getType();
}
