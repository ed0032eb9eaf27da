//===- Deadlock.cpp - Who waits for whom ----------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine.h"

#include <algorithm>

using namespace tilework;
using namespace tilework::emulator;

/// Returns a line for each run of threads that are in the same state.
static void describeThreads(const Cta &cta, std::vector<std::string> &lines) {
  for (auto first = cta.threads.begin(); first != cta.threads.end();) {
    auto end = std::find_if(first, cta.threads.end(), [&](const Thread &next) {
      return next.origin.activity != first->origin.activity ||
             next.waitsFor != first->waitsFor ||
             (next.waitsFor && next.origin.where != first->origin.where);
    });
    uint32_t last = std::prev(end)->origin.thread;
    bool isOne = last == first->origin.thread;
    std::string who = concat(
        isOne ? "thread " : concat("threads ", first->origin.thread, " to "),
        last, " of ", first->origin.activity->describe());
    if (first->waitsFor)
      lines.push_back(concat(
          first->origin.where, ": ", who, isOne ? " waits for " : " wait for ",
          first->waitsFor, first->explain ? first->explain() : ""));
    else if (*first->origin.activity->role)
      lines.push_back(who + (isOne ? " has exited" : " have exited"));
    first = end;
  }
}

/// Returns a line about the first pair of CTAs, if there is any. A wait of one
/// may be for what the other does.
static std::string describePair(const std::list<Cluster> &clusters) {
  for (const Cluster &cluster : clusters)
    for (const Cta &cta : cluster.ctas)
      if (cta.tensor.isPair.value_or(false))
        return concat(
            "\n", Activity{cluster.ctas[cta.rank & ~1U].index}.describe(),
            " and ", Activity{cluster.ctas[cta.rank | 1].index}.describe(),
            " are a pair, whose MMAs the first issues; both must reach each "
            "MMA equally often");
  return "";
}

Status Machine::describeDeadlock() const {
  constexpr size_t kMaxLines = 16;
  std::vector<std::string> lines;
  for (const Cluster &cluster : clusters)
    for (const Cta &cta : cluster.ctas)
      describeThreads(cta, lines);
  std::string report = "deadlock: every thread is waiting";
  for (size_t i = 0; i < std::min(lines.size(), kMaxLines); ++i)
    report += '\n' + lines[i];
  if (lines.size() > kMaxLines)
    report +=
        concat("\nand ", lines.size() - kMaxLines, " more ranges of threads");
  report += describePair(clusters);
  if (int64_t unstarted =
          volume(shape.grid) - startedClusters * volume(shape.cluster))
    report += concat("\n", unstarted, " of the ", volume(shape.grid),
                     " CTAs cannot start until one of these has ended");
  return Status::failure(report);
}

std::string Machine::describeLastUpdate(const void *data) const {
  auto found = lastUpdates.find(data);
  return found == lastUpdates.end()
             ? ""
             : "\n  " + found->second.describe("it was last changed here");
}
