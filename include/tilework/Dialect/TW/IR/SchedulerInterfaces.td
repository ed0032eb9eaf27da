//===- SchedulerInterfaces.td - Scheduler components -------*- tablegen -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_DIALECT_TW_IR_SCHEDULERINTERFACES_TD
#define TILEWORK_DIALECT_TW_IR_SCHEDULERINTERFACES_TD

include "tilework/Dialect/TW/IR/TWInterfaces.td"

// A dispatch gives a worker its tickets. The split component turns a ticket
// into a tile and a range of its K. A space and an order say where that tile
// lies, and a reduction sums the tile's splits.

defvar TW_Int = "::mlir::tw::Int";
defvar TW_Builder = "::mlir::tw::ScheduleBuilder &";

class TW_Property<string description, string name, string default>
    : InterfaceMethod<description, "bool", name, (ins), "",
                      "return " # default # ";">;

def TW_SpaceAttrInterface : TW_AttrInterface<"SpaceAttrInterface"> {
  let description = [{
    Decides which tiles exist. A space numbers the tiles that a whole cluster
    works on at once.
  }];
  let methods = [
    InterfaceMethod<[{
        Names the operands, so that a schedule can give them by name, and is
        checked against them. `user` is the schedule, or null while it is parsed.
      }],
      "::llvm::SmallVector<::mlir::tw::SpaceOperand>", "listOperands",
      (ins "::mlir::Operation *":$user), "", [{ return {}; }]>,
    InterfaceMethod<[{
        Checks the tile and scheduler of a schedule, and operands that are not
        listed.
      }],
      "::llvm::LogicalResult", "verifySchedule",
      (ins "::mlir::tw::ScheduleOp &":$schedule)>,
    InterfaceMethod<[{
        Changes the facts that differ from their defaults. These follow from
        `nameTile`, `isMatrix` and `hasCursor`.
      }],
      "void", "describe",
      (ins "::mlir::tw::ScheduleOp &":$schedule, "::mlir::tw::SpaceFacts &":$facts),
      "", [{ /* The defaults hold. */ }]>,
    InterfaceMethod<"Returns the order that holds where a scheduler names none.",
      "::mlir::Attribute", "getDefaultOrder", (ins), "",
      [{ return ::mlir::tw::getDefaultMatrixOrder($_attr.getContext()); }]>,
    InterfaceMethod<"Returns what the checker compares the space with, or null.",
      "::std::unique_ptr<::mlir::tw::SpaceReference>", "getReference",
      (ins "::mlir::tw::ScheduleOp &":$schedule), "", [{ return nullptr; }]>,
    InterfaceMethod<[{
        Returns the number of tiles, or an upper bound if that depends on device
        memory, and checks the problem's sizes. This code runs on the host.
      }],
      TW_Int, "boundTiles", (ins TW_Builder:$builder)>,
    InterfaceMethod<"Returns the number of tiles. This code may read memory.",
      TW_Int, "countTiles", (ins TW_Builder:$builder), "",
      [{ return $_attr.boundTiles(builder); }]>,
    InterfaceMethod<[{
        For a space whose facts say that it has a plan: emits what the threads
        of a CTA compute from device memory before their first item, and returns
        the array that holds it. `isAhead` is true for `tw.schedule.plan`.
      }],
      "::mlir::Value", "emitPlan", (ins TW_Builder:$builder, "bool":$isAhead), "",
      [{ return {}; }]>,
    InterfaceMethod<"Returns the longest K of any tile.",
      TW_Int, "getK", (ins TW_Builder:$builder)>,
    InterfaceMethod<[{
        Fills `item` with this CTA's share of a tile, and the tile's range of K.
        On entry it holds the worker's previous item, or zeros, and `KBegin` is 0.
      }],
      "void", "decode",
      (ins TW_Builder:$builder, TW_Int:$tile, "::mlir::tw::WorkItem &":$item)>,
    InterfaceMethod<[{
        Returns up to three of the row, the column, the group and the head that
        tell tiles apart, under the names that reports give them.
      }],
      "::llvm::SmallVector<::mlir::tw::NamedField>", "nameTile", (ins), "",
      [{ return {{"m", ::mlir::tw::WorkField::Row},
                 {"n", ::mlir::tw::WorkField::Column}}; }]>,
    TW_Property<[{
        Returns true if `decode` keeps a cursor, and so needs each worker's tile
        numbers to rise.
      }], "hasCursor", "false">,
    TW_Property<[{
        Returns true if the tiles form matrices, across which a
        cluster spreads. Otherwise all CTAs of a cluster work on one tile.
      }], "isMatrix", "true">,
    TW_Property<[{
        Returns true if a work loop runs its body for padding too, as the CTAs
        of a cluster must where they share copies.
      }], "runsPadding", "$_attr.isMatrix()">,
  ];
  let extraClassDeclaration = [{
    /// Returns the scheduler's order, or this space's default.
    ::mlir::Attribute getOrder(::mlir::tw::SchedulerAttr scheduler) const;
  }];
}

