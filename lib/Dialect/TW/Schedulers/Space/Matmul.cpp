//===- Matmul.cpp - The output tiles of a matrix product ------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Dialect/TW/IR/ScheduleBuilder.h"

using namespace mlir;
using namespace mlir::tw;

LogicalResult MatmulSpaceAttr::verifySchedule(ScheduleOp &schedule) const {
  TypeRange operands = schedule.getProblem().getTypes();
  if (operands.size() != 3 || !llvm::all_of(operands, [](Type type) {
        return type.isSignlessInteger(32);
      }))
    return schedule.emitOpError("over a matmul takes M, N and K, all i32");
  if (schedule.getTile().size() != 3)
    return schedule.emitOpError()
           << "over a matmul needs the 3 tile sizes M, N and K, but has "
           << schedule.getTile().size();
  return success();
}

namespace {
struct Problem {
  explicit Problem(ScheduleBuilder &builder)
      : tile(builder.getSchedule().getTile()),
        cluster(builder.getScheduler().getCluster()),
        m(builder.getSize(0, "M", tile[0] * cluster.alongM)),
        n(builder.getSize(1, "N", tile[1] * cluster.alongN)),
        k(builder.getSize(2, "K", tile[2])),
        grid{ceilDiv(m, tile[0] * cluster.alongM),
             ceilDiv(n, tile[1] * cluster.alongN), cluster},
        cells(builder.multiplyCounts("tiles", grid.rows, grid.columns)) {}

  ArrayRef<int64_t> tile;
  ClusterShape cluster;
  Int m, n, k;
  TileGrid grid;
  Int cells;
};
} // namespace

Int MatmulSpaceAttr::countTiles(ScheduleBuilder &builder) const {
  return Problem(builder).cells;
}

void MatmulSpaceAttr::decode(ScheduleBuilder &builder, Int tile,
                             WorkItem &item) const {
  Problem problem(builder);
  Attribute order = builder.getScheduler().getOrder();
  GridCell cell = cast<MatrixOrderAttrInterface>(
                      order ? order : AlongNAttr::get(getContext()))
                      .locate(tile, problem.grid);
  auto [rankM, rankN] = divMod(builder.getRank(), problem.cluster.alongN);
  Int row = (cell.row * problem.cluster.alongM + rankM) * problem.tile[0];
  Int column = (cell.column * problem.cluster.alongN + rankN) * problem.tile[1];

  item[WorkField::Valid] = tile < problem.cells;
  item[WorkField::Live] =
      item[WorkField::Valid] & (row < problem.m) & (column < problem.n);
  item[WorkField::Row] = row;
  item[WorkField::Column] = column;
  item[WorkField::KBegin] = builder.i32(0);
  item[WorkField::KEnd] = problem.k;
}
