//===- Nesting.h - A limit on the nesting of text ---------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_SUPPORT_NESTING_H
#define TILEWORK_SUPPORT_NESTING_H

#include "llvm/ADT/StringRef.h"

namespace mlir::tw {

/// The parsers of MLIR and of JSON recurse, so deeper text would overflow the
/// stack.
constexpr unsigned kMaxNesting = 256;

/// Returns the position in `text` at which brackets and signs first nest too
/// deeply, or `npos`. Strings and comments do not count.
size_t findDeepNesting(llvm::StringRef text);

} // namespace mlir::tw

#endif // TILEWORK_SUPPORT_NESTING_H
