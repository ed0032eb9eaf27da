//===- LayoutAttrs.cpp - Layouts of register tiles ------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Syntax.h"
#include "Verifiers.h"

#include "llvm/Support/InterleavedRange.h"

using namespace mlir;
using namespace mlir::tw;

static constexpr auto kRegister = RegisterLayout::Index::Register;
static constexpr auto kThread = RegisterLayout::Index::Thread;

bool tw::isTile(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && isa_and_present<LayoutAttrInterface>(tensor.getEncoding());
}

RegisterLayout tw::getLayout(Type tile) {
  if (auto buffer = dyn_cast<QBufferType>(tile))
    return buffer.getLayout();
  return cast<LayoutAttrInterface>(getLayoutAttr(tile))
      .expand(cast<RankedTensorType>(tile).getShape());
}

Attribute tw::getLayoutAttr(Type type) {
  if (auto pending = dyn_cast<PendingType>(type))
    type = pending.getTile();
  if (auto buffer = dyn_cast<QBufferType>(type))
    type = buffer.getFragment();
  return isTile(type) ? cast<RankedTensorType>(type).getEncoding() : nullptr;
}

VectorType tw::getShareType(Type tile) {
  auto buffer = dyn_cast<QBufferType>(tile);
  return VectorType::get(getLayout(tile).getNumRegisters(),
                         buffer ? buffer.getElementType()
                                : getElementTypeOrSelf(tile));
}

SmallVector<int64_t> tw::getUnitShape(Attribute layout, size_t rank) {
  auto interface = dyn_cast<LayoutAttrInterface>(layout);
  return interface ? interface.getUnitShape(rank) : SmallVector<int64_t>();
}

RankedTensorType tw::getLinesType(RankedTensorType matrix, unsigned dim,
                                  Type element) {
  Attribute parent = matrix.getEncoding();
  if (matrix.getRank() != 2 || getUnitShape(parent, 2).empty())
    return {};
  MLIRContext *context = matrix.getContext();
  return RankedTensorType::get(
      matrix.getDimSize(dim), element,
      dim == 0 ? Attribute(RowsLayoutAttr::get(context, parent))
               : ColumnsLayoutAttr::get(context, parent));
}

/// Returns `shape` if it has that rank.
static SmallVector<int64_t> keepIfRank(size_t rank, ArrayRef<int64_t> shape) {
  return SmallVector<int64_t>(shape.size() == rank ? shape
                                                   : ArrayRef<int64_t>());
}

static LogicalResult verifyMatrix(Attribute layout, ArrayRef<int64_t> shape,
                                  EmitErrorFn emitError) {
  SmallVector<int64_t> unit = getUnitShape(layout, 2);
  int64_t rows = unit[0], columns = unit[1];
  if (shape.size() != 2)
    return emitError() << layout << " needs a tile of rank 2";
  if (shape[0] % rows == 0 && shape[1] % columns == 0)
    return success();
  return emitError() << layout << " needs a multiple of " << rows
                     << " rows and of " << columns
                     << " columns, but the tile is " << shape[0] << "x"
                     << shape[1];
}

//===----------------------------------------------------------------------===//
// WgmmaLayoutAttr
//===----------------------------------------------------------------------===//

Attribute WgmmaLayoutAttr::parse(AsmParser &parser, Type) {
  if (failed(parser.parseOptionalLess()))
    return get(parser.getContext(), /*transposed=*/false);
  SMLoc loc = parser.getCurrentLocation();
  bool transposed = false,
       hasBand = succeeded(parser.parseOptionalKeyword("band"));
  if (!hasBand) {
    transposed = true;
    if (parser.parseKeyword("transposed") ||
        (succeeded(parser.parseOptionalEqual()) &&
         parseFlag(parser, transposed)))
      return {};
    hasBand = succeeded(parser.parseOptionalComma());
    if (hasBand && parser.parseKeyword("band"))
      return {};
  }
  int64_t band = kBlockBand;
  if ((hasBand && (parser.parseEqual() || parseSize(parser, band))) ||
      parser.parseGreater())
    return {};
  return parser.getChecked<WgmmaLayoutAttr>(loc, parser.getContext(),
                                            transposed, band);
}

