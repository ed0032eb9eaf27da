//===- TensorMemory.h - Checked accesses of tensor memory -------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_EMULATOR_NVIDIA_TENSORMEMORY_H
#define TILEWORK_LIB_EMULATOR_NVIDIA_TENSORMEMORY_H

#include "Emulator/Core/Machine.h"

namespace tilework::emulator {

/// Notes the `.cta_group` of the running thread's instruction, which all of a
/// kernel must share. Returns the CTAs of that group, by rank.
std::vector<Cta *> useCtaGroup(Machine &machine, bool isPair);

/// Returns the cells from `address` on in the tensor memory of `cta`, or fails
/// if they are not all allocated. `subject` and a verb start the message.
TensorPlace accessTensorMemory(Machine &machine, Cta &cta, uint32_t address,
                               uint32_t lanes, uint32_t columns,
                               const char *subject);

} // namespace tilework::emulator

#endif // TILEWORK_LIB_EMULATOR_NVIDIA_TENSORMEMORY_H
