//===- AttentionBackward.cpp - The key tiles of sequences -----------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "SequenceBatch.h"

using namespace mlir;
using namespace mlir::tw;

/// Returns the first index below `count` that is not `isBefore`, or `count`.
static Int findPartitionPoint(Int count, function_ref<Int(Int)> isBefore) {
  IntBuilder &builder = count.getBuilder();
  return builder.whileLoop(
      {builder.i32(0), count},
      [](ArrayRef<Int> range) { return range[0] < range[1]; },
      [&](ArrayRef<Int> range) {
        Int middle = (range[0] + range[1]) >> 1, skips = isBefore(middle);
        return SmallVector<Int>{select(skips, middle + 1, range[0]),
                                select(skips, range[1], middle)};
      })[0];
}

namespace {
class BackwardProblem : public SequenceBatch {
public:
  explicit BackwardProblem(ScheduleBuilder &builder)
      : SequenceBatch(builder, builder.getSchedule().getStepSize(),
                      builder.getSchedule().getTile()[0]),
        headsPerKeyHead(heads / keyHeads),
        areKeysPacked(isGiven[BatchOperand::KeyOffsets]) {
    builder.require(headsPerKeyHead * keyHeads == heads,
                    "the key heads must divide the query heads",
                    "there are {} and {}", {keyHeads, heads});
  }

  Int boundTiles() const {
    TileGrid grid = getGrid();
    return builder.multiplyCounts("tiles", grid.rows, grid.columns);
  }

  /// Sequences that overlap would wait for each other's turns for ever.
  Int countTiles() const {
    Int isSound = areSound(BatchOperand::QueryOffsets, queries) &
                  areSound(BatchOperand::KeyOffsets, keys);
    builder.expect(isSound,
                   "the offsets must not decrease, or pass the last row");
    return select(isSound, boundTiles(), 0);
  }

  void decode(Int tile, WorkItem &item) const {
    Int isValid = tile < builder.countTiles();
    WorkItem none(builder);
    for (WorkField field : {WorkField::Ticket, WorkField::Rank})
      none[field] = item[field];
    auto find = [&] {
      WorkItem found = none;
      enterTile(tile, found);
      return llvm::to_vector(found.getFields());
    };
    item = WorkItem(builder.ifThenElse(isValid, find, none.getFields()));
    item[WorkField::Valid] = isValid;
    item[WorkField::Slot] = tile;
  }

  Int boundSums() const {
    builder.multiplyCounts("query tiles", select(!arePacked(), sequences, 0),
                           ceilDiv(queries, tileQueries));
    return builder.multiplyCounts("query tiles",
                                  countBlocksBefore(sequences, queries), heads);
  }

  WorkStep findStep(const WorkItem &item, Int k, Int repeat) const {
    auto [first, last] = findKeyTiles(item, k);
    Int head = item[WorkField::Head] * headsPerKeyHead + repeat;
    Int block =
        countBlocksBefore(item[WorkField::Group], item[WorkField::RowBegin]) +
        k / tileQueries;
    return {k, head, block * heads + head,
            item[WorkField::Row] / tileKeys - first, last - first + 1};
  }

  Int headsPerKeyHead;

private:
  Int arePacked() const { return isGiven[BatchOperand::QueryOffsets]; }

  /// Packed sequences lie below each other, and others side by side.
  TileGrid getGrid() const {
    Int allHeads = builder.multiplyCounts(
        "heads", select(!areKeysPacked, sequences, min(sequences, 1)),
        keyHeads);
    return {select(areKeysPacked, keys / tileKeys + sequences,
                   max(ceilDiv(keys, tileKeys), 1)),
            allHeads, ClusterShape()};
  }

  /// These leave room for each packed sequence's last tile, and need no sum
  /// over the earlier sequences.
  Int countKeyTilesBefore(Int sequence) const {
    return readOr(BatchOperand::KeyOffsets, sequence, builder.i32(0))[0] /
               tileKeys +
           sequence;
  }
  Int countBlocksBefore(Int sequence, Int firstRow) const {
    return select(arePacked(), firstRow / tileQueries + sequence,
                  sequence * ceilDiv(queries, tileQueries));
  }

  Int areSound(BatchOperand::Index offsets, Int rows) const {
    Int zero = builder.i32(0),
        count = select(isGiven[offsets], sequences + 1, 0);
    if (count.getConstant() == 0)
      return builder.i1(true);
    // The state is an index, the offset before it, and the result so far.
    return builder.whileLoop(
        {zero, zero, builder.i1(true)},
        [&](ArrayRef<Int> state) { return state[0] < count; },
        [&](ArrayRef<Int> state) {
          Int offset = builder.load(offsets, state[0]);
          return SmallVector<Int>{state[0] + 1, offset,
                                  state[2] & (state[1] <= offset) &
                                      (offset <= rows)};
        })[2];
  }

  /// Returns the first and the last key tile whose range has the block at
  /// `row`. Neither falls from one block to the next.
  std::pair<Int, Int> findKeyTiles(const WorkItem &item, Int row) const {
    AttentionMask mask =
        getMask(item[WorkField::RowEnd] - item[WorkField::RowBegin],
                item[WorkField::KeyEnd] - item[WorkField::KeyBegin]);
    Int end = mask.findEnd(row);
    return {mask.findBegin(row, end) / tileKeys, (max(end, 1) - 1) / tileKeys};
  }

