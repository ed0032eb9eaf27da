//===- Opt.cpp - tilework-opt ---------------------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tools/Tools.h"

#include "Dialect/TW/Transforms/Checks.h"
#include "Dialect/TW/Transforms/Link.h"
#include "Support/Chip.h"
#include "Tools/ToolSupport.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/VectorToSCF/VectorToSCF.h"
#include "mlir/Dialect/GPU/Transforms/Passes.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "tilework/Compiler/Registration.h"
#include "tilework/Parser/Parse.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace mlir::tw;

/// Returns the chip that a pass or a pipeline is given, or has by default.
/// Parameters are bound before any pass exists. If this guess is wrong,
/// `tw-check-target` says so.
static const Chip *findNamedChip(ArrayRef<char *> arguments) {
  SmallVector<StringRef> found;
  for (StringRef argument : arguments)
    if (llvm::Regex("[=,{ ]chip=([a-z0-9_+]+)").match(argument, &found))
      return lookupChip(found[1]);
  for (StringRef argument : arguments)
    if (llvm::Regex("tw-(lower-)?to-(gpu|nvvm|emulator|rocdl)")
            .match(argument, &found))
      return lookupChip(found[2] == "rocdl" ? "gfx950" : Chip::kDefaultName);
  return nullptr;
}

namespace {
/// Does what `parseKernel` does after parsing. `MlirOptMain` shows the module
/// only to the pass manager, all of whose passes `--pass-pipeline` replaces.
struct FinishParsing : PassInstrumentation {
  FinishParsing(ParameterScope &scope, const ParameterOverrides &given,
                bool links)
      : scope(scope), given(given), links(links) {}

  void runBeforePass(Pass *pass, Operation *root) override {
    if (std::exchange(isDone, true))
      return;
    scope.recordTargetFacts(root);
    if (links && failed(link(root)))
      signalPassFailure(pass);
    forgetTargetFacts(root, given);
  }

  ParameterScope &scope;
  const ParameterOverrides &given;
  bool links, isDone = false;
};

struct EmptyPass : PassWrapper<EmptyPass, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(EmptyPass)
  StringRef getName() const override { return "Parse"; }
  void runOnOperation() override {}
};
} // namespace

static Status optimize(StringRef input, StringRef output, const Chip *chip,
                       const ParameterOption &parameters, bool links,
                       DialectRegistry &registry) {
  MlirOptMainConfig flags = MlirOptMainConfig::createFromCLOptions();
  std::unique_ptr<llvm::MemoryBuffer> source =
      llvm::MemoryBuffer::getMemBuffer("");
  if (!flags.shouldShowDialects() && !flags.shouldListPasses())
    TILEWORK_TRY(readText(input, source));

  ParameterOverrides given;
  TILEWORK_TRY(parseAssignments(parameters.definitions, given));
  ParameterOverrides overrides = given;
  if (chip)
    overrides.merge(chip->getFacts());
  ParameterScope scope(std::move(overrides));
  {
    MLIRContext context(registry, MLIRContext::Threading::DISABLED);
    context.allowUnregisteredDialects(flags.shouldAllowUnregisteredDialects());
    llvm::SourceMgr sources;
    SourceMgrDiagnosticHandler handler(sources, &context);
    if (failed(expandImports(source, &context)))
      return Status::invalid("");
  }

  // The pipeline is set up after parsing, when the parameters are known.
  MlirOptMainConfig config = flags;
  std::string name = source->getBufferIdentifier().str();
  config.setPassPipelineSetupFn([&](PassManager &pm) {
    Location loc = FileLineColLoc::get(pm.getContext(), name, 0, 0);
    if (failed(scope.verifyAllUsed(loc)) || failed(flags.setupPassPipeline(pm)))
      return failure();
    pm.addInstrumentation(std::make_unique<FinishParsing>(scope, given, links));
    if (pm.empty())
      pm.addPass(std::make_unique<EmptyPass>());
    return success();
  });

  // Collected first, so that a failure leaves the output file as it was.
  std::string result;
  llvm::raw_string_ostream stream(result);
  bool hasFailed =
      failed(MlirOptMain(stream, std::move(source), registry, config));
  if (!hasFailed || output == "-")
    TILEWORK_TRY(writeFile(output, result));
  return hasFailed ? Status::invalid("") : Status();
}

/// Registers those of upstream's passes that go with ours.
static void registerUpstreamPasses() {
  registerTransformsPasses();
  registerConvertLinalgToLoopsPass();
  registerGpuKernelOutliningPass();
  registerGpuLaunchSinkIndexComputationsPass();
  registerGpuModuleToBinaryPass();
  memref::registerExpandStridedMetadataPass();
  registerPass([] { return createConvertNVVMToLLVMPass(); });
  registerPass([] { return createConvertVectorToSCFPass(); });
  registerPass([] { return createLowerAffinePass(); });
  registerPass([] { return createReconcileUnrealizedCastsPass(); });
  registerPass([] { return createSCFToControlFlowPass(); });
}

int tw::optMain(int argc, char **argv) {
  for (StringRef argument : ArrayRef(argv, argc))
    if (argument.contains("tw-from-upstream"))
      return finish(Status::invalid(
          "the wheel's tilework-opt leaves out tw-from-upstream; use that of a "
          "CMake build"));
  DialectRegistry registry;
  return optMain(argc, argv, registry);
}

int tw::optMain(int argc, char **argv, DialectRegistry &registry) {
  registerPasses();
  registerUpstreamPasses();
  registerDialects(registry);
  ParameterOption parameters;
  llvm::cl::opt<std::string> target(
      "target",
      llvm::cl::desc("The GPU for whose target.* parameters to parse; "
                     "by default a pass's chip"));
  llvm::cl::opt<bool> keepsDeclarations(
      "no-link", llvm::cl::desc("Do not run tw-link before the other passes"));
  auto [input, output] = registerAndParseCLIOptions(
      argc, argv, "Tilework optimizer driver\n", registry);
  const Chip *chip =
      target.empty() ? findNamedChip({argv, argv + argc}) : lookupChip(target);
  if (!chip && !target.empty())
    return finish(Status::invalid(describeUnknownChip(target)));
  return finish(
      optimize(input, output, chip, parameters, !keepsDeclarations, registry));
}
