//===- Executable.h - A module compiled for one kind of device --*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_DRIVER_EXECUTABLE_H
#define TILEWORK_LIB_DRIVER_EXECUTABLE_H

#include "Jit.h"
#include "Program.h"
#include "tilework/Compiler/Pipelines.h"

namespace mlir::tw {

/// Native host code, with kernels for the emulator or for GPUs.
class Executable {
public:
  /// Compiles a copy of `module`. Reports an error and returns null on failure.
  static std::unique_ptr<Executable>
  compile(ModuleOp module, const ProgramOptions &options, bool forGpu);

  /// `options` must name the kind of device that this was compiled for.
  tilework::Status run(StringRef function, void **arguments,
                       const RunOptions &options);

private:
  llvm::StringMap<tilework::HostFunction> hostFunctions;
  std::unique_ptr<Jit> host;
  tilework::emulator::Limits limits;
  llvm::StringMap<std::unique_ptr<Jit>> emulatedModules;
  std::unique_ptr<tilework::GpuProgram> gpuProgram;
};

using Pipeline = void (*)(OpPassManager &, const LoweringOptions &);

/// Returns a copy of `module` after a pipeline, or null.
OwningOpRef<ModuleOp> lowerCopy(ModuleOp module, const ProgramOptions &options,
                                Pipeline buildPipeline);

/// The same for the chip's own pipeline, or the emulator's. The result is
/// one that LLVM can compile.
OwningOpRef<ModuleOp> lowerToLLVM(ModuleOp module,
                                  const ProgramOptions &options, bool forGpu);

/// Compiles a kernel or a function of a module that `tw-lower-to-gpu` has
/// lowered.
LogicalResult compileKernel(ModuleOp module, const Signature &kernel,
                            const ProgramOptions &options,
                            tilework::CompiledKernel &compiled);

} // namespace mlir::tw

#endif // TILEWORK_LIB_DRIVER_EXECUTABLE_H
