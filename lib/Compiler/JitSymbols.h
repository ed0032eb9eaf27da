//===- JitSymbols.h - What generated code can call --------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_COMPILER_JITSYMBOLS_H
#define TILEWORK_LIB_COMPILER_JITSYMBOLS_H

#include "llvm/ADT/StringMap.h"

namespace mlir::tw {

/// Returns the functions of the runtime and the emulator, and those behind
/// `vector.print` and 16-bit floats. The library exports none of them.
const llvm::StringMap<void *> &getJitSymbols();

} // namespace mlir::tw

#endif // TILEWORK_LIB_COMPILER_JITSYMBOLS_H
