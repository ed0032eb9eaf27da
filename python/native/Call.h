//===- Call.h - What a plan sees of its arguments ---------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_PYTHON_NATIVE_CALL_H
#define TILEWORK_PYTHON_NATIVE_CALL_H

#include "Object.h"

#include <optional>

namespace tilework::python {

/// By the exact type of an array, a function that returns the array's kind,
/// address, shape and strides. A tensor of PyTorch has DLPack's table of C
/// functions instead, or None.
const Object &getArrayReaders();

/// One call of a function that has plans.
struct Call {
  Call() = default;
  Call(Call &&) = default;
  ~Call();

  /// Returns nothing if a value is a tensor without strided memory. The values
  /// of the dictionary `keywords` follow the others.
  static std::optional<Call> read(const Object &context, const Object &values,
                                  PyObject *keywords = nullptr);

  /// Returns the registers with those numbers.
  std::vector<int64_t> gather(const std::vector<int64_t> &numbers) const;
  Object gatherTuple(const std::vector<int64_t> &numbers) const;
  void addBuffer(Object array);

  /// All that is no integer: the context, the kind and rank of each array, the
  /// other values, and Tilework's environment variables.
  Object key;
  /// They start with each integer value, and each array's address, shape and
  /// strides. A trace adds one for each instruction.
  std::vector<int64_t> registers;
  /// The arrays among the values, and then those that the plan allocates.
  std::vector<Object> buffers;
  std::vector<int64_t> addresses;
};

} // namespace tilework::python

#endif // TILEWORK_PYTHON_NATIVE_CALL_H
