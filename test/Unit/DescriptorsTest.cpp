//===- DescriptorsTest.cpp - The lowering's encoders ----------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The expected values are those that CuTe computes.

#include "Target/NVIDIA/Descriptors.h"

#include <gtest/gtest.h>

using namespace mlir::tw;

TEST(Descriptors, Instructions) {
  // Those of f16 are those of e4m3 too.
  const std::pair<InstructionDescriptor, uint32_t> kCases[] = {
      {{64, 16, true, true, true}, 0x04040490},
      {{64, 64, true, true, true}, 0x04100490},
      {{64, 128, true, true, true}, 0x04200490},
      {{64, 256, true, true, true}, 0x04400490},
      {{128, 16, true, true, true}, 0x08040490},
      {{128, 64, true, true, true}, 0x08100490},
      {{128, 128, true, true, true}, 0x08200490},
      {{128, 256, true, true, true}, 0x08400490},
      {{256, 16, true, true, true}, 0x10040490},
      {{256, 64, true, true, true}, 0x10100490},
      {{256, 128, true, true, true}, 0x10200490},
      {{256, 256, true, true, true}, 0x10400490},
      {{128, 128, true, false, true}, 0x08208490},
      {{128, 128, true, true, false}, 0x08210490},
      {{128, 128, true, false, false}, 0x08218490},
      {{64, 16, false, true, true}, 0x04040010},
      {{64, 64, false, true, true}, 0x04100010},
      {{64, 128, false, true, true}, 0x04200010},
      {{64, 256, false, true, true}, 0x04400010},
      {{128, 16, false, true, true}, 0x08040010},
      {{128, 64, false, true, true}, 0x08100010},
      {{128, 128, false, true, true}, 0x08200010},
      {{128, 256, false, true, true}, 0x08400010},
      {{256, 16, false, true, true}, 0x10040010},
      {{256, 64, false, true, true}, 0x10100010},
      {{256, 128, false, true, true}, 0x10200010},
      {{256, 256, false, true, true}, 0x10400010},
      {{128, 128, false, false, true}, 0x08208010},
      {{128, 128, false, true, false}, 0x08210010},
      {{128, 128, false, false, false}, 0x08218010},
      {{64, 8, true, true, true}, 0x04020490},
      {{128, 176, true, true, true}, 0x082c0490}};
  for (auto [instruction, expected] : kCases)
    EXPECT_EQ(instruction.encode(), expected);
}

TEST(Descriptors, SharedTiles) {
  struct Case {
    int64_t elementBytes;
    bool isKMajor;
    int64_t outer, depth;
    uint64_t first;
    /// What each 32 bytes of K add to it.
    std::vector<int64_t> steps;
  };
  const Case kCases[] = {
      {2, true, 128, 64, 0x4000404000010000, {0x0, 0x2, 0x4, 0x6}},
      {2, true, 256, 64, 0x4000404000010000, {0x0, 0x2, 0x4, 0x6}},
      {2,
       true,
       128,
       128,
       0x4000404000010000,
       {0x0, 0x2, 0x4, 0x6, 0x400, 0x402, 0x404, 0x406}},
      {2, true, 16, 64, 0x4000404000010000, {0x0, 0x2, 0x4, 0x6}},
      {2, true, 128, 32, 0x8000402000010000, {0x0, 0x2}},
      {2, true, 128, 16, 0xc000401000010000, {0x0}},
      {2, true, 64, 48, 0xc000401000010000, {0x0, 0x80, 0x100}},
      {1, true, 128, 128, 0x4000404000010000, {0x0, 0x2, 0x4, 0x6}},
      {1, true, 128, 64, 0x8000402000010000, {0x0, 0x2}},
      {2, false, 64, 64, 0x4000404000000000, {0x0, 0x80, 0x100, 0x180}},
      {2, false, 128, 64, 0x4000404002000000, {0x0, 0x80, 0x100, 0x180}},
      {2, false, 256, 64, 0x4000404002000000, {0x0, 0x80, 0x100, 0x180}},
      {2,
       false,
       128,
       128,
       0x4000404004000000,
       {0x0, 0x80, 0x100, 0x180, 0x200, 0x280, 0x300, 0x380}},
      {2, false, 96, 64, 0x8000402001000000, {0x0, 0x40, 0x80, 0xc0}},
      {2, false, 48, 64, 0xc000401000800000, {0x0, 0x20, 0x40, 0x60}},
      {1, false, 256, 128, 0x4000404004000000, {0x0, 0x100, 0x200, 0x300}}};
  for (const Case &each : kCases) {
    auto [lines, length] = each.isKMajor ? std::pair(each.outer, each.depth)
                                         : std::pair(each.depth, each.outer);
    MatrixDescriptor matrix = {
        {lines, length * each.elementBytes}, each.elementBytes, each.isKMajor};
    // The leading offset leads to the next panel, if an instruction reads one.
    bool hasOnePanel = !each.isKMajor && matrix.layout.getNumPanels() == 1;
    uint64_t used = hasOnePanel ? ~uint64_t{0x3FFF0000} : ~uint64_t{0};
    EXPECT_EQ(matrix.getConstantFields(/*forTcgen05=*/true) & used,
              each.first & used);
    int64_t k = 0;
    for (int64_t step : each.steps) {
      EXPECT_EQ(matrix.getOffset<int64_t>(0, k),
                step * MatrixDescriptor::kUnit);
      k += 32 / each.elementBytes;
    }
  }
}

TEST(Descriptors, TensorAddresses) {
  EXPECT_EQ(encodeTensorAddress(96, 264), 0x00600108);
  // With M = 128, row 16 lies in lane 16. Further rows take further columns.
  EXPECT_EQ(locateTensorBlock<int64_t>(0, 80), 0);
  EXPECT_EQ(locateTensorBlock<int64_t>(1, 80), 0x00100000);
  EXPECT_EQ(locateTensorBlock<int64_t>(3, 80), 0x00100050);
}
