//===- Matrix.h - What the matrix spaces share ------------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_DIALECT_TW_SCHEDULERS_SPACE_MATRIX_H
#define TILEWORK_LIB_DIALECT_TW_SCHEDULERS_SPACE_MATRIX_H

#include "tilework/Dialect/TW/IR/ScheduleBuilder.h"

namespace mlir::tw {

/// Checks the tile, order and pairing of a schedule over matrices.
LogicalResult verifyMatrixSchedule(ScheduleOp schedule);

/// Says that the space's first operands are M and N.
void describeExtents(ScheduleOp schedule, SpaceFacts &facts);

/// A reference for a space whose operands start with M, N and K.
class MatrixReference : public SpaceReference {
public:
  explicit MatrixReference(ScheduleOp schedule) : schedule(schedule) {}

  SmallVector<ProblemKey> listKeys() const override {
    return {{"m"}, {"n"}, {"k"}};
  }

protected:
  void drawSizes(Chooser &chooser, Problem &problem, int64_t mostTiles) const;
  /// Returns all of the M x N result, over all of K.
  static Area getWhole(const Problem &problem);

  mutable ScheduleOp schedule;
};

/// The M, N and K that are a space's first operands, cut into cells: the tiles
/// that one worker takes at once.
struct MatrixProblem {
  explicit MatrixProblem(ScheduleBuilder &builder);

  /// Returns the rows of cells that cover `rows` rows of the matrix.
  Int countCellRows(Int rows) const { return ceilDiv(rows, cellHeight); }

  /// Returns the cells that cover M x N.
  Int countCells() const {
    return builder.multiplyCounts("tiles", countCellRows(m), cellColumns);
  }

  /// Fills in a tile of a stack of results of M x N, and returns which it is
  /// in.
  Int placeInStack(Int tile, WorkItem &item) const;

  /// Fills in the tile with the number `tile`, which is the `index`-th of the
  /// rows from the item's `RowBegin` to its `RowEnd`. The item's `Valid` is
  /// set.
  void place(Int tile, Int index, WorkItem &item) const;

  ScheduleBuilder &builder;
  ClusterShape cluster;
  std::array<int64_t, 2> itemShape;
  int64_t cellHeight;
  Int m, n, k, cellColumns;
};

} // namespace mlir::tw

#endif // TILEWORK_LIB_DIALECT_TW_SCHEDULERS_SPACE_MATRIX_H
