//===- MakeSignless.cpp - Integers without a sign -------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Frontend/Passes.h"

#include "Conversion/Utils/HostCode.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::tw {
#define GEN_PASS_DEF_MAKESIGNLESSPASS
#include "tilework/Frontend/Passes.h.inc"
} // namespace mlir::tw

using namespace mlir;
using namespace mlir::tw;

static bool isUnsigned(Type type) {
  return getElementTypeOrSelf(type).isUnsignedInteger();
}

static void markUnsigned(func::FuncOp function) {
  auto unit = UnitAttr::get(function.getContext());
  for (auto [index, type] : llvm::enumerate(function.getArgumentTypes()))
    if (isUnsigned(type))
      function.setArgAttr(index, kUnsignedAttrName, unit);
  for (auto [index, type] : llvm::enumerate(function.getResultTypes()))
    if (isUnsigned(type))
      function.setResultAttr(index, kUnsignedAttrName, unit);
}

namespace {
struct MakeSignlessPass : tw::impl::MakeSignlessPassBase<MakeSignlessPass> {
  void runOnOperation() override {
    // Of the ops that take such integers, only this one heeds their sign.
    SmallVector<std::pair<vector::PrintOp, Type>> prints;
    getOperation().walk([&](Operation *op) {
      if (auto function = dyn_cast<func::FuncOp>(op);
          function && function.isPublic())
        markUnsigned(function);
      if (auto print = dyn_cast<vector::PrintOp>(op);
          print && print.getSource() && isUnsigned(print.getPrintType()))
        prints.emplace_back(print, print.getPrintType());
    });

    AttrTypeReplacer replacer;
    replacer.addReplacement([](IntegerType type) {
      return IntegerType::get(type.getContext(), type.getWidth());
    });
    replacer.addReplacement([&](DenseElementsAttr values) {
      return std::pair<Attribute, WalkResult>(
          values.getElementType().isInteger()
              ? values.bitcast(replacer.replace(values.getElementType()))
              : values,
          WalkResult::skip());
    });
    getOperation().walk([&](Operation *op) {
      replacer.replaceElementsIn(op, /*replaceAttrs=*/false,
                                 /*replaceLocs=*/false, /*replaceTypes=*/true);
      // Any other attribute is a setting, whose op prescribes its type.
      for (NamedAttribute attr : op->getAttrDictionary())
        if (isa<TypeAttr, DenseElementsAttr, DenseResourceElementsAttr>(
                attr.getValue()))
          op->setAttr(attr.getName(), replacer.replace(attr.getValue()));
    });

    getOperation().walk([](Operation *op) {
      if (isa<UnrealizedConversionCastOp, tensor::BitcastOp>(op) &&
          llvm::equal(op->getOperandTypes(), op->getResultTypes())) {
        op->replaceAllUsesWith(op->getOperands());
        op->erase();
      }
    });

    for (auto [print, type] : prints) {
      OpBuilder builder(print);
      print.getSourceMutable().assign(
          UnrealizedConversionCastOp::create(builder, print.getLoc(), type,
                                             print.getSource())
              .getResult(0));
    }
  }
};
} // namespace
