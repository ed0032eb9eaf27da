//===- Machine.h - The state of an emulated launch --------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_EMULATOR_CORE_MACHINE_H
#define TILEWORK_LIB_EMULATOR_CORE_MACHINE_H

#include "Emulator/Sanitizer/Ledger.h"
#include "Emulator/Sanitizer/Sanitizer.h"

#include <list>
#include <random>
#include <set>

namespace tilework::emulator {

/// Runs the threads of one launch. Only one runs at a time, until it blocks.
class Machine {
public:
  Machine(KernelEntry entry, void **parameters, const LaunchShape &shape,
          const EmulatorOptions &options, const Limits &limits,
          std::vector<Buffer> buffers);

  Status run();

  /// Returns the machine of this host thread, and notes where its thread is.
  static Machine &enter(const char *where);
  Thread &getThread() const { return *running; }
  const LaunchShape &getShape() const { return shape; }
  const Limits &getLimits() const { return limits; }
  Sanitizer &getSanitizer() { return sanitizer; }
  Ledger &getLedger() { return ledger; }
  /// Returns a time in nanoseconds. It advances with each reading, and leaps
  /// while all threads spin.
  uint64_t readClock() { return now += 10; }
  void mark(const char *role, const char *item, const MarkValues &values);

  /// Stops the launch with a report.
  template <typename... Parts>
  [[noreturn]] void stop(const Parts &...parts) {
    status = Status::failure(parts...);
    abandon();
  }
  /// Stops the launch with an error about the running thread.
  template <typename... Parts>
  [[noreturn]] void fail(const Parts &...parts) {
    stop(running->origin.describe(concat(parts...)));
  }

  /// Suspends the running thread until `list` is woken.
  void block(WaitList &list, const char *waitsFor,
             std::function<std::string()> explain = {});
  /// Suspends the running thread until no other can run.
  void spin(const char *waitsFor, std::function<std::string()> explain = {});
  void wake(WaitList &list);
  /// Notes an atomic read. A thread that keeps reading the same value is taken
  /// to spin, and yields to the others.
  void poll(const void *data, uint64_t contents);
  void noteUpdate(const void *data) { lastUpdates[data] = running->origin; }
  /// Returns a line on the last atomic write there, or "".
  std::string describeLastUpdate(const void *data) const;
  /// Runs `finish` at some later time, on behalf of the running thread.
  void defer(std::function<void()> finish);

  /// Waits for the lanes in `mask`. One of them then runs `action` on the
  /// operands of all.
  void sync(LaneMask mask, const char *instruction, void *operands,
            const std::function<void(const WarpSync &)> &action);
  /// The same for an instruction that needs every lane of a whole warp.
  void syncAll(const char *instruction, void *operands,
               const std::function<void(const WarpSync &)> &action);
  /// Syncs the lanes in `mask`, and returns the value that `source` gives.
  uint32_t readLane(LaneMask mask, const char *instruction, uint32_t value,
                    uint32_t source);

  /// Return the memory behind an address, or fail if it is out of bounds. The
  /// first also reports the access to the sanitizer.
  std::byte *accessGlobal(uint64_t address, size_t bytes, const Access &access,
                          const HappensBefore &before);
  SharedPlace accessShared(uint32_t address, size_t bytes, size_t alignment,
                           const char *verb);
  void setSharedArrays(const int64_t *fields, size_t count);
  /// Fails if `base` lies in a static shared array, and the access leaves it.
  void checkSharedArray(uint32_t base, uint32_t address, size_t bytes,
                        const char *verb);
  /// Returns the memory behind an address if one array holds it all, or null.
  const std::byte *findGlobal(uint64_t address, size_t bytes) const;
  /// Returns the address of the same place in the shared memory of a CTA.
  uint32_t mapShared(uint32_t address, uint32_t rank);
  /// Returns the rank of the CTA that a shared address points into.
  static uint32_t getRank(uint32_t address);

  /// Keeps a cluster from starting, and returns its first CTA. Under a seed,
  /// this may fail although clusters remain.
  std::optional<Coordinates> cancelCluster();

  Mbarrier &findMbarrier(uint32_t address);
  /// Starts the barrier's next phase if nothing is pending.
  void update(Mbarrier &barrier);

private:
  struct Deferred {
    Thread *thread;
    Origin origin;
    std::function<void()> finish;
  };

  static void runThread();
  static void runDeferred();
  int64_t countClusters() const {
    return volume(shape.grid) / volume(shape.cluster);
  }
  /// Returns the first CTA of the next cluster, which then counts as started.
  Coordinates pickCluster();
  void checkExit();
  void startCluster();
  void resume(Thread &thread);
  void retire(Thread &thread);
  void finishDeferred();
  template <typename T>
  T takeNext(std::deque<T> &queue);
  std::byte *takeStack();
  [[noreturn]] void abandon();
  Status describeDeadlock() const;

  KernelEntry entry;
  void **parameters;
  LaunchShape shape;
  const EmulatorOptions &options;
  const Limits &limits;
  std::vector<Buffer> buffers;
  std::vector<SharedArray> sharedArrays;
  std::mt19937_64 random;

  Sanitizer sanitizer;
  Ledger ledger{*this};
  std::set<Activity> activities;
  std::unordered_map<const void *, Origin> lastUpdates;
  uint64_t now = 0;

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

#endif // TILEWORK_LIB_EMULATOR_CORE_MACHINE_H
