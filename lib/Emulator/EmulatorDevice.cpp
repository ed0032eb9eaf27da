//===- EmulatorDevice.cpp - Running device code without a GPU -------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine.h"

#include <utility>

using namespace tilework;
using namespace tilework::emulator;

Status EmulatorDevice::bind(std::byte *&data, size_t bytes) {
  buffers.push_back({data, bytes});
  return {};
}

Status EmulatorDevice::countResidentCtas(KernelName, const LaunchShape &shape,
                                         int64_t &count) {
  int64_t clusterSize = volume(shape.cluster);
  count =
      std::max<int64_t>(1, options.residentCtas / clusterSize) * clusterSize;
  return {};
}

Status EmulatorDevice::launch(KernelName kernel, const LaunchShape &shape,
                              void **parameters) {
  KernelEntry entry = findKernel(kernel);
  if (!entry)
    return Status::invalid("the program has no code for @", kernel.module,
                           "::@", kernel.function);
  return Machine(entry, parameters, shape, options, std::exchange(buffers, {}))
      .run();
}
