//===- Pipelines.cpp - The passes in order --------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Compiler/Pipelines.h"

#include "Backends.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/VectorToSCF/VectorToSCF.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/GPU/Transforms/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "tilework/Conversion/Passes.h"
#include "tilework/Dialect/TW/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::tw;

static void addCleanup(OpPassManager &pm) {
  pm.addPass(createCanonicalizerPass());
  pm.addPass(createCSEPass());
}

static BackendOptions toBackendOptions(const LoweringOptions &options) {
  return {options.chip, options.timeout, options.trace, options.overlapEpilogue,
          options.prefetch};
}

static void addLoweringToGPU(OpPassManager &pm, const Backend &backend,
                             const BackendOptions &options, bool forEmulator) {
  bool isInstrumented = options.timeout != 0 || options.trace;
  const Chip *chip = lookupChip(options.chip);
  pm.addPass(createLinkPass());
  if (forEmulator)
    pm.addPass(createKeepLaunchesPass());
  // This also canonicalizes, which settles each `scf.if` on a parameter.
  pm.addPass(createInlinerPass());
  // An import brings functions that nothing may call.
  pm.addPass(createSymbolDCEPass());
  pm.addPass(createCheckTargetPass({options.chip, isInstrumented}));
  // The pass above refuses an unknown chip.
  int64_t warpSize = chip ? chip->getWarpSize() : 32;
  pm.addPass(createCheckKernelsPass({warpSize}));
  pm.addPass(createCheckSchedulesPass());
  if (chip && chip->hasTcgen05() && options.overlapEpilogue)
    pm.addPass(createOffloadMmasPass({options.chip}));
  pm.addPass(createInferMulticastPass());
  pm.addPass(createDeriveWaitsPass());
  pm.addPass(createExpandTeamsPass());
  pm.addPass(createDelayStepsPass());
  if (forEmulator || isInstrumented)
    pm.addPass(createMarkWorkPass());
  if (forEmulator)
    pm.addPass(createAuditSchedulesPass());
  pm.addPass(createConvertScheduleToSCFPass());
  pm.addPass(createExpandExchangesPass({warpSize}));
  backend.addKernelPasses(pm, options);
  pm.addPass(createConvertTileToThreadPass({warpSize}));
  addCleanup(pm);
  pm.addPass(createOutlineKernelsPass());
  pm.addPass(createGpuLaunchSinkIndexComputationsPass());
  pm.addPass(createGpuKernelOutliningPass());
  // That copies the functions that a launch calls.
  pm.addPass(createSymbolDCEPass());
  addCleanup(pm);
  pm.addNestedPass<gpu::GPUModuleOp>(
      createPlaceSharedArraysPass({options.chip}));
}

void tw::buildLowerToGPUPipeline(OpPassManager &pm,
                                 const LoweringOptions &options) {
  addLoweringToGPU(pm, chooseBackend(options.chip), toBackendOptions(options),
                   /*forEmulator=*/false);
}

void tw::buildLowerToCPUPipeline(OpPassManager &pm) {
  pm.addPass(createLinkPass());
  pm.addPass(createInlinerPass());
  pm.addPass(createCheckSchedulesPass());
  pm.addPass(createConvertScheduleToSCFPass());
  pm.addPass(createGpuKernelOutliningPass());
  pm.addPass(createSerializeLaunchesPass());
  addCleanup(pm);
}

static void addLoweringToLLVM(OpPassManager &pm, const Backend &backend,
                              const BackendOptions &options, bool forEmulator) {
  addLoweringToGPU(pm, backend, options, forEmulator);
  // Lets host code print whole vectors.
  pm.addNestedPass<func::FuncOp>(createConvertVectorToSCFPass());
  pm.addPass(memref::createExpandStridedMetadataPass());
  pm.addPass(createLowerAffinePass());
  backend.addDevicePasses(pm, options, forEmulator);
  pm.addPass(createConvertHostToLLVMPass());
  pm.addPass(createReconcileUnrealizedCastsPass());
}

void tw::buildLowerToNVVMPipeline(OpPassManager &pm,
                                  const LoweringOptions &options) {
  addLoweringToLLVM(pm, getNVIDIABackend(), toBackendOptions(options),
                    /*forEmulator=*/false);
}

void tw::buildLowerToROCDLPipeline(OpPassManager &pm,
                                   const LoweringOptions &options) {
  BackendOptions chosen = toBackendOptions(options);
  if (!options.chip.hasValue())
    chosen.chip = "gfx950";
  addLoweringToLLVM(pm, chooseBackend("gfx950"), chosen, /*forEmulator=*/false);
}

void tw::buildLowerToEmulatorPipeline(OpPassManager &pm,
                                      const LoweringOptions &options) {
  addLoweringToLLVM(pm, chooseBackend(options.chip), toBackendOptions(options),
                    /*forEmulator=*/true);
}
