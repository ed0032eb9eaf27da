//===- Registration.cpp - All that the tools know -------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Compiler/Registration.h"

#include "Backends.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/Extensions/InlinerExtension.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Index/IR/IndexDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/Transforms/InlinerInterfaceImpl.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "tilework/Compiler/Pipelines.h"
#include "tilework/Conversion/Passes.h"
#include "tilework/Dialect/TW/IR/TW.h"
#include "tilework/Dialect/TW/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::tw;

void tw::registerDialects(DialectRegistry &registry) {
  registry.insert<TWDialect, affine::AffineDialect, arith::ArithDialect,
                  cf::ControlFlowDialect, complex::ComplexDialect,
                  func::FuncDialect, gpu::GPUDialect, index::IndexDialect,
                  linalg::LinalgDialect, LLVM::LLVMDialect, math::MathDialect,
                  memref::MemRefDialect, scf::SCFDialect, tensor::TensorDialect,
                  ub::UBDialect, vector::VectorDialect>();
  func::registerInlinerExtension(registry);
  LLVM::registerInlinerInterface(registry);
  registerBuiltinDialectTranslation(registry);
  registerGPUDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  for (const Backend *backend : listBackends())
    backend->registerDialects(registry);
}

void tw::registerPasses() {
  for (const Backend *backend : listBackends())
    backend->registerPasses();
  registerTWConversionPasses();
  registerTWPasses();
  PassPipelineRegistration<LoweringOptions>(
      "tw-lower-to-gpu", "Lower kernels to GPU functions and their host code",
      buildLowerToGPUPipeline);
  PassPipelineRegistration<LoweringOptions>(
      "tw-lower-to-nvvm", "Lower everything to the LLVM and NVVM dialects",
      buildLowerToNVVMPipeline);
  if (findBackend(Vendor::AMD))
    PassPipelineRegistration<LoweringOptions>(
        "tw-lower-to-rocdl", "Lower everything to the LLVM and ROCDL dialects",
        buildLowerToROCDLPipeline);
  PassPipelineRegistration<LoweringOptions>(
      "tw-lower-to-emulator",
      "Lower everything to the LLVM dialect and emulator calls",
      buildLowerToEmulatorPipeline);

  PassPipelineRegistration<>("tw-lower-to-cpu",
                             "Lower schedules and launches to sequential code",
                             buildLowerToCPUPipeline);
}
