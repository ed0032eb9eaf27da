//===- Grouped.cpp - The tiles of groups of rows --------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Matrix.h"
#include "Offsets.h"

using namespace mlir;
using namespace mlir::tw;
using tilework::Status;

namespace {
enum GroupedOperand : uint8_t { kOffsets = 3, kActiveGroups };
} // namespace

Attribute GroupedSpaceAttr::parse(AsmParser &parser, Type) {
  return parseEnds<GroupedSpaceAttr>(parser);
}

void GroupedSpaceAttr::print(AsmPrinter &printer) const {
  printEnds(printer, getEnds());
}

SmallVector<SpaceOperand> GroupedSpaceAttr::listOperands(Operation *) const {
  return {{"m"},
          {"n"},
          {"k"},
          {"offsets", SpaceOperand::Array},
          {"groups", SpaceOperand::Size, /*isOptional=*/true}};
}

LogicalResult GroupedSpaceAttr::verifySchedule(ScheduleOp &schedule) const {
  return verifyMatrixSchedule(schedule);
}

void GroupedSpaceAttr::describe(ScheduleOp &schedule, SpaceFacts &facts) const {
  describeExtents(schedule, facts);
}

bool GroupedSpaceAttr::hasCursor() const { return true; }

SmallVector<NamedField> GroupedSpaceAttr::nameTile() const {
  return {{"group", WorkField::Group},
          {"m", WorkField::Row},
          {"n", WorkField::Column}};
}

static bool hasOnlyEnds(ScheduleBuilder &builder) {
  return cast<GroupedSpaceAttr>(builder.getSpace()).getEnds();
}

static Int countGroups(ScheduleBuilder &builder) {
  Int length = builder.getLength(kOffsets, "the offsets");
  Int groups = hasOnlyEnds(builder) ? length : max(length, 1) - 1;
  if (builder.getSchedule().getProblem().size() <= kActiveGroups)
    return groups;
  Int active = builder.getSize(kActiveGroups, "the count of active groups");
  builder.require(
      active <= groups,
      hasOnlyEnds(builder)
          ? "the offsets need an entry for each active group"
          : "the offsets need one more entry than there are active groups",
      "there are {} for {} groups", {length, active});
  return active;
}

/// Moves the item's cursor to the group that holds `tile`, or to the last one.
static void seek(const MatrixProblem &problem, Int tile, WorkItem &item) {
  ScheduleBuilder &builder = problem.builder;
  constexpr WorkField kCursor[] = {WorkField::GroupsPassed, WorkField::TileEnd,
                                   WorkField::RowEnd, WorkField::TileBegin,
                                   WorkField::RowBegin};
  Int groups = countGroups(builder);
  auto isBehind = [&](ArrayRef<Int> cursor) {
    Int hasMore = cursor[0] < groups;
    return hasMore & (cursor[1] <= tile);
  };
  auto enterNextGroup = [&](ArrayRef<Int> cursor) {
    Int group = cursor[0], firstTile = cursor[1], previousEnd = cursor[2];
    Int begin =
        hasOnlyEnds(builder) ? previousEnd : builder.load(kOffsets, group);
    Int end = builder.load(kOffsets, hasOnlyEnds(builder) ? group : group + 1);
    builder.expect((begin <= end) & (end <= problem.m),
                   "the offsets of groups must not decrease, and must lie "
                   "between 0 and M");
    // Groups that never overlap also stay within `boundTiles`.
    begin = min(max(begin, previousEnd), problem.m);
    end = min(max(end, begin), problem.m);
    Int tiles = problem.countCellRows(end - begin) * problem.cellColumns;
    return SmallVector<Int>{group + 1, firstTile + tiles, end, firstTile,
                            begin};
  };
  SmallVector<Int> cursor = builder.whileLoop(
      llvm::map_to_vector(kCursor,
                          [&](WorkField field) { return item[field]; }),
      isBehind, enterNextGroup);
  for (auto [field, value] : llvm::zip_equal(kCursor, cursor))
    item[field] = value;
}

