//===- GemmTiles.cpp - The tiles that a GEMM may have ---------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "GemmTiles.h"

using namespace mlir;
using namespace mlir::tw;

// Each was about the best for some measured shapes. The odd sizes fill the last
// wave, or end where the matrix does. Tiles that differ only in their cluster
// must be neighbors.
// clang-format off
static constexpr TileUse kTiles[] = {
    {{  8,  64, {1, 1}, true},  Whole | SplitK | Grouped},
    {{ 16,  64, {1, 1}, true},  Whole | Grouped},
    {{ 32,  64, {1, 1}, true},  Whole | Grouped},
    {{ 48,  64, {2, 1}, true},  Whole},
    {{ 80,  64, {1, 1}, true},  Whole},
    {{ 96,  64, {1, 1}, true},  SplitK},
    {{ 96,  64, {2, 1}, true},  Whole},
    {{112,  64, {2, 1}, true},  Whole},
    {{  8, 128, {1, 1}, true},  Whole},
    {{ 32, 128, {1, 1}, true},  Grouped},
    {{ 56, 128, {2, 1}, true},  Whole},
    {{ 64, 128, {1, 1}, true},  Grouped},
    {{ 72, 128, {2, 1}, true},  Whole},
    {{ 96, 128, {1, 1}, true},  Whole},
    {{104, 128, {2, 1}, true},  Whole | SplitK},
    {{112, 128, {1, 1}, true},  Whole},
    {{120, 128, {2, 1}, true},  Whole},
    {{144, 128, {1, 1}, true},  SplitK},
    {{176, 128, {1, 1}, true},  Whole},
    {{208, 128, {1, 2}, true},  Whole},
    {{ 64,  24, {1, 1}, false}, Whole},
    {{ 64,  32, {1, 1}, false}, Whole},
    {{ 64,  32, {1, 2}, false}, SplitK},
    {{ 64,  40, {1, 1}, false}, Whole},
    {{ 64,  48, {1, 1}, false}, Whole},
    {{ 64,  56, {1, 1}, false}, Whole},
    {{ 64,  64, {1, 1}, false}, Whole | Grouped | AlongK},
    {{ 64,  64, {1, 4}, false}, SplitK},
    {{ 64,  64, {2, 1}, false}, Whole},
    {{ 64,  80, {2, 1}, false}, Whole},
    {{ 64,  96, {1, 1}, false}, Whole | Wide},
    {{ 64,  96, {1, 2}, false}, Whole | Tall},
    {{ 64, 112, {1, 1}, false}, Whole},
    {{ 64, 112, {1, 2}, false}, Whole | Tall},
    {{ 64, 128, {1, 1}, false}, Whole | AlongK},
    {{128,  64, {1, 1}, false}, Whole | SplitK},
    {{128,  64, {2, 2}, false}, SplitK},
    {{128,  80, {1, 1}, false}, Whole},
    {{128,  80, {2, 1}, false}, Whole},
    {{128,  96, {1, 2}, false}, SplitK},
    {{128,  96, {2, 1}, false}, Whole},
    {{128, 112, {1, 1}, false}, Whole},
    {{128, 128, {1, 1}, false}, Whole | Grouped | AlongK},
    {{128, 128, {1, 2}, false}, SplitK},
    {{128, 128, {2, 1}, false}, Whole},
    {{128, 144, {1, 1}, false}, Whole},
    {{128, 160, {2, 1}, false}, Whole},
    {{128, 192, {1, 1}, false}, Whole | Grouped},
    {{128, 224, {1, 1}, false}, Whole},
    {{128, 256, {1, 1}, false}, Whole | Grouped | AlongK},
    {{128, 256, {1, 2}, false}, Grouped},
    {{128, 256, {2, 1}, false}, Whole | SplitK | StreamK | AlongK},
    {{192, 112, {1, 2}, false}, Whole},
    {{192, 128, {1, 2}, false}, Whole},
    {{192, 144, {1, 2}, false}, Whole},
    {{192, 192, {1, 1}, false}, Whole},
    {{256, 144, {1, 2}, false}, Whole}};
// clang-format on

void GemmTiles::forEach(bool onlyUseful,
                        function_ref<void(const TileUse &)> visit) const {
  for (TileUse use : kTiles)
    if (adapt(use.tile) && (!onlyUseful || isUseful(use)) &&
        resources.fits(use.tile))
      visit(use);
}

bool GemmTiles::adapt(GemmTile &tile) const {
  if (!search.chip.hasAsyncMma() || resources.sumsInCluster() ||
      search.runsPairs())
    tile.cluster = {1, 1};
  tile.cluster = search.given.cluster.value_or(tile.cluster);
  if (search.given.swap && tile.swap != *search.given.swap)
    return false;
  if (!search.given.cluster && tile.cluster.size() > search.ctas)
    return false;
  if (search.chip.hasTcgen05() && !suitsTensorMemory(tile))
    return false;
  // An operand that is not contiguous along K is copied in wide panels.
  auto isWide = [](int64_t size) {
    return size % 64 == 0 || size == 16 || size == 32;
  };
  if ((!shape.isKMajorA && !isWide(tile.rows)) ||
      ((!shape.isKMajorB || !search.chip.hasAsyncMma()) &&
       !isWide(tile.columns)))
    return false;
  int64_t width = tile.columns / (tile.swap ? tile.countWarpgroups() : 1);
  // Half of the columns must be a tile too.
  if (shape.pairsColumns && width % 16 != 0)
    return false;
  return !shape.hasBlockScales || 128 % width == 0 || resources.hasHalves(tile);
}

bool GemmTiles::fillsLanes(const GemmTile &tile) const {
  auto [m, n] = tile.swap ? std::pair(tile.columns, tile.rows)
                          : std::pair(tile.rows, tile.columns);
  // Kernels that work on pairs of columns count on bands of 16.
  return search.chip.hasTcgen05() && m == 2 * kWarpgroupRows && n % 16 == 0 &&
         !shape.pairsColumns && !shape.isGated;
}

bool GemmTiles::suitsTensorMemory(const GemmTile &tile) const {
  if (search.runsPairs())
    return tile.swap && fillsLanes(tile) &&
           (shape.isKMajorA || tile.rows == 32 || tile.rows == 64);
  return (tile.swap ? tile.columns : tile.rows) <= 2 * kWarpgroupRows;
}

bool GemmTiles::isUseful(const TileUse &use) const {
  const GemmTile &tile = use.tile;
  if (shape.groups > 0)
    return use.uses & Grouped;
  if (shape.hasGroupsAlongK && !(use.uses & AlongK))
    return false;
  if (use.uses == Grouped ||
      (!search.given.cluster &&
       shape.m <= tile.rows * (tile.cluster.alongM - 1) &&
       tile.cluster.alongM > 1))
    return false;
  if (use.uses & (Tall | Wide) && shape.elementBytes != 2)
    return false;
  // A small tile gains by sharing A only if that is the larger operand, and
  // if no CTA of a cluster is idle.
  if (use.uses & (shape.m < shape.n ? Tall : Wide) ||
      (use.uses & Tall &&
       ceilDiv(shape.n, tile.columns) % tile.cluster.alongN != 0))
    return false;
  return !tile.swap || (tile.rows <= 2 * shape.m + 8 &&
                        shape.m <= tile.rows * (tile.rows < 48 ? 2 : 8));
}
