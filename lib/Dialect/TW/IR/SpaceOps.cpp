//===- SpaceOps.cpp - Spaces and orders in IR -----------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Syntax.h"
#include "Verifiers.h"

#include "Dialect/TW/Schedulers/Defined/Definitions.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tilework/Dialect/TW/IR/BlockGrid.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace mlir::tw;

using Arguments = SmallVector<OpAsmParser::Argument>;

//===----------------------------------------------------------------------===//
// What spaces and orders share
//===----------------------------------------------------------------------===//

/// `@name`, and then the arguments unless the op only declares.
static ParseResult parseSignature(OpAsmParser &parser, OperationState &result,
                                  Arguments &arguments) {
  StringAttr name;
  return failure(parser.parseSymbolName(name, SymbolTable::getSymbolAttrName(),
                                        result.attributes) ||
                 parser.parseArgumentList(arguments,
                                          AsmParser::Delimiter::OptionalParen,
                                          /*allowType=*/true));
}

static ParseResult parseBody(OpAsmParser &parser, OperationState &result,
                             const Arguments &arguments) {
  if (parser.parseOptionalAttrDictWithKeyword(result.attributes))
    return failure();
  OptionalParseResult body =
      parser.parseOptionalRegion(*result.addRegion(), arguments);
  if (!body.has_value() && !arguments.empty())
    return parser.emitError(arguments.front().ssaName.location,
                            "a declaration takes its arguments from its "
                            "definition; drop them, or add a body");
  return body.has_value() ? *body : ParseResult(success());
}

static void printSignature(OpAsmPrinter &printer, StringRef name,
                           Region &body) {
  printer << ' ';
  printer.printSymbolName(name);
  if (body.empty())
    return;
  printer << '(';
  llvm::interleaveComma(body.getArguments(), printer, [&](BlockArgument each) {
    printer.printRegionArgument(each);
  });
  printer << ')';
}

static void printBody(OpAsmPrinter &printer, Operation *op,
                      ArrayRef<StringRef> elided) {
  printer.printOptionalAttrDictWithKeyword(op->getAttrs(), elided);
  if (op->getRegion(0).empty())
    return;
  printer << ' ';
  printer.printRegion(op->getRegion(0), /*printEntryBlockArgs=*/false);
}

static LogicalResult verifyDeclaration(Operation *op) {
  if (op->hasAttr(TWDialect::FromAttrHelper::getNameStr()))
    return success();
  return op->emitOpError("needs a body, or a 'tw.from' that says where it is");
}

bool tw::isScalarArithmetic(Operation *op) {
  StringRef dialect = op->getName().getDialectNamespace();
  return (dialect == "arith" || dialect == "math" ||
          isa<scf::ConditionOp, scf::ForOp, scf::IfOp, scf::WhileOp,
              scf::YieldOp>(op)) &&
         llvm::all_of(
             llvm::concat<Value>(ValueRange(op->getOperands()),
                                 ValueRange(op->getResults())),
             [](Value value) { return value.getType().isIntOrIndexOrFloat(); });
}

/// Checks that the ops in `owner` compute on scalars, or are of `OpTys`.
template <typename... OpTys>
static LogicalResult verifyOps(Operation *owner, StringRef others) {
  WalkResult result = owner->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op == owner || isScalarArithmetic(op) || isa<OpTys...>(op))
      return WalkResult::advance();
    op->emitOpError() << "cannot stand in a " << owner->getName()
                      << ", which computes with arith and math ops on scalars, "
                      << others << "scf.if, scf.for and scf.while";
    return WalkResult::interrupt();
  });
  return failure(result.wasInterrupted());
}

template <typename... ParentTys>
static LogicalResult verifyInside(Operation *op, StringRef parents) {
  if ((op->getParentOfType<ParentTys>() || ...))
    return success();
  return op->emitOpError() << "must stand in " << parents;
}

//===----------------------------------------------------------------------===//
// SpaceOp
//===----------------------------------------------------------------------===//

