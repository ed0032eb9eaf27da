//===- Passes.h - Conversions that hold for every GPU -----------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_CONVERSION_PASSES_H
#define TILEWORK_CONVERSION_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir {
class ConversionTarget;
class LLVMTypeConverter;
class ModuleOp;
class RewritePatternSet;
class TypeConverter;

namespace tw {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tilework/Conversion/Passes.h.inc"

/// Makes `converter` turn a register tile into one thread's vector.
void populateTileToThreadTypeConversions(TypeConverter &converter,
                                         int64_t warpSize = 32);

/// Adds the patterns for tile ops, tile constants and elementwise ops.
void populateTileToThreadPatterns(const TypeConverter &converter,
                                  RewritePatternSet &patterns,
                                  int64_t warpSize = 32);

/// Adds the patterns that host and device code share, and makes the dialects
/// that our passes lower illegal. Any other is left to the embedding compiler.
void configureUpstreamToLLVM(LLVMTypeConverter &converter,
                             RewritePatternSet &patterns,
                             ConversionTarget &target);

/// Adds the patterns that turn launches and checks into runtime calls.
void populateHostToRuntimePatterns(const LLVMTypeConverter &converter,
                                   RewritePatternSet &patterns);

} // namespace tw
} // namespace mlir

#endif // TILEWORK_CONVERSION_PASSES_H
