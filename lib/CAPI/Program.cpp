//===- Program.cpp - Compiling and launching kernels from C ---------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework-c/Program.h"

#include "Driver/CachedKernel.h"
#include "Options.h"
#include "Support/Chip.h"
#include "Tools/Tools.h"
#include "Tuning/CostModel.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace mlir::tw;
using tilework::Status;
namespace json = llvm::json;

// Released programs pass these structs without a size, so they cannot grow.
static_assert(sizeof(TileworkSource) == 64 && sizeof(TileworkLaunch) == 64,
              "add new options to TileworkOptions");

static CachedKernel *unwrap(TileworkKernel *kernel) {
  return reinterpret_cast<CachedKernel *>(kernel);
}

static thread_local std::string lastText;

const char *tileworkGetText(void) { return lastText.c_str(); }

static TileworkStatus report(function_ref<Status()> step) {
  Status status = step();
  if (!status.failed())
    return TileworkOk;
  lastText = status.getMessage();
  return status.getCode() == Status::Code::Invalid ? TileworkInvalid
                                                   : TileworkFailed;
}

static std::string describe(const CachedKernel &kernel) {
  json::Array arguments;
  for (const tilework::ArgumentSpec &spec : kernel.getArguments())
    arguments.push_back(json::Object{
        {"name", spec.name},
        {"dtype", spec.dtype},
        {"rank", spec.isArray ? json::Value(spec.sizes.size()) : nullptr},
        {"is_written", spec.isWritten}});
  return llvm::formatv(
      "{0}", json::Value(json::Object{{"name", kernel.getName()},
                                      {"arguments", std::move(arguments)}}));
}

TileworkOptions *tileworkOptionsCreate(void) { return new TileworkOptions; }

void tileworkOptionsDestroy(TileworkOptions *options) { delete options; }

static TileworkStatus setOption(TileworkOptions *options, const char *name,
                                TileworkOptions::Value value) {
  return report([&] {
    if (!options || !name)
      return Status::invalid("the options or the name is null");
    return options->set(name, value);
  });
}

TileworkStatus tileworkOptionsSetInt(TileworkOptions *options, const char *name,
                                     int64_t value) {
  return setOption(options, name, value);
}

TileworkStatus tileworkOptionsSetDouble(TileworkOptions *options,
                                        const char *name, double value) {
  return setOption(options, name, value);
}

TileworkStatus tileworkOptionsSetString(TileworkOptions *options,
                                        const char *name, const char *value) {
  return setOption(options, name, value);
}

TileworkStatus tileworkOptionsSetPointer(TileworkOptions *options,
                                         const char *name, void *value) {
  return setOption(options, name, value);
}

static const TileworkOptions &orEmpty(const TileworkOptions *options) {
  static const TileworkOptions empty;
  return options ? *options : empty;
}

TileworkStatus tileworkKernelCreate(const TileworkSource *source,
                                    TileworkKernel **kernel) {
  return tileworkKernelCreateWithOptions(source, nullptr, kernel);
}

TileworkStatus tileworkKernelCreateWithOptions(const TileworkSource *source,
                                               const TileworkOptions *options,
                                               TileworkKernel **kernel) {
  return report([&] {
    const TileworkOptions &named = orEmpty(options);
    ProgramOptions program;
    if (named.target)
      program.chip = *named.target;
    else if (source->target)
      program.chip = source->target;
    program.timeout = named.timeout.value_or(source->timeout);
    for (size_t i = 0; i < source->numParameters; ++i)
      program.parameters[source->parameters[2 * i]] =
          source->parameters[2 * i + 1];
    std::unique_ptr<CachedKernel> created;
    TILEWORK_TRY(CachedKernel::create(
        llvm::MemoryBuffer::getMemBufferCopy({source->text, source->length},
                                             StringRef(source->path)),
        source->kernel, program, created));
    lastText = describe(*created);
    *kernel = reinterpret_cast<TileworkKernel *>(created.release());
    return Status();
  });
}

void tileworkKernelDestroy(TileworkKernel *kernel) { delete unwrap(kernel); }

TileworkStatus tileworkKernelEmitPtx(TileworkKernel *kernel) {
  return report([&] { return unwrap(kernel)->emitPtx(lastText); });
}

TileworkStatus tileworkKernelPrepare(TileworkKernel *kernel, int device) {
  return report([&] {
    return unwrap(kernel)->prepare(
        device == TileworkEmulator ? std::nullopt : std::optional(device),
        lastText);
  });
}

TileworkStatus tileworkKernelLaunch(TileworkKernel *kernel,
                                    const int64_t *arguments, size_t count,
                                    const TileworkLaunch *launch) {
  return tileworkKernelLaunchWithOptions(kernel, arguments, count, launch,
                                         nullptr);
}

TileworkStatus tileworkKernelLaunchWithOptions(TileworkKernel *kernel,
                                               const int64_t *arguments,
                                               size_t count,
                                               const TileworkLaunch *launch,
                                               const TileworkOptions *options) {
  return report([&] {
    const TileworkOptions &named = orEmpty(options);
    TileworkLaunch fields = launch ? *launch : TileworkLaunch{};
    auto allocate = [&fields](size_t bytes) {
      return fields.allocate ? fields.allocate(bytes, fields.context) : nullptr;
    };
    RunOptions run;
    if (int32_t device = named.device.value_or(fields.device);
        device != TileworkEmulator) {
      run.device = tilework::GpuOptions{
          device, named.stream.value_or(fields.stream), /*hostMemory=*/false,
          allocate, !named.disablePdl.value_or(fields.disablePdl != 0)};
    } else {
      auto &emulator =
          std::get<tilework::emulator::EmulatorOptions>(run.device);
      emulator.sanitizes = named.sanitize.value_or(fields.sanitize != 0);
      emulator.seed = named.seed.value_or(fields.seed);
    }
    if (int64_t maxCtas = named.maxCtas.value_or(fields.maxCtas))
      run.plan.maxCtas = maxCtas;
    if (int32_t partitions = named.partitions.value_or(fields.partitions))
      run.plan.partitions = partitions;
    return unwrap(kernel)->launch({arguments, count}, run);
  });
}

TileworkStatus tileworkQueryDevice(int device, int *smCount, int *capability) {
  return report([&] {
    tilework::GpuInfo info = {
        static_cast<int>(tilework::emulator::EmulatorOptions().residentCtas),
        90};
    if (device != TileworkEmulator)
      TILEWORK_TRY(tilework::queryGpu(device, info));
    *smCount = info.smCount;
    *capability = info.capability;
    const Chip *chip = chooseChip(info.capability);
    lastText = chip ? chip->name : Chip::kDefaultName;
    return Status();
  });
}

TileworkStatus tileworkRankCandidates(const char *request) {
  return report([&] { return rankVariants(request, lastText); });
}

int tileworkToolMain(const char *tool, int argc, char **argv) {
  auto *main =
      llvm::StringSwitch<int (*)(int, char **)>(tool)
          .Case("tilework-compile", compileMain)
          .Case("tilework-lsp-server", lspServerMain)
          .Case("tilework-opt", static_cast<int (*)(int, char **)>(optMain))
          .Case("tilework-run", runMain)
          .Case("tilework-schedule",
                static_cast<int (*)(int, char **)>(scheduleMain))
          .Default(nullptr);
  if (!main) {
    llvm::errs() << "error: there is no tool '" << tool << "'\n";
    return EXIT_FAILURE;
  }
  llvm::InitLLVM init(argc, argv);
  return main(argc, argv);
}
