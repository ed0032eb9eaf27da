//===- NVVMBuilder.h - Common instruction sequences -------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_TARGET_NVIDIA_NVVMBUILDER_H
#define TILEWORK_LIB_TARGET_NVIDIA_NVVMBUILDER_H

#include "tilework/Support/IntBuilder.h"

namespace mlir::tw {

/// An `IntBuilder` that also emits the instructions that several patterns use.
class NVVMBuilder : public IntBuilder {
public:
  using IntBuilder::IntBuilder;

  /// Turns an i32 shared-memory address into a pointer. An address of this CTA
  /// is also valid in the cluster's address space.
  Value sharedPointer(Int address, bool inCluster = false);
  Type getSharedPointerType(bool inCluster);
  /// Returns a pointer to that place in another CTA of the cluster.
  Value remotePointer(Int address, Int rank);

  void initializeBarrier(Int barrier, int64_t arrivals);
  void arrive(Int barrier);
  /// Arrives in the CTA of `rank`, but orders no memory access for that CTA.
  void arriveRemotely(Int barrier, Int rank);
  /// This and the wait order memory accesses across the cluster.
  void arriveInCluster(Int barrier, Int rank);
  void waitInCluster(Int barrier, Int parity, const Twine &awaited);

  /// Runs `emit` on one thread of the warp, always the same one.
  void onElectedThread(function_ref<void()> emit);
  void syncWarp();
  /// Returns an i32 that LLVM cannot trace. What is computed from it then stays
  /// here, and is not hoisted out of loops to hold registers.
  Int makeOpaque(Int value);
  /// Orders this thread's accesses to a space before later ones of TMA and the
  /// tensor cores.
  void fenceSharedProxy();
  void fenceGlobalProxy();
  /// Returns lane 0's value. ptxas then knows that the warp agrees on it.
  Int broadcast(Int value);
  /// Returns the i32 of the lane that each names.
  Int shuffle(Int value, Int lane);
  /// `ldmatrix` and `stmatrix`, with a word for each 8x8 matrix of 16-bit
  /// elements. Each run of 8 lanes gives the addresses of one matrix's lines.
  SmallVector<Value> loadMatrices(Value pointer, int64_t count,
                                  bool transposes);
  void storeMatrices(Value pointer, ValueRange words, bool transposes);
  /// Returns a thread's share of a tile or Q buffer as 32-bit values of `type`.
  SmallVector<Value> unpack(Value tile, Type type);
  /// Starts a `cp.async` of `bytes`, of which those from `valid` on are
  /// cleared.
  void copyAsync(Int destination, Int source, int64_t bytes, Int valid);
  /// Emits a loop over [begin, end) that is not unrolled.
  void forLoop(Int begin, Int end, int64_t step,
               function_ref<void(Int)> emitBody);

  /// A variable of the thread, which LLVM promotes to registers. It starts at
  /// zero, and is an i32 by default.
  Value createVariable(Type type = {});
  Int read(Value variable);
  void write(Value variable, Value value);
};

} // namespace mlir::tw

#endif // TILEWORK_LIB_TARGET_NVIDIA_NVVMBUILDER_H
