//===- Swizzle.cpp - Bands of rows or columns -----------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/TW/IR/Verifiers.h"

using namespace mlir;
using namespace mlir::tw;

/// Walks bands of `height` rows, down each column of a band.
static GridCell locateInBands(Int index, Int rows, Int columns,
                              int64_t height) {
  // Clamping keeps the size of a band within the size of the grid.
  auto [band, rest] = divMod(index, min(rows, height) * columns);
  Int inFullBand = band < rows / height;
  Int lastHeight = rows % height;
  Int column = select(inFullBand, rest / height, rest / lastHeight);
  Int bandHeight = select(!inFullBand, lastHeight, height);
  return {band * height + rest - column * bandHeight, column};
}

LogicalResult SwizzleAttr::verify(EmitErrorFn emitError, int64_t band) {
  return verifySize("the height of a band", band, emitError);
}

GridCell SwizzleAttr::locate(Int index, const TileGrid &grid) const {
  return locateInBands(
      index, grid.rows, grid.columns,
      llvm::divideCeilSigned(getBand(), grid.tilesPerCell.alongM));
}

LogicalResult SwizzleNAttr::verify(EmitErrorFn emitError, int64_t band) {
  return verifySize("the width of a band", band, emitError);
}

GridCell SwizzleNAttr::locate(Int index, const TileGrid &grid) const {
  auto [column, row] = locateInBands(
      index, grid.columns, grid.rows,
      llvm::divideCeilSigned(getBand(), grid.tilesPerCell.alongN));
  return {row, column};
}
