//===- Pipelines.cpp - The passes in order --------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Compiler/Pipelines.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/VectorToSCF/VectorToSCF.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/Transforms/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "tilework/Conversion/Passes.h"
#include "tilework/Dialect/TW/Transforms/Passes.h"
#include "tilework/Target/NVIDIA/Passes.h"

using namespace mlir;
using namespace mlir::tw;

static void addCleanup(OpPassManager &pm) {
  pm.addPass(createCanonicalizerPass());
  pm.addPass(createCSEPass());
}

static void addLoweringToGPU(OpPassManager &pm, const LoweringOptions &options,
                             bool forEmulator) {
  bool isInstrumented = options.timeout != 0 || options.trace;
  // This also canonicalizes, which settles each `scf.if` on a parameter.
  pm.addPass(createInlinerPass());
  // An import brings functions that nothing may call.
  pm.addPass(createSymbolDCEPass());
  pm.addPass(createInferMulticastPass());
  pm.addPass(createDeriveWaitsPass());
  if (forEmulator || isInstrumented)
    pm.addPass(createMarkWorkPass());
  pm.addPass(createConvertScheduleToSCFPass());
  pm.addPass(createConvertTWToNVVMPass({options.chip}));
  if (isInstrumented)
    pm.addPass(createInstrumentKernelsPass({options.timeout, options.trace}));
  pm.addPass(createConvertTileToThreadPass());
  addCleanup(pm);
  pm.addPass(createOutlineKernelsPass());
  pm.addPass(createGpuLaunchSinkIndexComputationsPass());
  pm.addPass(createGpuKernelOutliningPass());
  // That copies the functions that a launch calls.
  pm.addPass(createSymbolDCEPass());
  addCleanup(pm);
}

void tw::buildLowerToGPUPipeline(OpPassManager &pm,
                                 const LoweringOptions &options) {
  addLoweringToGPU(pm, options, /*forEmulator=*/false);
}

void tw::buildLowerToCPUPipeline(OpPassManager &pm) {
  pm.addPass(createInlinerPass());
  pm.addPass(createConvertScheduleToSCFPass());
  pm.addPass(createGpuKernelOutliningPass());
  pm.addPass(createSerializeLaunchesPass());
  addCleanup(pm);
}

static void addLoweringToLLVM(OpPassManager &pm, const LoweringOptions &options,
                              bool forEmulator) {
  addLoweringToGPU(pm, options, forEmulator);
  // Lets host code print whole vectors.
  pm.addNestedPass<func::FuncOp>(createConvertVectorToSCFPass());
  pm.addPass(memref::createExpandStridedMetadataPass());
  pm.addPass(createLowerAffinePass());
  OpPassManager &device = pm.nest<gpu::GPUModuleOp>();
  device.addPass(createConvertDeviceToNVVMPass({options.chip}));
  device.addPass(createReconcileUnrealizedCastsPass());
  device.addPass(forEmulator ? createConvertNVVMToEmulatorPass()
                             : createConvertNVVMToLLVMPass());
  pm.addPass(createConvertTWNVToLLVMPass());
  pm.addPass(createConvertHostToLLVMPass());
  pm.addPass(createReconcileUnrealizedCastsPass());
}

void tw::buildLowerToNVVMPipeline(OpPassManager &pm,
                                  const LoweringOptions &options) {
  addLoweringToLLVM(pm, options, /*forEmulator=*/false);
}

void tw::buildLowerToEmulatorPipeline(OpPassManager &pm,
                                      const LoweringOptions &options) {
  addLoweringToLLVM(pm, options, /*forEmulator=*/true);
}
