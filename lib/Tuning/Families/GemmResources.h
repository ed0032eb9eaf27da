//===- GemmResources.h - What a GEMM's tile takes ---------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_TUNING_FAMILIES_GEMMRESOURCES_H
#define TILEWORK_LIB_TUNING_FAMILIES_GEMMRESOURCES_H

#include "Gemm.h"

namespace mlir::tw {

/// Foresees the registers and the shared memory of a request's tiles.
class GemmResources {
public:
  GemmResources(const GemmShape &shape, const Search &search)
      : shape(shape), search(search) {}

  /// Under block scales, two halves of the widest tile's columns take turns at
  /// one accumulator of the MMAs.
  bool hasHalves(const GemmTile &tile) const;
  /// The other tiles have a ring for those scales.
  bool stagesScales(const GemmTile &tile) const;
  bool fits(const GemmTile &tile) const;
  bool fitsRegisters(const GemmTile &tile, bool isSerial, bool isSplit) const;
  /// Foresees what `tw-overlap-epilogue` decides for a tile without a split.
  bool overlapsEpilogue(const GemmTile &tile) const;
  /// Returns the bytes of K in a stage. Cut points depend on it, so it is the
  /// same for all tiles that are split.
  int64_t getStepBytes() const;
  int64_t countStages(const GemmTile &tile, int64_t stepBytes) const;
  bool sumsInCluster() const {
    return search.given.reduction && search.given.reduction.spansCluster();
  }
  bool isSerialGiven() const {
    return search.given.reduction && search.given.reduction.isLocal();
  }

private:
  /// Returns what the consumers have left beside the registers of their tiles.
  int64_t countSpare(const GemmTile &tile, int64_t ofTiles) const;
  /// Returns true where ptxas needs more than that margin. test_spills.py
  /// checks these rules.
  bool spills(const GemmTile &tile, int64_t copies, bool isSerial,
              bool isSplit) const;

  const GemmShape &shape;
  const Search &search;
};

} // namespace mlir::tw

#endif // TILEWORK_LIB_TUNING_FAMILIES_GEMMRESOURCES_H
