//===- TileEmitter.h - A group's bodies on register tiles -------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_FRONTEND_KERNELS_TILEEMITTER_H
#define TILEWORK_LIB_FRONTEND_KERNELS_TILEEMITTER_H

#include "Views.h"
#include "tilework/Dialect/TW/IR/TW.h"

namespace mlir::tw::frontend {

/// What a kernel computes on: a group, and the arrays of its loads. The last
/// two axes are a tile's rows and columns.
struct Computation {
  const Group &group;
  const Views &views;
  SmallVector<Axis> axes;
  SmallVector<Array> loads;
};

/// Computes the scalars of a group's bodies for one tile, each when it is first
/// asked for. A value that is the same along the rows or the columns is
/// computed once for each of the others.
///
/// A copy knows what the original has computed so far.
class TileEmitter {
public:
  /// The directions in which a value varies.
  enum Span : uint8_t { Scalar = 0, Rows = 1, Columns = 2, Tile = 3 };
  struct Spread {
    Value value;
    Span span = Scalar;
  };

  /// `origin` has the tile's first index along each axis, as an `i32`.
  TileEmitter(const Computation &problem, RankedTensorType tile,
              ArrayRef<Int> origin)
      : problem(problem), builder(problem.views.getBuilder()), tile(tile),
        origin(origin) {}

  static Span getSpan(const Array &array);

  /// Only a copy that has nothing with columns yet may move.
  void moveToColumn(Int column) { origin.back() = column; }

  /// Starts the loads that vary in no other directions than `span`.
  void preload(Span span);
  /// Gives the result of a reduction or a contraction.
  void define(Value scalar, Spread value) { known[scalar] = value; }
  /// Returns a scalar of a body, spread over `span`.
  Value get(Value scalar, Span span) { return spread(emit(scalar), span); }

  Value spread(Spread value, Span span);
  /// Returns the index of each row or column along its axis, as an `i32`.
  Spread getIndices(Span lines);
  /// Converts floats, and passes on what has that element type already.
  Value convert(Value value, Type element);
  /// Returns the indices at which the tile starts in an array.
  SmallVector<Value> locate(const Array &array) const;
  Type getType(Span span, Type element) const;

private:
  Spread emit(Value scalar);
  Spread load(const Array &array);
  Spread emitIndex(linalg::IndexOp op);
  void emitOp(Operation *op);

  const Computation &problem;
  IntBuilder &builder;
  RankedTensorType tile;
  SmallVector<Int> origin;
  DenseMap<Value, Spread> known;
  DenseMap<const Array *, Spread> loaded;
};

} // namespace mlir::tw::frontend

#endif // TILEWORK_LIB_FRONTEND_KERNELS_TILEEMITTER_H
