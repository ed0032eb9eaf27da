//===- Simulator.cpp - Runs lowered schedules -----------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Simulator.h"

#include "Driver/Jit.h"
#include "Emulator/Emulator.h"
#include "StepFunction.h"
#include "Tuning/CostModel.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "tilework/Conversion/Passes.h"

#include <numeric>
#include <queue>
#include <random>

using namespace mlir;
using namespace mlir::tw;
using tilework::concat;
using tilework::Status;

namespace {
/// The events of one launch. The step function asks it which CTA to step next.
class Launch {
public:
  Launch(const SimulatedDevice &device, StepState &state, Trace &trace)
      : device(device), state(state), trace(trace), size(trace.clusterSize),
        numWorkers(state.gridX / state.clusterX), fuel(state.fuel),
        arrivals(state.locks), turnEnds(state.sums) {
    state.askedStep = -1;
    if (device.cancellationsPerFailure != 0) {
      shuffled.resize(numWorkers);
      std::iota(shuffled.begin(), shuffled.end(), 0);
      llvm::shuffle(shuffled.begin(), shuffled.end(), random);
    }
    workers.resize(std::min(numWorkers, trace.places / size));
    for (size_t place : llvm::seq(workers.size()))
      startWorker(place, 0);
  }

  static int32_t proceed(Launch *launch) { return launch && launch->advance(); }

private:
  using Fields = std::array<int64_t, WorkItem::kNumFields>;
  /// The places that wait, by their lock and its count.
  using Waiters = std::multimap<std::pair<size_t, int64_t>, size_t>;

  /// A cluster on the device.
  struct Worker {
    int64_t index = 0;
    /// The current item of each CTA; none before the first step.
    SmallVector<Fields, 1> items;
    /// How many of them have done their share of the reduction.
    size_t finished = 0;
    bool isWaiting = false, hasFailedToCancel = false;
    /// The steps of its item that have not had their turn.
    size_t step = 0, stepEnd = 0;
  };

  static int64_t get(const Fields &item, WorkField field) {
    return item[static_cast<unsigned>(field)];
  }

  int64_t getNextWorker() const {
    if (!shuffled.empty())
      return shuffled[started];
    return device.startsBackwards ? numWorkers - 1 - started : started;
  }

  /// Decides what a cancellation in a worker's next step would answer.
  void prepareCancellation() {
    unsigned period = device.cancellationsPerFailure;
    bool fails = started == numWorkers || (period && random() % period == 0);
    state.canceled = fails ? -1 : getNextWorker() * state.clusterX;
    state.cancellations = 0;
  }

  void finishCancellation(Worker &worker) {
    if (state.cancellations == 0)
      return;
    if (state.cancellations != size)
      trace.failure = concat("the ", size, " CTAs of cluster ", worker.index,
                             " try ", state.cancellations,
                             " cancellations in a step, but each must try one");
    else if (worker.hasFailedToCancel)
      trace.failure = concat("cluster ", worker.index,
                             " tries a cancellation after one has failed");
    worker.hasFailedToCancel = state.canceled < 0;
    started += !worker.hasFailedToCancel;
  }

  void startWorker(size_t place, double time) {
    if (started == numWorkers)
      return;
    workers[place] = {getNextWorker(), {}};
    ++started;
    events.emplace(time + estimateStart(), place);
  }

  /// Takes the result of the last step, and asks for another if there is one.
  bool advance() {
    if (state.askedStep >= 0)
      recordStep();
    else if (isStepping)
      llvm::copy(state.item, stepped.emplace_back().begin());
    // A CTA that has left its cluster behind would never get its next ticket.
    if (!stepped.empty() && (static_cast<int64_t>(stepped.size()) == size ||
                             get(stepped.back(), WorkField::Valid) !=
                                 get(stepped.front(), WorkField::Valid)))
      beginItems();
    if (askForStep())
      return true;
    if (!trace.failure.empty() || (stepped.empty() && !findReadyWorker()))
      return false;

    const Worker &worker = workers[place];
    auto rank = static_cast<int64_t>(stepped.size());
    if (rank == 0)
      prepareCancellation();
    state.x = worker.index * state.clusterX + rank % state.clusterX;
    state.y = rank / state.clusterX;
    state.fuel = fuel;
    state.isFirst = worker.items.empty();
    if (!state.isFirst)
      llvm::copy(worker.items[rank], state.item);
    return isStepping = true;
  }

