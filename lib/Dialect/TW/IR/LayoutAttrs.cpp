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

RegisterLayout tw::getLayout(RankedTensorType tile) {
  return cast<LayoutAttrInterface>(tile.getEncoding()).expand(tile.getShape());
}

VectorType tw::getShareType(Type tile) {
  if (auto buffer = dyn_cast<QBufferType>(tile))
    return VectorType::get(buffer.getLayout().getNumRegisters(),
                           buffer.getElementType());
  auto tensor = cast<RankedTensorType>(tile);
  return VectorType::get(getLayout(tensor).getNumRegisters(),
                         tensor.getElementType());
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
  if (shape.size() != 2)
    return emitError() << *this << " needs a tile of rank 2";
  int64_t rows = getTransposed() ? 8 : 64, columns = getTransposed() ? 64 : 8;
  if (shape[0] % rows == 0 && shape[1] % columns == 0)
    return success();
  return emitError() << *this << " needs a multiple of " << rows
                     << " rows and of " << columns
                     << " columns, but the tile is " << shape[0] << "x"
                     << shape[1];
}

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
// RowsLayoutAttr
//===----------------------------------------------------------------------===//

LogicalResult RowsLayoutAttr::verifyShape(ArrayRef<int64_t> shape,
                                          EmitErrorFn emitError) const {
  if (shape.size() == 1 && shape[0] % 64 == 0)
    return success();
  return emitError() << *this << " needs one dimension, a multiple of 64";
}

RegisterLayout RowsLayoutAttr::expand(ArrayRef<int64_t> shape) const {
  RegisterLayout::Coordinate block = {
      {kThread, 4, 32}, {kRegister, 2, 1}, {kThread, 8, 4}};
  return RegisterLayout(block, /*copies=*/4).repeat(0, shape[0] / 64);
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
