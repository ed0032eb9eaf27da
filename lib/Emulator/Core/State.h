//===- State.h - Threads, warps, CTAs and barriers --------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_EMULATOR_CORE_STATE_H
#define TILEWORK_LIB_EMULATOR_CORE_STATE_H

#include "Emulator/Sanitizer/Shadow.h"
#include "Fiber.h"

#include <deque>
#include <functional>
#include <list>
#include <map>

namespace tilework::emulator {

constexpr uint32_t kMaxWarpSize = 64;
using LaneMask = uint64_t;
/// The lanes of a warp on NVIDIA.
constexpr LaneMask kAllLanes = ~uint32_t{0};

struct Cluster;
struct Cta;
struct Thread;

using WaitList = std::vector<Thread *>;

/// The lanes that have reached a warp-wide instruction.
struct WarpSync {
  const char *instruction = nullptr;
  LaneMask arrived = 0;
  uint64_t round = 0;
  std::array<void *, kMaxWarpSize> operands{};
  Channel channel;

  template <typename Operands>
  Operands &get(size_t lane) const {
    return *static_cast<Operands *>(operands[lane]);
  }
};

/// One lane's fragments of an MMA.
struct MmaOperands {
  const void *a, *b;
  float *accumulator;
};

/// Shared memory that an MMA reads.
struct SharedRead {
  uint32_t begin, end;
  const char *where;
};

/// Registers that an MMA of `commitGroup` reads, and their contents
/// when it started.
struct RegisterRead {
  const std::byte *registers;
  std::vector<std::byte> contents;
  uint32_t commitGroup;
  Origin start;
};

/// Asynchronous operations in commit groups, of which the last is still open.
template <typename Operation>
struct CommitGroups {
  void add(Operation operation) {
    groups.back().push_back(std::move(operation));
  }
  void commit() { groups.emplace_back(); }
  /// Returns the number of the open commit group. They count from 1.
  uint32_t getOpenCommitGroup() const { return numFinished + groups.size(); }
  /// Calls `finish` on all but the last `inFlight` closed commit groups.
  template <typename Finish>
  void wait(size_t inFlight, Finish finish) {
    for (; groups.size() > inFlight + 1; groups.erase(groups.begin())) {
      for (Operation &operation : groups.front())
        finish(operation);
      ++numFinished;
    }
  }

  std::vector<std::vector<Operation>> groups{1};
  uint32_t numFinished = 0;
};

/// A thread's `cp.async` copies, which are numbered from 1 and finish in order.
struct OwnCopies {
  struct Copy {
    Origin origin;
    HappensBefore before;
    uint64_t source;
    uint32_t destination, bytes, sourceBytes;
  };

  uint32_t countStarted() const { return numFinished + pending.size(); }

  std::list<Copy> pending;
  uint32_t numFinished = 0;
  /// The last copy of each commit group.
  CommitGroups<uint32_t> commitGroups;
  /// The sanitizer's agent for them, once there are any.
  uint32_t agent = 0;
};

/// A thread's `tcgen05.mma` and `tcgen05.commit` instructions.
struct TensorMmas {
  /// The MMAs that are not computed yet, and then each commit's arrivals.
  CommitGroups<std::function<void()>> steps;
  /// The commits that have not arrived.
  std::vector<Origin> commits;
  /// Only MMAs of one accumulator, M, N and K run in order, so each such
  /// pipeline is an agent. This holds its latest MMA.
  std::map<std::array<uint32_t, 4>, Epoch> pipelines;
  /// The sanitizer's agent for the commits, once there are any.
  uint32_t commitAgent = 0;
};

/// A warp's loads from tensor memory, or its stores.
struct TensorAccesses {
  /// The cells that the next wait writes, and their values.
  std::vector<std::pair<uint32_t *, uint32_t>> writes;
  uint32_t numWaits = 0;
  /// The sanitizer's agent for them, once there are any.
  uint32_t agent = 0;
};

/// The tensor memory of a CTA, which has its SM to itself.
struct TensorMemory {
  static constexpr uint32_t kLanes = 128, kColumns = 512;
  /// Every access takes whole *bands* of this many lanes.
  static constexpr uint32_t kBandLanes = 16;

  struct Allocation {
    uint32_t columns;
    Origin origin;
  };

  /// Lane by lane. It is empty until the first allocation.
  std::vector<uint32_t> cells;
  /// By first column.
  std::map<uint32_t, Allocation> allocations;
  /// The limit for the next allocation; 0 once the permit is given up.
  uint32_t mostColumns = kColumns;
  /// Whether the CTA's instructions have `.cta_group::2`, once one has run.
  std::optional<bool> isPair;
  /// What the CTA has asked of its pair's allocator, and who waits there.
  std::vector<std::string> requests;
  WaitList waiters;

