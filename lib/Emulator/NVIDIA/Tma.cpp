//===- Tma.cpp - Tensor copies between global and shared memory -----------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Emulator/Core/Floats.h"
#include "Emulator/Core/Machine.h"

#include <algorithm>
#include <cstring>

using namespace tilework;
using namespace tilework::emulator;

namespace {
constexpr unsigned kMaxRank = TensorMapSpec::kMaxRank;

/// The emulator's contents of a `TensorMap`.
struct Descriptor {
  static constexpr uint32_t kMagic = 0x54574d50;

  uint32_t magic, rank, elementBytes, swizzleBytes, lines, loweredDim;
  uint64_t address;
  uint64_t strides[kMaxRank];
  int64_t sizes[kMaxRank];
  uint16_t box[kMaxRank];
  uint16_t floatType;
};
static_assert(sizeof(Descriptor) <= sizeof(TensorMap));

/// One box of a tensor.
class BoxCopy {
public:
  BoxCopy(Machine &machine, const void *map, const int32_t *coordinates,
          uint32_t rank)
      : machine(machine) {
    std::memcpy(&tensor, map, sizeof(tensor));
    if (tensor.magic != Descriptor::kMagic || tensor.rank != rank)
      machine.fail("TMA needs a tensor map of rank ", rank);
    std::copy_n(coordinates, rank, origin.begin());
    if (origin[0] * tensor.elementBytes % TensorMapSpec::kAlignment != 0)
      machine.fail(
          "TMA starts at index ", origin[0],
          " of the contiguous dimension, which is not a multiple of 16 bytes");
    for (unsigned dim = 1; dim < rank; ++dim)
      numLines *= tensor.box[dim];
  }

  uint32_t getBytes() const { return numLines * tensor.swizzleBytes; }
  uint32_t getCopiedBytes() const {
    return tensor.lines
               ? getBytes() / tensor.box[tensor.loweredDim] * tensor.lines
               : getBytes();
  }
  bool startsBeforeTensor() const {
    return *std::min_element(origin.begin(), origin.end()) < 0;
  }

  SharedPlace accessShared(uint32_t address, const char *verb) const {
    return machine.accessShared(address, getBytes(), /*alignment=*/128, verb);
  }

  /// Elements outside the tensor load as zero. They are not stored, except that
  /// the hardware stores the last 16 bytes of a line whole. What a lowered box
  /// leaves out may hold anything, so it loads as NaN.
  void run(SharedPlace place, const Access &inShared, const Access &inGlobal,
           const HappensBefore &before) const {
    bool isLoad = inShared.writes;
    machine.getSanitizer().accessShared(place, getBytes(), inShared, before);
    constexpr uint32_t kChunk = 16;
    int64_t first =
        std::clamp<int64_t>(-origin[0], 0, tensor.box[0]) * tensor.elementBytes;
    int64_t end =
        std::clamp<int64_t>(tensor.sizes[0] - origin[0], 0, tensor.box[0]) *
        tensor.elementBytes;
    if (!isLoad)
      end = (end + kChunk - 1) / kChunk * kChunk;
    for (uint32_t line = 0; line < numLines; ++line) {
      std::array<std::byte, 128> contents{};
      std::byte *global = nullptr;
      if (line * tensor.swizzleBytes >= getCopiedBytes())
        contents.fill(std::byte{0xFF});
      else if (std::optional<uint64_t> address = locateLine(line);
               address && first < end)
        global = machine.accessGlobal(*address + first, end - first, inGlobal,
                                      before);
      if (global && isLoad)
        std::memcpy(&contents[first], global, end - first);
      for (uint32_t byte = 0; byte < tensor.swizzleBytes; byte += kChunk) {
        std::byte *chunk = &place.cta.shared[swizzle(
            place.address + line * tensor.swizzleBytes + byte,
            tensor.swizzleBytes)];
        std::memcpy(isLoad ? chunk : &contents[byte],
                    isLoad ? &contents[byte] : chunk, kChunk);
      }
      if (global && inGlobal.isAtomic)
        for (int64_t byte = 0; byte < end - first; byte += tensor.elementBytes)
          add(global + byte, &contents[first + byte]);
      else if (global && !isLoad)
        std::memcpy(global, &contents[first], end - first);
    }
  }

