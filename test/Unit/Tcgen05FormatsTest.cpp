//===- Tcgen05FormatsTest.cpp - The emulator's decoders -------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The descriptors and places here are those that CuTe computes.

#include "Emulator/NVIDIA/Tcgen05Formats.h"

#include <gtest/gtest.h>

using namespace tilework::emulator;
using Cell = std::array<uint32_t, 3>;

static MmaForm decodeForm(uint32_t descriptor, uint32_t flags = 0) {
  MmaForm form;
  EXPECT_EQ(form.decode(descriptor, flags).getMessage(), "");
  return form;
}

static bool isRefused(uint32_t descriptor, uint32_t flags = 0) {
  return MmaForm().decode(descriptor, flags).failed();
}

static Cell toArray(TensorCell cell) {
  return {cell.cta, cell.lane, cell.column};
}

TEST(Tcgen05Formats, DecodesInstructions) {
  auto fields = [](const MmaForm &form) {
    return std::array<uint32_t, 6>{form.m,
                                   form.n,
                                   form.types[0],
                                   form.types[1],
                                   form.isTransposed[0],
                                   form.isTransposed[1]};
  };
  using Fields = std::array<uint32_t, 6>;
  EXPECT_EQ(fields(decodeForm(0x082c0490)),
            (Fields{128, 176, kBfloat16, kBfloat16, 0, 0}));
  EXPECT_EQ(fields(decodeForm(0x04020490)),
            (Fields{64, 8, kBfloat16, kBfloat16, 0, 0}));
  EXPECT_EQ(fields(decodeForm(0x08208010)), (Fields{128, 128, 0, 0, 1, 0}));
  EXPECT_EQ(fields(decodeForm(0x08210010)), (Fields{128, 128, 0, 0, 0, 1}));
  EXPECT_EQ(fields(decodeForm(0x10400010, kPair)),
            (Fields{256, 256, 0, 0, 0, 0}));
  EXPECT_EQ(fields(decodeForm(0x08200410, kKindF8f6f4)),
            (Fields{128, 128, kE4m3, kE5m2, 0, 0}));
}

TEST(Tcgen05Formats, RefusesIllegalInstructions) {
  constexpr uint32_t kLegal = 0x08200490;
  // Reserved bits and sparsity; sums of f16; mixed types; tf32; bad M and N.
  for (unsigned bit : {0, 1, 2,  3,  6,  23, 29, 30, 31, 4, 5,
                       7, 8, 10, 21, 22, 24, 25, 26, 27, 28})
    EXPECT_TRUE(isRefused(kLegal ^ 1U << bit)) << "bit " << bit;
  EXPECT_TRUE(isRefused(0x10200490));
  EXPECT_TRUE(isRefused(0x04200490, kPair));
  EXPECT_TRUE(isRefused(0x08208490, kTensorA));
  // N = 8 and N = 16, where the form needs twice that.
  EXPECT_TRUE(isRefused(0x08020490, kPair));
  EXPECT_TRUE(isRefused(0x08020490, kTensorA));
  EXPECT_TRUE(isRefused(0x08030010, kKindF8f6f4));
  EXPECT_TRUE(isRefused(0x10040490, kPair | kTensorA));
}

TEST(Tcgen05Formats, LocatesElementsInSharedMemory) {
  struct Case {
    uint32_t type;
    bool isTransposed;
    uint64_t descriptor;
    /// K counts from the start of the descriptor's step.
    uint32_t outer, k, address;
  };
  for (const Case &each : std::initializer_list<Case>{
           {kBfloat16, false, 0x4000404000010004, 65, 2, 8404},
           {kBfloat16, false, 0x8000402000010002, 127, 15, 8142},
           {kBfloat16, false, 0xc000401000010080, 33, 10, 3124},
           {kBfloat16, false, 0x0000400800800100, 127, 15, 8190},
           {kE4m3, false, 0x4000404000010000, 3, 9, 441},
           {kBfloat16, true, 0x4000404002000100, 129, 2, 20770},
           {kBfloat16, true, 0x80004020010000c0, 95, 15, 12238},
           {kBfloat16, true, 0xc000401000800040, 25, 2, 3154},
           {kBfloat16, true, 0x0000402000080010, 23, 15, 1534},
           {kE4m3, true, 0x4000404004000300, 255, 31, 32655}}) {
    MmaForm form;
    form.types[1] = each.type;
    form.isTransposed[1] = each.isTransposed;
    SharedOperand operand;
    ASSERT_FALSE(form.decodeOperand(each.descriptor, true, operand).failed());
    EXPECT_EQ(operand.locate(each.outer, each.k), each.address);
  }
}

TEST(Tcgen05Formats, RefusesIllegalSharedDescriptors) {
  constexpr uint64_t kLegal = 0x4000404000010000;
  SharedOperand operand;
  for (unsigned bit : {14, 15, 30, 31, 46, 47, 48, 49, 52, 53, 60, 61})
    EXPECT_TRUE(
        MmaForm().decodeOperand(kLegal ^ 1ULL << bit, false, operand).failed())
        << "bit " << bit;
}

TEST(Tcgen05Formats, LocatesSums) {
  EXPECT_EQ(toArray(decodeForm(0x04100490).locateSum(49, 63)),
            (Cell{0, 97, 63}));
  EXPECT_EQ(toArray(decodeForm(0x08100490).locateSum(100, 40)),
            (Cell{0, 100, 40}));
  EXPECT_EQ(toArray(decodeForm(0x08100490, kPair).locateSum(100, 40)),
            (Cell{1, 100, 8}));
  EXPECT_EQ(toArray(decodeForm(0x08100490, kPair).locateSum(100, 31)),
            (Cell{1, 36, 31}));
  EXPECT_EQ(toArray(decodeForm(0x10100490, kPair).locateSum(200, 40)),
            (Cell{1, 72, 40}));
}

TEST(Tcgen05Formats, LocatesRegisters) {
  EXPECT_EQ(toArray(locateRegister(TensorShape::Lanes32Bits32, 11, 3)),
            (Cell{0, 11, 3}));
  EXPECT_EQ(toArray(locateRegister(TensorShape::Lanes16Bits256, 5, 6)),
            (Cell{0, 9, 10}));
  EXPECT_EQ(toArray(locateRegister(TensorShape::Lanes16Bits256, 3, 13)),
            (Cell{0, 0, 31}));
  EXPECT_EQ(toArray(locateRegister(TensorShape::Lanes16Bits128, 6, 1)),
            (Cell{0, 9, 2}));
  EXPECT_EQ(toArray(locateRegister(TensorShape::Lanes16Bits128, 31, 2)),
            (Cell{0, 7, 7}));
}
