//===- Reference.cpp - What a tw.space must cover -------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Definitions.h"

#include "Interpreter.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "tilework/Dialect/TW/IR/BlockGrid.h"

using namespace mlir;
using namespace mlir::tw;
using tilework::Status;

static StringRef getOperandName(SpaceOp space, Value operand) {
  return cast<StringAttr>(
      space.getOperandNames()[cast<BlockArgument>(operand).getArgNumber()]);
}

static bool isArray(Value operand) {
  return isa<MemRefType>(operand.getType());
}

namespace {
/// Runs the parts of a space that only the checker needs.
class SpaceInterpreter : public Interpreter {
public:
  SpaceInterpreter(SpaceOp space, BlockShape shape, const Problem &problem)
      : space(space), shape(shape), problem(problem) {
    for (Value operand : space.getBody()->getArguments())
      if (!isArray(operand))
        set(operand, problem.get(getOperandName(space, operand)));
  }

protected:
  Status runOther(Operation *op, Integers &results) override {
    if (isa<SpaceBlockShapeOp>(op)) {
      results.assign(shape.begin(), shape.end());
      return {};
    }
    if (isa<SpaceGridOp>(op)) {
      for (unsigned dim : {0, 1}) {
        int64_t size = 0;
        TILEWORK_TRY(get(op->getOperand(dim), size));
        results.push_back(llvm::divideCeilSigned(size, shape[dim]));
      }
      return {};
    }
    StringRef name = getOperandName(space, op->getOperand(0));
    ArrayRef<int64_t> array = problem.getList(name);
    auto length = static_cast<int64_t>(array.size());
    if (isa<memref::DimOp>(op)) {
      results.push_back(length);
      return {};
    }
    int64_t index = 0;
    TILEWORK_TRY(get(cast<memref::LoadOp>(op).getIndices().front(), index));
    if (index < 0 || index >= length)
      return fail(op, "reads element " + Twine(index) + " of '" + name +
                          "', which has " + Twine(length));
    results.push_back(array[index]);
    return {};
  }

  SpaceOp space;
  BlockShape shape;
  const Problem &problem;
};

class InputsInterpreter : public SpaceInterpreter {
public:
  InputsInterpreter(SpaceOp space, BlockShape shape, Problem &problem,
                    Chooser &chooser)
      : SpaceInterpreter(space, shape, problem), filled(problem),
        chooser(chooser) {}

private:
  Status runOther(Operation *op, Integers &results) override {
    if (!isa<SpaceDrawOp, SpaceDrawSizeOp, SpaceGiveOp>(op))
      return SpaceInterpreter::runOther(op, results);
    int64_t value = 0;
    TILEWORK_TRY(get(op->getOperand(0), value));
    auto give = dyn_cast<SpaceGiveOp>(op);
    if (!give) {
      results.push_back(value <= 0             ? 0
                        : isa<SpaceDrawOp>(op) ? chooser.below(value)
                                               : chooser.size(value, 8));
      return {};
    }
    for (Value operand : space.getBody()->getArguments()) {
      if (getOperandName(space, operand) != give.getOperandName())
        continue;
      if (isArray(operand)) {
        filled.editList(give.getOperandName()).push_back(value);
      } else {
        filled.set(give.getOperandName(), value);
        set(operand, value);
      }
    }
    forget(*space.getBody());
    return {};
  }

  Problem &filled;
  Chooser &chooser;
};

class CoversInterpreter : public SpaceInterpreter {
public:
  CoversInterpreter(SpaceOp space, BlockShape shape, const Problem &problem,
                    SpaceReference::AddArea add)
      : SpaceInterpreter(space, shape, problem), add(add) {}

private:
  /// Leaves `result` as it is for an operand that is left out.
  Status getOptional(Value operand, int64_t &result) {
    return operand ? get(operand, result) : Status();
  }

