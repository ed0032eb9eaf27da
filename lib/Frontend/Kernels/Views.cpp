//===- Views.cpp - A group's arrays, by a kernel's axes -------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Views.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tw;
using namespace mlir::tw::frontend;

Value StridedView::emit() const {
  IntBuilder &builder = offset.getBuilder();
  auto fold = [](ArrayRef<Int> numbers) {
    return getAsOpFoldResult(ValueRange(toValues(numbers)));
  };
  auto getStatic = [&](ArrayRef<Int> numbers) {
    return decomposeMixedValues(fold(numbers)).first;
  };
  auto layout = builder.getOpBuilder().getAttr<StridedLayoutAttr>(
      getStatic(offset)[0], getStatic(strides));
  return builder.create<memref::ReinterpretCastOp>(
      MemRefType::get(getStatic(sizes), getElementTypeOrSelf(buffer), layout),
      buffer, fold(offset)[0], fold(sizes), fold(strides));
}

Int frontend::emitSize(IntBuilder &builder, Value memref, unsigned dim) {
  if (auto view = memref.getDefiningOp<memref::ReinterpretCastOp>())
    return builder.wrap(getValueOrCreateConstantIndexOp(
        builder.getOpBuilder(), builder.getLoc(), view.getMixedSizes()[dim]));
  return builder.pure<memref::DimOp>(memref, memref, dim);
}

Value frontend::emitPackedView(IntBuilder &builder, Value buffer,
                               MemRefType type, ArrayRef<OpFoldResult> sizes) {
  OpBuilder &opBuilder = builder.getOpBuilder();
  SmallVector<int64_t> known = type.getStridesAndOffset().first;
  SmallVector<OpFoldResult> strides(sizes.size());
  Int stride = builder.constant(1, opBuilder.getIndexType());
  for (size_t dim : llvm::reverse(llvm::seq(sizes.size()))) {
    strides[dim] = ShapedType::isStatic(known[dim])
                       ? OpFoldResult(opBuilder.getIndexAttr(known[dim]))
                       : OpFoldResult(Value(stride));
    stride = stride * builder.wrap(getValueOrCreateConstantIndexOp(
                          opBuilder, builder.getLoc(), sizes[dim]));
  }
  return builder.create<memref::ReinterpretCastOp>(
      type, buffer, opBuilder.getIndexAttr(0), sizes, strides);
}

Views::Views(IntBuilder &builder, const Group &group) : builder(builder) {
  for (int loop : llvm::seq(group.getNumLoops())) {
    auto [memref, dim] = group.findExtent(loop);
    sizes.push_back(emitSize(builder, memref, dim));
  }
}

Int Views::constant(int64_t value) const {
  return builder.constant(value, builder.getOpBuilder().getIndexType());
}

Int Views::getSize(ArrayRef<int> loops) const {
  Int product = constant(1);
  for (int loop : loops)
    product = product * sizes[loop];
  return product;
}

StridedView Views::describe(const Access &access, ArrayRef<Axis> axes) const {
  auto [strides, offset] = access.getType().getStridesAndOffset();
  auto metadata =
      builder.create<memref::ExtractStridedMetadataOp>(access.memref);
  auto choose = [&](int64_t known, Value computed) {
    return ShapedType::isStatic(known) ? constant(known)
                                       : builder.wrap(computed);
  };
  StridedView view{access.memref, choose(offset, metadata.getOffset()), {}, {}};
  for (const Axis &axis : axes) {
    view.sizes.push_back(getSize(axis));
    view.strides.push_back(constant(0));
    for (auto [dim, loop] : llvm::enumerate(access.loops))
      if (!axis.empty() && loop == axis.back())
        view.strides.back() = choose(strides[dim], metadata.getStrides()[dim]);
  }
  return view;
}

Array Views::getArray(const Access &access, ArrayRef<Axis> axes,
                      bool keepsEmpty) const {
  Array array;
  SmallVector<Axis> own;
  LoopList loops;
  for (const Axis &axis : axes) {
    array.hasAxis.push_back(axis.empty() ? keepsEmpty : access.has(axis[0]));
    if (array.hasAxis.back()) {
      own.push_back(axis);
      loops.push_back(axis.size() == 1 ? axis[0] : kNoLoop);
    }
  }
  bool isSame = loops == access.loops && !llvm::is_contained(loops, kNoLoop);
  array.memref = isSame ? access.memref : describe(access, own).emit();
  return array;
}
