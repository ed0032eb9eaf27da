//===- TensorMemory.cpp - Allocations, loads and stores -------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// A load reads when it is issued, and a store writes as late as allowed: at the
// wait that covers it.

#include "TensorMemory.h"

#include "Tcgen05Formats.h"

using namespace tilework;
using namespace tilework::emulator;

static constexpr uint32_t kWarpSize = 32;

static Cta &getPeer(Cta &cta) { return cta.cluster->ctas[cta.rank ^ 1]; }

std::vector<Cta *> tilework::emulator::useCtaGroup(Machine &machine,
                                                   bool isPair) {
  Cta &cta = *machine.getThread().cta;
  if (cta.tensor.isPair.value_or(isPair) != isPair)
    machine.fail("the kernel mixes cta_group::1 and cta_group::2");
  cta.tensor.isPair = isPair;
  if (!isPair)
    return {&cta};
  std::deque<Cta> &ctas = cta.cluster->ctas;
  if (auto width = machine.getShape().cluster[0]; width % 2 != 0)
    machine.fail("cta_group::2 needs clusters of an even size along x, but "
                 "this one has ",
                 width);
  return {&ctas[cta.rank & ~1U], &ctas[cta.rank | 1]};
}

static bool isAllocated(const Cta &cta, uint32_t column, uint32_t end) {
  for (const auto &[first, allocation] : cta.tensor.allocations)
    if (first <= column && column < first + allocation.columns)
      column = first + allocation.columns;
  return column >= end;
}

TensorPlace tilework::emulator::accessTensorMemory(Machine &machine, Cta &cta,
                                                   uint32_t address,
                                                   uint32_t lanes,
                                                   uint32_t columns,
                                                   const char *subject) {
  TensorPlace place = {cta, address >> 16, address & 0xFFFF, lanes, columns};
  uint32_t end = place.column + columns;
  if (!isAllocated(cta, place.column, end))
    machine.fail(subject, " the columns ", place.column, " to ", end - 1,
                 " of tensor memory, which the CTA of rank ", cta.rank,
                 " has not allocated, or has freed");
  if (*cta.tensor.isPair && !isAllocated(getPeer(cta), place.column, end))
    machine.fail(subject, " tensor memory that the CTA of rank ", cta.rank ^ 1,
                 " has freed; a pair must meet before it frees");
  return place;
}

/// Waits for the whole warp, whose lanes must agree on the operands.
static void syncUniform(Machine &machine, const char *instruction,
                        std::array<uint32_t, 2> operands = {}) {
  machine.syncAll(instruction, &operands, [&](const WarpSync &warpSync) {
    for (uint32_t lane = 0; lane < kWarpSize; ++lane)
      if (warpSync.get<decltype(operands)>(lane) != operands)
        machine.fail(instruction, " needs the same operands in all lanes");
  });
}

//===----------------------------------------------------------------------===//
// Allocation
//===----------------------------------------------------------------------===//

/// Waits until the other CTA of the pair has made the same request. The
/// hardware may or may not block here, so this orders no memory.
static void waitForPeer(Machine &machine, std::string request) {
  Cta &cta = *machine.getThread().cta;
  TensorMemory &own = cta.tensor, &peer = getPeer(cta).tensor;
  size_t index = own.requests.size();
  own.requests.push_back(std::move(request));
  machine.wake(peer.waiters);
  while (peer.requests.size() <= index)
    machine.block(own.waiters, "the other CTA of its pair",
                  [&] { return " to run " + own.requests[index]; });
  if (peer.requests[index] != own.requests[index])
    machine.fail("runs ", own.requests[index],
                 " while the other CTA of its pair runs ",
                 peer.requests[index]);
}

/// Runs `action` once for the warp, on the CTAs of its group.
template <typename Action>
static void manage(Machine &machine, const char *instruction, uint32_t address,
                   uint32_t columns, bool isPair, Action action) {
  syncUniform(machine, instruction, {address, columns});
  if (machine.getThread().getLane() == 0) {
    action(useCtaGroup(machine, isPair));
    if (isPair)
      waitForPeer(machine, columns == 0 ? instruction
                                        : concat(instruction, " for ", columns,
                                                 " columns"));
  }
  syncUniform(machine, instruction);
}

