//===- RowScalesOps.cpp - Scales in registers -----------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Syntax.h"
#include "Verifiers.h"

using namespace mlir;
using namespace mlir::tw;

Type RowScalesType::parse(AsmParser &parser) {
  SMLoc loc = parser.getCurrentLocation();
  int64_t rows = 0;
  bool isEnabled = true;
  if (parser.parseLess() || parseSize(parser, rows) ||
      (succeeded(parser.parseOptionalComma()) &&
       (parser.parseKeyword("enabled") || parser.parseEqual() ||
        parseFlag(parser, isEnabled))) ||
      parser.parseGreater())
    return {};
  return parser.getChecked<RowScalesType>(loc, parser.getContext(), rows,
                                          isEnabled);
}

void RowScalesType::print(AsmPrinter &printer) const {
  printer << '<' << getRows() << (getEnabled() ? "" : ", enabled = false")
          << '>';
}

LogicalResult RowScalesType::verify(EmitErrorFn emitError, int64_t rows, bool) {
  return verifySize("the count of rows", rows, emitError);
}

/// `perGroup` is the number of elements for each 8 rows.
template <typename OpTy>
static LogicalResult verifyStage(OpTy op, int64_t perGroup) {
  int64_t first = op.getStageRowAttr().getInt(),
          length = op.getType().getNumElements();
  int64_t rows = op.getScales().getType().getRows();
  if (length % perGroup != 0)
    return op.emitOpError() << "returns " << length
                            << " factors, but needs a multiple of " << perGroup;
  if (first < 0 || first % 8 != 0)
    return op.emitOpError()
           << "starts at row " << first << ", but needs a multiple of 8";
  if (int64_t taken = length / perGroup * 8; first > rows - taken)
    return op.emitOpError() << "takes " << taken << " rows from row " << first
                            << " on, but the buffer has " << rows;
  return success();
}

LogicalResult RowScalesPairsOp::verify() { return verifyStage(*this, 2); }

LogicalResult RowScalesFragmentOp::verify() { return verifyStage(*this, 4); }

LogicalResult RowScalesSpreadOp::verify() {
  RankedTensorType tile = getType();
  int64_t rows = getScales().getType().getRows();
  if (cast<LayoutAttrInterface>(tile.getEncoding()).countLanes() > 0 &&
      tile.getElementType().isF32() && tile.getDimSize(getDim()) == rows)
    return success();
  return emitOpError()
         << "needs an f32 #tw.wgmma or #tw.mfma tile whose dimension "
         << getDim() << " is " << rows << ", but has " << tile;
}
