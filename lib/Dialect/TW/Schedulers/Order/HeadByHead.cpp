//===- HeadByHead.cpp - Attention orders within a head --------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Dialect/TW/IR/ScheduleBuilder.h"

using namespace mlir;
using namespace mlir::tw;

GridCell ForwardAttr::locate(Int index, const HeadGrid &grid) const {
  auto [head, tile] = divMod(index, grid.tiles);
  return {tile, head};
}

GridCell FlippedAttr::locate(Int index, const HeadGrid &grid) const {
  auto [head, tile] = divMod(index, grid.tiles);
  return {grid.tiles - 1 - tile, head};
}

GridCell RotatedAttr::locate(Int index, const HeadGrid &grid) const {
  auto [head, tile] = divMod(index, grid.tiles);
  Int isEven = head % grid.headsPerSequence % 2 == 0;
  return {select(isEven, tile, grid.tiles - 1 - tile), head};
}
