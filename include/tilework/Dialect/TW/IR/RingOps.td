//===- RingOps.td - Rings of shared tiles ------------------*- tablegen -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_DIALECT_TW_IR_RINGOPS_TD
#define TILEWORK_DIALECT_TW_IR_RINGOPS_TD

include "tilework/Dialect/TW/IR/TWOpBase.td"

def TW_IsMessageOfRing : TypesMatchWith<
    "the value has the type of the ring's messages", "ring", "value",
    "::llvm::cast<::mlir::tw::RingType>($_self).getMessage()">;

def TW_RingOp : TW_NamedOp<"ring", ["ring"], [HasParent<"KernelOp">]> {
  let summary = "create a ring";
  let description = [{
    The ring owns its buffers, its barriers and each role's position in it. One
    role, the producer, fills it. Every role that takes from it is a consumer and
    sees every slot, in order. A slot is refilled once all consumers have released it.

    `tw-infer-multicast` sets `cluster` to the CTAs along M and N if they multicast
    into each other's slots.

    ```mlir
    !tile = !tw.shared<[64, 64], f16>
    !ring = !tw.ring<2, [!tile]>
    tw.kernel @pass_through(%A: memref<?x?xf16>) {
      %zero = arith.constant 0 : i32
      %ring = tw.ring : !ring
      tw.role "producer" warps 1 {
        tw.ring.fill %ring with %A[%zero, %zero] : !ring, memref<?x?xf16>
      }
      tw.role "consumer" warps 4 {
        %slot, %tile = tw.ring.take %ring : !ring
        tw.ring.release %slot
      }
    }
    ```
  }];
  let arguments = (ins
    Arg<OptionalAttr<DenseI64ArrayAttr>, "CTAs along M and N that multicast">:$cluster);
  let results = (outs
    Res<TW_Ring, "the ring, with all slots free", [MemAlloc<TW_PipelineState>]>:$ring);
  let assemblyFormat = [{
    (`cluster` custom<Sizes>($cluster)^)? attr-dict `:` qualified(type($ring))
  }];
  let hasVerifier = 1;
}

def TW_RingFillOp : TW_Op<"ring.fill",
    [TW_InRole, TW_FillsSlot, TW_CopiesAsync, AttrSizedOperandSegments, TW_Collective]> {
  let summary = "start copying tiles into the next slot of a ring";
  let description = [{
    Blocks until the next slot is free, starts one copy for each of its tiles
    and returns. A tile spans the last two dimensions of its source, from the
    given indices; elements outside the source read as zero. All threads of the
    producer run the op together. With TMA, one of them issues the copies.
    Without it they all copy, so the producer should have four warps.

    A source is a kernel argument of rank 2 to 5 that is contiguous along the
    same dimension as its tile. The launch checks that its address and its other
    strides are multiples of 16 bytes. The index along the contiguous dimension
    must be a multiple of 16 bytes too. A source may also be a `memref.subview` that
    picks one whole matrix of such an argument; canonicalization folds it into the
    indices, so a matrix that does not exist reads as zero.

    A tile of 4-bit elements has a source of `i8`, whose indices count bytes. A vector
    spans the last dimension of its source, which may be any view of an argument, with
    any strides. The producer's threads copy it.

    With `pieces N`, each tile is gathered from N equal runs of its rows, or of
    its columns if it is column-major. Lane `l` of each warp gives the indices of
    run `l`. If N is above 32 it is a multiple of 32, and thread `t` of the role
    gives those of run `t`. Without pieces, all threads must give the same indices.
    TMA takes only up to 32 runs of a multiple of 8 lines, so the threads copy any
    others themselves.

    With `interleave P`, P consecutive matrices of a row-major source take turns
    at the rows of a tile, or of a run: from the indices `[h, i, j]`, its row `r` is
    row `i + r / P` of matrix `h + r % P`. Attention packs the query heads of a KV
    head that way.

    With `{unpadded}`, a tile's rows past the end of its source may hold any
    value. TMA takes several times longer to zero a row than to copy one.

    `{streaming = [false, true]}` says for each source whether nothing reads its
    data again soon. On Hopper, L2 then evicts it first.

    `tw-infer-multicast` sets `multicast`: for each source, 1 if the CTAs along
    M share the copy, 2 if those along N do, and 3 for both.
  }];
  let arguments = (ins
    Arg<TW_TileRing, "ring to fill",
        [MemRead<TW_PipelineState>, MemWrite<TW_PipelineState>]>:$ring,
    Arg<Variadic<AnyStridedMemRef>, "one source for each tile of a slot", [MemRead]>:$sources,
    Arg<VariadicOfVariadic<I32, "index_counts">,
        "for each source, the position of the tile's first element">:$indices,
    Arg<DenseI32ArrayAttr,
        "number of indices of each source; the syntax implies it">:$index_counts,
    Arg<DefaultValuedAttr<I64Attr, "1">,
        "number of runs that each tile is gathered from">:$pieces,
    Arg<OptionalAttr<BoolArrayAttr>,
        "for each source, whether L2 should evict its data first">:$streaming,
    Arg<UnitAttr, "whether rows past the end of a source may hold any value">:$unpadded,
    Arg<OptionalAttr<DenseI32ArrayAttr>,
        "for each source, the cluster axes that share the copy">:$multicast,
    TW_Interleave:$interleave);
  let assemblyFormat = [{
    $ring `with` custom<Sources>($sources, $indices) (`pieces` custom<Size>($pieces)^)?
    (`interleave` custom<Size>($interleave)^)?
    (`multicast` $multicast^)? attr-dict `:` qualified(type($ring)) `,` type($sources)
  }];
  let hasCanonicalizeMethod = 1;
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// Returns true if each tile is one rectangle of one matrix.
    bool copiesRectangles() { return getPieces() == 1 && getInterleave() == 1; }
    /// Returns the lines of each run of a tile.
    int64_t countLinesPerPiece(SharedType tile) {
      return tile.getLayout().lines / static_cast<int64_t>(getPieces());
    }
  }];
}

