//===- Skeleton.h - Some ops, and what leads to them ------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_DIALECT_TW_TRANSFORMS_SKELETON_H
#define TILEWORK_LIB_DIALECT_TW_TRANSFORMS_SKELETON_H

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "tilework/Dialect/TW/IR/TW.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::tw {

/// The *seeds* among the ops of a role or of a work loop, with the arithmetic
/// and the control flow that other threads need to run them equally often.
class Skeleton {
public:
  /// Each has the operands that its copy needs.
  using Seeds = llvm::MapVector<Operation *, SmallVector<Value>>;
  /// Emits what stands for a seed, and maps its results.
  using EmitSeed = function_ref<void(Operation &, IRMapping &)>;

  /// What a seed depends on, and other threads cannot repeat.
  struct Obstacle {
    enum Kind : uint8_t { kEffect, kWrittenArray, kTile, kArgument } kind;
    Operation *seed;
    Location loc;
  };

  Skeleton(Operation *root, Seeds given);

  std::optional<Obstacle> getObstacle() const { return obstacle; }

  /// Emits a copy of the root's body. There must be no obstacle.
  void emit(OpBuilder &builder, EmitSeed emitSeed) {
    emit(builder, root->getRegion(0).front(), emitSeed);
  }

private:
  LogicalResult refuse(Obstacle::Kind kind, Location loc);
  bool isWritten(Value array) const;
  LogicalResult keep(Operation *op);
  LogicalResult keep(Value value);

  /// Returns those of `values` that go with the kept results of `op`.
  SmallVector<Value> filter(Operation *op, ValueRange values) const;
  SmallVector<Value> getCopies(ValueRange values) const;
  /// Emits a region of an `scf.if` or an `scf.for`, which may be empty.
  void emitBody(OpBuilder &builder, Region &region, EmitSeed emitSeed);
  Operation *emit(OpBuilder &builder, scf::IfOp branch, EmitSeed emitSeed);
  Operation *emit(OpBuilder &builder, scf::ForOp loop, EmitSeed emitSeed);
  void emit(OpBuilder &builder, ForEachWorkOp items, EmitSeed emitSeed);
  void emit(OpBuilder &builder, Block &block, EmitSeed emitSeed);

  Operation *root;
  Seeds seeds;
  /// The seed for whose sake others are being kept.
  Operation *cause = nullptr;
  std::optional<Obstacle> obstacle;
  DenseSet<Operation *> kept;
  DenseSet<Value> keptValues;
  IRMapping copies;
};

} // namespace mlir::tw

#endif // TILEWORK_LIB_DIALECT_TW_TRANSFORMS_SKELETON_H
