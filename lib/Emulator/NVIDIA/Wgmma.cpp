//===- Wgmma.cpp - Warpgroup MMAs -----------------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// An MMA is computed when it is issued. The shared memory that it reads then
// counts as in use until the warp has waited for it. An A operand in registers
// is read again at that wait, which is as late as the hardware may read it.

#include "SharedOperand.h"

using namespace tilework;
using namespace tilework::emulator;

static constexpr uint32_t kRowsPerWarp = 16;

/// Reads `count` rows or columns, from `first` on, of the matrix behind a
/// descriptor.
static void readOperand(Machine &machine, uint64_t descriptor,
                        bool isTransposed, uint32_t flags, uint32_t first,
                        uint32_t count, OperandBlock &block) {
  uint32_t mode = descriptor >> 62;
  if (mode == 0)
    machine.fail("the emulator lacks wgmma operands without a swizzle");
  SharedOperand operand(descriptor, 256 >> mode, flags, isTransposed);
  Thread &thread = machine.getThread();
  CommitGroups<SharedRead> &mmas = thread.getWarp().mmas;
  Access access = {thread.origin, thread.getMmaEpoch(mmas.getOpenCommitGroup()),
                   Unit::TensorCores, /*reads=*/true};
  mmas.add(
      operand.check(machine, *thread.cta, first, count, access, "wgmma reads"));
  operand.read(*thread.cta, first, count, block);
}

static const MmaOperands &getOperands(const WarpSync &warpSync, uint32_t row,
                                      uint32_t column) {
  return warpSync.get<MmaOperands>(row % 8 * 4 + column / 2 % 4);
}

/// Returns the index of an element in the fragment that holds it.
static uint32_t getRegister(uint32_t row, uint32_t column) {
  return column / 8 * 4 + row / 8 * 2 + column % 2;
}

static void readRegisters(const WarpSync &warpSync, uint32_t flags,
                          OperandBlock &block) {
  for (uint32_t row = 0; row < kRowsPerWarp; ++row)
    for (uint32_t k = 0; k < kDepthBytes / 2; ++k)
      block[k][row] =
          decode(getOperands(warpSync, row, k).a, getRegister(row, k), flags);
}

void twemuWgmma(const char *where, const void *a, uint64_t b,
                float *accumulator, uint32_t n, uint32_t accumulate,
                uint32_t flags) {
  Machine &machine = Machine::enter(where);
  if ((flags & kRegisterA) && (flags & kE4m3))
    machine.fail("the emulator lacks wgmma with 8-bit operands in registers");
  MmaOperands own = {a, nullptr, accumulator};
  machine.syncAll("wgmma", &own, [&](const WarpSync &warpSync) {
    // Not on the fiber's stack, where every thread would touch its own pages.
    static thread_local OperandBlock rows, columns;
    uint32_t firstRow =
        machine.getThread().origin.thread / 32 % 4 * kRowsPerWarp;
    if (flags & kRegisterA)
      readRegisters(warpSync, flags, rows);
    else
      readOperand(machine, *static_cast<const uint64_t *>(a),
                  flags & kTransposeA, flags, firstRow, kRowsPerWarp, rows);
    readOperand(machine, b, flags & kTransposeB, flags, 0, n, columns);

    for (uint32_t row = 0; row < kRowsPerWarp; ++row) {
      std::array<float, kMaxWidth> sums = multiplyRow(
          rows, row, columns, 0, n, kDepthBytes / getElementBytes(flags));
      for (uint32_t column = 0; column < n; ++column) {
        float &element = getOperands(warpSync, row, column)
                             .accumulator[getRegister(row, column)];
        element = accumulate ? element + sums[column] : sums[column];
      }
    }
  });
}

void twemuHoldRegisters(const char *where, const std::byte *registers,
                        uint32_t bytes) {
  Thread &thread = Machine::enter(where).getThread();
  thread.heldRegisters.push_back({registers,
                                  {registers, registers + bytes},
                                  thread.getWarp().mmas.getOpenCommitGroup(),
                                  thread.origin});
}

/// Reads the registers of the MMAs that a wait has just ended.
static void releaseRegisters(Machine &machine) {
  Thread &thread = machine.getThread();
  std::vector<RegisterRead> &held = thread.heldRegisters;
  auto read = held.begin();
  for (; read != held.end() &&
         read->commitGroup <= thread.getWarp().mmas.numFinished;
       ++read)
    if (!std::equal(read->contents.begin(), read->contents.end(),
                    read->registers))
      machine.stop("the registers of a running MMA are overwritten\n",
                   read->start.describe("the MMA takes its A from them"), "\n",
                   thread.origin.describe(
                       "the wait for it comes after they have changed"));
  held.erase(held.begin(), read);
}

void twemuWgmmaFence(const char *where) {
  Machine::enter(where).getThread().hasFencedRegisters = true;
}

void twemuUseRegisters(const char *where, uint32_t commitGroup) {
  Machine &machine = Machine::enter(where);
  if (machine.getSanitizer().isOn() && commitGroup == 0 &&
      !machine.getThread().hasFencedRegisters)
    machine.fail("missing wgmma.fence: an MMA takes registers that other "
                 "instructions have written");
}

uint32_t twemuCommitGroup(const char *where) {
  return Machine::enter(where).getThread().getWarp().mmas.getOpenCommitGroup();
}

void twemuReadAccumulator(const char *where, uint32_t commitGroup) {
  Machine &machine = Machine::enter(where);
  const Thread &thread = machine.getThread();
  const CommitGroups<SharedRead> &mmas = thread.getWarp().mmas;
  if (commitGroup <= mmas.numFinished)
    return;
  Origin start = thread.origin;
  start.where = mmas.groups[commitGroup - mmas.numFinished - 1].front().where;
  machine.stop(
      "an accumulator is read in flight\n", start.describe("an MMA starts"),
      "\n", thread.origin.describe("its sum is read, but no wait covers it"));
}

void twemuWgmmaCommit(const char *where) {
  Machine &machine = Machine::enter(where);
  machine.getThread().hasFencedRegisters = false;
  machine.sync(kAllLanes, "wgmma.commit_group", nullptr, [&](const WarpSync &) {
    machine.getThread().getWarp().mmas.commit();
  });
}

void twemuWgmmaWait(const char *where, uint32_t inFlight) {
  Machine &machine = Machine::enter(where);
  machine.sync(kAllLanes, "wgmma.wait_group", nullptr, [&](const WarpSync &) {
    machine.getThread().getWarp().mmas.wait(inFlight, [](SharedRead &) {});
  });
  releaseRegisters(machine);
  const Thread &thread = machine.getThread();
  machine.getSanitizer().learn(
      thread.getMmaEpoch(thread.getWarp().mmas.numFinished));
}