/// Takes the last columns that are free, so that code which assumes an address
/// of 0 goes wrong.
static uint32_t findFreeColumns(Machine &machine, uint32_t columns) {
  const TensorMemory &memory = machine.getThread().cta->tensor;
  uint32_t end = TensorMemory::kColumns;
  for (auto next = memory.allocations.rbegin();
       next != memory.allocations.rend() &&
       next->first + next->second.columns + columns > end;
       ++next)
    end = next->first;
  if (end < columns)
    machine.fail("tcgen05.alloc would block, since ", columns, " of the CTA's ",
                 TensorMemory::kColumns, " columns are not free");
  return end - columns;
}

static void allocate(Machine &machine, uint32_t result, uint32_t columns) {
  Thread &thread = machine.getThread();
  TensorMemory &memory = thread.cta->tensor;
  if (columns < 32 || columns > TensorMemory::kColumns ||
      (columns & (columns - 1)) != 0)
    machine.fail("tcgen05.alloc asks for ", columns,
                 " columns, but needs a power of two from 32 to 512");
  if (memory.mostColumns == 0)
    machine.fail("tcgen05.alloc comes after tcgen05.relinquish_alloc_permit");
  if (columns > memory.mostColumns)
    machine.fail("tcgen05.alloc asks for ", columns,
                 " columns, but may not exceed the ", memory.mostColumns,
                 " of an earlier one");
  if (*memory.isPair && !thread.hasMetCluster)
    machine.fail("a pair allocates tensor memory before the other CTA is known "
                 "to have started; wait at the cluster barrier first");
  uint32_t first = findFreeColumns(machine, columns);
  memory.mostColumns = columns;
  memory.allocations[first] = {columns, thread.origin};

  // All ones is a NaN in every floating-point type.
  memory.cells.resize(size_t{TensorMemory::kLanes} * TensorMemory::kColumns);
  TensorPlace place = {*thread.cta, 0, first, TensorMemory::kLanes, columns};
  for (uint32_t lane = 0; lane < place.lanes; ++lane)
    std::fill_n(place.getLane(lane), columns, ~0U);

  Sanitizer &sanitizer = machine.getSanitizer();
  sanitizer.allocate(place);
  SharedPlace word =
      machine.accessShared(result, sizeof(first), sizeof(first), "writes");
  sanitizer.accessShared(word, sizeof(first),
                         sanitizer.describe(thread, kWrite), thread.before);
  std::memcpy(word.data(), &first, sizeof(first));
}

void twemuTensorAllocate(const char *where, uint32_t result, uint32_t columns,
                         uint32_t flags) {
  Machine &machine = Machine::enter(where);
  manage(machine, "tcgen05.alloc", result, columns, flags & kPair,
         [&](const auto &) { allocate(machine, result, columns); });
}

void twemuTensorFree(const char *where, uint32_t address, uint32_t columns,
                     uint32_t flags) {
  Machine &machine = Machine::enter(where);
  auto &allocations = machine.getThread().cta->tensor.allocations;
  auto free = [&](const std::vector<Cta *> &group) {
    auto found = allocations.find(address);
    if (found == allocations.end() || found->second.columns != columns)
      machine.fail("tcgen05.dealloc frees ", columns, " columns at address ",
                   address, ", which are not an allocation");
    for (Cta *cta : group)
      machine.getSanitizer().free(
          {*cta, 0, address, TensorMemory::kLanes, columns});
    allocations.erase(found);
  };
  manage(machine, "tcgen05.dealloc", address, columns, flags & kPair, free);
}

void twemuTensorRelinquish(const char *where, uint32_t flags) {
  Machine &machine = Machine::enter(where);
  manage(
      machine, "tcgen05.relinquish_alloc_permit", 0, 0, flags & kPair,
      [&](const auto &) { machine.getThread().cta->tensor.mostColumns = 0; });
}

