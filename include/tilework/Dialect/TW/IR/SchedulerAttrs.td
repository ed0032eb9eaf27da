//===- SchedulerAttrs.td - Schedulers and their parts ------*- tablegen -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_DIALECT_TW_IR_SCHEDULERATTRS_TD
#define TILEWORK_DIALECT_TW_IR_SCHEDULERATTRS_TD

include "tilework/Dialect/TW/IR/TWBase.td"
include "tilework/Dialect/TW/IR/TWInterfaces.td"

def TW_SchedulerAttr : TW_Attr<"Scheduler", "scheduler"> {
  let summary = "how tiles are handed to CTAs";
  let description = [{
    A list of `key = value` pairs in any order; see the scheduler guide for the
    keys. A part is written without its `#tw.` prefix, or in full if another
    dialect defines it.

    ```mlir
    #banded = #tw.scheduler<order = swizzle<8>, cluster = [2, 1]>
    ```
  }];
  let parameters = (ins
    "DispatchAttrInterface":$dispatch,
    OptionalParameter<"::mlir::Attribute", "null for the space's default">:$order,
    "ClusterShape":$cluster);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
}

//===----------------------------------------------------------------------===//
// Spaces
//===----------------------------------------------------------------------===//

def TW_MatmulSpaceAttr : TW_Attr<"MatmulSpace", "matmul",
    [DeclareAttrInterfaceMethods<TW_SpaceAttrInterface>]> {
  let summary = "space: the output tiles of a matrix product";
  let description = [{
    Takes the operands M, N and K, and a tile of three sizes. If the tiles do
    not fill whole clusters, the rest of a cluster gets padding items that lie
    outside the matrix.
  }];
}

//===----------------------------------------------------------------------===//
// Orders
//===----------------------------------------------------------------------===//

class TW_MatrixOrder<string name, string mnemonic> : TW_Attr<name, mnemonic,
    [DeclareAttrInterfaceMethods<TW_MatrixOrderAttrInterface>]>;

def TW_AlongNAttr : TW_MatrixOrder<"AlongN", "along_n"> {
  let summary = "order: consecutive items step along N";
}

def TW_AlongMAttr : TW_MatrixOrder<"AlongM", "along_m"> {
  let summary = "order: consecutive items step along M";
}

class TW_BandedOrder<string name, string mnemonic>
    : TW_MatrixOrder<name, mnemonic> {
  let parameters = (ins "int64_t":$band);
  let assemblyFormat = "`<` custom<Size>($band) `>`";
  let genVerifyDecl = 1;
}

def TW_SwizzleAttr : TW_BandedOrder<"Swizzle", "swizzle"> {
  let summary = "order: bands of tile rows";
  let description = [{
    `swizzle<G>` walks bands of `G` tile rows, down each column of a band, so
    that the CTAs of one wave share operands in L2. The last band may be short.
    `G` is rounded up to whole clusters.
  }];
}

def TW_SwizzleNAttr : TW_BandedOrder<"SwizzleN", "swizzle_n"> {
  let summary = "order: bands of tile columns";
  let description = [{
    `swizzle_n<G>` is `swizzle<G>` with rows and columns exchanged.
  }];
}

//===----------------------------------------------------------------------===//
// Dispatches
//===----------------------------------------------------------------------===//

class TW_Dispatch<string name, string mnemonic> : TW_Attr<name, mnemonic,
    [DeclareAttrInterfaceMethods<TW_DispatchAttrInterface>]>;

def TW_PersistentAttr : TW_Dispatch<"Persistent", "persistent"> {
  let summary = "dispatch: worker x of G takes items x, x + G, ...";
  let description = [{
    Launches no more workers than are resident at once.
  }];
}

def TW_TransientAttr : TW_Dispatch<"Transient", "transient"> {
  let summary = "dispatch: one item per worker";
}

#endif // TILEWORK_DIALECT_TW_IR_SCHEDULERATTRS_TD
