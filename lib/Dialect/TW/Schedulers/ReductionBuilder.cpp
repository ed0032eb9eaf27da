//===- ReductionBuilder.cpp - Emits a reduction's code --------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Dialect/TW/IR/ReductionBuilder.h"

#include "JoinedTiles.h"
#include "Support/Resources.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::tw;

/// The registers of one access to a partial tile.
static constexpr int64_t kChunkRegisters = 4;

struct ReductionBuilder::Combiner {
  Block *body;
  JoinedTiles tiles;
  /// Whether any row of this warp matters.
  Int isLive;
  /// The elements from one subtile of the workspace to the next.
  int64_t stride;
};

//===----------------------------------------------------------------------===//
// The ops
//===----------------------------------------------------------------------===//

ReducedTile ReductionBuilder::reduceSplitTile(Int tile) {
  auto reduce = [&] {
    ReducedTile reduced =
        builder.getScheduler().getReduction().reduce(*this, tile);
    return SmallVector<Int>{reduced.tile, reduced.isTotal};
  };
  // The same threads wrote the sum so far, so this takes no lock.
  auto reduceLocally = [&] {
    Int own = item[WorkField::FirstPart], isLast = item[WorkField::IsLast];
    Int sum = builder.ifThenElse(
        item[WorkField::Part] != 0,
        [&] { return SmallVector<Int>{appendToPartial(tile, own)}; }, tile)[0];
    builder.ifThen(!isLast, [&] { storePartial(sum, own); });
    return SmallVector<Int>{sum, isLast};
  };
  Int isLocal = builder.getScheduler().getSplit().hasLocalTiles()
                    ? item[WorkField::Slot] == kLocalSlot
                    : builder.i1(false);
  SmallVector<Int> results =
      builder.branch(isLocal, {tile, isLocal}, reduceLocally, reduce);
  return {results[0], results[1]};
}

ReducedTile ReductionBuilder::emit(Value tile) {
  ReducedTile whole = {builder.wrap(tile), item[WorkField::Live]};
  if (!builder.getScheduler().isSplit())
    return whole;
  auto reduce = [&] {
    ReducedTile reduced = reduceSplitTile(whole.tile);
    return SmallVector<Int>{reduced.tile, reduced.isTotal};
  };
  SmallVector<Int> results = builder.ifThenElse(
      item[WorkField::NeedsReduction], reduce, {whole.tile, whole.isTotal});
  return {results[0], results[1]};
}

SmallVector<ReducedTile> ReductionBuilder::emitTogether(ValueRange tiles) {
  if (tiles.size() == 1)
    return {emit(tiles.front())};
  JoinedTiles joined(tiles.getTypes());
  ReducedTile reduced = emit(joined.join(builder, tiles));
  return llvm::map_to_vector(joined.split(reduced.tile), [&](Value total) {
    return ReducedTile{builder.wrap(total), reduced.isTotal};
  });
}

int64_t ReductionBuilder::countPartialElements(SplitCombineOp op) {
  return JoinedTiles(op.getTiles().getTypes(), kChunkRegisters)
      .getType()
      .getNumElements();
}

/// Returns the first thread's second row in any of the tiles, or 0.
static int64_t findSecondRow(TypeRange tiles) {
  int64_t second = 0;
  for (Type tile : tiles) {
    RegisterLayout layout = getLayout(tile);
    for (int64_t index : llvm::seq(layout.getNumRegisters()))
      if (int64_t row =
              layout.getOffset(0, RegisterLayout::Index::Register, index);
          row != 0 && (second == 0 || row < second))
        second = row;
  }
  return second;
}

/// Returns false if the warp surely has none of the first `rows` rows. Lanes
/// that went their own ways would cost the whole role its uniform registers.
static Int hasRowInWarp(TypeRange tiles, Int rows) {
  IntBuilder &builder = rows.getBuilder();
  // Other layouts may be spread over warps of any size.
  if (llvm::none_of(tiles, [](Type tile) {
        return isa<WgmmaLayoutAttr>(getLayoutAttr(tile));
      }))
    return builder.i1(true);
  Int firstLane =
      builder.wrap(builder
                       .create<gpu::ShuffleOp>(
                           builder.getLinearThreadIndex().to(rows.getType()),
                           /*offset=*/0, static_cast<int32_t>(kWarpSize),
                           gpu::ShuffleMode::IDX)
                       .getShuffleResult());
  Int hasRow = builder.i1(false);
  for (Type tile : tiles)
    hasRow = hasRow | (getLayout(tile).getOffset(
                           0, RegisterLayout::Index::Thread, firstLane) < rows);
  return hasRow;
}

