//===- OpEmulator.h - Device code as calls of the emulator ------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_TARGET_COMMON_OPEMULATOR_H
#define TILEWORK_LIB_TARGET_COMMON_OPEMULATOR_H

#include "ABI/Emulator.h"
#include "Conversion/Utils/CallBuilder.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/PatternMatch.h"
#include "tilework/Dialect/TW/IR/TW.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::tw {

/// Where a module's shared variables lie.
struct SharedVariables {
  llvm::MapVector<StringRef, tilework::emulator::SharedArray> arrays;
  int64_t dynamicStart = tilework::emulator::kSharedStart;
};

/// Rewrites one op of a device function. A vendor's subclass adds `run`, which
/// fails if the emulator lacks the op, or this form of it.
class OpEmulator {
public:
  OpEmulator(RewriterBase &rewriter, Operation *op,
             const SharedVariables &shared);
  virtual ~OpEmulator() = default;

protected:
  /// Handles the ops of the LLVM and tw dialects.
  LogicalResult emulatePortableOp();
  /// Whether the vendor's back end keeps the ordering of an `atomicrmw`.
  virtual bool honorsUpdateOrder() const { return false; }

  Value call(StringRef name, ValueRange arguments, Type result = {});
  LogicalResult replace(ValueRange results);
  /// Replaces the op with a call. Fails if a result of the op is needed.
  LogicalResult become(StringRef name, ValueRange arguments);
  /// Replaces the op with a barrier.
  LogicalResult sync(Value id, Value threads, Value vote = {});
  LogicalResult checkAccess(OpOperand &pointer, Type type,
                            std::optional<uint64_t> alignment, int64_t flags);

  /// Widens an integer, or turns a shared pointer into its address.
  Value toI32(Value value, int64_t ifAbsent = 0);
  Value toAddress(Value pointer);
  /// Returns the address of an offset in this CTA's shared memory.
  Value locateShared(int64_t offset);
  Value count(ValueRange values);

  RewriterBase &rewriter;
  Operation *op;
  Location loc;
  CallBuilder calls;
  const SharedVariables &shared;
  Type i32;

private:
  LogicalResult checkDivisor();
  LogicalResult emulate(AuditOp audit);
  LogicalResult emulate(ExpectOp expect);
  LogicalResult emulate(LLVM::AddressOfOp address);
  LogicalResult emulate(LLVM::AtomicCmpXchgOp atomic);
  LogicalResult emulate(LLVM::AtomicRMWOp atomic);
  LogicalResult emulate(LLVM::FenceOp fence);
  LogicalResult emulate(LLVM::LoadOp load);
  LogicalResult emulate(LLVM::StoreOp store);
  LogicalResult emulate(MarkOp mark);
};

using EmulateFn = function_ref<LogicalResult(RewriterBase &, Operation *,
                                             const SharedVariables &)>;

/// Rewrites each op of a lowered module, and gives its kernels entry points.
/// What `prepare` adds to a function stays as it is.
LogicalResult convertToEmulator(gpu::GPUModuleOp module, EmulateFn emulate,
                                function_ref<void(LLVM::LLVMFuncOp)> prepare);

template <typename Emulator>
LogicalResult
convertToEmulator(gpu::GPUModuleOp module,
                  function_ref<void(LLVM::LLVMFuncOp)> prepare = {}) {
  return convertToEmulator(
      module,
      [](RewriterBase &rewriter, Operation *op, const SharedVariables &shared) {
        return Emulator(rewriter, op, shared).run();
      },
      prepare);
}

} // namespace mlir::tw

#endif // TILEWORK_LIB_TARGET_COMMON_OPEMULATOR_H
