//===- SchedulerAttrs.td - Schedulers and components -------*- tablegen -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_DIALECT_TW_IR_SCHEDULERATTRS_TD
#define TILEWORK_DIALECT_TW_IR_SCHEDULERATTRS_TD

include "tilework/Dialect/TW/IR/SchedulerInterfaces.td"
// For those who include this file to declare a space.
include "tilework/Dialect/TW/IR/SpaceAttrs.td"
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
    /// Returns true if the splits of a tile are summed through global memory.
    bool reducesInWorkspace() const {
      return isSplit() && !getReduction().isLocal() && !getReduction().spansCluster();
    }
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
