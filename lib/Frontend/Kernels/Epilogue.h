//===- Epilogue.h - What a group does with a GEMM's sums --------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_FRONTEND_KERNELS_EPILOGUE_H
#define TILEWORK_LIB_FRONTEND_KERNELS_EPILOGUE_H

#include "GemmVariant.h"
#include "TileEmitter.h"

namespace mlir::tw::frontend {

/// The axes of a problem are the batch, M and N.
class Epilogue {
public:
  /// `results` has an array for each store of the group.
  Epilogue(const Computation &problem, SmallVector<Array> results);

  /// Returns true if TMA should store such elements.
  static bool storesAsync(Type element);

  /// Tells the cost model what this needs.
  void describe(GemmRequest &request) const;
  /// Takes a warpgroup's sums of each contraction.
  void emit(ValueRange sums, ArrayRef<Int> origin) const;

private:
  GemmRequest::Epilogue classify() const;
  void store(TileEmitter &tile, Value value, const Array &array) const;

  const Computation &problem;
  SmallVector<Array> results;
};

} // namespace mlir::tw::frontend

#endif // TILEWORK_LIB_FRONTEND_KERNELS_EPILOGUE_H
