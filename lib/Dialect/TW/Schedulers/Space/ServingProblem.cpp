//===- ServingProblem.cpp - The operands of a serving batch ---------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ServingProblem.h"

using namespace mlir;
using namespace mlir::tw;
using Operand = BatchOperand;

ServingProblem::ServingProblem(ScheduleBuilder &builder)
    : SequenceBatch(builder, builder.getSchedule().getTile()[0],
                    builder.getSchedule().getStepSize()),
      space(cast<ServingSpaceAttr>(builder.getSpace())) {
  int64_t capacity = space.getCapacity();
  int64_t most = capacity != 0 ? capacity : (1 << kSequenceBits) - 1;
  builder.require(sequences <= most,
                  "the space has a capacity of " + Twine(most) + " sequences",
                  "there are {}", sequences);

  packs = ceilDiv(heads, space.getPack());
  packsPerKeyHead = packs / keyHeads;
  builder.require((keyHeads == 1) |
                      (packsPerKeyHead * keyHeads * space.getPack() == heads),
                  "each key head needs a multiple of " +
                      Twine(space.getPack()) + " query heads",
                  "there are {} and {}", {keyHeads, heads});
}

Int ServingProblem::countWorkers(Int launched) const {
  if (!has(Operand::Workers))
    return launched;
  Int given = builder.getSize(Operand::Workers, "the count of workers");
  return select(given != 0, given, launched);
}

Int ServingProblem::boundTiles() const {
  Int isPacked = isGiven[Operand::QueryOffsets];
  Int even =
      builder.multiplyCounts("query tiles", select(!isPacked, sequences, 0),
                             ceilDiv(queries, tileQueries));
  // Each sequence with a query may end in a tile that is not full.
  Int packed = queries / tileQueries + min(sequences, queries);
  return builder.multiplyCounts(
      "tiles", select(isPacked & (sequences != 0), packed, even), packs);
}
