//===- Group.h - The linalg ops of one kernel -------------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_FRONTEND_KERNELS_GROUP_H
#define TILEWORK_LIB_FRONTEND_KERNELS_GROUP_H

#include "Member.h"

namespace mlir::tw::frontend {

/// Loops that a kernel runs as one, the outermost first.
using Axis = LoopList;

/// Consecutive linalg ops that share their loops, so that each element passes
/// from one to the next in a register.
///
/// A group has contractions, or reductions along the same loops, or neither.
class Group {
public:
  struct Store {
    Access access;
    /// What the last op that writes there yields.
    Value value;
  };

  /// Returns the largest group that ends with `last`, or nothing if that needs
  /// a plain kernel.
  static std::optional<Group> endingWith(linalg::LinalgOp last);
  static std::optional<Group> ofOne(linalg::LinalgOp op);

  /// In the order of the program.
  ArrayRef<Member> getMembers() const { return members; }
  SmallVector<const Member *> getMembers(Member::Kind kind) const;
  Location getLoc() const;

  int getNumLoops() const { return numLoops; }
  /// Returns the loops that the group's reductions or contractions reduce.
  LoopList getReducedLoops() const;
  /// Returns an array, and its dimension that is as long as the loop.
  std::pair<Value, unsigned> findExtent(int loop) const;
  /// Returns the product of the sizes, or `ShapedType::kDynamic`.
  int64_t getStaticSize(ArrayRef<int> loops) const;

  /// What comes from memory, other than a contraction's factors, and what
  /// anything after the group may read.
  ArrayRef<Access> getLoads() const { return loads; }
  ArrayRef<Store> getStores() const { return stores; }
  /// Returns the loads, and then the accesses of the stores.
  SmallVector<Access> getAccesses() const;

  /// Follows a body's argument to what an earlier op yields for it, or to its
  /// scalar operand.
  Value resolve(Value value) const;
  /// Returns the load that a body's argument stands for, or null.
  const Access *findLoad(Value value) const;

private:
  /// Puts an op before the others. Fails unless their arrays tie its loops to
  /// the group's.
  LogicalResult prepend(Member member);
  void connect();
  bool isReadLater(Value memref) const;
  bool hasHazard() const;
  bool fitsOneKernel() const;

  SmallVector<Member, 0> members;
  int numLoops = 0;
  SmallVector<Access> loads;
  SmallVector<Store> stores;
  DenseMap<Value, Value> forwarded;
  DenseMap<Value, unsigned> loadOfArgument;
};

/// Returns true if one stride steps through all loops of the axis, or if the
/// access has none of them.
bool isStrided(const Access &access, const Axis &axis);

/// Returns the loops of an access, from the largest stride to the smallest.
LoopList sortByStride(const Access &access);

/// A function's arguments may, unless one is a result or has `llvm.noalias`.
bool mayOverlap(Value lhs, Value rhs);

/// Looks at the ops of one block after `first`, up to and including `last`.
bool mayBeWrittenBetween(Value memref, Operation *first, Operation *last);

} // namespace mlir::tw::frontend

#endif // TILEWORK_LIB_FRONTEND_KERNELS_GROUP_H
