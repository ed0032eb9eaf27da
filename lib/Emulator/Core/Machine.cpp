//===- Machine.cpp - Scheduling of emulated threads -----------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine.h"

#include <algorithm>
#include <numeric>
#include <utility>

using namespace tilework;
using namespace tilework::emulator;

static thread_local Machine *currentMachine = nullptr;

Machine::Machine(KernelEntry entry, void **parameters, const LaunchShape &shape,
                 const EmulatorOptions &options, const Limits &limits,
                 std::vector<Buffer> buffers)
    : entry(entry), parameters(parameters), shape(shape), options(options),
      limits(limits), buffers(std::move(buffers)), random(options.seed),
      sanitizer(*this, options.sanitizes) {}

void Machine::mark(const char *role, const char *item,
                   const MarkValues &values) {
  running->origin.activity =
      &*activities.insert({running->cta->index, role, item, values}).first;
}

Machine &Machine::enter(const char *where) {
  currentMachine->running->origin.where = where;
  return *currentMachine;
}

//===----------------------------------------------------------------------===//
// The life of a thread
//===----------------------------------------------------------------------===//

Coordinates Machine::pickCluster() {
  int64_t count = countClusters(), index = startedClusters++;
  // A stride that shares no factor with the count visits every cluster.
  if (options.seed != 0) {
    uint64_t stride = std::mt19937_64(options.seed)() % count + 1;
    while (std::gcd<uint64_t>(stride, count) != 1)
      ++stride;
    index =
        static_cast<int64_t>((index + options.seed % count) * stride % count);
  }
  Coordinates counts{};
  for (int dim = 0; dim < 3; ++dim)
    counts[dim] = shape.grid[dim] / shape.cluster[dim];
  Coordinates first =
      delinearize(options.startsBackwards ? count - 1 - index : index, counts);
  for (int dim = 0; dim < 3; ++dim)
    first[dim] *= shape.cluster[dim];
  return first;
}

std::optional<Coordinates> Machine::cancelCluster() {
  constexpr uint64_t kTriesPerFailure = 4;
  if (startedClusters == countClusters() ||
      (options.seed != 0 && random() % kTriesPerFailure == 0))
    return std::nullopt;
  return pickCluster();
}

void Machine::startCluster() {
  Coordinates size = toCoordinates(shape.cluster), first = pickCluster();

  // A cluster takes the first SMs that are free, one for each CTA.
  uint32_t firstSm = 0;
  auto next = clusters.begin();
  for (; next != clusters.end() && next->ctas.front().sm == firstSm; ++next)
    firstSm += volume(shape.cluster);
  Cluster &cluster = *clusters.emplace(next);
  auto numThreads = static_cast<uint32_t>(volume(shape.block));
  for (uint32_t rank = 0; rank < volume(shape.cluster); ++rank) {
    Cta &cta = cluster.ctas.emplace_back();
    cta.cluster = &cluster;
    cta.rank = rank;
    cta.sm = firstSm + rank;
    cta.index = delinearize(rank, size);
    for (int dim = 0; dim < 3; ++dim)
      cta.index[dim] += first[dim];
    cta.warpSize = limits.warpSize;
    cta.warps.resize((numThreads + cta.warpSize - 1) / cta.warpSize);
    cta.alive = numThreads;
    cluster.alive += numThreads;
    cta.number = (startedClusters - 1) * volume(shape.cluster) + rank + 1;
    cta.numAgents = numThreads + cta.warps.size();
    const Activity &unmarked = *activities.insert({cta.index}).first;
    for (uint32_t index = 0; index < numThreads; ++index) {
      Thread &thread = cta.threads.emplace_back();
      thread.cta = &cta;
      thread.origin = {"", &unmarked, index};
      thread.getWarp().alive |= LaneMask{1} << thread.getLane();
      ready.push_back(&thread);
    }
  }
}

void Machine::checkExit() {
  for (const auto &commitGroup : running->stores.groups)
    if (!commitGroup.empty())
      fail("the thread exits while a TMA store still reads shared memory");
  if (!running->copies.pending.empty())
    fail("the thread exits without waiting for its cp.async copies");
  if (!running->tensorMmas.steps.groups.back().empty())
    fail("the thread exits with MMAs that no tcgen05.commit covers");
  if (!running->getWarp().tensorAccesses[/*isStore=*/1].writes.empty())
    fail("the thread exits without waiting for its stores to tensor memory");
  if (const auto &left = running->cta->tensor.allocations;
      running->cta->alive == 1 && !left.empty())
    stop(left.begin()->second.origin.describe(
        concat("the CTA exits without freeing these ",
               left.begin()->second.columns, " columns of tensor memory")));
}

void Machine::runThread() {
  Machine &machine = *currentMachine;
  machine.sanitizer.start();
  machine.entry(machine.parameters);
  machine.checkExit();
  machine.ledger.exit();
  machine.sanitizer.exit();
}

