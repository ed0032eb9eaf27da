//===- MockDriver.cpp - A CUDA driver that runs nothing -------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// It has a GPU of 132 SMs and prints what it is asked to do. It lacks every
// function that allocates or waits, so calling one is an error. MOCK_GPU makes
// the GPU `none`, `old` or `full`.
//
//===----------------------------------------------------------------------===//

#include "Runtime/CudaDriver.h"

#include <cstdio>
#include <cstdlib>

using namespace tilework::cuda;

static constexpr int kSmCount = 132;

static bool isGpu(std::string_view state) {
  const char *chosen = std::getenv("MOCK_GPU");
  return chosen && state == chosen;
}

template <typename T>
static int give(T *result, T value) {
  *result = value;
  return 0;
}

static int giveHandle(void **handle) { return give<void *>(handle, stdout); }

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
extern "C" {
int cuInit(unsigned) { return isGpu("none") ? kErrorNoDevice : 0; }
int cuDeviceGet(int *device, int ordinal) {
  return ordinal == 0 ? give(device, 0) : kErrorInvalidDevice;
}
int cuDeviceGetAttribute(int *value, int attribute, int) {
  if (attribute == kAttributeSmCount)
    return give(value, kSmCount);
  int major = isGpu("old") ? 7 : 9;
  return give(value, attribute == kAttributeCapabilityMajor ? major : 0);
}
int cuDevicePrimaryCtxRetain(void **context, int) {
  return isGpu("full") ? kErrorOutOfMemory : giveHandle(context);
}
int cuCtxPushCurrent_v2(void *) { return 0; }
int cuCtxPopCurrent_v2(void **context) { return giveHandle(context); }

int cuModuleLoadDataEx(void **module, const char *image, unsigned, int *,
                       void **) {
  std::printf("load %s\n", *image == '\x7F' ? "cubin" : "PTX");
  return giveHandle(module);
}
int cuModuleGetFunction(void **function, void *, const char *) {
  return giveHandle(function);
}
int cuFuncSetAttribute(void *, int, int) { return 0; }
int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *count, void *, int,
                                                size_t) {
  return give(count, 1);
}
int cuOccupancyMaxActiveClusters(int *count, void *,
                                 const LaunchConfig *config) {
  return give(count,
              kSmCount / static_cast<int>(config->grid[0] * config->grid[1]));
}
int cuTensorMapEncodeTiled() { return 0; }

int cuMemsetD32Async(void *address, unsigned value, size_t count, void *) {
  std::printf("set %zu words at %p to %u\n", count, address, value);
  return 0;
}
int cuLaunchKernelEx(const LaunchConfig *config, void *, void **, void **) {
  std::printf("launch %u CTAs on %p", config->grid[0] * config->grid[1],
              config->stream);
  for (unsigned index = 0; index < config->numAttributes; ++index)
    if (config->attributes[index].id == kLaunchProgrammaticSerialization)
      std::printf(" with PDL");
  std::printf("\n");
  return 0;
}
}
// NOLINTEND(readability-identifier-naming)
