//===- Staging.cpp - Copies of what a GEMM cannot access ------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Staging.h"

#include "Conversion/Utils/HostCode.h"
#include "Dialect/TW/Analysis/Sources.h"
#include "Kernels.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "tilework/ABI/Runtime.h"

using namespace mlir;
using namespace mlir::tw;
using namespace mlir::tw::frontend;

/// Returns how many elements make up the unit to which TMA needs alignment.
static int64_t countTmaUnit(Type element) {
  return tilework::TensorMapSpec::kAlignment * 8 /
         element.getIntOrFloatBitWidth();
}

/// Returns true for an allocation, and for an argument from outside the module
/// whose type fixes its offset. A launch reports one that is not aligned.
static bool isTakenAsAligned(Value base) {
  if (auto global = base.getDefiningOp<memref::GetGlobalOp>())
    return SymbolTable::lookupNearestSymbolFrom<memref::GlobalOp>(
               global, global.getNameAttr())
               .getAlignment()
               .value_or(1) >= tilework::TensorMapSpec::kAlignment;
  if (Operation *op = base.getDefiningOp())
    return isa<memref::AllocOp, gpu::AllocOp>(op);
  auto type = dyn_cast<MemRefType>(base.getType());
  Operation *function = base.getParentBlock()->getParentOp();
  return isa<FunctionOpInterface>(function) &&
         base.getParentBlock()->isEntryBlock() &&
         (function->hasAttr(kEntryAttrName) ||
          SymbolTable::symbolKnownUseEmpty(function,
                                           function->getParentOp())) &&
         type && type.isStrided() &&
         ShapedType::isStatic(type.getStridesAndOffset().second);
}

/// Emits whether the view meets the rules of `tw.ring.fill`.
static Int emitSuitsTma(const StridedView &view, size_t contiguous) {
  IntBuilder &builder = view.offset.getBuilder();
  Type element = getElementTypeOrSelf(view.buffer);
  Int first = view.offset;
  Value base = findViewedArray(view.buffer);
  if (!isTakenAsAligned(base) || getElementTypeOrSelf(base) != element)
    first = first +
            builder.wrap(builder.create<memref::ExtractAlignedPointerAsIndexOp>(
                view.buffer)) /
                (element.getIntOrFloatBitWidth() / 8);
  int64_t unit = countTmaUnit(element);
  Int suits = (first % unit == 0) & (view.strides[contiguous] == 1);
  for (auto [dim, stride] : llvm::enumerate(view.strides))
    if (dim != contiguous)
      suits = suits & (stride % unit == 0) &
              builder.pure<arith::CmpIOp>({}, arith::CmpIPredicate::sge, stride,
                                          view.sizes[contiguous]);
  return suits;
}

void Staging::emitCopy(const Copy &copy, bool isResult) {
  SmallVector<AffineExpr> indices;
  for (int loop : copy.access.loops)
    indices.push_back(loop == kNoLoop ? rewriter.getAffineConstantExpr(0)
                                      : rewriter.getAffineDimExpr(
                                            llvm::find(copy.loops, loop) -
                                            copy.loops.begin()));
  unsigned rank = copy.loops.size();
  SmallVector<AffineMap> maps = {
      AffineMap::get(rank, 0, indices, rewriter.getContext()),
      rewriter.getMultiDimIdentityMap(rank)};
  Value from = copy.access.memref, to = copy.staged;
  if (isResult) {
    std::swap(from, to);
    std::swap(maps[0], maps[1]);
  }
  builder.ifThen(copy.isNeeded, [&] {
    auto op = builder.create<linalg::GenericOp>(
        from, to, maps,
        SmallVector<utils::IteratorType>(rank, utils::IteratorType::parallel),
        [](OpBuilder &body, Location loc, ValueRange elements) {
          Value value = elements[0];
          if (value.getType() != elements[1].getType())
            value =
                arith::ExtFOp::create(body, loc, elements[1].getType(), value);
          linalg::YieldOp::create(body, loc, value);
        });
    // The GEMM's tile and scheduler are not for its copies, which cannot fail
    // without them.
    (void)convertGroup(rewriter, *Group::ofOne(op), KernelOptions());
  });
}

