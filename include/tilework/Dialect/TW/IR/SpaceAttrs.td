//===- SpaceAttrs.td - The problems that schedules tile ----*- tablegen -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_DIALECT_TW_IR_SPACEATTRS_TD
#define TILEWORK_DIALECT_TW_IR_SPACEATTRS_TD

include "tilework/Dialect/TW/IR/SchedulerInterfaces.td"
include "tilework/Dialect/TW/IR/TWBase.td"

class TW_Space<string name, string mnemonic, list<string> overrides = [],
               list<Trait> traits = []>
    : TW_Attr<name, mnemonic,
              [DeclareAttrInterfaceMethods<TW_SpaceAttrInterface,
                   ["listOperands", "getReference"] # overrides>] # traits>;

def TW_MatmulSpaceAttr : TW_Space<"MatmulSpace", "matmul", ["describe"]> {
  let summary = "space: the output tiles of a GEMM";
  let description = [{
    Takes the operands `m`, `n` and `k`, and a tile of three sizes. If the tiles do
    not fill whole clusters, the rest of a cluster gets padding items that lie
    outside the matrix.
  }];
}

def TW_BatchedSpaceAttr : TW_Space<"BatchedSpace", "batched", ["describe", "nameTile"]> {
  let summary = "space: a batch of GEMMs of one size";
  let description = [{
    Takes `m`, `n`, `k` and `batch`. An item's group is its matrix of the batch. A
    cluster stays within one matrix.

    For broadcast operands, `a_repeat`, `a_count`, `b_repeat` and `b_count` follow.
    An item then has the fields `a_batch`, which is `group / a_repeat % a_count`,
    and `b_batch`.

    ```mlir
    func.func @first_matrix(%M: i32, %N: i32, %K: i32, %batch: i32) -> i32 {
      %schedule = tw.schedule #tw.scheduler<cluster = [2, 1]>
          over batched(%M, %N, %K, %batch) tile [128, 128, 64]
      %work = tw.work.first %schedule
      %matrix, %row_begin, %row_end = tw.work.group %work
      return %matrix : i32
    }
    ```
  }];
}

def TW_GroupedKSpaceAttr
    : TW_Space<"GroupedKSpace", "grouped_k", ["describe", "nameTile"]> {
  let summary = "space: a GEMM for each of consecutive groups along K";
  let description = [{
    Takes `m`, `n`, `k` and an `i32` array of `offsets`. Group `g` has a whole
    M x N result, summed over the K from `offsets[g]` to `offsets[g + 1]`, as in the
    gradient of a grouped GEMM's weights. An empty group has items too, which give
    zeros. A kernel must mask what it reads past the end of a range.

    With `grouped_k<ends = true>` the array holds only the end of each group, and
    the first starts at 0.

    The offsets are read on the device. They must not decrease or pass `k`; a
    `tw.kernel` on a GPU clamps those that do.
  }];
  let parameters = (ins "bool":$ends);
  let hasCustomAssemblyFormat = 1;
}

def TW_TileListSpaceAttr
    : TW_Space<"TileListSpace", "tile_list", ["countTiles", "describe"]> {
  let summary = "space: the output tiles that two arrays list";
  let description = [{
    Takes `m`, `n`, `k` and the `i32` arrays `rows` and `columns`, which count
    tiles. The list is the order, and there are no clusters. If an array `count`
    follows, its first element says how many entries are used.

    All are read on the device. No tile may be listed twice. In a `tw.kernel` on a
    GPU, an entry outside the matrix is padding.
  }];
}

def TW_DefinedSpaceAttr
    : TW_Space<"DefinedSpace", "defined_space", ["countTiles", "describe"]> {
  let summary = "space: a `tw.space`, written `@name`";
  let parameters = (ins
    "::mlir::FlatSymbolRefAttr":$name,
    OptionalParameter<"::mlir::ArrayAttr",
                      "the names of the schedule's operands, if it gives them">:$operands);
  let assemblyFormat = "`<` $name (`,` $operands^)? `>`";
}

def TW_GroupedSpaceAttr : TW_Space<"GroupedSpace", "grouped",
    ["countTiles", "describe", "hasCursor", "nameTile"]> {
  let summary = "space: a grouped GEMM over consecutive groups of rows";
  let description = [{
    Takes `m`, `n`, `k`, an `i32` array of `offsets` and, optionally, the number of
    active `groups`. Group `g` has the rows from `offsets[g]` to `offsets[g + 1]`
    of the M packed rows. Tiles start at a group's first row and are numbered
    group by group, so that an empty group costs no item.

    With `grouped<ends = true>` the array holds only the end of each group, and
    the first starts at row 0.

    The offsets are read on the device. They must not decrease or pass M; a
    `tw.kernel` on a GPU clamps those that do.

    ```mlir
    func.func @experts(%M: i32, %N: i32, %K: i32, %offsets: memref<?xi32>) {
      %schedule = tw.schedule #tw.scheduler<order = swizzle_n<16>, swap = true>
          over grouped(%M, %N, %K, %offsets : memref<?xi32>) tile [64, 128, 64]
      return
    }
    ```
  }];
  let parameters = (ins "bool":$ends);
  let hasCustomAssemblyFormat = 1;
}

class TW_AttentionSpace<string name, string mnemonic>
    : TW_Space<name, mnemonic, ["getDefaultOrder", "isMatrix", "nameTile"]> {
  let parameters = (ins "AttentionKind":$kind);
  let hasCustomAssemblyFormat = 1;
}

def TW_AttentionSpaceAttr : TW_AttentionSpace<"AttentionSpace", "attention"> {
  let summary = "space: the query tiles of a batch of equally long sequences";
  let description = [{
    Takes `batch`, `heads`, `key_heads` (fewer under GQA), the lengths `queries` and
    `keys` and, optionally, an `i32` array with the number of keys that are `used` in
    each sequence. The tile has two sizes: queries and keys. An
    item's row counts queries within its sequence, and its K range counts keys.

    Query i of n, over m keys, stands at p = i + m - n. An item's range runs from
    the first block of keys that its tile sees, to the last key that it sees. The
    kernel masks within that range.

    | Option | Meaning |
    |---|---|
    | `causal = true` | A query sees no key past p |
    | `window = [left, right]` | It sees the keys from p - left to p + right; -1 is no bound |
    | `chunk = c` | It sees the keys of p's own run of c |
    | `key_bytes` | The size of one key and its value, 512 by default; `longest_first` reads it |
    | `ragged = true` | The space is `ragged_attention`, so that a parameter can choose |

    ```mlir
    func.func @prefill(%batch: i32, %heads: i32, %length: i32) {
      %schedule = tw.schedule #tw.scheduler<order = longest_first, dispatch = queue>
          over attention<causal = true>(%batch, %heads, %heads, %length, %length)
          tile [128, 128]
      return
    }
    ```
  }];
}

def TW_RaggedAttentionSpaceAttr
    : TW_AttentionSpace<"RaggedAttentionSpace", "ragged_attention"> {
  let summary = "space: the query tiles of packed sequences";
  let description = [{
    Like `attention`, but takes the number of packed query `rows` in place of
    `batch`, bounds as `queries` and `keys`, and then `query_offsets` and
    `key_offsets`: `i32` arrays with one more entry than there are
    sequences. The array `used` may follow. With empty key offsets, each
    sequence has as many keys as their bound, from row 0 on.

    A tile past the end of its sequence is a padding item. The offsets are read
    on the device. They must not decrease or give a length above its bound; a
    `tw.kernel` on a GPU clamps those that do.
  }];
}

def TW_ServingSpaceAttr : TW_Space<"ServingSpace", "serving",
    ["describe", "emitPlan", "getDefaultOrder", "isMatrix", "nameTile"]> {
  let summary = "space: the tiles of a batch that mixes prefill and decode";
  let description = [{
    Like `attention`, but a tile has its queries of `pack` query heads that share a
    KV head, and the item's head is the first of them. Sequences run from the one with
    the longest items to the one with the shortest. Those with more than 64 pairs of a
    query and a head, which arithmetic bounds, take turns with the others, which memory
    bounds. The order applies within a sequence, and is `longest_first` by default.

    | Operand | Meaning |
    |---|---|
    | `sequences`, `heads`, `key_heads` | Their counts |
    | `queries`, `keys` | The lengths of a sequence. With offsets, the packed query rows and a bound for a sequence's keys |
    | `query_offsets`, `key_offsets`, `used` | As for `ragged_attention` |
    | `right`, `left`, `chunk` | The mask, as for `attention`; causal is a `right` of 0 |
    | `leftpad` | Each sequence's first key. Chunks count from it, but `used` and ranges from 0 |
    | `workers` | How many workers `split_kv` plans for; 0 for those of the launch |
    | `plan` | What `tw.schedule.plan` has written: 4 words, and 3 for each sequence |

    Operands from the offsets on may be left out, and any array may be empty. Lengths
    are read on the device, where a `tw.kernel` clamps bad ones.

    | Option | Default | Meaning |
    |---|---|---|
    | `pack` | 1 | It divides the query heads of a KV head. With only one KV head, the last pack may pass the last head |
    | `align` | 1 | A range starts at a multiple of it. The field `first_key` is the first key that the tile sees, and `leftpad` is its sequence's |
    | `key_bytes` | 512 | As for `attention` |
    | `capacity` | 128 | The most sequences. Each CTA keeps their plan in shared memory |

    A CTA makes the plan as it starts, unless `plan` is that of the same problem. With
    a `capacity` of 0 it reads `plan` in place, for any number of sequences, and trusts it.

    ```mlir
    !list = memref<?xi32>
    func.func @step(%B: i32, %H: i32, %KH: i32, %T: i32, %room: i32, %q: !list, %k: !list) {
      %schedule = tw.schedule #tw.scheduler<dispatch = queue, split = split_kv>
          over serving<pack = 4>(%B, %H, %KH, %T, %room, %q : !list, %k : !list) tile [32, 128]
      return
    }
    ```
  }];
  let parameters = (ins "int64_t":$pack, "int64_t":$align, "int64_t":$keyBytes,
                        "int64_t":$capacity);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
}

def TW_AttentionBackwardSpaceAttr : TW_Space<"AttentionBackwardSpace", "attention_backward",
    ["countTiles", "describe", "getDefaultOrder", "isMatrix", "nameTile"],
    [DeclareAttrInterfaceMethods<TW_StepSpaceAttrInterface>]> {
  let summary = "space: the key tiles of a batch, for attention's gradients";
  let description = [{
    Takes the operands of `serving`, up to `leftpad`; with key offsets, `keys` is the number of
    packed rows. The tile has two sizes: keys and queries. An item's head is a KV head. Its row
    counts keys from the first of `tw.work.keys`, which leaves out the padding. Its range has the
    blocks of queries that see any of its keys, and `tw.work.group` gives their sequence.

    Each block of queries is in some item's range: one that sees no key goes to the first tile, which
    even a sequence without keys has. So `tw.turn` writes every sum.

    The order is one for matrices, whose rows are key tiles and whose columns are heads. A step waits
    for the tile before its own, so `swizzle_n<8>`, the default, keeps those 8 tickets apart.

    Offsets that decrease or pass the end are an error on the emulator. A GPU then has no items.

    ```mlir
    func.func @gradients(%B: i32, %H: i32, %KH: i32, %S: i32) {
      %schedule = tw.schedule
          #tw.scheduler<dispatch = queue, steps = descending, reduction = ordered>
          over attention_backward(%B, %H, %KH, %S, %S) tile [128, 64]
      return
    }
    ```
  }];
}

#endif // TILEWORK_DIALECT_TW_IR_SPACEATTRS_TD
