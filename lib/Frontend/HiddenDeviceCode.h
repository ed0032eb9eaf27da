//===- HiddenDeviceCode.h - Keeping passes off tiles ------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_FRONTEND_HIDDENDEVICECODE_H
#define TILEWORK_LIB_FRONTEND_HIDDENDEVICECODE_H

#include "mlir/IR/Operation.h"

namespace mlir::tw::frontend {

/// While this lives, the kernels under `root` are empty, and the functions with
/// register tiles are declarations without arguments.
class HiddenDeviceCode {
public:
  explicit HiddenDeviceCode(Operation *root);
  HiddenDeviceCode(const HiddenDeviceCode &) = delete;
  HiddenDeviceCode &operator=(const HiddenDeviceCode &) = delete;
  ~HiddenDeviceCode();

private:
  struct Hidden {
    Operation *original, *standIn;
  };

  SmallVector<Hidden> hidden;
};

/// Returns true if any value under the op is a register tile.
bool hasTiles(Operation *root);

} // namespace mlir::tw::frontend

#endif // TILEWORK_LIB_FRONTEND_HIDDENDEVICECODE_H
