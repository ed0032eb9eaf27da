//===- KernelLowering.h - What the patterns for one kernel share ----------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_TARGET_NVIDIA_TWTONVVM_KERNELLOWERING_H
#define TILEWORK_LIB_TARGET_NVIDIA_TWTONVVM_KERNELLOWERING_H

#include "Target/Common/Reductions.h"
#include "Target/NVIDIA/NVVMBuilder.h"
#include "Target/NVIDIA/Transforms/KernelPlan.h"
#include "TensorMaps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/DialectConversion.h"

namespace mlir::tw {

/// The threads that run an op together: a role's replica, all its replicas, or
/// the CTA.
class ThreadGroup : public Collective {
public:
  /// `registers` is what each of them has, if that is known.
  ThreadGroup(OpBuilder &opBuilder, Operation *op, int64_t registers = 0);

  /// Checks that the group around `op` has a barrier of its own.
  static LogicalResult checkBarrier(Operation *op);
  /// Returns 0 for a whole CTA.
  int64_t getSize() const { return size; }

  Int getThread() override { return thread; }
  int64_t countRegistersPerThread() const override { return registers; }
  StringRef getGpuScope() const override { return "device"; }
  LogicalResult checkBarrier() override { return checkBarrier(op); }
  Int sync(Value flag) override;
  Int increment(Value counter, Int last) override;

private:
  IntBuilder builder;
  Operation *op;
  Int thread, barrier;
  int64_t registers, size = 0;
};

/// Before the roles start, these warps each do one thing at the same time.
enum SetupWarp : uint8_t { kBarrierWarp, kPrefetchWarp, kTensorMapWarp };

struct KernelLowering;

/// How one kind of MMA is lowered.
class MmaLowering {
public:
  virtual ~MmaLowering() = default;
  static const MmaLowering &get(const Chip &chip);

  /// Returns true if an MMA outlives its op, and reads shared memory through
  /// the async proxy.
  virtual bool isAsynchronous() const = 0;
  /// Runs on each role before the patterns do.
  virtual void prepare(KernelLowering &kernel, RoleOp role) const {}
  /// Adds the patterns, and says what a pending tile becomes.
  virtual void populate(TypeConverter &converter, RewritePatternSet &patterns,
                        KernelLowering &kernel) const = 0;
};

/// How one kind of copy is lowered.
class CopyLowering {
public:
  virtual ~CopyLowering() = default;
  static const CopyLowering &get(const Chip &chip);

  /// For messages.
  virtual StringRef getName() const = 0;
  /// Returns true if the copies go through the async proxy.
  virtual bool usesAsyncProxy() const = 0;
  /// A ring with a fill that this refuses is filled by the producer's threads.
  virtual bool canCopy(RingFillOp op) const = 0;
  /// Returns how many threads of the producer arrive at a full barrier.
  virtual int64_t countArrivals(RoleOp producer) const = 0;
  /// Starts the copies into the slot at `tiles`, which arrive at its full
  /// barrier. `emitWait` waits until the slot is free.
  virtual void emitFill(NVVMBuilder &builder, KernelLowering &kernel,
                        RingFillOp op, Int tiles, Int fullBarrier,
                        function_ref<void()> emitWait) const = 0;
  /// Keeps a role alive for as long as its copies need it.
  virtual void emitDrain(NVVMBuilder &builder, const RolePlan &role) const = 0;
};

// NOLINTBEGIN(readability-redundant-declaration): chips share their kinds.
#define NVIDIA_CHIP(name, mma, copy, ...)                                      \
  const MmaLowering &get##mma##Lowering();                                     \
  const CopyLowering &get##copy##Lowering();
#define AMD_CHIP(...)
#include "Support/Chips.def"
// NOLINTEND(readability-redundant-declaration)

/// The values that a kernel computes once, before its roles start.
struct KernelLowering {
  /// A role's position in a ring: the slot, and the parity of its phase.
  struct Cursor {
    Value slot, phase;
  };
  /// One role's variables for one ring.
  struct RingVariables {
    Cursor fill, take;
    /// The barrier of the slot that is released but still being read, or 0.
    Value unreleased;
  };

  /// Those of a role that uses tensor memory.
  struct TensorVariables {
    /// The address of the CTA's columns.
    Value base;
    /// A bit for each pair of barriers: the parity of their phase, and whether
    /// their buffer holds a sum.
    Value phases, occupied;
  };