def TW_StepSpaceAttrInterface : TW_AttrInterface<"StepSpaceAttrInterface"> {
  let description = [{
    A space in which each step of an item adds to a sum that other items share. A step must
    follow only those of lower tile numbers, so that a launch always makes progress.
  }];
  let methods = [
    InterfaceMethod<"Bounds the number of sums. This code runs on the host.",
      TW_Int, "boundSums", (ins TW_Builder:$builder)>,
    InterfaceMethod<"Returns how many steps an item has at each block of its K.",
      TW_Int, "countRepeats", (ins TW_Builder:$builder)>,
    InterfaceMethod<"Returns an item's `repeat`-th step at the block that starts at `k`.",
      "::mlir::tw::WorkStep", "findStep",
      (ins TW_Builder:$builder, "const ::mlir::tw::WorkItem &":$item, TW_Int:$k,
           TW_Int:$repeat)>,
  ];
}

def TW_StepOrderAttrInterface : TW_AttrInterface<"StepOrderAttrInterface"> {
  let description = [{
    Decides the order in which an item walks the blocks of its K.
  }];
  let methods = [
    InterfaceMethod<"Returns the `index`-th of `blocks` blocks. The map must be a bijection.",
      TW_Int, "locate", (ins TW_Int:$index, TW_Int:$blocks)>,
  ];
}

def TW_MatrixOrderAttrInterface : TW_AttrInterface<"MatrixOrderAttrInterface"> {
  let description = [{
    Decides the order in which a rectangle of tiles is walked.
  }];
  let methods = [
    InterfaceMethod<[{
        Returns the row and column of the `index`-th cell of a grid. The map
        must be a bijection for indices inside the grid; its result for others
        is ignored.
      }],
      "::mlir::tw::GridCell", "locate",
      (ins TW_Int:$index, "const ::mlir::tw::TileGrid &":$grid)>,
  ];
}

def TW_AttentionOrderAttrInterface
    : TW_AttrInterface<"AttentionOrderAttrInterface"> {
  let description = [{
    Decides the order in which the query tiles of some heads are walked.
  }];
  let methods = [
    InterfaceMethod<[{
        Returns the `index`-th query tile as a row, and its head as a column. The
        map must be a bijection for indices inside the grid.
      }],
      "::mlir::tw::GridCell", "locate",
      (ins TW_Int:$index, "const ::mlir::tw::HeadGrid &":$grid)>,
    TW_Property<[{
        Returns true if each sequence of a ragged batch is a grid of its own.
        Otherwise all are padded to the longest.
      }], "walksEachSequence", "false">,
    TW_Property<[{
        Returns true if a row of the grid is a tile's place among those of its
        head, from the shortest to the longest. The space then finds the tile.
      }], "sortsByLength", "false">,
  ];
}

def TW_SplitAttrInterface : TW_AttrInterface<"SplitAttrInterface"> {
  let description = [{
    Divides the K range of tiles into splits, and numbers them.
  }];
  let methods = [
    InterfaceMethod<"Checks that this component suits the rest of a schedule.",
      "::llvm::LogicalResult", "verifySchedule",
      (ins "::mlir::tw::ScheduleOp &":$schedule)>,
    InterfaceMethod<"Returns the most workers that could have work at once.",
      TW_Int, "boundWorkers", (ins TW_Builder:$builder)>,
    InterfaceMethod<"Bounds the tiles that are split, in a launch of `workers`.",
      "::mlir::tw::SplitBounds", "boundParts",
      (ins TW_Builder:$builder, TW_Int:$workers)>,
    InterfaceMethod<[{
        Fills `item` from its ticket: calls the builder's `decodeTile`, and then
        `setPart` if the tile is split.
      }],
      "void", "decode", (ins TW_Builder:$builder, "::mlir::tw::WorkItem &":$item)>,
    TW_Property<"Returns true if the number of splits is given at run time.",
      "takesPartitions", "false">,
    TW_Property<[{
        Returns true if the splits of a tile tend to finish at different times.
      }], "isStaggered", "false">,
    TW_Property<[{
        Returns true if a tile may have the slot `kLocalSlot`. Its worker then
        keeps the ticket for all its splits, and has `FirstPart` to itself.
      }], "hasLocalTiles", "false">,
  ];
}

