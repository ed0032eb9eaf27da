//===- Raster.cpp - Row by row, or column by column -----------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Dialect/TW/IR/TW.h"

using namespace mlir;
using namespace mlir::tw;

GridCell AlongNAttr::locate(Int index, const TileGrid &grid) const {
  auto [row, column] = divMod(index, grid.columns);
  return {row, column};
}

GridCell AlongMAttr::locate(Int index, const TileGrid &grid) const {
  auto [column, row] = divMod(index, grid.rows);
  return {row, column};
}