  /// Host code goes before `sharedBase`, the first of these values.
  KernelLowering(const KernelPlan &plan, Value sharedBase)
      : plan(plan), mma(MmaLowering::get(plan.chip)),
        copy(CopyLowering::get(plan.chip)),
        arrays(sharedBase.getDefiningOp(), copy.getName()), tensorMaps(arrays),
        sharedBase(sharedBase) {}

  const RolePlan &getRolePlan(Operation *op) const {
    return plan.roles.find(op->getParentOfType<RoleOp>())->second;
  }
  const RingPlan &getRingPlan(Operation *ring) const {
    return plan.rings.find(ring)->second;
  }
  const CopyLowering &getCopy(Operation *ring) const {
    return threadFilledRings.contains(ring) ? getCpAsyncLowering() : copy;
  }
  RingVariables &getVariables(Operation *op, Operation *ring) {
    return variables[{op->getParentOfType<RoleOp>(), ring}];
  }
  /// Returns the index of this warp among all warps of the role around `op`.
  Int getWarpInRole(NVVMBuilder &builder, Operation *op) const {
    return builder.wrap(warp) - getRolePlan(op).firstWarp;
  }

  Int getThreadInRole(NVVMBuilder &builder, Operation *op) const {
    return getWarpInRole(builder, op) * kWarpSize + builder.wrap(lane);
  }

  /// A warp can only learn that a `wgmma` is done by waiting for it.
  bool defersRelease(RingReleaseOp release) const {
    return release.getAfter() && plan.chip.hasWgmma();
  }
  /// Returns true if `tcgen05` frees the slot when the MMAs are done.
  bool commitsRelease(RingReleaseOp release) const {
    const auto *role =
        plan.tensorMemory.roles.find(release->getParentOfType<RoleOp>());
    if (role == plan.tensorMemory.roles.end())
      return false;
    return role->second.sendsSums
               ? cast<RingOp>(releasedRings.at(release)).getType().hasMatrices()
               : release.getAfter() != nullptr;
  }

  const KernelPlan &plan;
  const MmaLowering &mma;
  const CopyLowering &copy;
  CheckedArrays arrays;
  TensorMaps tensorMaps;
  Value sharedBase, warp, lane;
  /// This CTA's rank in its cluster, if anything spans the cluster.
  Value rank;
  /// The rings that `copy` cannot fill.
  DenseSet<Operation *> threadFilledRings;
  /// The rings with a release for which `commitsRelease` holds.
  DenseSet<Operation *> committedRings;
  /// The MMAs with an operand in a slot that threads may have written.
  DenseSet<Operation *> readersOfWrites;
  /// The ring of each `tw.ring.release`.
  DenseMap<Operation *, Operation *> releasedRings;
  /// The accesses of a shared tile whose part may not exist.
  DenseSet<Operation *> unprovenParts;
  /// The result of `findProxyCrossings`.
  DenseSet<Operation *> proxyCrossings;
  /// The MMAs in loops whose registers of A may be the same in each step.
  DenseSet<Operation *> invariantOperands;
  /// The shared operands of MMAs whose descriptors each step computes anew.
  DenseSet<OpOperand *> redescribedTiles;
  /// The roles for which `alternatesBuffers` holds.
  DenseSet<Operation *> alternatingRoles;
  /// For each role with a `tw.cluster.sum`, the parity of its barriers' phase.
  DenseMap<Operation *, Value> clusterPhases;
  /// The MMAs to whose result no other adds.
  DenseSet<Operation *> lastMmas;
  /// By role.
  DenseMap<Operation *, TensorVariables> tensorVariables;
  /// By role and ring.
  DenseMap<std::pair<Operation *, Operation *>, RingVariables> variables;
};

/// A pattern whose operands may each have become several values.
template <typename OpTy>
class KernelPattern : public OpConversionPattern<OpTy> {
public:
  using Operands = typename OpConversionPattern<OpTy>::OneToNOpAdaptor;

