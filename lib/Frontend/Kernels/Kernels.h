//===- Kernels.h - Kernels for linalg ops on memrefs ------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_FRONTEND_KERNELS_KERNELS_H
#define TILEWORK_LIB_FRONTEND_KERNELS_KERNELS_H

#include "Group.h"
#include "Support/Chip.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tilework/Dialect/TW/IR/TW.h"

namespace mlir::tw::frontend {

struct KernelOptions {
  Chip chip{};
  int64_t ctas = 132;
  /// A GEMM of a dynamic M gets a kernel for each of these, which ascend.
  SmallVector<int64_t> typicalRows = {16, 256, 4096};
  /// The keys that a GEMM's scheduler must have.
  std::string gemmScheduler;
  /// For the other kernels; null for a CTA for each tile.
  SchedulerAttr scheduler;
  /// Empty to have it chosen.
  SmallVector<int64_t> tile;
};

using Kernels = SmallVector<KernelOp>;

/// Replaces the group's ops with launches, and returns their kernels.
FailureOr<Kernels> convertGroup(RewriterBase &rewriter, const Group &group,
                                const KernelOptions &options);

/// Replaces one op with a kernel in which each thread computes an element of
/// the result. The op must have no `findPlainObstacle`.
KernelOp convertToPlainKernel(RewriterBase &rewriter, linalg::LinalgOp op,
                              const KernelOptions &options);

/// Replaces a loop without an obstacle. Its linalg ops become inner loops.
KernelOp convertLoop(RewriterBase &rewriter, scf::ForallOp loop,
                     const KernelOptions &options);

/// A kernel cannot allocate, so each iteration gets its part of one buffer for
/// these. `hoistTemporaries` returns the loop, or the one that has replaced it.
SmallVector<memref::AllocOp> findTemporaries(scf::ForallOp loop);
scf::ForallOp hoistTemporaries(RewriterBase &rewriter, scf::ForallOp loop);

/// Gives each iteration several consecutive ones, if they then share wide loads
/// or stores. Returns the loop, or the one that has replaced it.
scf::ForallOp widenAccesses(RewriterBase &rewriter, scf::ForallOp loop);

/// These return why an op cannot run in a kernel, or "".
std::string findPlainObstacle(linalg::LinalgOp op);
std::string findLoopObstacle(scf::ForallOp loop);

/// Makes the call fail unless the dynamic sizes of an op's operands agree.
void emitSizeChecks(OpBuilder &builder, linalg::LinalgOp op);

/// The two kinds of `convertGroup`. They leave the group's ops.
FailureOr<Kernels> emitGemmKernels(RewriterBase &rewriter, const Group &group,
                                   const KernelOptions &options);
FailureOr<Kernels> emitRowKernel(RewriterBase &rewriter, const Group &group,
                                 const KernelOptions &options);

SchedulerAttr getSchedulerOrDefault(const KernelOptions &options,
                                    MLIRContext *context);
KernelOp findKernel(LaunchOp launch);

} // namespace mlir::tw::frontend

#endif // TILEWORK_LIB_FRONTEND_KERNELS_KERNELS_H