ParseResult SpaceOp::parse(OpAsmParser &parser, OperationState &result) {
  Builder &builder = parser.getBuilder();
  Arguments arguments;
  if (parseSignature(parser, result, arguments))
    return failure();
  result.addAttribute(getOperandNamesAttrName(result.name),
                      builder.getStrArrayAttr(llvm::map_to_vector(
                          arguments, [](const OpAsmParser::Argument &each) {
                            return each.ssaName.name.drop_front();
                          })));
  if (succeeded(parser.parseOptionalKeyword("block"))) {
    SmallVector<int64_t> shape;
    if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
          int64_t &extent = shape.emplace_back(ShapedType::kDynamic);
          return failure(parser.parseOptionalQuestion() &&
                         parseSize(parser, extent));
        }))
      return failure();
    result.addAttribute(getBlockAttrName(result.name),
                        builder.getDenseI64ArrayAttr(shape));
  }
  return parseBody(parser, result, arguments);
}

void SpaceOp::print(OpAsmPrinter &printer) {
  printSignature(printer, getSymName(), getBodyRegion());
  if (getBlock()) {
    printer << " block [";
    llvm::interleaveComma(getBlockShape(), printer, [&](int64_t extent) {
      printer << (ShapedType::isDynamic(extent) ? "?" : std::to_string(extent));
    });
    printer << ']';
  }
  printBody(
      printer, *this,
      {getSymNameAttrName(), getOperandNamesAttrName(), getBlockAttrName()});
}

void SpaceOp::getAsmBlockArgumentNames(Region &region,
                                       OpAsmSetValueNameFn setName) {
  for (auto [argument, name] : llvm::zip(
           region.getArguments(), getOperandNames().getAsRange<StringAttr>()))
    setName(argument, name);
}

BlockShape SpaceOp::getBlockShape() {
  std::optional<ArrayRef<int64_t>> shape = getBlock();
  return shape ? BlockShape{shape->front(), shape->back()} : kClusterBlock;
}

static LogicalResult verifySignature(SpaceOp space) {
  if (std::optional<ArrayRef<int64_t>> shape = space.getBlock();
      shape && shape->size() != 2)
    return space.emitOpError("needs a block of two extents: rows and columns");
  for (int64_t extent : space.getBlockShape())
    if (ShapedType::isStatic(extent) &&
        failed(verifySize("an extent of a block", extent,
                          [&] { return space.emitOpError(); })))
      return failure();

  ArrayAttr names = space.getOperandNames();
  if (DenseSet<Attribute>(names.begin(), names.end()).size() != names.size() ||
      names.size() != space.getBody()->getNumArguments())
    return space.emitOpError("needs a different name for each operand");
  for (auto [name, type] :
       llvm::zip_equal(names.getAsValueRange<StringAttr>(),
                       space.getBody()->getArgumentTypes())) {
    // Any other name would not print as itself.
    auto isInWord = [](char c) { return llvm::isAlnum(c) || c == '_'; };
    if (name.empty() || llvm::isDigit(name.front()) ||
        !llvm::all_of(name, isInWord))
      return space.emitOpError()
             << "calls an operand '" << name
             << "', but problems give operands by name; use letters, digits "
                "and '_', and start with no digit";
    if (name == "partitions")
      return space.emitOpError("cannot call an operand 'partitions', which is "
                               "the problem's count of splits");
    if (auto array = dyn_cast<MemRefType>(type);
        !getOperandKind(type) || (array && array.hasStaticShape()))
      return space.emitOpError()
             << "has the operand '" << name << "' of type " << type
             << ", but takes only i32 and strided arrays such as memref<?xi32>";
  }
  return success();
}

template <typename OpTy>
static LogicalResult verifyCount(SpaceOp space, bool isRequired) {
  auto count = llvm::range_size(space.getOps<OpTy>());
  if (count == 1 || (count == 0 && !isRequired))
    return success();
  return space.emitOpError()
         << (isRequired ? "needs one " : "takes at most one ")
         << OpTy::getOperationName() << ", but has " << count;
}

/// Checks that the host can compute `values`, which `user` takes as `what`.
static LogicalResult verifyOnHost(Operation *user, ValueRange values,
                                  StringRef what, StringRef wayOut = "") {
  Operation *load = nullptr;
  for (Value source : collectSources(values))
    load =
        source.getDefiningOp<memref::LoadOp>() ? source.getDefiningOp() : load;
  if (!load)
    return success();
  InFlightDiagnostic error = user->emitOpError()
                             << "needs " << what
                             << " on the host, which cannot read an array"
                             << wayOut;
  error.attachNote(load->getLoc()) << "it depends on this load";
  return error;
}

