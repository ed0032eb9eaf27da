//===- TileMap.h - The tiles that must be computed --------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_CHECKER_TILEMAP_H
#define TILEWORK_LIB_CHECKER_TILEMAP_H

#include "tilework/Dialect/TW/IR/TW.h"

#include <vector>

namespace mlir::tw {

/// One valid item of one CTA.
struct TracedItem {
  int32_t operator[](WorkField field) const {
    return fields[static_cast<unsigned>(field)];
  }

  std::array<int32_t, WorkItem::kNumFields> fields;
  /// The CTA, numbered with x fastest, and the place on the device where it
  /// ran.
  int32_t cta, place;
  /// In estimated microseconds. The item is busy for `duration`, and then
  /// waits.
  float start, duration;
};

/// Cuts the areas of a `SpaceReference` into tiles, and numbers them.
class TileMap {
public:
  /// The group, the row, the head and the column. Over attention, the two CTAs
  /// of a pair both compute a tile, and count as two columns.
  using Key = std::array<int32_t, 4>;

  struct Tile {
    int32_t getGroup() const { return key[0]; }
    int32_t getRow() const { return key[1]; }
    int32_t getHead() const { return key[2]; }
    int32_t getColumn() const { return key[3]; }

    Key key;
    /// How much of the tile lies in the problem.
    int32_t rows, columns;
    int32_t kBegin, kEnd, rowBegin, rowEnd;
    /// Where its own fields are kept.
    uint32_t firstField;
  };

  /// Takes at most `limit` tiles; `isComplete` says if those were all.
  tilework::Status fill(ScheduleOp schedule, const SpaceReference &reference,
                        const Problem &problem, int64_t limit);
  bool isComplete() const { return complete; }

  ArrayRef<Tile> getTiles() const { return tiles; }
  /// Returns an item's tile, or null if that need not be computed.
  const Tile *find(const TracedItem &item) const;
  ArrayRef<std::optional<int64_t>> getFields(const Tile &tile) const {
    return ArrayRef(fields).slice(tile.firstField, facts.fields.size());
  }

  /// Returns a tile's place in a picture's row of tiles.
  int64_t countTilesToLeft(const Tile &tile) const;
  std::string describe(const Tile &tile) const;
  /// Returns true over attention's backward pass, whose rows are keys.
  bool hasKeyTiles() const { return isOfKeys; }
  const SpaceFacts &getFacts() const { return facts; }

private:
  bool add(const Area &area, int64_t limit);

  SpaceFacts facts;
  bool isMatrix = true, isOfKeys = false, complete = true;
  int64_t height = 1, width = 1, copies = 1;
  std::vector<Tile> tiles;
  std::vector<std::optional<int64_t>> fields;
};

} // namespace mlir::tw

#endif // TILEWORK_LIB_CHECKER_TILEMAP_H