Int GroupedSpaceAttr::boundTiles(ScheduleBuilder &builder) const {
  MatrixProblem problem(builder);
  // A group may start anywhere, so its tiles may reach a whole cell past M.
  int64_t limit = ScheduleBuilder::kMaxIndex - problem.cellHeight;
  builder.require(problem.m <= limit,
                  "with groups, M must be at most " + Twine(limit), "it is {}",
                  problem.m);
  // A group's first row costs a row of cells, and so does each full one after
  // it.
  Int groups = min(countGroups(builder), problem.m);
  Int rows = select(groups != 0,
                    groups + (problem.m - groups) / problem.cellHeight, 0);
  return builder.multiplyCounts("tiles", rows, problem.cellColumns);
}

Int GroupedSpaceAttr::countTiles(ScheduleBuilder &builder) const {
  WorkItem cursor(builder);
  seek(MatrixProblem(builder), builder.i32(ScheduleBuilder::kMaxIndex), cursor);
  return cursor[WorkField::TileEnd];
}

Int GroupedSpaceAttr::getK(ScheduleBuilder &builder) const {
  return MatrixProblem(builder).k;
}

void GroupedSpaceAttr::decode(ScheduleBuilder &builder, Int tile,
                              WorkItem &item) const {
  MatrixProblem problem(builder);
  seek(problem, tile, item);
  Int isValid = item[WorkField::Valid] = tile < item[WorkField::TileEnd];
  item[WorkField::Group] = item[WorkField::GroupsPassed] - 1;
  problem.place(tile, select(isValid, tile - item[WorkField::TileBegin], 0),
                item);
}

namespace {
struct GroupedReference : MatrixReference {
  using MatrixReference::MatrixReference;

  std::string getName() const override { return "a grouped matmul"; }

  SmallVector<ProblemKey> listKeys() const override {
    return {{"rows", ProblemKey::List},
            {"n"},
            {"k"},
            {"first_row", ProblemKey::Size, /*isOptional=*/true, {0}}};
  }

  Status complete(Problem &problem) const override {
    if (hasEnds && problem.get("first_row") != 0)
      return Status::invalid("the schedule takes only the ends of groups, so "
                             "the first must start at row 0");
    return checkOffsets(problem, "rows", problem.get("first_row"));
  }

  void draw(Chooser &chooser, Problem &problem) const override {
    ArrayRef<int64_t> tile = schedule.getTile();
    SmallVector<int64_t> &groups = problem.editList("rows");
    groups.resize(chooser.count(6));
    for (int64_t &rows : groups)
      rows = chooser.size(tile[0], 8);
    if (!hasEnds)
      problem.set("first_row", chooser.size(tile[0], 2));
    problem.set("n", chooser.size(tile[1], 40));
    problem.set("k", chooser.size(tile[2], 20));
  }

  Operands getOperands(const Problem &problem) const override {
    SmallVector<int64_t> offsets = getOffsets(problem);
    return {{offsets.back()},
            {problem.get("n")},
            {problem.get("k")},
            llvm::to_vector(llvm::drop_begin(offsets, hasEnds)),
            {static_cast<int64_t>(offsets.size()) - 1}};
  }

  Status cover(const Problem &problem, AddArea add) const override {
    SmallVector<int64_t> offsets = getOffsets(problem);
    Area area;
    area.columns.end = problem.get("n");
    area.k.end = problem.get("k");
    for (int64_t end : llvm::drop_begin(offsets)) {
      area.rows = area.groupRows = {offsets[area.group], end};
      add(area);
      ++area.group;
    }
    return {};
  }

  static SmallVector<int64_t> getOffsets(const Problem &problem) {
    return toOffsets(problem.getList("rows"), problem.get("first_row"));
  }

  bool hasEnds = cast<GroupedSpaceAttr>(schedule.getSpace()).getEnds();
};
} // namespace

std::unique_ptr<SpaceReference>
GroupedSpaceAttr::getReference(ScheduleOp &schedule) const {
  return std::make_unique<GroupedReference>(schedule);
}
