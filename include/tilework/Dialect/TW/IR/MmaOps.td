//===- MmaOps.td - Asynchronous MMAs -----------------------*- tablegen -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_DIALECT_TW_IR_MMAOPS_TD
#define TILEWORK_DIALECT_TW_IR_MMAOPS_TD

include "tilework/Dialect/TW/IR/TWOpBase.td"

def TW_MmaZeroOp : TW_NamedOp<"mma.zero", ["zero"], [TW_InRole]> {
  let summary = "a zero accumulator";
  let description = [{
    Starts a chain of `tw.mma` ops. The first of them overwrites the registers,
    so they need no clearing. Awaiting the value itself gives zeros.
  }];
  let results = (outs
    Res<TW_Pending, "accumulator that counts as zero", [MemAlloc<TW_PipelineState>]>:$sum);
  let assemblyFormat = "attr-dict `:` qualified(type($sum))";
}

def TW_MmaOp : TW_NamedOp<"mma", ["sum"], [TW_InRole, InferTypeOpAdaptor, TW_Advances, TW_Collective]> {
  let summary = "start an asynchronous matrix multiply-accumulate (MMA)";
  let description = [{
    Starts `acc + a * b` on the tensor cores. `a` is M x K.
    `b` is K x N, or N x K if `transposed`. Both are `f16`, both `bf16` or both
    `f8E4M3FN`, and K spans a multiple of 32 bytes. Hopper needs 8-bit operands to
    be contiguous along K, and sums them with only about 14 bits of precision.
    `acc` is an `f32` tile with the `#tw.wgmma` layout, pending or
    not. The four warps of a role's replica run the op together. Only with `wgmma` or
    `tcgen05` does it return before the MMA is done.

    `a` may also be in registers, as a Q buffer or an untransposed `#tw.wgmma`
    tile of 16-bit floats. It then has the rows of the accumulator, and neither has
    `band = 32`. The MMA keeps those registers until it is done, so a loop may compute its
    next `a` at once.

    `tw-derive-waits` sets `tw.operand_waits` if `a` is in registers. It is empty if
    the MMA is always done before the next step of a loop, and before control flow
    passes on a value like `a`. Otherwise the MMA runs as one commit group for each
    entry, which is the number of commit groups that may still run when that one's
    registers of `a` are overwritten. Without the attribute, the op first waits for
    all earlier MMAs.

    On AMD's matrix cores one wave runs the op, and needs no role. `acc` has the
    layout `#tw.mfma<R, 4>`. `a` and a transposed `b` are tiles or Q buffers in
    registers, with one layout `#tw.mfma<R, V>`.

    An accumulator smaller than M x N holds the subtile with the index `part`.
    Subtiles are numbered in row-major order.

    With `cta_group 2`, the two CTAs of a pair run one `tcgen05` MMA together, so both must
    reach the op equally often. They share `b`, or `a` if the accumulator's layout is
    transposed: the CTA of rank 0 holds the first half of its N or M, and the other the
    second. Each CTA has its own other operand and accumulator, with 128 rows along the
    layout's M. Those are a tile with `band = 32`, or else the 64 rows of each of two
    replicas that have `a` in registers, and that then run the op together too.

    ```mlir
    !a = !tw.shared<[128, 64], bf16>
    !b = !tw.shared<[256, 64], bf16>
    !acc = tensor<64x256xf32, #tw.wgmma>
    !due = !tw.pending<!acc>
    func.func @half(%a: !a, %b: !b, %half: i32) -> !acc {
      %zero = tw.mma.zero : !due
      %sum = tw.mma %a, %b transposed into %zero part %half : !a, !b, !due
      %acc = tw.await %sum : !due
      return %acc : !acc
    }
    ```
  }];
  let arguments = (ins
    Arg<AnyTypeOf<[TW_Shared, TW_Tile, TW_QBuffer]>, "A operand, M x K">:$a,
    Arg<AnyTypeOf<[TW_Shared, TW_Tile, TW_QBuffer]>, "B operand, K x N or N x K">:$b,
    Arg<UnitAttr, "whether `b` is N x K">:$transposed,
    Arg<AnyTypeOf<[TW_Pending, TW_Tile]>, "accumulator to add to">:$acc,
    Arg<Optional<I32>, "index of the subtile that `acc` holds">:$part,
    TW_NewProp<I64Prop, "1", 4>:$cta_group);
  let results = (outs Res<TW_Pending, "updated accumulator, readable after `tw.await`">:$sum);
  let assemblyFormat = [{
    $a `,` $b (`transposed` $transposed^)? `into` $acc (`part` $part^)?
    (`cta_group` custom<Size>($cta_group)^)? attr-dict `:` type($a) `,` type($b) `,` type($acc)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::RankedTensorType getTileType() { return getType().getTile(); }
    /// Returns the dimension of `b` that is summed over.
    unsigned getSummedDimOfB() { return getTransposed() ? 1 : 0; }
    /// These count only the rows that one warpgroup or wave holds.
    std::array<int64_t, 2> getShapeOfA();
    std::array<int64_t, 2> getShapeOfB();
    ::mlir::Type getElementType();
    /// Returns true if `wgmma` reads `a` from registers while it runs.
    bool readsRegistersInFlight();
    ::llvm::ArrayRef<int32_t> getOperandWaits();
    void setOperandWaits(::llvm::ArrayRef<int32_t> waits);
    /// Returns the K of one instruction of a warpgroup.
    int64_t getInstructionDepth() { return getElementType().isFloat(8) ? 32 : 16; }
    /// Returns M and N of the whole MMA, over all subtiles.
    std::array<int64_t, 2> getProductShape();
    /// Returns true if the replicas of a role run the op together.
    bool spansReplicas();
  }];
}

