//===- Audit.h - The events of tw.audit -------------------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_ABI_AUDIT_H
#define TILEWORK_LIB_ABI_AUDIT_H

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

/// Generated code fills each event as an array of i64.
namespace tilework::audit {

/// A number for the schedule, and then the group, the head, the row and the
/// column of one of its tiles.
using Tile = std::array<int64_t, 5>;

struct Item {
  Tile tile;
  /// The item is split `split` of `splits` along K.
  int64_t split, splits;
  int64_t isValid, isLive;
};

/// A subtile, counted from the tile's origin.
struct Rectangle {
  int64_t row, column, rows, columns;

  bool fitsIn(int64_t tileRows, int64_t tileColumns) const {
    return row >= 0 && column >= 0 && row + rows <= tileRows &&
           column + columns <= tileColumns;
  }
  bool operator==(const Rectangle &other) const {
    return row == other.row && column == other.column && rows == other.rows &&
           columns == other.columns;
  }
};

/// The caller's `counters` of a schedule.
struct Counters {
  static constexpr std::string_view kName = "counters";
  int64_t address, count;
};

/// A thread is about to get its first item from a queue.
struct Start {
  static constexpr std::string_view kName = "start";
  int64_t queue;
};

/// A thread has got an item, and has to step on if that is valid.
struct Draw {
  static constexpr std::string_view kName = "draw";
  Item item;
  int64_t queue;
};

/// A thread is about to get the successor of an item.
struct Step {
  static constexpr std::string_view kName = "step";
  Item item;
  int64_t queue;
};

/// A thread runs `tw.split.reduce`. Only the first thread of each subtile
/// counts.
struct Reduce {
  static constexpr std::string_view kName = "reduce";
  Item item;
  int64_t subtile, isFirstThread;
};

/// A thread runs `tw.turn`. Only the first thread of its role counts.
struct Turn {
  static constexpr std::string_view kName = "turn";
  Item item;
  int64_t step, steps, isFirstThread;
};

/// A thread stores a subtile, of which `rows` by `columns` elements lie
/// inside the problem and the array.
struct Store {
  static constexpr std::string_view kName = "store";
  Item item;
  int64_t array, tileRows, tileColumns, rows, columns;
  Rectangle stored;
};

/// A thread reads K from `position` on, for an item that has [begin, end).
struct Read {
  static constexpr std::string_view kName = "read";
  enum Rule : uint8_t {
    /// No read reaches across the end of a split.
    kNoCrossing = 1,
    /// No read starts past it either.
    kNoneBeyond = 2,
    kNoOverlap = 4,
    kNoGap = 8,
    /// No read reaches across the end of the item, even if that ends its tile.
    kNoneAfterEnd = 16
  };
  Item item;
  int64_t array, begin, end, position, depth, tileDepth, rules;
};

/// Calls `visit` on an empty event of the type with that name, if there is one.
template <typename Visit>
bool withEvent(std::string_view name, Visit visit) {
  auto tryEach = [&](auto... events) {
    return ((name == events.kName && (visit(events), true)) || ...);
  };
  return tryEach(Read{}, Store{}, Draw{}, Step{}, Reduce{}, Turn{}, Start{},
                 Counters{});
}

/// Returns the first element of `rows` by `columns` that no rectangle holds.
inline std::optional<std::array<int64_t, 2>>
findUncovered(std::vector<Rectangle> rectangles, int64_t rows,
              int64_t columns) {
  std::sort(rectangles.begin(), rectangles.end(),
            [](const Rectangle &lhs, const Rectangle &rhs) {
              return lhs.column < rhs.column;
            });
  for (int64_t row = 0; row < rows;) {
    int64_t column = 0, nextRow = rows;
    for (const Rectangle &subtile : rectangles) {
      if (row < subtile.row || row >= subtile.row + subtile.rows ||
          column < subtile.column)
        continue;
      column = std::max(column, subtile.column + subtile.columns);
      nextRow = std::min(nextRow, subtile.row + subtile.rows);
    }
    if (column < columns)
      return std::array{row, column};
    row = nextRow;
  }
  return std::nullopt;
}

} // namespace tilework::audit

#endif // TILEWORK_LIB_ABI_AUDIT_H