void WgmmaLayoutAttr::print(AsmPrinter &printer) const {
  if (getBand() != kBlockBand)
    printer << '<' << (getTransposed() ? "transposed, " : "")
            << "band = " << getBand() << '>';
  else if (getTransposed())
    printer << "<transposed>";
}

LogicalResult WgmmaLayoutAttr::verify(EmitErrorFn emitError, bool,
                                      int64_t band) {
  if (band == kBlockBand || band == 2 * kBlockBand)
    return success();
  return emitError() << "#tw.wgmma needs bands of 16 or 32 rows, not " << band;
}

LogicalResult WgmmaLayoutAttr::verifyShape(ArrayRef<int64_t> shape,
                                           EmitErrorFn emitError) const {
  return verifyMatrix(*this, shape, emitError);
}

SmallVector<int64_t> WgmmaLayoutAttr::getUnitShape(size_t rank) const {
  return keepIfRank(rank, {getTransposed() ? 8 : getHeight(),
                           getTransposed() ? getHeight() : 8});
}

int64_t WgmmaLayoutAttr::countLanes() const { return 32; }

RegisterLayout WgmmaLayoutAttr::expand(ArrayRef<int64_t> shape) const {
  int64_t m = shape[getTransposed()], n = shape[!getTransposed()],
          blocks = getBand() / kBlockBand;
  RegisterLayout::Coordinate alongM = {
      {kRegister, m / getHeight(), blocks * n / 2},
      {kThread, 4, 32},
      {kRegister, 2, 2},
      {kThread, 8, 4}};
  if (blocks > 1)
    alongM.insert(alongM.begin() + 2, {kRegister, blocks, n / 2});
  RegisterLayout::Coordinate alongN = {
      {kRegister, n / 8, 4}, {kThread, 4, 1}, {kRegister, 2, 1}};
  if (getTransposed())
    return RegisterLayout({alongN, alongM});
  return RegisterLayout({alongM, alongN});
}

//===----------------------------------------------------------------------===//
// MfmaLayoutAttr
//===----------------------------------------------------------------------===//

LogicalResult MfmaLayoutAttr::verify(EmitErrorFn emitError, int64_t rows,
                                     int64_t run) {
  if (llvm::is_contained({16, 32}, rows) && llvm::is_contained({4, 8, 16}, run))
    return success();
  return emitError() << "#tw.mfma needs 16 or 32 rows, and runs of 4, 8 or 16";
}

LogicalResult MfmaLayoutAttr::verifyShape(ArrayRef<int64_t> shape,
                                          EmitErrorFn emitError) const {
  return verifyMatrix(*this, shape, emitError);
}

SmallVector<int64_t> MfmaLayoutAttr::getUnitShape(size_t rank) const {
  return keepIfRank(rank, {getRows(), getLanesPerRow() * getRun()});
}

int64_t MfmaLayoutAttr::countLanes() const { return kLanes; }

RegisterLayout MfmaLayoutAttr::expand(ArrayRef<int64_t> shape) const {
  RegisterLayout::Coordinate rows = {{kThread, getRows(), 1}};
  RegisterLayout::Coordinate runs = {{kThread, getLanesPerRow(), getRows()},
                                     {kRegister, getRun(), 1}};
  return RegisterLayout({rows, runs})
      .repeat(1, shape[1] / getLanesPerRow() / getRun())
      .repeat(0, shape[0] / getRows());
}

//===----------------------------------------------------------------------===//
// RowsLayoutAttr and ColumnsLayoutAttr
//===----------------------------------------------------------------------===//

static Attribute getDefaultParent(MLIRContext *context) {
  return WgmmaLayoutAttr::get(context, /*transposed=*/false);
}

template <typename AttrTy>
static Attribute parseLines(AsmParser &parser) {
  SMLoc loc = parser.getCurrentLocation();
  Attribute parent = getDefaultParent(parser.getContext());
  if (succeeded(parser.parseOptionalLess()) &&
      (parser.parseAttribute(parent) || parser.parseGreater()))
    return {};
  return parser.getChecked<AttrTy>(loc, parser.getContext(), parent);
}

