//===- HostCalls.cpp - What generated host code calls ---------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Device.h"

#include "LogReader.h"

#include <algorithm>
#include <csetjmp>
#include <limits>
#include <utility>

using namespace tilework;

namespace {
struct HostCall {
  Device &device;
  PlanOptions options;
  Status status;
  /// Where a failure goes.
  std::jmp_buf *exit = nullptr;
  /// Set between a `tw.log` and its launch.
  LogMemory log = {};
  const char *const *logTexts = nullptr;
};
} // namespace

static thread_local HostCall *currentCall = nullptr;

/// Runs `step`, and leaves the generated code if it fails. No frame that the
/// jump skips has anything to destroy. The first failure stays, as it may have
/// left a launch half set up.
template <typename Step>
static void attempt(Step step) {
  HostCall &call = *currentCall;
  if (!call.status.failed())
    if (Status status = step(call.device); status.failed())
      call.status = std::move(status);
  if (call.status.failed())
    // NOLINTNEXTLINE(modernize-avoid-setjmp-longjmp)
    std::longjmp(*call.exit, 1);
}

int32_t twrtTry(HostFunction body, void **arguments) {
  std::jmp_buf exit, *outer = std::exchange(currentCall->exit, &exit);
  if (setjmp(exit) == 0) // NOLINT(modernize-avoid-setjmp-longjmp)
    body(arguments);
  currentCall->exit = outer;
  return !currentCall->status.failed();
}

Status tilework::runHostFunction(HostFunction function, void **arguments,
                                 Device &device, const PlanOptions &options) {
  if (options.maxCtas && *options.maxCtas < 1)
    return Status::invalid("max_ctas is ", *options.maxCtas,
                           ", but must be positive");
  HostCall call{device, options, {}};
  HostCall *outer = std::exchange(currentCall, &call);
  twrtTry(function, arguments);
  currentCall = outer;
  return std::move(call.status);
}

static Status checkShape(const char *kernel, const LaunchShape &shape) {
  constexpr int64_t kMaxGrid[] = {std::numeric_limits<int32_t>::max(), 65535,
                                  65535};
  constexpr int64_t kMaxThreads = 1024, kMaxCluster = 8;
  auto check = [&](const char *what, int64_t value, int64_t least,
                   int64_t most) {
    if (value >= least && value <= most)
      return Status();
    return Status::invalid("cannot launch @", kernel, ": ", what, " is ", value,
                           ", but must be between ", least, " and ", most);
  };
  for (int dim = 0; dim < 3; ++dim) {
    TILEWORK_TRY(
        check("an extent of the grid", shape.grid[dim], 0, kMaxGrid[dim]));
    TILEWORK_TRY(check("an extent of a CTA", shape.block[dim], 1, kMaxThreads));
    TILEWORK_TRY(
        check("an extent of a cluster", shape.cluster[dim], 1, kMaxCluster));
    if (shape.grid[dim] % shape.cluster[dim] != 0)
      return Status::invalid(
          "cannot launch @", kernel, ": a grid extent of ", shape.grid[dim],
          " is not a multiple of the cluster's ", shape.cluster[dim]);
  }
  TILEWORK_TRY(check("the size of a CTA", volume(shape.block), 1, kMaxThreads));
  TILEWORK_TRY(
      check("the size of a cluster", volume(shape.cluster), 1, kMaxCluster));
  return check("the size of shared memory", shape.sharedBytes, 0, 1 << 20);
}

/// A launch has dozens of checks, which would each pay for this frame.
[[gnu::noinline]] static void refuse(const char *message, const int64_t *values,
                                     int32_t count) {
  attempt([&](Device &) {
    return Status::invalid(fillHoles(message, values, count));
  });
}

void twrtRequire(int32_t holds, const char *message, const int64_t *values,
                 int32_t count) {
  if (!holds)
    refuse(message, values, count);
}

