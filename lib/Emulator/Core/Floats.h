//===- Floats.h - The operands of matrix instructions -----------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_EMULATOR_CORE_FLOATS_H
#define TILEWORK_LIB_EMULATOR_CORE_FLOATS_H

#include "ABI/Emulator.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <limits>

namespace tilework::emulator {

inline float fromBits(uint32_t bits) {
  float value = 0;
  std::memcpy(&value, &bits, sizeof(value));
  return value;
}

inline uint32_t toBits(float value) {
  uint32_t bits = 0;
  std::memcpy(&bits, &value, sizeof(bits));
  return bits;
}

/// Drops the low bits of a float's magnitude, and rounds to nearest even.
inline uint32_t roundOff(uint32_t bits, unsigned dropped) {
  return (bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

inline uint16_t encodeBfloat16(float value) {
  return std::isnan(value) ? 0x7FFF : roundOff(toBits(value), 16);
}

/// The value is a sum of halves, so scaling it is exact.
inline uint16_t encodeHalf(float value) {
  uint32_t size = roundOff(toBits(std::abs(value) * 0x1p-112F), 13);
  return std::isnan(value)
             ? 0x7FFF
             : (toBits(value) >> 16 & 0x8000) | std::min(size, 0x7C00U);
}

inline float decodeHalf(uint16_t bits) {
  // Moving the fields into those of a float leaves the exponent 112 too low.
  uint32_t wide = uint32_t{bits & 0x8000U} << 16 | uint32_t{bits & 0x7FFFU}
                                                       << 13;
  if ((bits & 0x7C00) == 0x7C00)
    wide |= 0x7F800000;
  return fromBits(wide) * 0x1p112F;
}

inline float decodeE4m3(uint8_t bits) {
  // The fields fit those of a half, whose exponent has a bias that is 8 higher.
  if ((bits & 0x7F) == 0x7F)
    return std::numeric_limits<float>::quiet_NaN();
  return decodeHalf((bits & 0x80) << 8 | (bits & 0x7F) << 7) * 0x1p8F;
}

/// Returns an element of an array whose type the `MmaFlags` give.
inline float decode(const void *elements, size_t index, uint32_t flags) {
  const auto *bytes = static_cast<const uint8_t *>(elements);
  if (flags & kE4m3)
    return decodeE4m3(bytes[index]);
  if (flags & kE5m2)
    return decodeHalf(bytes[index] << 8);
  uint16_t bits = 0;
  std::memcpy(&bits, bytes + 2 * index, sizeof(bits));
  return flags & kBfloat16 ? fromBits(uint32_t{bits} << 16) : decodeHalf(bits);
}

} // namespace tilework::emulator

#endif // TILEWORK_LIB_EMULATOR_CORE_FLOATS_H