  void beginItems() {
    Worker &worker = workers[place];
    worker.items = std::exchange(stepped, {});
    worker.finished = 0;
    finishCancellation(worker);
    bool isValid = get(worker.items.front(), WorkField::Valid);
    if (isValid != get(worker.items.back(), WorkField::Valid))
      trace.failure =
          concat("cluster ", worker.index,
                 " is out of step: one of its CTAs ends while another goes on");
    else if (static_cast<int64_t>(trace.items.size()) - localItems >
             2 * (state.tiles + state.splits + size) * size)
      trace.failure =
          concat("the schedule does not end: it has given ", trace.items.size(),
                 " items for ", state.tiles, " tiles");
    if (!isValid)
      return startWorker(place, now);

    // No bound counts the later splits of a tile that stays on its worker.
    const Fields &first = worker.items.front();
    localItems += get(first, WorkField::Slot) == kLocalSlot &&
                  get(first, WorkField::Part) != 0;

    double longest = 0;
    for (auto [rank, fields] : llvm::enumerate(worker.items)) {
      TracedItem &item = trace.items.emplace_back();
      std::copy_n(fields.begin(), item.fields.size(), item.fields.begin());
      item.cta = static_cast<int32_t>(worker.index * state.clusterX +
                                      rank % state.clusterX +
                                      rank / state.clusterX * state.gridX);
      item.place = static_cast<int32_t>(place * size + rank);
      item.start = static_cast<float>(now);
      item.duration = static_cast<float>(estimate(item));
      longest = std::max<double>(longest, item.duration);
    }
    // A live item with steps then goes from turn to turn.
    worker.step = trace.steps.size();
    worker.stepEnd =
        worker.step + (get(first, WorkField::Live) ? state.steps : 0);
    if (worker.step != worker.stepEnd)
      longest += estimateStep();
    events.emplace(now + longest, place);
  }

  /// Returns true if the item that has just begun has a step left to record.
  bool askForStep() {
    size_t end = isStepping ? workers[place].stepEnd : 0;
    if (end > static_cast<size_t>(device.mostItems)) {
      trace.isRefused = true;
      trace.failure =
          concat("the schedule has more than ", device.mostItems,
                 " steps, which is the most that the checker takes");
    }
    bool asks = trace.failure.empty() && trace.steps.size() < end;
    state.askedStep = asks ? state.askedStep + 1 : -1;
    state.fuel = fuel;
    return asks;
  }

  void recordStep() {
    auto narrow = [](auto value) { return static_cast<int32_t>(value); };
    trace.steps.push_back({narrow(trace.items.size() - 1), narrow(state.k),
                           narrow(state.head), narrow(state.sum),
                           narrow(state.turn), narrow(state.turns),
                           narrow(state.awaited)});
  }

  double estimateStep() const {
    return estimateBackwardStep(trace.itemShape[0], trace.itemShape[1],
                                trace.depth);
  }

  /// Gives the worker's next step its turn, or makes the worker wait.
  void takeTurn(Worker &worker) {
    TracedStep &step = trace.steps[worker.step];
    SmallVector<float, 0> unbounded;
    auto &ends = static_cast<size_t>(step.sum) < turnEnds.size()
                     ? turnEnds[step.sum]
                     : unbounded;
    if (!worker.isWaiting)
      step.ready = static_cast<float>(now);
    worker.isWaiting = ends.size() < static_cast<size_t>(step.awaited);
    if (worker.isWaiting) {
      turnWaiters.emplace(std::pair(step.sum, step.awaited), place);
      return;
    }
    step.start =
        std::max(step.ready, step.awaited ? ends[step.awaited - 1] : 0);
    ends.push_back(step.start + static_cast<float>(estimateTurn()));
    wake(turnWaiters, step.sum, static_cast<int64_t>(ends.size()));
    TracedItem &item = trace.items[step.item];
    item.duration = step.start - item.start;
    bool isLast = ++worker.step == worker.stepEnd;
    events.emplace(std::max<double>(now, step.start) +
                       (isLast ? 0 : estimateStep()),
                   place);
  }

  void wake(Waiters &waiting, size_t lock, int64_t count) {
    auto [first, last] = waiting.equal_range({lock, count});
    for (const auto &entry : llvm::make_range(first, last))
      events.emplace(now, entry.second);
    waiting.erase(first, last);
  }

