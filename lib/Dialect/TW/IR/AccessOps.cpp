//===- AccessOps.cpp - Tiles to and from arrays ---------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Verifiers.h"

using namespace mlir;
using namespace mlir::tw;

template <typename OpTy>
static LogicalResult verifyTileAccess(OpTy op) {
  auto tile = op.getTile().getType();
  return verifyAccess(op, op.getMemref().getType(), op.getIndices(),
                      tile.getShape().size(), tile.getElementType());
}

template <typename OpTy>
static LogicalResult verifyStore(OpTy op) {
  Type element = op.getTile().getType().getElementType();
  if (op.getAdd() && !element.isInteger(32) && !element.isInteger(64) &&
      !isa<BFloat16Type, Float16Type, Float32Type, Float64Type>(element))
    return op.emitOpError() << "cannot add " << element
                            << "; it adds f16, bf16, f32, f64, i32 and i64";
  return verifyTileAccess(op);
}

template <typename OpTy>
static LogicalResult verifyRowIndices(OpTy op) {
  return verifyLinesOf(op, op.getTile().getType(), /*dim=*/0,
                       op.getRows().getType(),
                       IntegerType::get(op.getContext(), 32));
}

template <typename OpTy>
static LogicalResult verifyAsyncStore(OpTy op) {
  if (op.getRowEnd() && getContiguousDim(op.getMemref().getType()) == 0U)
    return op.emitOpError(
        "with 'until' needs a row-major memref; tw.store takes any");
  return verifyStore(op);
}

LogicalResult LoadOp::verify() { return verifyTileAccess(*this); }

LogicalResult StoreOp::verify() { return verifyStore(*this); }

LogicalResult StoreAsyncOp::verify() {
  RankedTensorType tile = getTile().getType();
  if (!isa<WgmmaLayoutAttr>(tile.getEncoding()) ||
      !llvm::is_contained({16U, 32U}, tile.getElementTypeBitWidth()))
    return emitOpError() << "needs a #tw.wgmma tile of 16- or 32-bit elements, "
                            "but has "
                         << tile << "; tw.store takes any tile";
  if (getInterleave() != 1 &&
      cast<WgmmaLayoutAttr>(tile.getEncoding()).getTransposed())
    return emitOpError("with 'interleave' needs a tile that is not transposed");
  return failure(
      failed(verifyAsyncStore(*this)) ||
      failed(verifyInterleave(*this, getInterleave(), getMemref().getType(),
                              tile.getDimSize(0))) ||
      failed(verifyAsyncAccess(*this, getMemref().getType())));
}

LogicalResult SharedCopyOp::verify() {
  SharedType tile = getTile().getType();
  MemRefType memref = getMemref().getType();
  if (failed(verifyIsMatrix(*this, tile)) || failed(verifyAsyncStore(*this)) ||
      failed(verifyAsyncAccess(*this, memref)))
    return failure();
  if (!llvm::is_contained({16U, 32U},
                          tile.getElementType().getIntOrFloatBitWidth()))
    return emitOpError() << "needs elements of 16 or 32 bits, but has "
                         << tile.getElementType();
  if (getContiguousDim(memref) != tile.getContiguousDim())
    return emitOpError("needs a memref that is contiguous along the same "
                       "dimension as its tile");
  return success();
}

LogicalResult GatherOp::verify() {
  return failure(failed(verifyTileAccess(*this)) ||
                 failed(verifyRowIndices(*this)));
}

LogicalResult ScatterOp::verify() {
  return failure(failed(verifyStore(*this)) || failed(verifyRowIndices(*this)));
}
