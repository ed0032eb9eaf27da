//===- Tcgen05Formats.cpp - Descriptors and layouts -----------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// See "Matrix Descriptors" and "Data Path Layout Organization" in the PTX
// manual. This file shares nothing with the lowering, so that it can check it.

#include "Tcgen05Formats.h"

using namespace tilework;
using namespace tilework::emulator;

static uint32_t getBits(uint64_t word, unsigned first, unsigned count) {
  return word >> first & ((1U << count) - 1);
}

/// Returns the `MmaFlags` for the code of A's or B's type.
static Status decodeType(uint32_t code, bool isNarrow, uint32_t &type) {
  if (isNarrow && code >= 3 && code <= 5)
    return Status::failure("the emulator lacks floats of 4 and 6 bits");
  if (code > 1)
    return Status::failure(
        "the instruction descriptor has the type ", code,
        ", which is not one of kind::", isNarrow ? "f8f6f4" : "f16");
  type = isNarrow ? (code ? kE5m2 : kE4m3) : (code ? kBfloat16 : 0);
  return {};
}

Status MmaForm::decode(uint32_t descriptor, uint32_t flags) {
  // Sparsity, saturation and the shift belong to other forms of the MMA.
  constexpr uint32_t kReserved = 0xF | 1U << 6 | 1U << 23 | 7U << 29;
  if (uint32_t bits = descriptor & kReserved)
    return Status::failure("the instruction descriptor sets bit ",
                           __builtin_ctz(bits), ", which must be 0");
  if (uint32_t code = getBits(descriptor, 4, 2); code != 1)
    return code == 0 ? Status::failure("the emulator lacks sums of type f16")
                     : Status::failure("the instruction descriptor gives the "
                                       "sums the type ",
                                       code, ", but f32 is 1");
  bool isNarrow = flags & kKindF8f6f4, isInTensorMemory = flags & kTensorA;
  for (unsigned operand : {0, 1}) {
    TILEWORK_TRY(decodeType(getBits(descriptor, 7 + 3 * operand, 3), isNarrow,
                            types[operand]));
    isTransposed[operand] = getBits(descriptor, 15 + operand, 1);
  }
  if (!isNarrow && types[0] != types[1])
    return Status::failure("an MMA cannot mix f16 and bf16");
  if (isInTensorMemory && isTransposed[0])
    return Status::failure("A in tensor memory must be K-major");
  isNegated = getBits(descriptor, 13, 1) != getBits(descriptor, 14, 1);

  ctas = flags & kPair ? 2 : 1;
  n = 8 * getBits(descriptor, 17, 6);
  m = 16 * getBits(descriptor, 24, 5);
  if (m != 64 * ctas && m != 128 * ctas)
    return Status::failure("the MMA has M = ", m, ", but cta_group::", ctas,
                           " needs ", 64 * ctas, " or ", 128 * ctas);
  bool isCoarse = (isInTensorMemory && m > 64) || (isNarrow && isTransposed[1]);
  uint32_t step = 8 * ctas * (isCoarse ? 2 : 1);
  if (n == 0 || n > kMaxWidth || n % step != 0)
    return Status::failure("the MMA has N = ", n,
                           ", but this form needs a multiple of ", step,
                           " from ", step, " to ", kMaxWidth);
  return {};
}

Status MmaForm::decodeOperand(uint64_t descriptor, bool isB,
                              SharedOperand &operand) const {
  auto refuse = [&](const auto &...reason) {
    return Status::failure("the descriptor of ", isB ? "B " : "A ", reason...);
  };
  constexpr uint64_t kReserved = 3ULL << 14 | 3ULL << 30 | 0xFFULL << 53;
  if (uint64_t bits = descriptor & kReserved)
    return refuse("sets bit ", __builtin_ctzll(bits), ", which must be 0");
  if (uint32_t version = getBits(descriptor, 46, 3); version != 1)
    return refuse("has ", version, " in bits 46 to 48, but tcgen05 needs 1");
  uint32_t mode = getBits(descriptor, 61, 3);
  if (mode % 2 != 0 && mode != 1)
    return refuse("has the swizzle ", mode, ", which does not exist");
  if (mode == 1 || getBits(descriptor, 49, 4) != 0)
    return refuse("has a base offset, an absolute address or 32-byte atoms, "
                  "which the emulator lacks");
  operand = {descriptor,
             mode == 0 ? SharedOperand::kChunkBytes : 256U >> mode / 2,
             types[isB], isTransposed[isB]};
  return {};
}

TensorCell MmaForm::locateSum(uint32_t row, uint32_t column) const {
  if (m == 64)
    return {row / 16 * 32 + row % 16, column};
  uint32_t rows = m / ctas;
  return {row % rows + column / getWidth() * rows, column % getWidth(),
          row / rows};
}

TensorCell tilework::emulator::locateRegister(TensorShape shape,
                                              uint32_t thread, uint32_t index) {
  if (shape == TensorShape::Lanes32Bits32)
    return {thread, index};
  // A quad of threads shares a lane, and each has this many adjacent columns.
  uint32_t run = shape == TensorShape::Lanes16Bits256 ? 2 : 1;
  return {thread / 4 + index / run % 2 * 8,
          (index / (2 * run) * 4 + thread % 4) * run + index % run};
}
