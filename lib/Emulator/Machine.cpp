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

static std::string describe(const Cta &cta) {
  if (cta.index[1] == 0 && cta.index[2] == 0)
    return concat("CTA ", cta.index[0]);
  return concat("CTA (", cta.index[0], ", ", cta.index[1], ", ", cta.index[2],
                ")");
}

Machine::Machine(KernelEntry entry, void **parameters, const LaunchShape &shape,
                 const EmulatorOptions &options, std::vector<Buffer> buffers)
    : entry(entry), parameters(parameters), shape(shape), options(options),
      buffers(std::move(buffers)), random(options.seed) {}

Machine &Machine::enter(const char *where) {
  currentMachine->running->where = where;
  return *currentMachine;
}

//===----------------------------------------------------------------------===//
// The life of a thread
//===----------------------------------------------------------------------===//

int64_t Machine::pickCluster() {
  int64_t count = volume(shape.grid) / volume(shape.cluster),
          index = startedClusters++;
  // A stride that shares no factor with the count visits every cluster.
  if (options.seed != 0) {
    uint64_t stride = std::mt19937_64(options.seed)() % count + 1;
    while (std::gcd<uint64_t>(stride, count) != 1)
      ++stride;
    index =
        static_cast<int64_t>((index + options.seed % count) * stride % count);
  }
  return options.startsBackwards ? count - 1 - index : index;
}

void Machine::startCluster() {
  Coordinates size = toCoordinates(shape.cluster), count{};
  for (int dim = 0; dim < 3; ++dim)
    count[dim] = shape.grid[dim] / size[dim];
  Coordinates position = delinearize(pickCluster(), count);

  Cluster &cluster = clusters.emplace_back();
  auto numThreads = static_cast<uint32_t>(volume(shape.block));
  for (uint32_t rank = 0; rank < volume(shape.cluster); ++rank) {
    Cta &cta = cluster.ctas.emplace_back();
    cta.cluster = &cluster;
    cta.rank = rank;
    cta.index = delinearize(rank, size);
    for (int dim = 0; dim < 3; ++dim)
      cta.index[dim] += position[dim] * size[dim];
    cta.warps.resize((numThreads + kWarpSize - 1) / kWarpSize);
    cta.alive = numThreads;
    cluster.alive += numThreads;
    for (uint32_t index = 0; index < numThreads; ++index) {
      Thread &thread = cta.threads.emplace_back();
      thread.cta = &cta;
      thread.index = index;
      thread.getWarp().alive |= 1U << thread.getLane();
      ready.push_back(&thread);
    }
  }
}

void Machine::runThread() {
  Machine &machine = *currentMachine;
  machine.entry(machine.parameters);
  for (const auto &group : machine.running->stores.groups)
    if (!group.empty())
      machine.fail(
          "the thread exits while a TMA store still reads shared memory");
}

void Machine::resume(Thread &thread) {
  running = &thread;
  if (!thread.stack) {
    thread.stack = stacks.take();
    if (!thread.stack)
      return setError("out of memory for threads; emulate fewer resident CTAs");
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
  thread.getWarp().alive &= ~(1U << thread.getLane());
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

void Machine::block(WaitList &list, const char *waitsFor) {
  Thread &thread = *running;
  list.push_back(&thread);
  thread.waitsFor = waitsFor;
  thread.fiber.suspend();
  thread.waitsFor = nullptr;
}

void Machine::poll(const void *data, uint64_t contents) {
  std::tuple current(running->where, data, contents);
  if (std::exchange(running->lastPoll, current) == current)
    return block(spinning, "a lock or a counter to change");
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
// Copies in the background
//===----------------------------------------------------------------------===//

void Machine::defer(std::function<void()> finish) {
  ++running->cta->cluster->copiesInFlight;
  deferred.push_back({running, running->where, std::move(finish)});
}

void Machine::runDeferred() { currentMachine->runningCopy(); }

void Machine::finishDeferred() {
  Deferred next = takeNext(deferred);
  running = next.thread;
  --running->cta->cluster->copiesInFlight;
  const char *where = std::exchange(running->where, next.where);
  // On a fiber, so that it can fail like any other instruction.
  std::byte *stack = stacks.take();
  if (!stack)
    return setError("out of memory for threads; emulate fewer resident CTAs");
  Fiber fiber;
  fiber.start(stack, runDeferred);
  runningFiber = &fiber;
  runningCopy = std::move(next.finish);
  fiber.resume();
  runningFiber = nullptr;
  stacks.giveBack(stack);
  running->where = where;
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
  int64_t numClusters = volume(shape.grid) / volume(shape.cluster);
  // A cooperative launch waits until the whole device is free.
  size_t resident = std::max<int64_t>(
      1, (options.residentCtas - (shape.isCooperative ? 0 : options.heldCtas)) /
             volume(shape.cluster));
  // A loop of a few reads of one value does end by itself.
  constexpr int64_t kMaxIdleRounds = 10'000;
  while (!status.failed()) {
    while (clusters.size() < resident && startedClusters < numClusters)
      startCluster();
    if (clusters.empty())
      break;
    bool copyIsNext =
        ready.empty() ||
        (options.seed != 0 &&
         random() % (ready.size() + deferred.size()) < deferred.size());
    if (!copyIsNext)
      resume(*takeNext(ready));
    else if (!deferred.empty())
      finishDeferred();
    else if (!spinning.empty() && ++idleRounds < kMaxIdleRounds)
      wake(spinning);
    else
      status = describeDeadlock();
  }
  currentMachine = outer;
  return status;
}

void Machine::setError(const std::string &message) {
  status =
      Status::failure(running->where, ": ", message, " (thread ",
                      running->index, " of ", describe(*running->cta), ")");
}

void Machine::abandon() {
  runningFiber->suspend();
  std::abort(); // `run` never resumes a fiber after an error.
}

Status Machine::describeDeadlock() const {
  constexpr int kMaxLines = 12;
  std::string report = "deadlock: every thread is waiting";
  int lines = 0;
  for (const Cluster &cluster : clusters)
    for (const Cta &cta : cluster.ctas)
      for (auto first = cta.threads.begin(); first != cta.threads.end();) {
        auto end =
            std::find_if(first, cta.threads.end(), [&](const Thread &thread) {
              return thread.where != first->where ||
                     thread.waitsFor != first->waitsFor;
            });
        if (first->waitsFor && lines++ < kMaxLines)
          report += concat("\n", first->where, ": threads ", first->index,
                           " to ", std::prev(end)->index, " of ", describe(cta),
                           " wait for ", first->waitsFor);
        first = end;
      }
  if (lines > kMaxLines)
    report += concat("\nand ", lines - kMaxLines, " more groups of threads");
  return Status::failure(report);
}