static void printParent(AsmPrinter &printer, Attribute parent) {
  if (parent != getDefaultParent(parent.getContext()))
    printer << '<' << parent << '>';
}

static LogicalResult verifyParent(StringRef name, Attribute parent,
                                  EmitErrorFn emitError) {
  if (!getUnitShape(parent, 2).empty())
    return success();
  return emitError() << "#tw." << name
                     << " goes with the layout of a matrix, not with "
                     << parent;
}

static LogicalResult verifyLines(Attribute layout, ArrayRef<int64_t> shape,
                                 EmitErrorFn emitError) {
  int64_t unit = getUnitShape(layout, 1)[0];
  if (shape.size() == 1 && shape[0] % unit == 0)
    return success();
  return emitError() << layout << " needs one dimension, a multiple of "
                     << unit;
}

static RegisterLayout expandLines(Attribute parent, unsigned dim,
                                  int64_t size) {
  SmallVector<int64_t> shape = getUnitShape(parent, 2);
  shape[dim] = size;
  RegisterLayout matrix = cast<LayoutAttrInterface>(parent).expand(shape);
  return (dim == 0 ? matrix : matrix.transpose()).dropColumns();
}

Attribute RowsLayoutAttr::parse(AsmParser &parser, Type) {
  return parseLines<RowsLayoutAttr>(parser);
}

void RowsLayoutAttr::print(AsmPrinter &printer) const {
  printParent(printer, getParent());
}

LogicalResult RowsLayoutAttr::verify(EmitErrorFn emitError, Attribute parent) {
  return verifyParent(getMnemonic(), parent, emitError);
}

LogicalResult RowsLayoutAttr::verifyShape(ArrayRef<int64_t> shape,
                                          EmitErrorFn emitError) const {
  return verifyLines(*this, shape, emitError);
}

SmallVector<int64_t> RowsLayoutAttr::getUnitShape(size_t rank) const {
  return keepIfRank(rank, tw::getUnitShape(getParent(), 2)[0]);
}

int64_t RowsLayoutAttr::countLanes() const { return 0; }

RegisterLayout RowsLayoutAttr::expand(ArrayRef<int64_t> shape) const {
  return expandLines(getParent(), 0, shape[0]);
}

Attribute ColumnsLayoutAttr::parse(AsmParser &parser, Type) {
  return parseLines<ColumnsLayoutAttr>(parser);
}

void ColumnsLayoutAttr::print(AsmPrinter &printer) const {
  printParent(printer, getParent());
}

LogicalResult ColumnsLayoutAttr::verify(EmitErrorFn emitError,
                                        Attribute parent) {
  return verifyParent(getMnemonic(), parent, emitError);
}

LogicalResult ColumnsLayoutAttr::verifyShape(ArrayRef<int64_t> shape,
                                             EmitErrorFn emitError) const {
  return verifyLines(*this, shape, emitError);
}

SmallVector<int64_t> ColumnsLayoutAttr::getUnitShape(size_t rank) const {
  return keepIfRank(rank, tw::getUnitShape(getParent(), 2)[1]);
}

int64_t ColumnsLayoutAttr::countLanes() const { return 0; }

RegisterLayout ColumnsLayoutAttr::expand(ArrayRef<int64_t> shape) const {
  return expandLines(getParent(), 1, shape[0]);
}

//===----------------------------------------------------------------------===//
// CyclicLayoutAttr
//===----------------------------------------------------------------------===//

LogicalResult CyclicLayoutAttr::verify(EmitErrorFn emitError, int64_t threads) {
  return verifySize("the thread count", threads, emitError);
}

LogicalResult CyclicLayoutAttr::verifyShape(ArrayRef<int64_t> shape,
                                            EmitErrorFn emitError) const {
  if (shape.back() % getThreads() == 0)
    return success();
  return emitError() << *this
                     << " needs a last dimension that is a multiple of "
                     << getThreads() << ", but it is " << shape.back();
}

