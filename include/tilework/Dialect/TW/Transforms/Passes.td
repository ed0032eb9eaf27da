//===- Passes.td - Passes within the tw dialect ------------*- tablegen -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_DIALECT_TW_TRANSFORMS_PASSES_TD
#define TILEWORK_DIALECT_TW_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def LinkPass : Pass<"tw-link"> {
  let summary = "Bring in the functions and kernels of other files";
  let description = [{
    A function declaration with `tw.from = #source` gets the body of that file's
    function of the same name, or of the one that `tw.symbol = @name` gives. Their
    types must be equal. A `tw.launch` with `tw.from` gets that file's kernel. What
    those use comes along, under other names where the module has taken theirs.

    A `tw.include` becomes the body of the kernel that it names.

    Calls of a function with `tw.always_inline` are then inlined, so that passes which
    run alone see what it does. Such a function has one block; a private one is removed.

    The pipelines, the tools and `parseKernel` all link first.
  }];
}

def CheckKernelsPass : Pass<"tw-check-kernels"> {
  let summary = "Check the rules of a kernel that span several ops";
  let description = [{
    Checks that roles come last and capture no register tile, that a kernel has
    one source for its grid, that each ring has one filling role and roles that
    take as many slots as it fills, and that each slot and pending accumulator is
    consumed exactly once on every path. It warns of an attribute of a kernel or a
    role that neither the op nor a dialect defines.

    In a `gpu.func` or `gpu.launch` too, it checks that the threads which run a
    collective op together cannot diverge there, and agree on its operands. It does
    not look into calls, so run it after `inline`. Changes nothing.
  }];
  let options = [
    Option<"warpSize", "warp-size", "int64_t", "32", "The lanes of a warp: 32 or 64">];
}

def SetSchedulerPass : Pass<"tw-set-scheduler", "::mlir::ModuleOp"> {
  let summary = "Give schedules another scheduler";
  let description = [{
    Replaces the scheduler of every `tw.schedule`, or of those in one kernel. Keys
    that are left out get their defaults, as with `-Dscheduler=`. The pass then checks
    the result as `tw-check-kernels` and `tw-check-schedules` do, so it refuses a
    scheduler that a kernel cannot take. It also refuses to change `swap` under an MMA,
    because a kernel chooses its tile layouts from that when it is parsed.

    ```sh
    tilework-opt kernels/matmul.mlir --tw-set-scheduler='scheduler="split = stream_k"'
    ```
  }];
  let options = [
    Option<"scheduler", "scheduler", "std::string", "",
           "The keys of the scheduler, with or without #tw.scheduler<>">,
    Option<"kernel", "kernel", "std::string", "",
           "The kernel or function to change; by default all">,
    Option<"warpSize", "warp-size", "int64_t", "32", "The lanes of a warp: 32 or 64">];
}

def CheckTargetPass : Pass<"tw-check-target"> {
  let summary = "Report what a chip lacks";
  let description = [{
    Each error names the op, the chip and what to use instead. The conversions for
    a target check the same, but see no schedule any more. Changes nothing.

    It also refuses a module or a kernel that is tied to another chip. `tw.target`
    names the chip that passes have lowered it for. `tw.target_facts` has the values
    of the `target.*` parameters with which it was parsed.
  }];
  let options = [
    Option<"chip", "chip", "std::string", "\"sm_90a\"", "The GPU to compile for">,
    Option<"instrumented", "instrumented", "bool", "false",
           "Whether kernels are to get a timeout or a trace">];
}

def CheckSchedulesPass : Pass<"tw-check-schedules"> {
  let summary = "Check that device code agrees with its schedule";
  let description = [{
    Checks, as far as constants decide it, that a queue is stepped through once,
    that each part of an item is reduced once, that only totals are stored as such,
    that the loops over K fit the tiles that they read and the cuts of a split, that
    each `part` exists, and that the stores to an array cover the schedule's tile.
    Expects inlined code. Changes nothing.
  }];
}

def AuditSchedulesPass : Pass<"tw-audit-schedules"> {
  let summary = "Have the emulator check what `tw-check-schedules` cannot decide";
  let description = [{
    Adds `tw.audit` and `tw.expect` ops for the same rules, and for the `counters`
    of a schedule. It expands the work loops to do so. A function that has audits
    is left as it is.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::gpu::GPUDialect",
                           "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect"];
}

def PlaceSharedArraysPass : Pass<"tw-place-shared-arrays", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Turn allocations of shared memory into workgroup attributions";
  let description = [{
    Each `memref.alloca` or `memref.alloc` in the workgroup address space, or in
    space 3, becomes one array for the CTA. The pass refuses an array that has a
    dynamic size or a layout, that a loop carries into its next step, or that
    exceeds the chip's static shared memory. Expects outlined kernels.
  }];
  let options = [
    Option<"chip", "chip", "std::string", "\"sm_90a\"", "The GPU to compile for">];
  let dependentDialects = ["::mlir::memref::MemRefDialect"];
}

