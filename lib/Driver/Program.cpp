//===- Program.cpp - A source file, ready to compile and run --------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Program.h"

#include "Conversion/Utils/HostCode.h"
#include "Dialect/TW/Transforms/Checks.h"
#include "Executable.h"
#include "Pipelines/Backends.h"
#include "SourceNames.h"
#include "Target/Common/CrashGuard.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "tilework/Compiler/Pipelines.h"
#include "tilework/Compiler/Registration.h"
#include "tilework/Dialect/TW/IR/TW.h"
#include "tilework/Parser/Parse.h"
#include "llvm/Support/SourceMgr.h"

#include <mutex>

using namespace mlir;
using namespace mlir::tw;
using tilework::Status;

struct Program::State {
  explicit State(ProgramOptions options) : options(std::move(options)) {
    DialectRegistry registry;
    registerDialects(registry);
    context.appendDialectRegistry(registry);
    context.printOpOnDiagnostic(false);
  }

  /// Runs a step of the compiler, and turns what it reports into a status.
  Status diagnose(function_ref<LogicalResult()> step) {
    TILEWORK_TRY(crash);
    std::string text;
    llvm::raw_string_ostream stream(text);
    SourceMgrDiagnosticHandler handler(sources, &context, stream);
    ScopedDiagnosticHandler renamer(&context, [&](Diagnostic &diagnostic) {
      return names.rename(diagnostic);
    });
    ScopedDiagnosticHandler noter(&context, [&](Diagnostic &diagnostic) {
      if (diagnostic.getSeverity() != DiagnosticSeverity::Remark ||
          !isa<UnknownLoc>(diagnostic.getLocation()))
        return failure();
      notes += "note: " + diagnostic.str() + '\n';
      return success();
    });
    LogicalResult result = failure();
    if (std::optional<std::string> reason =
            runGuarded([&] { result = step(); }))
      return crash = Status::invalid(
                 text,
                 sources.getMemoryBuffer(sources.getMainFileID())
                     ->getBufferIdentifier()
                     .str(),
                 ": error: this input cannot be compiled (", *reason,
                 "); check its llvm ops and attributes");
    if (failed(result))
      return Status::invalid(std::exchange(notes, {}),
                             StringRef(text).rtrim().str());
    warnings += text;
    return {};
  }

  Status getExecutable(bool forGpu, Executable *&executable) {
    std::scoped_lock lock(mutex);
    std::unique_ptr<Executable> &cached = executables[forGpu];
    if (!cached)
      TILEWORK_TRY(diagnose([&] {
        cached =
            Executable::compile(forGpu ? *module : *source, options, forGpu);
        return success(cached != nullptr);
      }));
    executable = cached.get();
    return {};
  }

  Status run(StringRef function, void **arguments,
             const RunOptions &runOptions) {
    Executable *executable = nullptr;
    TILEWORK_TRY(getExecutable(
        std::holds_alternative<tilework::GpuOptions>(runOptions.device),
        executable));
    return executable->run(function, arguments, runOptions);
  }

  ProgramOptions options;
  MLIRContext context{MLIRContext::Threading::DISABLED};
  llvm::SourceMgr sources;
  /// The module before and after `tw-lower-to-gpu`. The emulator needs the
  /// first, to mark its roles and items, and to keep launches that look dead.
  OwningOpRef<ModuleOp> source, module;
  std::vector<Signature> kernels, functions;
  /// The functions with arguments that have `tw.entry`.
  SmallVector<std::string> entries;
  SourceNames names;
  /// A step that was left midway may have spoiled the context, so none follows.
  Status crash;

  std::mutex mutex;
  std::unique_ptr<Executable> executables[2];
  std::string warnings;
  /// Remarks without a location. They are about this machine, so a compiled
  /// kernel does not keep them.
  std::string notes;
};

Program::Program(std::unique_ptr<State> state) : state(std::move(state)) {}

Program::~Program() = default;

static FailureOr<Chip> findBuiltChip(const ProgramOptions &options,
                                     Location loc) {
  FailureOr<Chip> chip = findChip(options.chip, loc);
  if (succeeded(chip) && !findBackend(chip->vendor))
    return emitError(loc)
           << "this build of Tilework leaves out AMD; to compile for "
           << chip->name << ", build it from source";
  return chip;
}

