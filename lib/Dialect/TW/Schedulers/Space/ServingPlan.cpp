//===- ServingPlan.cpp - The order and splits of a batch ------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// A sequence is tall if its rows need more than one warpgroup, so that
// arithmetic bounds it. The tall ones come first in the plan. Their tickets and
// those of the others are dealt out in proportion, so that both kinds run side
// by side. The kind with the longer items ends early enough to leave no tail.

#include "ServingPlan.h"

#include "Dialect/TW/Schedulers/Split/FixedSplits.h"

using namespace mlir;
using namespace mlir::tw;
using Operand = BatchOperand;

namespace {
constexpr int64_t kWarpgroupRows = 64;

// An entry has the sequence's index above these bits.
constexpr int64_t kPartsMask = 63, kLocalBit = 64, kTallBit = 128;
constexpr int64_t kIndexShift = 32 - ServingProblem::kSequenceBits;

/// Beyond this, combining the splits takes longer than it saves.
constexpr int64_t kMaxParts = 32;
/// The most blocks of keys that are never split.
constexpr int64_t kShortBlocks = 4;
/// The fewest blocks of a split while workers are idle, and otherwise.
constexpr int64_t kLeastBlocks = 2, kLeastBusyBlocks = 4;
/// Work is counted in this fraction of a block. An item costs one block more.
constexpr int64_t kUnitsPerBlock = 8;
constexpr int64_t kMaxBlocks = 1 << 24, kMaxWork = 1 << 30;
/// `countBalancedParts` gives fewer than this many splits for each worker.
constexpr int64_t kPartsPerWorker = 3;

constexpr int64_t kInvariantWorkspaceBytes = 60 << 20;
static_assert(fixed_splits::kCount <= kPartsMask);

/// A row is sorted by a length of up to `kMaxBlocks`, and by this if it is
/// tall.
constexpr int64_t kTallKey = 2 * kMaxBlocks;
/// Shares of the tickets are fractions with this many bits.
constexpr int64_t kShareBits = 10, kWhole = 1 << kShareBits;
} // namespace

ServingPlan::ServingPlan(const ServingProblem &problem)
    : problem(problem), builder(problem.builder),
      split(dyn_cast<SplitKVAttr>(builder.getScheduler().getSplit())),
      isInvariant(splitsInvariantly(builder.getScheduler())) {}

ServingPlan::Table ServingPlan::view(Value array) const {
  auto column = [&](int64_t index) {
    return PlanColumn(array, problem.sequences * index + kNumTotals);
  };
  return {array, {array, builder.i32(0)}, column(0), column(1), column(2)};
}

//===----------------------------------------------------------------------===//
// The splits
//===----------------------------------------------------------------------===//

static Int limitParts(Int parts, Int blocks) {
  Int most = min(blocks / kLeastBlocks, kMaxParts);
  return select(blocks > kShortBlocks, max(min(parts, most), 1), 1);
}

Int ServingPlan::boundParts() const {
  if (isInvariant)
    return fixed_splits::count(builder.i32(0), problem.keys, problem.tileKeys);
  return limitParts(builder.i32(kMaxParts),
                    ceilDiv(problem.keys, problem.tileKeys));
}

Int ServingPlan::boundSpreadParts(Int launched) const {
  Int parts = boundParts();
  Int most = problem.countWorkers(launched).toI64() * kPartsPerWorker;
  if (isInvariant) {
    // A row has as many bytes of f32 as a key and a value have, and a few more.
    constexpr int64_t kRowOverhead = 32;
    int64_t rows =
        llvm::divideCeilSigned(problem.tileQueries * problem.space.getPack(),
                               kWarpgroupRows) *
        kWarpgroupRows;
    Int room = builder.i64(kInvariantWorkspaceBytes / rows /
                           (problem.space.getKeyBytes() + kRowOverhead));
    most = room - min(problem.countWorkers(launched).toI64(), room);
  }
  most = min(min(most, problem.boundTiles().toI64() * parts.toI64()), kMaxWork);
  return select(parts > 1, most.to(parts.getType()), 0);
}

/// Returns the most work that one sequence adds to the total.
Int ServingPlan::capWork() const {
  return builder.i32(kMaxWork) / problem.sequences;
}

