//===- GroupedK.cpp - Groups along K --------------------------------------===//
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

static constexpr unsigned kOffsetsAlongK = 3;

Attribute GroupedKSpaceAttr::parse(AsmParser &parser, Type) {
  return parseEnds<GroupedKSpaceAttr>(parser);
}

void GroupedKSpaceAttr::print(AsmPrinter &printer) const {
  printEnds(printer, getEnds());
}

SmallVector<SpaceOperand> GroupedKSpaceAttr::listOperands(Operation *) const {
  return {{"m"}, {"n"}, {"k"}, {"offsets", SpaceOperand::Array}};
}

LogicalResult GroupedKSpaceAttr::verifySchedule(ScheduleOp &schedule) const {
  return verifyMatrixSchedule(schedule);
}

SmallVector<NamedField> GroupedKSpaceAttr::nameTile() const {
  return GroupedSpaceAttr::get(getContext(), /*ends=*/false).nameTile();
}

void GroupedKSpaceAttr::describe(ScheduleOp &schedule,
                                 SpaceFacts &facts) const {
  describeExtents(schedule, facts);
  facts.hasUniformK = false;
}

Int GroupedKSpaceAttr::boundTiles(ScheduleBuilder &builder) const {
  Int length = builder.getLength(kOffsetsAlongK, "the offsets");
  return builder.multiplyCounts("tiles in all groups",
                                MatrixProblem(builder).countCells(),
                                getEnds() ? length : max(length, 1) - 1);
}

Int GroupedKSpaceAttr::getK(ScheduleBuilder &builder) const {
  return MatrixProblem(builder).k;
}

void GroupedKSpaceAttr::decode(ScheduleBuilder &builder, Int tile,
                               WorkItem &item) const {
  MatrixProblem problem(builder);
  Int group = problem.placeInStack(tile, item);
  auto readRange = [&] {
    Int last = getEnds() ? group : group + 1;
    Int before = builder.load(kOffsetsAlongK, max(last, 1) - 1),
        end = builder.load(kOffsetsAlongK, last);
    Int begin = getEnds() ? select(group != 0, before, 0) : before;
    builder.expect((begin <= end) & (end <= problem.k),
                   "the offsets of groups must not decrease, and must lie "
                   "between 0 and K");
    end = min(end, problem.k);
    return SmallVector<Int>{min(begin, end), end};
  };
  SmallVector<Int> range = builder.ifThenElse(item[WorkField::Valid], readRange,
                                              {builder.i32(0), builder.i32(0)});
  item[WorkField::KBegin] = range[0];
  item[WorkField::KEnd] = range[1];
}

namespace {
struct GroupedKReference : MatrixReference {
  using MatrixReference::MatrixReference;

  std::string getName() const override { return "a matmul with groups of K"; }

  SmallVector<ProblemKey> listKeys() const override {
    return {{"m"}, {"n"}, {"k_lens", ProblemKey::List}};
  }

  Status complete(Problem &problem) const override {
    return checkOffsets(problem, "k_lens");
  }

  void draw(Chooser &chooser, Problem &problem) const override {
    ArrayRef<int64_t> tile = schedule.getTile();
    problem.set("m", chooser.size(tile[0], 12));
    problem.set("n", chooser.size(tile[1], 12));
    SmallVector<int64_t> &groups = problem.editList("k_lens");
    groups.resize(chooser.count(6));
    for (int64_t &length : groups)
      length = chooser.size(tile[2], 12);
  }

  Operands getOperands(const Problem &problem) const override {
    SmallVector<int64_t> offsets = toOffsets(problem.getList("k_lens"));
    bool hasEnds = cast<GroupedKSpaceAttr>(schedule.getSpace()).getEnds();
    return {{problem.get("m")},
            {problem.get("n")},
            {offsets.back()},
            llvm::to_vector(llvm::drop_begin(offsets, hasEnds))};
  }

  Status cover(const Problem &problem, AddArea add) const override {
    Area area = getWhole(problem);
    for (int64_t length : problem.getList("k_lens")) {
      area.k = {area.k.end, area.k.end + length};
      add(area);
      ++area.group;
    }
    return {};
  }
};
} // namespace

std::unique_ptr<SpaceReference>
GroupedKSpaceAttr::getReference(ScheduleOp &schedule) const {
  return std::make_unique<GroupedKReference>(schedule);
}
