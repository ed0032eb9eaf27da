//===- TileMap.h - The tiles that a problem needs ---------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_CHECKER_TILEMAP_H
#define TILEWORK_LIB_CHECKER_TILEMAP_H

#include "Simulator.h"

namespace mlir::tw {

/// Numbers the tiles that must be computed. It shares no code with the spaces,
/// so that it can judge them.
class TileMap {
public:
  TileMap(const Problem &problem, const Trace &trace);

  struct Tile {
    /// A column of attention is a head; those of a pair have two each.
    int64_t group, row, column;
  };

  int64_t size() const { return firstTiles.back(); }
  int64_t getColumns() const { return columns; }
  /// Returns the number of an item's tile, if it is one that must be computed.
  std::optional<int64_t> find(const TracedItem &item) const;
  Tile operator[](int64_t number) const;

  /// Returns the extent of K that a tile has to cover.
  int64_t getK(Tile tile) const;
  /// Returns the first row of a group in the packed input.
  int64_t getFirstRow(int64_t group) const { return firstRows[group]; }
  int64_t getRows(int64_t group) const { return rows[group]; }
  std::string describe(Tile tile) const;

private:
  const Problem &problem;
  bool isAttention;
  ArrayRef<int64_t> rows;
  int64_t height, width, copies, columns;
  std::vector<int64_t> firstTiles, firstRows;
};

} // namespace mlir::tw

#endif // TILEWORK_LIB_CHECKER_TILEMAP_H
