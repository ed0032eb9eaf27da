//===- Clock.h - Vector clocks ----------------------------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_EMULATOR_SANITIZER_CLOCK_H
#define TILEWORK_LIB_EMULATOR_SANITIZER_CLOCK_H

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

namespace tilework::emulator {

/// A point in the life of an agent: anything whose steps are in order. That is
/// a thread, a warp's MMAs, a thread's stores, or an mbarrier's phases.
struct Epoch {
  /// CTAs are numbered as they start, and agents within their CTA.
  uint32_t cta = 0, agent = 0;
  /// Counts from 1.
  uint32_t time = 0;
};

/// A vector clock: the latest epoch of each agent that happens before some
/// point. Clocks share the times of a CTA, and copy them on write.
class Clock {
public:
  bool empty() const { return blocks.empty(); }
  bool covers(Epoch epoch) const;
  void include(Epoch epoch);
  void join(const Clock &other);

private:
  using Times = std::vector<uint32_t>;
  struct Block {
    uint32_t cta;
    std::shared_ptr<Times> times;

    bool operator<(uint32_t other) const { return cta < other; }
    Times &modify(size_t size);
    void join(const Block &other);
  };

  /// Sorted by CTA.
  std::vector<Block> blocks;
};

enum Space : uint8_t { kShared, kGlobal, kTensor };

/// What happens before a thread's current point, or what a barrier or a lock
/// releases.
struct HappensBefore {
  void join(const HappensBefore &other) {
    done.join(other.done);
    for (Space space : {kShared, kGlobal, kTensor})
      fenced[space].join(other.fenced[space]);
  }

  Clock done;
  /// What came before a proxy fence, so that TMA and the tensor cores see it.
  /// For tensor memory, the fence is `tcgen05.fence::before_thread_sync`.
  std::array<Clock, 3> fenced;
};

/// Orders the threads that arrive before those that wait, round by round.
struct Channel {
  void endRound() { past = current; }

  HappensBefore current, past;
};

} // namespace tilework::emulator

#endif // TILEWORK_LIB_EMULATOR_SANITIZER_CLOCK_H