  bool canAdd() const {
    return tensor.floatType != TensorMapSpec::kInteger ||
           tensor.elementBytes == 4;
  }

private:
  void add(std::byte *sum, const std::byte *term) const {
    uint32_t lhs = 0, rhs = 0;
    std::memcpy(&lhs, sum, tensor.elementBytes);
    std::memcpy(&rhs, term, tensor.elementBytes);
    if (tensor.floatType == TensorMapSpec::kF16)
      lhs = encodeHalf(decodeHalf(lhs) + decodeHalf(rhs));
    else if (tensor.floatType == TensorMapSpec::kBF16)
      lhs = encodeBfloat16(fromBits(lhs << 16) + fromBits(rhs << 16));
    else if (tensor.floatType == TensorMapSpec::kF32)
      lhs = toBits(fromBits(lhs) + fromBits(rhs));
    else
      lhs += rhs;
    std::memcpy(sum, &lhs, tensor.elementBytes);
  }

  /// Returns where a line of the box starts, if it crosses the tensor.
  std::optional<uint64_t> locateLine(uint32_t line) const {
    uint64_t address = tensor.address + origin[0] * tensor.elementBytes;
    for (unsigned dim = 1; dim < tensor.rank; line /= tensor.box[dim++]) {
      int64_t index = origin[dim] + line % tensor.box[dim];
      if (index < 0 || index >= tensor.sizes[dim])
        return std::nullopt;
      address += index * tensor.strides[dim];
    }
    return address;
  }

  Machine &machine;
  Descriptor tensor{};
  std::array<int64_t, kMaxRank> origin{};
  uint32_t numLines = 1;
};
} // namespace

Status EmulatorDevice::encodeTensorMap(const TensorMapSpec &spec,
                                       TensorMapSpec::FloatType floatType,
                                       TensorMap &map) {
  Descriptor tensor{};
  tensor.magic = Descriptor::kMagic;
  tensor.rank = spec.rank;
  tensor.elementBytes = spec.elementBytes;
  tensor.swizzleBytes = spec.swizzleBytes;
  tensor.lines = spec.lines;
  tensor.floatType = floatType;
  tensor.loweredDim = spec.getLoweredDim();
  tensor.address = spec.address;
  std::copy_n(spec.strides, spec.rank - 1, tensor.strides + 1);
  std::copy_n(spec.sizes, spec.rank, tensor.sizes);
  std::copy_n(spec.box, spec.rank, tensor.box);
  auto isAligned = [](uint64_t bytes) {
    return bytes % TensorMapSpec::kAlignment == 0;
  };
  if (!isAligned(tensor.address) ||
      !std::all_of(tensor.strides, tensor.strides + kMaxRank, isAligned) ||
      std::count(tensor.sizes, tensor.sizes + spec.rank, 0) > 0)
    return Status::invalid(
        "a tensor map needs a tensor that is not empty, with "
        "an address and strides aligned to 16 bytes");
  constexpr uint64_t kMaxSize = uint64_t{1} << 32,
                     kStrideLimit = uint64_t{1} << 40;
  for (int64_t dim = 0; dim < spec.rank; ++dim) {
    if (static_cast<uint64_t>(spec.sizes[dim]) > kMaxSize)
      return Status::invalid("a tensor map has the size ", spec.sizes[dim],
                             ", but TMA needs sizes from 1 to 2^32");
    if (tensor.strides[dim] >= kStrideLimit)
      return Status::invalid(
          "a tensor map has a stride of ", spec.strides[dim - 1],
          " bytes, but TMA needs strides from 0 to below 2^40");
  }
  if (spec.lines < 0 || spec.lines > spec.box[tensor.loweredDim])
    return Status::invalid("a tensor map cannot copy ", spec.lines,
                           " of its box's ", spec.box[tensor.loweredDim],
                           " lines");
  std::memcpy(&map, &tensor, sizeof(tensor));
  return {};
}

static void checkNotInUse(Machine &machine, SharedPlace place, uint32_t bytes) {
  for (const Warp &warp : place.cta.warps)
    for (const auto &commitGroup : warp.mmas.groups)
      for (const SharedRead &read : commitGroup)
        if (read.begin < place.address + bytes && place.address < read.end)
          machine.fail("TMA overwrites shared memory that the MMA at ",
                       read.where, " may still be reading");
}

