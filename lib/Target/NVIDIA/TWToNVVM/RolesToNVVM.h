//===- RolesToNVVM.h - Roles as branches on the warp ------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_TARGET_NVIDIA_TWTONVVM_ROLESTONVVM_H
#define TILEWORK_LIB_TARGET_NVIDIA_TWTONVVM_ROLESTONVVM_H

#include "Target/NVIDIA/Transforms/KernelPlan.h"

namespace mlir::tw {

/// Replaces a kernel's roles, of which it has at least one, with their setup
/// and their lowered bodies. The rings stay, without users.
LogicalResult lowerRoles(KernelOp op, const KernelPlan &plan);

} // namespace mlir::tw

#endif // TILEWORK_LIB_TARGET_NVIDIA_TWTONVVM_ROLESTONVVM_H
