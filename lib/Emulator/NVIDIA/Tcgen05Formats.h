//===- Tcgen05Formats.h - Descriptors and layouts ---------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_EMULATOR_NVIDIA_TCGEN05FORMATS_H
#define TILEWORK_LIB_EMULATOR_NVIDIA_TCGEN05FORMATS_H

#include "SharedOperand.h"

namespace tilework::emulator {

/// A cell of tensor memory, relative to an instruction's address.
struct TensorCell {
  uint32_t lane, column;
  /// The CTA's rank within its pair.
  uint32_t cta = 0;
};

/// What a `tcgen05.mma` and its instruction descriptor ask for.
struct MmaForm {
  /// Fails for a reserved bit, an illegal shape, or what the emulator lacks.
  /// `flags` holds `Tcgen05Flags`.
  Status decode(uint32_t descriptor, uint32_t flags);
  /// Likewise for the shared-memory descriptor of A or of B.
  Status decodeOperand(uint64_t descriptor, bool isB,
                       SharedOperand &operand) const;

  /// Returns how many of D's columns lie side by side in one lane.
  uint32_t getWidth() const { return ctas == 2 && m == 128 ? n / 2 : n; }
  /// Returns where an element of D lies. A in tensor memory has the same lanes.
  TensorCell locateSum(uint32_t row, uint32_t column) const;

  /// M and N count both CTAs of a pair.
  uint32_t ctas = 1, m = 0, n = 0;
  /// For A and B: their `MmaFlags`, and whether M or N is contiguous.
  std::array<uint32_t, 2> types{};
  std::array<bool, 2> isTransposed{};
  bool isNegated = false;
};

/// Returns the cell of a register in a `tcgen05.ld` or a `tcgen05.st`.
TensorCell locateRegister(TensorShape shape, uint32_t thread, uint32_t index);

} // namespace tilework::emulator

#endif // TILEWORK_LIB_EMULATOR_NVIDIA_TCGEN05FORMATS_H