def TW_RingGatherOp : TW_Op<"ring.gather",
    [TW_InRole, TW_FillsSlot, TW_CopiesAsync, AttrSizedOperandSegments, TW_Collective]> {
  let summary = "start copying indexed rows into the next slot of a ring";
  let description = [{
    Like `tw.ring.fill`, but picks the rows of each tile as `tw.gather` does, or the
    columns of a column-major one. `lines` is an `i32` vector in any layout that spans the
    role. The threads that hold an index copy its line, with `cp.async`. Eight of them
    are best, as in `#tw.rows<#tw.blocked<[16, 8], 1>>`. It applies to every source, so an
    operand that is not gathered needs a ring of its own.

    ```mlir
    !ring = !tw.ring<4, [!tw.shared<[128, 64], bf16>]>
    !ids = tensor<128xi32, #tw.rows<#tw.blocked<[16, 8], 1>>>
    func.func @fetch(%ring: !ring, %X: memref<?x?xbf16>, %ids: !ids, %k: i32, %n: i32) {
      %zero = arith.constant 0 : i32
      tw.ring.gather %ring with %X[%zero, %k] lines %ids first %n : !ring, !ids, memref<?x?xbf16>
      return
    }
    ```
  }];
  let arguments = (ins
    Arg<TW_TileRing, "ring to fill",
        [MemRead<TW_PipelineState>, MemWrite<TW_PipelineState>]>:$ring,
    Arg<Variadic<AnyStridedMemRef>, "one source for each tile of a slot", [MemRead]>:$sources,
    Arg<VariadicOfVariadic<I32, "index_counts">,
        "for each source, the position from which rows and columns count">:$indices,
    Arg<DenseI32ArrayAttr,
        "number of indices of each source; the syntax implies it">:$index_counts,
    Arg<TW_Tile, "for each line of the tiles, its line in the sources">:$lines,
    Arg<Optional<I32>, "number of lines that take part; all if absent">:$count);
  let assemblyFormat = [{
    $ring `with` custom<Sources>($sources, $indices) `lines` $lines (`first` $count^)? attr-dict
    `:` qualified(type($ring)) `,` type($lines) `,` type($sources)
  }];
  let hasCanonicalizeMethod = 1;
  let hasVerifier = 1;
}

def TW_RingAcquireOp : TW_NamedOp<"ring.acquire", ["slot", "tile", "tile", "tile"],
    [TW_InRole, TW_FillsSlot, InferTypeOpAdaptor, TW_Synchronizes, TW_WideCollective]> {
  let summary = "wait for the next free slot of a ring, to write it";
  let description = [{
    Blocks until the next slot is free, and returns its tiles for `tw.shared.store`. Each
    warp of the producer, in all its replicas, acquires every slot, and its lanes run the op
    together. The producer may be a consumer of the ring too. A ring that is written this
    way takes no `tw.ring.fill`.

    ```mlir
    !tile = tensor<64x64xbf16, #tw.wgmma>
    !shared = !tw.shared<[64, 128], bf16>
    !ring = !tw.ring<2, [!shared]>
    func.func @hand_over(%ring: !ring, %x: !tile, %replica: i32) {
      %slot, %shared = tw.ring.acquire %ring : !ring
      tw.shared.store %x transposed, %shared part %replica : !tile, !shared
      tw.ring.commit %slot
      return
    }
    ```
  }];
  let arguments = (ins Arg<TW_TileRing, "ring to write">:$ring);
  let results = (outs
    Res<TW_OpenSlot, "handle to pass to `tw.ring.commit`">:$slot,
    Res<Variadic<TW_Shared>, "the slot's tiles">:$tiles);
  let assemblyFormat = "$ring attr-dict `:` qualified(type($ring))";
}

