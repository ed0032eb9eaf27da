//===- ReductionBuilder.cpp - Emits a reduction's code --------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Dialect/TW/IR/ReductionBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::tw;

ReducedTile ReductionBuilder::emit(Value tile) {
  ReducedTile whole = {builder.wrap(tile), item[WorkField::Live]};
  if (!builder.getScheduler().isSplit())
    return whole;
  auto reduce = [&] {
    ReducedTile reduced =
        builder.getScheduler().getReduction().reduce(*this, whole.tile);
    return SmallVector<Int>{reduced.tile, reduced.isTotal};
  };
  SmallVector<Int> results = builder.ifThenElse(
      item[WorkField::NeedsReduction], reduce, {whole.tile, whole.isTotal});
  return {results[0], results[1]};
}

// Both are `index` values, since they may not fit in 32 bits.
Int ReductionBuilder::locateLock(Int index) {
  Int first = builder.countQueueCounters(builder.getNumWorkers()).toIndex();
  Int slot = index.toIndex() * groups;
  return first + slot + group.toIndex();
}

Int ReductionBuilder::locatePartial(Int tile, Int index) {
  Int first = index.toIndex() * groups;
  return (first + group.toIndex()) *
         cast<ShapedType>(tile.getType()).getNumElements();
}

Int ReductionBuilder::addPartials(Int tile, Int first, Int count,
                                  IntOrLiteral step) {
  Int stride = step.like(count).toIndex() *
               (groups * cast<ShapedType>(tile.getType()).getNumElements());
  return builder.wrap(onPartial<PartialAddOp>(tile, first, count, stride));
}

Int ReductionBuilder::getIdentity(Int like) {
  return builder.wrap(builder.create<arith::ConstantOp>(
      DenseElementsAttr::get(cast<ShapedType>(like.getType()), -0.0F)));
}
