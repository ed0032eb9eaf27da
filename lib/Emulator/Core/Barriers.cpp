//===- Barriers.cpp - CTA barriers, cluster barriers and mbarriers --------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine.h"

#include <utility>

using namespace tilework;
using namespace tilework::emulator;

/// Waits for the end of `round`, which comes once `needed` threads have
/// arrived.
static void waitForRound(Machine &machine, Barrier &barrier, uint64_t round,
                         const uint32_t &needed, const char *what) {
  while (barrier.round == round) {
    if (barrier.arrived < needed) {
      machine.block(barrier.waiters, what, [&] {
        return concat(", which ", barrier.arrived, " of ", needed,
                      " threads have reached");
      });
      continue;
    }
    barrier.arrived = 0;
    barrier.outcome = std::exchange(barrier.votes, 0);
    ++barrier.round;
    barrier.channel.endRound();
    machine.wake(barrier.waiters);
  }
  machine.getSanitizer().acquire(barrier.channel.past);
}

uint32_t twemuBarrier(const char *where, uint32_t id, uint32_t count,
                      uint32_t vote) {
  Machine &machine = Machine::enter(where);
  Cta &cta = *machine.getThread().cta;
  if (id >= cta.barriers.size() || count % cta.warpSize != 0)
    machine.fail("barrier ", id, " for ", count,
                 " threads needs an id below 16 and whole warps");
  Barrier &barrier = cta.barriers[id];
  Warp::Arrival &last = machine.getThread().getWarp().lastArrival;
  if (last.where && last.where != where &&
      cta.barriers[last.barrier].round == last.round)
    machine.fail("reaches a barrier while other lanes of its warp wait at ",
                 last.where, "; a warp must reach a barrier together");
  last = {where, id, barrier.round};
  ++barrier.arrived;
  barrier.votes |= vote;
  machine.getSanitizer().release(barrier.channel.current);
  waitForRound(machine, barrier, barrier.round, count ? count : cta.alive,
               "a CTA barrier");
  return barrier.outcome;
}

void twemuClusterArrive(const char *where, uint32_t isRelaxed) {
  Machine &machine = Machine::enter(where);
  Thread &thread = machine.getThread();
  Cluster &cluster = *thread.cta->cluster;
  if (std::exchange(thread.hasArrived, true))
    machine.fail("arrives at the cluster barrier again, without a wait for it");
  thread.clusterRound = cluster.barrier.round;
  HappensBefore &released = cluster.barrier.channel.current;
  if (isRelaxed) {
    // It releases what came before `fence.mbarrier_init` or `tcgen05.fence`.
    released.join(thread.beforeFence[1]);
    released.fenced[kTensor].join(thread.before.fenced[kTensor]);
  } else {
    machine.getSanitizer().release(released);
  }
  if (++cluster.barrier.arrived >= cluster.alive)
    machine.wake(cluster.barrier.waiters);
}

void twemuClusterWait(const char *where) {
  Machine &machine = Machine::enter(where);
  Thread &thread = machine.getThread();
  Cluster &cluster = *thread.cta->cluster;
  waitForRound(machine, cluster.barrier, thread.clusterRound, cluster.alive,
               "the cluster barrier");
  thread.hasArrived = false;
  thread.hasMetCluster = true;
}

uint32_t twemuLocateShared(const char *where, uint32_t offset) {
  Machine &machine = Machine::enter(where);
  return machine.mapShared(offset, machine.getThread().cta->rank);
}

uint32_t twemuMapa(const char *where, uint32_t address, uint32_t rank) {
  return Machine::enter(where).mapShared(address, rank);
}

//===----------------------------------------------------------------------===//
// mbarriers
//===----------------------------------------------------------------------===//

static constexpr size_t kMbarrierBytes = 8;
/// The range of an mbarrier's counts of arrivals and bytes.
static constexpr int64_t kMaxCount = (1 << 20) - 1;

Mbarrier &Machine::findMbarrier(uint32_t address) {
  SharedPlace place =
      accessShared(address, kMbarrierBytes, kMbarrierBytes, "uses");
  auto found = place.cta.mbarriers.find(place.address);
  if (found == place.cta.mbarriers.end())
    fail("uses an mbarrier that is not initialized");
  return found->second;
}

void Machine::update(Mbarrier &barrier) {
  if (barrier.pendingArrivals < 0 || std::abs(barrier.pendingBytes) > kMaxCount)
    fail("an mbarrier's count of arrivals or bytes is out of range");
  if (barrier.pendingArrivals > 0 || barrier.pendingBytes != 0)
    return;
  sanitizer.endPhase(barrier);
  barrier.channel.endRound();
  ++barrier.phase.time;
  idleRounds = 0;
  barrier.pendingArrivals = barrier.expectedArrivals;
  wake(barrier.waiters);
}

void twemuMbarrierInit(const char *where, uint32_t address, uint32_t count) {
  Machine &machine = Machine::enter(where);
  if (count < 1 || count > kMaxCount)
    machine.fail("an mbarrier cannot count ", count, " arrivals");
  SharedPlace place =
      machine.accessShared(address, kMbarrierBytes, kMbarrierBytes, "writes");
  Mbarrier &barrier = place.cta.mbarriers[place.address] = {};
  barrier.expectedArrivals = barrier.pendingArrivals = count;
  barrier.cta = &place.cta;
  barrier.phase = {place.cta.number, place.cta.numAgents++, 1};
  barrier.creation =
      machine.getSanitizer().describe(machine.getThread(), kWrite);
}

static Mbarrier &useMbarrier(Machine &machine, uint32_t address,
                             uint32_t flags) {
  Mbarrier &barrier = machine.findMbarrier(address);
  Sanitizer &sanitizer = machine.getSanitizer();
  const Thread &thread = machine.getThread();
  sanitizer.useMbarrier(barrier, sanitizer.describe(thread, kAtomic | flags),
                        thread.before);
  return barrier;
}

void twemuMbarrierArrive(const char *where, uint32_t address, uint32_t count,
                         uint32_t expectedBytes) {
  Machine &machine = Machine::enter(where);
  Mbarrier &barrier = useMbarrier(machine, address, kWrite);
  machine.getSanitizer().release(barrier.channel.current);
  barrier.pendingBytes += expectedBytes;
  barrier.pendingArrivals -= count;
  machine.update(barrier);
}

void twemuMbarrierWait(const char *where, uint32_t address, uint32_t parity,
                       const char *awaited) {
  Machine &machine = Machine::enter(where);
  Mbarrier &barrier = useMbarrier(machine, address, kRead);
  while (!barrier.hasPassed(parity))
    machine.block(barrier.waiters, awaited, [&] {
      return concat(
          " (arrivals: ", barrier.expectedArrivals - barrier.pendingArrivals,
          " of ", barrier.expectedArrivals,
          barrier.pendingBytes
              ? concat(", bytes missing: ", barrier.pendingBytes)
              : "",
          ")");
    });
  machine.getSanitizer().pass(barrier);
}

uint32_t twemuMbarrierTry(const char *where, uint32_t address,
                          uint32_t parity) {
  Machine &machine = Machine::enter(where);
  Mbarrier &barrier = useMbarrier(machine, address, kRead);
  if (!barrier.hasPassed(parity))
    machine.spin("an mbarrier");
  if (!barrier.hasPassed(parity))
    return 0;
  machine.getSanitizer().pass(barrier);
  return 1;
}
