//===- Machine.h - The state of an emulated launch --------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_EMULATOR_MACHINE_H
#define TILEWORK_LIB_EMULATOR_MACHINE_H

#include "Fiber.h"
#include "tilework/Emulator/Emulator.h"

#include <array>
#include <deque>
#include <list>
#include <map>
#include <random>
#include <tuple>

namespace tilework::emulator {

constexpr uint32_t kWarpSize = 32;
constexpr uint32_t kAllLanes = ~uint32_t{0};

struct Cluster;
struct Cta;
struct Thread;

using WaitList = std::vector<Thread *>;
using Coordinates = std::array<int64_t, 3>;

/// The lanes that have reached a warp-wide instruction.
struct Meeting {
  const char *instruction = nullptr;
  uint32_t arrived = 0;
  uint64_t round = 0;
  std::array<void *, kWarpSize> operands{};
};

/// Shared memory that a product reads.
struct SharedRead {
  uint32_t begin, end;
  const char *where;
};

/// Asynchronous operations in groups; the last group is not committed yet.
template <typename Operation>
struct CommitGroups {
  void add(Operation operation) {
    groups.back().push_back(std::move(operation));
  }
  void commit() { groups.emplace_back(); }
  /// Calls `finish` on all but the last `inFlight` committed groups.
  template <typename Finish>
  void wait(size_t inFlight, Finish finish) {
    for (; groups.size() > inFlight + 1; groups.erase(groups.begin()))
      for (Operation &operation : groups.front())
        finish(operation);
  }

  std::vector<std::vector<Operation>> groups{1};
};

struct Warp {
  uint32_t alive = 0;
  /// By the mask of the lanes that take part.
  std::map<uint32_t, Meeting> meetings;
  WaitList waiters;
  CommitGroups<SharedRead> products;
};

/// A barrier at which whole groups of threads meet.
struct Barrier {
  uint32_t arrived = 0;
  uint64_t round = 0;
  WaitList waiters;
  /// Whether any vote holds in this round, and whether any did in the last.
  uint32_t votes = 0, outcome = 0;
};

struct Mbarrier {
  int64_t expectedArrivals = 0, pendingArrivals = 0, pendingBytes = 0;
  uint32_t parity = 0;
  WaitList waiters;
};

struct Thread {
  Cta *cta = nullptr;
  uint32_t index = 0;
  std::byte *stack = nullptr;
  Fiber fiber;
  /// The instruction that the thread runs or waits in, for messages.
  const char *where = "", *waitsFor = nullptr;
  /// The round of the cluster barrier in which it last arrived.
  uint64_t clusterRound = 0;
  CommitGroups<std::function<void()>> stores;
  /// The instruction, address and contents of its last atomic read.
  std::tuple<const char *, const void *, uint64_t> lastPoll;

  uint32_t getLane() const { return index % kWarpSize; }
  Warp &getWarp() const;
};

struct Cta {
  Cluster *cluster = nullptr;
  Coordinates index{};
  uint32_t rank = 0;
  uint32_t alive = 0;
  std::deque<Thread> threads;
  std::vector<Warp> warps;
  /// Indexed by address.
  std::vector<std::byte> shared;
  std::array<Barrier, 16> barriers;
  std::map<uint32_t, Mbarrier> mbarriers;
};

struct Cluster {
  std::deque<Cta> ctas;
  uint32_t alive = 0;
  uint32_t copiesInFlight = 0;
  Barrier barrier;
};

inline Warp &Thread::getWarp() const { return cta->warps[index / kWarpSize]; }

/// A place in the shared memory of some CTA.
struct SharedPlace {
  Cta &cta;
  uint32_t address;

  std::byte *data() const { return cta.shared.data() + address; }
};

/// Runs the threads of one launch. Only one runs at a time, until it blocks.
class Machine {
public:
  Machine(KernelEntry entry, void **parameters, const LaunchShape &shape,
          const EmulatorOptions &options, std::vector<Buffer> buffers);

  Status run();

  /// Returns the machine of this host thread, and notes where its thread is.
  static Machine &enter(const char *where);
  Thread &getThread() const { return *running; }
  const LaunchShape &getShape() const { return shape; }

  /// Stops the launch with an error about the running thread.
  template <typename... Parts>
  [[noreturn]] void fail(const Parts &...parts) {
    setError(concat(parts...));
    abandon();
  }

  /// Suspends the running thread until `list` is woken.
  void block(WaitList &list, const char *waitsFor);
  void wake(WaitList &list);
  /// Notes an atomic read. A thread that keeps reading the same value is taken
  /// to spin, and stands back for the others.
  void poll(const void *data, uint64_t contents);
  /// Runs `finish` at some later time, on behalf of the running thread.
  void defer(std::function<void()> finish);

  /// Waits for the lanes in `mask`. One of them then runs `action` on the
  /// operands of all.
  void meet(uint32_t mask, const char *instruction, void *operands,
            const std::function<void(const Meeting &)> &action);

  /// Return the memory behind an address, or fail if it is out of bounds.
  std::byte *accessGlobal(uint64_t address, size_t bytes, const char *verb);
  SharedPlace accessShared(uint32_t address, size_t bytes, size_t alignment,
                           const char *verb);
  /// Returns the address under which the cluster sees a CTA's shared memory.
  uint32_t mapShared(uint32_t address, uint32_t rank);

  Mbarrier &findMbarrier(uint32_t address);
  /// Starts the barrier's next phase if nothing is pending.
  void update(Mbarrier &barrier);

private:
  struct Deferred {
    Thread *thread;
    const char *where;
    std::function<void()> finish;
  };

  static void runThread();
  static void runDeferred();
  int64_t pickCluster();
  void startCluster();
  void resume(Thread &thread);
  void retire(Thread &thread);
  void finishDeferred();
  template <typename T>
  T takeNext(std::deque<T> &queue);
  void setError(const std::string &message);
  [[noreturn]] void abandon();
  Status describeDeadlock() const;

  KernelEntry entry;
  void **parameters;
  LaunchShape shape;
  EmulatorOptions options;
  std::vector<Buffer> buffers;
  std::mt19937_64 random;

  StackPool stacks;
  std::list<Cluster> clusters;
  int64_t startedClusters = 0;
  std::deque<Thread *> ready;
  std::deque<Deferred> deferred;
  WaitList spinning;
  /// How often only spinning threads have run since anything else happened.
  int64_t idleRounds = 0;
  Thread *running = nullptr;
  /// The fiber of the running thread, or one that finishes a copy for it.
  Fiber *runningFiber = nullptr;
  std::function<void()> runningCopy;
  Status status;
};

/// Splits a linear index into coordinates, x fastest.
inline Coordinates delinearize(int64_t index, const Coordinates &extents) {
  return {index % extents[0], index / extents[0] % extents[1],
          index / extents[0] / extents[1]};
}

inline Coordinates toCoordinates(const int64_t (&extents)[3]) {
  return {extents[0], extents[1], extents[2]};
}

/// Returns where the swizzle of the given width stores a shared address.
inline uint32_t swizzle(uint32_t address, uint32_t swizzleBytes) {
  return address ^ ((address >> 3) & (swizzleBytes - 16));
}

} // namespace tilework::emulator

#endif // TILEWORK_LIB_EMULATOR_MACHINE_H
