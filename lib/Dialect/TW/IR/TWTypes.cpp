//===- TWTypes.cpp - Types of the tw dialect ------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Syntax.h"
#include "Verifiers.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tw;

#define GET_TYPEDEF_CLASSES
#include "tilework/Dialect/TW/IR/TWTypes.cpp.inc"

void TWDialect::registerTypes() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "tilework/Dialect/TW/IR/TWTypes.cpp.inc"
      >();
}

//===----------------------------------------------------------------------===//
// Spellings of builtin types that accept parameters
//===----------------------------------------------------------------------===//

/// `!tw.regs<[64, 256], f32, #layout>` is `tensor<64x256xf32, #layout>`.
static Type parseRegs(AsmParser &parser) {
  SMLoc loc = parser.getCurrentLocation();
  SmallVector<int64_t> shape;
  Type element;
  LayoutAttrInterface layout;
  if (parser.parseLess() || parseSizes(parser, shape) || parser.parseComma() ||
      parser.parseType(element) || parser.parseComma() ||
      parsePart(parser, layout, "layout") || parser.parseGreater() ||
      failed(verifyTile(layout, shape, element,
                        [&] { return parser.emitError(loc); })))
    return {};
  return RankedTensorType::get(shape, element, layout);
}

/// `!tw.matrix<f32, row>` is `memref<?x?xf32, strided<[?, 1], offset: ?>>`.
/// `!tw.matrices` has a third, leading dimension.
static Type parseMatrix(AsmParser &parser, size_t rank) {
  constexpr int64_t kDynamic = ShapedType::kDynamic;
  SMLoc loc = parser.getCurrentLocation();
  Type element;
  Major major = Major::Row;
  if (parser.parseLess() || parser.parseType(element) ||
      (succeeded(parser.parseOptionalComma()) && parseMajor(parser, major)) ||
      parser.parseGreater())
    return {};
  SmallVector<int64_t> shape(rank, kDynamic), strides(rank, kDynamic);
  strides[rank - (major == Major::Row ? 1 : 2)] = 1;
  MemRefLayoutAttrInterface layout =
      StridedLayoutAttr::get(parser.getContext(), kDynamic, strides);
  return parser.getChecked<MemRefType>(loc, shape, element, layout,
                                       Attribute());
}

std::optional<unsigned> tw::getContiguousDim(MemRefType type) {
  SmallVector<int64_t> strides;
  int64_t offset = 0;
  if (type.getRank() < 2 || failed(type.getStridesAndOffset(strides, offset)))
    return std::nullopt;
  for (unsigned dim : {1, 0})
    if (strides[strides.size() - 2 + dim] == 1)
      return dim;
  return std::nullopt;
}

Type TWDialect::parseType(DialectAsmParser &parser) const {
  SMLoc loc = parser.getCurrentLocation();
  StringRef mnemonic;
  Type type;
  if (generatedTypeParser(parser, &mnemonic, type).has_value())
    return type;
  if (mnemonic == "param")
    return parseTypeParameter(parser);
  if (mnemonic == "alias")
    return parseTypeAlias(parser);
  if (mnemonic == "regs")
    return parseRegs(parser);
  if (mnemonic == "matrix" || mnemonic == "matrices")
    return parseMatrix(parser, mnemonic == "matrix" ? 2 : 3);
  parser.emitError(loc) << "the tw dialect has no type '" << mnemonic << "'";
  return {};
}

void TWDialect::printType(Type type, DialectAsmPrinter &printer) const {
  (void)generatedTypePrinter(type, printer);
}

//===----------------------------------------------------------------------===//
// SharedType
//===----------------------------------------------------------------------===//

Type SharedType::parse(AsmParser &parser) {
  SMLoc loc = parser.getCurrentLocation();
  SmallVector<int64_t> shape;
  Type element;
  Major major = Major::Row;
  if (parser.parseLess() || parseSizes(parser, shape) || parser.parseComma() ||
      parser.parseType(element) ||
      (succeeded(parser.parseOptionalComma()) && parseMajor(parser, major)) ||
      parser.parseGreater())
    return {};
  return parser.getChecked<SharedType>(loc, parser.getContext(), shape, element,
                                       major);
}

void SharedType::print(AsmPrinter &printer) const {
  printer << '<';
  printSizes(printer, nullptr, getShape());
  printer << ", " << getElementType();
  if (getMajor() != Major::Row)
    printer << ", " << stringifyMajor(getMajor());
  printer << '>';
}

static SharedLayout computeLayout(ArrayRef<int64_t> shape, Type element,
                                  Major major) {
  int64_t length = major == Major::Row ? shape.back() : shape.front();
  return {llvm::product_of(shape) / length,
          length * element.getIntOrFloatBitWidth() / 8};
}

SharedLayout SharedType::getLayout() const {
  return computeLayout(getShape(), getElementType(), getMajor());
}

Type SharedType::getSourceElementType() const {
  return getElementType().getIntOrFloatBitWidth() < 8
             ? IntegerType::get(getContext(), 8)
             : getElementType();
}

