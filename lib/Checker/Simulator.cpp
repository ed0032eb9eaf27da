//===- Simulator.cpp - Runs lowered schedules -----------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Simulator.h"

#include "Driver/Jit.h"
#include "Emulator/Emulator.h"
#include "Launch.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "tilework/Conversion/Passes.h"

using namespace mlir;
using namespace mlir::tw;
using tilework::concat;
using tilework::Status;

ScheduleSpec ScheduleSpec::from(ScheduleOp schedule) {
  return {schedule.getScheduler(),
          schedule.getSpace(),
          llvm::to_vector(schedule.getTile()),
          schedule.getProblem().size(),
          SymbolTable::getNearestSymbolTable(schedule),
          schedule.getLoc()};
}

Simulator::~Simulator() = default;

std::unique_ptr<Simulator> Simulator::create(const ScheduleSpec &spec,
                                             Location loc) {
  loc->getContext()
      ->loadDialect<cf::ControlFlowDialect, func::FuncDialect,
                    memref::MemRefDialect, scf::SCFDialect>();
  std::unique_ptr<Simulator> simulator(new Simulator);
  simulator->spec = spec;
  simulator->source = buildSchedule(spec, loc);
  if (!simulator->source)
    return nullptr;
  ScheduleOp schedule = getOnlySchedule(*simulator->source);
  simulator->schedule = schedule;
  simulator->operands = spec.space.listOperands(schedule);
  simulator->operands.truncate(schedule.getProblem().size());
  simulator->reference = spec.space.getReference(schedule);
  if (!simulator->reference) {
    emitError(loc) << "the checker does not know what the space " << spec.space
                   << " should cover; give it a getReference";
    return nullptr;
  }
  simulator->keys = listKeys(*simulator->reference);

  OwningOpRef<ModuleOp> module = simulator->source->clone();
  buildStepFunction(*module);
  PassManager pm(loc->getContext());
  pm.addPass(createCSEPass());
  pm.addPass(createConvertHostToLLVMPass());
  pm.addPass(createReconcileUnrealizedCastsPass());
  if (succeeded(pm.run(*module)))
    simulator->jit = Jit::compile(*module);
  return simulator->jit ? std::move(simulator) : nullptr;
}

using Arrays = SmallVector<std::vector<int32_t>>;

static int32_t proceed(SimulatedLaunch *launch) {
  return launch && (*launch)();
}

/// Calls the step function. Without a launch it only plans.
static Status callStepFunction(const Jit &jit, SimulatedLaunch *launch,
                               StepState &state, Trace &trace,
                               std::vector<int32_t> &checkpoints,
                               ArrayRef<SpaceOperand> operands,
                               Arrays &values) {
  SmallVector<int64_t, 48> words = {reinterpret_cast<int64_t>(&proceed),
                                    reinterpret_cast<int64_t>(launch)};
  auto addArray = [&](void *data, size_t length) {
    words.append({reinterpret_cast<int64_t>(data),
                  reinterpret_cast<int64_t>(data), 0,
                  static_cast<int64_t>(length), 1});
  };
  addArray(&state, sizeof(state) / sizeof(int64_t));
  addArray(trace.counters.data(), trace.counters.size());
  addArray(checkpoints.data(), checkpoints.size());
  for (auto [operand, value] : llvm::zip_equal(operands, values))
    operand.kind == SpaceOperand::Array ? addArray(value.data(), value.size())
                                        : words.push_back(value.front());
  auto pointers =
      llvm::map_to_vector(words, [](int64_t &word) -> void * { return &word; });
  tilework::emulator::EmulatorDevice unused(nullptr, {});
  Status status = tilework::runHostFunction(jit.lookupPacked(kStepFunction),
                                            pointers.data(), unused, {});
  if (!status.failed())
    return {};
  StringRef message = status.getMessage();
  message.consume_front("<unknown>: ");
  trace.isRefused = !launch && state.fault == StepState::None;
  if (trace.isRefused)
    return Status::invalid(message.str());
  trace.failure = message;
  if (state.fault == StepState::OutOfBounds)
    trace.failure += concat("the space reads element ", state.index, " of '",
                            operands[state.operand].name.str(), "', which has ",
                            values[state.operand].size());
  return {};
}

