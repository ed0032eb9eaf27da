//===- TWOps.td - Ops of the tw dialect --------------------*- tablegen -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_DIALECT_TW_IR_TWOPS_TD
#define TILEWORK_DIALECT_TW_IR_TWOPS_TD

include "tilework/Dialect/TW/IR/AccessOps.td"
include "tilework/Dialect/TW/IR/DebugOps.td"
include "tilework/Dialect/TW/IR/HostOps.td"
include "tilework/Dialect/TW/IR/KernelOps.td"
include "tilework/Dialect/TW/IR/MmaOps.td"
include "tilework/Dialect/TW/IR/QBufferOps.td"
include "tilework/Dialect/TW/IR/ReductionOps.td"
include "tilework/Dialect/TW/IR/RingOps.td"
include "tilework/Dialect/TW/IR/RowOps.td"
include "tilework/Dialect/TW/IR/RowScalesOps.td"
include "tilework/Dialect/TW/IR/ScheduleOps.td"
include "tilework/Dialect/TW/IR/SharedOps.td"
include "tilework/Dialect/TW/IR/SpaceOps.td"
include "tilework/Dialect/TW/IR/StepOps.td"
include "tilework/Dialect/TW/IR/TileOps.td"
include "tilework/Dialect/TW/IR/WorkOps.td"

#endif // TILEWORK_DIALECT_TW_IR_TWOPS_TD
