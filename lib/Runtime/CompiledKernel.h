//===- CompiledKernel.h - A kernel in machine code --------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_RUNTIME_COMPILEDKERNEL_H
#define TILEWORK_LIB_RUNTIME_COMPILEDKERNEL_H

#include "Arguments.h"
#include "tilework/ABI/Runtime.h"
#include "tilework/Runtime/GpuProgram.h"

namespace tilework {

/// All that a launch of one `tw.kernel` on a GPU needs, or a call of a function
/// that launches some.
struct CompiledKernel {
  struct Code {
    std::string module, function;
    /// With a grid of one cluster.
    LaunchShape shape{};
    GpuImage image;
  };

  /// The `HostFunction` that `hostObject` defines.
  static constexpr char kEntry[] = "twrtEntry";
  /// The section of `hostObject` that has the constant arrays.
  static constexpr char kConstantsSection[] = "twrt_constants";

  GpuProgram::Images getImages() const;
  std::string serialize() const;
  /// Reads what the same build of Tilework has written.
  static std::optional<CompiledKernel> deserialize(std::string_view bytes);

  std::string name;
  std::vector<ArgumentSpec> arguments;

  bool isFunction = false;
  /// One for each `tw.kernel`.
  std::vector<Code> codes;
  std::string target;
  /// Identifies the ptxas that made the cubin.
  std::string assembler;

  /// A position-independent object file that calls the runtime.
  std::string hostObject;
  std::string warnings;
  /// Where the source lay, as the warnings and the host code's messages say.
  std::string sourceDirectory;
};

} // namespace tilework

#endif // TILEWORK_LIB_RUNTIME_COMPILEDKERNEL_H