Status Program::create(std::unique_ptr<llvm::MemoryBuffer> source,
                       ProgramOptions options,
                       std::unique_ptr<Program> &program) {
  auto state = std::make_unique<State>(std::move(options));
  state->sources.AddNewSourceBuffer(std::move(source), SMLoc());
  TILEWORK_TRY(state->diagnose([&]() -> LogicalResult {
    FailureOr<Chip> chip =
        findBuiltChip(state->options, UnknownLoc::get(&state->context));
    if (failed(chip))
      return failure();
    ParameterOverrides parameters = state->options.parameters;
    parameters.merge(chip->getFacts());
    state->source = parseKernel(state->sources, &state->context, parameters);
    if (!state->source)
      return failure();
    forgetTargetFacts(*state->source, state->options.parameters);
    state->names.record(*state->source);
    // Only now is it known which arguments these parameters use.
    OwningOpRef<ModuleOp> inlined = state->source->clone();
    PassManager inliner(&state->context);
    inliner.addPass(createInlinerPass());
    if (failed(inliner.run(*inlined)))
      return failure();
    for (KernelOp kernel : inlined->getOps<KernelOp>())
      state->kernels.emplace_back(kernel);
    for (func::FuncOp function : inlined->getOps<func::FuncOp>()) {
      if (function->hasAttr(kEntryAttrName) && function.getNumArguments() > 0)
        state->entries.emplace_back(function.getName());
      if (function.isPublic() && !function.isExternal() &&
          function.getNumResults() == 0 &&
          llvm::all_of(function.getArgumentTypes(), KernelOp::isArgumentType))
        state->functions.emplace_back(function);
    }
    // This finds the errors in a kernel.
    state->module =
        lowerCopy(*inlined, state->options, buildLowerToGPUPipeline);
    return failure(!state->module);
  }));
  program.reset(new Program(std::move(state)));
  return {};
}

Status Program::findKernel(StringRef name, const Signature *&kernel) const {
  SmallVector<StringRef> names;
  for (const Signature &candidate : state->kernels) {
    if (name.empty() ? state->kernels.size() == 1 : candidate.name == name) {
      kernel = &candidate;
      return {};
    }
    names.push_back(candidate.name);
  }
  if (names.empty())
    return Status::invalid("the source has no tw.kernel; tilework-opt "
                           "--tw-from-upstream makes kernels of linalg ops");
  return Status::invalid(name.empty() ? "choose a kernel"
                                      : "there is no kernel " + name.str(),
                         "; the kernels are ", llvm::join(names, ", "));
}

Status Program::findCallable(StringRef name, const Signature *&callable) const {
  if (name.empty() && state->entries.size() > 1)
    return Status::invalid("choose a function with --entry; the functions are ",
                           llvm::join(state->entries, ", "));
  if (name.empty() && !state->entries.empty())
    name = state->entries.front();
  for (const Signature &function : state->functions) {
    if (function.name == name) {
      callable = &function;
      return {};
    }
  }
  if (llvm::is_contained(state->entries, name))
    return Status::invalid("@", name.str(),
                           " must take only scalars and strided memrefs, and "
                           "return nothing; return a scalar as a tensor");
  return findKernel(name, callable);
}

bool Program::hasEntryPoint(StringRef name) const {
  std::scoped_lock lock(state->mutex);
  auto function = state->module->lookupSymbol<func::FuncOp>(name);
  return function && !function.isExternal() &&
         function.getNumArguments() == 0 && function.getNumResults() == 0;
}

Status Program::emit(StringRef kernel, bool isBinary, std::string &code) {
  std::scoped_lock lock(state->mutex);
  auto modules = state->module->getOps<gpu::GPUModuleOp>();
  std::string name;
  if (kernel.empty() && llvm::hasSingleElement(modules)) {
    name = (*modules.begin()).getName();
  } else {
    const Signature *signature = nullptr;
    TILEWORK_TRY(findKernel(kernel, signature));
    name = signature->name + "_device";
  }
  return state->diagnose([&] {
    OwningOpRef<ModuleOp> lowered =
        lowerToLLVM(*state->module, state->options, /*forGpu=*/true);
    if (!lowered)
      return failure();
    const Backend &backend = chooseBackend(state->options.chip);
    auto device = lowered->lookupSymbol<gpu::GPUModuleOp>(name);
    code = (isBinary ? backend.emitBinary(device, state->options.rejectSlowCode)
                     : backend.emitAssembly(device))
               .value_or("");
    return failure(code.empty());
  });
}

Status Program::emitAssembly(StringRef kernel, std::string &code) {
  return emit(kernel, /*isBinary=*/false, code);
}

Status Program::emitBinary(StringRef kernel, std::string &code) {
  return emit(kernel, /*isBinary=*/true, code);
}

Status Program::emitKernel(const Signature &kernel,
                           tilework::CompiledKernel &compiled) {
  std::scoped_lock lock(state->mutex);
  TILEWORK_TRY(state->diagnose([&] {
    return compileKernel(*state->module, kernel, state->options, compiled);
  }));
  compiled.warnings = std::exchange(state->warnings, {});
  return {};
}

Status Program::prepare(bool forGpu) {
  Executable *executable = nullptr;
  return state->getExecutable(forGpu, executable);
}

Status Program::launch(const Signature &kernel,
                       tilework::ArgumentWords arguments,
                       const RunOptions &options) {
  tilework::PackedArguments packed;
  TILEWORK_TRY(packed.pack(kernel.specs, arguments));
  return state->run(kernel.getHostName(), packed.getPointers(), options);
}

Status Program::call(StringRef function, const RunOptions &options) {
  return state->run(function, nullptr, options);
}

std::string Program::takeWarnings() {
  std::scoped_lock lock(state->mutex);
  return std::exchange(state->notes, {}) + std::exchange(state->warnings, {});
}
