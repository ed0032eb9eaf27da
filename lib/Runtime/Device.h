//===- Device.h - What host code launches kernels on ------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_RUNTIME_DEVICE_H
#define TILEWORK_LIB_RUNTIME_DEVICE_H

#include "ABI/Log.h"
#include "tilework/ABI/Runtime.h"
#include "tilework/ABI/Status.h"
#include "tilework/Runtime/Plan.h"

#include <cstddef>
#include <optional>
#include <string_view>

namespace tilework {

/// A function in a `gpu.module`.
struct KernelName {
  std::string_view module;
  std::string_view function;
};

inline int64_t volume(const int64_t (&extents)[3]) {
  return extents[0] * extents[1] * extents[2];
}

/// A GPU or the emulator, with a program's kernels, for the length of one call
/// of host code.
class Device {
public:
  /// That of the memory which a device gives out.
  static constexpr size_t kAlignment = 256;

  virtual ~Device() = default;

  /// Notes that the next launch uses `bytes` bytes at `data`, and points `data`
  /// at where the device sees them.
  virtual Status bind(std::byte *&data, size_t bytes) = 0;
  /// Return the two arrays of `tw.workspace` for the next launch.
  virtual Status getCounters(size_t count, int32_t *&counters) = 0;
  virtual Status getPartials(size_t count, float *&partials) = 0;
  /// Gives out memory for a temporary, which only kernels access. What is not
  /// released goes with this object.
  virtual Status allocate(size_t bytes, std::byte *&data) = 0;
  virtual void release(std::byte *data) = 0;
  /// Returns an empty log. The next launch then returns once its kernel has
  /// ended.
  virtual Status openLog(LogMemory &log) = 0;

  /// Counts the CTAs, in whole clusters, that can run at once.
  virtual Status countResidentCtas(KernelName kernel, const LaunchShape &shape,
                                   int64_t &count) = 0;
  virtual Status encodeTensorMap(const TensorMapSpec &spec,
                                 TensorMapSpec::FloatType floatType,
                                 TensorMap &map) = 0;
  /// Launches a grid, which may be empty, and ends the bindings.
  virtual Status launch(KernelName kernel, const LaunchShape &shape,
                        void **parameters) = 0;
};

/// Calls `function` with its launches going to `device`.
Status runHostFunction(HostFunction function, void **arguments, Device &device,
                       const PlanOptions &options);

} // namespace tilework

#endif // TILEWORK_LIB_RUNTIME_DEVICE_H
