//===- Turns.cpp - The steps of items, and their sums ---------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Simulator.h"

#include <map>
#include <set>

using namespace mlir;
using namespace mlir::tw;
using tilework::concat;

/// Checks that each item visits each of its blocks and heads once.
static std::string checkVisits(const Trace &trace) {
  ArrayRef<TracedStep> rest = trace.steps;
  int64_t block = trace.spec.tile.back(), heads = trace.headsPerKeyHead;
  for (auto [index, item] : llvm::enumerate(trace.items)) {
    if (!item[WorkField::Live])
      continue;
    std::set<std::pair<int64_t, int64_t>> due;
    for (int64_t k = item[WorkField::KBegin]; k < item[WorkField::KEnd];
         k += block)
      for (int64_t head : llvm::seq(heads))
        due.emplace(k, item[WorkField::Head] * heads + head);
    auto describe = [&, &item = item](StringRef fault, int64_t k,
                                      int64_t head) {
      return concat(trace.tiles.describe(*trace.tiles.find(item)), fault.str(),
                    " at query ", k, " of head ", head);
    };
    for (; !rest.empty() && rest[0].item == static_cast<int32_t>(index);
         rest = rest.drop_front())
      if (due.erase({rest[0].k, rest[0].head}) == 0)
        return describe(" has a step too many", rest[0].k, rest[0].head);
    if (!due.empty())
      return describe(" has no step", due.begin()->first, due.begin()->second);
  }
  return "";
}

std::string tw::findTurnFault(const Trace &trace) {
  if (std::string fault = checkVisits(trace); !fault.empty())
    return fault;
  // By sequence, head and block.
  std::map<std::array<int32_t, 3>, SmallVector<const TracedStep *>> sums;
  for (const TracedStep &step : trace.steps)
    sums[{trace.items[step.item][WorkField::Group], step.head, step.k}]
        .push_back(&step);

  DenseSet<int64_t> locks;
  for (auto &[place, steps] : sums) {
    auto describe = [&, &place = place](const std::string &fault) {
      return concat("the sum at query ", place[2], " of head ", place[1],
                    " of sequence ", place[0], " ", fault);
    };
    llvm::sort(steps, [&](const TracedStep *lhs, const TracedStep *rhs) {
      return trace.items[lhs->item][WorkField::Row] <
             trace.items[rhs->item][WorkField::Row];
    });
    for (auto [turn, step] : llvm::enumerate(steps)) {
      if (step->turn != static_cast<int32_t>(turn) ||
          step->turns != static_cast<int32_t>(steps.size()))
        return describe(concat("has ", steps.size(), " steps, but number ",
                               turn, " is told that it is ", step->turn, " of ",
                               step->turns));
      if (step->sum != steps.front()->sum)
        return describe("has steps that disagree on its lock");
    }
    if (int32_t lock = steps.front()->sum;
        lock < 0 || lock >= trace.maxSums || !locks.insert(lock).second)
      return describe("has a lock that is shared, or outside the workspace");
  }
  return "";
}
