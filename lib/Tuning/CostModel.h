//===- CostModel.h - Ranks the variants of library kernels ------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_TUNING_COSTMODEL_H
#define TILEWORK_LIB_TUNING_COSTMODEL_H

#include "mlir/IR/MLIRContext.h"
#include "tilework/ABI/Status.h"
#include "llvm/Support/JSON.h"

#include <functional>
#include <map>
#include <vector>

namespace mlir::tw {

struct Costs {
#define COST(name, start, fitted) double name = fitted;
#include "Costs.def"
};

/// In microseconds. Arithmetic and memory overlap, so `total` is not their sum.
struct Estimate {
  double arithmetic = 0, memory = 0, overhead = 0, total = 0;
};

/// As `-D` takes them.
using Parameters = std::map<std::string, std::string>;

/// One way to run a kernel.
struct Variant {
  Parameters parameters;
  /// The count of `split_k<?>`. For decode.mlir, the splits that all queries
  /// share.
  int64_t partitions = 1;
  /// Whether to use programmatic dependent launch.
  bool startsEarly = true;
  std::function<Estimate(const Costs &)> estimate;
};

/// Lists the variants that suit a request, the fastest first. There is always
/// one, unless the request is invalid. docs/tuning.md has the keys.
tilework::Status rankVariants(const llvm::json::Value &request,
                              MLIRContext &context,
                              std::vector<Variant> &variants);

/// Does so for the text of a request, and gives at most its `count` of them in
/// JSON.
tilework::Status rankVariants(StringRef request, std::string &answer);

/// Returns a table of the variants' estimates.
std::string explain(ArrayRef<Variant> variants);

/// The time of one item on a busy GPU, with 16-bit operands. `partials` is how
/// many partial tiles the item writes or reads.
double estimateGemmItem(int64_t rows, int64_t columns, int64_t k,
                        int64_t partials);
double estimateAttentionItem(int64_t rows, int64_t keys, int64_t depth);
/// The time of one step of attention's backward pass, and from the start of a
/// turn at a sum to that of the next.
double estimateBackwardStep(int64_t keys, int64_t queries, int64_t depth);
double estimateTurn();
/// The time to start a CTA, and to move bytes to or from memory.
double estimateStart();
double estimateTraffic(double bytes);

} // namespace mlir::tw

#endif // TILEWORK_LIB_TUNING_COSTMODEL_H