StridedView Staging::stage(const Access &access, ArrayRef<Axis> axes,
                           Type element, Major major, Int isNeeded,
                           bool isResult) {
  StridedView view{nullptr, views.constant(0), {}, {}};
  for (const Axis &axis : axes)
    view.sizes.push_back(views.getSize(axis));
  view.strides.resize(axes.size());
  auto order = llvm::to_vector(llvm::reverse(llvm::seq(axes.size())));
  if (major == Major::Column)
    std::swap(order[0], order[1]);
  Int count = views.constant(1);
  for (size_t dim : order) {
    view.strides[dim] = count;
    int64_t unit = dim == order[0] ? countTmaUnit(element) : 1;
    count = count * (ceilDiv(view.sizes[dim], unit) * unit);
  }
  view.buffer =
      builder
          .create<gpu::AllocOp>(MemRefType::get(ShapedType::kDynamic, element),
                                /*asyncToken=*/Type(), ValueRange(),
                                Value(select(isNeeded, count, 0)), ValueRange())
          .getMemref();
  temporaries.push_back(view.buffer);

  LoopList loops;
  StridedView byLoop{view.buffer, view.offset, {}, {}};
  for (auto [axis, stride] : llvm::zip_equal(axes, view.strides)) {
    for (auto [position, loop] : llvm::enumerate(axis)) {
      loops.push_back(loop);
      byLoop.sizes.push_back(views.getSize(loop));
      byLoop.strides.push_back(
          stride * views.getSize(ArrayRef(axis).drop_front(position + 1)));
    }
  }
  Copy copy{access, byLoop.emit(), loops, isNeeded};
  if (isResult)
    results.push_back(copy);
  else
    emitCopy(copy, /*isResult=*/false);
  return view;
}

Value Staging::getTmaArray(const Access &access, ArrayRef<Axis> axes,
                           Type element, std::optional<Major> major,
                           bool isResult) {
  if (!major) {
    int innermost = sortByStride(access).back();
    major = llvm::is_contained(axes[axes.size() - 2], innermost) ? Major::Column
                                                                 : Major::Row;
  }
  size_t contiguous = axes.size() - (major == Major::Row ? 1 : 2);
  Int suits = builder.i1(false);
  StridedView own;
  if (element == access.getType().getElementType() &&
      llvm::all_of(axes,
                   [&](const Axis &axis) { return isStrided(access, axis); })) {
    own = views.describe(access, axes);
    suits = emitSuitsTma(own, contiguous);
    own.strides[contiguous] = views.constant(1);
  }
  if (suits.getConstant() == 1)
    return views.getArray(access, axes, /*keepsEmpty=*/false).memref;
  Value staged = stage(access, axes, element, *major, !suits, isResult).emit();
  if (suits.getConstant() == 0)
    return staged;

  SmallVector<int64_t> strides(axes.size(), ShapedType::kDynamic);
  strides[contiguous] = 1;
  auto either = MemRefType::get(
      cast<MemRefType>(staged.getType()).getShape(), element,
      rewriter.getAttr<StridedLayoutAttr>(ShapedType::kDynamic, strides));
  Value direct = builder.create<memref::CastOp>(either, own.emit());
  staged = builder.create<memref::CastOp>(either, staged);
  return builder.create<arith::SelectOp>(suits, direct, staged);
}

Value Staging::getTmaSource(const Access &access, ArrayRef<Axis> axes,
                            Type element, std::optional<Major> major) {
  return getTmaArray(access, axes, element, major, /*isResult=*/false);
}

Value Staging::getTmaResult(const Access &access, ArrayRef<Axis> axes) {
  return getTmaArray(access, axes, access.getType().getElementType(),
                     std::nullopt, /*isResult=*/true);
}

Array Staging::getArray(const Access &access, ArrayRef<Axis> axes,
                        bool isResult) {
  if (llvm::all_of(axes,
                   [&](const Axis &axis) { return isStrided(access, axis); }))
    return views.getArray(access, axes, /*keepsEmpty=*/false);
  Array array;
  SmallVector<Axis> own;
  for (const Axis &axis : axes)
    if (array.hasAxis.emplace_back(
            llvm::any_of(axis, [&](int loop) { return access.has(loop); })))
      own.push_back(axis);
  array.memref = stage(access, own, access.getType().getElementType(),
                       Major::Row, builder.i1(true), isResult)
                     .emit();
  return array;
}

Array Staging::getSource(const Access &access, ArrayRef<Axis> axes) {
  return getArray(access, axes, /*isResult=*/false);
}

Array Staging::getResult(const Access &access, ArrayRef<Axis> axes) {
  return getArray(access, axes, /*isResult=*/true);
}

void Staging::finish() {
  for (const Copy &copy : results)
    emitCopy(copy, /*isResult=*/true);
  for (Value temporary : temporaries)
    builder.create<gpu::DeallocOp>(/*asyncToken=*/Type(), ValueRange(),
                                   temporary);
}
