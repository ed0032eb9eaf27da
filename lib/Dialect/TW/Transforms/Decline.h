//===- Decline.h - Why a pass leaves an op alone ----------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_DIALECT_TW_TRANSFORMS_DECLINE_H
#define TILEWORK_LIB_DIALECT_TW_TRANSFORMS_DECLINE_H

#include "mlir/IR/Operation.h"
#include "mlir/IR/Remarks.h"

namespace mlir::tw {

/// Gives a remark on why a pass leaves `op` as it is.
inline void decline(Operation *op, StringRef pass, const Twine &reason) {
  std::string text = reason.str();
  remark::missed(op->getLoc(),
                 remark::RemarkOpts::name("declined").category(pass))
      << remark::reason("{0}", text);
}

} // namespace mlir::tw

#endif // TILEWORK_LIB_DIALECT_TW_TRANSFORMS_DECLINE_H
