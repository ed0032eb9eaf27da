//===- AccessOps.td - Tiles to and from arrays -------------*- tablegen -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_DIALECT_TW_IR_ACCESSOPS_TD
#define TILEWORK_DIALECT_TW_IR_ACCESSOPS_TD

include "tilework/Dialect/TW/IR/TWOpBase.td"

def TW_LoadOp : TW_Op<"load"> {
  let summary = "read a tile from memory, each thread its own elements";
  let description = [{
    Reads the tile whose first element is at the indices. The tile spans the
    last dimensions of the memref, which may have any strides. Elements outside
    the memref read as zero.

    A thread reads each run of its layout with accesses of up to 16 bytes, as wide as
    the address and the strides allow at run time.

    ```mlir
    !tile = tensor<4x32xf32, #tw.cyclic<32>>
    func.func @copy(%from: memref<?x?xf32>, %to: memref<?x?xf32>, %i: i32, %j: i32) {
      %tile = tw.load %from[%i, %j] : memref<?x?xf32> -> !tile
      tw.store %tile, %to[%i, %j] : !tile, memref<?x?xf32>
      return
    }
    ```
  }];
  let arguments = (ins
    Arg<AnyStridedMemRef, "array to read", [MemRead]>:$memref,
    Arg<Variadic<I32>, "position of the tile's first element">:$indices);
  let results = (outs TW_Tile:$tile);
  let assemblyFormat = [{
    $memref `[` $indices `]` attr-dict `:` custom<LoadedType>(type($memref))
    `->` type($tile)
  }];
  let hasVerifier = 1;
}

class TW_StoreOpBase<string mnemonic, list<Trait> traits = []>
    : TW_Op<mnemonic, traits # [AttrSizedOperandSegments]> {
  dag place = (ins
    Arg<TW_Tile, "tile to write">:$tile,
    Arg<AnyStridedMemRef, "array to write to", [MemWrite]>:$memref,
    Arg<Variadic<I32>, "position of the tile's first element">:$indices,
    Arg<Optional<I32>, "first row of the memref that is not written">:$row_end);
  let hasVerifier = 1;
}

def TW_StoreOp : TW_StoreOpBase<"store"> {
  let summary = "write a tile to memory, each thread its own elements";
  let description = [{
    The converse of `tw.load`. Elements outside the memref are dropped. So are
    the rows from `until` on, counted along the tile's first dimension.

    With `add`, each element is added to the array's atomically, in no fixed order. It is
    an `f16`, `bf16`, `f32`, `f64`, `i32` or `i64`. A GPU may flush subnormal `f32`s.
  }];
  let arguments = !con(place, (ins TW_Flag:$add));
  let assemblyFormat = [{
    (`add` $add^)? $tile `,` $memref `[` $indices `]` (`until` $row_end^)? attr-dict
    `:` type($tile) `,` type($memref)
  }];
}

def TW_StoreAsyncOp : TW_StoreOpBase<"store_async", [TW_InRole, TW_Collective]> {
  let summary = "write a tile to memory asynchronously";
  let description = [{
    Like `tw.store`, but each warp stages its rows in shared memory, in strips,
    and TMA, where it is used, writes them out while the role continues. The data is
    visible after a `tw.await_stores`, or once the kernel has ended. The lanes of a warp run the op together,
    with the same indices.

    The tile has the `#tw.wgmma` layout and elements of 16 or 32 bits. The
    memref is a kernel argument that meets the rules given at `tw.ring.fill`.
    Indices must not be negative, and `until` needs a row-major memref.

    `interleave P` is the converse of that op's. `until` still counts the rows of a
    matrix. TMA writes only if P divides 16, or is a multiple of it.

    `add` is that of `tw.store`. TMA then adds whole strips.

    ```mlir
    !tile = tensor<64x64xf16, #tw.wgmma>
    func.func @write(%tile: !tile, %C: memref<?x?xf16>, %m: i32, %n: i32) {
      tw.store_async %tile, %C[%m, %n] : !tile, memref<?x?xf16>
      return
    }
    ```
  }];
  let arguments = !con(place, (ins TW_Interleave:$interleave, TW_Flag:$add));
  let assemblyFormat = [{
    (`add` $add^)? $tile `,` $memref `[` $indices `]` (`until` $row_end^)?
    (`interleave` custom<Size>($interleave)^)? attr-dict `:` type($tile) `,` type($memref)
  }];
  let hasCanonicalizeMethod = 1;
}

