//===- Dialect.h - Tilework in MLIR's C API ---------------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// These need the target Tilework::CAPI, and work with the rest of MLIR's C API.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_C_DIALECT_H
#define TILEWORK_C_DIALECT_H

#include "mlir-c/IR.h"

#ifdef __cplusplus
extern "C" {
#endif

MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(TW, tw);
MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(TWNV, twnv);

/// Adds our dialects, and all else that our pipelines need.
MLIR_CAPI_EXPORTED void mlirTWRegisterDialects(MlirDialectRegistry registry);

/// Makes our passes and pipelines known to `mlirParsePassPipeline`.
MLIR_CAPI_EXPORTED void mlirTWRegisterPasses(void);

/// Returns the text of one of Tilework's kernels, such as "matmul.mlir", or an
/// empty string. It lives as long as the process.
MLIR_CAPI_EXPORTED MlirStringRef mlirTWGetLibraryKernel(MlirStringRef name);

/// Parses a source and its imports, with `count` parameters overridden. `path`
/// names it in diagnostics. Returns a null module on failure.
MLIR_CAPI_EXPORTED MlirModule mlirTWParseKernel(
    MlirContext context, MlirStringRef source, MlirStringRef path,
    intptr_t count, const MlirStringRef *names, const MlirStringRef *values);

/// Returns the scheduler with these keys, or a null attribute.
MLIR_CAPI_EXPORTED MlirAttribute
mlirTWSchedulerAttrParseGet(MlirContext context, MlirStringRef keys);
MLIR_CAPI_EXPORTED bool mlirAttributeIsATWScheduler(MlirAttribute attr);

MLIR_CAPI_EXPORTED MlirType mlirTWScheduleTypeGet(MlirContext context);
MLIR_CAPI_EXPORTED bool mlirTypeIsATWSchedule(MlirType type);
MLIR_CAPI_EXPORTED MlirType mlirTWWorkTypeGet(MlirContext context);
MLIR_CAPI_EXPORTED bool mlirTypeIsATWWork(MlirType type);
/// Returns true for a tensor with a tw layout.
MLIR_CAPI_EXPORTED bool mlirTypeIsATWTile(MlirType type);

#ifdef __cplusplus
}
#endif

#endif // TILEWORK_C_DIALECT_H
