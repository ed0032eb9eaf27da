//===- Launch.cpp - The events of a simulated launch ----------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Launch.h"

#include "Tuning/CostModel.h"

#include <numeric>
#include <queue>
#include <random>

using namespace mlir;
using namespace mlir::tw;
using tilework::concat;

namespace {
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

  bool operator()() { return advance(); }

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

SimulatedLaunch tw::startLaunch(const SimulatedDevice &device, StepState &state,
                                Trace &trace) {
  return Launch(device, state, trace);
}
