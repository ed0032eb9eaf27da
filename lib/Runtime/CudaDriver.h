//===- CudaDriver.h - The CUDA driver, loaded at run time -------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_RUNTIME_CUDADRIVER_H
#define TILEWORK_LIB_RUNTIME_CUDADRIVER_H

// Declares the few parts of the driver API that we use, so that building needs
// no CUDA toolkit.

#include "tilework/ABI/Runtime.h"
#include "tilework/ABI/Status.h"

#include <cstddef>

namespace tilework::cuda {

using Context = struct ContextHandle *;
using Function = struct FunctionHandle *;
using GreenContext = struct GreenContextHandle *;
using Graph = struct GraphHandle *;
using UserObject = struct UserObjectHandle *;
using Module = struct ModuleHandle *;

constexpr int kErrorOutOfMemory = 2;
constexpr int kErrorNoDevice = 100;
constexpr int kErrorInvalidDevice = 101;
constexpr int kErrorUnsupportedPtx = 222;
constexpr int kAttributeSmCount = 16;
constexpr int kAttributeCapabilityMajor = 75;
constexpr int kAttributeCapabilityMinor = 76;
constexpr int kFunctionMaxDynamicSharedBytes = 8;
constexpr int kJitErrorLog = 5;
constexpr int kJitErrorLogSize = 6;
constexpr int kLaunchCooperative = 2;
constexpr int kLaunchClusterDimension = 4;
constexpr int kLaunchProgrammaticSerialization = 6;
constexpr int kCaptureActive = 1;
constexpr int kCaptureModeRelaxed = 2;
constexpr unsigned kStreamNonBlocking = 1;
constexpr unsigned kUserObjectNoDestructorSync = 1;
constexpr unsigned kUserObjectMove = 1;
constexpr int kL2Promotion128Bytes = 2;
constexpr int kResourceSms = 1;

/// `CUlaunchAttribute`
struct LaunchAttribute {
  int id;
  alignas(8) unsigned values[16];
};

/// `CUlaunchConfig`
struct LaunchConfig {
  unsigned grid[3];
  unsigned block[3];
  unsigned sharedBytes;
  void *stream;
  LaunchAttribute *attributes;
  unsigned numAttributes;
};

/// `CUdevResource`, of the type `kResourceSms`
struct SmResource {
  int type;
  std::byte internal[92];
  unsigned smCount;
  std::byte rest[44];
};

void *findSymbol(const char *symbol);
Status describeMissing(const char *symbol);
Status describeError(const char *symbol, int result);

/// One function of the driver. Calling it checks its result.
template <typename... Args>
class Call {
public:
  explicit Call(const char *symbol) : symbol(symbol) {}
  Status operator()(Args... args) const {
    if (!address)
      return describeMissing(symbol);
    int result = reinterpret_cast<int (*)(Args...)>(address)(args...);
    return result == 0 ? Status() : describeError(symbol, result);
  }
  /// For a function that may be missing, or whose failure is an answer.
  bool succeeds(Args... args) const {
    return address && reinterpret_cast<int (*)(Args...)>(address)(args...) == 0;
  }

private:
  const char *symbol;
  void *address = findSymbol(symbol);
};

struct Driver {
  /// Returns the driver. If there is none, each call fails and says so.
  static const Driver &get();

  Call<unsigned> init{"cuInit"};
  Call<int *, int> getDevice{"cuDeviceGet"};
  Call<int *, int, int> getAttribute{"cuDeviceGetAttribute"};
  Call<Context *, int> retainPrimaryContext{"cuDevicePrimaryCtxRetain"};
  Call<Context *> getContext{"cuCtxGetCurrent"};
  Call<int *> getContextDevice{"cuCtxGetDevice"};
  Call<Context, uint64_t *> getContextId{"cuCtxGetId"};
  Call<void *, Context *> getStreamContext{"cuStreamGetCtx"};
  Call<Context> pushContext{"cuCtxPushCurrent_v2"};
  Call<Context *> popContext{"cuCtxPopCurrent_v2"};
  Call<Module *, const void *, unsigned, int *, void **> loadModule{
      "cuModuleLoadDataEx"};
  Call<Function *, Module, const char *> getFunction{"cuModuleGetFunction"};
  Call<Function, int, int> setFunctionAttribute{"cuFuncSetAttribute"};
  Call<int *, Function, int, size_t> countCtasPerSm{
      "cuOccupancyMaxActiveBlocksPerMultiprocessor"};
  Call<int *, Function, const LaunchConfig *> countClusters{
      "cuOccupancyMaxActiveClusters"};
  Call<TensorMap *, int, uint32_t, int64_t, const int64_t *, const int64_t *,
       const uint32_t *, const uint32_t *, int, int, int, int>
      encodeTensorMap{"cuTensorMapEncodeTiled"};
  Call<const LaunchConfig *, Function, void **, void **> launch{
      "cuLaunchKernelEx"};
  Call<void *> synchronize{"cuStreamSynchronize"};
  Call<void **, unsigned> createStream{"cuStreamCreate"};
  Call<void *> destroyStream{"cuStreamDestroy_v2"};
  Call<void *, uint64_t *> getStreamId{"cuStreamGetId"};
  Call<void *, int *, uint64_t *, Graph *, void *, size_t *> getCaptureInfo{
      "cuStreamGetCaptureInfo_v2"};
  Call<int *> exchangeCaptureMode{"cuThreadExchangeStreamCaptureMode"};
  Call<UserObject *, void *, void (*)(void *), unsigned, unsigned>
      createUserObject{"cuUserObjectCreate"};
  Call<Graph, UserObject, unsigned, unsigned> retainUserObject{
      "cuGraphRetainUserObject"};
  Call<std::byte *, unsigned, size_t, void *> fillWords{"cuMemsetD32Async"};
  Call<std::byte **, size_t> allocate{"cuMemAlloc_v2"};
  Call<std::byte *> free{"cuMemFree_v2"};
  Call<std::byte **, size_t> allocateOnHost{"cuMemAllocHost_v2"};
  Call<std::byte *> freeOnHost{"cuMemFreeHost"};
  Call<std::byte *, const std::byte *, size_t> copyToDevice{"cuMemcpyHtoD_v2"};
  Call<std::byte *, const std::byte *, size_t> copyToHost{"cuMemcpyDtoH_v2"};

  // These came with green contexts, in CUDA 12.4.
  Call<void *, GreenContext *> getStreamGreenContext{"cuStreamGetGreenCtx"};
  Call<Context *, GreenContext> convertGreenContext{"cuCtxFromGreenCtx"};
  Call<Context, SmResource *, int> getContextResource{"cuCtxGetDevResource"};
};

/// Calls `work`, which may allocate and synchronize although a stream is being
/// captured.
template <typename Work>
Status runBesideCaptures(Work work) {
  int mode = kCaptureModeRelaxed;
  TILEWORK_TRY(Driver::get().exchangeCaptureMode(&mode));
  Status status = work();
  TILEWORK_TRY(Driver::get().exchangeCaptureMode(&mode));
  return status;
}

} // namespace tilework::cuda

#endif // TILEWORK_LIB_RUNTIME_CUDADRIVER_H
