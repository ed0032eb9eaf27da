//===- Sanitizer.h - Checks of happens-before -------------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_EMULATOR_SANITIZER_SANITIZER_H
#define TILEWORK_LIB_EMULATOR_SANITIZER_SANITIZER_H

#include "Emulator/Core/State.h"
#include "Emulator/Emulator.h"

namespace tilework::emulator {
class Machine;

/// A thread or an asynchronous unit that accesses memory.
struct Actor {
  Access access;
  /// What happens before its start.
  HappensBefore before;
};

/// Tracks happens-before with vector clocks, and stops the launch at a data
/// race. Does nothing unless it is on.
class Sanitizer {
public:
  Sanitizer(Machine &machine, bool isOn) : machine(machine), on(isOn) {}

  bool isOn() const { return on; }

  // These work on the running thread.

  void start();
  /// Checks, for the last thread of a CTA, that none needs the CTA any more.
  void exit();
  void release(HappensBefore &to);
  void acquire(const HappensBefore &from);
  /// Notes that the thread has waited for an asynchronous operation.
  void learn(Epoch epoch);
  /// Orders memory as a fence with the given `AccessFlags` does.
  void fence(uint32_t flags);
  void fenceProxy(uint32_t flags);
  /// Orders memory as an atomic access with the given `AccessFlags` does.
  void synchronize(const void *data, uint32_t flags);
  /// Returns the actor for something that ends at `epoch`.
  Actor begin(Unit unit, Epoch epoch = {});

  /// Returns an access that a thread itself makes now.
  Access describe(const Thread &thread, uint32_t flags) const;
  void accessShared(SharedPlace place, size_t bytes, const Access &access,
                    const HappensBefore &before);
  void accessGlobal(const Buffer &buffer, const std::byte *data, size_t bytes,
                    const Access &access, const HappensBefore &before);
  void useMbarrier(const Mbarrier &barrier, const Access &access,
                   const HappensBefore &before);

  // These follow the running thread's `tcgen05` instructions.

  void allocate(TensorPlace place);
  void free(TensorPlace place);
  void accessTensor(TensorPlace place, const Access &access);
  /// Notes that the thread has waited for its warp's loads or stores.
  void learnTensorAccess(Epoch epoch);
  void fenceTensor(bool isAfterSync);
  /// Returns the actor for a commit of the thread's MMAs.
  Actor beginCommit(Epoch epoch);

  /// Notes that the running thread has seen the barrier's last phase end.
  void pass(Mbarrier &barrier);
  /// Notes that all lanes of the running thread's warp have synchronized.
  void syncWarp();
  void endPhase(Mbarrier &barrier);

private:
  void tick();
  void visit(Cta &cta, const Access &access);
  void recordTensorAccess(TensorPlace place, const Access &access,
                          const Clock &ordered);
  [[noreturn]] void report(const Hazard &hazard, Space space,
                           const std::string &place, const Access &access);

  Machine &machine;
  bool on;
  Shadow global{kGlobal};
  /// What atomic writes have released at each address: to one CTA, or under 0
  /// to all.
  std::unordered_map<const void *, std::map<uint32_t, HappensBefore>> released;
};

} // namespace tilework::emulator

#endif // TILEWORK_LIB_EMULATOR_SANITIZER_SANITIZER_H
