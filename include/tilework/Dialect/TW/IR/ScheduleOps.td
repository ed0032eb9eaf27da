//===- ScheduleOps.td - Schedules and work items -----------*- tablegen -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_DIALECT_TW_IR_SCHEDULEOPS_TD
#define TILEWORK_DIALECT_TW_IR_SCHEDULEOPS_TD

include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/IR/SymbolInterfaces.td"
include "tilework/Dialect/TW/IR/TWOpBase.td"

def TW_ScheduleOp : TW_NamedOp<"schedule", ["schedule"],
    [AttrSizedOperandSegments, DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "apply a scheduler to a problem";
  let description = [{
    Divides a space into tiles and assigns them to CTAs. An operand is an `i32`
    unless a type follows it. Operands stand in order, or all have their names, as
    in `k = %K`. One that ends in `if #flag` is left out unless that parameter is
    true. In a `tw.kernel` the schedule also sets the grid;
    other code gets the grid from `tw.schedule.grid`.

    Sizes are checked where the schedule is planned: coordinates and the number
    of items must fit in 31 bits.

    Without `partitions`, a `tw.kernel` takes the number of splits of `split_k<?>`
    from its launch, and other code uses 1.

    Queues and reductions need `counters`, which are zero before and after each
    launch, and reductions need `partials`. `tw.schedule.workspace` gives their
    sizes. A `tw.kernel` gets both from its launch.

    All threads of a CTA step through a queue together, or in a kernel with roles
    all threads of the roles that step. With `one_thread`, a single thread does.
    They step through it once in a launch, and to its end.

    ```mlir
    func.func @tiles(%M: i32, %N: i32, %K: i32) {
      %schedule = tw.schedule #tw.scheduler<order = swizzle<8>>
          over matmul(%M, %N, %K) tile [128, 256, 64]
      return
    }
    ```
  }];
  let arguments = (ins
    Arg<TW_SchedulerAttr, "how tiles are assigned to CTAs">:$scheduler,
    Arg<TW_SpaceAttrInterface, "which tiles exist">:$space,
    Arg<Variadic<AnyType>, "sizes and arrays that the space takes", [MemRead]>:$problem,
    Arg<DenseI64ArrayAttr, "tile sizes: M, N and K, or queries and keys">:$tile,
    Arg<Optional<I32>, "number of splits for `split_k<?>`">:$partitions,
    Arg<Optional<TW_Counters>, "zeroed counters, for a queue and for locks",
        [MemRead, MemWrite]>:$counters,
    Arg<Optional<TW_Partials>, "workspace for partial sums", [MemRead, MemWrite]>:$partials,
    Arg<UnitAttr, "whether a single thread steps through a queue">:$one_thread);
  let results = (outs Res<TW_Schedule, "", [MemAlloc<TW_PipelineState>]>:$schedule);
  let assemblyFormat = [{
    qualified($scheduler) `over` custom<Space>($space, $problem, type($problem))
    `tile` custom<Sizes>($tile)
    oilist(`partitions` $partitions | `counters` $counters | `partials` $partials
           | `one_thread` $one_thread) attr-dict
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// Returns the rows and columns that one CTA's item covers.
    std::array<int64_t, 2> getItemShape();
    SpaceFacts getFacts();
    int64_t getStepSize() { return getTile().back(); }

    /// Returns true if the CTAs of a cluster take the splits of one tile.
    bool splitsWithinCluster();
  }];
}

class TW_ScheduleQueryOp<string mnemonic, list<string> names>
    : TW_NamedOp<"schedule." # mnemonic, names,
                 [NoMemoryEffect, TW_ScheduleUserOpInterface]>;

def TW_ScheduleGridOp : TW_ScheduleQueryOp<"grid",
    ["grid_x", "grid_y", "cluster_x", "cluster_y"]> {
  let summary = "the grid and cluster to launch a schedule with";
  let description = [{
    Returns the x and y extents of the grid, in CTAs, and of a cluster, for a
    device that keeps `max_ctas` CTAs resident. The grid is empty if there is no
    work. Launch with exactly this grid, and a z extent of 1. If the splits of a
    `persistent` schedule wait for each other, launch cooperatively.

    ```mlir
    func.func @grid(%M: i32, %N: i32, %K: i32, %ctas: i32) -> index {
      %schedule = tw.schedule #tw.scheduler<> over matmul(%M, %N, %K) tile [64, 64, 64]
      %x, %y, %cluster_x, %cluster_y = tw.schedule.grid %schedule for %ctas
      return %x : index
    }
    ```
  }];
  let arguments = (ins
    Arg<TW_Schedule, "schedule to launch">:$schedule,
    Arg<I32, "CTAs that can be resident at once">:$max_ctas);
  let results = (outs
    Res<Index, "CTAs of the grid along x">:$grid_x,
    Res<Index, "CTAs of the grid along y">:$grid_y,
    Res<Index, "CTAs of a cluster along x">:$cluster_x,
    Res<Index, "CTAs of a cluster along y">:$cluster_y);
  let assemblyFormat = "$schedule `for` $max_ctas attr-dict";
}

