//===- Shadow.h - The history of memory -------------------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_EMULATOR_SANITIZER_SHADOW_H
#define TILEWORK_LIB_EMULATOR_SANITIZER_SHADOW_H

#include "Clock.h"
#include "Emulator/Core/Origin.h"

#include <optional>
#include <unordered_map>

namespace tilework::emulator {

/// What performs an access.
enum class Unit : uint8_t {
  Thread,
  CpAsync,
  Tma,
  TensorCores,
  /// The arrival of a `tcgen05.commit`.
  Commit,
  /// `tcgen05.dealloc`.
  Allocator,
  LaunchControl
};

inline bool usesAsyncProxy(Unit unit) {
  return unit == Unit::Tma || unit == Unit::TensorCores ||
         unit == Unit::LaunchControl;
}

struct Access {
  Origin origin;
  /// The access is complete at this epoch.
  Epoch epoch;
  Unit unit = Unit::Thread;
  bool reads = false, writes = false, isAtomic = false;
  /// Whether it stores constant zeros, or reads only such. Two of these give
  /// the same result in either order, so several threads may clear the same
  /// bytes.
  bool isZero = false;
  /// A bit for each byte of a cell.
  uint16_t bytes = 0;

  std::string describe() const;
};

struct Hazard {
  enum class Kind : uint8_t { Race, Unfenced, Uninitialized };

  Kind kind;
  uint64_t address;
  /// The other party, unless memory is not initialized.
  Access earlier;
};

/// Keeps for each byte of one space its last write, and the accesses since.
class Shadow {
public:
  explicit Shadow(Space space) : space(space) {}

  /// Records an access that is ordered after `before`.
  std::optional<Hazard> add(uint64_t address, size_t bytes, Access access,
                            const HappensBefore &before,
                            bool startsInitialized);
  /// Forgets the history of whole cells of 16 bytes.
  void clear(uint64_t address, size_t bytes);

private:
  static constexpr size_t kCellBytes = 16, kPageCells = 256;

  struct Cell {
    /// Plain writes; and reads and atomic accesses.
    std::vector<Access> writes, others;
    uint16_t writtenBytes = 0;
    /// Whether `others` may hold a plain read, or an atomic write.
    bool hasReads = false, hasUpdates = false;

    void add(const Access &access, const HappensBefore &before);
  };
  using Page = std::array<Cell, kPageCells>;

  Cell &getCell(uint64_t index);
  std::optional<Hazard::Kind> compare(const Access &earlier,
                                      const Access &access,
                                      const HappensBefore &before) const;
  /// Also sets `isZero` for a read.
  std::optional<Hazard> check(const Cell &cell, Access &access,
                              const HappensBefore &before) const;

  Space space;
  std::unordered_map<uint64_t, Page> pages;
  std::pair<uint64_t, Page *> lastPage = {0, nullptr};
};

} // namespace tilework::emulator

#endif // TILEWORK_LIB_EMULATOR_SANITIZER_SHADOW_H
