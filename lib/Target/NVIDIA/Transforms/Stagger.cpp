//===- Stagger.cpp - Hide one consumer behind the other -------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Two replicas that take the same slots reach their epilogues together, and
// leave the tensor cores idle. So the second waits before its last steps until
// the first has issued all of its own. The MMAs of each then run beside the
// other's epilogue. If the epilogue needs a tile from memory, its loads move
// into the mainloop, to another step for each replica.
//
//===----------------------------------------------------------------------===//

#include "Stagger.h"

#include "Decisions.h"
#include "Dialect/TW/Analysis/Sources.h"
#include "Dialect/TW/Analysis/Uniformity.h"
#include "MmaWidths.h"
#include "Target/NVIDIA/NVVMBuilder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::tw;

/// Returns the role's only `tw.ring.take` of tiles, if the loop around it only
/// multiplies and releases them.
static RingTakeOp findOnlyTake(RoleOp role) {
  SmallVector<RingTakeOp> takes;
  role.walk([&](RingTakeOp take) { takes.push_back(take); });
  auto loop = takes.size() == 1 ? dyn_cast<scf::ForOp>(takes[0]->getParentOp())
                                : nullptr;
  if (!loop || !loop.getStep().getType().isInteger(32) ||
      loop.getUnsignedCmp() ||
      getConstantIntValue(loop.getStep()).value_or(INT32_MAX) > INT16_MAX ||
      loop.getOps<MmaOp>().empty() || loop.getOps<RingReleaseOp>().empty())
    return nullptr;
  bool isPlain = llvm::all_of(*loop.getBody(), [&](Operation &op) {
    if (auto release = dyn_cast<RingReleaseOp>(op))
      return release.getSlot() == takes[0].getSlot();
    if (auto mma = dyn_cast<MmaOp>(op))
      return !findNarrowing(mma);
    return isa<RingTakeOp, ExpectOp>(op) || isMemoryEffectFree(&op);
  });
  return isPlain ? takes[0] : nullptr;
}

/// Counts a thread's elementwise operations in the rest of the loop's block.
static int64_t countArithmeticAfter(scf::ForOp loop) {
  int64_t count = 0;
  for (Operation *next = loop->getNextNode(); next; next = next->getNextNode())
    next->walk([&](Operation *op) {
      if (op->hasTrait<OpTrait::Elementwise>() && op->getNumResults() == 1 &&
          !isa<CastOp>(op) && isTile(op->getResult(0).getType()))
        count += getShareType(op->getResult(0).getType()).getNumElements();
    });
  return count;
}

static bool hasBarrierToSpare(KernelOp kernel) {
  constexpr uint64_t kBarriers = 15;
  uint64_t needed = 0;
  for (RoleOp role : kernel.getOps<RoleOp>())
    needed += role.getReplicas() + (role.getReplicas() > 1);
  return needed <= kBarriers;
}

/// Returns the `tw.ring.take` of the mainloop of two replicas, or null.
static RingTakeOp findSharedTake(RoleOp role, const KernelPlan &plan) {
  bool isPair =
      role.getReplicas() == 2 && role.getReplicaIndex() &&
      !TWDialect::TeamAttrHelper(role.getContext()).isAttrPresent(role);
  return isPair && plan.chip.hasWgmma() ? findOnlyTake(role) : nullptr;
}

/// Returns why a barrier in the loop of `take` could hang, or nothing.
static StringRef findObstacle(RingTakeOp take, const KernelPlan &plan) {
  auto kernel = take->getParentOfType<KernelOp>();
  RingOp ring = findRing(take.getRing());
  if (!ring || plan.rings.lookup(ring).isWritten)
    return "the producer may hold several slots at a time";
  if (!hasBarrierToSpare(kernel))
    return "no barrier is left for staggering the replicas";
  if (Uniformity(kernel).ofControl(take) & axes::kReplica)
    return "the replicas may not run the same steps of the mainloop";
  return {};
}

scf::ForOp tw::chooseStaggeredMainloop(RoleOp role, const KernelPlan &plan) {
  // Shorter epilogues hide in the skew that the replicas have anyway.
  constexpr int64_t kLeastArithmetic = 384;
  RingTakeOp take = findSharedTake(role, plan);
  if (!take || contains<ScheduleOp>(role.getParentOp()))
    return nullptr;
  auto mainloop = cast<scf::ForOp>(take->getParentOp());
  // A loop with a store of its own runs over items, and not over intervals.
  if (!contains<StoreAsyncOp, StoreOp>(mainloop->getParentOp()) ||
      countArithmeticAfter(mainloop) < kLeastArithmetic)
    return nullptr;
  StringRef obstacle = findObstacle(take, plan);
  if (obstacle.empty())
    return mainloop;
  decline(mainloop, "tw-overlap-epilogue", obstacle);
  return nullptr;
}

SmallVector<RoleOp> tw::findStaggeredRoles(KernelOp kernel,
                                           const KernelPlan &plan) {
  // The mark may have been written by hand, or before other passes ran.
  TWDialect::OverlapsAttrHelper overlaps(kernel.getContext());
  return llvm::filter_to_vector(kernel.getOps<RoleOp>(), [&](RoleOp role) {
    RingTakeOp take = findSharedTake(role, plan);
    return take && overlaps.isAttrPresent(take->getParentOp()) &&
           findObstacle(take, plan).empty();
  });
}

//===----------------------------------------------------------------------===//
// Lowering
//===----------------------------------------------------------------------===//

