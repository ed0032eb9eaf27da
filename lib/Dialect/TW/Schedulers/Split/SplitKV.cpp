//===- SplitKV.cpp - Splits by the length of a sequence -------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/TW/Schedulers/Space/Serving.h"
#include "FixedSplits.h"

using namespace mlir;
using namespace mlir::tw;

Attribute SplitKVAttr::parse(AsmParser &parser, Type) {
  bool isInvariant = succeeded(parser.parseOptionalLess());
  if (isInvariant &&
      (parser.parseKeyword("invariant") || parser.parseGreater()))
    return {};
  return get(parser.getContext(), isInvariant);
}

void SplitKVAttr::print(AsmPrinter &printer) const {
  if (getInvariant())
    printer << "<invariant>";
}

bool SplitKVAttr::hasLocalTiles() const { return getInvariant(); }

LogicalResult SplitKVAttr::verifySchedule(ScheduleOp &schedule) const {
  SchedulerAttr scheduler = schedule.getScheduler();
  if (!isa<ServingSpaceAttr>(schedule.getSpace()))
    return schedule.emitOpError(
        "with split_kv needs the space serving, whose plan decides the splits; "
        "use split_k");
  if (isa<ClusterLaunchControlAttr, TransientAttr>(scheduler.getDispatch()))
    return schedule.emitOpError("with split_kv counts its items on the device, "
                                "so it needs dispatch = queue or persistent");
  if (scheduler.getReduction().isLocal())
    return schedule.emitOpError(
        "with split_kv spreads a tile over workers, but its reduction keeps it "
        "on one; use split_k or another reduction");
  if (getInvariant() &&
      !isa<LastArriverAttr, OrderedAttr>(scheduler.getReduction()))
    return schedule.emitOpError("with split_kv<invariant> needs a reduction in "
                                "the order of K: last_arriver or ordered");
  if (int64_t align = cast<ServingSpaceAttr>(schedule.getSpace()).getAlign();
      getInvariant() && schedule.getStepSize() % align != 0)
    return schedule.emitOpError()
           << "with split_kv<invariant> needs the 'align' of " << align
           << " to divide the tile's keys";
  return success();
}

Int SplitKVAttr::boundWorkers(ScheduleBuilder &builder) const {
  ServingProblem problem(builder);
  Int tiles = problem.boundTiles();
  return min(tiles.toI64() * ServingPlan(problem).boundParts().toI64(),
             ScheduleBuilder::kMaxIndex)
      .to(tiles.getType());
}

SplitBounds SplitKVAttr::boundParts(ScheduleBuilder &builder,
                                    Int workers) const {
  ServingProblem problem(builder);
  ServingPlan plan(problem);
  Int parts = plan.boundSpreadParts(workers);
  if (getInvariant())
    parts = parts + select(plan.boundParts() > 1, workers, 0);
  return {parts, parts};
}

/// Narrows a tile to one of the fixed splits that it touches. The plan's
/// `most` is for the whole sequence, so the tile may have fewer.
static void setFixedPart(const ServingProblem &problem, WorkItem &item,
                         Int part, Int most) {
  Int origin = problem.findOrigin(item[kLeftpadField]);
  Int begin = item[WorkField::KBegin] - origin,
      end = item[WorkField::KEnd] - origin;
  Int parts = min(fixed_splits::count(begin, end, problem.tileKeys), most);
  Int firstBlock = begin / problem.tileKeys,
      first = fixed_splits::find(firstBlock);
  auto findBlock = [&](Int index) {
    Int place = max(fixed_splits::getBegin(first + index), firstBlock);
    return select(index < parts, place - firstBlock,
                  ceilDiv(end - begin, problem.tileKeys));
  };
  item[WorkField::Live] = item[WorkField::Live] & (part < parts);
  problem.builder.setPart(item, part, parts, findBlock(part),
                          findBlock(part + 1));
}

void SplitKVAttr::decode(ScheduleBuilder &builder, WorkItem &item) const {
  ServingProblem problem(builder);
  Int following =
      select(builder.keepsTicket(item), item[WorkField::Part] + 1, 0);
  decodeServingTile(problem, item[WorkField::Ticket], item);

  Int spread = ServingPlan(problem).boundSpreadParts(builder.getNumWorkers());
  Int parts = item[WorkField::Parts], first = item[WorkField::FirstPart];
  Int isLocal =
      getInvariant() ? item[WorkField::Slot] == kLocalSlot : builder.i1(false);
  // Only the plan of another problem can lead outside the workspace.
  Int fits =
      (parts == 1) | select(isLocal, ServingPlan(problem).boundParts() > 1,
                            (first < spread) & (parts <= spread - first));
  builder.expect(fits,
                 "the plan must be that of the same schedule and workers");
  item[WorkField::Live] = item[WorkField::Live] & fits;
  item[WorkField::FirstPart] =
      select(isLocal, spread + builder.getWorker(), first);

  Int part = select(isLocal, following, item[WorkField::Part]);
  auto narrow = [&] {
    WorkItem own = item;
    if (getInvariant())
      setFixedPart(problem, own, part, parts);
    else
      builder.setEvenPart(own, part, parts);
    return llvm::to_vector(own.getFields());
  };
  item = WorkItem(builder.ifThenElse(parts > 1, narrow, item.getFields()));
}
