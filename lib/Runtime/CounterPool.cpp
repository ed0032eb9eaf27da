//===- CounterPool.cpp - Zeroed counters on a GPU -------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CounterPool.h"

#include "CudaDriver.h"

#include <map>
#include <mutex>
#include <tuple>

using namespace tilework;
using namespace tilework::cuda;

namespace {
/// A GPU, an array's size, a capture or 0, and a stream. Sizes are powers of
/// 16, and an array is never replaced, since a launch may still be using it.
using Owner = std::tuple<int, size_t, uint64_t, uint64_t>;

struct Pool {
  /// Never held during a call of the driver, whose own threads take it too.
  std::mutex mutex;
  std::map<Owner, int32_t *> owned;
  /// By GPU and size.
  std::multimap<std::pair<int, size_t>, int32_t *> unused;
};
} // namespace

/// Never destroyed, because the driver may release a graph at exit.
static Pool &getPool() {
  static auto *pool = new Pool;
  return *pool;
}

/// Does nothing that a capture would record or refuse.
static Status allocateZeros(size_t count, int32_t *&counters) {
  const Driver &driver = Driver::get();
  int mode = kCaptureModeRelaxed;
  TILEWORK_TRY(driver.exchangeCaptureMode(&mode));
  void *stream = nullptr;
  Status status = [&] {
    std::byte *data = nullptr;
    TILEWORK_TRY(driver.allocate(&data, count * sizeof(int32_t)));
    counters = reinterpret_cast<int32_t *>(data);
    TILEWORK_TRY(driver.createStream(&stream, kStreamNonBlocking));
    TILEWORK_TRY(driver.fillWords(data, 0, count, stream));
    TILEWORK_TRY(driver.synchronize(stream));
    return driver.destroyStream(stream);
  }();
  TILEWORK_TRY(driver.exchangeCaptureMode(&mode));
  return status;
}

/// Runs once a graph, its instances and their launches are all gone.
static void release(void *entry) {
  Pool &pool = getPool();
  std::scoped_lock lock(pool.mutex);
  auto [owner, counters] =
      *static_cast<decltype(pool.owned)::value_type *>(entry);
  pool.unused.emplace(std::pair(std::get<0>(owner), std::get<1>(owner)),
                      counters);
  pool.owned.erase(owner);
}

Status cuda::findCounters(int ordinal, void *stream, size_t count,
                          int32_t *&counters) {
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

  size_t size = 4096;
  while (size < count)
    size *= 16;
  Owner owner = {ordinal, size, isCaptured ? capture + 1 : 0, streamId};
  Pool &pool = getPool();
  std::unique_lock lock(pool.mutex);
  if (auto found = pool.owned.find(owner); found != pool.owned.end()) {
    counters = found->second;
    return {};
  }
  if (auto spare = pool.unused.extract({ordinal, size})) {
    counters = spare.mapped();
  } else {
    lock.unlock();
    TILEWORK_TRY(allocateZeros(size, counters));
    lock.lock();
  }
  auto [entry, isNew] = pool.owned.emplace(owner, counters);
  lock.unlock();
  if (!isCaptured || !isNew)
    return {};
  UserObject object = nullptr;
  TILEWORK_TRY(driver.createUserObject(&object, &*entry, release, 1,
                                       kUserObjectNoDestructorSync));
  return driver.retainUserObject(graph, object, 1, kUserObjectMove);
}