  // For the sanitizer. The shadow has a byte for each column of each band.
  Shadow shadow{kTensor};
  Access lastAllocation;
};

/// A wait that has seen an mbarrier's phase end. It has to be over before the
/// next phase ends, which brings back the parity that it would wait on.
struct PhaseWait {
  Access wait;
  /// Each lane's time at the warp's next sync. No lane passes that sync without
  /// the waiting one, so the wait happens before any of these epochs.
  std::shared_ptr<std::array<uint32_t, kMaxWarpSize>> syncTimes;
};

struct Warp {
  LaneMask alive = 0;
  /// By the mask of the lanes that take part.
  std::map<LaneMask, WarpSync> syncs;
  WaitList waiters;
  CommitGroups<SharedRead> mmas;
  /// Its loads, and its stores.
  std::array<TensorAccesses, 2> tensorAccesses;
  /// Where one of its lanes last reached a CTA barrier.
  struct Arrival {
    const char *where = nullptr;
    uint32_t barrier = 0;
    uint64_t round = 0;
  } lastArrival;
  /// Shared by the `PhaseWait`s since its last sync.
  decltype(PhaseWait::syncTimes) nextSyncTimes;
};

/// A barrier of a CTA or of a cluster.
struct Barrier {
  uint32_t arrived = 0;
  uint64_t round = 0;
  WaitList waiters;
  /// Whether any vote holds in this round, and whether any did in the last.
  uint32_t votes = 0, outcome = 0;
  Channel channel;
};

struct Mbarrier {
  int64_t expectedArrivals = 0, pendingArrivals = 0, pendingBytes = 0;
  WaitList waiters;
  Cta *cta = nullptr;
  /// The end of the current phase.
  Epoch phase;
  Channel channel;
  Access creation;
  /// Whether TMA can see that it was initialized.
  bool isFenced = false;
  std::vector<PhaseWait> phaseWaits;

  bool hasPassed(uint32_t parity) const { return phase.time % 2 == parity % 2; }
};

struct Thread {
  Cta *cta = nullptr;
  std::byte *stack = nullptr;
  Fiber fiber;
  /// The instruction that the thread runs or waits in.
  Origin origin;
  const char *waitsFor = nullptr;
  /// Says more about a wait, if it turns out to be a deadlock.
  std::function<std::string()> explain;
  /// The round of the cluster barrier in which it last arrived.
  uint64_t clusterRound = 0;
  /// Whether it has yet to wait for that round, and whether it has for any.
  bool hasArrived = false, hasMetCluster = false;
  CommitGroups<std::function<void()>> stores;
  OwnCopies copies;
  TensorMmas tensorMmas;
  std::vector<RegisterRead> heldRegisters;
  /// The instruction, address and contents of its last atomic read.
  std::tuple<const char *, const void *, uint64_t> lastPoll;

  // For the sanitizer.
  uint32_t time = 0;
  HappensBefore before;
  /// By scope, what relaxed reads leave for a fence to acquire, and what a
  /// fence has left for relaxed writes to release.
  std::array<HappensBefore, 2> unacquired, beforeFence;
  /// What its next `tcgen05` instruction is ordered after.
  Clock beforeTensorAccess;
  /// The agents that read and that write for its TMA stores, once it has any.
  uint32_t storeReader = 0, storeWriter = 0;
  /// Whether there was a `wgmma.fence` after the last commit group of MMAs.
  bool hasFencedRegisters = false;

  uint32_t getLane() const;
  Warp &getWarp() const;
  Epoch getEpoch() const;
  /// Returns the epoch at which a commit group of its warp's MMAs completes.
  Epoch getMmaEpoch(uint32_t commitGroup) const;
};

struct Cta {
  Cluster *cluster = nullptr;
  Coordinates index{};
  uint32_t rank = 0, sm = 0, warpSize = 0;
  uint32_t alive = 0;
  std::deque<Thread> threads;
  std::vector<Warp> warps;
  /// Indexed by address.
  std::vector<std::byte> shared;
  std::array<Barrier, 16> barriers;
  std::map<uint32_t, Mbarrier> mbarriers;
  TensorMemory tensor;
  /// Whether it has seen a cancellation of a cluster fail.
  bool hasFailedToCancel = false;

  // For the sanitizer. The first agents are the threads, and then the warps.
  uint32_t number = 0, numAgents = 0;
  Shadow shadow{kShared};
  /// By CTA and agent, the last access that has to end before this CTA does.
  std::map<std::pair<uint32_t, uint32_t>, Access> visits;
  Clock doneAtExit;
};

struct Cluster {
  std::deque<Cta> ctas;
  uint32_t alive = 0;
  uint32_t copiesInFlight = 0;
  Barrier barrier;
};

inline uint32_t Thread::getLane() const {
  return origin.thread & (cta->warpSize - 1);
}

inline Warp &Thread::getWarp() const {
  return cta->warps[origin.thread / cta->warpSize];
}
inline Epoch Thread::getEpoch() const {
  return {cta->number, origin.thread, time};
}
inline Epoch Thread::getMmaEpoch(uint32_t commitGroup) const {
  auto numThreads = static_cast<uint32_t>(cta->threads.size());
  return {cta->number, numThreads + origin.thread / cta->warpSize, commitGroup};
}

/// A place in the shared memory of some CTA.
struct SharedPlace {
  Cta &cta;
  uint32_t address;

  std::byte *data() const { return cta.shared.data() + address; }
};

/// A rectangle in the tensor memory of some CTA.
struct TensorPlace {
  Cta &cta;
  uint32_t lane, column, lanes, columns;

  /// Returns the first cell in the rectangle's `index`-th lane.
  uint32_t *getLane(uint32_t index) const {
    return &cta.tensor.cells[(lane + index) * TensorMemory::kColumns + column];
  }
};

} // namespace tilework::emulator

#endif // TILEWORK_LIB_EMULATOR_CORE_STATE_H
