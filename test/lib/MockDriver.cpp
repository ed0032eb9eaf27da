//===- MockDriver.cpp - A CUDA driver that runs nothing -------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// It has a GPU of 132 SMs and prints what it is asked to do. MOCK_GPU makes the
// GPU `none`, `old` or `full`. Allocating or waiting is an error, unless the
// GPU is `roomy`. Its memory is then the host's. A function or a stream works
// only in its own context, and the handle of a destroyed context comes back.
// MOCK_DRIVER=12.0 answers no call about green contexts, and 12.8 refuses
// `cuStreamGetCtx` for their streams.
//
//===----------------------------------------------------------------------===//

#include "Runtime/CudaDriver.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <utility>
#include <vector>

using namespace tilework::cuda;

static constexpr int kSmCount = 132;

static constexpr int kErrorInvalidContext = 201, kErrorInvalidHandle = 400,
                     kErrorNotSupported = 801;

static bool isSet(const char *variable, std::string_view value) {
  const char *chosen = std::getenv(variable);
  return chosen && value == chosen;
}

static bool isGpu(std::string_view state) { return isSet("MOCK_GPU", state); }

template <typename T>
static int give(T *result, T value) {
  *result = value;
  return 0;
}

static int giveHandle(void **handle) { return give<void *>(handle, stdout); }

namespace {
/// What belongs to the graph that is being captured.
struct OwnedObject {
  void *data;
  void (*destroy)(void *);
};

struct MockContext {
  /// 0 while there is no such context.
  uint64_t id = 0;
  int device = 0, smCount = kSmCount;
};
} // namespace

static MockContext contexts[4];
static MockContext *const primary = &contexts[0];
static uint64_t numContexts = 0;
// Arrays, because a test counts the allocations of a launch.
static thread_local MockContext *contextStack[8];
static thread_local int stackDepth = 0;
static std::map<void *, MockContext *> streamOwners;

static MockContext *getCurrent() { return contextStack[stackDepth]; }

/// A handle that the test has made up is a stream of the current context.
static MockContext *getOwner(void *stream) {
  auto found = streamOwners.find(stream);
  return found == streamOwners.end() ? getCurrent() : found->second;
}

/// Modules and functions are the id of their context.
static void *getCodeHandle(const MockContext *context) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<void *>(context->id);
}

static int createContext(MockContext **context, int device, int smCount) {
  *context = std::find_if(primary + 1, std::end(contexts),
                          [](const MockContext &slot) { return !slot.id; });
  return give(*context, {++numContexts, device, smCount});
}

static std::vector<OwnedObject> graphObjects;
static uint64_t numCaptures = 0;
static void *capturedStream = nullptr;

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
int cuDevicePrimaryCtxRetain(MockContext **context, int) {
  if (isGpu("full"))
    return kErrorOutOfMemory;
  if (!primary->id)
    primary->id = ++numContexts;
  return give(context, primary);
}
int cuCtxPushCurrent_v2(MockContext *context) {
  return give(&contextStack[++stackDepth], context);
}
int cuCtxPopCurrent_v2(MockContext **context) {
  return stackDepth ? give(context, contextStack[stackDepth--])
                    : kErrorInvalidContext;
}
int cuCtxGetCurrent(MockContext **context) {
  return give(context, getCurrent());
}
int cuCtxGetDevice(int *device) {
  return getCurrent() ? give(device, getCurrent()->device)
                      : kErrorInvalidContext;
}
int cuCtxGetId(MockContext *context, uint64_t *id) {
  return give(id, context->id);
}
int cuCtxCreate_v2(MockContext **context, unsigned, int device) {
  createContext(context, device, kSmCount);
  return cuCtxPushCurrent_v2(*context);
}
int cuCtxDestroy_v2(MockContext *context) {
  if (context == getCurrent())
    --stackDepth;
  return give(context, {});
}