void *twrtBind(void *first, int64_t elementBytes,
               const int64_t *sizesAndStrides, int64_t rank) {
  // The array spans [lowest, end), counted in elements from the first one.
  int64_t lowest = 0, end = 1;
  for (int64_t dim = 0; dim < rank; ++dim) {
    int64_t size = sizesAndStrides[2 * dim],
            stride = sizesAndStrides[2 * dim + 1];
    if (size == 0)
      return first;
    (stride < 0 ? lowest : end) += (size - 1) * stride;
  }
  std::byte *data = static_cast<std::byte *>(first) + lowest * elementBytes;
  attempt([&](Device &device) {
    return device.bind(data, (end - lowest) * elementBytes);
  });
  return data - lowest * elementBytes;
}

int32_t twrtResidentCtas(const char *module, const char *kernel,
                         const LaunchShape *shape) {
  int64_t count = 0;
  attempt([&](Device &device) {
    return device.countResidentCtas({module, kernel}, *shape, count);
  });
  return static_cast<int32_t>(
      std::min(count, currentCall->options.maxCtas.value_or(count)));
}

int32_t twrtPartitions() { return currentCall->options.partitions; }

template <typename T>
static T *getArray(Status (Device::*get)(size_t, T *&), int64_t count) {
  constexpr int64_t kMaxCount = int64_t{1} << 40;
  T *array = nullptr;
  attempt([&](Device &device) {
    if (count < 0 || count > kMaxCount)
      return Status::invalid("a workspace cannot have ", count, " elements");
    return count == 0 ? Status() : (device.*get)(count, array);
  });
  return array;
}

int32_t *twrtCounters(int64_t count) {
  return getArray(&Device::getCounters, count);
}

float *twrtPartials(int64_t count) {
  return getArray(&Device::getPartials, count);
}

void *twrtAllocate(int64_t bytes) {
  constexpr int64_t kMaxBytes = int64_t{1} << 42;
  std::byte *data = nullptr;
  attempt([&](Device &device) {
    if (bytes < 0 || bytes > kMaxBytes)
      return Status::invalid("a temporary cannot have ", bytes, " bytes");
    // An empty one needs an address of its own too.
    return device.allocate(std::max<int64_t>(bytes, 1), data);
  });
  return data;
}

void twrtRelease(void *data) {
  currentCall->device.release(static_cast<std::byte *>(data));
}

void *twrtOpenLog(const char *const *texts) {
  attempt([](Device &device) { return device.openLog(currentCall->log); });
  currentCall->logTexts = texts;
  return currentCall->log.count;
}

void *twrtLogRecords() { return currentCall->log.records; }

void twrtEncodeTensorMap(TensorMap *map, const TensorMapSpec *spec) {
  twrtEncodeFloatTensorMap(map, spec, TensorMapSpec::kInteger);
}

void twrtEncodeFloatTensorMap(TensorMap *map, const TensorMapSpec *spec,
                              int32_t type) {
  attempt([&](Device &device) {
    return device.encodeTensorMap(
        *spec, static_cast<TensorMapSpec::FloatType>(type), *map);
  });
}

static Status launch(Device &device, const char *module, const char *kernel,
                     const LaunchShape &shape, void **parameters) {
  TILEWORK_TRY(checkShape(kernel, shape));
  Status status = device.launch({module, kernel}, shape, parameters);
  LogMemory log = std::exchange(currentCall->log, {});
  if (!log.records)
    return status;
  LogReader reader(log.records, currentCall->logTexts);
  TILEWORK_TRY(reader.checkForHang(kernel));
  std::vector<TraceEvent> *trace = currentCall->options.trace;
  return status.failed() || !trace ? status : reader.appendTrace(*trace);
}

void twrtLaunch(const char *module, const char *kernel,
                const LaunchShape *shape, void **parameters) {
  twrtLaunchFrom(nullptr, module, kernel, shape, parameters);
}

void twrtLaunchFrom(const char *where, const char *module, const char *kernel,
                    const LaunchShape *shape, void **parameters) {
  attempt([&](Device &device) {
    Status status = launch(device, module, kernel, *shape, parameters);
    if (status.getCode() != Status::Code::Invalid || !where)
      return status;
    return Status::invalid(status.getMessage(), "\n  ", where,
                           ": it is launched here");
  });
}
