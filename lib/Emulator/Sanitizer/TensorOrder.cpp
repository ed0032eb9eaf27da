//===- TensorOrder.cpp - Happens-before for tensor memory -----------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// See "Memory Consistency Model for 5th generation of TensorCore operations" in
// the PTX manual. An access to tensor memory is ordered before another if
//
// - both are MMAs of one pipeline;
// - the same warp has waited for it, with `tcgen05.wait`; or
// - a wait or a commit has ended it, `fence::before_thread_sync` and a
//   synchronization follow, and then `fence::after_thread_sync`. A commit
//   includes the first fence.

#include "Emulator/Core/Machine.h"

using namespace tilework;
using namespace tilework::emulator;

/// Calls `visit` with the shadow's address for each band of a place.
template <typename Visit>
static void forEachBand(TensorPlace place, Visit visit) {
  constexpr uint32_t kLanes = TensorMemory::kBandLanes;
  for (uint32_t lane = place.lane; lane < place.lane + place.lanes;
       lane += kLanes)
    visit(lane / kLanes * TensorMemory::kColumns + place.column);
}

static const char *advise(const Access &earlier, const Access &later) {
  if (later.unit == Unit::Allocator && later.epoch.cta != earlier.epoch.cta)
    return "a pair must meet before it frees, and after all its accesses";
  if (earlier.unit != Unit::TensorCores)
    return "is a tcgen05.wait or a barrier missing?";
  if (later.unit == Unit::TensorCores)
    return "only one thread's MMAs of the same accumulator and shape run in "
           "order; is a tcgen05.commit or the wait for it missing?";
  return "is a tcgen05.commit or the wait for it missing?";
}

void Sanitizer::recordTensorAccess(TensorPlace place, const Access &access,
                                   const Clock &ordered) {
  HappensBefore before;
  before.done = before.fenced[kTensor] = ordered;
  forEachBand(place, [&](uint32_t address) {
    std::optional<Hazard> hazard = place.cta.tensor.shadow.add(
        address, place.columns, access, before, /*startsInitialized=*/false);
    if (!hazard)
      return;
    std::string name = concat(
        "tensor memory at lane ",
        hazard->address / TensorMemory::kColumns * TensorMemory::kBandLanes,
        ", column ", hazard->address % TensorMemory::kColumns);
    if (hazard->kind == Hazard::Kind::Uninitialized)
      report(*hazard, kTensor, name, access);
    const Access &earlier = hazard->earlier;
    std::string parties = earlier.describe() + '\n' + access.describe();
    const HappensBefore &known = machine.getThread().before;
    bool isFenced = known.fenced[kTensor].covers(earlier.epoch);
    if (isFenced || known.done.covers(earlier.epoch))
      machine.stop("missing fence for ", name, "\n", parties,
                   "\ntcgen05.fence::", isFenced ? "after" : "before",
                   "_thread_sync has to come between the two");
    machine.stop("race on ", name, "\n", parties, "\nnothing orders the two; ",
                 advise(earlier, access));
  });
}

void Sanitizer::accessTensor(TensorPlace place, const Access &access) {
  if (!on)
    return;
  Clock ordered = machine.getThread().beforeTensorAccess;
  if (Epoch previous = access.epoch;
      access.unit == Unit::TensorCores && --previous.time > 0)
    ordered.include(previous);
  recordTensorAccess(place, access, ordered);
}

void Sanitizer::allocate(TensorPlace place) {
  if (!on)
    return;
  TensorMemory &memory = place.cta.tensor;
  memory.lastAllocation = describe(machine.getThread(), kWrite);
  forEachBand(place, [&](uint32_t address) {
    memory.shadow.clear(address, place.columns);
  });
}

void Sanitizer::free(TensorPlace place) {
  if (!on)
    return;
  const Thread &thread = machine.getThread();
  // Both CTAs of a pair free its columns, and those two do not race.
  Access access = describe(thread, kWrite | kAtomic);
  access.unit = Unit::Allocator;
  // The instruction is synchronous, so it needs no fence.
  Clock ordered = thread.before.done;
  ordered.join(thread.before.fenced[kTensor]);
  recordTensorAccess(place, access, ordered);
  if (const Access &allocation = place.cta.tensor.lastAllocation;
      &place.cta != thread.cta && !ordered.covers(allocation.epoch))
    machine.stop("a pair frees tensor memory without meeting\n",
                 allocation.origin.describe("one CTA allocates it"), "\n",
                 access.describe(), "\nnothing orders the two");
}

void Sanitizer::learnTensorAccess(Epoch epoch) {
  learn(epoch);
  if (on)
    machine.getThread().beforeTensorAccess.include(epoch);
}

void Sanitizer::fenceTensor(bool isAfterSync) {
  if (!on)
    return;
  Thread &thread = machine.getThread();
  Clock &fenced = thread.before.fenced[kTensor];
  if (isAfterSync)
    return thread.beforeTensorAccess.join(fenced);
  fenced.join(thread.before.done);
  tick();
}

Actor Sanitizer::beginCommit(Epoch epoch) {
  Actor commit = begin(Unit::Commit, epoch);
  if (!on)
    return commit;
  Clock &done = commit.before.done;
  done.include(epoch);
  for (const auto &[key, latest] : machine.getThread().tensorMmas.pipelines)
    done.include(latest);
  commit.before.fenced[kTensor].join(done);
  return commit;
}
