//===- Views.h - A group's arrays, by a kernel's axes -----------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_FRONTEND_KERNELS_VIEWS_H
#define TILEWORK_LIB_FRONTEND_KERNELS_VIEWS_H

#include "Group.h"
#include "tilework/Support/IntBuilder.h"

namespace mlir::tw::frontend {

/// Part of a buffer. All numbers are of the type `index`, and count elements.
struct StridedView {
  /// Emits a memref whose type is as static as the numbers are.
  Value emit() const;

  Value buffer;
  Int offset;
  SmallVector<Int> sizes, strides;
};

/// Emits a size of a memref, or finds the value that its view was made with.
Int emitSize(IntBuilder &builder, Value memref, unsigned dim);

/// Views a buffer from its start as a row-major array without gaps. `sizes` has
/// an attribute wherever the type is static.
Value emitPackedView(IntBuilder &builder, Value buffer, MemRefType type,
                     ArrayRef<OpFoldResult> sizes);

/// An array as a kernel takes it.
struct Array {
  Value memref;
  /// For each of the kernel's axes, whether the memref has a dimension for it.
  SmallVector<bool> hasAxis;
  /// Whether a tile is read with its columns' elements side by side.
  bool isTransposed = false;
};

/// Computes on the host what a kernel needs to know of a group's arrays.
class Views {
public:
  Views(IntBuilder &builder, const Group &group);

  IntBuilder &getBuilder() const { return builder; }
  /// Emits the product of the loops' sizes.
  Int getSize(ArrayRef<int> loops) const;
  Int constant(int64_t value) const;

  /// The access must be strided along each axis. Along one that it lacks, the
  /// stride is 0.
  StridedView describe(const Access &access, ArrayRef<Axis> axes) const;
  /// Leaves out the axes that it lacks. An axis without loops stays if
  /// `keepsEmpty`.
  Array getArray(const Access &access, ArrayRef<Axis> axes,
                 bool keepsEmpty) const;

private:
  IntBuilder &builder;
  SmallVector<Int> sizes;
};

} // namespace mlir::tw::frontend

#endif // TILEWORK_LIB_FRONTEND_KERNELS_VIEWS_H
