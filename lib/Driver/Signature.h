//===- Signature.h - How to call a kernel -----------------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_DRIVER_SIGNATURE_H
#define TILEWORK_LIB_DRIVER_SIGNATURE_H

#include "Runtime/Arguments.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::func {
class FuncOp;
} // namespace mlir::func

namespace mlir::tw {
class KernelOp;

/// The arguments of a `tw.kernel` or a host function, which outlive its
/// lowering.
struct Signature {
  struct Argument {
    std::string name;
    Type type;
    /// The letter of each dimension in `tw.match_dims`, if it has any.
    std::string labels;
    bool isWritten = false;
    /// An array that the kernel never uses, for which an empty one will do.
    bool isOptional = false;
  };

  explicit Signature(KernelOp kernel);
  /// Its arguments must be such as a kernel takes.
  explicit Signature(func::FuncOp function);

  /// Returns the host function that takes these arguments after lowering.
  std::string getHostName() const {
    return isFunction ? name : name + "_launch";
  }

  std::string name;
  bool isFunction = false;
  SmallVector<Argument> arguments;
  /// The same arguments, for the runtime.
  std::vector<tilework::ArgumentSpec> specs;
};

/// Returns the size of a scalar in memory.
int64_t getStorageBytes(Type scalar);

} // namespace mlir::tw

#endif // TILEWORK_LIB_DRIVER_SIGNATURE_H
