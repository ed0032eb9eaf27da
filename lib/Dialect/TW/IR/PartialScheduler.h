//===- PartialScheduler.h - A scheduler with keys left out ------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_DIALECT_TW_IR_PARTIALSCHEDULER_H
#define TILEWORK_LIB_DIALECT_TW_IR_PARTIALSCHEDULER_H

#include "tilework/Dialect/TW/IR/TW.h"

namespace mlir::tw {

/// The keys of a scheduler as they were written. Unlike `SchedulerAttr`, this
/// tells which were left out.
struct PartialScheduler {
  PartialScheduler() = default;
  /// Takes the result of `parseSchedulerKeys`.
  explicit PartialScheduler(DictionaryAttr keys);

  /// Takes what `parseScheduler` does. Reports an error on failure.
  static FailureOr<PartialScheduler> parse(StringRef text,
                                           MLIRContext &context);

  /// Gives each key that is left out its value in `other`.
  PartialScheduler &merge(const PartialScheduler &other);

  /// Returns the keys that are there, as `-Dscheduler=` takes them.
  std::string str() const;

  DispatchAttrInterface dispatch = nullptr;
  Attribute order = nullptr;
  SplitAttrInterface split = nullptr;
  ReductionAttrInterface reduction = nullptr;
  StepOrderAttrInterface steps = nullptr;
  std::optional<ClusterShape> cluster;
  std::optional<bool> swap, pair;
};

} // namespace mlir::tw

#endif // TILEWORK_LIB_DIALECT_TW_IR_PARTIALSCHEDULER_H
