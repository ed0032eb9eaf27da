//===- LayoutAttrs.cpp - Layouts of register tiles ------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Syntax.h"
#include "Verifiers.h"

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

bool tw::hasWholeRows(Attribute layout) {
  auto wgmma = dyn_cast<WgmmaLayoutAttr>(layout);
  return wgmma ? !wgmma.getTransposed() : isa<MfmaLayoutAttr>(layout);
}

static LogicalResult verifyMatrix(Attribute layout, ArrayRef<int64_t> shape,
                                  int64_t rows, int64_t columns,
                                  EmitErrorFn emitError) {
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
  bool transposed = true;
  if (parser.parseKeyword("transposed") ||
      (succeeded(parser.parseOptionalEqual()) &&
       parseFlag(parser, transposed)) ||
      parser.parseGreater())
    return {};
  return get(parser.getContext(), transposed);
}

void WgmmaLayoutAttr::print(AsmPrinter &printer) const {
  if (getTransposed())
    printer << "<transposed>";
}

LogicalResult WgmmaLayoutAttr::verifyShape(ArrayRef<int64_t> shape,
                                           EmitErrorFn emitError) const {
  return verifyMatrix(*this, shape, getTransposed() ? 8 : 64,
                      getTransposed() ? 64 : 8, emitError);
}

int64_t WgmmaLayoutAttr::countLanes() const { return 32; }

RegisterLayout WgmmaLayoutAttr::expand(ArrayRef<int64_t> shape) const {
  int64_t m = shape[getTransposed()], n = shape[!getTransposed()];
  RegisterLayout::Coordinate alongM = {{kRegister, m / 64, n / 2},
                                       {kThread, 4, 32},
                                       {kRegister, 2, 2},
                                       {kThread, 8, 4}};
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
  return verifyMatrix(*this, shape, getRows(), getLanesPerRow() * getRun(),
                      emitError);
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
// RowsLayoutAttr
//===----------------------------------------------------------------------===//

/// A width that any parent allows.
static constexpr int64_t kAnyWidth = 64;

static Attribute getDefaultParent(MLIRContext *context) {
  return WgmmaLayoutAttr::get(context, /*transposed=*/false);
}

Attribute RowsLayoutAttr::parse(AsmParser &parser, Type) {
  SMLoc loc = parser.getCurrentLocation();
  Attribute parent = getDefaultParent(parser.getContext());
  if (succeeded(parser.parseOptionalLess()) &&
      (parser.parseAttribute(parent) || parser.parseGreater()))
    return {};
  return parser.getChecked<RowsLayoutAttr>(loc, parser.getContext(), parent);
}

void RowsLayoutAttr::print(AsmPrinter &printer) const {
  if (getParent() != getDefaultParent(getContext()))
    printer << '<' << getParent() << '>';
}

LogicalResult RowsLayoutAttr::verify(EmitErrorFn emitError, Attribute parent) {
  if (hasWholeRows(parent))
    return success();
  return emitError() << "#tw.rows goes with #tw.mfma or an untransposed "
                        "#tw.wgmma, not with "
                     << parent;
}

LogicalResult RowsLayoutAttr::verifyShape(ArrayRef<int64_t> shape,
                                          EmitErrorFn emitError) const {
  auto mfma = dyn_cast<MfmaLayoutAttr>(getParent());
  int64_t block = mfma ? mfma.getRows() : 64;
  if (shape.size() == 1 && shape[0] % block == 0)
    return success();
  return emitError() << *this << " needs one dimension, a multiple of "
                     << block;
}

int64_t RowsLayoutAttr::countLanes() const { return 0; }

RegisterLayout RowsLayoutAttr::expand(ArrayRef<int64_t> shape) const {
  return cast<LayoutAttrInterface>(getParent())
      .expand({shape[0], kAnyWidth})
      .dropColumns();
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

int64_t CyclicLayoutAttr::countLanes() const { return 0; }

RegisterLayout CyclicLayoutAttr::expand(ArrayRef<int64_t> shape) const {
  SmallVector<RegisterLayout::Coordinate> coordinates(shape.size());
  int64_t registers = shape.back() / getThreads();
  coordinates.back() = {{kRegister, registers, 1}, {kThread, getThreads(), 1}};
  for (size_t dim : llvm::reverse(llvm::seq(shape.size() - 1))) {
    coordinates[dim] = {{kRegister, shape[dim], registers}};
    registers *= shape[dim];
  }
  return RegisterLayout(coordinates);
}
