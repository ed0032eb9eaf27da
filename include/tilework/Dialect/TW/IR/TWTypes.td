//===- TWTypes.td - Types of the tw dialect ----------------*- tablegen -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_DIALECT_TW_IR_TWTYPES_TD
#define TILEWORK_DIALECT_TW_IR_TWTYPES_TD

include "tilework/Dialect/TW/IR/TWBase.td"

def TW_Tile : Type<CPred<"::mlir::tw::isTile($_self)">,
                   "register tile (a tensor with a tw layout)",
                   "::mlir::RankedTensorType">;

def TW_SumTile : Type<And<[TW_Tile.predicate,
    CPred<"::mlir::getElementTypeOrSelf($_self).isF32()">]>,
    "register tile of f32", "::mlir::RankedTensorType">;

class TW_Array<string element, string builder> : Type<
    CPred<"$_self == ::mlir::MemRefType::get({::mlir::ShapedType::kDynamic}, "
          "::mlir::Builder($_self.getContext())." # builder # "())">,
    "memref<?x" # element # ">", "::mlir::MemRefType">,
    BuildableType<"::mlir::MemRefType::get({::mlir::ShapedType::kDynamic}, "
                  "$_builder." # builder # "())">;

def TW_Counters : TW_Array<"i32", "getI32Type">;
def TW_Partials : TW_Array<"f32", "getF32Type">;

def TW_Schedule : TW_Type<"Schedule", "schedule"> {
  let summary = "schedule";
  let description = "A scheduler applied to one problem.";
}

def TW_Work : TW_Type<"Work", "work"> {
  let summary = "work item";
  let description = [{
    One step of a CTA through a schedule: a tile and a range of K, or the end.
  }];
}

def TW_RowScales : TW_Type<"RowScales", "row_scales"> {
  let summary = "row scales";
  let description = [{
    One `f32` factor for each row of a tile, in the registers of each warp. In
    `!tw.row_scales<64>`, row `r` lies in register `r / W` of lane `r % W`, where W
    is the target's warp size. With `, enabled = false` all rows have one factor,
    and no op loads or shuffles.
  }];
  let parameters = (ins "int64_t":$rows, "bool":$enabled);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
}

def TW_QBuffer : TW_Type<"QBuffer", "q_buffer"> {
  let summary = "Q buffer";
  let description = [{
    An MMA operand that stays in registers for many MMAs, like attention's Q.
    `!tw.q_buffer<[64, 128], 32, !fragment>` has 64 rows and a depth of 128, in
    strips of 32; a last, short strip is filled with zeros. `!fragment` is the
    register tile that one MMA instruction takes, and its layout is the buffer's:
    `tensor<64x16xbf16, #tw.wgmma>` for `wgmma`. A thread holds its fragments of
    these tiles by strip, then by K step, then by block of rows.

    With `, groups [M, N]` before the `>`, the buffer spans M x N waves or
    warpgroups, and its rows are divided into M runs. Wave `w` holds run `w / N`,
    so the waves along N hold copies.
  }];
  let parameters = (ins ArrayRefParameter<"int64_t">:$shape, "int64_t":$strip,
                        "::mlir::RankedTensorType":$fragment,
                        "int64_t":$groupsAlongM, "int64_t":$groupsAlongN);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    ::mlir::Type getElementType() const { return getFragment().getElementType(); }
    int64_t getNumStrips() const {
      return ::llvm::divideCeilSigned(getShape()[1], getStrip());
    }
    int64_t getStepsPerStrip() const { return getStrip() / getFragment().getDimSize(1); }
    int64_t getRowsPerGroup() const { return getShape()[0] / getGroupsAlongM(); }
    RegisterLayout getLayout() const;
    bool isWgmmaOperand() const;
  }];
}

def TW_Shared : TW_Type<"Shared", "shared"> {
  let summary = "shared tile";
  let description = [{
    A matrix in shared memory: `!tw.shared<[128, 64], bf16>`, with `, column`
    before the `>` if it is column-major. It is stored with the widest swizzle,
    of 128, 64 or 32 bytes, that divides its contiguous extent. The other extent
    is a multiple of 8.

    Elements have 4, 8, 16 or 32 bits. Those of 4 bits are packed, the first of each
    pair in the low half of its byte. `!tw.shared<[128], f32>` is a vector, such as one
    of scales; it spans a multiple of 16 bytes.
  }];
  let parameters = (ins ArrayRefParameter<"int64_t">:$shape,
                        "::mlir::Type":$elementType, "Major":$major);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// Returns the dimension along which elements are adjacent.
    unsigned getContiguousDim() const {
      return getMajor() == Major::Row && !isVector() ? 1 : 0;
    }
    bool isVector() const { return getShape().size() == 1; }
    /// Returns the element type of the arrays that fill the tile.
    ::mlir::Type getSourceElementType() const;
    SharedLayout getLayout() const;
  }];
}

def TW_Ring : TW_Type<"Ring", "ring"> {
  let summary = "ring";
  let description = [{
    A multistage producer-consumer buffer in shared memory. `!tw.ring<4, [!a, !b]>`
    has four slots, each with one tile of type `!a` and one of type `!b`. Each slot
    of `!tw.ring<2, i32>` holds a message: an integer, or a vector of up to 32.

    The slots of `!tw.ring<2, !tw.pending<...>>` lie in tensor memory. Each holds an
    accumulator, on its way from `tw.mma.send` to `tw.mma.receive`.
  }];
  let parameters = (ins "int64_t":$stages,
                        ArrayRefParameter<"SharedType">:$tiles,
                        OptionalParameter<"::mlir::Type">:$message);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// Whether a slot has a tile of that kind.
    bool hasMatrices() const;
    bool hasVectors() const;
    /// Returns the accumulator that a slot holds, or null.
    ::mlir::RankedTensorType getSum() const;
  }];
}

class TW_RingOf<string contents, list<string> tests> : ConfinedType<TW_Ring,
    !foreach(test, tests, CPred<"::llvm::cast<::mlir::tw::RingType>($_self)." # test>),
    "ring of " # contents, "::mlir::tw::RingType">;
def TW_TileRing : TW_RingOf<"tiles", ["getMessage() == nullptr"]>;
def TW_MessageRing : TW_RingOf<"messages", ["getMessage() != nullptr", "getSum() == nullptr"]>;
def TW_SumRing : TW_RingOf<"accumulators", ["getSum() != nullptr"]>;

def TW_Slot : TW_Type<"Slot", "slot"> {
  let summary = "ring slot";
  let description = "The right to read one slot of a ring, until its release.";
}

def TW_OpenSlot : TW_Type<"OpenSlot", "open_slot"> {
  let summary = "open ring slot";
  let description = "The right to write one slot of a ring, until its commit.";
}

def TW_Pending : TW_Type<"Pending", "pending"> {
  let summary = "pending accumulator";
  let description = [{
    An accumulator that an MMA may still be writing. Exactly one
    `tw.mma`, `tw.await` or `tw.mma.send` consumes it, so no op can read an unfinished sum.
  }];
  let parameters = (ins "::mlir::RankedTensorType":$tile);
  let assemblyFormat = "`<` $tile `>`";
  let genVerifyDecl = 1;
}

#endif // TILEWORK_DIALECT_TW_IR_TWTYPES_TD
