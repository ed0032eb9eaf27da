//===- LaunchControl.cpp - Canceling clusters -----------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Emulator/Core/Machine.h"

#include <cstring>

using namespace tilework;
using namespace tilework::emulator;

namespace {
/// The emulator's contents of the opaque answer.
struct Answer {
  static constexpr uint32_t kCanceled = 0x54574359, kFailed = 0x5457434e;

  uint32_t outcome = kFailed;
  std::array<uint32_t, 3> firstCta{};
};
static_assert(sizeof(Answer) == 16);
} // namespace

void twemuTryCancel(const char *where, uint32_t destination, uint32_t barrier,
                    uint32_t isMulticast) {
  Machine &machine = Machine::enter(where);
  Cta &own = *machine.getThread().cta;
  if (own.hasFailedToCancel)
    machine.fail("tries to cancel a cluster after its CTA has seen a failure");
  Answer answer;
  if (std::optional<Coordinates> first = machine.cancelCluster()) {
    answer.outcome = Answer::kCanceled;
    std::copy(first->begin(), first->end(), answer.firstCta.begin());
  }
  Actor actor = machine.getSanitizer().begin(Unit::LaunchControl);
  for (const Cta &cta : own.cluster->ctas) {
    if (!isMulticast && &cta != &own)
      continue;
    machine.defer([=, &machine, rank = cta.rank] {
      SharedPlace place = machine.accessShared(
          machine.mapShared(destination, rank), sizeof(answer), sizeof(answer),
          "try_cancel writes");
      Mbarrier &full = machine.findMbarrier(machine.mapShared(barrier, rank));
      Access write = {actor.access.origin, full.phase, Unit::LaunchControl,
                      /*reads=*/false, /*writes=*/true};
      Sanitizer &sanitizer = machine.getSanitizer();
      sanitizer.useMbarrier(full, write, actor.before);
      sanitizer.accessShared(place, sizeof(answer), write, actor.before);
      std::memcpy(place.data(), &answer, sizeof(answer));
      full.pendingBytes -= sizeof(answer);
      machine.update(full);
    });
  }
}

static Answer readAnswer(Machine &machine, const void *bytes) {
  Answer answer;
  std::memcpy(&answer, bytes, sizeof(answer));
  if (answer.outcome != Answer::kCanceled && answer.outcome != Answer::kFailed)
    machine.fail("query_cancel needs the answer of a try_cancel; is the wait "
                 "for it missing?");
  return answer;
}

uint32_t twemuIsCanceled(const char *where, const void *answer) {
  Machine &machine = Machine::enter(where);
  bool hasFailed = readAnswer(machine, answer).outcome == Answer::kFailed;
  machine.getThread().cta->hasFailedToCancel |= hasFailed;
  return !hasFailed;
}

uint32_t twemuGetCanceled(const char *where, const void *answer, uint32_t dim) {
  Machine &machine = Machine::enter(where);
  Answer contents = readAnswer(machine, answer);
  if (contents.outcome == Answer::kFailed)
    machine.fail("asks for the first CTA of a cancellation that has failed");
  return contents.firstCta[dim];
}
