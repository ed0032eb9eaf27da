//===- Serving.cpp - Items of a serving batch -----------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Serving.h"

#include "Attention.h"
#include "Dialect/TW/IR/Syntax.h"
#include "Dialect/TW/IR/Verifiers.h"

using namespace mlir;
using namespace mlir::tw;

//===----------------------------------------------------------------------===//
// Syntax
//===----------------------------------------------------------------------===//

static constexpr std::array<StringRef, 4> kOptions = {"pack", "align",
                                                      "key_bytes", "capacity"};
static constexpr std::array<int64_t, 4> kDefaults = {1, 1, 512, 128};

Attribute ServingSpaceAttr::parse(AsmParser &parser, Type) {
  SMLoc start = parser.getCurrentLocation();
  std::array<int64_t, 4> values = kDefaults;
  auto parseOption = [&]() -> ParseResult {
    StringRef key;
    if (failed(parser.parseOptionalKeyword(&key, kOptions)))
      return parser.emitError(parser.getCurrentLocation(),
                              "expected 'pack', 'align', 'key_bytes' or "
                              "'capacity'");
    return failure(
        parser.parseEqual() ||
        parseSize(parser,
                  values[llvm::find(kOptions, key) - kOptions.begin()]));
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::OptionalLessGreater,
                                     parseOption))
    return {};
  return parser.getChecked<ServingSpaceAttr>(
      start, parser.getContext(), values[0], values[1], values[2], values[3]);
}

void ServingSpaceAttr::print(AsmPrinter &printer) const {
  std::array<int64_t, 4> values = {getPack(), getAlign(), getKeyBytes(),
                                   getCapacity()};
  SmallVector<std::string> options;
  for (auto [key, value, usual] : llvm::zip_equal(kOptions, values, kDefaults))
    if (value != usual)
      options.push_back((key + " = " + Twine(value)).str());
  if (!options.empty())
    printer << '<' << llvm::join(options, ", ") << '>';
}

LogicalResult ServingSpaceAttr::verify(EmitErrorFn emitError, int64_t pack,
                                       int64_t align, int64_t keyBytes,
                                       int64_t capacity) {
  return failure(
      failed(verifySize("pack", pack, emitError)) ||
      failed(verifySize("align", align, emitError)) ||
      failed(verifySize("key_bytes", keyBytes, emitError)) ||
      (capacity != 0 && failed(verifySize("capacity", capacity, emitError))));
}

//===----------------------------------------------------------------------===//
// The space
//===----------------------------------------------------------------------===//

SmallVector<SpaceOperand> ServingSpaceAttr::listOperands(Operation *) const {
  SmallVector<SpaceOperand> operands = SequenceBatch::listOperands();
  operands.append({{"workers", SpaceOperand::Size, /*isOptional=*/true},
                   {"plan", SpaceOperand::Array, /*isOptional=*/true}});
  return operands;
}

LogicalResult ServingSpaceAttr::verifySchedule(ScheduleOp &schedule) const {
  if (failed(verifyAttentionSchedule(schedule)))
    return failure();
  if (schedule.getScheduler().getWorkerShape().size() > 1)
    return schedule.emitOpError("over serving takes no cluster and no pair");
  if (getCapacity() == 0 && schedule.getProblem().size() <= BatchOperand::Plan)
    return schedule.emitOpError(
        "over serving with a capacity of 0 needs the operand 'plan'");
  return success();
}

void ServingSpaceAttr::describe(ScheduleOp &, SpaceFacts &facts) const {
  facts.fields = {"first_key", "leftpad"};
  facts.isCountExact = false;
  facts.hasPlan = true;
  facts.needsPlanAhead = getCapacity() == 0;
}

Attribute ServingSpaceAttr::getDefaultOrder() const {
  return LongestFirstAttr::get(getContext());
}

bool ServingSpaceAttr::isMatrix() const { return false; }

SmallVector<NamedField> ServingSpaceAttr::nameTile() const {
  return nameAttentionTile();
}

