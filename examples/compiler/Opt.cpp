//===- Opt.cpp - An opt tool with Tilework's schedulers alone -------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Demo.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "tilework/Conversion/Passes.h"

using namespace mlir;

int main(int argc, char **argv) {
  DialectRegistry registry;
  registry.insert<arith::ArithDialect, demo::DemoDialect, func::FuncDialect,
                  gpu::GPUDialect, tw::TWDialect>();
  tw::registerConvertScheduleToSCFPass();
  return asMainReturnCode(MlirOptMain(argc, argv, "demo-opt\n", registry));
}
