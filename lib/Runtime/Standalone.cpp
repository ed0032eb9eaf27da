//===- Standalone.cpp - The code behind a kernel's library ----------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Standalone.h"

#include "CallerWorkspace.h"
#include "CompiledKernel.h"
#include "CudaDriver.h"

#include <cstdio>
#include <cstring>
#include <mutex>

using namespace tilework;

struct standalone::Kernel {
  Kernel(const CompiledKernel &compiled, const Library &library, int device)
      : arguments(compiled.arguments),
        program(compiled.getImages(), compiled.target), library(library),
        device(device), isFunction(compiled.isFunction) {
    for (const ArgumentSpec &argument : arguments)
      numWords += 1 + 2 * argument.sizes.size();
  }

  /// Copies the constants to the current context, unless it has them.
  Status findConstants(Constants &constants);
  /// Frees those of the current context. Any other may be gone, with its copy.
  Status freeConstants();

  std::vector<ArgumentSpec> arguments;
  size_t numWords = 0;
  GpuProgram program;
  Library library;
  int device;
  bool isFunction;

  std::mutex mutex;
  /// The allocation for the constants, by the id of its context.
  std::map<uint64_t, std::byte *> copies;
};

static Status getContextId(uint64_t &id) {
  cuda::Context context = nullptr;
  TILEWORK_TRY(cuda::Driver::get().getContext(&context));
  return cuda::Driver::get().getContextId(context, &id);
}

Status standalone::Kernel::findConstants(Constants &constants) {
  constants = {library.constantsBegin, library.constantsEnd};
  size_t bytes = constants.end - constants.begin;
  if (bytes == 0)
    return {};
  // The copy is as aligned as the original.
  size_t skew =
      reinterpret_cast<uintptr_t>(constants.begin) % Device::kAlignment;
  uint64_t id = 0;
  TILEWORK_TRY(getContextId(id));
  std::scoped_lock lock(mutex);
  if (!copies.count(id)) {
    const cuda::Driver &driver = cuda::Driver::get();
    std::byte *copy = nullptr;
    TILEWORK_TRY(driver.allocate(&copy, skew + bytes));
    Status status = driver.copyToDevice(copy + skew, constants.begin, bytes);
    // A copy from pageable memory may return before it has arrived.
    if (!status.failed())
      status = driver.synchronize(nullptr);
    if (status.failed()) {
      (void)driver.free(copy);
      return status;
    }
    copies[id] = copy;
  }
  constants.copy = copies[id] + skew;
  return {};
}

Status standalone::Kernel::freeConstants() {
  uint64_t id = 0;
  TILEWORK_TRY(getContextId(id));
  return copies.count(id) ? cuda::Driver::get().free(copies[id]) : Status();
}

static thread_local char lastError[1024];

template <typename Step>
static int report(Step step) noexcept {
  auto fail = [](Status::Code code, const char *message) {
    std::snprintf(lastError, sizeof(lastError), "%s", message);
    return static_cast<int>(code);
  };
  try {
    Status status = step();
    return status.failed() ? fail(status.getCode(), status.getMessage().c_str())
                           : 0;
  } catch (const std::exception &error) {
    return fail(Status::Code::Failed, error.what());
  }
}

/// Runs the host code. `used` receives the size of the workspace.
static Status run(standalone::Kernel *kernel, const void *arguments,
                  std::optional<size_t> capacity, void *memory, void *stream,
                  size_t *used) {
  if (!kernel || !arguments || !used)
    return Status::invalid("the kernel, the arguments or the result is null");
  const auto *options = static_cast<const standalone::Options *>(arguments);
  PackedArguments packed;
  TILEWORK_TRY(packed.pack(
      kernel->arguments,
      {reinterpret_cast<const int64_t *>(options + 1), kernel->numWords}));
  if (options->partitions < 0 || options->partitions > INT32_MAX)
    return Status::invalid("partitions is ", options->partitions,
                           ", but must fit in 31 bits");
  PlanOptions plan;
  if (options->maxCtas != 0)
    plan.maxCtas = options->maxCtas;
  if (options->partitions != 0)
    plan.partitions = static_cast<int32_t>(options->partitions);

  GpuOptions gpu{kernel->device, stream};
  gpu.usesPdl = options->disablePdl == 0;
  auto body = [&](Device &device) {
    Constants constants;
    TILEWORK_TRY(kernel->findConstants(constants));
    CallerWorkspace workspace(device, capacity, memory, stream, constants);
    auto call = [&](Device &on) {
      return runHostFunction(kernel->library.entry, packed.getPointers(), on,
                             plan);
    };
    // A call that is refused must not have launched some of its kernels.
    if (capacity && kernel->isFunction) {
      CallerWorkspace trial(device, std::nullopt, nullptr, stream, constants);
      TILEWORK_TRY(call(trial));
      TILEWORK_TRY(workspace.checkRoom(trial.getUsedBytes()));
    }
    TILEWORK_TRY(call(workspace));
    *used = workspace.getUsedBytes();
    return Status();
  };
  return kernel->program.withDevice(gpu, std::ref(body));
}

int standalone::create(const Library &library, const char *abi, int device,
                       Kernel **kernel) noexcept {
  return report([&] {
    if (!abi || !kernel)
      return Status::invalid("the ABI or the result is null");
    if (std::strcmp(abi, library.abi) != 0)
      return Status::invalid("the header is for the ABI ", abi,
                             ", but the library has ", library.abi,
                             "; use the header that came with it");
    std::optional<CompiledKernel> compiled = CompiledKernel::deserialize(
        {library.serializedKernel, library.serializedBytes});
    if (!compiled)
      return Status::failure("the library is damaged");
    auto created = std::make_unique<Kernel>(*compiled, library, device);
    // This loads the code, which leaves a launch nothing to allocate.
    TILEWORK_TRY(created->program.withDevice({device}, [&](Device &gpu) {
      int64_t count = 0;
      for (const CompiledKernel::Code &code : compiled->codes)
        TILEWORK_TRY(gpu.countResidentCtas({code.module, code.function},
                                           code.shape, count));
      Constants constants;
      return created->findConstants(constants);
    }));
    *kernel = created.release();
    return Status();
  });
}

int standalone::measureWorkspace(Kernel *kernel, const void *arguments,
                                 size_t *bytes) noexcept {
  return report([&] {
    return run(kernel, arguments, std::nullopt, nullptr, nullptr, bytes);
  });
}

int standalone::launch(Kernel *kernel, const void *arguments, void *workspace,
                       size_t bytes, void *stream) noexcept {
  size_t used = 0;
  return report(
      [&] { return run(kernel, arguments, bytes, workspace, stream, &used); });
}

void standalone::destroy(Kernel *kernel) noexcept {
  if (kernel && !kernel->copies.empty())
    report([&] {
      return kernel->program.withDevice(
          {kernel->device}, [&](Device &) { return kernel->freeConstants(); });
    });
  delete kernel;
}

const char *standalone::getError() noexcept { return lastError; }
