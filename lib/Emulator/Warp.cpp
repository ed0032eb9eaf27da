//===- Warp.cpp - Special registers and warp-wide instructions ------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine.h"

#include <cstring>

using namespace tilework;
using namespace tilework::emulator;

uint32_t twemuReadRegister(const char *where, uint32_t which) {
  Machine &machine = Machine::enter(where);
  const Thread &thread = machine.getThread();
  const LaunchShape &shape = machine.getShape();
  auto first = static_cast<uint32_t>(SpecialRegister::RankInCluster);
  uint32_t dim = which < first ? which % 3 : 0;
  switch (static_cast<SpecialRegister>(which - dim)) {
  case SpecialRegister::ThreadIndex:
    return delinearize(thread.origin.thread, toCoordinates(shape.block))[dim];
  case SpecialRegister::CtaSize:
    return shape.block[dim];
  case SpecialRegister::CtaIndex:
    return thread.cta->index[dim];
  case SpecialRegister::GridSize:
    return shape.grid[dim];
  case SpecialRegister::ClusterIndex:
    return thread.cta->index[dim] / shape.cluster[dim];
  case SpecialRegister::NumClusters:
    return shape.grid[dim] / shape.cluster[dim];
  case SpecialRegister::IndexInCluster:
    return thread.cta->index[dim] % shape.cluster[dim];
  case SpecialRegister::ClusterSize:
    return shape.cluster[dim];
  case SpecialRegister::RankInCluster:
    return thread.cta->rank;
  case SpecialRegister::Lane:
    return thread.getLane();
  case SpecialRegister::WarpSize:
    return kWarpSize;
  case SpecialRegister::Sm:
    return thread.cta->sm;
  }
  machine.fail("unknown special register ", which);
}

uint64_t twemuReadClock(const char *where) {
  return Machine::enter(where).readClock();
}

void twemuSleep(const char *where) { Machine::enter(where).spin("time"); }

void Machine::meet(uint32_t mask, const char *instruction, void *operands,
                   const std::function<void(const Meeting &)> &action) {
  Warp &warp = running->getWarp();
  uint32_t lane = running->getLane();
  if (!(mask >> lane & 1))
    fail(instruction, " has a mask without the lane that runs it");
  Meeting &meeting = warp.meetings[mask];
  if (meeting.arrived && std::strcmp(meeting.instruction, instruction) != 0)
    fail("runs ", instruction, " while other lanes of its warp wait in ",
         meeting.instruction);
  meeting.instruction = instruction;
  meeting.arrived |= 1U << lane;
  meeting.operands[lane] = operands;
  for (uint64_t round = meeting.round; round == meeting.round;) {
    if (mask & warp.alive & ~meeting.arrived) {
      block(warp.waiters, "the rest of their warp");
      continue;
    }
    if (meeting.arrived == warp.alive)
      sanitizer.meet();
    if (action)
      action(meeting);
    meeting.arrived = 0;
    meeting.operands = {};
    ++meeting.round;
    wake(warp.waiters);
  }
}

void twemuWarpSync(const char *where, uint32_t mask) {
  Machine &machine = Machine::enter(where);
  // The other instructions of a warp do not order memory.
  Channel &channel = machine.getThread().getWarp().meetings[mask].channel;
  machine.getSanitizer().release(channel.current);
  machine.meet(mask, "bar.warp.sync", nullptr,
               [&](const Meeting &) { channel.endRound(); });
  machine.getSanitizer().acquire(channel.past);
}

uint32_t twemuElect(const char *where) {
  uint32_t isElected = 0;
  Machine::enter(where).meet(
      kAllLanes, "elect.sync", &isElected, [](const Meeting &meeting) {
        *static_cast<uint32_t *>(
            meeting.operands[__builtin_ctz(meeting.arrived)]) = 1;
      });
  return isElected;
}

uint64_t twemuShuffle(const char *where, uint32_t kind, uint32_t mask,
                      uint32_t value, uint32_t offset, uint32_t maskAndClamp) {
  Machine &machine = Machine::enter(where);
  auto lane = static_cast<int32_t>(machine.getThread().getLane());
  auto delta = static_cast<int32_t>(offset % kWarpSize);
  auto segment = static_cast<int32_t>((maskAndClamp >> 8) % kWarpSize);
  int32_t bound = (lane & segment) |
                  static_cast<int32_t>(maskAndClamp % kWarpSize & ~segment);

  int32_t source = (lane & segment) | (delta & ~segment);
  auto shuffle = static_cast<ShuffleKind>(kind);
  if (shuffle != ShuffleKind::Index)
    source = shuffle == ShuffleKind::Up     ? lane - delta
             : shuffle == ShuffleKind::Down ? lane + delta
                                            : lane ^ delta;
  bool isValid = shuffle == ShuffleKind::Up ? source >= bound : source <= bound;

  struct Operands {
    uint32_t value, result;
    int32_t source;
  } own = {value, 0, isValid ? source : lane};
  machine.meet(mask, "shfl.sync", &own, [](const Meeting &meeting) {
    for (void *pointer : meeting.operands)
      if (auto *reader = static_cast<Operands *>(pointer)) {
        // A lane that takes no part gives an undefined value: all ones here.
        auto *writer =
            static_cast<Operands *>(meeting.operands[reader->source]);
        reader->result = writer ? writer->value : ~0U;
      }
  });
  return uint64_t{isValid} << 32 | own.result;
}

void twemuStoreMatrix(const char *where, uint32_t address,
                      const uint32_t *matrices, uint32_t count,
                      uint32_t transpose) {
  constexpr uint32_t kSide = 8, kElementBytes = 2,
                     kRowBytes = kSide * kElementBytes;
  struct Operands {
    uint32_t address;
    const uint32_t *matrices;
    const Thread &thread;
  };
  Machine &machine = Machine::enter(where);
  Sanitizer &sanitizer = machine.getSanitizer();
  Operands own = {address, matrices, machine.getThread()};
  machine.meet(kAllLanes, "stmatrix", &own, [&](const Meeting &meeting) {
    if (meeting.arrived != kAllLanes)
      machine.fail("stmatrix needs all 32 lanes of a warp");
    auto of = [&](uint32_t lane) {
      return static_cast<Operands *>(meeting.operands[lane]);
    };
    // Lane 8i + r gives the address of row r of matrix i. Lane 4r + c holds the
    // elements 2c and 2c + 1 of row r, before any transposition.
    for (uint32_t line = 0; line < count * kSide; ++line) {
      SharedPlace place = machine.accessShared(of(line)->address, kRowBytes,
                                               kRowBytes, "writes");
      const Thread &writer = of(line)->thread;
      sanitizer.accessShared(place, kRowBytes,
                             sanitizer.describe(writer, kWrite), writer.known);
      std::byte *data = place.data();
      for (size_t position = 0; position < kSide; ++position) {
        uint32_t row = line % kSide, column = position;
        if (transpose)
          std::swap(row, column);
        auto element = static_cast<uint16_t>(
            of(4 * row + column / 2)->matrices[line / kSide] >>
            (column % 2 * 16));
        std::memcpy(data + position * kElementBytes, &element, kElementBytes);
      }
    }
  });
}
