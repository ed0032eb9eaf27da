//===- GpuProgram.cpp - Running on an NVIDIA GPU --------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Runtime/GpuProgram.h"

#include "CounterPool.h"
#include "CudaDriver.h"
#include "Device.h"
#include "DeviceMemory.h"
#include "GpuLog.h"
#include "HostMirror.h"
#include "HostWorkspace.h"
#include "LaunchContext.h"
#include "Placeholder.h"

#include <array>
#include <charconv>
#include <mutex>

using namespace tilework;
using namespace tilework::cuda;

static const Driver &driver() { return Driver::get(); }

static Status openGpu(int ordinal, int &handle, GpuInfo &info) {
  TILEWORK_TRY(driver().init(0));
  TILEWORK_TRY(driver().getDevice(&handle, ordinal));
  int major = 0, minor = 0;
  TILEWORK_TRY(
      driver().getAttribute(&major, kAttributeCapabilityMajor, handle));
  TILEWORK_TRY(
      driver().getAttribute(&minor, kAttributeCapabilityMinor, handle));
  info.capability = 10 * major + minor;
  return driver().getAttribute(&info.smCount, kAttributeSmCount, handle);
}

Status tilework::queryGpu(int ordinal, GpuInfo &info) {
  int handle = 0;
  return openGpu(ordinal, handle, info);
}

bool tilework::runsOn(std::string_view target, const GpuInfo &gpu) {
  constexpr std::string_view kPrefix = "sm_";
  if (target.substr(0, kPrefix.size()) != kPrefix)
    return false;
  target = target.substr(0, target.find('+'));
  int capability = 0;
  std::from_chars(target.data() + kPrefix.size(), target.data() + target.size(),
                  capability);
  return target.back() == 'a' ? gpu.capability == capability
                              : gpu.capability >= capability;
}

namespace {
struct LoadedKernel {
  Function function = nullptr;
  int64_t allowedSharedBytes = 0;
  /// By threads, shared bytes and cluster size.
  std::map<std::array<int64_t, 3>, int64_t> residentCtas;
  KernelCounters counters;
};

struct LoadedModule {
  Module module = nullptr;
  std::map<std::string, LoadedKernel, std::less<>> kernels;
};

/// A program in one context.
struct LoadedProgram {
  uint64_t context = 0;
  GpuInfo info;
  /// The SMs of the context, which may be fewer than those of its GPU.
  int smCount = 0;
  std::map<std::string, LoadedModule, std::less<>> modules;
  /// For host code that gets a workspace without planning a kernel's grid.
  KernelCounters counters;
};

struct OpenGpu {
  int handle = 0;
  GpuInfo info;
  /// Null until a launch needs it, because retaining it may create it.
  Context primary = nullptr;
  /// By the id of the context.
  std::map<uint64_t, LoadedProgram> programs;
};
} // namespace

struct GpuProgram::State {
  Images images;
  std::string target;
  std::mutex mutex;
  std::map<int, OpenGpu> byOrdinal;
};

/// Allocates only if the name is new.
template <typename Map>
static typename Map::reference findOrAdd(Map &map, std::string_view name) {
  auto found = map.find(name);
  return found != map.end() ? *found
                            : *map.try_emplace(std::string(name)).first;
}

static Status loadImage(const GpuImage &image, Module &module) {
  if (!image.cubin.empty() &&
      !driver()
           .loadModule(&module, image.cubin.data(), 0, nullptr, nullptr)
           .failed())
    return {};
  std::array<char, 4096> log{};
  int options[] = {kJitErrorLog, kJitErrorLogSize};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes sizes this way.
  void *values[] = {log.data(), reinterpret_cast<void *>(log.size() - 1)};
  Status status =
      driver().loadModule(&module, image.ptx.c_str(), 2, options, values);
  return status.failed()
             ? Status::failure(status.getMessage(), "\n", log.data())
             : status;
}

namespace {
class GpuDevice : public Device {
public:
  GpuDevice(GpuProgram::State &state, LoadedProgram &program,
            const GpuOptions &options)
      : state(state), program(program), options(options) {}

  Status bind(std::byte *&data, size_t bytes) override {
    return options.hostMemory && !temporaries.contains(data)
               ? mirror.add(data, bytes)
               : Status();
  }

  Status allocate(size_t bytes, std::byte *&data) override {
    if (options.hostMemory)
      return temporaries.allocate(bytes, data);
    data = static_cast<std::byte *>(options.allocate ? options.allocate(bytes)
                                                     : nullptr);
    return data ? Status()
                : Status::failure("cannot get ", bytes,
                                  " bytes of GPU memory for a temporary");
  }
  void release(std::byte *data) override { temporaries.release(data); }

