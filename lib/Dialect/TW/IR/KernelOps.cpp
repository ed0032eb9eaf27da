//===- KernelOps.cpp - Kernels and warp roles -----------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Syntax.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Interfaces/FunctionImplementation.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace mlir::tw;

/// Parses a region that has a block even if its text is empty.
static ParseResult parseBody(OpAsmParser &parser, OperationState &result,
                             ArrayRef<OpAsmParser::Argument> arguments) {
  Region *body = result.addRegion();
  if (parser.parseOptionalAttrDictWithKeyword(result.attributes) ||
      parser.parseRegion(*body, arguments))
    return failure();
  if (body->empty())
    body->emplaceBlock();
  return success();
}

//===----------------------------------------------------------------------===//
// KernelOp
//===----------------------------------------------------------------------===//

ParseResult KernelOp::parse(OpAsmParser &parser, OperationState &result) {
  StringAttr name;
  SmallVector<OpAsmParser::Argument> arguments;
  if (parser.parseSymbolName(name, getSymNameAttrName(result.name),
                             result.attributes) ||
      parser.parseArgumentList(arguments, AsmParser::Delimiter::Paren,
                               /*allowType=*/true, /*allowAttrs=*/true))
    return failure();

  Builder &builder = parser.getBuilder();
  SmallVector<Type> types;
  SmallVector<StringRef> names;
  for (const OpAsmParser::Argument &argument : arguments) {
    types.push_back(argument.type);
    names.push_back(argument.ssaName.name.drop_front());
  }
  result.addAttribute(getFunctionTypeAttrName(result.name),
                      TypeAttr::get(builder.getFunctionType(types, {})));
  call_interface_impl::addArgAndResultAttrs(
      builder, result, arguments, /*resultAttrs=*/{},
      getArgAttrsAttrName(result.name), getResAttrsAttrName(result.name));
  if (parseBody(parser, result, arguments))
    return failure();
  // A number without a type is an i64.
  for (StringAttr count :
       {getThreadsAttrName(result.name), getSharedBytesAttrName(result.name)})
    if (auto value =
            dyn_cast_if_present<IntegerAttr>(result.attributes.get(count));
        value && value.getType().isSignlessInteger(64) &&
        llvm::isInt<32>(value.getInt()))
      result.attributes.set(count, builder.getI32IntegerAttr(
                                       static_cast<int32_t>(value.getInt())));
  if (!result.attributes.get(getArgNamesAttrName(result.name)))
    result.addAttribute(getArgNamesAttrName(result.name),
                        builder.getStrArrayAttr(names));
  // No tool of ours is there to record them on the module.
  if (DictionaryAttr facts = takeUnscopedFacts(builder.getContext()))
    result.attributes.set(TWDialect::TargetFactsAttrHelper::getNameStr(),
                          facts);
  return success();
}

void KernelOp::print(OpAsmPrinter &printer) {
  printer << ' ';
  printer.printSymbolName(getSymName());
  function_interface_impl::printFunctionSignature(
      printer, *this, getArgumentTypes(), /*isVariadic=*/false, {});

  SmallVector<StringRef> elided = {
      getSymNameAttrName(), getFunctionTypeAttrName(), getArgAttrsAttrName()};
  // The printer may have changed a name, such as one that starts with a digit.
  if (llvm::all_of(getArguments(), [&](BlockArgument argument) {
        std::string printed;
        llvm::raw_string_ostream stream(printed);
        printer.printOperand(argument, stream);
        return StringRef(printed).drop_front() == getArgumentName(argument);
      }))
    elided.push_back(getArgNamesAttrName());
  printer.printOptionalAttrDictWithKeyword((*this)->getAttrs(), elided);
  printer << ' ';
  printer.printRegion(getBodyRegion(), /*printEntryBlockArgs=*/false);
}

bool KernelOp::isArgumentType(Type type) {
  auto memref = dyn_cast<MemRefType>(type);
  if (memref && (!memref.isStrided() || memref.getMemorySpace()))
    return false;
  Type scalar = memref ? memref.getElementType() : type;
  if (auto complex = dyn_cast<ComplexType>(scalar))
    return isa<Float32Type, Float64Type>(complex.getElementType());
  return scalar.isSignlessIntOrIndexOrFloat();
}

