//===- Family.h - What the cost model asks of a kind of kernel --*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_TUNING_FAMILY_H
#define TILEWORK_LIB_TUNING_FAMILY_H

#include "CostModel.h"
#include "SchedulerCache.h"
#include "Support/Resources.h"
#include "llvm/Support/MathExtras.h"

#include <cmath>

namespace mlir::tw {

/// How reproducible a result must be.
enum class Mode : uint8_t { Deterministic, BatchInvariant, Fast };

/// The keys that every request has.
struct Search {
  SchedulerCache *schedulers = nullptr;
  /// How many variants are wanted; at least one.
  size_t count = SIZE_MAX;
  Chip chip{};
  int64_t ctas = 132;
  Mode mode = Mode::Deterministic;
  /// Whether the launch takes no options, so that the parameters must say all.
  bool isStatic = false;
  /// The scheduler keys that every candidate keeps.
  PartialScheduler given;

  /// Returns true if each MMA spans a pair of CTAs.
  bool runsPairs() const {
    return chip.hasTcgen05() && given.pair.value_or(false);
  }
};

/// A family reads its shape from the request, and lists the `search.count`
/// fastest ways to run it, in order.
using ListVariants = tilework::Status(const llvm::json::Value &request,
                                      const Search &search,
                                      std::vector<Variant> &variants);

struct Family {
  /// A key that no later family's requests have.
  llvm::StringLiteral key;
  ListVariants *listVariants;
};

ListVariants listAttentionVariants, listBackwardVariants, listGemmVariants,
    listServingVariants;
/// A request goes to the first whose key it has. The last one takes a request
/// that has none of the keys.
inline constexpr Family kFamilies[] = {{"backward", listBackwardVariants},
                                       {"v_depth", listServingVariants},
                                       {"heads", listAttentionVariants},
                                       {"m", listGemmVariants}};

/// Takes a search with only its `schedulers` and `count` set.
tilework::Status rankVariants(const llvm::json::Value &request, Search search,
                              std::vector<Variant> &variants);

//===----------------------------------------------------------------------===//
// Helpers for families
//===----------------------------------------------------------------------===//

constexpr int64_t kWarpgroupRows = 64;

inline int64_t ceilDiv(int64_t a, int64_t b) {
  return llvm::divideCeilSigned(a, b);
}

/// Keeps the fastest of the plans that it is offered. A family describes only
/// those as variants, because that takes longer than estimating all.
template <typename Plan>
class Ranking {
public:
  explicit Ranking(const Search &search) : count(search.count) {}

  bool empty() const { return fastest.empty(); }
  /// Returns the time that a plan has to beat.
  double getCutoff() const {
    return fastest.size() < count ? INFINITY : fastest.back().first;
  }

  /// Plans of equal times keep their order.
  void offer(const Plan &plan, double time) {
    if (fastest.size() == count) {
      if (time >= getCutoff())
        return;
      fastest.pop_back();
    }
    auto *place = llvm::partition_point(
        fastest, [&](const auto &entry) { return entry.first <= time; });
    fastest.insert(place, {time, plan});
  }

  auto getPlans() const { return llvm::make_second_range(fastest); }

private:
  size_t count;
  SmallVector<std::pair<double, Plan>, 1> fastest;
};

/// Runs `read` on the request, and says which key it has failed at.
tilework::Status readKeys(const llvm::json::Value &request,
                          function_ref<bool(llvm::json::ObjectMapper &)> read);

/// Refuses sizes that would overflow the counts of tiles. No launch takes them.
tilework::Status checkSizes(std::initializer_list<int64_t> sizes);

/// Returns the count of a `split_k` that has one.
inline std::optional<int64_t> getPartitions(const PartialScheduler &keys) {
  auto split = dyn_cast_if_present<SplitKAttr>(keys.split);
  return split ? split.getParts() : std::nullopt;
}

/// Returns true for `split_k<?>`.
inline bool leavesPartitionsOpen(const PartialScheduler &keys) {
  return keys.split && keys.split.takesPartitions();
}

/// Returns a kernel's `depth` for a head size.
inline int64_t padDepth(int64_t depth) {
  return std::max<int64_t>(64, llvm::bit_ceil<uint64_t>(depth));
}

/// Returns the keys of a block of attention with `mma.sync`, for such a depth.
inline int64_t countMmaSyncKeys(const Chip &chip, int64_t depth) {
  return (chip.sharedBytesPerCta < (128 << 10) ? 4096 : 8192) / depth;
}

/// The time of one step of attention's mainloop, over a block of `keys`.
inline double timeAttentionBlock(const Costs &costs, int64_t rows, int64_t keys,
                                 int64_t depth) {
  // One warpgroup's softmax runs during the MMAs of the others.
  auto warpgroups = static_cast<double>(ceilDiv(rows, kWarpgroupRows));
  return costs.block + static_cast<double>(rows) * static_cast<double>(keys) *
                           (costs.score * static_cast<double>(depth) +
                            costs.softmax / warpgroups);
}

/// The time of things that overlap, but less so where they take about as long.
/// The larger `sharpness` is, the nearer this is to the longest of them.
inline double overlap(std::initializer_list<double> times, double sharpness) {
  double sum = 0;
  for (double time : times)
    sum += std::pow(time, sharpness);
  return std::pow(sum, 1 / sharpness);
}

} // namespace mlir::tw

#endif // TILEWORK_LIB_TUNING_FAMILY_H
