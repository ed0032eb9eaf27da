//===- Ledger.h - What a launch does with its schedules ---------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_EMULATOR_SANITIZER_LEDGER_H
#define TILEWORK_LIB_EMULATOR_SANITIZER_LEDGER_H

#include "ABI/Audit.h"
#include "Emulator/Core/Origin.h"

#include <map>

namespace tilework::emulator {
class Machine;
struct Thread;

/// Checks the events of `tw.audit`.
class Ledger {
public:
  explicit Ledger(Machine &machine) : machine(machine) {}

  // These are about the running thread, and stop the launch if it is at fault.
  void record(const audit::Counters &event);
  void record(const audit::Start &event);
  void record(const audit::Draw &event);
  void record(const audit::Step &event);
  void record(const audit::Reduce &event);
  void record(const audit::Turn &event);
  void record(const audit::Store &event);
  void record(const audit::Read &event);
  void exit();

  /// Checks what the whole launch has left undone.
  Status finish() const;

private:
  /// Where a thread stands in a queue.
  struct Cursor {
    const char *start;
    audit::Item latest;
    Origin drawn;
  };
  struct Reduction {
    int64_t splits = 0;
    std::map<int64_t, Origin> bySplit;
  };
  struct Turns {
    Origin origin;
    std::vector<bool> isTaken;
  };
  struct Coverage {
    Origin origin;
    audit::Store first;
    std::vector<audit::Rectangle> stored;
    /// Whether the stores do not lie where the item's origin says.
    bool isShifted = false;
  };
  struct Reads {
    bool allowsGaps = false;
    /// By position and depth.
    std::map<std::pair<int64_t, int64_t>, Origin> tiles;
  };

  Status checkCounters() const;
  Status checkReductions() const;
  Status checkTurns() const;
  Status checkStores() const;
  Status checkReads() const;

  Machine &machine;
  /// What the caller's counters held at first.
  std::map<const int32_t *, std::vector<int32_t>> counters;
  /// By thread and queue.
  std::map<const Thread *, std::map<int64_t, Cursor>> cursors;
  /// By tile and subtile.
  std::map<std::pair<audit::Tile, int64_t>, Reduction> reductions;
  /// By tile and split.
  std::map<std::pair<audit::Tile, int64_t>, Turns> turns;
  /// By tile and array.
  std::map<std::pair<audit::Tile, int64_t>, Coverage> stores;
  /// By tile, split and array.
  std::map<std::tuple<audit::Tile, int64_t, int64_t>, Reads> reads;
};

} // namespace tilework::emulator

#endif // TILEWORK_LIB_EMULATOR_SANITIZER_LEDGER_H
