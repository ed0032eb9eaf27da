//===- SchedulerAttrs.td - Schedulers and components -------*- tablegen -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_DIALECT_TW_IR_SCHEDULERATTRS_TD
#define TILEWORK_DIALECT_TW_IR_SCHEDULERATTRS_TD

include "tilework/Dialect/TW/IR/SchedulerInterfaces.td"
include "tilework/Dialect/TW/IR/TWBase.td"

def TW_SchedulerAttr : TW_Attr<"Scheduler", "scheduler"> {
  let summary = "how tiles are handed to CTAs";
  let description = [{
    A list of `key = value` pairs in any order; see the scheduler guide for the
    keys. A component is written without its `#tw.` prefix, or in full if another
    dialect defines it.

    ```mlir
    #banded = #tw.scheduler<order = swizzle<8>, cluster = [2, 1]>
    #deep = #tw.scheduler<dispatch = queue, split = split_k<4>, reduction = ordered>
    ```
  }];
  let parameters = (ins
    "DispatchAttrInterface":$dispatch,
    OptionalParameter<"::mlir::Attribute", "null for the space's default">:$order,
    "SplitAttrInterface":$split, "ReductionAttrInterface":$reduction,
    "ClusterShape":$cluster, "bool":$swap, "bool":$pair,
    OptionalParameter<"StepOrderAttrInterface", "null if items have no steps">:$steps);
  let builders = [AttrBuilder<(ins
      "DispatchAttrInterface":$dispatch, "::mlir::Attribute":$order, "SplitAttrInterface":$split,
      "ReductionAttrInterface":$reduction, "ClusterShape":$cluster, "bool":$swap, "bool":$pair), [{
    return $_get($_ctxt, dispatch, order, split, reduction, cluster, swap, pair,
                 StepOrderAttrInterface());
  }]>];
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// Returns the CTAs of a worker. A pair lies along N.
    ClusterShape getWorkerShape() const;
    /// Returns the tiles along M and N that a worker runs side by side.
    ClusterShape getBlockShape() const {
      return getPair() ? ClusterShape{1, 2} : getCluster();
    }
    bool isSplit() const;
    /// Returns true if a split of a tile, or a step, may wait for another worker.
    bool partsWait() const { return (isSplit() || getSteps()) && getReduction().waits(); }
    bool drawsTickets() const { return getDispatch().drawsTickets(partsWait()); }
    bool drawsFromCounter() const {
      return drawsTickets() && !getDispatch().cancelsWorkers();
    }
    /// Returns true if all workers must be resident at once.
    bool isCooperative() const { return partsWait() && !drawsTickets(); }
  }];
}

class TW_Part<string name, string mnemonic, AttrInterface kind,
              list<string> overrides = [], list<Trait> traits = []>
    : TW_Attr<name, mnemonic, [DeclareAttrInterfaceMethods<kind, overrides>] # traits>;

//===----------------------------------------------------------------------===//
// Spaces
//===----------------------------------------------------------------------===//

