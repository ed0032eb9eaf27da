//===- Ledger.cpp - What a launch does with its schedules -----------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Emulator/Core/Machine.h"

#include <cstring>

using namespace tilework;
using namespace tilework::emulator;

void twemuAudit(const char *where, const char *name, const int64_t *values) {
  audit::withEvent(name, [&](auto event) {
    std::memcpy(&event, values, sizeof(event));
    Machine::enter(where).getLedger().record(event);
  });
}

Status Ledger::finish() const {
  TILEWORK_TRY(checkReductions());
  TILEWORK_TRY(checkTurns());
  TILEWORK_TRY(checkCounters());
  TILEWORK_TRY(checkReads());
  return checkStores();
}

//===----------------------------------------------------------------------===//
// Counters
//===----------------------------------------------------------------------===//

void Ledger::record(const audit::Counters &event) {
  const auto *data = reinterpret_cast<const int32_t *>(machine.findGlobal(
      event.address, static_cast<uint32_t>(event.count) * sizeof(int32_t)));
  if (data && counters.count(data) == 0)
    counters[data].assign(data, data + static_cast<uint32_t>(event.count));
}

Status Ledger::checkCounters() const {
  for (const auto &[data, before] : counters) {
    for (size_t index = 0; index < before.size(); ++index) {
      if (before[index] == 0 && data[index] == 0)
        continue;
      // An array may be longer than the schedule needs.
      std::string update = machine.describeLastUpdate(data + index);
      if (update.empty())
        continue;
      if (before[index] != 0)
        return Status::failure("entry ", index,
                               " of a schedule's 'counters' is ", before[index],
                               " before the launch, but must be 0; clear the "
                               "array once, before the first launch",
                               update);
      return Status::failure("the kernel leaves entry ", index,
                             " of a schedule's 'counters' at ", data[index],
                             ", but the next launch needs 0; step to the end "
                             "of the schedule, and reduce every item",
                             update);
    }
  }
  return {};
}

//===----------------------------------------------------------------------===//
// Queues
//===----------------------------------------------------------------------===//

void Ledger::record(const audit::Start &event) {
  const Thread &thread = machine.getThread();
  auto [entry, isFirst] = cursors[&thread].try_emplace(
      event.queue, Cursor{thread.origin.where, {}, {}});
  if (!isFirst)
    machine.fail("steps through a queue a second time, after the pass at ",
                 entry->second.start,
                 ", but its tickets can be drawn only once in a launch; do all "
                 "the work in one pass, or use dispatch = persistent");
}

void Ledger::record(const audit::Draw &event) {
  const Thread &thread = machine.getThread();
  Cursor &cursor = cursors[&thread][event.queue];
  cursor.latest = event.item;
  cursor.drawn = thread.origin;
}

void Ledger::record(const audit::Step &event) {
  const audit::Item &latest = cursors[&machine.getThread()][event.queue].latest;
  if (event.item.isValid &&
      (!latest.isValid || latest.tile != event.item.tile ||
       latest.split != event.item.split))
    machine.fail("steps from an item that is not its latest, but in a queue "
                 "each step draws a new ticket; step once from each item, or "
                 "use dispatch = persistent");
}

void Ledger::exit() {
  const Thread &thread = machine.getThread();
  auto entry = cursors.find(&thread);
  if (entry == cursors.end())
    return;
  for (const auto &[queue, cursor] : entry->second)
    if (cursor.latest.isValid)
      machine.stop(cursor.drawn.describe(
          "the thread never steps on from this item, but every worker must "
          "step through a queue until its item is not valid; skip the work of "
          "the remaining items instead"));
  cursors.erase(entry);
}

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

void Ledger::record(const audit::Reduce &event) {
  if (!event.isFirstThread || !event.item.isLive || event.item.splits == 1)
    return;
  Reduction &reduction = reductions[{event.item.tile, event.subtile}];
  reduction.splits = event.item.splits;
  if (!reduction.bySplit.emplace(event.item.split, machine.getThread().origin)
           .second)
    machine.fail("reduces subtile ", event.subtile,
                 " of an item a second time, but tw.split.reduce must run once "
                 "for each subtile of each item");
}

void Ledger::record(const audit::Turn &event) {
  if (event.step < 0 || event.step >= event.steps)
    machine.fail("takes the turn of step ", event.step, ", but its item has ",
                 event.steps, " steps");
  if (!event.isFirstThread)
    return;
  Turns &own = turns[{event.item.tile, event.item.split}];
  own.origin = machine.getThread().origin;
  own.isTaken.resize(event.steps);
  if (own.isTaken[event.step])
    machine.fail("takes the turn of step ", event.step,
                 " a second time, but tw.turn must run once for each step");
  own.isTaken[event.step] = true;
}

Status Ledger::checkTurns() const {
  for (const auto &[key, own] : turns)
    if (auto left = std::find(own.isTaken.begin(), own.isTaken.end(), false);
        left != own.isTaken.end())
      return Status::failure(own.origin.describe(
          concat("nothing takes the turn of step ", left - own.isTaken.begin(),
                 ", but tw.turn must run once for each step")));
  return {};
}

