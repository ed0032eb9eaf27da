//===- HostUses.h - What a host function needs on the GPU -------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_DRIVER_HOSTUSES_H
#define TILEWORK_LIB_DRIVER_HOSTUSES_H

#include "Runtime/CompiledKernel.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::tw {

struct HostUses {
  /// The kernels, without their images.
  std::vector<tilework::CompiledKernel::Code> codes;
  /// The names of the constant arrays.
  SmallVector<StringAttr> constants;
};

/// Looks through a function and its callees, after `tw-lower-to-gpu`. All of a
/// library's arrays are on the GPU, so it is an error if the host needs one.
FailureOr<HostUses> findHostUses(ModuleOp module, StringRef function);

} // namespace mlir::tw

#endif // TILEWORK_LIB_DRIVER_HOSTUSES_H
