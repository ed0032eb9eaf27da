//===- Tcgen05Mma.cpp - MMAs into tensor memory ---------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// An MMA is checked when it is issued, and computed as late as allowed: when
// the commit that covers it arrives. The commits of a thread arrive in order.

#include "Tcgen05Formats.h"
#include "TensorMemory.h"

using namespace tilework;
using namespace tilework::emulator;

namespace {
class Mma {
public:
  Mma(Machine &machine, uint32_t d, uint64_t a, uint64_t b, uint32_t descriptor,
      bool accumulates, uint32_t flags)
      : machine(machine), group(useCtaGroup(machine, flags & kPair)), d(d),
        accumulates(accumulates) {
    if (machine.getThread().cta != group.front())
      machine.fail("the odd CTA of a pair issues an MMA, which the even one "
                   "does for both");
    require(form.decode(descriptor, flags));
    require(form.decodeOperand(b, /*isB=*/true, sharedB));
    if (flags & kTensorA)
      tensorA = a;
    else
      require(form.decodeOperand(a, /*isB=*/false, sharedA));

    // An MMA of 64 rows has either half of each warp's lanes.
    uint32_t lane = d >> 16;
    if (lane != 0 && (lane != kBandLanes || form.m != 64))
      machine.fail("the MMA's sums start at lane ", lane, ", but M = ", form.m,
                   " needs lane 0", form.m == 64 ? " or 16" : "");
    if (tensorA && *tensorA >> 16 != lane)
      machine.fail("the MMA's A starts at lane ", *tensorA >> 16,
                   ", but its sums start at lane ", lane);
  }

  /// Checks what the MMA reads and writes, and reports it to the sanitizer.
  void issue() const {
    Thread &thread = machine.getThread();
    auto [entry, isNew] = thread.tensorMmas.pipelines.try_emplace(
        {d, form.m, form.n, sharedB.getDepth()});
    Epoch &epoch = entry->second;
    if (isNew)
      epoch = {thread.cta->number, thread.cta->numAgents++, 0};
    ++epoch.time;

    Access read = {thread.origin, epoch, Unit::TensorCores, /*reads=*/true};
    Access write = {thread.origin, epoch, Unit::TensorCores, accumulates,
                    /*writes=*/true};
    for (Cta *cta : group) {
      if (!tensorA)
        sharedA.check(machine, *cta, 0, form.m / form.ctas, read, kReads);
      sharedB.check(machine, *cta, 0, form.n / form.ctas, read, kReads);
    }
    forEachBand([&](uint32_t row, uint32_t column) {
      if (tensorA)
        machine.getSanitizer().accessTensor(accessA(row, column), read);
      machine.getSanitizer().accessTensor(accessD(row, column), write);
    });
  }

  void compute() const {
    // Not on the fiber's stack, where every thread would touch its own pages.
    static thread_local OperandBlock rows, columns;
    uint32_t m = form.m / form.ctas, n = form.n / form.ctas;
    for (uint32_t cta = 0; cta < form.ctas; ++cta) {
      if (!tensorA)
        sharedA.read(*group[cta], 0, m, rows, cta * m);
      sharedB.read(*group[cta], 0, n, columns, cta * n);
    }
    uint32_t depth = sharedB.getDepth();
    forEachBand([&](uint32_t row, uint32_t column) {
      if (tensorA) {
        TensorPlace a = accessA(row, column);
        for (uint32_t lane = 0; lane < a.lanes; ++lane)
          for (uint32_t k = 0; k < depth; ++k)
            rows[k][row + lane] = decode(a.getLane(lane), k, form.types[0]);
      }
      TensorPlace sums = accessD(row, column);
      for (uint32_t lane = 0; lane < sums.lanes; ++lane)
        add(multiplyRow(rows, row + lane, columns, column, sums.columns, depth),
            sums.getLane(lane), sums.columns);
    });
  }

private:
  static constexpr uint32_t kBandLanes = TensorMemory::kBandLanes;
  static constexpr const char *kReads = "tcgen05.mma reads";

  void require(const Status &status) const {
    if (status.failed())
      machine.fail(status.getMessage());
  }

  /// Calls `visit` with the first row and column of each part of D that lies
  /// in one band of lanes.
  template <typename Visit>
  void forEachBand(Visit visit) const {
    for (uint32_t row = 0; row < form.m; row += kBandLanes)
      for (uint32_t column = 0; column < form.n; column += form.getWidth())
        visit(row, column);
  }

  TensorPlace access(uint32_t address, TensorCell cell, uint32_t columns,
                     const char *subject) const {
    return accessTensorMemory(machine, *group[cell.cta],
                              address + (cell.lane << 16), kBandLanes, columns,
                              subject);
  }
  TensorPlace accessA(uint32_t row, uint32_t column) const {
    return access(*tensorA, form.locateSum(row, column),
                  kDepthBytes / sizeof(uint32_t), kReads);
  }
  TensorPlace accessD(uint32_t row, uint32_t column) const {
    return access(d, form.locateSum(row, column), form.getWidth(),
                  "tcgen05.mma writes");
  }

  void add(const std::array<float, kMaxWidth> &products, uint32_t *cells,
           uint32_t count) const {
    float sign = form.isNegated ? -1 : 1;
    bool adds = accumulates;
    for (uint32_t i = 0; i < count; ++i)
      cells[i] = toBits(adds ? fromBits(cells[i]) + sign * products[i]
                             : sign * products[i]);
  }

  Machine &machine;
  std::vector<Cta *> group;
  MmaForm form;
  SharedOperand sharedA, sharedB;
  std::optional<uint32_t> tensorA;
  uint32_t d;
  bool accumulates;
};
} // namespace

void twemuTensorMma(const char *where, uint32_t d, uint64_t a, uint64_t b,
                    uint32_t descriptor, uint32_t accumulates, uint32_t flags) {
  Machine &machine = Machine::enter(where);
  Mma mma(machine, d, a, b, descriptor, accumulates, flags);
  mma.issue();
  machine.getThread().tensorMmas.steps.add([mma] { mma.compute(); });
}

void twemuTensorCommit(const char *where, uint32_t barrier, uint32_t mask,
                       uint32_t flags) {
  Machine &machine = Machine::enter(where);
  useCtaGroup(machine, flags & kPair);
  Thread &thread = machine.getThread();
  TensorMmas &mmas = thread.tensorMmas;
  if (mmas.commitAgent == 0)
    mmas.commitAgent = thread.cta->numAgents++;
  Actor commit = machine.getSanitizer().beginCommit(
      {thread.cta->number, mmas.commitAgent, mmas.steps.getOpenCommitGroup()});

  auto arriveAt = [&](uint32_t address) {
    mmas.steps.add([&machine, commit, address] {
      Mbarrier &target = machine.findMbarrier(address);
      machine.getSanitizer().useMbarrier(target, commit.access, commit.before);
      target.channel.current.join(commit.before);
      --target.pendingArrivals;
      machine.update(target);
    });
  };
  if (!(flags & kHasMask))
    arriveAt(barrier);
  for (uint32_t rank = 0; mask >> rank != 0; ++rank)
    if (mask >> rank & 1)
      arriveAt(machine.mapShared(barrier, rank));
  mmas.steps.commit();
  machine.defer([&machine, &mmas] {
    // Deferred work may run in any order, so each finishes the oldest commit.
    machine.getThread().origin = mmas.commits.front();
    mmas.commits.erase(mmas.commits.begin());
    mmas.steps.wait(mmas.commits.size(), [](auto &step) { step(); });
  });
  mmas.commits.push_back(thread.origin);
}
