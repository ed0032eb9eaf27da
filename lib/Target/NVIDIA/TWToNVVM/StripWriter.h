//===- StripWriter.h - From shared memory to an array -----------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_TARGET_NVIDIA_TWTONVVM_STRIPWRITER_H
#define TILEWORK_LIB_TARGET_NVIDIA_TWTONVVM_STRIPWRITER_H

#include "KernelLowering.h"

namespace mlir::tw {

/// Has one warp write strips of a tile from shared memory to the array of a
/// `tw.store_async` or a `tw.shared.copy`. With TMA, each is one commit group.
class StripWriter {
public:
  /// `matrices` take turns at the tile's rows.
  template <typename OpTy>
  StripWriter(NVVMBuilder &builder, KernelLowering &kernel, OpTy op,
              int64_t matrices)
      : builder(builder), kernel(kernel), array(op.getMemref()),
        position(op.getIndices()), rowEnd(op.getRowEnd()), adds(op.getAdd()),
        tileRows(op.getTile().getType().getShape()[0]), matrices(matrices),
        lane(builder.makeOpaque(builder.wrap(kernel.lane)) % kWarpSize) {}

  Int getLane() const { return lane; }

  /// Starts the copy of one panel. Its place in the tile counts along the
  /// array's contiguous dimension, and along its lines.
  void write(Int buffer, SharedLayout box, Int element, Int line);

private:
  struct Strip;

  TensorMaps::Access locateBox(SharedLayout box, ArrayRef<Int> offsets);
  void sendWithTma(const Strip &strip, ArrayRef<Int> offsets);
  Strip place(Int buffer, SharedLayout box, Int elementOffset, Int lineOffset);
  Int getSize(size_t dim);
  int64_t getChunkSize() const;
  void copy(const Strip &strip, Int line, Int element, int64_t count);
  void store(const Strip &strip, Value values, ArrayRef<Int> indices);
  void copyChunks(const Strip &strip);
  void copyLineEnds(const Strip &strip);

  NVVMBuilder &builder;
  KernelLowering &kernel;
  TypedValue<MemRefType> array;
  ValueRange position;
  Value rowEnd;
  bool adds;
  int64_t tileRows, matrices, elementBytes = getElementBytes(array);
  Int lane;
};

} // namespace mlir::tw

#endif // TILEWORK_LIB_TARGET_NVIDIA_TWTONVVM_STRIPWRITER_H
