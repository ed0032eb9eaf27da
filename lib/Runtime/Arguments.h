//===- Arguments.h - The arguments of a launch ------------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_RUNTIME_ARGUMENTS_H
#define TILEWORK_LIB_RUNTIME_ARGUMENTS_H

#include "tilework/ABI/Status.h"

#include <array>
#include <limits>
#include <vector>

namespace tilework {

/// The type of a kernel's argument, in a form that needs no MLIR.
struct ArgumentSpec {
  static constexpr int64_t kDynamic = std::numeric_limits<int64_t>::min();

  std::string name;
  /// MLIR's name for the scalar, or for an element.
  std::string dtype;
  int64_t elementBytes = 0;
  bool isArray = false, isWritten = false;
  /// Whether an array must be row-major without gaps.
  bool isPacked = false;
  int64_t offset = 0;
  std::vector<int64_t> sizes, strides;
};

/// What a caller passes. For each array there is its address, its sizes and its
/// strides in elements; for each scalar, its bits.
struct ArgumentWords {
  const int64_t *data;
  size_t count;
};

/// What a kernel's launch function takes. Allocates nothing.
class PackedArguments {
public:
  /// Checks the words against the static parts of the types.
  Status pack(const std::vector<ArgumentSpec> &specs, ArgumentWords words);
  void **getPointers() { return pointers.data(); }

private:
  static constexpr size_t kMaxFields = 1024;

  std::array<int64_t, kMaxFields> fields;
  std::array<void *, kMaxFields> pointers;
};

} // namespace tilework

#endif // TILEWORK_LIB_RUNTIME_ARGUMENTS_H