def TW_DispatchAttrInterface : TW_AttrInterface<"DispatchAttrInterface"> {
  let description = [{
    Decides which tickets a worker gets. A worker is a cluster, or a CTA where
    there are no clusters. A worker's tickets rise, unless `cancelsWorkers` holds.
  }];
  let methods = [
    InterfaceMethod<"Returns how many workers to launch if `capacity` fit at once.",
      TW_Int, "countWorkers", (ins TW_Int:$useful, TW_Int:$capacity)>,
    InterfaceMethod<"Returns a worker's first item.",
      "::mlir::tw::WorkItem", "first", (ins TW_Builder:$builder)>,
    InterfaceMethod<"Returns the item that follows `current`.",
      "::mlir::tw::WorkItem", "next",
      (ins TW_Builder:$builder, "const ::mlir::tw::WorkItem &":$current)>,
    InterfaceMethod<[{
        Returns true if one thread draws each ticket for its worker, from the
        builder's counter or by canceling a worker.
      }],
      "bool", "drawsTickets", (ins "bool":$partsWait), "", [{ return false; }]>,
    TW_Property<[{
        Returns true if tickets come from the builder's `cancelWorker`, in any
        order, and need no counter.
      }], "cancelsWorkers", "false">,
    TW_Property<[{
        Returns true if worker x of G gets the tickets x, x + G, ..., and all
        workers fit on the device at once.
      }], "isStrided", "false">,
  ];
}

def TW_ReductionAttrInterface : TW_AttrInterface<"ReductionAttrInterface"> {
  let description = [{
    Decides how the splits of a tile are summed, and which of them gets the sum.
  }];
  let methods = [
    InterfaceMethod<"Returns how many locks and partial tiles a launch needs.",
      "::mlir::tw::ReductionStorage", "countStorage",
      (ins "::mlir::tw::SplitBounds":$bounds)>,
    InterfaceMethod<"Returns how many of the tile's splits the split `part` waits for.",
      TW_Int, "countAwaited", (ins TW_Int:$part, TW_Int:$parts), "",
      [{ return part * 0; }]>,
    InterfaceMethod<"Emits one split's share of the reduction, for a tile that is split.",
      "::mlir::tw::ReducedTile", "reduce",
      (ins "::mlir::tw::ReductionBuilder &":$builder, TW_Int:$tile)>,
    TW_Property<"Returns true if a split may wait for another worker.",
      "waits", "false">,
    TW_Property<"Returns true if one worker must get all splits of a tile.",
      "isLocal", "false">,
    TW_Property<[{
        Returns true if `reduce` leaves all arithmetic to the builder, and so
        serves `tw.split.combine` too.
      }], "takesCombiner", "false">,
    TW_Property<"Returns true if the splits of a tile must form one cluster.",
      "spansCluster", "false">,
  ];
}

def TW_TurnReductionAttrInterface : TW_AttrInterface<"TurnReductionAttrInterface"> {
  let description = [{
    A reduction that also serves `tw.turn`. The lock of a sum counts the turns that have ended.
  }];
  let methods = [
    InterfaceMethod<"Returns how many turns must have ended before the `turn`-th starts.",
      TW_Int, "countAwaitedTurns", (ins TW_Int:$turn)>,
    InterfaceMethod<"Emits the end of a step's turn. The last to end leaves the lock at 0.",
      "void", "endTurn",
      (ins TW_Builder:$builder, TW_Int:$lock, "const ::mlir::tw::WorkStep &":$step)>,
  ];
}

#endif // TILEWORK_DIALECT_TW_IR_SCHEDULERINTERFACES_TD
