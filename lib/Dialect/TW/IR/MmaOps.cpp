//===- MmaOps.cpp - Asynchronous matrix products --------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Dialect/TW/IR/TW.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tw;

LogicalResult MmaOp::inferReturnTypes(MLIRContext *context,
                                      std::optional<Location> loc,
                                      Adaptor adaptor,
                                      SmallVectorImpl<Type> &types) {
  Type sum = adaptor.getAcc().getType();
  if (auto tile = dyn_cast<RankedTensorType>(sum))
    sum = PendingType::getChecked(
        [&] { return loc ? mlir::emitError(*loc) : InFlightDiagnostic(); },
        context, tile);
  types.push_back(sum);
  return success(sum != nullptr);
}

static std::pair<ArrayRef<int64_t>, Type> describeOperand(Type operand) {
  return llvm::TypeSwitch<Type, std::pair<ArrayRef<int64_t>, Type>>(operand)
      .Case<QBufferType, RankedTensorType, SharedType>([](auto type) {
        return std::pair(type.getShape(), type.getElementType());
      });
}

ArrayRef<int64_t> MmaOp::getShapeOfA() {
  return describeOperand(getA().getType()).first;
}

static bool fitsRegisterOperand(Type a, RankedTensorType acc) {
  auto [shape, element] = describeOperand(a);
  auto buffer = dyn_cast<QBufferType>(a);
  Attribute plain = WgmmaLayoutAttr::get(a.getContext(), /*transposed=*/false);
  return (buffer ? buffer.isWgmmaOperand()
                 : cast<RankedTensorType>(a).getEncoding() == plain) &&
         element.isFloat(16) && acc.getEncoding() == plain &&
         shape[0] == acc.getDimSize(0);
}

LogicalResult MmaOp::verify() {
  if (!isa<SharedType>(getA().getType()) &&
      !fitsRegisterOperand(getA().getType(), getTileType()))
    return emitOpError(
        "with 'a' in registers needs 16-bit floats, untransposed #tw.wgmma "
        "layouts, and the accumulator's rows");
  SharedType b = getB().getType();
  Type element = describeOperand(getA().getType()).second;
  if (element != b.getElementType() ||
      !isa<Float16Type, BFloat16Type, Float8E4M3FNType>(element))
    return emitOpError()
           << "multiplies " << element << " by " << b.getElementType()
           << ", but needs two f16, two bf16 or two f8E4M3FN operands";

  int64_t k = getShapeOfA()[1], otherK = b.getShape()[getSummedDimOfB()];
  if (k != otherK)
    return emitOpError() << "has K = " << k << " in 'a' but K = " << otherK
                         << " in 'b'; 'b' is K x N, or N x K if 'transposed'";
  if (int64_t step = 256 / element.getIntOrFloatBitWidth(); k % step != 0)
    return emitOpError() << "has K = " << k << ", but needs a multiple of "
                         << step;

  auto [m, n] = getProductShape();
  ArrayRef<int64_t> acc = getTileType().getShape();
  bool isWhole = m == acc[0] && n == acc[1];
  if (m % acc[0] != 0 || n % acc[1] != 0 || (!isWhole && !getPart()))
    return emitOpError() << "has a " << m << "x" << n << " product and a "
                         << acc[0] << "x" << acc[1]
                         << " accumulator, which must be the whole product or "
                            "an even 'part' of it";
  return success();
}