/// Returns true if `op` reads an argument that the kernel does not write, for
/// ops after the loop.
static bool isLoadForEpilogue(Operation *op, scf::ForOp loop) {
  auto scales = dyn_cast<RowScalesLoadOp>(op);
  if (!(scales ? scales.getType().getEnabled() : isa<LoadOp>(op)))
    return false;
  Value array = op->getOperand(0);
  return op->getParentOfType<KernelOp>().getArgumentName(array) &&
         llvm::all_of(
             array.getUsers(),
             [](Operation *user) {
               return isa<LoadOp, MatchDimsOp, RowScalesLoadOp, memref::DimOp>(
                   user);
             }) &&
         llvm::all_of(op->getUsers(), [&](Operation *user) {
           Operation *holder = loop->getBlock()->findAncestorOpInBlock(*user);
           return holder && loop->isBeforeInBlock(holder);
         });
}

static SmallVector<Operation *> findLoadsForEpilogue(scf::ForOp loop) {
  SmallVector<Operation *> loads;
  for (Operation *op = loop->getPrevNode();
       op &&
       (isMemoryEffectFree(op) || isa<LoadOp, MmaZeroOp, RowScalesLoadOp>(op));
       op = op->getPrevNode())
    if (isLoadForEpilogue(op, loop))
      loads.insert(loads.begin(), op);
  return loads;
}

/// Returns a value of a load's type that costs no load.
static Value emitStandIn(IntBuilder &builder, Operation *load) {
  OpBuilder &opBuilder = builder.getOpBuilder();
  if (auto scales = dyn_cast<RowScalesLoadOp>(load))
    return builder.create<RowScalesLoadOp>(scales.getType(), scales.getSource(),
                                           scales.getFirst(), builder.i32(0),
                                           scales.getScale());
  return builder.create<arith::ConstantOp>(
      opBuilder.getZeroAttr(load->getResult(0).getType()));
}

/// Moves the loads into one step, unless the loop ends before that. Returns the
/// loop that then carries their results.
static scf::ForOp sinkLoads(scf::ForOp loop, Value replica) {
  // The deferred store has the first steps, and the replicas are a few apart.
  constexpr int64_t kFirstStep = 4, kStepsApart = 8;
  SmallVector<Operation *> loads = findLoadsForEpilogue(loop);
  // Scales alone take too few instructions to gain by it.
  if (llvm::none_of(loads, llvm::IsaPred<LoadOp>))
    return loop;
  IRRewriter rewriter(loop);
  NVVMBuilder builder(rewriter, loop.getLoc());
  auto emitLoads = [&] {
    return llvm::map_to_vector(loads, [&](Operation *load) {
      // LLVM would compute all addresses before the loop, and hold them.
      IRMapping indices;
      for (Value index : load->getOperands())
        if (index.getType().isInteger(32))
          indices.map(index, Value(builder.makeOpaque(builder.wrap(index))));
      return builder.wrap(rewriter.clone(*load, indices)->getResult(0));
    });
  };
  Int begin = builder.wrap(loop.getLowerBound()),
      end = builder.wrap(loop.getUpperBound());
  // Unlike a sum, this shows LLVM that the peeled step loads nothing.
  Int offset = (builder.wrap(replica) * kStepsApart | kFirstStep) *
               builder.wrap(loop.getStep());
  Int isEmpty = builder.wrap(
      builder.create<arith::CmpIOp>(arith::CmpIPredicate::sle, end, begin));
  Int isShort = isEmpty | (end - begin <= offset);
  SmallVector<Int> results = llvm::map_to_vector(
      loads, [&](Operation *load) { return builder.wrap(load->getResult(0)); });
  SmallVector<Int> first = builder.branch(isShort, results, emitLoads, [&] {
    return llvm::map_to_vector(loads, [&](Operation *load) {
      return builder.wrap(emitStandIn(builder, load));
    });
  });
  auto carrier = cast<scf::ForOp>(*loop.replaceWithAdditionalYields(
      rewriter, toValues(first), /*replaceInitOperandUsesInLoop=*/false,
      [&, step = loop.getInductionVar()](OpBuilder &, Location,
                                         ArrayRef<BlockArgument> carried) {
        return toValues(builder.ifThenElse(builder.wrap(step) - begin == offset,
                                           emitLoads,
                                           builder.wrap(ValueRange(carried))));
      }));
  for (auto [load, result] :
       llvm::zip_equal(loads, carrier.getResults().take_back(loads.size())))
    rewriter.replaceOp(load, result);
  return carrier;
}

void tw::staggerReplicas(RoleOp role) {
  constexpr int64_t kMostSteps = 3;
  RingTakeOp take = findOnlyTake(role);
  scf::ForOp mainloop =
      sinkLoads(cast<scf::ForOp>(take->getParentOp()), role.getReplicaIndex());
  // The second replica waits with one slot unreleased, and the first needs all
  // from there to the last.
  int64_t stages = take.getRing().getType().getStages(),
          lag = std::min(kMostSteps, stages - 1);

  OpBuilder opBuilder(mainloop);
  IntBuilder builder(opBuilder, mainloop.getLoc());
  Int begin = builder.wrap(mainloop.getLowerBound()),
      end = builder.wrap(mainloop.getUpperBound()),
      step = builder.wrap(mainloop.getStep());
  // In a loop this long the ring ties the replicas together already, so the
  // barrier cannot add a deadlock. In any other it is never reached.
  Int last =
      select(end - begin > step * stages,
             end - builder.wrap(role.getReplicaIndex()) * step * lag, begin) -
      1;
  opBuilder.setInsertionPoint(mainloop.getBody()->getTerminator());
  builder.ifThen(last - builder.wrap(mainloop.getInductionVar()) < step, [&] {
    builder.create<RoleBarrierOp>(/*across_replicas=*/true);
  });
}
