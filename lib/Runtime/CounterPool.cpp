//===- CounterPool.cpp - Zeroed counters on a GPU -------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Arrays are carved from slabs of zeros, and are never freed. One that comes
// back may be dirty. If a kernel has gone, a launch may still use its array, so
// only the same stream can clear and reuse it. If a graph has gone, the array
// is idle, and is cleared with the others once the slab is used up: clearing it
// in the next graph would cost time in each replay.

#include "CounterPool.h"

#include "CudaDriver.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <tuple>
#include <utility>
#include <vector>

using namespace tilework;
using namespace tilework::cuda;

/// In counters. The size of an array is the least size times a power of 4.
static constexpr size_t kLeastSize = 64, kSlabSize = size_t{1} << 18;

namespace {
/// The id of a context, and a size. Memory goes when its context does.
using Kind = std::pair<uint64_t, size_t>;

struct Owner {
  uint64_t kernel;
  /// One more than the capture's id, or 0.
  uint64_t capture;
  uint64_t stream;
  Kind kind;
  unsigned index;

  bool operator<(const Owner &other) const {
    return std::tie(kernel, capture, stream, kind, index) <
           std::tie(other.kernel, other.capture, other.stream, other.kind,
                    other.index);
  }
};

struct Slab {
  int32_t *next = nullptr;
  size_t left = 0;
};

using Arrays = std::vector<int32_t *>;

struct Pool {
  /// Never held during a call of the driver, whose own threads take it too.
  std::mutex mutex;
  std::map<Owner, int32_t *> owned;
  /// What is left of each context's latest slab.
  std::map<uint64_t, Slab> slabs;
  std::multimap<Kind, int32_t *> zeroed;
  std::map<Kind, Arrays> leftByGraphs;
  std::multimap<std::pair<uint64_t, Kind>, int32_t *> leftOnStreams;
};
} // namespace

/// Never destroyed, because the driver may release a graph at exit.
static Pool &getPool() {
  static auto *pool = new Pool;
  return *pool;
}

static Status clear(int32_t *counters, size_t size, void *stream) {
  return Driver::get().fillWords(reinterpret_cast<std::byte *>(counters), 0,
                                 size, stream);
}

/// Calls `work` with a stream of its own, and waits for that. No capture
/// records or refuses any of it.
template <typename Work>
static Status runAside(Work work) {
  const Driver &driver = Driver::get();
  return runBesideCaptures([&] {
    void *stream = nullptr;
    TILEWORK_TRY(driver.createStream(&stream, kStreamNonBlocking));
    Status status = work(stream);
    if (!status.failed())
      status = driver.synchronize(stream);
    Status destroyed = driver.destroyStream(stream);
    return status.failed() ? status : destroyed;
  });
}

/// Returns an array of zeros that no launch uses.
static Status takeZeros(Kind kind, int32_t *&counters) {
  Pool &pool = getPool();
  size_t size = kind.second;
  std::unique_lock lock(pool.mutex);
  if (auto spare = pool.zeroed.extract(kind)) {
    counters = spare.mapped();
    return {};
  }
  Slab &slab = pool.slabs[kind.first];
  if (slab.left >= size) {
    counters = slab.next;
    slab = {counters + size, slab.left - size};
    return {};
  }

  Arrays dirty = std::exchange(pool.leftByGraphs[kind], {});
  lock.unlock();
  if (!dirty.empty()) {
    TILEWORK_TRY(runAside([&](void *stream) {
      for (int32_t *array : dirty)
        TILEWORK_TRY(clear(array, size, stream));
      return Status();
    }));
    counters = dirty.back();
    dirty.pop_back();
    lock.lock();
    for (int32_t *array : dirty)
      pool.zeroed.emplace(kind, array);
    return {};
  }

  size_t slabSize = std::max(size, kSlabSize);
  TILEWORK_TRY(runAside([&](void *stream) {
    std::byte *data = nullptr;
    TILEWORK_TRY(Driver::get().allocate(&data, slabSize * sizeof(int32_t)));
    counters = reinterpret_cast<int32_t *>(data);
    return clear(counters, slabSize, stream);
  }));
  lock.lock();
  if (slabSize - size > slab.left)
    slab = {counters + size, slabSize - size};
  return {};
}

/// Runs once a graph, its instances and their launches are all gone.
static void release(void *entry) {
  Pool &pool = getPool();
  std::scoped_lock lock(pool.mutex);
  auto [owner, counters] =
      *static_cast<decltype(pool.owned)::value_type *>(entry);
  pool.leftByGraphs[owner.kind].push_back(counters);
  pool.owned.erase(owner);
}

KernelCounters::KernelCounters() {
  static std::atomic<uint64_t> count = 0;
  id = count++;
}

KernelCounters::~KernelCounters() {
  Pool &pool = getPool();
  std::scoped_lock lock(pool.mutex);
  auto entry = pool.owned.lower_bound({id, 0, 0, {0, 0}, 0});
  while (entry != pool.owned.end() && entry->first.kernel == id &&
         entry->first.capture == 0) {
    pool.leftOnStreams.emplace(
        std::pair(entry->first.stream, entry->first.kind), entry->second);
    entry = pool.owned.erase(entry);
  }
}

Status KernelCounters::find(uint64_t context, void *stream, unsigned index,
                            size_t count, int32_t *&counters) const {
  const Driver &driver = Driver::get();
  int state = 0;
  uint64_t capture = 0, streamId = reinterpret_cast<uintptr_t>(stream);
  Graph graph = nullptr;
  TILEWORK_TRY(driver.getCaptureInfo(stream, &state, &capture, &graph, nullptr,
                                     nullptr));
  bool isCaptured = state == kCaptureActive;
  // The handle of a destroyed stream may come back while its work still runs.
  if (!isCaptured)
    TILEWORK_TRY(driver.getStreamId(stream, &streamId));

  size_t size = kLeastSize;
  while (size < count)
    size *= 4;
  Kind kind = {context, size};
  Owner owner = {id, isCaptured ? capture + 1 : 0, streamId, kind, index};
  Pool &pool = getPool();
  std::unique_lock lock(pool.mutex);
  if (auto found = pool.owned.find(owner); found != pool.owned.end()) {
    counters = found->second;
    return {};
  }
  int32_t *fresh = nullptr;
  if (!isCaptured)
    if (auto left = pool.leftOnStreams.extract({streamId, kind}))
      fresh = left.mapped();
  lock.unlock();
  TILEWORK_TRY(fresh ? clear(fresh, size, stream) : takeZeros(kind, fresh));

  lock.lock();
  auto [entry, isNew] = pool.owned.emplace(owner, fresh);
  counters = entry->second;
  // Another thread has launched the same kernel on this stream meanwhile.
  if (!isNew && isCaptured)
    pool.zeroed.emplace(kind, fresh);
  else if (!isNew)
    pool.leftOnStreams.emplace(std::pair(streamId, kind), fresh);
  lock.unlock();
  if (!isCaptured || !isNew)
    return {};
  UserObject object = nullptr;
  TILEWORK_TRY(driver.createUserObject(&object, &*entry, release, 1,
                                       kUserObjectNoDestructorSync));
  return driver.retainUserObject(graph, object, 1, kUserObjectMove);
}