//===----------------------------------------------------------------------===//
// Loads and stores
//===----------------------------------------------------------------------===//

static Epoch getEpoch(Cta &cta, TensorAccesses &accesses) {
  if (accesses.agent == 0)
    accesses.agent = cta.numAgents++;
  return {cta.number, accesses.agent, accesses.numWaits + 1};
}

/// Copies each lane's registers from tensor memory, or prepares the converse.
static void transfer(Machine &machine, uint32_t address, uint32_t *registers,
                     uint32_t count, TensorShape shape, bool isStore) {
  struct Operands {
    uint32_t address, *registers;
  } own = {address, registers};
  const char *instruction = isStore ? "tcgen05.st" : "tcgen05.ld";
  const char *subject = isStore ? "tcgen05.st writes" : "tcgen05.ld reads";
  machine.syncAll(instruction, &own, [&](const WarpSync &warpSync) {
    Thread &thread = machine.getThread();
    for (uint32_t lane = 0; lane < kWarpSize; ++lane)
      if (warpSync.get<Operands>(lane).address != address)
        machine.fail(instruction, " needs the same address in all lanes");
    TensorCell last = locateRegister(shape, kWarpSize - 1, count - 1);
    uint32_t lanes = last.lane + 1, first = address >> 16;
    uint32_t warp = thread.origin.thread / kWarpSize;
    if (first / kWarpSize != warp % 4 || first % lanes != 0)
      machine.fail(subject, " ", lanes, " lanes of tensor memory from lane ",
                   first, " on, but warp ", warp, " has the lanes ",
                   warp % 4 * kWarpSize, " to ", (warp % 4 + 1) * kWarpSize - 1,
                   ", and must start at a multiple of ", lanes);
    TensorPlace place = accessTensorMemory(machine, *thread.cta, address, lanes,
                                           last.column + 1, subject);
    TensorAccesses &accesses = thread.getWarp().tensorAccesses[isStore];
    machine.getSanitizer().accessTensor(
        place, {thread.origin, getEpoch(*thread.cta, accesses), Unit::Thread,
                /*reads=*/!isStore, /*writes=*/isStore});

    for (uint32_t lane = 0; lane < kWarpSize; ++lane)
      for (uint32_t index = 0; index < count; ++index) {
        TensorCell at = locateRegister(shape, lane, index);
        uint32_t *cell = place.getLane(at.lane) + at.column;
        uint32_t &value = warpSync.get<Operands>(lane).registers[index];
        if (isStore)
          accesses.writes.emplace_back(cell, value);
        else
          value = *cell;
      }
  });
}

void twemuTensorLoad(const char *where, uint32_t address, uint32_t *registers,
                     uint32_t count, uint32_t shape) {
  transfer(Machine::enter(where), address, registers, count,
           static_cast<TensorShape>(shape), /*isStore=*/false);
}

void twemuTensorStore(const char *where, uint32_t address, uint32_t *registers,
                      uint32_t count, uint32_t shape) {
  transfer(Machine::enter(where), address, registers, count,
           static_cast<TensorShape>(shape), /*isStore=*/true);
}

void twemuTensorWait(const char *where, uint32_t isStore) {
  Machine &machine = Machine::enter(where);
  Thread &thread = machine.getThread();
  TensorAccesses &accesses = thread.getWarp().tensorAccesses[isStore];
  Epoch epoch = getEpoch(*thread.cta, accesses);
  machine.syncAll(isStore ? "tcgen05.wait::st" : "tcgen05.wait::ld", nullptr,
                  [&](const WarpSync &) {
                    for (auto [cell, value] : accesses.writes)
                      *cell = value;
                    accesses.writes.clear();
                    ++accesses.numWaits;
                  });
  machine.getSanitizer().learnTensorAccess(epoch);
}

void twemuTensorFence(const char *where, uint32_t isAfterSync) {
  Machine::enter(where).getSanitizer().fenceTensor(isAfterSync);
}