  Status getCounters(size_t count, int32_t *&counters) override {
    if (options.hostMemory)
      return workspace.getCounters(count, counters);
    return (planned ? planned->counters : program.counters)
        .find(program.context, options.stream, numCounterArrays++, count,
              counters);
  }

  Status getPartials(size_t count, float *&partials) override {
    if (options.hostMemory)
      return workspace.getPartials(count, partials);
    size_t bytes = count * sizeof(float);
    partials = static_cast<float *>(options.allocate ? options.allocate(bytes)
                                                     : nullptr);
    return partials ? Status()
                    : Status::failure("cannot get ", bytes,
                                      " bytes of GPU memory for partial sums; "
                                      "free some, or do not split K");
  }

  Status openLog(LogMemory &memory) override {
    return log.open(options.stream, memory);
  }

  Status countResidentCtas(KernelName name, const LaunchShape &shape,
                           int64_t &count) override {
    std::scoped_lock lock(state.mutex);
    LoadedKernel *kernel = nullptr;
    TILEWORK_TRY(load(name, shape, kernel));
    planned = kernel;
    int64_t &known = kernel->residentCtas[{
        volume(shape.block), shape.sharedBytes, volume(shape.cluster)}];
    if (known == 0)
      TILEWORK_TRY(queryResidentCtas(kernel->function, shape, known));
    count = known;
    if (count == 0)
      return Status::failure("not even one cluster of @", name.function,
                             " fits on the ", program.smCount,
                             " SMs of this context");
    return {};
  }

  Status encodeTensorMap(const TensorMapSpec &spec,
                         TensorMapSpec::FloatType floatType,
                         TensorMap &map) override {
    std::array<uint32_t, TensorMapSpec::kMaxRank> box{}, steps{};
    std::copy_n(spec.box, box.size(), box.begin());
    if (spec.lines != 0)
      box[spec.getLoweredDim()] = spec.lines;
    steps.fill(1);
    // The driver numbers unsigned types and swizzles by the log of their width.
    int type = floatType == TensorMapSpec::kInteger
                   ? __builtin_ctzll(spec.elementBytes)
                   : static_cast<int>(floatType);
    int swizzle =
        __builtin_ctzll(spec.swizzleBytes / TensorMapSpec::kAlignment);
    int64_t address = spec.address;
    if (address == TensorMapSpec::kNowhere)
      TILEWORK_TRY(findPlaceholder(program.context, address));
    return driver().encodeTensorMap(&map, type, spec.rank, address, spec.sizes,
                                    spec.strides, box.data(), steps.data(),
                                    /*interleave=*/0, swizzle,
                                    kL2Promotion128Bytes,
                                    /*fillWithNaN=*/0);
  }

  Status launch(KernelName name, const LaunchShape &shape,
                void **parameters) override {
    planned = nullptr;
    numCounterArrays = 0;
    if (volume(shape.grid) > 0) {
      LoadedKernel *kernel = nullptr;
      {
        std::scoped_lock lock(state.mutex);
        TILEWORK_TRY(load(name, shape, kernel));
      }
      LaunchConfig config = configure(shape);
      TILEWORK_TRY(
          driver().launch(&config, kernel->function, parameters, nullptr));
    }
    if (!options.hostMemory && !log.isOpen())
      return {};
    TILEWORK_TRY(driver().synchronize(options.stream));
    TILEWORK_TRY(mirror.finish());
    return workspace.finish();
  }

private:
  Status queryResidentCtas(Function function, const LaunchShape &shape,
                           int64_t &count) {
    int64_t clusterSize = volume(shape.cluster), most = INT64_MAX;
    if (clusterSize > 1) {
      // Clusters do not span GPCs, so fewer CTAs may fit than SMs suggest.
      int clusters = 0;
      LaunchConfig config = configure(shape);
      TILEWORK_TRY(driver().countClusters(&clusters, function, &config));
      most = clusters * clusterSize;
    }
    // The driver does not promise to count only a green context's clusters.
    if (clusterSize == 1 || program.smCount < program.info.smCount) {
      int perSm = 0;
      TILEWORK_TRY(driver().countCtasPerSm(
          &perSm, function, static_cast<int>(volume(shape.block)),
          shape.sharedBytes));
      most = std::min(most, int64_t{perSm} * program.smCount);
    }
    count = most - most % clusterSize;
    return {};
  }

