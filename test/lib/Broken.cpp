//===- Broken.cpp - Parts that are wrong ----------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each part is one of Tilework's with the fault that its parameter names. With
// any other parameter it is right.
//
//===----------------------------------------------------------------------===//

#include "Tools/Tools.h"
#include "mlir/IR/DialectImplementation.h"
#include "tilework/Dialect/TW/IR/ScheduleBuilder.h"
#include "llvm/ADT/TypeSwitch.h"

#include "BrokenDialect.h.inc"
#define GET_ATTRDEF_CLASSES
#include "BrokenAttrs.h.inc"

#include "BrokenDialect.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "BrokenAttrs.cpp.inc"

using namespace broken;
using namespace mlir;
using namespace mlir::tw;

void BrokenDialect::initialize() {
  addAttributes<DispatchAttr, OrderAttr, SplitAttr>();
}

GridCell OrderAttr::locate(Int index, const TileGrid &grid) const {
  GridCell cell = AlongNAttr::get(getContext()).locate(index, grid);
  if (getFault() == "repeat")
    cell.column = select(cell.column == 5, cell.column - 1, cell.column);
  if (getFault() == "skip")
    cell.column = cell.column + 1;
  if (getFault() == "reverse")
    cell.row = grid.rows - 1 - cell.row;
  return cell;
}

static SplitKAttr getHalves(MLIRContext *context) {
  return SplitKAttr::get(context, 2);
}

LogicalResult SplitAttr::verifySchedule(ScheduleOp &) const {
  return success();
}

Int SplitAttr::boundWorkers(ScheduleBuilder &builder) const {
  return getHalves(getContext()).boundWorkers(builder);
}

SplitBounds SplitAttr::boundParts(ScheduleBuilder &builder, Int workers) const {
  return getHalves(getContext()).boundParts(builder, workers);
}

void SplitAttr::decode(ScheduleBuilder &builder, WorkItem &item) const {
  getHalves(getContext()).decode(builder, item);
  Int part = item[WorkField::Part], rank = item[WorkField::Rank];
  auto change = [&](StringRef fault, WorkField field, IntOrLiteral value) {
    if (getFault() == fault)
      item[field] = value.like(part);
  };
  change("gap", WorkField::KBegin, item[WorkField::KBegin] + part);
  change("short", WorkField::KEnd, item[WorkField::KEnd] - part);
  change("finishers", WorkField::Parts, part + 1);
  change("numbers", WorkField::Part, part ^ 1);
  change("lock", WorkField::Slot, 0);
  change("partial", WorkField::FirstPart, 0);
  change("place", WorkField::Slot, item[WorkField::Slot] + part);
  change("step", WorkField::KEnd, item[WorkField::KEnd] - rank);
  change("group", WorkField::Group, item[WorkField::Group] + rank);
  change("end", WorkField::RowEnd, item[WorkField::RowEnd] + 1);
  change("outside", WorkField::Row, item[WorkField::Row] + 1);
}

Int DispatchAttr::countWorkers(Int useful, Int capacity) const {
  return cancelsWorkers() ? useful : min(useful, capacity);
}

WorkItem DispatchAttr::first(ScheduleBuilder &builder) const {
  if (getFault() == "dirty")
    builder.draw();
  return builder.decode(builder.getWorker(), WorkItem(builder));
}

WorkItem DispatchAttr::next(ScheduleBuilder &builder,
                            const WorkItem &current) const {
  if (getFault() == "endless")
    return current;
  if (cancelsWorkers()) {
    Int ticket = builder.cancelWorker();
    if (getFault() == "cancel twice")
      builder.cancelWorker();
    // The cursor is kept, though the ticket may fall.
    WorkItem item = builder.decode(ticket, current);
    if (getFault() == "cancel on")
      item[WorkField::Valid] = builder.i1(true);
    return item;
  }
  WorkItem item = builder.decode(
      current[WorkField::Ticket] + builder.getNumWorkers(), current);
  if (getFault() == "desert")
    item[WorkField::Valid] = item[WorkField::Valid] & (builder.getRank() == 0);
  return item;
}

int main(int argc, char **argv) {
  DialectRegistry registry;
  registry.insert<BrokenDialect>();
  return scheduleMain(argc, argv, registry);
}