Int ServingSpaceAttr::boundTiles(ScheduleBuilder &builder) const {
  return ServingProblem(builder).boundTiles();
}

Int ServingSpaceAttr::getK(ScheduleBuilder &builder) const {
  return ServingProblem(builder).keys;
}

Value ServingSpaceAttr::emitPlan(ScheduleBuilder &builder, bool isAhead) const {
  ServingProblem problem(builder);
  return ServingPlan(problem).emit(isAhead);
}

/// Sets the fields of the `tile`-th tile of a sequence.
static void enterTile(const ServingProblem &problem, Int index, Int tile,
                      WorkItem &item) {
  ScheduleBuilder &builder = problem.builder;
  Sequence sequence = problem.read(index);
  Int isLive = tile < sequence.tiles * problem.packs;
  builder.expect(isLive, "the plan must be that of the same lengths");

  auto order = cast<AttentionOrderAttrInterface>(builder.getOrder());
  auto locate = [&] {
    GridCell cell =
        order.locate(tile, {sequence.tiles, problem.packs, problem.packs,
                            problem.packsPerKeyHead, sequence.keys,
                            problem.space.getKeyBytes()});
    return SmallVector<Int>{cell.row, cell.column};
  };
  // Decoding, where each microsecond counts, has nothing to order.
  SmallVector<Int> cell = builder.ifThenElse(isLive & (sequence.tiles > 1),
                                             locate, {builder.i32(0), tile});

  AttentionMask mask = problem.getMask(sequence.queries, sequence.keys);
  Int row = cell[0] * problem.tileQueries;
  Int end = select(isLive, mask.findEnd(row), 0),
      begin = mask.findBegin(row, end);
  Int firstKey = begin + sequence.leftpad;
  int64_t align = problem.space.getAlign();
  Int aligned = firstKey / align * align;
  if (splitsInvariantly(builder.getScheduler()))
    aligned = firstKey - (firstKey - problem.findOrigin(sequence.leftpad)) %
                             problem.tileKeys;
  item[WorkField::Live] = isLive;
  item[WorkField::Group] = index;
  item[WorkField::Row] = row;
  item[WorkField::Head] = cell[1] * problem.space.getPack();
  item[WorkField::RowBegin] = sequence.rowBegin;
  item[WorkField::RowEnd] = sequence.rowBegin + sequence.queries;
  item[WorkField::KeyBegin] = sequence.keyBegin;
  item[WorkField::KeyEnd] =
      sequence.keyBegin + sequence.leftpad + sequence.keys;
  item[WorkField::KBegin] = select(begin < end, aligned, firstKey);
  item[WorkField::KEnd] = end + sequence.leftpad;
  item[kFirstKeyField] = firstKey;
  item[kLeftpadField] = sequence.leftpad;
}

void tw::decodeServingTile(const ServingProblem &problem, Int ticket,
                           WorkItem &item) {
  ScheduleBuilder &builder = problem.builder;
  ServingPlan plan(problem);
  WorkItem none(builder);
  none[WorkField::Ticket] = item[WorkField::Ticket];
  none[WorkField::Parts] = builder.i32(1);
  auto find = [&] {
    ServingPlan::Place place = plan.find(ticket);
    WorkItem found = none;
    enterTile(problem, place.sequence, place.tile, found);
    found[WorkField::Valid] = builder.i1(true);
    found[WorkField::Part] = place.part;
    found[WorkField::Parts] = place.parts;
    found[WorkField::FirstPart] = place.firstPart;
    found[WorkField::Slot] =
        select(!place.isLocal, place.firstPart, kLocalSlot);
    return llvm::to_vector(found.getFields());
  };
  item = WorkItem(
      builder.ifThenElse(ticket < plan.countTickets(), find, none.getFields()));
}

void ServingSpaceAttr::decode(ScheduleBuilder &builder, Int tile,
                              WorkItem &item) const {
  decodeServingTile(ServingProblem(builder), tile, item);
  item[WorkField::Slot] = tile;
}