/// Takes a count of SMs in place of a descriptor.
int cuGreenCtxCreate(MockContext **green, const int *smCount, int device,
                     unsigned) {
  return createContext(green, device, *smCount);
}
int cuCtxFromGreenCtx(MockContext **context, MockContext *green) {
  return give(context, green);
}
int cuCtxGetDevResource(MockContext *context, SmResource *resource, int) {
  return isSet("MOCK_DRIVER", "12.0")
             ? kErrorNotSupported
             : give<unsigned>(&resource->smCount, context->smCount);
}
int cuGreenCtxStreamCreate(void **stream, MockContext *green, unsigned, int) {
  streamOwners[green] = green;
  return give<void *>(stream, green);
}
int cuStreamGetCtx(void *stream, MockContext **context) {
  MockContext *owner = getOwner(stream);
  if (!owner)
    return kErrorInvalidContext;
  return owner->smCount < kSmCount && isSet("MOCK_DRIVER", "12.8")
             ? kErrorNotSupported
             : give(context, owner);
}
int cuStreamGetGreenCtx(void *stream, MockContext **green) {
  MockContext *owner = getOwner(stream);
  return give(green, owner && owner->smCount < kSmCount ? owner : nullptr);
}

int cuModuleLoadDataEx(void **module, const char *image, unsigned, int *,
                       void **) {
  std::printf("load %s\n", *image == '\x7F' ? "cubin" : "PTX");
  return give(module, getCodeHandle(getCurrent()));
}
int cuModuleGetFunction(void **function, void *module, const char *) {
  return give(function, module);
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

int cuMemAlloc_v2(void **data, size_t bytes) {
  if (!isGpu("roomy"))
    return kErrorOutOfMemory;
  std::printf("allocate %zu bytes\n", bytes);
  std::fill_n(static_cast<char *>(*data = std::malloc(bytes)), bytes, 0x55);
  return 0;
}
int cuMemcpyHtoD_v2(void *to, const void *from, size_t bytes) {
  std::printf("copy %zu bytes\n", bytes);
  std::copy_n(static_cast<const char *>(from), bytes, static_cast<char *>(to));
  return 0;
}
int cuMemFree_v2(void *data) {
  std::printf("free\n");
  std::free(data);
  return 0;
}
int cuMemsetD32Async(unsigned *address, unsigned value, size_t count, void *) {
  if (isGpu("roomy"))
    std::fill_n(address, count, value);
  else
    std::printf("set %zu words at %p to %u\n", count,
                static_cast<void *>(address), value);
  return 0;
}

int cuStreamCreate(void **stream, unsigned) {
  return cuGreenCtxStreamCreate(stream, getCurrent(), 0, 0);
}
int cuStreamDestroy_v2(void *) { return 0; }
int cuStreamGetId(void *stream, uint64_t *id) {
  return give<uint64_t>(id, reinterpret_cast<uintptr_t>(stream));
}
int cuStreamSynchronize(void *) {
  std::printf("wait\n");
  return isGpu("roomy") ? 0 : kErrorInvalidDevice;
}

int cuThreadExchangeStreamCaptureMode(int *) { return 0; }
int cuStreamBeginCapture_v2(void *stream, int) {
  ++numCaptures;
  return give(&capturedStream, stream);
}
int cuStreamEndCapture(void *, void **graph) {
  capturedStream = nullptr;
  return giveHandle(graph);
}
int cuStreamGetCaptureInfo_v2(void *stream, int *state, uint64_t *id,
                              void **graph, void *, size_t *) {
  *state = stream && stream == capturedStream ? kCaptureActive : 0;
  *id = numCaptures;
  return giveHandle(graph);
}
int cuUserObjectCreate(void **object, void *data, void (*destroy)(void *),
                       unsigned, unsigned) {
  graphObjects.push_back({data, destroy});
  return giveHandle(object);
}
int cuGraphRetainUserObject(void *, void *, unsigned, unsigned) { return 0; }
int cuGraphDestroy(void *) {
  for (auto [data, destroy] : std::exchange(graphObjects, {}))
    destroy(data);
  return 0;
}

int cuLaunchKernelEx(const LaunchConfig *config, void *function, void **,
                     void **) {
  if (function != getCodeHandle(getOwner(config->stream)))
    return kErrorInvalidHandle;
  if (isGpu("roomy"))
    return 0;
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
