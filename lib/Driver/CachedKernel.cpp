//===- CachedKernel.cpp - A kernel that compiles once ---------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CachedKernel.h"

#include "CacheEntry.h"
#include "JitSymbols.h"
#include "Runtime/Device.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"

#include <atomic>
#include <mutex>

using namespace mlir;
using namespace mlir::tw;
using namespace tilework;
namespace orc = llvm::orc;

namespace {
/// The code of a `CompiledKernel`, linked into this process.
struct LoadedCode {
  explicit LoadedCode(const CompiledKernel &kernel)
      : program(kernel.getImages(), kernel.target), warnings(kernel.warnings),
        sourceDirectory(kernel.sourceDirectory), module(kernel.codes[0].module),
        function(kernel.codes[0].function), shape(kernel.codes[0].shape),
        hasCubin(!kernel.codes[0].image.cubin.empty()) {}

  /// Has the driver compile the PTX now. A launch reports why that fails.
  void compileInDriver(int ordinal) {
    GpuOptions options;
    options.ordinal = ordinal;
    (void)program.withDevice(options, [&](Device &device) {
      int64_t count = 0;
      return device.countResidentCtas({module, function}, shape, count);
    });
  }

  llvm::Error link(StringRef object) {
    initializeHostTarget();
    if (llvm::Error error = orc::LLJITBuilder().create().moveInto(jit))
      return error;
    if (llvm::Error error = jit->getMainJITDylib().define(orc::absoluteSymbols(
            getJitSymbols({jit->getExecutionSession(), jit->getDataLayout()}))))
      return error;
    if (llvm::Error error =
            jit->addObjectFile(llvm::MemoryBuffer::getMemBufferCopy(object)))
      return error;
    llvm::Expected<orc::ExecutorAddr> address =
        jit->lookup(CompiledKernel::kEntry);
    if (!address)
      return address.takeError();
    entry = address->toPtr<HostFunction>();
    return llvm::Error::success();
  }

  GpuProgram program;
  std::string warnings, sourceDirectory, module, function;
  LaunchShape shape;
  bool hasCubin;
  std::unique_ptr<orc::LLJIT> jit;
  HostFunction entry = nullptr;
};
} // namespace

struct CachedKernel::State {
  State(std::unique_ptr<llvm::MemoryBuffer> text, StringRef name,
        ProgramOptions options, CacheDirectory cache)
      : entry(*text, name, options, std::move(cache)), source(std::move(text)),
        options(std::move(options)), name(name) {}

  // These need the lock, once other threads can see the kernel.

  Status parse() {
    if (!program)
      TILEWORK_TRY(Program::create(llvm::MemoryBuffer::getMemBuffer(*source),
                                   options, program));
    return signature ? Status() : program->findKernel(name, signature);
  }

  Status load(const CompiledKernel &kernel) {
    auto loaded = std::make_unique<LoadedCode>(kernel);
    if (llvm::Error error = loaded->link(kernel.hostObject))
      return Status::failure("cannot load the host code of @", name, ": ",
                             llvm::toString(std::move(error)));
    code = std::move(loaded);
    hasCode.store(true, std::memory_order_release);
    return {};
  }

  Status prepare(bool forGpu) {
    if (forGpu && code)
      return {};
    TILEWORK_TRY(parse());
    if (!forGpu)
      return program->prepare(/*forGpu=*/false);
    CompiledKernel kernel;
    TILEWORK_TRY(program->emitKernel(*signature, kernel));
    kernel.sourceDirectory = getMovableDirectory(*source);
    entry.write(kernel);
    kernel.warnings.insert(0, program->takeWarnings());
    return load(kernel);
  }

  /// Makes a message of the loaded code name the source where it lies now.
  std::string relocate(StringRef message) const {
    if (code->sourceDirectory.empty())
      return message.str();
    return llvm::join(llvm::split(message, code->sourceDirectory),
                      getMovableDirectory(*source));
  }

  CacheEntry entry;
  std::unique_ptr<llvm::MemoryBuffer> source;
  ProgramOptions options;
  std::string name;
  std::vector<ArgumentSpec> arguments;

  std::mutex mutex;
  std::unique_ptr<Program> program;
  const Signature *signature = nullptr;
  std::unique_ptr<LoadedCode> code;
  /// Spares a launch the lock, which `emitPtx` holds for long.
  std::atomic<bool> hasCode = false;
};

CachedKernel::CachedKernel(std::unique_ptr<State> state)
    : state(std::move(state)) {}

CachedKernel::~CachedKernel() = default;

Status CachedKernel::create(std::unique_ptr<llvm::MemoryBuffer> source,
                            StringRef name, ProgramOptions options,
                            std::unique_ptr<CachedKernel> &kernel) {
  CacheDirectory cache;
  TILEWORK_TRY(CacheDirectory::findOwn(cache));
  auto state = std::make_unique<State>(std::move(source), name,
                                       std::move(options), std::move(cache));
  if (std::optional<CompiledKernel> found = state->entry.read()) {
    state->name = found->name;
    state->arguments = found->arguments;
    TILEWORK_TRY(state->load(*found));
  } else {
    TILEWORK_TRY(state->parse());
    state->name = state->signature->name;
    state->arguments = state->signature->specs;
  }
  kernel.reset(new CachedKernel(std::move(state)));
  return {};
}

StringRef CachedKernel::getName() const { return state->name; }

ArrayRef<ArgumentSpec> CachedKernel::getArguments() const {
  return state->arguments;
}

Status CachedKernel::emitPtx(std::string &ptx) {
  std::scoped_lock lock(state->mutex);
  TILEWORK_TRY(state->parse());
  return state->program->emitAssembly(state->name, ptx);
}

Status CachedKernel::prepare(std::optional<int> gpu, std::string &warnings) {
  std::scoped_lock lock(state->mutex);
  bool forGpu = gpu.has_value();
  TILEWORK_TRY(state->prepare(forGpu));
  if (forGpu && !state->code->hasCubin)
    state->code->compileInDriver(*gpu);
  warnings = forGpu ? state->relocate(std::exchange(state->code->warnings, {}))
                    : state->program->takeWarnings();
  return {};
}

Status CachedKernel::launch(ArgumentWords arguments,
                            const RunOptions &options) {
  const auto *gpu = std::get_if<GpuOptions>(&options.device);
  if (!gpu || !state->hasCode.load(std::memory_order_acquire)) {
    std::scoped_lock lock(state->mutex);
    TILEWORK_TRY(state->prepare(gpu != nullptr));
  }
  if (!gpu)
    return state->program->launch(*state->signature, arguments, options);
  PackedArguments packed;
  TILEWORK_TRY(packed.pack(state->arguments, arguments));
  Status status = state->code->program.run(
      state->code->entry, packed.getPointers(), *gpu, options.plan);
  if (!status.failed())
    return status;
  std::string message = state->relocate(status.getMessage());
  return status.getCode() == Status::Code::Invalid ? Status::invalid(message)
                                                   : Status::failure(message);
}