SmallVector<Value> ReductionBuilder::emit(SplitCombineOp op) {
  TypeRange types = op.getTiles().getTypes();
  Int rows = op.getRows() ? builder.atLeastZero(op.getRows())
                          : builder.i32(ScheduleBuilder::kMaxIndex);
  SmallVector<Int> whole = builder.wrap(op.getTiles());
  whole.push_back(item[WorkField::Live] & (rows != 0));
  if (!builder.getScheduler().isSplit())
    return toValues(whole);

  auto reduceRowsBelow = [&](int64_t end) {
    Int hasRows = op.getRows() ? hasRowInWarp(types, rows) : builder.i1(true);
    Combiner own = {op.getBody(), JoinedTiles(types, kChunkRegisters, end),
                    hasRows, countPartialElements(op)};
    llvm::SaveAndRestore<const Combiner *> restore(combiner, &own);
    ReducedTile reduced =
        reduceSplitTile(own.tiles.join(builder, op.getTiles()));
    SmallVector<Int> results = builder.wrap(own.tiles.split(reduced.tile));
    results.push_back(reduced.isTotal);
    return results;
  };
  // With only a thread's first row, more splits' loads fit in its registers.
  auto reduce = [&] {
    int64_t second = findSecondRow(types);
    bool mayBeLow = op.getRows() && second != 0 &&
                    !builder.getScheduler().getReduction().isLocal();
    return builder.branch(
        mayBeLow ? rows <= second : builder.i1(false), whole,
        [&] { return reduceRowsBelow(second); },
        [&] { return reduceRowsBelow(INT64_MAX); });
  };
  return toValues(builder.ifThenElse(
      item[WorkField::NeedsReduction] & (rows != 0), reduce, whole));
}

//===----------------------------------------------------------------------===//
// Partial tiles
//===----------------------------------------------------------------------===//

// Both are `index` values, since they may not fit in 32 bits.
Int ReductionBuilder::locateLock(Int index) {
  Int first = builder.countCountersBeforeSplits(builder.getNumWorkers());
  Int slot = index.toIndex() * groups;
  return first + slot + group.toIndex();
}

Int ReductionBuilder::locatePartial(Int tile, Int index) {
  Int first = index.toIndex() * groups;
  return (first + group.toIndex()) *
         (combiner ? combiner->stride
                   : cast<ShapedType>(tile.getType()).getNumElements());
}

Int ReductionBuilder::onLiveWarps(Int otherwise, function_ref<Int()> emit) {
  return builder.ifThenElse(
      combiner->isLive, [&] { return SmallVector<Int>{emit()}; }, otherwise)[0];
}

Int ReductionBuilder::add(Int lhs, Int rhs) {
  if (!combiner)
    return builder.wrap(builder.create<arith::AddFOp>(lhs, rhs));
  SmallVector<Value> arguments = combiner->tiles.split(lhs);
  llvm::append_range(arguments, combiner->tiles.split(rhs));
  IRMapping mapping;
  mapping.map(combiner->body->getArguments(), arguments);
  for (Operation &op : combiner->body->without_terminator())
    builder.getOpBuilder().clone(op, mapping);
  return combiner->tiles.join(
      builder, llvm::map_to_vector(
                   combiner->body->getTerminator()->getOperands(),
                   [&](Value tile) { return mapping.lookupOrDefault(tile); }));
}

Int ReductionBuilder::loadPartial(Int like, Int index) {
  return builder.wrap(builder.create<PartialLoadOp>(
      like.getType(), builder.getPartials(), locatePartial(like, index)));
}

void ReductionBuilder::storePartial(Int tile, Int index) {
  builder.ifThen(combiner ? combiner->isLive : builder.i1(true),
                 [&] { onPartial<PartialStoreOp>(tile, index); });
}

Int ReductionBuilder::appendToPartial(Int tile, Int index) {
  if (!combiner)
    return addPartials(tile, index, builder.i32(1));
  return onLiveWarps(tile, [&] { return add(loadPartial(tile, index), tile); });
}

