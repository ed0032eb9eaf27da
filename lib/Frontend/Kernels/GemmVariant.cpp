//===- GemmVariant.cpp - The tile and scheduler of a fused GEMM -----------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "GemmVariant.h"

#include "Support/Resources.h"
#include "Tuning/CostModel.h"
#include "mlir/Support/DebugStringHelper.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::tw;
using namespace mlir::tw::frontend;

static int64_t getNumber(const ParameterOverrides &parameters,
                         const char *name) {
  int64_t number = 0;
  llvm::to_integer(parameters.at(name), number);
  return number;
}

/// Sets the stages to as many as fit, for a tile that the cost model has not
/// planned.
static void fitStages(ParameterOverrides &parameters, int64_t warpgroups,
                      const GemmRequest &request, const Chip &chip) {
  constexpr int64_t kMaxStages = 12, kSchedulerBytes = 256;
  int64_t lines = getNumber(parameters, "BM") +
                  request.products * getNumber(parameters, "BN");
  int64_t stage = countStageBytes(lines * getNumber(parameters, "BK") *
                                  request.element.getIntOrFloatBitWidth() / 8);
  int64_t room = chip.sharedBytesPerCta - kSchedulerBytes -
                 countStagingBytes(chip, warpgroups * kWarpgroupWarps);
  parameters["stages"] =
      std::to_string(std::clamp<int64_t>(room / stage, 1, kMaxStages));
}

/// Two products are planned as one with the columns of both. Gives each its
/// half of the tile, or returns false if the MMAs cannot take that.
static bool shareColumns(ParameterOverrides &parameters,
                         const GemmRequest &request, const Chip &chip) {
  constexpr int64_t kPanel = 64;
  int64_t half = getNumber(parameters, "BN") / 2;
  if (!StringRef(parameters["scheduler"]).contains("swap = true")) {
    parameters["BN"] = std::to_string(half);
    bool needsPanels = request.bMajor != Major::Row || !chip.hasAsyncMma();
    return !needsPanels || half % kPanel == 0;
  }
  // One warpgroup takes the least that it can of both, in fewer stages.
  parameters["BN"] = std::to_string(kPanel);
  parameters["groups"] = "1";
  fitStages(parameters, /*warpgroups=*/1, request, chip);
  return getNumber(parameters, "BM") <= kPanel;
}

static FailureOr<ParameterOverrides> askCostModel(const GemmRequest &request,
                                                  const KernelOptions &options,
                                                  Location loc) {
  auto limit = [](int64_t size) { return std::min<int64_t>(size, INT32_MAX); };
  // Only a given reduction can be `atomic`, so this mode loses nothing.
  llvm::json::Object keys{
      {"m", limit(request.m)},
      {"n", limit(request.n * request.products)},
      {"k", limit(request.k)},
      {"batch", limit(request.batch)},
      {"element_bytes", request.element.getIntOrFloatBitWidth() / 8},
      {"promotes", request.element.isFloat(8)},
      {"k_major_a", request.aMajor == Major::Row},
      {"k_major_b", request.bMajor == Major::Row},
      {"f32_result", request.hasF32Result},
      {"column_result", request.hasColumnResult},
      {"epilogue", request.epilogue != GemmRequest::None},
      {"heavy_epilogue", request.epilogue == GemmRequest::Heavy},
      {"pairs", request.products > 1},
      {"target", options.chip.name},
      {"ctas", options.ctas},
      {"mode", "fast"},
      {"static", true},
      {"scheduler", options.gemmScheduler}};
  std::vector<Variant> variants;
  if (tilework::Status status =
          rankVariants(std::move(keys), *loc.getContext(), variants);
      status.failed())
    return emitError(loc, status.getMessage());
  for (Variant &variant : variants)
    if (request.products == 1 ||
        shareColumns(variant.parameters, request, options.chip))
      return variant.parameters;
  return emitError(loc) << "no tile for two GEMMs that share A suits the "
                           "scheduler '"
                        << options.gemmScheduler << "'";
}

static FailureOr<ParameterOverrides> takeTile(const GemmRequest &request,
                                              const KernelOptions &options,
                                              Location loc) {
  constexpr int64_t kMaxSize = 1024, kWarpgroupRows = 64, kMmaBits = 256;
  ArrayRef<int64_t> tile = options.tile;
  if (tile.size() != 3 || llvm::any_of(tile, [](int64_t size) {
        return size < 1 || size > kMaxSize;
      }))
    return emitError(loc) << "the tile is [" << tile
                          << "], but a contraction needs its M, N and K, each "
                             "between 1 and "
                          << kMaxSize;
  int64_t step = kMmaBits / request.element.getIntOrFloatBitWidth();
  if (tile[2] % step != 0)
    return emitError(loc) << "the tile's K is " << tile[2]
                          << ", but must be a multiple of " << step;
  ParameterOverrides parameters = {{"BM", std::to_string(tile[0])},
                                   {"BN", std::to_string(tile[1])},
                                   {"BK", std::to_string(tile[2])},
                                   {"scheduler", options.gemmScheduler}};
  if (options.gemmScheduler.empty())
    parameters["scheduler"] = "dispatch = persistent";
  bool swaps = options.scheduler && options.scheduler.getSwap();
  fitStages(parameters, llvm::divideCeilSigned(tile[swaps], kWarpgroupRows),
            request, options.chip);
  if (getNumber(parameters, "stages") < 2)
    return emitError(loc) << "the tile [" << tile
                          << "] is too large: two stages of it must fit in the "
                          << options.chip.sharedBytesPerCta
                          << " bytes of shared memory";
  return parameters;
}

FailureOr<ParameterOverrides>
frontend::chooseGemmVariant(const GemmRequest &request,
                            const KernelOptions &options, Location loc) {
  FailureOr<ParameterOverrides> parameters =
      options.tile.empty() ? askCostModel(request, options, loc)
                           : takeTile(request, options, loc);
  if (failed(parameters))
    return failure();
  parameters->merge(options.chip.getFacts());
  parameters->insert({{"dtype", debugString(request.element)},
                      {"out_dtype", "f32"},
                      {"a_major", stringifyMajor(request.aMajor).str()},
                      {"b_major", stringifyMajor(request.bMajor).str()},
                      {"promotes", request.element.isFloat(8) ? "1" : "0"}});
  return parameters;
}
