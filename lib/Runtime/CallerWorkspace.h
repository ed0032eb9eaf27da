//===- CallerWorkspace.h - A library's view of the GPU ----------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_RUNTIME_CALLERWORKSPACE_H
#define TILEWORK_LIB_RUNTIME_CALLERWORKSPACE_H

#include "Device.h"

#include <vector>

namespace tilework {

/// A library's constant arrays, and their copy on the GPU.
struct Constants {
  const std::byte *begin = nullptr, *end = nullptr;
  std::byte *copy = nullptr;
};

/// Takes temporaries and the arrays of `tw.workspace` from the caller's memory.
///
/// Counters have its start to themselves, whatever the problem, so they stay
/// zero. Any that do not fit there are cleared on the stream. A stream orders
/// its launches, so a later one may reuse what an earlier one is done with.
class CallerWorkspace : public Device {
public:
  static constexpr size_t kCounterBytes = 65536;

  /// Without a capacity, this only measures, and launches nothing.
  CallerWorkspace(Device &gpu, std::optional<size_t> capacity, void *memory,
                  void *stream, Constants constants)
      : gpu(gpu), capacity(capacity), memory(static_cast<std::byte *>(memory)),
        stream(stream), constants(constants) {}

  size_t getUsedBytes() const { return used; }
  /// Fails unless the memory is aligned, and has that many bytes.
  Status checkRoom(size_t bytes) const;

  Status getCounters(size_t count, int32_t *&counters) override;
  Status getPartials(size_t count, float *&partials) override;
  Status allocate(size_t bytes, std::byte *&data) override;
  void release(std::byte *data) override;
  Status bind(std::byte *&data, size_t bytes) override;
  Status launch(KernelName kernel, const LaunchShape &shape,
                void **parameters) override;

  Status openLog(LogMemory &log) override { return gpu.openLog(log); }
  Status countResidentCtas(KernelName kernel, const LaunchShape &shape,
                           int64_t &count) override {
    return gpu.countResidentCtas(kernel, shape, count);
  }
  Status encodeTensorMap(const TensorMapSpec &spec,
                         TensorMapSpec::FloatType floatType,
                         TensorMap &map) override {
    return capacity ? gpu.encodeTensorMap(spec, floatType, map) : Status();
  }

private:
  struct Range {
    size_t begin, end;
  };

  template <typename T>
  Status take(size_t &cursor, size_t bytes, T *&array);
  /// Takes memory for the next launch alone.
  template <typename T>
  Status takeScratch(size_t bytes, T *&array);

  Device &gpu;
  std::optional<size_t> capacity;
  std::byte *memory;
  void *stream;
  Constants constants;
  /// In the order of their addresses.
  std::vector<Range> temporaries;
  size_t countersEnd = 0, scratchEnd = kCounterBytes, used = 0;
};

} // namespace tilework

#endif // TILEWORK_LIB_RUNTIME_CALLERWORKSPACE_H
