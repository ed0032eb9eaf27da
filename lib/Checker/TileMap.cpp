//===- TileMap.cpp - The tiles that must be computed ----------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TileMap.h"

using namespace mlir;
using namespace mlir::tw;
using tilework::concat;
using tilework::Status;

Status TileMap::fill(ScheduleOp schedule, const SpaceReference &reference,
                     const Problem &problem, int64_t limit) {
  facts = schedule.getFacts();
  isMatrix = schedule.getSpace().isMatrix();
  isOfKeys = isa<AttentionBackwardSpaceAttr>(schedule.getSpace());
  height = schedule.getItemShape()[0];
  width = isMatrix ? schedule.getItemShape()[1] : 1;
  copies = !isMatrix && schedule.getScheduler().getPair() ? 2 : 1;
  Status status = reference.cover(problem, [&](const Area &area) {
    return complete = complete && add(area, limit);
  });
  if (!complete)
    return {};
  TILEWORK_TRY(status);

  auto byKey = [](const Tile &lhs, const Tile &rhs) {
    return lhs.key < rhs.key;
  };
  if (!llvm::is_sorted(tiles, byKey))
    llvm::sort(tiles, byKey);
  auto twice = llvm::adjacent_find(tiles, std::not_fn(byKey));
  if (twice == tiles.end())
    return {};
  return Status::invalid(reference.getName(), " asks to cover ",
                         describe(*twice), " twice");
}

bool TileMap::add(const Area &area, int64_t limit) {
  auto narrow = [](int64_t value) { return static_cast<int32_t>(value); };
  auto firstField = static_cast<uint32_t>(fields.size());
  llvm::append_range(fields, area.fields);
  fields.resize(firstField + facts.fields.size());
  int64_t left = isMatrix ? area.columns.begin : 0,
          right = isMatrix ? area.columns.end : copies;
  for (int64_t row = area.rows.begin; row < area.rows.end && left < right;
       row += height) {
    for (int64_t column = left; column < right; column += width) {
      if (static_cast<int64_t>(tiles.size()) == limit)
        return false;
      tiles.push_back(
          {{narrow(area.group), narrow(row), narrow(area.head), narrow(column)},
           narrow(std::min(height, area.rows.end - row)),
           narrow(std::min(width, right - column)),
           narrow(area.k.begin),
           narrow(area.k.end),
           narrow(area.groupRows.begin),
           narrow(area.groupRows.end),
           firstField});
    }
  }
  return true;
}

const TileMap::Tile *TileMap::find(const TracedItem &item) const {
  Key key = {item[WorkField::Group], item[WorkField::Row],
             item[WorkField::Head],
             item[WorkField::Column] +
                 static_cast<int32_t>(item[WorkField::Rank] % copies)};
  auto found = llvm::partition_point(
      tiles, [&](const Tile &tile) { return tile.key < key; });
  return found != tiles.end() && found->key == key ? &*found : nullptr;
}

int64_t TileMap::countTilesToLeft(const Tile &tile) const {
  return isMatrix ? tile.getColumn() / width
                  : tile.getHead() * copies + tile.getColumn();
}

std::string TileMap::describe(const Tile &tile) const {
  if (!isMatrix)
    return concat("the tile at ", isOfKeys ? "key " : "query ", tile.getRow(),
                  " of head ", tile.getHead(), " of sequence ",
                  tile.getGroup());
  std::string text =
      concat("the tile at (", tile.getRow(), ", ", tile.getColumn(), ")");
  for (auto [name, field] : facts.tileNames)
    if (field == WorkField::Group || field == WorkField::Head)
      text +=
          concat(" of ", name.str(), " ",
                 field == WorkField::Group ? tile.getGroup() : tile.getHead());
  return text;
}