LogicalResult KernelOp::verify() {
  if (getFunctionType().getNumResults() != 0)
    return emitOpError("cannot have results");
  if (getArgNames().size() != getNumArguments())
    return emitOpError() << "has " << getArgNames().size() << " names for "
                         << getNumArguments() << " arguments";
  llvm::StringSet<> names;
  for (auto [name, type] : llvm::zip_equal(
           getArgNames().getAsValueRange<StringAttr>(), getArgumentTypes())) {
    if (!names.insert(name).second)
      return emitOpError() << "has two arguments named '" << name << "'";
    if (!isArgumentType(type))
      return emitOpError() << "argument '" << name << "' has the type " << type
                           << ", but must be a scalar or a strided memref of "
                              "scalars in the default memory space";
  }
  return success();
}

std::optional<StringRef> KernelOp::getArgumentName(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument || argument.getOwner() != getBody() ||
      argument.getArgNumber() >= getArgNames().size())
    return std::nullopt;
  return cast<StringAttr>(getArgNames()[argument.getArgNumber()]).getValue();
}

void KernelOp::getAsmBlockArgumentNames(Region &region,
                                        OpAsmSetValueNameFn setName) {
  for (BlockArgument argument : region.getArguments())
    setName(argument, getArgumentName(argument).value_or(""));
}

//===----------------------------------------------------------------------===//
// RoleOp
//===----------------------------------------------------------------------===//

ParseResult RoleOp::parse(OpAsmParser &parser, OperationState &result) {
  Builder &builder = parser.getBuilder();

  Properties &properties = result.getOrAddProperties<Properties>();
  std::string name;
  if (parser.parseString(&name))
    return failure();
  properties.role_name = builder.getStringAttr(name);
  properties.replicas = builder.getI64IntegerAttr(1);
  SmallVector<OpAsmParser::Argument, 1> arguments;
  if (succeeded(parser.parseOptionalLParen())) {
    arguments.emplace_back().type = builder.getI32Type();
    if (parser.parseArgument(arguments[0]) || parser.parseKeyword("of") ||
        parseSize(parser, properties.replicas) || parser.parseRParen())
      return failure();
  }
  int64_t regs = 0;
  if (parser.parseKeyword("warps") || parseSize(parser, properties.warps) ||
      (succeeded(parser.parseOptionalKeyword("teams")) &&
       parseSize(parser, properties.teams)) ||
      (succeeded(parser.parseOptionalKeyword("regs")) &&
       parseSize(parser, regs)))
    return failure();
  // A parameter can thus leave the count to the compiler.
  if (regs != 0)
    properties.regs = builder.getI64IntegerAttr(regs);
  return parseBody(parser, result, arguments);
}

void RoleOp::print(OpAsmPrinter &printer) {
  printer << ' ';
  printer.printString(getRoleName());
  if (Value index = getReplicaIndex())
    printer << " (" << index << " of " << getReplicas() << ')';
  printer << " warps " << getWarps();
  if (getTeams() != 1)
    printer << " teams " << getTeams();
  if (getRegs())
    printer << " regs " << *getRegs();
  printer.printOptionalAttrDictWithKeyword((*this)->getAttrs(),
                                           getAttributeNames());
  printer << ' ';
  printer.printRegion(getBodyRegion(), /*printEntryBlockArgs=*/false);
}

LogicalResult RoleOp::verify() {
  Value index = getReplicaIndex();
  if (getBody()->getNumArguments() > 1 ||
      (index ? !index.getType().isSignlessInteger(32) : getReplicas() > 1))
    return emitOpError("needs one i32 argument, the index of the replica");
  if (getTeams() < 1 || getTeams() > 8)
    return emitOpError() << "has " << getTeams()
                         << " teams, but needs from 1 to 8";
  if (std::optional<uint64_t> regs = getRegs();
      regs && (*regs < 24 || *regs > 256 || *regs % 8 != 0))
    return emitOpError() << "asks for " << getRegsAttr().getInt()
                         << " registers, but the count must be a multiple of 8 "
                            "from 24 to 256";
  return success();
}

