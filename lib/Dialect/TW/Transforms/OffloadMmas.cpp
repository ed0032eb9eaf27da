//===- OffloadMmas.cpp - A role that only issues MMAs ---------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Dialect/TW/Transforms/Passes.h"

#include "Checks.h"
#include "Decline.h"
#include "Dialect/TW/Analysis/Sources.h"
#include "Dialect/TW/Analysis/SumChains.h"
#include "Dialect/TW/Analysis/ThreadShape.h"
#include "Dialect/TW/Analysis/Uniformity.h"
#include "Skeleton.h"
#include "Support/Resources.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::tw {
#define GEN_PASS_DEF_OFFLOADMMASPASS
#include "tilework/Dialect/TW/Transforms/Passes.h.inc"
} // namespace mlir::tw

using namespace mlir;
using namespace mlir::tw;

static LogicalResult refuse(Operation *op, const Twine &reason) {
  decline(op, "tw-offload-mmas", reason);
  return failure();
}

/// Returns the sum of which an MMA computes a part.
static RankedTensorType getWholeSum(MmaOp mma) {
  return mma.getTileType().clone(mma.getProductShape());
}

/// Returns the arrays that a role accesses, and whether it may write each.
static DenseMap<Value, bool> findAccesses(RoleOp role) {
  DenseMap<Value, bool> accesses;
  role.walk([&](Operation *op) {
    for (Value operand : op->getOperands())
      if (isa<MemRefType>(operand.getType()) && !isMemoryEffectFree(op))
        accesses[findViewedArray(operand)] |=
            !isa<MemoryEffectOpInterface>(op) ||
            hasEffect<MemoryEffects::Write>(op, operand);
  });
  return accesses;
}

/// Returns true if nothing but control flow ever gets this operand.
static bool isOnlyPassedOn(OpOperand &first) {
  SetVector<OpOperand *> uses;
  uses.insert(&first);
  for (size_t i = 0; i < uses.size(); ++i) {
    SmallVector<Value> values = getForwarded(*uses[i]);
    if (values.empty())
      return false;
    for (Value value : values)
      uses.insert_range(llvm::make_pointer_range(value.getUses()));
  }
  return true;
}

namespace {
class Offloader {
public:
  explicit Offloader(RoleOp role)
      : kernel(role.getParentOp()), role(role), chains(findSumChains(role)) {}

  /// Changes nothing if it fails.
  LogicalResult run() {
    if (failed(checkOtherRoles()) || failed(checkChains()) ||
        failed(findSeeds()) || failed(checkUniformity()))
      return failure();
    Skeleton skeleton(role, seeds);
    if (std::optional<Skeleton::Obstacle> obstacle = skeleton.getObstacle())
      return refuse(obstacle->seed,
                    "another role cannot tell how often this op runs");
    RoleOp previous = findPlace();
    if (!previous)
      return refuse(role, "no role has a warp to spare, and one more warpgroup "
                          "would take the consumers' registers");

    IRRewriter rewriter(*kernel.getOps<RoleOp>().begin());
    createRings(rewriter);
    rewriter.setInsertionPointAfter(previous);
    emitIssuer(rewriter, skeleton,
               previous.getTotalWarps() % kWarpgroupWarps
                   ? previous.getRegsAttr()
                   : nullptr);
    receiveSums(rewriter);
    cutDeadHandles(rewriter);
    return success();
  }

private:
  LogicalResult checkOtherRoles() {
    if (role.getTeams() > 1)
      return refuse(
          role, "the role has teams, which overlap their epilogues themselves");
    DenseMap<Value, bool> own = findAccesses(role);
    for (RoleOp other : kernel.getOps<RoleOp>()) {
      if (contains<gpu::AllReduceOp, gpu::BarrierOp>(other))
        return refuse(other, "the role waits for all threads of the CTA");
      if (other == role)
        continue;
      if (contains<MmaOp, MmaReceiveOp>(other))
        return refuse(role, "another role uses tensor memory too");
      for (auto [array, writes] : findAccesses(other))
        if (own.contains(array) && (writes || own.at(array)))
          return refuse(role, "the role's takes and releases may order its "
                              "accesses to an array with another role's");
    }
    return success();
  }

