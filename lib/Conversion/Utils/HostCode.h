//===- HostCode.h - Adding kernels to a program -----------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_CONVERSION_UTILS_HOSTCODE_H
#define TILEWORK_LIB_CONVERSION_UTILS_HOSTCODE_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "tilework/Dialect/TW/IR/TW.h"

namespace mlir::tw {

inline bool isHostCode(Operation *op) {
  return !op->getParentOfType<KernelOp>() &&
         !op->getParentOfType<gpu::LaunchOp>() &&
         !op->getParentOfType<gpu::GPUModuleOp>();
}

/// Marks the functions that `tw-from-upstream` has converted as a whole. Tools
/// prefer them to the kernels that they launch.
constexpr llvm::StringLiteral kEntryAttrName = "tw.entry";
/// Marks the arguments that stand for a function's results, as upstream's
/// `buffer-results-to-out-params` does. They overlap no other argument.
constexpr llvm::StringLiteral kResultAttrName = "bufferize.result";
/// Marks the arguments and results whose integers were unsigned in the source.
constexpr llvm::StringLiteral kUnsignedAttrName = "tw.unsigned";

/// Returns the uses of a memref and of its views, but for those that only make
/// or choose a view, or ask for a size.
SmallVector<OpOperand *> findAccesses(Value memref);

/// Returns true if the host itself reads or writes the memref at this use.
bool isHostAccess(OpOperand &use);

/// Creates an empty kernel at the insertion point, and moves that into it. Its
/// ops may use the host's values until `replaceWithLaunch`.
KernelOp createKernelInPlace(OpBuilder &builder, Location loc, StringRef name,
                             std::optional<int32_t> threads);

/// Moves such a kernel to the module, and leaves its launch. `arguments` are
/// for those that it has; what it uses of the host's becomes further ones.
LaunchOp replaceWithLaunch(RewriterBase &rewriter, KernelOp kernel,
                           ValueRange arguments = {});

/// Puts a detached kernel where `user` can launch it, under a free name.
inline void insertKernelFor(Operation *user, KernelOp kernel) {
  auto module = user->getParentOfType<ModuleOp>();
  SymbolTable(module).insert(
      kernel, module.getBody()->findAncestorOpInBlock(*user)->getIterator());
}

} // namespace mlir::tw

#endif // TILEWORK_LIB_CONVERSION_UTILS_HOSTCODE_H
