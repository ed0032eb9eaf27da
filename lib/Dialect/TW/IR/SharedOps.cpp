//===- SharedOps.cpp - Ops on the tiles of a slot -------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Verifiers.h"

#include "llvm/Support/InterleavedRange.h"

using namespace mlir;
using namespace mlir::tw;

template <typename OpTy>
static LogicalResult verifySubtile(OpTy op) {
  SharedType shared = op.getShared().getType();
  RankedTensorType tile = op.getTile().getType();
  if (tile.getElementType() != shared.getElementType())
    return op.emitOpError()
           << "has a register tile of " << tile.getElementType()
           << " and a shared tile of " << shared.getElementType()
           << "; the element types must be equal";
  SmallVector<int64_t> shape(tile.getShape());
  if (op.getTransposed())
    std::reverse(shape.begin(), shape.end());
  auto divides = [](int64_t part, int64_t whole) { return whole % part == 0; };
  if (op.getPart() ? llvm::equal(shape, shared.getShape(), divides)
                   : llvm::equal(shape, shared.getShape()))
    return success();
  return op.emitOpError() << "covers " << llvm::interleaved(shape, "x").str()
                          << " of a shared tile of "
                          << llvm::interleaved(shared.getShape(), "x").str()
                          << ", which must be all of it or an even 'part'";
}

LogicalResult SharedLoadOp::verify() { return verifySubtile(*this); }

LogicalResult SharedStoreOp::verify() {
  if (failed(verifySubtile(*this)))
    return failure();
  SharedType shared = getShared().getType();
  RegisterLayout layout = getLayout(getTile().getType());
  if (shared.getSourceElementType() != shared.getElementType() &&
      (getTransposed() ? layout.transpose() : layout)
                  .getRunLength(shared.getContiguousDim()) %
              2 !=
          0)
    return emitOpError("would have two threads write one byte; use a layout "
                       "with even runs along the shared tile's lines");
  return success();
}

LogicalResult SharedNarrowOp::verify() {
  if (auto step = static_cast<int64_t>(getStep());
      step < 8 || step > 256 || step % 8 != 0)
    return emitOpError() << "has the step " << step
                         << ", but needs a multiple of 8 up to 256";
  return verifyIsMatrix(*this, getType());
}

LogicalResult SharedClearOp::verify() {
  return verifyIsMatrix(*this, getTile().getType());
}
