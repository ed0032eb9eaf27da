//===- GemmVariant.h - The tile and scheduler of a fused GEMM ---*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_FRONTEND_KERNELS_GEMMVARIANT_H
#define TILEWORK_LIB_FRONTEND_KERNELS_GEMMVARIANT_H

#include "Kernels.h"
#include "tilework/Dialect/TW/IR/Parameters.h"

namespace mlir::tw::frontend {

/// What the choice of a GEMM's variant depends on.
struct GemmRequest {
  int64_t m = 0, n = 0, k = 0, batch = 1;
  /// The number of B matrices that share A.
  int64_t products = 1;
  Type element;
  Major aMajor = Major::Row, bMajor = Major::Row;
  bool hasF32Result = false, hasColumnResult = false;
  /// As docs/epilogues.md has it.
  enum Epilogue : uint8_t { None, Light, Heavy } epilogue = None;
};

/// Returns the parameters of Gemm.mlir.
FailureOr<ParameterOverrides> chooseGemmVariant(const GemmRequest &request,
                                                const KernelOptions &options,
                                                Location loc);

} // namespace mlir::tw::frontend

#endif // TILEWORK_LIB_FRONTEND_KERNELS_GEMMVARIANT_H
