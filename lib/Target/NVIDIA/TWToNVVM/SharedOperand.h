//===- SharedOperand.h - Operands that MMAs read themselves -----*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_TARGET_NVIDIA_TWTONVVM_SHAREDOPERAND_H
#define TILEWORK_LIB_TARGET_NVIDIA_TWTONVVM_SHAREDOPERAND_H

#include "Target/NVIDIA/Descriptors.h"
#include "tilework/Dialect/TW/IR/TW.h"
#include "tilework/Support/IntBuilder.h"

namespace mlir::tw {

/// Emits the descriptors of a shared tile.
class SharedOperand {
public:
  SharedOperand(SharedType type, unsigned summedDim, Int address,
                Int firstOuter, bool forTcgen05)
      : matrix{type.getLayout(),
               type.getElementType().getIntOrFloatBitWidth() / 8,
               type.getContiguousDim() == summedDim} {
    // A descriptor has 14 bits for the start, which drops the CTA's rank.
    Int start =
        address + matrix.getOffset(firstOuter, address.getBuilder().i32(0));
    descriptor = ((start >> 4) & 0x3FFF).toI64() |
                 static_cast<int64_t>(matrix.getConstantFields(forTcgen05));
  }

  bool isTransposed() const { return !matrix.isKMajor; }

  /// Returns the descriptor of the block that starts at (`outer`, `k`).
  Int describe(int64_t outer, int64_t k) const {
    return descriptor + matrix.getOffset(outer, k) / MatrixDescriptor::kUnit;
  }

private:
  MatrixDescriptor matrix;
  Int descriptor;
};

/// Returns the A and the B of an MMA's instructions, from the lowered `a` and
/// `b` of the op. An A in registers gives none.
inline std::pair<std::optional<SharedOperand>, SharedOperand>
describeOperands(IntBuilder &builder, MmaOp op, Value loweredA, Value loweredB,
                 bool forTcgen05) {
  RankedTensorType tile = op.getTileType();
  Int part = op.getPart() ? builder.wrap(op.getPart()) : builder.i32(0);
  auto [row, column] =
      divMod(part, op.getProductShape()[1] / tile.getDimSize(1));
  std::optional<SharedOperand> a;
  if (auto shared = dyn_cast<SharedType>(op.getA().getType()))
    a.emplace(shared, /*summedDim=*/1, builder.wrap(loweredA),
              row * tile.getDimSize(0), forTcgen05);
  SharedOperand b(cast<SharedType>(op.getB().getType()), op.getSummedDimOfB(),
                  builder.wrap(loweredB), column * tile.getDimSize(1),
                  forTcgen05);
  if (a && cast<WgmmaLayoutAttr>(tile.getEncoding()).getTransposed())
    std::swap(*a, b);
  return {a, b};
}

} // namespace mlir::tw

#endif // TILEWORK_LIB_TARGET_NVIDIA_TWTONVVM_SHAREDOPERAND_H
