//===- Pipeline.cpp - tw-from-upstream, and what it needs -----------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Frontend/Passes.h"

#include "mlir/Conversion/ComplexToStandard/ComplexToStandard.h"
#include "mlir/Dialect/Affine/IR/ValueBoundsOpInterfaceImpl.h"
#include "mlir/Dialect/Arith/IR/ValueBoundsOpInterfaceImpl.h"
#include "mlir/Dialect/Arith/Transforms/BufferDeallocationOpInterfaceImpl.h"
#include "mlir/Dialect/Arith/Transforms/BufferViewFlowOpInterfaceImpl.h"
#include "mlir/Dialect/Arith/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/FuncBufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/ControlFlow/Transforms/BufferDeallocationOpInterfaceImpl.h"
#include "mlir/Dialect/ControlFlow/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/GPU/Transforms/BufferDeallocationOpInterfaceImpl.h"
#include "mlir/Dialect/Linalg/TransformOps/DialectExtension.h"
#include "mlir/Dialect/Linalg/Transforms/AllInterfaces.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/MLProgram/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/MemRef/IR/ValueBoundsOpInterfaceImpl.h"
#include "mlir/Dialect/MemRef/Transforms/AllocationOpInterfaceImpl.h"
#include "mlir/Dialect/MemRef/Transforms/BufferViewFlowOpInterfaceImpl.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Dialect/SCF/IR/ValueBoundsOpInterfaceImpl.h"
#include "mlir/Dialect/SCF/Transforms/BufferDeallocationOpInterfaceImpl.h"
#include "mlir/Dialect/SCF/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Tensor/IR/TensorInferTypeOpInterfaceImpl.h"
#include "mlir/Dialect/Tensor/IR/TensorTilingInterfaceImpl.h"
#include "mlir/Dialect/Tensor/IR/ValueBoundsOpInterfaceImpl.h"
#include "mlir/Dialect/Tensor/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Tensor/Transforms/SubsetInsertionOpInterfaceImpl.h"
#include "mlir/Dialect/Vector/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Vector/Transforms/SubsetOpInterfaceImpl.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "tilework/Dialect/TW/Transforms/Passes.h"
#include "tilework/Frontend/TransformOps.h"

using namespace mlir;
using namespace mlir::tw;

void tw::buildFromUpstreamPipeline(OpPassManager &pm,
                                   const FromUpstreamOptions &options) {
  pm.addPass(createEraseTransformsPass());
  pm.addPass(createLinkPass());
  pm.addPass(createMakeSignlessPass());
  // Ops fuse only within a function.
  pm.addPass(createInlinerPass());
  pm.addPass(createSymbolDCEPass());
  pm.addPass(createFuseLinalgPass());
  // Kernels and the host only take complex numbers apart, and put them
  // together.
  pm.addPass(createConvertComplexToStandardPass());
  pm.addPass(createBufferizePass());
  pm.addPass(
      createFormKernelsPass({options.chip, options.ctas, options.scheduler,
                             llvm::to_vector(options.rows)}));
  // A fused op's buffer is dead once nothing asks for its size.
  pm.addPass(memref::createResolveRankedShapeTypeResultDimsPass());
  pm.addPass(createCSEPass());
  pm.addPass(createCanonicalizerPass());
  pm.addPass(createFreeTemporariesPass());
  pm.addPass(createCanonicalizerPass());
  pm.addPass(createPlaceTemporariesPass());
}

namespace {
/// Upstream's deallocation refuses an op whose effects it does not know.
struct LaunchEffects
    : MemoryEffectOpInterface::ExternalModel<LaunchEffects, LaunchOp> {
  void
  getEffects(Operation *op,
             SmallVectorImpl<MemoryEffects::EffectInstance> &effects) const {
    // A kernel may also print, or fail.
    effects.emplace_back(MemoryEffects::Write::get());
    for (OpOperand &operand : op->getOpOperands()) {
      if (!isa<MemRefType>(operand.get().getType()))
        continue;
      effects.emplace_back(MemoryEffects::Read::get(), &operand);
      effects.emplace_back(MemoryEffects::Write::get(), &operand);
    }
  }
};
} // namespace

void tw::registerFrontendDialects(DialectRegistry &registry) {
  registry.insert<bufferization::BufferizationDialect,
                  ml_program::MLProgramDialect, transform::TransformDialect>();
  for (auto add :
       {affine::registerValueBoundsOpInterfaceExternalModels,
        arith::registerBufferDeallocationOpInterfaceExternalModels,
        arith::registerBufferViewFlowOpInterfaceExternalModels,
        arith::registerBufferizableOpInterfaceExternalModels,
        arith::registerValueBoundsOpInterfaceExternalModels,
        bufferization::func_ext::registerBufferizableOpInterfaceExternalModels,
        cf::registerBufferDeallocationOpInterfaceExternalModels,
        cf::registerBufferizableOpInterfaceExternalModels,
        gpu::registerBufferDeallocationOpInterfaceExternalModels,
        linalg::registerAllDialectInterfaceImplementations,
        linalg::registerTransformDialectExtension,
        memref::registerAllocationOpInterfaceExternalModels,
        memref::registerBufferViewFlowOpInterfaceExternalModels,
        memref::registerValueBoundsOpInterfaceExternalModels,
        ml_program::registerBufferizableOpInterfaceExternalModels,
        scf::registerBufferDeallocationOpInterfaceExternalModels,
        scf::registerBufferizableOpInterfaceExternalModels,
        scf::registerValueBoundsOpInterfaceExternalModels,
        tensor::registerBufferizableOpInterfaceExternalModels,
        tensor::registerInferTypeOpInterfaceExternalModels,
        tensor::registerSubsetOpInterfaceExternalModels,
        tensor::registerTilingInterfaceExternalModels,
        tensor::registerValueBoundsOpInterfaceExternalModels,
        tw::registerTransformDialectExtension,
        vector::registerBufferizableOpInterfaceExternalModels,
        vector::registerSubsetOpInterfaceExternalModels})
    add(registry);
  registry.addExtension(+[](MLIRContext *context, TWDialect *) {
    LaunchOp::attachInterface<LaunchEffects>(*context);
  });
}

void tw::registerFrontendPasses() {
  registerTWFrontendPasses();
  PassPipelineRegistration<FromUpstreamOptions>(
      "tw-from-upstream",
      "Turn linalg and scf.forall, on tensors or memrefs, into fused kernels",
      buildFromUpstreamPipeline);
}