  LogicalResult checkMma(MmaOp mma) {
    for (Value operand : {mma.getA(), mma.getB()}) {
      if (!isa<SharedType>(operand.getType()))
        return refuse(mma, "an operand is in registers");
      RingOp ring = findRing(operand);
      if (!ring)
        return refuse(mma, "an operand may come from several rings");
      if (mma.getCtaGroup() == 2 && !canFeedPair(ring))
        return refuse(
            mma,
            "one warp cannot wait for this operand in both CTAs of the pair");
      operandRings.insert(ring);
    }
    auto replicas = static_cast<int64_t>(role.getReplicas());
    if (getWholeSum(mma).getNumElements() !=
            replicas * mma.getTileType().getNumElements() ||
        (replicas > 1 && mma.getPart() != role.getReplicaIndex()))
      return refuse(
          mma, "the MMA does not have one part for each replica, by its index");
    if (getInstructionShape(getWholeSum(mma))[1] > kMaxMmaWidth)
      return refuse(mma, "all parts together are wider than an instruction");
    return success();
  }

  LogicalResult checkChains() {
    for (SumChain &chain : chains) {
      if (chain.mmas.empty() ||
          !llvm::all_of(chain.starts, llvm::IsaPred<MmaZeroOp>))
        return refuse(chain.starts.front(),
                      "the sum does not consist of MMAs alone");
      if (chain.mostLive > 1 ||
          !llvm::all_equal(llvm::map_range(chain.mmas, getWholeSum)))
        return refuse(chain.starts.front(),
                      "the sum has no fixed place in a ring");
      for (MmaOp mma : chain.mmas)
        if (failed(checkMma(mma)))
          return failure();
      auto [m, n] = getInstructionShape(getWholeSum(chain.mmas.front()));
      columns += countTensorColumns(m, n);
    }
    if (columns > kTensorColumns)
      return refuse(role, "the sums do not fit tensor memory side by side");
    return success();
  }

  LogicalResult findSeeds() {
    auto isOperand = [&](Value handle) {
      RingOp ring = findRing(handle);
      return !ring || operandRings.contains(ring);
    };
    WalkResult result = role.walk([&](Operation *op) -> WalkResult {
      if (isa<RegionBranchOpInterface, RegionBranchTerminatorOpInterface,
              SharedNarrowOp>(op))
        return success();
      bool usesOperand = llvm::any_of(op->getOperands(), [&](Value value) {
        return isa<RingType, SharedType, SlotType>(value.getType()) &&
               isOperand(value);
      });
      auto release = dyn_cast<RingReleaseOp>(op);
      if (auto mma = dyn_cast<MmaOp>(op))
        seeds[op] = {mma.getA(), mma.getB(), mma.getAcc()};
      else if (isa<AwaitOp, MmaZeroOp>(op) ||
               (usesOperand && isa<RingReleaseOp, RingTakeOp>(op)))
        seeds[op] = llvm::to_vector(op->getOperands());
      else if (usesOperand)
        return refuse(op, "the op uses a slot of the MMAs' operands");
      else if (release && release.getAfter())
        return refuse(op, "the slot waits for an MMA that does not read it");
      return success();
    });
    return failure(result.wasInterrupted());
  }

  LogicalResult checkUniformity() {
    Uniformity uniformity(kernel);
    for (auto &[op, operands] : seeds) {
      Axes differing = uniformity.ofControl(op);
      for (Value operand : operands)
        if (isa<SharedType>(operand.getType()))
          differing |= uniformity.of(operand).getAxes();
      if (differing & ThreadShape(op, kWarpSize).getAxes(ThreadScope::Cta))
        return refuse(op,
                      "the threads of the role may not all run this op alike");
    }
    return success();
  }

  /// Returns the role that the new one is to follow, or null. The allocator
  /// gives it a spare warp of that one's warpgroup.
  RoleOp findPlace() {
    int64_t warps = 0;
    for (RoleOp other : kernel.getOps<RoleOp>()) {
      if (other.getTotalWarps() % kWarpgroupWarps != 0)
        return other;
      warps += other.getTeams() * other.getTotalWarps();
    }
    return warps <= 2 * kWarpgroupWarps ? cast<RoleOp>(kernel.getBody()->back())
                                        : nullptr;
  }