void ReductionBuilder::accumulatePartial(Int tile, Int index) {
  if (combiner)
    storePartial(appendToPartial(tile, index), index);
  else
    onPartial<PartialAccumulateOp>(tile, index, /*atomic=*/false);
}

/// Foresees the registers of the threads that run `op`, if the kernel's other
/// warpgroups need few.
static int64_t estimateRegisters(Operation *op) {
  constexpr int64_t kOthers = 56;
  auto own = op->getParentOfType<RoleOp>();
  if (!own)
    return RegisterPool(2 * kWarpgroupSize).getCountAtEntry();
  auto countWarpgroups = [](RoleOp role) {
    return llvm::divideCeilSigned(role.getTotalWarps(), kWarpgroupWarps);
  };
  int64_t all = llvm::sum_of(
      llvm::map_range(own.getParentOp().getOps<RoleOp>(), countWarpgroups));
  return RegisterPool(all * kWarpgroupSize)
      .share((all - countWarpgroups(own)) * kOthers, countWarpgroups(own));
}

// The loop waits for memory, so each step starts as many loads as registers
// allow. A large tile takes a loop for each slice, from which LLVM drops what
// only the other slices need.
Int ReductionBuilder::combinePartials(function_ref<Int()> emitStart, Int like,
                                      Int first, Int count, Int step) {
  constexpr int64_t kOverhead = 52, kLeastSpare = 64, kMaxBatch = 8;
  VectorType share = getShareType(like.getType());
  int64_t registers = share.getNumElements();
  // Registers that were left out still take some room.
  int64_t all = combiner->stride / getLayout(like.getType()).getNumThreads();
  int64_t spare = std::max(estimateRegisters(combiner->body->getParentOp()) -
                               kOverhead - (registers + all) / 2,
                           kLeastSpare);
  int64_t slice = llvm::divideCeilSigned(
      registers, llvm::divideCeilSigned(2 * registers, spare));
  int64_t batch = std::min(spare / slice, kMaxBatch);
  auto addBatch = [&](ArrayRef<Int> state) {
    Int done = state[0], sum = state[1];
    SmallVector<Int> loaded;
    for (int64_t i : llvm::seq(batch))
      loaded.push_back(
          loadPartial(like, first + min(done + i, count - 1) * step));
    for (int64_t i : llvm::seq(batch))
      sum = select(i == 0 ? builder.i1(true) : done + i < count,
                   add(sum, loaded[i]), sum);
    return SmallVector<Int>{done + batch, sum};
  };

  SmallVector<Value> totals;
  for (int64_t begin = 0; begin < registers; begin += slice) {
    Int sum = builder.whileLoop(
        {builder.i32(0), emitStart()},
        [&](ArrayRef<Int> state) { return state[0] < count; }, addBatch)[1];
    auto elements = builder.create<vector::ToElementsOp>(
        builder.create<ToVectorOp>(share, sum));
    llvm::append_range(
        totals, elements.getElements().drop_front(begin).take_front(slice));
  }
  return builder.wrap(builder.create<FromVectorOp>(
      like.getType(), builder.create<vector::FromElementsOp>(share, totals)));
}

Int ReductionBuilder::sumPartials(Int like, Int first, Int count,
                                  IntOrLiteral step) {
  if (!combiner)
    return addPartials(getIdentity(like), first, count, step);
  return onLiveWarps(getIdentity(like), [&] {
    return combinePartials([&] { return loadPartial(like, first); }, like,
                           first + step, count - 1, step.like(count));
  });
}

Int ReductionBuilder::addPartials(Int tile, Int first, Int count,
                                  IntOrLiteral step) {
  if (combiner)
    return onLiveWarps(tile, [&] {
      return combinePartials([&] { return tile; }, tile, first, count,
                             step.like(count));
    });
  Int stride = step.like(count).toIndex() *
               (groups * cast<ShapedType>(tile.getType()).getNumElements());
  return builder.wrap(onPartial<PartialAddOp>(tile, first, count, stride));
}

Int ReductionBuilder::getIdentity(Int like) {
  return builder.wrap(builder.create<arith::ConstantOp>(
      DenseElementsAttr::get(cast<ShapedType>(like.getType()), -0.0F)));
}