  KernelPattern(const TypeConverter &converter, MLIRContext *context,
                KernelLowering &kernel)
      : OpConversionPattern<OpTy>(converter, context), kernel(kernel) {}

protected:
  KernelLowering &kernel;
};

/// The addresses of a ring's slot, and the parity of its phase.
struct RingSlot {
  Int tiles, fullBarrier, freeBarrier, phase, index;
};
/// These move on the role around `op`, and wait until its slot is free or full.
RingSlot acquireSlot(NVVMBuilder &builder, KernelLowering &kernel,
                     Operation *op, RingOp ring);
RingSlot takeSlot(NVVMBuilder &builder, KernelLowering &kernel, Operation *op,
                  RingOp ring);
/// The phase is left out.
RingSlot locateSlot(NVVMBuilder &builder, KernelLowering &kernel, RingOp ring,
                    Int index);
/// Arrives for the warp at a slot's free barrier, if `condition` holds.
void emitRelease(NVVMBuilder &builder, KernelLowering &kernel, Operation *ring,
                 Int barrier, Int condition);
/// Returns a bit for the rank of each CTA whose free barriers this one reaches.
Int findPeers(NVVMBuilder &builder, KernelLowering &kernel,
              const RingPlan &plan);

/// Initializes the barriers of a ring; run by one thread.
void emitRingSetup(NVVMBuilder &builder, KernelLowering &kernel, RingOp ring);
/// Creates the variables through which the roles step through their rings.
void emitRingVariables(NVVMBuilder &builder, KernelLowering &kernel,
                       KernelOp op);
/// Frees the slots that the role around `op` released after MMAs that are
/// now done.
void emitDeferredReleases(NVVMBuilder &builder, KernelLowering &kernel,
                          Operation *op);

/// Keeps a role that has filled a cluster's ring until each slot is free, since
/// no CTA may leave while another can still arrive at its barriers. The same
/// goes for the arrivals of `tcgen05.commit`.
void emitRingDrains(NVVMBuilder &builder, KernelLowering &kernel, RoleOp role);

/// The CTAs with which this one shares a copy.
struct Sharers {
  /// This CTA's index among them, and a bit for the rank of each.
  Int index, mask;
};
Sharers findSharers(NVVMBuilder &builder, KernelLowering &kernel,
                    const RingPlan &plan, unsigned axes);

/// Waits until a barrier's phase of that parity has ended. Where threads must
/// poll, they sleep for `nanoseconds` between their tests.
void emitWait(NVVMBuilder &builder, KernelLowering &kernel, Int barrier,
              Int parity, uint32_t nanoseconds, const Twine &awaited);

/// Initializes the barriers of a role's `tw.cluster.sum`; run by one thread.
void emitClusterSumSetup(NVVMBuilder &builder, KernelLowering &kernel,
                         RoleOp role);

/// Starts the copies of a gather into the slot at `tiles`.
void emitGatherCopies(NVVMBuilder &builder, KernelLowering &kernel,
                      RingGatherOp op, Int tiles);
/// Likewise for the vectors of a fill. `thread` is one of `threads`.
void emitVectorCopies(NVVMBuilder &builder, KernelLowering &kernel,
                      RingFillOp op, Int tiles, Int thread, int64_t threads);

/// Returns the tallest box that TMA allows and that divides `lines`.
int64_t chooseBoxLines(int64_t lines);

/// Asks L2 for the streamed sources of a fill in one piece; run by one thread.
void emitTmaPrefetch(NVVMBuilder &builder, KernelLowering &kernel,
                     RingFillOp op);

/// Moves a store into the next item's mainloop. The builder stands before the
/// roles.
void deferStore(NVVMBuilder &builder, StoreAsyncOp store);

/// Returns true if each store of a role starts with the buffer that was used
/// first.
bool alternatesBuffers(RoleOp role);

void populateClusterPatterns(const TypeConverter &converter,
                             RewritePatternSet &patterns,
                             KernelLowering &kernel);
void populateSubtilePatterns(const TypeConverter &converter,
                             RewritePatternSet &patterns,
                             KernelLowering &kernel);
void populateRingPatterns(const TypeConverter &converter,
                          RewritePatternSet &patterns, KernelLowering &kernel);
void populateSharedPatterns(const TypeConverter &converter,
                            RewritePatternSet &patterns,
                            KernelLowering &kernel);
void populateStorePatterns(const TypeConverter &converter,
                           RewritePatternSet &patterns, KernelLowering &kernel);

} // namespace mlir::tw

#endif // TILEWORK_LIB_TARGET_NVIDIA_TWTONVVM_KERNELLOWERING_H
