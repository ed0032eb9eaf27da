//===- ScheduleOps.td - Schedules and work items -----------*- tablegen -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_DIALECT_TW_IR_SCHEDULEOPS_TD
#define TILEWORK_DIALECT_TW_IR_SCHEDULEOPS_TD

include "mlir/Interfaces/ControlFlowInterfaces.td"
include "tilework/Dialect/TW/IR/TWOpBase.td"

def TW_ScheduleOp : TW_NamedOp<"schedule", ["schedule"], [NoMemoryEffect]> {
  let summary = "apply a scheduler to a problem";
  let description = [{
    Cuts a space into tiles and hands them to CTAs. An operand is an `i32`
    unless a type follows it. In a `tw.kernel` the schedule also sets the grid;
    other code gets the grid from `tw.schedule.grid`.

    Sizes are checked where the schedule is planned: coordinates and the number
    of items must fit in 31 bits.

    ```mlir
    func.func @tiles(%M: i32, %N: i32, %K: i32) {
      %schedule = tw.schedule #tw.scheduler<order = swizzle<8>>
          over matmul(%M, %N, %K) tile [128, 256, 64]
      return
    }
    ```
  }];
  let arguments = (ins TW_SchedulerAttr:$scheduler, TW_SpaceAttrInterface:$space,
                       Variadic<AnyType>:$problem, DenseI64ArrayAttr:$tile);
  let results = (outs TW_Schedule:$schedule);
  let assemblyFormat = [{
    qualified($scheduler) `over` custom<Part>($space) ``
    custom<Problem>($problem, type($problem)) `tile` custom<Sizes>($tile) attr-dict
  }];
  let hasVerifier = 1;
}

def TW_ScheduleGridOp : TW_NamedOp<"schedule.grid",
    ["grid_x", "grid_y", "cluster_x", "cluster_y"], [NoMemoryEffect]> {
  let summary = "the grid and cluster to launch a schedule with";
  let description = [{
    Returns the x and y extents of the grid, in CTAs, and of a cluster, for a
    device that keeps `max_ctas` CTAs resident. The grid is empty if there is no
    work. Launch with exactly this grid, and a z extent of 1.

    ```mlir
    func.func @grid(%M: i32, %N: i32, %K: i32, %ctas: i32) -> index {
      %schedule = tw.schedule #tw.scheduler<> over matmul(%M, %N, %K) tile [64, 64, 64]
      %x, %y, %cluster_x, %cluster_y = tw.schedule.grid %schedule for %ctas
      return %x : index
    }
    ```
  }];
  let arguments = (ins TW_Schedule:$schedule, I32:$max_ctas);
  let results = (outs Index:$grid_x, Index:$grid_y, Index:$cluster_x,
                      Index:$cluster_y);
  let assemblyFormat = "$schedule `for` $max_ctas attr-dict";
}

def TW_ForEachWorkOp : TW_Op<"for_each_work", [
    RecursiveMemoryEffects, SingleBlockImplicitTerminator<"YieldOp">,
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmBlockArgumentNames"]>,
    DeclareOpInterfaceMethods<RegionBranchOpInterface,
                              ["getEntrySuccessorOperands"]>]> {
  let summary = "loop over the work items of this CTA";
  let description = [{
    Short for a loop of `tw.work.first`, `tw.work.is_valid` and `tw.work.next`.
    Values are carried from item to item as in `scf.for`. Every role of a kernel
    sees the same items in the same order.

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
  let arguments = (ins TW_Schedule:$schedule, Variadic<AnyType>:$inits);
  let results = (outs Variadic<AnyType>:$results);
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
    [HasParent<"ForEachWorkOp">, Pure, ReturnLike, Terminator]> {
  let summary = "carry values to the next work item";
  let description = "Ends the body of `tw.for_each_work`.";
  let arguments = (ins Variadic<AnyType>:$values);
  let builders = [OpBuilder<(ins), [{ /* No values. */ }]>];
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def TW_WorkFirstOp : TW_NamedOp<"work.first", ["work"], [TW_Advances]> {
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
  let arguments = (ins TW_Schedule:$schedule);
  let results = (outs TW_Work:$work);
  let assemblyFormat = "$schedule attr-dict";
}

def TW_WorkNextOp : TW_NamedOp<"work.next", ["work"], [TW_Advances]> {
  let summary = "the work item after a given one";
  let description = [{
    Once an item is not valid, neither is any that follows it.
  }];
  let arguments = (ins TW_Work:$current);
  let results = (outs TW_Work:$work);
  let assemblyFormat = "$current attr-dict";
}

/// An op whose results are the given `WorkField`s of an item.
class TW_WorkQueryOp<string mnemonic, list<string> names, list<string> fields>
    : TW_NamedOp<"work." # mnemonic, names, [Pure, TW_WorkQueryOpInterface]> {
  let arguments = (ins TW_Work:$work);
  let assemblyFormat = "$work attr-dict";
  let extraClassDeclaration = [{
    ::llvm::SmallVector<WorkField> getFields() {
      return {WorkField::}] # !interleave(fields, ", WorkField::") # [{};
    }
  }];
}

def TW_WorkIsValidOp : TW_WorkQueryOp<"is_valid", ["valid"], ["Valid"]> {
  let summary = "whether an item lies before the end of the schedule";
  let description = "Other queries of an item that is not valid mean nothing.";
  let results = (outs I1:$valid);
}

def TW_WorkIsLiveOp : TW_WorkQueryOp<"is_live", ["live"], ["Live"]> {
  let summary = "whether an item is valid and has elements to compute";
  let description = [{
    A valid item that is not live is padding. A CTA runs the padding of a
    cluster like any other item, to stay in step with its peers.
  }];
  let results = (outs I1:$live);
}

def TW_WorkOriginOp : TW_WorkQueryOp<"origin", ["row", "column"],
                                     ["Row", "Column"]> {
  let summary = "the first row and column of an item's tile";
  let description = "The tile may reach past the edge of the problem.";
  let results = (outs I32:$row, I32:$column);
}

def TW_WorkRangeOp : TW_WorkQueryOp<"range", ["k_begin", "k_end"],
                                    ["KBegin", "KEnd"]> {
  let summary = "the part of K that an item sums over";
  let description = [{
    `begin` is a multiple of the tile's K size, and `end` is clipped to K.
  }];
  let results = (outs I32:$k_begin, I32:$k_end);
}

def TW_WorkPartOp : TW_NamedOp<"work.part", ["row", "column"], [Pure]> {
  let summary = "the first row and column of one part of an item's tile";
  let description = [{
    Cuts the item's tile into parts with the shape of the given register tile,
    numbered in row-major order as in `tw.mma`.

    ```mlir
    func.func @lower_half(%work: !tw.work) -> i32 {
      %one = arith.constant 1 : i32
      %row, %column = tw.work.part %one of %work : tensor<64x256xf32, #tw.wgmma>
      return %row : i32
    }
    ```
  }];
  let arguments = (ins I32:$part, TW_Work:$work, TypeAttrOf<TW_Tile>:$tile);
  let results = (outs I32:$row, I32:$column);
  let assemblyFormat = "$part `of` $work attr-dict `:` $tile";
  let hasVerifier = 1;
}

#endif // TILEWORK_DIALECT_TW_IR_SCHEDULEOPS_TD