static Int countWork(Int tiles, Int blocks) {
  return tiles.toI64() * (blocks + 1).toI64() * kUnitsPerBlock;
}

// With few tiles, rounding down keeps all splits within one wave, unless that
// would leave a third of the workers idle. Otherwise the longest item must end
// well within a worker's share, as a full GPU slows it.
Int ServingPlan::countBalancedParts(const Table &table, Int tiles, Int blocks,
                                    Int workers) const {
  Int share = ceilDiv(table.totals.get(kWork), workers);
  Int longest =
      max(share - share / 4 - share / 16, kLeastBusyBlocks * kUnitsPerBlock);
  Int work = blocks * kUnitsPerBlock,
      inOneWave = (work + kUnitsPerBlock) / share;
  Int isOneWave = (table.totals.get(kTiles) <= workers) &
                  ((inOneWave > 1) | (work <= share + share / 2));
  Int parts = select(isOneWave, inOneWave, ceilDiv(work, longest));
  // The bound on all splits holds only for work that the total has counted.
  Int isCounted = countWork(tiles, blocks) <= capWork().toI64();
  return select(isCounted, limitParts(parts, blocks), 1);
}

//===----------------------------------------------------------------------===//
// Making the plan
//===----------------------------------------------------------------------===//

static Int mix(Int hash, IntOrLiteral value) {
  Int product = (hash ^ value) * 0x9E3779B1;
  return product ^ (product >> 15);
}

void ServingPlan::measure(const Table &table, Int workers) const {
  // The checksum covers all that `arrange` reads.
  Int seed = mix(mix(workers, problem.sequences), !split ? 0 : 1 + isInvariant);
  if (isInvariant)
    seed = mix(seed, boundSpreadParts(workers));
  builder.forEach(builder.i32(kNumTotals), [&](Int total) {
    table.totals.set(total, select(total == kChecksum, seed, 0));
  });
  builder.forEach(problem.sequences, [&](Int index) {
    Sequence sequence = problem.read(index);
    AttentionMask mask = problem.getMask(sequence.queries, sequence.keys);
    auto findKeys = [&](Int tile) {
      Int row = tile * problem.tileQueries, end = mask.findEnd(row);
      return std::pair(mask.findBegin(row, end), end);
    };
    auto [firstBegin, firstEnd] = findKeys(builder.i32(0));
    auto [lastBegin, lastEnd] = findKeys(max(sequence.tiles, 1) - 1);
    Int keys = max(firstEnd - firstBegin, lastEnd - lastBegin);
    Int tiles = sequence.tiles * problem.packs;
    Int blocks =
        select(tiles != 0, min(ceilDiv(keys, problem.tileKeys), kMaxBlocks), 0);
    Int isTall = sequence.queries > kWarpgroupRows / problem.space.getPack();
    Int entry = index << kIndexShift | select(isTall, builder.i32(kTallBit), 0);
    if (isInvariant) {
      Int skipped = sequence.leftpad - problem.findOrigin(sequence.leftpad);
      entry = entry | fixed_splits::count(firstBegin + skipped,
                                          lastEnd + skipped, problem.tileKeys);
    }
    table.entries.set(index, entry);
    table.tickets.set(index, tiles);
    table.partials.set(index, blocks);

    table.totals.add(kChecksum, mix(mix(mix(entry, 1), tiles), blocks));
    table.totals.add(
        kWork,
        min(countWork(tiles, blocks), capWork().toI64()).to(tiles.getType()));
    table.totals.add(kTiles, min(tiles, capWork()));
    table.totals.add(kTallSequences, isTall.to(tiles.getType()));
  });
}

static Int getParts(Int entry) { return max(entry & kPartsMask, 1); }
static Int isLocal(Int entry) { return (entry & kLocalBit) != 0; }
static Int countTicketsPerTile(Int entry) {
  return select(!isLocal(entry), getParts(entry), 1);
}

static Int markTall(Int key, Int entry) {
  return select((entry & kTallBit) != 0, key + kTallKey, key);
}

void ServingPlan::sort(const Table &table) const {
  sortRows(builder, {table.partials, table.entries, table.tickets},
           problem.sequences);
}

