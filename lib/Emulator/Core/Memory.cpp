//===- Memory.cpp - Checked accesses of emulated memory -------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine.h"

#include <algorithm>
#include <cstring>

using namespace tilework;
using namespace tilework::emulator;

/// As on the hardware, a shared address has its CTA's rank above these bits.
static constexpr unsigned kRankShift = 24;
static constexpr uint32_t kOffsetMask = (1U << kRankShift) - 1;

void twemuEnter(const char *where, const int64_t *needs, uint32_t arrays) {
  Machine &machine = Machine::enter(where);
  KernelNeeds kernel;
  std::memcpy(&kernel, needs, sizeof(kernel));
  if (Status fits = machine.getLimits().checkKernel(kernel, machine.getShape());
      fits.failed())
    machine.stop(where, ": ", fits.getMessage());
  machine.setSharedArrays(needs + sizeof(kernel) / sizeof(*needs), arrays);
  // All ones is a NaN in every floating-point type.
  size_t bytes =
      kSharedStart + kernel.staticSharedRoom + machine.getShape().sharedBytes;
  for (Cta &cta : machine.getThread().cta->cluster->ctas)
    cta.shared.resize(bytes, std::byte{0xFF});
}

void twemuCall(const char *where) {
  // The callee's variables may take half of the stack.
  constexpr size_t kReserve = StackPool::kStackBytes / 2 + (64 << 10);
  Machine &machine = Machine::enter(where);
  const auto *top = static_cast<std::byte *>(__builtin_frame_address(0));
  if (top < machine.getThread().stack + kReserve)
    machine.fail("the thread's calls need more than ",
                 (StackPool::kStackBytes - kReserve) >> 10,
                 " KiB of stack; end the recursion sooner, or use a loop");
}

const std::byte *Machine::findGlobal(uint64_t address, size_t bytes) const {
  for (const Buffer &buffer : buffers)
    if (uint64_t offset = address - reinterpret_cast<uint64_t>(buffer.data);
        offset <= buffer.bytes && bytes <= buffer.bytes - offset)
      return buffer.data + offset;
  return nullptr;
}

std::byte *Machine::accessGlobal(uint64_t address, size_t bytes,
                                 const Access &access,
                                 const HappensBefore &before) {
  auto verb = [&] {
    return concat(access.unit == Unit::Tma ? "TMA " : "",
                  access.writes ? "writes" : "reads");
  };
  auto distanceTo = [&](const Buffer &buffer) -> uint64_t {
    auto begin = reinterpret_cast<uint64_t>(buffer.data);
    if (address < begin)
      return begin - address;
    return std::max(address - begin + bytes, buffer.bytes) - buffer.bytes;
  };
  auto locate = [&](const Buffer &buffer) {
    return static_cast<int64_t>(address -
                                reinterpret_cast<uint64_t>(buffer.data));
  };
  Buffer nearest = {running->stack, StackPool::kStackBytes};
  if (distanceTo(nearest) != 0) {
    if (buffers.empty())
      fail("out of bounds: ", verb(), " ", bytes,
           " bytes, but all arrays are empty");
    nearest = *std::min_element(buffers.begin(), buffers.end(),
                                [&](const Buffer &lhs, const Buffer &rhs) {
                                  return distanceTo(lhs) < distanceTo(rhs);
                                });
  }
  if (distanceTo(nearest) != 0)
    fail("out of bounds: ", verb(), " ", bytes, " bytes at offset ",
         locate(nearest), " of an array of ", nearest.bytes, " bytes");
  std::byte *data = nearest.data + locate(nearest);
  if (nearest.data != running->stack)
    sanitizer.accessGlobal(nearest, data, bytes, access, before);
  return data;
}

uint32_t Machine::getRank(uint32_t address) { return address >> kRankShift; }

uint32_t Machine::mapShared(uint32_t address, uint32_t rank) {
  if (size_t size = running->cta->cluster->ctas.size(); rank >= size)
    fail("there is no CTA of rank ", rank, " in a cluster of ", size);
  return (address & kOffsetMask) | rank << kRankShift;
}

void Machine::setSharedArrays(const int64_t *fields, size_t count) {
  sharedArrays.resize(count);
  for (size_t i = 0; i < count; ++i)
    sharedArrays[i] = {fields[2 * i], fields[2 * i + 1]};
}

void Machine::checkSharedArray(uint32_t base, uint32_t address, size_t bytes,
                               const char *verb) {
  int64_t start = base & kOffsetMask;
  for (const SharedArray &array : sharedArrays) {
    if (start < array.address || start >= array.address + array.bytes)
      continue;
    int64_t offset =
        start - array.address + static_cast<int32_t>(address - base);
    if (offset < 0 || offset + static_cast<int64_t>(bytes) > array.bytes)
      fail("out of bounds: ", verb, " ", bytes, " bytes at offset ", offset,
           " of a shared array of ", array.bytes, " bytes");
  }
}

SharedPlace Machine::accessShared(uint32_t address, size_t bytes,
                                  size_t alignment, const char *verb) {
  std::deque<Cta> &ctas = running->cta->cluster->ctas;
  uint32_t rank = getRank(address), offset = address & kOffsetMask;
  bool hasCta = rank < ctas.size();
  Cta &cta = hasCta ? ctas[rank] : *running->cta;
  if (!hasCta || offset < kSharedStart || offset + bytes > cta.shared.size())
    fail("out of bounds: ", verb, " ", bytes, " bytes at offset ",
         int64_t{static_cast<int32_t>(hasCta ? offset : address)} -
             kSharedStart,
         " of ", cta.shared.size() - kSharedStart, " bytes of shared memory");
  if (offset % alignment != 0)
    fail(verb, " shared memory at an address that is not aligned to ",
         alignment, " bytes");
  if (cta.alive == 0)
    fail(verb, " the shared memory of the CTA of rank ", cta.rank,
         ", which has exited");
  return {cta, offset};
}

void *twemuAccess(const char *where, uint64_t base, uint64_t address,
                  uint32_t bytes, uint32_t alignment, uint32_t flags) {
  Machine &machine = Machine::enter(where);
  Sanitizer &sanitizer = machine.getSanitizer();
  const Thread &thread = machine.getThread();
  Access access = sanitizer.describe(thread, flags);
  const char *verb = access.writes ? "writes" : "reads";
  std::byte *data = nullptr;
  if (flags & kInShared) {
    machine.checkSharedArray(base, address, bytes, verb);
    SharedPlace place = machine.accessShared(address, bytes, alignment, verb);
    sanitizer.accessShared(place, bytes, access, thread.before);
    data = place.data();
  } else {
    data = machine.accessGlobal(address, bytes, access, thread.before);
    if (address % alignment != 0)
      machine.fail(verb, " at an address that is not aligned to ", alignment,
                   " bytes");
  }
  if (!access.isAtomic)
    return data;

  if (flags & kMayWait) {
    uint64_t contents = 0;
    std::memcpy(&contents, data, std::min<size_t>(bytes, sizeof(contents)));
    machine.poll(data, contents);
  }
  if (access.writes)
    machine.noteUpdate(data);
  sanitizer.synchronize(data, flags);
  return data;
}

void twemuFence(const char *where, uint32_t flags) {
  Machine::enter(where).getSanitizer().fence(flags);
}

void twemuFenceProxy(const char *where, uint32_t flags) {
  Machine::enter(where).getSanitizer().fenceProxy(flags);
}
