//===- Gemm.h - A GEMM, and one way to run it -------------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_TUNING_FAMILIES_GEMM_H
#define TILEWORK_LIB_TUNING_FAMILIES_GEMM_H

#include "Tuning/Family.h"

namespace mlir::tw {

/// A GEMM of kernels/matmul.mlir, or of a kernel that uses it.
struct GemmShape {
  int64_t m = 0, n = 0, k = 0;
  /// The groups of a grouped GEMM, whose sizes are unknown, or 0 for a dense
  /// GEMM.
  int64_t groups = 0;
  /// The dense GEMMs of this size.
  int64_t batch = 1;
  /// Whether these are groups along K, of which `k` is the mean size.
  bool hasGroupsAlongK = false;
  int64_t elementBytes = 2;
  /// Whether A and B are contiguous along K.
  bool isKMajorA = true, isKMajorB = true;
  bool isResultF32 = false, isResultColumnMajor = false;
  /// Whether the epilogue applies scales, or adds to the old result.
  bool hasScales = false, addsToResult = false;
  /// Whether the columns' scales come with a bias, with the experts' scales, or
  /// with those of both rows and blocks.
  bool hasManyScales = false;
  /// FP8 promotion: whether the MMAs' accumulator is added to a second one at
  /// intervals.
  bool promotes = false;
  bool hasBlockScales = false;
  /// Whether the user has given an epilogue, and whether that is too heavy to
  /// leave the registers for epilogue overlap.
  bool hasEpilogue = false, hasHeavyEpilogue = false;
  /// Whether it joins pairs of columns.
  bool pairsColumns = false;
  /// Whether B is a gate and up, in each of which the kernel has a tile.
  bool isGated = false;
};

struct GemmTile {
  int64_t rows, columns;
  ClusterShape cluster;
  bool swap;

  int64_t getArea() const { return rows * columns; }
  /// Each warpgroup takes a subtile of 64 rows, or of 128 if there are 256.
  int64_t countWarpgroups() const {
    int64_t blocks = (swap ? columns : rows) / kWarpgroupRows;
    return blocks == 4 ? 2 : blocks;
  }
  int64_t countAccumulatorRegisters() const {
    return getArea() / countWarpgroups() / kWarpgroupSize;
  }

  /// These count the tiles that fill up a cluster too.
  int64_t countRowTiles(int64_t m) const {
    return std::max<int64_t>(1, ceilDiv(m, rows * cluster.alongM)) *
           cluster.alongM;
  }
  int64_t countColumnTiles(int64_t n) const {
    return std::max<int64_t>(1, ceilDiv(n, columns * cluster.alongN)) *
           cluster.alongN;
  }
  int64_t countResident(int64_t ctas) const {
    int64_t size = cluster.size();
    // Clusters of more than two leave some SMs of each GPC unused.
    int64_t usable = size <= 2 ? ctas : ctas - ctas / 11;
    return std::max<int64_t>(1, usable / size) * size;
  }
};

struct GemmPlan {
  /// A step along K spans this many bytes, whatever the type.
  static constexpr int64_t kStepBytes = 128;
  static constexpr int64_t kTreeChildren = 4;

  GemmTile tile;
  PartialScheduler keys;
  int64_t stages = 2, splits = 1;
  /// Whether B is read only once.
  bool streams = false;
  bool overlapsEpilogue = false;
  bool startsEarly = true;

  bool isStreamK() const { return isa<StreamKAttr>(keys.split); }
  bool isSerial() const { return keys.reduction.isLocal(); }
};

inline int64_t countSteps(const GemmShape &shape) {
  return ceilDiv(shape.k * shape.elementBytes, GemmPlan::kStepBytes);
}

Estimate estimateGemm(const GemmShape &shape, const GemmPlan &plan,
                      const Search &search, const Costs &costs);

/// Returns the total of that estimate, or nothing if a quick bound shows it to
/// exceed `cutoff`.
std::optional<double> estimateGemmBelow(double cutoff, const GemmShape &shape,
                                        const GemmPlan &plan,
                                        const Search &search,
                                        const Costs &costs);

} // namespace mlir::tw

#endif // TILEWORK_LIB_TUNING_FAMILIES_GEMM_H
