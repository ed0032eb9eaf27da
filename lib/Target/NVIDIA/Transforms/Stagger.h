//===- Stagger.h - Hide one consumer behind the other -----------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_TARGET_NVIDIA_TRANSFORMS_STAGGER_H
#define TILEWORK_LIB_TARGET_NVIDIA_TRANSFORMS_STAGGER_H

#include "KernelPlan.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::tw {

/// Returns the mainloop of a role whose replicas can be staggered and gain by
/// it, or null.
scf::ForOp chooseStaggeredMainloop(RoleOp role, const KernelPlan &plan);

/// Returns the roles whose mainloop has `tw.overlaps`, and can be staggered.
SmallVector<RoleOp> findStaggeredRoles(KernelOp kernel, const KernelPlan &plan);

/// Rewrites the mainloop of such a role. The result would not pass the checks
/// of uniformity, so this is a part of the lowering.
void staggerReplicas(RoleOp role);

} // namespace mlir::tw

#endif // TILEWORK_LIB_TARGET_NVIDIA_TRANSFORMS_STAGGER_H
