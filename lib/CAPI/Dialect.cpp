//===- Dialect.cpp - Tilework in MLIR's C API -----------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework-c/Dialect.h"

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Registration.h"
#include "tilework/Compiler/Registration.h"
#include "tilework/Dialect/TWNV/TWNV.h"
#include "tilework/Parser/Parse.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(TW, tw, tw::TWDialect)
MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(TWNV, twnv, twnv::TWNVDialect)

/// Returns the context, ready for our attributes and types.
static MLIRContext *withDialect(MlirContext context) {
  unwrap(context)->loadDialect<tw::TWDialect>();
  return unwrap(context);
}

void mlirTWRegisterDialects(MlirDialectRegistry registry) {
  tw::registerDialects(*unwrap(registry));
}

void mlirTWRegisterPasses(void) { tw::registerPasses(); }

MlirStringRef mlirTWGetLibraryKernel(MlirStringRef name) {
  std::unique_ptr<llvm::MemoryBuffer> text =
      tw::openLibraryKernel(unwrap(name));
  return wrap(text ? text->getBuffer() : "");
}

MlirModule mlirTWParseKernel(MlirContext context, MlirStringRef source,
                             MlirStringRef path, intptr_t count,
                             const MlirStringRef *names,
                             const MlirStringRef *values) {
  tw::ParameterOverrides overrides;
  for (intptr_t index = 0; index < count; ++index)
    overrides[unwrap(names[index]).str()] = unwrap(values[index]);
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBufferCopy(unwrap(source), unwrap(path)),
      SMLoc());
  return wrap(tw::parseKernel(sources, unwrap(context), overrides).release());
}

MlirAttribute mlirTWSchedulerAttrParseGet(MlirContext context,
                                          MlirStringRef keys) {
  return wrap(tw::parseScheduler(unwrap(keys), *withDialect(context)));
}

bool mlirAttributeIsATWScheduler(MlirAttribute attr) {
  return isa<tw::SchedulerAttr>(unwrap(attr));
}

MlirType mlirTWScheduleTypeGet(MlirContext context) {
  return wrap(tw::ScheduleType::get(withDialect(context)));
}

bool mlirTypeIsATWSchedule(MlirType type) {
  return isa<tw::ScheduleType>(unwrap(type));
}

MlirType mlirTWWorkTypeGet(MlirContext context) {
  return wrap(tw::WorkType::get(withDialect(context)));
}

bool mlirTypeIsATWWork(MlirType type) {
  return isa<tw::WorkType>(unwrap(type));
}

bool mlirTypeIsATWTile(MlirType type) { return tw::isTile(unwrap(type)); }