void RoleOp::getAsmBlockArgumentNames(Region &region,
                                      OpAsmSetValueNameFn setName) {
  for (BlockArgument argument : region.getArguments())
    setName(argument, "replica");
}

//===----------------------------------------------------------------------===//
// IncludeOp
//===----------------------------------------------------------------------===//

LogicalResult IncludeOp::verify() {
  if ((*this)->getNextNode())
    return emitOpError("must be the last op of its kernel");
  return success();
}

LogicalResult IncludeOp::verifySymbolUses(SymbolTableCollection &symbols) {
  for (NamedAttribute pair :
       getReplacements().value_or(DictionaryAttr::get(getContext()))) {
    auto name = dyn_cast<FlatSymbolRefAttr>(pair.getValue());
    if (!name || !symbols.lookupNearestSymbolFrom<func::FuncOp>(*this, name))
      return emitOpError() << "replaces @" << pair.getName().getValue()
                           << " with " << pair.getValue()
                           << ", which is no func.func";
  }
  return success();
}

//===----------------------------------------------------------------------===//
// LaunchOp
//===----------------------------------------------------------------------===//

/// Returns true if every memref of type `from` is also one of type `to`.
static bool isRefinementOf(Type from, Type to) {
  auto source = dyn_cast<MemRefType>(from), target = dyn_cast<MemRefType>(to);
  if (!source || !target || !source.isStrided() || !target.isStrided())
    return from == to;
  auto refines = [](int64_t known, int64_t wanted) {
    return ShapedType::isDynamic(wanted) || known == wanted;
  };
  auto [sourceStrides, sourceOffset] = source.getStridesAndOffset();
  auto [targetStrides, targetOffset] = target.getStridesAndOffset();
  return memref::CastOp::areCastCompatible(from, to) &&
         refines(sourceOffset, targetOffset) &&
         llvm::equal(source.getShape(), target.getShape(), refines) &&
         llvm::equal(sourceStrides, targetStrides, refines);
}

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  if ((*this)->getParentOfType<KernelOp>())
    return emitOpError("cannot be used inside a kernel");
  if (TWDialect::FromAttrHelper(getContext()).isAttrPresent(*this))
    return success();
  auto kernel =
      symbols.lookupNearestSymbolFrom<KernelOp>(*this, getKernelAttr());
  if (!kernel)
    return emitOpError()
           << getKernelAttr()
           << " is not a tw.kernel; one of another file needs 'tw.from'";
  if (getArguments().size() != kernel.getNumArguments())
    return emitOpError() << "passes " << getArguments().size()
                         << " arguments, but the kernel takes "
                         << kernel.getNumArguments();
  for (auto [given, wanted, name] :
       llvm::zip(getArguments().getTypes(), kernel.getArgumentTypes(),
                 kernel.getArgNames()))
    if (!isRefinementOf(given, wanted))
      return emitOpError() << "passes " << given << " for " << name
                           << ", which has the type " << wanted;
  return success();
}

//===----------------------------------------------------------------------===//
// TryOp
//===----------------------------------------------------------------------===//

LogicalResult TryOp::verifySymbolUses(SymbolTableCollection &symbols) {
  if ((*this)->getParentOfType<KernelOp>())
    return emitOpError("cannot be used inside a kernel");
  auto callee = symbols.lookupNearestSymbolFrom<FunctionOpInterface>(
      *this, getCalleeAttr());
  if (!callee || isa<KernelOp>(callee))
    return emitOpError()
           << getCalleeAttr()
           << " is not a host function; put a tw.launch into a func.func";
  auto type = FunctionType::get(getContext(), getArguments().getTypes(), {});
  if (callee.getFunctionType() != type)
    return emitOpError() << "needs a function of the type " << type << ", but "
                         << getCalleeAttr() << " has "
                         << callee.getFunctionType();
  return success();
}
