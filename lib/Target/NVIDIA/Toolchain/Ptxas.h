//===- Ptxas.h - Choosing and running a ptxas -------------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_TARGET_NVIDIA_TOOLCHAIN_PTXAS_H
#define TILEWORK_LIB_TARGET_NVIDIA_TOOLCHAIN_PTXAS_H

#include "mlir/IR/Location.h"

namespace mlir::tw {

struct Cubin {
  /// Empty if there is no usable ptxas.
  std::string code;
  /// What `ptxas -v` printed.
  std::string report;
  /// Tells that ptxas from other builds of it, wherever it lies.
  std::string assembler;
};

/// Tries each ptxas in the CUDA toolkit that the environment names, on `PATH`,
/// and in NVIDIA's wheel, in that order. One that crashes, or that cannot even
/// assemble an empty kernel for the chip, is passed over; a remark without a
/// location says so, once in a process.
///
/// If `TILEWORK_PTXAS` is set, only that is tried, and any failure is an error.
/// If it is empty, there is no ptxas.
FailureOr<Cubin> runPtxas(StringRef ptx, StringRef chip, Location loc);

/// Returns `TILEWORK_PTXAS_FLAGS`, which `runPtxas` passes on.
std::string getExtraPtxasFlags();

/// Returns true if there is a usable ptxas, and `assembler` is not the one that
/// `runPtxas` would take.
bool prefersOtherPtxas(StringRef assembler, StringRef chip);

/// Returns the path and the version of each ptxas that `runPtxas` would try.
std::string describePtxas();

} // namespace mlir::tw

#endif // TILEWORK_LIB_TARGET_NVIDIA_TOOLCHAIN_PTXAS_H
