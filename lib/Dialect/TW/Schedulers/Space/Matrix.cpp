//===- Matrix.cpp - What the matrix spaces share --------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Matrix.h"

using namespace mlir;
using namespace mlir::tw;

LogicalResult tw::verifyMatrixSchedule(ScheduleOp schedule) {
  SchedulerAttr scheduler = schedule.getScheduler();
  if (schedule.getTile().size() != 3)
    return schedule.emitOpError()
           << "over a matmul needs the 3 tile sizes M, N and K, but has "
           << schedule.getTile().size();
  if (Attribute order = scheduler.getOrder();
      order && !isa<MatrixOrderAttrInterface>(order))
    return schedule.emitOpError()
           << "over a matmul or a tw.space cannot use the order " << order
           << "; use along_n, along_m, swizzle<G> or swizzle_n<G>";
  if (scheduler.getPair() && !scheduler.getSwap())
    return schedule.emitOpError(
        "with a pair of CTAs needs swap = true: the two share the rows "
        "of one group, and take neighbouring columns");
  if (scheduler.getPair() && scheduler.getCluster().alongM > 1)
    return schedule.emitOpError(
        "has a pair of CTAs, which lies along N, but a cluster along M");
  return success();
}

void tw::describeExtents(ScheduleOp schedule, SpaceFacts &facts) {
  facts.rows = schedule.getProblem()[0];
  facts.columns = schedule.getProblem()[1];
}

void MatrixReference::drawSizes(Chooser &chooser, Problem &problem,
                                int64_t mostTiles) const {
  ArrayRef<int64_t> tile = schedule.getTile();
  problem.set("m", chooser.size(tile[0], mostTiles));
  problem.set("n", chooser.size(tile[1], mostTiles));
  problem.set("k", chooser.size(tile[2], 20));
}

Area MatrixReference::getWhole(const Problem &problem) {
  Area area;
  area.rows.end = area.groupRows.end = problem.get("m");
  area.columns.end = problem.get("n");
  area.k.end = problem.has("k") ? problem.get("k") : 0;
  return area;
}

MatrixProblem::MatrixProblem(ScheduleBuilder &builder)
    : builder(builder), cluster(builder.getScheduler().getBlockShape()),
      itemShape(builder.getSchedule().getItemShape()),
      cellHeight(itemShape[0] * cluster.alongM),
      m(builder.getSize(0, "M", cellHeight)),
      n(builder.getSize(1, "N", itemShape[1] * cluster.alongN)),
      k(builder.getSize(2, "K", builder.getSchedule().getStepSize())),
      cellColumns(ceilDiv(n, itemShape[1] * cluster.alongN)) {}

Int MatrixProblem::placeInStack(Int tile, WorkItem &item) const {
  auto [group, index] = divMod(tile, countCells());
  item[WorkField::Valid] = tile < builder.countTiles();
  item[WorkField::Group] = group;
  item[WorkField::RowBegin] = builder.i32(0);
  item[WorkField::RowEnd] = m;
  place(tile, index, item);
  return group;
}

void MatrixProblem::place(Int tile, Int index, WorkItem &item) const {
  auto order = cast<MatrixOrderAttrInterface>(builder.getOrder());
  Int begin = item[WorkField::RowBegin], end = item[WorkField::RowEnd];
  GridCell cell =
      order.locate(index, {countCellRows(end - begin), cellColumns, cluster});

  Int rank = builder.getRankInBlock(item);
  auto [rankM, rankN] = divMod(rank, cluster.alongN);
  Int row = begin + (cell.row * cluster.alongM + rankM) * itemShape[0];
  Int column = (cell.column * cluster.alongN + rankN) * itemShape[1];
  item[WorkField::Live] = item[WorkField::Valid] & (row < end) & (column < n);
  item[WorkField::Row] = row;
  item[WorkField::Column] = column;
  item[WorkField::KEnd] = k;
  // Within a cluster, slots are numbered as MAX numbers them.
  item[WorkField::Slot] =
      tile * cluster.size() +
      (isa<AlongMAttr>(order) ? rank : rankN * cluster.alongM + rankM);
}