Status Ledger::checkReductions() const {
  for (const auto &[key, reduction] : reductions)
    if (static_cast<int64_t>(reduction.bySplit.size()) != reduction.splits)
      return Status::failure(reduction.bySplit.begin()->second.describe(
          concat("only ", reduction.bySplit.size(), " of the tile's ",
                 reduction.splits, " splits reduce its subtile ", key.second,
                 ", but tw.split.reduce must run once for each subtile of each "
                 "item")));
  return {};
}

//===----------------------------------------------------------------------===//
// Stores
//===----------------------------------------------------------------------===//

void Ledger::record(const audit::Store &event) {
  if (!event.item.isLive)
    return;
  Coverage &coverage = stores[{event.item.tile, event.array}];
  if (coverage.stored.empty()) {
    coverage.origin = machine.getThread().origin;
    coverage.first = event;
  }
  const audit::Rectangle &subtile = event.stored;
  coverage.first.rows = std::min(coverage.first.rows, event.rows);
  coverage.isShifted |= !subtile.fitsIn(event.tileRows, event.tileColumns) &&
                        (subtile.row != 0 || subtile.column != 0);
  if (std::find(coverage.stored.rbegin(), coverage.stored.rend(), subtile) ==
      coverage.stored.rend())
    coverage.stored.push_back(subtile);
}

Status Ledger::checkStores() const {
  auto isPartial = [](const Coverage &coverage) {
    return audit::findUncovered(coverage.stored, coverage.first.tileRows,
                                coverage.first.tileColumns)
        .has_value();
  };
  // Arrays that get less than the whole tile must share all of it between them.
  std::map<audit::Tile, std::vector<audit::Rectangle>> stored;
  for (const auto &[key, coverage] : stores) {
    if (!isPartial(coverage))
      continue;
    std::vector<audit::Rectangle> &all = stored[key.first];
    all.insert(all.end(), coverage.stored.begin(), coverage.stored.end());
  }
  for (const auto &[key, coverage] : stores) {
    const audit::Store &store = coverage.first;
    if (coverage.isShifted || !isPartial(coverage))
      continue;
    if (auto hole = audit::findUncovered(
            stored[key.first], std::min(store.rows, store.tileRows),
            std::min(store.columns, store.tileColumns)))
      return Status::failure(coverage.origin.describe(concat(
          "stores ", store.stored.rows, "x", store.stored.columns,
          " of the schedule's ", store.tileRows, "x", store.tileColumns,
          " tile, and nothing stores its row ", (*hole)[0], ", column ",
          (*hole)[1], "; store every subtile, or make the tile smaller")));
  }
  return {};
}

//===----------------------------------------------------------------------===//
// Reads along K
//===----------------------------------------------------------------------===//

void Ledger::record(const audit::Read &event) {
  using audit::Read;
  if (!event.item.isLive)
    return;
  int64_t reach = event.position + event.depth;
  // Past the end of all of K there are only zeros.
  bool endsAtCut = event.item.split + 1 != event.item.splits &&
                   event.tileDepth > 0 && event.end % event.tileDepth == 0;
  if (endsAtCut && reach > event.end &&
      (event.rules &
       (event.position < event.end ? Read::kNoCrossing : Read::kNoneBeyond)))
    machine.fail("reads K from ", event.position, " to ", reach,
                 ", but the item ends at ", event.end,
                 ", so the splits overlap; the schedule splits K at multiples "
                 "of ",
                 event.tileDepth, ", which the step and the depth ",
                 event.depth, " of this tile must divide");
  if (reach > event.end && (event.rules & Read::kNoneAfterEnd))
    machine.fail("reads K from ", event.position, " to ", reach,
                 " for the MMA, but the item ends at ", event.end,
                 ", and the array goes on; clear the rest of the tile with "
                 "tw.shared.clear, or let the space's ranges be multiples of ",
                 event.depth);
  if (!(event.rules & (Read::kNoOverlap | Read::kNoGap)))
    return;

  Reads &all = reads[{event.item.tile, event.item.split, event.array}];
  all.allowsGaps |= !(event.rules & Read::kNoGap);
  if (!all.tiles
           .try_emplace({event.position, event.depth},
                        machine.getThread().origin)
           .second ||
      !(event.rules & Read::kNoOverlap))
    return;
  for (auto other =
           all.tiles.lower_bound({event.position - event.depth + 1, 0});
       other != all.tiles.end() && other->first.first < reach; ++other)
    if (auto [position, depth] = other->first;
        position != event.position && depth == event.depth)
      machine.fail("reads K from ", position, " and from ", event.position,
                   " for the MMA, but each tile is ", depth,
                   " deep, so some of K counts twice; step by ", depth);
}

Status Ledger::checkReads() const {
  for (const auto &[key, all] : reads) {
    if (all.allowsGaps)
      continue;
    int64_t reach = all.tiles.begin()->first.first;
    for (const auto &[tile, origin] : all.tiles) {
      auto [position, depth] = tile;
      if (position > reach)
        return Status::failure(
            origin.describe(concat("nothing reads K from ", reach, " to ",
                                   position, " for the MMA; each tile is ",
                                   depth, " deep, so step by ", depth)));
      reach = std::max(reach, position + depth);
    }
  }
  return {};
}
