//===- Shadow.cpp - The history of memory ---------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Shadow.h"

#include <algorithm>

using namespace tilework;
using namespace tilework::emulator;

std::string Access::describe() const {
  if (unit == Unit::Commit)
    return origin.describe("tcgen05.commit arrives there");
  if (unit == Unit::Allocator)
    return origin.describe("tcgen05.dealloc frees it");
  return origin.describe(concat(unit == Unit::Tma             ? "TMA"
                                : unit == Unit::LaunchControl ? "try_cancel"
                                : unit == Unit::CpAsync       ? "cp.async"
                                : unit == Unit::TensorCores   ? "an MMA"
                                                              : "a thread",
                                writes ? " writes it" : " reads it",
                                isAtomic ? " atomically" : ""));
}

/// Keeps the last of the accesses that differ only in their time.
static void dropRepeats(std::vector<Access> &accesses) {
  auto key = [](const Access &access) {
    return std::tie(access.epoch.cta, access.epoch.agent, access.bytes,
                    access.writes, access.isAtomic, access.isZero);
  };
  std::sort(accesses.begin(), accesses.end(), [&](auto &lhs, auto &rhs) {
    return key(lhs) != key(rhs) ? key(lhs) < key(rhs)
                                : lhs.epoch.time > rhs.epoch.time;
  });
  accesses.erase(
      std::unique(accesses.begin(), accesses.end(),
                  [&](auto &lhs, auto &rhs) { return key(lhs) == key(rhs); }),
      accesses.end());
  accesses.reserve(2 * accesses.size());
}

void Shadow::Cell::add(const Access &access, const HappensBefore &before) {
  if (access.writes)
    writtenBytes |= access.bytes;
  if (!access.writes || access.isAtomic) {
    constexpr size_t kFewest = 16;
    if (others.size() >= kFewest && others.size() == others.capacity())
      dropRepeats(others);
    others.push_back(access);
    hasReads |= !access.isAtomic;
    hasUpdates |= access.writes;
    return;
  }
  // What is ordered after this write is ordered after those too. But other
  // stores of zeros need not be ordered after it.
  for (std::vector<Access> *list : {&writes, &others}) {
    for (Access &earlier : *list)
      if (!access.isZero ||
          (earlier.isZero && before.done.covers(earlier.epoch)))
        earlier.bytes &= ~access.bytes;
    list->erase(std::remove_if(list->begin(), list->end(),
                               [](Access &earlier) { return !earlier.bytes; }),
                list->end());
  }
  writes.push_back(access);
}

Shadow::Cell &Shadow::getCell(uint64_t index) {
  if (!lastPage.second || lastPage.first != index / kPageCells)
    lastPage = {index / kPageCells, &pages[index / kPageCells]};
  return (*lastPage.second)[index % kPageCells];
}

void Shadow::clear(uint64_t address, size_t bytes) {
  for (uint64_t end = address + bytes; address < end; address += kCellBytes)
    getCell(address / kCellBytes) = {};
}

std::optional<Hazard::Kind> Shadow::compare(const Access &earlier,
                                            const Access &access,
                                            const HappensBefore &before) const {
  if (!before.done.covers(earlier.epoch))
    return Hazard::Kind::Race;
  if (!usesAsyncProxy(earlier.unit) && usesAsyncProxy(access.unit) &&
      !before.fenced[space].covers(earlier.epoch))
    return Hazard::Kind::Unfenced;
  return std::nullopt;
}

std::optional<Hazard> Shadow::check(const Cell &cell, Access &access,
                                    const HappensBefore &before) const {
  // The bytes at which further stores of zeros make no difference.
  uint16_t zeros = access.writes && access.isZero ? access.bytes : 0;
  if (!access.writes) {
    for (const Access &write : cell.writes)
      if (write.isZero && !compare(write, access, before))
        zeros |= write.bytes;
    access.isZero = !(access.bytes & ~zeros);
  }

  bool othersMatter = access.isAtomic ? access.writes && cell.hasReads
                                      : access.writes || cell.hasUpdates;
  for (const std::vector<Access> *list : {&cell.writes, &cell.others}) {
    for (const Access &earlier : *list) {
      if (!(earlier.bytes & access.bytes & (earlier.isZero ? ~zeros : ~0)) ||
          !(earlier.writes || access.writes) ||
          (earlier.isAtomic && access.isAtomic))
        continue;
      if (std::optional<Hazard::Kind> kind = compare(earlier, access, before))
        return Hazard{*kind, 0, earlier};
    }
    if (!othersMatter)
      break;
  }
  return std::nullopt;
}

std::optional<Hazard> Shadow::add(uint64_t address, size_t bytes, Access access,
                                  const HappensBefore &before,
                                  bool startsInitialized) {
  for (uint64_t end = address + bytes; address < end;) {
    uint64_t first = address % kCellBytes,
             count = std::min(kCellBytes - first, end - address);
    access.bytes = ((1U << count) - 1) << first;
    Cell &cell = getCell(address / kCellBytes);
    std::optional<Hazard> hazard = check(cell, access, before);
    if (!hazard && access.reads && !startsInitialized &&
        (access.bytes & ~cell.writtenBytes))
      hazard = {Hazard::Kind::Uninitialized, 0, {}};
    if (hazard) {
      hazard->address = address;
      return hazard;
    }
    cell.add(access, before);
    address += count;
  }
  return std::nullopt;
}
