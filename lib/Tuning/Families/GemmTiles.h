//===- GemmTiles.h - The tiles that a GEMM may have -------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_TUNING_FAMILIES_GEMMTILES_H
#define TILEWORK_LIB_TUNING_FAMILIES_GEMMTILES_H

#include "GemmResources.h"

namespace mlir::tw {

/// What a tile is tried for, unless the request leaves no choice. The last two
/// restrict it to 16-bit operands with M >= N, and with M < N.
enum GemmUse : uint8_t {
  Whole = 1,
  SplitK = 2,
  StreamK = 4,
  Grouped = 8,
  AlongK = 16,
  Tall = 32,
  Wide = 64
};

struct TileUse {
  GemmTile tile;
  unsigned uses;
};

/// Picks the tiles that can run a request.
class GemmTiles {
public:
  GemmTiles(const GemmShape &shape, const Search &search)
      : shape(shape), search(search) {}

  /// Visits those that fit, each with the cluster that it would get.
  void forEach(bool onlyUseful,
               function_ref<void(const TileUse &)> visit) const;
  /// Returns true if `tcgen05` can run the tile with 128 rows an instruction.
  bool fillsLanes(const GemmTile &tile) const;

private:
  /// Gives the tile the request's cluster. Returns false if it cannot run.
  bool adapt(GemmTile &tile) const;
  /// Tensor memory holds two sums of up to 128 rows. Each CTA of a pair loads
  /// half of the rows, which are one panel if they are not contiguous along K.
  bool suitsTensorMemory(const GemmTile &tile) const;
  /// Leaves out what the estimates were not fitted for, and would never win.
  bool isUseful(const TileUse &use) const;

  const GemmShape &shape;
  const Search &search;
  const GemmResources resources{shape, search};
};

} // namespace mlir::tw

#endif // TILEWORK_LIB_TUNING_FAMILIES_GEMMTILES_H
