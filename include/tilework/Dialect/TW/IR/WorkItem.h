//===- WorkItem.h - What scheduler components exchange ----------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_DIALECT_TW_IR_WORKITEM_H
#define TILEWORK_DIALECT_TW_IR_WORKITEM_H

#include "tilework/Support/IntBuilder.h"

#include <array>

namespace mlir::tw {

/// The CTAs of a cluster along M and along N. The CTA at (m, n) has the rank
/// `m * alongN + n`.
struct ClusterShape {
  int64_t alongM = 1;
  int64_t alongN = 1;

  /// The largest cluster that every device with clusters can launch.
  static constexpr int64_t kMaxSize = 8;

  int64_t size() const { return alongM * alongN; }
  bool operator==(ClusterShape other) const {
    return alongM == other.alongM && alongN == other.alongN;
  }
};

inline llvm::hash_code hash_value(ClusterShape shape) { // NOLINT: LLVM's name
  return llvm::hash_combine(shape.alongM, shape.alongN);
}

/// What an attention space knows at compile time.
struct AttentionKind {
  bool isCausal = false;
  /// The size of one key and its value.
  int64_t keyBytes = 512;
  /// How many keys a query sees to the left and to the right of its own.
  static constexpr int64_t kNoBound = -1;
  int64_t left = kNoBound, right = kNoBound;
  /// If not 0, a query sees only the keys of its own run of this many.
  int64_t chunk = 0;

  bool operator==(AttentionKind other) const {
    return isCausal == other.isCausal && keyBytes == other.keyBytes &&
           left == other.left && right == other.right && chunk == other.chunk;
  }
};

inline llvm::hash_code hash_value(AttentionKind kind) { // NOLINT: LLVM's name
  return llvm::hash_combine(kind.isCausal, kind.keyBytes, kind.left, kind.right,
                            kind.chunk);
}

/// A rectangle of cells, each of which is one cluster's worth of tiles.
struct TileGrid {
  Int rows;
  Int columns;
  ClusterShape tilesPerCell;
};

/// The query tiles of the heads of some sequences.
struct HeadGrid {
  /// The query tiles of one head.
  Int tiles;
  /// The query heads of all the sequences, and of one.
  Int heads;
  Int headsPerSequence;
  /// The GQA ratio: this many consecutive heads read the same `keys` keys, of
  /// `keyBytes` each.
  Int headsPerKeyHead;
  Int keys;
  int64_t keyBytes;
};

struct GridCell {
  Int row;
  Int column;
};

/// Upper bounds on the tiles that are split, and on their splits in total.
struct SplitBounds {
  Int slots;
  Int parts;
};

/// What a reduction keeps in the workspace, counted in whole tiles.
struct ReductionStorage {
  Int locks;
  Int partials;
};

struct ReducedTile {
  /// The sum of all splits, in the one split for which `isTotal` holds.
  Int tile;
  Int isTotal;
};

/// One step of an item: a block of its K, and the sum that it adds to.
struct WorkStep {
  Int k;
  Int head;
  /// The number of the sum, and which of how many turns at it this step has.
  Int sum;
  Int turn;
  Int turns;
};

/// The values that a `!tw.work` lowers to.
enum class WorkField : uint8_t {
  // Fields of type i1.
  Valid,
  Live,
  NeedsReduction,
  IsLast,
  // Fields of type i32.
  Ticket,
  Rank,
  Row,
  Column,
  KBegin,
  KEnd,
  /// The group or sequence, with its rows and its keys in the packed arrays.
  Group,
  RowBegin,
  RowEnd,
  KeyBegin,
  KeyEnd,
  Head,
  /// Which split of how many this is, and how many of them it waits for.
  Part,
  Parts,
  Awaited,
  /// The index of the tile among split tiles, and of its first split.
  Slot,
  FirstPart,
  /// A cursor: the groups passed, and the tile numbers of the last of them.
  GroupsPassed,
  TileBegin,
  TileEnd,
  /// The fields that the space declares.
  FirstOwn,
  Count = FirstOwn + 8
};

/// The `Slot` of a tile whose splits run one after another on one worker.
constexpr int64_t kLocalSlot = INT32_MAX;

constexpr size_t kMaxOwnFields = static_cast<size_t>(WorkField::Count) -
                                 static_cast<size_t>(WorkField::FirstOwn);

/// Returns the `index`-th of the fields that a space declares.
constexpr WorkField getOwnField(size_t index) {
  return static_cast<WorkField>(static_cast<size_t>(WorkField::FirstOwn) +
                                index);
}

struct NamedField {
  llvm::StringRef name;
  WorkField field;
};

/// An operand of a space: an `i32`, or a strided array of them.
struct SpaceOperand {
  enum Kind : uint8_t { Size, Array };

  llvm::StringRef name;
  Kind kind = Size;
  /// Optional operands come last, and are left out from the last one on.
  bool isOptional = false;
};

/// What a space says about one schedule.
struct SpaceFacts {
  /// The fields that tell tiles apart, under the names that reports give them.
  SmallVector<NamedField> tileNames;
  /// The names of the space's own fields. They are the same in all CTAs of a
  /// cluster.
  SmallVector<llvm::StringRef> fields;
  /// Whether each tile's K runs from 0 to `getK`.
  bool hasUniformK = true;
  /// Whether `countTiles` equals `boundTiles`.
  bool isCountExact = true;
  /// The operands that are the result's rows and columns, or null.
  Value rows, columns;
  /// Whether the space has a plan, and whether a launch cannot make it itself.
  bool hasPlan = false, needsPlanAhead = false;
};

/// A work item during lowering. Fields that a schedule has no use for are zero.
class WorkItem {
public:
  static constexpr unsigned kNumFields =
      static_cast<unsigned>(WorkField::Count);

  /// Creates an item that is not valid.
  explicit WorkItem(IntBuilder &builder);
  explicit WorkItem(ArrayRef<Int> values) : fields(values) {}

  static SmallVector<Type> getFieldTypes(MLIRContext *context);

  Int &operator[](WorkField field) {
    return fields[static_cast<unsigned>(field)];
  }
  Int operator[](WorkField field) const {
    return fields[static_cast<unsigned>(field)];
  }
  ArrayRef<Int> getFields() const { return fields; }

private:
  SmallVector<Int, kNumFields> fields;
};

} // namespace mlir::tw

#endif // TILEWORK_DIALECT_TW_IR_WORKITEM_H