def KeepLaunchesPass : Pass<"tw-keep-launches"> {
  let summary = "Keep each `gpu.launch`, and its stores, from being erased as dead";
  let description = [{
    Canonicalization erases the stores to an array that nothing reads, and then a
    launch that has no effect. The emulator has to see both to check them, so this
    pass adds a `tw.mark` to each launch, and a `tw.device_address` for each
    array that it captures.
  }];
  let dependentDialects = ["::mlir::tw::TWDialect"];
}

def InferMulticastPass : Pass<"tw-infer-multicast"> {
  let summary = "Find the copies that the CTAs of a cluster can share";
  let description = [{
    A source of `tw.ring.fill` whose indices do not depend on the item's row is
    the same for all CTAs along M, and likewise for N. The pass records this on
    the fill, and the cluster on the ring, provided that all CTAs of a cluster
    provably run the same fills. It expects the schedule not to be lowered yet.
  }];
}

def OffloadMmasPass : Pass<"tw-offload-mmas"> {
  let summary = "Give a consumer's MMAs to a role of their own";
  let description = [{
    On a chip with `tcgen05`, one warp can issue the MMAs of a whole CTA. The pass moves
    a consumer's takes, MMAs and releases into a new role "issue", which runs one MMA
    for the parts of all replicas. Each `tw.await` becomes a `tw.mma.receive` from a ring in
    tensor memory. That has two slots if they fit, so the consumer's epilogue overlaps the
    next item's MMAs.

    The consumer must be the only role with MMAs, and have no teams. Each MMA's `part` is
    the replica's index, its operands lie in slots that nothing else in the role reads, and
    its sum starts at `tw.mma.zero`. All replicas take the same path to it, through
    `tw.for_each_work`, `scf.for` and `scf.if`. Otherwise the role issues its own MMAs,
    and `--remarks-filter=tw-offload-mmas` says why.
  }];
  let options = [
    Option<"chip", "chip", "std::string", "\"sm_90a\"", "The GPU to compile for">];
  let dependentDialects = ["::mlir::scf::SCFDialect", "::mlir::ub::UBDialect"];
}

def DeriveWaitsPass : Pass<"tw-derive-waits"> {
  let summary = "Work out how many MMAs each wait may leave running";
  let description = [{
    MMAs finish in the order in which they start. For each `tw.await` and
    each `tw.ring.release ... after`, the pass sets `in_flight` to the fewest
    MMAs that start, on any path, after the one that has to be done. For
    a `tw.mma` with `a` in registers, it finds whether those may be written again
    while the MMA may run, and what to wait for then.
  }];
}

def ExpandTeamsPass : Pass<"tw-expand-teams"> {
  let summary = "Turn each team of a role into a role of its own";
  let description = [{
    Of N teams, team `t` runs the items `t`, `t + N` and so on of its CTA. Each has its own
    copy of the role, marked `tw.team`, and so its own replicas, loop-carried values and
    shared arrays. For another team's item it only skips that item's slots. The teams pass a
    turn for each ring, so that one starts to take slots when the last has taken all of its own.

    The role needs one `tw.for_each_work` at its top level, and fills no ring. How often
    it takes a slot may depend on the item, on messages and on arrays that the items do
    not write, through `scf.if` and
    `scf.for`, but not on tiles or on loop-carried values. The scheduler must not keep the
    splits of a tile on one worker.
  }];
  let dependentDialects = ["::mlir::scf::SCFDialect"];
}

def DelayStepsPass : Pass<"tw-delay-steps"> {
  let summary = "Let a consumer take its slots before it waits for a queue's next item";
  let description = [{
    Under a queue, the producer draws each item and sends it to the other roles. One that waited
    for the next item while the producer waits for it to release a slot would hang. So their
    `tw.work.next` moves past any `tw.ring.take` that precedes the first use of its result.
  }];
}

def MarkWorkPass : Pass<"tw-mark-work"> {
  let summary = "Tell reports and traces each thread's role and item";
  let description = [{
    Adds a `tw.mark` at the start of each role, and after each step through a
    kernel's schedule. It expands the work loops to do so. A kernel that has marks
    is left as it is.
  }];
  let dependentDialects = ["::mlir::scf::SCFDialect"];
}

def ExpandWorkLoopsPass : Pass<"tw-expand-work-loops"> {
  let summary = "Rewrite `tw.for_each_work` as a loop of stepping ops";
  let dependentDialects = ["::mlir::scf::SCFDialect"];
}

#endif // TILEWORK_DIALECT_TW_TRANSFORMS_PASSES_TD