  /// Returns the sequence of a packed row of tiles, and the tile in it.
  SmallVector<Int> locatePacked(Int row) const {
    Int index = findPartitionPoint(sequences - 1, [&](Int earlier) {
      return countKeyTilesBefore(earlier + 1) <= row;
    });
    // Before the first sequence this wraps round, and gives padding.
    return {index, row - countKeyTilesBefore(index)};
  }

  void enterTile(Int number, WorkItem &item) const {
    auto order = cast<MatrixOrderAttrInterface>(builder.getOrder());
    GridCell cell = order.locate(number, getGrid());
    auto [batch, head] = divMod(cell.column, keyHeads);
    SmallVector<Int> place = builder.ifThenElse(
        areKeysPacked, [&] { return locatePacked(cell.row); },
        {batch, cell.row});
    Int tile = place[1];
    Sequence sequence = read(place[0]);
    Int isLive = tile < max(ceilDiv(sequence.keys, tileKeys), 1);
    item[WorkField::Live] = isLive;
    item[WorkField::Group] = place[0];
    item[WorkField::Head] = head;
    item[WorkField::Row] = select(isLive, tile, 0) * tileKeys;
    item[WorkField::RowBegin] = sequence.rowBegin;
    item[WorkField::RowEnd] = sequence.rowBegin + sequence.queries;
    item[WorkField::KeyBegin] = sequence.keyBegin + sequence.leftpad;
    item[WorkField::KeyEnd] = item[WorkField::KeyBegin] + sequence.keys;

    // The ranges invert the turns, so the two cannot disagree.
    Int blocks = select(isLive, sequence.tiles, 0);
    Int begin = findPartitionPoint(blocks, [&](Int block) {
      return findKeyTiles(item, block * tileQueries).second < tile;
    });
    Int end = findPartitionPoint(blocks, [&](Int block) {
      return findKeyTiles(item, block * tileQueries).first <= tile;
    });
    item[WorkField::KBegin] = min(begin * tileQueries, sequence.queries);
    item[WorkField::KEnd] = min(end * tileQueries, sequence.queries);
  }

  Int areKeysPacked;
};
} // namespace

SmallVector<SpaceOperand>
AttentionBackwardSpaceAttr::listOperands(Operation *) const {
  return SequenceBatch::listOperands();
}

LogicalResult
AttentionBackwardSpaceAttr::verifySchedule(ScheduleOp &schedule) const {
  SchedulerAttr scheduler = schedule.getScheduler();
  if (schedule.getTile().size() != 2)
    return schedule.emitOpError() << "over attention_backward needs 2 tile "
                                     "sizes, for keys and queries, but has "
                                  << schedule.getTile().size();
  // Each head's tiles must come in order, or a step could wait for ever.
  if (Attribute order = scheduler.getOrder();
      order &&
      (!isa<MatrixOrderAttrInterface>(order) || isa<DefinedOrderAttr>(order)))
    return schedule.emitOpError()
           << "over attention_backward cannot use the order " << order
           << "; use swizzle_n, swizzle, along_n or along_m";
  if (scheduler.getSwap() || scheduler.getWorkerShape().size() > 1)
    return schedule.emitOpError(
        "over attention_backward takes no cluster, pair or swap");
  return success();
}

void AttentionBackwardSpaceAttr::describe(ScheduleOp &,
                                          SpaceFacts &facts) const {
  facts.isCountExact = false;
}

Attribute AttentionBackwardSpaceAttr::getDefaultOrder() const {
  constexpr int64_t kBand = 8;
  return SwizzleNAttr::get(getContext(), kBand);
}

bool AttentionBackwardSpaceAttr::isMatrix() const { return false; }

SmallVector<NamedField> AttentionBackwardSpaceAttr::nameTile() const {
  return {{"batch", WorkField::Group},
          {"head", WorkField::Head},
          {"key", WorkField::Row}};
}

Int AttentionBackwardSpaceAttr::boundTiles(ScheduleBuilder &builder) const {
  return BackwardProblem(builder).boundTiles();
}

Int AttentionBackwardSpaceAttr::countTiles(ScheduleBuilder &builder) const {
  return BackwardProblem(builder).countTiles();
}

Int AttentionBackwardSpaceAttr::getK(ScheduleBuilder &builder) const {
  return BackwardProblem(builder).queries;
}

void AttentionBackwardSpaceAttr::decode(ScheduleBuilder &builder, Int tile,
                                        WorkItem &item) const {
  BackwardProblem(builder).decode(tile, item);
}

Int AttentionBackwardSpaceAttr::boundSums(ScheduleBuilder &builder) const {
  return BackwardProblem(builder).boundSums();
}

Int AttentionBackwardSpaceAttr::countRepeats(ScheduleBuilder &builder) const {
  return BackwardProblem(builder).headsPerKeyHead;
}

WorkStep AttentionBackwardSpaceAttr::findStep(ScheduleBuilder &builder,
                                              const WorkItem &item, Int k,
                                              Int repeat) const {
  return BackwardProblem(builder).findStep(item, k, repeat);
}
