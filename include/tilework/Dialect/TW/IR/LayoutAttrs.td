//===- LayoutAttrs.td - Layouts of tiles -------------------*- tablegen -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_DIALECT_TW_IR_LAYOUTATTRS_TD
#define TILEWORK_DIALECT_TW_IR_LAYOUTATTRS_TD

include "mlir/IR/EnumAttr.td"
include "mlir/IR/TensorEncoding.td"
include "tilework/Dialect/TW/IR/TWBase.td"
include "tilework/Dialect/TW/IR/TWInterfaces.td"

class TW_LayoutAttr<string name, string mnemonic> : TW_Attr<name, mnemonic, [
    DeclareAttrInterfaceMethods<TW_LayoutAttrInterface, ["getUnitShape"]>,
    DeclareAttrInterfaceMethods<VerifiableTensorEncoding>]> {
  let extraClassDefinition = [{
    ::llvm::LogicalResult $cppClass::verifyEncoding(
        ::llvm::ArrayRef<int64_t> shape, ::mlir::Type elementType,
        ::llvm::function_ref<::mlir::InFlightDiagnostic()> emitError) const {
      return verifyTile(*this, shape, elementType, emitError);
    }
  }];
}

def TW_WgmmaLayoutAttr : TW_LayoutAttr<"WgmmaLayout", "wgmma"> {
  let summary = "the accumulator layout of a warpgroup's tensor cores";
  let description = [{
    Spreads an M x N tile over 128 threads; 64 divides M and 8 divides N. In
    each block of 64 rows, warp `w` holds rows `16w` to `16w + 15`. Lane `l`
    holds rows `l / 4` and `l / 4 + 8` of those, and in each block of 8 columns
    the columns `2 * (l % 4)` and the next.

    `#tw.wgmma<transposed>` exchanges rows and columns. An MMA into such a
    tile runs with its operands swapped, so that M can be as small as 8.
    `#tw.wgmma<transposed = #flag>` lets a parameter decide.

    With `band = 32`, as in `#tw.wgmma<transposed, band = 32>`, a warp holds 32
    consecutive rows of each 128, and not 16 of each 64. That is how it reads a sum
    that `tcgen05` has computed with M = 128, at full rate. The registers are those of
    two blocks of 64 rows, each one `16x256b` load.
  }];
  let parameters = (ins "bool":$transposed, "int64_t":$band);
  let builders = [AttrBuilder<(ins "bool":$transposed), [{
    return $_get($_ctxt, transposed, kBlockBand);
  }]>];
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// A thread's registers come in blocks, of which its warp holds this many rows.
    static constexpr int64_t kBlockBand = 16, kBlockRows = 4 * kBlockBand;
    /// Returns the rows that the bands of the four warps cover.
    int64_t getHeight() const { return 4 * getBand(); }
    /// Returns the first row of the first warp in a block of registers.
    int64_t locateBlock(int64_t block) const {
      int64_t row = block * kBlockBand;
      return row / getBand() * getHeight() + row % getBand();
    }
  }];
}

def TW_MfmaLayoutAttr : TW_LayoutAttr<"MfmaLayout", "mfma"> {
  let summary = "the layouts of AMD's matrix cores";
  let description = [{
    `#tw.mfma<R, V>` spreads a tile over a wave of 64 lanes, in blocks of `R`
    rows, 16 or 32. Lane `l` holds row `l % R` of each block. The columns go
    round-robin, in runs of `V`, to the `64 / R` lanes of a row.

    An accumulator has runs of 4. An operand that is read from memory has runs of
    16 bytes; an accumulator can be one too, once it is rounded.
  }];
  let parameters = (ins "int64_t":$rows, "int64_t":$run);
  let assemblyFormat = "`<` custom<Size>($rows) `,` custom<Size>($run) `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    static constexpr int64_t kLanes = 64, kAccumulatorRun = 4;
    int64_t getLanesPerRow() const { return kLanes / getRows(); }
    /// Returns the length of a lane's operand fragment in one MMA instruction.
    static int64_t getFragmentLength(::mlir::Type element) {
      return element.isFloat(8) ? 32 : 8;
    }
  }];
}

class TW_LinesLayoutAttr<string name, string line> : TW_LayoutAttr<name, line # "s"> {
  let summary = "one value for each " # line # " of a tile";
  let parameters = (ins "::mlir::Attribute":$parent);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
}

def TW_RowsLayoutAttr : TW_LinesLayoutAttr<"RowsLayout", "row"> {
  let description = [{
    All threads that hold elements of a row hold its value. `#tw.rows` goes with
    `#tw.wgmma`, and `#tw.rows<#layout>` with any other layout of a matrix.
  }];
}

def TW_ColumnsLayoutAttr : TW_LinesLayoutAttr<"ColumnsLayout", "column"> {
  let description = "Like `#tw.rows`, along the other dimension.";
}

def TW_CyclicLayoutAttr : TW_LayoutAttr<"CyclicLayout", "cyclic"> {
  let summary = "the last dimension distributed round-robin over threads";
  let description = [{
    `#tw.cyclic<T>` gives thread `t` of `T` the elements whose last coordinate
    is `t` modulo `T`, in row-major order.
  }];
  let parameters = (ins "int64_t":$threads);
  let assemblyFormat = "`<` custom<Size>($threads) `>`";
  let genVerifyDecl = 1;
}

def TW_Major : I32Enum<"Major", "storage order of a matrix", [
    I32EnumCase<"Row", 0, "row">, I32EnumCase<"Column", 1, "column">]> {
  let cppNamespace = "::mlir::tw";
}

def TW_MajorAttr : EnumAttr<TW_Dialect, TW_Major, "major"> {
  let description = [{
    Whether the elements of a row (`#tw.major<row>`) or of a column are adjacent
    in memory. One parameter of this kind can set the order of an operand and of
    its shared tiles.
  }];
  let assemblyFormat = "`<` $value `>`";
}

def TW_BlockedLayoutAttr : TW_LayoutAttr<"BlockedLayout", "blocked"> {
  let summary = "runs of adjacent elements, over a grid of threads";
  let description = [{
    `#tw.blocked<[16, 8], 4>` lays 16 x 8 threads over a tile, in row-major order, and
    gives each a run of 4 elements of a row. That covers 16 x 32, and repeats over a
    larger tile. Runs of 16 bytes give the widest loads and stores.

    The grid has the tile's rank. With `, column` before the `>`, the runs and
    neighboring threads go along the first dimension.
  }];
  let parameters = (ins ArrayRefParameter<"int64_t">:$threads, "int64_t":$run, "Major":$major);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
}

#endif // TILEWORK_DIALECT_TW_IR_LAYOUTATTRS_TD
