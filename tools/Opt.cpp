//===- Opt.cpp - tilework-opt, with the front end -------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tools/Tools.h"
#include "mlir/Dialect/Bufferization/Pipelines/Passes.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Dialect/Transform/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "tilework/Frontend/Passes.h"
#include "llvm/Support/InitLLVM.h"

using namespace mlir;

/// Registers, under its own name, a pass that would take tiles for its tensors.
static void registerOnHost(std::unique_ptr<Pass> (*create)()) {
  std::shared_ptr<Pass> model = create();
  registerPassPipeline(
      model->getArgument(), model->getDescription(),
      [=](OpPassManager &pm, StringRef options,
          function_ref<LogicalResult(const Twine &)> onError) {
        std::unique_ptr<Pass> pass = create();
        if (failed(pass->initializeOptions(options, onError)))
          return failure();
        OpPassManager inner;
        inner.addPass(std::move(pass));
        pm.addPass(tw::createOnHostPass(std::move(inner)));
        return success();
      },
      [](function_ref<void(const detail::PassOptions &)>) {});
}

/// Registers those of upstream's passes that lead from tensors to memrefs.
static void registerTensorPasses() {
  using namespace bufferization;
  registerOnHost(createConvertElementwiseToLinalgPass);
  registerOnHost(createOneShotBufferizePass);
  registerOnHost(createOwnershipBasedBufferDeallocationPass);
  PassPipelineRegistration<BufferDeallocationPipelineOptions>(
      "buffer-deallocation-pipeline", "Free the buffers of host code",
      [](OpPassManager &pm, const BufferDeallocationPipelineOptions &options) {
        OpPassManager inner;
        buildBufferDeallocationPipeline(inner, options);
        pm.addPass(tw::createOnHostPass(std::move(inner)));
      });
  registerBufferDeallocationSimplificationPass();
  registerBufferHoistingPass();
  registerBufferLoopHoistingPass();
  registerBufferResultsToOutParamsPass();
  registerDropEquivalentBufferResultsPass();
  registerEmptyTensorEliminationPass();
  registerEmptyTensorToAllocTensorPass();
  registerLowerDeallocationsPass();
  registerLinalgElementwiseOpFusionPass();
  registerLinalgFoldUnitExtentDimsPass();
  registerLinalgGeneralizeNamedOpsPass();
  registerLinalgSpecializeGenericOpsPass();
  memref::registerFoldMemRefAliasOpsPass();
  memref::registerResolveShapedTypeResultDimsPass();
  transform::registerInterpreterPass();
  transform::registerPreloadLibraryPass();
}

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  DialectRegistry registry;
  tw::registerFrontendDialects(registry);
  tw::registerFrontendPasses();
  registerTensorPasses();
  return tw::optMain(argc, argv, registry);
}
