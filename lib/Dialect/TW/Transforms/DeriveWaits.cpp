//===- DeriveWaits.cpp - How many products may keep running ---------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Sources.h"
#include "tilework/Dialect/TW/Transforms/Passes.h"

#include "Checks.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::tw {
#define GEN_PASS_DEF_DERIVEWAITSPASS
#include "tilework/Dialect/TW/Transforms/Passes.h.inc"
} // namespace mlir::tw

using namespace mlir;
using namespace mlir::tw;

namespace {
/// For each product that may be running, the fewest products started after it
/// on any path. A key is a pending value, or a ring, which stands for the
/// product that its unreleased slot waits for.
using Ages = DenseMap<Value, unsigned>;

/// The age of a product that is known to be done.
constexpr unsigned kDone = std::numeric_limits<unsigned>::max();

class WaitAnalysis {
public:
  void run(RoleOp role) {
    Ages ages;
    visit(*role.getBody(), ages);
    for (auto [op, count] : counts)
      llvm::TypeSwitch<Operation *>(op).Case<AwaitOp, RingReleaseOp>(
          [count = count](auto wait) {
            wait.setInFlight(std::min(count, kMaxInFlight));
          });
  }

private:
  /// Waiting for fewer products is always safe, and more never overlap.
  static constexpr unsigned kMaxInFlight = 7;

  static unsigned ageOf(const Ages &ages, Value key) {
    return ages.lookup_or(key, kDone);
  }

  static void setAge(Ages &ages, Value key, unsigned age) {
    if (age == kDone)
      ages.erase(key);
    else
      ages[key] = age;
  }

  /// Merges the ages of another path into `into`. Returns true if it changed.
  static bool merge(std::optional<Ages> &into, const Ages &path) {
    bool changed = !into;
    if (!into)
      into.emplace();
    for (auto [key, age] : path) {
      changed |= age < ageOf(*into, key);
      (*into)[key] = std::min(age, ageOf(*into, key));
    }
    return changed;
  }

  void require(Operation *wait, unsigned age) {
    unsigned &count = counts.try_emplace(wait, age).first->second;
    count = std::min(count, age);
  }

  void visit(Block &block, Ages &ages) {
    for (Operation &op : block)
      llvm::TypeSwitch<Operation *>(&op)
          .Case<MmaOp, AwaitOp, RingReleaseOp, RegionBranchOpInterface>(
              [&](auto typed) { visit(typed, ages); });
  }

  void visit(MmaOp mma, Ages &ages) {
    for (auto &entry : ages)
      ++entry.second;
    ages[mma.getSum()] = 0;
  }

  void visit(AwaitOp await, Ages &ages) {
    require(await, ageOf(ages, await.getSum()));
    for (RingOp ring : await->getParentOfType<KernelOp>().getOps<RingOp>()) {
      require(await, ageOf(ages, ring));
      ages.erase(ring);
    }
  }

  void visit(RingReleaseOp release, Ages &ages) {
    if (!release.getAfter())
      return;
    Value ring = findRing(release.getSlot());
    require(release, ageOf(ages, ring));
    setAge(ages, ring, ageOf(ages, release.getAfter()));
  }

  void visit(RegionBranchOpInterface branch, Ages &ages) {
    // The null region stands for the point after the op.
    DenseMap<Region *, std::optional<Ages>> entries;
    SetVector<Region *> worklist;
    auto leave = [&](RegionBranchPoint point, const Ages &before) {
      SmallVector<RegionSuccessor> successors;
      branch.getSuccessorRegions(point, successors);
      for (RegionSuccessor successor : successors) {
        Ages after = before;
        for (auto [operand, input] :
             llvm::zip(branch.getSuccessorOperands(point, successor),
                       successor.getSuccessorInputs()))
          setAge(after, input, ageOf(before, operand));
        Region *region = successor.getSuccessor();
        if (merge(entries[region], after) && region)
          worklist.insert(region);
      }
    };

    leave(RegionBranchPoint::parent(), ages);
    while (!worklist.empty()) {
      Region *region = worklist.pop_back_val();
      Ages inside = entries[region].value_or(Ages());
      visit(region->front(), inside);
      if (auto terminator = dyn_cast<RegionBranchTerminatorOpInterface>(
              region->front().back()))
        leave(terminator, inside);
    }
    ages = entries[nullptr].value_or(ages);
  }

  DenseMap<Operation *, unsigned> counts;
};

struct DeriveWaitsPass : tw::impl::DeriveWaitsPassBase<DeriveWaitsPass> {
  void runOnOperation() override {
    getOperation()->walk([&](KernelOp kernel) {
      if (failed(checkKernel(kernel)))
        return signalPassFailure();
      for (RoleOp role : kernel.getOps<RoleOp>())
        WaitAnalysis().run(role);
    });
  }
};
} // namespace
