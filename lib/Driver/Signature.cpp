//===- Signature.cpp - How to call a kernel -------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Signature.h"

#include "Conversion/Utils/HostCode.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Support/DebugStringHelper.h"
#include "tilework/Dialect/TW/IR/TW.h"

using namespace mlir;
using namespace mlir::tw;
using tilework::ArgumentSpec;

int64_t tw::getStorageBytes(Type scalar) {
  if (auto complex = dyn_cast<ComplexType>(scalar))
    return 2 * getStorageBytes(complex.getElementType());
  if (scalar.isIndex())
    return sizeof(int64_t);
  return static_cast<int64_t>(
      llvm::PowerOf2Ceil(llvm::divideCeil(scalar.getIntOrFloatBitWidth(), 8)));
}

/// Returns true unless every use of the memref, and of its views, only reads.
static bool mayBeWritten(Value memref) {
  return llvm::any_of(memref.getUsers(), [&](Operation *user) {
    if (isa<HostOpInterface>(user))
      return false;
    if (auto launch = dyn_cast<LaunchOp>(user)) {
      auto kernel = SymbolTable::lookupNearestSymbolFrom<KernelOp>(
          launch, launch.getKernelAttr());
      return llvm::any_of(kernel.getArguments(), [&](BlockArgument taken) {
        return launch.getOperand(taken.getArgNumber()) == memref &&
               mayBeWritten(taken);
      });
    }
    if (!isa<MemoryEffectOpInterface>(user) ||
        hasEffect<MemoryEffects::Write>(user, memref))
      return true;
    return llvm::any_of(user->getResults(), [](Value view) {
      return isa<BaseMemRefType>(view.getType()) && mayBeWritten(view);
    });
  });
}

/// Returns true if the value reaches nothing but the sources of disabled
/// scales.
static bool isUnused(Value value) {
  return llvm::all_of(value.getUses(), [](OpOperand &use) {
    Operation *user = use.getOwner();
    if (auto load = dyn_cast<RowScalesLoadOp>(user))
      return use.get() == load.getSource() && !load.getType().getEnabled();
    return isa<memref::DimOp, ViewLikeOpInterface>(user) &&
           llvm::all_of(user->getResults(), isUnused);
  });
}

static ArgumentSpec describe(const Signature::Argument &argument) {
  static_assert(ArgumentSpec::kDynamic == ShapedType::kDynamic);
  Type element = getElementTypeOrSelf(argument.type);
  ArgumentSpec spec;
  spec.name = argument.name;
  spec.dtype = debugString(element);
  spec.elementBytes = getStorageBytes(element);
  spec.isWritten = argument.isWritten;
  if (auto memref = dyn_cast<MemRefType>(argument.type)) {
    auto [strides, offset] = memref.getStridesAndOffset();
    spec.isArray = true;
    spec.isPacked = memref.getLayout().isIdentity();
    spec.offset = offset;
    spec.sizes = memref.getShape();
    spec.strides = ArrayRef(strides);
  }
  return spec;
}

Signature::Signature(KernelOp kernel) : name(kernel.getName()) {
  for (BlockArgument argument : kernel.getArguments())
    arguments.push_back(
        {kernel.getArgumentName(argument).value_or("").str(),
         argument.getType(), "",
         isa<MemRefType>(argument.getType()) && mayBeWritten(argument),
         isa<MemRefType>(argument.getType()) && isUnused(argument)});
  for (MatchDimsOp match : kernel.getOps<MatchDimsOp>())
    for (auto [labels, memref] :
         llvm::zip_equal(match.getLabels(), match.getMemrefs()))
      arguments[cast<BlockArgument>(memref).getArgNumber()].labels = labels;
  llvm::append_range(specs, llvm::map_range(arguments, describe));
}

/// Returns an argument's type as it was before `tw-make-signless`.
static Type getDeclaredType(func::FuncOp function, unsigned index) {
  Type type = function.getArgumentTypes()[index];
  auto element = dyn_cast<IntegerType>(getElementTypeOrSelf(type));
  if (!element || !function.getArgAttr(index, kUnsignedAttrName))
    return type;
  element = IntegerType::get(type.getContext(), element.getWidth(),
                             IntegerType::Unsigned);
  if (auto memref = dyn_cast<MemRefType>(type))
    return memref.clone(element);
  return element;
}

Signature::Signature(func::FuncOp function)
    : name(function.getName()), isFunction(true) {
  unsigned numResults = 0;
  for (BlockArgument argument : function.getArguments()) {
    unsigned index = argument.getArgNumber();
    bool isResult = function.getArgAttr(index, kResultAttrName) != nullptr;
    arguments.push_back({isResult ? "result" + std::to_string(numResults++)
                                  : "arg" + std::to_string(index),
                         getDeclaredType(function, index), "",
                         isResult || (isa<MemRefType>(argument.getType()) &&
                                      mayBeWritten(argument))});
  }
  llvm::append_range(specs, llvm::map_range(arguments, describe));
}
