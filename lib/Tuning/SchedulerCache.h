//===- SchedulerCache.h - Schedulers, made once -----------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_TUNING_SCHEDULERCACHE_H
#define TILEWORK_LIB_TUNING_SCHEDULERCACHE_H

#include "Dialect/TW/IR/PartialScheduler.h"
#include "tilework/ABI/Status.h"
#include "llvm/ADT/StringMap.h"

#include <array>
#include <map>

namespace mlir::tw {

/// Parsing, printing and even uniquing the attributes of a scheduler take
/// longer than an estimate does, so each is done once for a context.
class SchedulerCache {
public:
  explicit SchedulerCache(MLIRContext &context);

  tilework::Status parse(StringRef text, PartialScheduler &keys);
  /// Returns `keys.str()`.
  std::string spell(const PartialScheduler &keys);

  MLIRContext *const context;

  // The components that the families choose among.
  const DispatchAttrInterface persistent = PersistentAttr::get(context),
                              queue = QueueAttr::get(context);
  const Attribute alongN = AlongNAttr::get(context),
                  swizzle = SwizzleAttr::get(context, /*band=*/16),
                  forward = ForwardAttr::get(context),
                  longestFirst = LongestFirstAttr::get(context),
                  rotated = RotatedAttr::get(context);
  const SplitAttrInterface whole = NoSplitAttr::get(context),
                           splitK = SplitKAttr::get(context, std::nullopt),
                           streamK = StreamKAttr::get(context, /*fullWaves=*/1);
  const ReductionAttrInterface lastArriver = LastArriverAttr::get(context),
                               tree = TreeAttr::get(context),
                               serial = SerialAttr::get(context);

private:
  llvm::StringMap<PartialScheduler> parsed;
  /// The five components, the cluster, and the two flags; -1 if left out.
  using Identity = std::array<intptr_t, 9>;
  std::map<Identity, std::string> spelled;
};

/// Returns true if the two have the same keys, with the same values.
inline bool haveSameKeys(const PartialScheduler &a, const PartialScheduler &b) {
  return a.cluster == b.cluster && a.split == b.split &&
         a.dispatch == b.dispatch && a.order == b.order &&
         a.reduction == b.reduction && a.swap == b.swap && a.pair == b.pair &&
         a.steps == b.steps;
}

} // namespace mlir::tw

#endif // TILEWORK_LIB_TUNING_SCHEDULERCACHE_H
