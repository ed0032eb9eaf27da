//===- Nesting.cpp - A limit on the nesting of text -----------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Support/Nesting.h"

#include "llvm/ADT/StringExtras.h"

using llvm::StringRef;

size_t mlir::tw::findDeepNesting(StringRef text) {
  unsigned depth = 0, signs = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    StringRef rest = text.drop_front(at);
    if (rest.starts_with("//")) {
      at = std::min(text.find_first_of("\r\n", at), text.size());
      continue;
    }
    if (rest.starts_with("->") || rest.starts_with("<=") ||
        rest.starts_with(">=")) {
      ++at;
    } else if (text[at] == '"') {
      while (++at < text.size() && text[at] != '"' && text[at] != '\n')
        at += text[at] == '\\';
    } else if (StringRef("([{<").contains(text[at])) {
      ++depth;
    } else if (StringRef(")]}>").contains(text[at])) {
      depth -= depth > 0;
    }
    signs = rest[0] == '-' ? signs + 1 : llvm::isSpace(rest[0]) ? signs : 0;
    if (depth + signs > kMaxNesting)
      return at;
  }
  return StringRef::npos;
}
