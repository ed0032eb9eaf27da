//===- TWDialect.cpp - The tw dialect -------------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Dialect/TW/IR/TW.h"

#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Transforms/InliningUtils.h"

using namespace mlir;
using namespace mlir::tw;

#include "tilework/Dialect/TW/IR/SchedulerInterfaces.cpp.inc"
#include "tilework/Dialect/TW/IR/TWAttrInterfaces.cpp.inc"
#include "tilework/Dialect/TW/IR/TWDialect.cpp.inc"
#include "tilework/Dialect/TW/IR/TWOpInterfaces.cpp.inc"

namespace {
/// Kernels share code through `func.func`, which is inlined before lowering.
struct TWInlinerInterface : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Region *, Region *, bool, IRMapping &) const final {
    return true;
  }
  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
};

struct TWVersion : DialectVersion {
  explicit TWVersion(uint64_t number) : number(number) {}
  uint64_t number;
};

/// Bytecode holds attributes and types as text, and this version. A change that
/// alters what stored IR means, or adds a property to an op, raises it.
struct TWBytecodeInterface : BytecodeDialectInterface {
  explicit TWBytecodeInterface(Dialect *dialect)
      : BytecodeDialectInterface(dialect) {}

  /// Each `TW_NewProp` says which version added it.
  static constexpr uint64_t kVersion = 4;

  void writeVersion(DialectBytecodeWriter &writer) const final {
    writer.writeVarInt(kVersion);
  }

  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const final {
    uint64_t version = 0;
    if (failed(reader.readVarInt(version)))
      return nullptr;
    if (version <= kVersion)
      return std::make_unique<TWVersion>(version);
    reader.emitError() << "the bytecode has version " << version
                       << " of the tw dialect, but this Tilework reads up to "
                       << kVersion << "; update it";
    return nullptr;
  }
};
} // namespace

uint64_t tw::getBytecodeVersion(DialectBytecodeReader &reader) {
  FailureOr<const DialectVersion *> version =
      reader.getDialectVersion<TWDialect>();
  return succeeded(version) ? static_cast<const TWVersion *>(*version)->number
                            : 1;
}

void TWDialect::initialize() {
  registerAttributes();
  registerOperations();
  registerParameters();
  registerTypes();
  addInterfaces<TWBytecodeInterface, TWInlinerInterface>();
}
