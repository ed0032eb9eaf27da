//===- Plugin.cpp - Tilework for a stock mlir-opt -------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"
#include "tilework/Compiler/Registration.h"
#include "tilework/Frontend/Passes.h"

using namespace mlir;

extern "C" LLVM_ATTRIBUTE_WEAK DialectPluginLibraryInfo
mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "Tilework", TILEWORK_VERSION,
          [](DialectRegistry *registry) {
            tw::registerDialects(*registry);
            tw::registerFrontendDialects(*registry);
          }};
}

extern "C" LLVM_ATTRIBUTE_WEAK PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "Tilework", TILEWORK_VERSION, [] {
            tw::registerPasses();
            tw::registerFrontendPasses();
          }};
}