  void createRings(OpBuilder &builder) {
    int64_t stages = std::min<int64_t>(2, kTensorColumns / columns);
    for (SumChain &chain : chains) {
      MmaOp mma = chain.mmas.front();
      auto type = builder.getType<RingType>(
          stages, ArrayRef<SharedType>(),
          builder.getType<PendingType>(getWholeSum(mma)));
      auto ring =
          RingOp::create(builder, mma.getLoc(), type, /*cluster=*/nullptr);
      for (Operation *op : llvm::concat<Operation *>(chain.starts, chain.ends))
        sumRings[op] = ring;
    }
  }

  void emitIssuer(OpBuilder &builder, Skeleton &skeleton, IntegerAttr regs) {
    auto issuer =
        RoleOp::create(builder, role.getLoc(), "issue", /*replicas=*/1,
                       /*warps=*/1, regs, /*teams=*/1);
    builder.createBlock(&issuer.getBodyRegion());
    skeleton.emit(builder, [&](Operation &op, IRMapping &copies) {
      if (auto await = dyn_cast<AwaitOp>(op)) {
        MmaSendOp::create(builder, op.getLoc(), sumRings.at(&op),
                          copies.lookup(await.getSum()));
        return;
      }
      Operation *copy = builder.clone(op, copies);
      if (auto mma = dyn_cast<MmaOp>(copy)) {
        mma.getPartMutable().clear();
        copy->getResult(0).setType(mma.getAcc().getType());
      } else if (isa<MmaZeroOp>(copy)) {
        copy->getResult(0).setType(sumRings[&op].getType().getMessage());
      }
    });
  }

  /// Leaves poison in the loops and branches that passed slots and sums on.
  void receiveSums(RewriterBase &rewriter) {
    Value part = role.getReplicas() > 1 ? role.getReplicaIndex() : Value();
    for (Operation *op : seeds.keys()) {
      rewriter.setInsertionPoint(op);
      if (auto await = dyn_cast<AwaitOp>(op))
        rewriter.replaceOpWithNewOp<MmaReceiveOp>(op, await.getType(),
                                                  sumRings.at(op), part);
      else
        rewriter.replaceOp(
            op,
            llvm::map_to_vector(op->getResultTypes(), [&](Type type) -> Value {
              return ub::PoisonOp::create(rewriter, op->getLoc(), type);
            }));
    }
  }

  /// Nested loops that pass a dead handle to each other would keep it alive.
  void cutDeadHandles(RewriterBase &rewriter) {
    SmallVector<OpOperand *> dead;
    role.walk([&](Operation *op) {
      for (OpOperand &use : op->getOpOperands())
        if (isa<PendingType, SlotType>(use.get().getType()) &&
            isOnlyPassedOn(use))
          dead.push_back(&use);
    });
    for (OpOperand *use : dead) {
      rewriter.setInsertionPoint(use->getOwner());
      use->set(ub::PoisonOp::create(rewriter, use->getOwner()->getLoc(),
                                    use->get().getType()));
    }
  }

  KernelOp kernel;
  RoleOp role;
  SmallVector<SumChain> chains;
  /// Those that one slot for each chain takes.
  int64_t columns = 0;
  DenseSet<Operation *> operandRings;
  Skeleton::Seeds seeds;
  /// For each start and each end of a sum.
  DenseMap<Operation *, RingOp> sumRings;
};

struct OffloadMmasPass : tw::impl::OffloadMmasPassBase<OffloadMmasPass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Chip> target = findChip(chip, getOperation()->getLoc());
    if (failed(target) || failed(checkTarget(getOperation(), *target)))
      return signalPassFailure();
    if (!target->hasTcgen05())
      return markAllAnalysesPreserved();
    getOperation()->walk([&](KernelOp kernel) {
      if (failed(checkKernel(kernel)))
        return signalPassFailure();
      for (RoleOp role : llvm::to_vector(kernel.getOps<RoleOp>()))
        if (contains<MmaOp>(role) && !contains<MmaSendOp>(role) &&
            succeeded(Offloader(role).run()))
          removeDeadValues(kernel);
    });
  }

  void removeDeadValues(KernelOp kernel) {
    RewritePatternSet patterns(&getContext());
    scf::ForOp::getCanonicalizationPatterns(patterns, &getContext());
    scf::IfOp::getCanonicalizationPatterns(patterns, &getContext());
    (void)applyPatternsGreedily(kernel, std::move(patterns));
  }
};
} // namespace