  double estimate(const TracedItem &item) const {
    bool isAttention = !trace.spec.space.isMatrix();
    if (isAttention && !item[WorkField::Live])
      return 0;
    auto k = static_cast<int64_t>(llvm::alignTo(
        std::max(0, item[WorkField::KEnd] - item[WorkField::KBegin]),
        trace.spec.tile.back()));
    if (isAttention)
      return estimateAttentionItem(trace.itemShape[0] * trace.headsPerTile,
                                   trace.spec.scheduler.getSteps() ? 0 : k,
                                   trace.depth);
    // Each split writes a partial tile, and the last one reads them all.
    int64_t partials = 0;
    if (item[WorkField::NeedsReduction] &&
        !trace.spec.scheduler.getReduction().isLocal())
      partials = item[WorkField::IsLast] ? item[WorkField::Parts] : 1;
    return estimateGemmItem(trace.itemShape[0], trace.itemShape[1], k,
                            partials);
  }

  /// Moves time on to a worker whose items have all ended.
  bool findReadyWorker() {
    while (!events.empty()) {
      std::tie(now, place) = events.top();
      events.pop();
      trace.end = now;
      if (Worker &worker = workers[place]; worker.step != worker.stepEnd)
        takeTurn(worker);
      else if (reduce(worker))
        return true;
    }
    describeDeadlock();
    return false;
  }

  bool reduce(Worker &worker) {
    for (; worker.finished < worker.items.size(); ++worker.finished) {
      const Fields &item = worker.items[worker.finished];
      auto lock = static_cast<size_t>(get(item, WorkField::Slot));
      if (!get(item, WorkField::NeedsReduction) || lock >= arrivals.size())
        continue;
      worker.isWaiting = arrivals[lock] < get(item, WorkField::Awaited);
      if (worker.isWaiting) {
        waiters.emplace(std::pair(lock, get(item, WorkField::Awaited)), place);
        return false;
      }
      wake(waiters, lock, ++arrivals[lock]);
    }
    return true;
  }

  void describeDeadlock() {
    const auto *worker =
        llvm::find_if(workers, std::mem_fn(&Worker::isWaiting));
    if (worker == workers.end())
      return;
    const Fields &item = worker->items[worker->finished];
    trace.failure =
        concat("the launch hangs with ", trace.places, " of its ",
               numWorkers * size, " CTAs resident",
               device.startsBackwards ? ", started from the last" : "", ": ");
    if (worker->step != worker->stepEnd)
      trace.failure += concat("the tile at key ", get(item, WorkField::Row),
                              " waits at query ", trace.steps[worker->step].k,
                              " of head ", trace.steps[worker->step].head,
                              " for a turn that never comes");
    else
      trace.failure +=
          concat("split ", get(item, WorkField::Part), " of the tile at (",
                 get(item, WorkField::Row), ", ", get(item, WorkField::Column),
                 ") waits for an earlier split that cannot start");
    if (trace.spec.scheduler.isCooperative() && started < numWorkers)
      trace.failure += "; this scheduler needs a cooperative launch, which a "
                       "tw.kernel makes";
  }

  const SimulatedDevice &device;
  StepState &state;
  Trace &trace;
  int64_t size, numWorkers, fuel, started = 0, localItems = 0;

  std::minstd_rand random{static_cast<uint32_t>(numWorkers)};
  /// The order in which workers start, if it is random.
  std::vector<int32_t> shuffled;

  /// By place.
  SmallVector<Worker, 0> workers;
  using Event = std::pair<double, size_t>;
  std::priority_queue<Event, std::vector<Event>, std::greater<>> events;
  double now = 0;
  /// The worker that is being stepped, and the new items of its first CTAs.
  size_t place = 0;
  SmallVector<Fields, 1> stepped;
  bool isStepping = false;

  /// The splits that are done, by lock, and when each turn ends, by sum.
  std::vector<int32_t> arrivals;
  std::vector<SmallVector<float, 0>> turnEnds;
  Waiters waiters, turnWaiters;
};
} // namespace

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

/// Calls the step function. Without a launch it only plans.
static Status callStepFunction(const Jit &jit, Launch *launch, StepState &state,
                               Trace &trace, std::vector<int32_t> &checkpoints,
                               ArrayRef<SpaceOperand> operands,
                               Arrays &values) {
  SmallVector<int64_t, 48> words = {reinterpret_cast<int64_t>(&Launch::proceed),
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
  Launch launch(device, state, trace);
  TILEWORK_TRY(callStepFunction(*jit, &launch, state, trace, checkpoints,
                                operands, values));
  return trace.isRefused ? Status::invalid(trace.failure) : Status();
}
