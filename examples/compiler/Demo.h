//===- Demo.h - A tile order from outside Tilework --------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef DEMO_H
#define DEMO_H

#include "tilework/Dialect/TW/IR/TW.h"

#include "dialect.h.inc"
#define GET_ATTRDEF_CLASSES
#include "attrdef.h.inc"

#endif // DEMO_H