def TW_ScheduleTilesOp : TW_ScheduleQueryOp<"tiles", ["tiles", "slots", "parts"]> {
  let summary = "upper bounds on the tiles of a schedule";
  let description = [{
    Returns the number of tiles with padding, of tiles that are split, and
    of their splits, for the grid that `max_ctas` gives. The first is exact for
    `matmul` and `attention`.
  }];
  let arguments = (ins
    Arg<TW_Schedule, "schedule to measure">:$schedule,
    Arg<I32, "CTAs that can be resident at once">:$max_ctas);
  let results = (outs
    Res<I32, "bound on all tiles, with padding">:$tiles,
    Res<I32, "bound on the tiles that are split">:$slots,
    Res<I32, "bound on the splits of all those tiles">:$parts);
  let assemblyFormat = "$schedule `for` $max_ctas attr-dict";
}

def TW_ScheduleWorkspaceOp : TW_ScheduleQueryOp<"workspace", ["counters", "partials"]> {
  let summary = "the sizes of the arrays that a schedule needs";
  let description = [{
    Returns how many `i32` counters and how many `f32` partial sums the launch
    for `max_ctas` needs. `groups` is the number of subtiles in which
    `tw.split.reduce` takes a tile, or 0 if there is no such op. Several such ops
    need that many partial sums each, and share the counters.

    ```mlir
    func.func @locks(%M: i32, %N: i32, %K: i32, %ctas: i32) -> index {
      %schedule = tw.schedule #tw.scheduler<split = split_k<4>, reduction = ordered>
          over matmul(%M, %N, %K) tile [128, 128, 64]
      %counters, %partials = tw.schedule.workspace %schedule for %ctas groups 2
      return %counters : index
    }
    ```
  }];
  let arguments = (ins
    Arg<TW_Schedule, "schedule to launch">:$schedule,
    Arg<I32, "CTAs that can be resident at once">:$max_ctas,
    Arg<ConfinedAttr<I32Attr, [IntNonNegative, IntMaxValue<1024>]>,
        "subtiles of a tile, or 0 without `tw.split.reduce`">:$groups);
  let results = (outs
    Res<Index, "number of `i32` counters">:$counters,
    Res<Index, "number of `f32` partial sums">:$partials);
  let assemblyFormat = "$schedule `for` $max_ctas `groups` $groups attr-dict";
}

def TW_SchedulePlanOp : TW_Op<"schedule.plan",
    [TW_ScheduleUserOpInterface, TW_Synchronizes]> {
  let summary = "make a schedule's plan ahead of its launches";
  let description = [{
    Writes the plan of a space that has one, as `serving` does, to the space's
    operand `plan`. Launches of the same schedule can then read it.

    In a `tw.kernel` the op stands outside the roles. The kernel is one CTA, whose
    threads share the work, and cannot step through the schedule too. Elsewhere
    one thread runs the op.
  }];
  let arguments = (ins Arg<TW_Schedule, "schedule to plan">:$schedule);
  let assemblyFormat = "$schedule attr-dict";
}