static LogicalResult verifyRequirements(SpaceOp space) {
  WalkResult result = space.walk([&](RequireOp require) -> WalkResult {
    if (require->getParentOp() != space)
      return require.emitOpError("must stand directly in its tw.space");
    return verifyOnHost(require, require->getOperands(), "its operands",
                        "; use tw.expect in tw.space.decode");
  });
  if (!result.wasInterrupted())
    result = space.walk([](ExpectOp expect) -> WalkResult {
      return verifyInside<SpaceDecodeOp>(expect, "the space's tw.space.decode");
    });
  return failure(result.wasInterrupted());
}

/// Checks that the blocks to cover have no field that decoding lacks.
static LogicalResult verifyFields(SpaceOp space) {
  SmallVector<StringRef> decoded =
      cast<SpaceBlockOp>(space.find<SpaceDecodeOp>().getBody()->back())
          .listFields();
  WalkResult result = space.walk([&](SpaceBlockOp block) -> WalkResult {
    for (StringRef name : block.listFields())
      if (!llvm::is_contained(decoded, name))
        return block.emitOpError() << "has the field '" << name
                                   << "', but tw.space.decode does not set it";
    return success();
  });
  return failure(result.wasInterrupted());
}

LogicalResult SpaceOp::verifyRegions() {
  if (getBodyRegion().empty())
    return getBlock() ? emitOpError("has no body, so it takes its 'block' from "
                                    "its definition")
                      : verifyDeclaration(*this);
  if (failed(verifySignature(*this)) ||
      failed(verifyOps<ExpectOp, RequireOp, SpaceBlockOp, SpaceBlockShapeOp,
                       SpaceCoversOp, SpaceDecodeOp, SpaceDrawOp,
                       SpaceDrawSizeOp, SpaceGiveOp, SpaceGridOp, SpaceInputsOp,
                       SpaceLocateOp, memref::DimOp, memref::LoadOp>(
          *this, "memref.load, memref.dim, ")) ||
      failed(verifyCount<SpaceGridOp>(*this, /*isRequired=*/true)) ||
      failed(verifyCount<SpaceDecodeOp>(*this, /*isRequired=*/true)) ||
      failed(verifyCount<SpaceCoversOp>(*this, /*isRequired=*/false)) ||
      failed(verifyCount<SpaceInputsOp>(*this, /*isRequired=*/false)))
    return failure();
  for (Operation &op : *getBody())
    if (isa<SpaceCoversOp, SpaceInputsOp>(op) && !op.getRegion(0).args_empty())
      return op.emitOpError("takes no arguments");

  auto grid = find<SpaceGridOp>();
  auto decode = find<SpaceDecodeOp>();
  Value bound = decode.getBound();
  return failure(
      failed(verifyOnHost(grid, grid->getOperands(), "its sizes")) ||
      failed(bound ? verifyOnHost(decode, bound, "its bound")
                   : verifyOnHost(decode, decode.getCount(), "its count",
                                  "; add 'at_most' and a bound")) ||
      failed(verifyRequirements(*this)) || failed(verifyFields(*this)));
}

//===----------------------------------------------------------------------===//
// OrderOp
//===----------------------------------------------------------------------===//

ParseResult OrderOp::parse(OpAsmParser &parser, OperationState &result) {
  Arguments arguments;
  return failure(parseSignature(parser, result, arguments) ||
                 parseBody(parser, result, arguments));
}

void OrderOp::print(OpAsmPrinter &printer) {
  printSignature(printer, getSymName(), getBodyRegion());
  printBody(printer, *this, getSymNameAttrName().getValue());
}