class TW_Space<string name, string mnemonic, list<string> overrides = []>
    : TW_Part<name, mnemonic, TW_SpaceAttrInterface,
              ["listOperands", "getReference"] # overrides>;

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
    : TW_Space<name, mnemonic, ["isMatrix", "nameTile"]> {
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
    ["describe", "emitPlan", "isMatrix", "nameTile"]> {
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

def TW_AttentionBackwardSpaceAttr : TW_Attr<"AttentionBackwardSpace", "attention_backward",
    [DeclareAttrInterfaceMethods<TW_SpaceAttrInterface,
         ["countTiles", "describe", "getReference", "isMatrix", "listOperands", "nameTile"]>,
     DeclareAttrInterfaceMethods<TW_StepSpaceAttrInterface>]> {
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

//===----------------------------------------------------------------------===//
// Orders
//===----------------------------------------------------------------------===//

def TW_AlongNAttr : TW_Part<"AlongN", "along_n", TW_MatrixOrderAttrInterface> {
  let summary = "order: consecutive items step along N";
}

def TW_AlongMAttr : TW_Part<"AlongM", "along_m", TW_MatrixOrderAttrInterface> {
  let summary = "order: consecutive items step along M";
}

class TW_BandedOrder<string name, string mnemonic>
    : TW_Part<name, mnemonic, TW_MatrixOrderAttrInterface> {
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

def TW_DefinedOrderAttr : TW_Attr<"DefinedOrder", "defined_order",
    [TW_MatrixOrderAttrInterface, TW_AttentionOrderAttrInterface]> {
  let summary = "order: a `tw.order`, written `@name`";
  let parameters = (ins "::mlir::FlatSymbolRefAttr":$name);
  let assemblyFormat = "`<` $name `>`";
  let extraClassDeclaration = [{
    GridCell locate(Int index, const TileGrid &grid) const;
    GridCell locate(Int index, const HeadGrid &grid) const;
  }];
}

def TW_ForwardAttr : TW_Part<"Forward", "forward", TW_AttentionOrderAttrInterface> {
  let summary = "order: each head's query tiles from first to last";
}

def TW_FlippedAttr : TW_Part<"Flipped", "flipped", TW_AttentionOrderAttrInterface> {
  let summary = "order: each head's query tiles from last to first";
}

def TW_RotatedAttr : TW_Part<"Rotated", "rotated", TW_AttentionOrderAttrInterface> {
  let summary = "order: `forward` in even heads and `flipped` in odd ones";
}

def TW_LongestFirstAttr : TW_Part<"LongestFirst", "longest_first",
    TW_AttentionOrderAttrInterface, ["sortsByLength", "walksEachSequence"]> {
  let summary = "order: the longest query tiles of several heads first";
  let description = [{
    Cuts the heads into sections whose keys and values fit in 32 MiB of L2, and
    walks a section from the longest tile of each head to the shortest, so that short
    items fill the end. Without a window or chunks, that is from the last tile to the
    first. With chunks, tiles are sorted by their place in a chunk, which drifts unless
    a chunk is a whole number of tiles.

    The sequences of a ragged batch follow each other, each with sections of its
    own and with at most one tile of padding per head.
  }];
}

def TW_AscendingAttr : TW_Part<"Ascending", "ascending", TW_StepOrderAttrInterface> {
  let summary = "steps: from an item's first block to its last";
}

def TW_DescendingAttr : TW_Part<"Descending", "descending", TW_StepOrderAttrInterface> {
  let summary = "steps: from an item's last block to its first";
  let description = [{
    Under a causal mask all key tiles then start at the same queries, and the shorter ones
    end earlier, so each follows the one before it closely.
  }];
}

//===----------------------------------------------------------------------===//
// Splits
//===----------------------------------------------------------------------===//

def TW_NoSplitAttr : TW_Part<"NoSplit", "none", TW_SplitAttrInterface> {
  let summary = "split: an item sums over all of K";
}

def TW_SplitKAttr
    : TW_Part<"SplitK", "split_k", TW_SplitAttrInterface, ["takesPartitions"]> {
  let summary = "split: a fixed number of splits per tile (split-K, split-KV)";
  let description = [{
    `split_k<S>` divides the K steps of each tile into `S` splits, the first of
    which are one step longer if `S` does not divide them. `split_k<?>` takes the
    count at run time. A GEMM has at most as many splits as steps. Attention, and
    a GEMM under `reduction = cluster`, may have empty splits.
  }];
  let parameters = (ins "std::optional<int64_t>":$parts);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
}

def TW_SplitKVAttr
    : TW_Part<"SplitKV", "split_kv", TW_SplitAttrInterface, ["hasLocalTiles"]> {
  let summary = "split: as many splits as each sequence needs, over `serving`";
  let description = [{
    The plan gives each sequence from 1 to 32 splits, by its length against one worker's
    share of the batch. There are at most 3 partial tiles for each worker.

    With `split_kv<invariant>`, keys are split at fixed places, so that a row's result
    depends on neither the batch nor the other queries. The first 16 splits have 16 blocks
    each, and every further doubling of the length has 8 splits. Blocks count from `leftpad`,
    rounded down to `align`, which must divide a block. Where spreading a tile's splits
    would not pay, or the workspace would pass 60 MiB, one worker runs them in turn. That
    gives the same bits under `last_arriver` and `ordered`.
  }];
  let parameters = (ins "bool":$invariant);
  let hasCustomAssemblyFormat = 1;
}

def TW_StreamKAttr
    : TW_Part<"StreamK", "stream_k", TW_SplitAttrInterface, ["isStaggered"]> {
  let summary = "split: Stream-K, the last wave's K steps in equal runs";
  let description = [{
    The tiles of full waves stay whole. The K steps of the other tiles are laid
    end to end, and each worker takes an equal run of them. `stream_k<W>` streams
    `W` full waves too, which gives each tile fewer splits.

    If tiles differ in K, each counts as the longest, and its splits share its own
    steps evenly.
  }];
  let parameters = (ins "int64_t":$fullWaves);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
}

//===----------------------------------------------------------------------===//
// Dispatches
//===----------------------------------------------------------------------===//

def TW_PersistentAttr
    : TW_Part<"Persistent", "persistent", TW_DispatchAttrInterface, ["isStrided"]> {
  let summary = "dispatch: worker x of G takes items x, x + G, ...";
  let description = [{
    Launches no more workers than are resident at once. If splits wait for each
    other, the launch has to be cooperative.
  }];
}

def TW_TransientAttr : TW_Part<"Transient", "transient",
    TW_DispatchAttrInterface, ["drawsTickets"]> {
  let summary = "dispatch: one item per worker";
  let description = [{
    Worker x takes item x. If splits wait for each other, it draws its item from
    a counter instead, because a GPU may start CTAs in any order.
  }];
}

def TW_QueueAttr
    : TW_Part<"Queue", "queue", TW_DispatchAttrInterface, ["drawsTickets"]> {
  let summary = "dispatch: each worker draws its next item from a counter";
  let description = [{
    Worker x starts with item x, or draws that one too if splits wait for each
    other. The last worker to finish leaves the counter at zero, so each must
    step until its item is not valid.
  }];
}

def TW_ClusterLaunchControlAttr
    : TW_Part<"ClusterLaunchControl", "cluster_launch_control",
              TW_DispatchAttrInterface, ["cancelsWorkers", "drawsTickets"]> {
  let summary = "dispatch: each worker takes over the items of those that have not started";
  let description = [{
    The grid has a worker for each item, and worker x starts with item x. It then
    cancels a worker that has not started and takes its item, until a cancellation
    fails. That may happen at any time, and the remaining workers then start as usual.

    A kernel steps through it as through a `queue`, but it needs no counter. It needs
    `sm_100` or later. Items start in no known order, so no split may wait for another.
  }];
}

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

def TW_LastArriverAttr
    : TW_Part<"LastArriver", "last_arriver", TW_ReductionAttrInterface, ["takesCombiner"]> {
  let summary = "reduction: the split that finishes last sums all splits, in K order";
  let description = [{
    No split waits for another. Each has a partial tile in the workspace.
  }];
}

def TW_TreeAttr : TW_Part<"Tree", "tree", TW_ReductionAttrInterface, ["takesCombiner"]> {
  let summary = "reduction: `last_arriver` among four splits at a time, repeatedly";
  let description = [{
    No split waits for another, and the order of the sum is fixed, but it is not
    that of `last_arriver`. With many splits it is faster, because several SMs
    share the reading.
  }];
}

defvar TW_TakesTurns = DeclareAttrInterfaceMethods<TW_TurnReductionAttrInterface>;

def TW_OrderedAttr : TW_Part<"Ordered", "ordered", TW_ReductionAttrInterface,
    ["countAwaited", "takesCombiner", "waits"], [TW_TakesTurns]> {
  let summary = "reduction: the splits take turns at one partial tile, in K order";
}

def TW_AtomicAttr : TW_Part<"Atomic", "atomic", TW_ReductionAttrInterface,
    ["countAwaited", "waits"], [TW_TakesTurns]> {
  let summary = "reduction: the middle splits add in any order";
  let description = [{
    The first split stores, the middle ones add atomically once it has, and the
    last waits for all. The result's bits may differ from run to run.
  }];
}

def TW_SerialAttr
    : TW_Part<"Serial", "serial", TW_ReductionAttrInterface, ["isLocal", "takesCombiner"]> {
  let summary = "reduction: one worker runs all splits, and sums in registers";
  let description = [{
    Gives the bits of `last_arriver` and `ordered` without a workspace, for
    problems with enough tiles to fill the GPU. It holds a second accumulator.
  }];
}

def TW_ClusterReductionAttr
    : TW_Part<"ClusterReduction", "cluster", TW_ReductionAttrInterface, ["spansCluster"]> {
  let summary = "reduction: the splits form a cluster, and sum through its shared memory";
  let description = [{
    Needs `split_k<N>` with N from 2 to 8, and no other cluster. The first split adds the
    others in order. It uses no workspace, but shared memory for one `f32` tile, and
    needs a kernel with roles.
  }];
}

#endif // TILEWORK_DIALECT_TW_IR_SCHEDULERATTRS_TD
