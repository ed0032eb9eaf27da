//===- Verifiers.h - Checks that several verifiers share --------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_DIALECT_TW_IR_VERIFIERS_H
#define TILEWORK_LIB_DIALECT_TW_IR_VERIFIERS_H

#include "tilework/Dialect/TW/IR/TW.h"

namespace mlir::tw {

using EmitErrorFn = function_ref<InFlightDiagnostic()>;

/// Bounds every static size, so that products of a few cannot overflow.
constexpr int64_t kMaxStaticSize = 1 << 16;

/// Checks that `size` is in [1, kMaxStaticSize].
LogicalResult verifySize(const Twine &what, int64_t size,
                         EmitErrorFn emitError);

/// Checks that `extents` are the two extents of a cluster.
LogicalResult verifyCluster(ArrayRef<int64_t> extents, EmitErrorFn emitError);

/// Returns true if the operands of a schedule's space are as `kinds` spells
/// them: `s` for an i32, and `a` for a strided array of them.
bool hasProblem(ScheduleOp schedule, StringRef kinds);

/// Checks a tensor type whose encoding is `layout`.
LogicalResult verifyTile(Attribute layout, ArrayRef<int64_t> shape,
                         Type elementType, EmitErrorFn emitError);

/// Checks that a tile can be copied to or from `memref` at `indices`.
LogicalResult verifyAccess(Operation *op, MemRefType memref, ValueRange indices,
                           size_t tileRank, Type tileElementType);

/// Checks the further rules for a memref that the copy engine works on.
LogicalResult verifyAsyncAccess(Operation *op, MemRefType memref);

/// Returns true if each row of a tile with this layout lies within one warp.
bool hasWholeRows(Attribute layout);

/// Checks that `op` has one value for each `{}` in its text of that `name`.
LogicalResult verifyPlaceholders(Operation *op, StringRef name, StringRef text,
                                 size_t values);

} // namespace mlir::tw

#endif // TILEWORK_LIB_DIALECT_TW_IR_VERIFIERS_H
