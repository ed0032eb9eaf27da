//===- ScheduleOps.cpp - Schedules and work items -------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/TW/Schedulers/Defined/Definitions.h"
#include "Verifiers.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace mlir::tw;

LogicalResult ScheduleOp::verify() {
  for (int64_t size : getTile())
    if (failed(verifySize("a tile size", size, [&] { return emitOpError(); })))
      return failure();
  SplitAttrInterface split = getScheduler().getSplit();
  if (getPartitions() && !split.takesPartitions())
    return emitOpError("has 'partitions', which only split_k<?> takes");
  if (getScheduler().getSteps() && !isa<StepSpaceAttrInterface>(getSpace()))
    return emitOpError("has 'steps', which only a space whose steps share "
                       "sums takes, such as attention_backward");
  if (Attribute reduction = getScheduler().getReduction();
      getScheduler().getSteps() && !isa<TurnReductionAttrInterface>(reduction))
    return emitOpError() << "has 'steps', whose turns cannot use " << reduction
                         << "; use reduction = ordered or atomic";
  if (!getSpace().listOperands(/*user=*/nullptr).empty() &&
      failed(verifySpaceOperands(*this)))
    return failure();
  return failure(failed(getSpace().verifySchedule(*this)) ||
                 failed(split.verifySchedule(*this)));
}

LogicalResult ScheduleOp::verifySymbolUses(SymbolTableCollection &symbols) {
  // A parameter may name an order of the file that links this one.
  auto module = (*this)->getParentOfType<ModuleOp>();
  bool isSource =
      module && module->hasAttr(TWDialect::IsSourceAttrHelper::getNameStr());
  if (auto order =
          dyn_cast_if_present<DefinedOrderAttr>(getScheduler().getOrder());
      order && !isSource &&
      !symbols.lookupNearestSymbolFrom<OrderOp>(*this, order.getName()))
    return emitOpError() << "has the order " << order.getName()
                         << ", which is not a tw.order of this module";
  auto space = dyn_cast<DefinedSpaceAttr>(getSpace());
  if (!space)
    return success();
  auto definition =
      symbols.lookupNearestSymbolFrom<SpaceOp>(*this, space.getName());
  if (!definition)
    return emitOpError() << "is over " << space.getName()
                         << ", which is not a tw.space of this module";
  return definition.getBodyRegion().empty() ? success()
                                            : verifyUse(definition, *this);
}

SpaceFacts ScheduleOp::getFacts() {
  SpaceAttrInterface space = getSpace();
  SpaceFacts facts;
  facts.tileNames = space.nameTile();
  facts.hasUniformK = space.isMatrix();
  facts.isCountExact = !space.hasCursor();
  space.describe(*this, facts);
  return facts;
}

std::array<int64_t, 2> ScheduleOp::getItemShape() {
  bool isDoubled = getScheduler().getPair() && getSpace().isMatrix();
  return {getTile()[0] * (isDoubled ? 2 : 1), getTile()[1]};
}

bool ScheduleOp::splitsWithinCluster() {
  return getScheduler().getReduction().spansCluster() ||
         (!getSpace().isMatrix() && !getScheduler().getPair() &&
          getScheduler().getCluster().size() > 1);
}

void WorkFieldOp::getAsmResultNames(OpAsmSetValueNameFn setName) {
  setName(getValue(), getField());
}

MemRefType ClusterCancelOp::getStateType(MLIRContext *context) {
  return MemRefType::get(
      2, VectorType::get(4, IntegerType::get(context, 32)), AffineMap(),
      gpu::AddressSpaceAttr::get(context, gpu::AddressSpace::Workgroup));
}

LogicalResult ClusterCancelOp::verify() {
  MemRefType type = getState().getType();
  if (gpu::GPUDialect::hasWorkgroupMemoryAddressSpace(type) &&
      type == getStateType(getContext()))
    return success();
  return emitOpError("needs a state of two vectors in the workgroup address "
                     "space, but has ")
         << type;
}

LogicalResult WorkPartOp::verify() {
  if (getTile().getRank() == 2)
    return success();
  return emitOpError() << "needs a tile of rank 2, but has " << getTile();
}

//===----------------------------------------------------------------------===//
// ForEachWorkOp
//===----------------------------------------------------------------------===//

ParseResult ForEachWorkOp::parse(OpAsmParser &parser, OperationState &result) {
  MLIRContext *context = parser.getContext();
  SmallVector<OpAsmParser::Argument> arguments(1);
  arguments[0].type = WorkType::get(context);
  OpAsmParser::UnresolvedOperand schedule;
  if (parser.parseArgument(arguments[0]) || parser.parseKeyword("in") ||
      parser.parseOperand(schedule) ||
      parser.resolveOperand(schedule, ScheduleType::get(context),
                            result.operands))
    return failure();

  if (succeeded(parser.parseOptionalKeyword("iter_args"))) {
    SMLoc loc = parser.getCurrentLocation();
    SmallVector<OpAsmParser::UnresolvedOperand> inits;
    if (parser.parseAssignmentList(arguments, inits) ||
        parser.parseArrowTypeList(result.types) ||
        parser.resolveOperands(inits, result.types, loc, result.operands))
      return failure();
    for (auto [argument, type] :
         llvm::zip_equal(llvm::drop_begin(arguments), result.types))
      argument.type = type;
  }

  Region *body = result.addRegion();
  if (parser.parseRegion(*body, arguments))
    return failure();
  ensureTerminator(*body, parser.getBuilder(), result.location);
  return parser.parseOptionalAttrDict(result.attributes);
}

void ForEachWorkOp::print(OpAsmPrinter &printer) {
  printer << ' ' << getWork() << " in " << getSchedule();
  if (!getInits().empty()) {
    printer << " iter_args(";
    llvm::interleaveComma(
        llvm::zip(getCarried(), getInits()), printer, [&](auto pair) {
          printer << std::get<0>(pair) << " = " << std::get<1>(pair);
        });
    printer << ')';
    printer.printArrowTypeList(getResultTypes());
  }
  printer << ' ';
  printer.printRegion(getBodyRegion(), /*printEntryBlockArgs=*/false,
                      /*printBlockTerminators=*/!getInits().empty());
  printer.printOptionalAttrDict((*this)->getAttrs());
}

LogicalResult ForEachWorkOp::verify() {
  if (getBody()->args_empty() || !isa<WorkType>(getWork().getType()))
    return emitOpError("needs a !tw.work as the first argument of its body");
  return success();
}

void ForEachWorkOp::getAsmBlockArgumentNames(Region &region,
                                             OpAsmSetValueNameFn setName) {
  if (!region.args_empty())
    setName(region.getArgument(0), "work");
}

OperandRange ForEachWorkOp::getEntrySuccessorOperands(RegionSuccessor) {
  return getInits();
}

void ForEachWorkOp::getSuccessorRegions(
    RegionBranchPoint, SmallVectorImpl<RegionSuccessor> &regions) {
  regions.emplace_back(&getBodyRegion(), getCarried());
  regions.emplace_back(getOperation(), getResults());
}
