//===- Member.h - A linalg op that can run on tiles -------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_FRONTEND_KERNELS_MEMBER_H
#define TILEWORK_LIB_FRONTEND_KERNELS_MEMBER_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::tw::frontend {

/// Stands for the index 0: that of a loop with one iteration, or a constant.
constexpr int kNoLoop = -1;

using LoopList = SmallVector<int, 4>;

/// An array, and the loop that indexes each of its dimensions.
struct Access {
  MemRefType getType() const { return cast<MemRefType>(memref.getType()); }
  bool has(int loop) const { return llvm::is_contained(loops, loop); }
  bool operator==(const Access &other) const {
    return memref == other.memref && loops == other.loops;
  }

  Value memref;
  LoopList loops;
};

/// How one result of a reduction is computed.
struct Combiner {
  Operation *op;
  vector::CombiningKind kind;
  /// The result's argument in the body, and what each iteration adds to it.
  Value init, term;
};

/// A linalg op on memrefs whose body can run on register tiles.
struct Member {
  enum Kind : uint8_t { Elementwise, Reduction, Contraction };

  /// Returns nothing for an op that needs a plain kernel. The result's loops
  /// are numbered as the op's.
  static std::optional<Member> match(linalg::LinalgOp op);

  /// Gives each loop the number that `numbers` has at its present one.
  void renumber(ArrayRef<int> numbers);
  /// Returns true for the two factors of a contraction.
  bool isFactor(unsigned operand) const {
    return kind == Contraction && operand < 2;
  }
  bool isOutput(unsigned operand) const { return operand >= numInputs; }

  mutable linalg::LinalgOp op;
  Kind kind = Elementwise;
  unsigned numInputs = 0;
  /// One for each loop of the op, and those of them that it reduces.
  LoopList loops, reduced;
  /// One for each operand. A scalar's has no memref.
  SmallVector<Access> accesses;
  /// One for each result, unless the op is elementwise.
  SmallVector<Combiner, 1> combiners;
};

bool isTileElement(Type type);

/// Returns how many elements of such an array a thread should access at once.
int64_t countRunElements(MemRefType type);

/// Returns true if the op may run on padding, or before a check that guards it.
bool takesAnyOperands(Operation *op);

/// Returns true if each op of the body has a form on register tiles, which may
/// also run on their padding.
bool hasTileBody(linalg::LinalgOp op);

/// Returns true for a memref that runs backwards. A kernel's addresses are
/// computed as if no term were negative.
bool hasNegativeStride(Type type);

/// Returns the type in which the tensor cores can multiply two such elements,
/// which is the wider one, or null.
Type findMmaType(Type lhs, Type rhs);

} // namespace mlir::tw::frontend

#endif // TILEWORK_LIB_FRONTEND_KERNELS_MEMBER_H
