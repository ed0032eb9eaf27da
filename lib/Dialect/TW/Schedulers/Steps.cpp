//===- Steps.cpp - The steps of an item -----------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Dialect/TW/IR/ScheduleBuilder.h"

using namespace mlir;
using namespace mlir::tw;

Int AscendingAttr::locate(Int index, Int) const { return index; }

Int DescendingAttr::locate(Int index, Int blocks) const {
  return blocks - 1 - index;
}

static StepSpaceAttrInterface getStepSpace(ScheduleOp schedule) {
  return cast<StepSpaceAttrInterface>(schedule.getSpace());
}

Int ScheduleBuilder::countSteps(const WorkItem &item) {
  return countBlocksOfK(item) * getStepSpace(schedule).countRepeats(*this);
}

WorkStep ScheduleBuilder::findStep(const WorkItem &item, Int index) {
  StepSpaceAttrInterface space = getStepSpace(schedule);
  auto [place, repeat] = divMod(index, space.countRepeats(*this));
  Int block = getScheduler().getSteps().locate(place, countBlocksOfK(item));
  return space.findStep(
      *this, item, item[WorkField::KBegin] + block * schedule.getStepSize(),
      repeat);
}

Int ScheduleBuilder::locateSumLock(Int sum) {
  return countQueueCounters(getNumWorkers()).toIndex() + sum.toIndex();
}

Int ScheduleBuilder::countCountersBeforeSplits(Int workers) {
  Int queue = countQueueCounters(workers).toIndex();
  if (!getScheduler().getSteps())
    return queue;
  return queue + getStepSpace(schedule).boundSums(*this).toIndex();
}
