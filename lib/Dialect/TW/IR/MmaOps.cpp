//===- MmaOps.cpp - Asynchronous MMAs -------------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Verifiers.h"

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

namespace {
struct MmaOperand {
  std::array<int64_t, 2> shape;
  Type element;
};
} // namespace

/// A tile whose rank is not 2 gets sizes that fit no MMA.
static MmaOperand describeOperand(Value operand) {
  return llvm::TypeSwitch<Type, MmaOperand>(operand.getType())
      .Case([](QBufferType type) -> MmaOperand {
        return {{type.getRowsPerGroup(), type.getShape()[1]},
                type.getElementType()};
      })
      .Case<RankedTensorType, SharedType>([](auto type) -> MmaOperand {
        return {{type.getShape().front(), type.getShape().back()},
                type.getElementType()};
      });
}

std::array<int64_t, 2> MmaOp::getShapeOfA() {
  return describeOperand(getA()).shape;
}

std::array<int64_t, 2> MmaOp::getShapeOfB() {
  return describeOperand(getB()).shape;
}

Type MmaOp::getElementType() { return describeOperand(getA()).element; }

std::array<int64_t, 2> MmaOp::getProductShape() {
  std::array shape = {getShapeOfA()[0], getShapeOfB()[1 - getSummedDimOfB()]};
  if (auto layout = dyn_cast<WgmmaLayoutAttr>(getTileType().getEncoding()))
    shape[!layout.getTransposed()] *= getCtaGroup();
  return shape;
}

bool MmaOp::spansReplicas() {
  return getCtaGroup() == 2 && readsRegistersInFlight();
}

bool MmaOp::readsRegistersInFlight() {
  return !isa<SharedType>(getA().getType()) &&
         isa<WgmmaLayoutAttr>(getTileType().getEncoding());
}

static constexpr StringLiteral kOperandWaits =
    TWDialect::OperandWaitsAttrHelper::getNameStr();

ArrayRef<int32_t> MmaOp::getOperandWaits() {
  static constexpr int32_t kWaitForAll = 0;
  if (auto waits = (*this)->getAttrOfType<DenseI32ArrayAttr>(kOperandWaits))
    return waits;
  return readsRegistersInFlight() ? ArrayRef(kWaitForAll) : ArrayRef<int32_t>();
}

void MmaOp::setOperandWaits(ArrayRef<int32_t> waits) {
  (*this)->setDiscardableAttr(kOperandWaits,
                              DenseI32ArrayAttr::get(getContext(), waits));
}

/// Checks where the operands lie, and returns the K of one instruction.
static FailureOr<int64_t> verifyForWgmma(MmaOp op) {
  if (!isa<SharedType>(op.getB().getType()))
    return op.emitOpError("into a #tw.wgmma tile needs 'b' in shared memory");
  Type a = op.getA().getType();
  auto buffer = dyn_cast<QBufferType>(a);
  Attribute plain = WgmmaLayoutAttr::get(op.getContext(), /*transposed=*/false);
  bool fitsRegisters =
      (buffer ? buffer.isWgmmaOperand() : getLayoutAttr(a) == plain) &&
      op.getElementType().isFloat(16) &&
      op.getTileType().getEncoding() == plain &&
      op.getShapeOfA()[0] == op.getTileType().getDimSize(0);
  if (!isa<SharedType>(a) && !fitsRegisters)
    return op.emitOpError()
           << "with 'a' in registers needs 16-bit floats, untransposed "
              "#tw.wgmma layouts with band = 16, and the accumulator's rows, "
              "but has "
           << a << " and " << op.getTileType() << "; or store 'a' to a slot";
  return op.getInstructionDepth();
}

