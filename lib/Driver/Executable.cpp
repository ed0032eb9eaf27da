//===- Executable.cpp - A module compiled for one kind of device ----------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Executable.h"

#include "BackEndLimits.h"
#include "HostObject.h"
#include "HostUses.h"
#include "Pipelines/Backends.h"
#include "Target/NVIDIA/Toolchain/Assembly.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Pass/PassManager.h"
#include "tilework/Compiler/Pipelines.h"
#include "tilework/Dialect/TW/IR/TW.h"

using namespace mlir;
using namespace mlir::tw;
using namespace tilework;

OwningOpRef<ModuleOp> tw::lowerCopy(ModuleOp module,
                                    const ProgramOptions &options,
                                    Pipeline buildPipeline) {
  OwningOpRef<ModuleOp> copy = module.clone();
  LoweringOptions lowering;
  lowering.chip = options.chip;
  lowering.timeout = options.timeout;
  lowering.trace = options.traces;
  PassManager pm(module.getContext());
  buildPipeline(pm, lowering);
  return succeeded(pm.run(*copy)) ? std::move(copy) : nullptr;
}

OwningOpRef<ModuleOp>
tw::lowerToLLVM(ModuleOp module, const ProgramOptions &options, bool forGpu) {
  Pipeline forChip = lookupChip(options.chip)->vendor == Vendor::AMD
                         ? buildLowerToROCDLPipeline
                         : buildLowerToNVVMPipeline;
  OwningOpRef<ModuleOp> copy = lowerCopy(
      module, options, forGpu ? forChip : buildLowerToEmulatorPipeline);
  if (!copy || failed(checkBackEndLimits(*copy, chooseBackend(options.chip))))
    return nullptr;
  return copy;
}

static LogicalResult checkLaunchable(ModuleOp module,
                                     const ProgramOptions &options) {
  if (lookupChip(options.chip)->vendor == Vendor::NVIDIA)
    return success();
  return emitError(module.getLoc())
         << "Tilework cannot launch on " << options.chip
         << "; use the emulator, or load the code object of --emit=hsaco "
            "yourself";
}

static FailureOr<GpuImage> compileImage(gpu::GPUModuleOp module,
                                        const ProgramOptions &options,
                                        std::string *assembler = nullptr) {
  FailureOr<std::string> ptx = translateToPtx(module);
  if (failed(ptx))
    return failure();
  FailureOr<Cubin> cubin =
      assembleIfPossible(module, *ptx, options.chip, options.rejectSlowCode);
  if (failed(cubin))
    return failure();
  if (assembler)
    *assembler = cubin->assembler;
  return GpuImage{*ptx, cubin->code};
}

LogicalResult tw::compileKernel(ModuleOp source, const Signature &kernel,
                                const ProgramOptions &options,
                                CompiledKernel &compiled) {
  if (failed(checkLaunchable(source, options)))
    return failure();
  compiled.name = kernel.name;
  compiled.arguments = kernel.specs;
  compiled.target = options.chip;
  compiled.isFunction = kernel.isFunction;
  std::string launch = kernel.getHostName();
  FailureOr<HostUses> uses = findHostUses(source, launch);
  if (failed(uses))
    return failure();

  OwningOpRef<ModuleOp> module = lowerToLLVM(source, options, /*forGpu=*/true);
  if (!module)
    return failure();
  compiled.codes = std::move(uses->codes);
  for (CompiledKernel::Code &code : compiled.codes) {
    FailureOr<GpuImage> image =
        compileImage(module->lookupSymbol<gpu::GPUModuleOp>(code.module),
                     options, &compiled.assembler);
    if (failed(image))
      return failure();
    code.image = std::move(*image);
  }
  for (StringAttr name : uses->constants)
    module->lookupSymbol<LLVM::GlobalOp>(name).setSection(
        CompiledKernel::kConstantsSection);
  for (auto device :
       llvm::make_early_inc_range(module->getOps<gpu::GPUModuleOp>()))
    device.erase();
  compiled.hostObject = compileHostObject(*module, launch).value_or("");
  return failure(compiled.hostObject.empty());
}

static emulator::Limits getLimits(const Chip &chip) {
  emulator::Limits limits;
  limits.chip = chip.name;
  limits.warpSize = chip.getWarpSize();
  limits.hasClusters = chip.has(kClusters);
  limits.sharedBytes = chip.sharedBytesPerCta;
  limits.parameterBytes = chip.getMaxParameterBytes();
  limits.staticSharedBytes = chip.getMaxStaticSharedBytes();
  if (chip.vendor == Vendor::AMD)
    limits.threadsAlongZ = Chip::kMaxThreadsPerCta;
  return limits;
}

std::unique_ptr<Executable> Executable::compile(ModuleOp source,
                                                const ProgramOptions &options,
                                                bool forGpu) {
  if (forGpu && failed(checkLaunchable(source, options)))
    return nullptr;
  OwningOpRef<ModuleOp> module = lowerToLLVM(source, options, forGpu);
  if (!module)
    return nullptr;

  auto result = std::make_unique<Executable>();
  result->limits = getLimits(*lookupChip(options.chip));
  GpuProgram::Images images;
  for (auto device :
       llvm::make_early_inc_range(module->getOps<gpu::GPUModuleOp>())) {
    if (forGpu) {
      FailureOr<GpuImage> image = compileImage(device, options);
      if (failed(image))
        return nullptr;
      images[device.getName().str()] = std::move(*image);
    } else {
      std::unique_ptr<Jit> jit = Jit::compile(device);
      if (!jit)
        return nullptr;
      result->emulatedModules[device.getName()] = std::move(jit);
    }
    device.erase();
  }
  if (forGpu)
    result->gpuProgram =
        std::make_unique<GpuProgram>(std::move(images), options.chip);

  result->host = Jit::compile(*module, options.libraries);
  if (!result->host)
    return nullptr;
  for (auto function : module->getOps<LLVM::LLVMFuncOp>())
    if (!function.isExternal())
      result->hostFunctions[function.getName()] =
          result->host->lookupPacked(function.getName());
  return result;
}

Status Executable::run(StringRef name, void **arguments,
                       const RunOptions &options) {
  HostFunction function = hostFunctions.lookup(name);
  if (!function)
    return Status::invalid("the program has no function @", name.str());
  if (const auto *gpu = std::get_if<GpuOptions>(&options.device))
    return gpuProgram->run(function, arguments, *gpu, options.plan);

  auto findKernel = [&](KernelName kernel) {
    auto module = emulatedModules.find(kernel.module);
    return reinterpret_cast<emulator::KernelEntry>(
        module == emulatedModules.end()
            ? nullptr
            : module->second->lookup(std::string(kernel.function) +
                                     emulator::kEntrySuffix));
  };
  emulator::EmulatorDevice device(
      findKernel, std::get<emulator::EmulatorOptions>(options.device), limits);
  return runHostFunction(function, arguments, device, options.plan);
}
