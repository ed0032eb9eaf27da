//===- Offsets.h - Offsets in a reference -----------------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_DIALECT_TW_SCHEDULERS_SPACE_OFFSETS_H
#define TILEWORK_LIB_DIALECT_TW_SCHEDULERS_SPACE_OFFSETS_H

#include "Dialect/TW/IR/Syntax.h"
#include "tilework/Dialect/TW/IR/ScheduleBuilder.h"

namespace mlir::tw {

/// Returns where consecutive runs start, and then where the last ends.
inline SmallVector<int64_t> toOffsets(ArrayRef<int64_t> lengths,
                                      int64_t first = 0) {
  SmallVector<int64_t> offsets = {first};
  for (int64_t length : lengths)
    offsets.push_back(offsets.back() + length);
  return offsets;
}

/// Checks that the offsets of the list `key` fit in an `i32`.
inline tilework::Status checkOffsets(const Problem &problem, StringRef key,
                                     int64_t first = 0) {
  if (int64_t total = llvm::sum_of(problem.getList(key), first);
      total > ScheduleBuilder::kMaxIndex)
    return tilework::Status::invalid("'", key.str(), "' adds up to ", total,
                                     ", but offsets must be below 2^31");
  return {};
}

/// Parses a space whose only option is `<ends = true>`.
template <typename SpaceAttr>
Attribute parseEnds(AsmParser &parser) {
  bool ends = false;
  if (succeeded(parser.parseOptionalLess()) &&
      (parser.parseKeyword("ends") || parser.parseEqual() ||
       parseFlag(parser, ends) || parser.parseGreater()))
    return {};
  return SpaceAttr::get(parser.getContext(), ends);
}

inline void printEnds(AsmPrinter &printer, bool ends) {
  if (ends)
    printer << "<ends = true>";
}

} // namespace mlir::tw

#endif // TILEWORK_LIB_DIALECT_TW_SCHEDULERS_SPACE_OFFSETS_H