def TW_AwaitStoresOp : TW_Op<"await_stores", [TW_InRole, TW_Collective, TW_Synchronizes]> {
  let summary = "wait for this warp's asynchronous stores";
  let description = [{
    Blocks until each `tw.store_async` and `tw.shared.copy` of the warp has written its data.
    That then counts as written by the warp's own threads, so a barrier or a lock passes it on.
    The lanes of a warp run the op together.
  }];
  let assemblyFormat = "attr-dict";
}

class TW_IndexedOp<string mnemonic, string verb, SideEffect effect>
    : TW_Op<mnemonic, [AttrSizedOperandSegments]> {
  dag place = (ins
    Arg<AnyStridedMemRef, "array to " # verb, [effect]>:$memref,
    Arg<Variadic<I32>, "position from which rows and columns count">:$indices,
    Arg<TW_Tile, "for each row of the tile, its row in the array">:$rows,
    Arg<Optional<I32>, "number of rows that take part; all if absent">:$count);
  let hasVerifier = 1;
}

def TW_GatherOp : TW_IndexedOp<"gather", "read", MemRead> {
  let summary = "read a tile whose rows lie anywhere in an array";
  let description = [{
    Like `tw.load`, but from the indices `[i, j]` row `r` of the tile is row
    `i + rows[r]` of the array. `rows` is an `i32` tile in the `#tw.rows` of the tile's
    layout. With `first N`, the rows from the signed N on are zero, whatever their index.

    The index of any other row must lie inside the array. The emulator reports one that
    does not; on a GPU its row is zero.

    ```mlir
    #layout = #tw.blocked<[16, 8], 8>
    !ids = tensor<32xi32, #tw.rows<#layout>>
    !tile = tensor<32x64xf16, #layout>
    func.func @permute(%X: memref<?x?xf16>, %Y: memref<?x?xf16>, %from: !ids, %to: !ids, %n: i32) {
      %zero = arith.constant 0 : i32
      %tile = tw.gather %X[%zero, %zero] rows %from first %n : memref<?x?xf16>, !ids -> !tile
      tw.scatter %tile, %Y[%zero, %zero] rows %to first %n : !tile, memref<?x?xf16>, !ids
      return
    }
    ```
  }];
  let arguments = place;
  let results = (outs TW_Tile:$tile);
  let assemblyFormat = [{
    $memref `[` $indices `]` `rows` $rows (`first` $count^)? attr-dict
    `:` type($memref) `,` type($rows) `->` type($tile)
  }];
}

def TW_ScatterOp : TW_IndexedOp<"scatter", "write to", MemWrite> {
  let summary = "write each row of a tile to its own place in an array";
  let description = [{
    The converse of `tw.gather`. A row that does not take part, or whose index lies
    outside the array, is not written. Two rows may have the same index only with `add`,
    which is that of `tw.store`.
  }];
  let arguments = !con((ins Arg<TW_Tile, "tile to write">:$tile), place, (ins TW_Flag:$add));
  let assemblyFormat = [{
    (`add` $add^)? $tile `,` $memref `[` $indices `]` `rows` $rows (`first` $count^)? attr-dict
    `:` type($tile) `,` type($memref) `,` type($rows)
  }];
}

#endif // TILEWORK_DIALECT_TW_IR_ACCESSOPS_TD
