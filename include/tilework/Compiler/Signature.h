//===- Signature.h - How to call a kernel -----------------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_COMPILER_SIGNATURE_H
#define TILEWORK_COMPILER_SIGNATURE_H

#include "mlir/IR/BuiltinOps.h"
#include "tilework/Runtime/Status.h"

namespace mlir::tw {
class KernelOp;

/// What a caller passes for one argument.
struct ArgumentValue {
  /// An array's first element, or a scalar of the argument's type.
  void *data = nullptr;
  /// Strides count elements.
  ArrayRef<int64_t> sizes, strides;
};

/// The arguments of a `tw.kernel`, which outlive its lowering.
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

  /// Checks the values against the static parts of the types, and lists the
  /// fields that the launch function takes. `pointers` points into `fields`.
  tilework::Status pack(ArrayRef<ArgumentValue> values,
                        SmallVectorImpl<int64_t> &fields,
                        SmallVectorImpl<void *> &pointers) const;

  std::string name;
  SmallVector<Argument> arguments;
};

/// Returns the size of a scalar in memory.
int64_t getStorageBytes(Type scalar);

} // namespace mlir::tw

#endif // TILEWORK_COMPILER_SIGNATURE_H
