//===- Attention.h - What the attention spaces share ------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_DIALECT_TW_SCHEDULERS_SPACE_ATTENTION_H
#define TILEWORK_LIB_DIALECT_TW_SCHEDULERS_SPACE_ATTENTION_H

#include "tilework/Dialect/TW/IR/TW.h"

namespace mlir::tw {

LogicalResult verifyAttentionSchedule(ScheduleOp schedule);
SmallVector<NamedField> nameAttentionTile();

/// For the checker: returns the keys from the first that the first of `rows`
/// sees, to the last that the last sees.
Area::Range findSeenKeys(AttentionKind kind, Area::Range rows, int64_t queries,
                         int64_t keys);

constexpr int64_t kMaxCheckedDepth = 4096;

/// For the checker: returns the head size of 16-bit keys and values.
inline int64_t findDepth(int64_t keyBytes) {
  return std::clamp<int64_t>(keyBytes / 4, 1, kMaxCheckedDepth);
}

} // namespace mlir::tw

#endif // TILEWORK_LIB_DIALECT_TW_SCHEDULERS_SPACE_ATTENTION_H
