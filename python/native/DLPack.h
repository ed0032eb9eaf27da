//===- DLPack.h - The C interface for exchanging arrays ---------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_PYTHON_NATIVE_DLPACK_H
#define TILEWORK_PYTHON_NATIVE_DLPACK_H

// Declares the few parts of DLPack 1 that we use.

#include <cstdint>

namespace tilework::python::dlpack {

constexpr uint32_t kMajorVersion = 1;
constexpr char kExchangeCapsule[] = "dlpack_exchange_api";

/// `DLTensor`
struct Tensor {
  void *data;
  /// The kind of device and its index.
  int64_t device;
  int32_t rank;
  /// The kind of number, its bits and its lanes.
  uint32_t dtype;
  const int64_t *shape, *strides;
  uint64_t byteOffset;
};

/// `DLPackExchangeAPI`
struct Exchange {
  uint32_t major, minor;
  void *older, *allocate, *share, *adopt;
  /// Returns 0, or else has raised. It may be null.
  int (*view)(void *object, Tensor *tensor);
};

} // namespace tilework::python::dlpack

#endif // TILEWORK_PYTHON_NATIVE_DLPACK_H
