//===- BlockGrid.cpp - A space of blocks ----------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Dialect/TW/IR/BlockGrid.h"

#include "Space/Matrix.h"

using namespace mlir;
using namespace mlir::tw;

BlockShape BlockGrid::resolve(ScheduleOp schedule, BlockShape shape) {
  auto [rows, columns] = schedule.getItemShape();
  ClusterShape cluster = schedule.getScheduler().getBlockShape();
  return {ShapedType::isStatic(shape[0]) ? shape[0] : rows * cluster.alongM,
          ShapedType::isStatic(shape[1]) ? shape[1] : columns * cluster.alongN};
}

LogicalResult BlockGrid::verify(ScheduleOp schedule, BlockShape shape) {
  if (failed(verifyMatrixSchedule(schedule)))
    return failure();
  for (auto [block, cell, name] :
       llvm::zip_equal(resolve(schedule, shape), resolve(schedule),
                       std::array{" rows", " columns"}))
    if (block % cell != 0)
      return schedule.emitOpError()
             << "gives "
             << (schedule.getScheduler().getBlockShape().size() > 1
                     ? "a cluster "
                     : "a tile ")
             << cell << name << ", which do not divide the " << block << name
             << " of the space's blocks; change the tile or the cluster";
  return success();
}

BlockGrid::BlockGrid(ScheduleBuilder &builder, Int m, Int n, Int k,
                     BlockShape given)
    : builder(builder), shape(resolve(builder.getSchedule(), given)),
      cell(resolve(builder.getSchedule())), m(m), n(n),
      k(builder.checkSize(k, "K", builder.getSchedule().getStepSize())) {
  // Padding lies in the block after the last.
  for (auto [size, extent, name] :
       llvm::zip_equal(std::array{m, n}, shape, std::array{"M", "N"})) {
    int64_t limit = ScheduleBuilder::kMaxIndex - 2 * extent;
    builder.require(size <= limit,
                    name + Twine(" must be between 0 and ") + Twine(limit),
                    "it is {}", size);
  }
  builder.multiplyCounts("blocks in its grid", getRows(), getColumns());
}

Int BlockGrid::boundTiles(Int blocks) const {
  return builder.multiplyCounts(
      "tiles", blocks,
      builder.multiplyCounts("tiles in a block", builder.i32(countCells(0)),
                             builder.i32(countCells(1))));
}

Int BlockGrid::countTiles(Int blocks, Int bound) const {
  builder.expect(blocks <= bound,
                 "a space cannot have more blocks than its bound");
  return min(blocks, bound) * (countCells(0) * countCells(1));
}

GridCell BlockGrid::locate(Int index, Int rows, Int columns) const {
  auto [height, width] = builder.getSchedule().getItemShape();
  return cast<MatrixOrderAttrInterface>(builder.getOrder())
      .locate(index, {rows, columns, {shape[0] / height, shape[1] / width}});
}

SpaceBlock BlockGrid::findIf(Int condition,
                             function_ref<SpaceBlock()> find) const {
  SpaceBlock block;
  auto listValues = [&] {
    SmallVector<Int *> values = {&block.cell.row, &block.cell.column};
    if (block.group)
      values.push_back(&*block.group);
    for (auto *range : {&block.groupRows, &block.k})
      if (*range)
        values.append({&(*range)->begin, &(*range)->end});
    llvm::append_range(values, llvm::make_pointer_range(block.fields));
    return values;
  };
  // Which values the block has is known only inside the branch.
  SmallVector<Int> none(7 + kMaxOwnFields, builder.i32(0));
  none.push_back(builder.i1(false));
  SmallVector<Int> results = builder.ifThenElse(
      condition,
      [&] {
        block = find();
        SmallVector<Int> found = none;
        llvm::copy(llvm::make_pointee_range(listValues()), found.begin());
        if (!block.isLive)
          return found;
        // A kernel may use the group and the fields of padding as indices.
        for (Int &value : llvm::drop_end(found))
          value = select(*block.isLive, value, 0);
        found.back() = *block.isLive;
        return found;
      },
      none);
  for (auto [value, result] : llvm::zip_first(listValues(), results))
    *value = result;
  if (block.isLive)
    block.isLive = results.back();
  return block;
}

void BlockGrid::decode(Int tile, WorkItem &item,
                       function_ref<SpaceBlock(Int)> find) const {
  Int isValid = tile < builder.countTiles();
  QuotientRemainder number = divMod(tile, countCells(0) * countCells(1));
  SpaceBlock block = findIf(isValid, [&] {
    SpaceBlock found = find(number.quotient);
    if (found.k)
      builder.expect(((found.k->begin <= found.k->end) &
                      (found.k->end <= ScheduleBuilder::kMaxIndex)) |
                         !found.isLive.value_or(builder.i1(true)),
                     "a block's range of K must not be negative, or end before "
                     "it begins");
    return found;
  });

  Int end = block.groupRows ? min(block.groupRows->end, m) : m;
  Int begin =
      block.groupRows ? min(block.groupRows->begin, end) : builder.i32(0);
  Int blockRow = min(block.cell.row, getRows());
  if (block.isLive)
    blockRow = select(*block.isLive, blockRow, getRows());
  auto [across, down] = divMod(number.remainder, countCells(0));
  Int top = blockRow * shape[0] + down * cell[0] + begin;
  Int left = min(block.cell.column, getColumns()) * shape[1] + across * cell[1];

  ClusterShape cluster = builder.getScheduler().getBlockShape();
  auto [height, width] = builder.getSchedule().getItemShape();
  Int rank = builder.getRankInBlock(item);
  auto [rankM, rankN] = divMod(rank, cluster.alongN);
  Int row = item[WorkField::Row] = top + rankM * height;
  Int column = item[WorkField::Column] = left + rankN * width;
  item[WorkField::Valid] = isValid;
  item[WorkField::Live] = isValid & (row < end) & (column < n);
  item[WorkField::Group] = block.group.value_or(builder.i32(0));
  item[WorkField::RowBegin] = begin;
  item[WorkField::RowEnd] = end;
  item[WorkField::Slot] = tile * cluster.size() + rank;
  for (auto [index, value] : llvm::enumerate(block.fields))
    item[getOwnField(index)] = value;

  int64_t step = builder.getSchedule().getStepSize();
  Int kEnd = block.k ? min(block.k->end, ScheduleBuilder::kMaxIndex - step) : k;
  if (block.k)
    item[WorkField::KBegin] = min(block.k->begin, kEnd);
  // A cluster with nothing but padding has no copies to share.
  if (block.isLive || shape != cell)
    kEnd = select((top < end) & (left < n), kEnd, item[WorkField::KBegin]);
  item[WorkField::KEnd] = kEnd;
}
