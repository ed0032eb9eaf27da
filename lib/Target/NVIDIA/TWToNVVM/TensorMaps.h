//===- TensorMaps.h - TMA descriptors of a kernel's arguments ---*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_TARGET_NVIDIA_TWTONVVM_TENSORMAPS_H
#define TILEWORK_LIB_TARGET_NVIDIA_TWTONVVM_TENSORMAPS_H

#include "CheckedArrays.h"

#include <map>

namespace mlir::tw {

/// Creates the host code that describes a kernel's memrefs to TMA.
class TensorMaps {
public:
  explicit TensorMaps(CheckedArrays &arrays) : arrays(arrays) {}

  struct Access {
    Value map;
    /// From the contiguous dimension outwards.
    SmallVector<Int> coordinates;
  };

  /// Describes the copy of `box` at `indices` of a kernel argument. A TMA store
  /// writes whole 16-byte chunks, even past the end of a line, so a map for
  /// stores ends with the last whole chunk.
  Access access(IntBuilder &builder, Value memref, ValueRange indices,
                SharedLayout box, bool isStore);

  /// A box whose lines come from `matrices` matrices in turn.
  struct InterleavedBox {
    int64_t matrices, rows, lineBytes;
    /// Whether to copy no more rows than a matrix has.
    bool isClipped = false;
  };

  /// Likewise for such a box. The matrix is then the second coordinate, and the
  /// row the third.
  Access access(IntBuilder &builder, Value memref, ValueRange indices,
                InterleavedBox box, bool isStore);
  /// Returns how many rows of each matrix such a box copies.
  Int countRows(IntBuilder &builder, Value memref, InterleavedBox box);

  /// The last of the boxes that start at multiples of their height, cut off
  /// where the memref ends.
  struct Edge {
    Value map;
    Int first, lines;
  };

  /// Describes the edge for a box that `access` has described for loads.
  Edge getEdge(IntBuilder &builder, Value memref, SharedLayout box);

  ArrayRef<Value> getMaps() const { return maps; }

private:
  /// What the maps of one memref have in common.
  struct Tensor {
    Value address, isEmpty;
    SmallVector<Value> sizes, strides;
    /// By the box's lines and their bytes.
    std::map<std::pair<int64_t, int64_t>, Value> maps, edgeMaps;
    std::map<std::tuple<int64_t, int64_t, int64_t, bool>, Value>
        interleavedMaps;
  };

  Tensor describe(IntBuilder &builder, Value memref, bool isStore);
  /// `extents` are those of the box after the first.
  Value encode(IntBuilder &builder, Value memref, const Tensor &tensor,
               int64_t lineBytes, ArrayRef<int64_t> extents, Value lines);
  /// `findMap` runs where host code goes.
  Access access(IntBuilder &builder, Value memref, ValueRange indices,
                bool isStore, function_ref<Value(Tensor &)> findMap);

  CheckedArrays &arrays;
  /// For loads, and for stores.
  DenseMap<Value, Tensor> tensors[2];
  SmallVector<Value> maps;
};

} // namespace mlir::tw

#endif // TILEWORK_LIB_TARGET_NVIDIA_TWTONVVM_TENSORMAPS_H
