//===- TicketCounter.cpp - Drawing tickets --------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The counters start with the next ticket and the number of workers that are
// done. With clusters, a mailbox for each CTA follows, through which the first
// CTA passes a ticket on. It is in global memory so that no instruction of one
// vendor is needed; the CTAs of a cluster run together, so they can spin on it.

#include "tilework/Dialect/TW/IR/ScheduleBuilder.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tw;

namespace {
enum Counter : uint8_t { kNextTicket, kWorkersDone, kFirstMailbox };
} // namespace

static Int update(ScheduleBuilder &builder, arith::AtomicRMWKind kind,
                  Int index, IntOrLiteral value) {
  Value operand = value.like(index);
  return builder.wrap(builder.create<memref::AtomicRMWOp>(
      kind, operand, builder.getCounters(), Value(index.toIndex())));
}

static Int exchange(ScheduleBuilder &builder, Int index, IntOrLiteral value) {
  return update(builder, arith::AtomicRMWKind::assign, index, value);
}

static Int add(ScheduleBuilder &builder, Int index, IntOrLiteral value) {
  return update(builder, arith::AtomicRMWKind::addi, index, value);
}

Int ScheduleBuilder::countQueueCounters(Int workers) {
  if (!getScheduler().drawsFromCounter())
    return i32(0);
  return workers * (getScheduler().getWorkerShape().size() - 1) + kFirstMailbox;
}

Int ScheduleBuilder::draw() {
  int64_t peers = getScheduler().getWorkerShape().size() - 1;
  // A mailbox holds one more than the ticket, or 0 if it is empty.
  auto locateMailbox = [&](IntOrLiteral rank) {
    return getWorker() * peers + (kFirstMailbox - 1) + rank;
  };
  auto drawAndSend = [&] {
    Int ticket = add(*this, i32(kNextTicket), 1);
    for (int64_t rank = 1; rank <= peers; ++rank) {
      Int mailbox = locateMailbox(rank);
      setAwaited(repeatWhile([&] { return add(*this, mailbox, 0) != 0; }),
                 "a CTA of its cluster to take the last item");
      exchange(*this, mailbox, ticket + 1);
    }
    return SmallVector<Int>{ticket};
  };
  auto receive = [&] {
    Int mailbox = locateMailbox(getRank());
    Int letter = whileLoop(
        i32(0), [](ArrayRef<Int> state) { return state[0] == 0; },
        [&](ArrayRef<Int>) {
          return SmallVector<Int>{exchange(*this, mailbox, 0)};
        })[0];
    setAwaited(Value(letter).getDefiningOp(),
               "the first CTA of its cluster to draw an item");
    return SmallVector<Int>{letter - 1};
  };
  return fromOneThread(
      [&] { return branch(getRank() == 0, i32(0), drawAndSend, receive)[0]; });
}

void ScheduleBuilder::leaveQueue(Int condition) {
  ifThen(condition & (getRank() == 0), [&] {
    onOneThread([&] {
      ifThen(add(*this, i32(kWorkersDone), 1) == getNumWorkers() - 1, [&] {
        exchange(*this, i32(kNextTicket), 0);
        exchange(*this, i32(kWorkersDone), 0);
      });
    });
  });
}