def TW_SettleOp : TW_NamedOp<"settle", ["settled"],
                             [TW_InRole, TW_Advances, AllTypesMatch<["tile", "result"]>]> {
  let summary = "optimization barrier: keep a tile's computation above this point";
  let description = [{
    Returns the `f32` tile unchanged, and costs at most a branch. Compilers sink
    arithmetic to its first use. Before a `tw.await`, this op keeps the arithmetic
    above the wait, where it overlaps the MMA.
  }];
  let arguments = (ins Arg<TW_SumTile, "tile to compute before this point">:$tile);
  let results = (outs Res<TW_SumTile, "the same values">:$result);
  let assemblyFormat = "$tile attr-dict `:` type($tile)";
}

def TW_AwaitOp : TW_NamedOp<"await", ["acc"], [TW_InRole, TW_Advances, TW_Collective,
    TypesMatchWith<"the result is the pending tile", "sum", "tile",
                   "::llvm::cast<::mlir::tw::PendingType>($_self).getTile()">]> {
  let summary = "wait for an MMA";
  let description = [{
    Blocks until the MMA is done and returns its accumulator. The threads that ran
    the MMA run this op together. `tw-derive-waits` sets `in_flight`; without it
    the op waits for all MMAs.
  }];
  let arguments = (ins
    Arg<TW_Pending, "accumulator to wait for">:$sum,
    Arg<OptionalAttr<ConfinedAttr<I32Attr, [IntNonNegative]>>,
        "later MMAs that may keep running">:$in_flight);
  let results = (outs Res<TW_Tile, "finished accumulator">:$tile);
  let assemblyFormat = [{
    $sum (`in_flight` $in_flight^)? attr-dict `:` qualified(type($sum))
  }];
}

def TW_MmaSendOp : TW_Op<"mma.send", [TW_InRole, TW_FillsSlot, TW_Collective, TW_Synchronizes,
    TypesMatchWith<"the accumulator has the type of the ring's slots", "ring", "sum",
                   "::llvm::cast<::mlir::tw::RingType>($_self).getMessage()">]> {
  let summary = "hand an accumulator in tensor memory to another role";
  let description = [{
    Takes the place of a `tw.await`, and does not wait: the ring's consumers get the sum
    when its MMAs are done. The `tw.mma.zero` that starts the sum blocks until the
    ring's next slot is free, and the MMAs write straight into that slot. So a role has one
    sum of each ring under way at a time. With two slots, an epilogue overlaps the MMAs of
    the next tile.

    A role that sends has one warp, and holds no tile in registers. Its releases take effect
    when its earlier MMAs are done, with or without `after`. The op needs `tcgen05`, for which
    `tw-offload-mmas` makes such a role from a plain consumer.

    In a pair, only the first CTA's sender waits for slots. So a ring of matrices that it
    takes has no other consumer, `tw.ring.fill` fills it, and only MMAs use its tiles.

    ```mlir
    !a = !tw.shared<[128, 64], bf16>
    !due = !tw.pending<tensor<128x128xf32, #tw.wgmma<band = 32>>>
    !half = tensor<128x64xf32, #tw.wgmma<band = 32>>
    !sums = !tw.ring<2, !due>
    func.func @issue(%sums: !sums, %a: !a, %b: !a) {
      %zero = tw.mma.zero : !due
      %sum = tw.mma %a, %b transposed into %zero : !a, !a, !due
      tw.mma.send %sums, %sum : !sums
      return
    }
    func.func @finish(%sums: !sums, %replica: i32) -> !half {
      %half = tw.mma.receive %sums part %replica : !sums -> !half
      return %half : !half
    }
    ```
  }];
  let arguments = (ins
    Arg<TW_SumRing, "ring to fill">:$ring,
    Arg<TW_Pending, "accumulator to hand over">:$sum);
  let assemblyFormat = "$ring `,` $sum attr-dict `:` qualified(type($ring))";
}

def TW_MmaReceiveOp : TW_NamedOp<"mma.receive", ["acc"],
    [TW_InRole, TW_TakesSlot, TW_Collective, TW_Synchronizes]> {
  let summary = "wait for the next accumulator of a ring, and read it";
  let description = [{
    Blocks until the next slot's MMAs are done, loads the sum from tensor memory and releases
    the slot. A result smaller than the sum is its subtile with the row-major index `part`,
    in the same layout. Each replica of a consumer receives every slot, and its threads run
    the op together.
  }];
  let arguments = (ins
    Arg<TW_SumRing, "ring to take from">:$ring,
    Arg<Optional<I32>, "index of the subtile">:$part);
  let results = (outs Res<TW_SumTile, "finished accumulator">:$tile);
  let assemblyFormat = [{
    $ring (`part` $part^)? attr-dict `:` qualified(type($ring)) `->` type($tile)
  }];
  let hasVerifier = 1;
}

#endif // TILEWORK_DIALECT_TW_IR_MMAOPS_TD
