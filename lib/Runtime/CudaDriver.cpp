//===- CudaDriver.cpp - The CUDA driver, loaded at run time ---------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CudaDriver.h"

#include <dlfcn.h>

using namespace tilework;

static constexpr char kLibrary[] = "libcuda.so.1";

static void *getLibrary() {
  static void *library = dlopen(kLibrary, RTLD_NOW | RTLD_LOCAL);
  return library;
}

void *cuda::findSymbol(const char *symbol) {
  return getLibrary() ? dlsym(getLibrary(), symbol) : nullptr;
}

Status cuda::describeMissing(const char *symbol) {
  if (!getLibrary())
    return Status::failure(
        "cannot load ", kLibrary,
        "; install the NVIDIA driver, or run on the emulator");
  return Status::failure("the NVIDIA driver lacks ", symbol,
                         "; update it to one for CUDA 12 or later");
}

static const char *advise(int result) {
  switch (result) {
  case cuda::kErrorOutOfMemory:
    return "; free GPU memory, or make the problem smaller";
  case cuda::kErrorNoDevice:
  case cuda::kErrorInvalidDevice:
    return "; check nvidia-smi and CUDA_VISIBLE_DEVICES, or run on the "
           "emulator";
  case cuda::kErrorUnsupportedPtx:
    return "; update the NVIDIA driver";
  default:
    return "";
  }
}

Status cuda::describeError(const char *symbol, int result) {
  auto lookUp = [&](const char *function) {
    const char *text = nullptr;
    if (void *address = findSymbol(function))
      reinterpret_cast<int (*)(int, const char **)>(address)(result, &text);
    return text ? text : "unknown";
  };
  return Status::failure(symbol, " failed: ", lookUp("cuGetErrorString"), " (",
                         lookUp("cuGetErrorName"), ")", advise(result));
}

const cuda::Driver &cuda::Driver::get() {
  static const Driver driver;
  return driver;
}
