//===- SharedOps.td - Ops on the tiles of a slot -----------*- tablegen -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_DIALECT_TW_IR_SHAREDOPS_TD
#define TILEWORK_DIALECT_TW_IR_SHAREDOPS_TD

include "tilework/Dialect/TW/IR/TWOpBase.td"

class TW_SharedAccessOp<string mnemonic>
    : TW_Op<"shared." # mnemonic, [TW_InRole, TW_Advances, TW_Collective]> {
  dag place = (ins
    Arg<TW_Shared, "tile of a slot">:$shared,
    Arg<Optional<I32>, "index of the subtile">:$part,
    Arg<UnitAttr, "whether the register tile's rows are the shared tile's columns">:$transposed);
  let hasVerifier = 1;
}

def TW_SharedLoadOp : TW_SharedAccessOp<"load"> {
  let summary = "read a tile of a taken slot into registers";
  let description = [{
    The result may have any layout. If it is smaller than the shared tile, it holds the
    subtile with the index `part`; subtiles are numbered in row-major order. The emulator
    reports a part that does not exist, and on a GPU it reads as zero. The lanes of a warp
    run the op together.

    ```mlir
    !packed = !tw.shared<[128, 128], i4>
    !weights = tensor<64x128xi4, #tw.wgmma>
    func.func @unpack(%packed: !packed, %replica: i32) -> !weights {
      %weights = tw.shared.load %packed part %replica : !packed -> !weights
      return %weights : !weights
    }
    ```
  }];
  let arguments = place;
  let results = (outs TW_Tile:$tile);
  let assemblyFormat = [{
    $shared (`part` $part^)? (`transposed` $transposed^)? attr-dict
    `:` qualified(type($shared)) `->` type($tile)
  }];
}

def TW_SharedStoreOp : TW_SharedAccessOp<"store"> {
  let summary = "write a register tile into an acquired slot";
  let description = [{
    The converse of `tw.shared.load`. A thread must hold both halves of each byte of a
    4-bit tile.
  }];
  let arguments = !con((ins Arg<TW_Tile, "tile to write">:$tile), place);
  let assemblyFormat = [{
    $tile (`transposed` $transposed^)? `,` $shared (`part` $part^)? attr-dict
    `:` type($tile) `,` qualified(type($shared))
  }];
}

def TW_SharedCopyOp : TW_Op<"shared.copy",
    [AttrSizedOperandSegments, TW_InRole, TW_Advances, TW_Collective]> {
  let summary = "copy a tile of a taken slot to an array";
  let description = [{
    Like `tw.store_async`, but from shared memory, so that a role of one warp can write what
    others have computed. The op returns once the tile is read, and the slot can then be released.
    The data is visible after a `tw.await_stores`, or once the kernel has ended. All threads of
    the role's replica run the op together.

    The tile is a matrix of 16- or 32-bit elements, and is contiguous along the same dimension
    as the memref.

    ```mlir
    !sums = !tw.shared<[256, 32], f32>
    func.func @add(%sums: !sums, %all: memref<?x?xf32>, %row: i32, %column: i32) {
      tw.shared.copy add %sums, %all[%row, %column] : !sums, memref<?x?xf32>
      return
    }
    ```
  }];
  let arguments = (ins
    Arg<TW_Shared, "tile of a taken slot">:$tile,
    Arg<AnyStridedMemRef, "array to write to", [MemWrite]>:$memref,
    Arg<Variadic<I32>, "position of the tile's first element">:$indices,
    Arg<Optional<I32>, "first row of the memref that is not written">:$row_end,
    Arg<UnitAttr, "whether to add, as in `tw.store`">:$add);
  let assemblyFormat = [{
    (`add` $add^)? $tile `,` $memref `[` $indices `]` (`until` $row_end^)? attr-dict
    `:` qualified(type($tile)) `,` type($memref)
  }];
  let hasCanonicalizeMethod = 1;
  let hasVerifier = 1;
}

def TW_SharedNarrowOp : TW_Op<"shared.narrow", [Pure, AllTypesMatch<["tile", "result"]>]> {
  let summary = "let MMAs leave out the last rows of an operand";
  let description = [{
    Returns the same tile, for MMAs that need only its first `rows` rows, a signed count.
    Each later row then adds either its products or nothing.

    That saves time where the rows run along the N of the instruction: for the A of an
    accumulator in `#tw.wgmma<transposed>`, or else for a `transposed` B. On Hopper such an
    MMA rounds its width up to a multiple of `step`, and has code for each width.

    ```mlir
    !a = !tw.shared<[256, 64], bf16>
    func.func @last_rows(%a: !a, %rows: i32) -> !a {
      %few = tw.shared.narrow %a to %rows step 32 : !a
      return %few : !a
    }
    ```
  }];
  let arguments = (ins
    Arg<TW_Shared, "matrix of a taken slot">:$tile,
    Arg<I32, "number of rows that matter">:$rows,
    Arg<I64Attr, "multiple of 8 by which widths differ">:$step);
  let results = (outs TW_Shared:$result);
  let assemblyFormat = [{
    $tile `to` $rows `step` custom<Size>($step) attr-dict `:` qualified(type($tile))
  }];
  let hasVerifier = 1;
}

def TW_SharedClearOp : TW_Op<"shared.clear", [TW_InRole, TW_Advances, TW_Collective]> {
  let summary = "set rows of a slot's tile to zero";
  let description = [{
    Clears a tile from `first_row` to `row_end`, or to its own end, so that a NaN there
    cannot reach an MMA. Both are signed, and count the columns of a column-major tile.
    All threads of the role's replica run the op together, and only that
    replica may rely on it. It costs one comparison if no row is cleared.
  }];
  let arguments = (ins
    Arg<TW_Shared, "tile of a taken slot">:$tile,
    Arg<I32, "first row to clear">:$first_row,
    Arg<Optional<I32>, "first row that stays">:$row_end);
  let builders = [OpBuilder<(ins "::mlir::Value":$tile, "::mlir::Value":$firstRow), [{
    build($_builder, $_state, tile, firstRow, /*row_end=*/::mlir::Value());
  }]>];
  let assemblyFormat = [{
    $tile `from` $first_row (`to` $row_end^)? attr-dict `:` qualified(type($tile))
  }];
  let hasVerifier = 1;
}

#endif // TILEWORK_DIALECT_TW_IR_SHAREDOPS_TD