static FailureOr<int64_t> verifyForMfma(MmaOp op, MfmaLayoutAttr acc) {
  auto a =
      dyn_cast_if_present<MfmaLayoutAttr>(getLayoutAttr(op.getA().getType()));
  int64_t length = MfmaLayoutAttr::getFragmentLength(op.getElementType());
  if (!a || a != getLayoutAttr(op.getB().getType()) ||
      a.getRows() != acc.getRows() || a.getRun() > length)
    return op.emitOpError()
           << "into this tile needs 'a' and 'b' in registers, with one layout "
              "#tw.mfma<"
           << acc.getRows() << ", V> whose runs have at most " << length
           << " elements";
  if (!op.getTransposed() || op.getPart())
    return op.emitOpError(
        "into a #tw.mfma tile needs 'transposed', and takes no 'part'");
  return length * acc.getLanesPerRow();
}

LogicalResult MmaOp::verify() {
  if (failed(verifyIsMatrix(*this, getA().getType())) ||
      failed(verifyIsMatrix(*this, getB().getType())))
    return failure();
  auto mfma = dyn_cast<MfmaLayoutAttr>(getTileType().getEncoding());
  if (getCtaGroup() != 1 && (getCtaGroup() != 2 || mfma))
    return emitOpError() << "has cta_group " << getCtaGroup()
                         << ", but needs 1, or 2 with a #tw.wgmma tile";
  FailureOr<int64_t> step =
      mfma ? verifyForMfma(*this, mfma) : verifyForWgmma(*this);
  if (failed(step))
    return failure();

  Type element = getElementType(), other = describeOperand(getB()).element;
  if (element != other ||
      !isa<Float16Type, BFloat16Type, Float8E4M3FNType>(element))
    return emitOpError()
           << "multiplies " << element << " by " << other
           << ", but needs two f16, two bf16 or two f8E4M3FN operands";

  int64_t k = getShapeOfA()[1], otherK = getShapeOfB()[getSummedDimOfB()];
  if (k != otherK)
    return emitOpError() << "has K = " << k << " in 'a' but K = " << otherK
                         << " in 'b'; 'b' is K x N, or N x K if 'transposed'";
  if (k % *step != 0)
    return emitOpError() << "has K = " << k << ", but needs a multiple of "
                         << *step;

  if (Attribute given = (*this)->getDiscardableAttr(kOperandWaits);
      given && (!readsRegistersInFlight() || !isa<DenseI32ArrayAttr>(given) ||
                static_cast<int64_t>(getOperandWaits().size()) > k / *step ||
                llvm::any_of(getOperandWaits(),
                             [](int32_t count) { return count < 0; })))
    return emitOpError() << "with '" << kOperandWaits
                         << "' needs 'a' in #tw.wgmma registers, and at most "
                         << k / *step << " counts, none of them negative";

  auto [m, n] = getProductShape();
  ArrayRef<int64_t> acc = getTileType().getShape();
  bool isWhole = m == acc[0] && n == acc[1];
  if (m % acc[0] != 0 || n % acc[1] != 0 || (!isWhole && !getPart()))
    return emitOpError() << "has a " << m << "x" << n << " result and a "
                         << acc[0] << "x" << acc[1]
                         << " accumulator, which must be the whole result or "
                            "an even 'part' of it";
  return success();
}

LogicalResult MmaReceiveOp::verify() {
  RankedTensorType sum = getRing().getType().getSum(), tile = getType();
  auto divides = [](int64_t part, int64_t whole) { return whole % part == 0; };
  if (tile.getEncoding() == sum.getEncoding() &&
      (getPart() ? llvm::equal(tile.getShape(), sum.getShape(), divides)
                 : tile == sum))
    return success();
  InFlightDiagnostic error = emitOpError()
                             << "reads " << tile << " from " << sum;
  if (tile.getEncoding() != sum.getEncoding())
    return error << ", but needs the sum's layout";
  if (!llvm::equal(tile.getShape(), sum.getShape(), divides))
    return error << ", but needs a shape that divides the sum's";
  return error << ", but has no 'part' to say which subtile that is";
}
