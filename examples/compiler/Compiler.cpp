//===- Compiler.cpp - A compiler that embeds Tilework ---------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// demo-compiler SCHEDULER < kernel.mlir checks the kernel's schedules under
// that scheduler, and prints the lowered kernel.
//
//===----------------------------------------------------------------------===//

#include "Demo.h"
#include "mlir/Pass/PassManager.h"
#include "tilework/Checker/Checker.h"
#include "tilework/Compiler/Pipelines.h"
#include "tilework/Compiler/Registration.h"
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

static LogicalResult compile(const llvm::SourceMgr &sources,
                             MLIRContext &context, const char *scheduler) {
  OwningOpRef<ModuleOp> module =
      tw::parseKernel(sources, &context, {{"scheduler", scheduler}});
  if (!module || module
                     ->walk([](tw::ScheduleOp schedule) {
                       return WalkResult(check(schedule));
                     })
                     .wasInterrupted())
    return failure();

  tw::LoweringOptions options;
  options.chip = "sm_90a";
  PassManager pm(&context);
  tw::buildLowerToGPUPipeline(pm, options);
  if (failed(pm.run(*module)))
    return failure();
  module->print(llvm::outs());
  return success();
}

int main(int argc, char **argv) {
  auto input = llvm::MemoryBuffer::getSTDIN();
  if (argc != 2 || !input) {
    llvm::errs() << "usage: demo-compiler SCHEDULER < kernel.mlir\n";
    return EXIT_FAILURE;
  }
  DialectRegistry registry;
  tw::registerDialects(registry);
  registry.insert<demo::DemoDialect>();
  MLIRContext context(registry);

  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(std::move(*input), SMLoc());
  SourceMgrDiagnosticHandler handler(sources, &context);
  return failed(compile(sources, context, argv[1]));
}
