//===- Sweep.cpp - Many problems, and small ones --------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Faults.h"

#include "StepFunction.h"

#include <random>

using namespace mlir;
using namespace mlir::tw;
using tilework::Status;

namespace {
/// Draws sizes: first only those at the edges of a tile, then any.
class Generator {
public:
  Generator(const ScheduleSpec &spec, uint64_t seed)
      : spec(spec), random(seed) {}

  CounterExample draw(bool onlyEdges) {
    this->onlyEdges = onlyEdges;
    CounterExample example;
    Problem &problem = example.problem;
    problem.kind = getKind(spec.space).value_or(problem.kind);
    if (spec.scheduler.getSplit().takesPartitions())
      problem.partitions = 1 + below(7);
    problem.kind == Problem::Kind::Attention ? drawAttention(problem)
                                             : drawMatrices(problem);

    int64_t size = spec.scheduler.getWorkerShape().size(),
            workers = 1 + below(onlyEdges ? 3 : 24);
    example.device.ctas = workers * size + below(size);
    example.device.resident = spec.scheduler.isCooperative()
                                  ? example.device.ctas
                                  : (1 + below(workers)) * size;
    return example;
  }

private:
  int64_t below(int64_t bound) {
    return static_cast<int64_t>(random() % bound);
  }

  int64_t drawSize(int64_t tile, int64_t mostTiles) {
    int64_t edges[] = {0, 1, tile - 1, tile, tile + 1, 2 * tile, 2 * tile + 1};
    return onlyEdges || below(4) == 0 ? edges[below(std::size(edges))]
                                      : below(mostTiles * tile + 1);
  }

  void drawMatrices(Problem &problem) {
    bool isGrouped = problem.kind == Problem::Kind::Grouped;
    problem.rows.resize(isGrouped ? below(7) : 1);
    for (int64_t &rows : problem.rows)
      rows = drawSize(spec.tile[0], isGrouped ? 8 : 40);
    if (isGrouped && !cast<GroupedSpaceAttr>(spec.space).getEnds())
      problem.firstRow = drawSize(spec.tile[0], 2);
    problem.n = drawSize(spec.tile[1], 40);
    problem.k = drawSize(spec.tile[2], 20);
  }

  void drawAttention(Problem &problem) {
    auto uniform = dyn_cast<AttentionSpaceAttr>(spec.space);
    problem.isCausal =
        (uniform ? uniform.getKind()
                 : cast<RaggedAttentionSpaceAttr>(spec.space).getKind())
            .isCausal;
    problem.keyHeads = 1 + below(5);
    problem.heads = problem.keyHeads * (1 + below(3));
    for (int64_t sequence : llvm::seq(below(6))) {
      bool repeats = uniform && sequence > 0;
      problem.queries.push_back(repeats ? problem.queries[0]
                                        : drawSize(spec.tile[0], 8));
      // Long keys give `longest_first` several sections.
      problem.keys.push_back(repeats
                                 ? problem.keys[0]
                                 : drawSize(spec.tile[1], below(2) ? 8 : 500));
    }
  }

  const ScheduleSpec &spec;
  std::mt19937_64 random;
  bool onlyEdges = false;
};
} // namespace

void tw::shrink(const Simulator &simulator, CounterExample &example) {
  // Bounds the time that a problem with very many groups takes.
  int64_t triesLeft = 2000;
  auto attempt = [&](function_ref<void(CounterExample &)> change) {
    if (--triesLeft < 0)
      return false;
    CounterExample smaller = example;
    change(smaller);
    Trace trace;
    if (checkLaunch(simulator, smaller.problem, smaller.device, trace,
                    smaller.fault)
            .failed() ||
        smaller.fault.empty())
      return false;
    example = std::move(smaller);
    return true;
  };
  auto listSizes = [](CounterExample &of) {
    Problem &problem = of.problem;
    SmallVector<int64_t *> sizes = {&problem.n,          &problem.k,
                                    &problem.firstRow,   &problem.keyHeads,
                                    &problem.heads,      &problem.partitions,
                                    &of.device.resident, &of.device.ctas};
    for (std::vector<int64_t> *list :
         {&problem.rows, &problem.queries, &problem.keys})
      llvm::append_range(sizes, llvm::make_pointer_range(*list));
    return sizes;
  };
  auto dropLast = [](CounterExample &of, size_t count) {
    for (std::vector<int64_t> *list :
         {&of.problem.rows, &of.problem.queries, &of.problem.keys})
      list->resize(list->size() - std::min(count, list->size()));
  };
  auto countGroups = [&] {
    return example.problem.rows.size() + example.problem.queries.size();
  };

  for (bool changed = true; std::exchange(changed, false);) {
    for (size_t count = countGroups() / 2; count > 0;
         count = std::min(count, countGroups()) / 2)
      changed |= attempt([&](CounterExample &of) { dropLast(of, count); });
    for (size_t index = 0; triesLeft > 0 && index < listSizes(example).size();
         ++index)
      for (int64_t step = *listSizes(example)[index] / 2; step > 0;
           step = std::min(step, *listSizes(example)[index]) / 2)
        changed |= attempt([&](CounterExample &of) {
          *listSizes(of)[index] -= step;
          of.device.resident = std::min(of.device.resident, of.device.ctas);
        });
  }
}

Status tw::sweep(const Simulator &simulator, int64_t count, uint64_t seed,
                 std::optional<CounterExample> &found) {
  Generator generator(simulator.getSpec(), seed);
  for (int64_t index : llvm::seq(count)) {
    CounterExample example = generator.draw(/*onlyEdges=*/index < count / 4);
    Trace trace;
    TILEWORK_TRY(checkLaunch(simulator, example.problem, example.device, trace,
                             example.fault));
    if (!example.fault.empty()) {
      shrink(simulator, found.emplace(example));
      break;
    }
  }
  return {};
}