def TW_ForEachWorkOp : TW_Op<"for_each_work", [
    RecursiveMemoryEffects, SingleBlockImplicitTerminator<"YieldOp">, TW_Advances,
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmBlockArgumentNames"]>,
    DeclareOpInterfaceMethods<RegionBranchOpInterface,
                              ["getEntrySuccessorOperands"]>]> {
  let summary = "loop over the work items of this CTA";
  let description = [{
    Short for a loop of `tw.work.first`, `tw.work.is_valid` and `tw.work.next`.
    Values are carried from item to item as in `scf.for`. Every role of a kernel
    sees the same items in the same order. The loop skips padding items, except
    those of a GEMM, which keep a cluster in step.

    ```mlir
    func.func @count(%M: i32, %N: i32, %K: i32) -> i32 {
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %schedule = tw.schedule #tw.scheduler<> over matmul(%M, %N, %K) tile [64, 64, 64]
      %items = tw.for_each_work %work in %schedule iter_args(%n = %zero) -> i32 {
        %more = arith.addi %n, %one : i32
        tw.yield %more : i32
      }
      return %items : i32
    }
    ```
  }];
  let arguments = (ins
    Arg<TW_Schedule, "schedule to step through">:$schedule,
    Arg<Variadic<AnyType>, "initial loop-carried values">:$inits);
  let results = (outs Res<Variadic<AnyType>, "loop-carried values after the last item">:$results);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::BlockArgument getWork() { return getBody()->getArgument(0); }
    ::mlir::Block::BlockArgListType getCarried() {
      return getBody()->getArguments().drop_front();
    }
  }];
}

def TW_YieldOp : TW_Op<"yield",
    [ParentOneOf<["ForEachWorkOp", "OrderOp", "SplitCombineOp", "TurnOp"]>, Pure, ReturnLike,
     Terminator]> {
  let summary = "return the values of a region";
  let description = "Ends the body of `tw.for_each_work`, `tw.order`, `tw.split.combine` or `tw.turn`.";
  let arguments = (ins Arg<Variadic<AnyType>, "loop-carried values, a row and a column, or tiles">:$values);
  let builders = [OpBuilder<(ins), [{ /* No values. */ }]>];
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def TW_WorkFirstOp : TW_NamedOp<"work.first", ["work"],
                                [TW_Advances, TW_ScheduleUserOpInterface]> {
  let summary = "the first work item of this CTA";
  let description = [{
    The item is not valid if the CTA has no work.

    ```mlir
    func.func @steps(%M: i32, %N: i32, %K: i32) -> i1 {
      %schedule = tw.schedule #tw.scheduler<> over matmul(%M, %N, %K) tile [64, 64, 64]
      %first = tw.work.first %schedule
      %second = tw.work.next %first
      %has_two = tw.work.is_valid %second
      return %has_two : i1
    }
    ```
  }];
  let arguments = (ins Arg<TW_Schedule, "schedule to step through">:$schedule);
  let results = (outs TW_Work:$work);
  let assemblyFormat = "$schedule attr-dict";
}

def TW_WorkNextOp : TW_NamedOp<"work.next", ["work"],
                               [TW_Advances, TW_ScheduleUserOpInterface]> {
  let summary = "the work item after a given one";
  let description = [{
    Once an item is not valid, neither is any that follows it. In a queue, only
    the latest item has a successor, and only one.
  }];
  let arguments = (ins Arg<TW_Work, "item to advance from">:$current);
  let results = (outs TW_Work:$work);
  let assemblyFormat = "$current attr-dict";
}

def TW_ClusterCancelOp : TW_NamedOp<"cluster.cancel", ["x"], [TW_Advances]> {
  let summary = "try to cancel a cluster that has not started";
  let description = [{
    One thread of each CTA in the cluster runs the op, always the same one, and blocks
    until the answer has come. All get the index along x of the canceled cluster's
    first CTA, or -1. The op may fail although clusters remain, and must not run
    again once it has. `dispatch = cluster_launch_control` lowers to it.

    ```mlir
    !state = memref<2xvector<4xi32>, #gpu.address_space<workgroup>>
    func.func @take_over(%state: !state) -> i32 {
      %x = tw.cluster.cancel %state ctas 2 : !state
      return %x : i32
    }
    ```
  }];
  let arguments = (ins
    Arg<MemRefOf<[VectorOfLengthAndType<[4], [I32]>]>,
        "a shared array of the kernel for the answer and its barriers, which only such ops use",
        [MemRead, MemWrite]>:$state,
    Arg<ConfinedAttr<I64Attr, [IntMinValue<1>, IntMaxValue<8>]>, "CTAs of a cluster">:$ctas);
  let results = (outs Res<I32, "the canceled cluster's first CTA, or -1">:$x);
  let assemblyFormat = "$state `ctas` $ctas attr-dict `:` type($state)";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    static ::mlir::MemRefType getStateType(::mlir::MLIRContext *context);
  }];
}

#endif // TILEWORK_DIALECT_TW_IR_SCHEDULEOPS_TD
