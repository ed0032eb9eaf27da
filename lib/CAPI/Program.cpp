//===- Program.cpp - Compiling and launching kernels from C ---------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework-c/Program.h"

#include "mlir/IR/TypeUtilities.h"
#include "mlir/Support/DebugStringHelper.h"
#include "tilework/Compiler/Program.h"
#include "tilework/Tools/Tools.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace mlir::tw;
using tilework::Status;
namespace json = llvm::json;

struct TileworkKernel {
  std::unique_ptr<Program> program;
  const Signature *signature = nullptr;
};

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

static std::string describe(const Signature &signature) {
  json::Array arguments;
  for (const Signature::Argument &argument : signature.arguments) {
    Type element = getElementTypeOrSelf(argument.type);
    auto memref = dyn_cast<MemRefType>(argument.type);
    arguments.push_back(
        json::Object{{"name", argument.name},
                     {"dtype", debugString(element)},
                     {"rank", memref ? json::Value(memref.getRank()) : nullptr},
                     {"is_written", argument.isWritten}});
  }
  return llvm::formatv(
      "{0}", json::Value(json::Object{{"name", signature.name},
                                      {"arguments", std::move(arguments)}}));
}

TileworkStatus tileworkKernelCreate(const TileworkSource *source,
                                    TileworkKernel **kernel) {
  return report([&] {
    ProgramOptions options;
    options.chip = source->target;
    for (size_t i = 0; i < source->numParameters; ++i)
      options.parameters[source->parameters[2 * i]] =
          source->parameters[2 * i + 1];
    auto created = std::make_unique<TileworkKernel>();
    TILEWORK_TRY(
        Program::create(llvm::MemoryBuffer::getMemBufferCopy(
                            {source->text, source->length}, source->path),
                        options, created->program));
    TILEWORK_TRY(
        created->program->findKernel(source->kernel, created->signature));
    lastText = describe(*created->signature);
    *kernel = created.release();
    return Status();
  });
}

void tileworkKernelDestroy(TileworkKernel *kernel) { delete kernel; }

TileworkStatus tileworkKernelEmitPtx(TileworkKernel *kernel) {
  return report([&] {
    return kernel->program->emitPtx(kernel->signature->name, lastText);
  });
}

TileworkStatus tileworkKernelPrepare(TileworkKernel *kernel, int device) {
  return report([&] {
    Status status = kernel->program->prepare(device != TileworkEmulator);
    lastText = kernel->program->takeWarnings();
    return status;
  });
}

TileworkStatus tileworkKernelLaunch(TileworkKernel *kernel,
                                    const int64_t *arguments, size_t count,
                                    const TileworkLaunch *launch) {
  return report([&] {
    ArrayRef<int64_t> words(arguments, count);
    SmallVector<ArgumentValue, 16> values;
    for (const Signature::Argument &argument : kernel->signature->arguments) {
      auto memref = dyn_cast<MemRefType>(argument.type);
      size_t rank = memref ? memref.getRank() : 0;
      if (words.size() < 1 + 2 * rank)
        return Status::invalid("the arguments end before those of ",
                               argument.name);
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      void *data = memref ? reinterpret_cast<void *>(words[0])
                          : const_cast<int64_t *>(words.data());
      values.push_back(
          {data, words.slice(1, rank), words.slice(1 + rank, rank)});
      words = words.drop_front(1 + 2 * rank);
    }
    if (!words.empty())
      return Status::invalid("the arguments have ", words.size(),
                             " values too many");

    RunOptions options;
    auto allocate = [launch](size_t bytes) {
      return launch->allocate ? launch->allocate(bytes, launch->context)
                              : nullptr;
    };
    if (launch->device != TileworkEmulator)
      options.device = tilework::GpuOptions{launch->device, launch->stream,
                                            /*hostMemory=*/false, allocate};
    if (launch->maxCtas != 0)
      options.plan.maxCtas = launch->maxCtas;
    options.plan.partitions = launch->partitions;
    return kernel->program->launch(*kernel->signature, values, options);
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
    return Status();
  });
}

int tileworkToolMain(const char *tool, int argc, char **argv) {
  auto *main = llvm::StringSwitch<int (*)(int, char **)>(tool)
                   .Case("tilework-compile", compileMain)
                   .Case("tilework-opt", optMain)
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
