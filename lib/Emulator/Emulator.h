//===- Emulator.h - Running device code without a GPU -----------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_EMULATOR_EMULATOR_H
#define TILEWORK_LIB_EMULATOR_EMULATOR_H

#include "ABI/Emulator.h"
#include "Emulator/Core/Limits.h"
#include "Runtime/Device.h"
#include "Runtime/HostWorkspace.h"

#include <functional>
#include <vector>

namespace tilework::emulator {

struct EmulatorOptions {
  static constexpr int64_t kMaxResidentCtas = 1024;

  /// How many CTAs run at once. One cluster always does.
  int64_t residentCtas = 8;
  /// 0 runs threads in turn and finishes each copy as late as possible. Any
  /// other seed picks a reproducible random order.
  uint64_t seed = 0;
  /// How many of those CTAs' places another kernel holds. A launch is planned
  /// without knowing this.
  int64_t heldCtas = 0;
  /// Whether the last cluster of a grid starts first.
  bool startsBackwards = false;
  /// Whether to check that every access is ordered, fenced and initialized.
  bool sanitizes = false;
  /// The starts of arrays that hold nothing until the kernel writes them.
  std::vector<const void *> outputs;
};

/// A range of host memory that a launch may use.
struct Buffer {
  std::byte *data;
  size_t bytes;
  bool isInitialized = true;
};

/// Runs kernels that `tw-lower-to-emulator` has prepared, each thread on a
/// fiber of the calling thread. A launch returns when the kernel has ended.
class EmulatorDevice : public Device {
public:
  /// Returns null for an unknown kernel.
  using FindKernel = std::function<KernelEntry(KernelName)>;

  EmulatorDevice(FindKernel findKernel, EmulatorOptions options,
                 Limits limits = {})
      : findKernel(std::move(findKernel)), options(std::move(options)),
        limits(limits) {}

  Status bind(std::byte *&data, size_t bytes) override;
  Status getCounters(size_t count, int32_t *&counters) override;
  Status getPartials(size_t count, float *&partials) override;
  Status allocate(size_t bytes, std::byte *&data) override {
    return workspace.addTemporary(bytes, data);
  }
  void release(std::byte *data) override { workspace.removeTemporary(data); }
  Status openLog(LogMemory &log) override;
  Status countResidentCtas(KernelName kernel, const LaunchShape &shape,
                           int64_t &count) override;
  Status encodeTensorMap(const TensorMapSpec &spec,
                         TensorMapSpec::FloatType floatType,
                         TensorMap &map) override;
  Status launch(KernelName kernel, const LaunchShape &shape,
                void **parameters) override;

private:
  FindKernel findKernel;
  EmulatorOptions options;
  Limits limits;
  std::vector<Buffer> buffers;
  HostWorkspace workspace;
  std::vector<const void *> partialSums;
  int32_t logCount = 0;
  std::vector<LogRecord> logRecords;
};

} // namespace tilework::emulator

#endif // TILEWORK_LIB_EMULATOR_EMULATOR_H