LogicalResult OrderOp::verifyRegions() {
  if (getBodyRegion().empty())
    return verifyDeclaration(*this);
  auto areWords = [](TypeRange types, size_t count) {
    return types.size() == count && llvm::all_of(types, [](Type type) {
             return type.isSignlessInteger(32);
           });
  };
  if (!areWords(getBody()->getArgumentTypes(), 3))
    return emitOpError("takes an index, rows and columns, all i32");
  if (auto yield = dyn_cast<YieldOp>(getBody()->back());
      !yield || !areWords(yield->getOperandTypes(), 2))
    return emitOpError(
        "must end in a tw.yield of a row and a column, both i32");
  return verifyOps<YieldOp>(*this, "");
}

//===----------------------------------------------------------------------===//
// The ops in a space
//===----------------------------------------------------------------------===//

ParseResult SpaceDecodeOp::parse(OpAsmParser &parser, OperationState &result) {
  OpAsmParser::Argument index;
  index.type = parser.getBuilder().getI32Type();
  SmallVector<OpAsmParser::UnresolvedOperand> operands(1);
  return failure(
      parser.parseArgument(index) || parser.parseKeyword("of") ||
      parser.parseOperand(operands.front()) ||
      (succeeded(parser.parseOptionalKeyword("at_most")) &&
       parser.parseOperand(operands.emplace_back())) ||
      parser.resolveOperands(operands, index.type, result.operands) ||
      parser.parseOptionalAttrDictWithKeyword(result.attributes) ||
      parser.parseRegion(*result.addRegion(), index));
}

void SpaceDecodeOp::print(OpAsmPrinter &printer) {
  printer << ' ' << getBody()->getArgument(0) << " of " << getCount();
  if (getBound())
    printer << " at_most " << getBound();
  printBody(printer, *this, {});
}

LogicalResult SpaceDecodeOp::verifyRegions() {
  if (getBody()->getArgumentTypes() != TypeRange(getCount().getType()))
    return emitOpError("takes one index, of type i32");
  if (getBody()->empty() || !isa<SpaceBlockOp>(getBody()->back()))
    return emitOpError("must end in a tw.space.block");
  return success();
}

SmallVector<StringRef> SpaceBlockOp::listFields() {
  ArrayAttr names = getFieldNamesAttr();
  return names ? llvm::to_vector(names.getAsValueRange<StringAttr>())
               : SmallVector<StringRef>();
}

LogicalResult SpaceBlockOp::verify() {
  if (!(*this)->getParentOfType<SpaceCoversOp>() &&
      (!isa<SpaceDecodeOp>((*this)->getParentOp()) || (*this)->getNextNode()))
    return emitOpError("must end a tw.space.decode, or stand in a "
                       "tw.space.covers; choose its operands with scf.if or "
                       "arith.select");
  if (!getRowBegin() != !getRowEnd() || !getKBegin() != !getKEnd())
    return emitOpError("needs both ends of a range");
  SmallVector<StringRef> names = listFields();
  if (names.size() != getFields().size() ||
      llvm::StringSet<>(llvm::from_range, names).size() != names.size())
    return emitOpError("needs a different name for each field");
  for (StringRef name : {"m", "n", "group", "k_begin", "k_end"})
    if (llvm::is_contained(names, name))
      return emitOpError() << "cannot call a field '" << name
                           << "', which reports use for the item's own";
  if (names.size() > kMaxOwnFields)
    return emitOpError() << "has " << names.size()
                         << " fields, but an item holds at most "
                         << kMaxOwnFields;
  return success();
}

LogicalResult SpaceBlockShapeOp::verify() {
  return verifyInside<SpaceOp>(*this, "a tw.space");
}

LogicalResult SpaceLocateOp::verify() {
  return verifyInside<SpaceDecodeOp>(*this, "a tw.space.decode");
}

LogicalResult SpaceDrawOp::verify() {
  return verifyInside<SpaceInputsOp>(*this, "a tw.space.inputs");
}

LogicalResult SpaceDrawSizeOp::verify() {
  return verifyInside<SpaceInputsOp>(*this, "a tw.space.inputs");
}

LogicalResult SpaceGiveOp::verify() {
  if (failed(verifyInside<SpaceInputsOp>(*this, "a tw.space.inputs")))
    return failure();
  if (llvm::is_contained((*this)->getParentOfType<SpaceOp>().getOperandNames(),
                         getOperandNameAttr()))
    return success();
  return emitOpError() << "names '" << getOperandName()
                       << "', which is not an operand of the space";
}
