//===- TileMap.cpp - The tiles that a problem needs -----------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TileMap.h"

using namespace mlir;
using namespace mlir::tw;
using tilework::concat;

TileMap::TileMap(const Problem &problem, const Trace &trace)
    : problem(problem), isAttention(problem.kind == Problem::Kind::Attention),
      rows(isAttention ? problem.queries : problem.rows),
      height(trace.itemShape[0]), width(trace.itemShape[1]),
      copies(isAttention && trace.spec.scheduler.getPair() ? 2 : 1),
      columns(isAttention ? problem.heads * copies
                          : llvm::divideCeilSigned(problem.n, width)),
      firstTiles{0}, firstRows{problem.firstRow} {
  bool isPacked = !isa<AttentionSpaceAttr>(trace.spec.space);
  for (int64_t count : rows) {
    firstTiles.push_back(firstTiles.back() +
                         llvm::divideCeilSigned(count, height) * columns);
    firstRows.push_back(isPacked ? firstRows.back() + count : 0);
  }
}

std::optional<int64_t> TileMap::find(const TracedItem &item) const {
  int64_t group = item[WorkField::Group];
  if (group < 0 || group >= static_cast<int64_t>(rows.size()))
    return std::nullopt;
  int64_t row = item[WorkField::Row] - (isAttention ? 0 : firstRows[group]);
  int64_t column = isAttention ? item[WorkField::Head] * copies +
                                     item[WorkField::Rank] % copies
                               : item[WorkField::Column] / width;
  if (row < 0 || row >= rows[group] || row % height != 0 || column < 0 ||
      column >= columns || item[WorkField::Column] % width != 0)
    return std::nullopt;
  return firstTiles[group] + row / height * columns + column;
}

TileMap::Tile TileMap::operator[](int64_t number) const {
  int64_t group =
      llvm::upper_bound(firstTiles, number) - firstTiles.begin() - 1;
  number -= firstTiles[group];
  return {group, number / columns, number % columns};
}

int64_t TileMap::getK(Tile tile) const {
  if (!isAttention)
    return problem.k;
  int64_t queries = rows[tile.group], keys = problem.keys[tile.group];
  int64_t lastQuery = std::min((tile.row + 1) * height, queries) - 1;
  return problem.isCausal ? std::max<int64_t>(0, lastQuery + keys - queries + 1)
                          : keys;
}

std::string TileMap::describe(Tile tile) const {
  if (isAttention)
    return concat("the tile at query ", tile.row * height, " of head ",
                  tile.column / copies, " of sequence ", tile.group);
  std::string text =
      concat("the tile at (", firstRows[tile.group] + tile.row * height, ", ",
             tile.column * width, ")");
  return problem.kind == Problem::Kind::Grouped
             ? concat(text, " of group ", tile.group)
             : text;
}