void twemuTmaLoad(const char *where, const void *map,
                  const int32_t *coordinates, uint32_t rank,
                  uint32_t destination, uint32_t barrier, uint32_t mask,
                  uint32_t isPair) {
  Machine &machine = Machine::enter(where);
  BoxCopy copy(machine, map, coordinates, rank);
  Sanitizer &sanitizer = machine.getSanitizer();
  Actor tma = sanitizer.begin(Unit::Tma);
  // Under `.cta_group::2` the mbarrier may lie in either CTA of a pair.
  uint32_t peerBit = isPair ? 1 : 0;
  auto start = [&](uint32_t destination, uint32_t barrier) {
    SharedPlace place = copy.accessShared(destination, "TMA writes");
    if (uint32_t owner = Machine::getRank(barrier);
        (owner | peerBit) != (place.cta.rank | peerBit))
      machine.fail("TMA writes to the CTA of rank ", place.cta.rank,
                   ", but its mbarrier is in that of rank ", owner,
                   "; only cta_group::2 allows that, and only within a pair");
    // The sanitizer finds this too, and says more.
    if (!sanitizer.isOn())
      checkNotInUse(machine, place, copy.getBytes());
    machine.defer([&machine, copy, tma, destination, barrier] {
      SharedPlace place = copy.accessShared(destination, "TMA writes");
      Mbarrier &full = machine.findMbarrier(barrier);
      Access write = {tma.access.origin, full.phase, Unit::Tma}, read = write;
      write.writes = read.reads = true;
      machine.getSanitizer().useMbarrier(full, write, tma.before);
      copy.run(place, write, read, tma.before);
      full.pendingBytes -= copy.getCopiedBytes();
      machine.update(full);
    });
  };
  if (mask == 0)
    start(destination, barrier);
  for (uint32_t peer = 0; mask >> peer != 0; ++peer)
    if (mask >> peer & 1)
      start(machine.mapShared(destination, peer),
            machine.mapShared(barrier,
                              (peer & ~peerBit) |
                                  (Machine::getRank(barrier) & peerBit)));
}

void twemuTmaStore(const char *where, const void *map,
                   const int32_t *coordinates, uint32_t rank, uint32_t source,
                   uint32_t adds) {
  Machine &machine = Machine::enter(where);
  BoxCopy copy(machine, map, coordinates, rank);
  if (copy.startsBeforeTensor())
    machine.fail("a TMA store cannot start at a negative index");
  if (adds && !copy.canAdd())
    machine.fail("TMA adds only floats, and integers of 32 bits");
  Thread &thread = machine.getThread();
  if (thread.storeReader == 0) {
    thread.storeReader = thread.cta->numAgents++;
    thread.storeWriter = thread.cta->numAgents++;
  }
  Actor tma = machine.getSanitizer().begin(
      Unit::Tma, {thread.cta->number, thread.storeReader,
                  thread.stores.getOpenCommitGroup()});
  Access write = tma.access;
  write.epoch.agent = thread.storeWriter;
  write.writes = tma.access.reads = true;
  write.reads = write.isAtomic = adds;
  // As late as allowed, so that reusing the buffer too early gives wrong data.
  thread.stores.add(
      [copy, tma, write, place = copy.accessShared(source, "TMA reads")] {
        copy.run(place, tma.access, write, tma.before);
      });
}

void twemuBulkCommit(const char *where) {
  Machine::enter(where).getThread().stores.commit();
}

void twemuBulkWait(const char *where, uint32_t inFlight, uint32_t onlyReads) {
  Machine &machine = Machine::enter(where);
  Thread &thread = machine.getThread();
  thread.stores.wait(inFlight, [](auto &store) { store(); });
  if (thread.storeReader == 0)
    return;
  // Commit groups that an earlier wait has finished may still be writing.
  uint32_t committed = thread.stores.getOpenCommitGroup() - 1;
  Sanitizer &sanitizer = machine.getSanitizer();
  sanitizer.learn(
      {thread.cta->number, thread.storeReader, thread.stores.numFinished});
  if (!onlyReads && committed > inFlight)
    sanitizer.learn(
        {thread.cta->number, thread.storeWriter, committed - inFlight});
}
