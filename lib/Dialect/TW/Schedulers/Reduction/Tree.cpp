//===- Tree.cpp - Last arrivers, level by level ---------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A node of the tree is a run of parts, and keeps its sum in the partial tile
// of the first of them. Its lock is that of the part with which its second
// child starts, which no other node has.
//
//===----------------------------------------------------------------------===//

#include "tilework/Dialect/TW/IR/ReductionBuilder.h"

using namespace mlir;
using namespace mlir::tw;

/// A level costs about as much as reading this many small tiles.
static constexpr int64_t kLog2Children = 2;

/// The tiles of its three siblings fit beside a tile of this many registers.
static constexpr int64_t kMaxKeptTile = 32;

/// Like `sumPartials`, and with the same bits, but takes the tile at `place`
/// from registers, and starts all other loads at once.
static Int sumAroundOwn(ReductionBuilder &site, Int own, Int place,
                        Int siblings, Int first, Int span) {
  constexpr int64_t kOthers = (1 << kLog2Children) - 1;
  SmallVector<Int> others;
  for (int64_t other : llvm::seq(kOthers)) {
    Int index =
        min(select(place <= other, place.getBuilder().i32(other + 1), other),
            siblings - 1);
    others.push_back(site.loadPartial(own, first + index * span));
  }
  // The first two tiles commute. From its place on, `own` delays the others.
  Int sum = others[0], delayed = own;
  for (int64_t index : llvm::seq_inclusive<int64_t>(1, kOthers)) {
    Int term = delayed;
    if (index < kOthers) {
      term = select(place <= index, delayed, others[index]);
      delayed = select(place <= index, others[index], delayed);
    }
    Int more = site.add(sum, term);
    sum = index == 1 ? more : select(siblings > index, more, sum);
  }
  return sum;
}

bool TreeAttr::takesCombiner() const { return true; }

ReductionStorage TreeAttr::countStorage(SplitBounds bounds) const {
  return {bounds.parts, bounds.parts};
}

ReducedTile TreeAttr::reduce(ReductionBuilder &site, Int tile) const {
  ScheduleBuilder &builder = site.getScheduleBuilder();
  Int part = site[WorkField::Part], parts = site[WorkField::Parts],
      first = site[WorkField::FirstPart];
  // A combiner may round differently if its operands change places.
  bool keepsOwn = !site.hasCombiner() &&
                  getShareType(tile.getType()).getNumElements() <= kMaxKeptTile;

  // The state is the sum so far, whether this part holds it, and log2 of its
  // span.
  auto hasParent = [&](ArrayRef<Int> state) {
    return state[1] & (((parts - 1) >> state[2]) != 0);
  };
  auto climb = [&](ArrayRef<Int> state) {
    Int level = state[2], span = builder.i32(1) << level;
    Int child = part >> level, eldest = child >> kLog2Children << kLog2Children;
    Int siblings = min(((parts - 1) >> level) + 1 - eldest, 1 << kLog2Children);
    Int node = first + (eldest << level);
    auto join = [&] {
      site.storePartial(state[0], first + (child << level));
      Int isLast =
          builder.wrap(site.onLock<LockArriveOp>(siblings, node + span));
      auto sum = [&] {
        return SmallVector<Int>{
            keepsOwn ? sumAroundOwn(site, state[0], child - eldest, siblings,
                                    node, span)
                     : site.sumPartials(tile, node, siblings, span)};
      };
      return SmallVector<Int>{builder.ifThenElse(isLast, sum, state[0])[0],
                              isLast};
    };
    SmallVector<Int> next =
        builder.ifThenElse(siblings > 1, join, state.take_front(2));
    next.push_back(min(level + kLog2Children, 31));
    return next;
  };
  SmallVector<Int> root = builder.whileLoop(
      {tile, builder.i1(true), builder.i32(0)}, hasParent, climb);
  return {root[0], root[1]};
}
