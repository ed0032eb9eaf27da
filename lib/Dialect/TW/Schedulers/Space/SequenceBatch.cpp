//===- SequenceBatch.cpp - Sequences of queries and keys ------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "SequenceBatch.h"

using namespace mlir;
using namespace mlir::tw;
using Operand = BatchOperand;

SequenceBatch::SequenceBatch(ScheduleBuilder &builder, int64_t tileQueries,
                             int64_t tileKeys)
    : builder(builder), tileQueries(tileQueries), tileKeys(tileKeys),
      sequences(builder.getSize(Operand::Sequences, "the count of sequences")),
      queries(builder.getSize(Operand::Queries, "the count of queries",
                              tileQueries)),
      keys(builder.getSize(Operand::Keys, "the key length", tileKeys)),
      heads(builder.getSize(Operand::Heads, "the count of heads")),
      keyHeads(builder.getSize(Operand::KeyHeads, "the count of key heads")) {
  checkLength(Operand::QueryOffsets, "the query offsets", sequences + 1);
  checkLength(Operand::KeyOffsets, "the key offsets", sequences + 1);
  checkLength(Operand::Used, "the counts of used keys", sequences);
  checkLength(Operand::Leftpad, "the left paddings", sequences);
  bounds = {readBound(Operand::Left, "the window's left side", -1),
            readBound(Operand::Right, "the window's right side", -1),
            readBound(Operand::Chunk, "the chunk", 0)};
}

SmallVector<SpaceOperand> SequenceBatch::listOperands() {
  constexpr auto kArray = SpaceOperand::Array, kSize = SpaceOperand::Size;
  constexpr bool kOptional = true;
  return {{"sequences"},
          {"heads"},
          {"key_heads"},
          {"queries"},
          {"keys"},
          {"query_offsets", kArray, kOptional},
          {"key_offsets", kArray, kOptional},
          {"used", kArray, kOptional},
          {"right", kSize, kOptional},
          {"left", kSize, kOptional},
          {"chunk", kSize, kOptional},
          {"leftpad", kArray, kOptional}};
}

void SequenceBatch::checkLength(Operand::Index array, StringRef name,
                                Int wanted) {
  Int length = has(array) ? builder.getLength(array, name) : builder.i32(0);
  isGiven[array] = length != 0;
  builder.require((!isGiven[array]) | (length == wanted),
                  name + " must be empty, or match the count of sequences",
                  "there are {} in place of {}", {length, wanted});
}

std::optional<Int> SequenceBatch::readBound(Operand::Index operand,
                                            StringRef name, int64_t none) {
  if (!has(operand))
    return std::nullopt;
  Int bound = builder.invariant(get(operand));
  Int isNone = bound == none;
  builder.require(isNone | (bound <= ScheduleBuilder::kMaxIndex),
                  name + " must be at least " + Twine(none), "it is {}", bound);
  return isNone.getConstant() == 1 ? std::nullopt : std::optional(bound);
}

SmallVector<Int> SequenceBatch::readOr(Operand::Index array, Int index,
                                       ArrayRef<Int> otherwise) const {
  auto load = [&] {
    return llvm::map_to_vector(
        llvm::seq<int64_t>(otherwise.size()),
        [&](int64_t step) { return builder.load(array, index + step); });
  };
  return builder.ifThenElse(isGiven[array], load, otherwise);
}

Sequence SequenceBatch::read(Int index) const {
  Int zero = builder.i32(0);
  SmallVector<Int> rows = readOr(Operand::QueryOffsets, index, {zero, queries});
  SmallVector<Int> stored = readOr(Operand::KeyOffsets, index, {zero, keys});
  Int used = readOr(Operand::Used, index, keys)[0];
  Int leftpad = readOr(Operand::Leftpad, index, zero)[0];

  constexpr int64_t kMost = ScheduleBuilder::kMaxIndex;
  builder.expect((rows[0] <= rows[1]) & (rows[1] <= queries),
                 "the query offsets must not decrease, or pass the last row");
  builder.expect((stored[0] <= stored[1]) & (stored[1] <= kMost),
                 "the key offsets must not decrease");
  Int rowBegin = min(rows[0], queries), keyBegin = min(stored[0], kMost);
  Int length = min(max(rows[1], rowBegin), queries) - rowBegin;
  Int room = min(max(stored[1], keyBegin), kMost) - keyBegin;
  used = select(isGiven[Operand::Used], used, room);
  builder.expect((used <= room) & (used <= keys),
                 "a sequence cannot use more keys than it has, or than their "
                 "bound");
  used = min(used, min(room, keys));
  builder.expect(leftpad <= used,
                 "a sequence's left padding must lie within its keys");
  leftpad = min(leftpad, used);
  return {rowBegin, length,         keyBegin,
          leftpad,  used - leftpad, ceilDiv(length, tileQueries)};
}