SmallVector<int64_t> CyclicLayoutAttr::getUnitShape(size_t rank) const {
  SmallVector<int64_t> shape(rank, 1);
  shape.back() = getThreads();
  return shape;
}

int64_t CyclicLayoutAttr::countLanes() const { return 0; }

/// Lays a grid of threads over a tile in row-major order.
static RegisterLayout expandGrid(ArrayRef<int64_t> shape,
                                 ArrayRef<int64_t> grid, int64_t run) {
  SmallVector<RegisterLayout::Coordinate> coordinates(shape.size());
  int64_t registers = run, threads = 1;
  for (size_t dim : llvm::reverse(llvm::seq(shape.size()))) {
    int64_t repeats =
        shape[dim] / grid[dim] / (dim + 1 == shape.size() ? run : 1);
    coordinates[dim].push_back({kRegister, repeats, registers});
    if (grid[dim] > 1)
      coordinates[dim].push_back({kThread, grid[dim], threads});
    registers *= repeats;
    threads *= grid[dim];
  }
  if (run > 1)
    coordinates.back().push_back({kRegister, run, 1});
  return RegisterLayout(coordinates);
}

RegisterLayout CyclicLayoutAttr::expand(ArrayRef<int64_t> shape) const {
  return expandGrid(shape, getUnitShape(shape.size()), /*run=*/1);
}

//===----------------------------------------------------------------------===//
// BlockedLayoutAttr
//===----------------------------------------------------------------------===//

Attribute BlockedLayoutAttr::parse(AsmParser &parser, Type) {
  SMLoc loc = parser.getCurrentLocation();
  SmallVector<int64_t> threads;
  int64_t run = 0;
  Major major = Major::Row;
  if (parser.parseLess() || parseSizes(parser, threads) ||
      parser.parseComma() || parseSize(parser, run) ||
      (succeeded(parser.parseOptionalComma()) && parseMajor(parser, major)) ||
      parser.parseGreater())
    return {};
  return parser.getChecked<BlockedLayoutAttr>(loc, parser.getContext(),
                                              ArrayRef(threads), run, major);
}

void BlockedLayoutAttr::print(AsmPrinter &printer) const {
  printer << '<';
  printSizes(printer, nullptr, getThreads());
  printer << ", " << getRun();
  if (getMajor() != Major::Row)
    printer << ", " << stringifyMajor(getMajor());
  printer << '>';
}

LogicalResult BlockedLayoutAttr::verify(EmitErrorFn emitError,
                                        ArrayRef<int64_t> threads, int64_t run,
                                        Major) {
  if (threads.empty() || threads.size() > 3)
    return emitError() << "#tw.blocked needs a grid of rank 1 to 3";
  for (int64_t count : threads)
    if (failed(verifySize("a thread count", count, emitError)))
      return failure();
  return verifySize("the length of a run", run, emitError);
}

SmallVector<int64_t> BlockedLayoutAttr::getUnitShape(size_t rank) const {
  SmallVector<int64_t> shape(getThreads());
  (getMajor() == Major::Row ? shape.back() : shape.front()) *= getRun();
  return keepIfRank(rank, shape);
}

LogicalResult BlockedLayoutAttr::verifyShape(ArrayRef<int64_t> shape,
                                             EmitErrorFn emitError) const {
  SmallVector<int64_t> unit = getUnitShape(getThreads().size());
  if (llvm::equal(shape, unit, [](int64_t size, int64_t least) {
        return size % least == 0;
      }))
    return success();
  return emitError() << *this << " needs a multiple of "
                     << llvm::interleaved(unit, "x").str()
                     << ", but the tile is "
                     << llvm::interleaved(shape, "x").str();
}

int64_t BlockedLayoutAttr::countLanes() const { return 0; }

RegisterLayout BlockedLayoutAttr::expand(ArrayRef<int64_t> shape) const {
  if (getMajor() == Major::Row)
    return expandGrid(shape, getThreads(), getRun());
  return expandGrid(llvm::to_vector(llvm::reverse(shape)),
                    llvm::to_vector(llvm::reverse(getThreads())), getRun())
      .transpose();
}
