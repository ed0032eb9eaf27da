//===- Sanitizer.cpp - Checks of happens-before ---------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The rules are those of "Memory Consistency Model" in the PTX manual, but for
// the differences that docs/debugging.md lists.

#include "Emulator/Core/Machine.h"

#include <utility>

using namespace tilework;
using namespace tilework::emulator;

//===----------------------------------------------------------------------===//
// Order
//===----------------------------------------------------------------------===//

/// Starts a new epoch, so that earlier releases do not cover later accesses.
void Sanitizer::tick() {
  Thread &thread = machine.getThread();
  ++thread.time;
  thread.before.done.include(thread.getEpoch());
}

void Sanitizer::start() {
  if (on)
    tick();
}

void Sanitizer::release(HappensBefore &to) {
  if (!on)
    return;
  to.join(machine.getThread().before);
  tick();
}

void Sanitizer::acquire(const HappensBefore &from) {
  if (on)
    machine.getThread().before.join(from);
}

void Sanitizer::learn(Epoch epoch) {
  if (on)
    machine.getThread().before.done.include(epoch);
}

Actor Sanitizer::begin(Unit unit, Epoch epoch) {
  Actor actor = {{machine.getThread().origin, epoch, unit}, {}};
  release(actor.before);
  return actor;
}

/// Returns whether an instruction reaches the CTA only, or the device too.
static size_t countScopes(uint32_t flags) { return flags & kCtaScope ? 1 : 2; }

void Sanitizer::fence(uint32_t flags) {
  Thread &thread = machine.getThread();
  for (size_t scope = 0; scope < countScopes(flags) && flags & kAcquire;
       ++scope)
    acquire(thread.unacquired[scope]);
  for (size_t scope = 0; scope < countScopes(flags) && flags & kRelease;
       ++scope)
    release(thread.beforeFence[scope]);
}

void Sanitizer::fenceProxy(uint32_t flags) {
  if (!on)
    return;
  Thread &thread = machine.getThread();
  if (flags & kFenceShared)
    thread.before.fenced[kShared].join(thread.before.done);
  if (flags & kFenceGlobal)
    thread.before.fenced[kGlobal].join(thread.before.done);
  if (flags & kFenceMbarriers)
    for (auto &[address, barrier] : thread.cta->mbarriers)
      barrier.isFenced |= thread.before.done.covers(barrier.creation.epoch);
  tick();
}

void Sanitizer::synchronize(const void *data, uint32_t flags) {
  if (!on)
    return;
  Thread &thread = machine.getThread();
  const uint32_t audiences[] = {thread.cta->number, 0};
  // A store ends the release sequence. A read-modify-write continues it.
  if (!(flags & kRead))
    released.erase(data);
  auto found = released.find(data);
  for (size_t scope = 0; scope < countScopes(flags); ++scope)
    if (found != released.end())
      (flags & kAcquire ? thread.before : thread.unacquired[scope])
          .join(found->second[audiences[scope]]);
  for (size_t scope = 0; scope < countScopes(flags) && flags & kWrite; ++scope)
    if (flags & kRelease)
      release(released[data][audiences[scope]]);
    else if (!thread.beforeFence[scope].done.empty())
      released[data][audiences[scope]].join(thread.beforeFence[scope]);
}

//===----------------------------------------------------------------------===//
// Accesses
//===----------------------------------------------------------------------===//

Access Sanitizer::describe(const Thread &thread, uint32_t flags) const {
  Access access = {thread.origin, thread.getEpoch()};
  access.origin.where = machine.getThread().origin.where;
  access.reads = flags & kRead;
  access.writes = flags & kWrite;
  access.isAtomic = flags & kAtomic;
  access.isZero = flags & kZeros;
  return access;
}

static const char *advise(const Access &earlier, const Access &later,
                          Space space) {
  bool isAcrossCtas =
      earlier.origin.activity->cta != later.origin.activity->cta;
  if (space == kGlobal && earlier.writes && later.writes &&
      std::string_view(earlier.origin.where) == later.origin.where)
    return isAcrossCtas
               ? "do two items store the same elements, or is a lock missing?"
               : "do two items, replicas or threads store the same elements? "
                 "threads beyond a tile's layout each hold a copy of it";
  if (isAcrossCtas && earlier.unit == later.unit)
    return "is a lock, an acquire or a release missing?";
  auto is = [&](Unit unit, bool writes) {
    return (earlier.unit == unit && earlier.writes == writes) ||
           (later.unit == unit && later.writes == writes);
  };
  if (space == kShared &&
      (is(Unit::Tma, /*writes=*/true) || is(Unit::CpAsync, /*writes=*/true)))
    return "is a ring's slot used after its release, or before it is full?";
  if (is(Unit::Tma, /*writes=*/false))
    return "is a buffer sent before it is written, or reused too soon?";
  return "is a barrier or a wait missing?";
}