std::byte *Machine::takeStack() {
  std::byte *stack = stacks.take();
  if (!stack)
    status = Status::failure(
        "out of memory for threads; emulate fewer resident CTAs");
  return stack;
}

void Machine::resume(Thread &thread) {
  running = &thread;
  if (!thread.stack) {
    thread.stack = takeStack();
    if (!thread.stack)
      return;
    thread.fiber.start(thread.stack, runThread);
  }
  runningFiber = &thread.fiber;
  if (!thread.fiber.resume())
    retire(thread);
}

void Machine::retire(Thread &thread) {
  stacks.giveBack(thread.stack);
  idleRounds = 0;
  Cta &cta = *thread.cta;
  Cluster &cluster = *cta.cluster;
  thread.getWarp().alive &= ~(LaneMask{1} << thread.getLane());
  --cta.alive;
  --cluster.alive;
  // Barriers do not count threads that have exited.
  wake(thread.getWarp().waiters);
  for (Barrier &barrier : cta.barriers)
    wake(barrier.waiters);
  if (cluster.barrier.arrived >= cluster.alive)
    wake(cluster.barrier.waiters);
  if (cluster.alive == 0 && cluster.copiesInFlight == 0)
    clusters.remove_if(
        [&](const Cluster &other) { return &other == &cluster; });
}

void Machine::block(WaitList &list, const char *waitsFor,
                    std::function<std::string()> explain) {
  Thread &thread = *running;
  list.push_back(&thread);
  thread.waitsFor = waitsFor;
  thread.explain = std::move(explain);
  thread.fiber.suspend();
  thread.waitsFor = nullptr;
}

void Machine::spin(const char *waitsFor, std::function<std::string()> explain) {
  block(spinning, waitsFor, std::move(explain));
}

void Machine::poll(const void *data, uint64_t contents) {
  std::tuple current(running->origin.where, data, contents);
  if (std::exchange(running->lastPoll, current) == current)
    return spin("a lock or a counter to change", [&] {
      return concat(" from ", contents, describeLastUpdate(data));
    });
  idleRounds = 0;
  wake(spinning);
  if (options.seed != 0) {
    ready.push_back(running);
    running->fiber.suspend();
  }
}

void Machine::wake(WaitList &list) {
  ready.insert(ready.end(), list.begin(), list.end());
  list.clear();
}

//===----------------------------------------------------------------------===//
// Asynchronous copies
//===----------------------------------------------------------------------===//

void Machine::defer(std::function<void()> finish) {
  ++running->cta->cluster->copiesInFlight;
  deferred.push_back({running, running->origin, std::move(finish)});
}

void Machine::runDeferred() { currentMachine->runningCopy(); }

void Machine::finishDeferred() {
  Deferred next = takeNext(deferred);
  running = next.thread;
  --running->cta->cluster->copiesInFlight;
  Origin origin = std::exchange(running->origin, next.origin);
  // On a fiber, so that it can fail like any other instruction.
  std::byte *stack = takeStack();
  if (!stack)
    return;
  Fiber fiber;
  fiber.start(stack, runDeferred);
  runningFiber = &fiber;
  runningCopy = std::move(next.finish);
  fiber.resume();
  runningFiber = nullptr;
  stacks.giveBack(stack);
  running->origin = origin;
}

//===----------------------------------------------------------------------===//
// The launch
//===----------------------------------------------------------------------===//

template <typename T>
T Machine::takeNext(std::deque<T> &queue) {
  if (options.seed != 0)
    std::swap(queue.front(), queue[random() % queue.size()]);
  T next = std::move(queue.front());
  queue.pop_front();
  return next;
}

Status Machine::run() {
  Machine *outer = std::exchange(currentMachine, this);
  // A cooperative launch waits until the whole device is free.
  size_t resident = std::max<int64_t>(
      1, (options.residentCtas - (shape.isCooperative ? 0 : options.heldCtas)) /
             volume(shape.cluster));
  // A loop of a few reads of one value does end by itself.
  constexpr int64_t kMaxIdleRounds = 10'000, kPatientRounds = 4;
  while (!status.failed()) {
    while (clusters.size() < resident && startedClusters < countClusters())
      startCluster();
    if (clusters.empty())
      break;
    bool copyIsNext =
        ready.empty() ||
        (options.seed != 0 &&
         random() % (ready.size() + deferred.size()) < deferred.size());
    if (!copyIsNext) {
      resume(*takeNext(ready));
    } else if (!deferred.empty()) {
      finishDeferred();
    } else if (!spinning.empty() && ++idleRounds < kMaxIdleRounds) {
      now += idleRounds > kPatientRounds ? now / 64 : 0;
      wake(spinning);
    } else {
      status = describeDeadlock();
    }
  }
  currentMachine = outer;
  return status;
}

void Machine::abandon() {
  runningFiber->suspend();
  std::abort(); // `run` never resumes a fiber after an error.
}
