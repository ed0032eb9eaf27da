//===- WorkItem.h - What the parts of a scheduler exchange ------*- C++ -*-===//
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

/// A rectangle of cells, each of which is one cluster's worth of tiles.
struct TileGrid {
  Int rows;
  Int columns;
  ClusterShape tilesPerCell;
};

struct GridCell {
  Int row;
  Int column;
};

/// The values that a `!tw.work` lowers to.
enum class WorkField : uint8_t {
  // Fields of type i1.
  Valid,
  Live,
  // Fields of type i32.
  Ticket,
  Row,
  Column,
  KBegin,
  KEnd,
  Count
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