LogicalResult SharedType::verify(EmitErrorFn emitError, ArrayRef<int64_t> shape,
                                 Type element, Major major) {
  if (shape.size() != 1 && shape.size() != 2)
    return emitError() << "a shared tile has 1 or 2 sizes, but " << shape.size()
                       << " are given";
  for (int64_t size : shape)
    if (failed(verifySize("a tile size", size, emitError)))
      return failure();
  if (!element.isSignlessIntOrFloat() ||
      !llvm::is_contained({4U, 8U, 16U, 32U}, element.getIntOrFloatBitWidth()))
    return emitError() << "a shared tile holds integers or floats of 4, 8, 16 "
                          "or 32 bits, not "
                       << element;
  int64_t length = major == Major::Row ? shape.back() : shape.front();
  int64_t bits = length * element.getIntOrFloatBitWidth();
  if (bits % 8 != 0)
    return emitError() << "a shared tile packs pairs of " << element
                       << ", but has " << length << " of them in a line";
  if (shape.size() == 1 && bits / 8 % SharedLayout::kChunkBytes != 0)
    return emitError() << "this shared vector has " << bits / 8
                       << " bytes, but needs a multiple of "
                       << SharedLayout::kChunkBytes;
  if (shape.size() == 1)
    return success();

  SharedLayout layout = computeLayout(shape, element, major);
  StringRef line = stringifyMajor(major);
  if (layout.lineBytes % SharedLayout::kMinSwizzleBytes != 0)
    return emitError() << "a " << line << " of this shared tile has "
                       << layout.lineBytes << " bytes, but needs a multiple of "
                       << SharedLayout::kMinSwizzleBytes;
  if (layout.lines % SharedLayout::kPeriodLines != 0)
    return emitError() << "this shared tile has " << layout.lines << " " << line
                       << "s, but needs a multiple of "
                       << SharedLayout::kPeriodLines;
  return success();
}

//===----------------------------------------------------------------------===//
// RingType
//===----------------------------------------------------------------------===//

Type RingType::parse(AsmParser &parser) {
  SMLoc loc = parser.getCurrentLocation();
  int64_t stages = 0;
  SmallVector<SharedType> tiles;
  if (parser.parseLess() || parseSize(parser, stages) || parser.parseComma())
    return {};
  Type message;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::OptionalSquare, [&] {
        return parser.parseType(tiles.emplace_back());
      }))
    return {};
  OptionalParseResult parsed =
      tiles.empty() ? parser.parseOptionalType(message) : std::nullopt;
  if (parsed.has_value() && failed(*parsed))
    return {};
  if (parser.parseGreater())
    return {};
  return parser.getChecked<RingType>(loc, parser.getContext(), stages, tiles,
                                     message);
}

void RingType::print(AsmPrinter &printer) const {
  if (getMessage()) {
    printer << '<' << getStages() << ", " << getMessage() << '>';
    return;
  }
  printer << '<' << getStages() << ", [";
  llvm::interleaveComma(getTiles(), printer,
                        [&](Type tile) { printer << tile; });
  printer << "]>";
}

static bool isMessage(Type type) {
  constexpr int64_t kMaxWords = 32;
  auto vector = dyn_cast<VectorType>(type);
  if (vector && (vector.getRank() != 1 || vector.isScalable() ||
                 vector.getNumElements() > kMaxWords))
    return false;
  return (vector ? vector.getElementType() : type).isSignlessInteger(32);
}

bool RingType::hasMatrices() const {
  return !llvm::all_of(getTiles(), std::mem_fn(&SharedType::isVector));
}

bool RingType::hasVectors() const {
  return llvm::any_of(getTiles(), std::mem_fn(&SharedType::isVector));
}

RankedTensorType RingType::getSum() const {
  auto pending = dyn_cast_if_present<PendingType>(getMessage());
  return pending ? pending.getTile() : nullptr;
}

LogicalResult RingType::verify(EmitErrorFn emitError, int64_t stages,
                               ArrayRef<SharedType> tiles, Type message) {
  if (tiles.empty() != static_cast<bool>(message) ||
      (message && !isMessage(message) && !isa<PendingType>(message)))
    return emitError() << "a ring needs at least one tile, or else i32 or a "
                          "vector of up to 32 of them, or a !tw.pending";
  return verifySize("the number of stages", stages, emitError);
}

//===----------------------------------------------------------------------===//
// PendingType
//===----------------------------------------------------------------------===//

LogicalResult PendingType::verify(EmitErrorFn emitError,
                                  RankedTensorType tile) {
  auto mfma = dyn_cast_if_present<MfmaLayoutAttr>(tile.getEncoding());
  if ((mfma ? mfma.getRun() == MfmaLayoutAttr::kAccumulatorRun
            : isa_and_present<WgmmaLayoutAttr>(tile.getEncoding())) &&
      tile.getElementType().isF32())
    return success();
  return emitError() << "an accumulator is an f32 tile with the #tw.wgmma or "
                        "#tw.mfma<R, 4> layout, not "
                     << tile;
}
