//===- TensorMemory.h - Tensor memory, and who issues MMAs ------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_TARGET_NVIDIA_TWTONVVM_BLACKWELL_TENSORMEMORY_H
#define TILEWORK_LIB_TARGET_NVIDIA_TWTONVVM_BLACKWELL_TENSORMEMORY_H

#include "Target/NVIDIA/TWToNVVM/KernelLowering.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::tw {

// These four emit nothing for a kernel or a role without tensor memory.

/// Run by one thread.
void emitTensorBarrierSetup(NVVMBuilder &builder, KernelLowering &kernel);
/// Run by all threads, before a barrier of the CTA.
void emitTensorAllocation(NVVMBuilder &builder, KernelLowering &kernel);
/// Starts a role.
void emitTensorVariables(KernelLowering &kernel, RoleOp role);
/// Ends a role. One warp frees the columns when all roles have come here.
void emitTensorDeallocation(NVVMBuilder &builder, KernelLowering &kernel,
                            RoleOp role);

/// Frees a slot when the MMAs that its replica has started are done.
void emitCommittedRelease(NVVMBuilder &builder, KernelLowering &kernel,
                          RingReleaseOp op, Int barrier);

/// The `tcgen05` instructions of one role. Its *group* is the warps whose MMAs
/// one thread issues: a replica, or a joint role, in both CTAs of a pair.
class TensorCores {
public:
  TensorCores(NVVMBuilder &builder, KernelLowering &kernel, RoleOp role)
      : builder(builder), kernel(kernel), role(role),
        plan(kernel.plan.tensorMemory.roles.find(role)->second),
        isPair(kernel.plan.tensorMemory.ctaGroup == 2) {}
  TensorCores(NVVMBuilder &builder, KernelLowering &kernel, Operation *op)
      : TensorCores(builder, kernel, op->getParentOfType<RoleOp>()) {}

  NVVM::CTAGroupKind getCtaGroup() const {
    return isPair ? NVVM::CTAGroupKind::CTA_2 : NVVM::CTAGroupKind::CTA_1;
  }
  /// Counts those of one CTA.
  int64_t countGroupWarps() {
    return plan.isJoint ? role.getTotalWarps()
                        : static_cast<int64_t>(role.getWarps());
  }
  /// Returns true for the first warp of the group in each CTA.
  Int isFirstWarp();
  /// Returns true for the warp that issues.
  Int isIssuer();
  void onIssuingThread(function_ref<void()> emit);

  /// Returns the address of a buffer's first lane.
  Int locateBuffer(const SumPlan &sum, Int buffer);
  /// Returns the first of a pair of barriers of the group.
  Int locateBarriers(Int group, Int index);
  Int getGroup() { return getWarp() / countGroupWarps(); }
  Value toPointer(Int address);

  /// These order `tcgen05` instructions with an arrival after them, or with a
  /// wait before them.
  void fenceBeforeSync();
  void fenceAfterSync();

  /// Has the issuing thread's MMAs arrive at a barrier when they are done, in
  /// each CTA of `mask`. By default those are the group's.
  void commit(Int barrier, Value mask = {});
  /// Arrives for the warp, at the barrier of the first `ctas` CTAs of its
  /// group. To order its writes to shared memory for the other CTA costs a
  /// fence over all of the GPU's memory.
  void arrive(Int barrier, int64_t ctas, bool ordersWrites);
  /// Waits for such arrivals.
  void awaitArrivals(Int barrier, Int parity, bool ordersWrites,
                     const Twine &awaited);

  /// Returns a thread's registers of `tile`, which is at `firstBlock` and
  /// `firstColumn` of a buffer's sum. The loads are done on return.
  Value load(const SumPlan &sum, Int buffer, RankedTensorType tile,
             Int firstBlock, Int firstColumn);
  /// These start to write a whole sum, or the A of an MMA.
  void storeSum(Int address, Value tile);
  void storeOperand(Int address, MmaOp op, Value a);

private:
  Int getWarp() {
    return builder.makeOpaque(builder.wrap(kernel.warp)) -
           kernel.plan.roles.find(role)->second.firstWarp;
  }
  /// Returns the address of this warp's lanes in a block.
  Int locateOwnLanes(Int address, Int block, int64_t words);
  void store(NVVM::Tcgen05LdStShape shape, Int address, ArrayRef<Value> words);

  NVVMBuilder &builder;
  KernelLowering &kernel;
  RoleOp role;
  const TensorRolePlan &plan;
  bool isPair;
};

/// Returns the columns of each block of a tile whose rows have that many words.
inline int64_t countBlockColumns(int64_t words) {
  return countTensorColumns(WgmmaLayoutAttr::kBlockRows, words);
}

} // namespace mlir::tw

#endif // TILEWORK_LIB_TARGET_NVIDIA_TWTONVVM_BLACKWELL_TENSORMEMORY_H