def TW_RingCommitOp : TW_Op<"ring.commit", [TW_InRole, TW_Collective, TW_Synchronizes]> {
  let summary = "hand a written slot to the ring's consumers";
  let description = [{
    The slot is full once all warps of the producer have committed it. Each slot is
    committed exactly once, by the lanes of each warp together. What nothing has written
    keeps what the slot held before.
  }];
  let arguments = (ins Arg<TW_OpenSlot, "slot from `tw.ring.acquire`">:$slot);
  let assemblyFormat = "$slot attr-dict";
}

def TW_RingTakeOp : TW_NamedOp<"ring.take", ["slot", "tile", "tile", "tile"],
    [TW_InRole, TW_TakesSlot, InferTypeOpAdaptor, TW_Synchronizes, TW_WideCollective]> {
  let summary = "wait for the next filled slot of a ring";
  let description = [{
    Blocks until the next slot holds its data, and returns its tiles. They stay
    readable until `tw.ring.release` gives the slot back. Each warp of a
    consumer takes every slot, and its lanes run the op together.
  }];
  let arguments = (ins Arg<TW_TileRing, "ring to take from">:$ring);
  let results = (outs
    Res<TW_Slot, "handle to pass to `tw.ring.release`">:$slot,
    Res<Variadic<TW_Shared>, "the slot's tiles">:$tiles);
  let assemblyFormat = "$ring attr-dict `:` qualified(type($ring))";
}

def TW_RingSkipOp : TW_Op<"ring.skip", [TW_InRole, TW_TakesSlot, TW_Advances, TW_Collective]> {
  let summary = "pass over a slot that another role takes";
  let description = [{
    Moves the role's position on, and neither waits nor releases. The roles that skip
    slots of a ring count as one consumer: they have equally many warps, and exactly one
    of them takes each slot. One may take a slot only once all earlier ones have been
    taken. `tw-expand-teams` adds this op, and ensures that.
  }];
  let arguments = (ins Arg<TW_TileRing, "ring to step through">:$ring);
  let assemblyFormat = "$ring attr-dict `:` qualified(type($ring))";
}

def TW_RingSendOp : TW_Op<"ring.send",
    [TW_InRole, TW_FillsSlot, TW_Collective, TW_IsMessageOfRing, TW_Synchronizes]> {
  let summary = "put a message into the next slot of a ring";
  let description = [{
    Blocks until the next slot is free, and fills it with the value that the
    producer's first thread gives. All threads of the producer run the op together.

    ```mlir
    !ring = !tw.ring<2, i32>
    tw.kernel @pass_message(%value: i32) {
      %ring = tw.ring : !ring
      tw.role "producer" warps 1 {
        tw.ring.send %ring, %value : !ring
      }
      tw.role "consumer" warps 4 {
        %received = tw.ring.receive %ring : !ring
      }
    }
    ```
  }];
  let arguments = (ins
    Arg<TW_MessageRing, "ring to fill">:$ring,
    Arg<AnyType, "message to send">:$value);
  let assemblyFormat = "$ring `,` $value attr-dict `:` qualified(type($ring))";
}

def TW_RingReceiveOp : TW_NamedOp<"ring.receive", ["value"],
    [TW_InRole, TW_TakesSlot, TW_IsMessageOfRing, TW_Synchronizes, TW_WideCollective]> {
  let summary = "wait for the next message of a ring";
  let description = [{
    Blocks until the next slot is filled, reads it and releases it. Each warp of a
    consumer takes every slot, and its lanes run the op together.
  }];
  let arguments = (ins Arg<TW_MessageRing, "ring to take from">:$ring);
  let results = (outs Res<AnyType, "message received">:$value);
  let assemblyFormat = "$ring attr-dict `:` qualified(type($ring))";
}

def TW_RingReleaseOp : TW_Op<"ring.release", [TW_InRole, TW_Collective, TW_Synchronizes]> {
  let summary = "give a slot back to its ring";
  let description = [{
    Frees the slot for the producer. Each slot is released exactly once, by
    the lanes of each warp together.

    With `after`, the slot is freed when that MMA is done, and the op does
    not wait for it. On Hopper this happens at the consumer's next such release on
    the ring, or its next `tw.await`, so the ring needs two stages.
    `tw-derive-waits` sets `in_flight`. A role that sends sums needs only one stage.

    In any other role of a pair, such a release needs an MMA on every path from the take,
    or on none. A slot that a loop carries or a branch yields needs one on every path.
  }];
  let arguments = (ins
    Arg<TW_Slot, "slot from `tw.ring.take`">:$slot,
    Arg<Optional<TW_Pending>, "result of the last MMA that reads the slot">:$after,
    Arg<OptionalAttr<ConfinedAttr<I32Attr, [IntNonNegative]>>,
        "MMAs that may still run when the previous slot is freed">:$in_flight);
  let assemblyFormat = [{
    $slot (`after` $after^)? (`in_flight` $in_flight^)? attr-dict
    (`:` qualified(type($after))^)?
  }];
  let hasVerifier = 1;
}

#endif // TILEWORK_DIALECT_TW_IR_RINGOPS_TD