  /// Needs the program's lock.
  Status load(KernelName name, const LaunchShape &shape,
              LoadedKernel *&kernel) {
    LoadedModule &module = findOrAdd(program.modules, name.module).second;
    if (!module.module) {
      auto image = state.images.find(name.module);
      if (image == state.images.end())
        return Status::invalid("the program has no code for @", name.module);
      TILEWORK_TRY(loadImage(image->second, module.module));
    }
    auto &[function, loaded] = findOrAdd(module.kernels, name.function);
    kernel = &loaded;
    if (!kernel->function)
      TILEWORK_TRY(driver().getFunction(&kernel->function, module.module,
                                        function.c_str()));
    if (shape.sharedBytes > kernel->allowedSharedBytes) {
      Status status = driver().setFunctionAttribute(
          kernel->function, kFunctionMaxDynamicSharedBytes,
          static_cast<int>(shape.sharedBytes));
      if (status.failed())
        return Status::failure(
            "cannot give @", name.function, " its ", shape.sharedBytes,
            " bytes of shared memory; it is compiled for ", state.target,
            ", and this GPU is an sm_", program.info.capability, " (",
            status.getMessage(), ")");
      kernel->allowedSharedBytes = shape.sharedBytes;
    }
    return {};
  }

  LaunchConfig configure(const LaunchShape &shape) {
    LaunchConfig config{};
    std::copy_n(shape.grid, 3, config.grid);
    std::copy_n(shape.block, 3, config.block);
    config.sharedBytes = shape.sharedBytes;
    config.stream = options.stream;
    config.attributes = attributes.data();
    if (volume(shape.cluster) > 1) {
      LaunchAttribute &cluster =
          attributes[config.numAttributes++] = {kLaunchClusterDimension, {}};
      std::copy_n(shape.cluster, 3, cluster.values);
    }
    if (shape.isCooperative)
      attributes[config.numAttributes++] = {kLaunchCooperative, {1}};
    else if (shape.startsEarly && options.usesPdl)
      attributes[config.numAttributes++] = {kLaunchProgrammaticSerialization,
                                            {1}};
    return config;
  }

  GpuProgram::State &state;
  LoadedProgram &program;
  const GpuOptions &options;
  std::array<LaunchAttribute, 2> attributes{};
  /// The kernel of the next launch, and how many arrays of counters it has got.
  LoadedKernel *planned = nullptr;
  unsigned numCounterArrays = 0;
  HostWorkspace workspace;
  HostMirror mirror;
  DeviceMemory temporaries;
  GpuLog log;
};
} // namespace

GpuProgram::GpuProgram(Images images, std::string target)
    : state(std::make_unique<State>()) {
  state->images = std::move(images);
  state->target = std::move(target);
}

GpuProgram::~GpuProgram() = default;

Status GpuProgram::run(HostFunction function, void **arguments,
                       const GpuOptions &options, const PlanOptions &plan) {
  auto body = [&](Device &device) {
    return runHostFunction(function, arguments, device, plan);
  };
  // A reference spares `std::function` an allocation.
  return withDevice(options, std::ref(body));
}

/// Needs the program's lock.
static Status findGpu(GpuProgram::State &state, int ordinal, OpenGpu *&gpu) {
  auto found = state.byOrdinal.find(ordinal);
  if (found == state.byOrdinal.end()) {
    OpenGpu opened;
    TILEWORK_TRY(openGpu(ordinal, opened.handle, opened.info));
    if (!runsOn(state.target, opened.info))
      return Status::failure(
          "GPU ", ordinal, " is an sm_", opened.info.capability,
          ", but the kernel is compiled for ", state.target,
          opened.info.capability < 80
              ? "; use an sm_80 or later, or the emulator"
              : "; compile it for this GPU, or use the emulator");
    found = state.byOrdinal.emplace(ordinal, std::move(opened)).first;
  }
  gpu = &found->second;
  return {};
}

Status GpuProgram::withDevice(const GpuOptions &options,
                              const std::function<Status(Device &)> &body) {
  std::unique_lock lock(state->mutex);
  OpenGpu *gpu = nullptr;
  TILEWORK_TRY(findGpu(*state, options.ordinal, gpu));
  LaunchContext context;
  TILEWORK_TRY(context.enter(gpu->handle, options.stream, gpu->primary));
  auto [entry, isNew] = gpu->programs.try_emplace(context.getId());
  LoadedProgram &program = entry->second;
  if (isNew) {
    program.context = context.getId();
    program.info = gpu->info;
    program.smCount = context.countSms(gpu->info.smCount);
  }
  lock.unlock();

  GpuDevice device(*state, program, options);
  return body(device);
}
