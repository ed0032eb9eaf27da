//===- GemmResources.cpp - What a GEMM's tile takes -----------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "GemmResources.h"

using namespace mlir;
using namespace mlir::tw;

bool GemmResources::hasHalves(const GemmTile &tile) const {
  return shape.hasBlockScales && search.chip.hasWgmma() && !tile.swap &&
         tile.columns == 256;
}

bool GemmResources::stagesScales(const GemmTile &tile) const {
  return shape.hasBlockScales && search.chip.hasAsyncMma() && !hasHalves(tile);
}

bool GemmResources::fits(const GemmTile &tile) const {
  bool isSplit = sumsInCluster() ||
                 (search.given.split && !isa<NoSplitAttr>(search.given.split));
  return fitsRegisters(tile, isSerialGiven(), isSplit) &&
         countStages(tile, getStepBytes()) >= 3;
}

int64_t GemmResources::countSpare(const GemmTile &tile, int64_t ofTiles) const {
  int64_t consumers = tile.countWarpgroups();
  RegisterPool pool((consumers + 1) * kWarpgroupSize);
  bool reallocates = search.chip.has(kRegisterReallocation) &&
                     pool.gainsByReallocation(kLightRoleRegisters, consumers);
  return countSpareRegisters(reallocates
                                 ? pool.share(kLightRoleRegisters, consumers)
                                 : pool.getCountAtEntry(),
                             ofTiles);
}

bool GemmResources::fitsRegisters(const GemmTile &tile, bool isSerial,
                                  bool isSplit) const {
  // For the schedule, and for the addresses of a plain epilogue.
  constexpr int64_t kMargin = 14;
  int64_t sums = tile.countAccumulatorRegisters();
  if (hasHalves(tile))
    return !isSerial && !isSplit && !shape.hasManyScales &&
           !shape.hasHeavyEpilogue &&
           countSpare(tile, sums + sums / 2) >= kMargin;
  int64_t copies = 1 + (shape.promotes || shape.addsToResult) + isSerial;
  return countSpare(tile, copies * sums) >= kMargin &&
         !spills(tile, copies, isSerial, isSplit);
}

bool GemmResources::spills(const GemmTile &tile, int64_t copies, bool isSerial,
                           bool isSplit) const {
  int64_t warpgroups = tile.countWarpgroups();
  int64_t sums = tile.countAccumulatorRegisters();
  // The old values need their addresses too.
  if ((shape.addsToResult && sums > 64) || (shape.hasBlockScales && sums > 80))
    return true;
  // A reduction and scales need registers beside the accumulator.
  bool isPlain =
      !isSplit && !shape.hasScales && !shape.hasEpilogue && copies == 1;
  if (!search.chip.hasAsyncMma()) {
    int64_t most = shape.hasHeavyEpilogue || shape.pairsColumns ? 64 : 96;
    return warpgroups > 2 || sums * copies > (isPlain ? 128 : most);
  }
  // A cluster's ranks take the last few.
  if (tile.cluster.size() > 1 &&
      ((shape.isResultColumnMajor && warpgroups > 2 && sums > 64) ||
       (shape.batch > 1 && tile.swap && sums > 96)))
    return true;
  if ((shape.hasManyScales && sums >= 128) ||
      (shape.hasEpilogue && tile.swap && sums > 64))
    return true;
  if (shape.hasHeavyEpilogue &&
      (sums * copies > 160 || (shape.hasScales && sums * (1 + isSerial) > 96)))
    return true;
  if (warpgroups > 2 || sums > 128)
    return !isPlain;
  if (isSplit && sums > 96 && (shape.hasScales || shape.isResultF32))
    return true;
  // Scales are live in the epilogue, where a swapped tile and a result of f32
  // need the most addresses.
  if (shape.hasScales && tile.swap && sums > 80)
    return true;
  if (shape.hasScales && isSerial && sums * copies > 160)
    return true;
  return shape.hasScales && shape.isResultF32 &&
         (sums >= 128 || sums * copies > (isSerial ? 128 : 160));
}

bool GemmResources::overlapsEpilogue(const GemmTile &tile) const {
  if (search.chip.hasTcgen05())
    return true;
  int64_t bytes =
      tile.countAccumulatorRegisters() * (shape.isResultF32 ? 4 : 2);
  return search.chip.hasWgmma() && !shape.promotes && !shape.hasHeavyEpilogue &&
         overflowsStaging(search.chip, bytes) &&
         countOverlapRegisters(bytes) <=
             countSpare(tile, tile.countAccumulatorRegisters());
}

int64_t GemmResources::getStepBytes() const {
  return GemmPlan::kStepBytes /
         (search.chip.sharedBytesPerCta < (128 << 10) ? 2 : 1);
}

int64_t GemmResources::countStages(const GemmTile &tile,
                                   int64_t stepBytes) const {
  constexpr int64_t kQueueBytes = 256, kMaxStages = 12;
  int64_t warps = tile.countWarpgroups() * kWarpgroupWarps;
  int64_t stage = countStageBytes(stepBytes * (tile.rows + tile.columns));
  // A's scales, and four of B's.
  if (stagesScales(tile))
    stage += countStageBytes(4 * (tile.rows + 4));
  int64_t partial =
      sumsInCluster()
          ? 4 * tile.getArea() + tile.countWarpgroups() * kClusterBarrierBytes
          : 0;
  int64_t room = search.chip.sharedBytesPerCta - partial - kQueueBytes;
  // A cancellation's state is a static array, after which rings are aligned.
  if (search.given.dispatch && search.given.dispatch.cancelsWorkers())
    room -= SharedLayout::kAlignment;
  int64_t stages = (room - countStagingBytes(search.chip, warps)) / stage;
  // A fourth stage gains more than a second staging buffer.
  if (stages == 3 && !sumsInCluster())
    stages = (room - countLeastStagingBytes(warps)) / stage;
  return std::min(kMaxStages, stages);
}
