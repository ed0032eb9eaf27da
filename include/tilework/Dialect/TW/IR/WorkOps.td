//===- WorkOps.td - Queries of a work item -----------------*- tablegen -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_DIALECT_TW_IR_WORKOPS_TD
#define TILEWORK_DIALECT_TW_IR_WORKOPS_TD

include "tilework/Dialect/TW/IR/TWOpBase.td"

/// An op whose results are the given `WorkField`s of an item.
class TW_WorkQueryOp<string mnemonic, list<string> names, list<string> fields>
    : TW_NamedOp<"work." # mnemonic, names, [
        Pure, TW_ScheduleUserOpInterface, TW_WorkQueryOpInterface]> {
  let arguments = (ins Arg<TW_Work, "item to query">:$work);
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
  let description = [{
    The tile may reach past the edge of the problem, or of its group. The row of
    an attention item is a query of its sequence, and its column is 0.
  }];
  let results = (outs
    Res<I32, "first row of the tile">:$row,
    Res<I32, "first column of the tile">:$column);
}

def TW_WorkRangeOp : TW_WorkQueryOp<"range", ["k_begin", "k_end"],
                                    ["KBegin", "KEnd"]> {
  let summary = "the range of K that an item sums over";
  let description = [{
    A split starts a multiple of the tile's K size into its tile's range, and is
    clipped to it. That range starts at 0 unless the space says otherwise.
  }];
  let results = (outs
    Res<I32, "start of the range, in elements">:$k_begin,
    Res<I32, "end of the range, exclusive">:$k_end);
}

def TW_WorkGroupOp : TW_WorkQueryOp<"group", ["group", "row_begin", "row_end"],
                                    ["Group", "RowBegin", "RowEnd"]> {
  let summary = "an item's group or sequence, and the rows that it has";
  let description = [{
    The rows are those of the packed input. A plain GEMM is one group, and a
    sequence of a uniform batch starts at row 0. A store must stop at `row_end`.
  }];
  let results = (outs
    Res<I32, "index of the group or sequence">:$group,
    Res<I32, "its first row">:$row_begin,
    Res<I32, "end of its rows, exclusive">:$row_end);
}

def TW_WorkHeadOp : TW_WorkQueryOp<"head", ["head"], ["Head"]> {
  let summary = "the head of an attention item";
  let description = [{
    It is the query head. Over `attention_backward` it is the KV head.
  }];
  let results = (outs I32:$head);
}

def TW_WorkKeysOp : TW_WorkQueryOp<"keys", ["key_begin", "key_end"],
                                   ["KeyBegin", "KeyEnd"]> {
  let summary = "the keys of an attention item's sequence, in the packed input";
  let results = (outs
    Res<I32, "first key of the sequence">:$key_begin,
    Res<I32, "end of its keys, exclusive">:$key_end);
}

def TW_WorkRankOp : TW_WorkQueryOp<"rank", ["rank"], ["Rank"]> {
  let summary = "this CTA's position in its cluster or pair";
  let results = (outs I32:$rank);
}

def TW_WorkSplitOp : TW_WorkQueryOp<"split", ["part", "parts"], ["Part", "Parts"]> {
  let summary = "which split of its tile an item is, in K order, and of how many";
  let results = (outs
    Res<I32, "index of this split">:$part,
    Res<I32, "number of splits of the tile">:$parts);
}

def TW_WorkNeedsReductionOp
    : TW_WorkQueryOp<"needs_reduction", ["is_cut"], ["NeedsReduction"]> {
  let summary = "whether an item is live and one of several splits of its tile";
  let results = (outs I1:$is_cut);
}

def TW_WorkIsLastOp : TW_WorkQueryOp<"is_last", ["is_last"], ["IsLast"]> {
  let summary = "whether an item is live and its tile's last split in K order";
  let results = (outs I1:$is_last);
}

def TW_WorkSlotOp : TW_WorkQueryOp<"slot", ["slot", "first_part"],
                                   ["Slot", "FirstPart"]> {
  let summary = "where an item's tile keeps its locks and partial sums";
  let description = [{
    Among the items that need a reduction, `slot` is unique to the tile, and
    `first_part` plus the index of the split is unique to the item.
    `tw.schedule.tiles` bounds both.
  }];
  let results = (outs
    Res<I32, "index of the tile among those that are split">:$slot,
    Res<I32, "index of the tile's first split among all splits">:$first_part);
}

def TW_WorkFieldOp : TW_Op<"work.field", [Pure, TW_ScheduleUserOpInterface,
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmResultNames"]>]> {
  let summary = "a field that the item's space declares";
  let description = [{
    It is the same in all CTAs of a cluster, so it does not prevent multicast.

    ```mlir
    func.func @matrix_of_a(%work: !tw.work) -> i32 {
      %a_batch = tw.work.field "a_batch" of %work
      return %a_batch : i32
    }
    ```
  }];
  let arguments = (ins
    Arg<TW_Work, "item to query">:$work,
    Arg<StrAttr, "name of the field">:$field);
  let results = (outs I32:$value);
  let assemblyFormat = "$field `of` $work attr-dict";
}

def TW_WorkPartOp : TW_NamedOp<"work.part", ["row", "column"],
                               [Pure, TW_ScheduleUserOpInterface]> {
  let summary = "the first row and column of a subtile of an item's tile";
  let description = [{
    Divides the item's tile into subtiles with the shape of the given register tile,
    numbered in row-major order as in `tw.mma`.

    ```mlir
    func.func @lower_half(%work: !tw.work) -> i32 {
      %one = arith.constant 1 : i32
      %row, %column = tw.work.part %one of %work : tensor<64x256xf32, #tw.wgmma>
      return %row : i32
    }
    ```
  }];
  let arguments = (ins
    Arg<TW_Work, "item whose tile is divided">:$work,
    Arg<I32, "index of the subtile">:$part,
    Arg<TypeAttrOf<TW_Tile>, "register tile with the shape of a subtile">:$tile);
  let results = (outs
    Res<I32, "first row of the subtile">:$row,
    Res<I32, "first column of the subtile">:$column);
  let assemblyFormat = "$part `of` $work attr-dict `:` $tile";
  let hasVerifier = 1;
}

#endif // TILEWORK_DIALECT_TW_IR_WORKOPS_TD
