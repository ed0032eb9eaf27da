//===- TWAttrs.cpp - Parsing and printing of tw attributes ----------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Syntax.h"
#include "Verifiers.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tw;

#include "tilework/Dialect/TW/IR/TWEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "tilework/Dialect/TW/IR/TWAttrs.cpp.inc"

void TWDialect::registerAttributes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "tilework/Dialect/TW/IR/TWAttrs.cpp.inc"
      >();
}

template <typename Interface, typename Attr>
static void appendMnemonic(SmallVectorImpl<StringRef> &names) {
  // A defined order is written as its symbol.
  if constexpr (std::is_base_of_v<typename Interface::template Trait<Attr>,
                                  Attr> &&
                !std::is_same_v<Attr, DefinedOrderAttr>)
    names.push_back(Attr::getMnemonic());
}

template <typename Interface, typename... Attrs>
static std::string listMnemonics() {
  SmallVector<StringRef> names;
  (appendMnemonic<Interface, Attrs>(names), ...);
  return llvm::join(names, ", ");
}

template <typename Interface>
static std::string listParts() {
  return listMnemonics<Interface,
#define GET_ATTRDEF_LIST
#include "tilework/Dialect/TW/IR/TWAttrs.cpp.inc"
                       >();
}

/// Parses an attribute from its mnemonic on.
static Attribute parseWithoutPrefix(AsmParser &parser, bool isPart) {
  SMLoc loc = parser.getCurrentLocation();
  StringRef mnemonic;
  Attribute attr;
  if (generatedAttributeParser(parser, &mnemonic, Type(), attr).has_value())
    return attr;
  if (mnemonic == "param")
    return parseAttributeParameter(parser);
  if (mnemonic == "alias")
    return parseAttributeAlias(parser);
  if (mnemonic == kSchedulerKeysMnemonic)
    return parseSchedulerKeys(parser);
  if (mnemonic == "calc")
    return parseCalculation(parser);
  InFlightDiagnostic error =
      parser.emitError(loc)
      << "the tw dialect has no attribute or scheduler part '" << mnemonic
      << "'";
  if (isPart)
    error << "; dispatch takes " << listParts<DispatchAttrInterface>()
          << "; order takes " << listParts<MatrixOrderAttrInterface>()
          << ", or over attention " << listParts<AttentionOrderAttrInterface>()
          << "; split takes " << listParts<SplitAttrInterface>()
          << "; reduction takes " << listParts<ReductionAttrInterface>()
          << "; steps takes " << listParts<StepOrderAttrInterface>();
  return {};
}

Attribute TWDialect::parseAttribute(DialectAsmParser &parser, Type) const {
  return parseWithoutPrefix(parser, /*isPart=*/false);
}

void TWDialect::printAttribute(Attribute attr,
                               DialectAsmPrinter &printer) const {
  (void)generatedAttributePrinter(attr, printer);
}

ParseResult tw::parsePart(AsmParser &parser, Attribute &part) {
  // MLIR would take this keyword for a type.
  if (succeeded(parser.parseOptionalKeyword(NoSplitAttr::getMnemonic()))) {
    part = NoSplitAttr::get(parser.getContext());
    return success();
  }
  if (OptionalParseResult full = parser.parseOptionalAttribute(part);
      full.has_value())
    return *full;
  part = parseWithoutPrefix(parser, /*isPart=*/true);
  return success(part != nullptr);
}

void tw::printPart(AsmPrinter &printer, Operation *, Attribute part) {
  if (auto order = dyn_cast<DefinedOrderAttr>(part))
    printer << order.getName();
  else if (auto space = dyn_cast<DefinedSpaceAttr>(part))
    printer << space.getName();
  else if (failed(generatedAttributePrinter(part, printer)))
    printer << part;
}