void ServingPlan::countPartials(const Table &table, Int row) {
  Int each = countTicketsPerTile(table.entries.get(row));
  table.partials.set(row, select(each > 1, table.tickets.get(row) * each, 0));
}

/// Returns `part / whole` as a share, for a part of at most the whole.
static Int divideToShare(Int part, Int whole) {
  Int isLarge = whole >= (1 << (31 - kShareBits));
  Int shift = isLarge.to(whole.getType()) * kShareBits;
  return (part >> shift << kShareBits) / (whole >> shift);
}

// Tall sequences are few, so their longest counts. The others' longest starts
// early in any case.
void ServingPlan::chooseMix(const Table &table, Int workers) const {
  Int rows = problem.sequences;
  builder.forEach(min(rows, 1), [&](Int first) {
    Int middle = min((table.totals.get(kTallSequences) + rows) / 2, rows - 1);
    Int tall = table.partials.get(first) % kTallKey,
        other = table.partials.get(middle) % kTallKey;
    Int share = max(table.totals.get(kWork) / kUnitsPerBlock / workers, 1);
    // It starts two of its own lengths before the end.
    Int tail = divideToShare(min(max(tall, other) * 2, share), share);
    Int mixed = builder.i32(kWhole) - tail;
    table.totals.set(kMix, mixed << 1 | (tall < other).to(share.getType()));
  });
}

// Such tiles are then the longest items, so they move to the front.
void ServingPlan::keepExcessLocal(const Table &table, Int workers) const {
  Int rows = problem.sequences, room = boundSpreadParts(workers);
  builder.forEach(rows, [&](Int row) { countPartials(table, row); });
  sumRowsUp(builder, table.partials, rows);
  Int overflows = table.partials.getLast(rows) > room;
  waitForReaders();
  builder.ifThen(overflows, [&] {
    builder.forEach(rows, [&](Int row) {
      Int entry = table.entries.get(row), key = rows - row;
      Int isExcess =
          (table.partials.get(row) > room) & (countTicketsPerTile(entry) > 1);
      table.entries.set(row, select(isExcess, entry | kLocalBit, entry));
      table.partials.set(
          row, markTall(select(isExcess, key + kMaxBlocks, key), entry));
    });
    sort(table);
  });
}

void ServingPlan::arrange(const Table &table, Int workers) const {
  Int rows = problem.sequences;
  builder.forEach(rows, [&](Int row) {
    Int entry = table.entries.get(row), tiles = table.tickets.get(row),
        blocks = table.partials.get(row);
    Int parts = split ? countBalancedParts(table, tiles, blocks, workers)
                      : builder.i32(1);
    entry = entry | (isInvariant ? select(parts == 1, builder.i32(kLocalBit), 0)
                                 : parts);
    table.entries.set(row, entry);
    table.partials.set(row,
                       markTall(blocks / countTicketsPerTile(entry), entry));
  });
  sort(table);
  chooseMix(table, workers);
  if (isInvariant)
    keepExcessLocal(table, workers);
  builder.forEach(rows, [&](Int row) {
    countPartials(table, row);
    table.tickets.set(row, table.tickets.get(row) *
                               countTicketsPerTile(table.entries.get(row)));
  });
  sumRowsUp(builder, {table.tickets, table.partials}, rows);
}

void ServingPlan::waitForReaders() const {
  builder.forEach(builder.i32(0), [](Int) {});
}

void ServingPlan::copy(const Table &from, const Table &to) const {
  builder.forEach(countWords(problem.sequences), [&](Int word) {
    to.totals.set(word, from.totals.get(word));
  });
}

