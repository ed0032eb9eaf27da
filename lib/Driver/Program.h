//===- Program.h - A source file, ready to compile and run ------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_DRIVER_PROGRAM_H
#define TILEWORK_LIB_DRIVER_PROGRAM_H

#include "Emulator/Emulator.h"
#include "Runtime/CompiledKernel.h"
#include "Signature.h"
#include "tilework/Dialect/TW/IR/Parameters.h"
#include "llvm/Support/MemoryBuffer.h"

#include <variant>

namespace mlir::tw {

struct ProgramOptions {
  std::string chip = "sm_90a";
  ParameterOverrides parameters;
  /// Shared libraries that host code may call.
  std::vector<std::string> libraries;
  /// Whether a spill or a serialized MMA is an error, not a warning.
  bool rejectSlowCode = false;
  /// The options of `tw-instrument-kernels`.
  double timeout = 0;
  bool traces = false;
};

struct RunOptions {
  std::variant<tilework::emulator::EmulatorOptions, tilework::GpuOptions>
      device;
  tilework::PlanOptions plan;
};

/// The kernels and host functions of one source file. Code for the emulator and
/// for GPUs is generated on first use. Safe to use from several threads.
///
/// The message of a failed status holds the diagnostics, with source lines.
class Program {
public:
  /// Parses and checks the source.
  static tilework::Status create(std::unique_ptr<llvm::MemoryBuffer> source,
                                 ProgramOptions options,
                                 std::unique_ptr<Program> &program);
  ~Program();

  /// Finds a kernel by name. An empty name stands for the only kernel.
  tilework::Status findKernel(StringRef name, const Signature *&kernel) const;
  /// Likewise, but also finds a host function with arguments. An empty name
  /// stands for the only one that `tw-from-upstream` has converted, if any.
  tilework::Status findCallable(StringRef name,
                                const Signature *&callable) const;
  /// Returns true if there is such a function without arguments and results.
  bool hasEntryPoint(StringRef name) const;

  /// Generate the code of the named kernel, or of the only GPU module: PTX and
  /// a cubin for NVIDIA, or assembly and a code object for AMD.
  tilework::Status emitAssembly(StringRef kernel, std::string &code);
  tilework::Status emitBinary(StringRef kernel, std::string &code);
  /// Generates both the host's and the GPU's code of a kernel or a function.
  tilework::Status emitKernel(const Signature &kernel,
                              tilework::CompiledKernel &compiled);

  /// Generates now what a run would generate on first use.
  tilework::Status prepare(bool forGpu);
  tilework::Status launch(const Signature &kernel,
                          tilework::ArgumentWords arguments,
                          const RunOptions &options);
  /// Runs a function for which `hasEntryPoint` holds.
  tilework::Status call(StringRef function, const RunOptions &options);

  /// Returns the notes and warnings since the last call.
  std::string takeWarnings();

private:
  struct State;
  explicit Program(std::unique_ptr<State> state);
  tilework::Status emit(StringRef kernel, bool isBinary, std::string &code);

  std::unique_ptr<State> state;
};

} // namespace mlir::tw

#endif // TILEWORK_LIB_DRIVER_PROGRAM_H
