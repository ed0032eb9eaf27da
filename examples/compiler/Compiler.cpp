//===- Compiler.cpp - A compiler that embeds Tilework ---------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// demo-compiler SCHEDULER < kernel.mlir checks the kernel's schedules under
// that scheduler, and prints the lowered kernel. With --from-upstream before
// the scheduler, the input is linalg on tensors, and the scheduler its GEMMs'.
//
//===----------------------------------------------------------------------===//

#include "Demo.h"
#include "mlir/Pass/PassManager.h"
#include "tilework/Checker/Checker.h"
#include "tilework/Compiler/Pipelines.h"
#include "tilework/Compiler/Registration.h"
#include "tilework/Frontend/Passes.h"
#include "tilework/Parser/Parse.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

static LogicalResult check(tw::ScheduleOp schedule) {
  constexpr int64_t kProblems = 200;
  if (failed(tw::checkSchedule(schedule, kProblems, /*seed=*/1)))
    return failure();
  emitRemark(schedule.getLoc()) << "no fault in " << kProblems << " problems";
  return success();
}

static OwningOpRef<ModuleOp> convertTensors(const llvm::SourceMgr &sources,
                                            MLIRContext &context,
                                            const char *scheduler) {
  OwningOpRef<ModuleOp> module = tw::parseKernel(sources, &context);
  tw::FromUpstreamOptions options;
  options.scheduler = scheduler;
  PassManager pm(&context);
  tw::buildFromUpstreamPipeline(pm, options);
  return module && succeeded(pm.run(*module)) ? std::move(module) : nullptr;
}

static LogicalResult compile(OwningOpRef<ModuleOp> module) {
  if (!module || module
                     ->walk([](tw::ScheduleOp schedule) {
                       return WalkResult(check(schedule));
                     })
                     .wasInterrupted())
    return failure();

  tw::LoweringOptions options;
  options.chip = "sm_90a";
  PassManager pm(module->getContext());
  tw::buildLowerToGPUPipeline(pm, options);
  if (failed(pm.run(*module)))
    return failure();
  module->print(llvm::outs());
  return success();
}

int main(int argc, char **argv) {
  auto input = llvm::MemoryBuffer::getSTDIN();
  bool hasTensors = argc == 3 && StringRef(argv[1]) == "--from-upstream";
  if ((argc != 2 && !hasTensors) || !input) {
    llvm::errs() << "usage: demo-compiler [--from-upstream] SCHEDULER < in\n";
    return EXIT_FAILURE;
  }
  DialectRegistry registry;
  tw::registerDialects(registry);
  tw::registerFrontendDialects(registry);
  registry.insert<demo::DemoDialect>();
  MLIRContext context(registry);
  // A pass may not load it, as the scheduler's text would have it do.
  context.loadDialect<demo::DemoDialect>();

  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(std::move(*input), SMLoc());
  SourceMgrDiagnosticHandler handler(sources, &context);
  const char *scheduler = argv[argc - 1];
  return failed(compile(
      hasTensors
          ? convertTensors(sources, context, scheduler)
          : tw::parseKernel(sources, &context, {{"scheduler", scheduler}})));
}