static Status convertOperands(const SpaceReference &reference,
                              const Problem &problem,
                              ArrayRef<SpaceOperand> operands, Arrays &values) {
  SpaceReference::Operands given = reference.getOperands(problem);
  for (auto [index, operand] : llvm::enumerate(operands)) {
    if (index >= given.size() ||
        (operand.kind == SpaceOperand::Size && given[index].size() != 1))
      return Status::invalid("the reference of ", reference.getName(),
                             " gives no value for '", operand.name.str(), "'");
    values.emplace_back(given[index].begin(), given[index].end());
  }
  return {};
}

Status Simulator::run(const Problem &problem, const SimulatedDevice &device,
                      Trace &trace) const {
  trace = {};
  trace.spec = spec;
  trace.itemShape = schedule.getItemShape();
  trace.clusterSize = spec.scheduler.getWorkerShape().size();
  trace.places = device.resident / trace.clusterSize * trace.clusterSize;
  if (trace.places == 0)
    return Status::invalid("a cluster has ", trace.clusterSize,
                           " CTAs, but only ", device.resident,
                           " are resident");
  auto getPositive = [&](StringRef key, int64_t fallback) {
    bool isSize = problem.has(key) && problem.getList(key).size() == 1;
    return isSize ? std::max<int64_t>(1, problem.get(key)) : fallback;
  };
  trace.depth = getPositive("depth", trace.depth);
  trace.headsPerTile = getPositive("pack", 1);
  trace.headsPerKeyHead = std::max<int64_t>(
      1, getPositive("heads", 1) / getPositive("kv_heads", INT32_MAX));

  Arrays values;
  TILEWORK_TRY(convertOperands(*reference, problem, operands, values));
  // A search may pass each element and each tile, with a division at each.
  constexpr int64_t kLeastFuel = 1 << 20, kFuelPerElement = 256;
  StepState state{};
  state.fuel = kLeastFuel;
  for (const std::vector<int32_t> &value : values)
    state.fuel += kFuelPerElement * static_cast<int64_t>(value.size());
  int64_t fuel = state.fuel;
  state.maxCtas = device.ctas;
  state.partitions = problem.get(kPartitions);
  std::vector<int32_t> checkpoints;
  TILEWORK_TRY(callStepFunction(*jit, nullptr, state, trace, checkpoints,
                                operands, values));
  if (!trace.failure.empty())
    return {};

  int64_t bound = std::max({state.tiles, state.splits, state.sums});
  trace.isRefused = bound > device.mostItems;
  if (trace.isRefused)
    return Status::invalid("the schedule may have ", bound,
                           " items, but the checker takes at most ",
                           device.mostItems);
  if (Status status =
          trace.tiles.fill(schedule, *reference, problem, kMaxItems);
      status.failed()) {
    trace.failure = status.getMessage();
    return {};
  }
  trace.grid = {state.gridX, state.gridY};
  trace.maxTiles = state.tiles;
  trace.maxLocks = state.locks;
  trace.maxPartials = state.splits;
  trace.maxSums = state.sums;
  trace.partialSums = state.partialSums;
  trace.counters.resize(state.counters);
  checkpoints.resize(countCheckpointWords(spec, state.tiles));
  state.fuel = fuel + kFuelPerElement * bound;
  SimulatedLaunch launch = startLaunch(device, state, trace);
  TILEWORK_TRY(callStepFunction(*jit, &launch, state, trace, checkpoints,
                                operands, values));
  return trace.isRefused ? Status::invalid(trace.failure) : Status();
}
