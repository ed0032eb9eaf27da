//===- HostArray.h - An argument of a kernel in host memory -----*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_TOOLS_RUN_HOSTARRAY_H
#define TILEWORK_LIB_TOOLS_RUN_HOSTARRAY_H

#include "Driver/Signature.h"
#include "llvm/ADT/APFloat.h"

namespace mlir::tw {

/// An array with the element type and layout that a memref type asks for, or a
/// scalar. Dynamic strides are padded to 16 bytes, so that TMA can take any
/// size.
class HostArray {
public:
  /// Allocates the array and sets all its bits, which makes every float a NaN.
  tilework::Status allocate(StringRef name, Type type, ArrayRef<int64_t> shape);

  /// An array of complex numbers has two elements for each, which are floats.
  Type getElementType() const { return element; }
  bool isComplex() const { return parts == 2; }
  ArrayRef<int64_t> getShape() const { return sizes; }
  std::byte *getData() const { return data.get(); }

  /// Appends the words that pass this as an array, or as a scalar.
  void appendWords(bool isArray, SmallVectorImpl<int64_t> &words) const;

  /// Calls `visit` on each element, with the first or the last index fastest.
  /// Stops, and returns false, if `visit` does.
  bool forEach(bool firstIsFastest,
               function_ref<bool(std::byte *)> visit) const;

  /// Stores a number in an element. Returns false if it is an integer that does
  /// not fit, or a float for an integer element.
  bool store(std::byte *place, APFloat value) const;
  bool store(std::byte *place, const APSInt &value) const;
  APInt load(const std::byte *place) const;

private:
  Type element;
  int64_t parts = 1;
  SmallVector<int64_t> sizes, strides;
  std::unique_ptr<std::byte, decltype(&std::free)> data{nullptr, std::free};
};

} // namespace mlir::tw

#endif // TILEWORK_LIB_TOOLS_RUN_HOSTARRAY_H
