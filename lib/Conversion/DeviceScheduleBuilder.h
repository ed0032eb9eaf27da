//===- DeviceScheduleBuilder.h - Schedules in device code -------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_CONVERSION_DEVICESCHEDULEBUILDER_H
#define TILEWORK_LIB_CONVERSION_DEVICESCHEDULEBUILDER_H

#include "tilework/Dialect/TW/IR/ScheduleBuilder.h"

namespace mlir::tw {

/// Returns the builder for a schedule with the given users, in which `groups`
/// groups of threads reduce each tile. In a `tw.kernel` this also emits the
/// grid and the workspace. Reports an error and returns null if the users need
/// what the place of the schedule cannot give.
std::unique_ptr<ScheduleBuilder>
createDeviceScheduleBuilder(OpBuilder &builder, ScheduleOp schedule,
                            ArrayRef<Operation *> users, int64_t groups);

} // namespace mlir::tw

#endif // TILEWORK_LIB_CONVERSION_DEVICESCHEDULEBUILDER_H
