//===- Backend.cpp - The compiler's steps for NVIDIA ----------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Target/Common/Backend.h"

#include "Target/NVIDIA/Toolchain/Assembly.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/Transforms/InlinerInterfaceImpl.h"
#include "mlir/Target/LLVM/NVVM/Target.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "tilework/Dialect/TW/IR/TW.h"
#include "tilework/Dialect/TWNV/TWNV.h"
#include "tilework/Target/NVIDIA/Passes.h"

using namespace mlir;
using namespace mlir::tw;

namespace {
struct NVIDIABackend : Backend {
  void registerDialects(DialectRegistry &registry) const override {
    registry.insert<NVVM::NVVMDialect, twnv::TWNVDialect>();
    NVVM::registerInlinerInterface(registry);
    NVVM::registerNVVMTargetInterfaceExternalModels(registry);
    registerNVVMDialectTranslation(registry);
  }

  void registerPasses() const override { registerNVIDIAPasses(); }

  void addKernelPasses(OpPassManager &pm,
                       const BackendOptions &options) const override {
    pm.addPass(createAllocatePass({options.chip}));
    if (options.overlapEpilogue)
      pm.addPass(createOverlapEpiloguePass({options.chip}));
    if (options.prefetch)
      pm.addPass(createPrefetchPass({options.chip}));
    pm.addPass(createConvertTWToNVVMPass({options.chip}));
    if (options.timeout != 0 || options.trace)
      pm.addPass(createInstrumentKernelsPass({options.timeout, options.trace}));
  }

  void addDevicePasses(OpPassManager &pm, const BackendOptions &options,
                       bool forEmulator) const override {
    OpPassManager &device = pm.nest<gpu::GPUModuleOp>();
    device.addPass(createConvertDeviceToNVVMPass({options.chip}));
    device.addPass(createReconcileUnrealizedCastsPass());
    device.addPass(forEmulator ? createConvertNVVMToEmulatorPass()
                               : createConvertNVVMToLLVMPass());
    pm.addPass(createConvertTWNVToLLVMPass());
  }

  StringRef getIntrinsicPrefix() const override { return "llvm.nvvm."; }

  ArrayRef<StringRef> getSyncScopes() const override {
    static constexpr StringRef kScopes[] = {"block", "cluster", "device"};
    return kScopes;
  }

  FailureOr<std::string> emitAssembly(gpu::GPUModuleOp module) const override {
    return translateToPtx(module);
  }

  FailureOr<std::string> emitBinary(gpu::GPUModuleOp module,
                                    bool rejectSlowCode) const override {
    FailureOr<std::string> ptx = translateToPtx(module);
    if (failed(ptx))
      return failure();
    auto target = cast<NVVM::NVVMTargetAttr>(module.getTargetsAttr()[0]);
    // NVVM's target has only the architecture.
    StringAttr chip = TWDialect::TargetAttrHelper(module.getContext())
                          .getAttr(module->getParentOp());
    return assembleCubin(module, *ptx,
                         chip ? chip.getValue() : target.getChip(),
                         rejectSlowCode);
  }
};
} // namespace

const Backend &tw::getNVIDIABackend() {
  static const NVIDIABackend backend;
  return backend;
}
