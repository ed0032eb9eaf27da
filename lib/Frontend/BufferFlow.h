//===- BufferFlow.h - Where a buffer goes -----------------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_FRONTEND_BUFFERFLOW_H
#define TILEWORK_LIB_FRONTEND_BUFFERFLOW_H

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace mlir::tw::frontend {

/// Follows the buffers of host code through views, branches, loops and calls.
/// Upstream's `BufferViewFlowAnalysis` stops at a call and at a transpose.
class BufferFlow {
public:
  enum class Use : uint8_t {
    /// It passes the buffer on within the module, or compares its address.
    Neutral,
    Launch,
    HostAccess,
    Dealloc,
    /// The buffer may be kept, freed or accessed in any way.
    Unknown
  };

  explicit BufferFlow(ModuleOp module);

  /// In the order of the program.
  ArrayRef<memref::AllocOp> getAllocs() const { return allocs; }
  /// Returns the buffers that come from memory or from outside the module.
  SmallVector<Value> findForeignBuffers() const;
  /// Returns the uses that the buffer may reach, but for views and sizes.
  SmallVector<OpOperand *> findUses(Value buffer) const;
  Use classify(OpOperand &use) const;

private:
  void connectCalls(FunctionOpInterface callee, ArrayRef<Operation *> users);

  SmallVector<memref::AllocOp> allocs;
  /// The results that are memrefs, but neither new nor views.
  SmallVector<Value> others;
  /// The block arguments and the results that an operand may become.
  DenseMap<OpOperand *, SmallVector<Value>> receivers;
};

} // namespace mlir::tw::frontend

#endif // TILEWORK_LIB_FRONTEND_BUFFERFLOW_H
