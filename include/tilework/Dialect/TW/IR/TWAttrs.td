//===- TWAttrs.td - Attributes of the tw dialect -----------*- tablegen -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_DIALECT_TW_IR_TWATTRS_TD
#define TILEWORK_DIALECT_TW_IR_TWATTRS_TD

include "tilework/Dialect/TW/IR/LayoutAttrs.td"
include "tilework/Dialect/TW/IR/SchedulerAttrs.td"
include "tilework/Dialect/TW/IR/SourceAttrs.td"
include "tilework/Dialect/TW/IR/SpaceAttrs.td"

#endif // TILEWORK_DIALECT_TW_IR_TWATTRS_TD