Value ServingPlan::emit(bool isAhead) const {
  int64_t capacity = problem.space.getCapacity();
  Int length = problem.has(Operand::Plan)
                   ? builder.getLength(Operand::Plan, "the plan")
                   : builder.i32(0);
  Int words = countWords(problem.sequences), isGiven = length == words;
  if (isAhead || capacity == 0)
    builder.require(isGiven, "the plan needs 4 words, and 3 for each sequence",
                    "it has {} in place of {}", {length, words});
  if (capacity == 0 && !isAhead)
    return problem.get(Operand::Plan);

  Int workers =
      problem.countWorkers(isAhead ? builder.i32(0) : builder.getNumWorkers());
  if (isAhead && split)
    builder.require(workers != 0, "a plan that is made ahead needs 'workers'",
                    "", {});
  if (!problem.has(Operand::Plan)) {
    Table own = view(builder.allocatePlan(countWords(capacity)));
    measure(own, workers);
    arrange(own, workers);
    return own.array;
  }
  Table given = view(problem.get(Operand::Plan));
  Table own =
      capacity == 0 ? given : view(builder.allocatePlan(countWords(capacity)));
  auto readChecksum = [&] {
    return SmallVector<Int>{given.totals.get(kChecksum)};
  };
  Int expected = builder.ifThenElse(isAhead ? builder.i1(false) : isGiven,
                                    readChecksum, builder.i32(0))[0];
  measure(own, workers);
  if (isAhead) {
    arrange(own, workers);
    if (capacity != 0)
      copy(own, given);
    return given.array;
  }
  Int matches = isGiven & (own.totals.get(kChecksum) == expected);
  builder.ifThen(!matches, [&] { arrange(own, workers); });
  builder.ifThen(matches, [&] {
    waitForReaders();
    copy(given, own);
  });
  return own.array;
}

//===----------------------------------------------------------------------===//
// Reading the plan
//===----------------------------------------------------------------------===//

Int ServingPlan::countTickets() const {
  return min(view(builder.getPlan()).tickets.getLast(problem.sequences),
             ScheduleBuilder::kMaxIndex);
}

Int ServingPlan::interleave(const Table &table, Int ticket) const {
  Int all = countTickets();
  Int tall = min(table.tickets.getBefore(
                     min(table.totals.get(kTallSequences), problem.sequences)),
                 all);
  auto takeShare = [](Int count, Int share) {
    return (count.toI64() * min(share, kWhole).toI64() >> kShareBits)
        .to(count.getType());
  };
  auto deal = [&] {
    Int mix = table.totals.get(kMix), endsTall = (mix & 1) != 0;
    Int rest = select(endsTall, tall, all - tall);
    rest = rest - takeShare(rest, mix >> 1);
    Int mixed = all - rest, mixedTall = tall - select(endsTall, rest, 0);
    Int ratio = divideToShare(mixedTall, mixed) + 1;
    // The clamps make up for the rounding of the ratio.
    auto countTallBefore = [&](Int end) {
      return min(max(min(takeShare(end, ratio), mixedTall),
                     end - min(all - tall, end)),
                 tall);
    };
    Int before = countTallBefore(ticket);
    return SmallVector<Int>{select(countTallBefore(ticket + 1) != before,
                                   before, tall + ticket - before)};
  };
  return builder.ifThenElse((tall != 0) & (tall != all), deal, ticket)[0];
}

ServingPlan::Place ServingPlan::find(Int ticket) const {
  Table table = view(builder.getPlan());
  Int number = interleave(table, ticket);
  Int row = builder.whileLoop(
      {builder.i32(0), problem.sequences - 1},
      [](ArrayRef<Int> range) { return range[0] < range[1]; },
      [&](ArrayRef<Int> range) {
        Int middle = (range[0] + range[1]) >> 1;
        Int isLater = table.tickets.get(middle) <= number;
        return SmallVector<Int>{select(isLater, middle + 1, range[0]),
                                select(isLater, range[1], middle)};
      })[0];

  Int entry = table.entries.get(row), zero = builder.i32(0);
  Int within = number - table.tickets.getBefore(row);
  Int sequence = min(entry >> kIndexShift, problem.sequences - 1);
  if (!split)
    return {sequence, within, zero, builder.i32(1), zero, builder.i1(false)};
  if (!isInvariant)
    entry = entry & kPartsMask;
  Int each = countTicketsPerTile(entry);
  SmallVector<Int> place = builder.ifThenElse(
      each > 1,
      [&] {
        auto [tile, part] = divMod(within, each);
        return SmallVector<Int>{tile, part,
                                table.partials.getBefore(row) + tile * each};
      },
      {within, zero, zero});
  return {sequence,        place[0], place[1],
          getParts(entry), place[2], isLocal(entry)};
}