void Sanitizer::report(const Hazard &hazard, Space space,
                       const std::string &place, const Access &access) {
  if (hazard.kind == Hazard::Kind::Uninitialized)
    machine.stop("nothing has initialized ", place, "\n", access.describe());
  std::string parties = hazard.earlier.describe() + '\n' + access.describe();
  if (hazard.kind == Hazard::Kind::Unfenced)
    machine.stop("missing proxy fence for ", place, "\n", parties,
                 "\nfence.proxy.async has to come between the two");
  machine.stop("race on ", place, "\n", parties, "\nnothing orders the two; ",
               advise(hazard.earlier, access, space));
}

/// Notes an access that the CTA's own threads may not be ordered after.
void Sanitizer::visit(Cta &cta, const Access &access) {
  if (access.epoch.cta != cta.number || access.unit == Unit::Commit ||
      (usesAsyncProxy(access.unit) && access.writes))
    cta.visits[{access.epoch.cta, access.epoch.agent}] = access;
}

void Sanitizer::accessShared(SharedPlace place, size_t bytes,
                             const Access &access,
                             const HappensBefore &before) {
  if (!on)
    return;
  visit(place.cta, access);
  if (std::optional<Hazard> hazard = place.cta.shadow.add(
          place.address, bytes, access, before, /*startsInitialized=*/false))
    report(*hazard, kShared,
           concat("shared memory at offset ", hazard->address - kSharedStart),
           access);
}

void Sanitizer::accessGlobal(const Buffer &buffer, const std::byte *data,
                             size_t bytes, const Access &access,
                             const HappensBefore &before) {
  if (!on)
    return;
  if (std::optional<Hazard> hazard =
          global.add(reinterpret_cast<uint64_t>(data), bytes, access, before,
                     buffer.isInitialized))
    report(*hazard, kGlobal,
           concat("global memory at offset ",
                  hazard->address - reinterpret_cast<uint64_t>(buffer.data),
                  " of an array of ", buffer.bytes, " bytes"),
           access);
}

void Sanitizer::useMbarrier(const Mbarrier &barrier, const Access &access,
                            const HappensBefore &before) {
  if (!on)
    return;
  visit(*barrier.cta, access);
  if (!before.done.covers(barrier.creation.epoch))
    report({Hazard::Kind::Race, 0, barrier.creation}, kShared, "an mbarrier",
           access);
  if (usesAsyncProxy(access.unit) && !barrier.isFenced)
    report({Hazard::Kind::Unfenced, 0, barrier.creation}, kShared,
           "a new mbarrier", access);
}

void Sanitizer::pass(Mbarrier &barrier) {
  if (!on)
    return;
  acquire(barrier.channel.past);
  Thread &thread = machine.getThread();
  auto &syncTimes = thread.getWarp().nextSyncTimes;
  if (!syncTimes)
    syncTimes = std::make_shared<std::array<uint32_t, kMaxWarpSize>>();
  barrier.phaseWaits.push_back({describe(thread, kRead), syncTimes});
}

void Sanitizer::syncWarp() {
  Thread &thread = machine.getThread();
  auto syncTimes = std::exchange(thread.getWarp().nextSyncTimes, nullptr);
  size_t first = thread.origin.thread - thread.getLane();
  for (size_t lane = 0; syncTimes && lane < kMaxWarpSize; ++lane)
    if (thread.getWarp().alive >> lane & 1)
      (*syncTimes)[lane] = thread.cta->threads[first + lane].time;
}

void Sanitizer::endPhase(Mbarrier &barrier) {
  if (!on)
    return;
  Clock &before = barrier.channel.current.done;
  for (const auto &[wait, syncTimes] : std::exchange(barrier.phaseWaits, {})) {
    bool isOver = before.covers(wait.epoch);
    uint32_t first =
        wait.epoch.agent - wait.epoch.agent % barrier.cta->warpSize;
    for (uint32_t lane = 0; !isOver && lane < kMaxWarpSize; ++lane)
      if (uint32_t time = (*syncTimes)[lane])
        isOver = before.covers({wait.epoch.cta, first + lane, time});
    if (!isOver)
      machine.stop(
          "a wait can miss a phase of its mbarrier, and hang\n",
          wait.origin.describe("a thread waits for one phase"), "\n",
          machine.getThread().origin.describe("the next phase ends"),
          "\nnothing orders the two; is a slot released before all have it?");
  }
  before.include(barrier.phase);
}

void Sanitizer::exit() {
  if (!on)
    return;
  Thread &thread = machine.getThread();
  Cta &cta = *thread.cta;
  cta.doneAtExit.join(thread.before.done);
  if (cta.alive > 1)
    return;
  for (const auto &[agent, access] : cta.visits)
    if (!cta.doneAtExit.covers(access.epoch))
      machine.stop("a CTA leaves while its shared memory is still needed\n",
                   access.describe(), "\n",
                   thread.origin.describe("the last thread exits after this"));
}
