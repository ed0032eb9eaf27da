//===- Staging.h - Copies of what a GEMM cannot access ----------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_FRONTEND_KERNELS_STAGING_H
#define TILEWORK_LIB_FRONTEND_KERNELS_STAGING_H

#include "Views.h"
#include "tilework/Dialect/TW/IR/TW.h"

namespace mlir::tw::frontend {

/// Gives a GEMM its arrays. One that the kernel cannot access as it lies goes
/// through a temporary; if only the sizes, strides or address at run time tell,
/// the host decides then.
class Staging {
public:
  Staging(RewriterBase &rewriter, const Views &views)
      : rewriter(rewriter), builder(views.getBuilder()), views(views) {}

  /// Returns a matrix of `element` for TMA to read, or a batch of them. Unless
  /// `major` says otherwise, it keeps the order that the array has.
  Value getTmaSource(const Access &access, ArrayRef<Axis> axes, Type element,
                     std::optional<Major> major = std::nullopt);
  Value getTmaResult(const Access &access, ArrayRef<Axis> axes);
  /// The same for `tw.load` and `tw.store`, which take any strides.
  Array getSource(const Access &access, ArrayRef<Axis> axes);
  Array getResult(const Access &access, ArrayRef<Axis> axes);

  /// After the launch, copies the results back and frees the temporaries.
  void finish();

private:
  struct Copy {
    Access access;
    /// The temporary, with a dimension for each of `loops`.
    Value staged;
    LoopList loops;
    Int isNeeded;
  };

  Value getTmaArray(const Access &access, ArrayRef<Axis> axes, Type element,
                    std::optional<Major> major, bool isResult);
  Array getArray(const Access &access, ArrayRef<Axis> axes, bool isResult);
  /// Returns a temporary that is aligned for TMA.
  StridedView stage(const Access &access, ArrayRef<Axis> axes, Type element,
                    Major major, Int isNeeded, bool isResult);
  void emitCopy(const Copy &copy, bool isResult);

  RewriterBase &rewriter;
  IntBuilder &builder;
  const Views &views;
  SmallVector<Copy, 0> results;
  SmallVector<Value> temporaries;
};

} // namespace mlir::tw::frontend

#endif // TILEWORK_LIB_FRONTEND_KERNELS_STAGING_H