  Status runOther(Operation *op, Integers &results) override {
    auto block = dyn_cast<SpaceBlockOp>(op);
    if (!block)
      return SpaceInterpreter::runOther(op, results);
    auto grid = space.find<SpaceGridOp>();
    int64_t isLive = 1, row = 0, column = 0, n = 0;
    Area area;
    for (auto [operand, result] :
         std::initializer_list<std::pair<Value, int64_t *>>{
             {block.getLive(), &isLive},
             {block.getRow(), &row},
             {block.getColumn(), &column},
             {block.getGroup(), &area.group},
             {grid.getM(), &area.groupRows.end},
             {grid.getN(), &n},
             {grid.getK(), &area.k.end},
             {block.getRowBegin(), &area.groupRows.begin},
             {block.getRowEnd(), &area.groupRows.end},
             {block.getKBegin(), &area.k.begin},
             {block.getKEnd(), &area.k.end}})
      TILEWORK_TRY(getOptional(operand, *result));
    if (!isLive)
      return {};

    int64_t top = area.groupRows.begin + row * shape[0],
            left = column * shape[1];
    if (row < 0 || column < 0 || top >= area.groupRows.end || left >= n)
      return fail(op, "asks to cover the block (" + Twine(row) + ", " +
                          Twine(column) + "), which lies outside the result");
    area.rows = {top, std::min(top + shape[0], area.groupRows.end)};
    area.columns = {left, std::min(left + shape[1], n)};
    area.fields.resize(fields.size());
    for (auto [name, value] :
         llvm::zip_equal(block.listFields(), block.getFields()))
      TILEWORK_TRY(get(
          value,
          area.fields[llvm::find(fields, name) - fields.begin()].emplace()));
    noteProgress();
    return add(area) ? Status()
                     : fail(op, "names more blocks than the checker takes");
  }

  SpaceReference::AddArea add;
  SmallVector<StringRef> fields = getDecodedBlock(space).listFields();
};

class DefinedReference : public SpaceReference {
public:
  explicit DefinedReference(ScheduleOp schedule) : schedule(schedule) {}

  std::string getName() const override {
    return ("the space @" + space.getName()).str();
  }

  SmallVector<ProblemKey> listKeys() const override {
    DenseSet<StringRef> given;
    space.walk([&](SpaceGiveOp give) { given.insert(give.getOperandName()); });
    SmallVector<ProblemKey> keys;
    for (SpaceOperand operand : schedule.getSpace().listOperands(schedule)) {
      ProblemKey &key = keys.emplace_back(ProblemKey{operand.name.str()});
      key.least = std::numeric_limits<int32_t>::min();
      if (operand.kind == SpaceOperand::Array)
        key.kind = ProblemKey::List;
      // Nothing says which smaller problems would suit an array as it is.
      if (given.contains(operand.name))
        key.origin = ProblemKey::Derived;
      else if (hasArrays && !inputs)
        key.origin = ProblemKey::Fixed;
    }
    return keys;
  }

  void draw(Chooser &chooser, Problem &problem) const override {
    for (const ProblemKey &key : listKeys())
      if (key.kind == ProblemKey::Size)
        problem.set(key.name, key.origin == ProblemKey::Derived
                                  ? 0
                                  : drawOperand(chooser, key.name));
  }

  Status drawDerived(Chooser &chooser, Problem &problem) const override {
    if (!inputs)
      return hasArrays ? Status::invalid(getName(),
                                         " has arrays, so the checker needs a "
                                         "tw.space.inputs to make its problems")
                       : Status();
    for (Value operand : space.getBody()->getArguments())
      if (isArray(operand))
        problem.editList(getOperandName(space, operand)).clear();
    return InputsInterpreter(space, shape, problem, chooser)
        .run(*inputs.getBody());
  }

  Status cover(const Problem &problem, AddArea add) const override {
    auto covers = space.find<SpaceCoversOp>();
    if (!covers)
      return Status::invalid("the checker does not know what ", getName(),
                             " should cover; add a tw.space.covers");
    return CoversInterpreter(space, shape, problem, add).run(*covers.getBody());
  }

private:
  int64_t drawOperand(Chooser &chooser, StringRef name) const {
    auto isOperand = [&](Value value) {
      return llvm::is_contained(space.getBody()->getArguments(), value) &&
             getOperandName(space, value) == name;
    };
    auto grid = space.find<SpaceGridOp>();
    std::array units = {shape[0], shape[1], schedule.getStepSize()};
    // A range of K may follow from the block's place.
    if (getDecodedBlock(space).getKBegin())
      units.back() = *llvm::max_element(units);
    for (auto [size, unit] : llvm::zip_equal(grid->getOperands(), units))
      if (isOperand(size))
        return chooser.size(unit, 24);
    // It may count elements, or be a factor.
    for (auto [size, unit] : llvm::zip_equal(grid->getOperands(), units))
      if (llvm::any_of(collectSources(size), isOperand) && chooser.below(2))
        return chooser.size(unit, 4);
    return chooser.count(6);
  }

  mutable ScheduleOp schedule;
  mutable SpaceOp space = findDefinition(schedule);
  mutable SpaceInputsOp inputs = space.find<SpaceInputsOp>();
  BlockShape shape = BlockGrid::resolve(schedule, space.getBlockShape());
  bool hasArrays = llvm::any_of(space.getBody()->getArguments(), isArray);
};
} // namespace

std::unique_ptr<SpaceReference>
DefinedSpaceAttr::getReference(ScheduleOp &schedule) const {
  return std::make_unique<DefinedReference>(schedule);
}
