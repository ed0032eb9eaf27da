//===- StepOps.td - Steps that add to shared sums ----------*- tablegen -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_DIALECT_TW_IR_STEPOPS_TD
#define TILEWORK_DIALECT_TW_IR_STEPOPS_TD

include "mlir/Interfaces/ControlFlowInterfaces.td"
include "tilework/Dialect/TW/IR/TWOpBase.td"

def TW_WorkStepsOp : TW_NamedOp<"work.steps", ["steps"], [Pure, TW_ScheduleUserOpInterface]> {
  let summary = "the number of an item's steps";
  let description = [{
    Over `attention_backward`, an item has a step for each block of queries in its range and
    each query head of its KV head. The scheduler needs the key `steps`.
  }];
  let arguments = (ins Arg<TW_Work, "item to query">:$work);
  let results = (outs I32:$count);
  let assemblyFormat = "$work attr-dict";
}

def TW_WorkStepOp : TW_NamedOp<"work.step", ["k", "head", "is_first"],
                               [Pure, TW_ScheduleUserOpInterface]> {
  let summary = "where one of an item's steps lies";
  let description = [{
    The scheduler's `steps` orders the blocks of the item's range. The heads of a block follow
    each other.
  }];
  let arguments = (ins
    Arg<TW_Work, "item to query">:$work,
    Arg<I32, "index of the step, below `tw.work.steps`">:$index);
  let results = (outs
    Res<I32, "start of the step's block, as in `tw.work.range`">:$k,
    Res<I32, "the step's query head">:$head,
    Res<I1, "whether the step has the first turn at its sum">:$is_first);
  let assemblyFormat = "$index `of` $work attr-dict";
}

def TW_TurnOp : TW_Op<"turn",
    [DeclareOpInterfaceMethods<RegionBranchOpInterface>, NoRegionArguments,
     SingleBlockImplicitTerminator<"YieldOp">, TW_Collective, TW_ScheduleUserOpInterface,
     TW_Synchronizes]> {
  let summary = "add to the sum that a step shares with other items";
  let description = [{
    The steps of all items at one block and head share a sum, such as a tile of dQ, which the
    kernel keeps in an array. The region runs in this step's turn. It stores to the sum if
    `tw.work.step` says that it is the first, and adds to it otherwise, so the array needs no
    clearing. The op waits for asynchronous stores before it passes the turn on.

    Under `reduction = ordered` the turns follow the tiles, so each run gives the same bits.
    Under `atomic` a step waits only for the first, and the others add at the same time.

    All threads of one role, or of the CTA, run the op together, once for each step.

    ```mlir
    !tile = tensor<64x128xf32, #tw.wgmma>
    func.func @add(%work: !tw.work, %step: i32, %dq: !tile, %sums: memref<?x?x?xf32>) {
      %zero = arith.constant 0 : i32
      %row, %head, %is_first = tw.work.step %step of %work
      tw.turn %step of %work {
        scf.if %is_first {
          tw.store %dq, %sums[%head, %row, %zero] : !tile, memref<?x?x?xf32>
        } else {
          tw.store add %dq, %sums[%head, %row, %zero] : !tile, memref<?x?x?xf32>
        }
      }
      return
    }
    ```
  }];
  let arguments = (ins
    Arg<TW_Work, "item whose step it is">:$work,
    Arg<I32, "index of the step, below `tw.work.steps`">:$index);
  let regions = (region SizedRegion<1>:$body_region);
  let assemblyFormat = "$index `of` $work $body_region attr-dict";
}

#endif // TILEWORK_DIALECT_TW_IR_STEPOPS_TD
